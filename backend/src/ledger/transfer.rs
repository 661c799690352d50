//! What a move or a rename does to instances, records and deployments. Each change may be made twice, with the same result.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::{Instance, Key, SharedWith, Source, Wiring};
use wirebay_runner::{BUILT_IN, Credential, OwnerScope, Recipe, ResolvedInputs, UnitRecord};

use super::{
    Ledger, MoveIntent, Row,
    deployments::{Deployment, DeploymentEvent},
};
use crate::{model::ShareGrant, ports::project::wire_starts};

impl MoveIntent {
    /// An instance of `project` with the wires and the `share` that it has after the move.
    pub(crate) fn instance_after(&self, project: &str, instance: &Instance) -> Instance {
        let (home, mut after) = (self.home(project, &instance.id), instance.clone());
        for (named, id, _) in wire_starts(&mut after) {
            let provider = self.home(named.as_deref().unwrap_or(project), id).to_owned();
            *named = (provider != home).then_some(provider);
        }
        let is_own = |grant: &&ShareGrant| grant.project == home && grant.instance_id == instance.id;
        for grant in self.shared.iter().filter(is_own) {
            let with = after.share.entry(grant.output.clone()).or_insert(SharedWith::Many(Vec::new()));
            if !with.includes(&grant.with) {
                *with = SharedWith::Many([with.as_slice(), std::slice::from_ref(&grant.with)].concat());
            }
        }
        after.share.retain(|output, with| {
            let is_revoked = |name: &&String| {
                (home != project && *name == home)
                    || self.unshared.iter().filter(is_own).any(|it| it.output == *output && it.with == **name)
            };
            let renamed = |name: &String| if self.is_rename() { self.home(name, "") } else { name.as_str() }.to_owned();
            let mut names: Vec<_> = with.as_slice().iter().filter(|name| !is_revoked(name)).map(renamed).collect();
            let is_kept = !names.is_empty() || with.as_slice().is_empty();
            match with {
                SharedWith::One(name) => *name = names.pop().unwrap_or_default(),
                SharedWith::Many(all) => *all = names,
            }
            is_kept
        });
        // In the target, the old id may be another instance's.
        after.moved_from.take_if(|_| home != project && !self.is_rename());
        after
    }

    /// Whether a recorded wire from another project starts at something that moves.
    pub(crate) fn takes_start_of(&self, source: &Source) -> bool {
        let Source::Shared { project, instance, unit, .. } = source else { return false };
        *project == self.from
            && (self.takes(instance) || unit.as_ref().is_some_and(|it| self.unit_ids.contains(&it.id)))
    }

    /// The wiring of the unit `key` of `project` after the move.
    fn rewire(&self, project: &str, key: &Key, wiring: &mut Wiring) {
        let rewired = self.rewired.get(self.home(project, key)).and_then(|units| units.get(key));
        if let Some(rewired) = rewired.filter(|it| it.before == *wiring) {
            return wiring.clone_from(&rewired.after);
        }
        for source in wiring.inputs.values_mut().chain(wiring.args.values_mut()).chain(wiring.secrets.values_mut()) {
            let wires = match source {
                Source::List(wires) => wires.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            for wire in wires.iter_mut().filter(|wire| self.takes_start_of(wire)) {
                if let Source::Shared { project, .. } = wire {
                    project.clone_from(&self.to);
                }
            }
        }
    }

    /// Rewires the deployments of `project`, oldest first, and parts them into those that stay and those that go. `ledger`
    /// has had [`Ledger::follow_move`].
    pub(crate) fn part_deployments(
        &self,
        project: &str,
        all: Vec<Deployment>,
        ledger: &Ledger,
    ) -> [Vec<Deployment>; 2] {
        let (mut parts, mut former_keys) = ([Vec::new(), Vec::new()], HashSet::<Key>::new());
        for mut deployment in all.into_iter().rev() {
            let key = deployment.key.clone();
            let goes = self.home(project, &key) != project || former_keys.remove(&key);
            match &deployment.event {
                DeploymentEvent::MovedFrom(former) if goes => drop(former_keys.insert(former.clone())),
                DeploymentEvent::Updated if goes && !self.takes(&key) => drop(former_keys.insert(key.clone())),
                _ => {}
            }
            deployment.instance = deployment.instance.map(|instance| self.instance_after(project, &instance));
            if let Some(inputs) = &mut deployment.inputs {
                self.rewire(project, &key, &mut inputs.wiring);
                let today = ledger.record(&key).and_then(|record| record.resolved());
                inputs.origin = today.map(|it| it.origin.for_update()).unwrap_or_default();
            }
            parts[usize::from(goes)].push(deployment);
        }
        parts
    }
}

fn recorded_inputs(record: &mut UnitRecord) -> impl Iterator<Item = &mut ResolvedInputs> {
    record.head.applied.iter_mut().chain(&mut record.head.attempted)
}

impl Ledger {
    /// Makes the records of `project` say what they have to after the move, wherever they end up. `owner` is the
    /// workspace's owner id.
    pub(crate) fn follow_move(&mut self, project: &str, intent: &MoveIntent, owner: &str) {
        let scope = OwnerScope { owner: owner.to_owned(), project: project.to_owned() };
        let units = self.units.clone();
        let keys: HashMap<_, _> = units.iter().map(|(key, record)| (record.head.sharing.id.as_str(), key)).collect();
        for (key, record) in &units {
            let home = intent.home(project, key);
            let mut after = UnitRecord::clone(record);
            for resolved in recorded_inputs(&mut after) {
                if let Some(definition) = self.definition(&resolved.definition).filter(|_| home != project) {
                    let recipe = Recipe { definition: definition.clone(), resolved: resolved.clone() };
                    resolved.origin = scope.origin_in(&BUILT_IN, home, &recipe, record);
                }
                intent.rewire(project, key, &mut resolved.wiring);
                for Credential { shared, key, .. } in &mut resolved.credentials {
                    let holder = if *shared { keys.get(key.as_str()).copied() } else { Some(&*key) };
                    let Some((holder, its)) = holder.and_then(|holder| units.get_key_value(holder)) else { continue };
                    *shared = intent.home(project, holder) != home;
                    *key = if *shared { its.head.sharing.id.as_str().into() } else { holder.clone() };
                }
            }
            let head = &mut after.head;
            head.handed_on.retain(|other| intent.home(project, other) == home);
            let rewired = intent.rewired.get(home).and_then(|units| units.get(key));
            head.sharing.seen.extend(rewired.into_iter().flat_map(|it| it.seen.clone()));
            for used in head.sharing.formerly.iter_mut().filter(|used| used.project == intent.from) {
                if intent.is_rename() || intent.unit_ids.contains(&used.unit.id) {
                    used.project.clone_from(&intent.to);
                }
            }
            // The id of a record from an older release is made from its project's name until the record is written.
            if after != **record || home != project {
                self.replace(key, Some(Arc::new(after)));
            }
        }
        for (id, instance) in self.instances.clone() {
            let after = intent.instance_after(project, &instance);
            if after != *instance {
                self.instances.insert(id.clone(), Arc::new(after));
                self.dirty.insert(Row::Instance(id));
            }
        }
        self.drop_unused_providers();
    }

    /// Whether any of its records is wired to something that moves, or once was.
    pub(crate) fn takes_from_moved(&self, intent: &MoveIntent) -> bool {
        self.units.values().any(|record| {
            let head = &record.head;
            let mut wires = head.applied.iter().chain(&head.attempted).flat_map(|it| it.wiring.shared());
            wires.any(|wire| intent.takes_start_of(wire))
                || head.sharing.formerly.iter().any(|used| intent.unit_ids.contains(&used.unit.id))
        })
    }

    /// Copies all that `source` has of the instances that move, in place of what earlier ones with their ids have left.
    pub(crate) fn receive(&mut self, source: &Ledger, intent: &MoveIntent) {
        self.give_up(intent);
        for (key, record) in source.records().filter(|(key, _)| intent.takes(key)) {
            record.definitions().filter_map(|id| source.definition(id)).for_each(|it| self.keep_definition(it));
            self.replace(key, Some(record.clone()));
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
        let keys: Vec<_> = self.units.keys().filter(|key| intent.takes(key)).cloned().collect();
        keys.iter().for_each(|key| drop(self.replace(key, None)));
        let generated = self.generated.extract_if(.., |key, _| intent.takes(key));
        self.dirty.extend(generated.map(|(key, _)| Row::Generated(key)));
        self.dirty.extend(self.due_lines.extract_if(.., |_, key| intent.takes(key)).map(|(line, _)| Row::Line(line)));
        self.drop_unused();
    }
}
