//! What every library backend must do.

use std::time::Duration;

use futures::{StreamExt, future::join_all};

use crate::ports::library::*;
use std::sync::Arc;

/// Writes the file at a path among the modules, or with `None` removes it, where the backend will find it.
pub(crate) type Publish<'a> = &'a dyn Fn(&str, Option<&str>);

/// Makes a test of each case. `$storage` gives a guard of empty storage, a backend over it, and its [`Publish`].
macro_rules! library_suite {
    ($storage:expr) => {
        $crate::adapters::suites::library::library_suite!($storage;
            all_who_ask_get_the_same_standard_library_while_nothing_changes
            each_load_sees_modules_come_change_and_go
            a_broken_module_is_reported_and_takes_no_other_down
            a_watcher_hears_of_a_new_module
        );
    };
    ($storage:expr; $($case:ident)*) => {$(
        #[tokio::test]
        async fn $case() {
            let (_guard, backend, publish) = $storage;
            $crate::adapters::suites::library::$case(&backend, &publish).await;
        }
    )*};
}
pub(crate) use library_suite;

/// A module with one component, whose output is `value`.
pub(crate) fn module(component: &str, value: &str) -> String {
    format!(
        "version: 1\nentities:\n  {component}Text: {{schema: {{type: string}}}}\n\
         components:\n  {component}:\n    outputs:\n      text:\n        entity: {component}Text\n        value: {value}\n"
    )
}

async fn ours(backend: &dyn LibraryBackend) -> Vec<String> {
    backend.load().await.unwrap().components.keys().filter(|name| name.starts_with("t.")).cloned().collect()
}

pub(crate) async fn all_who_ask_get_the_same_standard_library_while_nothing_changes(
    backend: &dyn LibraryBackend,
    publish: Publish<'_>,
) {
    let first = join_all((0..8).map(|_| backend.load())).await.into_iter().map(Result::unwrap).collect::<Vec<_>>();
    assert!(first[0].get("tls.authority").is_some());
    assert_eq!(first[0].problems, []);
    publish("README.md", Some("not a module"));
    let later = backend.load().await.unwrap();
    assert!(first.iter().all(|library| Arc::ptr_eq(library, &later)));
}

pub(crate) async fn each_load_sees_modules_come_change_and_go(backend: &dyn LibraryBackend, publish: Publish<'_>) {
    assert!(ours(backend).await.is_empty());
    for name in ["t.a", "t.b"] {
        publish("deep/down/module.yaml", Some(&module(name, "x")));
        assert_eq!(ours(backend).await, [name]);
    }
    publish("deep/module.yaml", Some(&module("t.c", "x")));
    assert_eq!(ours(backend).await, ["t.b", "t.c"]);
    publish("deep/down/module.yaml", None);
    assert_eq!(ours(backend).await, ["t.c"]);
}

pub(crate) async fn a_broken_module_is_reported_and_takes_no_other_down(
    backend: &dyn LibraryBackend,
    publish: Publish<'_>,
) {
    publish("good/module.yaml", Some(&module("t.good", "x")));
    publish("bad/module.yaml", Some("version: ["));
    assert_eq!(ours(backend).await, ["t.good"]);
    assert!(backend.load().await.unwrap().problems[0].to_string().contains("bad/module.yaml"));
}

pub(crate) async fn a_watcher_hears_of_a_new_module(backend: &dyn LibraryBackend, publish: Publish<'_>) {
    let mut changes = backend.watch();
    publish("new/module.yaml", Some(&module("t.new", "x")));
    assert_eq!(tokio::time::timeout(Duration::from_secs(60), changes.next()).await, Ok(Some(())));
    assert_eq!(ours(backend).await, ["t.new"]);
}
