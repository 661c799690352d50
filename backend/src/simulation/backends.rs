//! Backends that keep one project in memory, for the simulation and the scenarios.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use wirebay_library::{Blueprint, Digest, Library, Value};

use crate::{
    Error, ErrorCode,
    model::{LogLine, Operation, OperationPage, OperationStatus},
    ports::{
        library::LibraryBackend,
        project::{InstanceEdit, ProjectBackend},
        secret::{ProjectSecrets, SecretBackend, SecretChanges},
        state::{Batch, History, ProjectLease, RowId, Snapshot, StateBackend, StateVersion},
    },
};

/// The name of the one project.
pub(crate) const PROJECT: &str = "p";

/// It keeps only the last operation's log. An operation that has not ended reads as interrupted.
#[derive(Clone, Default)]
pub(crate) struct MemoryState {
    contents: Arc<Mutex<Contents>>,
}

#[derive(Default)]
struct Contents {
    snapshot: Snapshot,
    deployments: BTreeMap<RowId, String>,
    /// Oldest first.
    operations: Vec<Operation>,
    logs: Vec<LogLine>,
}

impl MemoryState {
    pub(crate) fn clear(&self) {
        *self.contents.lock() = Contents::default();
    }

    pub(crate) fn revision(&self) -> u64 {
        self.contents.lock().snapshot.revision
    }
}

impl Contents {
    fn add_history(&mut self, history: History) {
        if let Some(mut operation) = history.operation {
            if operation.finished_at.is_none() {
                (operation.status, self.logs) = (OperationStatus::Interrupted, Vec::new());
            }
            match self.operations.iter_mut().find(|earlier| earlier.id == operation.id) {
                Some(earlier) => *earlier = operation,
                None => self.operations.push(operation),
            }
        }
        if let Some(operation) = self.operations.iter_mut().find(|operation| operation.id == history.id) {
            operation.units.extend(history.units);
        }
        self.logs.extend(history.logs);
    }
}

#[async_trait]
impl ProjectLease for MemoryState {
    async fn commit(&self, batch: Batch) -> Result<u64, Error> {
        tokio::task::yield_now().await;
        let contents = &mut *self.contents.lock();
        for history in batch.history {
            contents.add_history(history);
        }
        let snapshot = &mut contents.snapshot;
        snapshot.data_key = batch.data_key.or(snapshot.data_key.take());
        for (written, rows) in [(batch.rows, &mut snapshot.rows), (batch.deployments, &mut contents.deployments)] {
            for (id, row) in written {
                match row {
                    Some(row) => rows.insert(id, row),
                    None => rows.remove(&id),
                };
            }
        }
        snapshot.revision += 1;
        Ok(snapshot.revision)
    }

    async fn erase(&self) -> Result<(), Error> {
        self.clear();
        Ok(())
    }
}

#[async_trait]
impl StateBackend for MemoryState {
    async fn projects(&self) -> Result<Vec<String>, Error> {
        let has_rows = !self.contents.lock().snapshot.rows.is_empty();
        Ok(Vec::from_iter(has_rows.then(|| PROJECT.to_owned())))
    }

    async fn data_keys(&self) -> Result<BTreeMap<String, String>, Error> {
        Ok(BTreeMap::new())
    }

    async fn load(&self, _: &str) -> Result<Snapshot, Error> {
        Ok(self.contents.lock().snapshot.clone())
    }

    async fn lease(&self, _: &str) -> Result<Box<dyn ProjectLease>, Error> {
        Ok(Box::new(self.clone()))
    }

    async fn deployment_rows(
        &self,
        _: &str,
        kind: &str,
        keys: Option<&[String]>,
    ) -> Result<BTreeMap<RowId, String>, Error> {
        let mut rows = self.contents.lock().deployments.clone();
        rows.retain(|id, _| id.kind == kind && keys.is_none_or(|keys| keys.contains(&id.key)));
        Ok(rows)
    }

    async fn operations(&self, _: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error> {
        let all = &self.contents.lock().operations;
        let end = all.iter().position(|operation| Some(operation.id.as_str()) == before).unwrap_or(all.len());
        let start = end.saturating_sub(limit as usize);
        let next = (start > 0).then(|| all[start].id.clone());
        Ok(OperationPage { operations: all[start..end].iter().rev().cloned().collect(), next })
    }

    async fn operation(&self, _: &str, id: &str) -> Result<Option<Operation>, Error> {
        Ok(self.contents.lock().operations.iter().find(|operation| operation.id == id).cloned())
    }

    async fn logs(&self, _: &str, _: &str, key: Option<&str>, offset: u64, limit: u32) -> Result<Vec<LogLine>, Error> {
        let is_wanted = |line: &&LogLine| line.offset >= offset && key.is_none_or(|key| line.key.is_within(key));
        Ok(self.contents.lock().logs.iter().filter(is_wanted).take(limit as usize).cloned().collect())
    }

    async fn request_cancel(&self, _: &str, _: &str) -> Result<(), Error> {
        Ok(())
    }

    async fn version(&self, _: &str) -> Result<StateVersion, Error> {
        Ok(StateVersion { revision: self.revision(), ..StateVersion::default() })
    }

    fn watch(&self, _: &str) -> BoxStream<'static, StateVersion> {
        futures::stream::pending().boxed()
    }
}

/// A library, and the project's blueprint and secrets.
pub(crate) struct MemoryWorkspace {
    library: Mutex<Arc<Library>>,
    blueprint: Mutex<Result<Arc<Blueprint>, Error>>,
    secrets: Mutex<Arc<ProjectSecrets>>,
}

impl MemoryWorkspace {
    pub(crate) fn new(library: Arc<Library>) -> MemoryWorkspace {
        MemoryWorkspace {
            library: Mutex::new(library),
            blueprint: Mutex::new(Ok(Arc::default())),
            secrets: Mutex::default(),
        }
    }

    pub(crate) fn set_library(&self, library: Arc<Library>) {
        *self.library.lock() = library;
    }

    pub(crate) fn set_blueprint(&self, yaml: &str) {
        let broken = |problems| Error::new(ErrorCode::BrokenBlueprint, "p.yaml does not parse").with_problems(problems);
        *self.blueprint.lock() = Blueprint::parse("p.yaml", yaml.as_bytes()).map(Arc::new).map_err(broken);
    }

    pub(crate) fn remove_blueprint(&self) {
        *self.blueprint.lock() = Err(Error::new(ErrorCode::NotFound, "there is no p.yaml"));
    }
}

fn unsupported<T>() -> Result<T, Error> {
    Err(Error::new(ErrorCode::Invalid, "a workspace in memory has only its one project"))
}

#[async_trait]
impl LibraryBackend for MemoryWorkspace {
    async fn load(&self) -> Result<Arc<Library>, Error> {
        Ok(self.library.lock().clone())
    }

    fn watch(&self) -> BoxStream<'static, ()> {
        futures::stream::pending().boxed()
    }
}

#[async_trait]
impl ProjectBackend for MemoryWorkspace {
    async fn list(&self) -> Result<Vec<String>, Error> {
        Ok(vec![PROJECT.to_owned()])
    }

    async fn create(&self, _: &str) -> Result<bool, Error> {
        unsupported()
    }

    async fn remove(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }

    async fn blueprint(&self, _: &str) -> Result<Arc<Blueprint>, Error> {
        self.blueprint.lock().clone()
    }

    async fn edit(&self, project: &str, _: &Digest, edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error> {
        let mut instances = serde_json::json!(InstanceEdit::apply_all(edits, &*self.blueprint(project).await?)?);
        for instance in instances.as_object_mut().unwrap().values_mut() {
            instance.as_object_mut().unwrap().shift_remove("id");
        }
        self.set_blueprint(&serde_json::json!({"version": 1, "instances": instances}).to_string());
        self.blueprint(project).await
    }

    fn watch(&self, _: &str) -> BoxStream<'static, ()> {
        futures::stream::pending().boxed()
    }
}

#[async_trait]
impl SecretBackend for MemoryWorkspace {
    async fn get(&self, _: &str) -> Result<Arc<ProjectSecrets>, Error> {
        Ok(self.secrets.lock().clone())
    }

    async fn set(&self, _: &str, changes: SecretChanges) -> Result<(), Error> {
        let mut stored = self.secrets.lock();
        let mut secrets = ProjectSecrets::clone(&stored);
        for (key, changes) in changes {
            let named = secrets.entry(key).or_default();
            for (name, value) in changes {
                match value {
                    Some(value) => named.insert(name, Value::secret(value)),
                    None => named.shift_remove(&name),
                };
            }
        }
        secrets.retain(|_, named| !named.is_empty());
        *stored = Arc::new(secrets);
        Ok(())
    }

    async fn remove(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }

    async fn wrap(&self, _: &str, key: &[u8; 32]) -> Result<String, Error> {
        Ok(hex::encode(key))
    }

    async fn unwrap(&self, _: &str, wrapped: &str) -> Result<[u8; 32], Error> {
        Ok(hex::decode(wrapped).unwrap().try_into().unwrap())
    }

    async fn fingerprint_key(&self) -> Result<Option<[u8; 32]>, Error> {
        Ok(None)
    }

    fn watch(&self, _: &str) -> BoxStream<'static, ()> {
        futures::stream::pending().boxed()
    }
}
