//! Who makes a request, what it asks for, and whether that is allowed.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{AuditEntry, AuditOutcome, Role, RunnerGrant, Session, Token};
use crate::{Error, ErrorCode};

/// In place of a project's name in a token's roles. It also stands for the workspace as a whole.
pub(crate) const EVERY_PROJECT: &str = "*";

/// The name of the server's own token in history and the audit log.
pub(crate) const OWNER: &str = "owner";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Caller {
    /// Has the server's own token.
    Owner,
    /// Runs a command without a server, and so can read and write the workspace's files anyway.
    LocalUser {
        name: String,
    },
    NamedToken {
        name: String,
        roles: BTreeMap<String, Role>,
    },
    Runner {
        token_name: String,
        runner: RunnerGrant,
    },
}

/// What a request needs of its caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Permission<'a> {
    /// Any role on any project.
    AnyRole,
    /// At least `role` on `project`, which may be [`EVERY_PROJECT`].
    Role {
        role: Role,
        project: &'a str,
    },
    ConnectAsRunner,
}

impl From<Token> for Caller {
    fn from(token: Token) -> Caller {
        match token.runner_grant() {
            Some(runner) => Caller::Runner { token_name: token.name, runner },
            None => Caller::NamedToken { name: token.name, roles: token.roles },
        }
    }
}

// A new kind of caller or permission must not compile until its rights are stated.
#[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
impl Caller {
    /// The refusal is the same whether or not the project exists.
    pub(crate) fn authorize(&self, permission: Permission) -> Result<(), Error> {
        use {Caller::*, Permission::*};
        let name = self.name();
        let refusal = match (self, permission) {
            (Owner | LocalUser { .. }, AnyRole | Role { .. }) => return Ok(()),
            (NamedToken { .. }, AnyRole) => return Ok(()),
            (NamedToken { .. }, Role { role: needed, project }) => {
                let has = match self.role(project) {
                    Some(role) if role >= needed => return Ok(()),
                    Some(role) => format!("is only {role}"),
                    None => "has no role".to_owned(),
                };
                let scope = if project == EVERY_PROJECT { "the whole workspace (`*`)" } else { project };
                format!("this needs the role {needed} on {scope}, where `{name}` {has}")
            }
            (Owner | LocalUser { .. } | NamedToken { .. }, ConnectAsRunner) => {
                format!("`{name}` is not a runner's token; `wirebay token create --runner` makes one")
            }
            (Runner { .. }, ConnectAsRunner) => return Ok(()),
            (Runner { .. }, AnyRole | Role { .. }) => {
                format!("`{name}` is a runner's token, which serves only for `wirebay runner`")
            }
        };
        Err(Error::new(ErrorCode::Forbidden, refusal))
    }

    /// `project` may be [`EVERY_PROJECT`].
    pub(crate) fn role(&self, project: &str) -> Option<Role> {
        match self {
            Caller::Owner | Caller::LocalUser { .. } => Some(Role::Admin),
            Caller::NamedToken { roles, .. } => roles.get(project).max(roles.get(EVERY_PROJECT)).copied(),
            Caller::Runner { .. } => None,
        }
    }

    pub(crate) fn sees(&self, project: &str) -> bool {
        self.role(project).is_some()
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Caller::Owner => OWNER,
            Caller::LocalUser { name } | Caller::NamedToken { name, .. } | Caller::Runner { token_name: name, .. } => {
                name
            }
        }
    }

    /// The runner whose token this is.
    pub(crate) fn runner(&self) -> Option<&RunnerGrant> {
        match self {
            Caller::Runner { runner, .. } => Some(runner),
            Caller::Owner | Caller::LocalUser { .. } | Caller::NamedToken { .. } => None,
        }
    }

    pub(crate) fn session(&self) -> Session {
        let (roles, owner) = match self {
            Caller::Owner | Caller::LocalUser { .. } => ([(EVERY_PROJECT.to_owned(), Role::Admin)].into(), true),
            Caller::NamedToken { roles, .. } => (roles.clone(), false),
            Caller::Runner { .. } => (BTreeMap::new(), false),
        };
        Session { name: self.name().to_owned(), roles, owner }
    }

    /// An entry of this moment, with no project or subject.
    pub(crate) fn audit_entry(&self, action: &str, outcome: AuditOutcome) -> AuditEntry {
        let (name, action) = (self.name().to_owned(), action.to_owned());
        AuditEntry { time: Timestamp::now(), name, action, project: None, subject: None, outcome }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_caller_has_exactly_its_permissions() {
        let token = |roles: &[(&str, Role)]| Caller::NamedToken {
            name: "ci".into(),
            roles: roles.iter().map(|(project, role)| ((*project).to_owned(), *role)).collect(),
        };
        let permissions = [
            Permission::AnyRole,
            Permission::Role { role: Role::Viewer, project: "prod" },
            Permission::Role { role: Role::Editor, project: "lab" },
            Permission::Role { role: Role::Operator, project: "lab" },
            Permission::Role { role: Role::Admin, project: EVERY_PROJECT },
            Permission::ConnectAsRunner,
        ];
        for (caller, expected) in [
            (Caller::Owner, [true, true, true, true, true, false]),
            (Caller::LocalUser { name: "me".into() }, [true, true, true, true, true, false]),
            (token(&[("lab", Role::Editor)]), [true, false, true, false, false, false]),
            (token(&[("lab", Role::Admin)]), [true, false, true, true, false, false]),
            (token(&[("*", Role::Operator), ("lab", Role::Viewer)]), [true, true, true, true, false, false]),
            (
                Caller::Runner {
                    token_name: "e".into(),
                    runner: RunnerGrant { name: "edge".into(), projects: [].into() },
                },
                [false, false, false, false, false, true],
            ),
        ] {
            assert_eq!(permissions.map(|it| caller.authorize(it).is_ok()), expected, "{caller:?}");
        }
    }
}
