//! A project of fake objects, over backends in memory. Only modules and `fs.file` resources use its temporary folder.

mod operations;
mod provider;

use std::{collections::BTreeMap, fs, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use wirebay_library::{Library, Value};

pub(crate) use self::operations::request;
pub(super) use self::provider::PASSWORD_FILE;
use self::provider::{FakeCloud, FakeObject, providers};
use crate::{
    OperatorManager, ProjectOperator, Services, Settings,
    adapters::local_runner::LocalRunner,
    model::{ProjectState, ReasonKind, Status},
    simulation::backends::{MemoryState, MemoryWorkspace, PROJECT},
};

pub(super) struct Lab {
    pub operator: Arc<ProjectOperator>,
    pub workspace: Arc<MemoryWorkspace>,
    state: Arc<MemoryState>,
    cloud: Arc<Mutex<FakeCloud>>,
    folder: TempDir,
    instances: BTreeMap<String, Json>,
}

#[track_caller]
pub(super) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A tuple compares only with its own type, so a key has to be a `&str` to compare with `("a", Created)`.
fn leaked(key: &str) -> &'static str {
    key.to_owned().leak()
}

/// The instances of `graph`, which is chains such as `a -> b -> c, d`. There `b` has the `token` of `a` in its input `after`.
pub(crate) fn instances(graph: &str, component: &str) -> BTreeMap<String, Json> {
    let mut instances = BTreeMap::new();
    for chain in graph.split(',').filter(|chain| !chain.is_empty()) {
        let mut before = None;
        for id in chain.split("->").map(str::trim) {
            let instance = instances.entry(id.to_owned());
            let instance = instance.or_insert_with(|| json!({"type": component, "inputs": {"after": []}}));
            let wires = instance["inputs"]["after"].as_array_mut().unwrap();
            wires.extend(before.replace(id).map(|before| json!(format!("{before}.token"))));
        }
    }
    instances
}

async fn new_operator(
    folder: &TempDir,
    workspace: &Arc<MemoryWorkspace>,
    state: &Arc<MemoryState>,
    cloud: &Arc<Mutex<FakeCloud>>,
) -> Arc<ProjectOperator> {
    let settings = Settings::from_variables(folder.path(), []).unwrap();
    let mut services = Services::with_state(&settings, state.clone()).await.unwrap();
    services.monitor_store = Arc::new(crate::simulation::monitor::MemoryMonitor::default());
    (services.library, services.projects, services.secrets) = (workspace.clone(), workspace.clone(), workspace.clone());
    services.runner = Arc::new(LocalRunner::new(services.environment.clone(), providers(cloud), 32));
    OperatorManager::new(services).project(PROJECT).await.unwrap()
}

/// The project.
impl Lab {
    /// Its [`instances`] are of the type `lab.step`.
    pub(super) async fn new(graph: &str) -> Lab {
        let (folder, workspace) = (tempfile::tempdir().unwrap(), Arc::new(MemoryWorkspace::new(Arc::default())));
        let (state, cloud) = (Arc::default(), Arc::default());
        fs::create_dir(folder.path().join("projects")).unwrap();
        let operator = new_operator(&folder, &workspace, &state, &cloud).await;
        let lab = Lab { operator, workspace, state, cloud, folder, instances: instances(graph, "lab.step") };
        lab.write("library/lab/module.yaml", include_str!("module.yaml"));
        lab.save_blueprint();
        lab
    }

    pub(super) async fn deployed(graph: &str) -> Lab {
        let mut lab = Lab::new(graph).await;
        lab.deploy().await;
        lab
    }

    /// As a new process, which knows only what the backends hold.
    pub(super) async fn restart(&mut self) {
        self.operator = new_operator(&self.folder, &self.workspace, &self.state, &self.cloud).await;
    }

    /// As a fresh clone of the workspace.
    pub(super) async fn lose_state(&mut self) {
        self.state.clear();
        self.restart().await;
    }

    fn save_blueprint(&self) {
        self.workspace.set_blueprint(&json!({"version": 1, "instances": self.instances}).to_string());
    }

    /// Sets the fields of an instance. A new one is a `lab.step` unless they say otherwise.
    pub(super) fn set(&mut self, id: &str, fields: Json) {
        let instance = self.instances.entry(id.to_owned()).or_insert_with(|| json!({"type": "lab.step"}));
        instance.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.save_blueprint();
    }

    pub(super) fn drop_instance(&mut self, id: &str) -> Json {
        let instance = self.instances.remove(id).unwrap();
        self.save_blueprint();
        instance
    }

    /// Gives an instance a new id, with `movedFrom`. The wires from it are left as they are.
    pub(super) fn rename(&mut self, old: &str, new: &str) {
        let instance = self.drop_instance(old);
        self.set(new, instance);
        self.set(new, json!({"movedFrom": old}));
    }

    pub(super) async fn set_secret(&mut self, key: &str, name: &str, value: &str) {
        self.operator.set_secrets(key, [(name.to_owned(), Some(value.to_owned()))].into()).await.unwrap();
    }
}

/// What watchers see.
impl Lab {
    pub(super) async fn state(&self) -> ProjectState {
        self.operator.state().await.unwrap()
    }

    /// Each instance's state, as the API spells it.
    pub(super) async fn states(&self) -> Json {
        json!(self.state().await.instances)
    }

    pub(super) async fn statuses(&self) -> Vec<(&'static str, Status)> {
        self.state().await.instances.iter().map(|(key, state)| (leaked(key), state.status)).collect()
    }

    pub(super) async fn outdated(&self, key: &str) -> Vec<ReasonKind> {
        self.state().await.instances[key].outdated.iter().map(|reason| reason.kind).collect()
    }

    pub(super) async fn outputs(&self, key: &str) -> Json {
        json!(self.operator.outputs(key).await.unwrap())
    }

    pub(super) async fn revealed_outputs(&self, key: &str) -> Json {
        json!(Value::from(self.operator.outputs_to_reveal(key).await.unwrap()).revealed())
    }
}

/// The fake objects.
impl Lab {
    /// The writes since the last call, in order.
    pub(super) fn writes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.cloud.lock().writes)
    }

    /// Makes `create`, `read`, `update` or `delete` fail for an object. With `finish`, a write fails after it is made.
    pub(super) fn fail(&mut self, verb: &'static str, name: &str) {
        self.cloud.lock().faults.insert((verb, name.to_owned()));
    }

    #[track_caller]
    pub(super) fn mend(&mut self, verb: &'static str, name: &str) {
        assert!(self.cloud.lock().faults.remove(&(verb, name.to_owned())));
    }

    /// A write makes the object, and does not answer until it is released.
    pub(super) fn hold(&mut self, name: &str) {
        self.fail("hold", name);
    }

    pub(super) fn release(&mut self, name: &str) {
        self.mend("hold", name);
    }

    /// The delete of this object takes all others along.
    pub(super) fn wipe_on_delete(&mut self, name: &str) {
        self.fail("wipe", name);
    }

    pub(super) fn objects(&self) -> Vec<String> {
        self.cloud.lock().objects.keys().cloned().collect()
    }

    pub(super) fn has_object(&self, name: &str) -> bool {
        self.cloud.lock().objects.contains_key(name)
    }

    #[track_caller]
    pub(super) fn object(&self, name: &str) -> FakeObject {
        self.cloud.lock().objects[name].clone()
    }

    /// Makes or changes an object by hand.
    pub(super) fn put_object(&mut self, name: &str, output: &str) {
        self.cloud.lock().objects.entry(name.to_owned()).or_default().output = output.to_owned();
    }

    #[track_caller]
    pub(super) fn remove_object(&mut self, name: &str) {
        self.cloud.lock().objects.remove(name).unwrap();
    }

    /// The paused clock moves on only once every task waits, so this lets a running operation get as far as it can.
    pub(super) async fn run_until_idle(&self) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// The files of the workspace.
impl Lab {
    pub(super) fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub(super) fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
        self.reload_library_for(relative);
    }

    pub(super) fn remove(&self, relative: &str) {
        fs::remove_file(self.path(relative)).unwrap();
        self.reload_library_for(relative);
    }

    #[track_caller]
    pub(super) fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub(super) fn exists(&self, relative: &str) -> bool {
        self.path(relative).exists()
    }

    fn reload_library_for(&self, changed: &str) {
        if changed.starts_with("library/") {
            let types = providers(&self.cloud).resource_types();
            let library = Library::load(self.folder.path(), &[self.path("library")], &types);
            assert_eq!(library.problems, []);
            self.workspace.set_library(Arc::new(library));
        }
    }
}
