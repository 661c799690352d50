//! The impact of the edits since the last update, which all who ask share until something changes.

use std::{collections::BTreeMap, sync::Arc};

use tokio::{runtime::Handle, sync::OnceCell};
use wirebay_library::{Graph, Key};
use wirebay_runner::OwnerScope;

use super::ProjectOperator;
use crate::{
    Error, ErrorCode,
    executor::ImpactInput,
    model::{ImpactQuery, OperationType, UnitImpact},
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
        let owner_scope = OwnerScope { owner: self.services.owner().await?, project: self.name.clone() };
        let (shared, input) = {
            let live = self.live.lock();
            let changing = changing(&live.view.declared.graph, query)?;
            let shared = if changing.is_none() { live.impact.clone() } else { SharedImpact::default() };
            if let Some(known) = shared.get() {
                return Ok(known.clone());
            }
            let outdated = live.projection.units().filter(|state| !state.outdated.is_empty()).map(|state| &state.key);
            let writing = live.projection.operation().filter(|it| it.kind != OperationType::Refresh);
            let busy = writing.into_iter().flat_map(|it| it.units.keys());
            let input = ImpactInput {
                owner_scope,
                declared: live.view.declared.clone(),
                ledger: live.view.records().clone(),
                outdated: outdated.chain(changing.as_ref().map(|(key, _)| key)).cloned().collect(),
                busy: busy.map(|key| live.view.renamed.current_key(key).clone()).collect(),
                changing,
            };
            (shared, input)
        };
        // The offline engine never yields, so it would block a worker of the runtime.
        let work = || blocking(move || Ok(Handle::current().block_on(input.impact())));
        shared.get_or_try_init(work).await.cloned()
    }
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
