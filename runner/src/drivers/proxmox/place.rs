//! Choosing the node for a new guest, and a vmid.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    api::{Cause, Fault, Outcome},
    cluster::{Cluster, Listing},
    config::{Kind, Properties, flag, items, number, plain},
    session::Session,
    storage::lacking,
};

/// How long after its create a guest may still be missing from its node's statistics, or be filling its memory.
const LAG: Duration = Duration::from_mins(2);

/// A create that is under way, or has just ended.
pub(super) struct Promise {
    machine: String,
    node: String,
    memory: u64,
    vmid: Option<u64>,
    ended: Option<Instant>,
}

/// Keeps a promise open.
pub(super) struct Placed {
    cluster: Arc<Cluster>,
    pub machine: String,
    pub node: String,
}

impl Drop for Placed {
    fn drop(&mut self) {
        let mut promises = self.cluster.promises.lock();
        promises.iter_mut().filter(|it| it.machine == self.machine).for_each(|it| it.ended = Some(Instant::now()));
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
    pub moves_live: bool,
}

/// What a new guest asks of its node.
#[derive(Default)]
pub(super) struct Needs {
    pub named: Option<String>,
    /// Nodes that it is tied to, and by what.
    pub ties: Vec<(String, String)>,
    /// Storages, each with what it must be able to hold.
    pub storages: Vec<(String, &'static str)>,
    /// Storages, each with a format that a disk on it is to have.
    pub formats: Vec<(String, String)>,
    pub bridges: Vec<String>,
    pub devices: Vec<Device>,
    /// A file that it is made from.
    pub file: Option<String>,
    /// In bytes.
    pub memory: u64,
}

impl Needs {
    pub(super) fn add_disk(&mut self, storage: &str, kind: Kind, format: Option<&str>) {
        self.storages.push((storage.to_owned(), kind.content()));
        self.formats.extend(format.map(|format| (storage.to_owned(), format.to_owned())));
    }
}

/// The node with the most memory that is neither used nor promised.
fn roomiest<'n>(nodes: &'n [String], listing: &Listing, promises: &[Promise]) -> Option<&'n String> {
    let room = |name: &String| {
        let free = listing.nodes.iter().find(|node| node.name == *name).map_or(0, |node| node.free);
        let shown = |promise: &Promise| promise.vmid.and_then(|vmid| listing.guest(vmid)).map_or(0, |it| it.memory);
        let promised = promises.iter().filter(|it| it.node == *name).map(|it| it.memory.saturating_sub(shown(it)));
        i128::from(free) - i128::from(promised.sum::<u64>())
    };
    nodes.iter().min_by_key(|name| (Reverse(room(name)), *name))
}

impl Session<'_> {
    pub(super) async fn mapping(&self, device: &Device) -> Outcome<Option<Mapping>> {
        let all = self.get(&format!("/cluster/mapping/{}", device.bus)).await?;
        let node = |entry: &serde_json::Value| Some(Properties::parse(entry.as_str()?).get("node")?.to_owned());
        Ok(items(&all).iter().find(|it| it["id"] == *device.name).map(|it| Mapping {
            nodes: items(&it["map"]).iter().filter_map(node).collect(),
            moves_live: flag(&it["live-migration-capable"]),
        }))
    }

    /// Why the node's bridges or devices will not do.
    async fn lacking_hardware(&self, node: &str, needs: &Needs) -> Outcome<Option<String>> {
        if !needs.bridges.is_empty() {
            let all = self.get(&format!("/nodes/{node}/network?type=any_bridge")).await?;
            let mut names: Vec<_> = items(&all).iter().filter_map(|it| plain(&it["iface"])).collect();
            names.sort();
            if let Some(bridge) = needs.bridges.iter().find(|bridge| !names.contains(bridge)) {
                return Ok(Some(match names.join(", ") {
                    others if others.is_empty() => format!("it has no bridge {bridge}, nor any that the token may use"),
                    others => format!("it has no bridge {bridge}, only {others}"),
                }));
            }
        }
        for device in &needs.devices {
            let Some(mapping) = self.mapping(device).await? else {
                return Err(Fault::refused(format!(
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

    /// Why the node will not do.
    pub(super) async fn objection(&self, node: &str, needs: &Needs) -> Outcome<Option<String>> {
        if let Some((other, why)) = needs.ties.iter().find(|(tied, _)| tied != node) {
            return Ok(Some(format!("{why} is on {other} alone")));
        }
        let storages = self.storages(node).await?;
        let has = |name: &str, content| storages.iter().any(|it| it.name == name && it.takes(content));
        if let Some((name, content)) = needs.storages.iter().find(|(name, content)| !has(name, content)) {
            return Ok(Some(format!("it has {}", lacking(&storages, name, content))));
        }
        for (name, format) in &needs.formats {
            if storages.iter().any(|it| it.name == *name && !it.holds(format)) {
                return Ok(Some(format!("its storage {name} holds no {format} disks; take `format` out")));
            }
        }
        if let Some(objection) = self.lacking_hardware(node, needs).await? {
            return Ok(Some(objection));
        }
        let Some(file) = &needs.file else { return Ok(None) };
        let is_there = storages.iter().any(|it| Some(it.name.as_str()) == super::config::storage_of(file))
            && self.volume(node, file).await?.is_some();
        Ok((!is_there).then(|| format!("it does not have {file}")))
    }

    /// The nodes that a new guest could go to. There is at least one.
    pub(super) async fn candidates(&self, listing: &Listing, needs: &Needs) -> Outcome<Vec<String>> {
        let wanted = |node: &str| needs.named.as_ref().map_or_else(|| self.access.allows(node), |named| named == node);
        let (mut fit, mut objections, mut cause) = (Vec::new(), Vec::new(), Cause::Refused);
        for node in listing.nodes.iter().filter(|node| wanted(&node.name)) {
            let objection = match node.status.as_str() {
                "online" => self.objection(&node.name, needs).await,
                status => Err(Fault::new(Cause::Unreachable, format!("it is {status}"))),
            };
            match objection {
                Ok(None) => fit.push(node.name.clone()),
                Ok(Some(objection)) => objections.push(format!("{}: {objection}", node.name)),
                Err(fault) if matches!(fault.cause, Cause::Unreachable | Cause::Unanswered) => {
                    cause = Cause::Unreachable;
                    objections.push(format!("{}: {}", node.name, fault.text));
                }
                Err(fault) => return Err(fault),
            }
        }
        if objections.is_empty() {
            let asked = needs.named.clone().unwrap_or_else(|| self.access.nodes.join(" or "));
            let names: Vec<_> = listing.nodes.iter().map(|node| node.name.as_str()).collect();
            objections.push(format!("the cluster has no node {asked}, only {}", names.join(", ")));
        }
        match fit.is_empty() {
            true => Err(Fault::new(cause, format!("no node can take it: {}", objections.join("; ")))),
            false => Ok(fit),
        }
    }

    pub(super) async fn place(&self, needs: &Needs) -> Outcome<Placed> {
        let listing = self.cluster.list().await?;
        let nodes = self.candidates(&listing, needs).await?;
        let mut machine = [0; 8];
        getrandom::fill(&mut machine).map_err(|error| Fault::refused(format!("cannot draw an id: {error}")))?;
        let (machine, mut promises) = (hex::encode(machine), self.cluster.promises.lock());
        promises.retain(|promise| promise.ended.is_none_or(|ended| ended.elapsed() < LAG));
        let node = roomiest(&nodes, &listing, &promises).cloned().unwrap_or_default();
        let memory = needs.memory;
        promises.push(Promise { machine: machine.clone(), node: node.clone(), memory, vmid: None, ended: None });
        Ok(Placed { cluster: self.cluster.clone(), machine, node })
    }

    /// A vmid that is free, and that none of our other creates is about to take. Proxmox reserves none.
    pub(super) async fn fresh_vmid(&self, placed: &Placed, lost: &BTreeSet<u64>) -> Outcome<u64> {
        let lowest = number(&self.get("/cluster/nextid").await?);
        let lowest = lowest.ok_or_else(|| Fault::refused("Proxmox named no free vmid"))?;
        let mut vmid = lowest;
        loop {
            let is_open = !lost.contains(&vmid) && !self.run.spoken_for.lock().contains(&vmid);
            if is_open && self.hold(placed, vmid) && (vmid == lowest || self.is_free(vmid).await?) {
                return Ok(vmid);
            }
            vmid += 1;
        }
    }

    /// False if another create holds it.
    pub(super) fn hold(&self, placed: &Placed, vmid: u64) -> bool {
        let mut promises = self.cluster.promises.lock();
        let is_free = !promises.iter().any(|it| it.vmid == Some(vmid) && it.ended.is_none());
        promises.iter_mut().filter(|it| is_free && it.machine == placed.machine).for_each(|it| it.vmid = Some(vmid));
        is_free
    }

    /// A guest that has been deleted needs no memory.
    pub(super) fn release(&self, vmid: u64) {
        self.cluster.promises.lock().retain(|promise| promise.vmid != Some(vmid) || promise.ended.is_none());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drivers::proxmox::{
        cluster::{Listed, Node},
        config::Kind,
    };

    #[test]
    fn memory_that_is_promised_counts_until_the_statistics_show_it() {
        let node = |name: &str, free| Node { name: name.to_owned(), status: "online".to_owned(), free };
        let names = ["a".to_owned(), "b".to_owned()];
        let mut listing = Listing { nodes: vec![node("a", 10), node("b", 8)], guests: Vec::new(), pools: Vec::new() };
        let promise = [Promise { machine: String::new(), node: "a".to_owned(), memory: 4, vmid: Some(1), ended: None }];
        assert_eq!(roomiest(&names, &listing, &[]).unwrap(), "a");
        assert_eq!(roomiest(&names, &listing, &promise).unwrap(), "b");
        listing.guests.push(Listed {
            kind: Kind::Qemu,
            vmid: 1,
            node: "a".to_owned(),
            name: None,
            pool: None,
            memory: 4,
        });
        assert_eq!(roomiest(&names, &listing, &promise).unwrap(), "a");
    }
}
