//! The shapes that the API, the WebSocket and `--json` speak. The OpenAPI document and the canvas's types come from these.

mod access;
mod actions;
mod backup;
mod blueprint;
mod caller;
mod canvas;
mod checkout;
mod checkout_plan;
mod deployment;
mod edits;
mod environments;
mod health;
mod identity;
mod impact;
mod library;
mod moves;
mod operation;
mod plan;
mod plugins;
mod runners;
mod sharing;
mod state;
mod terminal;

pub(crate) use self::access::{SCHEDULE, TOKEN_PREFIX};
pub use self::backup::{Backup, BackupOperation, BackupProject, BackupRow, ImportRequest, Imported, Opened};
pub(crate) use self::caller::{Caller, EVERY_PROJECT, OWNER, Permission};
pub use self::canvas::{Composed, Composition, InstancePatches, Orphan};
pub use self::{
    blueprint::{BlueprintEdit, BlueprintText},
    identity::{Identity, IdentityStatus},
};
pub use access::{AuditEntry, AuditOutcome, AuditPage, AuditQuery, CreatedToken, Role, Session, Token, TokenRequest};
pub use actions::{ActionArg, ActionRun, InstanceAction};
pub use checkout::{CheckoutFiles, FileDifference, FileDifferences, NamedFiles};
pub use checkout_plan::{CheckoutFile, CheckoutPlan, CheckoutPlanRequest, NamedCheckoutFiles};
pub use deployment::{GitSource, Rollback, RollbackPlan};
pub use edits::{
    Added, BlueprintContents, Changes, Delta, Edit, EditRequest, EditResult, InstanceIdentity, OnClash, Rename,
};
pub use environments::{
    ArgsChanged, ArgsEdit, Inheritance, InheritanceEdit, InstanceDifference, Override, OverrideTarget, Side,
};
pub use health::{HealthQuery, HealthReport, HealthRequest, HealthStatus, HealthTotals, InstanceHealth, UnitHealth};
pub use impact::{Consequence, ImpactQuery, UnitImpact};
pub use library::{FetchedLibrary, LibraryPin};
pub use moves::{MoveRequest, Moved, RenameRequest, ShareGrant};
pub use operation::{
    Effect, LogLine, LogPage, LogQuery, Operation, OperationOptions, OperationPage, OperationRequest, OperationStatus,
    OperationType, Outcome, PageQuery, Question, UnitRollback, UnitRun,
};
pub use plan::{Plan, Reason, ReasonKind, Step};
pub use plugins::{AddedPlugin, Plugin, PluginDownload, PluginList, PluginRequest, PluginUpgrade, UpgradedPlugin};
pub use runners::Runner;
pub(crate) use runners::RunnerGrant;
pub use sharing::{ProjectHealth, ProjectWire, SharedOutput, UnitTotals, WorkspaceOverview};
pub use state::{
    Event, Fact, Frame, InstanceState, Placement, PlacementKind, ProjectState, ProjectSummary, ResourceState, Status,
};
pub(crate) use terminal::{STDERR, STDOUT, TerminalControl, TerminalEvent, TerminalRequest};
pub use wirebay_runner::{Action, Impact, ResourceStep};
