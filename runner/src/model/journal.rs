//! The entries that a run writes, and the one function that folds them into a record.
//!
//! The engine, the operator and a plan's scratch copy all change records through [`UnitRecord::apply`] alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wirebay_library::{Change, Digest, Map};

use crate::{
    Binding, Head, Object, Obstacle, Phase, ResolvedInputs, ResourceRecord, Retirement, RunKind, Slot, Spec,
    Unfinished, UnitRecord,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Entry {
    /// An update is about to change something.
    Attempting(Box<ResolvedInputs>),
    /// A sweep or a destroy is.
    Removing(RunKind),
    /// An object that others may depend on is about to be deleted, or made anew. The operator has their objects read again.
    Replacing,
    Resource(Slot, Event),
    /// The record of an object that was found gone is dropped, since another record has taken its place.
    Forgotten(Slot),
    /// A read has found an object again that an earlier one found gone.
    Returned(Slot),
    /// A record changes places: it is renamed, retired, or taken back into use.
    Moved {
        from: Slot,
        to: Slot,
    },
    /// The attempt has written every object, and waits for the unit to be healthy.
    Converged,
    /// The attempt succeeded.
    Applied {
        outputs: Map,
        show: Map,
        files: BTreeMap<String, Digest>,
    },
    /// A job has deleted the records that it was given.
    Swept,
    Destroyed,
    /// Every object was read. `outputs` is there if what was read changes them.
    Refreshed {
        outputs: Option<(Map, Map)>,
    },
    Failed {
        run: RunKind,
        error: String,
        /// By resource name.
        obstacles: BTreeMap<String, Obstacle>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    IntendCreate(Box<Spec>),
    IntendUpdate(Box<Spec>),
    IntendDelete,
    /// The intended create or update succeeded.
    Written(Object),
    /// It failed or is under way, and this much is known to exist.
    Partial(Object),
    /// The intended write never began. The record is as it was, in this phase or not there.
    NotStarted(Option<Box<Phase>>),
    /// The intended create failed, and whatever it left is to be replaced.
    Tainted,
    /// It gives its identity up to its successor, which stands beside it.
    Superseded,
    /// The intended delete succeeded, or the object lived in the record alone.
    Deleted,
    /// Nothing outside was touched: the object lives in the record alone, or only its spec changed.
    Recorded(Box<Spec>, Object),
    /// Its last write, done or in doubt, gets other settings that describe the same object, such as a corrected `read` script.
    SettingsCorrected(Map, Binding),
    Retired(Retirement),
    /// An object that was already there is now ours.
    Taken(Box<Spec>, Object),
    /// A read found it. `updated` if it was found as the update in doubt would have left it.
    Seen {
        object: Object,
        drift: Vec<Change>,
        updated: bool,
    },
    /// A read found it gone.
    Gone,
    /// It is left standing, and no longer recorded here.
    Released,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the journal is out of order: {0}")]
pub struct BadTransition(String);

impl Entry {
    /// The resource records that it changes. Any entry may change the head.
    pub fn slots(&self) -> Vec<&Slot> {
        match self {
            Entry::Resource(slot, _) | Entry::Returned(slot) => vec![slot],
            Entry::Moved { from, to } => vec![from, to],
            _ => Vec::new(),
        }
    }

    pub fn changes_head(&self, head: &Head) -> bool {
        match self {
            Entry::Resource(_, Event::Gone | Event::Released) | Entry::Returned(_) => true,
            Entry::Resource(slot, Event::Deleted) => !slot.is_retired(),
            Entry::Resource(slot, _) => head.gone.contains_key(slot),
            Entry::Moved { .. } | Entry::Replacing => false,
            _ => true,
        }
    }
}

impl UnitRecord {
    /// Folds an entry in. One that cannot follow from the record changes nothing.
    pub fn apply(&mut self, entry: Entry) -> Result<(), BadTransition> {
        let refuse = |why: &str| Err(BadTransition(why.to_owned()));
        match entry {
            Entry::Attempting(resolved) => {
                let kept = resolved.wiring.upstream();
                let mut left: BTreeSet<_> = self.upstream().difference(&kept).map(|key| (*key).clone()).collect();
                if self.resources.is_empty() {
                    self.head.handed_on.append(&mut left);
                }
                self.head.formerly = left;
                self.head.attempted = Some(*resolved);
                self.head.converged = false;
                self.head.unfinished = Some(Unfinished { run: RunKind::Update, error: None });
            }
            Entry::Removing(run) => self.head.unfinished = Some(Unfinished { run, error: None }),
            Entry::Replacing => {}
            Entry::Converged => self.head.converged = true,
            Entry::Forgotten(slot) => drop(self.head.gone.remove(&slot)),
            Entry::Resource(slot, event) => self.apply_event(slot, event)?,
            Entry::Returned(slot) => {
                if self.resources.get(&slot).is_some_and(|record| record.object().is_some()) {
                    return refuse("a record returns onto another");
                }
                let Some(record) = self.head.gone.remove(&slot) else { return refuse("no record is there to return") };
                if !slot.is_retired() {
                    self.head.missing.remove(&slot.name);
                }
                self.resources.insert(slot, record);
            }
            Entry::Moved { from, to } => {
                if self.resources.contains_key(&to) {
                    return refuse("a record moves onto another");
                }
                let Some(record) = self.resources.remove(&from) else { return refuse("no record is there to move") };
                self.resources.insert(to, record);
            }
            Entry::Applied { outputs, show, files } => {
                if self.head.attempted.is_none() {
                    return refuse("an update ends that never began");
                }
                let mut formerly = std::mem::take(&mut self.head.formerly);
                if self.retired().next().is_none() {
                    formerly.clear();
                }
                let (applied, handed_on) = (self.head.attempted.take(), std::mem::take(&mut self.head.handed_on));
                let unfinished = self.retired().find(|(_, old)| old.is_in_doubt()).map(|(slot, _)| {
                    let error = format!("an old {} is in doubt until it has been deleted", slot.name);
                    Unfinished { run: RunKind::Sweep, error: Some(error) }
                });
                let before_renewals = std::mem::take(&mut self.head.before_renewals);
                let sharing = std::mem::take(&mut self.head.sharing);
                let kept = Head { recheck: self.head.recheck.take(), sharing, before_renewals, ..Head::default() };
                self.head = Head { applied, formerly, handed_on, outputs, show, files, unfinished, ..kept };
            }
            Entry::Swept => {
                if self.retired().next().is_none() && self.head.attempted.is_none() {
                    self.head.formerly.clear();
                }
                self.head.obstacles.clear();
                self.head.gone.retain(|slot, _| !slot.is_retired());
                if self.head.attempted.is_none() && !self.resources.values().any(ResourceRecord::is_in_doubt) {
                    self.head.unfinished.take_if(|unfinished| unfinished.run == RunKind::Sweep);
                }
            }
            Entry::Destroyed if self.resources.is_empty() => self.head = Head::default(),
            Entry::Destroyed => return refuse("a destroy ends with records left"),
            Entry::Refreshed { outputs } => {
                self.head.unread = None;
                self.head.obstacles.clear();
                if let Some((outputs, show)) = outputs {
                    (self.head.outputs, self.head.show) = (outputs, show);
                }
            }
            Entry::Failed { run, error, obstacles } => {
                self.head.obstacles = obstacles;
                match run {
                    RunKind::Refresh => self.head.unread = Some(error),
                    run => self.head.unfinished = Some(Unfinished { run, error: Some(error) }),
                }
            }
        }
        Ok(())
    }

    fn apply_event(&mut self, slot: Slot, event: Event) -> Result<(), BadTransition> {
        let before = self.resources.get(&slot);
        let stood = before.is_some_and(|it| !matches!(it.phase, Phase::Creating { .. }));
        let ends = matches!(event, Event::Gone | Event::Released | Event::Deleted);
        // A delete that had begun explains why the object is gone.
        let may_return = |it: &&ResourceRecord| it.object().is_some() && !matches!(it.phase, Phase::Deleting { .. });
        let gone = before.filter(may_return).filter(|_| event == Event::Gone).cloned();
        let next = advance(before, event)
            .ok_or_else(|| BadTransition(format!("{} is not ready for that event", slot.name)))?;
        if stood && ends && !slot.is_retired() && self.head.applied.is_some() {
            self.head.missing.insert(slot.name.clone());
        }
        if let Some(record) = gone {
            // Only a record that is at rest can come back whenever a read finds it.
            let object = record.object().cloned().unwrap_or_default();
            let phase = match record.phase {
                standing @ Phase::Standing { .. } => standing,
                _ => Phase::Standing { object, drift: Vec::new(), unverified: true },
            };
            self.head.gone.insert(slot.clone(), ResourceRecord { phase, ..record });
        } else if next.as_ref().is_some_and(|record| record.object().is_some()) {
            self.head.gone.remove(&slot);
        }
        match next {
            Some(record) => self.resources.insert(slot, record),
            None => self.resources.remove(&slot),
        };
        Ok(())
    }
}

/// A resource's lifecycle. `None` if the event cannot follow, and `Some(None)` if the record goes.
fn advance(record: Option<&ResourceRecord>, event: Event) -> Option<Option<ResourceRecord>> {
    use Phase::{Creating, Deleting, Standing, Updating};
    let standing = |object, unverified| Standing { object, drift: Vec::new(), unverified };
    let same = || record.map(|record| record.spec.clone());
    let (spec, phase) = match (record.map(|record| &record.phase), event) {
        (None | Some(Creating { partial: None }), Event::IntendCreate(spec)) => (*spec, Creating { partial: None }),
        (Some(Standing { object, .. }), Event::IntendUpdate(to)) => (same()?, Updating { object: object.clone(), to }),
        (Some(_), Event::IntendDelete) => (same()?, Deleting { object: record?.object().cloned() }),
        (Some(Creating { .. }), Event::Written(object)) => (same()?, standing(object, false)),
        (Some(Creating { .. }), Event::NotStarted(None)) => return Some(None),
        (Some(Creating { .. } | Updating { .. } | Deleting { .. }), Event::NotStarted(Some(phase))) => {
            (same()?, *phase)
        }
        (Some(phase), Event::Tainted) => (Spec { tainted: true, ..same()? }, phase.clone()),
        (Some(phase), Event::Superseded) => (Spec { identity: None, ..same()? }, phase.clone()),
        (Some(Updating { to, .. }), Event::Written(object)) => ((**to).clone(), standing(object, false)),
        (Some(Creating { .. }), Event::Partial(object)) => (same()?, Creating { partial: Some(object) }),
        (Some(Updating { to, .. }), Event::Partial(object)) => (same()?, Updating { object, to: to.clone() }),
        (Some(Deleting { .. }), Event::Partial(object)) => (same()?, Deleting { object: Some(object) }),
        (None | Some(Standing { .. }), Event::Recorded(spec, object)) => (*spec, standing(object, false)),
        (Some(Updating { object, to }), Event::SettingsCorrected(settings, binding)) => {
            (same()?, Updating { object: object.clone(), to: Box::new(Spec { settings, binding, ..(**to).clone() }) })
        }
        (Some(phase), Event::SettingsCorrected(settings, binding)) => {
            (Spec { settings, binding, ..same()? }, phase.clone())
        }
        (Some(phase), Event::Retired(retirement)) => (Spec { retirement: Some(retirement), ..same()? }, phase.clone()),
        (None, Event::Taken(spec, object)) => (Spec { adopted: true, imported: true, ..*spec }, standing(object, true)),
        (Some(Updating { to, .. }), Event::Seen { object, drift, updated: true }) => {
            ((**to).clone(), Standing { object, drift, unverified: true })
        }
        (Some(phase), Event::Seen { object, drift, updated: false }) => {
            (same()?, Standing { object, drift, unverified: !matches!(phase, Standing { unverified: false, .. }) })
        }
        (Some(Deleting { .. } | Standing { .. }), Event::Deleted) | (Some(_), Event::Gone | Event::Released) => {
            return Some(None);
        }
        _ => return None,
    };
    Some(Some(ResourceRecord { spec, phase }))
}
