//! Blueprints as YAML texts in PostgreSQL.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use sqlx::{Postgres, postgres::PgArguments, query::Query};
use wirebay_library::{Blueprint, Digest, is_id, nearest};

use super::{Database, notify};
use crate::{
    Error, ErrorCode,
    adapters::yaml::edit as yaml_edit,
    model::BlueprintText,
    ports::project::{BlueprintChange, ChangedBlueprint, EMPTY, InstanceEdit, ProjectBackend, bad_name, broken},
    util::files::blocking,
};

pub(crate) struct PostgresProjects {
    database: Arc<Database>,
    /// Each project has its own lock, so that readers wait for one parse and hold up no other project.
    cache: Mutex<HashMap<String, Slot>>,
}

type Slot = Arc<tokio::sync::Mutex<Option<Parsed>>>;

#[derive(Clone)]
struct Parsed {
    /// The row's version. `None` after a write of our own, until the row is read.
    version: Option<String>,
    text: Arc<str>,
    blueprint: Result<Arc<Blueprint>, Error>,
}

fn topic(project: &str) -> String {
    format!("blueprint {project}")
}

fn stale(project: &str) -> Error {
    Error::new(ErrorCode::StaleEdit, format!("the blueprint of {project} has changed since it was read"))
}

impl PostgresProjects {
    pub(crate) fn new(database: Arc<Database>) -> PostgresProjects {
        PostgresProjects { database, cache: Mutex::default() }
    }

    async fn not_found(&self, project: &str) -> Error {
        self.cache.lock().remove(project);
        let names = self.list().await.unwrap_or_default();
        let hint = nearest(project, names.iter().map(String::as_str));
        Error::new(ErrorCode::NotFound, format!("there is no project `{project}` in PostgreSQL{hint}"))
    }

    fn slot(&self, project: &str) -> Slot {
        self.cache.lock().entry(project.to_owned()).or_default().clone()
    }

    /// Fetches and parses only what differs from the last time.
    async fn read(&self, project: &str) -> Result<Parsed, Error> {
        if !is_id(project) {
            return Err(self.not_found(project).await);
        }
        let slot = self.slot(project);
        // Not held over the query, or readers would queue behind a database that does not answer.
        let known = slot.lock().await.clone();
        let row: Option<(String, Option<String>)> = sqlx::query_as(
            "SELECT version::text, CASE WHEN version::text IS DISTINCT FROM $2 THEN body END
             FROM wirebay_blueprints WHERE project = $1",
        )
        .bind(project)
        .bind(known.as_ref().and_then(|known| known.version.as_deref()))
        .fetch_optional(self.database.pool().await?)
        .await
        .map_err(|error| self.database.failure(&format!("read the blueprint of {project}"), &error))?;
        let (version, text): (_, Arc<str>) = match (row, known) {
            (Some((version, Some(text))), _) => (Some(version), text.into()),
            (Some(_), Some(known)) => return Ok(known),
            _ => return Err(self.not_found(project).await),
        };
        let mut slot = slot.lock().await;
        let blueprint = match slot.as_ref().filter(|parsed| parsed.text == text) {
            Some(parsed) => parsed.blueprint.clone(),
            None => {
                let (file, text) = (format!("projects/{project}.yaml"), text.clone());
                blocking(move || Blueprint::parse(&file, text.as_bytes()).map(Arc::new).map_err(broken)).await
            }
        };
        Ok(slot.insert(Parsed { version, text, blueprint }).clone())
    }

    /// Tells watchers, and returns true, if the statement changed a row.
    async fn write(&self, project: &str, statement: Query<'_, Postgres, PgArguments>) -> Result<bool, Error> {
        let pool = self.database.pool().await?;
        let write = async {
            let mut transaction = pool.begin().await?;
            sqlx::query(SET_IDLE_TIMEOUT).execute(&mut *transaction).await?;
            let changed = statement.execute(&mut *transaction).await?.rows_affected() > 0;
            if changed {
                notify(&mut transaction, &topic(project), "").await?;
            }
            transaction.commit().await.map(|()| changed)
        };
        write.await.map_err(|error| self.database.failure(&format!("write the blueprint of {project}"), &error))
    }

    async fn insert(&self, project: &str, text: &str) -> Result<bool, Error> {
        if !is_id(project) {
            return Err(bad_name(project));
        }
        let insert = "INSERT INTO wirebay_blueprints (project, body) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.write(project, sqlx::query(insert).bind(project).bind(text)).await
    }

    async fn swap(&self, project: &str, old: &Parsed, text: &str) -> Result<(), Error> {
        let update =
            "UPDATE wirebay_blueprints SET body = $3, version = DEFAULT WHERE project = $1 AND version::text = $2";
        let swapped = self.write(project, sqlx::query(update).bind(project).bind(&old.version).bind(text)).await?;
        if swapped { Ok(()) } else { Err(stale(project)) }
    }
}

/// A server that freezes within a write must not keep the row from the others.
const SET_IDLE_TIMEOUT: &str = "SET LOCAL idle_in_transaction_session_timeout = '10s'";

#[async_trait]
impl ProjectBackend for PostgresProjects {
    async fn list(&self) -> Result<Vec<String>, Error> {
        let names = sqlx::query_scalar("SELECT project FROM wirebay_blueprints ORDER BY project");
        let names = names.fetch_all(self.database.pool().await?).await;
        names.map_err(|error| self.database.failure("list the projects", &error))
    }

    async fn create(&self, project: &str) -> Result<bool, Error> {
        self.insert(project, EMPTY).await
    }

    async fn remove(&self, project: &str) -> Result<(), Error> {
        let delete = sqlx::query("DELETE FROM wirebay_blueprints WHERE project = $1").bind(project);
        if !is_id(project) || !self.write(project, delete).await? {
            return Err(self.not_found(project).await);
        }
        self.cache.lock().remove(project);
        Ok(())
    }

    async fn blueprint(&self, project: &str) -> Result<Arc<Blueprint>, Error> {
        self.read(project).await?.blueprint
    }

    async fn edit(&self, project: &str, revision: &Digest, edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error> {
        Ok(self.change(project, revision, edits.into()).await?.blueprint)
    }

    async fn change(
        &self,
        project: &str,
        revision: &Digest,
        change: BlueprintChange,
    ) -> Result<ChangedBlueprint, Error> {
        let parsed = self.read(project).await?;
        let old = parsed.blueprint.clone()?;
        if old.revision != *revision {
            return Err(stale(project));
        }
        let (text, before) = (parsed.text.clone(), old.clone());
        let written = blocking(move || yaml_edit::apply(text.as_bytes(), &before, &change)).await?;
        let Some((new, edited)) = written else { return Ok(old.into()) };
        let (new, text) = (Arc::new(new), Arc::from(String::from_utf8_lossy(&edited)));
        self.swap(project, &parsed, &text).await?;
        *self.slot(project).lock().await = Some(Parsed { version: None, text, blueprint: Ok(new.clone()) });
        Ok(ChangedBlueprint { files: Some([parsed.text.as_bytes().to_vec(), edited].map(Arc::new)), ..new.into() })
    }

    async fn text(&self, project: &str) -> Result<BlueprintText, Error> {
        Ok(BlueprintText::new(&self.read(project).await?.text))
    }

    async fn replace(&self, project: &str, revision: Option<&str>, text: &str) -> Result<BlueprintText, Error> {
        match revision {
            None if self.insert(project, text).await? => {}
            None => return Err(stale(project)),
            Some(revision) => match self.read(project).await? {
                old if Digest::of(&*old.text).as_str() == revision => self.swap(project, &old, text).await?,
                _ => return Err(stale(project)),
            },
        }
        Ok(BlueprintText::new(text))
    }

    fn release(&self, project: &str) {
        self.cache.lock().remove(project);
    }

    fn watch(&self, project: &str) -> BoxStream<'static, ()> {
        self.database.subscribe(&topic(project)).map(drop).boxed()
    }
}
