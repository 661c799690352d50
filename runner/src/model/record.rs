//! What is recorded of a unit. A record is enough to read or delete what it describes, without the library or the blueprint.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use wirebay_library::{Digest, Key, Map};

use crate::{Obstacle, Phase, ResolvedInputs, ResourceRecord, Sharing};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UnitRecord {
    pub head: Head,
    pub resources: BTreeMap<Slot, ResourceRecord>,
}

/// All of a unit's record but its resources.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Head {
    /// What the last update that succeeded made it from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<ResolvedInputs>,
    /// What an update that has not succeeded began to make it from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempted: Option<ResolvedInputs>,
    /// That update wrote every object, and only its health check has not passed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub converged: bool,
    /// Units that some of its objects may use with no wire: it was wired to them before, or they took over one of its own.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub formerly: BTreeSet<Key>,
    /// For a unit with no objects: those whose values it once handed on, and that its users may still have.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub handed_on: BTreeSet<Key>,
    pub outputs: Map,
    /// Earlier outputs that only renewals have changed since, oldest first. Its users may still have these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before_renewals: Vec<Map>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub show: Map,
    /// The files that the applied definition read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Digest>,
    /// Resources that were applied, and have since been found gone.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<String>,
    /// The records of objects that a read found gone. A provider also says that to the wrong account, so a later read may
    /// take them back.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub gone: BTreeMap<Slot, ResourceRecord>,
    /// A unit that it depends on has deleted an object or made one anew, and its own objects have not been read since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recheck: Option<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Unfinished>,
    /// Why the last refresh could not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<String>,
    /// What kept the last run from a resource, by its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub obstacles: BTreeMap<String, Obstacle>,
    /// The job of a remote runner that has not reported its end.
    #[serde(rename = "errand", skip_serializing_if = "Option::is_none")]
    pub remote_job: Option<RemoteJob>,
    #[serde(skip_serializing_if = "Sharing::is_unset")]
    pub sharing: Sharing,
}

/// A job that is given to a remote runner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteJob {
    pub runner: String,
    pub id: String,
    /// How many entries of its journal the record holds.
    pub entries: usize,
}

/// A run that began to write and has not succeeded. With no error, it is still going on or was cut off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unfinished {
    pub run: RunKind,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunKind {
    Update,
    /// Deleting what an update left behind.
    Sweep,
    Destroy,
    Refresh,
}

/// Where a resource's record is kept in its unit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Slot {
    /// 0 for the object in use. Any other is retired: dropped, or the old half of a replacement.
    pub generation: u32,
    /// `file`, or `file[red]` for a `forEach` copy.
    pub name: String,
}

impl UnitRecord {
    /// Whether it has any record, or any write in doubt.
    pub fn is_deployed(&self) -> bool {
        self.head.applied.is_some() || !self.resources.is_empty() || !self.head.gone.is_empty()
    }

    /// The remote job that may still be writing to one of its objects.
    pub fn blocked_by(&self) -> Option<&RemoteJob> {
        self.head.remote_job.as_ref().filter(|_| self.resources.values().any(ResourceRecord::is_in_doubt))
    }

    /// Whether there is nothing in it to keep.
    pub fn is_blank(&self) -> bool {
        self.resources.is_empty() && self.head == Head::default()
    }

    /// What it was last made from, or was being made from.
    pub fn resolved(&self) -> Option<&ResolvedInputs> {
        self.head.attempted.as_ref().or(self.head.applied.as_ref())
    }

    /// What its objects were last all made from. Actions and health checks see this.
    pub fn in_effect(&self) -> Option<&ResolvedInputs> {
        if self.head.converged { self.resolved() } else { self.head.applied.as_ref() }
    }

    /// The units that it stands on, by every wiring that one of its objects may still use.
    pub fn upstream(&self) -> BTreeSet<&Key> {
        let bases = self.head.applied.iter().chain(&self.head.attempted);
        bases.flat_map(|resolved| resolved.wiring.upstream()).chain(&self.head.formerly).collect()
    }

    /// The ids of the definitions that state must keep for it.
    pub fn definitions(&self) -> impl Iterator<Item = &Digest> {
        let specs = self.resources.values().flat_map(|record| match &record.phase {
            Phase::Updating { to, .. } => [Some(&record.spec), Some(&**to)],
            _ => [Some(&record.spec), None],
        });
        let programs = specs.filter_map(|spec| Some(&spec?.binding.program()?.definition));
        self.head.applied.iter().chain(&self.head.attempted).map(|resolved| &resolved.definition).chain(programs)
    }

    /// The records under one name: the one in use, then those that are retired.
    pub fn named(&self, name: &str) -> impl Iterator<Item = (&Slot, &ResourceRecord)> {
        let last = self.resources.last_key_value().map_or(0, |(slot, _)| slot.generation);
        (0..=last)
            .filter_map(move |generation| self.resources.get_key_value(&Slot { generation, name: name.to_owned() }))
    }

    pub fn current(&self) -> impl Iterator<Item = (&Slot, &ResourceRecord)> {
        self.resources.range(..Slot::FIRST_RETIRED)
    }

    pub fn retired(&self) -> impl DoubleEndedIterator<Item = (&Slot, &ResourceRecord)> {
        self.resources.range(Slot::FIRST_RETIRED..)
    }
}

impl Slot {
    const FIRST_RETIRED: Slot = Slot { generation: 1, name: String::new() };

    pub fn current(name: impl Into<String>) -> Slot {
        Slot { generation: 0, name: name.into() }
    }

    pub fn is_retired(&self) -> bool {
        self.generation > 0
    }

    /// Its name in the module: `file` for `file[red]`.
    pub fn declared_name(&self) -> &str {
        self.name.split_once('[').map_or(&self.name, |(name, _)| name)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.generation, self.name)
    }
}

impl From<Slot> for String {
    fn from(slot: Slot) -> String {
        slot.to_string()
    }
}

impl TryFrom<String> for Slot {
    type Error = String;

    fn try_from(text: String) -> Result<Slot, String> {
        text.split_once(':')
            .and_then(|(generation, name)| Some(Slot { generation: generation.parse().ok()?, name: name.to_owned() }))
            .ok_or_else(|| format!("`{text}` does not name a resource's record"))
    }
}
