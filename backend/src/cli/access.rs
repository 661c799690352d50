//! The `token` and `audit` commands.

use std::collections::BTreeMap;

use axum::http::Method;
use clap::{Args, Subcommand};

use super::{
    Exit, Session,
    args::name,
    client::Route,
    inspect::local_time,
    output::{line, table, to_stderr, warn, word},
};
use crate::{
    Error, ErrorCode,
    model::{AuditPage, CreatedToken, EVERY_PROJECT, ProjectSummary, Role, Token, TokenRequest},
};

#[derive(Subcommand)]
pub(super) enum TokenCommand {
    /// Create a token, and print its secret this once
    Create {
        /// Who or what holds it, as history and the audit log will say
        name: String,
        /// viewer, editor, operator or admin; without a project, on all of them. Repeat it for several projects
        #[arg(long = "role", value_name = "[PROJECT=]ROLE", value_parser = role, required_unless_present = "runner")]
        roles: Vec<(String, Role)>,
        /// Make the token that this runner connects with, which opens nothing else
        #[arg(long, conflicts_with = "roles")]
        runner: Option<String>,
        /// Keep the runner to these projects. Without any, it serves all
        #[arg(long = "project", value_name = "PROJECT", num_args = 1.., requires = "runner", conflicts_with = "roles")]
        projects: Vec<String>,
    },
    /// List the tokens and their roles
    List,
    /// Revoke a token, sign its browsers out and close its sockets
    Revoke {
        /// As in `token list`
        #[arg(value_parser = name())]
        name: String,
    },
}

#[derive(Args)]
pub(super) struct AuditArgs {
    /// By default, all that you may see
    project: Option<String>,
    /// How many entries to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// Go on from where an earlier list ended
    #[arg(long, value_name = "NUMBER")]
    before: Option<u64>,
}

fn role(text: &str) -> Result<(String, Role), &'static str> {
    let (project, role) = text.split_once('=').unwrap_or((EVERY_PROJECT, text));
    let role = serde_json::from_value(role.into()).map_err(|_| "a role is viewer, editor, operator or admin")?;
    Ok((project.to_owned(), role))
}

impl Session<'_> {
    pub(super) async fn token(&self, command: TokenCommand) -> Result<Exit, Error> {
        match command {
            TokenCommand::Create { name, roles, runner, projects } => {
                let projects = projects.into_iter().collect();
                self.create_token(TokenRequest { name, roles: by_project(roles)?, runner, projects }).await?;
            }
            TokenCommand::List => {
                let tokens: Vec<Token> = self.client.get(Route::new(["tokens"])).await?;
                let rows = tokens.iter().map(|token| {
                    let created = local_time(token.created_at, "%F %T");
                    [&token.name, &token.grants(), &created, &token.created_by].map(|cell| line(cell).into_owned())
                });
                self.out.result(&tokens, || match tokens.is_empty() {
                    true => "There are no named tokens.".to_owned(),
                    false => table(["NAME", "ROLES", "CREATED", "BY"], rows),
                });
            }
            TokenCommand::Revoke { name } => {
                self.client.call::<()>(Method::DELETE, Route::new(["tokens", &name]), &()).await?;
                self.out.result(&[&name], || format!("Revoked the token {}.", line(&name)));
            }
        }
        Ok(Exit::Done)
    }

    /// Standard output holds the secret alone, so that it can be captured.
    async fn create_token(&self, request: TokenRequest) -> Result<(), Error> {
        let created: CreatedToken = self.client.post(Route::new(["tokens"]), &request).await?;
        let what = format!("{} ({})", created.token.name, created.token.grants());
        to_stderr(&format!("Created the token {}. Its secret is not shown again.\n", line(&what)));
        self.out.result(&created, || line(&created.secret).into_owned());
        if let Ok(projects) = self.client.get::<Vec<ProjectSummary>>(Route::new(["projects"])).await {
            let is_known = |name: &str| name == EVERY_PROJECT || projects.iter().any(|project| project.name == name);
            for name in request.roles.keys().filter(|name| !is_known(name)) {
                warn(&format!("there is no project `{name}` yet; the role counts once there is"));
            }
            for name in request.projects.iter().filter(|name| !is_known(name)) {
                warn(&format!("there is no project `{name}` yet; the runner serves it once there is"));
            }
        }
        Ok(())
    }

    pub(super) async fn audit(&self, AuditArgs { project, limit, before }: AuditArgs) -> Result<Exit, Error> {
        let route = Route::new(["audit"]).with("project", project).with("limit", Some(limit)).with("before", before);
        let page: AuditPage = self.client.get(route).await?;
        self.out.result(&page, || {
            if page.entries.is_empty() {
                return "The audit log has no entries to show.".to_owned();
            }
            let rows = page.entries.iter().map(|entry| {
                let (time, outcome) = (local_time(entry.time, "%F %T"), word(entry.outcome));
                let [project, subject] = [&entry.project, &entry.subject].map(|it| it.as_deref().unwrap_or_default());
                [&*time, &entry.name, &entry.action, &outcome, project, subject].map(|cell| line(cell).into_owned())
            });
            let older = page.next.as_ref().map(|next| format!("For older ones, pass --before {}", line(next)));
            table(["TIME", "NAME", "ACTION", "OUTCOME", "PROJECT", "SUBJECT"], rows) + &older.unwrap_or_default()
        });
        Ok(Exit::Done)
    }
}

fn by_project(given: Vec<(String, Role)>) -> Result<BTreeMap<String, Role>, Error> {
    let mut roles = BTreeMap::new();
    for (project, role) in given {
        if let Some(other) = roles.insert(project.clone(), role).filter(|other| *other != role) {
            let message =
                format!("--role gives `{project}` both {other} and {role}; give one, which includes those below");
            return Err(Error::new(ErrorCode::Invalid, message));
        }
    }
    Ok(roles)
}
