//! Open questions. The first valid answer wins, and a question fails once nobody is watching.

use std::time::Duration;

use tokio::sync::oneshot;
use wirebay_library::{Key, Value};
use wirebay_runner::{Cancel, Prompt, ProviderError, random_text};

use super::{ProjectOperator, inheritance::require_editable, live::LiveState};
use crate::{
    Error, ErrorCode,
    model::{Event, Question},
};

/// How long a question stays open with nobody watching: enough to reload a page.
const UNWATCHED: Duration = Duration::from_secs(5);
const CHECK: Duration = Duration::from_millis(250);

pub(super) struct PendingQuestion {
    id: String,
    reply: oneshot::Sender<Value>,
}

/// Closes a question however the wait for it ends.
struct QuestionGuard<'a>(&'a ProjectOperator, String);

impl Drop for QuestionGuard<'_> {
    fn drop(&mut self) {
        self.0.live.lock().close_question(&self.1);
    }
}

impl LiveState {
    fn close_question(&mut self, id: &str) -> Option<PendingQuestion> {
        let waiting = self.questions.extract_if(.., |waiting| waiting.id == id).next()?;
        self.projection.questions.retain(|question| question.id != id);
        self.projection.emit(Event::QuestionClosed { id: id.to_owned() });
        Some(waiting)
    }
}

pub(super) fn closed(id: &str) -> Error {
    Error::new(ErrorCode::NotFound, format!("no question `{id}` is open; it may have been answered already"))
}

impl ProjectOperator {
    /// Fails with `Invalid` and the reason, and the question stays open; or with `NotFound` if it is closed.
    pub async fn answer(&self, question: &str, value: Value) -> Result<(), Error> {
        // The answer for an arg is saved in the blueprint, which other projects may extend.
        if let Err(refusal) = require_editable(&*self.services.projects, &self.name).await {
            let open = self.state().await?.questions.into_iter().find(|open| open.id == question);
            if open.ok_or_else(|| closed(question))?.prompt.name.starts_with("args.") {
                return Err(refusal);
            }
        }
        self.reply(question, Some(value)).await
    }

    /// Fails the unit that asked.
    pub async fn dismiss(&self, question: &str) -> Result<(), Error> {
        self.reply(question, None).await
    }

    async fn reply(&self, question: &str, answer: Option<Value>) -> Result<(), Error> {
        let is_own = self.live.lock().is_own();
        if is_own { self.reply_locally(question, answer) } else { self.forward_reply(question, answer).await }
    }

    pub(super) fn reply_locally(&self, question: &str, answer: Option<Value>) -> Result<(), Error> {
        let mut live = self.live.lock();
        let Some(value) = answer else {
            return live.close_question(question).map(drop).ok_or_else(|| closed(question));
        };
        let open = live.projection.questions.iter().find(|open| open.id == question).ok_or_else(|| closed(question))?;
        let refused = |cause| Error::new(ErrorCode::Invalid, format!("the answer is refused: {cause}"));
        let value = open.prompt.read(&value).map_err(refused)?;
        live.close_question(question).and_then(|waiting| waiting.reply.send(value).ok()).ok_or_else(|| closed(question))
    }

    pub(super) async fn ask_watchers(
        &self,
        operation: &str,
        key: &Key,
        prompt: Prompt,
        cancel: &Cancel,
    ) -> Result<Value, ProviderError> {
        let failed = |how| ProviderError::Failed(format!("the question \"{}\" {how}", prompt.message));
        let (open, (reply, answer)) = (QuestionGuard(self, random_text(12)), oneshot::channel());
        {
            let mut live = self.live.lock();
            live.own.get(operation).ok_or(ProviderError::Cancelled)?;
            live.questions.push(PendingQuestion { id: open.1.clone(), reply });
            let (id, operation_id) = (open.1.clone(), operation.to_owned());
            let question = Question { id, operation_id, key: key.clone(), prompt: prompt.clone() };
            live.projection.questions.push(question.clone());
            live.projection.emit(Event::Question { question });
        }
        tokio::select! {
            biased;
            answer = answer => answer.map_err(|_| failed("was dismissed")),
            () = cancel.requested() => Err(ProviderError::Cancelled),
            () = self.left_unwatched() => Err(failed("has nobody left watching to answer it")),
        }
    }

    async fn left_unwatched(&self) {
        let mut unwatched = Duration::ZERO;
        while unwatched < UNWATCHED || self.was_watched_elsewhere(UNWATCHED).await {
            tokio::time::sleep(CHECK).await;
            unwatched = if self.live.lock().projection.is_watched() { Duration::ZERO } else { unwatched + CHECK };
        }
    }
}
