//! The queries. Each is one statement or one transaction, so it sees one moment.

use std::collections::BTreeMap;

use sqlx::{Connection, SqliteConnection, query_as, query_scalar};

use super::database::{FIRST_WITH_DEPLOYMENTS, FIRST_WITH_RUNS, schema_version};
use crate::{
    model::{LogLine, Operation, OperationPage},
    ports::state::{RowId, Snapshot, StateVersion},
};

pub(super) async fn projects(db: &mut SqliteConnection) -> sqlx::Result<Vec<String>> {
    let sql =
        "SELECT name FROM projects AS p WHERE EXISTS (SELECT 1 FROM records WHERE project = p.name) ORDER BY name";
    query_scalar(sql).fetch_all(db).await
}

pub(super) async fn projects_with(db: &mut SqliteConnection, row: &RowId) -> sqlx::Result<Vec<String>> {
    let sql = "SELECT p.name FROM projects AS p WHERE EXISTS (
                   SELECT 1 FROM records AS r WHERE r.project = p.name AND r.kind = ? AND r.key = ? AND r.name = ?
               ) ORDER BY p.name";
    query_scalar(sql).bind(&row.kind).bind(&row.key).bind(&row.name).fetch_all(db).await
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

pub(super) async fn deployment_rows(
    db: &mut SqliteConnection,
    project: &str,
    kind: &str,
    keys: Option<&[String]>,
) -> sqlx::Result<BTreeMap<RowId, String>> {
    // An older file that cannot be migrated, as on a full disk, has no such table.
    if schema_version(db).await? < FIRST_WITH_DEPLOYMENTS {
        return Ok(BTreeMap::new());
    }
    let all = "SELECT key, name, body FROM deployments WHERE project = ? AND kind = ?";
    let some = "SELECT key, name, body FROM deployments
                WHERE project = ? AND kind = ? AND key IN (SELECT value FROM json_each(?))";
    let select = |sql: &'static str| query_as::<_, (String, String, String)>(sql).bind(project).bind(kind);
    let query = keys.map_or_else(|| select(all), |keys| select(some).bind(serde_json::json!(keys).to_string()));
    let rows = query.fetch_all(db).await?;
    Ok(rows.into_iter().map(|(key, name, body)| (RowId { kind: kind.to_owned(), key, name }, body)).collect())
}

/// As recorded: the holder of the active operations may have gone.
pub(super) async fn version(db: &mut SqliteConnection, project: &str) -> sqlx::Result<StateVersion> {
    let sql = "SELECT revision, id, coalesce(cancels, 0) FROM projects
               LEFT JOIN operations ON project = name AND status = 'running' WHERE name = ?";
    let rows: Vec<(u64, Option<String>, u32)> = query_as(sql).bind(project).fetch_all(db).await?;
    let revision = rows.first().map_or(0, |row| row.0);
    Ok(StateVersion {
        revision,
        active: rows.into_iter().filter_map(|(_, id, cancels)| Some((id?, cancels))).collect(),
    })
}

macro_rules! select_operations {
    ($($filter:expr),+) => {
        concat!(
            "SELECT json_set(body, '$.status', iif(status = 'running', body ->> 'status', status), '$.units', json((
                SELECT json_group_object(u.key, json(u.body)) FROM operation_units AS u
                WHERE u.project = o.project AND u.operation = o.id
             ))) FROM operations AS o ",
            $($filter),+
        )
    };
}

/// Whether the operation `o` is a run of the unit `u`.
macro_rules! is_run {
    () => {
        "(u.ran AND (o.body ->> 'type' != 'refresh' OR u.body ->> 'outcome' = 'failed'))"
    };
}

/// A run that outlasts the retention while it is its unit's last. An action says nothing of how the unit was deployed.
macro_rules! is_kept_run {
    () => {
        concat!("o.body ->> 'type' != 'action' AND ", is_run!())
    };
}

pub(super) async fn operation(db: &mut SqliteConnection, project: &str, id: &str) -> sqlx::Result<Option<Operation>> {
    let sql = select_operations!("WHERE project = ? AND id = ?");
    query_scalar(sql).bind(project).bind(id).fetch_optional(db).await?.map(parse).transpose()
}

/// With `key`, only its runs. `None` if `before` names no operation.
pub(super) async fn operations(
    db: &mut SqliteConnection,
    project: &str,
    key: Option<&str>,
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
    // An older file that cannot be migrated, as on a full disk, does not say which units ran.
    let key = if key.is_some() && schema_version(db).await? < FIRST_WITH_RUNS { None } else { key };
    let all = select_operations!("WHERE project = ?1 AND seq < ?2 ORDER BY seq DESC LIMIT ?3 + 1");
    // The range of keys lets the index find them. `/` is the character after `.`.
    let runs = select_operations!(
        "WHERE project = ?1 AND seq < ?2 AND EXISTS (
            SELECT 1 FROM operation_units AS u WHERE u.project = ?1 AND u.operation = o.id
            AND u.key >= ?4 AND u.key < ?4 || '/' AND (u.key = ?4 OR u.key > ?4 || '.')
            AND (o.status = 'running' AND u.body ->> 'outcome' IS NULL OR ",
        is_run!(),
        ")) ORDER BY seq DESC LIMIT ?3 + 1"
    );
    let select = |sql: &'static str| query_scalar(sql).bind(project).bind(end).bind(limit);
    let found: Vec<String> = key.map_or_else(|| select(all), |key| select(runs).bind(key)).fetch_all(db).await?;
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

/// Each project and operation that has logs to drop, with the keys of their units as a JSON list.
pub(super) async fn expired_logs(
    db: &mut SqliteConnection,
    before: jiff::Timestamp,
) -> sqlx::Result<Vec<(String, String, String)>> {
    let sql = concat!(
        "WITH old AS MATERIALIZED (
            SELECT DISTINCT o.project, o.id, o.seq, l.key
            FROM operations AS o CROSS JOIN logs AS l ON l.project = o.project AND l.operation = o.id
            WHERE o.status != 'running'
            AND julianday(coalesce(o.body ->> 'finishedAt', o.body ->> 'startedAt')) < julianday(?)
        ) SELECT project, id, json_group_array(key) FROM old WHERE NOT EXISTS (
            SELECT 1 FROM records AS r WHERE r.project = old.project AND r.kind = 'unit' AND r.key = old.key
        ) OR seq IS NOT (
            SELECT max(o.seq) FROM operation_units AS u INDEXED BY operation_units_runs
            CROSS JOIN operations AS o ON o.project = u.project AND o.id = u.operation
            WHERE u.project = old.project AND u.key = old.key AND ",
        is_kept_run!(),
        ") GROUP BY project, id"
    );
    query_as(sql).bind(before.to_string()).fetch_all(db).await
}

pub(super) async fn old_operations(
    db: &mut SqliteConnection,
    project: &str,
    before: jiff::Timestamp,
    launched_by: Option<&str>,
) -> sqlx::Result<Vec<Operation>> {
    let sql = concat!(
        "SELECT body FROM operations WHERE project = ?1 AND status != 'running'
         AND (?3 IS NULL OR body ->> 'launchedBy' = ?3)
         AND julianday(coalesce(body ->> 'finishedAt', body ->> 'startedAt')) < julianday(?2)
         AND seq NOT IN (
            SELECT max(o.seq) FROM operation_units AS u INDEXED BY operation_units_runs
            CROSS JOIN operations AS o ON o.project = u.project AND o.id = u.operation
            WHERE u.project = ?1 AND EXISTS (
                SELECT 1 FROM records AS r WHERE r.project = ?1 AND r.kind = 'unit' AND r.key = u.key
            ) AND ",
        is_kept_run!(),
        " GROUP BY u.key) ORDER BY seq DESC"
    );
    let bodies: Vec<String> =
        query_scalar(sql).bind(project).bind(before.to_string()).bind(launched_by).fetch_all(db).await?;
    bodies.into_iter().map(parse).collect()
}
