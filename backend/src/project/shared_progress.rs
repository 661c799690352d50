//! Shares an operation's progress and questions with the other servers on a database.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use wirebay_library::{Key, Value};

use super::{ProjectOperator, live::LiveState, questions::closed, view::Activity};
use crate::{
    Error, ErrorCode,
    model::{Event, Question},
    ports::cluster::Cluster,
};

const PUBLISH_EVERY: Duration = Duration::from_millis(100);
/// How often a server reports that it has watchers, while another server's question is open.
const REPORT_WATCHERS_EVERY: Duration = Duration::from_secs(1);
/// While a forwarded answer has no result, how often and how many times the question is checked to be still open.
const REPLY_CHECK_EVERY: Duration = Duration::from_secs(1);
const REPLY_CHECKS: u32 = 10;

/// It is stored unencrypted, so it holds only what a watcher may see.
#[derive(Serialize, Deserialize)]
pub(super) struct SharedProgress {
    operation: String,
    cancelling: bool,
    activities: BTreeMap<Key, Activity>,
    questions: Vec<Question>,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    question: String,
    /// In a list, so that null is an answer too. `None` dismisses the question.
    answer: Option<[Value; 1]>,
}

impl LiveState {
    fn own_progress(&self) -> Option<SharedProgress> {
        let own = self.own.as_ref()?;
        Some(SharedProgress {
            operation: own.id.clone(),
            cancelling: own.cancel.is_requested(),
            activities: self.view.activities.clone().into_iter().collect(),
            questions: self.projection.questions.clone(),
        })
    }

    /// History decides which units are running. Shared progress adds only their counts and messages.
    pub(super) fn merge_progress(&mut self, progress: SharedProgress) {
        if self.projection.operation().is_none_or(|shown| shown.id != progress.operation) {
            return;
        }
        if progress.cancelling {
            self.projection.note_cancel();
        }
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
    /// The address of the server that holds the lease, and its operation's progress.
    pub(super) async fn others_progress(&self) -> Result<Option<(String, SharedProgress)>, Error> {
        let Some(cluster) = &self.services.cluster else { return Ok(None) };
        let shown = cluster.progress(&self.name).await?;
        Ok(shown.and_then(|(holder, progress)| Some((holder, serde_json::from_str(&progress).ok()?))))
    }

    /// Shows this process's operation to the other servers, and takes the answers that come through them.
    pub(super) async fn share_progress(self: Arc<Self>, ended: CancellationToken) {
        let Some(cluster) = &self.services.cluster else { return };
        let (mut replies, mut shown) = (cluster.requests(&self.name), String::new());
        while !ended.is_cancelled() {
            let reply = tokio::time::timeout(PUBLISH_EVERY, replies.next()).await.ok().flatten();
            let reply = reply.and_then(|(sender, reply)| Some((sender, serde_json::from_value(reply).ok()?)));
            let result = reply.map(|(sender, Reply { question, answer })| {
                (sender, self.reply_locally(&question, answer.map(|[value]| value)))
            });
            // Progress is published before the reply, so that whoever answered finds the question closed on every server.
            self.publish_progress(&**cluster, &mut shown, &ended).await;
            if let Some((sender, result)) = result
                && let Err(error) = cluster.reply(&sender, result).await
            {
                tracing::warn!("{error}");
            }
        }
    }

    async fn publish_progress(&self, cluster: &dyn Cluster, shown: &mut String, ended: &CancellationToken) {
        let progress = self.live.lock().own_progress().and_then(|progress| serde_json::to_string(&progress).ok());
        if let Some(progress) = progress.filter(|progress| progress != shown && !ended.is_cancelled())
            && cluster.publish_progress(&self.name, &progress).await.is_ok()
        {
            *shown = progress;
        }
    }

    /// Hands an answer, or a dismissal, to the server that asks.
    pub(super) async fn forward_reply(&self, question: &str, answer: Option<Value>) -> Result<(), Error> {
        let cluster = self.services.cluster.as_ref().ok_or_else(|| closed(question))?;
        let reply = Reply { question: question.to_owned(), answer: answer.map(|value| [value.revealed()]) };
        let holder = self.asking_server(question).await?;
        let silence = async {
            for _ in 0..REPLY_CHECKS {
                sleep(REPLY_CHECK_EVERY).await;
                self.asking_server(question).await?;
            }
            let message = format!("the server that runs the operation on {} does not answer; try again", self.name);
            Err(Error::new(ErrorCode::Unavailable, message))
        };
        let reply = serde_json::json!(reply);
        tokio::select! {
            biased;
            result = cluster.request(&holder, &self.name, &reply) => result,
            result = silence => result,
        }
    }

    async fn asking_server(&self, question: &str) -> Result<String, Error> {
        let asking =
            self.others_progress().await?.filter(|(_, it)| it.questions.iter().any(|open| open.id == question));
        asking.map(|(holder, _)| holder).ok_or_else(|| closed(question))
    }

    /// Reports this server's watchers to the cluster, so that another server's questions stay open for them.
    pub(super) async fn report_watchers(self: Arc<Self>) {
        let Some(cluster) = &self.services.cluster else { return };
        loop {
            let is_asked = {
                let live = self.live.lock();
                live.own.is_none() && !live.projection.questions.is_empty()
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
