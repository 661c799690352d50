//! A project's lease: a row that expires by the database's clock, with an epoch that each new holder raises.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use sqlx::query_as;
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{Error, ErrorCode, adapters::postgres::Database};

const RENEWALS_A_TERM: u32 = 5;
const RETRY: Duration = Duration::from_millis(100);
/// How long a holder waits for the database to release its lease. After that, the lease is left to expire.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Lease {
    pub(super) database: Arc<Database>,
    pub(super) project: String,
    pub(super) epoch: i64,
    pub(super) lost: CancellationToken,
    term: Duration,
    /// Counted from before the last renewal was sent, so it comes before the expiry in the database.
    valid_until: Mutex<Instant>,
}

/// Renews a lease, and releases it when it is dropped.
pub(super) struct LeaseGuard {
    pub(super) lease: Arc<Lease>,
    done: CancellationToken,
    /// Closes once the lease is released.
    released: Mutex<mpsc::Receiver<()>>,
}

impl LeaseGuard {
    pub(super) async fn take(database: Arc<Database>, project: String, term: Duration) -> Result<LeaseGuard, Error> {
        database.pool().await?;
        let valid_until = Mutex::new(Instant::now() + term);
        let take = query_as("SELECT wirebay_take($1, $2, $3)").bind(&project).bind(database.address());
        let taken = database.fetch_once(&format!("take the lease on {project}"), take.bind(term.as_secs_f64())).await?;
        let Some(&(Some(epoch),)) = taken.first() else {
            let message = format!("project {project} is busy: another operation is running on it");
            return Err(Error::new(ErrorCode::Busy, message));
        };
        let lease = Arc::new(Lease { database, project, epoch, lost: CancellationToken::new(), term, valid_until });
        let (done, (releasing, released)) = (CancellationToken::new(), mpsc::channel());
        let guard = LeaseGuard { lease: lease.clone(), done: done.clone(), released: Mutex::new(released) };
        tokio::spawn(async move {
            let _releasing = releasing;
            tokio::select! {
                () = done.cancelled() => {}
                () = lease.keep_renewing() => lease.lost.cancel(),
                () = lease.run_out() => lease.lost.cancel(),
            }
            lease.release().await;
        });
        Ok(guard)
    }
}

impl Drop for LeaseGuard {
    /// Waits, because the caller goes on to say that the project is free, or to exit.
    fn drop(&mut self) {
        self.done.cancel();
        let may_block = Handle::try_current().ok().is_none_or(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread);
        if may_block && self.lease.is_valid() {
            let _ = tokio::task::block_in_place(|| self.released.get_mut().recv_timeout(RELEASE_TIMEOUT));
        }
    }
}

impl Lease {
    /// Also checks the clock, since a process that was frozen may get here before its timers fire.
    pub(super) fn is_valid(&self) -> bool {
        if Instant::now() >= *self.valid_until.lock() {
            self.lost.cancel();
        }
        !self.lost.is_cancelled()
    }

    pub(super) fn loss(&self) -> Error {
        self.lost.cancel();
        let Lease { project, term, .. } = self;
        let message = format!("the lease on {project} is lost: it was not renewed in PostgreSQL for {term:?}");
        Error::new(ErrorCode::Unavailable, message)
    }

    async fn run_out(&self) {
        while self.is_valid() {
            let until = *self.valid_until.lock();
            self.lost.run_until_cancelled(sleep_until(until)).await;
        }
    }

    /// Ends when the database says that the lease is over. An expired lease is never renewed, since others may have
    /// seen it expired.
    async fn keep_renewing(&self) {
        let sql = "UPDATE wirebay_holds SET expires = clock_timestamp() + make_interval(secs => $3)
                   WHERE project = $1 AND epoch = $2 AND expires > clock_timestamp() RETURNING true";
        let interval = self.term / RENEWALS_A_TERM;
        let mut pause = interval;
        loop {
            sleep(pause).await;
            let sent = Instant::now();
            let renew = query_as(sql).bind(&self.project).bind(self.epoch).bind(self.term.as_secs_f64());
            pause = match self.database.fetch_urgently::<(bool,)>(renew, interval * 2).await {
                Ok(renewed) if renewed.is_empty() => return,
                Ok(_) => {
                    *self.valid_until.lock() = sent + self.term;
                    interval.saturating_sub(sent.elapsed())
                }
                Err(error) => {
                    tracing::debug!("the lease on {} cannot be renewed: {error}", self.project);
                    RETRY
                }
            };
        }
    }

    async fn release(&self) {
        let sql = "UPDATE wirebay_holds SET expires = 'epoch', scene = NULL WHERE project = $1 AND epoch = $2
                   RETURNING wirebay_announce('state', project)";
        let release = || query_as::<_, (bool,)>(sql).bind(&self.project).bind(self.epoch);
        if let Err(error) = self.database.fetch(&format!("release the lease on {}", self.project), release).await {
            tracing::warn!("{error}");
        }
    }
}
