//! Builds [`Services`] from the settings, which name an adapter for each backend.

use std::sync::Arc;

use wirebay_runner::{Plugins, Providers};

use crate::{
    Error, Services, Settings,
    adapters::{
        age::AgeSecrets,
        git::GitLibrary,
        local_library::LocalLibrary,
        local_runner::LocalRunner,
        postgres::{Database, PostgresAccess, PostgresCluster, PostgresMonitor, PostgresProjects, PostgresState},
        registry::{PluginManager, Store},
        remote::{Hub, Relay, RemoteRunners},
        sqlite::{SqliteAccess, SqliteMonitor, SqliteState},
        vault::VaultSecrets,
        yaml::LocalProjects,
    },
    ports::{
        access::AccessStore, library::LibraryBackend, monitor::MonitorStore, project::ProjectBackend,
        secret::SecretBackend, state::StateBackend,
    },
    settings::{StorageType, TeamSettings},
};

impl Services {
    /// Touches no file: what is missing is made on first use.
    pub async fn new(settings: &Settings) -> Result<Services, Error> {
        let database = settings.team.database_url.as_ref().map(Database::new).transpose()?;

        let shared = database.clone().filter(|_| settings.team.state == StorageType::Postgres);
        let sqlite = SqliteState::new(&settings.state_path);
        let state: Arc<dyn StateBackend> = match &shared {
            Some(database) => Arc::new(PostgresState::new(database.clone(), settings.team.lease)),
            None => Arc::new(sqlite.clone()),
        };

        let cluster = shared.map(|database| Arc::new(PostgresCluster(database)) as _);
        Ok(Services { cluster, ..Services::assemble(settings, database, state, &sqlite)? })
    }

    /// Like [`Services::new`], with a state backend of your own. Prefer this to replacing `state` afterwards: the
    /// secret backend looks at the data keys in state before it makes or trusts an identity.
    pub async fn with_state(settings: &Settings, state: Arc<dyn StateBackend>) -> Result<Services, Error> {
        let database = settings.team.database_url.as_ref().map(Database::new).transpose()?;
        Services::assemble(settings, database, state, &SqliteState::new(&settings.state_path))
    }

    fn assemble(
        settings: &Settings,
        database: Option<Arc<Database>>,
        state: Arc<dyn StateBackend>,
        sqlite: &SqliteState,
    ) -> Result<Services, Error> {
        let (workspace, environment) = (&settings.workspace, &settings.environment);
        let shared = database.clone().filter(|_| settings.team.state == StorageType::Postgres);
        let monitor_store: Arc<dyn MonitorStore> = match &shared {
            Some(database) => Arc::new(PostgresMonitor::new(database.clone())),
            None => Arc::new(SqliteMonitor::new(sqlite)),
        };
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

        let projects = projects(settings, database.as_ref());
        let secrets = secrets(settings, database.as_ref(), state.clone());

        let hub = Hub::new(store.clone());
        let runner = Arc::new(RemoteRunners {
            local: LocalRunner::new(environment.clone(), providers, settings.parallelism),
            relay: database.clone().map(|database| Relay::new(database, hub.clone(), settings.team.lease)),
            hub,
            everything: settings.team.remote_runner,
        });

        Ok(Services {
            library,
            projects,
            state,
            secrets,
            runner: runner.clone(),
            environment: environment.clone(),
            cluster: None,
            backend_types: backend_types(&settings.team),
            access: access(settings, database.as_ref()),
            monitor_store,
            runner_gateway: runner,
            plugins: Arc::new(PluginManager { store: store.clone(), host: plugins }),
            lock_file: store,
        })
    }
}

fn projects(settings: &Settings, database: Option<&Arc<Database>>) -> Arc<dyn ProjectBackend> {
    match database.filter(|_| settings.team.projects == StorageType::Postgres) {
        Some(database) => Arc::new(PostgresProjects::new(database.clone())),
        None => Arc::new(LocalProjects::new(settings.workspace.clone(), settings.blueprints_folder.clone())),
    }
}

fn secrets(
    settings: &Settings,
    database: Option<&Arc<Database>>,
    state: Arc<dyn StateBackend>,
) -> Arc<dyn SecretBackend> {
    match (&settings.team.vault, database.filter(|_| settings.team.secrets == StorageType::Postgres)) {
        (Some(vault), _) => {
            let shared = database.filter(|_| settings.team.state == StorageType::Postgres).cloned();
            Arc::new(VaultSecrets::new(settings, vault, state, shared))
        }
        (None, Some(database)) => Arc::new(AgeSecrets::in_postgres(settings, database.clone(), state)),
        (None, None) => Arc::new(AgeSecrets::new(settings, state)),
    }
}

fn access(settings: &Settings, database: Option<&Arc<Database>>) -> Arc<dyn AccessStore> {
    match database.filter(|_| settings.team.state == StorageType::Postgres) {
        Some(database) => Arc::new(PostgresAccess(database.clone())),
        None => Arc::new(SqliteAccess::new(settings.state_path.clone())),
    }
}

/// The values of `WIREBAY_PROJECT_TYPE` and `WIREBAY_SECRET_TYPE`.
fn backend_types(team: &TeamSettings) -> [&'static str; 2] {
    let name = |place| if place == StorageType::Postgres { "postgres" } else { "local" };
    [name(team.projects), if team.vault.is_some() { "vault" } else { name(team.secrets) }]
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
