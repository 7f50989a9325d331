//! Serving the page's files, which are compiled in.

use axum::Router;
use axum::body::Bytes;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::{MethodRouter, get};
use serde::Serialize;
use serde_json::json;

/// The browser may load only our own files, and may turn no string into markup. The hash is that
/// of the one line of script in `index.html`, which finds the others wherever the page is mounted.
const POLICY: &str = "default-src 'none'; \
    script-src 'self' 'sha256-Ph6x/SRD+aZqt4fZoVACCEj050dI+Rl1UCA37JovWJ0='; \
    style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! assets {
    ($($name:literal),*) => {
        [$((concat!("/assets/", $name), include_str!(concat!("page/", $name)))),*]
    };
}

/// The page, with what only the app can tell it. [`Ops::page`](super::Ops::page) is the plain one.
///
/// Whoever can load the page can read all of this, without a token.
///
/// ```
/// use sluicegate::Pool;
/// use sluicegate::ops::{Ops, Page};
///
/// let pool = Pool::builder("db").build()?;
/// let page = Page::new().link("Shop", "/").token_hint("It is ADMIN_TOKEN in shop.env.");
/// let ops = page.router().merge(Ops::new([pool.handle()]).api());
/// let app: axum::Router = axum::Router::new().nest("/ops", ops);
/// assert!(app.has_routes());
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is served until `router`"]
pub struct Page {
    links: Vec<Link>,
    token_hint: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct Link {
    text: String,
    url: String,
}

impl Page {
    /// The plain page.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a link to the page's header.
    pub fn link(mut self, text: impl Into<String>, url: impl Into<String>) -> Self {
        let text = text.into();
        let url = url.into();
        self.links.push(Link { text, url });
        self
    }

    /// Says where to find the token, in a sentence that the page shows when it asks for one.
    pub fn token_hint(mut self, hint: impl Into<String>) -> Self {
        self.token_hint = Some(hint.into());
        self
    }

    /// The page's routes. It expects [`Ops::api`](super::Ops::api) under the same mount point.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let html = file("text/html; charset=utf-8", include_str!("page/index.html"));
        let css = file("text/css; charset=utf-8", include_str!("page/style.css"));
        let app = json!({"links": self.links, "tokenHint": self.token_hint}).to_string();
        let router = Router::new()
            .route("/", html)
            .route("/assets/style.css", css)
            .route("/assets/app.json", file("application/json", app));
        let scripts = assets![
            "api.js",
            "charts.js",
            "clip.js",
            "dom.js",
            "format.js",
            "main.js",
            "plot.js",
            "pool.js",
            "tables.js",
            "tuning.js"
        ];
        scripts.into_iter().fold(router, |router, (path, text)| {
            router.route(path, file("text/javascript; charset=utf-8", text))
        })
    }
}

fn file<S: Clone + Send + Sync + 'static>(
    media_type: &'static str,
    text: impl Into<Bytes>,
) -> MethodRouter<S> {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    get((headers, text.into()))
}
