//! A pool of connections for one operation's `ssh.file` resources, so that each read and write needs no new login.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep},
};
use wirebay_library::{Digest, Hasher};

use super::{connection::Connection, server::Server};

const MAX_CONNECTIONS: usize = 4;
/// An idle connection keeps its share of the open files, for which others may be waiting.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);

/// Keyed by the server's address, and a digest of the operation and the login.
static POOLS: Mutex<BTreeMap<(String, Digest), Weak<Pool>>> = Mutex::new(BTreeMap::new());

struct Pool {
    slots: Arc<Semaphore>,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

/// The right to use one connection of a pool.
pub(super) struct PoolSlot {
    pool: Arc<Pool>,
    _permit: OwnedSemaphorePermit,
}

impl PoolSlot {
    pub(super) async fn acquire(run: &str, server: &Server) -> PoolSlot {
        let mut login = Hasher::default();
        login.bytes(run).bytes(server.port.to_string()).bytes(&server.user).bytes(&server.host_key);
        let key = (server.address.clone(), login.bytes(server.private_key.as_deref().unwrap_or_default()).finish());
        let pool = {
            let mut pools = POOLS.lock();
            pools.retain(|_, pool| pool.strong_count() > 0);
            let new = || Arc::new(Pool { slots: Semaphore::new(MAX_CONNECTIONS).into(), idle: Mutex::default() });
            let pool = pools.get(&key).and_then(Weak::upgrade).unwrap_or_else(new);
            pools.insert(key, Arc::downgrade(&pool));
            pool
        };
        PoolSlot { _permit: pool.slots.clone().acquire_owned().await.expect("the semaphore is never closed"), pool }
    }

    pub(super) fn take_idle(&self) -> Option<Connection> {
        self.pool.idle.lock().pop().map(|(connection, _)| connection)
    }

    pub(super) fn release(self, connection: Connection) {
        let pool = self.pool.clone();
        pool.idle.lock().push((connection, Instant::now()));
        tokio::spawn(async move {
            sleep(IDLE_TIMEOUT).await;
            pool.idle.lock().retain(|(_, since)| since.elapsed() < IDLE_TIMEOUT);
        });
    }
}

/// Drops the server's pools after a script or a playbook, which may have changed the user's groups or restarted it.
pub(in crate::drivers) fn invalidate(server: &Server) {
    POOLS.lock().retain(|(address, _), _| *address != server.address);
}
