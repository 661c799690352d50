//! What the engine does for a plugin's resource beyond the verbs: its provider's settings, and data sources.

use wirebay_library::Value;

use super::{Resource, Stop, adopt::describe_object, resource_op::ResourceOp};
use crate::{Action, Event, Mode, Object, Observation, Owner, Phase, Prior, ResourceRecord, ResourceStep, Spec};

/// The spec of an update that is in doubt, or else the recorded one.
fn newest_spec(record: &ResourceRecord) -> &Spec {
    if let Phase::Updating { to, .. } = &record.phase { to } else { &record.spec }
}

impl Resource<'_> {
    /// Where the provider's settings have changed and still lead to the object, the record takes them.
    /// Otherwise it keeps those that it has, and the object is replaced.
    pub(super) async fn follow_provider(&self, op: &mut ResourceOp) -> Result<(), Stop> {
        let desired = &op.desired;
        let is_rebound = |record: &ResourceRecord| !newest_spec(record).binding.shares_provider_with(&desired.binding);
        let Some(record) = self.record_if(is_rebound) else { return Ok(()) };
        let Some(before) = record.object() else { return Ok(()) };
        let spec = newest_spec(&record);
        let mut rebound = Spec { mark: record.spec.mark.clone(), ..spec.clone() };
        let (Some(plugin), Some(wanted)) = (rebound.binding.plugin_mut(), desired.binding.plugin()) else {
            return Ok(());
        };
        (plugin.address, plugin.provider) = (wanted.address.clone(), wanted.provider.clone());
        plugin.version = wanted.version.clone().or(plugin.version.take());
        let (context, settings) = (self.context(&rebound), &rebound.settings);
        let read = self.run.unless_cancelled(self.provider.read(&context, settings, Some(before))).await;
        match read.map_err(Stop::unanswered)? {
            Observation::Found { owner: Owner::Another, .. } if !record.spec.adopted => return Ok(()),
            Observation::Found { owner: Owner::Us | Owner::Parent, .. } => {}
            Observation::Found { object, owner, .. } => {
                let recorded = Prior {
                    settings: &spec.settings,
                    binding: &spec.binding,
                    object: before,
                    drift: &[],
                    ignored: &[],
                    unverified: false,
                };
                let is_recorded =
                    async { Ok(self.provider.is_recorded_object(&context, recorded, settings, &object).await) };
                if !((owner == Owner::Unmarked || record.spec.adopted) && self.call(is_recorded).await?) {
                    let cause = "its provider's new settings lead to an object that may be another than the recorded \
                                 one; it was left untouched, and `adopt` (`--adopt`) takes it for the same";
                    if !self.run.options.adopt {
                        return Err(Stop::Failed(cause.to_owned()));
                    }
                    let found =
                        self.log.mask(&describe_object("the object that its provider's new settings lead to", &object));
                    let note =
                        "is taken for the recorded one; if it is another, that one is left standing with no record";
                    op.step.notes.push(format!("{found} {note}"));
                    (op.action, op.step.adopted) = (Some(Action::Adopt), true);
                    self.run.state.lock().report.adoptions.insert(self.slot.name.clone(), found);
                }
            }
            Observation::Gone | Observation::CannotLook => return Ok(()),
        }
        self.append(Event::SettingsCorrected(rebound.settings, rebound.binding))
    }

    /// Reads a data source anew, and records what it gave. A plan waits where that may yet change.
    pub(super) async fn read_data_source(&self, op: &ResourceOp) -> Result<Value, Stop> {
        let (run, desired) = (self.run, &op.desired);
        if self.record().is_some_and(|record| record.spec.resource_type != desired.resource_type) {
            run.retire(&self.slot.name, None)?;
        }
        let defer = |why: String| {
            run.step(ResourceStep::new(&self.slot.name, &desired.resource_type, Action::Deferred).noting(why));
            Ok(Value::Unknown)
        };
        if run.mode != Mode::Apply {
            let is_needed =
                |step: &ResourceStep| desired.needs.iter().any(|need| step.name.split('[').next() == Some(need));
            let waits =
                run.state.lock().report.steps.iter().filter(|step| step.action != Action::Refresh).any(is_needed);
            if waits || desired.has_unknown() {
                return defer("it is read once what it needs is done".to_owned());
            }
        }
        if run.engine.is_offline {
            let same = self.record().filter(|record| record.spec.is_configured_as(desired));
            return Ok(same.and_then(|it| Some(it.object()?.results.clone().into())).unwrap_or(Value::Unknown));
        }
        let results = match self.diff(desired, None).await {
            Ok(diff) => diff.results,
            // What it looks for may be what a unit upstream is about to make.
            Err(Stop::Failed(cause)) if self.is_pending() => {
                return defer(format!("it cannot be read yet: {}", self.log.mask(&cause)));
            }
            Err(stop) => return Err(stop),
        };
        self.record_as(desired, Object { results: results.clone(), ..Object::default() })?;
        Ok(results.into())
    }
}
