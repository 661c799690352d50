//! A monitor store in memory. Under a paused clock, a real database would time out at once.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream, stream::BoxStream};
use parking_lot::Mutex;

use crate::{Error, ports::monitor::MonitorStore};

type Rows = BTreeMap<String, String>;

/// It keeps rows alone, since no simulation starts a server's own work.
#[derive(Default)]
pub(crate) struct MemoryMonitor(Mutex<BTreeMap<String, BTreeMap<String, Rows>>>);

#[async_trait]
impl MonitorStore for MemoryMonitor {
    async fn put(&self, project: &str, kind: &str, rows: Vec<(String, Option<String>)>) -> Result<(), Error> {
        let mut projects = self.0.lock();
        let kept = projects.entry(project.to_owned()).or_default().entry(kind.to_owned()).or_default();
        for (key, row) in rows {
            kept.remove(&key);
            kept.extend(row.map(|row| (key, row)));
        }
        Ok(())
    }

    async fn get(&self, project: &str, kind: &str) -> Result<Rows, Error> {
        Ok(self.0.lock().get(project).and_then(|kinds| kinds.get(kind)).cloned().unwrap_or_default())
    }

    fn watch(&self, _: &str, _: &str) -> BoxStream<'static, ()> {
        stream::iter([()]).chain(stream::pending()).boxed()
    }

    async fn remove_project(&self, project: &str) -> Result<(), Error> {
        self.0.lock().remove(project);
        Ok(())
    }

    async fn rename_project(&self, from: &str, to: &str) -> Result<(), Error> {
        let mut projects = self.0.lock();
        let kinds = projects.remove(from).unwrap_or_default();
        projects.entry(to.to_owned()).or_insert(kinds);
        Ok(())
    }

    async fn claim(&self, _: &str, _: Duration) -> Result<bool, Error> {
        unreachable!()
    }

    async fn release(&self, _: &str) -> Result<(), Error> {
        unreachable!()
    }

    async fn enqueue(&self, _: &str, _: &str) -> Result<(), Error> {
        unreachable!()
    }

    async fn oldest_notice(&self) -> Result<Option<(String, String)>, Error> {
        unreachable!()
    }

    async fn dequeue(&self, _: &str) -> Result<(), Error> {
        unreachable!()
    }

    async fn trim_outbox(&self, _: u32) -> Result<u64, Error> {
        unreachable!()
    }

    async fn close(&self) {}
}
