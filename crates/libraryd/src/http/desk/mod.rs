//! The librarian's page at `/`. Its files are compiled in, and it uses only the public API.

use axum::Router;
use axum::body::to_bytes;
use axum::http::Uri;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;

use super::Problem;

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
const FILES: &[(&str, &str, &str)] = &[
    ("/", "html", include_str!("index.html")),
    asset!("style.css", "css"),
    asset!("api.js", "javascript"),
    asset!("books.js", "javascript"),
    asset!("class-list.js", "javascript"),
    asset!("class-rows.js", "javascript"),
    asset!("codes.js", "javascript"),
    asset!("decide.js", "javascript"),
    asset!("dom.js", "javascript"),
    asset!("keys.js", "javascript"),
    asset!("lend.js", "javascript"),
    asset!("list.js", "javascript"),
    asset!("loans.js", "javascript"),
    asset!("lookups.js", "javascript"),
    asset!("main.js", "javascript"),
    asset!("members.js", "javascript"),
    asset!("notices.js", "javascript"),
    asset!("overdue.js", "javascript"),
    asset!("plans.js", "javascript"),
    asset!("queue.js", "javascript"),
    asset!("reasons.js", "javascript"),
    asset!("sign-out.js", "javascript"),
    asset!("storage.js", "javascript"),
    asset!("take-back.js", "javascript"),
    asset!("vendor/papaparse.min.js", "javascript"),
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES
        .iter()
        .fold(Router::new(), |router, &(path, kind, text)| {
            let headers = [
                (CONTENT_TYPE, format!("text/{kind}; charset=utf-8")),
                (CONTENT_SECURITY_POLICY, POLICY.into()),
                (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
                (CACHE_CONTROL, "no-cache".into()),
            ];
            router.route(path, get((headers, text)))
        })
}

/// Makes the HTML pages among `routes` forget their token when the librarian signs out at the desk.
pub(super) fn signing_out<S: Clone + Send + Sync + 'static>(routes: Router<S>) -> Router<S> {
    routes.layer(map_response(add_script))
}

async fn add_script(uri: Uri, response: Response) -> Result<Response, Problem> {
    let kind = response.headers().get(CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let html = to_bytes(body, usize::MAX)
        .await
        .map_err(|_| Problem::internal())?;
    // Relative, since a proxy may serve everything under a prefix.
    let root = "../".repeat(uri.path().matches('/').count() - 1);
    let script = format!(r#"<head><script type="module" src="{root}desk/sign-out.js"></script>"#);
    let html = String::from_utf8_lossy(&html).replacen("<head>", &script, 1);
    head.headers.remove(CONTENT_LENGTH);
    Ok(Response::from_parts(head, html.into()))
}
