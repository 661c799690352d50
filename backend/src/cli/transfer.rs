//! `push` and `pull`.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::Method;
use clap::Args;
use serde::Serialize;

use super::{
    Exit, Session,
    args::name,
    checkout::{found, parse, with_lf},
    client::Route,
    output::{block, line},
    prompt::Consent,
};
use crate::{
    Error, ErrorCode,
    model::{BlueprintEdit, BlueprintText, OperationPage, ProjectSummary},
    ports::project::{EMPTY, ProjectBackend},
    project::{
        inheritance::dependents,
        source::{git_source, say_if_older},
    },
};

#[derive(Args)]
pub(super) struct TransferArgs {
    /// Every project by default
    #[arg(value_name = "PROJECT", value_parser = name())]
    projects: Vec<String>,
    /// Do not ask where it is not known which side has changed
    #[arg(short, long)]
    yes: bool,
    /// Overwrite the other side's changes too; a copy is kept
    #[arg(long)]
    force: bool,
    /// Push from an older commit than the last deployed one
    #[arg(long)]
    allow_older: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Push,
    Pull,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome {
    Unchanged,
    /// The target held nothing of its own.
    Updated,
    Merged,
    Overwritten,
}

struct Transfer {
    source: String,
    target: Option<BlueprintText>,
    /// What the target is to hold.
    text: String,
    outcome: Outcome,
}

fn refused(message: String) -> Error {
    Error::new(ErrorCode::Refused, message)
}

impl Session<'_> {
    /// Checks and confirms every project before it writes any.
    pub(super) async fn transfer(&self, direction: Direction, args: TransferArgs) -> Result<Exit, Error> {
        if self.uses_own_files() {
            return Err(refused(
                "there is no server to push to or pull from; set WIREBAY_URL and WIREBAY_TOKEN".into(),
            ));
        }
        let names = match direction {
            _ if !args.projects.is_empty() => args.projects.clone(),
            Direction::Push => self.checkout().list().await?,
            Direction::Pull => {
                let projects: Vec<ProjectSummary> = self.client.get(Route::new(["projects"])).await?;
                projects.into_iter().map(|project| project.name).collect()
            }
        };
        let mut transfers = Vec::new();
        for project in self.with_bases(direction, names).await? {
            match self.settle(direction, &project, &args).await {
                Err(error) if error.code == ErrorCode::Forbidden && args.projects.is_empty() => {
                    self.out.say(&line(&format!("{project} is left out: {}.", error.message)));
                }
                transfer => transfers.extend(transfer?.map(|transfer| (project, transfer))),
            }
        }
        let writes = transfers.iter().any(|(_, it)| it.outcome != Outcome::Unchanged);
        if direction == Direction::Push && writes && !args.allow_older {
            let known = transfers.iter().filter(|(_, it)| it.target.is_some());
            self.require_current_commit(known.map(|(project, _)| project).collect()).await?;
        }
        if transfers.is_empty() {
            let message = format!("{} has no blueprint", self.sides(direction).0);
            return Err(Error::new(ErrorCode::NotFound, message));
        }
        let mut outcomes = BTreeMap::new();
        for (project, transfer) in &transfers {
            match self.carry_out(direction, project, transfer).await {
                Ok(said) => self.out.say(&line(&said)),
                Err(error) if outcomes.values().all(|it| *it == Outcome::Unchanged) => return Err(error),
                Err(error) => {
                    self.out.error(error);
                    return Ok(Exit::Failed);
                }
            }
            if direction == Direction::Push {
                self.warn_of_errors(Some(project)).await;
            }
            outcomes.insert(project, transfer.outcome);
        }
        if direction == Direction::Push {
            let (checkout, mut reached) = (self.checkout(), BTreeSet::new());
            for (project, _) in transfers.iter().filter(|(_, it)| it.outcome != Outcome::Unchanged) {
                reached.extend(dependents(&checkout, project).await.unwrap_or_default().into_iter().map(|it| it.name));
            }
            for environment in reached.iter().filter(|name| !outcomes.contains_key(name)) {
                self.warn_of_errors(Some(environment)).await;
            }
        }
        self.out.document(&outcomes);
        Ok(Exit::Done)
    }

    /// Keeps an old pipeline that is run again from putting its blueprints over those of a later release.
    async fn require_current_commit(&self, projects: Vec<&String>) -> Result<(), Error> {
        let Some(ours) = git_source(&self.settings.environment).await else { return Ok(()) };
        for project in projects {
            let page: OperationPage = self.client.get(Route::of(project, &["operations"])).await?;
            let deployed =
                page.operations.iter().filter(|it| it.deploys_its_source()).find_map(|it| it.source.as_ref());
            if let Some(older) = deployed.and_then(|deployed| say_if_older(project, &ours, deployed)) {
                return Err(refused(format!("{older}; bring the checkout up to date, or push with --allow-older")));
            }
        }
        Ok(())
    }

    /// The source, and the target.
    fn sides(&self, direction: Direction) -> (&'static str, &'static str) {
        match direction {
            Direction::Push => ("this checkout", self.other_side()),
            Direction::Pull => (self.other_side(), "this checkout"),
        }
    }

    /// Shows what would change, and decides whether it may. `None` for a project that has only state, and was not named.
    async fn settle(
        &self,
        direction: Direction,
        project: &str,
        args: &TransferArgs,
    ) -> Result<Option<Transfer>, Error> {
        let (ours, theirs) = (found(self.checkout().text(project).await)?, self.their_text(project).await?);
        let (source, target) = if direction == Direction::Push { (ours, theirs) } else { (theirs, ours) };
        let (from, to) = self.sides(direction);
        let source = match source {
            Some(source) => source.text,
            None if args.projects.is_empty() => return Ok(None),
            None => return Err(Error::new(ErrorCode::NotFound, format!("{from} has no blueprint of {project}"))),
        };
        if direction == Direction::Push {
            parse(project, &source)?;
            self.merged_checkout(project).await?;
        }
        let (new, old) = (with_lf(&source), target.as_ref().map(|it| with_lf(&it.text)));
        let base = self.base(project);
        let merged = || {
            let merged = diffy::merge(base.as_ref()?, old.as_ref()?, &new).ok()?;
            (direction == Direction::Pull
                && !args.force
                && base.as_ref() != Some(&new)
                && parse(project, &merged).is_ok())
            .then_some(merged)
        };
        let (outcome, text) = match &old {
            Some(old) if *old == new => (Outcome::Unchanged, source.clone()),
            Some(old) if old != EMPTY && base.as_ref() != Some(old) => match merged() {
                Some(merged) => (Outcome::Merged, merged),
                None => (Outcome::Overwritten, source.clone()),
            },
            _ => (Outcome::Updated, source.clone()),
        };
        if let Some(old) = old.filter(|_| outcome != Outcome::Unchanged) {
            let patch = diffy::create_patch(&old, &with_lf(&text)).to_string();
            let hunks = patch.splitn(3, '\n').nth(2).unwrap_or_default();
            self.out.say(&format!("Changes to {} in {to}:\n  {}", line(project), block(hunks, 2)));
        }
        if outcome == Outcome::Overwritten && !args.force {
            let advice = match direction {
                _ if base.is_none() => None,
                Direction::Push => Some(format!("`wirebay pull {project}` brings them here first")),
                Direction::Pull if base == Some(new) => Some(format!("`wirebay push {project}` sends them")),
                Direction::Pull => Some("they do not merge".to_owned()),
            };
            if let Some(advice) = advice {
                return Err(refused(format!(
                    "{to} has changes to {project} that {from} lacks; {advice}, or --force overwrites them and keeps a copy"
                )));
            }
            let question =
                format!("The lines with - may be work that {from} lacks. Overwrite {} in {to}?", line(project));
            Consent::from_yes_flag(args.yes).require(&question).await?;
        }
        Ok(Some(Transfer { source, target, text, outcome }))
    }

    /// Writes the blueprint, and returns the line to print.
    async fn carry_out(&self, direction: Direction, project: &str, transfer: &Transfer) -> Result<String, Error> {
        let Transfer { source, target, text, outcome } = transfer;
        let done = if direction == Direction::Push { "Pushed" } else { "Pulled" };
        let said = match (outcome, target) {
            (Outcome::Unchanged, _) => format!("{project} is in line already."),
            (Outcome::Merged, _) => format!("Merged {project}. `wirebay push {project}` sends your changes."),
            (Outcome::Overwritten, Some(old)) => {
                let path = crate::util::state_folder::keep_replaced(&self.settings.state_path, project, &old.text)?;
                format!("{done} {project}. What it replaced is in {}.", path.display())
            }
            _ => format!("{done} {project}."),
        };
        let revision = target.as_ref().map(|old| old.revision.clone());
        match direction {
            _ if *outcome == Outcome::Unchanged => {}
            Direction::Pull => drop(self.checkout().replace(project, revision.as_deref(), text).await?),
            Direction::Push => {
                let revision = match revision {
                    Some(revision) => revision,
                    None => {
                        self.client.call::<ProjectSummary>(Method::PUT, Route::of(project, &[]), &()).await?;
                        // If someone else was first, and has drawn in it, this is stale.
                        BlueprintText::new(EMPTY).revision
                    }
                };
                let edit = BlueprintEdit { text: text.clone(), revision: Some(revision) };
                self.client.call::<BlueprintText>(Method::PUT, Route::of(project, &["blueprint"]), &edit).await?;
            }
        }
        self.remember_base(project, source);
        Ok(said)
    }
}
