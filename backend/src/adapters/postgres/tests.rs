use futures::StreamExt;

use super::*;
use crate::test_servers::Postgres;

#[tokio::test(flavor = "multi_thread")]
async fn servers_migrate_once_hear_each_other_across_a_restart_and_refuse_a_newer_schema() {
    let server = Postgres::start();
    let url = server.database();
    let open = || Database::new(&url.as_str().into()).unwrap();
    let (one, other) = (open(), open());
    let mut notifications = other.subscribe("topic");
    let (pool, _) = tokio::try_join!(one.pool(), other.pool()).unwrap();
    assert_eq!(notifications.next().await, Some(Notification::Gap));
    for _ in 0..2 {
        assert_eq!(notifications.next().await, Some(Notification::Gap));
        for topic in ["topical", "topic"] {
            notify(&mut pool.acquire().await.unwrap(), topic, topic).await.unwrap();
        }
        assert_eq!(notifications.next().await, Some(Notification::Payload("topic".into())));
        server.restart();
    }
    server.sql_in(&url, "insert into wirebay_schema values (1000)");
    assert!(open().pool().await.unwrap_err().message.contains("newer version"));
    let refused = Database::new(&url.replace("db-password", "hunter2").into()).unwrap().pool().await.err().unwrap();
    assert!(refused.message.contains("password authentication failed") && !refused.message.contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_and_news_leave_the_connections_that_a_failover_has_made_read_only() {
    let server = Postgres::start();
    let url = server.database();
    let database = Database::new(&url.as_str().into()).unwrap();
    let mut notifications = database.subscribe("topic");
    assert_eq!(
        [notifications.next().await, notifications.next().await],
        [Some(Notification::Gap), Some(Notification::Gap)]
    );
    let write = || sqlx::query_as::<_, ()>("DELETE FROM wirebay_holds");
    futures::future::try_join_all((0..4).map(|_| database.fetch_once("write", write()))).await.unwrap();
    database.fetch_urgently(write(), CONNECT_TIMEOUT).await.unwrap();

    server.demote();
    let refused = database.fetch_once("write", write()).await.unwrap_err();
    assert!(refused.message.contains("read-only transaction"), "{refused}");
    let promote = || {
        server.promote(&url);
        true
    };
    database.fetch_while("write", write, promote).await.unwrap();
    for _ in 0..4 {
        database.fetch_once("write", write()).await.unwrap();
    }
    database.fetch_urgently(write(), CONNECT_TIMEOUT).await.unwrap();
    assert_eq!(tokio::time::timeout(Duration::from_secs(60), notifications.next()).await, Ok(Some(Notification::Gap)));
}
