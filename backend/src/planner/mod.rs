//! Planning: plain functions from what is declared and what is recorded to decisions, each with its reason.

mod abridge;
mod action;
pub(crate) mod changes;
mod consumers;
mod declared;
mod dependencies;
pub(crate) mod due_renewals;
mod footprint;
mod inputs;
mod order;
mod outdated;
mod plan_id;
pub(crate) mod renewal;
mod replacements;
pub(crate) mod rollout;
pub(crate) mod select;
mod shared;
mod steps;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use self::inputs::{Answers, missing_args, received, resolve, with_args};
pub(crate) use abridge::abridge;
pub(crate) use action::SelectedAction;
pub(crate) use consumers::InUse;
pub(crate) use declared::DeclarationStatus;
pub(crate) use footprint::Footprint;
pub(crate) use order::Order;
pub(crate) use outdated::{is_runnable, record_reasons};
pub(crate) use plan_id::PlanId;
pub(crate) use replacements::{Cascade, RecordId, Replacements};
pub(crate) use select::{Selection, select};
pub(crate) use shared::{Shared, SharedValue, shared_uses};
pub(crate) use steps::{Gate, GraphStep, Milestone, StepGraph};
use wirebay_library::{Blueprint, Graph, Library};
use wirebay_runner::Environment;

use crate::{Error, ports::secret::ProjectSecrets};

/// What a project declares at one moment.
#[derive(Clone, Default)]
pub(crate) struct Declared {
    /// Empty if the blueprint is missing or broken.
    pub graph: Arc<Graph>,
    /// What the graph was expanded from.
    pub blueprint: Arc<Blueprint>,
    pub library: Arc<Library>,
    /// Why the blueprint could not be read.
    pub fault: Option<Error>,
    /// `None` while the secrets are locked or unreadable.
    pub secrets: Option<Arc<ProjectSecrets>>,
    pub environment: Arc<Environment>,
    /// What other projects share with it. The graph is linked to that.
    pub shared: Arc<Shared>,
    /// The graph is that of the records, and each unit is made from what it was last applied with, but for renewals.
    pub is_as_applied: bool,
}
