//! Carrying a selection out. A plan is the same run over a scratch copy of the records, with no provider asked to write.

mod book;
mod claims;
mod expand;
mod host;
mod missing;
mod plan;
mod recall;
mod schedule;
mod sweep;
mod turns;
mod wires;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use async_trait::async_trait;
pub(crate) use book::Book;
use jiff::Timestamp;
use parking_lot::Mutex;
use plan::Deletes;
pub(crate) use plan::Detail;
use schedule::{Turn, walk};
use tokio::sync::Notify;
use wirebay_library::{Key, Map, Value};
use wirebay_runner::{Cancel, Mode, Objection, Progress, Prompt, ProviderError, Realm};
pub(crate) use wires::GUESTS;

use crate::{
    Error,
    backends::{library::LibraryBackend, runner::RunnerBackend},
    ledger::{Ledger, Recreation, Stage},
    planner::{Declared, Given, Order, Selection},
    wire::{OperationRequest, Outcome, Status, Step, UnitRun},
};

/// Whoever follows a real run, and can be asked things.
#[async_trait]
pub(crate) trait Audience: Send + Sync {
    fn started(&self, key: &Key, status: Status, run: &UnitRun);

    fn progress(&self, key: &Key, progress: Progress);

    /// The unit is at rest, and its record in `ledger` is durable. With no outcome yet, it has another turn coming.
    fn rested(&self, key: &Key, ledger: &Ledger, run: &UnitRun);

    async fn ask(&self, key: &Key, prompt: Prompt, cancel: &Cancel) -> Result<Value, ProviderError>;

    /// Keeps an answer to `args.NAME` or `secrets.NAME`.
    async fn save(&self, key: &Key, field: &str, value: &Value) -> Result<(), Error>;
}

/// What an operation works on, as it was at launch.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub runner: Arc<dyn RunnerBackend>,
    pub library: Arc<dyn LibraryBackend>,
    pub realm: Realm,
    pub declared: Declared,
    pub request: Arc<OperationRequest>,
    pub selection: Arc<Selection>,
}

pub(crate) struct Run {
    id: String,
    runner: Arc<dyn RunnerBackend>,
    library: Arc<dyn LibraryBackend>,
    realm: Realm,
    declared: Declared,
    request: Arc<OperationRequest>,
    selection: Arc<Selection>,
    mode: Mode,
    cancel: Cancel,
    book: Arc<Book>,
    clearance: Clearance,
    /// The units that a preview plans briefly.
    brief: BTreeSet<Key>,
    audience: Option<Arc<dyn Audience>>,
    tally: Mutex<Tally>,
    given: Mutex<Given>,
    /// One question for each missing value, however many units share it.
    asked: Mutex<HashMap<(Key, String), missing::Asked>>,
    /// Units' outputs as they are recorded, and as they would be with today's secrets.
    recalled: Mutex<HashMap<Key, [Map; 2]>>,
    /// Units that had their update before the graph was expanded again.
    updated: BTreeSet<Key>,
    turn_ended: Notify,
}

/// What has come of a run so far.
#[derive(Default)]
pub(crate) struct Tally {
    pub units: BTreeMap<Key, UnitRun>,
    pub notes: Vec<String>,
    /// What went wrong, if no unit is to blame.
    pub error: Option<String>,
    /// Units that something was done to, in a turn that may not be their last.
    changed: BTreeSet<Key>,
    steps: HashMap<(Phase, Key), Step>,
    objections: Vec<Objection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    Refresh,
    Destroy,
    Update,
    Sweep,
}

/// What the checks before an operation's first write leave to its run.
#[derive(Clone, Default)]
pub(crate) struct Clearance {
    /// What a reviewed plan showed as deleted or replaced.
    pub reviewed: Option<Arc<Deletes>>,
    /// The units that `refresh` need not read again: the checks have found them, and all upstream, as recorded and current.
    pub just_read: Arc<BTreeSet<Key>>,
}

/// What sets a real run apart from a preview.
pub(crate) struct Performance {
    pub book: Arc<Book>,
    pub cancel: Cancel,
    pub clearance: Clearance,
    pub audience: Arc<dyn Audience>,
}

impl Assignment {
    fn start(self, mode: Mode, book: Arc<Book>) -> Run {
        let Assignment { runner, library, realm, declared, request, selection } = self;
        let units = selection.keys().into_iter().map(|key| (key.clone(), UnitRun::default())).collect();
        let tally = Mutex::new(Tally { units, notes: selection.notes.clone(), ..Tally::default() });
        Run {
            id: hex::encode(RandomState::new().hash_one(&realm.project).to_be_bytes()),
            runner,
            library,
            realm,
            declared,
            request,
            selection,
            mode,
            cancel: Cancel::default(),
            book,
            clearance: Clearance::default(),
            brief: BTreeSet::new(),
            audience: None,
            tally,
            given: Mutex::default(),
            asked: Mutex::default(),
            recalled: Mutex::default(),
            updated: BTreeSet::new(),
            turn_ended: Notify::new(),
        }
    }

    /// Notes in the ledger what has to be durable before the first write.
    pub(crate) fn prepare(&self, ledger: &mut Ledger) {
        let ids: BTreeSet<_> = self.selection.update.keys.iter().filter_map(|key| key.lineage().last()).collect();
        ids.into_iter()
            .filter_map(|id| self.declared.blueprint.instances.get(id))
            .for_each(|it| ledger.keep_instance(it));
        let Some((of, keys)) = &self.selection.recreation else { return };
        for key in keys {
            let stage = if ledger.is_deployed(key) { Stage::ToDestroy } else { Stage::ToCreate };
            ledger.set_recreation(key, Some(Recreation { of: of.clone(), stage }));
        }
    }

    pub(crate) async fn perform(self, performance: Performance) -> Tally {
        let Performance { book, cancel, clearance, audience } = performance;
        let run = Arc::new(Run { cancel, clearance, audience: Some(audience), ..self.start(Mode::Apply, book) });
        let ended = Notify::new();
        let phases = async {
            let run =
                if run.selection.unexpanded.is_empty() { run.clone() } else { run.clone().expand_meanwhile().await };
            run.phases().await;
            ended.notify_one();
            run
        };
        let (run, ()) = tokio::join!(phases, run.book.keep_writing(&run.cancel, ended.notified()));
        let tally = std::mem::take(&mut *run.tally.lock());
        run.tidy(&tally);
        tally
    }
}

impl Run {
    /// Returns the order of the sweep.
    async fn phases(self: &Arc<Self>) -> Order {
        let selection = &self.selection;
        walk(&self.refresh_order(), |key, _| self.clone().refresh_turn(key)).await;
        walk(&selection.destroy, |key, before| self.clone().destroy_turn(key, before)).await;
        walk(&selection.update, |key, before| self.clone().update_turn(key, before)).await;
        self.sweep().await
    }

    /// Drops from the ledger what the run has made needless.
    fn tidy(&self, tally: &Tally) {
        let ledger = &mut self.book.pages().ledger;
        let settled = |run: &UnitRun| matches!(run.outcome, Some(Outcome::Changed | Outcome::Unchanged));
        if self.selection.refresh.keys.is_empty() && tally.units.values().all(settled) {
            tally.units.keys().for_each(|key| ledger.set_recreation(key, None));
        }
        // All that is left of these is the error of a first update, and nothing shows them any more.
        let gone = |key: &Key| self.declared.fault.is_none() && self.declared.nearest(key).is_none();
        let stale = ledger.records().filter(|(key, record)| !record.is_deployed() && gone(key));
        for key in stale.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            ledger.replace(&key, None);
        }
        ledger.drop_unused();
    }

    fn begin(&self, key: &Key, status: Status) {
        let run = {
            let mut tally = self.tally.lock();
            let run = tally.units.entry(key.clone()).or_default();
            run.started_at.get_or_insert_with(Timestamp::now);
            run.clone()
        };
        self.book.note_unit(key, &run);
        self.audience.iter().for_each(|audience| audience.started(key, status, &run));
    }

    /// Ends a turn that is not the unit's last.
    fn pause(&self, key: &Key) {
        let run = self.tally.lock().units.get(key).cloned().unwrap_or_default();
        self.audience.iter().for_each(|audience| audience.rested(key, &self.book.pages().ledger, &run));
    }

    fn end(&self, key: &Key, outcome: Outcome, error: Option<String>) {
        let run = {
            let tally = &mut *self.tally.lock();
            let changed = outcome == Outcome::Unchanged && tally.changed.contains(key);
            let run = tally.units.entry(key.clone()).or_default();
            run.outcome = Some(if changed { Outcome::Changed } else { outcome });
            run.error = error;
            run.finished_at = run.started_at.map(|_| Timestamp::now());
            run.clone()
        };
        self.book.note_unit(key, &run);
        self.pause(key);
    }

    fn outcome(&self, key: &Key) -> Option<Outcome> {
        self.tally.lock().units.get(key).and_then(|run| run.outcome)
    }

    /// Ends a unit that cannot have its turn, and says so to those that wait for it.
    fn held_back(&self, key: &Key, before: Turn) -> Option<Turn> {
        match before {
            _ if self.outcome(key).is_some() => {}
            _ if self.cancel.is_requested() => self.end(key, Outcome::Cancelled, None),
            Turn::Stopped(root) => {
                self.end(key, Outcome::Blocked, Some(format!("it waits for {root}, which did not finish")));
                return Some(Turn::Stopped(root));
            }
            Turn::Done => return None,
        }
        Some(Turn::Stopped(key.clone()))
    }
}
