//! Storage for the encrypted documents in PostgreSQL.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use sqlx::{PgConnection, PgExecutor};

use super::{
    layers::{Layer, Layers},
    storage::{Change, Contents, Storage, Writes},
};
use crate::{
    Error,
    adapters::postgres::{Database, notify},
    util::files,
};

/// The lock blocks only writers. The timeout disconnects a server that freezes within a write, so that it does not
/// block the others.
const LOCK: &str = "SET LOCAL idle_in_transaction_session_timeout = '30s';
                    LOCK TABLE wirebay_secrets IN SHARE ROW EXCLUSIVE MODE";

pub(super) struct PostgresStorage(pub Arc<Database>);

fn topic(project: &str) -> String {
    format!("secrets {project}")
}

/// A row has no other layer, since it is never in git.
fn whole(sealed: String) -> Layers {
    [(Layer::Whole, sealed.into_bytes())].into()
}

async fn read_all(executor: impl PgExecutor<'_>) -> sqlx::Result<Contents> {
    let all = "SELECT project, sealed FROM wirebay_secrets UNION ALL SELECT NULL, list FROM wirebay_recipients";
    let mut contents = Contents::default();
    for (project, text) in sqlx::query_as::<_, (Option<String>, String)>(all).fetch_all(executor).await? {
        match project {
            Some(project) => drop(contents.documents.insert(project, whole(text))),
            None => contents.recipients = text,
        }
    }
    Ok(contents)
}

async fn write(connection: &mut PgConnection, writes: Writes) -> sqlx::Result<()> {
    if let Some(list) = writes.recipients {
        let upsert = "INSERT INTO wirebay_recipients (list) VALUES ($1) ON CONFLICT (one) DO UPDATE SET list = $1";
        sqlx::query(upsert).bind(list).execute(&mut *connection).await?;
    }
    for (project, _, sealed) in writes.documents {
        let upsert = "INSERT INTO wirebay_secrets VALUES ($1, $2) ON CONFLICT (project) DO UPDATE SET sealed = $2";
        let statement = match sealed {
            Some(sealed) => sqlx::query(upsert).bind(&project).bind(String::from_utf8_lossy(&sealed).into_owned()),
            None => sqlx::query("DELETE FROM wirebay_secrets WHERE project = $1").bind(&project),
        };
        statement.execute(&mut *connection).await?;
        notify(connection, &topic(&project), "").await?;
    }
    Ok(())
}

#[async_trait]
impl Storage for PostgresStorage {
    fn document_name(&self, project: &str, _: &Layer) -> String {
        format!("the row of {project} in wirebay_secrets")
    }

    fn recipients_name(&self) -> String {
        "the list in wirebay_recipients".to_owned()
    }

    async fn read(&self, project: &str) -> Result<Layers, Error> {
        let select = sqlx::query_scalar("SELECT sealed FROM wirebay_secrets WHERE project = $1").bind(project);
        let sealed = select.fetch_optional(self.0.pool().await?).await;
        let sealed = sealed.map_err(|error| self.0.failure(&format!("read the secrets of {project}"), &error))?;
        Ok(sealed.map(whole).unwrap_or_default())
    }

    async fn contents(&self) -> Result<Contents, Error> {
        read_all(self.0.pool().await?).await.map_err(|error| self.0.failure("read the secrets", &error))
    }

    async fn change(&self, change: Change) -> Result<(), Error> {
        let failed = |error| self.0.failure("write the secrets", &error);
        let mut transaction = self.0.pool().await?.begin().await.map_err(failed)?;
        sqlx::Executor::execute(&mut *transaction, sqlx::raw_sql(LOCK)).await.map_err(failed)?;
        let contents = read_all(&mut *transaction).await.map_err(failed)?;
        let writes = files::blocking(move || change(&contents)).await?;
        write(&mut transaction, writes).await.map_err(failed)?;
        transaction.commit().await.map_err(failed)
    }

    fn watch(&self, project: &str) -> BoxStream<'static, ()> {
        self.0.subscribe(&topic(project)).map(drop).boxed()
    }
}
