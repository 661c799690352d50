//! The queries. Each is one statement or one transaction, so it sees one moment.

use std::collections::BTreeMap;

use sqlx::{Connection, SqliteConnection, query_as, query_scalar};

use crate::{
    backends::state::{Pulse, RowId, Snapshot},
    wire::{LogLine, Operation, OperationPage},
};

pub(super) async fn projects(db: &mut SqliteConnection) -> sqlx::Result<Vec<String>> {
    let sql =
        "SELECT name FROM projects AS p WHERE EXISTS (SELECT 1 FROM records WHERE project = p.name) ORDER BY name";
    query_scalar(sql).fetch_all(db).await
}

pub(super) async fn data_keys(db: &mut SqliteConnection) -> sqlx::Result<BTreeMap<String, String>> {
    let keys = query_as("SELECT name, data_key FROM projects WHERE data_key IS NOT NULL").fetch_all(db).await?;
    Ok(keys.into_iter().collect())
}

pub(super) async fn commits(db: &mut SqliteConnection) -> sqlx::Result<i64> {
    query_scalar("SELECT coalesce(sum(revision), 0) FROM projects").fetch_one(db).await
}

pub(super) async fn snapshot(db: &mut SqliteConnection, project: &str) -> sqlx::Result<Snapshot> {
    let mut moment = db.begin().await?;
    let sql = "SELECT revision, data_key FROM projects WHERE name = ?";
    let (revision, data_key) = query_as(sql).bind(project).fetch_optional(&mut *moment).await?.unwrap_or_default();
    let sql = "SELECT kind, key, name, body FROM records WHERE project = ? ORDER BY kind, key, name";
    let rows = query_as(sql).bind(project).fetch_all(&mut *moment).await?;
    moment.commit().await?;
    let rows = rows.into_iter().map(|(kind, key, name, body)| (RowId { kind, key, name }, body)).collect();
    Ok(Snapshot { revision, data_key, rows })
}

/// As recorded: the holder of the running operation may have gone.
pub(super) async fn pulse(db: &mut SqliteConnection, project: &str) -> sqlx::Result<Pulse> {
    let sql = "SELECT revision, id, coalesce(cancels, 0) FROM projects
               LEFT JOIN operations ON project = name AND status = 'running' WHERE name = ?";
    let (revision, running, cancels) = query_as(sql).bind(project).fetch_optional(db).await?.unwrap_or_default();
    Ok(Pulse { revision, running, cancels })
}

macro_rules! select_operations {
    ($filter:literal) => {
        concat!(
            "SELECT json_set(body, '$.status', status, '$.units', json((
                SELECT json_group_object(u.key, json(u.body)) FROM operation_units AS u
                WHERE u.project = o.project AND u.operation = o.id
             ))) FROM operations AS o ",
            $filter
        )
    };
}

pub(super) async fn operation(db: &mut SqliteConnection, project: &str, id: &str) -> sqlx::Result<Option<Operation>> {
    let sql = select_operations!("WHERE project = ? AND id = ?");
    query_scalar(sql).bind(project).bind(id).fetch_optional(db).await?.map(parse).transpose()
}

/// `None` if `before` names no operation.
pub(super) async fn operations(
    db: &mut SqliteConnection,
    project: &str,
    limit: u32,
    before: Option<&str>,
) -> sqlx::Result<Option<OperationPage>> {
    let end = match before {
        Some(id) => {
            let sql = "SELECT seq FROM operations WHERE project = ? AND id = ?";
            query_scalar(sql).bind(project).bind(id).fetch_optional(&mut *db).await?
        }
        None => Some(i64::MAX),
    };
    let Some(end) = end else { return Ok(None) };
    let sql = select_operations!("WHERE project = ? AND seq < ? ORDER BY seq DESC LIMIT ? + 1");
    let found: Vec<String> = query_scalar(sql).bind(project).bind(end).bind(limit).fetch_all(db).await?;
    let more = found.len() > limit as usize;
    let operations = found.into_iter().take(limit as usize).map(parse).collect::<sqlx::Result<Vec<_>>>()?;
    let next = operations.last().filter(|_| more).map(|last| last.id.clone());
    Ok(Some(OperationPage { operations, next }))
}

fn parse(json: String) -> sqlx::Result<Operation> {
    serde_json::from_str(&json).map_err(sqlx::Error::decode)
}

pub(super) async fn logs(
    db: &mut SqliteConnection,
    project: &str,
    id: &str,
    key: Option<&str>,
    offset: u64,
    limit: u32,
) -> sqlx::Result<Vec<LogLine>> {
    // `/` is the character after `.`.
    let sql = "SELECT line, time, key, resource, text FROM logs WHERE project = ?1 AND operation = ?2 AND line >= ?3
               AND (?4 IS NULL OR key = ?4 OR (key > ?4 || '.' AND key < ?4 || '/')) ORDER BY line LIMIT ?5";
    let offset = i64::try_from(offset).unwrap_or(i64::MAX);
    let rows: Vec<(u64, String, String, Option<String>, String)> =
        query_as(sql).bind(project).bind(id).bind(offset).bind(key).bind(limit).fetch_all(db).await?;
    rows.into_iter()
        .map(|(offset, time, key, resource, text)| {
            Ok(LogLine { offset, time: time.parse().map_err(sqlx::Error::decode)?, key: key.into(), resource, text })
        })
        .collect()
}
