use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Stdio};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sqlx::{ConnectOptions, Row, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;
use crate::adapters::suites::{
    state as suite,
    state::{id, operation, put, record, state_suite},
};

fn storage() -> (TempDir, impl Fn() -> Arc<dyn StateBackend>) {
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join(".wirebay");
    (dir, move || Arc::new(SqliteState::new(&folder)) as _)
}

state_suite!(storage());

async fn connect(workspace: &Path) -> SqliteConnection {
    SqliteConnectOptions::new().filename(workspace.join(".wirebay/state.db")).connect().await.unwrap()
}

/// Runs the calling test again in a process of its own, where `as_child` gives the state of `workspace`.
fn child(test: &str, workspace: &Path, project: &str) -> Child {
    let module = module_path!().split_once("::").unwrap().1;
    Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", &format!("{module}::{test}")])
        .env("CHILD_STATE", workspace.join(".wirebay"))
        .env("CHILD_PROJECT", project)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

fn as_child() -> Option<(SqliteState, String)> {
    Some((SqliteState::new(std::env::var_os("CHILD_STATE")?), std::env::var("CHILD_PROJECT").ok()?))
}

async fn succeeds(child: Child) {
    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn reading_makes_nothing_and_writing_makes_only_private_files() {
    let (dir, open) = storage();
    suite::state_that_does_not_exist_is_empty(&open).await;
    assert_eq!(open().lease("../p").await.err().unwrap().code, ErrorCode::Invalid);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);

    let lease = open().lease("p").await.unwrap();
    lease.commit(put("a", "1")).await.unwrap();
    for name in ["", "state.db", "state.db-wal", "state.db-shm", "locks", "locks/p.hold"] {
        let mode = fs::metadata(dir.path().join(".wirebay").join(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{name}");
    }
}

#[tokio::test]
async fn processes_that_first_open_it_at_once_all_work() {
    if let Some((state, project)) = as_child() {
        return assert_eq!(state.lease(&project).await.unwrap().commit(put("a", "1")).await, Ok(1));
    }
    let (dir, open) = storage();
    let projects = ["a", "b", "c", "d", "e", "f"];
    for child in projects.map(|name| child("processes_that_first_open_it_at_once_all_work", dir.path(), name)) {
        succeeds(child).await;
    }
    assert_eq!(open().projects().await.unwrap(), projects);
}

#[tokio::test]
async fn a_killed_holder_leaves_its_commits_and_no_lock() {
    if let Some((state, project)) = as_child() {
        let lease = state.lease(&project).await.unwrap();
        lease.commit(record(operation("1", OperationStatus::Running))).await.unwrap();
        println!("holding");
        return std::future::pending().await;
    }
    let (dir, open) = storage();
    let mut holder = child("a_killed_holder_leaves_its_commits_and_no_lock", dir.path(), "p");
    let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
    while !lines.next_line().await.unwrap().unwrap().ends_with("holding") {}
    let state = open();
    assert_eq!(state.lease("p").await.err().unwrap().code, ErrorCode::Busy);
    assert_eq!(state.operation("p", "1").await.unwrap().unwrap().status, OperationStatus::Running);
    holder.kill().await.unwrap();
    assert_eq!(state.operation("p", "1").await.unwrap().unwrap().status, OperationStatus::Interrupted);
    assert_eq!(state.lease("p").await.unwrap().commit(put("a", "1")).await, Ok(2));
}

#[tokio::test]
async fn a_write_that_does_not_fit_fails_alone_and_leaves_state_readable_and_usable() {
    if let Some((state, _)) = as_child() {
        let limit_files = |current| setrlimit(Resource::Fsize, Rlimit { current, ..getrlimit(Resource::Fsize) });
        limit_files(Some(0)).unwrap();
        assert_eq!(state.load("p").await.unwrap().rows.len(), 1);
        assert_eq!(state.lease("p").await.err().unwrap().code, ErrorCode::Unavailable);

        limit_files(Some(1 << 20)).unwrap();
        let (p, q) = (state.lease("p").await.unwrap(), state.lease("q").await.unwrap());
        let mut large = put("large", &"x".repeat(2 << 20));
        large.rows.insert(id("a"), None);
        let (failed, small) = tokio::join!(p.commit(large.clone()), q.commit(put("a", "1")));
        let error = failed.unwrap_err();
        assert!(error.code == ErrorCode::Unavailable && error.message.contains("state.db: disk"), "{error}");
        assert_eq!(small, Ok(1));
        assert_eq!(state.load("p").await.unwrap().rows, [(id("a"), "1".into())].into());

        limit_files(Some(1 << 30)).unwrap();
        return assert_eq!(p.commit(large).await, Ok(2));
    }
    // A copy, so that no connection of this process keeps the log's index alive for the child.
    let ((original, open), (dir, open_copy)) = (storage(), storage());
    let lease = open().lease("p").await.unwrap();
    lease.commit(put("a", "1")).await.unwrap();
    fs::create_dir(dir.path().join(".wirebay")).unwrap();
    for name in [".wirebay/state.db", ".wirebay/state.db-wal"] {
        fs::copy(original.path().join(name), dir.path().join(name)).unwrap();
    }
    succeeds(child("a_write_that_does_not_fit_fails_alone_and_leaves_state_readable_and_usable", dir.path(), "p"))
        .await;
    assert_eq!(open_copy().load("p").await.unwrap().revision, 2);
}

#[tokio::test]
async fn a_dropped_hold_is_free_at_once_while_children_are_being_started() {
    let (_dir, open) = storage();
    let state = open();
    let starter = std::thread::spawn(|| (0..200).all(|_| std::process::Command::new("true").status().is_ok()));
    while !starter.is_finished() {
        drop(state.lease("p").await.unwrap());
    }
    assert!(starter.join().unwrap());
}

#[tokio::test]
async fn a_newer_schema_or_another_kind_of_file_is_refused_and_left_alone() {
    let (dir, open) = storage();
    drop(open().lease("p").await.unwrap());
    sqlx::query("PRAGMA user_version = 99").execute(&mut connect(dir.path()).await).await.unwrap();
    for error in [open().load("p").await.unwrap_err(), open().lease("p").await.err().unwrap()] {
        assert!(error.message.contains("version 99") && error.message.contains("upgrade Wirebay"), "{error}");
    }

    let (path, text) = (dir.path().join("state.db"), "not a database ".repeat(100));
    fs::write(&path, &text).unwrap();
    let error = SqliteState::new(dir.path()).lease("p").await.err().unwrap();
    assert!(error.message.contains("state.db: file is not a database"), "{error}");
    assert_eq!(fs::read_to_string(&path).unwrap(), text);
}

#[tokio::test]
async fn state_that_is_removed_while_in_use_fails_its_holder_and_then_starts_afresh() {
    let (dir, open) = storage();
    let state = open();
    let lease = state.lease("p").await.unwrap();
    lease.commit(put("a", "1")).await.unwrap();
    fs::remove_dir_all(dir.path().join(".wirebay")).unwrap();
    assert!(lease.commit(put("b", "1")).await.unwrap_err().message.contains("removed"));
    assert_eq!(state.load("p").await.unwrap(), Snapshot::default());
    state.lease("p").await.unwrap().commit(put("c", "1")).await.unwrap();
    drop(lease);
    assert_eq!(open().load("p").await.unwrap().rows, [(id("c"), "1".into())].into());
}

#[tokio::test]
async fn deleting_a_row_looks_it_up_by_its_whole_key() {
    let (dir, open) = storage();
    drop(open().lease("p").await.unwrap());
    let explain = sqlx::query(sqlx::AssertSqlSafe(format!("EXPLAIN QUERY PLAN {}", write::DELETE_RECORDS)));
    let plan = explain.bind("[]").bind("p").fetch_all(&mut connect(dir.path()).await).await.unwrap();
    let plan: Vec<String> = plan.iter().map(|step| step.get("detail")).collect();
    assert!(plan.iter().any(|step| step.contains("project=? AND kind=? AND key=? AND name=?")), "{plan:?}");
}
