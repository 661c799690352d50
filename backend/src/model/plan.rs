//! What an operation would do, and why.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::{Change, Key, MaskedText};
use wirebay_runner::{Action, ResourceStep};

use super::{OperationType, RollbackPlan};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Plan {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: OperationType,
    /// Only units with something to do, in order. A recreate has a unit twice: destroyed, then created.
    pub steps: Vec<Step>,
    /// Things to know, such as the orphans that it leaves standing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Present if it is the plan of a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackPlan>,
    /// It is from an older commit than the last deployed one, so a launch needs `allowOlder`.
    #[serde(default, rename = "olderCommit", skip_serializing_if = "std::ops::Not::not")]
    pub older_commit: bool,
}

impl Plan {
    /// Whether it neither runs a unit nor edits the blueprint.
    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.rollback.as_ref().is_none_or(|rollback| rollback.edits.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Step {
    pub key: Key,
    pub action: Action,
    pub reasons: Vec<Reason>,
    pub resources: Vec<ResourceStep>,
    /// Why the unit would fail as things stand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasonKind {
    NotCreated,
    Unfinished,
    Drifted,
    RenewalDue,
    TypeChanged,
    DefinitionChanged,
    FileChanged,
    ArgChanged,
    SecretChanged,
    OptionsChanged,
    WiringChanged,
    InputChanged,
    /// An object that it depends on was replaced or deleted, and its own have not been read since.
    DependencyReplaced,
    Moved,
    /// Something that it no longer uses waits to be deleted.
    PendingDelete,
    /// A composite's: one of its children is outdated.
    ChildOutdated,
    /// A composite's, beside `child_outdated`: one of its children has drifted.
    ChildDrifted,
    Forced,
    Requested,
    /// It is deployed on top of what is being destroyed.
    Dependent,
    /// It is no longer declared.
    Removed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Reason {
    pub kind: ReasonKind,
    pub message: String,
    /// The arg, secret, input, file or resource in question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The other instance in question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Key>,
    /// What was applied, and what is wanted. For drift: what was applied, and what is there now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// For a change to text that is only partly secret: its texts with the secrets masked, by the change's path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub masked: BTreeMap<String, MaskedText>,
    /// In an instance's state: some changes are left out or cut short. A plan has them whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abridged: bool,
}

impl Reason {
    pub fn new(kind: ReasonKind, message: impl Into<String>) -> Reason {
        let (changes, masked) = Default::default();
        Reason { kind, message: message.into(), name: None, from: None, changes, masked, abridged: false }
    }

    pub(crate) fn about(self, name: impl Into<String>) -> Reason {
        Reason { name: Some(name.into()), ..self }
    }

    pub(crate) fn involving(self, key: &Key) -> Reason {
        Reason { from: Some(key.clone()), ..self }
    }
}
