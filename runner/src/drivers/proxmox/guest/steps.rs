//! Computes the steps from an observed guest to its desired settings. Drift, the plan and the update all use them.

use serde_json::Value as Json;
use wirebay_library::{Change, Map, Value, ValuePath};

use super::{
    field_table::{DEVICE_SETTINGS, fields},
    fields::{Encoding, Field, Requires, setting_at},
    record::{ConfigView, Observed},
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
    /// From the observed value to the desired one.
    pub change: Change,
    pub impact: Impact,
    pub action: Action,
}

pub(super) enum Action {
    Set(&'static Field, Json),
    /// Allocates the disk that `disks` has in this slot, or the EFI disk.
    Allocate(String),
    Mount(String, String),
    Attach(String),
    Detach(String),
    /// Removes the network card or the device in this slot.
    Remove(String),
    JoinPool(String),
    /// Grows the disk in a slot to this many GiB.
    Grow(String, u64),
    Migrate(String),
    Start,
    Stop,
    WriteMark,
    /// Nothing is written: the change is already pending, or counts only when a guest is created.
    Nothing,
    /// The change cannot be made, for this reason.
    Impossible(String),
}

/// Whether the steps reboot the guest. A plain stop does not count.
pub(super) fn reboots(steps: &[Step]) -> bool {
    steps.iter().any(|step| step.impact == Impact::Reboot && !matches!(step.action, Action::Stop))
}

pub(super) fn destination(steps: &[Step]) -> Option<&str> {
    steps.iter().find_map(|step| if let Action::Migrate(node) = &step.action { Some(node.as_str()) } else { None })
}

pub(super) fn blocking_reason(steps: &[Step]) -> Option<&str> {
    steps.iter().find_map(|step| if let Action::Impossible(why) = &step.action { Some(why.as_str()) } else { None })
}

/// The fields as these steps leave them. What is not known yet is null.
pub(super) fn view_after(before: &ConfigView, steps: &[Step]) -> ConfigView {
    let mut after = before.clone();
    for Step { change, action, .. } in steps {
        match action {
            Action::Set(field, value) => {
                after
                    .fields
                    .insert(field.name.clone(), if change.after.has_unknown() { Json::Null } else { value.clone() });
            }
            Action::Remove(slot) => after.fields.retain(|name, _| name.split('.').nth(1) != Some(slot)),
            _ => {}
        }
    }
    after
}

/// Compares a guest's desired settings with what was observed, and gives the steps between them.
#[derive(Clone, Copy)]
pub(super) struct GuestPlanner<'a> {
    pub kind: Kind,
    pub mark: &'a str,
    /// `None` before the guest is created.
    pub vmid: Option<u64>,
    pub desired: &'a Map,
    /// If `None`, every setting is compared with the guest.
    pub prior: Option<Prior<'a>>,
    /// The node of a guest that is still being created.
    pub target: Option<&'a str>,
}

impl GuestPlanner<'_> {
    fn last_applied(&self) -> &Map {
        self.prior.map_or(self.desired, |prior| prior.settings)
    }

    pub(super) fn applied(&self, name: &str) -> &Value {
        self.last_applied().value(name)
    }

    fn is_edited(&self, name: &str) -> bool {
        self.prior.is_some() && differs(self.applied(name), self.desired.value(name))
    }

    pub(super) fn should_compare(&self, name: &str) -> bool {
        self.prior.is_none_or(|prior| {
            let has_drifted = prior.drift.iter().any(|change| change.touches(name));
            !prior.ignores(name) && (prior.unverified || has_drifted || self.is_edited(name))
        })
    }

    pub(super) fn steps(&self, observed: &Observed) -> Vec<Step> {
        let started = self.desired.value("started");
        let mut steps = self.configuration(observed);
        steps.extend(self.data_disks(observed));
        steps.extend(self.unreachable_data_disks(observed));
        steps.extend(self.migration(observed));
        if !observed.running || started.as_bool() == Some(false) {
            steps.iter_mut().filter(|it| it.impact == Impact::Reboot).for_each(|it| it.impact = Impact::Live);
        }
        if self.should_compare("started") && started.as_bool() != Some(observed.running) {
            let (impact, action) =
                if observed.running { (Impact::Reboot, Action::Stop) } else { (Impact::Live, Action::Start) };
            steps.push(Step { change: Change::of("started", observed.running, started.clone()), impact, action });
        }
        let pool =
            self.desired.get("pool").filter(|it| it.as_str().is_none_or(|it| observed.pool.as_deref() != Some(it)));
        if let Some(pool) = pool.filter(|_| self.should_compare("pool")) {
            let change = Change::of("pool", Json::from(observed.pool.clone()), pool.clone());
            steps.push(Step {
                change,
                impact: Impact::Live,
                action: Action::JoinPool(pool.as_str().unwrap_or_default().to_owned()),
            });
        }
        if self.should_compare("mark") && observed.mark.as_deref() != Some(self.mark) {
            let change = Change::of("mark", Json::from(observed.mark.clone()), self.mark);
            steps.push(Step { change, impact: Impact::Live, action: Action::WriteMark });
        }
        let create_only = ["template", "osTemplate", "image", "full", "storage", "format", "sshKeys"].into_iter();
        for name in create_only.filter(|name| *name != "sshKeys" || self.kind == Kind::Lxc) {
            let [before, after] = [self.applied(name), self.desired.value(name)].map(|it| comparable(name, it));
            if self.prior.is_some() && differs(&before, &after) {
                steps.push(record_only(Change::of(name, before, after)));
            }
        }
        steps
    }

    /// The steps that change the guest's configuration, which are the same on any node.
    pub(super) fn configuration(&self, observed: &Observed) -> Vec<Step> {
        let mut steps: Vec<_> = fields(self.kind).iter().filter_map(|field| self.field(field, observed)).collect();
        steps.extend(DEVICE_SETTINGS.iter().flat_map(|setting| self.removals(setting, observed)));
        steps.extend(self.disks(observed));
        let lacks_efi_disk =
            self.desired.value("uefi").as_bool() == Some(true) && !observed.configured.disks.contains_key(EFI_DISK);
        if lacks_efi_disk && self.should_compare("uefi") {
            let path = ValuePath::default().field("uefi").field("disk");
            let change = Change { path, before: Value::Null, after: EFI_DISK.into() };
            steps.push(Step { change, impact: Impact::Reboot, action: Action::Allocate(EFI_DISK.to_owned()) });
        }
        steps
    }

    /// Whether the field's card, device or disk is wanted. A new disk gets its options when it is allocated.
    fn has_slot_for(&self, field: &Field, observed: &Observed) -> bool {
        let Some(slot) = field.slot() else {
            return !field.is_disk_option() || observed.configured.boot_disk.is_some();
        };
        self.desired.value(field.setting()).as_map().is_some_and(|slots| slots.contains_key(slot))
            && (!field.is_disk_option() || observed.configured.disks.contains_key(slot))
    }

    /// Proxmox rewires a running container, but starts no DHCP client in it and renews no lease.
    fn requires(&self, field: &Field, observed: &Observed) -> Requires {
        if self.kind == Kind::Qemu || !field.is_network() {
            return field.requires;
        }
        let name = field.sibling("address");
        let (wanted, applied) = (setting_at(self.desired, &name), setting_at(self.last_applied(), &name));
        let is_cleared = wanted.is_null() && !applied.is_null() && field.slot().is_none();
        let gets_dhcp = wanted.is_unknown() || wanted.as_str() == Some("dhcp") || is_cleared;
        if gets_dhcp || observed.effective().field(&name) == "dhcp" { Requires::Reboot } else { field.requires }
    }

    fn field(&self, field: &'static Field, observed: &Observed) -> Option<Step> {
        if !self.should_compare(field.setting()) || !self.has_slot_for(field, observed) {
            return None;
        }
        let (name, requires) = (&field.name, self.requires(field, observed));
        let (given, applied) = (field.given(self.desired), field.given(self.last_applied()));
        let is_edited = self.prior.is_some() && differs(&applied, &given);
        if field.is_cloud_init() && !observed.configured.has_cloud_init {
            return is_edited.then(|| record_only(Change { path: field.path(), before: applied, after: given }));
        }
        let wanted = match given.is_null() {
            true => field.cleared().filter(|_| is_edited)?,
            false => given.revealed().shown(),
        };
        // An absent flag of an absent device is off.
        let [configured, effective] = [&observed.configured, observed.effective()].map(|view| match view.field(name) {
            Json::Null if field.encoding == Encoding::Flag(false) => &Json::Bool(false),
            value => value,
        });
        let is_set = field.is_satisfied_by(&wanted, configured);
        let is_in_effect = field.is_satisfied_by(&wanted, effective) || requires == Requires::NextBoot;
        let (impact, action) = match (requires, if is_set { None } else { self.refusal(field, &given, observed) }) {
            _ if is_set && is_in_effect => return None,
            _ if is_set => (Impact::Reboot, Action::Nothing),
            (_, Some(why)) => (Impact::Live, Action::Impossible(why)),
            (Requires::Replacement, _) if is_edited => (Impact::Replace, Action::Nothing),
            (Requires::Replacement, _) => {
                let why =
                    format!("`{name}` is {given}, but the guest's is {configured}, and only a new one could differ");
                (Impact::Live, Action::Impossible(why))
            }
            (Requires::Reboot, _) if !is_in_effect => (Impact::Reboot, Action::Set(field, wanted.clone())),
            _ => (Impact::Live, Action::Set(field, wanted.clone())),
        };
        let before = Value::from(if is_set { effective } else { configured }.clone()).secret_if(given.has_secret());
        let after = if given.is_null() { wanted.into() } else { given.clone() };
        Some(Step { change: Change { path: field.path(), before, after }, impact, action })
    }

    /// The steps for the cards or devices that were removed from a setting.
    fn removals(&self, setting: &str, observed: &Observed) -> Vec<Step> {
        let (applied, wanted) = (self.applied(setting), self.desired.value(setting));
        if !self.should_compare(setting) {
            return Vec::new();
        }
        if wanted.is_unknown() {
            let change = Change::of(setting, applied.clone(), Value::Unknown);
            return vec![Step { change, impact: Impact::Reboot, action: Action::Nothing }];
        }
        let removal = |(slot, entry): (&String, &Value)| {
            let (impact, action) =
                match [&observed.configured, observed.effective()].map(|view| view.has_slot(setting, slot)) {
                    [true, _] => {
                        (if setting == "pci" { Impact::Reboot } else { Impact::Live }, Action::Remove(slot.clone()))
                    }
                    [false, true] => (Impact::Reboot, Action::Nothing),
                    [false, false] => return None,
                };
            let path = ValuePath::default().field(setting).field(slot);
            Some(Step { change: Change { path, before: entry.clone(), after: Value::Null }, impact, action })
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

    fn migration(&self, observed: &Observed) -> Option<Step> {
        let node = self.destination().cloned().or(self.target.map(Value::from))?;
        let impact = if self.kind == Kind::Lxc { Impact::Reboot } else { Impact::Live };
        let action = Action::Migrate(node.as_str().unwrap_or_default().to_owned());
        (node.as_str() != Some(&observed.node)).then(|| Step {
            change: Change::of("node", &*observed.node, node),
            impact,
            action,
        })
    }
}

/// Images are compared by their source, wherever their file is stored.
pub(super) fn comparable(name: &str, value: &Value) -> Value {
    if name == "image" { part(value, "source") } else { value.clone() }
}

pub(super) fn record_only(change: Change) -> Step {
    Step { change, impact: Impact::Recorded, action: Action::Nothing }
}
