//! What servers tell each other, by LISTEN and NOTIFY on one channel.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::stream::BoxStream;
use sqlx::{
    PgConnection,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};
use tokio::{sync::broadcast, task::JoinSet, time::timeout};

use super::{CONNECT_TIMEOUT, Database, connection::is_writable};

const CHANNEL: &str = "wirebay";
const BACKLOG: usize = 1024;
const RETRY: Duration = Duration::from_millis(250);
/// A connection that a firewall has dropped stays silent, and so does one to a former primary. One that has been quiet for
/// this long is tried.
const IDLE_PROBE_AFTER: Duration = Duration::from_secs(if cfg!(test) { 2 } else { 15 });

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Notification {
    Payload(Arc<str>),
    /// Listening has begun, or begun again: anything may have changed before.
    Gap,
}

pub(super) struct Listener {
    options: PgConnectOptions,
    heard: broadcast::Sender<Option<Arc<str>>>,
    task: OnceLock<JoinSet<()>>,
}

impl Listener {
    pub(super) fn new(options: PgConnectOptions) -> Listener {
        Listener { options, heard: broadcast::Sender::new(BACKLOG), task: OnceLock::new() }
    }
}

/// Tells every subscriber of `topic`, on this server too, once the connection's transaction commits. A topic has no line
/// break, and the two together stay under 8,000 bytes.
pub(crate) async fn notify(connection: &mut PgConnection, topic: &str, text: &str) -> sqlx::Result<()> {
    let query = sqlx::query("SELECT pg_notify($1, $2)").bind(CHANNEL).bind(format!("{topic}\n{text}"));
    query.execute(connection).await.map(drop)
}

impl Database {
    /// The stream starts with [`Notification::Gap`], and never ends.
    pub(crate) fn subscribe(self: &Arc<Self>, topic: &str) -> BoxStream<'static, Notification> {
        let (database, prefix, mut heard) = (self.clone(), format!("{topic}\n"), self.notifications.heard.subscribe());
        Box::pin(async_stream::stream! {
            let notifications = &database.notifications;
            notifications.task.get_or_init(|| JoinSet::from_iter([keep_listening(notifications.options.clone(), notifications.heard.clone())]));
            yield Notification::Gap;
            loop {
                match heard.recv().await {
                    Ok(Some(told)) => if let Some(text) = told.strip_prefix(&prefix) { yield Notification::Payload(text.into()) },
                    Ok(None) | Err(_) => yield Notification::Gap,
                }
            }
        })
    }
}

async fn keep_listening(options: PgConnectOptions, heard: broadcast::Sender<Option<Arc<str>>>) {
    loop {
        if let Err(error) = listen(options.clone(), &heard).await {
            tracing::debug!("cannot listen to PostgreSQL: {error}");
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Ends when the connection does.
async fn listen(options: PgConnectOptions, heard: &broadcast::Sender<Option<Arc<str>>>) -> sqlx::Result<()> {
    let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(CONNECT_TIMEOUT).connect_lazy_with(options);
    let mut listener = PgListener::connect_with(&pool).await?;
    listener.eager_reconnect(false);
    listener.listen(CHANNEL).await?;
    let _ = heard.send(None);
    loop {
        match timeout(IDLE_PROBE_AFTER, listener.try_recv()).await {
            Ok(received) => match received? {
                Some(notification) => drop(heard.send(Some(notification.payload().into()))),
                None => return Ok(()),
            },
            Err(_) => {
                if !timeout(CONNECT_TIMEOUT, is_writable(&mut listener))
                    .await
                    .unwrap_or(Err(sqlx::Error::PoolTimedOut))?
                {
                    return Ok(());
                }
            }
        }
    }
}
