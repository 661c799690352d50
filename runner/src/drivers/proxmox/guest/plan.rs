//! A guest's steps as a reviewer reads them, and when only a new machine will do.

use wirebay_library::{Change, Map, Value};

use super::{
    address::host_of,
    fields::Takes,
    record::{Record, Seen},
    settings::{is_blank, name_of},
    steps::{Act, Step, Wish, comparable, destination, obstacle, outcome, reboots},
};
use crate::{
    Diff, Effect, Impact, Prior, ProviderError,
    drivers::{
        common::settings::{Settings, failed, map},
        proxmox::{config::Kind, creation, differs, part},
    },
};

pub(super) fn of_create(kind: Kind, desired: &Map) -> Diff {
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

/// The changes that only a new machine can take.
fn fatal_changes(desired: &Map, prior: Prior<'_>, record: Option<&Record>) -> Vec<Change> {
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

/// What the old and the new machine cannot both have.
fn contested(desired: &Map, prior: Prior<'_>) -> Option<&'static str> {
    let old = &prior.object.results;
    let same = |name| desired.get(name).is_some_and(|it| it.is_unknown() || !differs(old.value(name), it));
    let address = desired.text("address").and_then(host_of);
    let contests = [
        ("vmid", same("vmid")),
        ("MAC", same("mac")),
        ("address", desired.value("address").is_unknown() || address.is_some() && address == old.text("address")),
        ("devices", ["pci", "usb"].iter().any(|it| desired.contains_key(*it) && prior.settings.contains_key(*it))),
        ("address or MAC on another card", has_same_card(desired, prior.settings)),
        ("data disks", desired.contains_key("dataDisks") && prior.settings.contains_key("dataDisks")),
    ];
    contests.into_iter().find(|(_, contested)| *contested).map(|(what, _)| what)
}

fn replacement(desired: &Map, prior: Prior<'_>, fatal: Vec<Change>, steps: Vec<Step>) -> Option<Diff> {
    let cause = fatal.iter().min_by_key(|change| change.after.has_unknown())?;
    let certain = !cause.after.has_unknown();
    let because = format!("{} {}", cause.path, if certain { "changes" } else { "may change" });
    let (mut diff, mut coexist) = (Diff::default(), desired.text("replace") == Some("create-first"));
    if let Some(what) = contested(desired, prior).filter(|_| coexist) {
        diff.notes.push(format!("the old machine goes first after all, since both would have the same {what}"));
        coexist = false;
    }
    diff.effect = Effect::Replace { because, coexist, certain };
    diff.impacts = fatal.iter().map(|change| (change.path.to_string(), Impact::Replace)).collect();
    let others = steps.into_iter().map(|it| it.change).filter(|it| !diff.impacts.contains_key(&it.path.to_string()));
    diff.changes = fatal.iter().cloned().chain(others).collect();
    Some(diff)
}

/// `elsewhere` if the cluster that is wired now does not have the guest.
pub(super) fn of_update(wish: Wish<'_>, prior: Prior<'_>, elsewhere: Option<Change>) -> Result<Diff, ProviderError> {
    let (desired, record) = (wish.desired, Record::of(prior.object));
    let seen = record.as_ref().and_then(|record| record.seen.as_ref());
    if let Some(slot) = record.as_ref().zip(seen).and_then(|(record, seen)| record.uncopied(&seen.next)) {
        let because = format!("its clone was cut off before {slot} was copied");
        return Ok(Diff { effect: Effect::Replace { because, coexist: false, certain: true }, ..Diff::default() });
    }
    let steps = seen.map(|seen| wish.steps(seen)).unwrap_or_default();
    let mut fatal = fatal_changes(desired, prior, record.as_ref());
    fatal.extend(steps.iter().filter(|step| step.impact == Impact::Replace).map(|step| step.change.clone()));
    fatal.extend(elsewhere);
    if !fatal.is_empty() {
        return Ok(replacement(desired, prior, fatal, steps).unwrap_or_default());
    }
    let Some(seen) = seen else {
        // A create was cut off, and nothing has looked since.
        let (changes, results) = (Change::between(prior.settings, desired), prior.object.results.clone());
        let keeps = !prior.unverified && changes.iter().all(|it| it.touches("cluster") || it.touches("timeout"));
        return Ok(Diff { effect: if keeps { Effect::Keep } else { Effect::Write }, results, ..Diff::default() });
    };
    if let Some(why) = obstacle(&steps) {
        return Err(failed(why));
    }
    let shown = || steps.iter().filter(|step| !matches!(step.act, Act::Mark) || seen.mark.is_none());
    Ok(Diff {
        effect: if steps.is_empty() && !prior.unverified { Effect::Keep } else { Effect::Write },
        changes: shown().map(|step| step.change.clone()).collect(),
        impacts: shown().map(|step| (step.change.path.to_string(), step.impact)).collect(),
        results: results(wish, prior, &steps),
        notes: notes(wish, seen, &steps),
    })
}

/// Whether the guest may come out of these steps with another lease.
pub(super) fn unsettles_address(steps: &[Step]) -> bool {
    let rewires = |step: &Step| matches!(step.act, Act::Set(field, _) if field.is_network() && field.slot().is_none());
    reboots(steps) || steps.iter().any(|step| matches!(step.act, Act::Start) || rewires(step))
}

pub(super) fn calls_for_snapshot(wish: Wish<'_>, steps: &[Step]) -> bool {
    let is_risky = |step: &Step| match step.act {
        Act::Grow(..) => true,
        Act::Migrate(_) | Act::Stop => false,
        _ => step.impact == Impact::Reboot,
    };
    steps.iter().any(is_risky) && wish.target.is_none() && wish.desired.value("snapshot").as_bool() == Some(true)
}

fn results(wish: Wish<'_>, prior: Prior<'_>, steps: &[Step]) -> Map {
    let mut results = prior.object.results.clone();
    for name in ["name", "node", "mac", "user"] {
        let step = steps.iter().find(|step| step.change.touches(name) && step.impact != Impact::Recorded);
        results.extend(step.map(|step| (name.to_owned(), step.change.after.clone())));
    }
    if reboots(steps) || steps.iter().any(|step| matches!(step.act, Act::Start)) {
        results.insert("boot".to_owned(), Value::Unknown);
    }
    let is_lacking = prior.unverified && results.value("address").is_null();
    if is_lacking || unsettles_address(steps) || steps.iter().any(|step| step.change.touches("address")) {
        let address = wish.desired.text("address").and_then(host_of);
        results.insert("address".to_owned(), address.map_or(Value::Unknown, Value::from));
    }
    results
}

fn notes(wish: Wish<'_>, seen: &Seen, steps: &[Step]) -> Vec<String> {
    let mut notes = Vec::new();
    for Step { change: Change { path, .. }, impact, act } in steps {
        notes.push(match act {
            _ if *impact == Impact::Recorded => {
                format!("`{path}` counts when a machine is made: this one stays as it is")
            }
            Act::Set(field, _) if seen.running && field.takes == Takes::NextBoot => {
                format!("`{path}` counts from the guest's next boot, when cloud-init applies it")
            }
            Act::Nothing if *impact == Impact::Reboot => format!("`{path}` is pending, and takes a reboot"),
            Act::Detach(slot) => format!("{slot} is detached, and its data is kept"),
            _ => continue,
        });
    }
    let renews = |it: &Step| matches!(it.act, Act::Set(field, _) if field.is_cloud_init() || field.name == "name");
    if seen.next.has_cloud_init && wish.target.is_none() && steps.iter().any(renews) {
        let keys = "its SSH host key stays if Wirebay has logged in to it, and may change otherwise";
        notes.push(format!("at its next boot cloud-init sets the guest up anew: {keys}"));
        if outcome(&seen.next, steps).field("upgrade") == true {
            notes.push("cloud-init then upgrades all its packages, unless you set `upgrade: false`".to_owned());
        }
    }
    if calls_for_snapshot(wish, steps) {
        let when = if destination(steps).is_some() { "after the move" } else { "first" };
        notes.push(format!("a snapshot is taken {when}; on a local disk, it can block a later move"));
    }
    notes
}
