//! The live state of a project, and the frames that carry it to watchers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::{Change, FactFormat, Key, Map, Problem, Value};

use super::{Effect, Operation, Outcome, Question, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    NotCreated,
    Updating,
    Destroying,
    Refreshing,
    Created,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceState {
    pub key: Key,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_key: Option<Key>,
    pub name: String,
    #[serde(rename = "type")]
    pub component: String,
    pub status: Status,
    /// How many resources are done. A composite sums its children.
    pub resources: usize,
    pub total_resources: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The disconnected runner with an unfinished write, if `error` is about that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<String>,
    /// What it is doing or waiting for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Why an update would run it.
    pub outdated: Vec<Reason>,
    /// `outdated` is empty, but it takes secrets that cannot be opened, so one of them may have changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_outdated: bool,
    pub queued: bool,
    pub orphaned: bool,
    pub protected: bool,
    /// It is a unit with a certificate that can be renewed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub renewable: bool,
    pub problems: Vec<Problem>,
    /// The component's `show` facts.
    #[schema(value_type = IndexMap<String, Value>)]
    pub show: Map,
    /// Absent until its component's `health` has given a result. A composite has the worst of its units'.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<super::InstanceHealth>,
    /// By label, how the facts that are not plain text are presented. A `link` is always an http or https address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub show_as: BTreeMap<String, FactFormat>,
    /// For a unit that stands for a machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
}

/// One of a unit's `show` facts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Fact {
    pub value: Value,
    /// Absent for plain text.
    #[serde(rename = "as", default, skip_serializing_if = "Option::is_none")]
    pub format: Option<FactFormat>,
}

/// Where a guest is, as the last update or refresh found it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Placement {
    pub kind: PlacementKind,
    /// The guest's last known place, while it cannot be seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Its number on the hypervisor.
    #[serde(rename = "vmid", default, skip_serializing_if = "Option::is_none")]
    pub number: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlacementKind {
    OnNode,
    NotCreated,
    /// It was created, and the cluster says that it is gone.
    Absent,
    /// The cluster, or the guest's node, did not answer.
    Unreachable,
    /// The token is wrong, or may not see the guest.
    NotPermitted,
    /// A server that Wirebay did not make on a hypervisor.
    NotAGuest,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProjectState {
    /// The oldest one that runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_operation: Option<Operation>,
    /// All that run or wait, oldest first.
    #[serde(default)]
    #[schema(required)]
    pub operations: Vec<Operation>,
    /// Every key, orphans too.
    pub instances: BTreeMap<Key, InstanceState>,
    /// What is wrong with the project as a whole, such as a blueprint that does not parse.
    pub problems: Vec<Problem>,
    pub questions: Vec<Question>,
    /// The secrets wait for a passphrase.
    pub locked: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ProjectSummary {
    pub name: String,
    /// The project whose instances it inherits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extends: Option<String>,
    /// It is only to be extended, and no operation runs on it.
    #[serde(default, rename = "abstract", skip_serializing_if = "std::ops::Not::not")]
    pub is_abstract: bool,
}

impl ProjectSummary {
    /// One that extends none, and is not abstract.
    pub(crate) fn named(name: &str) -> ProjectSummary {
        ProjectSummary { name: name.to_owned(), extends: None, is_abstract: false }
    }
}

/// A recorded resource of a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResourceState {
    pub name: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    #[schema(value_type = IndexMap<String, Value>)]
    pub settings: Map,
    #[schema(value_type = IndexMap<String, Value>)]
    pub results: Map,
    pub drift: Vec<Change>,
    /// A write to it was cut off or failed.
    pub in_doubt: bool,
    /// It is no longer used, and waits to be deleted.
    pub retired: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Frame {
    Snapshot { seq: u64, state: Box<ProjectState> },
    Events { seq: u64, events: Vec<Event> },
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    Instance {
        state: InstanceState,
    },
    Removed {
        key: Key,
    },
    /// When an operation is queued, at its start, and at its end.
    Operation {
        operation: Operation,
    },
    Unit {
        #[serde(default, rename = "operationId")]
        #[schema(required)]
        operation_id: String,
        key: Key,
        outcome: Outcome,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        effect: Option<Effect>,
    },
    /// The blueprint changed. `problems` takes the place of the project's.
    Blueprint {
        problems: Vec<Problem>,
    },
    Library,
    /// An operation has been asked to cancel.
    Cancelling {
        #[serde(default, rename = "operationId")]
        #[schema(required)]
        operation_id: String,
    },
    /// Secrets were set, locked or unlocked.
    Secrets {
        locked: bool,
    },
    Question {
        question: Question,
    },
    /// The question was answered or dismissed.
    QuestionClosed {
        id: String,
    },
}
