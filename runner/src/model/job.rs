//! A job for the runner, and its report. Both can be serialized, so that a runner may be on another machine.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use wirebay_library::{Definition, HealthDef, Key, Map, ScriptDef, Value};

use crate::{
    Action, CheckResult, FormerPlace, Guard, Loss, Object, RemoteJob, Rename, Renaming, ResolvedInputs, ResourceStep,
    RunKind, Slot, Twin, UnitRecord, Wait,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub owner_scope: OwnerScope,
    /// The same for every job of one plan or operation, and for no other.
    pub run: String,
    pub key: Key,
    pub task: Task,
    pub mode: Mode,
    pub record: UnitRecord,
    pub options: JobOptions,
    /// Empty if today's secrets are the recorded ones.
    pub rotated: Vec<RotatedInputs>,
    /// Those that hold the files which the record's resources need.
    pub definitions: Vec<Arc<Definition>>,
    /// An update's own inputs, then the recorded wires. One is left out if no record can be behind what it gives.
    pub wires: Vec<Wire>,
    /// Set if it is to run on a remote runner.
    pub remote_job: Option<RemoteJob>,
}

/// A value that came over a wire, and what has become of it. Where two wires brought the same value, the first one is used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wire {
    pub brought: Value,
    pub since: Since,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Since {
    /// What its source's record gives now, with today's secrets.
    Gives(Value),
    /// Its source's guest is known to be gone.
    Gone,
    /// This update takes its server from elsewhere. The value is the old one, as it is reached today.
    Left(Value),
}

/// What a unit was last made from, and the same with today's secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RotatedInputs {
    pub recorded: Recipe,
    pub today: Recipe,
    /// Each secret that differs, as it was and as it is. For records that the recipe no longer gives.
    pub swaps: Vec<(Value, Value)>,
}

/// Whose objects these are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnerScope {
    pub owner: String,
    pub project: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub definition: Arc<Definition>,
    pub resolved: ResolvedInputs,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    /// Makes the unit match a recipe. What it no longer needs is retired, not deleted.
    Update {
        recipe: Box<Recipe>,
        force: bool,
    },
    /// Deletes these records ahead of the unit's update or sweep, since they are in the way of a replacement.
    Delete(BTreeSet<Slot>),
    /// Gives these objects some of their new settings ahead of the unit's update, since their names are wanted.
    Rename(BTreeMap<Slot, Renaming>),
    /// Deletes what is retired.
    Sweep,
    Destroy,
    /// Reads every object. With the applied recipe, the outputs follow what was read.
    Refresh {
        applied: Option<Box<Recipe>>,
    },
    /// Reads every object only to learn whether it is still there.
    Verify,
    /// Writes a line that a unit has for another unit's guest. The job has no record, and goes to that other unit's runner.
    Annotate(Box<Annotation>),
    /// Checks the unit's health once, and reports the result. It writes no journal entry.
    Check(Arc<HealthDef>),
    /// Runs an action's script or call on the unit as it was last applied. It writes no journal entry.
    Script(Box<ScriptTask>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptTask {
    /// For its log and its errors, as in "the backup script failed".
    pub name: String,
    pub script: ScriptDef,
    pub params: Map,
    pub purpose: ScriptPurpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ScriptPurpose {
    /// It changes nothing, so the first cancel ends it.
    Read,
    /// Only a second cancel kills it.
    Write,
    /// A write that is left out if its server is gone, since nothing is left there to save.
    BeforeDelete,
}

/// A line for the notes of a guest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Annotation {
    /// The guest's, as are `settings` and `object`.
    pub resource_type: String,
    pub settings: Map,
    pub object: Object,
    /// Whose line it is.
    pub mark: String,
    /// `None` takes the line out.
    pub text: Option<String>,
}

/// A preview takes the same path as the real thing and writes the same entries, but asks no provider to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    Apply,
    Preview,
    /// The preview that a launch checks itself by. It leaves out forecasts, which no check depends on.
    Preflight,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobOptions {
    pub adopt: bool,
    pub recover: bool,
    /// Someone will be there to answer questions.
    pub ask: bool,
    pub no_delete: bool,
    /// Its certificates are renewed, whether or not they are due.
    pub renew: bool,
    /// The update has no cause but a renewal, in the unit or upstream. What can run again in place is then not replaced.
    pub is_renewal: bool,
    /// The whole unit is protected.
    pub protect: bool,
    /// Names the units of other projects that stand on it. It then deletes no object ahead of its replacement.
    pub used_by: Option<String>,
    /// From today's files, by declared name. For any other resource the record says.
    pub guards: BTreeMap<String, Guard>,
    /// The resources that a reviewed plan showed as deleted or replaced, and with `Update` those that it showed as rebooted.
    pub reviewed: Option<BTreeSet<(String, Action)>>,
    /// In a preflight: no check depends on the unit's creates, so plugins need not plan them.
    pub skip_create_plans: bool,
    /// In a preview: an object upstream has yet to be written, so a provider that cannot answer now may then.
    pub upstream_pending: bool,
    /// In a preview: no result of a delete-first replacement is known, which shows what could not stay in another such object.
    pub hides_replaced: bool,
    /// In a preview: the unit has been destroyed for a recreate, so its old objects are still there to be found.
    pub is_recreated: bool,
    /// The job before this one has read every object, so the drift that it found is repaired with no second look.
    pub just_read: bool,
    /// The project had records at the launch, so each write of a plugin's object takes a [`crate::Reservation`].
    pub reserve_writes: bool,
    /// The records that are not deleted for a replacement until their dependents have been. See [`Wait::Dependents`].
    pub has_dependents: BTreeSet<Slot>,
    /// The records that are deleted early on a server which the unit is leaving. If that fails, its update tries again.
    pub moving: BTreeSet<Slot>,
    /// The resources that an earlier job of this update has written, and that are not forced again.
    pub written: BTreeSet<String>,
    /// By resource: a record that is about to be deleted, and whose object has the name that the resource wants. It takes
    /// that object over if it can change it in place.
    pub offered: BTreeMap<String, Twin>,
    /// The check that an update has to pass before it is applied.
    pub health: Option<Arc<HealthDef>>,
    /// The remote runner that has the job, if any.
    pub runner: Option<String>,
    /// For a remote runner: what the server has around the unit's files and does not send, from the workspace.
    pub left_out: Vec<String>,
    /// Set if the unit's objects were made on another runner than this one.
    pub former_runner: Option<FormerPlace>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub end: End,
    /// What was done, or would be.
    pub steps: Vec<ResourceStep>,
    /// In a preview: why the whole operation must not start.
    pub objections: Vec<Objection>,
    /// Sentences for the plan about the unit as a whole.
    pub notes: Vec<String>,
    /// What a job that ends as [`End::Waiting`] waits for.
    pub waits: Vec<Wait>,
    /// In a preview of an update: the recorded objects that would be deleted.
    pub losses: Vec<Loss>,
    /// In a preview of an update: the objects of plugins that would be changed in place, and may give up a name by that.
    pub renames: Vec<Rename>,
    /// In a preview: something outside would be written.
    pub writes: bool,
    /// In a preview: each resource that would take over an object that is not its own, with what was found.
    pub adoptions: BTreeMap<String, String>,
    /// In a preview: the resources that would get a new key or random value, which lives only in state.
    pub generated: BTreeSet<String>,
    /// What the job's last health check found.
    pub health: Option<CheckResult>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum End {
    #[default]
    Done,
    Failed(String),
    Cancelled,
    /// An update has done what it can until other steps have run. It is then to be given again.
    Waiting,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Objection {
    Protected(String),
    Duplicate(String),
    /// Another project stands on what would be deleted.
    InUse(String),
}

impl Objection {
    pub fn message(&self) -> &String {
        let (Objection::Protected(message) | Objection::Duplicate(message) | Objection::InUse(message)) = self;
        message
    }
}

impl OwnerScope {
    /// The ownership mark of a resource.
    pub fn mark(&self, key: &str, resource: &str) -> String {
        format!("wirebay/{}/{}/{key}/{resource}", self.owner, self.project)
    }

    /// The same owner's scope in another project, if one is given.
    pub fn or_in(&self, project: Option<&str>) -> OwnerScope {
        OwnerScope { owner: self.owner.clone(), project: project.unwrap_or(&self.project).to_owned() }
    }
}

impl Task {
    pub fn kind(&self) -> RunKind {
        match self {
            Task::Update { .. } | Task::Rename(_) | Task::Annotate(_) => RunKind::Update,
            Task::Delete(_) | Task::Sweep => RunKind::Sweep,
            Task::Destroy => RunKind::Destroy,
            Task::Refresh { .. } | Task::Verify | Task::Check(_) | Task::Script(_) => RunKind::Refresh,
        }
    }

    /// Whether it leaves the unit's record alone. Such a job takes no concurrency slot, and runs beside the unit's others.
    pub fn runs_beside(&self) -> bool {
        matches!(self, Task::Check(_) | Task::Script(_))
    }
}
