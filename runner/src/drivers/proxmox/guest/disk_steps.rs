//! The steps for a guest's own disks and its data disks.

use serde_json::Value as Json;
use wirebay_library::{Change, Value, ValuePath};

use super::{
    record::Observed,
    refusals::disk_refusal,
    steps::{Action, GuestPlanner, Step, record_only},
};
use crate::{
    Impact,
    drivers::{
        common::settings::Settings,
        proxmox::{
            config::{GIB, Kind, gibibytes},
            differs, part,
        },
    },
};

impl GuestPlanner<'_> {
    pub(super) fn disks(&self, observed: &Observed) -> Vec<Step> {
        let (mut steps, size) = (Vec::new(), self.desired.value("diskSize"));
        if let Some(slot) =
            observed.configured.boot_disk.as_ref().filter(|_| self.should_compare("diskSize") && !size.is_null())
        {
            steps.extend(resize(ValuePath::default().field("diskSize"), slot, observed, size));
        }
        let (wanted, root) = (self.desired.value("disks"), ValuePath::default().field("disks"));
        if !self.should_compare("disks") {
            return steps;
        }
        if wanted.is_unknown() {
            let change = Change::of("disks", self.applied("disks").clone(), Value::Unknown);
            steps.push(Step { change, impact: self.detach_impact(), action: Action::Nothing });
            return steps;
        }
        for (slot, disk) in wanted.as_map().into_iter().flatten() {
            let added = Change { path: root.field(slot), before: Value::Null, after: disk.clone() };
            let (Some(real), Some(effective)) =
                (observed.configured.disks.get(slot), observed.effective().disks.get(slot))
            else {
                let mut options = ["ssd", "iothread"].into_iter().filter(|it| part(disk, it).as_bool() == Some(true));
                let refusal = options.find_map(|option| disk_refusal(slot, option, &observed.configured));
                let action = refusal.map_or_else(|| Action::Allocate(slot.clone()), Action::Impossible);
                steps.push(plug(added, observed.configured.disks.contains_key(slot), action));
                continue;
            };
            for name in ["storage", "format"] {
                let [before, after] = [&part(self.applied("disks"), slot), disk].map(|it| part(it, name));
                if self.prior.is_some() && differs(&before, &after) && !part(self.applied("disks"), slot).is_null() {
                    steps.push(record_only(Change { path: root.field(slot).field(name), before, after }));
                }
            }
            steps.extend(resize(root.field(slot).field("size"), slot, observed, &part(disk, "size")));
            let path = part(disk, "path");
            if let Some(stale) =
                [real, effective].into_iter().find(|it| !path.is_null() && it.path.as_deref() != path.as_str())
            {
                let action = Action::Mount(slot.clone(), path.as_str().unwrap_or_default().to_owned());
                let before = Json::from(stale.path.clone()).into();
                let change = Change { path: root.field(slot).field("path"), before, after: path };
                steps.push(Step { change, impact: Impact::Reboot, action });
            }
        }
        for (slot, disk) in self.applied("disks").as_map().into_iter().flatten() {
            if part(wanted, slot).is_null() {
                let change = Change { path: root.field(slot), before: disk.clone(), after: Value::Null };
                let [configured, effective] = [&observed.configured, observed.effective()]
                    .map(|view| view.disks.contains_key(slot).then_some(slot));
                steps.extend(self.unplug(change, configured, effective));
            }
        }
        steps
    }

    pub(super) fn data_disks(&self, observed: &Observed) -> Vec<Step> {
        let volumes = |disks: &Value| match disks.is_unknown() {
            true => vec![Value::Unknown],
            false => disks.children().map(|disk| part(disk, "volume")).collect(),
        };
        let (wanted, mut steps) = (volumes(self.desired.value("dataDisks")), Vec::new());
        if !self.should_compare("dataDisks") {
            return steps;
        }
        let path = |volume: &str| ValuePath::default().field("dataDisks").field(volume);
        for volume in &wanted {
            let id = volume.as_str().unwrap_or("new");
            let [configured, effective] =
                [&observed.configured, observed.effective()].map(|view| view.slot_of(id).is_some());
            if !(configured && effective) {
                let change = Change { path: path(id), before: Value::Null, after: "attached".into() };
                steps.push(plug(change, configured, Action::Attach(id.to_owned())));
            }
        }
        for volume in volumes(self.applied("dataDisks")).iter().filter(|it| !wanted.contains(it)) {
            let id = volume.as_str().unwrap_or_default();
            let change = Change { path: path(id), before: "attached".into(), after: Value::Null };
            steps.extend(self.unplug(change, observed.configured.slot_of(id), observed.effective().slot_of(id)));
        }
        steps
    }

    /// An impossible step for each data disk on another node's local storage.
    pub(super) fn unreachable_data_disks(&self, observed: &Observed) -> Vec<Step> {
        let mut steps = Vec::new();
        if !self.should_compare("dataDisks") && self.destination().is_none() {
            return steps;
        }
        let node = self.destination().and_then(Value::as_str).or(self.target).unwrap_or(&observed.node);
        for disk in self.desired.value("dataDisks").children() {
            let (home, volume) = (part(disk, "node"), part(disk, "volume"));
            if part(disk, "shared").as_bool() == Some(false) && home.as_str().is_some_and(|home| home != node) {
                let why = format!("the data disk {volume} is on the node {home} alone, so the VM cannot be on {node}");
                let change = Change::of("dataDisks", node, home);
                steps.push(Step { change, impact: Impact::Live, action: Action::Impossible(why) });
            }
        }
        steps
    }

    /// A container releases a mount point only when it stops.
    fn detach_impact(&self) -> Impact {
        if self.kind == Kind::Lxc { Impact::Reboot } else { Impact::Live }
    }

    fn unplug(&self, change: Change, configured: Option<&String>, effective: Option<&String>) -> Option<Step> {
        match configured {
            Some(slot) => Some(Step { change, impact: self.detach_impact(), action: Action::Detach(slot.clone()) }),
            None => effective.map(|_| Step { change, impact: Impact::Reboot, action: Action::Nothing }),
        }
    }
}

fn plug(change: Change, is_pending: bool, action: Action) -> Step {
    match is_pending {
        true => Step { change, impact: Impact::Reboot, action: Action::Nothing },
        false => Step { change, impact: Impact::Live, action },
    }
}

fn resize(path: ValuePath, slot: &str, observed: &Observed, size: &Value) -> Option<Step> {
    let (real, wanted) = (observed.configured.disks.get(slot)?.bytes, size.as_i64().map(i64::unsigned_abs));
    let action = match wanted {
        Some(gib) if gib * GIB == real => return None,
        Some(gib) if gib * GIB < real => {
            Action::Impossible(format!("`{path}` is {size} GiB, but {slot} has {} and cannot shrink", gibibytes(real)))
        }
        _ => Action::Grow(slot.to_owned(), wanted.unwrap_or(0)),
    };
    Some(Step {
        change: Change { path, before: gibibytes(real).into(), after: size.clone() },
        impact: Impact::Live,
        action,
    })
}
