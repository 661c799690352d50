//! Finding and dropping old operations.

use jiff::Timestamp;
use sqlx::query_as;

use super::{
    PostgresState,
    read::{is_kept_run, parse},
};
use crate::{Error, model::Operation};

impl PostgresState {
    pub(super) async fn read_old_operations(
        &self,
        project: &str,
        before: Timestamp,
        launched_by: Option<&str>,
    ) -> Result<Vec<Operation>, Error> {
        // Fields are found by pattern, because PostgreSQL's JSON operators refuse a body that holds \u0000.
        let sql = concat!(
            r#"WITH old AS MATERIALIZED (
                SELECT seq, body FROM wirebay_operations WHERE project = $1 AND status <> 'running'
                AND ($3::text IS NULL OR strpos(body, '"launchedBy":' || to_json($3::text)::text) > 0)
                AND coalesce(substring(body FROM '"finishedAt":"([^"]+)'), substring(body FROM '"startedAt":"([^"]+)'))
                    ::timestamptz < to_timestamp($2)
            ) SELECT body FROM old WHERE seq NOT IN (
                SELECT max(o.seq) FROM wirebay_operation_units AS u
                JOIN wirebay_operations AS o ON o.project = u.project AND o.id = u.operation
                JOIN wirebay_records AS r
                ON r.project = u.project AND r.place = '["unit",' || to_json(u.key) || ',""]'
                WHERE u.project = $1 AND "#,
            is_kept_run!(),
            " GROUP BY u.key) ORDER BY seq DESC"
        );
        let seconds = before.as_duration().as_secs_f64();
        let select = || query_as::<_, (String,)>(sql).bind(project).bind(seconds).bind(launched_by);
        self.database.fetch("find old operations", select).await?.iter().map(|(body,)| parse(project, body)).collect()
    }

    pub(super) async fn delete_operations(&self, project: &str, ids: &[String]) -> Result<(), Error> {
        let sql = "WITH lines AS (DELETE FROM wirebay_logs WHERE project = $1 AND operation = ANY ($2)),
                   units AS (DELETE FROM wirebay_operation_units WHERE project = $1 AND operation = ANY ($2))
                   DELETE FROM wirebay_operations WHERE project = $1 AND id = ANY ($2)";
        self.database.fetch("drop old operations", || query_as::<_, ()>(sql).bind(project).bind(ids)).await.map(drop)
    }
}
