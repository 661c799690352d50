//! One resource bound to its provider, and the context that the provider's calls get.

use std::sync::{Arc, atomic::AtomicBool};

use async_trait::async_trait;
use wirebay_library::Sources;

use super::{Run, Stop, masking::conceal_map, offline::offline_provider};
use crate::{
    Binding, Context, Entry, Event, Holder, Log, Mode, Object, ObjectKind, Objection, Progress, Provider,
    ProviderError, Records, ResourceRecord, ServerStatus, Slot, Spec, Wire, contract::plugin::PluginRequest,
};

/// One resource, bound to its provider.
pub(super) struct Resource<'a> {
    pub run: &'a Run<'a>,
    pub slot: Slot,
    pub provider: Arc<dyn Provider>,
    pub log: Log,
    pub status: Box<dyn Fn(&str) + Send + Sync + 'a>,
    /// Its object was found with the recorded secrets, and not with today's.
    pub named_by_secret: AtomicBool,
}

impl<'a> Run<'a> {
    pub(super) fn resource(&'a self, slot: Slot, resource_type: &str, binding: &Binding) -> Result<Resource<'a>, Stop> {
        let providers = &self.engine.providers;
        let skip_create_plans = self.options.skip_create_plans && self.mode == Mode::Preflight;
        let request = PluginRequest { project: &self.owner_scope.project, resource_type, skip_create_plans };
        let provider = match binding {
            _ if self.engine.is_offline => Some(offline_provider(providers, resource_type, binding)),
            Binding::Plugin(_) => providers.plugin_provider(request),
            Binding::BuiltIn | Binding::Program(_) => providers.get(resource_type).cloned(),
        };
        let provider = provider.ok_or_else(|| format!("this runner has no provider for `{resource_type}`"))?;
        let name = slot.name.clone();
        let status = move |text: &str| {
            self.host.progress(Progress::Message(Some(self.log.mask(&format!("{name}: {text}")))));
        };
        let log = self.log.for_resource(&slot.name);
        Ok(Resource { run: self, slot, provider, log, status: Box::new(status), named_by_secret: false.into() })
    }

    /// `None` if the slot is empty.
    pub(super) fn recorded_resource(&'a self, slot: &Slot) -> Result<Option<Resource<'a>>, Stop> {
        let resource = |ResourceRecord { spec, .. }| self.resource(slot.clone(), &spec.resource_type, &spec.binding);
        self.recorded(slot).map(resource).transpose()
    }
}

impl Resource<'_> {
    pub(super) fn context<'c>(&'c self, spec: &'c Spec) -> Context<'c> {
        Context {
            environment: &self.run.engine.environment,
            resource: &self.slot.name,
            mark: &spec.mark,
            binding: &spec.binding,
            log: &self.log,
            cancel: self.run.cancel,
            ask: self.run.host,
            status: &*self.status,
            purpose: self.run.purpose,
            recover: self.run.options.recover,
            run: self.run.id,
            records: self,
        }
    }

    pub(super) fn record(&self) -> Option<ResourceRecord> {
        self.run.recorded(&self.slot)
    }

    /// Reads from its record without copying it. `read` runs under the job's lock.
    pub(super) fn read_record<T>(&self, read: impl FnOnce(&ResourceRecord) -> T) -> Option<T> {
        self.run.state.lock().record.resources.get(&self.slot).map(read)
    }

    pub(super) fn record_if(&self, holds: impl FnOnce(&ResourceRecord) -> bool) -> Option<ResourceRecord> {
        self.read_record(|record| holds(record).then(|| record.clone())).flatten()
    }

    pub(super) fn server(&self, spec: &Spec) -> ServerStatus {
        self.provider.server(&self.context(spec), &spec.settings)
    }

    pub(super) fn append(&self, event: Event) -> Result<(), Stop> {
        if let Event::Written(object) | Event::Partial(object) | Event::Recorded(_, object) | Event::Taken(_, object) =
            &event
        {
            conceal_map(&self.log, &object.results);
        }
        self.run.append(Entry::Resource(self.slot.clone(), event))
    }

    /// Makes an intent durable. A cancel that has come by then is honoured first, while nothing is in doubt.
    pub(super) async fn intend(&self, event: Event) -> Result<(), Stop> {
        self.run.check_cancel()?;
        self.append(event)?;
        self.run.state.lock().report.writes |= self.provider.nature() != ObjectKind::Check;
        self.run.sync().await
    }

    /// Runs a call of its provider that writes nothing, until a cancel.
    pub(super) async fn call<T>(&self, call: impl Future<Output = Result<T, ProviderError>>) -> Result<T, Stop> {
        self.run.unless_cancelled(async { Ok(call.await) }).await?.map_err(|error| self.stop_for(error))
    }

    pub(super) fn stop_for(&self, error: ProviderError) -> Stop {
        if let ProviderError::Obstructed(obstacle, _) = &error {
            self.run.state.lock().obstacles.insert(self.slot.name.clone(), *obstacle);
        }
        if let ProviderError::Duplicate(message) = &error {
            _ = self.run.raise(Objection::Duplicate(self.log.mask(message)));
        }
        match error {
            ProviderError::NotStarted(_) if self.run.cancel.is_requested() => Stop::Cancelled,
            error => error.into(),
        }
    }
}

#[async_trait]
impl Records for Resource<'_> {
    fn spec(&self) -> Option<Spec> {
        self.read_record(|record| record.spec.clone())
    }

    fn namesakes(&self) -> Vec<Object> {
        let record = &self.run.state.lock().record;
        let others = record.named(&self.slot.name).filter(|(slot, _)| **slot != self.slot);
        others.filter_map(|(_, other)| other.object().cloned()).collect()
    }

    fn sources(&self, digest: &str) -> Option<&Sources> {
        self.run.definitions.iter().flat_map(|it| it.attached.values()).find(|it| it.digest.as_str() == digest)
    }

    fn note_unread(&self, cause: &str) {
        let note =
            format!("{} of {} is not checked for drift: {}.", self.slot.name, self.run.key, self.log.mask(cause));
        self.run.state.lock().report.notes.push(note);
    }

    fn is_remote(&self) -> bool {
        self.run.options.runner.is_some()
    }

    fn left_out(&self) -> &[String] {
        &self.run.options.left_out
    }

    async fn holder(&self, mark: &str) -> Holder {
        self.run.host.holder(mark).await
    }

    fn wires(&self) -> &[Wire] {
        self.run.wires
    }

    async fn checkpoint(&self, object: Object) -> Result<(), ProviderError> {
        self.append(Event::Partial(object)).map_err(|stop| ProviderError::Failed(stop.to_string()))?;
        self.run.host.checkpoint().await.map_err(|error| ProviderError::Failed(error.to_string()))
    }
}
