//! The OpenAPI document. The handlers describe themselves; this adds what their middleware does.

use axum::Router;
use utoipa::OpenApi as _;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, ObjectBuilder, OpenApi, Ref, ResponseBuilder, Type};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::body::IDEMPOTENCY_KEY;
use super::problem;
use super::routes::Routes;
use crate::domain::loan::LoanStatus;

const TOKEN: &str = "token";

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        description = "Lends books. Anybody may read the catalogue; for the rest, press Authorize and give the token. \
            libraryd prints it when it starts, unless `LIBRARYD_TOKEN` sets it. What you send from here is really done.\n\n\
            [Desk](/) · [Live status](/ops)"
    ),
    tags((name = "books"), (name = "members"), (name = "loans"), (name = "health")),
    components(schemas(problem::Document, LoanStatus))
)]
struct Base;

pub(super) fn base() -> OpenApi {
    let mut document = Base::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_scheme(TOKEN, bearer);
    document
}

/// Says of each of `routes` that it needs the token.
pub(super) fn needing_token(mut routes: Routes) -> Routes {
    for operation in operations(routes.get_openapi_mut()) {
        operation.security = Some(vec![SecurityRequirement::new(TOKEN, [""; 0])]);
    }
    routes
}

/// `/openapi.json`, and a page at `/docs` that needs no other host.
pub(super) fn docs_page<S: Clone + Send + Sync + 'static>(mut document: OpenApi) -> Router<S> {
    let error = ResponseBuilder::new()
        .description("An error. Unless its code is `E_OUTCOME_UNKNOWN`, nothing changed.")
        .content(
            problem::MEDIA_TYPE,
            Content::new(Some(Ref::from_schema_name("Problem"))),
        )
        .build();
    for operation in operations(&mut document) {
        operation
            .responses
            .responses
            .insert("default".into(), error.clone().into());
    }

    let key = ParameterBuilder::new()
        .name(IDEMPOTENCY_KEY)
        .parameter_in(ParameterIn::Header)
        .description(Some(
            "For 24 hours, the same request under this key gets the first response again.",
        ))
        .schema(Some(
            ObjectBuilder::new()
                .schema_type(Type::String)
                .pattern(Some(r#"^([\t -~]{1,255}|"[\t -~]{1,255}")$"#)),
        ))
        .build();
    let paths = document.paths.paths.values_mut();
    let writes = paths.flat_map(|path| [&mut path.post, &mut path.patch, &mut path.delete]);
    for write in writes.flatten() {
        let parameters = write.parameters.get_or_insert_default();
        parameters.push(key.clone().into());
    }

    let config = Config::default().validator_url("none").use_base_layout();
    SwaggerUi::new("/docs")
        .url("/openapi.json", document)
        .config(config)
        .into()
}

fn operations(document: &mut OpenApi) -> impl Iterator<Item = &mut Operation> {
    let paths = document.paths.paths.values_mut();
    paths
        .flat_map(|path| {
            [
                &mut path.get,
                &mut path.post,
                &mut path.patch,
                &mut path.delete,
            ]
        })
        .flatten()
}
