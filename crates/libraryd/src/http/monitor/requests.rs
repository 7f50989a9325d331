//! Metrics of HTTP requests. No label takes its value from a client, so the series are bounded.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::response::Response;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::http::Problem;

const METHODS: [&str; 7] = ["GET", "POST", "PATCH", "DELETE", "PUT", "HEAD", "OPTIONS"];
/// For any other method, and any path that is no route.
const OTHER: &str = "other";
/// As nginx logs a request whose client left before the answer.
const CLIENT_LEFT: u16 = 499;
/// These start at zero, or an alert on their rate would miss the first burst.
const ALARMING_CODES: [&str; 4] = [
    "E_SERVICE_OVERLOADED",
    "E_DB_UNAVAILABLE",
    "E_OUTCOME_UNKNOWN",
    "E_INTERNAL",
];

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Route {
    method: &'static str,
    route: String,
}

/// One label's name and value.
type Label<T> = [(&'static str, T); 1];

pub(super) struct Requests {
    in_flight: Gauge,
    ended: Family<(Route, Label<u16>), Counter>,
    durations: Family<Route, Histogram>,
    errors: Family<Label<&'static str>, Counter>,
}

impl Requests {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let this = Self {
            in_flight: Gauge::default(),
            ended: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_25, 2.0, 16))
            }),
            errors: Family::default(),
        };
        registry.register(
            "http_requests_in_flight",
            "Requests not yet answered",
            this.in_flight.clone(),
        );
        registry.register(
            "http_requests",
            "Requests that have ended",
            this.ended.clone(),
        );
        registry.register(
            "http_request_duration_seconds",
            "Time from a request's head to its answer",
            this.durations.clone(),
        );
        registry.register("errors", "Error responses, by code", this.errors.clone());
        for code in ALARMING_CODES {
            drop(this.errors.get_or_create(&[("code", code)]));
        }
        this
    }

    pub(super) fn begin(&self, request: &Request) -> Flight<'_> {
        self.in_flight.inc();
        let method = METHODS.into_iter().find(|known| request.method() == known);
        let path = request.extensions().get().map(MatchedPath::as_str);
        Flight {
            requests: self,
            route: Route {
                method: method.unwrap_or(OTHER),
                route: path.unwrap_or(OTHER).to_owned(),
            },
            began: Instant::now(),
            status: CLIENT_LEFT,
        }
    }
}

/// Counts a request when it is dropped, which a disconnect does too.
pub(super) struct Flight<'a> {
    requests: &'a Requests,
    route: Route,
    began: Instant,
    status: u16,
}

impl Flight<'_> {
    pub(super) fn end(mut self, response: &Response) {
        self.status = response.status().as_u16();
        if let Some(problem) = response.extensions().get::<Problem>() {
            let errors = &self.requests.errors;
            errors.get_or_create(&[("code", problem.code)]).inc();
        }
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let Requests {
            in_flight,
            ended,
            durations,
            ..
        } = self.requests;
        in_flight.dec();
        durations
            .get_or_create(&self.route)
            .observe(self.began.elapsed().as_secs_f64());
        ended
            .get_or_create(&(self.route.clone(), [("status", self.status)]))
            .inc();
    }
}
