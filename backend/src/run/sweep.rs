//! The end of an update: what is no longer wanted goes, once all that stood on it has moved off.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{Task, UnitRecord};

use super::{
    Phase, Run,
    schedule::{Turn, walk},
};
use crate::{
    ledger::Ledger,
    planner::{Order, received, record_reasons, resolve},
    text::listed,
    wire::Outcome,
};

type Users = HashMap<Key, Vec<Key>>;

impl Run {
    /// Gives a last turn to each unit that has no outcome yet, dependents first. Returns their order.
    pub(super) async fn sweep(self: &Arc<Self>) -> Order {
        if self.tally.lock().units.values().all(|run| run.outcome.is_some()) {
            return Order::default();
        }
        let (keys, users) = {
            let ledger = &self.book.pages().ledger;
            let keys: BTreeSet<_> =
                ledger.deployed().map(|(key, _)| key).chain(&self.selection.remove).cloned().collect();
            let mut users = ledger.users();
            for (key, record) in ledger.deployed() {
                record
                    .head
                    .handed_on
                    .iter()
                    .for_each(|former| users.entry(former.clone()).or_default().push(key.clone()));
            }
            (Vec::from_iter(keys), Arc::new(users))
        };
        let edges = users.iter().flat_map(|(key, users)| users.iter().map(move |user| (user, key)));
        // Only a user that has something to delete, or that hands values on, need go first.
        let goes_first = |(user, key): &(&Key, &Key)| {
            let record = self.record(user);
            self.selection.remove.contains(*user) || record.resources.is_empty() || has_retired_on(&record, key)
        };
        let mut edges: Vec<_> = edges.filter(goes_first).collect();
        edges.sort_unstable();
        let order = Order::new(&keys, edges);
        walk(&order, |key, _| self.clone().sweep_turn(key, users.clone())).await;
        order
    }

    async fn sweep_turn(self: Arc<Self>, key: Key, users: Arc<Users>) -> Turn {
        let is_due = self.tally.lock().units.get(&key).is_some_and(|run| run.outcome.is_none());
        if !is_due || self.held_back(&key, Turn::Done).is_some() {
            return Turn::Done;
        }
        let going = self.selection.remove.contains(&key);
        let record = self.record(&key);
        if !going && (record.head.attempted.is_some() || record.head.applied.is_none()) {
            return Turn::Done;
        }
        let holding = holding(&self.book.pages().ledger, &users, &key, going);
        let ended = match (holding.as_slice(), going) {
            ([], true) => self.destroy(Phase::Sweep, &key).await,
            ([], false) => self.delete_retired(&key, &record).await,
            (holding, true) => {
                let cause = format!("it is still used by {}", listed(holding));
                self.tally.lock().notes.push(format!("{key} is not deleted yet: {cause}."));
                self.end(&key, Outcome::Blocked, Some(cause));
                return Turn::Done;
            }
            (holding, false) => {
                let names: BTreeSet<_> = record.retired().map(|(slot, _)| &slot.name).collect();
                let (names, holding) = (listed(&Vec::from_iter(names)), listed(holding));
                self.tally
                    .lock()
                    .notes
                    .push(format!("The old {names} of {key} is not deleted until {holding} has moved off."));
                Ok(())
            }
        };
        if ended.is_ok() {
            self.end(&key, Outcome::Unchanged, None);
        }
        Turn::Done
    }

    async fn delete_retired(self: &Arc<Self>, key: &Key, record: &UnitRecord) -> Result<(), Turn> {
        let report = self.dispatch(key, Task::Sweep).await;
        self.tally.lock().changed.insert(key.clone());
        self.plan_step(Phase::Sweep, key, record_reasons(record), &report);
        self.settle(key, report)
    }
}

/// The deployed units that may still use what `key` wants to delete: all of it if it is `going`, else what it has retired.
fn holding(ledger: &Ledger, users: &Users, key: &Key, going: bool) -> Vec<Key> {
    let (mut holding, mut stack, mut seen) = (Vec::new(), vec![key], HashSet::new());
    while let Some(used) = stack.pop() {
        for user in users.get(used).into_iter().flatten() {
            let Some(record) = ledger.record(user).filter(|record| record.is_deployed()) else { continue };
            let wired = record.upstream().contains(used);
            if wired && ((going && used == key) || lags(ledger, record, used)) {
                holding.push(user.clone());
            } else if (wired || record.head.handed_on.contains(used))
                && record.resources.is_empty()
                && seen.insert(user)
            {
                // A unit with no objects only hands values on, so its users count as well.
                stack.push(user);
            }
        }
    }
    holding
}

fn has_retired_on(record: &UnitRecord, used: &Key) -> bool {
    record.retired().any(|(_, old)| old.spec.retirement.as_ref().is_none_or(|it| it.stood_on.contains(used)))
}

/// Whether some object of `record` may have been made from other outputs than `used` has now.
fn lags(ledger: &Ledger, record: &UnitRecord, used: &Key) -> bool {
    record.head.attempted.is_some()
        || has_retired_on(record, used)
        || record.head.applied.iter().flat_map(received).any(|(_, source, value)| {
            source.keys().contains(&used)
                && resolve(source, &|key, name| ledger.output(key, name)).as_ref() != Ok(value)
        })
}
