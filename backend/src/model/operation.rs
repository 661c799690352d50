//! Operations: how they are asked for, and what they leave in history.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use wirebay_library::{Change, Key, MaskedText, Value};
use wirebay_runner::Prompt;

use super::{ActionRun, GitSource, Rollback};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OperationType {
    Update,
    Destroy,
    Recreate,
    Refresh,
    /// Runs one of a unit's actions, and changes no record.
    Action,
}

impl OperationType {
    /// Whether it may create, change or delete what is recorded.
    pub(crate) fn deploys(self) -> bool {
        !matches!(self, OperationType::Refresh | OperationType::Action)
    }
}

impl fmt::Display for OperationType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, garde::Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[garde(allow_unvalidated)]
#[non_exhaustive]
pub struct OperationRequest {
    #[serde(rename = "type")]
    pub kind: OperationType,
    /// The keys of the instances to take. Empty for the whole project.
    #[serde(default)]
    #[garde(length(max = 100_000))]
    pub instance_ids: Vec<Key>,
    #[serde(default)]
    pub options: OperationOptions,
    /// By key, then by `args.NAME`, `secrets.NAME`, `adopt.RESOURCE` or a resource's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub answers: BTreeMap<String, BTreeMap<String, Value>>,
    /// Runs only what the plan with this id showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(length(min = 1, max = 128))]
    pub plan_id: Option<String>,
    /// The commit of the checkout that asks. By default it is that of the server's workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(dive)]
    pub source: Option<GitSource>,
    /// Makes an update put the instances back as they were once deployed, in the blueprint too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(dive)]
    pub rollback: Option<Rollback>,
    /// For the type `action`, which takes exactly one key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionRun>,
}

impl OperationRequest {
    /// For the whole project, with no options.
    pub fn new(kind: OperationType) -> OperationRequest {
        let options = OperationOptions::default();
        OperationRequest {
            kind,
            instance_ids: Vec::new(),
            options,
            answers: BTreeMap::new(),
            plan_id: None,
            source: None,
            rollback: None,
            action: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OperationOptions {
    /// Lets a destroy or a recreate take the whole project.
    pub all: bool,
    /// An update also takes all that is downstream of those named.
    pub dependents: bool,
    /// An update reads reality first.
    pub refresh: bool,
    /// An update runs the named units even if they are not outdated.
    pub force: bool,
    /// An update removes orphans.
    pub prune: bool,
    /// Takes over objects that are already there.
    pub adopt: bool,
    /// Takes back objects that bear our mark and have no record.
    pub recover: bool,
    /// Refuses an operation that would delete or replace anything.
    pub no_delete: bool,
    /// An update renews the certificates of those named, and takes what is deployed on top of them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub renew: bool,
    /// With `renew` and `noDelete`: renews only what is due, with what was last applied, as a server does by itself.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub due: bool,
    /// Asks for what is missing, instead of refusing.
    pub ask: bool,
    /// Lets an update or a recreate run from an older commit than the last deployed one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_older: bool,
    /// After a failure, an update puts the units that it touched back to their last success.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rollback_on_failure: bool,
    /// Deletes and replaces without running the actions that have `before`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_actions: bool,
    /// Waits for its turn if another operation needs one of its units, instead of being refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub queue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OperationStatus {
    /// It waits for units that another operation needs.
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Interrupted,
}

impl OperationStatus {
    /// Whether it runs or waits to.
    pub fn is_active(self) -> bool {
        matches!(self, OperationStatus::Queued | OperationStatus::Running)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Operation {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: OperationType,
    pub instance_ids: Vec<Key>,
    pub options: OperationOptions,
    /// A token's name, `owner`, `schedule`, or for a command without a server its CI job, git author or user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launched_by: Option<String>,
    /// Present if the workspace was in git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<GitSource>,
    /// Present if the update is a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// Present if its type is `action`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Box<ActionRun>>,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    pub status: OperationStatus,
    /// It has been asked to cancel, so another cancel would kill its writes in flight.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelling: bool,
    /// Every unit that it takes.
    pub units: BTreeMap<Key, UnitRun>,
    /// Only inside a state backend: the hash of the list of its units, of which `units` lacks those that it skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub(crate) unit_list: Option<String>,
    /// Why it stopped, if no unit is to blame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Things to know, such as the orphans that it leaves standing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Only in the response to a launch: the plan that its preflight made. It has no forecast of a playbook, and shows only the
    /// given settings of a new plugin resource on which no check depends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Box<super::Plan>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    Changed,
    Unchanged,
    Failed,
    Blocked,
    Cancelled,
}

/// What became of a unit that did not fail, where its outcome alone would mislead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// By a destroy, or by an update that pruned it.
    Destroyed,
    /// A refresh found it drifted, for the first time or still.
    Drifted,
    /// A refresh found something new that is not drift, such as drift that was undone.
    Refreshed,
}

impl Operation {
    /// Its type, `rollback`, or such as `action backup of db`.
    pub(crate) fn title(&self) -> String {
        if let (Some(action), [key]) = (&self.action, &self.instance_ids[..]) {
            return format!("action {} of {key}", action.name);
        }
        if self.rollback.is_some() { "rollback".to_owned() } else { self.kind.to_string() }
    }

    /// False for a read-only action. That runs beside any other operation, so it shows in no unit's state.
    pub(crate) fn holds_units(&self) -> bool {
        self.action.as_ref().is_none_or(|action| !action.read_only)
    }

    /// Whether it deploys what its commit declares. A rollback deploys what state has recorded.
    pub(crate) fn deploys_its_source(&self) -> bool {
        matches!(self.kind, OperationType::Update | OperationType::Recreate) && self.rollback.is_none()
    }

    /// History from 0.1.0 has no effects, so they are inferred from the operation's type.
    pub(crate) fn fill_in_effects(&mut self) {
        let usual = match self.kind {
            OperationType::Destroy => Effect::Destroyed,
            OperationType::Refresh => Effect::Drifted,
            OperationType::Update | OperationType::Recreate | OperationType::Action => return,
        };
        for run in self.units.values_mut().filter(|run| run.outcome == Some(Outcome::Changed)) {
            run.effect.get_or_insert(usual);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UnitRun {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// Why it failed, or what blocked it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// The args, wires, secrets (masked) and definition that differed from what was applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// For a change to text that is only partly secret: its texts with the secrets masked, by the change's path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub masked: BTreeMap<String, MaskedText>,
    /// Present once `rollbackOnFailure` has begun to put it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<UnitRollback>,
}

/// A unit's way back to its last success, after an update has failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct UnitRollback {
    /// Absent until it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl UnitRun {
    /// Whether it has begun and not ended, on its way there or back.
    pub(crate) fn is_under_way(&self) -> bool {
        self.rollback.as_ref().map_or(self.started_at.is_some() && self.outcome.is_none(), |it| it.outcome.is_none())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, garde::Validate)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// 20 by default.
    #[garde(range(min = 1, max = 200))]
    #[param(minimum = 1, maximum = 200)]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    #[garde(skip)]
    pub before: Option<String>,
    /// Only the runs of this instance and those below it: not what left them unchanged, nor a refresh that read them.
    #[garde(skip)]
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OperationPage {
    /// Newest first.
    pub operations: Vec<Operation>,
    /// Present if there are older ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct LogLine {
    /// Its number within the operation, from 0.
    pub offset: u64,
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub key: Key,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, garde::Validate)]
#[into_params(parameter_in = Query)]
#[garde(allow_unvalidated)]
pub struct LogQuery {
    /// The first line wanted: the `next` of the page before.
    pub offset: Option<u64>,
    /// Only this instance and those below it.
    pub key: Option<String>,
    /// 1,000 by default.
    #[garde(range(min = 1, max = 10_000))]
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    /// While the operation runs, waits up to 20 seconds for a line instead of answering with none.
    pub follow: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogPage {
    pub lines: Vec<LogLine>,
    /// The offset to ask for next.
    pub next: u64,
    /// The operation has ended, and no line follows these.
    pub done: bool,
}

/// A prompt that waits for its answer.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Question {
    pub id: String,
    #[serde(default, rename = "operationId")]
    pub operation_id: String,
    /// The instance that it is about.
    pub key: Key,
    #[serde(flatten)]
    pub prompt: Prompt,
}
