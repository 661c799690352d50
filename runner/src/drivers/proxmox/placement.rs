//! Chooses the node and the vmid for a new guest.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    api::{ApiError, ApiResult, Cause},
    cluster::{Cluster, Listing},
    config::{Kind, Properties, flag, items, number, scalar_text},
    session::Session,
    storage::describe_missing_storage,
};

/// How long after its create a guest may still be missing from its node's statistics, or be filling its memory.
const STATISTICS_LAG: Duration = Duration::from_mins(2);

/// The memory and the vmid set aside for a create that is under way, or has just ended.
pub(super) struct Reservation {
    machine: String,
    node: String,
    memory: u64,
    vmid: Option<u64>,
    ended: Option<Instant>,
}

/// The node chosen for a new guest. Dropping it marks the reservation as ended.
pub(super) struct Placement {
    cluster: Arc<Cluster>,
    pub machine: String,
    pub node: String,
}

impl Drop for Placement {
    fn drop(&mut self) {
        let mut reservations = self.cluster.reservations.lock();
        reservations.iter_mut().filter(|it| it.machine == self.machine).for_each(|it| it.ended = Some(Instant::now()));
    }
}

/// A device that is passed through, by the name of its resource mapping.
#[derive(PartialEq, Eq)]
pub(super) struct Device {
    /// `pci` or `usb`.
    pub bus: &'static str,
    pub name: String,
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} mapping {}", self.bus.to_ascii_uppercase(), self.name)
    }
}

pub(super) struct Mapping {
    nodes: Vec<String>,
    /// Whether a VM can migrate while it runs with the device.
    pub supports_live_migration: bool,
}

/// What a new guest requires of its node.
#[derive(Default)]
pub(super) struct Requirements {
    pub node: Option<String>,
    /// The nodes that the guest must be on, each with what ties it there.
    pub pinned_nodes: Vec<(String, String)>,
    /// Storages, each with the content type that it must accept.
    pub storages: Vec<(String, &'static str)>,
    /// Storages, each with a format that a disk on it is to have.
    pub formats: Vec<(String, String)>,
    pub bridges: Vec<String>,
    pub devices: Vec<Device>,
    /// The image or template file that the guest is created from.
    pub file: Option<String>,
    /// In bytes.
    pub memory: u64,
}

impl Requirements {
    pub(super) fn add_disk(&mut self, storage: &str, kind: Kind, format: Option<&str>) {
        self.storages.push((storage.to_owned(), kind.content()));
        self.formats.extend(format.map(|format| (storage.to_owned(), format.to_owned())));
    }
}

/// Memory that is reserved for a create counts as used.
fn node_with_most_free_memory<'n>(
    nodes: &'n [String],
    listing: &Listing,
    reservations: &[Reservation],
) -> Option<&'n String> {
    let room = |name: &String| {
        let free = listing.nodes.iter().find(|node| node.name == *name).map_or(0, |node| node.free);
        let shown =
            |reservation: &Reservation| reservation.vmid.and_then(|vmid| listing.guest(vmid)).map_or(0, |it| it.memory);
        let reserved = reservations.iter().filter(|it| it.node == *name).map(|it| it.memory.saturating_sub(shown(it)));
        i128::from(free) - i128::from(reserved.sum::<u64>())
    };
    nodes.iter().min_by_key(|name| (Reverse(room(name)), *name))
}

impl Session<'_> {
    pub(super) async fn mapping(&self, device: &Device) -> ApiResult<Option<Mapping>> {
        let all = self.get(&format!("/cluster/mapping/{}", device.bus)).await?;
        let node = |entry: &serde_json::Value| Some(Properties::parse(entry.as_str()?).get("node")?.to_owned());
        Ok(items(&all).iter().find(|it| it["id"] == *device.name).map(|it| Mapping {
            nodes: items(&it["map"]).iter().filter_map(node).collect(),
            supports_live_migration: flag(&it["live-migration-capable"]),
        }))
    }

    /// The first bridge or device that the node lacks, as a clause.
    async fn missing_hardware(&self, node: &str, requirements: &Requirements) -> ApiResult<Option<String>> {
        if !requirements.bridges.is_empty() {
            let all = self.get(&format!("/nodes/{node}/network?type=any_bridge")).await?;
            let mut names: Vec<_> = items(&all).iter().filter_map(|it| scalar_text(&it["iface"])).collect();
            names.sort();
            if let Some(bridge) = requirements.bridges.iter().find(|bridge| !names.contains(bridge)) {
                return Ok(Some(match names.join(", ") {
                    others if others.is_empty() => format!("it has no bridge {bridge}, nor any that the token may use"),
                    others => format!("it has no bridge {bridge}, only {others}"),
                }));
            }
        }
        for device in &requirements.devices {
            let Some(mapping) = self.mapping(device).await? else {
                return Err(ApiError::refused(format!(
                    "the cluster has no {device} that the token may use (which takes Mapping.Use); \
                     mappings are made under Datacenter, Resource Mappings"
                )));
            };
            if !mapping.nodes.iter().any(|it| it == node) {
                return Ok(Some(format!("the {device} has no device there")));
            }
        }
        Ok(None)
    }

    /// The first requirement that the node does not meet, as a clause.
    pub(super) async fn unmet_requirement(&self, node: &str, requirements: &Requirements) -> ApiResult<Option<String>> {
        if let Some((other, why)) = requirements.pinned_nodes.iter().find(|(tied, _)| tied != node) {
            return Ok(Some(format!("{why} is on {other} alone")));
        }
        let storages = self.storages(node).await?;
        let has = |name: &str, content| storages.iter().any(|it| it.name == name && it.accepts_content(content));
        if let Some((name, content)) = requirements.storages.iter().find(|(name, content)| !has(name, content)) {
            return Ok(Some(format!("it has {}", describe_missing_storage(&storages, name, content))));
        }
        for (name, format) in &requirements.formats {
            if storages.iter().any(|it| it.name == *name && !it.supports_format(format)) {
                return Ok(Some(format!("its storage {name} holds no {format} disks; take `format` out")));
            }
        }
        if let Some(unmet_requirement) = self.missing_hardware(node, requirements).await? {
            return Ok(Some(unmet_requirement));
        }
        let Some(file) = &requirements.file else { return Ok(None) };
        let is_there = storages.iter().any(|it| Some(it.name.as_str()) == super::config::storage_of(file))
            && self.volume(node, file).await?.is_some();
        Ok((!is_there).then(|| format!("it does not have {file}")))
    }

    /// The nodes that meet the requirements. Fails if there is none.
    pub(super) async fn candidates(&self, listing: &Listing, requirements: &Requirements) -> ApiResult<Vec<String>> {
        let wanted =
            |node: &str| requirements.node.as_ref().map_or_else(|| self.access.allows(node), |named| named == node);
        let (mut fit, mut reasons, mut cause) = (Vec::new(), Vec::new(), Cause::Refused);
        for node in listing.nodes.iter().filter(|node| wanted(&node.name)) {
            let unmet_requirement = match node.status.as_str() {
                "online" => self.unmet_requirement(&node.name, requirements).await,
                status => Err(ApiError::new(Cause::Unreachable, format!("it is {status}"))),
            };
            match unmet_requirement {
                Ok(None) => fit.push(node.name.clone()),
                Ok(Some(unmet_requirement)) => reasons.push(format!("{}: {unmet_requirement}", node.name)),
                Err(error) if matches!(error.cause, Cause::Unreachable | Cause::Unanswered) => {
                    cause = Cause::Unreachable;
                    reasons.push(format!("{}: {}", node.name, error.text));
                }
                Err(error) => return Err(error),
            }
        }
        if reasons.is_empty() {
            let asked = requirements.node.clone().unwrap_or_else(|| self.access.nodes.join(" or "));
            let names: Vec<_> = listing.nodes.iter().map(|node| node.name.as_str()).collect();
            reasons.push(format!("the cluster has no node {asked}, only {}", names.join(", ")));
        }
        match fit.is_empty() {
            true => Err(ApiError::new(cause, format!("no node can take it: {}", reasons.join("; ")))),
            false => Ok(fit),
        }
    }

    pub(super) async fn place(&self, requirements: &Requirements) -> ApiResult<Placement> {
        let listing = self.cluster.list().await?;
        let nodes = self.candidates(&listing, requirements).await?;
        let mut machine = [0; 8];
        getrandom::fill(&mut machine).map_err(|error| ApiError::refused(format!("cannot draw an id: {error}")))?;
        let (machine, mut reservations) = (hex::encode(machine), self.cluster.reservations.lock());
        reservations.retain(|reservation| reservation.ended.is_none_or(|ended| ended.elapsed() < STATISTICS_LAG));
        let node = node_with_most_free_memory(&nodes, &listing, &reservations).cloned().unwrap_or_default();
        let memory = requirements.memory;
        reservations.push(Reservation {
            machine: machine.clone(),
            node: node.clone(),
            memory,
            vmid: None,
            ended: None,
        });
        Ok(Placement { cluster: self.cluster.clone(), machine, node })
    }

    /// Picks a free vmid that none of our other creates is about to take, since Proxmox reserves none.
    pub(super) async fn next_free_vmid(&self, placement: &Placement, taken: &BTreeSet<u64>) -> ApiResult<u64> {
        let lowest = number(&self.get("/cluster/nextid").await?);
        let lowest = lowest.ok_or_else(|| ApiError::refused("Proxmox named no free vmid"))?;
        let mut vmid = lowest;
        loop {
            let is_open = !taken.contains(&vmid) && !self.cache.requested_vmids.lock().contains(&vmid);
            if is_open && self.reserve_vmid(placement, vmid) && (vmid == lowest || self.is_free(vmid).await?) {
                return Ok(vmid);
            }
            vmid += 1;
        }
    }

    /// Returns false if another create has reserved the vmid.
    pub(super) fn reserve_vmid(&self, placement: &Placement, vmid: u64) -> bool {
        let mut reservations = self.cluster.reservations.lock();
        let is_free = !reservations.iter().any(|it| it.vmid == Some(vmid) && it.ended.is_none());
        reservations
            .iter_mut()
            .filter(|it| is_free && it.machine == placement.machine)
            .for_each(|it| it.vmid = Some(vmid));
        is_free
    }

    /// Drops the reservation of a deleted guest, which needs no memory.
    pub(super) fn release(&self, vmid: u64) {
        self.cluster
            .reservations
            .lock()
            .retain(|reservation| reservation.vmid != Some(vmid) || reservation.ended.is_none());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drivers::proxmox::{
        cluster::{ListedGuest, Node},
        config::Kind,
    };

    #[test]
    fn memory_that_is_promised_counts_until_the_statistics_show_it() {
        let node = |name: &str, free| Node { name: name.to_owned(), status: "online".to_owned(), free };
        let names = ["a".to_owned(), "b".to_owned()];
        let mut listing = Listing { nodes: vec![node("a", 10), node("b", 8)], guests: Vec::new(), pools: Vec::new() };
        let reservation =
            [Reservation { machine: String::new(), node: "a".to_owned(), memory: 4, vmid: Some(1), ended: None }];
        assert_eq!(node_with_most_free_memory(&names, &listing, &[]).unwrap(), "a");
        assert_eq!(node_with_most_free_memory(&names, &listing, &reservation).unwrap(), "b");
        listing.guests.push(ListedGuest {
            kind: Kind::Qemu,
            vmid: 1,
            node: "a".to_owned(),
            name: None,
            pool: None,
            memory: 4,
        });
        assert_eq!(node_with_most_free_memory(&names, &listing, &reservation).unwrap(), "a");
    }
}
