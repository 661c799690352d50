//! The queries. Each is one statement, so it sees one moment.

use std::{collections::BTreeMap, time::Duration};

use serde::de::DeserializeOwned;
use sqlx::query_as;

use super::{PostgresState, text};
use crate::{
    Error, ErrorCode,
    adapters::unit_lists,
    model::{LogLine, Operation, OperationPage, OperationStatus},
    ports::state::{RowId, Snapshot, StateVersion},
};

/// An operation's body, its status as a JSON string, and its units as a JSON object.
type OperationRow = (String, String, String);

macro_rules! select_operations {
    ($($filter:expr),+) => {
        concat!(
            "SELECT body,
                to_json(CASE WHEN status <> 'running' OR EXISTS (
                    SELECT FROM wirebay_holds WHERE project = o.project AND expires > statement_timestamp()
                ) THEN status ELSE 'interrupted' END)::text,
                (SELECT concat('{', string_agg(to_json(key)::text || ':' || body, ','), '}')
                 FROM wirebay_operation_units WHERE project = o.project AND operation = o.id)
             FROM wirebay_operations AS o ",
            $($filter),+
        )
    };
}

/// Whether the operation `o` is a run of the unit `u`.
macro_rules! is_run {
    () => {
        r#"(u.ran AND (o.body !~ '"type":"refresh"' OR u.body ~ '"outcome":"failed"'))"#
    };
}
pub(super) use is_run;

/// A run that outlasts the retention while it is its unit's last. An action says nothing of how the unit was deployed.
macro_rules! is_kept_run {
    () => {
        concat!(r#"o.body !~ '"type":"action"' AND "#, $crate::adapters::postgres::state::read::is_run!())
    };
}
pub(super) use is_kept_run;

fn reading(project: &str) -> String {
    format!("read the state of {project}")
}

fn damaged(project: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, format!("the state of {project} in PostgreSQL is damaged: {cause}"))
}

pub(super) fn parse<T: DeserializeOwned>(project: &str, json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|error| damaged(project, error))
}

fn operation_of(project: &str, (body, status, units): OperationRow) -> Result<Operation, Error> {
    let (status, body): (OperationStatus, Operation) = (parse(project, &status)?, parse(project, &body)?);
    Ok(Operation {
        status: if status.is_active() { body.status } else { status },
        units: parse(project, &units)?,
        ..body
    })
}

impl PostgresState {
    pub(super) async fn read_snapshot(&self, project: &str) -> Result<Snapshot, Error> {
        let sql = "SELECT revision, data_key, NULL::bytea FROM wirebay_states WHERE project = $1
                   UNION ALL SELECT NULL, place, body FROM wirebay_records WHERE project = $1";
        type Row = (Option<i64>, Option<String>, Option<Vec<u8>>);
        let rows: Vec<Row> = self.database.fetch(&reading(project), || query_as(sql).bind(text(project))).await?;
        let mut snapshot = Snapshot::default();
        for row in rows {
            match row {
                (Some(revision), key, _) => (snapshot.revision, snapshot.data_key) = (revision.cast_unsigned(), key),
                (None, place, body) => {
                    let (kind, key, name) = parse(project, &place.unwrap_or_default())?;
                    let body = String::from_utf8(body.unwrap_or_default()).map_err(|error| damaged(project, error))?;
                    snapshot.rows.insert(RowId { kind, key, name }, body);
                }
            }
        }
        Ok(snapshot)
    }

    pub(super) async fn read_deployment_rows(
        &self,
        project: &str,
        kind: &str,
        keys: Option<&[String]>,
    ) -> Result<BTreeMap<RowId, String>, Error> {
        let all = "SELECT key, name, body FROM wirebay_deployments WHERE project = $1 AND kind = $2";
        let some =
            "SELECT key, name, body FROM wirebay_deployments WHERE project = $1 AND kind = $2 AND key = ANY ($3)";
        let of_kind = |sql: &'static str| query_as(sql).bind(text(project)).bind(text(kind));
        let select = || match keys {
            Some(keys) => of_kind(some).bind(Vec::from_iter(keys.iter().map(|key| text(key)))),
            None => of_kind(all),
        };
        let rows: Vec<(String, String, String)> = self.database.fetch(&reading(project), select).await?;
        Ok(rows.into_iter().map(|(key, name, body)| (RowId { kind: kind.to_owned(), key, name }, body)).collect())
    }

    /// Also gives the time that the lease of active operations has left.
    pub(super) async fn read_version(&self, project: &str) -> Result<(StateVersion, Option<Duration>), Error> {
        let sql =
            "SELECT revision, o.id, coalesce(cancels, 0), extract(epoch FROM expires - statement_timestamp())::float8
                   FROM wirebay_states AS s JOIN wirebay_holds AS h ON h.project = s.project
                   LEFT JOIN wirebay_operations AS o
                   ON o.project = s.project AND status = 'running' AND expires > statement_timestamp()
                   WHERE s.project = $1";
        let rows: Vec<(i64, Option<String>, i32, f64)> =
            self.database.fetch(&reading(project), || query_as(sql).bind(text(project))).await?;
        let (revision, left) = rows.first().map(|row| (row.0.cast_unsigned(), row.3)).unwrap_or_default();
        let active = rows.into_iter().filter_map(|(_, id, cancels, _)| Some((id?, cancels.cast_unsigned())));
        let version = StateVersion { revision, active: active.collect() };
        let left = Duration::try_from_secs_f64(left).ok().filter(|_| !version.active.is_empty());
        Ok((version, left))
    }

    pub(super) async fn read_operation(&self, project: &str, id: &str) -> Result<Option<Operation>, Error> {
        let select =
            || query_as(select_operations!("WHERE project = $1 AND id = $2")).bind(text(project)).bind(text(id));
        self.database.fetch(&reading(project), select).await?.pop().map(|row| operation_of(project, row)).transpose()
    }

    /// With `key`, only its runs.
    pub(super) async fn read_page(
        &self,
        project: &str,
        key: Option<&str>,
        limit: u32,
        before: Option<&str>,
    ) -> Result<OperationPage, Error> {
        let mut end = i64::MAX;
        if let Some(id) = before {
            let sql = "SELECT seq FROM wirebay_operations WHERE project = $1 AND id = $2";
            let select = || query_as::<_, (i64,)>(sql).bind(text(project)).bind(text(id));
            let unknown = || Error::new(ErrorCode::NotFound, format!("project {project} has no operation {id:?}"));
            end = self.database.fetch(&reading(project), select).await?.pop().ok_or_else(unknown)?.0;
        }
        let sql = select_operations!(
            "WHERE project = $1 AND seq < $2 AND ($4::text IS NULL OR id IN (
                SELECT operation FROM wirebay_operation_units AS u
                JOIN wirebay_operations AS o ON o.project = u.project AND o.id = u.operation
                WHERE u.project = $1 AND (key = $4 OR starts_with(key, $4 || '.')) AND ",
            is_run!(),
            r#") OR status = 'running' AND EXISTS (
                SELECT FROM wirebay_operation_units WHERE project = $1 AND operation = o.id
                AND body !~ '"outcome":"' AND (key = $4 OR starts_with(key, $4 || '.'))
            )) ORDER BY seq DESC LIMIT $3 + 1"#
        );
        let select = || query_as(sql).bind(text(project)).bind(end).bind(i64::from(limit)).bind(key.map(text));
        let rows: Vec<OperationRow> = self.database.fetch(&reading(project), select).await?;
        let more = rows.len() > limit as usize;
        let operations = rows.into_iter().take(limit as usize).map(|row| operation_of(project, row));
        let mut operations = operations.collect::<Result<Vec<_>, _>>()?;
        unit_lists::unpack(self, project, &mut operations).await?;
        Ok(OperationPage { next: operations.last().filter(|_| more).map(|last| last.id.clone()), operations })
    }

    pub(super) async fn read_logs(
        &self,
        project: &str,
        id: &str,
        key: Option<&str>,
        offset: u64,
        limit: u32,
    ) -> Result<Vec<LogLine>, Error> {
        let sql = "SELECT body FROM wirebay_logs WHERE project = $1 AND operation = $2 AND line >= $3
                   AND ($4::text IS NULL OR key = $4 OR starts_with(key, $4 || '.')) ORDER BY line LIMIT $5";
        let (offset, limit) = (i64::try_from(offset).unwrap_or(i64::MAX), i64::from(limit));
        let select = || query_as(sql).bind(text(project)).bind(text(id)).bind(offset).bind(key.map(text)).bind(limit);
        let lines: Vec<(String,)> = self.database.fetch(&reading(project), select).await?;
        lines.iter().map(|(line,)| parse(project, line)).collect()
    }
}
