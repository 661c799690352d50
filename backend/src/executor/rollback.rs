//! `rollbackOnFailure`: a second run in the same operation, over the units as they were recorded before the first.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::{Generate, Graph, Instance, Key, Node, NodeKind, SecretOrigin, SecretSpec, Unit};
use wirebay_runner::{Mode, ResolvedInputs, SecretHome};

use super::{ApplyContext, LedgerWriter, PreflightResult, RunInput, RunState, before::BeforeActions};
use crate::{
    Error, ErrorCode,
    ledger::{
        Ledger,
        deployments::{DeploymentStore, instance_id},
    },
    model::{Action, OperationOptions, OperationRequest, OperationType, Outcome, Step, UnitRollback, UnitRun},
    planner::{Declared, select},
    util::text::listed,
};

/// How each unit's failed update ended.
pub(super) type FailedRun = Arc<BTreeMap<Key, UnitRun>>;

impl UnitRun {
    /// The unit's run in the failed update, with this run as its way back.
    pub(super) fn as_rollback_of(&self, failed: Option<&UnitRun>) -> UnitRun {
        let skipped = UnitRun { outcome: Some(Outcome::Unchanged), ..UnitRun::default() };
        let has_run = self.started_at.is_some() || self.outcome.is_some_and(|it| it != Outcome::Unchanged);
        let rollback = has_run.then(|| UnitRollback { outcome: self.outcome, error: self.error.clone() });
        UnitRun { rollback, ..failed.cloned().unwrap_or(skipped) }
    }
}

impl RunInput {
    pub(crate) async fn apply(self, context: ApplyContext) -> RunState {
        if !self.request.options.rollback_on_failure {
            return self.run(context, None, BeforeActions::default()).await;
        }
        let before = context.writer.pending().ledger.clone();
        let mut state = self.clone().run(context.clone(), None, BeforeActions::default()).await;
        let has_failed = state.units.values().any(|run| run.outcome == Some(Outcome::Failed));
        // State that cannot be written cancels the run too.
        if has_failed && !context.cancel.is_requested() {
            let note = Box::pin(self.roll_back(context, &before, &mut state)).await;
            state.notes.push(note.unwrap_or_else(|error| format!("Nothing is rolled back: {error}")));
        }
        state
    }

    /// Returns the note that sums it up.
    async fn roll_back(self, context: ApplyContext, before: &Ledger, state: &mut RunState) -> Result<String, Error> {
        context.writer.commit().await?;
        let ledger = context.writer.pending().ledger.clone();
        let has_run = |(_, run): &(&Key, &UnitRun)| run.started_at.is_some() || run.outcome == Some(Outcome::Failed);
        let (mut touched, mut new) = (Vec::new(), Vec::new());
        for (key, _) in state.units.iter().filter(has_run) {
            let head = ledger.record(key).map(|record| &record.head);
            match applied(before, key) {
                None => new.extend(ledger.is_deployed(key).then_some(key)),
                then if head.is_none_or(|it| it.applied.as_ref() != then || it.unfinished.is_some()) => {
                    touched.push(key.clone())
                }
                Some(_) => {}
            }
        }
        if !new.is_empty() {
            let note =
                format!("These have no earlier success to go back to, and are left as they are: {}.", listed(&new));
            state.notes.push(note);
        }
        if touched.is_empty() {
            return Ok("Nothing is rolled back: the update touched no unit that has an earlier success.".to_owned());
        }

        let declared =
            Declared { graph: Arc::new(recorded_graph(&self.declared, before, &touched)?), ..self.declared.clone() };
        let OperationOptions { no_delete, skip_actions, .. } = self.request.options;
        let options = OperationOptions { no_delete, skip_actions, ..OperationOptions::default() };
        let request =
            OperationRequest { instance_ids: touched.clone(), options, ..OperationRequest::new(OperationType::Update) };
        let mut selection = select(&declared, &ledger, &request)?;
        selection.notes.clear();
        let back = RunInput { declared, request: Arc::new(request), selection: Arc::new(selection), ..self.clone() };
        let preview = back.clone().preview(&ledger, Mode::Preflight).await?;
        self.require_unprotected(&preview.steps)?;
        let instances = self.last_instances(&context.writer, before, &touched).await?;
        {
            let mut pending = context.writer.pending();
            pending.ledger.continue_deployments();
            instances.iter().for_each(|instance| pending.ledger.keep_instance(instance));
            pending.begin_next_run();
        }
        let failed = Arc::new(state.units.clone());
        let context = ApplyContext { preflight: PreflightResult { reviewed: None, ..preview.preflight }, ..context };
        // A second backup could overwrite the good one with what the failed update has left.
        let mut ended = back.run(context, Some(failed.clone()), std::mem::take(&mut state.before)).await;
        state.notes.append(&mut ended.notes);
        state.units.extend(ended.units.iter().map(|(key, run)| (key.clone(), run.as_rollback_of(failed.get(key)))));

        let is_back = |key: &&Key| {
            matches!(ended.units.get(*key).and_then(|run| run.outcome), Some(Outcome::Changed | Outcome::Unchanged))
        };
        let (back, stuck): (Vec<_>, Vec<_>) = touched.iter().partition(is_back);
        let mut sentences = Vec::new();
        sentences.extend((!back.is_empty()).then(|| format!("Rolled back to the last success: {}.", listed(&back))));
        sentences.extend((!stuck.is_empty()).then(|| format!("The way back did not finish for {}.", listed(&stuck))));
        sentences.push("The blueprint is left as it is, and secrets and data are not brought back.".to_owned());
        Ok(sentences.join(" "))
    }

    /// The run back sees only the recorded definitions, and protection comes from today's.
    fn require_unprotected(&self, steps: &[Step]) -> Result<(), Error> {
        for Step { key, resources, .. } in steps {
            let Some(unit) = self.declared.graph.unit(key) else { continue };
            let guards = self.owner_scope.guards(key, &unit.definition, &unit.args);
            for lost in resources.iter().filter(|it| matches!(it.action, Action::Destroy | Action::Replace)) {
                let name = lost.name.split_once('[').map_or(lost.name.as_str(), |(name, _)| name);
                if guards.get(name).is_some_and(|guard| guard.protect || (guard.retain && !lost.retained)) {
                    let message = format!("{} of {key} is protected or retained, and would be deleted", lost.name);
                    return Err(Error::new(ErrorCode::Protected, message));
                }
            }
        }
        Ok(())
    }

    /// The instances that the units lie in, as the blueprint had them at their last deployment before this operation.
    async fn last_instances(
        &self,
        writer: &LedgerWriter,
        before: &Ledger,
        keys: &[Key],
    ) -> Result<Vec<Instance>, Error> {
        let store = DeploymentStore { state: &*self.other_projects.state, project: &self.owner_scope.project };
        let former_id = |key| Some((instance_id(&applied(before, key)?.key), instance_id(key)));
        let ids: BTreeMap<_, _> = keys.iter().filter_map(former_id).collect();
        let Some((start, key)) = before.latest_deployments().zip(writer.data_key()) else { return Ok(Vec::new()) };
        let listed = store.list(Some(&Vec::from_iter(ids.keys().map(|id| (*id).to_owned())))).await?;
        let earlier = listed.into_iter().filter(|it| it.deployment.at < start.at && it.deployment.instance.is_some());
        let last: BTreeMap<_, _> = earlier.map(|it| (instance_id(&it.deployment.key).to_owned(), it)).collect();
        let instances = store.open(last.into_values().collect(), key).await?.into_iter().filter_map(|it| it.instance);
        Ok(instances.filter_map(|it| Some(Instance { id: (*ids.get(it.id.as_str())?).to_owned(), ..it })).collect())
    }
}

fn applied<'a>(ledger: &'a Ledger, key: &Key) -> Option<&'a ResolvedInputs> {
    ledger.record(key)?.head.applied.as_ref()
}

/// Today's graph, with the `touched` units and all that they stood on as `before` records them.
pub(crate) fn recorded_graph(declared: &Declared, before: &Ledger, touched: &[Key]) -> Result<Graph, Error> {
    let mut graph = Graph::clone(&declared.graph);
    // So that a recorded wire to what is no longer shared refuses the run.
    graph.providers.extend(before.providers().iter().cloned());
    let (mut wanted, mut seen) = (Vec::from_iter(touched), BTreeSet::new());
    while let Some(key) = wanted.pop() {
        let Some(then) = applied(before, key).filter(|_| seen.insert(key)) else { continue };
        wanted.extend(then.wiring.upstream());
        let node = |key: &Key, component: &str, parent: Option<&Key>, kind| Node {
            key: key.clone(),
            parent: parent.cloned(),
            name: key.to_string(),
            component: type_today(declared, key, component).to_owned(),
            protect: declared.is_protected(key, before.record(key).map(|record| &**record)),
            runner: then.runner.clone(),
            rollout: declared.graph.nodes.get(key).and_then(|today| today.rollout.clone()),
            moved_from: None,
            also_moved_from: Vec::new(),
            problems: Vec::new(),
            kind,
        };
        for (at, above) in then.ancestors.iter().enumerate() {
            let (parent, kind) = (then.ancestors.get(at + 1), NodeKind::Composite { outputs: Default::default() });
            let composite = node(&above.key, &above.component, parent.map(|it| &it.key), kind);
            graph.nodes.entry(above.key.clone()).or_insert(composite);
        }
        let unit = NodeKind::Unit(recorded_unit(declared, before, key, then)?);
        graph.nodes.insert(key.clone(), node(key, &then.component, then.ancestors.first().map(|it| &it.key), unit));
    }
    Ok(graph)
}

/// The recorded type, or today's if that has taken it over by `formerly`.
fn type_today<'a>(declared: &'a Declared, key: &Key, recorded: &'a str) -> &'a str {
    let today = declared.graph.nodes.get(key).map(|node| node.component.as_str());
    today.filter(|today| declared.library.continues(today, recorded)).unwrap_or(recorded)
}

fn recorded_unit(declared: &Declared, before: &Ledger, key: &Key, then: &ResolvedInputs) -> Result<Unit, Error> {
    let gone =
        || Error::new(ErrorCode::Refused, format!("{key} was a `{}`, which the library no longer has", then.component));
    let origin = |(secret, home): (&String, &SecretHome)| {
        let optional = then.secrets.get(secret).is_none_or(|value| value.is_null());
        let origin = match home.clone() {
            SecretHome::Env(name) => SecretOrigin::Env { name, optional },
            SecretHome::Instance { key, name } => {
                // The length does not count, since the secret is there.
                let generate = before.generated(&key, &name).map(|_| Generate { length: 0 });
                SecretOrigin::Instance {
                    key,
                    name,
                    spec: SecretSpec { title: None, description: None, optional, generate },
                }
            }
        };
        (secret.clone(), origin)
    };
    Ok(Unit {
        component: declared.library.get(type_today(declared, key, &then.component)).ok_or_else(gone)?.clone(),
        definition: before.definition(&then.definition).ok_or_else(gone)?.clone(),
        args: then.args.clone(),
        null_args: then.null_args.clone(),
        wiring: then.wiring.clone(),
        secrets: then.secret_homes.iter().map(origin).collect(),
    })
}
