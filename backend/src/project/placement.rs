//! Where a unit's guest is, as far as its record tells. Nothing here asks a hypervisor.

use wirebay_library::{Definition, Value};
use wirebay_runner::{BUILT_IN, Machine, Obstacle, Slot, UnitRecord};

use crate::model::{Placement, PlacementKind as Kind};

const SERVER: &str = "server";

/// `None` for a unit that has nothing to do with a machine.
pub(super) fn placement(definition: &Definition, record: Option<&UnitRecord>) -> Option<Placement> {
    let bare = |kind| Some(Placement { kind, node: None, number: None });
    let mut guests =
        definition.resources().filter_map(|(name, it)| Some((name, BUILT_IN.guest_results(&it.resource_type)?)));
    let Some((name, results)) = guests.next() else {
        let is_server = definition.outputs.values().any(|output| output.entity == SERVER)
            && definition
                .resources()
                .any(|(_, it)| matches!(BUILT_IN.machine(&it.resource_type), Some(Machine::Existing)));
        return bare(Kind::NotAGuest).filter(|_| is_server);
    };
    let Some(record) = record else { return bare(Kind::NotCreated) };
    let Some((slot, guest)) = record.current().find(|(slot, _)| slot.declared_name() == name) else {
        let is_missing = record.head.missing.iter().any(|it| Slot::current(it).declared_name() == name);
        return bare(if is_missing { Kind::Absent } else { Kind::NotCreated });
    };
    let result = |name: &str| guest.object()?.results.get(name).filter(|value| !value.is_secret());
    let node = result(results.node).and_then(Value::as_str).map(str::to_owned);
    let kind = match record.head.obstacles.get(&slot.name) {
        Some(Obstacle::Unreachable) => Kind::Unreachable,
        Some(Obstacle::NotPermitted) => Kind::NotPermitted,
        None if node.is_some() => Kind::OnNode,
        None => Kind::NotCreated,
    };
    Some(Placement { kind, node, number: result(results.number).and_then(Value::as_i64) })
}
