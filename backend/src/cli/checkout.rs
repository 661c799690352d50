//! The blueprints in the workspace's folder, where commands act on others: a server's, or those in PostgreSQL.

use std::{fs, path::PathBuf};

use wirebay_library::{Blueprint, Instance};

use super::{
    Session,
    args::{ClientCommand, SecretCommand},
    checkout_bases::differing_patches,
    client::{Client, Route},
};
use crate::{
    Error, ErrorCode,
    adapters::yaml::LocalProjects,
    model::BlueprintText,
    ports::project::{ProjectBackend, broken},
    settings::StorageType,
    util::{
        files::{self, Mode},
        text::listed,
    },
};

pub(super) fn found(text: Result<BlueprintText, Error>) -> Result<Option<BlueprintText>, Error> {
    match text {
        Err(error) if error.code == ErrorCode::NotFound => Ok(None),
        text => text.map(Some),
    }
}

/// Git gives some checkouts other line ends.
pub(super) fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

pub(super) fn parse(project: &str, text: &str) -> Result<Blueprint, Error> {
    Blueprint::parse(&format!("projects/{project}.yaml"), text.as_bytes()).map_err(broken)
}

/// The ids of the instances that differ in more than their place on the canvas.
pub(super) fn differing(ours: &Blueprint, theirs: &Blueprint) -> Vec<String> {
    let meaning = |of: &Blueprint, id: &str| of.instances.get(id).map(|it| Instance { position: None, ..it.clone() });
    let only_theirs = theirs.instances.keys().filter(|id| !ours.instances.contains_key(id));
    ours.instances.keys().chain(only_theirs).filter(|id| meaning(ours, id) != meaning(theirs, id)).cloned().collect()
}

impl Session<'_> {
    pub(super) fn checkout(&self) -> LocalProjects {
        LocalProjects::new(self.settings.workspace.clone(), self.settings.blueprints_folder.clone())
    }

    /// Whether commands act on the checkout's own files, with no server in between.
    pub(super) fn uses_own_files(&self) -> bool {
        matches!(self.client, Client::Local { .. }) && self.settings.team.projects == StorageType::Local
    }

    pub(super) fn other_side(&self) -> &'static str {
        if matches!(self.client, Client::Remote(_)) { "the server" } else { "the database" }
    }

    pub(super) async fn their_text(&self, project: &str) -> Result<Option<BlueprintText>, Error> {
        found(self.client.get(Route::of(project, &["blueprint"])).await)
    }

    fn base_path(&self, project: &str) -> PathBuf {
        self.settings.state_path.join(format!("synced/{project}.yaml"))
    }

    /// The last text that both sides are known to have had. It tells which of them has changed.
    pub(super) fn base(&self, project: &str) -> Option<String> {
        fs::read_to_string(self.base_path(project)).ok()
    }

    /// A checkout that cannot be written to still works: the next push or pull has to ask.
    pub(super) fn remember_base(&self, project: &str, text: &str) {
        let text = with_lf(text);
        if self.base(project).as_ref() != Some(&text) && self.settings.private_dir().is_ok() {
            _ = files::write_atomic(&self.base_path(project), text.as_bytes(), Mode::Keep);
        }
    }

    /// Stops a command that depends on a blueprint if the server's blueprint or files differ from the checkout's.
    pub(super) async fn require_checkout_matches(&self, command: &ClientCommand) -> Result<(), Error> {
        use ClientCommand::*;
        let projects = match command {
            _ if self.uses_own_files() => return Ok(()),
            Update(args) | Destroy(args) | Recreate(args) | Refresh { args, .. } | Renew(args) => {
                vec![args.request.project.project.clone()]
            }
            Rollback(args) => vec![args.operation.request.project.project.clone()],
            Run(args) => vec![args.instance.project.project.clone()],
            Forget { project, .. } => vec![project.project.clone()],
            Secret(SecretCommand::Set(args) | SecretCommand::Rotate(args)) => {
                vec![args.instance.project.project.clone()]
            }
            Move(args) => vec![args.project.project.clone(), args.to.clone()],
            Rename(args) => vec![args.project.project.clone()],
            Status { project: Some(project), .. } | Validate { project: Some(project) } => vec![project.clone()],
            Set(args) => return self.require_blueprint_matches(&args.project.project).await,
            Unset(args) => return self.require_blueprint_matches(&args.project.project).await,
            Diff(args) => {
                self.require_blueprint_matches(&args.project.project).await?;
                return self.require_blueprint_matches(&args.other).await;
            }
            Validate { project: None } => self.checkout().list().await?,
            _ => return Ok(()),
        };
        for project in projects {
            self.require_project_matches(&project).await?;
        }
        Ok(())
    }

    pub(super) async fn require_project_matches(&self, project: &str) -> Result<(), Error> {
        if self.uses_own_files() {
            return Ok(());
        }
        self.require_blueprint_matches(project).await?;
        // Without a URL, the server is this workspace's own and reads these very files.
        if self.settings.url.is_some() && self.checkout().text(project).await.is_ok() {
            self.require_same_files(project).await?;
        }
        Ok(())
    }

    async fn require_blueprint_matches(&self, project: &str) -> Result<(), Error> {
        let compare = async || {
            self.compare(project).await?;
            self.compare_bases(project).await
        };
        // The server may serve this very file, and have written it between the two reads.
        match compare().await {
            Err(error) if error.code == ErrorCode::Refused => compare().await,
            compared => compared,
        }
    }

    async fn compare(&self, project: &str) -> Result<(), Error> {
        let Some(ours) = found(self.checkout().text(project).await).transpose() else { return Ok(()) };
        let side = self.other_side();
        let refused = |message: String| Err(Error::new(ErrorCode::Refused, message));
        let (ours, theirs) = match (ours, self.their_text(project).await) {
            // The command itself says best what is wrong.
            (Err(_), Err(_)) => return Ok(()),
            (Err(error), _) | (_, Err(error)) => return Err(error),
            (Ok(_), Ok(None)) => {
                return refused(format!(
                    "this checkout has a blueprint of {project}, and {side} has none; `wirebay push {project}` sends it"
                ));
            }
            (Ok(ours), Ok(Some(theirs))) => (with_lf(&ours.text), with_lf(&theirs.text)),
        };
        if ours == theirs {
            if self.settings.url.is_some() || self.settings.team.projects == StorageType::Postgres {
                self.remember_base(project, &theirs);
            }
            return Ok(());
        }
        let (place, problems) = match (parse(project, &ours), parse(project, &theirs)) {
            (Err(error), _) => (", and does not parse".to_owned(), error.problems),
            (_, Err(_)) => (", which does not parse".to_owned(), Vec::new()),
            (Ok(ours), Ok(theirs)) if ours.extends != theirs.extends => (" in `extends`".to_owned(), Vec::new()),
            (Ok(ours), Ok(theirs)) if ours.is_abstract != theirs.is_abstract => {
                (" in `abstract`".to_owned(), Vec::new())
            }
            (Ok(ours), Ok(theirs)) => {
                match if ours.extends.is_some() { differing_patches(&ours, &theirs) } else { differing(&ours, &theirs) }
                {
                    ids if ids.is_empty() => return Ok(()),
                    ids => (format!(" in {}", listed(&ids)), Vec::new()),
                }
            }
        };
        let changed = match self.base(project) {
            Some(base) if base == theirs => "Only yours has changed. ".to_owned(),
            Some(base) if base == ours => format!("Only {side}'s has changed. "),
            Some(_) => "Both have changed. ".to_owned(),
            None => String::new(),
        };
        refused(format!(
            "this checkout's blueprint of {project} differs from {side}'s{place}; nothing was done\n\
             {changed}`wirebay push {project}` sends yours, and `wirebay pull {project}` takes {side}'s."
        ))
        .map_err(|error: Error| error.with_problems(problems))
    }
}
