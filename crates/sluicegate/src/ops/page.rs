//! Serving the page's files, which are compiled in.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::{MethodRouter, get};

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

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let html = file("text/html; charset=utf-8", include_str!("page/index.html"));
    let css = file("text/css; charset=utf-8", include_str!("page/style.css"));
    let router = Router::new()
        .route("/", html)
        .route("/assets/style.css", css);
    let scripts = assets![
        "api.js",
        "charts.js",
        "dom.js",
        "format.js",
        "main.js",
        "plot.js",
        "pool.js",
        "tuning.js"
    ];
    scripts.into_iter().fold(router, |router, (path, text)| {
        router.route(path, file("text/javascript; charset=utf-8", text))
    })
}

fn file<S: Clone + Send + Sync + 'static>(
    media_type: &'static str,
    text: &'static str,
) -> MethodRouter<S> {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    get((headers, text))
}
