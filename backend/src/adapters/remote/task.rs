//! One job, as its runner sees it: the host on the far side of a connection that may be cut at any time.

use std::{
    collections::{HashMap, VecDeque},
    fs::File,
    sync::OnceLock,
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{mpsc::UnboundedSender, oneshot};
use tokio_util::sync::CancellationToken;
use wirebay_library::{Key, Value};
use wirebay_runner::{
    Ask, Cancel, Claim, Entry, Holder, Host, Identity, JournalError, Line, Progress, Prompt, ProviderError,
    Reservation, Slot, Spec, Twin,
};

use super::protocol::{Answer, JobMessage, JobRef, RunnerMessage, encode};

/// How long a killed job still waits for the server's answers.
const FINAL_ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

const ENDED: &str = "the operation has ended";

pub(super) struct Task {
    pub ticket: JobRef,
    /// Which of the runner's servers gave it.
    pub server: String,
    /// `None` in a preview or an action, which occupies no unit.
    pub unit: Option<Key>,
    pub cancel: Cancel,
    pub ended: CancellationToken,
    pub receipt: OnceLock<File>,
    abandoned: CancellationToken,
    outbox: Mutex<Outbox>,
}

/// A job's messages and journal. They are kept only in memory, since they hold secrets.
#[derive(Default)]
struct Outbox {
    sender: Option<UnboundedSender<String>>,
    said: u64,
    unacknowledged: VecDeque<(u64, String)>,
    waiting: HashMap<u64, oneshot::Sender<Answer>>,
    journal: Vec<Entry>,
}

impl Task {
    pub(super) fn new(ticket: JobRef, server: String, unit: Option<Key>) -> Task {
        let (cancel, ended, receipt, abandoned, outbox) = Default::default();
        Task { ticket, server, unit, cancel, ended, receipt, abandoned, outbox }
    }

    /// Goes on over a new connection, with all that the server may have missed.
    pub(super) fn resume(&self, sender: &UnboundedSender<String>) {
        let mut outbox = self.outbox.lock();
        outbox.unacknowledged.iter().for_each(|(_, text)| _ = sender.send(text.clone()));
        outbox.sender = Some(sender.clone());
    }

    pub(super) fn heard(&self, number: u64, answer: Option<Answer>) {
        let mut outbox = self.outbox.lock();
        let count = outbox.unacknowledged.partition_point(|(said, _)| *said <= number);
        outbox.unacknowledged.drain(..count);
        if let Some((answer, waiting)) = answer.and_then(|answer| Some((answer, outbox.waiting.remove(&number)?))) {
            _ = waiting.send(answer);
        }
    }

    /// Lets the writes in flight finish, and returns the whole journal. A job that has no result to record is killed.
    pub(super) async fn settle(&self) -> Vec<Entry> {
        self.cancel.raise_to(if self.unit.is_some() { 1 } else { 2 });
        self.abandoned.cancel();
        self.ended.cancelled().await;
        self.outbox.lock().journal.clone()
    }

    pub(super) fn say(&self, said: JobMessage, waiting: Option<oneshot::Sender<Answer>>) {
        let outbox = &mut *self.outbox.lock();
        if let JobMessage::Entry(entry) = &said {
            outbox.journal.push(entry.clone());
        }
        outbox.said += 1;
        let number = outbox.said;
        let text = encode(&RunnerMessage::Said { id: self.ticket.id.clone(), number, said });
        outbox.waiting.extend(waiting.map(|waiting| (number, waiting)));
        outbox.sender.iter().for_each(|sender| _ = sender.send(text.clone()));
        outbox.unacknowledged.push_back((number, text));
    }

    /// `None` if no answer will come.
    async fn call(&self, said: JobMessage) -> Option<Answer> {
        let (waiting, answer) = oneshot::channel();
        self.say(said, Some(waiting));
        let killed = async {
            self.cancel.killed().await;
            tokio::time::sleep(FINAL_ANSWER_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            () = self.abandoned.cancelled() => None,
            answer = answer => answer.ok(),
            () = killed => None,
        }
    }
}

#[async_trait]
impl Ask for Task {
    async fn ask(&self, prompt: Prompt) -> Result<Option<Value>, ProviderError> {
        let answer = tokio::select! {
            answer = self.call(JobMessage::Ask(Box::new(prompt))) => answer,
            () = self.cancel.requested() => None,
        };
        match answer {
            Some(Answer::Given(value)) => Ok(value),
            Some(Answer::Failed(cause)) => Err(ProviderError::Failed(cause)),
            _ => Err(ProviderError::Cancelled),
        }
    }
}

#[async_trait]
impl Host for Task {
    fn append(&self, entry: Entry) {
        self.say(JobMessage::Entry(entry), None);
    }

    async fn sync(&self) -> Result<(), JournalError> {
        match self.call(JobMessage::Sync).await {
            Some(Answer::Synced(synced)) => synced,
            _ => Err(JournalError(ENDED.to_owned())),
        }
    }

    async fn checkpoint(&self) -> Result<(), JournalError> {
        let Some(sender) = self.outbox.lock().sender.clone() else { return Ok(()) };
        tokio::select! {
            biased;
            () = self.abandoned.cancelled() => Ok(()),
            () = sender.closed() => Ok(()),
            synced = self.sync() => synced,
        }
    }

    async fn claim(&self, resource: &str, identity: &Identity) -> Claim {
        match self.call(JobMessage::Claim(resource.to_owned(), identity.clone())).await {
            Some(Answer::Claimed(claim)) => claim,
            _ => Claim::InUse("an operation that has ended".to_owned()),
        }
    }

    async fn require_unshared(&self, names: &[Value]) -> Result<(), String> {
        match self.call(JobMessage::RequireUnshared(names.to_vec())).await {
            Some(Answer::Unshared(result)) => result,
            _ => Err("cannot be checked: the operation has ended".to_owned()),
        }
    }

    async fn holder(&self, mark: &str) -> Holder {
        match self.call(JobMessage::Holder(mark.to_owned())).await {
            Some(Answer::Holder(holder)) => holder,
            _ => Holder::Stays,
        }
    }

    async fn is_leaving(&self, wanted: &Spec, id: &str) -> bool {
        matches!(
            self.call(JobMessage::IsLeaving(Box::new(wanted.clone()), id.to_owned())).await,
            Some(Answer::Leaving(true))
        )
    }

    /// With no answer the job is cancelled, and so starts no write.
    async fn reserve(&self, reservation: Reservation) -> Vec<Twin> {
        match self.call(JobMessage::Reserve(Box::new(reservation))).await {
            Some(Answer::Reserved(twins)) => twins,
            _ => Vec::new(),
        }
    }

    fn unreserve(&self, slot: Slot, lost: Vec<Key>) {
        self.say(JobMessage::Unreserve(slot, lost), None);
    }

    fn progress(&self, progress: Progress) {
        self.say(JobMessage::Progress(progress), None);
    }

    fn log(&self, line: Line) {
        self.say(JobMessage::Log(line), None);
    }
}
