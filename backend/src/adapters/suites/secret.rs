//! What every secret backend must do. `open` gives another backend over the same storage, as another process would have.

use std::time::Duration;

use futures::{StreamExt, future::join_all};
use wirebay_library::Value;

use crate::{ErrorCode, ports::secret::*};
use std::sync::Arc;
use wirebay_library::Map;

pub(crate) type Open<'a> = &'a dyn Fn() -> Arc<dyn SecretBackend>;

/// Makes a test of each case. `$storage` gives a guard of fresh storage, and a function that opens it.
macro_rules! secret_suite {
    ($storage:expr) => {
        $crate::adapters::suites::secret::secret_suite!($storage;
            secrets_are_merged_removed_and_kept_within_their_project
            concurrent_writers_do_not_lose_each_other
            a_wrapped_key_comes_back_and_the_fingerprint_key_stays
            a_watcher_hears_of_anothers_write
        );
    };
    ($storage:expr; $($case:ident)*) => {$(
        #[tokio::test]
        async fn $case() {
            let (_guard, open) = $storage;
            $crate::adapters::suites::secret::$case(&open).await;
        }
    )*};
}
pub(crate) use secret_suite;

pub(crate) fn change(key: &str, name: &str, value: Option<&str>) -> SecretChanges {
    [(key.into(), [(name.into(), value.map(Into::into))].into())].into()
}

pub(crate) fn only(key: &str, name: &str, value: &str) -> ProjectSecrets {
    [(key.into(), Map::from_iter([(name.into(), Value::secret(value))]))].into()
}

pub(crate) async fn secrets_are_merged_removed_and_kept_within_their_project(open: Open<'_>) {
    let (secrets, other) = (open(), open());
    assert!(other.get("p").await.unwrap().is_empty());
    secrets.set("q", change("a", "x", Some(""))).await.unwrap();
    for value in ["one", "two", "\"é\r\n\0\u{fffd}"] {
        secrets.set("p", change("a.b", "x", Some(value))).await.unwrap();
        assert_eq!(*other.get("p").await.unwrap(), only("a.b", "x", value));
    }
    secrets.set("p", change("c", "y", Some("1"))).await.unwrap();
    secrets.set("p", change("a.b", "x", None)).await.unwrap();
    assert_eq!(*other.get("p").await.unwrap(), only("c", "y", "1"));
    assert!(Arc::ptr_eq(&other.get("p").await.unwrap(), &other.get("p").await.unwrap()));
    assert_eq!(other.projects().await.unwrap(), ["p", "q"]);
    for _ in 0..2 {
        secrets.remove("p").await.unwrap();
    }
    assert_eq!(other.projects().await.unwrap(), ["q"]);
    assert_eq!(other.get("../q").await.unwrap_err().code, ErrorCode::Invalid);
    assert!(other.get("p").await.unwrap().is_empty());
    assert_eq!(*other.get("q").await.unwrap(), only("a", "x", ""));
}

pub(crate) async fn concurrent_writers_do_not_lose_each_other(open: Open<'_>) {
    join_all((0..12).map(async |n| open().set("p", change("a", &n.to_string(), Some("x"))).await.unwrap())).await;
    assert_eq!(open().get("p").await.unwrap()["a"].len(), 12);
}

pub(crate) async fn a_wrapped_key_comes_back_and_the_fingerprint_key_stays(open: Open<'_>) {
    assert_eq!(open().fingerprint_key().await, Ok(None));
    for wrapped in join_all((0..4).map(async |_| open().wrap("p", &[b'k'; 32]).await.unwrap())).await {
        assert!(!wrapped.contains("kkkkkkkk"));
        assert_eq!(open().unwrap("p", &wrapped).await, Ok([b'k'; 32]));
        assert!(open().unwrap("p", &wrapped[..wrapped.len() / 2]).await.is_err());
    }
    assert!(open().fingerprint_key().await.unwrap().is_some());
    assert_eq!(open().fingerprint_key().await.unwrap(), open().fingerprint_key().await.unwrap());
}

pub(crate) async fn a_watcher_hears_of_anothers_write(open: Open<'_>) {
    let secrets = open();
    secrets.set("q", change("a", "x", Some("1"))).await.unwrap();
    let mut changes = secrets.watch("p");
    // What a backend yields as it starts to listen must not pass for news of the write.
    while tokio::time::timeout(Duration::from_millis(200), changes.next()).await.is_ok() {}
    open().set("p", change("a", "x", Some("1"))).await.unwrap();
    assert_eq!(tokio::time::timeout(Duration::from_secs(60), changes.next()).await, Ok(Some(())));
}
