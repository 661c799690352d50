//! What a move or a rename does to ledgers. Each change may be made twice, with the same result.

use std::sync::Arc;

use wirebay_library::{Key, Source, Wiring};
use wirebay_runner::{BUILT_IN, OwnerScope, Recipe, UnitRecord};

use super::{Ledger, MoveIntent, Row};

impl MoveIntent {
    /// Points each wire from another project at the project that its instance ends up in.
    pub(crate) fn follow(&self, wiring: &mut Wiring) {
        fn follow(intent: &MoveIntent, source: &mut Source) {
            match source {
                Source::Shared { project, instance, .. } => *project = intent.home(project, instance).to_owned(),
                Source::List(sources) => sources.iter_mut().for_each(|source| follow(intent, source)),
                Source::Absent | Source::Output { .. } => {}
            }
        }
        let sources = wiring.inputs.values_mut().chain(wiring.args.values_mut()).chain(wiring.secrets.values_mut());
        sources.for_each(|source| follow(self, source));
    }
}

impl Ledger {
    /// Copies all that `source` has of the instances that move. `owner` is the workspace's owner id.
    pub(crate) fn receive(&mut self, source: &Ledger, intent: &MoveIntent, owner: &str) {
        // What a destroyed instance of the same id has left here would pass for the moved one's.
        self.give_up(intent);
        let scope = OwnerScope { owner: owner.to_owned(), project: intent.from.clone() };
        for (key, record) in source.records().filter(|(key, _)| intent.takes(key)) {
            record.definitions().filter_map(|id| source.definition(id)).for_each(|it| self.keep_definition(it));
            let mut moved = UnitRecord::clone(record);
            for resolved in moved.head.applied.iter_mut().chain(&mut moved.head.attempted) {
                if let Some(definition) = source.definition(&resolved.definition).cloned() {
                    let recipe = Recipe { definition, resolved: resolved.clone() };
                    resolved.origin = scope.origin_in(&BUILT_IN, &intent.to, &recipe, record);
                }
                resolved.credentials.retain(|credential| intent.takes(&credential.key));
            }
            moved.head.handed_on.retain(|key| intent.takes(key));
            self.replace(key, Some(Arc::new(moved)));
        }
        for (key, secrets) in source.generated.iter().filter(|(key, _)| intent.takes(key)) {
            self.generated.insert(key.clone(), secrets.clone());
            self.dirty.insert(Row::Generated(key.clone()));
        }
        source.instances().filter(|(id, _)| intent.takes(id)).for_each(|(_, instance)| self.keep_instance(instance));
        for (line, key) in source.due_lines().filter(|(_, key)| intent.takes(key)) {
            self.due_lines.insert(line.clone(), key.clone());
            self.dirty.insert(Row::Line(line.clone()));
        }
    }

    /// Drops all that it has of the instances that move.
    pub(crate) fn give_up(&mut self, intent: &MoveIntent) {
        for (key, record) in self.units.clone() {
            let mut rest = UnitRecord::clone(&record);
            rest.head.handed_on.retain(|key| !intent.takes(key));
            for resolved in rest.head.applied.iter_mut().chain(&mut rest.head.attempted) {
                resolved.credentials.retain(|credential| !intent.takes(&credential.key));
            }
            if intent.takes(&key) {
                self.replace(&key, None);
            } else if rest != *record {
                self.replace(&key, Some(Arc::new(rest)));
            }
        }
        self.dirty.extend(self.generated.extract_if(.., |key, _| intent.takes(key)).map(|(key, _)| Row::Generated(key)));
        self.dirty.extend(self.due_lines.extract_if(.., |_, key| intent.takes(key)).map(|(line, _)| Row::Line(line)));
        self.drop_unused();
    }

    /// Gives the records of `project` the wiring that they have after the move. Returns the units that changed.
    pub(crate) fn rewire(&mut self, project: &str, intent: &MoveIntent) -> Vec<Key> {
        let mut changed = Vec::new();
        for (key, record) in self.units.clone() {
            let mut rewired = UnitRecord::clone(&record);
            for resolved in rewired.head.applied.iter_mut().chain(&mut rewired.head.attempted) {
                match intent.wirings.get(project).and_then(|wirings| wirings.get(&key)) {
                    Some(wiring) => resolved.wiring.clone_from(wiring),
                    None => intent.follow(&mut resolved.wiring),
                }
            }
            if rewired != *record {
                self.replace(&key, Some(Arc::new(rewired)));
                changed.push(key);
            }
        }
        changed
    }
}
