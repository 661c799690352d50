//! A cluster of servers on one PostgreSQL database.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use serde_json::{Value as Json, json};
use sqlx::query_as;
use wirebay_library::Problem;
use wirebay_runner::random_text;

use super::Database;
use crate::{
    Error, ErrorCode,
    ports::cluster::{Cluster, ReplyTo},
};

pub(crate) struct PostgresCluster(pub Arc<Database>);

#[async_trait]
impl Cluster for PostgresCluster {
    async fn publish_progress(&self, project: &str, progress: &str) -> Result<(), Error> {
        let sql =
            "UPDATE wirebay_holds SET scene = $3 WHERE project = $1 AND holder = $2 AND expires > clock_timestamp()
                   RETURNING wirebay_announce('scene', project)";
        let show = || query_as::<_, (bool,)>(sql).bind(project).bind(self.0.address()).bind(progress);
        self.0.fetch(&format!("show the progress of {project}"), show).await.map(drop)
    }

    async fn progress(&self, project: &str) -> Result<Option<(String, String)>, Error> {
        let sql = "SELECT holder, scene FROM wirebay_holds
                   WHERE project = $1 AND expires > clock_timestamp() AND scene IS NOT NULL";
        Ok(self.0.fetch(&format!("read the progress of {project}"), || query_as(sql).bind(project)).await?.pop())
    }

    fn watch_progress(&self, project: &str) -> BoxStream<'static, ()> {
        self.0.subscribe(&format!("scene/{project}")).map(drop).boxed()
    }

    async fn note_watcher(&self, project: &str) -> Result<(), Error> {
        let sql = "UPDATE wirebay_holds SET watched = clock_timestamp() WHERE project = $1";
        self.0.fetch(&format!("note a watcher of {project}"), || query_as::<_, ()>(sql).bind(project)).await?;
        Ok(())
    }

    async fn was_watched(&self, project: &str, within: Duration) -> Result<bool, Error> {
        let sql = "SELECT true FROM wirebay_holds
                   WHERE project = $1 AND watched > clock_timestamp() - make_interval(secs => $2)";
        let select = || query_as::<_, (bool,)>(sql).bind(project).bind(within.as_secs_f64());
        Ok(!self.0.fetch(&format!("look for watchers of {project}"), select).await?.is_empty())
    }

    async fn request(&self, address: &str, project: &str, request: &Json) -> Result<Json, Error> {
        let topic = format!("result/{}", random_text(12));
        let mut results = self.0.messages(&topic);
        self.0.send(address, &format!("request/{project}"), json!([topic, request]).to_string().as_bytes()).await?;
        let result: Option<Result<Json, (ErrorCode, String, Vec<Problem>)>> =
            results.next().await.and_then(|message| serde_json::from_slice(&message.body).ok());
        let unreadable = || Error::new(ErrorCode::Unavailable, "the other server's reply cannot be read");
        result
            .ok_or_else(unreadable)?
            .map_err(|(code, message, problems)| Error::new(code, message).with_problems(problems))
    }

    fn requests(&self, project: &str) -> BoxStream<'static, (ReplyTo, Json)> {
        let requests = self.0.messages(&format!("request/{project}")).filter_map(|message| {
            let request = serde_json::from_slice(&message.body).ok();
            std::future::ready(request.map(|(topic, request)| (ReplyTo { address: message.from, topic }, request)))
        });
        requests.boxed()
    }

    async fn reply(&self, to: &ReplyTo, result: Result<Json, Error>) -> Result<(), Error> {
        let result = json!(result.map_err(|error| (error.code, error.message, error.problems))).to_string();
        self.0.send(&to.address, &to.topic, result.as_bytes()).await
    }

    async fn owner(&self) -> Result<Option<String>, Error> {
        let read = || query_as::<_, (String,)>("SELECT id FROM wirebay_owner");
        Ok(self.0.fetch("read the owner id", read).await?.pop().map(|(owner,)| owner))
    }

    async fn init_owner(&self, owner: &str) -> Result<String, Error> {
        let sql = "INSERT INTO wirebay_owner (id) VALUES ($1)
                   ON CONFLICT (single) DO UPDATE SET id = wirebay_owner.id RETURNING id";
        let mut kept = self.0.fetch("keep the owner id", || query_as::<_, (String,)>(sql).bind(owner)).await?;
        Ok(kept.pop().map_or_else(|| owner.to_owned(), |(owner,)| owner))
    }

    async fn backend_types(&self) -> Result<Option<[String; 2]>, Error> {
        let sql = "SELECT project_type, secret_type FROM wirebay_owner WHERE project_type IS NOT NULL";
        let mut found = self.0.fetch("read the kinds of backend", || query_as::<_, (String, String)>(sql)).await?;
        Ok(found.pop().map(Into::into))
    }

    async fn record_backend_types(&self, [projects, secrets]: [&str; 2], overwrite: bool) -> Result<(), Error> {
        let sql = "UPDATE wirebay_owner SET project_type = $1, secret_type = $2 WHERE $3 OR project_type IS NULL";
        let record = || query_as::<_, ()>(sql).bind(projects).bind(secrets).bind(overwrite);
        self.0.fetch("record the kinds of backend", record).await.map(drop)
    }

    async fn adopt_owner(&self, owner: &str, replaced: &[String]) -> Result<(), Error> {
        let sql = "INSERT INTO wirebay_owner (id) SELECT $1
                   WHERE NOT EXISTS (SELECT FROM wirebay_records WHERE project <> ALL ($2))
                   AND NOT EXISTS (SELECT FROM wirebay_holds WHERE project <> ALL ($2) AND expires > clock_timestamp())
                   ON CONFLICT (single) DO UPDATE SET id = excluded.id";
        self.0.fetch("keep the owner id", || query_as::<_, ()>(sql).bind(owner).bind(replaced)).await.map(drop)
    }
}
