//! Following an operation to its end: its progress, its questions, and Ctrl-C.

use std::{collections::VecDeque, time::Duration};

use axum::http::Method;
use futures::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, OptionFuture},
};
use serde_json::json;
use tokio::time::{Instant, MissedTickBehavior};
use wirebay_library::Value;

use super::{
    Session,
    client::{Client, Frames, Route},
    output::warn,
    progress::Progress,
    prompt::Terminal,
    question,
    signals::Signals,
};
use crate::{
    Error, ErrorCode,
    model::{Event, Frame, Operation, OperationStatus, Question},
};

const DRAW_EVERY: Duration = Duration::from_millis(100);
const RETRY_EVERY: Duration = Duration::from_millis(250);
const RETRY_FOR: Duration = Duration::from_secs(60);

pub(super) struct Follower<'a, 'o> {
    session: &'a mut Session<'o>,
    project: &'a str,
    id: String,
    /// Events before the operation's own start belong to another.
    started: bool,
    cancels: usize,
    progress: Progress<'o>,
    /// Present if questions are put to the person here.
    terminal: Option<&'a Terminal>,
    questions: VecDeque<Question>,
    /// The open prompt, for the first of `questions`.
    prompt: Option<LocalBoxFuture<'a, Option<Value>>>,
}

impl<'a, 'o> Follower<'a, 'o> {
    pub(super) fn new(
        session: &'a mut Session<'o>,
        project: &'a str,
        operation: &Operation,
        terminal: Option<&'a Terminal>,
    ) -> Follower<'a, 'o> {
        let (id, mut progress) = (operation.id.clone(), Progress::new(session.out, operation));
        if operation.status == OperationStatus::Queued {
            progress
                .note(&format!("The {} {id} is queued: another operation needs one of its units.", operation.title()));
        }
        let questions = VecDeque::new();
        Follower { session, project, id, started: false, cancels: 0, progress, terminal, questions, prompt: None }
    }

    /// `frames` was opened before the launch, so it misses nothing.
    pub(super) async fn run(mut self, frames: Frames, signals: &mut Signals) -> Result<Operation, Error> {
        let ended = self.until_ended(frames, signals).await;
        self.prompt = None;
        if let Ok(operation) = &ended {
            self.progress.catch_up(operation);
        }
        self.progress.hide();
        ended
    }

    async fn until_ended(&mut self, mut frames: Frames, signals: &mut Signals) -> Result<Operation, Error> {
        let mut ticks = tokio::time::interval_at(Instant::now() + DRAW_EVERY, DRAW_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            self.open_prompt();
            tokio::select! {
                () = signals.next() => self.cancel().await,
                _ = ticks.tick(), if self.prompt.is_none() => self.progress.draw(),
                Some(answer) = OptionFuture::from(self.prompt.as_mut()) => self.answer(answer).await,
                frame = frames.next() => match frame {
                    Some(frame) => {
                        if let Some(operation) = self.take(&frame).await? {
                            return Ok(operation);
                        }
                    }
                    None => {
                        self.prompt = None;
                        self.progress.hide();
                        frames = signals.guard(self.session.reconnect(self.project)).await?;
                    }
                },
            }
        }
    }

    /// The operation, once it has ended.
    async fn take(&mut self, frame: &Frame) -> Result<Option<Operation>, Error> {
        let events = match frame {
            Frame::Events { events, .. } => events,
            Frame::Snapshot { state, .. } => {
                let Some(operation) = state.operations.iter().find(|operation| operation.id == self.id) else {
                    let route = Route::of(self.project, &["operations", &self.id]);
                    let operation: Operation = self.session.client.get(route).await?;
                    return Ok((!operation.status.is_active()).then_some(operation));
                };
                self.started = operation.status == OperationStatus::Running;
                state.instances.values().filter(|_| self.started).for_each(|state| self.progress.instance(state));
                self.progress.catch_up(operation);
                self.prompt = None;
                self.questions = state.questions.iter().filter(|it| it.operation_id == self.id).cloned().collect();
                return Ok(None);
            }
        };
        for event in events {
            match event {
                Event::Operation { operation } if operation.id == self.id => match operation.status {
                    OperationStatus::Queued => {}
                    OperationStatus::Running => {
                        self.started = true;
                        self.progress.catch_up(operation);
                    }
                    _ => return Ok(Some(operation.clone())),
                },
                Event::Instance { state } if self.started => self.progress.instance(state),
                Event::Unit { operation_id, key, outcome, effect } if *operation_id == self.id => {
                    self.progress.unit(key, *outcome, *effect)
                }
                Event::Question { question } if question.operation_id == self.id => {
                    self.questions.push_back(question.clone())
                }
                Event::QuestionClosed { id } => {
                    if self.questions.front().is_some_and(|open| open.id == *id) && self.prompt.take().is_some() {
                        self.progress.note("The question was closed elsewhere.");
                    }
                    self.questions.retain(|question| question.id != *id);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn open_prompt(&mut self) {
        if let (None, Some(terminal), Some(question)) = (&self.prompt, self.terminal, self.questions.front()) {
            self.progress.hide();
            self.prompt = Some(question::ask(terminal, question.clone()).boxed_local());
        }
    }

    async fn answer(&mut self, answer: Option<Value>) {
        self.prompt = None;
        let Some(question) = self.questions.pop_front() else { return };
        let route = Route::of(self.project, &["questions", &question.id]);
        let sent = match &answer {
            Some(value) => self.session.client.post::<()>(route, &json!({"value": value})).await,
            None => self.session.client.call(Method::DELETE, route, &()).await,
        };
        match sent {
            Ok(()) => {}
            Err(error) if error.code == ErrorCode::NotFound => self.progress.note("The question was closed elsewhere."),
            Err(error) => {
                warn(&error.message);
                if answer.is_some() {
                    self.questions.push_front(question);
                }
            }
        }
    }

    pub(super) async fn cancel(&mut self) {
        self.prompt = None;
        self.terminal = None;
        let note = match self.session.request_cancel(self.project, &self.id).await {
            Err(error) => format!("Cannot cancel: {error}"),
            Ok(_) => {
                self.cancels += 1;
                match self.cancels {
                    1 => "Cancelling: writes in flight may finish. Press Ctrl-C again to kill them.".to_owned(),
                    _ => "Killing what still runs. The next update or destroy looks for what it left, where it can."
                        .to_owned(),
                }
            }
        };
        self.progress.note(&note);
    }
}

impl Session<'_> {
    /// Looks for the server anew each time: it may have come back on another port, or not at all.
    pub(super) async fn reconnect(&mut self, project: &str) -> Result<Frames, Error> {
        let deadline = Instant::now() + RETRY_FOR;
        let mut warned = false;
        loop {
            tokio::time::sleep(RETRY_EVERY).await;
            if matches!(self.client, Client::Remote(_)) {
                self.client = Client::open(&self.settings).await?;
            }
            match self.client.watch(project).await {
                Err(error) if error.code == ErrorCode::Unavailable && Instant::now() < deadline => {
                    if !std::mem::replace(&mut warned, true) {
                        warn(&format!("{error}; trying again for {} seconds", RETRY_FOR.as_secs()));
                    }
                }
                result => return result,
            }
        }
    }
}
