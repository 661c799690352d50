//! A lease holder's writes. Each is one statement that calls `wirebay_write`, with its rows as arrays.

use std::collections::BTreeMap;

use async_trait::async_trait;
use sqlx::query_as;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    json,
    lease::{Lease, LeaseGuard},
};
use crate::{
    Error,
    adapters::{postgres::Statement, unit_lists},
    ports::state::{Batch, Contents, History, ProjectLease},
};

pub(super) struct PostgresLease {
    guard: LeaseGuard,
    /// The number of the last write. Writes take turns, so the database knows a repeat by its number.
    serial: Mutex<i64>,
}

#[derive(Default)]
pub(super) struct Write {
    erase: bool,
    data_key: Option<String>,
    deleted: Vec<Vec<u8>>,
    records: (Vec<Vec<u8>>, Vec<String>, Vec<Vec<u8>>),
    deployments: (Vec<String>, Vec<String>, Vec<String>, Vec<Option<String>>),
    operations: (Vec<String>, Vec<String>, Vec<String>),
    units: (Vec<String>, Vec<String>, Vec<String>),
    logs: (Vec<String>, Vec<i64>, Vec<String>, Vec<String>),
}

impl Write {
    pub(super) fn of(mut batch: Batch, mut earlier: Vec<History>) -> Result<Write, Error> {
        unit_lists::pack(&mut batch, &mut earlier);
        let mut write = Write { data_key: batch.data_key, ..Write::default() };
        for (id, body) in batch.rows {
            let (digest, place) = super::place(&id)?;
            match body {
                Some(body) => write.records.extend([(digest, place, body.into_bytes())]),
                None => write.deleted.push(digest),
            }
        }
        write.deployments.extend(batch.deployments.into_iter().map(|(id, body)| (id.kind, id.key, id.name, body)));
        // One statement cannot write a row twice.
        let (mut units, mut logs) = (BTreeMap::<_, BTreeMap<_, _>>::new(), BTreeMap::new());
        for history_update in earlier.into_iter().chain(batch.history) {
            let runs = units.entry(history_update.id.clone()).or_default();
            if let Some(mut operation) = history_update.operation {
                *runs = std::mem::take(&mut operation.units);
                let status = json(&operation.status)?.trim_matches('"').replace("queued", "running");
                write.operations.extend([(history_update.id.clone(), status, json(&operation)?)]);
            }
            runs.extend(history_update.units);
            logs.extend(history_update.logs.into_iter().map(|line| ((history_update.id.clone(), line.offset), line)));
        }
        for (id, runs) in units {
            for (key, run) in runs {
                write.units.extend([(id.clone(), key.to_string(), json(&run)?)]);
            }
        }
        for ((id, offset), line) in logs {
            write.logs.extend([(id, i64::try_from(offset).unwrap_or(i64::MAX), line.key.to_string(), json(&line)?)]);
        }
        Ok(write)
    }

    pub(super) fn statement<'q>(&'q self, project: &'q str, epoch: i64, serial: i64) -> Statement<'q, (Option<i64>,)> {
        let Write { erase, data_key, deleted, records, deployments, operations, units, logs } = self;
        let call = query_as(
            "SELECT wirebay_write_deployments(
                wirebay_write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19),
                $1, $2, $3, $4, $20, $21, $22, $23)",
        );
        let call = call.bind(project).bind(epoch).bind(serial).bind(erase).bind(data_key);
        let call = call.bind(deleted).bind(&records.0).bind(&records.1).bind(&records.2);
        let call = call.bind(&operations.0).bind(&operations.1).bind(&operations.2);
        let call = call.bind(&units.0).bind(&units.1).bind(&units.2);
        let call = call.bind(&logs.0).bind(&logs.1).bind(&logs.2).bind(&logs.3);
        call.bind(&deployments.0).bind(&deployments.1).bind(&deployments.2).bind(&deployments.3)
    }
}

impl PostgresLease {
    pub(super) fn new(guard: LeaseGuard) -> PostgresLease {
        PostgresLease { guard, serial: Mutex::new(0) }
    }

    /// Tries again for as long as the lease lasts.
    async fn write(&self, write: Write) -> Result<u64, Error> {
        let lease = &*self.guard.lease;
        let Lease { database, project, epoch, lost, .. } = lease;
        let mut turn = self.serial.lock().await;
        *turn += 1;
        let (serial, action) = (*turn, format!("write the state of {project}"));
        let written = database.fetch_while(&action, || write.statement(project, *epoch, serial), || lease.is_valid());
        let written = lost.run_until_cancelled(written).await;
        // The caller is about to act on this write, which it may do only while it still has the lease.
        let written = written.filter(|_| lease.is_valid()).transpose()?;
        written.and_then(|rows| rows.first()?.0).map(i64::cast_unsigned).ok_or_else(|| lease.loss())
    }
}

#[async_trait]
impl ProjectLease for PostgresLease {
    async fn commit(&self, batch: Batch) -> Result<u64, Error> {
        self.write(Write::of(batch, Vec::new())?).await
    }

    async fn erase(&self) -> Result<(), Error> {
        self.replace(Contents::default()).await
    }

    async fn replace(&self, contents: Contents) -> Result<(), Error> {
        self.write(Write { erase: true, ..Write::of(contents.records, contents.history)? }).await.map(drop)
    }

    fn lost(&self) -> CancellationToken {
        self.guard.lease.lost.clone()
    }
}
