//! Turns a guest's steps into a diff, and decides when the guest must be replaced.

use wirebay_library::{Change, Map, Value};

use super::{
    address::host_of,
    fields::Requires,
    record::{GuestRecord, Observed},
    settings::{is_blank, name_of},
    steps::{Action, GuestPlanner, Step, blocking_reason, comparable, destination, reboots, view_after},
};
use crate::{
    Diff, Effect, Impact, Prior, ProviderError,
    drivers::{
        common::settings::{Settings, failed, map},
        proxmox::{config::Kind, creation, differs, part},
    },
};

pub(super) fn diff_create(kind: Kind, desired: &Map) -> Diff {
    let given = |name: &str| desired.get(name).cloned().unwrap_or(Value::Unknown);
    let name = if desired.value("name").is_unknown() { Value::Unknown } else { name_of(desired).into() };
    let results = map([
        ("vmid", given("vmid")),
        ("node", given("node")),
        ("name", name),
        ("address", desired.text("address").and_then(host_of).map_or(Value::Unknown, Value::from)),
        ("mac", given("mac")),
        ("user", if kind == Kind::Lxc { "root".into() } else { given("user") }),
        ("machineId", Value::Unknown),
        ("boot", Value::Unknown),
    ]);
    let mut diff = creation(desired, results);
    if desired.contains_key("sshKeys") && kind == Kind::Lxc && desired.contains_key("template") {
        diff.notes.push("Proxmox gives a cloned container no SSH keys: its template must hold them".to_owned());
    }
    if is_blank(kind, desired)
        && ["sshKeys", "user", "address", "nameserver"].iter().any(|it| desired.contains_key(*it))
    {
        diff.notes.push("a blank VM has no cloud-init, so its user, keys and network are set up by hand".to_owned());
    }
    diff
}

/// The changes that force a replacement.
fn replacing_changes(desired: &Map, prior: Prior<'_>, record: Option<&GuestRecord>) -> Vec<Change> {
    let asked = desired.value("replaceOn");
    let is_asked = |word: &str| asked.has_unknown() || asked.children().any(|it| it.as_str() == Some(word));
    let value = |settings: &Map, name: &str| match settings.get(name) {
        None if name == "nameserver" => part(settings.value("cluster"), name),
        _ => comparable(name, settings.value(name)),
    };
    let names = ["template", "osTemplate", "image", "sshKeys", "nameserver", "mac"].into_iter();
    let names = names.filter(|name| is_asked(if *name == "osTemplate" { "template" } else { name }));
    let mut changes: Vec<_> = names.map(|it| Change::of(it, value(prior.settings, it), value(desired, it))).collect();
    let real = record.map(|it| Value::from(it.handle.vmid.cast_signed()));
    let real = real.unwrap_or_else(|| prior.settings.value("vmid").clone());
    changes.extend(desired.get("vmid").map(|vmid| Change::of("vmid", real, vmid.clone())));
    changes.retain(|change| differs(&change.before, &change.after));
    changes
}

fn has_same_card(desired: &Map, applied: &Map) -> bool {
    let fixed = |settings: &Map| -> Vec<_> {
        let all = settings.value("networks").children().flat_map(|card| [part(card, "address"), part(card, "mac")]);
        all.filter(|it| !it.is_null() && it.as_str() != Some("dhcp")).collect()
    };
    fixed(applied).iter().any(|old| desired.value("networks").has_unknown() || fixed(desired).contains(old))
}

/// What the old and the new machine cannot both have, which rules out `create-first`.
fn exclusive_resource(desired: &Map, prior: Prior<'_>) -> Option<&'static str> {
    let old = &prior.object.results;
    let same = |name| desired.get(name).is_some_and(|it| it.is_unknown() || !differs(old.value(name), it));
    let address = desired.text("address").and_then(host_of);
    let candidates = [
        ("vmid", same("vmid")),
        ("MAC", same("mac")),
        ("address", desired.value("address").is_unknown() || address.is_some() && address == old.text("address")),
        ("devices", ["pci", "usb"].iter().any(|it| desired.contains_key(*it) && prior.settings.contains_key(*it))),
        ("address or MAC on another card", has_same_card(desired, prior.settings)),
        ("data disks", desired.contains_key("dataDisks") && prior.settings.contains_key("dataDisks")),
    ];
    candidates.into_iter().find(|(_, conflicts)| *conflicts).map(|(what, _)| what)
}

fn replacement(desired: &Map, prior: Prior<'_>, replacing: Vec<Change>, steps: Vec<Step>) -> Option<Diff> {
    let cause = replacing.iter().min_by_key(|change| change.after.has_unknown())?;
    let certain = !cause.after.has_unknown();
    let because = format!("{} {}", cause.path, if certain { "changes" } else { "may change" });
    let (mut diff, mut coexist) = (Diff::default(), desired.text("replace") == Some("create-first"));
    if let Some(what) = exclusive_resource(desired, prior).filter(|_| coexist) {
        diff.notes.push(format!("the old machine goes first after all, since both would have the same {what}"));
        coexist = false;
    }
    diff.effect = Effect::Replace { because, coexist, certain };
    diff.impacts = replacing.iter().map(|change| (change.path.to_string(), Impact::Replace)).collect();
    let others = steps.into_iter().map(|it| it.change).filter(|it| !diff.impacts.contains_key(&it.path.to_string()));
    diff.changes = replacing.iter().cloned().chain(others).collect();
    Some(diff)
}

/// `cluster_change` is set if the cluster that is wired now does not have the guest.
pub(super) fn diff_update(
    planner: GuestPlanner<'_>,
    prior: Prior<'_>,
    cluster_change: Option<Change>,
) -> Result<Diff, ProviderError> {
    let (desired, record) = (planner.desired, GuestRecord::of(prior.object));
    let observed = record.as_ref().and_then(|record| record.observed.as_ref());
    if let Some(slot) =
        record.as_ref().zip(observed).and_then(|(record, observed)| record.uncopied_disk(&observed.configured))
    {
        let because = format!("its clone was cut off before {slot} was copied");
        return Ok(Diff { effect: Effect::Replace { because, coexist: false, certain: true }, ..Diff::default() });
    }
    let steps = observed.map(|observed| planner.steps(observed)).unwrap_or_default();
    let mut replacing = replacing_changes(desired, prior, record.as_ref());
    replacing.extend(steps.iter().filter(|step| step.impact == Impact::Replace).map(|step| step.change.clone()));
    replacing.extend(cluster_change);
    if !replacing.is_empty() {
        return Ok(replacement(desired, prior, replacing, steps).unwrap_or_default());
    }
    let Some(observed) = observed else {
        // A create was interrupted, and the guest has not been read since.
        let (changes, results) = (Change::between(prior.settings, desired), prior.object.results.clone());
        let keeps = !prior.unverified && changes.iter().all(|it| it.touches("cluster") || it.touches("timeout"));
        return Ok(Diff { effect: if keeps { Effect::Keep } else { Effect::Write }, results, ..Diff::default() });
    };
    if let Some(why) = blocking_reason(&steps) {
        return Err(failed(why));
    }
    let shown = || steps.iter().filter(|step| !matches!(step.action, Action::WriteMark) || observed.mark.is_none());
    Ok(Diff {
        effect: if steps.is_empty() && !prior.unverified { Effect::Keep } else { Effect::Write },
        changes: shown().map(|step| step.change.clone()).collect(),
        impacts: shown().map(|step| (step.change.path.to_string(), step.impact)).collect(),
        results: results(planner, prior, &steps),
        notes: notes(planner, observed, &steps),
    })
}

/// Whether the guest may have another DHCP lease after these steps.
pub(super) fn may_change_address(steps: &[Step]) -> bool {
    let rewires =
        |step: &Step| matches!(step.action, Action::Set(field, _) if field.is_network() && field.slot().is_none());
    reboots(steps) || steps.iter().any(|step| matches!(step.action, Action::Start) || rewires(step))
}

pub(super) fn needs_snapshot(planner: GuestPlanner<'_>, steps: &[Step]) -> bool {
    let is_risky = |step: &Step| match step.action {
        Action::Grow(..) => true,
        Action::Migrate(_) | Action::Stop => false,
        _ => step.impact == Impact::Reboot,
    };
    steps.iter().any(is_risky) && planner.target.is_none() && planner.desired.value("snapshot").as_bool() == Some(true)
}

fn results(planner: GuestPlanner<'_>, prior: Prior<'_>, steps: &[Step]) -> Map {
    let mut results = prior.object.results.clone();
    for name in ["name", "node", "mac", "user"] {
        let step = steps.iter().find(|step| step.change.touches(name) && step.impact != Impact::Recorded);
        results.extend(step.map(|step| (name.to_owned(), step.change.after.clone())));
    }
    if reboots(steps) || steps.iter().any(|step| matches!(step.action, Action::Start)) {
        results.insert("boot".to_owned(), Value::Unknown);
    }
    let is_lacking = prior.unverified && results.value("address").is_null();
    if is_lacking || may_change_address(steps) || steps.iter().any(|step| step.change.touches("address")) {
        let address = planner.desired.text("address").and_then(host_of);
        results.insert("address".to_owned(), address.map_or(Value::Unknown, Value::from));
    }
    results
}

fn notes(planner: GuestPlanner<'_>, observed: &Observed, steps: &[Step]) -> Vec<String> {
    let mut notes = Vec::new();
    for Step { change: Change { path, .. }, impact, action } in steps {
        notes.push(match action {
            _ if *impact == Impact::Recorded => {
                format!("`{path}` counts when a machine is made: this one stays as it is")
            }
            Action::Set(field, _) if observed.running && field.requires == Requires::NextBoot => {
                format!("`{path}` counts from the guest's next boot, when cloud-init applies it")
            }
            Action::Nothing if *impact == Impact::Reboot => format!("`{path}` is pending, and takes a reboot"),
            Action::Detach(slot) => format!("{slot} is detached, and its data is kept"),
            _ => continue,
        });
    }
    let renews =
        |it: &Step| matches!(it.action, Action::Set(field, _) if field.is_cloud_init() || field.name == "name");
    if observed.configured.has_cloud_init && planner.target.is_none() && steps.iter().any(renews) {
        let keys = "its SSH host key stays if Wirebay has logged in to it, and may change otherwise";
        notes.push(format!("at its next boot cloud-init sets the guest up anew: {keys}"));
        if view_after(&observed.configured, steps).field("upgrade") == true {
            notes.push("cloud-init then upgrades all its packages, unless you set `upgrade: false`".to_owned());
        }
    }
    if needs_snapshot(planner, steps) {
        let when = if destination(steps).is_some() { "after the move" } else { "first" };
        notes.push(format!("a snapshot is taken {when}; on a local disk, it can block a later move"));
    }
    notes
}
