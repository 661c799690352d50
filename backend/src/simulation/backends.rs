//! Backends in memory, so that a history takes milliseconds. State dies with the process, at any commit.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use wirebay_library::{Blueprint, Digest, Library};

use super::world::Shared;
use crate::{
    Error, ErrorCode,
    model::{LogLine, Operation, OperationPage},
    ports::{
        library::LibraryBackend,
        project::{InstanceEdit, ProjectBackend},
        secret::{ProjectSecrets, SecretBackend, SecretChanges},
        state::{Batch, ProjectLease, Snapshot, StateBackend, StateVersion},
    },
};

/// Of one project, and with only its last operation for history.
#[derive(Clone)]
pub(super) struct Store {
    world: Shared,
    kept: Arc<Mutex<(Snapshot, Option<Operation>)>>,
}

impl Store {
    pub(super) fn new(world: Shared) -> Store {
        Store { world, kept: Arc::default() }
    }

    pub(super) fn lose(&self) {
        *self.kept.lock() = Default::default();
    }

    pub(super) fn revision(&self) -> u64 {
        self.kept.lock().0.revision
    }
}

#[async_trait]
impl ProjectLease for Store {
    async fn commit(&self, batch: Batch) -> Result<u64, Error> {
        tokio::task::yield_now().await;
        let (world, (snapshot, operation)) = (&mut *self.world.lock(), &mut *self.kept.lock());
        if world.dies_now() {
            world.story.push("  a commit is lost".to_owned());
            return Err(Error::new(ErrorCode::Unavailable, "the process has died"));
        }
        snapshot.data_key = batch.data_key.or(snapshot.data_key.take());
        for (id, row) in batch.rows {
            match row {
                Some(row) => snapshot.rows.insert(id, row),
                None => snapshot.rows.remove(&id),
            };
        }
        *operation = batch.history.and_then(|history| history.operation).filter(|it| it.finished_at.is_some());
        let resources = snapshot.rows.iter().filter(|(id, _)| id.kind == "resource");
        let name = |row: &str| {
            Some(serde_json::from_str::<serde_json::Value>(row).ok()?["spec"]["settings"]["name"].as_str()?.into())
        };
        world.durable = resources.filter_map(|(_, row)| name(row)).collect();
        let durable = world.durable.clone();
        world.strangers.retain(|name| !durable.contains(name));
        world.require_recorded(&durable);
        snapshot.revision += 1;
        Ok(snapshot.revision)
    }

    async fn erase(&self) -> Result<(), Error> {
        *self.kept.lock() = Default::default();
        Ok(())
    }
}

#[async_trait]
impl StateBackend for Store {
    async fn projects(&self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    async fn data_keys(&self) -> Result<BTreeMap<String, String>, Error> {
        Ok(BTreeMap::new())
    }

    async fn load(&self, _: &str) -> Result<Snapshot, Error> {
        Ok(self.kept.lock().0.clone())
    }

    async fn lease(&self, _: &str) -> Result<Box<dyn ProjectLease>, Error> {
        Ok(Box::new(self.clone()))
    }

    async fn operations(&self, _: &str, _: u32, _: Option<&str>) -> Result<OperationPage, Error> {
        Ok(OperationPage { operations: self.kept.lock().1.iter().cloned().collect(), next: None })
    }

    async fn operation(&self, _: &str, _: &str) -> Result<Option<Operation>, Error> {
        Ok(self.kept.lock().1.clone())
    }

    async fn logs(&self, _: &str, _: &str, _: Option<&str>, _: u64, _: u32) -> Result<Vec<LogLine>, Error> {
        Ok(Vec::new())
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

/// A library, one blueprint, and no secrets.
pub(super) struct Shelf {
    library: Arc<Library>,
    blueprint: Mutex<Arc<Blueprint>>,
}

impl Shelf {
    pub(super) fn new(library: Arc<Library>) -> Shelf {
        Shelf { library, blueprint: Mutex::default() }
    }

    pub(super) fn put(&self, yaml: &str) {
        *self.blueprint.lock() = Arc::new(Blueprint::parse("p.yaml", yaml.as_bytes()).unwrap());
    }
}

fn unsupported<T>() -> Result<T, Error> {
    Err(Error::new(ErrorCode::Invalid, "no history does this"))
}

#[async_trait]
impl LibraryBackend for Shelf {
    async fn load(&self) -> Result<Arc<Library>, Error> {
        Ok(self.library.clone())
    }

    fn watch(&self) -> BoxStream<'static, ()> {
        futures::stream::pending().boxed()
    }
}

#[async_trait]
impl ProjectBackend for Shelf {
    async fn list(&self) -> Result<Vec<String>, Error> {
        Ok(vec!["p".to_owned()])
    }

    async fn create(&self, _: &str) -> Result<bool, Error> {
        unsupported()
    }

    async fn remove(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }

    async fn blueprint(&self, _: &str) -> Result<Arc<Blueprint>, Error> {
        Ok(self.blueprint.lock().clone())
    }

    async fn edit(&self, _: &str, _: &Digest, _: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error> {
        unsupported()
    }

    fn watch(&self, _: &str) -> BoxStream<'static, ()> {
        futures::stream::pending().boxed()
    }
}

#[async_trait]
impl SecretBackend for Shelf {
    async fn get(&self, _: &str) -> Result<Arc<ProjectSecrets>, Error> {
        Ok(Arc::default())
    }

    async fn set(&self, _: &str, _: SecretChanges) -> Result<(), Error> {
        unsupported()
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
