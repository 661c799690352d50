//! `proxmox.note`: a line in a guest's notes that says what has been applied to it.
//!
//! Its unit has no token for the cluster, so it only records the line. The operator sees the record change, and has the
//! line written as an [`Annotation`](crate::Annotation), where the guest's own unit runs.

use async_trait::async_trait;
use wirebay_library::{Change, Map, ResourceType};

use super::part;
use crate::{
    Context, Diff, Effect, Failure, NoteLine, Object, ObjectKind, Observation, Prior, Provider, ProviderError,
    ResourceRecord,
    drivers::common::settings::{Check, Settings, failed, label, map, required},
};

pub(super) struct Note;

impl Note {
    pub(super) const TYPE: ResourceType = ResourceType {
        name: "proxmox.note",
        attributes: &[required("guest"), required("name"), required("text")],
        results: &[],
        verbs: &[],
    };
}

#[async_trait]
impl Provider for Note {
    fn nature(&self) -> ObjectKind {
        ObjectKind::External
    }

    async fn check(&self, _: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let settings = Check::new(&Note::TYPE, with)?.read("name", label)?.read("text", label)?.done();
        if settings.value("name").has_secret() || settings.value("text").has_secret() {
            return Err(failed("a note cannot hold a secret, since all who see the guest can read it"));
        }
        if part(settings.value("guest"), "machine").is_null() {
            return Err(failed("`guest` must be the `guest` of a server"));
        }
        Ok(settings)
    }

    /// The line is for people, who may edit it or take it out.
    async fn read(&self, _: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<Observation, ProviderError> {
        Ok(Observation::CannotLook)
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, _: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let shown = |it: &Map| {
            let machine = part(it.value("guest"), "machine");
            map([("name", it.value("name").clone()), ("text", it.value("text").clone()), ("machine", machine)])
        };
        let changes = Change::between(&prior.map(|prior| shown(prior.settings)).unwrap_or_default(), &shown(desired));
        let keeps = changes.is_empty() && prior.is_some_and(|prior| !prior.unverified);
        Ok(Diff { effect: if keeps { Effect::Keep } else { Effect::Write }, changes, ..Diff::default() })
    }

    fn note_line(&self, record: &ResourceRecord) -> Option<NoteLine> {
        let settings = &record.spec.settings;
        Some(NoteLine {
            machine_id: part(settings.value("guest"), "machine").as_str()?.to_owned(),
            mark: record.object()?.private.as_str()?.to_owned(),
            text: format!("{}, {}", settings.text("name")?, settings.text("text")?),
        })
    }

    /// The record keeps the mark that the line bears, which a move leaves as it was.
    async fn reconcile(&self, cx: &Context<'_>, _: &Map, _: Option<Prior<'_>>) -> Result<Object, Failure> {
        Ok(Object { private: cx.mark.into(), ..Object::default() })
    }

    async fn delete(&self, _: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        Ok(())
    }
}
