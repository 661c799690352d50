//! Tells a job's log which values are secrets, before anything can print them.

use wirebay_library::Map;

use crate::{Log, ResolvedInputs, ResourceRecord, UnitRecord};

pub(super) fn conceal<'a>(log: &Log, record: &'a UnitRecord, more: impl Iterator<Item = &'a ResolvedInputs>) {
    let bases = more.chain(&record.head.applied).chain(&record.head.attempted);
    let given = bases.flat_map(|resolved| [&resolved.args, &resolved.inputs, &resolved.secrets]);
    let resources = || record.resources.values().chain(record.head.gone.values());
    let settings = resources().map(|resource| &resource.spec.settings);
    let objects = resources().filter_map(ResourceRecord::object);
    let results = objects.flat_map(|object| object.parts.iter().map(|part| &part.results).chain([&object.results]));
    given.chain(settings).chain(results).for_each(|map| conceal_map(log, map));
}

pub(super) fn conceal_map(log: &Log, map: &Map) {
    map.values().filter(|value| value.has_secret()).for_each(|value| log.conceal(value));
}
