//! All that the backends say of a project at one moment.

use std::sync::Arc;

use wirebay_library::{Blueprint, Graph, Library, Problem, ProblemKind, Seal};
use wirebay_runner::Environment;

use super::{ProjectOperator, edits::without_moves, sharing::Providers};
use crate::{
    Error, ErrorCode,
    ledger::{DataKey, Keyless, Ledger, Moves},
    planner::Declared,
    ports::secret::{ProjectSecrets, SecretChanges},
    util::files,
};

#[derive(Clone)]
pub(crate) struct ProjectSnapshot {
    pub library: Arc<Library>,
    pub blueprint: Result<Arc<Blueprint>, Error>,
    /// The graph of the last blueprint that parsed, so that a typo in an editor does not blank the canvas.
    pub graph: Arc<Graph>,
    /// The graph before the `movedFrom` fields that have been applied were cleared.
    expanded: Arc<Graph>,
    pub secrets: Result<Arc<ProjectSecrets>, Error>,
    pub stored: StoredState,
    pub environment: Arc<Environment>,
    /// What other projects share with it. [`ProjectSnapshot::moved`] links the graph to that.
    pub(super) providers: Arc<Providers>,
}

#[derive(Clone)]
pub(crate) struct StoredState {
    pub revision: u64,
    /// `None` until the project's first operation. With an error, the ledger's secrets are not known.
    pub key: Result<Option<Arc<DataKey>>, Error>,
    pub wrapped_key: Option<String>,
    pub ledger: Arc<Ledger>,
}

/// A snapshot with every `movedFrom` followed.
pub(super) struct MovedSnapshot {
    pub declared: Declared,
    pub ledger: Arc<Ledger>,
    /// The changes that store the secrets under their new keys.
    pub secret_changes: SecretChanges,
}

type Expanded = (Arc<Library>, Result<Arc<Blueprint>, Error>, Arc<Graph>);

fn same<T>(one: &Result<Arc<T>, Error>, other: &Result<Arc<T>, Error>) -> bool {
    match (one, other) {
        (Ok(one), Ok(other)) => Arc::ptr_eq(one, other),
        (one, other) => one.as_ref().err() == other.as_ref().err(),
    }
}

impl ProjectSnapshot {
    pub(crate) fn lacks_blueprint(&self) -> bool {
        self.blueprint.as_ref().is_err_and(|error| error.code == ErrorCode::NotFound)
    }

    pub(super) fn has_blueprint_of(&self, other: &ProjectSnapshot) -> bool {
        same(&self.blueprint, &other.blueprint)
    }

    /// Whether `blueprint` is its own, or one in which only cards have moved.
    fn has_graph_of(&self, blueprint: &Result<Arc<Blueprint>, Error>) -> bool {
        same(blueprint, &self.blueprint)
            || matches!((blueprint, &self.blueprint), (Ok(new), Ok(old)) if new.keeps_graph(old, &self.expanded))
    }

    pub(super) fn has_secrets_of(&self, other: &ProjectSnapshot) -> bool {
        let equal = matches!((&self.secrets, &other.secrets), (Ok(one), Ok(other)) if one == other);
        (equal || same(&self.secrets, &other.secrets)) && self.secrets_fault() == other.secrets_fault()
    }

    /// Why secrets cannot be opened.
    pub(super) fn secrets_fault(&self) -> Option<&Error> {
        self.secrets.as_ref().err().or(self.stored.key.as_ref().err())
    }

    pub(super) fn require_secrets(&self) -> Result<(), Error> {
        self.secrets_fault().cloned().map_or(Ok(()), Err)
    }

    /// What is wrong with the project as a whole.
    pub(super) fn problems(&self) -> Vec<Problem> {
        let of = |error: &Error| match error.problems.as_slice() {
            [] => vec![Problem::error(ProblemKind::Unreadable, &error.message)],
            problems => problems.to_vec(),
        };
        let mut problems = self.blueprint.as_ref().err().map_or_else(|| self.graph.problems.clone(), of);
        problems.extend(self.secrets_fault().filter(|error| error.code != ErrorCode::Locked).into_iter().flat_map(of));
        problems
    }

    /// Follows every `movedFrom`. An operation calls [`ProjectSnapshot::without_stale_graph`] first.
    pub(super) fn moved(&self) -> MovedSnapshot {
        let moves = Moves::of(&self.graph, &self.stored.ledger);
        let mut secrets = self.secrets.clone().ok().filter(|_| self.stored.key.is_ok());
        let mut secret_changes = SecretChanges::new();
        if let Some((moved, changes)) = secrets.as_ref().and_then(|secrets| moves.secrets(secrets)) {
            (secrets, secret_changes) = (Some(Arc::new(moved)), changes);
        }
        let (graph, environment) = (self.graph.clone(), self.environment.clone());
        let (blueprint, library) = (self.blueprint.clone().unwrap_or_default(), self.library.clone());
        let (fault, shared) = (self.blueprint.clone().err(), self.providers.shared.clone());
        let graph = shared.link(graph, &blueprint, &library);
        let ledger = moves.ledger(&self.stored.ledger).map_or_else(|| self.stored.ledger.clone(), Arc::new);
        MovedSnapshot {
            ledger: shared.with_rechecks(ledger),
            declared: Declared { graph, blueprint, library, fault, secrets, environment, shared, is_as_applied: false },
            secret_changes,
        }
    }

    /// Drops the graph if the blueprint is broken. An operation must not depend on what this process happened to see earlier.
    pub(super) fn without_stale_graph(self) -> ProjectSnapshot {
        if self.blueprint.is_ok() { self } else { ProjectSnapshot { graph: Arc::default(), ..self } }
    }
}

/// A `movedFrom` whose instance is deployed under its new key has done its work, and leaves the old key free.
/// `None` unless one of those is in conflict with another instance.
fn without_applied_moves(blueprint: &Blueprint, graph: &Graph, ledger: &Ledger) -> Option<Blueprint> {
    let conflicts =
        graph.all_problems().filter(|it| it.kind == ProblemKind::Conflict && it.field.as_deref() == Some("movedFrom"));
    let is_applied = |key: &str, _: &str| ledger.deployed().any(|(it, _)| it.is_within(key));
    let mut rest = None;
    for instance in conflicts.filter_map(|it| blueprint.instances.get(it.key.as_ref()?.lineage().last()?)) {
        if let Some(cleared) = without_moves(instance, is_applied) {
            *rest.get_or_insert_with(|| blueprint.clone()).instances.get_mut(&instance.id)? = cleared;
        }
    }
    rest
}

impl ProjectOperator {
    /// Reads the backends, and keeps whatever of `before` has not changed. State is read only if `revision` is new.
    pub(super) async fn read(
        &self,
        before: Option<&ProjectSnapshot>,
        revision: Option<u64>,
    ) -> Result<ProjectSnapshot, Error> {
        Ok(self.with_providers(self.read_alone(before, revision).await?).await)
    }

    /// Like `read`, with the providers left as they were `before`.
    pub(super) async fn read_alone(
        &self,
        before: Option<&ProjectSnapshot>,
        revision: Option<u64>,
    ) -> Result<ProjectSnapshot, Error> {
        let (declared, secrets, stored) = tokio::join!(
            self.read_declared(before),
            self.services.secrets.get(&self.name),
            self.read_stored(before.map(|before| &before.stored), revision)
        );
        let ((library, blueprint, expanded), stored) = (declared?, stored?);
        let is_same = |it: &&ProjectSnapshot| {
            Arc::ptr_eq(&it.expanded, &expanded) && Arc::ptr_eq(&it.stored.ledger, &stored.ledger)
        };
        let graph = match (before.filter(is_same), blueprint.as_ref().ok()) {
            (Some(before), _) => before.graph.clone(),
            (None, Some(blueprint)) if let Some(rest) = without_applied_moves(blueprint, &expanded, &stored.ledger) => {
                self.evaluate(Arc::new(rest), library.clone()).await?
            }
            (None, _) => expanded.clone(),
        };
        let environment =
            before.map_or_else(|| Arc::new(self.services.environment.clone()), |it| it.environment.clone());
        let providers = before.map(|it| it.providers.clone()).unwrap_or_default();
        Ok(ProjectSnapshot { library, blueprint, graph, expanded, secrets, stored, environment, providers })
    }

    /// `snapshot` with a blueprint and a library that are not the stored ones.
    pub(super) async fn snapshot_with(
        &self,
        snapshot: ProjectSnapshot,
        blueprint: Arc<Blueprint>,
        library: Arc<Library>,
    ) -> Result<ProjectSnapshot, Error> {
        let expanded = self.evaluate(blueprint.clone(), library.clone()).await?;
        let graph = match without_applied_moves(&blueprint, &expanded, &snapshot.stored.ledger) {
            Some(rest) => self.evaluate(Arc::new(rest), library.clone()).await?,
            None => expanded.clone(),
        };
        Ok(self
            .with_providers(ProjectSnapshot { library, blueprint: Ok(blueprint), graph, expanded, ..snapshot })
            .await)
    }

    async fn read_declared(&self, before: Option<&ProjectSnapshot>) -> Result<Expanded, Error> {
        let (library, blueprint) =
            tokio::join!(self.services.library.load(), self.services.projects.blueprint(&self.name));
        let library = library?;
        let graph = match (&blueprint, before) {
            (_, Some(before))
                if before.has_graph_of(&blueprint)
                    && Arc::ptr_eq(&library, &before.library)
                    && self.is_current(&before.expanded).await? =>
            {
                before.expanded.clone()
            }
            (Ok(blueprint), _) => self.evaluate(blueprint.clone(), library.clone()).await?,
            (Err(error), Some(before)) if error.code != ErrorCode::NotFound => before.expanded.clone(),
            (Err(_), _) => Arc::default(),
        };
        Ok((library, blueprint, graph))
    }

    async fn read_stored(&self, before: Option<&StoredState>, revision: Option<u64>) -> Result<StoredState, Error> {
        Ok(match before {
            Some(stored) if revision.is_none() => stored.clone(),
            Some(stored) if revision == Some(stored.revision) => match self.open_key(&stored.wrapped_key, stored).await
            {
                Ok(_) if stored.key.is_err() => self.load(Some(stored)).await?,
                key => StoredState { key, ..stored.clone() },
            },
            stored => self.load(stored).await?,
        })
    }

    pub(super) async fn evaluate(&self, blueprint: Arc<Blueprint>, library: Arc<Library>) -> Result<Arc<Graph>, Error> {
        let (backend, name) = (self.services.library.clone(), self.name.clone());
        files::blocking(move || Ok(Arc::new(backend.evaluate(&name, &blueprint, &library)))).await
    }

    async fn is_current(&self, graph: &Arc<Graph>) -> Result<bool, Error> {
        if graph.consulted.is_none() {
            return Ok(true);
        }
        let (backend, graph) = (self.services.library.clone(), graph.clone());
        files::blocking(move || Ok(backend.is_current(&graph))).await
    }

    async fn open_key(&self, wrapped: &Option<String>, before: &StoredState) -> Result<Option<Arc<DataKey>>, Error> {
        match wrapped {
            _ if before.key.is_ok() && before.wrapped_key == *wrapped => before.key.clone(),
            None => Ok(None),
            Some(wrapped) => Ok(Some(Arc::new(DataKey::new(self.services.secrets.unwrap(&self.name, wrapped).await?)))),
        }
    }

    pub(super) async fn load(&self, before: Option<&StoredState>) -> Result<StoredState, Error> {
        let snapshot = self.services.state.load(&self.name).await?;
        let nothing = StoredState { revision: 0, key: Ok(None), wrapped_key: None, ledger: Arc::default() };
        let key = self.open_key(&snapshot.data_key, before.unwrap_or(&nothing)).await;
        let seal: Arc<dyn Seal> = if let Ok(Some(key)) = &key { key.clone() } else { Arc::new(Keyless) };
        let (name, rows) = (self.name.clone(), snapshot.rows);
        let ledger = files::blocking(move || Ledger::from_rows(&name, &rows, seal)).await?;
        Ok(StoredState { revision: snapshot.revision, key, wrapped_key: snapshot.data_key, ledger: Arc::new(ledger) })
    }
}
