//! The verbs that every resource type answers to.
//!
//! One path serves create, update, repair and adoption: `diff` says what it would take, and `reconcile` does it.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wirebay_library::{Change, Map, Sources, Value, ValuePath};

use crate::{Annotation, Ask, Cancel, Environment, Holder, Impact, Log, ResourceRecord, Spec, Wire};

/// What follows this in an identity tells objects apart, and is left out of messages.
pub(crate) const UNSPOKEN: char = '\u{1f}';

#[async_trait]
pub trait Provider: Send + Sync {
    fn nature(&self) -> Nature;

    /// Whether a plan reads the object before it says what a change would take, as an update does.
    fn looks_to_plan(&self) -> bool {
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

    /// Whether nothing can show that its recorded object is still there.
    fn is_unreadable(&self, _settings: &Map) -> bool {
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
        if self.has_pure_diff() { self.diff(cx, desired, prior).await } else { Ok(Diff::at_worst(desired, prior)) }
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

    /// For the plan of a delete: what is lost with the object, where its settings do not tell.
    fn loss(&self, _object: &Object) -> Option<String> {
        None
    }

    /// Succeeds if the object is already gone. `recorded` is `None` if its create was cut off and it cannot be looked for.
    async fn delete(&self, cx: &Context<'_>, settings: &Map, recorded: Option<&Object>) -> Result<(), ProviderError>;
}

/// Where a type's objects live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Nature {
    /// In the record alone, like a key. Nothing outside is written, so there is nothing to look for or be in doubt about.
    Recorded,
    /// Outside.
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

pub struct Context<'a> {
    pub environment: &'a Environment,
    /// The resource's name in its unit: `file`, or `file[red]` for a `forEach` copy.
    pub resource: &'a str,
    /// The ownership mark to write, and to expect when reading or deleting.
    pub mark: &'a str,
    pub log: &'a Log,
    pub cancel: &'a Cancel,
    pub ask: &'a dyn Ask,
    /// Tells watchers what the unit is waiting for.
    pub status: &'a (dyn Fn(&str) + Send + Sync),
    pub occasion: Occasion,
    /// Objects may exist that have no record, and are to be taken back.
    pub recover: bool,
    /// The same for every job of one plan or operation, and for no other.
    pub run: &'a str,
    pub records: &'a dyn Records,
}

/// Why a provider is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// An update, a sweep or a destroy.
    Apply,
    /// A plan that someone will read.
    Preview,
    /// The checks before an operation's first write.
    Preflight,
    /// A refresh, alone or ahead of an update or its plan.
    Refresh,
}

/// The unit's record, as far as one resource's provider may reach it.
#[async_trait]
pub trait Records: Sync {
    /// The resource as it is recorded, with the secrets that it was written with.
    fn spec(&self) -> Option<Spec> {
        None
    }

    /// The other objects that are recorded under the resource's name, and so bear its mark: the halves of a replacement.
    fn namesakes(&self) -> Vec<Object>;

    /// The workspace's files with this digest, if an arg of the unit names them, or did when it was last applied.
    fn sources(&self, digest: &str) -> Option<&Sources>;

    /// Has the operation say why a read that people count on could not look.
    fn note_unread(&self, _cause: &str) {}

    /// Whether a remote runner has the job.
    fn is_remote(&self) -> bool {
        false
    }

    /// See [`crate::JobOptions::left_out`].
    fn left_out(&self) -> &[String] {
        &[]
    }

    /// See [`crate::Host::holder`].
    async fn holder(&self, _mark: &str) -> Holder {
        Holder::Stays
    }

    /// What has become of the values on the unit's wires.
    fn wires(&self) -> &[Wire];

    /// During a write: makes durable what is known so far. If the write is cut off, `read` gets this as the recorded object.
    async fn checkpoint(&self, object: Object) -> Result<(), ProviderError>;
}

/// What a provider knows of an object that exists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Object {
    /// What expressions see as `resources.NAME`.
    pub results: Map,
    /// The provider's own notes, handed back untouched. Bytes go in as base64.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub private: Value,
    /// The version of the provider's schema that `results` and `private` are written in.
    pub schema_version: u64,
    /// From then on the unit is outdated, and `diff` asks for a new object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew_at: Option<Timestamp>,
    /// For a program: the resources that its tool manages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

impl Object {
    /// The `id` among its results.
    pub fn id(&self) -> Option<&str> {
        self.results.get("id")?.as_str()
    }
}

/// One of a program's resources.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Part {
    /// As the tool's users know it, and unique in the program.
    pub name: String,
    #[serde(rename = "type")]
    pub part_type: String,
    /// Its attributes, with their secrecy.
    pub results: Map,
    /// Why the tool's state may not tell the truth about it, as a clause for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Prior<'a> {
    /// The settings that it was last written, or looked for, with.
    pub settings: &'a Map,
    pub object: &'a Object,
    /// What the last read found changed outside.
    pub drift: &'a [Change],
    /// The paths under `ignoreChanges`. The settings there are the recorded ones, and reality there is to be left alone.
    pub ignored: &'a [ValuePath],
    /// It is not known to match `settings`: it was adopted, found after a write in doubt, or is being forced. It is
    /// brought in line in place where that can be done, and is never replaced for this alone.
    pub unverified: bool,
}

impl Prior<'_> {
    /// Whether the whole of a top-level attribute is to be left alone.
    pub fn ignores(&self, attribute: &str) -> bool {
        self.ignored.contains(&ValuePath::default().field(attribute))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Found {
        /// Takes the place of the recorded object. A later read must still report the same drift from it.
        object: Object,
        owner: Owner,
        /// How reality (`after`) differs from what was applied, or with no record from the settings (`before`).
        drift: Vec<Change>,
    },
    /// The provider's clear word that there is no such object.
    Gone,
    /// This resource has no way to look.
    CannotLook,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// It bears the context's mark.
    Us,
    /// It bears another mark, or none where ours always keep one.
    Another,
    /// It bears none. One that we have just made would, but a recorded one may have lost it since.
    Bare,
    /// Marks cannot settle it.
    Unmarked,
    /// It can bear none, and is a part of an object that its unit holds.
    Parent,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    pub effect: Effect,
    /// Each attribute's before and after.
    pub changes: Vec<Change>,
    /// The results afterwards, every one of them, unknown where only doing it can tell. Recorded as they are on `Keep`.
    pub results: Map,
    /// For a machine: what each change does to it, by the change's path.
    pub impacts: BTreeMap<String, Impact>,
    /// Whatever else a reviewer should know.
    pub notes: Vec<String>,
}

impl Diff {
    /// For when nobody can be asked what a change takes: any may replace the object.
    pub(crate) fn at_worst(desired: &Map, prior: Option<Prior<'_>>) -> Diff {
        let Some(prior) = prior else { return Diff { effect: Effect::Write, ..Diff::default() } };
        let changes = Change::between(prior.settings, desired);
        let Some(Change { path, after, .. }) = changes.first().or(prior.drift.first()) else {
            return Diff { results: prior.object.results.clone(), ..Diff::default() };
        };
        let verb = if after.has_unknown() { "may change" } else { "changes" };
        let because =
            format!("`{}` {verb}, and only its provider can tell what that takes", path.to_string().replace('$', ""));
        Diff { effect: Effect::Replace { because, coexist: false, certain: false }, changes, ..Diff::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    /// Nothing runs. The new settings are recorded.
    #[default]
    Keep,
    /// `reconcile` creates it, or changes it in place.
    Write,
    /// A new object takes the place of the old one. The engine then calls `diff` and `reconcile` with no prior.
    Replace {
        /// Completes "replaced because …": `path changes`.
        because: String,
        /// Whether both can exist at once.
        coexist: bool,
        /// False if it hangs on a value that is unknown.
        certain: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    /// Names the action, its subject and the cause. The engine adds the resource's name, and masks it.
    #[error("{0}")]
    Failed(String),
    /// A write did nothing, because another object has the name.
    #[error("{0}")]
    Exists(String),
    /// The object with this ownership mark has something that the settings ask for. The resource waits if that one may give
    /// way. A write has changed nothing, or is a create that a later one can finish.
    #[error("{cause}")]
    Held { mark: String, cause: String },
    /// Two resources of the operation ask for what only one can have, so it must not start.
    #[error("{0}")]
    Duplicate(String),
    /// A service could not be asked for a plan, or refused one, though the settings are valid.
    #[error("{0}")]
    Unanswered(String),
    /// A write was never begun, so its object is as it was and nothing is in doubt.
    #[error("{0}")]
    NotStarted(String),
    /// A failure whose kind status shows.
    #[error("{1}")]
    Obstructed(Obstacle, String),
    #[error("cancelled")]
    Cancelled,
}

/// What kept a provider from the service that holds its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    Unreachable,
    /// The credentials are wrong, or lack a right.
    NotPermitted,
}

/// A write that did not finish. The object is in doubt.
#[derive(Debug)]
pub struct Failure {
    pub error: ProviderError,
    /// What is known to exist all the same.
    pub partial: Option<Box<Object>>,
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Failure {
        Failure { error, partial: None }
    }
}
