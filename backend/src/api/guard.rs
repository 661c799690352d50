//! Holds each request against the table of needs, and records it in the audit log.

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
    needs::{self, Effect, Need, Rule},
};
use crate::{
    Error, ErrorCode,
    model::{AuditEntry, AuditOutcome, Role},
    workspace::access::{Caller, EVERY_PROJECT},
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
    let rule = rule_for(&request, &path);
    let project = match rule.need {
        Need::Listing => in_query(&request, "project").next(),
        _ => parameters.iter().find(|(name, _)| *name == "project").map(|(_, value)| value.to_owned()),
    };
    let names: Vec<_> = parameters.iter().filter(|(name, _)| *name != "project").map(|(_, value)| value).collect();
    let entry = |outcome| {
        // Outside a project, a name that was refused may be a key or a token that was pasted in the wrong place.
        let is_safe = project.is_some() || outcome == AuditOutcome::Done;
        let subject = (is_safe && !names.is_empty()).then(|| names.join(" "));
        AuditEntry { project: project.clone(), subject, ..caller.did(rule.action, outcome) }
    };
    let access = &app.manager.access();
    if let Err(denial) = permit(&caller, rule.need, project.as_deref()) {
        access.record_or_warn(&entry(AuditOutcome::Denied)).await;
        return Err(denial);
    }

    let mut response = next.run(request).await;
    if let (StatusCode::NOT_FOUND, Some(project), false) = (response.status(), &project, caller.sees(EVERY_PROJECT))
        && let Err(error) = app.manager.project_among(project, |name| caller.sees(name)).await
    {
        // The handler's hint may name any project.
        response = error.into_response();
    }

    let is_done = !response.status().is_client_error() && !response.status().is_server_error();
    let entry = entry(if is_done { AuditOutcome::Done } else { AuditOutcome::Failed });
    let actions = match response.extensions_mut().remove() {
        Some(Audit::Skip) => Vec::new(),
        Some(Audit::Actions(actions)) => actions,
        Some(Audit::Subject(subject)) => vec![(rule.action, Some(subject))],
        None => vec![(rule.action, entry.subject.clone())],
    };
    for (action, subject) in actions {
        let entry = AuditEntry { action: action.to_owned(), subject, ..entry.clone() };
        match rule.effect {
            Effect::Read => {}
            Effect::Write if is_done => access.record_or_warn(&entry).await,
            // A command that changed nothing leaves no file in a folder that may not even be a workspace.
            _ if caller.is_local_user() && access.is_unmade() => {}
            // A local user can read the files anyway, and may be rescuing them from a full disk.
            Effect::Reveal if is_done && !caller.is_local_user() => access.record(&entry).await.map_err(|error| {
                let message = format!("nothing is shown that the audit log cannot record: {error}");
                Error::new(ErrorCode::Unavailable, message)
            })?,
            _ => access.record_or_warn(&entry).await,
        }
    }
    Ok(response)
}

fn rule_for(request: &Request, path: &MatchedPath) -> &'static Rule {
    let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
    let route = format!("{method} {}", path.as_str().trim_start_matches(PREFIX));
    let wants_secrets = in_query(request, "showSecrets").any(|value| value != "false");
    let revealing = wants_secrets.then(|| needs::rule(&format!("{route}?showSecrets"))).flatten();
    revealing.or_else(|| needs::rule(&route)).unwrap_or(needs::UNLISTED)
}

fn in_query(request: &Request, wanted: &str) -> impl Iterator<Item = String> {
    let pairs = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    pairs.filter(move |(name, _)| name == wanted).map(|(_, value)| value.into_owned())
}

/// The refusal is the same whether or not the project exists.
pub(super) fn permit(caller: &Caller, need: Need, project: Option<&str>) -> Result<(), Error> {
    let name = caller.name();
    let forbidden = |message: String| Err(Error::new(ErrorCode::Forbidden, message));
    let (needed, project) = match (need, project) {
        (Need::Runner, _) if caller.runner().is_some() => return Ok(()),
        (Need::Runner, _) => {
            return forbidden(format!("`{name}` is not a runner's token; `wirebay token create --runner` makes one"));
        }
        _ if caller.runner().is_some() => {
            return forbidden(format!("`{name}` is a runner's token, which serves only for `wirebay runner`"));
        }
        _ if caller.is_owner() => return Ok(()),
        (Need::Owner, _) => return forbidden("only the server's own token opens this route".to_owned()),
        (Need::AnyRole, _) | (Need::Listing, None) => return Ok(()),
        (Need::Listing, Some(project)) => (Role::Viewer, project),
        (Need::Project(role), Some(project)) => (role, project),
        (Need::Project(role) | Need::Workspace(role), _) => (role, EVERY_PROJECT),
    };
    let has = match caller.role(project) {
        Some(role) if role >= needed => return Ok(()),
        Some(role) => format!("is only {role}"),
        None => "has no role".to_owned(),
    };
    let place = if project == EVERY_PROJECT { "the whole workspace (`*`)" } else { project };
    forbidden(format!("this needs the role {needed} on {place}, where `{name}` {has}"))
}
