//! What every state backend must do. `open` gives another backend over the same storage, as another process would have.

use crate::model::OperationPage;
use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all};
use jiff::Timestamp;

use crate::{
    ErrorCode,
    model::{LogLine, Operation, UnitRun},
    model::{OperationStatus, OperationType, Outcome},
    ports::state::*,
};
use std::collections::BTreeMap;

pub(crate) type Open<'a> = &'a dyn Fn() -> Arc<dyn StateBackend>;

/// Makes a test of each case. `$storage` gives a guard of fresh storage, and a function that opens it.
macro_rules! state_suite {
    ($storage:expr) => {
        $crate::adapters::suites::state::state_suite!($storage;
            state_that_does_not_exist_is_empty
            rows_are_written_replaced_and_deleted_within_their_project
            deployments_are_kept_apart_from_rows_and_go_with_their_project
            an_operation_keeps_the_units_that_it_skipped
            concurrent_commits_all_count
            a_project_has_one_holder_at_a_time
            probes_never_turn_a_holder_away
            an_operation_gathers_its_units_and_ends
            an_operation_whose_holder_has_gone_is_interrupted
            history_is_paged_newest_first
            an_operation_takes_its_place_in_history_when_it_leaves_the_queue
            logs_are_read_by_offset_and_instance
            only_the_logs_of_operations_that_ended_long_ago_are_dropped
            a_watcher_sees_commits_cancels_and_the_holder_go
            replacing_leaves_nothing_of_what_was_there
            erasing_drops_all_of_one_project_and_its_revision_still_rises
        );
    };
    ($storage:expr; $($case:ident)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $case() {
            let (_guard, open) = $storage;
            $crate::adapters::suites::state::$case(&open).await;
        }
    )*};
}
pub(crate) use state_suite;

pub(crate) fn id(key: &str) -> RowId {
    RowId { kind: "unit".into(), key: key.into(), name: String::new() }
}

pub(crate) fn put(key: &str, body: &str) -> Batch {
    Batch { rows: [(id(key), Some(body.into()))].into(), ..Batch::default() }
}

pub(crate) fn operation(id: &str, status: OperationStatus) -> Operation {
    Operation {
        launched_by: Some("ci".into()),
        source: None,
        rollback: None,
        unit_list: None,
        cancelling: false,
        id: id.into(),
        kind: OperationType::Update,
        action: None,
        instance_ids: vec!["a".into()],
        options: Default::default(),
        started_at: Timestamp::UNIX_EPOCH,
        finished_at: None,
        status,
        units: ["a", "b.1"].map(|key| (key.into(), UnitRun::default())).into(),
        error: None,
        notes: vec!["a \"note\"".into()],
        plan: None,
    }
}

fn news(history: History) -> Batch {
    Batch { history: vec![history], ..Batch::default() }
}

pub(crate) fn record(operation: Operation) -> Batch {
    news(History { id: operation.id.clone(), operation: Some(operation), ..History::default() })
}

fn line(offset: u64, key: &str) -> LogLine {
    let resource = offset.is_multiple_of(2).then(|| "file".into());
    LogLine { offset, time: Timestamp::constant(7, 123), key: key.into(), resource, text: "'é\0\"\n".into() }
}

pub(crate) async fn state_that_does_not_exist_is_empty(open: Open<'_>) {
    let state = open();
    state.request_cancel("p", "1").await.unwrap();
    assert!(state.projects().await.unwrap().is_empty() && state.data_keys().await.unwrap().is_empty());
    assert_eq!(state.load("p").await.unwrap(), Snapshot::default());
    assert_eq!(state.operations("p", 5, None).await.unwrap(), OperationPage { operations: vec![], next: None });
    assert_eq!(state.operation("p", "1").await.unwrap(), None);
    assert_eq!(state.logs("p", "1", None, 0, 5).await.unwrap(), []);
    assert_eq!(state.watch("p").next().await, Some(StateVersion::default()));
}

pub(crate) async fn rows_are_written_replaced_and_deleted_within_their_project(open: Open<'_>) {
    let state = open();
    let (p, q) = (state.lease("p").await.unwrap(), state.lease("q").await.unwrap());
    let (odd_key, odd_body) =
        ("'; --\"é\\", r#"{ "n": 1.10, "big": 123456789012345678901234567890, "s": "\u0000😀" }"#);
    assert_eq!(p.commit(Batch { data_key: Some("wrapped".into()), ..put("1", "1") }).await, Ok(1));
    assert_eq!(q.commit(put("1", "2")).await, Ok(1));
    assert_eq!(p.commit(put(odd_key, "null")).await, Ok(2));
    let rows = [(id("1"), None), (id("never"), None), (id(odd_key), Some(odd_body.into()))].into();
    assert_eq!(p.commit(Batch { rows, ..Batch::default() }).await, Ok(3));

    let other = open();
    let rows = [(id(odd_key), odd_body.into())].into();
    assert_eq!(other.load("p").await.unwrap(), Snapshot { revision: 3, data_key: Some("wrapped".into()), rows });
    assert_eq!(other.load("q").await.unwrap().rows, [(id("1"), "2".into())].into());
    assert_eq!(other.projects().await.unwrap(), ["p", "q"]);
    assert_eq!(other.projects_with(&id("1")).await.unwrap(), ["q"]);
    assert_eq!(other.data_keys().await.unwrap(), [("p".into(), "wrapped".into())].into());
}

pub(crate) async fn concurrent_commits_all_count(open: Open<'_>) {
    let states = [(); 4].map(|()| open());
    join_all((0..12).map(async |project| {
        let (state, project) = (&states[project % 4], format!("p{project}"));
        let lease = state.lease(&project).await.unwrap();
        let commits = join_all((0..30).map(|key| lease.commit(put(&key.to_string(), "{}")))).await;
        let mut revisions: Vec<_> = commits.into_iter().map(Result::unwrap).collect();
        revisions.sort();
        assert_eq!(revisions, (1..=30).collect::<Vec<_>>());
        assert_eq!(state.load(&project).await.unwrap().rows.len(), 30);
    }))
    .await;
}

pub(crate) async fn a_project_has_one_holder_at_a_time(open: Open<'_>) {
    let (state, other) = (open(), open());
    let lease = state.lease("p").await.unwrap();
    for rival in [&state, &other] {
        assert_eq!(rival.lease("p").await.err().unwrap().code, ErrorCode::Busy);
    }
    lease.commit(put("a", "1")).await.unwrap();
    drop(lease);
    assert_eq!(other.lease("p").await.unwrap().commit(put("a", "2")).await, Ok(2));
}

pub(crate) async fn probes_never_turn_a_holder_away(open: Open<'_>) {
    let (state, other) = (open(), open());
    let prober = tokio::spawn(async move {
        // An operation that ends well must not read as interrupted in between.
        while let Ok(page) = other.operations("p", 1, None).await {
            assert!(page.operations.iter().all(|it| it.status != OperationStatus::Interrupted));
            if page.operations.first().is_some_and(|it| it.id == "59") {
                return true;
            }
        }
        false
    });
    for round in 0..60 {
        let lease = state.lease("p").await.unwrap();
        for status in [OperationStatus::Running, OperationStatus::Succeeded] {
            lease.commit(record(operation(&round.to_string(), status))).await.unwrap();
        }
    }
    assert!(prober.await.unwrap());
}

pub(crate) async fn an_operation_gathers_its_units_and_ends(open: Open<'_>) {
    let lease = open().lease("p").await.unwrap();
    let mut expected = operation("1", OperationStatus::Running);
    lease.commit(record(expected.clone())).await.unwrap();
    let run = UnitRun { outcome: Some(Outcome::Failed), error: Some("\"no\"".into()), ..UnitRun::default() };
    let units = BTreeMap::from([("a".into(), run)]);
    lease.commit(news(History { id: "1".into(), units: units.clone(), ..History::default() })).await.unwrap();
    expected.units.extend(units);
    assert_eq!(open().operation("p", "1").await.unwrap(), Some(expected.clone()));
    assert_eq!(open().operation("q", "1").await.unwrap(), None);

    (expected.status, expected.units) = (OperationStatus::Failed, BTreeMap::new());
    lease.commit(record(expected.clone())).await.unwrap();
    drop(lease);
    assert_eq!(open().operation("p", "1").await.unwrap(), Some(expected));
}

pub(crate) async fn an_operation_whose_holder_has_gone_is_interrupted(open: Open<'_>) {
    let state = open();
    let lease = state.lease("p").await.unwrap();
    let active = [("3", OperationStatus::Queued), ("2", OperationStatus::Running), ("1", OperationStatus::Running)];
    let history = active.iter().rev().flat_map(|(id, status)| record(operation(id, *status)).history).collect();
    lease.commit(Batch { history, ..Batch::default() }).await.unwrap();
    state.request_cancel("p", "3").await.unwrap();
    assert_eq!(state.version("p").await.unwrap().active, [("1".into(), 0), ("2".into(), 0), ("3".into(), 1)].into());
    assert_eq!(state.operations("p", 5, None).await.unwrap().operations, active.map(|(id, it)| operation(id, it)));
    drop(lease);
    let check = async || {
        let expected = active.map(|(id, _)| operation(id, OperationStatus::Interrupted));
        assert_eq!(state.operation("p", "3").await.unwrap().as_ref(), Some(&expected[0]));
        assert_eq!(state.operations("p", 5, None).await.unwrap().operations, expected);
        assert_eq!(state.version("p").await.unwrap().active, BTreeMap::new());
    };
    check().await;
    let _next_holder = open().lease("p").await.unwrap();
    check().await;
}

pub(crate) async fn history_is_paged_newest_first(open: Open<'_>) {
    let state = open();
    let lease = state.lease("p").await.unwrap();
    for id in ["z", "a", "m", "b", "z"] {
        lease.commit(record(operation(id, OperationStatus::Succeeded))).await.unwrap();
    }
    let ids = |page: &OperationPage| page.operations.iter().map(|it| it.id.as_str()).collect::<String>();
    let first = state.operations("p", 2, None).await.unwrap();
    let second = state.operations("p", 2, first.next.as_deref()).await.unwrap();
    assert_eq!((ids(&first), ids(&second), second.next), ("bm".into(), "az".into(), None));
    assert_eq!(state.operations("p", 2, Some("none")).await.unwrap_err().code, ErrorCode::NotFound);
}

pub(crate) async fn an_operation_takes_its_place_in_history_when_it_leaves_the_queue(open: Open<'_>) {
    use OperationStatus::*;
    let lease = open().lease("p").await.unwrap();
    for (id, status) in [("a", Running), ("b", Queued), ("c", Succeeded), ("a", Failed), ("b", Running), ("d", Failed)]
    {
        lease.commit(record(operation(id, status))).await.unwrap();
    }
    let operations = open().operations("p", 9, None).await.unwrap().operations;
    assert_eq!(String::from_iter(operations.iter().map(|it| it.id.as_str())), "dbca");
}

pub(crate) async fn logs_are_read_by_offset_and_instance(open: Open<'_>) {
    let state = open();
    let logs: Vec<_> =
        (0..).zip(["a_", "a_.x", "a_x", "ab.x", "A_.x", "a_-", "a_"]).map(|(n, key)| line(n, key)).collect();
    let history = History { id: "1".into(), logs: logs.clone(), ..History::default() };
    state.lease("p").await.unwrap().commit(news(history)).await.unwrap();
    assert_eq!(state.logs("p", "1", None, 1, 3).await.unwrap(), logs[1..4]);
    assert_eq!(state.logs("p", "1", Some("a_"), 0, 9).await.unwrap(), [0, 1, 6].map(|at| logs[at].clone()));
    assert_eq!(state.logs("p", "1", None, u64::MAX, 9).await.unwrap(), []);
    assert_eq!(state.logs("p", "2", None, 0, 9).await.unwrap(), []);
}

pub(crate) async fn only_the_logs_of_operations_that_ended_long_ago_are_dropped(open: Open<'_>) {
    use OperationStatus::*;
    let (state, limit) = (open(), Timestamp::constant(100, 0));
    assert_eq!(state.drop_logs(limit).await.unwrap(), 0);
    let (p, q) = (state.lease("p").await.unwrap(), state.lease("q").await.unwrap());
    let cases = [
        (&p, "1", Failed, Some(Timestamp::constant(99, 500_000_000)), 10_001),
        (&p, "2", Interrupted, None, 1),
        (&p, "3", Succeeded, Some(Timestamp::constant(100, 500_000_000)), 2),
        (&p, "4", Running, None, 3),
        (&q, "1", Succeeded, Some(Timestamp::constant(200, 0)), 4),
    ];
    for (lease, id, status, finished_at, lines) in cases {
        let operation =
            Some(Operation { finished_at, error: Some("\0 \"finishedAt\":\"x".into()), ..operation(id, status) });
        let logs = (0..lines).map(|offset| line(offset, "a")).collect();
        lease.commit(news(History { id: id.into(), operation, logs, ..History::default() })).await.unwrap();
    }
    assert_eq!(open().drop_logs(limit).await.unwrap(), 10_002);
    for (project, id, left) in [("p", "1", 0), ("p", "2", 0), ("p", "3", 2), ("p", "4", 3), ("q", "1", 4)] {
        assert_eq!(state.logs(project, id, None, 0, 9).await.unwrap().len(), left, "{project} {id}");
        assert_eq!(state.operation(project, id).await.unwrap().unwrap().units.len(), 2);
    }
}

pub(crate) async fn a_watcher_sees_commits_cancels_and_the_holder_go(open: Open<'_>) {
    let mut versions = open().watch("p");
    let mut next = async || tokio::time::timeout(Duration::from_secs(60), versions.next()).await.unwrap().unwrap();
    assert_eq!(next().await, StateVersion::default());
    let lease = open().lease("p").await.unwrap();
    lease.commit(record(operation("1", OperationStatus::Running))).await.unwrap();
    for cancels in 0..2 {
        assert_eq!(next().await, StateVersion { revision: 1, active: [("1".into(), cancels)].into() });
        open().request_cancel("p", "another").await.unwrap();
        open().request_cancel("p", "1").await.unwrap();
    }
    assert_eq!(next().await.active["1"], 2);
    drop(lease);
    assert_eq!(next().await, StateVersion { revision: 1, ..StateVersion::default() });
}

pub(crate) async fn erasing_drops_all_of_one_project_and_its_revision_still_rises(open: Open<'_>) {
    let state = open();
    let operation = Some(operation("1", OperationStatus::Succeeded));
    let history = vec![History { id: "1".into(), operation, logs: vec![line(0, "a")], ..History::default() }];
    let batch = Batch { data_key: Some("wrapped".into()), history, ..put("a", "1") };
    for project in ["p", "q"] {
        state.lease(project).await.unwrap().commit(batch.clone()).await.unwrap();
    }
    state.lease("p").await.unwrap().erase().await.unwrap();
    assert_eq!(state.load("p").await.unwrap(), Snapshot { revision: 2, ..Snapshot::default() });
    assert_eq!(state.projects().await.unwrap(), ["q"]);
    for (project, count) in [("p", 0), ("q", 1)] {
        assert_eq!(state.operations(project, 5, None).await.unwrap().operations.len(), count);
        assert_eq!(state.logs(project, "1", None, 0, 5).await.unwrap().len(), count);
    }
}

pub(crate) async fn replacing_leaves_nothing_of_what_was_there(open: Open<'_>) {
    let state = open();
    let lease = state.lease("p").await.unwrap();
    let ended = |id: &str| record(operation(id, OperationStatus::Succeeded)).history.remove(0);
    lease.commit(Batch { data_key: Some("old".into()), history: vec![ended("1")], ..put("a", "1") }).await.unwrap();
    let records = Batch { data_key: Some("new".into()), ..put("b", "2") };
    lease.replace(Contents { records, history: vec![ended("2"), ended("3")] }).await.unwrap();

    let snapshot = open().load("p").await.unwrap();
    assert_eq!((snapshot.data_key.as_deref(), snapshot.rows), (Some("new"), [(id("b"), "2".to_owned())].into()));
    assert!(snapshot.revision > 1);
    let history = open().operations("p", 5, None).await.unwrap().operations;
    assert_eq!(history.iter().map(|operation| operation.id.as_str()).collect::<Vec<_>>(), ["3", "2"]);
}

pub(crate) async fn deployments_are_kept_apart_from_rows_and_go_with_their_project(open: Open<'_>) {
    let state = open();
    let kept = async |project: &str, keys: Option<&[String]>| -> Vec<String> {
        open().deployment_rows(project, &id("").kind, keys).await.unwrap().into_values().collect()
    };
    let batch = |rows: &[(&str, Option<&str>)]| Batch {
        deployments: rows.iter().map(|(key, body)| (id(key), body.map(str::to_owned))).collect(),
        ..Batch::default()
    };
    let lease = state.lease("p").await.unwrap();
    lease.commit(batch(&[("a", Some("1")), ("b", Some("2")), ("c", Some("3"))])).await.unwrap();
    lease.commit(batch(&[("a", Some("4")), ("b", None)])).await.unwrap();
    state.lease("q").await.unwrap().commit(batch(&[("a", Some("5"))])).await.unwrap();
    assert_eq!(state.load("p").await.unwrap().rows, BTreeMap::new());
    assert_eq!(kept("p", None).await, ["4", "3"]);
    assert_eq!(kept("p", Some(&[id("c").key])).await.last().map(String::as_str), Some("3"));
    assert_eq!(kept("p", Some(&["absent".to_owned()])).await, [""; 0]);
    assert_eq!(state.deployment_rows("p", "other", None).await.unwrap(), BTreeMap::new());

    lease.replace(Contents { records: batch(&[("d", Some("6"))]), history: Vec::new() }).await.unwrap();
    assert_eq!(kept("p", None).await, ["6"]);
    lease.erase().await.unwrap();
    assert_eq!((kept("p", None).await, kept("q", None).await), (vec![], vec!["5".to_owned()]));
}

pub(crate) async fn an_operation_keeps_the_units_that_it_skipped(open: Open<'_>) {
    let ended = |id: &str, changed: usize| {
        let run = |at| UnitRun {
            outcome: Some(if at == changed { Outcome::Changed } else { Outcome::Unchanged }),
            ..UnitRun::default()
        };
        let units = (0..50).map(|at| (format!("u{at}").into(), run(at))).collect();
        Operation { units, ..operation(id, OperationStatus::Succeeded) }
    };
    let state = open();
    let lease = state.lease("p").await.unwrap();
    let history = vec![record(ended("1", 1)).history.remove(0)];
    lease.replace(Contents { records: Batch::default(), history }).await.unwrap();
    lease.commit(record(ended("2", 2))).await.unwrap();
    assert_eq!(state.operations("p", 5, None).await.unwrap().operations, [ended("2", 2), ended("1", 1)]);
    assert_eq!(state.runs("p", "u1", 5, None).await.unwrap().operations, [ended("1", 1)]);
    assert_eq!(state.operation("p", "2").await.unwrap(), Some(ended("2", 2)));
    assert_eq!(state.deployment_rows("p", "units", None).await.unwrap().len(), 1);
}
