//! The scanners for Ansible's playbooks and inventories.
//!
//! They take what one playbook needs and no more, so that two playbooks in one folder do not rerun for each other. The
//! files taken only decide when a unit is outdated: Ansible sees all others too, and reports what is missing.

mod config;
mod dependencies;
mod finder;
mod inventory;
mod references;
mod scalars;
#[cfg(test)]
mod tests;

pub use self::inventory::PlaybookFolder;
use super::{Reading, ScanTarget, Scanner};
use crate::program::Snapshot;

impl Reading {
    pub const INVENTORY: Reading = Reading("inventory");
    pub const PLAYBOOK: Reading = Reading("playbook");
}

/// An inventory's file or folder, with the variables beside it.
pub(super) struct Inventory;

impl Scanner for Inventory {
    fn name(&self) -> Reading {
        Reading::INVENTORY
    }

    fn accepts_folders(&self) -> bool {
        true
    }

    fn scan(&self, target: &ScanTarget, snapshot: &mut Snapshot) -> Result<(), String> {
        dependencies::of_inventory(snapshot, target.workspace, target.path)
    }
}

/// A playbook, with its configuration, its default inventory and all that it refers to.
pub(super) struct Playbook;

impl Scanner for Playbook {
    fn name(&self) -> Reading {
        Reading::PLAYBOOK
    }

    fn environment_variables(&self) -> &'static [&'static str] {
        &[PlaybookFolder::INVENTORY_VARIABLE]
    }

    fn searched_folders(&self) -> &'static [&'static str] {
        &["files", "templates", "vars", "tasks", "handlers", "roles"]
    }

    fn yaml_1_1_attribute(&self, resource_type: &str) -> Option<&'static str> {
        (resource_type == "ansible.playbook").then_some("vars")
    }

    fn scan(&self, target: &ScanTarget, snapshot: &mut Snapshot) -> Result<(), String> {
        snapshot.include(target.path)?;
        dependencies::of_playbook(snapshot, target)
    }
}
