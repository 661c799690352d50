//! What a guest's steps need of the cluster, checked before anything is written.

use super::{
    record::{ConfigView, Observed},
    steps::{Action, GuestPlanner, Step, destination, view_after},
};
use crate::drivers::{
    common::settings::Settings,
    proxmox::{
        api::{ApiError, ApiResult},
        config::{Kind, items, storage_of},
        find::Guest,
        part,
        placement::{Device, Requirements},
        session::Session,
    },
};

fn storages(view: &ConfigView) -> impl Iterator<Item = &str> {
    view.disks.values().filter_map(|disk| storage_of(&disk.id))
}

fn devices(view: &ConfigView) -> impl Iterator<Item = Device> {
    let bus = |field: &str| if field.starts_with("pci") { "pci" } else { "usb" };
    view.all("mapping").map(move |(field, name)| Device { bus: bus(field), name: name.to_owned() })
}

impl Requirements {
    /// Adds the bridges and devices that `after` has and `before` lacks.
    pub(super) fn add_hardware(&mut self, before: &ConfigView, after: &ConfigView) {
        let bridges = after.all("bridge").filter(|(_, new)| before.all("bridge").all(|(_, old)| old != *new));
        self.bridges.extend(bridges.map(|(_, bridge)| bridge.to_owned()));
        self.devices.extend(devices(after).filter(|new| devices(before).all(|old| old != *new)));
    }

    /// Adds the disks that these steps make. `boot_storage` is the boot disk's storage.
    pub(super) fn add_new_disks(&mut self, planner: GuestPlanner<'_>, steps: &[Step], boot_storage: Option<&str>) {
        for step in steps {
            let Action::Allocate(slot) = &step.action else { continue };
            let disk = part(planner.desired.value("disks"), slot);
            let (named, format) = (part(&disk, "storage"), part(&disk, "format"));
            if let Some(storage) = if named.is_null() { boot_storage } else { named.as_str() } {
                self.add_disk(storage, planner.kind, format.as_str());
            }
        }
    }
}

impl Session<'_> {
    pub(super) async fn require_pool(&self, pool: &str) -> ApiResult<()> {
        let pools = &self.listing().await?.pools;
        if pools.iter().any(|it| it == pool) {
            return Ok(());
        }
        let others = if pools.is_empty() { String::new() } else { format!(", only {}", pools.join(", ")) };
        Err(ApiError::refused(format!(
            "the cluster has no pool {pool} that the token may see (which takes Pool.Audit){others}; \
             pools are made under Datacenter, Permissions"
        )))
    }

    /// Fails if an existing guest's steps could not be applied. Returns a note for the plan.
    pub(super) async fn preflight_steps(
        &self,
        planner: GuestPlanner<'_>,
        observed: &Observed,
        steps: &[Step],
    ) -> ApiResult<Option<String>> {
        let (before, after, mut requirements) =
            (&observed.configured, view_after(&observed.configured, steps), Requirements::default());
        if let Some(pool) =
            planner.desired.text("pool").filter(|_| steps.iter().any(|it| matches!(it.action, Action::JoinPool(_))))
        {
            self.require_pool(pool).await?;
        }
        let boot_disk = before.boot_disk.as_ref().and_then(|slot| before.disks.get(slot));
        requirements.add_new_disks(planner, steps, boot_disk.and_then(|disk| storage_of(&disk.id)));
        requirements.add_hardware(before, &after);
        let moves_to = destination(steps);
        let needs_nothing =
            requirements.storages.is_empty() && requirements.bridges.is_empty() && requirements.devices.is_empty();
        if moves_to.is_none() && needs_nothing || planner.desired.value("node").is_unknown() {
            return Ok(None);
        }
        // The record may be stale: the guest may have gone, or have been moved or stopped.
        let Some(guest) = self.guest(planner.vmid.unwrap_or(0)).await?.filter(|it| it.kind == planner.kind) else {
            return Ok(None);
        };
        let Some(node) = moves_to.filter(|node| *node != guest.node) else {
            let unmet_requirement = self.unmet_requirement(&guest.node, &requirements).await?;
            return unmet_requirement
                .map_or(Ok(None), |why| Err(ApiError::refused(format!("on its node {}: {why}", guest.node))));
        };
        let cannot = |error: ApiError| ApiError { text: format!("it cannot move to {node}: {}", error.text), ..error };
        let stays_on = planner.kind == Kind::Qemu && planner.desired.value("started").as_bool() != Some(false);
        let is_live = stays_on && self.is_running(&guest).await?;
        requirements.node = Some(node.to_owned());
        storages(before).for_each(|storage| requirements.add_disk(storage, planner.kind, None));
        requirements.add_hardware(&ConfigView::default(), &after);
        // The guest migrates before its other changes are written, so the target needs its old devices too.
        requirements.devices.extend(devices(before));
        if is_live {
            requirements.add_hardware(&after, before);
            self.require_live_migration(before).await.map_err(cannot)?;
        }
        self.candidates(&*self.listing().await?, &requirements).await.map_err(cannot)?;
        self.snapshots_in_the_way(&guest, before).await
    }

    async fn require_live_migration(&self, view: &ConfigView) -> ApiResult<()> {
        for device in devices(view) {
            if !self.mapping(&device).await?.is_some_and(|it| it.supports_live_migration) {
                return Err(ApiError::refused(format!("it runs with the {device}; set `started: false` for the move")));
            }
        }
        Ok(())
    }

    /// Only a warning, since a stopped guest on ZFS or qcow2 can take its snapshots along.
    async fn snapshots_in_the_way(&self, guest: &Guest, view: &ConfigView) -> ApiResult<Option<String>> {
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
