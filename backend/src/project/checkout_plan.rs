//! A plan of a checkout's blueprint, modules and files, over the server's state and secrets.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use wirebay_library::{Blueprint, Graph, Key, Library, Unit};

use super::{ProjectOperator, inheritance::inherit_from_texts, planning::PreparedRequest, uploads::Uploads};
use crate::{
    Error,
    model::{CheckoutPlan, CheckoutPlanRequest, OperationRequest},
    util::{files, text::listed},
};

/// What a plan does with the modules and files that differ from the server's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NewCode {
    /// For a caller who could change the server's library anyway.
    Run,
    PreviewOffline,
}

/// The units whose definitions the server's own library does not give. `on_server` is the same blueprint with that library.
fn with_new_code(graph: &Graph, on_server: &Graph, server: &Library) -> BTreeSet<Key> {
    let known: HashSet<_> =
        on_server.nodes.values().filter_map(|node| node.unit()).map(|it| &it.definition.id).collect();
    let is_known = |unit: &Unit| {
        let component = server.get(&unit.component.name);
        known.contains(&unit.definition.id)
            || component.and_then(|it| it.definition.as_ref()).is_some_and(|it| it.id == unit.definition.id)
    };
    graph.nodes.values().filter(|node| node.unit().is_some_and(|it| !is_known(it))).map(|it| it.key.clone()).collect()
}

impl ProjectOperator {
    /// What the request would do once the checkout's blueprint and files are the server's. It changes nothing.
    pub(crate) async fn plan_checkout(
        &self,
        checkout: CheckoutPlanRequest,
        code: NewCode,
    ) -> Result<CheckoutPlan, Error> {
        let request = Arc::new(checkout.request.clone());
        let library = self.services.library.load().await?;
        let blueprint = match checkout.blueprints.is_empty() {
            true => None,
            false => Some(inherit_from_texts(&*self.services.projects, &self.name, checkout.blueprints.clone()).await?),
        };
        let uploads = files::blocking(move || Uploads::new(&checkout, &library).map(Arc::new)).await?;
        if !uploads.missing.is_empty() {
            return Ok(CheckoutPlan { plan: None, missing: uploads.missing.clone() });
        }
        let prepare = || self.prepare_checkout(blueprint.clone(), uploads.clone(), request.clone(), code);
        Ok(CheckoutPlan { plan: Some(self.plan_prepared(prepare).await?), missing: BTreeSet::new() })
    }

    async fn prepare_checkout(
        &self,
        blueprint: Option<Arc<Blueprint>>,
        uploads: Arc<Uploads>,
        request: Arc<OperationRequest>,
        code: NewCode,
    ) -> Result<PreparedRequest, Error> {
        let stored = self.current().await?;
        let blueprint = blueprint.map_or_else(|| stored.blueprint.clone(), Ok)?;
        let (server, under) = (stored.library.clone(), stored.library.clone());
        let library = files::blocking(move || Ok(uploads.over(&under))).await?;
        let is_trusted = code == NewCode::Run || Arc::ptr_eq(&library, &server);
        let mut prepared = self.prepare(self.snapshot_with(stored.clone(), blueprint, library).await?, request).await?;
        if is_trusted {
            return Ok(prepared);
        }
        let declared = &prepared.run_input.declared;
        let on_server = self.snapshot_with(stored, declared.blueprint.clone(), server.clone()).await?.graph;
        let mut units = with_new_code(&declared.graph, &on_server, &server);
        let taken: HashSet<_> = prepared.run_input.selection.update.keys.iter().collect();
        units.retain(|key| taken.contains(key));
        if !units.is_empty() {
            prepared.plan_notes.push(format!(
                "The modules or files of {} differ from the server's, and run in a plan only for an admin on `*`.\n\
                 So this plan ran no script, program, playbook or plugin of theirs, and did not look for their new objects.\n\
                 Its id is refused if the update finds anything else to delete, replace, reboot or adopt.",
                listed(&Vec::from_iter(&units))
            ));
            prepared.run_input.preview_offline(units.clone(), prepared.ledger.clone());
            prepared.offline = units;
        }
        Ok(prepared)
    }
}
