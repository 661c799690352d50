//! What happens, or would happen, to one resource.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::{Change, MaskedText, ReplaceOrder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    Update,
    Replace,
    Destroy,
    Refresh,
    Move,
    Adopt,
    /// It cannot be planned until a value is known.
    Deferred,
}

/// What a change does to a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    /// Only the record changes: the setting counts when a machine is made.
    Recorded,
    Live,
    /// The machine is restarted or shut down.
    Reboot,
    Replace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceStep {
    pub name: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    pub action: Action,
    pub changes: Vec<Change>,
    /// For a change to text that is only partly secret: its texts with the secrets masked, by the change's path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub masked: BTreeMap<String, MaskedText>,
    /// For a machine: what each change does to it, by the change's path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub impacts: BTreeMap<String, Impact>,
    /// Why it is replaced or deferred, and whatever else a reviewer should know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// For a replacement: `delete-first` or `create-first`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub order: Option<ReplaceOrder>,
    /// The action depends on a value that is not known yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub possible: bool,
    /// It takes over an object that is already there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// Its record goes, and the object is left standing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retained: bool,
}

impl Action {
    /// For the log.
    pub(crate) fn past(self) -> &'static str {
        match self {
            Action::Create => "created",
            Action::Update => "updated",
            Action::Replace => "replaced",
            Action::Destroy => "deleted",
            Action::Refresh => "read",
            Action::Move => "moved",
            Action::Adopt => "adopted",
            Action::Deferred => "deferred",
        }
    }
}

impl ResourceStep {
    pub fn new(name: &str, resource_type: &str, action: Action) -> ResourceStep {
        ResourceStep {
            name: name.to_owned(),
            resource_type: resource_type.to_owned(),
            action,
            changes: Vec::new(),
            masked: BTreeMap::new(),
            impacts: BTreeMap::new(),
            notes: Vec::new(),
            order: None,
            possible: false,
            adopted: false,
            retained: false,
        }
    }

    pub fn reboots(&self) -> bool {
        self.action != Action::Replace && self.impacts.values().any(|impact| *impact == Impact::Reboot)
    }

    pub(crate) fn noting(mut self, note: String) -> ResourceStep {
        self.notes.push(note);
        self
    }
}
