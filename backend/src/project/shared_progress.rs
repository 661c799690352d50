//! Shares the progress and questions of operations with the other servers on a database.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;
use wirebay_library::Key;

use super::{ProjectOperator, coordinator::Coordinator, live::LiveState, view::Activity};
use crate::{
    Error,
    model::{Event, Question},
    ports::cluster::{Cluster, ReplyTo},
};

const PUBLISH_EVERY: Duration = Duration::from_millis(100);
/// How often a server reports that it has watchers, while another server's question is open.
const REPORT_WATCHERS_EVERY: Duration = Duration::from_secs(1);

/// It is stored unencrypted, so it holds only what a watcher may see.
#[derive(Serialize, Deserialize)]
pub(super) struct SharedProgress {
    pub coordinator: String,
    pub takes_launches: bool,
    cancelling: Vec<String>,
    activities: BTreeMap<Key, Activity>,
    pub questions: Vec<Question>,
}

impl LiveState {
    /// History decides which units are running. Shared progress adds only their counts and messages.
    pub(super) fn merge_progress(&mut self, mut progress: SharedProgress) {
        progress.cancelling.iter().for_each(|id| self.projection.note_cancel(id));
        progress.questions.retain(|question| self.projection.operation(&question.operation_id).is_some());
        for (key, activity) in progress.activities {
            if let Some(shown) = self.view.activities.get_mut(&key) {
                *shown = activity;
                self.show_activity(&key);
            }
        }
        self.show_questions(progress.questions);
    }

    pub(super) fn show_questions(&mut self, open: Vec<Question>) {
        let before = std::mem::replace(&mut self.projection.questions, open);
        let lacks = |all: &[Question], one: &Question| all.iter().all(|other| other.id != one.id);
        for question in before.iter().filter(|it| lacks(&self.projection.questions, it)) {
            self.projection.emit(Event::QuestionClosed { id: question.id.clone() });
        }
        for question in self.projection.questions.iter().filter(|it| lacks(&before, it)) {
            self.projection.emit(Event::Question { question: question.clone() });
        }
    }
}

impl ProjectOperator {
    /// The address of the server that holds the lease, and its operations' progress.
    pub(super) async fn others_progress(&self) -> Result<Option<(String, SharedProgress)>, Error> {
        let Some(cluster) = &self.services.cluster else { return Ok(None) };
        let shown = cluster.progress(&self.name).await?;
        Ok(shown.and_then(|(holder, progress)| Some((holder, serde_json::from_str(&progress).ok()?))))
    }

    /// From now until the coordinator closes, shows its operations to the other servers, and takes their launches and answers.
    pub(super) fn serve_others(self: &Arc<Self>, coordinator: &Coordinator) {
        let Some(cluster) = self.services.cluster.clone() else { return };
        coordinator.serving.call_once(|| {
            let (requests, closed) = (cluster.requests(&self.name), coordinator.closed.clone());
            tokio::spawn(self.clone().share_progress(coordinator.id.clone(), cluster, requests, closed));
        });
    }

    async fn share_progress(
        self: Arc<Self>,
        coordinator: String,
        cluster: Arc<dyn Cluster>,
        mut requests: BoxStream<'static, (ReplyTo, Json)>,
        closed: CancellationToken,
    ) {
        let (mut shown, mut taken) = (String::new(), JoinSet::new());
        let mut answered = None;
        loop {
            // Progress is published before a reply, so that whoever answered finds the question closed on every server.
            let progress = serde_json::json!(self.own_progress(&coordinator)).to_string();
            if progress != shown
                && !closed.is_cancelled()
                && cluster.publish_progress(&self.name, &progress).await.is_ok()
            {
                shown = progress;
            }
            if let Some((sender, result)) = answered.take()
                && let Err(error) = cluster.reply(&sender, result).await
            {
                tracing::warn!("{error}");
            }
            // A launch that is still being taken keeps the coordinator, so what is left after that are only results.
            tokio::select! {
                biased;
                Some(done) = taken.join_next() => answered = done.ok().and_then(|(to, it): (_, Option<_>)| Some((to, it?))),
                () = closed.cancelled(), if taken.is_empty() => return,
                Some((sender, request)) = requests.next(), if !closed.is_cancelled() => {
                    let operator = self.clone();
                    if let Ok(request) = serde_json::from_value(request) {
                        taken.spawn(async move { (sender, operator.take_forwarded(request).await) });
                    }
                }
                () = sleep(PUBLISH_EVERY) => {}
            }
        }
    }

    fn own_progress(&self, coordinator: &str) -> SharedProgress {
        let live = self.live.lock();
        SharedProgress {
            coordinator: coordinator.to_owned(),
            takes_launches: !self.is_for_one_command,
            cancelling: live
                .own
                .iter()
                .filter(|(_, own)| own.cancel.is_requested())
                .map(|(id, _)| id.clone())
                .collect(),
            activities: live.view.activities.clone().into_iter().collect(),
            questions: live.projection.questions.clone(),
        }
    }

    /// Reports this server's watchers to the cluster, so that another server's questions stay open for them.
    pub(super) async fn report_watchers(self: Arc<Self>) {
        let Some(cluster) = &self.services.cluster else { return };
        loop {
            let is_asked = {
                let live = self.live.lock();
                !live.is_own() && !live.projection.questions.is_empty()
            };
            if is_asked && let Err(error) = cluster.note_watcher(&self.name).await {
                tracing::warn!("{error}");
            }
            sleep(REPORT_WATCHERS_EVERY).await;
        }
    }

    /// Also true if the cluster cannot be asked, so that a database error does not fail a question.
    pub(super) async fn was_watched_elsewhere(&self, within: Duration) -> bool {
        let Some(cluster) = &self.services.cluster else { return false };
        cluster.was_watched(&self.name, within).await.unwrap_or(true)
    }
}
