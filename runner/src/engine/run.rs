//! One job in progress: its working copy of the record, its journal and its report.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use wirebay_library::{Definition, Key, Value};

use super::{Stop, relocate::Relocated};
use crate::{
    CallPurpose, Cancel, End, Engine, Entry, Event, Host, JobOptions, Log, Mode, Objection, Obstacle, OwnerScope,
    ProviderError, Report, ResourceRecord, ResourceStep, RunKind, Slot, Spec, UnitRecord, Wait, Wire,
};

/// One job in progress.
pub(super) struct Run<'a> {
    pub engine: &'a Engine,
    pub host: &'a dyn Host,
    pub cancel: &'a Cancel,
    pub owner_scope: &'a OwnerScope,
    pub id: &'a str,
    pub key: &'a str,
    pub mode: Mode,
    pub purpose: CallPurpose,
    pub options: &'a JobOptions,
    pub definitions: &'a [Arc<Definition>],
    pub wires: &'a [Wire],
    pub log: Log,
    /// By resource name: its spec with the recorded secrets, and with today's.
    pub rotated: HashMap<String, Vec<(Spec, Spec)>>,
    /// Each recorded secret that has changed, with today's.
    pub swaps: Vec<(Value, Value)>,
    /// The units that it stood on when the job began.
    pub stood_on: BTreeSet<Key>,
    /// An object that the unit depends on may have been made anew, so each of its own is read before it is kept.
    pub rechecks: bool,
    /// An old half that cannot be reached where it was left waits there, and fails nothing.
    pub tolerates_unreachable: bool,
    pub state: Mutex<State>,
}

pub(super) struct State {
    pub record: UnitRecord,
    /// Each slot that has held a retired record, by its identity.
    pub retired: HashMap<String, Vec<Slot>>,
    /// For each record that has moved in this job, or has been made in it: where it was at the start.
    pub origins: HashMap<Slot, Option<Slot>>,
    /// The declared resources whose objects this job has made anew, or that depend on such a one.
    pub recreated: HashSet<String>,
    /// In a preview: the declared resources that would be written, or that depend on such a one.
    pub pending: HashSet<String>,
    /// The resources whose objects this job has left on the unit's former runner.
    pub relocated: HashMap<String, Relocated>,
    /// Written ahead of the first entry that changes anything, so that a run which changes nothing leaves no trace.
    pub opening: Option<Entry>,
    pub has_journaled: bool,
    pub report: Report,
    pub errors: Vec<String>,
    pub obstacles: BTreeMap<String, Obstacle>,
    pub cancelled: bool,
}

impl State {
    /// Where a record was when the job began. `None` if the job has made it.
    pub(super) fn origin(&self, slot: &Slot) -> Option<Slot> {
        self.origins.get(slot).cloned().unwrap_or_else(|| Some(slot.clone()))
    }

    pub(super) fn follow(&mut self, entry: &Entry) {
        match entry {
            Entry::Moved { from, to } => {
                let origin = self.origin(from);
                self.origins.extend([(from.clone(), None), (to.clone(), origin)]);
                self.index(to);
            }
            Entry::Returned(slot) => self.index(slot),
            Entry::Resource(slot, Event::Taken(..)) => drop(self.origins.insert(slot.clone(), None)),
            _ => {}
        }
    }

    pub(super) fn index(&mut self, slot: &Slot) {
        if let Some(identity) =
            self.record.resources.get(slot).filter(|_| slot.is_retired()).and_then(|it| it.identity())
        {
            self.retired.entry(identity.to_owned()).or_default().push(slot.clone());
        }
    }
}

impl Run<'_> {
    pub(super) fn recorded(&self, slot: &Slot) -> Option<ResourceRecord> {
        self.state.lock().record.resources.get(slot).cloned()
    }

    pub(super) fn is_program(&self, slot: &Slot) -> bool {
        self.state.lock().record.resources.get(slot).is_some_and(|record| record.spec.binding.program().is_some())
    }

    pub(super) fn append(&self, entry: Entry) -> Result<(), Stop> {
        let mut state = self.state.lock();
        // What a read found is true whether or not the run goes on to change anything.
        let observed = matches!(
            entry,
            Entry::Resource(_, Event::Seen { .. } | Event::Gone | Event::Tainted)
                | Entry::Returned(_)
                | Entry::Failed { .. }
        );
        let opening = if observed { None } else { state.opening.take() };
        for entry in opening.into_iter().chain([entry]) {
            state.record.apply(entry.clone()).map_err(|error| error.to_string())?;
            state.follow(&entry);
            state.has_journaled = true;
            self.host.append(entry);
        }
        Ok(())
    }

    pub(super) async fn sync(&self) -> Result<(), Stop> {
        if self.mode != Mode::Apply {
            return Ok(());
        }
        self.host.sync().await.map_err(|error| Stop::Failed(error.to_string()))
    }

    pub(super) fn check_cancel(&self) -> Result<(), Stop> {
        if self.cancel.is_requested() { Err(Stop::Cancelled) } else { Ok(()) }
    }

    /// Runs a call that writes nothing, until a cancel.
    pub(super) async fn unless_cancelled<T>(
        &self,
        call: impl Future<Output = Result<T, ProviderError>>,
    ) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.cancel.requested() => Err(Stop::Cancelled),
            result = call => Ok(result?),
        }
    }

    pub(super) fn step(&self, step: ResourceStep) {
        self.state.lock().report.steps.push(step);
    }

    /// In a preview the objection refuses the operation. At the unit's turn it fails the unit.
    pub(super) fn raise(&self, objection: Objection) -> Result<(), Stop> {
        match (self.mode, objection) {
            (Mode::Apply, objection) => Err(Stop::Failed(objection.message().clone())),
            (_, objection) => {
                self.state.lock().report.objections.push(objection);
                Ok(())
            }
        }
    }

    /// Notes why a resource stopped. The others go on.
    pub(super) fn note_stop(&self, resource: Option<&str>, stop: Stop) {
        let message = match stop {
            Stop::Failed(message) | Stop::Unanswered(message) => self.log.mask_error(&message),
            Stop::Cancelled => return self.state.lock().cancelled = true,
            Stop::Waiting(wait) => return self.state.lock().report.waits.push(wait),
        };
        match resource {
            Some(name) => self.log.for_resource(name).line(&format!("error: {message}")),
            None => self.log.line(&format!("error: {message}")),
        }
        self.state.lock().errors.push(resource.map(|name| format!("{name}: {message}")).unwrap_or(message));
    }

    pub(super) fn has_stopped(&self) -> bool {
        let state = self.state.lock();
        state.cancelled || !state.errors.is_empty() || !state.report.waits.is_empty()
    }

    /// Writes the entry that ends the run: `last` if nothing stopped it.
    pub(super) async fn finish(self, run: RunKind, last: Result<Option<Entry>, Stop>) -> (Report, UnitRecord) {
        if let Err(stop) = last.and_then(|last| last.map_or(Ok(()), |entry| self.append(entry))) {
            self.note_stop(None, stop);
        }
        // A job that has failed is not given again, so no name will come free for it.
        if !self.state.lock().errors.is_empty() {
            let waits = std::mem::take(&mut self.state.lock().report.waits);
            for wait in waits {
                if let Wait::Name(collision) = wait {
                    self.note_stop(Some(&collision.resource), Stop::Failed(collision.error));
                }
            }
        }
        let (mut end, began) = {
            let state = self.state.lock();
            let end = match state.errors.as_slice() {
                [] if state.cancelled => End::Cancelled,
                [] if !state.report.waits.is_empty() => End::Waiting,
                [] => End::Done,
                errors if errors.len() <= 3 => End::Failed(errors.join("\n")),
                errors => End::Failed(format!("{}\nand {} more, in the log", errors[..3].join("\n"), errors.len() - 3)),
            };
            (end, state.opening.is_none() && run != RunKind::Refresh)
        };
        let error = match &end {
            End::Failed(error) => Some(error.clone()),
            End::Cancelled if began => Some("it was cancelled before it finished".to_owned()),
            End::Cancelled | End::Done | End::Waiting => None,
        };
        let obstacles = std::mem::take(&mut self.state.lock().obstacles);
        let recorded = error.map_or(Ok(()), |error| self.append(Entry::Failed { run, error, obstacles }));
        self.log.close();
        let has_journaled = self.state.lock().has_journaled;
        let synced = if has_journaled { self.sync().await } else { Ok(()) };
        if let (Err(Stop::Failed(error)), End::Done | End::Waiting) = (recorded.and(synced), &end) {
            end = End::Failed(error);
        }
        let State { report, record, .. } = self.state.into_inner();
        (Report { end, ..report }, record)
    }
}
