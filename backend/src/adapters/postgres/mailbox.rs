//! Encrypted messages from one server to another, for what is too long for a notification or holds secrets.

#![expect(deprecated, reason = "the key is also the address, and a post-quantum one is too long for that")]

use std::sync::Arc;

use age::x25519::{Identity, Recipient};
use futures::{StreamExt, stream::BoxStream};

use super::{Database, notify};
use crate::{Error, ErrorCode};

/// A process's key, which is never stored. So the database, its log and its backups hold nothing readable.
pub(super) struct Mailbox {
    identity: Identity,
    address: String,
}

impl Mailbox {
    pub(super) fn new() -> Mailbox {
        let identity = Identity::generate();
        Mailbox { address: identity.to_public().to_string(), identity }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Message {
    pub from: String,
    pub body: Vec<u8>,
}

impl Database {
    /// Names this process among those on the database.
    pub(crate) fn address(&self) -> &str {
        &self.mailbox.address
    }

    /// Messages that are sent one after another arrive in that order, each at most once. One is lost if the database
    /// crashes, or if nobody takes it within five minutes.
    pub(crate) async fn send(&self, to: &str, topic: &str, body: &[u8]) -> Result<(), Error> {
        let sealed = to.parse::<Recipient>().ok().and_then(|recipient| age::encrypt(&recipient, body).ok());
        let sealed = sealed.ok_or_else(|| Error::new(ErrorCode::Invalid, format!("{to} is no server's address")))?;
        let pool = self.pool().await?;
        let sent = async {
            let mut transaction = pool.begin().await?;
            let insert = "WITH stale AS (DELETE FROM wirebay_post WHERE id IN (SELECT id FROM wirebay_post \
                WHERE sent < now() - interval '5 minutes' FOR UPDATE SKIP LOCKED)) \
                INSERT INTO wirebay_post (recipient, topic, sender, body) VALUES ($1, $2, $3, $4)";
            let insert = sqlx::query(insert).bind(to).bind(topic).bind(self.address()).bind(sealed);
            insert.execute(&mut *transaction).await?;
            notify(&mut transaction, &format!("{to}/{topic}"), "").await?;
            transaction.commit().await
        };
        sent.await.map_err(|error| self.failure("reach another server", &error))
    }

    /// Never ends. A topic has one reader in a process.
    pub(crate) fn messages(self: &Arc<Self>, topic: &str) -> BoxStream<'static, Message> {
        let (database, topic) = (self.clone(), topic.to_owned());
        let mut notifications =
            self.subscribe(&format!("{}/{topic}", self.address())).ready_chunks(usize::from(u16::MAX));
        Box::pin(async_stream::stream! {
            while notifications.next().await.is_some() {
                for (from, sealed) in database.take(&topic).await.unwrap_or_default() {
                    if let Ok(body) = age::decrypt(&database.mailbox.identity, &sealed) {
                        yield Message { from, body };
                    }
                }
            }
        })
    }

    async fn take(&self, topic: &str) -> Option<Vec<(String, Vec<u8>)>> {
        let take = "WITH taken AS (DELETE FROM wirebay_post WHERE recipient = $1 AND topic = $2 RETURNING *) \
            SELECT sender, body FROM taken ORDER BY id";
        sqlx::query_as(take).bind(self.address()).bind(topic).fetch_all(self.pool().await.ok()?).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_servers::Postgres;

    #[tokio::test(flavor = "multi_thread")]
    async fn letters_wait_for_their_reader_sealed_and_arrive_in_order() {
        let url = Postgres::shared().database();
        let open = || Database::new(&url.as_str().into()).unwrap();
        let (one, other) = (open(), open());
        one.send(other.address(), "topic", b"hunter2").await.unwrap();
        let readable = "SELECT count(*) FROM wirebay_post WHERE position('hunter2' IN body) > 0";
        assert_eq!(sqlx::query_scalar::<_, i64>(readable).fetch_one(one.pool().await.unwrap()).await.unwrap(), 0);

        let mut messages = other.messages("topic");
        assert_eq!(messages.next().await, Some(Message { from: one.address().into(), body: b"hunter2".into() }));
        one.send(other.address(), "another", b"elsewhere").await.unwrap();
        for body in [b"a", b"b"] {
            one.send(other.address(), "topic", body).await.unwrap();
        }
        for body in [b"a", b"b"] {
            assert_eq!(messages.next().await.unwrap().body, body);
        }
    }
}
