//! Which run holds or shares which units, and which runs wait for their turn.

use std::collections::{BTreeMap, BTreeSet};

use wirebay_library::Key;
use wirebay_runner::Cancel;

use crate::planner::Footprint;

/// Runs are numbered in the order in which they came.
pub(super) type RunId = u64;

/// Who asks for locks.
#[derive(Clone, Default)]
pub(crate) struct Claimant {
    /// Such as `the update 20270104-101500-abcdef`.
    pub name: String,
    /// The server has started it, so it waits for all that people have queued.
    pub is_scheduled: bool,
    /// Set if it is to be cancelled for a person who needs one of its units.
    pub gives_way: Option<Cancel>,
}

struct Lock {
    claimant: Claimant,
    footprint: Footprint,
    /// While it waits: the runs that were in its way when it came.
    behind: Option<BTreeSet<RunId>>,
}

/// A run that is in the way, and a unit that both need.
pub(crate) struct Obstacle {
    run: RunId,
    pub claimant: Claimant,
    pub key: Key,
}

#[derive(Default)]
pub(super) struct UnitLocks(BTreeMap<RunId, Lock>);

impl UnitLocks {
    fn others(&self, run: RunId) -> impl Iterator<Item = &Footprint> {
        let granted = self.0.iter().filter(move |(id, lock)| **id != run && lock.behind.is_none());
        granted.map(|(_, lock)| &lock.footprint)
    }

    pub(super) fn has_others(&self, run: RunId) -> bool {
        self.others(run).next().is_some()
    }

    /// A newcomer passes a waiting run only while that one could not start anyway, so no run waits without end.
    pub(super) fn obstacles(&self, run: RunId, claimant: &Claimant, footprint: &Footprint) -> Vec<Obstacle> {
        let own = self.0.get(&run);
        let counts = |id: RunId, lock: &Lock| match &lock.behind {
            None => true,
            Some(_) if let Some(own) = own => own.behind.is_some() && id < run,
            Some(behind) => claimant.is_scheduled || !behind.iter().any(|id| self.0.contains_key(id)),
        };
        let others = self.0.iter().filter(|(id, lock)| **id != run && counts(**id, lock));
        let obstacle = |(id, lock): (&RunId, &Lock)| {
            Some(Obstacle {
                run: *id,
                claimant: lock.claimant.clone(),
                key: footprint.conflict(&lock.footprint)?.clone(),
            })
        };
        others.filter_map(obstacle).collect()
    }

    /// Grants the locks if nothing is in the way. Otherwise a run that `waits` takes its place in the queue.
    pub(super) fn request(
        &mut self,
        run: RunId,
        claimant: Claimant,
        footprint: Footprint,
        waits: bool,
    ) -> Result<(), Vec<Obstacle>> {
        let obstacles = self.obstacles(run, &claimant, &footprint);
        if obstacles.is_empty() {
            self.0.insert(run, Lock { claimant, footprint, behind: None });
            return Ok(());
        }
        if waits {
            let behind = self.0.remove(&run).and_then(|lock| lock.behind);
            let behind = behind.or_else(|| Some(obstacles.iter().map(|it| it.run).collect()));
            self.0.insert(run, Lock { claimant, footprint, behind });
        }
        Err(obstacles)
    }

    /// What still stands in the way of a waiting run, as of its last request.
    pub(super) fn still_in_the_way(&self, run: RunId) -> Vec<Obstacle> {
        self.0.get(&run).map(|lock| self.obstacles(run, &lock.claimant, &lock.footprint)).unwrap_or_default()
    }

    pub(super) fn release(&mut self, run: RunId) {
        self.0.remove(&run);
    }

    pub(super) fn holds(&self, run: RunId, key: &Key) -> bool {
        self.0.get(&run).is_some_and(|lock| lock.footprint.may_write(key))
    }

    pub(super) fn is_held_by_another(&self, run: RunId, key: &Key) -> bool {
        self.others(run).any(|footprint| footprint.may_write(key))
    }

    /// Takes more units, which the launch did not foresee. Fails with one that another run is in the way of.
    pub(super) fn extend(&mut self, run: RunId, more: Footprint) -> Result<(), Key> {
        if let Some(key) = self.others(run).find_map(|footprint| more.conflict(footprint)) {
            return Err(key.clone());
        }
        if let Some(Lock { footprint, .. }) = self.0.get_mut(&run) {
            footprint.holds.extend(more.holds);
            footprint.shares.extend(more.shares);
        }
        Ok(())
    }
}
