//! Launches and answers that go to the server with the project's lease.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tokio::time::{sleep, timeout};
use wirebay_library::Value;

use super::{
    ProjectOperator,
    inheritance::{as_caller, current_caller},
    launch::Launch,
    questions::closed,
};
use crate::{
    Error, ErrorCode,
    model::{Caller, Operation, Role},
};

/// While a forwarded answer has no result, how often and how many times the question is checked to be still open.
const REPLY_CHECK_EVERY: Duration = Duration::from_secs(1);
const REPLY_CHECKS: u32 = 10;
/// While a forwarded launch has no result, how often the other server is checked to have the lease still.
const HOLDER_CHECK_EVERY: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub(super) enum Forwarded {
    Reply {
        question: String,
        /// In a list, so that null is an answer too. `None` dismisses the question.
        answer: Option<[Value; 1]>,
    },
    Launch {
        /// A request may be read long after it was sent, so only this coordinator takes it.
        coordinator: String,
        launch: Launch,
        /// The name and the roles of a named token, which limit what the launch may edit.
        token: Option<(String, BTreeMap<String, Role>)>,
    },
    /// Whoever asked for the launch with this id has gone away.
    Withdraw(String),
}

/// Withdraws a forwarded launch if it is dropped before the answer.
struct WithdrawGuard(Option<BoxFuture<'static, ()>>);

impl Drop for WithdrawGuard {
    fn drop(&mut self) {
        self.0.take().map(tokio::spawn);
    }
}

impl ProjectOperator {
    /// `None` for a launch that comes after the lease is given up: its sender tries again by itself. Boxed, since a launch may
    /// in turn start the task that calls this.
    pub(super) fn take_forwarded(
        self: Arc<Self>,
        request: Forwarded,
    ) -> BoxFuture<'static, Option<Result<Json, Error>>> {
        let taken = async move {
            Some(match request {
                Forwarded::Reply { question, answer } => {
                    self.reply_locally(&question, answer.map(|[value]| value)).map(|()| Json::Null)
                }
                Forwarded::Launch { coordinator, launch, token } => {
                    let coordinator = self.coordinator().filter(|it| it.id == coordinator)?;
                    let caller = token.map_or(Caller::Owner, |(name, roles)| Caller::NamedToken { name, roles });
                    let id = launch.id.clone();
                    let withdrawn = coordinator.forwarded.lock().entry(id.clone()).or_default().clone();
                    let launched = async { self.launch_here(self.begin_task().await?, launch, None).await };
                    let launched = withdrawn.run_until_cancelled(as_caller(caller, launched)).await;
                    coordinator.forwarded.lock().remove(&id);
                    launched?.map(|operation| json!(operation))
                }
                Forwarded::Withdraw(id) => {
                    self.coordinator()?.forwarded.lock().entry(id).or_default().cancel();
                    Ok(Json::Null)
                }
            })
        };
        taken.boxed()
    }

    /// `None` if no other server takes launches, and `Some(None)` if it has given up the lease without launching.
    pub(super) async fn forward_launch(&self, launch: &Launch) -> Result<Option<Option<Operation>>, Error> {
        let cluster =
            self.services.cluster.as_ref().filter(|_| !self.is_for_one_command && self.coordinator().is_none());
        let holder = async || {
            let progress = self.others_progress().await?;
            Ok::<_, Error>(progress.filter(|(_, it)| it.takes_launches).map(|(holder, it)| (holder, it.coordinator)))
        };
        let Some((cluster, first)) = cluster.zip(holder().await?) else { return Ok(None) };
        let token = match current_caller() {
            Some(Caller::NamedToken { name, roles }) => Some((name, roles)),
            _ => None,
        };
        let request = json!(Forwarded::Launch { coordinator: first.1.clone(), launch: launch.clone(), token });
        let (sender, to, project) = (cluster.clone(), first.0.clone(), self.name.clone());
        let withdrawal = json!(Forwarded::Withdraw(launch.id.clone()));
        let withdraw = async move { _ = timeout(REPLY_CHECK_EVERY, sender.request(&to, &project, &withdrawal)).await };
        let mut guard = WithdrawGuard(Some(withdraw.boxed()));
        let recorded = || self.services.state.operation(&self.name, &launch.id);
        let silence = async {
            while holder().await?.as_ref() == Some(&first) && recorded().await?.is_none() {
                sleep(HOLDER_CHECK_EVERY).await;
            }
            // Its answer may still be on the way.
            sleep(HOLDER_CHECK_EVERY).await;
            recorded().await
        };
        let unreadable = |_| Error::new(ErrorCode::Unavailable, "the other server's reply cannot be read");
        let launched = tokio::select! {
            biased;
            result = cluster.request(&first.0, &self.name, &request) => {
                result.and_then(|answer| serde_json::from_value(answer).map(Some).map_err(unreadable))
            }
            recorded = silence => recorded,
        };
        guard.0 = None;
        let launched = launched?;
        self.sync().await?;
        Ok(Some(launched))
    }

    /// Hands an answer, or a dismissal, to the server that asks.
    pub(super) async fn forward_reply(&self, question: &str, answer: Option<Value>) -> Result<(), Error> {
        let cluster = self.services.cluster.as_ref().ok_or_else(|| closed(question))?;
        let answer = answer.map(|value| [value.revealed()]);
        let reply = json!(Forwarded::Reply { question: question.to_owned(), answer });
        let holder = self.asking_server(question).await?;
        let silence = async {
            for _ in 0..REPLY_CHECKS {
                sleep(REPLY_CHECK_EVERY).await;
                self.asking_server(question).await?;
            }
            let message = format!("the server that runs the operation on {} does not answer; try again", self.name);
            Err(Error::new(ErrorCode::Unavailable, message))
        };
        tokio::select! {
            biased;
            result = cluster.request(&holder, &self.name, &reply) => result.map(drop),
            result = silence => result,
        }
    }

    async fn asking_server(&self, question: &str) -> Result<String, Error> {
        let asking =
            self.others_progress().await?.filter(|(_, it)| it.questions.iter().any(|open| open.id == question));
        asking.map(|(holder, _)| holder).ok_or_else(|| closed(question))
    }
}
