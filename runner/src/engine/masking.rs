//! Tells a job's log which values are secrets, before anything can print them.

use wirebay_library::{Map, Value};

use crate::{Log, ResolvedInputs, ResourceRecord, UnitRecord};

pub(super) fn conceal<'a>(log: &Log, record: &'a UnitRecord, more: impl Iterator<Item = &'a ResolvedInputs>) {
    let bases = more.chain(&record.head.applied).chain(&record.head.attempted);
    let given = bases.flat_map(|resolved| [&resolved.args, &resolved.inputs, &resolved.secrets]);
    let resources = || record.resources.values().chain(record.head.gone.values());
    resources().for_each(|resource| conceal_all(log, resource.spec.values()));
    let objects = resources().filter_map(ResourceRecord::object);
    let results = objects.flat_map(|object| object.parts.iter().map(|part| &part.results).chain([&object.results]));
    given.chain(results).for_each(|map| conceal_map(log, map));
}

pub(super) fn conceal_map(log: &Log, map: &Map) {
    conceal_all(log, map.values());
}

pub(super) fn conceal_all<'a>(log: &Log, values: impl Iterator<Item = &'a Value>) {
    values.filter(|value| value.has_secret()).for_each(|value| log.conceal(value));
}
