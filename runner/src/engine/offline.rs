//! Previews that ask nothing outside: no read, no plugin and no program. They take the records for the truth.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use wirebay_library::{Map, Value};

use super::Run;
use crate::{
    Ask, Binding, Cancel, Claim, Context, Diff, Engine, Entry, Environment, Failure, Host, Identity, Job, JournalError,
    Line, Mode, Object, ObjectKind, Observation, PluginBinding, Prior, Progress, Prompt, Provider, ProviderError,
    Providers, Recipe, Report, ServerStatus, Slot, Task, UnitRecord,
};

/// Previews an edit with the engine itself, so it differs from a plan only where a provider would have to be asked.
pub struct OfflineEngine(Engine);

/// What a job would come to.
pub struct OfflinePreview {
    pub report: Report,
    /// As the job would leave it, with a plugin's settings as its module wrote them.
    pub record: UnitRecord,
    /// Whether the job would journal [`Entry::Replacing`].
    pub is_replacing: bool,
}

impl OfflineEngine {
    pub fn new(environment: Environment, providers: Providers) -> OfflineEngine {
        OfflineEngine(Engine { environment, providers, is_offline: true })
    }

    /// Previews the job, whatever its mode. Its `definitions` must hold the applied one.
    /// `None` for a program, of which only its tool can tell.
    pub async fn preview(&self, job: Job) -> Option<OfflinePreview> {
        if has_program(&job) {
            return None;
        }
        let (job, host) = (Job { mode: Mode::Preflight, ..job }, Arc::new(OfflineHost::default()));
        let (report, record) = self.0.run_to_record(job, host.clone(), &Cancel::default()).await;
        Some(OfflinePreview { report, record, is_replacing: host.is_replacing.load(Ordering::Relaxed) })
    }

    /// Like `preview`, as a part of a plan: the journal and the claims go to that plan's `host`.
    pub async fn preview_in(&self, job: Job, host: Arc<dyn Host>, cancel: &Cancel) -> Option<Report> {
        if has_program(&job) {
            None
        } else {
            Some(self.0.run(Job { mode: Mode::Preflight, ..job }, host, cancel).await)
        }
    }
}

fn has_program(job: &Job) -> bool {
    let makes_program = matches!(&job.task, Task::Update { recipe, .. } if recipe.definition.program().is_some());
    let mut records = job.record.resources.values().chain(job.record.head.gone.values());
    makes_program || records.any(|record| record.spec.binding.program().is_some())
}

impl Run<'_> {
    /// A record has a plugin's settings as the plugin's schema spells them. To compare them with what is wanted, and without
    /// that schema, it gets them as its module wrote them.
    pub(super) async fn use_declared_plugin_settings(&self) {
        let resolved = {
            let record = &self.state.lock().record;
            let has_plugin = record.current().any(|(_, it)| it.spec.binding.plugin().is_some());
            record.head.applied.as_ref().filter(|_| has_plugin && record.head.attempted.is_none()).cloned()
        };
        let Some(resolved) = resolved else { return };
        let Some(definition) = self.definitions.iter().find(|it| it.id == resolved.definition).cloned() else { return };
        for (name, written) in self.specs_by(&Recipe { definition, resolved }).await {
            let mut state = self.state.lock();
            if let Some(record) = state.record.resources.get_mut(&Slot::current(name))
                && written.binding.plugin().is_some()
            {
                (record.spec.settings, record.spec.binding) = (written.settings, written.binding);
            }
        }
    }
}

pub(super) fn offline_provider(providers: &Providers, resource_type: &str, binding: &Binding) -> Arc<dyn Provider> {
    Arc::new(Offline(providers.get(resource_type).filter(|_| binding.plugin().is_none()).cloned()))
}

/// Forwards only the calls that contact nothing outside. It holds no provider for a plugin's type, or one that is not built in.
struct Offline(Option<Arc<dyn Provider>>);

fn no_write() -> ProviderError {
    ProviderError::NotStarted("a preview writes nothing".to_owned())
}

#[async_trait]
impl Provider for Offline {
    fn nature(&self) -> ObjectKind {
        self.0.as_ref().map_or(ObjectKind::External, |provider| provider.nature())
    }

    /// The rest of a plugin's binding says how to find and mark the object, and changes nothing about it.
    async fn check_binding(&self, cx: &Context<'_>) -> Result<Binding, ProviderError> {
        let Some(plugin) = cx.binding.plugin() else { return Ok(cx.binding.clone()) };
        Ok(PluginBinding::new(plugin.address.clone(), plugin.provider.clone()).into())
    }

    async fn check(&self, cx: &Context<'_>, mut with: Map) -> Result<Map, ProviderError> {
        if let Some(provider) = &self.0 {
            return provider.check(cx, with).await;
        }
        with.retain(|_, value| !value.is_null());
        Ok(with)
    }

    fn identity(&self, cx: &Context<'_>, settings: &Map) -> Option<String> {
        self.0.as_ref()?.identity(cx, settings)
    }

    fn server(&self, cx: &Context<'_>, settings: &Map) -> ServerStatus {
        self.0.as_ref().map_or(ServerStatus::InUse, |provider| provider.server(cx, settings))
    }

    async fn read(&self, _: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<Observation, ProviderError> {
        Ok(Observation::CannotLook)
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        match &self.0 {
            Some(provider) => provider.diff_offline(cx, desired, prior).await,
            None => Ok(Diff::at_worst(cx.binding, desired, prior)),
        }
    }

    async fn reconcile(&self, _: &Context<'_>, _: &Map, _: Option<Prior<'_>>) -> Result<Object, Failure> {
        Err(no_write().into())
    }

    async fn delete(&self, _: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        Err(no_write())
    }
}

/// A host that keeps no journal.
#[derive(Default)]
struct OfflineHost {
    is_replacing: AtomicBool,
}

#[async_trait]
impl Ask for OfflineHost {
    async fn ask(&self, _: Prompt) -> Result<Option<Value>, ProviderError> {
        Ok(None)
    }
}

#[async_trait]
impl Host for OfflineHost {
    fn append(&self, entry: Entry) {
        self.is_replacing.fetch_or(matches!(entry, Entry::Replacing), Ordering::Relaxed);
    }

    async fn sync(&self) -> Result<(), JournalError> {
        Ok(())
    }

    async fn claim(&self, _: &str, _: &Identity) -> Claim {
        Claim::Free
    }

    fn progress(&self, _: Progress) {}

    fn log(&self, _: Line) {}
}
