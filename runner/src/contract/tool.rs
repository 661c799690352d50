//! The tools that run people's own programs. The engine decides what may be done, and a tool finds out and does it.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};
use wirebay_library::{Map, Sources, Value};

use crate::{Cancel, Environment, Log, Part, Progress, ProviderError, ResourceStep};

/// Among a program's settings: the names of the values that it gets as null.
pub(crate) const NULLS: &str = "nulls";

#[async_trait]
pub(crate) trait Tool: Send + Sync {
    /// Checks the settings, which hold no unknown, and starts no process. For a program that keeps a state of its own, it
    /// names that state, as in `the stack prod of shop at s3://states`: no two instances may share the name.
    fn state_name(
        &self,
        environment: &Environment,
        sources: &Sources,
        settings: &Map,
    ) -> Result<Option<String>, String>;

    /// The one spelling of a name that `state_name` once gave. `None` if the name is another tool's, or has no other spelling.
    fn canonical_state_name(&self, environment: &Environment, name: &str) -> Option<String>;

    /// Whether `recorded` is how an earlier version named the state that is called `today` now.
    fn is_older_state_name(&self, _recorded: &str, _today: &str) -> bool {
        false
    }

    /// For a program with a state of its own: whether its folder has the recorded code, and the tool can work there.
    fn can_run_in_place(&self, environment: &Environment, sources: &Sources, _settings: &Map) -> bool {
        sources.is_in_place(&environment.workspace)
    }

    /// `checkpoint` is the last one that an earlier session saved.
    async fn open<'a>(
        &self,
        site: &'a Site<'a>,
        checkpoint: Checkpoint,
    ) -> Result<Box<dyn Session + 'a>, ProviderError>;
}

#[async_trait]
pub(crate) trait Session: Send {
    /// The name of the program's own state as the tool has worked it out, where only the tool can.
    async fn resolved_state_name(&mut self) -> Result<Option<String>, ProviderError>;

    /// Changes no object and no state, and saves no checkpoint.
    async fn plan(&mut self, goal: Goal, refresh_mode: RefreshMode) -> Result<Planned, ProviderError>;

    /// Carries out the last plan, and deletes or replaces nothing that it did not show. Returns the outputs.
    /// However it ends, a checkpoint has been saved, even if nothing changed.
    async fn apply(&mut self) -> Result<Value, ProviderError>;

    /// Reads every object into the tool's state, and saves a checkpoint.
    async fn refresh(&mut self) -> Result<Refreshed, ProviderError>;
}

/// Where, and with what, one instance's program runs.
pub(crate) struct Site<'a> {
    pub environment: &'a Environment,
    pub project: &'a str,
    /// It changes when the instance moves.
    pub key: &'a str,
    /// The body's keys, worked out. They hold no unknown.
    pub settings: &'a Map,
    pub sources: &'a Sources,
    /// Where it runs: `origin`, or the same folder in the instance's working copy.
    pub dir: &'a Path,
    /// The program's own folder, which may be gone. Nothing of Wirebay's may stay there.
    pub origin: &'a Path,
    /// For the tool's own files. It is private, and usually outlasts the session. No secret may lie there in clear.
    pub scratch: &'a Path,
    /// In a working copy, the folder that goes first on the `PATH`.
    pub wrappers: Option<PathBuf>,
    /// `protect`, `noDelete` or a reviewed plan is in force, so nothing may run that could delete more than was shown.
    pub limits_losses: bool,
    pub log: &'a Log,
    pub cancel: &'a Cancel,
    pub progress: &'a (dyn Fn(Progress) + Send + Sync),
    pub checkpoints: CheckpointSink,
}

impl Site<'_> {
    pub(crate) fn is_in_place(&self) -> bool {
        self.dir == self.origin
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Update,
    Destroy,
}

/// What a plan starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RefreshMode {
    /// The tool's state, which has just been refreshed.
    State,
    /// Whichever the tool takes when it is run by hand.
    Usual,
    /// The objects, read anew.
    Reality,
}

#[derive(Debug, Default)]
pub(crate) struct Planned {
    /// One for each resource that something happens to, under the name of its [`Part`].
    pub steps: Vec<ResourceStep>,
    /// A map with their secrecy, unknown wherever only applying can tell.
    pub outputs: Value,
    /// Whether the tool's state has any resource.
    pub has_resources: bool,
    /// Whether reading the objects found any changed or gone.
    pub drifted: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Refreshed {
    /// Whether any object was found changed or gone.
    pub drifted: bool,
    pub outputs: Value,
}

/// All that Wirebay's state keeps for a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Checkpoint {
    /// Opaque to the engine. It is stored as one secret, and handed back with no secrecy marked in it.
    pub state: Value,
    pub parts: Vec<Part>,
}

/// A checkpoint to save, and where to say that it is durable. With no checkpoint, it only waits for earlier ones.
pub(crate) type CheckpointRequest = (Option<Checkpoint>, oneshot::Sender<Result<(), String>>);

/// Carries a tool's checkpoints to the journal.
#[derive(Clone)]
pub(crate) struct CheckpointSink(mpsc::UnboundedSender<CheckpointRequest>);

impl CheckpointSink {
    pub(crate) fn new() -> (CheckpointSink, mpsc::UnboundedReceiver<CheckpointRequest>) {
        let (sender, requests) = mpsc::unbounded_channel();
        (CheckpointSink(sender), requests)
    }

    /// Checkpoints are saved in the order of these calls, whether or not they are awaited. The future ends once it is durable.
    pub(crate) fn save(&self, checkpoint: Checkpoint) -> impl Future<Output = Result<(), String>> + use<> {
        self.request(Some(checkpoint))
    }

    /// Ends once every checkpoint so far is durable.
    pub(crate) async fn flush(&self) -> Result<(), String> {
        self.request(None).await
    }

    fn request(&self, checkpoint: Option<Checkpoint>) -> impl Future<Output = Result<(), String>> + use<> {
        let (reply, done) = oneshot::channel();
        self.0.send((checkpoint, reply)).ok();
        async { done.await.unwrap_or_else(|_| Err("the unit's run has ended".to_owned())) }
    }
}
