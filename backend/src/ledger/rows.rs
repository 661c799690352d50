//! The ledger as rows of JSON, with every secret in them encrypted.

use std::{collections::BTreeMap, num::NonZero, panic::resume_unwind, sync::Arc, thread};

use serde::Serialize;
use serde_json::from_str as parse;
use wirebay_library::{Key, Seal, sealed};
use wirebay_runner::{BUILT_IN, Slot};

use super::{Ledger, Row};
use crate::{Error, ErrorCode, ports::state::RowId};

/// The version of the JSON in the rows. In 2, a resource's spec has a `binding`, which a reader of 1 would drop. In 3,
/// a wire may come from another project, and a record has the id by which other projects know it.
///
/// Older rows are still read, one by one, so the first write raises the number and rewrites no other row for it.
const FORMAT: u32 = 3;

/// Fewer rows than this are not worth another thread.
const ROWS_FOR_A_THREAD: usize = if cfg!(test) { 4 } else { 500 };

impl Row {
    pub(super) fn id(&self) -> RowId {
        let (kind, key, name) = match self {
            Row::Format => ("format", "", String::new()),
            Row::Deployments => ("deployments", "", String::new()),
            Row::Head(key) => ("unit", key.as_str(), String::new()),
            Row::Resource(key, slot) => ("resource", key.as_str(), slot.to_string()),
            Row::Generated(key) => ("generated", key.as_str(), String::new()),
            Row::Definition(id) => ("definition", "", id.to_string()),
            Row::Instance(id) => ("instance", id.as_str(), String::new()),
            Row::Removal(id) => ("removal", id.as_str(), String::new()),
            Row::Line((machine, mark)) => ("line", machine.as_str(), mark.clone()),
            Row::Recreation(key) => ("recreation", key.as_str(), String::new()),
            Row::Provider(project) => ("provider", project.as_str(), String::new()),
            Row::Intent => ("intent", "", String::new()),
        };
        RowId { kind: kind.to_owned(), key: key.to_owned(), name }
    }
}

impl Ledger {
    pub(crate) fn from_rows(
        project: &str,
        rows: &BTreeMap<RowId, String>,
        seal: Arc<dyn Seal>,
    ) -> Result<Ledger, Error> {
        let fault = |cause: String| Error::new(ErrorCode::Unavailable, format!("the state of {project} {cause}"));
        let mut ledger = Ledger::default();
        match rows.get(&Row::Format.id()).map(|text| text.parse::<u32>()) {
            Some(Ok(FORMAT)) => {}
            None | Some(Ok(1 | 2)) => drop(ledger.dirty.insert(Row::Format)),
            Some(_) => return Err(fault("was written by a newer Wirebay; upgrade this one".to_owned())),
        }
        let threads = match rows.len() / ROWS_FOR_A_THREAD {
            0 | 1 => 1,
            most => thread::available_parallelism().map_or(1, NonZero::get).min(most),
        };
        // All rows of one key are in one share.
        let read_share = |share: usize| {
            let mut part = Ledger::default();
            let mut own =
                rows.iter().filter(|(id, _)| id.key.bytes().map(usize::from).sum::<usize>() % threads == share);
            sealed(seal.clone(), || {
                own.try_for_each(|(id, json)| {
                    let row = format_args!("{} {} {}", id.kind, id.key, id.name);
                    part.read_row(id, json).map_err(|cause| fault(format!("cannot be read at `{row}`: {cause}")))
                })
            })
            .map(|()| part)
        };
        thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|share| scope.spawn(move || read_share(share))).collect();
            let others = others.into_iter().map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
            [read_share(0)].into_iter().chain(others).try_for_each(|part| part.map(|part| ledger.take_in(part)))
        })?;
        ledger.upgrade_provider_limits();
        ledger.identify_older_records(project);
        let definitions: Vec<_> = ledger.definitions.values().map(|it| &**it).collect();
        let Some(upgrade) = BUILT_IN.record_upgrader(&definitions) else { return Ok(ledger) };
        for (key, record) in &mut ledger.units {
            if upgrade(Arc::make_mut(record)) {
                ledger.dirty.insert(Row::Head(key.clone()));
                ledger.dirty.extend(record.resources.keys().map(|slot| Row::Resource(key.clone(), slot.clone())));
            }
        }
        Ok(ledger)
    }

    fn take_in(&mut self, part: Ledger) {
        let Ledger {
            mut units,
            mut generated,
            definitions,
            mut recreations,
            mut instances,
            mut removals,
            mut due_lines,
            mut providers,
            intent,
            deployments,
            dirty: _,
            run: _,
            is_shared: _,
        } = part;
        self.deployments.head = deployments.head.or(self.deployments.head.take());
        self.units.append(&mut units);
        self.generated.append(&mut generated);
        self.definitions.extend(definitions);
        self.recreations.append(&mut recreations);
        self.instances.append(&mut instances);
        self.removals.append(&mut removals);
        self.due_lines.append(&mut due_lines);
        self.providers.append(&mut providers);
        if !intent.is_empty() {
            self.intent = intent;
        }
    }

    fn read_row(&mut self, id: &RowId, json: &str) -> Result<(), Box<dyn std::error::Error>> {
        let key = Key::from(id.key.as_str());
        match id.kind.as_str() {
            "format" | super::MoveIntent::KIND | super::origins::KIND => {}
            "deployments" => self.deployments.head = Some(parse(json)?),
            "unit" => Arc::make_mut(self.units.entry(key).or_default()).head = parse(json)?,
            "resource" => {
                let record = Arc::make_mut(self.units.entry(key).or_default());
                record.resources.insert(Slot::try_from(id.name.clone())?, parse(json)?);
            }
            "generated" => drop(self.generated.insert(key, parse(json)?)),
            "instance" => drop(self.instances.insert(key, parse(json)?)),
            "removal" => drop(self.removals.insert(key, parse(json)?)),
            "recreation" => drop(self.recreations.insert(key, parse(json)?)),
            "line" => drop(self.due_lines.insert((id.key.clone(), id.name.clone()), parse(json)?)),
            "provider" => drop(self.providers.insert(id.key.clone())),
            "intent" => self.intent = parse(json)?,
            "definition" => {
                let definition: Arc<wirebay_library::Definition> = parse(json)?;
                self.definitions.insert(definition.id.clone(), definition);
            }
            _ => return Err("no such kind of row".into()),
        }
        Ok(())
    }

    /// The rows that changed since the last call: each one's JSON, or `None` if it is gone.
    pub(crate) fn take_rows(&mut self, seal: Arc<dyn Seal>) -> Result<BTreeMap<RowId, Option<String>>, Error> {
        self.note_new_providers();
        let rows = sealed(seal, || self.dirty.iter().map(|row| Ok((row.id(), self.write_row(row)?))).collect());
        self.dirty.clear();
        let rows: serde_json::Result<_> = rows;
        rows.map_err(|cause| Error::new(ErrorCode::Unavailable, format!("a record cannot be written as JSON: {cause}")))
    }

    fn write_row(&self, row: &Row) -> serde_json::Result<Option<String>> {
        fn json(value: Option<&impl Serialize>) -> serde_json::Result<Option<String>> {
            value.map(serde_json::to_string).transpose()
        }
        match row {
            Row::Format => json(Some(&FORMAT)),
            Row::Deployments => json(self.deployments.head.as_ref()),
            Row::Head(key) => json(self.units.get(key).map(|record| &record.head)),
            Row::Resource(key, slot) => json(self.units.get(key).and_then(|record| record.resources.get(slot))),
            Row::Generated(key) => json(self.generated.get(key)),
            Row::Definition(id) => json(self.definitions.get(id)),
            Row::Instance(id) => json(self.instances.get(id)),
            Row::Removal(id) => json(self.removals.get(id)),
            Row::Line(id) => json(self.due_lines.get(id)),
            Row::Recreation(key) => json(self.recreations.get(key)),
            Row::Provider(project) => json(self.providers.get(project)),
            Row::Intent => json(Some(&self.intent).filter(|intent| !intent.is_empty())),
        }
    }
}
