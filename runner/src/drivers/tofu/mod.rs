//! OpenTofu modules, run by `tofu` or by `terraform`.

mod added_files;
mod apply;
mod cli;
mod events;
mod init;
mod lock;
mod mirror;
mod module;
mod plan;
mod sensitive;
mod server;
mod settings;
mod show_json;
mod state_file;
mod state_location;
mod state_tracker;
#[cfg(test)]
mod tests;
mod user_config;

use std::{
    fs, io,
    sync::{Arc, atomic::AtomicBool},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use wirebay_library::{Map, Sources, Value, nearest};

use self::{
    added_files::AddedFiles,
    cli::Cli,
    module::Module,
    plan::{REFRESH_ONLY, SavedPlan},
    sensitive::{Sensitive, all_vars},
    settings::{Settings, StateOwner},
    show_json::SecretDerived,
    state_location::StateLocation,
    state_tracker::StateTracker,
};
use super::programs::{endpoint::Endpoint, shared::parts_differ};
use crate::{
    Environment, ProviderError,
    contract::tool::{Checkpoint, Goal, Planned, RefreshMode, Refreshed, Session, Site, Tool},
    support::{process::Memory, program_folder::origin},
};

/// Override files count in the order of their names.
const OVERRIDE: &str = "zzz_wirebay_override.tf.json";
const LOCK_FILE: &str = ".terraform.lock.hcl";
const IMPORTS: &str = "zzz_wirebay_imports.tf";

pub(super) struct Tofu;

/// One instance of a module, for the length of a session.
struct Deployment<'a> {
    cli: Cli<'a>,
    settings: Settings,
    module: Module,
    location: StateLocation,
    secret_derived: SecretDerived,
    sensitive: Mutex<Sensitive>,
    tracker: state_tracker::Shared,
    /// Whether `init` has run in this session.
    initialized: AtomicBool,
    saved: Option<SavedPlan>,
    added: AddedFiles,
    /// Where `init` writes down the settings of the module's own backend.
    backend: Option<Memory>,
    _endpoint: Option<Endpoint>,
}

#[async_trait]
impl Tool for Tofu {
    fn canonical_state_name(&self, environment: &Environment, name: &str) -> Option<String> {
        state_location::resolved_state_name(environment, name)
    }

    fn is_older_state_name(&self, recorded: &str, today: &str) -> bool {
        recorded == state_location::as_recorded(today, recorded)
    }

    fn state_name(
        &self,
        environment: &Environment,
        sources: &Sources,
        settings: &Map,
    ) -> Result<Option<String>, String> {
        let (settings, module) = (Settings::read(settings)?, Module::read(sources)?);
        if let Some(declared) = &module.variables
            && let Some(name) = settings.vars.keys().find(|name| !declared.contains(*name))
        {
            let hint = nearest(name, declared.iter().map(String::as_str));
            return Err(format!("`vars.{name}` is not a variable of the module{hint}"));
        }
        let origin = origin(environment, sources);
        if settings.state_owner == StateOwner::Unspecified
            && let Some(sign) = state_location::sign_of_own_state(&module, &origin)
        {
            return Err(format!(
                "{sign}, so it may be deployed already; say `state: own` to go on with that state, or `state: wirebay` \
                 to create everything anew in Wirebay's"
            ));
        }
        Ok(StateLocation::of(&settings, &module, &origin)?.name(&settings, &module, environment))
    }

    fn can_run_in_place(&self, environment: &Environment, sources: &Sources, settings: &Map) -> bool {
        let (Ok(settings), Ok(module)) = (Settings::read(settings), Module::read(sources)) else { return false };
        state_location::is_safe_in_place(&settings, &module, &origin(environment, sources))
            && sources.is_module_in_place(&environment.workspace)
    }

    async fn open<'a>(&self, site: &'a Site<'a>, kept: Checkpoint) -> Result<Box<dyn Session + 'a>, ProviderError> {
        let settings = Settings::read(site.settings).map_err(ProviderError::Failed)?;
        let module = Module::read(site.sources).map_err(ProviderError::Failed)?;
        let location = StateLocation::of(&settings, &module, site.origin).map_err(ProviderError::Failed)?;
        let tracker = Arc::new(Mutex::new(StateTracker::open(site, kept).map_err(ProviderError::Failed)?));
        let mut cli = Cli::find(site, &settings).await?;
        fs::create_dir_all(cli.data_dir()).map_err(setup_error)?;
        let added = tokio::select! {
            () = site.cancel.requested() => return Err(ProviderError::Cancelled),
            added = AddedFiles::add(site) => added.map_err(setup_error)?,
        };
        let backend = matches!(location, StateLocation::Backend(_))
            .then(|| Memory::at(cli.data_dir().join("terraform.tfstate"), ""));
        let backend = backend.transpose().map_err(setup_error)?;
        let endpoint = match location {
            StateLocation::Wirebay => Some(server::serve(&tracker, &mut cli).await.map_err(setup_error)?),
            _ => None,
        };
        let vars = all_vars(site.settings)?;
        let secret_derived = module.secret_derived(&vars);
        let mut deployment = Deployment {
            sensitive: Sensitive::of(&module, &vars, &secret_derived).into(),
            secret_derived,
            added,
            initialized: AtomicBool::new(false),
            saved: None,
            backend,
            _endpoint: endpoint,
            cli,
            settings,
            module,
            location,
            tracker,
        };
        deployment.write_override()?;
        deployment.initialized = deployment.init_if_needed().await?.into();
        deployment.check_workspace().await?;
        Ok(Box::new(deployment))
    }
}

impl Deployment<'_> {
    fn write_override(&self) -> Result<(), ProviderError> {
        let backend = self.location.overriding().filter(|_| !self.cli.site.is_in_place());
        let mut blocks = backend.map(|it| ("terraform".to_owned(), it)).into_iter().collect();
        self.sensitive.lock().declare(&mut blocks);
        self.added.write_override(blocks).map_err(setup_error)
    }
}

#[async_trait]
impl Session for Deployment<'_> {
    async fn resolved_state_name(&mut self) -> Result<Option<String>, ProviderError> {
        let Some(backend) = &self.backend else { return Ok(None) };
        let initialized = serde_json::from_slice(&fs::read(backend.path()).map_err(setup_error)?).unwrap_or_default();
        Ok(self.location.resolved_name(&initialized, &self.settings, self.cli.site.environment))
    }

    async fn plan(&mut self, goal: Goal, refresh_mode: RefreshMode) -> Result<Planned, ProviderError> {
        self.make_plan(goal, refresh_mode).await
    }

    async fn apply(&mut self) -> Result<Value, ProviderError> {
        let saved = self.saved.take().ok_or_else(|| ProviderError::Failed("there is no plan to apply".to_owned()))?;
        self.apply_plan(&saved).await.map(Value::from)
    }

    async fn refresh(&mut self) -> Result<Refreshed, ProviderError> {
        self.push_unsaved().await?;
        let saved = self.save(&[REFRESH_ONLY]).await?;
        self.check_state(&saved.plan).await?;
        let known = self.tracker.lock().shown_parts();
        let outputs = self.apply_plan(&saved).await?;
        let drifted = saved.plan.drifted() || parts_differ(&known, &self.tracker.lock().shown_parts());
        Ok(Refreshed { drifted, outputs: outputs.into() })
    }
}

fn setup_error(cause: io::Error) -> ProviderError {
    ProviderError::Failed(format!("cannot prepare the tool's files: {cause}"))
}
