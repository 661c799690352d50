//! The impact of edits: a preview by the offline engine, of only the outdated units and what their changes reach.

mod failed_creates;
mod verdict;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::{Key, Node, Unit, Value};
use wirebay_runner::{
    BUILT_IN, End, Job, JobOptions, Mode, OfflineEngine, OwnerScope, Recipe, ResolvedInputs, ResourceRecord, Task,
    UnitRecord,
};

use self::failed_creates::without_failed_creates;
use super::wires::wires;
use crate::{
    ledger::Ledger,
    model::{Consequence, Reason, ReasonKind, UnitImpact},
    planner::{Answers, DeclarationStatus, Declared, is_runnable},
};

pub(crate) struct ImpactInput {
    pub owner_scope: OwnerScope,
    pub declared: Declared,
    pub ledger: Arc<Ledger>,
    /// The units that are outdated as the records stand, and the one that is `changing`.
    pub outdated: HashSet<Key>,
    /// The units of the running operation, whose records are in mid-change.
    pub busy: HashSet<Key>,
    /// A unit and one of its args, which is taken to get some other value.
    pub changing: Option<(Key, String)>,
}

struct Walk<'a> {
    input: &'a ImpactInput,
    engine: OfflineEngine,
    /// As it would be after the units so far.
    ledger: Ledger,
    impacts: BTreeMap<Key, UnitImpact>,
    /// The units whose outputs may have changed.
    ran: HashSet<Key>,
    /// The units that would delete or recreate an object, and all downstream of them. Each maps to the unit that loses data by
    /// it, if any.
    recreated: HashMap<Key, Option<Key>>,
}

impl ImpactInput {
    pub(crate) async fn impact(&self) -> BTreeMap<Key, UnitImpact> {
        let mut walk = Walk {
            input: self,
            engine: OfflineEngine::new((*self.declared.environment).clone(), BUILT_IN.clone()),
            ledger: Ledger::clone(&self.ledger),
            impacts: BTreeMap::new(),
            ran: HashSet::new(),
            recreated: HashMap::new(),
        };
        for (key, record) in self.ledger.deployed().filter(|(key, _)| !self.busy.contains(*key)) {
            match self.declared.declaration_status(key, record) {
                DeclarationStatus::Declared | DeclarationStatus::Unknown => {}
                status => walk.remove(key, record, status).await,
            }
        }
        for (node, unit) in self.relevant_units() {
            walk.visit(node, unit).await;
        }
        // Freeing a thousand records takes milliseconds, which the answer need not wait for.
        let Walk { ledger, impacts, .. } = walk;
        tokio::task::spawn_blocking(move || drop(ledger));
        impacts
    }

    /// In order: the deployed units, and the new ones that those would stand on.
    fn relevant_units(&self) -> impl Iterator<Item = (&Node, &Unit)> {
        let (mut used, mut units) = (HashSet::new(), Vec::new());
        for (node, unit) in self.declared.graph.nodes.values().rev().filter_map(|node| Some((node, node.unit()?))) {
            if !self.busy.contains(&node.key) && (self.ledger.is_deployed(&node.key) || used.contains(&node.key)) {
                used.extend(unit.wiring.upstream());
                units.push((node, unit));
            }
        }
        units.into_iter().rev()
    }
}

impl Walk<'_> {
    /// For a record that the blueprint no longer declares, or not as that type.
    async fn remove(&mut self, key: &Key, record: &UnitRecord, status: DeclarationStatus) {
        let mut impact = UnitImpact { if_pruned: status == DeclarationStatus::Orphan, ..UnitImpact::default() };
        match self.engine.preview(self.job(key, record, Task::Destroy)).await {
            Some(preview) => impact.add_report(record, &preview.report),
            None => impact.add_all(record, Consequence::Deleted, "is deleted"),
        }
        if let DeclarationStatus::Retyped { .. } = status {
            impact.add(Consequence::Replaced, "its type has changed, so it has to be recreated".to_owned());
            self.ledger.replace(key, None);
            self.ran.insert(key.clone());
            self.recreated.insert(key.clone(), impact.loses_data().then(|| key.clone()));
        }
        if !impact.notes.is_empty() {
            self.impacts.insert(key.clone(), impact);
        }
    }

    async fn visit(&mut self, node: &Node, unit: &Unit) {
        let (key, upstream) = (&node.key, unit.wiring.upstream());
        let follows_run = upstream.iter().any(|used| self.ran.contains(*used));
        let is_due = follows_run || self.input.outdated.contains(key) || self.ran.contains(key);
        let inherited = upstream.iter().filter_map(|used| self.recreated.get(*used)).max().cloned();
        if !is_due && inherited.is_none() {
            return;
        }
        let record = self.ledger.record(key).cloned().unwrap_or_default();
        let mut impact = if is_due { self.update(node, unit, &record, follows_run).await } else { None };
        if let Some(losing) = &inherited
            && record.current().any(|(_, it)| BUILT_IN.is_outside(&it.spec))
        {
            impact.get_or_insert_default().add_recheck(&without_failed_creates(&record), losing.as_ref());
        }
        let losing = impact.as_ref().filter(|it| it.loses_data()).map(|_| key.clone());
        if inherited.is_some() || losing.is_some() {
            self.recreated.insert(key.clone(), inherited.flatten().or(losing));
        }
        self.impacts.extend(impact.filter(|_| record.is_deployed()).map(|impact| (key.clone(), impact)));
    }

    /// `None` if an update would leave the unit alone.
    async fn update(&mut self, node: &Node, unit: &Unit, record: &UnitRecord, follows_run: bool) -> Option<UnitImpact> {
        let (key, declared) = (&node.key, &self.input.declared);
        let (mut reasons, mut resolved) = declared.check_outdated(&self.ledger, node, unit, &Answers::new());
        if let (Some((_, arg)), Ok(resolved)) =
            (self.input.changing.as_ref().filter(|(it, _)| it == key), &mut resolved)
        {
            resolved.args.insert(arg.clone(), Value::Unknown);
            reasons.push(Reason::new(ReasonKind::ArgChanged, format!("the arg `{arg}` changes")));
        }
        // While secrets are locked, a secret on a wire may change with no reason to show for it.
        let may_hide_change = follows_run && resolved.as_ref().is_ok_and(|it| declared.cannot_compare(it));
        if reasons.is_empty() && !may_hide_change {
            return None;
        }
        let is_known = |resolved: &ResolvedInputs| {
            !resolved.inputs.values().chain(resolved.wired.values()).any(Value::has_unknown)
        };
        let is_sure =
            !reasons.is_empty() && (self.input.outdated.contains(key) || resolved.as_ref().is_ok_and(is_known));
        let consequence = if is_sure { Consequence::Runs } else { Consequence::MayRun };
        let mut impact = UnitImpact { consequence, ..UnitImpact::default() };
        let only_protection = !reasons.is_empty()
            && reasons.iter().all(|reason| reason.kind == ReasonKind::OptionsChanged)
            && record.resolved().is_some_and(|it| it.runner == node.runner && it.definition == unit.definition.id);
        if only_protection {
            return Some(impact);
        }
        if is_runnable(&reasons) || may_hide_change {
            self.ran.insert(key.clone());
            let is_done = match resolved {
                Ok(resolved) => {
                    self.apply(key, record, Recipe { definition: unit.definition.clone(), resolved }, &mut impact).await
                }
                Err(cause) => {
                    impact.error = Some(cause);
                    false
                }
            };
            if !is_done {
                let mut record = self.ledger.record(key).cloned().unwrap_or_default();
                Arc::make_mut(&mut record).head.outputs.clear();
                self.ledger.replace(key, Some(record));
            }
        }
        let updated = self.ledger.record(key).filter(|it| it.retired().next().is_some()).cloned();
        if let Some(updated) = updated {
            match self.engine.preview(self.job(key, &updated, Task::Sweep)).await {
                Some(preview) => impact.add_sweep(record, &updated, preview.report),
                None => impact.add_all(record, Consequence::MayBeReplaced, "may be deleted"),
            }
        }
        Some(impact)
    }

    /// Returns whether the scratch record now holds the unit's new outputs.
    async fn apply(&mut self, key: &Key, record: &UnitRecord, recipe: Recipe, impact: &mut UnitImpact) -> bool {
        let existing = without_failed_creates(record);
        for slot in record.resources.keys().filter(|slot| !existing.resources.contains_key(slot)) {
            let note =
                format!("`{}` is created; only a plan can tell whether its failed create left anything", slot.name);
            impact.add(Consequence::Runs, note);
        }
        let doubt = self.doubt(&existing, &recipe.resolved);
        let task = Task::Update { recipe: Box::new(recipe), force: false };
        let previewed = self.engine.preview(self.job(key, record, task)).await;
        let doubt = doubt.or(previewed.is_none().then_some("only its tool can tell"));
        let mut is_done = false;
        if let Some(preview) = previewed {
            impact.add_report(&existing, &preview.report);
            if preview.is_replacing {
                self.recreated.entry(key.clone()).or_default();
            }
            is_done = preview.report.end == End::Done;
            if is_done {
                self.ledger.replace(key, Some(Arc::new(preview.record)));
            }
        }
        if let Some(doubt) = doubt {
            impact.add_all(&existing, Consequence::MayBeReplaced, &format!("may be replaced: {doubt}"));
            self.recreated.entry(key.clone()).or_default();
        }
        is_done && doubt.is_none()
    }

    /// Why only a read can tell whether the unit's objects are replaced.
    fn doubt(&self, record: &UnitRecord, desired: &ResolvedInputs) -> Option<&'static str> {
        if !record.current().any(|(_, it)| BUILT_IN.is_outside(&it.spec)) {
            None
        } else if record.resolved().is_some_and(|resolved| resolved.runner != desired.runner) {
            Some("it may not be found from its new runner")
        } else if record.resources.values().any(ResourceRecord::is_in_doubt) {
            Some("a write of its unit did not finish")
        } else {
            self.input.declared.changed_plugins(record).next().map(|_| "a plugin has another version")
        }
    }

    fn job(&self, key: &Key, record: &UnitRecord, task: Task) -> Job {
        let ImpactInput { owner_scope, declared, .. } = self.input;
        let options = JobOptions {
            protect: declared.is_protected(key, Some(record)),
            guards: super::jobs::guards(owner_scope, declared, key, record, &task),
            ..JobOptions::default()
        };
        Job {
            owner_scope: owner_scope.clone(),
            run: String::new(),
            key: key.clone(),
            mode: Mode::Preflight,
            record: record.clone(),
            options,
            rotated: Vec::new(),
            definitions: record.definitions().filter_map(|id| self.ledger.definition(id)).cloned().collect(),
            wires: wires(&self.ledger, &declared.shared, record, &task, Mode::Preflight, |_, output| output.clone()),
            remote_job: None,
            task,
        }
    }
}
