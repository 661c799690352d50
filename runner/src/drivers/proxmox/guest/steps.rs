//! What it takes to bring a guest in line. Drift, the plan and the update are all worked out here.

use serde_json::Value as Json;
use wirebay_library::{Change, Map, Value, ValuePath};

use super::{
    fields::{Field, Form, Takes, setting_at},
    record::{Seen, View},
    table::{PLUGGED, fields},
};
use crate::{
    Impact, Prior,
    drivers::{
        common::settings::Settings,
        proxmox::{config::Kind, differs, part},
    },
};

pub(super) const EFI_DISK: &str = "efidisk0";

pub(super) struct Step {
    /// From reality to what is wanted.
    pub change: Change,
    pub impact: Impact,
    pub act: Act,
}

pub(super) enum Act {
    Set(&'static Field, Json),
    /// Makes the disk that `disks` has in this slot, or the EFI disk.
    Allocate(String),
    Mount(String, String),
    Attach(String),
    Detach(String),
    /// Takes a network card or a device out.
    Remove(String),
    Join(String),
    /// To so many GiB.
    Grow(String, u64),
    Migrate(String),
    Start,
    Stop,
    Mark,
    /// Nothing is written: it is pending already, or counts only when a guest is made.
    Nothing,
    /// Why it cannot be done.
    Impossible(String),
}

/// Whether a reboot that changes something comes with them.
pub(super) fn reboots(steps: &[Step]) -> bool {
    steps.iter().any(|step| step.impact == Impact::Reboot && !matches!(step.act, Act::Stop))
}

pub(super) fn destination(steps: &[Step]) -> Option<&str> {
    steps.iter().find_map(|step| if let Act::Migrate(node) = &step.act { Some(node.as_str()) } else { None })
}

pub(super) fn obstacle(steps: &[Step]) -> Option<&str> {
    steps.iter().find_map(|step| if let Act::Impossible(why) = &step.act { Some(why.as_str()) } else { None })
}

/// The fields as these steps leave them. What is not known yet is null.
pub(super) fn outcome(before: &View, steps: &[Step]) -> View {
    let mut after = before.clone();
    for Step { change, act, .. } in steps {
        match act {
            Act::Set(field, value) => {
                after
                    .fields
                    .insert(field.name.clone(), if change.after.has_unknown() { Json::Null } else { value.clone() });
            }
            Act::Remove(slot) => after.fields.retain(|name, _| name.split('.').nth(1) != Some(slot)),
            _ => {}
        }
    }
    after
}

/// What is asked of a guest.
#[derive(Clone, Copy)]
pub(super) struct Wish<'a> {
    pub kind: Kind,
    pub mark: &'a str,
    /// `None` before it is made.
    pub vmid: Option<u64>,
    pub desired: &'a Map,
    /// With none, every setting is compared with reality.
    pub prior: Option<Prior<'a>>,
    /// The node of a guest that is still being made.
    pub target: Option<&'a str>,
}

impl Wish<'_> {
    fn last_applied(&self) -> &Map {
        self.prior.map_or(self.desired, |prior| prior.settings)
    }

    pub(super) fn applied(&self, name: &str) -> &Value {
        self.last_applied().value(name)
    }

    fn is_edited(&self, name: &str) -> bool {
        self.prior.is_some() && differs(self.applied(name), self.desired.value(name))
    }

    pub(super) fn concerns(&self, name: &str) -> bool {
        self.prior.is_none_or(|prior| {
            let has_drifted = prior.drift.iter().any(|change| change.touches(name));
            !prior.ignores(name) && (prior.unverified || has_drifted || self.is_edited(name))
        })
    }

    pub(super) fn steps(&self, seen: &Seen) -> Vec<Step> {
        let started = self.desired.value("started");
        let mut steps = self.configuration(seen);
        steps.extend(self.data_disks(seen));
        steps.extend(self.out_of_reach(seen));
        steps.extend(self.migration(seen));
        if !seen.running || started.as_bool() == Some(false) {
            steps.iter_mut().filter(|it| it.impact == Impact::Reboot).for_each(|it| it.impact = Impact::Live);
        }
        if self.concerns("started") && started.as_bool() != Some(seen.running) {
            let (impact, act) = if seen.running { (Impact::Reboot, Act::Stop) } else { (Impact::Live, Act::Start) };
            steps.push(Step { change: Change::of("started", seen.running, started.clone()), impact, act });
        }
        let pool = self.desired.get("pool").filter(|it| it.as_str().is_none_or(|it| seen.pool.as_deref() != Some(it)));
        if let Some(pool) = pool.filter(|_| self.concerns("pool")) {
            let change = Change::of("pool", Json::from(seen.pool.clone()), pool.clone());
            steps.push(Step {
                change,
                impact: Impact::Live,
                act: Act::Join(pool.as_str().unwrap_or_default().to_owned()),
            });
        }
        if self.concerns("mark") && seen.mark.as_deref() != Some(self.mark) {
            let change = Change::of("mark", Json::from(seen.mark.clone()), self.mark);
            steps.push(Step { change, impact: Impact::Live, act: Act::Mark });
        }
        let for_making = ["template", "osTemplate", "image", "full", "storage", "format", "sshKeys"].into_iter();
        for name in for_making.filter(|name| *name != "sshKeys" || self.kind == Kind::Lxc) {
            let [before, after] = [self.applied(name), self.desired.value(name)].map(|it| comparable(name, it));
            if self.prior.is_some() && differs(&before, &after) {
                steps.push(recorded(Change::of(name, before, after)));
            }
        }
        steps
    }

    /// The steps that change its configuration, which are the same on any node.
    pub(super) fn configuration(&self, seen: &Seen) -> Vec<Step> {
        let mut steps: Vec<_> = fields(self.kind).iter().filter_map(|field| self.field(field, seen)).collect();
        steps.extend(PLUGGED.iter().flat_map(|setting| self.removals(setting, seen)));
        steps.extend(self.disks(seen));
        let lacks_efi_disk =
            self.desired.value("uefi").as_bool() == Some(true) && !seen.next.disks.contains_key(EFI_DISK);
        if lacks_efi_disk && self.concerns("uefi") {
            let path = ValuePath::default().field("uefi").field("disk");
            let change = Change { path, before: Value::Null, after: EFI_DISK.into() };
            steps.push(Step { change, impact: Impact::Reboot, act: Act::Allocate(EFI_DISK.to_owned()) });
        }
        steps
    }

    /// Whether its card, device or disk is wanted. A disk that is yet to be made gets its options then.
    fn has_place(&self, field: &Field, seen: &Seen) -> bool {
        let Some(slot) = field.slot() else { return !field.is_disk_option() || seen.next.boot_disk.is_some() };
        self.desired.value(field.setting()).as_map().is_some_and(|slots| slots.contains_key(slot))
            && (!field.is_disk_option() || seen.next.disks.contains_key(slot))
    }

    /// Proxmox rewires a running container, but starts no DHCP client in it and renews no lease.
    fn takes(&self, field: &Field, seen: &Seen) -> Takes {
        if self.kind == Kind::Qemu || !field.is_network() {
            return field.takes;
        }
        let name = field.beside("address");
        let (wanted, applied) = (setting_at(self.desired, &name), setting_at(self.last_applied(), &name));
        let is_cleared = wanted.is_null() && !applied.is_null() && field.slot().is_none();
        let gets_dhcp = wanted.is_unknown() || wanted.as_str() == Some("dhcp") || is_cleared;
        if gets_dhcp || seen.now().field(&name) == "dhcp" { Takes::Reboot } else { field.takes }
    }

    fn field(&self, field: &'static Field, seen: &Seen) -> Option<Step> {
        if !self.concerns(field.setting()) || !self.has_place(field, seen) {
            return None;
        }
        let (name, takes) = (&field.name, self.takes(field, seen));
        let (given, applied) = (field.given(self.desired), field.given(self.last_applied()));
        let is_edited = self.prior.is_some() && differs(&applied, &given);
        if field.is_cloud_init() && !seen.next.has_cloud_init {
            return is_edited.then(|| recorded(Change { path: field.path(), before: applied, after: given }));
        }
        let wanted = match given.is_null() {
            true => field.cleared().filter(|_| is_edited)?,
            false => given.revealed().shown(),
        };
        // An absent flag of an absent device is off.
        let [next, now] = [&seen.next, seen.now()].map(|view| match view.field(name) {
            Json::Null if field.form == Form::Flag(false) => &Json::Bool(false),
            value => value,
        });
        let is_set = field.agrees(&wanted, next);
        let is_in_effect = field.agrees(&wanted, now) || takes == Takes::NextBoot;
        let (impact, act) = match (takes, if is_set { None } else { self.refusal(field, &given, seen) }) {
            _ if is_set && is_in_effect => return None,
            _ if is_set => (Impact::Reboot, Act::Nothing),
            (_, Some(why)) => (Impact::Live, Act::Impossible(why)),
            (Takes::Replacement, _) if is_edited => (Impact::Replace, Act::Nothing),
            (Takes::Replacement, _) => {
                let why = format!("`{name}` is {given}, but the guest's is {next}, and only a new one could differ");
                (Impact::Live, Act::Impossible(why))
            }
            (Takes::Reboot, _) if !is_in_effect => (Impact::Reboot, Act::Set(field, wanted.clone())),
            _ => (Impact::Live, Act::Set(field, wanted.clone())),
        };
        let before = Value::from(if is_set { now } else { next }.clone()).secret_if(given.has_secret());
        let after = if given.is_null() { wanted.into() } else { given.clone() };
        Some(Step { change: Change { path: field.path(), before, after }, impact, act })
    }

    /// For the cards or devices that were taken out of a setting.
    fn removals(&self, setting: &str, seen: &Seen) -> Vec<Step> {
        let (applied, wanted) = (self.applied(setting), self.desired.value(setting));
        if !self.concerns(setting) {
            return Vec::new();
        }
        if wanted.is_unknown() {
            let change = Change::of(setting, applied.clone(), Value::Unknown);
            return vec![Step { change, impact: Impact::Reboot, act: Act::Nothing }];
        }
        let removal = |(slot, entry): (&String, &Value)| {
            let (impact, act) = match [&seen.next, seen.now()].map(|view| view.has_slot(setting, slot)) {
                [true, _] => (if setting == "pci" { Impact::Reboot } else { Impact::Live }, Act::Remove(slot.clone())),
                [false, true] => (Impact::Reboot, Act::Nothing),
                [false, false] => return None,
            };
            let path = ValuePath::default().field(setting).field(slot);
            Some(Step { change: Change { path, before: entry.clone(), after: Value::Null }, impact, act })
        };
        applied
            .as_map()
            .into_iter()
            .flatten()
            .filter(|(slot, _)| part(wanted, slot).is_null())
            .filter_map(removal)
            .collect()
    }

    /// Only an edit to `node` moves a guest, so one that was moved by hand stays.
    pub(super) fn destination(&self) -> Option<&Value> {
        self.desired.get("node").filter(|_| self.is_edited("node"))
    }

    fn migration(&self, seen: &Seen) -> Option<Step> {
        let node = self.destination().cloned().or(self.target.map(Value::from))?;
        let impact = if self.kind == Kind::Lxc { Impact::Reboot } else { Impact::Live };
        let act = Act::Migrate(node.as_str().unwrap_or_default().to_owned());
        (node.as_str() != Some(&seen.node)).then(|| Step { change: Change::of("node", &*seen.node, node), impact, act })
    }
}

/// An image is the same for as long as it comes from the same source, wherever its file lies.
pub(super) fn comparable(name: &str, value: &Value) -> Value {
    if name == "image" { part(value, "source") } else { value.clone() }
}

pub(super) fn recorded(change: Change) -> Step {
    Step { change, impact: Impact::Recorded, act: Act::Nothing }
}
