//! Takes an ISO out of the VMs that have it as a CD, since Proxmox starts no VM whose CD is missing.

use serde_json::{Map as JsonMap, Value as Json};

use super::{
    api::{ApiError, ApiResult, Cause},
    config::{Kind, storage_of},
    find::Guest,
    session::Session,
};

/// The part of a mark that names the workspace: `wirebay/OWNER`.
fn workspace_of(mark: &str) -> Vec<&str> {
    mark.split('/').take(2).collect()
}

/// The change that empties each drive that holds `volume`.
fn ejections(guest: &Guest, volume: &str) -> JsonMap<String, Json> {
    let drives = guest.config.drives().into_iter().filter(|drive| drive.is_cd && drive.volume == volume);
    drives.map(|drive| (drive.slot, "none,media=cdrom".into())).collect()
}

impl Session<'_> {
    /// Ejects each ISO that has been deleted from its storage, so that the VM can start.
    pub(super) async fn eject_missing(&self, guest: &Guest) -> ApiResult<()> {
        let cds = guest.config.drives().into_iter().filter(|drive| drive.is_cd && !drive.volume.contains("cloudinit"));
        for volume in cds.map(|drive| drive.volume).filter(|volume| storage_of(volume).is_some()) {
            // If the storage cannot be read, the start will report that.
            if let Ok(None) = self.volume(&guest.node, &volume).await {
                self.edit(guest, |guest| Ok(ejections(guest, &volume))).await?;
                self.cx.log.line(&format!("ejected {volume} from {guest}, since its storage no longer has it"));
            }
        }
        Ok(())
    }

    /// Ejects `volume` on the nodes for which `loses_it` holds, before it is deleted. Fails, with nothing changed, if a
    /// VM that is not ours has it.
    pub(super) async fn eject(&self, volume: &str, loses_it: impl Fn(&str) -> bool) -> ApiResult<()> {
        let inventory = self.read_inventory().await?;
        if let Some(vm) = inventory.unreadable.iter().find(|it| it.kind == Kind::Qemu && loses_it(&it.node)) {
            let (vmid, node) = (vm.vmid, &vm.node);
            let text = format!("VM {vmid} may have {volume} as its CD, and its node {node} is offline");
            return Err(ApiError::new(Cause::Unreachable, text));
        }
        let users = || inventory.guests.iter().filter(|it| loses_it(&it.node) && !ejections(it, volume).is_empty());
        let is_ours =
            |guest: &Guest| guest.mark_line().is_some_and(|it| workspace_of(&it.mark) == workspace_of(self.cx.mark));
        if let Some(other) = users().find(|guest| !is_ours(guest)) {
            return Err(ApiError::refused(format!(
                "{other} is not ours, and has {volume} as its CD, without which it would not start; eject it there"
            )));
        }
        for guest in users() {
            self.edit(guest, |guest| Ok(ejections(guest, volume))).await?;
            self.cx.log.line(&format!("ejected {volume} from {guest}"));
        }
        Ok(())
    }
}
