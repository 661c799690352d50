//! What each route needs of its caller, and its name in the audit log. A route with no rule is refused for everyone.

use self::Need::*;
use crate::model::{
    EVERY_PROJECT, Permission,
    Role::{self, *},
};

#[derive(Clone, Copy)]
pub(super) enum Need {
    /// Any token but a runner's.
    AnyRole,
    /// Like `AnyRole`, but the handler shows only the caller's projects, and a `?project=` must name one of them.
    Listing,
    /// On the project that the path names.
    Project(Role),
    /// On `*`.
    Workspace(Role),
    /// A runner's token, and no other.
    Runner,
}

impl Need {
    /// `project` is the one that the request names.
    pub(super) fn permission(self, project: Option<&str>) -> Permission<'_> {
        match self {
            AnyRole => Permission::AnyRole,
            Listing => project.map_or(Permission::AnyRole, |project| Permission::Role { role: Viewer, project }),
            Project(role) => Permission::Role { role, project: project.unwrap_or(EVERY_PROJECT) },
            Workspace(role) => Permission::Role { role, project: EVERY_PROJECT },
            Runner => Permission::ConnectAsRunner,
        }
    }
}

/// A denial is recorded whatever the effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// Not recorded.
    Read,
    Write,
    /// Answered only once it is recorded.
    Reveal,
}

pub(super) struct Rule {
    /// The method, and the path below the API's prefix. One that ends in `?showSecrets` holds where that is asked for.
    route: &'static str,
    pub(super) need: Need,
    pub(super) effect: Effect,
    pub(super) action: &'static str,
}

const fn read(route: &'static str, need: Need, action: &'static str) -> Rule {
    Rule { route, need, effect: Effect::Read, action }
}

const fn write(route: &'static str, need: Need, action: &'static str) -> Rule {
    Rule { route, need, effect: Effect::Write, action }
}

const fn reveal(route: &'static str, need: Need, action: &'static str) -> Rule {
    Rule { route, need, effect: Effect::Reveal, action }
}

const RULES: &[Rule] = &[
    read("GET /session", AnyRole, "session.read"),
    read("GET /tokens", Workspace(Admin), "token.list"),
    write("POST /tokens", Workspace(Admin), "token.create"),
    write("DELETE /tokens/{name}", Workspace(Admin), "token.revoke"),
    read("GET /audit", Listing, "audit.read"),
    // Runners
    read("GET /runners/connect", Runner, "runner.connect"),
    read("GET /runners", AnyRole, "runner.list"),
    write("POST /projects/{project}/instances/{key}/release", Project(Admin), "instance.release"),
    // Terminals. One is recorded when its first message has said what it runs.
    read("GET /projects/{project}/instances/{key}/terminal", Project(Admin), crate::workspace::OPEN_TERMINAL),
    read("GET /projects/{project}/instances/{key}/servers", Project(Admin), crate::workspace::OPEN_TERMINAL),
    // Monitoring
    read("GET /metrics", Workspace(Viewer), "metrics.read"),
    read("GET /projects/{project}/health", Project(Viewer), "health.read"),
    // Like a plan, a check changes nothing, but it runs scripts.
    read("POST /projects/{project}/health", Project(Operator), "health.check"),
    // The library
    read("GET /library", AnyRole, "library.read"),
    read("GET /library/components/{type}", AnyRole, "library.read"),
    read("GET /library/pin", AnyRole, "library.read"),
    write("POST /library/fetch", Workspace(Admin), "library.fetch"),
    read("POST /blueprints/parse", AnyRole, "blueprint.parse"),
    read("POST /blueprints/annotations", AnyRole, "blueprint.parse"),
    write("POST /projects/{project}/components", Workspace(Admin), "module.write"),
    // Projects
    read("GET /projects", Listing, "project.list"),
    read("GET /problems", Listing, "project.validate"),
    write("PUT /projects/{project}", Workspace(Editor), "project.create"),
    write("DELETE /projects/{project}", Project(Admin), "project.delete"),
    write("POST /projects/{project}/move", Project(Admin), "instance.move"),
    write("POST /projects/{project}/rename", Project(Admin), "project.rename"),
    read("GET /projects/{project}/blueprint", Project(Viewer), "blueprint.read"),
    write("PUT /projects/{project}/blueprint", Project(Editor), "blueprint.push"),
    read("GET /projects/{project}/files", Project(Viewer), "files.compare"),
    read("POST /projects/{project}/files/compare", Project(Viewer), "files.compare"),
    read("GET /projects/{project}/state", Project(Viewer), "project.read"),
    read("GET /projects/{project}/watch", Project(Viewer), "project.watch"),
    read("GET /projects/{project}/orphans", Project(Viewer), "project.read"),
    read("GET /projects/{project}/impact", Project(Viewer), "project.read"),
    // It reads the files and variables that the patch names.
    read("POST /projects/{project}/impact/after", Project(Editor), "project.read"),
    // Environments. The handlers check the roles on the other projects that a request reaches.
    read("GET /projects/{project}/inheritance", Project(Viewer), "blueprint.read"),
    write("PUT /projects/{project}/inheritance", Project(Editor), "blueprint.extend"),
    read("GET /projects/{project}/blueprint/merged", Project(Viewer), "blueprint.read"),
    read("GET /projects/{project}/diff/{other}", Project(Viewer), "blueprint.read"),
    write("POST /projects/{project}/instances/{id}/args", Project(Editor), "instance.edit"),
    write("POST /projects/{project}/instances/{id}/reset", Project(Editor), "instance.edit"),
    write("POST /projects/{project}/instances/{id}/move-to-base", Project(Editor), "instance.edit"),
    // Wires between projects
    read("GET /workspace", AnyRole, "project.list"),
    read("GET /projects/{project}/shared", Project(Viewer), "project.read"),
    // Instances
    read("GET /projects/{project}/instances", Project(Viewer), "instance.read"),
    write("PATCH /projects/{project}/instances", Project(Editor), "instance.edit"),
    write("POST /projects/{project}/edits", Project(Editor), "instance.edit"),
    read("GET /projects/{project}/contents", Project(Viewer), "blueprint.read"),
    read("GET /projects/{project}/annotations", Project(Viewer), "blueprint.read"),
    read("GET /projects/{project}/instances/{id}", Project(Viewer), "instance.read"),
    write("PUT /projects/{project}/instances/{id}", Project(Editor), "instance.edit"),
    write("PATCH /projects/{project}/instances/{id}", Project(Editor), "instance.edit"),
    write("DELETE /projects/{project}/instances/{id}", Project(Editor), "instance.delete"),
    read("GET /projects/{project}/instances/{key}/children", Project(Viewer), "instance.read"),
    read("GET /projects/{project}/instances/{key}/resources", Project(Viewer), "instance.read"),
    read("GET /projects/{project}/instances/{key}/actions", Project(Viewer), "instance.read"),
    read("GET /projects/{project}/instances/{key}/outputs", Project(Viewer), "instance.read"),
    reveal("GET /projects/{project}/instances/{key}/outputs?showSecrets", Project(Admin), "secret.reveal"),
    read("GET /projects/{project}/instances/{key}/facts", Project(Viewer), "instance.read"),
    reveal("GET /projects/{project}/instances/{key}/facts?showSecrets", Project(Admin), "secret.reveal"),
    read("GET /projects/{project}/instances/{key}/secrets", Project(Viewer), "secret.list"),
    write("PUT /projects/{project}/instances/{key}/secrets", Project(Editor), "secret.set"),
    write("POST /projects/{project}/instances/{key}/secrets/{name}/rotate", Project(Editor), "secret.rotate"),
    write("POST /projects/{project}/instances/{key}/forget", Project(Admin), "instance.forget"),
    // Operations. A plan changes nothing, but it runs `read` scripts and reads files.
    read("POST /projects/{project}/plans", Project(Operator), "operation.plan"),
    read("POST /projects/{project}/plans/checkout", Project(Operator), "operation.plan"),
    read("POST /plans/markdown", AnyRole, "plan.format"),
    read("GET /projects/{project}/operations", Project(Viewer), "operation.read"),
    write("POST /projects/{project}/operations", Project(Operator), "operation.launch"),
    read("GET /projects/{project}/operations/{id}", Project(Viewer), "operation.read"),
    read("GET /projects/{project}/operations/{id}/logs", Project(Viewer), "operation.read"),
    write("POST /projects/{project}/operations/{id}/cancel", Project(Operator), "operation.cancel"),
    write("POST /projects/{project}/questions/{id}", Project(Operator), "question.answer"),
    write("DELETE /projects/{project}/questions/{id}", Project(Operator), "question.dismiss"),
    // State and the identity
    reveal("GET /state/export", Workspace(Admin), "state.export"),
    write("POST /state/import", Workspace(Admin), "state.import"),
    read("GET /state/problems", Workspace(Admin), "state.check"),
    write("POST /lock", Workspace(Admin), "identity.lock"),
    write("POST /unlock", Workspace(Admin), "identity.unlock"),
    read("GET /identity", Workspace(Admin), "identity.read"),
    write("PUT /identity/passphrase", Workspace(Admin), "passphrase.set"),
    write("DELETE /identity/passphrase", Workspace(Admin), "passphrase.remove"),
    write("POST /identity/rotate", Workspace(Admin), "identity.rotate"),
    write("POST /identity/reencrypt", Workspace(Admin), "identity.reencrypt"),
    write("PUT /recipients/{recipient}", Workspace(Admin), "recipient.add"),
    write("DELETE /recipients/{recipient}", Workspace(Admin), "recipient.remove"),
    // Plugins
    read("GET /plugins", AnyRole, "plugin.list"),
    write("POST /plugins", Workspace(Admin), "plugin.add"),
    write("DELETE /plugins/{name}", Workspace(Admin), "plugin.remove"),
    write("POST /plugins/{name}/install", Workspace(Admin), "plugin.install"),
    write("POST /plugins/{name}/upgrade", Workspace(Admin), "plugin.upgrade"),
];

/// `route` is as in the table.
pub(super) fn rule(route: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.route == route)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_guarded_route_has_a_rule_and_every_rule_a_route() {
        let document = serde_json::json!(crate::api::guarded_routes().into_openapi());
        let mut routes = BTreeSet::new();
        for (path, methods) in document["paths"].as_object().unwrap() {
            routes
                .extend(methods.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
        }
        let ruled = RULES.iter().map(|rule| rule.route.trim_end_matches("?showSecrets").to_owned());
        assert_eq!(ruled.collect::<BTreeSet<_>>(), routes);
    }
}
