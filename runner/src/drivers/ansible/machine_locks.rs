//! Runs one playbook at a time on each machine, since two would compete for its package manager and its files.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{Mutex as Lock, OwnedMutexGuard};
use wirebay_library::Map;

use super::inventory;
use crate::{
    Context, ProviderError,
    drivers::{common::settings::Settings, ssh::server::Server},
};

static LOCKS: Mutex<BTreeMap<String, Weak<Lock<()>>>> = Mutex::new(BTreeMap::new());

/// Locks all of a playbook's machines, in sorted order so that two playbooks cannot deadlock.
pub(super) async fn acquire(cx: &Context<'_>, settings: &Map) -> Result<Vec<OwnedMutexGuard<()>>, ProviderError> {
    let named = |server| Some((Server::machine(server).as_str()?.to_owned(), inventory::name(server)?));
    let machines: BTreeMap<_, _> = settings.value("servers").children().filter_map(named).collect();
    let mut held = Vec::new();
    for (machine, name) in machines {
        let lock = lock_of(machine);
        held.push(match lock.clone().try_lock_owned() {
            Ok(guard) => guard,
            Err(_) => {
                (cx.status)(&cx.log.mask(&format!("waiting for another playbook to finish on {name}")));
                tokio::select! {
                    guard = lock.lock_owned() => guard,
                    () = cx.cancel.requested() => return Err(ProviderError::Cancelled),
                }
            }
        });
    }
    Ok(held)
}

fn lock_of(machine: String) -> Arc<Lock<()>> {
    let mut locks = LOCKS.lock();
    locks.retain(|_, lock| lock.strong_count() > 0);
    let lock = locks.get(&machine).and_then(Weak::upgrade).unwrap_or_default();
    locks.insert(machine, Arc::downgrade(&lock));
    lock
}
