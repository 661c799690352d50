//! What has become of the values that a unit's wires brought.

use std::collections::BTreeSet;

use wirebay_library::{Key, Node, Source, Unit, Value};
use wirebay_runner::{BUILT_IN, Mode, ResolvedInputs, Since, Task, UnitRecord, Wire};

use super::Run;
use crate::{
    ledger::Ledger,
    planner::{Order, Shared, received},
};

fn field<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    value.as_map()?.get(name)
}

fn bases(record: &UnitRecord) -> impl Iterator<Item = &ResolvedInputs> {
    record.head.attempted.iter().chain(&record.head.applied)
}

/// A unit keeps its last good outputs, so they may name a guest that its record no longer holds.
pub(super) fn has_lost_guest(ledger: &Ledger, source: &Key, server: &Value) -> Option<bool> {
    let machine = field(field(server, "guest")?, "machine")?.as_str()?;
    let record = ledger.record(source)?;
    let definition = ledger.definition(&record.head.applied.as_ref()?.definition)?;
    let makes_guests = BUILT_IN.makes_guests(definition);
    let mut held = record.resources.values().filter_map(|it| BUILT_IN.guest_id_result(it));
    Some(makes_guests && !held.any(|id| id.is_unknown() || id.as_str() == Some(machine)))
}

fn machine(server: &Value) -> Option<&str> {
    field(server, "machine")?.as_str()
}

fn standing(value: &Value) -> Wire {
    Wire { brought: value.clone(), since: Since::Gives(value.clone()) }
}

/// The servers among the outputs of these units, each with its unit.
fn servers<'a>(
    ledger: &'a Ledger,
    keys: impl IntoIterator<Item = &'a Key>,
) -> impl Iterator<Item = (&'a Key, &'a Value)> {
    let records = keys.into_iter().filter_map(|key| Some((key, ledger.record(key)?)));
    let outputs = records.flat_map(|(key, record)| record.head.outputs.values().map(move |value| (key, value)));
    outputs.filter(|(_, value)| machine(value).is_some())
}

/// The machines of the servers that a unit with no objects once handed on.
pub(super) fn former_machines(ledger: &Ledger, record: &UnitRecord) -> Vec<String> {
    servers(ledger, &record.head.handed_on).filter_map(|(_, server)| machine(server).map(Into::into)).collect()
}

fn whole_output(key: &Key) -> Source {
    Source::Output { key: key.clone(), output: String::new(), path: Default::default() }
}

/// `with_todays_secrets` takes a single wire and a value from its unit.
pub(super) fn wires(
    ledger: &Ledger,
    shared: &Shared,
    record: &UnitRecord,
    task: &Task,
    mode: Mode,
    with_todays_secrets: impl Fn(&Source, &Value) -> Value,
) -> Vec<Wire> {
    if record.resources.is_empty() && record.head.gone.is_empty() && !task.runs_beside() {
        return Vec::new();
    }
    let wanted = if let Task::Update { recipe, .. } = task { Some(received(&recipe.resolved)) } else { None };
    let mut wires: Vec<_> = wanted.iter().flatten().map(|(_, _, value)| standing(value)).collect();
    // These may date from before what the wires last brought.
    let has_older = record.retired().next().is_some() || record.head.attempted.is_some();
    for (_, source, brought) in bases(record).flat_map(received) {
        let Ok(today) = shared.resolve(source, ledger) else { continue };
        let is_unwired = wanted.as_ref().is_some_and(|wanted| wanted.iter().all(|(_, other, _)| *other != source));
        // A unit with no objects hands on what it is wired to, and may itself have been wired to another server.
        let (is_gone, is_there, former) = match (source, shared.behind(source)) {
            (Source::Output { key, .. }, _) => {
                let handed_on = ledger.record(key).into_iter().flat_map(|it| &it.head.handed_on);
                let former = servers(ledger, handed_on).find(|(_, it)| machine(it) == machine(brought));
                let former = former.map(|(key, server)| with_todays_secrets(&whole_output(key), server));
                (has_lost_guest(ledger, key, &today) == Some(true), ledger.is_deployed(key), former)
            }
            (_, Some(behind)) if !today.is_unknown() => {
                let was_left = behind.former_machines.iter().any(|it| Some(it.as_str()) == machine(brought));
                (behind.has_lost_guest && machine(&today).is_some(), true, was_left.then(|| brought.clone()))
            }
            // It is no longer shared, so all that is known of it is what it brought.
            (Source::Shared { .. }, _) if is_unwired && machine(brought).is_some() => (false, false, None),
            _ => continue,
        };
        let since = match former {
            _ if is_gone => Since::Gone,
            _ if is_unwired && machine(brought).is_some() && machine(&today) == machine(brought) => {
                Since::Left(with_todays_secrets(source, &today))
            }
            _ if is_unwired && machine(brought).is_some() && !is_there => Since::Left(brought.clone()),
            Some(server) if machine(&today) != machine(brought) => Since::Left(server),
            _ if today == *brought && !has_older => continue,
            _ if today.is_unknown() && mode == Mode::Apply => continue,
            _ => Since::Gives(with_todays_secrets(source, &today)),
        };
        wires.push(Wire { brought: brought.clone(), since });
    }
    let left = record.retired().filter(|(_, old)| old.left_on().is_some());
    let stood_on: BTreeSet<_> = left.flat_map(|(_, old)| &old.spec.retirement).flat_map(|it| &it.stood_on).collect();
    wires.extend(servers(ledger, stood_on).map(|(key, it)| standing(&with_todays_secrets(&whole_output(key), it))));
    wires
}

impl Run {
    pub(super) fn wires(&self, record: &UnitRecord, task: &Task) -> Vec<Wire> {
        let ledger = &self.writer.pending().ledger;
        let with_todays_secrets =
            |source: &Source, value: &Value| self.todays_secrets().wire_with_todays_secrets(ledger, source, value);
        wires(ledger, &self.declared.shared, record, task, self.mode, with_todays_secrets)
    }

    /// Whether a unit's update takes it to another runner, or away from a server.
    pub(super) fn changes_place(&self, node: &Node, unit: &Unit) -> bool {
        let (record, wired) = (self.record(&node.key), unit.wiring.upstream());
        let servers = bases(&record).flat_map(received).filter(|(_, _, value)| machine(value).is_some());
        let is_left = |source: &Source| match source {
            Source::Shared { .. } => unit.wiring.shared().all(|other| other != source),
            _ => source.keys().iter().any(|source| !wired.contains(source)),
        };
        servers.map(|(_, source, _)| source).any(is_left)
            || record
                .resolved()
                .is_some_and(|it| self.runner.place(it.runner.as_deref()) != self.runner.place(node.runner.as_deref()))
    }

    /// A machine is read before what is on it, which then knows where it is. All else is read at once.
    pub(super) fn refresh_order(&self) -> Order {
        let keys = Vec::from_iter(self.selection.refresh.keys.iter().cloned());
        let ledger = &self.writer.pending().ledger;
        let mut edges = Vec::new();
        for (user, record) in keys.iter().filter_map(|key| Some((key, ledger.record(key)?))) {
            let servers = bases(record).flat_map(received).filter(|(_, _, value)| field(value, "machine").is_some());
            edges.extend(servers.flat_map(|(_, source, _)| source.keys()).map(|source| (source, user)));
        }
        Order::new(&keys, edges)
    }
}
