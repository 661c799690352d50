//! What a guest's steps need of the cluster, checked before anything is written.

use super::{
    record::{Seen, View},
    steps::{Act, Step, Wish, destination, outcome},
};
use crate::drivers::{
    common::settings::Settings,
    proxmox::{
        api::{Fault, Outcome},
        config::{Kind, items, storage_of},
        find::Guest,
        part,
        place::{Device, Needs},
        session::Session,
    },
};

fn storages(view: &View) -> impl Iterator<Item = &str> {
    view.disks.values().filter_map(|disk| storage_of(&disk.id))
}

fn devices(view: &View) -> impl Iterator<Item = Device> {
    let bus = |field: &str| if field.starts_with("pci") { "pci" } else { "usb" };
    view.all("mapping").map(move |(field, name)| Device { bus: bus(field), name: name.to_owned() })
}

impl Needs {
    /// Adds the bridges and devices that `after` has and `before` lacks.
    pub(super) fn add_hardware(&mut self, before: &View, after: &View) {
        let bridges = after.all("bridge").filter(|(_, new)| before.all("bridge").all(|(_, old)| old != *new));
        self.bridges.extend(bridges.map(|(_, bridge)| bridge.to_owned()));
        self.devices.extend(devices(after).filter(|new| devices(before).all(|old| old != *new)));
    }

    /// Adds the disks that these steps make. `beside` is the boot disk's storage.
    pub(super) fn add_new_disks(&mut self, wish: Wish<'_>, steps: &[Step], beside: Option<&str>) {
        for step in steps {
            let Act::Allocate(slot) = &step.act else { continue };
            let disk = part(wish.desired.value("disks"), slot);
            let (named, format) = (part(&disk, "storage"), part(&disk, "format"));
            if let Some(storage) = if named.is_null() { beside } else { named.as_str() } {
                self.add_disk(storage, wish.kind, format.as_str());
            }
        }
    }
}

impl Session<'_> {
    pub(super) async fn require_pool(&self, pool: &str) -> Outcome<()> {
        let pools = &self.listing().await?.pools;
        if pools.iter().any(|it| it == pool) {
            return Ok(());
        }
        let others = if pools.is_empty() { String::new() } else { format!(", only {}", pools.join(", ")) };
        Err(Fault::refused(format!(
            "the cluster has no pool {pool} that the token may see (which takes Pool.Audit){others}; \
             pools are made under Datacenter, Permissions"
        )))
    }

    /// Fails if the steps of a guest that exists could not be carried out. Returns a note for the plan.
    pub(super) async fn rehearse_steps(&self, wish: Wish<'_>, seen: &Seen, steps: &[Step]) -> Outcome<Option<String>> {
        let (before, after, mut needs) = (&seen.next, outcome(&seen.next, steps), Needs::default());
        if let Some(pool) = wish.desired.text("pool").filter(|_| steps.iter().any(|it| matches!(it.act, Act::Join(_))))
        {
            self.require_pool(pool).await?;
        }
        let boot_disk = before.boot_disk.as_ref().and_then(|slot| before.disks.get(slot));
        needs.add_new_disks(wish, steps, boot_disk.and_then(|disk| storage_of(&disk.id)));
        needs.add_hardware(before, &after);
        let moves_to = destination(steps);
        let needs_nothing = needs.storages.is_empty() && needs.bridges.is_empty() && needs.devices.is_empty();
        if moves_to.is_none() && needs_nothing || wish.desired.value("node").is_unknown() {
            return Ok(None);
        }
        // The record may be behind: the guest may have gone, or have been moved or stopped.
        let Some(guest) = self.guest(wish.vmid.unwrap_or(0)).await?.filter(|it| it.kind == wish.kind) else {
            return Ok(None);
        };
        let Some(node) = moves_to.filter(|node| *node != guest.node) else {
            let objection = self.objection(&guest.node, &needs).await?;
            return objection.map_or(Ok(None), |why| Err(Fault::refused(format!("on its node {}: {why}", guest.node))));
        };
        let cannot = |fault: Fault| Fault { text: format!("it cannot move to {node}: {}", fault.text), ..fault };
        let stays_on = wish.kind == Kind::Qemu && wish.desired.value("started").as_bool() != Some(false);
        let is_live = stays_on && self.is_running(&guest).await?;
        needs.named = Some(node.to_owned());
        storages(before).for_each(|storage| needs.add_disk(storage, wish.kind, None));
        needs.add_hardware(&View::default(), &after);
        // It moves before its other changes are written.
        needs.devices.extend(devices(before));
        if is_live {
            needs.add_hardware(&after, before);
            self.require_live_migration(before).await.map_err(cannot)?;
        }
        self.candidates(&*self.listing().await?, &needs).await.map_err(cannot)?;
        self.snapshots_in_the_way(&guest, before).await
    }

    async fn require_live_migration(&self, view: &View) -> Outcome<()> {
        for device in devices(view) {
            if !self.mapping(&device).await?.is_some_and(|it| it.moves_live) {
                return Err(Fault::refused(format!("it runs with the {device}; set `started: false` for the move")));
            }
        }
        Ok(())
    }

    /// Only a warning, since a stopped guest on ZFS or qcow2 can take its snapshots along.
    async fn snapshots_in_the_way(&self, guest: &Guest, view: &View) -> Outcome<Option<String>> {
        let all = self.storages(&guest.node).await?;
        let Some(local) = storages(view).find(|name| all.iter().any(|it| it.name == *name && !it.shared)) else {
            return Ok(None);
        };
        let snapshots = self.get(&guest.path("/snapshot")).await?;
        let names = items(&snapshots).iter().filter_map(|it| it["name"].as_str()).filter(|name| *name != "current");
        let names = names.collect::<Vec<_>>().join(", ");
        Ok((!names.is_empty()).then(|| {
            format!(
                "snapshots on the local storage {local} block a move, unless it is offline on ZFS or qcow2: {names}"
            )
        }))
    }
}
