//! Configured processes, shared by all who need the same one and shut down when nobody does.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::{runtime::Handle, time::Instant};
use tokio_util::sync::{CancellationToken, DropGuard};
use wirebay_library::{PluginSchema, Type, Value};

use super::{
    Answer, Diagnostic, Reply,
    cache::{Binary, Cache},
    codec,
    connection::{Configured, Connection},
    process::{self, Process},
    renewal::{Renewal, Step},
};
use crate::{Environment, Installed};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// How long a process may take to say where it listens.
    pub start: Duration,
    /// How long one that nobody uses is kept.
    pub idle: Duration,
    /// How many of those are kept. One may take hundreds of megabytes.
    pub most_idle: usize,
    /// For how long more than that are kept. A project that runs among many is idle between its units' turns.
    pub crowded: Duration,
    /// After how many calls a small plugin gets a new process.
    pub wear: usize,
    /// How long new calls are held back for that.
    pub drain: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            start: Duration::from_secs(60),
            idle: Duration::from_secs(30),
            most_idle: 6,
            crowded: Duration::from_secs(5),
            wear: 2000,
            drain: Duration::from_millis(250),
        }
    }
}

/// Dropping it kills every process.
pub(in crate::drivers::plugin) struct Pool {
    environment: Arc<Environment>,
    limits: Limits,
    schemas: Cache,
    slots: Arc<Slots>,
}

/// A plugin's program as it was at one moment, with its schema.
pub(in crate::drivers::plugin) struct Loaded {
    binary: Arc<Binary>,
    pub schema: Arc<PluginSchema>,
    /// Of its provider's settings.
    implied: Type,
}

impl Loaded {
    pub(in crate::drivers::plugin) fn installed(&self) -> &Installed {
        &self.binary.installed
    }
}

type Slots = Mutex<HashMap<Key, Slot>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    project: String,
    binary: Arc<Binary>,
    /// A digest, since the configuration may hold secrets.
    config: [u8; 32],
}

/// Whoever waits for a start drives it, so it goes on for as long as anyone does.
pub(super) type Start = Shared<BoxFuture<'static, Result<(Option<Arc<Configured>>, Vec<Diagnostic>), String>>>;

pub(super) fn running(start: &Start) -> Option<&Arc<Configured>> {
    start.peek()?.as_ref().ok()?.0.as_ref().filter(|it| it.process.is_usable())
}

struct Slot {
    start: Start,
    renewal: Renewal,
    /// Tells this slot from a later one with the same key.
    id: Arc<()>,
    leases: usize,
    /// Since when nobody has used it, and what calls off its shutdown.
    idle: Option<(Instant, DropGuard)>,
}

impl Slot {
    fn running(&self) -> Option<&Arc<Configured>> {
        running(&self.start)
    }

    fn has_failed(&self) -> bool {
        self.start.peek().is_some() && self.running().is_none()
    }
}

/// Keeps a slot from being idle.
pub(super) struct Lease {
    slots: Weak<Slots>,
    key: Key,
    id: Arc<()>,
    limits: Limits,
    runtime: Handle,
}

impl Pool {
    pub(in crate::drivers::plugin) fn new(environment: Environment) -> Pool {
        Pool::with_limits(environment, Limits::default())
    }

    pub(super) fn with_limits(environment: Environment, limits: Limits) -> Pool {
        let environment = Arc::new(environment);
        Pool { schemas: Cache::new(environment.clone(), limits.start), environment, limits, slots: Arc::default() }
    }

    pub(in crate::drivers::plugin) async fn load(&self, installed: &Installed) -> Result<Loaded, String> {
        let binary = Arc::new(Binary::of(installed)?);
        let schema = self.schemas.get(&binary).await?;
        Ok(Loaded { binary, implied: schema.provider.implied(), schema })
    }

    /// The project's process with this configuration, which is started, validated and configured if there is none alive.
    /// With no connection, the diagnostics say why. Only the caller that started the process gets its warnings.
    pub(in crate::drivers::plugin) async fn connect(
        &self,
        project: &str,
        plugin: &Loaded,
        config: &Value,
    ) -> Reply<Option<Connection>> {
        let (Loaded { binary, schema, implied }, installed) = (plugin, plugin.installed());
        let config = codec::encode(config, implied)
            .map_err(|misfit| format!("the settings do not fit {}: {misfit}", process::name(installed)))?;
        let key = Key { project: project.to_owned(), binary: binary.clone(), config: Sha256::digest(&config).into() };
        let start = || {
            let (schema, config) = (schema.clone(), config.clone());
            let (environment, installed, start_timeout) =
                (self.environment.clone(), installed.clone(), self.limits.start);
            let start = async move {
                let process = Process::start(&environment, &installed, start_timeout).await?;
                let Answer { value, diagnostics } = Configured::new(process, schema, config).await?;
                Ok::<_, String>((value.map(Arc::new), diagnostics))
            };
            start.boxed().shared()
        };
        let (lease, start, is_first) = loop {
            let drained = match self.lease(&key, start) {
                Ok(leased) => break leased,
                Err(drained) => drained,
            };
            if tokio::time::timeout(self.limits.drain, drained.cancelled()).await.is_err()
                && let Some(slot) = self.slots.lock().get_mut(&key)
                && let Some(old) = running(&slot.start)
            {
                slot.renewal.postpone(&old.process);
            }
        };
        let (configured, mut diagnostics) = start.await?;
        diagnostics.retain(|it| is_first || it.is_error);
        Ok(Answer { value: configured.map(|configured| Connection::new(configured, lease)), diagnostics })
    }

    /// Also says whether the start is a new one. The error is what to wait for, while a process that is being replaced ends its calls.
    fn lease(&self, key: &Key, start: impl Fn() -> Start) -> Result<(Lease, Start, bool), CancellationToken> {
        let mut slots = self.slots.lock();
        slots.retain(|_, slot| !slot.has_failed());
        let is_first = !slots.contains_key(key);
        let slot = slots.entry(key.clone()).or_insert_with(|| Slot {
            start: start(),
            renewal: Renewal::default(),
            id: Arc::new(()),
            leases: 0,
            idle: None,
        });
        if let Some(old) = slot.running().cloned() {
            match slot.renewal.step(&old.process, self.limits.wear, slot.leases > 0, start) {
                Step::GoOn => {}
                Step::Wait(drained) => return Err(drained),
                Step::Replace(successor) => {
                    slot.start = successor;
                    tokio::spawn(async move { old.process.shut_down().await });
                }
            }
        }
        slot.leases += 1;
        slot.idle = None;
        let (slots, id) = (Arc::downgrade(&self.slots), slot.id.clone());
        let lease = Lease { slots, key: key.clone(), id, limits: self.limits, runtime: Handle::current() };
        Ok((lease, slot.start.clone(), is_first))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.slots.lock().values().filter_map(Slot::running).for_each(|it| it.process.kill());
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(slots) = self.slots.upgrade() else { return };
        let mut slots = slots.lock();
        let Some(slot) = slots.get_mut(&self.key).filter(|slot| Arc::ptr_eq(&slot.id, &self.id)) else { return };
        slot.leases -= 1;
        if slot.leases > 0 {
            return;
        }
        slot.renewal.release();
        if slot.running().is_none() {
            // A start that nobody waits for may be hanging, and the next caller should not inherit that.
            slots.remove(&self.key);
            return;
        }
        let wanted = CancellationToken::new();
        slot.idle = Some((Instant::now(), wanted.clone().drop_guard()));
        self.runtime.spawn(reap(self.slots.clone(), self.key.clone(), self.limits, wanted));
    }
}

/// Takes out the longest idle slot, if too many are idle.
fn surplus(slots: &mut HashMap<Key, Slot>, most_idle: usize) -> Option<Slot> {
    let idle: Vec<_> = slots.iter().filter_map(|(key, slot)| Some((slot.idle.as_ref()?.0, key))).collect();
    let oldest = idle.iter().min_by_key(|(since, _)| *since).filter(|_| idle.len() > most_idle)?.1.clone();
    slots.remove(&oldest)
}

async fn reap(slots: Weak<Slots>, key: Key, limits: Limits, wanted: CancellationToken) -> Option<()> {
    let end = Instant::now() + limits.idle;
    wanted.run_until_cancelled(tokio::time::sleep(limits.crowded.min(limits.idle))).await?;
    let oldest = surplus(&mut slots.upgrade()?.lock(), limits.most_idle);
    shut_down(oldest).await;
    wanted.run_until_cancelled(tokio::time::sleep_until(end)).await?;
    let slot = {
        let slots = slots.upgrade()?;
        let mut slots = slots.lock();
        // It may have been leased while the lock was waited for.
        if wanted.is_cancelled() { None } else { slots.remove(&key) }
    };
    shut_down(slot).await
}

async fn shut_down(slot: Option<Slot>) -> Option<()> {
    let configured = slot?.running()?.clone();
    configured.process.shut_down().await;
    Some(())
}
