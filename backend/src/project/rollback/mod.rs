//! A rollback is an update of the blueprint as it would be with past instances in it. The launch writes those once its checks
//! have passed.

mod instances;
mod report;
mod target;
mod timeline;

use std::{collections::BTreeSet, sync::Arc};

use wirebay_library::{Key, nearest};

use self::{
    instances::{Past, PastReader, differing_args},
    report::Differences,
    target::TargetSearch,
    timeline::Timeline,
};
use super::{
    ProjectOperator,
    edits::Restoration,
    snapshot::{MovedSnapshot, ProjectSnapshot},
};
use crate::{
    Error, ErrorCode,
    ledger::{Ledger, deployments::instance_id},
    model::{OperationRequest, ReasonKind, Rollback, RollbackPlan},
    planner::{Answers, Declared, Selection},
    ports::project::InstanceEdit,
    util::{files::blocking, text::listed},
};

pub(super) struct PreparedRollback {
    pub plan: RollbackPlan,
    pub restoration: Restoration,
    /// The keys that the request named. The update itself names every instance that goes back.
    pub keys: Vec<Key>,
    pub notes: Vec<String>,
    uses_checkout: bool,
}

/// The ids of the instances that a rollback is for. With none, it is for all.
struct Scope(BTreeSet<String>);

impl Scope {
    fn of(keys: &[Key], timeline: &Timeline, declared: &Declared, ledger: &Ledger) -> Result<Scope, Error> {
        if keys.is_empty() {
            return Ok(Scope(BTreeSet::new()));
        }
        let mut known: BTreeSet<_> = timeline.deployments().map(|it| timeline.current_key(&it.key, it.at)).collect();
        known.extend(declared.graph.nodes.keys().chain(ledger.records().map(|(key, _)| key)).cloned());
        if let Some(key) = keys.iter().find(|key| !known.iter().any(|it| it.is_within(key))) {
            let hint = nearest(key, known.iter().map(Key::as_str));
            return Err(refused(format!("the project has no instance `{key}`, and has deployed none{hint}")));
        }
        Ok(Scope(keys.iter().map(|key| instance_id(key).to_owned()).collect()))
    }

    fn has(&self, id: &str) -> bool {
        self.0.is_empty() || self.0.contains(id)
    }

    fn described(&self) -> String {
        if self.0.is_empty() { String::new() } else { format!(" of {}", listed(&Vec::from_iter(&self.0))) }
    }

    fn has_waiting_edit(&self, declared: &Declared, ledger: &Ledger) -> bool {
        let nodes = declared.graph.nodes.values().filter(|node| self.has(instance_id(&node.key)));
        let units = nodes.filter_map(|node| Some((node, node.unit()?)));
        let mut reasons = units.flat_map(|(node, unit)| declared.check_outdated(ledger, node, unit, &Answers::new()).0);
        reasons.any(|reason| matches!(reason.kind, ReasonKind::ArgChanged | ReasonKind::WiringChanged))
    }
}

fn refused(cause: String) -> Error {
    Error::new(ErrorCode::Refused, format!("cannot roll back: {cause}"))
}

/// The snapshot and the request of the update that a rollback comes to.
pub(super) async fn prepare(
    operator: &ProjectOperator,
    snapshot: ProjectSnapshot,
    request: &OperationRequest,
    Rollback { to }: &Rollback,
) -> Result<(ProjectSnapshot, OperationRequest, PreparedRollback), Error> {
    let (blueprint, library) = (snapshot.blueprint.clone()?, snapshot.library.clone());
    let never_deployed = || refused(format!("{} has never been deployed", operator.name));
    let key = snapshot.stored.key.clone()?.ok_or_else(never_deployed)?;
    let MovedSnapshot { declared, ledger, .. } = snapshot.moved();
    let store = operator.deployments();
    let timeline = &Timeline::read(store, &declared.graph, &ledger).await?;
    let scope = &Scope::of(&request.instance_ids, timeline, &declared, &ledger)?;
    let has_waiting_edit = scope.has_waiting_edit(&declared, &ledger);
    let search = TargetSearch { operator, timeline, request, scope, has_waiting_edit };
    let target = match to {
        Some(id) => search.named(id).await?,
        None => search.usual().await?,
    };
    let reader = PastReader { store, key: &key, timeline, blueprint: &blueprint, ledger: &ledger };
    let past = reader.read(&target, scope).await?;

    let obstacles = past.instances.iter().filter_map(|(id, it)| it.obstacle(id, &blueprint, &library, &ledger));
    let obstacles: Vec<_> = obstacles.collect();
    if let Some(first) = obstacles.first() {
        return Err(refused(first.to_string()).with_problems(obstacles));
    }
    let pruned: Vec<_> = past.added.iter().filter(|_| request.options.prune).collect();
    let restored = past.instances.iter().map(|(id, it)| (id.clone(), Some(it.restored(id, &blueprint))));
    let removed = pruned.iter().filter(|id| blueprint.instances.contains_key(id)).map(|id| (id.to_string(), None));
    let instances = restored.chain(removed).collect();
    let mut restoration = Restoration { blueprint: blueprint.clone(), library: library.clone(), instances };
    let (mut edits, mut after) = drafted(operator, &snapshot, &restoration).await?;
    if pin_args(&mut restoration, &past, &after) {
        (edits, after) = drafted(operator, &snapshot, &restoration).await?;
    }
    let plan = RollbackPlan { to: target.operation, edits: report::changes(&edits, &blueprint, &library) };

    let mut update = request.clone();
    let deployed: BTreeSet<_> = ledger.deployed().map(|(key, _)| instance_id(key)).collect();
    let is_deployed = |id: &&String| deployed.contains(id.as_str());
    // The edits also have those that lose a wire from a pruned instance.
    let taken = past.instances.keys().chain(plan.edits.keys().chain(pruned.iter().copied()).filter(is_deployed));
    update.instance_ids = BTreeSet::from_iter(taken).into_iter().map(|id| Key::from(id.as_str())).collect();
    update.options.prune = pruned.iter().any(is_deployed);

    let mut notes = past.notes.clone();
    let added = listed(&Vec::from_iter(&past.added));
    notes.extend((!past.added.is_empty()).then(|| match request.options.prune {
        true => format!("These were not deployed then, and are removed from the blueprint and destroyed: {added}."),
        false => format!(
            "These were not deployed then, and are left as they are: {added}. `prune` (`--prune`) removes them."
        ),
    }));
    if update.instance_ids.is_empty() {
        let then = plan.to.as_ref().map(|id| format!(" after {id}")).unwrap_or_default();
        let cause =
            format!("nothing{} that was deployed{then} can be put back. {}", scope.described(), notes.join(" "));
        return Err(refused(cause.trim_end().to_owned()));
    }
    let children = request.instance_ids.iter().filter(|key| key.contains('.'));
    notes.extend(
        children.map(|key| format!("{key} takes its args from {}, so all of that goes back.", instance_id(key))),
    );
    let MovedSnapshot { declared, ledger, .. } = after.moved();
    let differences = Differences::of(&past, &declared, &ledger);
    notes.extend(differences.notes());
    let (keys, uses_checkout) = (request.instance_ids.clone(), differences.uses_checkout());
    Ok((after, update, PreparedRollback { plan, restoration, keys, notes, uses_checkout }))
}

async fn drafted(
    operator: &ProjectOperator,
    snapshot: &ProjectSnapshot,
    restoration: &Restoration,
) -> Result<(Vec<InstanceEdit>, ProjectSnapshot), Error> {
    let (library, restoration) = (restoration.library.clone(), restoration.clone());
    let (edits, blueprint) = blocking(move || restoration.draft()).await?;
    if edits.is_empty() {
        return Ok((edits, snapshot.clone()));
    }
    let after = operator.snapshot_with(snapshot.clone(), Arc::new(blueprint), library).await?;
    Ok((edits, operator.with_providers(after).await))
}

/// Writes out each arg for which the instance of then gives another value today, as it does when a default has changed.
/// False if there is none.
fn pin_args(restoration: &mut Restoration, past: &Past, after: &ProjectSnapshot) -> bool {
    let mut has_pinned = false;
    for (id, instance) in restoration.instances.iter_mut().filter_map(|(id, it)| Some((id, it.as_mut()?))) {
        let then = past.instances.get(id).and_then(|it| it.units.get(id.as_str()));
        let differing = then.zip(after.graph.unit(id)).map(|(then, unit)| differing_args(then, unit));
        for (name, value) in differing.into_iter().flatten().filter(|(_, value)| !value.has_secret()) {
            has_pinned = true;
            match value.is_null() {
                true => instance.args.shift_remove(&name),
                false => instance.args.insert(name, value),
            };
        }
    }
    has_pinned
}

impl PreparedRollback {
    /// Notes the outdated units that the update takes though they do not go back. They are upstream of one that does, or
    /// downstream with `dependents`.
    pub(super) fn note_others(&mut self, selection: &Selection, declared: &Declared, ledger: &Ledger) {
        let has_edit = |key: &&Key| {
            let unit = declared.graph.nodes.get(*key).and_then(|node| Some((node, node.unit()?)));
            unit.is_some_and(|(node, unit)| !declared.check_outdated(ledger, node, unit, &Answers::new()).0.is_empty())
        };
        let others =
            selection.update.keys.iter().filter(|key| !self.restoration.instances.contains_key(instance_id(key)));
        let others: Vec<_> = others.filter(has_edit).collect();
        if !others.is_empty() {
            self.uses_checkout = true;
            self.notes
                .push(format!("These do not go back, and are updated as the blueprint has them: {}.", listed(&others)));
        }
    }

    /// Whether it deploys anything that comes from the workspace's files, which may be of an older commit.
    pub(super) fn uses_checkout(&self) -> bool {
        self.uses_checkout
    }
}
