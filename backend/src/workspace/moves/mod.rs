//! Moving instances to another project, and renaming a project: whole or not at all, also across a crash.
//!
//! A request is planned into a [`MoveIntent`], which is made durable under the leases of all projects that it changes. From
//! there the move only goes forward, by steps that anyone may repeat.

mod blueprints;
mod plan;
mod records;
mod rename;
mod steps;
mod survey;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};

use self::steps::Steps;
#[cfg(test)]
pub(crate) use self::steps::WRITES_BEFORE_DEATH;
use super::OperatorManager;
use crate::{
    Error, ErrorCode,
    ledger::MoveIntent,
    model::{Caller, MoveRequest, Moved, RenameRequest},
    ports::state::ProjectLease,
};

/// How often to ask for the leases of a move that another process may be carrying out. Each try takes a second.
const LEASE_TRIES: usize = 10;

type Leases = BTreeMap<String, Box<dyn ProjectLease>>;

/// An intent, and the notes for whoever asked for it.
type Planned = (MoveIntent, Vec<String>);

fn refused(message: String) -> Error {
    Error::new(ErrorCode::Refused, format!("{message}; nothing was changed"))
}

impl OperatorManager {
    pub(crate) async fn move_instances(&self, from: &str, request: MoveRequest, by: &Caller) -> Result<Moved, Error> {
        let MoveRequest { instance_ids, to, dry_run } = request;
        if instance_ids.is_empty() {
            return Err(Error::new(ErrorCode::Invalid, "`instanceIds` names no instance"));
        }
        self.carry_out(intent(from, to, BTreeSet::from_iter(instance_ids), by), by, dry_run).await
    }

    pub(crate) async fn rename_project(&self, from: &str, request: RenameRequest, by: &Caller) -> Result<Moved, Error> {
        self.carry_out(intent(from, request.to, BTreeSet::new(), by), by, request.dry_run).await
    }

    async fn carry_out(&self, asked: MoveIntent, by: &Caller, dry_run: bool) -> Result<Moved, Error> {
        self.services().require_backend_types().await?;
        self.finish_moves().await;
        // A request that is refused takes no lease. Which leases it needs is known only from a plan.
        let (mut intent, mut notes) = self.plan_move(&asked, by).await?;
        if !dry_run {
            let leases = self.lease_all(&intent).await?;
            (intent, notes) = self.plan_move(&asked, by).await?;
            for project in intent.projects() {
                MoveIntent::require_none(&*self.services().state, project).await?;
                if !leases.contains_key(project) {
                    return Err(Error::new(ErrorCode::Busy, "the wires between projects have just changed; try again"));
                }
            }
            let steps = Steps { manager: self.clone(), intent: intent.clone(), leases };
            steps.save_intent().await?;
            steps.spawn().await.map_err(|error| unfinished(&intent.from, error))?;
        }
        let MoveIntent { from, to, ids, followers, shared, unshared, .. } = intent;
        Ok(Moved { from, to, instance_ids: Vec::from_iter(ids), shared, unshared, followers, notes })
    }

    async fn plan_move(&self, asked: &MoveIntent, by: &Caller) -> Result<Planned, Error> {
        match asked.is_rename() {
            true => Box::pin(rename::plan(self, asked.clone(), by)).await,
            false => Box::pin(plan::plan(self, asked.clone(), by)).await,
        }
    }

    async fn lease_all(&self, intent: &MoveIntent) -> Result<Leases, Error> {
        let mut leases = Leases::new();
        for project in intent.projects() {
            leases.insert(project.to_owned(), self.operator(project).lease_for_move().await?);
        }
        Ok(leases)
    }

    /// The unfinished moves. State that cannot be read is reported by the calls that need it.
    async fn pending_moves(&self) -> Vec<MoveIntent> {
        MoveIntent::pending(&*self.services().state).await.unwrap_or_default()
    }

    /// Finishes every unfinished move that can be finished.
    pub(crate) async fn finish_moves(&self) {
        for intent in self.pending_moves().await {
            _ = self.finish(intent).await;
        }
    }

    /// Finishes the move that the project is part of, if any. An error gives its cause only if all projects of the move are
    /// `shown`.
    pub(crate) async fn finish_move_of(&self, project: &str, shown: impl Fn(&str) -> bool) -> Result<(), Error> {
        let pending = self.pending_moves().await.into_iter().find(|intent| intent.projects().contains(project));
        let Some(intent) = pending else { return Ok(()) };
        let is_shown = intent.projects().into_iter().all(shown);
        self.finish(intent).await.map_err(|error| match is_shown {
            true => unfinished(project, error),
            false => unfinished(project, Error::new(error.code, "the server's log says why")),
        })
    }

    /// The intent is read again under the leases, since another process may have gone on with it.
    async fn finish(&self, seen: MoveIntent) -> Result<(), Error> {
        let mut tries = 1..LEASE_TRIES;
        let finished = loop {
            let leases = Box::pin(self.lease_all(&seen)).await;
            let pending = MoveIntent::pending(&*self.services().state).await?;
            let Some(intent) = pending.into_iter().find(|it| it.projects() == seen.projects()) else { return Ok(()) };
            match leases {
                Ok(leases) => break Steps { manager: self.clone(), intent, leases }.spawn().await,
                Err(error) if error.code == ErrorCode::Busy && tries.next().is_some() => {}
                Err(error) => break Err(error),
            }
        };
        finished.inspect_err(|error| tracing::warn!(project = seen.from, "a move cannot be finished yet: {error}"))
    }
}

fn intent(from: &str, to: String, ids: BTreeSet<String>, by: &Caller) -> MoveIntent {
    MoveIntent { from: from.to_owned(), to, ids, by: by.name().to_owned(), ..MoveIntent::default() }
}

fn unfinished(project: &str, cause: Error) -> Error {
    let advice = "once that is mended, any command on the project finishes it";
    Error { message: format!("{project} is part of a move that cannot be finished yet: {cause}; {advice}"), ..cause }
}
