//! The shapes that the API, the WebSocket and `--json` speak. The OpenAPI document and the canvas's types come from these.

mod access;
mod checkout;
mod custody;
mod drawing;
mod edits;
mod impact;
mod library;
mod operation;
mod plan;
mod plugins;
mod runners;
mod state;

pub use access::{AuditEntry, AuditOutcome, AuditPage, AuditQuery, CreatedToken, Role, Session, Token, TokenRequest};
pub use checkout::{CheckoutFiles, FileDifference, FileDifferences, NamedFiles};
pub use custody::{
    Backup, BackupOperation, BackupProject, BackupRow, BlueprintEdit, BlueprintText, Identity, IdentityStatus,
    ImportRequest, Imported, Opened,
};
pub use drawing::{Composed, Composition, InstancePatches, Orphan};
pub use edits::{Added, Changes, Delta, Edit, EditRequest, EditResult, OnClash, Rename};
pub use impact::{Consequence, ImpactQuery, UnitImpact};
pub use library::{FetchedLibrary, LibraryPin};
pub use operation::{
    Effect, LogLine, LogPage, LogQuery, Operation, OperationOptions, OperationPage, OperationRequest, OperationStatus,
    OperationType, Outcome, PageQuery, Question, UnitRun,
};
pub use plan::{Plan, Reason, ReasonKind, Step};
pub use plugins::{AddedPlugin, Plugin, PluginDownload, PluginList, PluginRequest, PluginUpgrade, UpgradedPlugin};
pub use runners::Runner;
pub use state::{
    Event, Frame, InstanceState, Placement, PlacementKind, ProjectState, ProjectSummary, ResourceState, Status,
};
pub use wirebay_runner::{Action, Impact, ResourceStep};
