//! The impact of the edits since the last update, which all who ask share until something changes.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use tokio::{runtime::Handle, sync::OnceCell};
use wirebay_library::{Graph, Key, Node};
use wirebay_runner::OwnerScope;

use super::{ProjectOperator, edits::patched, live::LiveState};
use crate::{
    Error, ErrorCode,
    executor::ImpactInput,
    model::{ImpactQuery, UnitImpact},
    planner::{Answers, Declared},
    util::files::blocking,
};

pub(super) type SharedImpact = Arc<OnceCell<BTreeMap<Key, UnitImpact>>>;

impl ProjectOperator {
    /// Whether someone has asked for the impact since the last change.
    pub(crate) fn has_impact(&self) -> bool {
        self.live.lock().impact.initialized()
    }

    /// What an update of the whole project would do to each deployed unit. No provider is asked, so it takes the records for
    /// the truth. The units of a running operation are left out, unless it is a refresh.
    pub async fn impact(&self, query: ImpactQuery) -> Result<BTreeMap<Key, UnitImpact>, Error> {
        self.sync().await?;
        self.impact_at_last_sync(query).await
    }

    /// For a caller that has just synced, as an edit does.
    pub(crate) async fn impact_at_last_sync(&self, query: ImpactQuery) -> Result<BTreeMap<Key, UnitImpact>, Error> {
        let owner = self.services.owner().await?;
        let (shared, input) = {
            let live = self.live.lock();
            let changing = changing(&live.view.declared.graph, query)?;
            let shared = if changing.is_none() { live.impact.clone() } else { SharedImpact::default() };
            if let Some(known) = shared.get() {
                return Ok(known.clone());
            }
            let mut input = input_of(&live, OwnerScope { owner, project: self.name.clone() });
            input.outdated.extend(changing.as_ref().map(|(key, _)| key.clone()));
            (shared, ImpactInput { changing, ..input })
        };
        shared.get_or_try_init(|| blocking(move || Ok(work_out(&input)))).await.cloned()
    }

    /// The impact that there would be after this merge patch over the instances. Nothing is written.
    pub(crate) async fn impact_after(
        &self,
        changes: IndexMap<String, Option<serde_json::Value>>,
    ) -> Result<BTreeMap<Key, UnitImpact>, Error> {
        let snapshot = self.sync().await?;
        let (old, library) = (snapshot.blueprint.clone()?, snapshot.library.clone());
        let blueprint = Arc::new(blocking(move || patched(&old, &library, changes)).await?);
        let library = snapshot.library.clone();
        let Declared { graph, blueprint, shared, .. } =
            self.snapshot_with(snapshot, blueprint, library).await?.moved().declared;
        let owner_scope = OwnerScope { owner: self.services.owner().await?, project: self.name.clone() };
        let mut input = input_of(&self.live.lock(), owner_scope);
        (input.declared.graph, input.declared.blueprint, input.declared.shared) = (graph, blueprint, shared);
        blocking(move || {
            let ImpactInput { declared, ledger, .. } = &input;
            let is_outdated = |node: &&Node| {
                node.unit().is_some_and(|it| !declared.check_outdated(ledger, node, it, &Answers::new()).0.is_empty())
            };
            let outdated = declared.graph.nodes.values().filter(is_outdated).map(|node| node.key.clone()).collect();
            Ok(work_out(&ImpactInput { outdated, ..input }))
        })
        .await
    }
}

fn input_of(live: &LiveState, owner_scope: OwnerScope) -> ImpactInput {
    let outdated = live.projection.units().filter(|state| !state.outdated.is_empty());
    let writing = live.projection.running().filter(|it| it.kind.deploys());
    let busy = writing.flat_map(|it| it.units.keys());
    ImpactInput {
        owner_scope,
        declared: live.view.declared.clone(),
        ledger: live.view.records().clone(),
        outdated: outdated.map(|state| state.key.clone()).collect(),
        busy: busy.map(|key| live.view.renamed.current_key(key).clone()).collect(),
        changing: None,
    }
}

/// For a blocking thread: the offline engine never yields, so it would hold up a worker of the runtime.
fn work_out(input: &ImpactInput) -> BTreeMap<Key, UnitImpact> {
    Handle::current().block_on(input.impact())
}

fn changing(graph: &Graph, query: ImpactQuery) -> Result<Option<(Key, String)>, Error> {
    let (key, arg) = match (query.key, query.arg) {
        (None, None) => return Ok(None),
        (Some(key), Some(arg)) => (key, arg),
        _ => return Err(Error::new(ErrorCode::Invalid, "give `key` and `arg` together, or neither")),
    };
    match graph.nodes.get(key.as_str()).filter(|node| node.unit().is_some_and(|it| it.args.contains_key(&arg))) {
        Some(node) => Ok(Some((node.key.clone(), arg))),
        None => Err(Error::new(ErrorCode::NotFound, format!("there is no unit `{key}` with an arg `{arg}`"))),
    }
}
