//! Checks each request against its route's access rule, and records it in the audit log.

use axum::{
    Extension,
    extract::{MatchedPath, RawPathParams, Request, State, rejection::RawPathParamsRejection},
    http::{Method, StatusCode},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::form_urlencoded;

use super::{
    App, PREFIX,
    route_rules::{self, Effect, Need, Rule},
};
use crate::{
    Error, ErrorCode,
    model::{AuditEntry, AuditOutcome, Caller, EVERY_PROJECT},
    project::inheritance::as_caller,
};

/// What a handler tells the audit log, as an extension of its response.
#[derive(Clone)]
pub(super) enum Audit {
    /// In place of the names in the path.
    Subject(String),
    /// An entry for each action and its subject, in place of the route's own.
    Actions(Vec<(&'static str, Option<String>)>),
    /// Nothing was changed or revealed, or cards were only moved.
    Skip,
}

impl Audit {
    pub(super) fn subject(subject: impl Into<String>) -> Extension<Audit> {
        Extension(Audit::Subject(subject.into()))
    }

    pub(super) fn only_if(has_happened: bool) -> Option<Extension<Audit>> {
        (!has_happened).then_some(Extension(Audit::Skip))
    }
}

pub(super) async fn authorize(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    path: MatchedPath,
    parameters: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    let parameters = parameters.map_err(super::extract::unreadable_path)?;
    let rule = rule_for(&request, path.as_str())?;
    let project = match rule.need {
        Need::Listing => in_query(&request, "project").next(),
        _ => parameters.iter().find(|(name, _)| *name == "project").map(|(_, value)| value.to_owned()),
    };
    let names: Vec<_> = parameters.iter().filter(|(name, _)| *name != "project").map(|(_, value)| value).collect();
    let entry = |outcome| {
        // Outside a project, a name that was refused may be a key or a token that was pasted in the wrong place.
        let is_safe = project.is_some() || outcome == AuditOutcome::Done;
        let subject = (is_safe && !names.is_empty()).then(|| names.join(" "));
        AuditEntry { project: project.clone(), subject, ..caller.audit_entry(rule.action, outcome) }
    };
    let access = &app.manager.access();
    if let Err(denial) = caller.authorize(rule.need.permission(project.as_deref())) {
        access.record_or_warn(&entry(AuditOutcome::Denied)).await;
        return Err(denial);
    }

    let mut response = as_caller(caller.clone(), next.run(request)).await;
    if let (StatusCode::NOT_FOUND, Some(project), false) = (response.status(), &project, caller.sees(EVERY_PROJECT))
        && let Err(error) = app.manager.project_among(project, |name| caller.sees(name)).await
    {
        // The handler's hint may name any project.
        response = error.into_response();
    }

    // A handler checks the roles on the other projects that the request reaches.
    if response.extensions().get::<ErrorCode>() == Some(&ErrorCode::Forbidden) {
        access.record_or_warn(&entry(AuditOutcome::Denied)).await;
        return Ok(response);
    }
    let is_done = !response.status().is_client_error() && !response.status().is_server_error();
    let entry = entry(if is_done { AuditOutcome::Done } else { AuditOutcome::Failed });
    let actions = match response.extensions_mut().remove() {
        Some(Audit::Skip) => Vec::new(),
        Some(Audit::Actions(actions)) => actions,
        Some(Audit::Subject(subject)) => vec![(rule.action, Some(subject))],
        None => vec![(rule.action, entry.subject.clone())],
    };
    let is_local_user = matches!(caller, Caller::LocalUser { .. });
    for (action, subject) in actions {
        let entry = AuditEntry { action: action.to_owned(), subject, ..entry.clone() };
        match rule.effect {
            Effect::Read => {}
            Effect::Write if is_done => access.record_or_warn(&entry).await,
            // A command that changed nothing leaves no file in a folder that may not even be a workspace.
            _ if is_local_user && access.is_uncreated() => {}
            // A local user can read the files anyway, and may be rescuing them from a full disk.
            Effect::Reveal if is_done && !is_local_user => access.record(&entry).await.map_err(|error| {
                let message = format!("nothing is shown that the audit log cannot record: {error}");
                Error::new(ErrorCode::Unavailable, message)
            })?,
            _ => access.record_or_warn(&entry).await,
        }
    }
    Ok(response)
}

/// `path` is the route's pattern. A route that has no rule is refused, whoever calls it.
fn rule_for(request: &Request, path: &str) -> Result<&'static Rule, Error> {
    let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
    let route = format!("{method} {}", path.trim_start_matches(PREFIX));
    let wants_secrets = in_query(request, "showSecrets").any(|value| value != "false");
    let revealing = wants_secrets.then(|| route_rules::rule(&format!("{route}?showSecrets"))).flatten();
    revealing
        .or_else(|| route_rules::rule(&route))
        .ok_or_else(|| Error::new(ErrorCode::Forbidden, format!("{route} has no access rule, so nobody may call it")))
}

fn in_query(request: &Request, wanted: &str) -> impl Iterator<Item = String> {
    let pairs = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    pairs.filter(move |(name, _)| name == wanted).map(|(_, value)| value.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_without_a_rule_is_refused_whoever_calls_it() {
        let action = |method: Method, path| {
            let request = Request::builder().method(method).body(Default::default()).unwrap();
            rule_for(&request, path).map(|rule| rule.action).map_err(|error| error.code)
        };
        assert_eq!(action(Method::HEAD, "/api/v1/tokens"), Ok("token.list"));
        assert_eq!(action(Method::PUT, "/api/v1/tokens"), Err(ErrorCode::Forbidden));
        assert_eq!(action(Method::GET, "/api/v1/new"), Err(ErrorCode::Forbidden));
    }
}
