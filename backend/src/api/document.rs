//! The OpenAPI document. Routes declare their own responses, and the path parameters and common errors are added here.

use std::sync::LazyLock;

use axum::{http::header, response::IntoResponse};
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use super::{PREFIX, ProblemDocument, guarded_routes, open_routes, problem};
use crate::model::{Event, Frame, TerminalControl, TerminalEvent, TerminalRequest};

#[derive(OpenApi)]
#[openapi(components(schemas(Frame, Event, ProblemDocument, TerminalRequest, TerminalControl, TerminalEvent)))]
struct SharedSchemas;

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Open,
    SignedIn,
}

/// As indented JSON, with a last newline.
pub(crate) fn document() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| format!("{:#}\n", build()));
    &TEXT
}

/// Get this document
#[utoipa::path(get, path = "/openapi.json", responses(
    (status = 200, description = "The OpenAPI document.", body = Object),
))]
pub(super) async fn openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], document())
}

fn build() -> Value {
    let open = json!(OpenApiRouter::new().nest(PREFIX, open_routes()).into_openapi());
    let routes =
        OpenApiRouter::with_openapi(SharedSchemas::openapi()).nest(PREFIX, open_routes().merge(guarded_routes()));
    let mut document = json!(routes.into_openapi());
    document["info"] = json!({
        "title": "Wirebay",
        "description": "Edit blueprints, run operations, and watch them. Errors are RFC 9457 problem documents.",
        "version": env!("CARGO_PKG_VERSION"),
    });
    document["security"] = json!([{"token": []}]);
    document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    for (path, item) in entries(&mut document["paths"]) {
        for (method, operation) in entries(item) {
            let access = if open["paths"][path].get(method).is_some() { Access::Open } else { Access::SignedIn };
            add_path_parameters(path, operation);
            add_errors(path, access, operation);
            if access == Access::Open {
                operation["security"] = json!([]);
            }
        }
    }
    document
}

fn entries(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn add_path_parameters(path: &str, operation: &mut Value) {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = names
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}}))
        .collect();
    if !parameters.is_empty() {
        parameters.extend(operation["parameters"].as_array().into_iter().flatten().cloned());
        operation["parameters"] = parameters.into();
    }
}

fn add_errors(path: &str, access: Access, operation: &mut Value) {
    let signed_in = access == Access::SignedIn;
    let has_body = operation.get("requestBody").is_some();
    let has_input = has_body || operation.get("parameters").is_some();
    let in_project = path.contains("{project}");
    let responses = &mut operation["responses"];
    for (status, applies, description) in [
        ("400", has_input, "The request cannot be read."),
        ("401", signed_in, "The token is missing or wrong."),
        ("403", signed_in, "The token's roles, the Host, the Origin or the secret backend do not allow it."),
        ("403", true, "The Host or the Origin is not the server's own."),
        ("404", signed_in && has_input, "What the request names does not exist."),
        ("409", in_project, "The request is at odds with the project's state, or the identity is wrong."),
        ("413", has_body, "The body is larger than 8 MiB."),
        ("415", has_body, "The body is not sent as JSON."),
        ("422", has_input, "The request is invalid, or the blueprint is broken. Nothing was changed."),
        ("423", in_project, "The secrets are locked."),
        ("503", signed_in, "A backend cannot be reached, read or written."),
    ] {
        if applies && responses.get(status).is_none() {
            responses[status] = json!({"description": description});
        }
    }
    for (_, response) in entries(responses).filter(|(status, _)| status.as_str() >= "400") {
        response["content"] =
            json!({problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}});
    }
    if let Some(responses) = responses.as_object_mut() {
        responses.sort_keys();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_document_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");
        if std::env::var_os("UPDATE_OPENAPI").is_some() {
            std::fs::write(path, document()).unwrap();
        }
        let committed = std::fs::read_to_string(path).unwrap();
        assert!(committed == document(), "docs/openapi.json is behind; run this test with UPDATE_OPENAPI=1");
    }

    #[test]
    fn every_reference_leads_to_a_schema() {
        let schemas = &build()["components"]["schemas"];
        for reference in document().split("\"#/components/schemas/").skip(1) {
            let name = reference.split('"').next().unwrap();
            assert!(schemas.get(name).is_some(), "{name} is missing");
        }
    }
}
