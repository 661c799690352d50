//! Tests against real plugins, which `tests/with-tools` installs.

mod calls;
mod codec;
mod processes;

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;
use tempfile::TempDir;
use wirebay_library::{Block, Nesting, Shape, Value};

use super::{Connection, Pool, Reply, pool::Limits};
use crate::{Environment, Installed};

fn real(name: &str) -> Installed {
    let only = |folder: PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let mirror = env::var_os("TEST_PLUGINS").expect("run this through tests/with-tools");
    let version = only(Path::new(&mirror).join("registry.opentofu.org/hashicorp").join(name));
    Installed {
        plugin: name.parse().unwrap(),
        version: version.file_name().unwrap().to_str().unwrap().to_owned(),
        binary: only(only(version)),
    }
}

struct Workspace(TempDir);

impl Workspace {
    fn new() -> Workspace {
        Workspace(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn pool(&self, limits: Limits) -> Pool {
        let environment = Environment {
            workspace: self.0.path().to_owned(),
            private: self.path("state"),
            variables: [("GIVEN".into(), "yes".into())].into(),
            ..Environment::default()
        };
        Pool::with_limits(environment, limits)
    }

    /// A script that notes its process id, runs `first`, and becomes the real plugin.
    fn wrapped(&self, name: &str, first: &str) -> Installed {
        let (real, binary) = (real(name), self.path("plugin"));
        let source = self.path("source");
        fs::write(&source, format!("#!/bin/sh\necho $$ >>starts\n{first}\nexec '{}'\n", real.binary.display()))
            .unwrap();
        // A file that we wrote ourselves could still be open in another test's fork, and so refuse to run.
        assert!(std::process::Command::new("install").args([&source, &binary]).status().unwrap().success());
        Installed { binary, ..real }
    }

    /// The process id of every start of a wrapped plugin.
    fn starts(&self) -> Vec<i32> {
        fs::read_to_string(self.path("starts")).unwrap_or_default().lines().map(|it| it.parse().unwrap()).collect()
    }
}

/// These attributes, and the rest absent.
fn config(block: &Block, given: serde_json::Value) -> Value {
    let value = |name: &str, shape: &Shape| match (given.get(name), shape) {
        (Some(given), _) => given.clone(),
        (None, Shape::Nested { is_block: true, nesting: Nesting::List | Nesting::Set, .. }) => json!([]),
        (None, _) => json!(null),
    };
    block.fields.iter().map(|(name, field)| (name.clone(), Value::from(value(name, &field.shape)))).collect()
}

#[track_caller]
fn sound<T>(reply: Reply<T>) -> T {
    let answer = reply.unwrap();
    assert!(!super::has_error(&answer.diagnostics), "{:?}", answer.diagnostics);
    answer.value
}

async fn connect(pool: &Pool, project: &str, installed: &Installed) -> Connection {
    let plugin = pool.load(installed).await.unwrap();
    sound(pool.connect(project, &plugin, &config(&plugin.schema.provider, json!({}))).await).unwrap()
}

async fn until(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect(what);
}
