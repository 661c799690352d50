//! The five backends, as one value.

mod kinds;

use std::sync::Arc;

use wirebay_runner::{Environment, Plugins, Providers};

use crate::{
    Error, Settings,
    access::Access,
    backends::{
        library::{GitLibrary, LibraryBackend, LocalLibrary},
        postgres::Database,
        project::{self, ProjectBackend},
        runner::{Hub, LocalRunner, Relay, RemoteRunners, RunnerBackend},
        secret::{self, SecretBackend},
        state::{PostgresState, SqliteState, StateBackend},
    },
    monitor::Monitor,
    plugins::Store,
    settings::Place,
};

/// Build it from settings, then put a backend of your own in any field. For state, see [`Services::with_state`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Services {
    pub library: Arc<dyn LibraryBackend>,
    pub projects: Arc<dyn ProjectBackend>,
    pub state: Arc<dyn StateBackend>,
    pub secrets: Arc<dyn SecretBackend>,
    pub runner: Arc<dyn RunnerBackend>,
    /// Where `secretsFrom: {env: NAME}` looks.
    pub(crate) environment: Environment,
    /// `state` again, if other servers may share it.
    pub(crate) shared: Option<PostgresState>,
    /// Of the project backend and the secret backend, as the settings name them.
    kinds: [&'static str; 2],
    pub(crate) access: Access,
    pub(crate) hub: Arc<Hub>,
    pub(crate) monitor: Arc<Monitor>,
    pub(crate) relay: Option<Arc<Relay>>,
    pub(crate) store: Arc<Store>,
    pub(crate) plugins: Arc<Plugins>,
}

impl Services {
    /// Touches no file: what is missing is made on first use.
    pub async fn new(settings: &Settings) -> Result<Services, Error> {
        let database = settings.team.database_url.as_ref().map(Database::new).transpose()?;

        let shared = database.clone().filter(|_| settings.team.state == Place::Postgres);
        let shared = shared.map(|database| PostgresState::new(database, settings.team.lease));
        let state: Arc<dyn StateBackend> = match &shared {
            Some(shared) => Arc::new(shared.clone()),
            None => Arc::new(SqliteState::new(&settings.state_path)),
        };

        Ok(Services { shared, ..Services::assemble(settings, database, state)? })
    }

    /// The same around a state backend of your own. Prefer this to replacing `state` afterwards: the secret backend
    /// looks at the data keys in state before it makes or trusts an identity.
    pub async fn with_state(settings: &Settings, state: Arc<dyn StateBackend>) -> Result<Services, Error> {
        Services::assemble(settings, settings.team.database_url.as_ref().map(Database::new).transpose()?, state)
    }

    fn assemble(
        settings: &Settings,
        database: Option<Arc<Database>>,
        state: Arc<dyn StateBackend>,
    ) -> Result<Services, Error> {
        let (workspace, environment) = (&settings.workspace, &settings.environment);
        let shared = database.clone().filter(|_| settings.team.state == Place::Postgres);
        let store = Arc::new(Store::new(settings).shared_in(shared));
        let plugins = Arc::new(Plugins::new(environment.clone(), store.clone()));
        let providers = Providers::built_in().with_plugins(plugins.clone());

        let local = |folders| {
            LocalLibrary::new(workspace.clone(), folders, providers.resource_types())
                .with_home(environment.variables.get(std::ffi::OsStr::new("HOME")).map(Into::into))
                .with_variables(&environment.variables)
                .with_private(settings.private_paths())
                .with_plugins(store.clone(), plugins.clone())
        };
        let library: Arc<dyn LibraryBackend> = match &settings.team.git {
            Some(git) => Arc::new(GitLibrary::new(settings, git, database.clone(), local)?),
            None => Arc::new(local(settings.module_folders.clone())),
        };

        let projects = project::open(settings, database.as_ref());
        let secrets = secret::open(settings, database.as_ref(), state.clone());

        let hub = Hub::new(store.clone());
        let runner: Arc<dyn RunnerBackend> = Arc::new(RemoteRunners {
            local: LocalRunner::new(environment.clone(), providers, settings.parallelism),
            hub: hub.clone(),
            everything: settings.team.remote_runner,
        });

        Ok(Services {
            library,
            projects,
            state,
            secrets,
            runner,
            access: Access::new(settings, database.as_ref()),
            relay: database.map(|database| Relay::new(database, hub.clone(), settings.team.lease)),
            hub,
            shared: None,
            kinds: kinds::of(&settings.team),
            environment: environment.clone(),
            monitor: Arc::default(),
            store,
            plugins,
        })
    }

    /// Call it last, once operations have ended. It leaves local state whole in `state.db`.
    pub async fn close(&self) {
        self.access.close().await;
        self.state.close().await;
    }

    /// The workspace's owner id, from `wirebay.lock` or from shared state. Made on first use, once, however many ask.
    pub(crate) async fn owner(&self) -> Result<String, Error> {
        match &self.shared {
            Some(shared) => shared.owner(self.store.owner()).await,
            None => self.store.owner().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn building_and_reading_an_empty_workspace_makes_no_file_until_the_owner_is_needed() {
        let dir = tempfile::tempdir().unwrap();
        let settings = Settings::from_variables(dir.path(), [("HOME".into(), dir.path().into())]).unwrap();
        let services = Services::new(&settings).await.unwrap();
        assert_eq!(services.library.load().await.unwrap().problems, []);
        assert!(services.projects.list().await.unwrap().is_empty());
        assert!(services.state.projects().await.unwrap().is_empty());
        assert!(services.secrets.get("p").await.unwrap().is_empty());
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);

        let owner = services.owner().await.unwrap();
        assert!(std::fs::read_to_string(dir.path().join("wirebay.lock")).unwrap().contains(&owner));
    }
}
