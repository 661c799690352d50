//! What a server and a runner say to each other: one JSON text for each message.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use wirebay_library::{Key, PluginAddress, Seal, Value, sealed};
use wirebay_runner::{
    Claim, Entry, Holder, Identity, Job, JournalError, Line, Progress, Prompt, Report, Reservation, Slot, Spec,
    TerminalInput, TerminalOutput, TerminalSpec, Twin,
};

use crate::{adapters::postgres::Roster, ports::plugins::Pin};

/// Raise it with any change to these messages, or to what a job or a journal holds.
pub(super) const PROTOCOL: u32 = 6;

/// The runner's first message. Every version of the protocol must be able to read it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Hello {
    pub protocol: u32,
    pub version: String,
    /// The same for as long as the process lives.
    pub session: String,
    /// The jobs that it has from this server, and has not been told to forget.
    pub jobs: Vec<JobRef>,
    /// The jobs, from any server, that an earlier process of this runner is known to have died with.
    pub lost: Vec<JobRef>,
}

impl Hello {
    pub(super) fn read(text: &str) -> Result<Hello, String> {
        let (hello, own) = (decode::<Hello>(text)?, env!("CARGO_PKG_VERSION"));
        match hello.protocol {
            PROTOCOL => Ok(hello),
            other => Err(format!("the runner speaks protocol {other} and the server {PROTOCOL}; run Wirebay {own}")),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct JobRef {
    pub id: String,
    pub project: String,
}

/// From the server.
#[derive(Serialize, Deserialize)]
pub(super) enum ServerMessage {
    Welcome {
        name: String,
    },
    /// In place of `Welcome`, and again with each change, from a server that has peers. The runner dials once more for each.
    Servers(Roster),
    Refused(String),
    Ping,
    Start {
        id: String,
        job: Box<Job>,
        pins: BTreeMap<PluginAddress, Pin>,
    },
    /// Acknowledges every message of the job up to `number`.
    Heard {
        id: String,
        number: u64,
    },
    /// Acknowledges like `Heard`, and answers the message `number`.
    Answer {
        id: String,
        number: u64,
        answer: Answer,
    },
    Cancel {
        id: String,
        stage: u32,
    },
    /// No operation waits for the job any more. The runner starts no more writes, and sends `Late` when it has ended.
    Settle(JobRef),
    Forget {
        id: String,
    },
    OpenTerminal {
        id: String,
        spec: Box<TerminalSpec>,
    },
    Terminal {
        id: String,
        input: TerminalInput,
    },
    CloseTerminal {
        id: String,
    },
}

/// From the runner.
#[derive(Serialize, Deserialize)]
pub(super) enum RunnerMessage {
    Ping,
    Pong,
    /// A job's messages are numbered from 1, and are sent again after a reconnect until they are acknowledged.
    Said {
        id: String,
        number: u64,
        said: JobMessage,
    },
    /// The whole journal, which is empty if the job was lost. Of a job that it never had, a runner says nothing.
    Late {
        ticket: JobRef,
        entries: Vec<Entry>,
    },
    Terminal {
        id: String,
        output: TerminalOutput,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum JobMessage {
    Entry(Entry),
    Progress(Progress),
    Log(Line),
    Sync,
    Claim(String, Identity),
    RequireUnshared(Vec<Value>),
    IsLeaving(Box<Spec>, String),
    Holder(String),
    Reserve(Box<Reservation>),
    Unreserve(Slot, Vec<Key>),
    Ask(Box<Prompt>),
    End(Box<Result<Report, String>>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Synced(Result<(), JournalError>),
    Claimed(Claim),
    Unshared(Result<(), String>),
    Leaving(bool),
    Holder(Holder),
    Reserved(Vec<Twin>),
    Given(Option<Value>),
    Failed(String),
    Cancelled,
}

/// Sends secrets unencrypted but still marked as secret. TLS protects them.
struct Unencrypted;

impl Seal for Unencrypted {
    fn seal(&self, plain: &[u8]) -> String {
        STANDARD_NO_PAD.encode(plain)
    }

    fn open(&self, sealed: &str) -> Result<Option<Vec<u8>>, String> {
        STANDARD_NO_PAD.decode(sealed).map(Some).map_err(|_| "a secret is not base64".to_owned())
    }
}

pub(super) fn encode(message: &impl Serialize) -> String {
    sealed(Arc::new(Unencrypted), || serde_json::to_string(message)).expect("every message has a JSON form")
}

/// The error quotes nothing, since the text may hold secrets.
pub(super) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    sealed(Arc::new(Unencrypted), || serde_json::from_str(text)).map_err(|error| {
        format!("a message cannot be read at column {}; run the same Wirebay on both sides", error.column())
    })
}
