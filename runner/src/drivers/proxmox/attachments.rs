//! Finds the guests that have a data disk attached. Proxmox lets several attach one volume, and they would corrupt it.

use futures::StreamExt;
use tokio::sync::OwnedMutexGuard;
use wirebay_library::Value;

use super::{
    api::{ApiError, ApiResult, Cause},
    config::{Config, Kind, storage_of},
    find::{Guest, GuestHandle, PARALLEL_READS},
    part,
    session::Session,
};

pub(super) struct Attachments {
    /// Each guest with the slot that holds the volume.
    pub known: Vec<(Guest, String)>,
    /// The vmids and nodes of the VMs that could not be read.
    unreadable: Vec<(u64, String)>,
}

fn slot_of(config: &Config, volume: &str) -> Option<String> {
    config.drives().into_iter().find(|drive| drive.volume == volume).map(|drive| drive.slot)
}

impl Session<'_> {
    pub(super) async fn is_shared(&self, node: &str, volume: &str) -> ApiResult<bool> {
        Ok(self.storages(node).await?.iter().any(|it| it.shared && Some(it.name.as_str()) == storage_of(volume)))
    }

    /// Hold the lock from reading a volume's attachments until the write that relies on them.
    pub(super) async fn lock_volume(&self, volume: &str) -> ApiResult<OwnedMutexGuard<()>> {
        let lock = self.cluster.volumes.lock().entry(volume.to_owned()).or_default().clone();
        tokio::select! {
            held = lock.lock_owned() => Ok(held),
            () = self.cx.cancel.requested() => Err(ApiError::new(Cause::Cancelled, "cancelled")),
        }
    }

    pub(super) async fn attachments(&self, holder: &Guest, volume: &str) -> ApiResult<Attachments> {
        let inventory = self.read_inventory().await?;
        let unreadable =
            inventory.unreadable.iter().filter(|it| it.kind == Kind::Qemu).map(|it| (it.vmid, it.node.clone()));
        let mut attachments = Attachments { known: Vec::new(), unreadable: unreadable.collect() };
        let others: Vec<_> = inventory.guests.iter().filter(|it| it.vmid != holder.vmid).cloned().collect();
        let reads = others.into_iter().map(|guest| async move {
            let slot = match slot_of(&guest.config, volume) {
                // A guest still writes to a disk whose detach is pending.
                None => self.get(&guest.path("/config?current=1")).await.map(|now| slot_of(&Config(now), volume)),
                slot => Ok(slot),
            };
            (guest, slot)
        });
        for (guest, slot) in futures::stream::iter(reads).buffered(PARALLEL_READS).collect::<Vec<_>>().await {
            match slot {
                Ok(slot) => attachments.known.extend(slot.map(|slot| (guest, slot))),
                Err(error) if error.is_missing() => {}
                Err(error) if error.cause == Cause::Unreachable => {
                    attachments.unreadable.push((guest.vmid, guest.node))
                }
                Err(error) => return Err(error),
            }
        }
        Ok(attachments)
    }

    /// Fails unless it is certain that no guest but `except` has the volume attached.
    pub(super) async fn require_unused(&self, holder: &Guest, volume: &str, except: Option<u64>) -> ApiResult<()> {
        let Attachments { known, unreadable } = self.attachments(holder, volume).await?;
        if let Some((guest, slot)) = known.iter().find(|(guest, _)| Some(guest.vmid) != except) {
            let name = guest.name().map(|name| format!(" ({name})")).unwrap_or_default();
            return Err(ApiError::refused(format!(
                "the data disk {volume} is still attached to {guest}{name} as {slot}; detach it there first"
            )));
        }
        match unreadable.first() {
            Some((vmid, node)) if self.is_shared(&holder.node, volume).await? => Err(ApiError::new(
                Cause::Unreachable,
                format!("VM {vmid} may have the data disk {volume} attached, and its node {node} does not answer"),
            )),
            _ => Ok(()),
        }
    }

    /// Verifies that `guest` may attach the wired data disk, and returns the volume's lock, to hold until it has.
    pub(super) async fn reserve_volume(
        &self,
        guest: &Guest,
        volume: &str,
        wire: &Value,
    ) -> ApiResult<OwnedMutexGuard<()>> {
        let held = self.lock_volume(volume).await?;
        let (vmid, machine) = (part(wire, "vmid").as_i64().map_or(0, i64::unsigned_abs), part(wire, "machine"));
        let handle =
            GuestHandle { vmid, machine: machine.as_str().unwrap_or_default().to_owned(), ..GuestHandle::default() };
        let holder = self.find(Kind::Qemu, &handle).await?.filter(|(it, _)| slot_of(&it.config, volume).is_some());
        let Some((holder, _)) = holder else {
            return Err(ApiError::refused(format!(
                "VM {vmid} of this cluster is not the holder of the wired data disk, so {volume} may be someone \
                 else's; wire the disk to the same cluster, and update it with `refresh`"
            )));
        };
        self.require_unused(&holder, volume, Some(guest.vmid)).await?;
        Ok(held)
    }
}
