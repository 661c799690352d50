//! The calls that every resource type implements.
//!
//! One path serves create, update, repair and adoption: `diff` says what it would take, and `reconcile` does it.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use wirebay_library::Map;

use crate::{
    Annotation, Binding, CheckResult, Context, Diff, Failure, NoteLine, Object, Observation, Prior, ProviderError,
    ResourceRecord,
};

/// The text after this character in an identity tells objects apart, and is left out of messages.
pub(crate) const HIDDEN_SUFFIX: char = '\u{1f}';

pub(crate) const NO_HEALTH: &str = "its type has no check of its own";

#[async_trait]
pub trait Provider: Send + Sync {
    fn nature(&self) -> ObjectKind;

    /// Whether a plan reads the object before it says what a change would take, as an update does.
    fn reads_to_plan(&self) -> bool {
        false
    }

    /// Whether `read` and `diff` see all that a create does, so that what a failed one left can be finished in place.
    fn can_verify(&self) -> bool {
        true
    }

    /// Whether it writes to the runner's own machine, as far as anything tells.
    fn is_local(&self) -> bool {
        false
    }

    /// Validates the context's binding and brings it to one spelling. Every other verb gets a binding that came from here.
    async fn check_binding(&self, cx: &Context<'_>) -> Result<Binding, ProviderError> {
        Ok(cx.binding.clone())
    }

    /// Validates a resource's `with` and brings it to one spelling, defaults included. Unknowns pass, and secrecy is kept.
    /// Every other verb gets settings that came from here.
    async fn check(&self, cx: &Context<'_>, with: Map) -> Result<Map, ProviderError>;

    /// What no two resources may share, such as `the path out/a.txt`. `None` if there is no such thing, or it is unknown.
    fn identity(&self, _cx: &Context<'_>, _settings: &Map) -> Option<String> {
        None
    }

    /// For a type with no identity: a digest of what `read` goes by, since two resources that look in the same way find the
    /// same object. It only lets an adoption move a record, and never makes two resources an error.
    fn likeness(&self, _settings: &Map) -> Option<String> {
        None
    }

    /// Whether the resource has no way to read its object.
    fn is_unreadable(&self, _settings: &Map) -> bool {
        false
    }

    /// Whether its objects are certificates, which can be issued anew at any time with nothing lost.
    fn is_renewable(&self) -> bool {
        false
    }

    /// Whether a write in place does the resource's work over again, as a command's `update` script does.
    fn reruns_in_place(&self, _settings: &Map) -> bool {
        false
    }

    /// Whether the server that holds the object is gone, or is not among those on the unit's wires any more.
    fn server(&self, _cx: &Context<'_>, _settings: &Map) -> ServerStatus {
        ServerStatus::InUse
    }

    /// Whether `found`, which the settings `new` lead to, is the object that was recorded with the settings of `recorded`.
    async fn is_recorded_object(&self, _cx: &Context<'_>, _recorded: Prior<'_>, _new: &Map, _found: &Object) -> bool {
        false
    }

    /// Whether a record with the same id stands for this very object, which must then not be deleted.
    async fn is_same_object(
        &self,
        _cx: &Context<'_>,
        _settings: &Map,
        _object: &Object,
        _other: &ResourceRecord,
    ) -> Result<bool, ProviderError> {
        Ok(false)
    }

    /// Looks for the object, and changes nothing. `recorded` is `None` before a first create and after one that was cut
    /// off. In a plan, the settings that its identity is not made from may be unknown. An error means that it cannot tell.
    /// The future may be dropped.
    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError>;

    /// What it would take to bring `prior` to `desired`, which may hold unknowns. Changes nothing.
    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError>;

    /// Whether `diff` works from its arguments alone, but for the forecasts that a preflight leaves out.
    fn has_pure_diff(&self) -> bool {
        false
    }

    /// What `diff` would say, as far as that can be told with nothing outside asked. It may take a replacement for possible
    /// that turns out to be none, and never the other way round. Results that it leaves out altogether are unknown.
    async fn diff_offline(
        &self,
        cx: &Context<'_>,
        desired: &Map,
        prior: Option<Prior<'_>>,
    ) -> Result<Diff, ProviderError> {
        if self.has_pure_diff() {
            self.diff(cx, desired, prior).await
        } else {
            Ok(Diff::at_worst(cx.binding, desired, prior))
        }
    }

    /// Whether its objects hold data that no update can put back.
    fn holds_data(&self) -> bool {
        false
    }

    /// Creates the object if there is no `prior`, else brings it in line in place. `desired` holds no unknown.
    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure>;

    /// Writes another unit's line into the notes of an object, if that is still there.
    async fn annotate(&self, _cx: &Context<'_>, _annotation: &Annotation) -> Result<(), ProviderError> {
        Err(ProviderError::Failed("it has no notes".to_owned()))
    }

    /// Carries out one of the verbs of its [`wirebay_library::ResourceType`], and changes no record. The future may be dropped.
    async fn call(&self, _cx: &Context<'_>, call: Call<'_>) -> Result<(), ProviderError> {
        Err(ProviderError::Failed(format!("it has no verb `{}`", call.verb)))
    }

    /// For a type that is registered as a shell: runs `script` with `env`, on `server` if it takes one. The context's
    /// resource is the script's name. The future may be dropped, which kills the script.
    async fn run_script(&self, _cx: &Context<'_>, _settings: Map) -> Result<(), ProviderError> {
        Err(ProviderError::Failed("it runs no scripts".to_owned()))
    }

    /// Whether the object works, for a `health` that names its resource. An error means that it cannot tell. The future
    /// may be dropped.
    async fn health(&self, _cx: &Context<'_>, _settings: &Map, _object: &Object) -> Result<CheckResult, ProviderError> {
        Err(ProviderError::Failed(NO_HEALTH.to_owned()))
    }

    /// The line that this record asks for in the notes of a guest.
    fn note_line(&self, _record: &ResourceRecord) -> Option<NoteLine> {
        None
    }

    /// For the plan of a delete: what is lost with the object, where its settings do not tell.
    fn loss(&self, _object: &Object) -> Option<String> {
        None
    }

    /// Succeeds if the object is already gone. `recorded` is `None` if its create was cut off and it cannot be looked for.
    async fn delete(&self, cx: &Context<'_>, settings: &Map, recorded: Option<&Object>) -> Result<(), ProviderError>;
}

/// What an action asks of a recorded object.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub verb: &'a str,
    /// The verb's own settings, unchecked.
    pub with: &'a Map,
    /// The resource's, with today's secrets.
    pub settings: &'a Map,
    pub object: &'a Object,
}

/// Where a type's objects live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ObjectKind {
    /// In the record alone, like a key. Nothing outside is written, so there is nothing to look for or be in doubt about.
    Recorded,
    /// In an outside system.
    External,
    /// Outside, and `reconcile` puts the ownership mark on them.
    Marked,
    /// Nowhere: it only looks at something outside. So it is never protected, and nothing is lost with it.
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerStatus {
    InUse,
    /// The unit has been wired to another.
    Left,
    /// It is gone or replaced, and the object with it.
    Lost,
}
