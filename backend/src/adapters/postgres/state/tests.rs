use super::{write::Write, *};
use crate::{adapters::postgres::PostgresCluster, ports::cluster::Cluster};
use crate::{
    adapters::suites::state::{id, operation, put, record, state_suite},
    model::OperationStatus,
    ports::state::{Batch, RowId},
    test_servers::Postgres,
};

fn open(url: &str) -> PostgresState {
    PostgresState::new(Database::new(&url.into()).unwrap(), Duration::from_secs(60))
}

fn storage() -> ((), impl Fn() -> Arc<dyn StateBackend>) {
    let url = Postgres::shared().database();
    ((), move || Arc::new(open(&url)) as _)
}

state_suite!(storage());

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_whose_lease_has_run_out_writes_nothing_and_releases_nobody_else() {
    let url = Postgres::shared().database();
    let (state, other) = (open(&url), open(&url));
    let [first, second] = [state.lease("p").await.unwrap(), state.lease("q").await.unwrap()];
    first.commit(record(operation("1", OperationStatus::Running))).await.unwrap();
    Postgres::shared().sql_in(&url, "update wirebay_holds set expires = now()");
    assert_eq!(other.operation("p", "1").await.unwrap().unwrap().status, OperationStatus::Interrupted);

    let _successor = other.lease("p").await.unwrap();
    for stale in [first, second] {
        assert!(stale.commit(put("a", "1")).await.unwrap_err().message.contains("is lost"));
        assert!(stale.lost().is_cancelled() && stale.erase().await.is_err());
    }
    assert!(other.projects().await.unwrap().is_empty());
    assert_eq!(state.lease("p").await.err().unwrap().code, ErrorCode::Busy);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_is_sent_again_counts_once_and_undoes_no_later_one() {
    let state = open(&Postgres::shared().database());
    let _lease = state.lease("p").await.unwrap();
    for (serial, revision) in [(1, 1), (1, 1), (2, 2), (1, 2)] {
        let write = Write::of(put("a", &serial.to_string()), Vec::new()).unwrap();
        let written = state.database.fetch_once("write", write.statement("p", 1, serial)).await;
        assert_eq!(written, Ok(vec![(Some(revision),)]));
    }
    assert_eq!(state.load("p").await.unwrap().rows, [(id("a"), "2".into())].into());
}

#[tokio::test(flavor = "multi_thread")]
async fn commits_and_a_watcher_ride_out_a_restart() {
    let server = Postgres::start();
    let url = server.database();
    let (state, mut versions) = (open(&url), open(&url).watch("p"));
    assert_eq!(versions.next().await, Some(StateVersion::default()));
    let lease = state.lease("p").await.unwrap();
    let restart = tokio::task::spawn_blocking(move || {
        server.restart();
        server
    });
    let (mut commits, mut is_back) = (0, false);
    while !is_back {
        (commits, is_back) = (commits + 1, restart.is_finished());
        assert_eq!(lease.commit(put(&commits.to_string(), "{}")).await, Ok(commits));
    }
    assert_eq!(state.load("p").await.unwrap().rows.len() as u64, commits);
    let seen = versions.any(|version| async move { version.revision == commits });
    assert_eq!(tokio::time::timeout(Duration::from_secs(60), seen).await, Ok(true));
    drop(lease);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_may_hold_a_nul_and_have_a_name_too_long_for_an_index() {
    let state = open(&Postgres::shared().database());
    let row = RowId { name: format!("\0{}", wirebay_runner::random_text(20_000)), ..id("\0") };
    let batch = Batch { rows: [(row.clone(), Some("a\0b".into()))].into(), ..Batch::default() };
    state.lease("p").await.unwrap().commit(batch).await.unwrap();
    assert_eq!(state.load("p").await.unwrap().rows, [(row, "a\0b".into())].into());
    assert_eq!(state.operation("p", "\0").await, Ok(None));
    assert_eq!(state.logs("p", "\0", Some("\0"), 0, 1).await, Ok(vec![]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_owner_id_stays_until_an_import_replaces_all_that_bears_it() {
    let state = open(&Postgres::shared().database());
    let cluster = PostgresCluster(state.database.clone());
    let owner = async |first: &str| cluster.init_owner(first).await.unwrap();
    assert_eq!([owner("one").await, owner("two").await], ["one", "one"]);
    state.lease("p").await.unwrap().commit(put("a", "1")).await.unwrap();
    for (replaced, expected) in [("q", "one"), ("p", "imported")] {
        cluster.adopt_owner("imported", &[replaced.to_owned()]).await.unwrap();
        assert_eq!(owner("two").await, expected);
    }
}
