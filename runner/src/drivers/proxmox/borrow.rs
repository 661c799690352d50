//! Who has a data disk. Proxmox lets any number of guests attach one volume, and they would corrupt it.

use futures::StreamExt;
use tokio::sync::OwnedMutexGuard;
use wirebay_library::Value;

use super::{
    api::{Cause, Fault, Outcome},
    config::{Config, Kind, storage_of},
    find::{Guest, Handle, PARALLEL_READS},
    part,
    session::Session,
};

pub(super) struct Borrowers {
    /// Each with its slot.
    pub known: Vec<(Guest, String)>,
    /// The vmids and nodes of the VMs that could not be read.
    unread: Vec<(u64, String)>,
}

fn slot_of(config: &Config, volume: &str) -> Option<String> {
    config.drives().into_iter().find(|drive| drive.volume == volume).map(|drive| drive.slot)
}

impl Session<'_> {
    pub(super) async fn is_shared(&self, node: &str, volume: &str) -> Outcome<bool> {
        Ok(self.storages(node).await?.iter().any(|it| it.shared && Some(it.name.as_str()) == storage_of(volume)))
    }

    /// To be held from the look at a volume's borrowers until the write that relies on it.
    pub(super) async fn lock_volume(&self, volume: &str) -> Outcome<OwnedMutexGuard<()>> {
        let lock = self.cluster.volumes.lock().entry(volume.to_owned()).or_default().clone();
        tokio::select! {
            held = lock.lock_owned() => Ok(held),
            () = self.cx.cancel.requested() => Err(Fault::new(Cause::Cancelled, "cancelled")),
        }
    }

    pub(super) async fn borrowers(&self, holder: &Guest, volume: &str) -> Outcome<Borrowers> {
        let survey = self.take_survey().await?;
        let unread = survey.unread.iter().filter(|it| it.kind == Kind::Qemu).map(|it| (it.vmid, it.node.clone()));
        let mut borrowers = Borrowers { known: Vec::new(), unread: unread.collect() };
        let others: Vec<_> = survey.guests.iter().filter(|it| it.vmid != holder.vmid).cloned().collect();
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
                Ok(slot) => borrowers.known.extend(slot.map(|slot| (guest, slot))),
                Err(fault) if fault.is_missing() => {}
                Err(fault) if fault.cause == Cause::Unreachable => borrowers.unread.push((guest.vmid, guest.node)),
                Err(fault) => return Err(fault),
            }
        }
        Ok(borrowers)
    }

    /// Fails unless it is sure that no guest has the volume, the one at `except` aside.
    pub(super) async fn require_unused(&self, holder: &Guest, volume: &str, except: Option<u64>) -> Outcome<()> {
        let Borrowers { known, unread } = self.borrowers(holder, volume).await?;
        if let Some((guest, slot)) = known.iter().find(|(guest, _)| Some(guest.vmid) != except) {
            let name = guest.name().map(|name| format!(" ({name})")).unwrap_or_default();
            return Err(Fault::refused(format!(
                "the data disk {volume} is still attached to {guest}{name} as {slot}; detach it there first"
            )));
        }
        match unread.first() {
            Some((vmid, node)) if self.is_shared(&holder.node, volume).await? => Err(Fault::new(
                Cause::Unreachable,
                format!("VM {vmid} may have the data disk {volume} attached, and its node {node} does not answer"),
            )),
            _ => Ok(()),
        }
    }

    /// Leave for `guest` to attach the disk on a wire, for as long as the result is held.
    pub(super) async fn borrow(&self, guest: &Guest, volume: &str, wire: &Value) -> Outcome<OwnedMutexGuard<()>> {
        let held = self.lock_volume(volume).await?;
        let (vmid, machine) = (part(wire, "vmid").as_i64().map_or(0, i64::unsigned_abs), part(wire, "machine"));
        let handle = Handle { vmid, machine: machine.as_str().unwrap_or_default().to_owned(), ..Handle::default() };
        let holder = self.find(Kind::Qemu, &handle).await?.filter(|(it, _)| slot_of(&it.config, volume).is_some());
        let Some((holder, _)) = holder else {
            return Err(Fault::refused(format!(
                "VM {vmid} of this cluster is not the holder of the wired data disk, so {volume} may be someone \
                 else's; wire the disk to the same cluster, and update it with `refresh`"
            )));
        };
        self.require_unused(&holder, volume, Some(guest.vmid)).await?;
        Ok(held)
    }
}
