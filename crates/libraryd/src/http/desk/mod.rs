//! The librarian's page at `/`. Its files are compiled in, and it uses only the public API.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;

/// The browser may load only our own files, and may turn no string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        (concat!("/desk/", $name), $kind, include_str!($name))
    };
}

/// Each file's path, kind and text.
const FILES: [(&str, &str, &str); 13] = [
    ("/", "html", include_str!("index.html")),
    asset!("style.css", "css"),
    asset!("api.js", "javascript"),
    asset!("books.js", "javascript"),
    asset!("changes.js", "javascript"),
    asset!("class-list.js", "javascript"),
    asset!("dom.js", "javascript"),
    asset!("lend.js", "javascript"),
    asset!("list.js", "javascript"),
    asset!("loans.js", "javascript"),
    asset!("main.js", "javascript"),
    asset!("members.js", "javascript"),
    asset!("take-back.js", "javascript"),
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES
        .into_iter()
        .fold(Router::new(), |router, (path, kind, text)| {
            let headers = [
                (CONTENT_TYPE, format!("text/{kind}; charset=utf-8")),
                (CONTENT_SECURITY_POLICY, POLICY.into()),
                (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
                (CACHE_CONTROL, "no-cache".into()),
            ];
            router.route(path, get((headers, text)))
        })
}
