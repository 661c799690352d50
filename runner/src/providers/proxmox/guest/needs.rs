//! What a guest's steps need of the cluster, checked before anything is written.

use std::net::IpAddr;

use super::{
    super::{
        api::{Fault, Outcome},
        config::{Endpoint, Kind, items, storage_of},
        find::Guest,
        part,
        place::{Device, Needs},
        session::Session,
    },
    address::host_of,
    record::{Seen, View},
    steps::{Act, Step, Wish, destination, outcome},
};
use crate::providers::settings::Settings;

fn storages(view: &View) -> impl Iterator<Item = &str> {
    view.disks.values().filter_map(|disk| storage_of(&disk.id))
}

fn devices(view: &View) -> impl Iterator<Item = Device> {
    let bus = |field: &str| if field.starts_with("pci") { "pci" } else { "usb" };
    view.all("mapping").map(move |(field, name)| Device { bus: bus(field), name: name.to_owned() })
}

/// The static addresses of its cards.
fn endpoints(view: &View) -> Vec<Endpoint> {
    let endpoint = |(field, address): (&str, &str)| {
        let beside = |option: &str| view.field(&field.replace("address", option));
        let (ip, bridge) = (host_of(address)?.parse::<IpAddr>().ok()?, beside("bridge").as_str()?.to_owned());
        Some(Endpoint { ip, bridge, vlan: beside("vlan").as_u64() })
    };
    view.all("address").filter_map(endpoint).collect()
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

    /// Fails if an address that `after` has and `before` lacks is another guest's, or wanted by another of this run.
    pub(super) async fn require_addresses(&self, own: Option<u64>, before: &View, after: &View) -> Outcome<()> {
        let (mark, old, all) = (self.cx.mark, endpoints(before), endpoints(after));
        for wanted in all.iter().filter(|it| !old.contains(it)) {
            let taken = |by: String| Fault::refused(format!("the address {wanted} {by}"));
            if all.iter().filter(|it| *it == wanted).count() > 1 {
                return Err(taken("is on two of its cards".to_owned()));
            }
            let replaced = self.run.recorded.lock().get(mark).copied();
            let has_it = |guest: &Guest| {
                let is_own =
                    [own, replaced].contains(&Some(guest.vmid)) || guest.stamp().is_some_and(|it| it.mark == mark);
                !guest.config.flag("template") && guest.config.endpoints(guest.kind).contains(wanted) && !is_own
            };
            for seen in self.survey().await?.guests.iter().filter(|guest| has_it(guest)) {
                // This very run may have moved it off.
                if let Some(guest) = self.guest(seen.vmid).await?.filter(&has_it) {
                    let name = guest.name().map(|name| format!(" ({name})")).unwrap_or_default();
                    return Err(taken(format!("belongs to {guest}{name}; choose another, or change that one first")));
                }
            }
            let first = self.run.addresses.lock().entry(wanted.clone()).or_insert_with(|| mark.to_owned()).clone();
            if first != mark {
                let key =
                    first.splitn(4, '/').last().and_then(|it| it.rsplit_once('/')).map_or(&*first, |(key, _)| key);
                return Err(taken(format!("is given to {key} too; change one of them")));
            }
        }
        Ok(())
    }

    /// Fails if the steps of a guest that exists could not be carried out. Returns a note for the plan.
    pub(super) async fn rehearse_steps(&self, wish: Wish<'_>, seen: &Seen, steps: &[Step]) -> Outcome<Option<String>> {
        let (before, after, mut needs) = (&seen.next, outcome(&seen.next, steps), Needs::default());
        self.require_addresses(wish.vmid, before, &after).await?;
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
