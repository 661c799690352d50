//! `proxmox.vm` and `proxmox.container`.

mod address;
mod apply;
mod contest;
mod create;
mod disk_steps;
mod fields;
mod fittings;
mod keys;
mod needs;
mod plan;
mod record;
mod refusals;
mod settings;
mod slots;
mod steps;
mod table;

use std::sync::Arc;

use async_trait::async_trait;
use wirebay_library::{Change, Map, Value};

pub(super) use self::settings::{CONTAINER, VM, host_name};
use self::{
    address::Search,
    apply::Update,
    contest::{Addresses, endpoints},
    create::{Draft, asked_addresses},
    record::{Record, Seen, View},
    steps::{Act, Wish, outcome},
};
use super::{
    api::Outcome,
    cluster::Clusters,
    cluster_url,
    config::Kind,
    find::{Guest, Handle},
    new_address,
    notes::with_applied,
    session::Session,
};
use crate::{
    Annotation, Context, Diff, Effect, Failure, Nature, Object, Observation, Prior, Provider, ProviderError,
    drivers::common::settings::{Settings, failed},
};

pub(super) struct Guests {
    pub kind: Kind,
    pub clusters: Arc<Clusters>,
}

fn vmid(settings: &Map) -> Option<u64> {
    settings.value("vmid").as_i64().map(i64::unsigned_abs)
}

/// What a clone has from its template is new to it, until it has been started.
fn addresses(wish: Wish<'_>, seen: &Seen) -> Addresses {
    let before = if wish.target.is_some() && !seen.running { Vec::new() } else { endpoints(&seen.next) };
    Addresses { vmid: wish.vmid, before, after: endpoints(&outcome(&seen.next, &wish.steps(seen))) }
}

impl Guests {
    fn wish<'a>(&self, cx: &Context<'a>, desired: &'a Map, prior: Option<Prior<'a>>, handle: &'a Handle) -> Wish<'a> {
        let target = handle.making.as_ref().map(|making| making.target.as_str());
        Wish { kind: self.kind, mark: cx.mark, vmid: Some(handle.vmid), desired, prior, target }
    }

    /// Fails if the guest could not be made, so that a plan says so and no old machine is deleted for it. Returns notes.
    async fn rehearse(&self, cx: &Context<'_>, desired: &Map) -> Result<Vec<String>, ProviderError> {
        if desired.value("cluster").has_unknown() {
            return Ok(Vec::new());
        }
        let session = Session::open(&self.clusters, cx, desired).await?;
        session.run.spoken_for.lock().extend(vmid(desired));
        let deciding = ["template", "osTemplate", "full", "storage", "node", "vmid"];
        if deciding.iter().any(|name| desired.value(name).has_unknown()) {
            return Ok(Vec::new());
        }
        if self.is_there_to_take(&session, desired).await? {
            return Ok(Vec::new());
        }
        let draft = Draft::of(&session, self.kind, desired).await;
        // Also for a guest that cannot be made, so that the one which was to give way to it is kept.
        let after =
            draft.as_ref().map_or_else(|_| asked_addresses(&session, self.kind, desired), |it| it.addresses.clone());
        let notes =
            session.require_addresses(&Addresses { vmid: vmid(desired), before: Vec::new(), after }, false).await;
        let needs = draft?.needs;
        session.candidates(&*session.listing().await?, &needs).await?;
        notes
    }

    /// Whether a guest stands in its place that it can only take over, so that nothing will be made.
    async fn is_there_to_take(&self, session: &Session<'_>, desired: &Map) -> Outcome<bool> {
        let Context { mark, recover, .. } = *session.cx;
        let (is_ours, replaces) =
            (|it: &Guest| it.stamp().is_some_and(|it| it.mark == mark), session.run.recorded.lock().contains_key(mark));
        if recover && !replaces && session.survey().await?.guests.iter().any(is_ours) {
            return Ok(true);
        }
        let Some(vmid) = vmid(desired) else { return Ok(false) };
        let has_source = ["template", "osTemplate", "image"].iter().any(|name| desired.contains_key(*name));
        Ok(match has_source {
            true => !replaces && session.guest(vmid).await?.is_some_and(|it| it.stamp().is_none()),
            false => !session.is_free(vmid).await?,
        })
    }

    async fn change_of_cluster(&self, cx: &Context<'_>, desired: &Map, prior: Prior<'_>) -> Outcome<Option<Change>> {
        let Some((change, handle)) = new_address(prior.settings, desired).zip(Handle::of(prior.object)) else {
            return Ok(None);
        };
        let session = Session::open(&self.clusters, cx, desired).await?;
        Ok(session.find(self.kind, &Handle { making: None, ..handle }).await?.is_none().then_some(change))
    }

    /// The guest as it is now, if its record shows something in the way. That may have been mended by hand since.
    async fn second_look(&self, cx: &Context<'_>, wish: Wish<'_>, recorded: &Object) -> Outcome<Option<Object>> {
        let is_stuck = |it: &Record| it.seen.as_ref().is_some_and(|seen| steps::obstacle(&wish.steps(seen)).is_some());
        let record = Record::of(recorded).filter(|it| is_stuck(it) && !wish.desired.value("cluster").has_unknown());
        let Some(mut record) = record else { return Ok(None) };
        let session = Session::open(&self.clusters, cx, wish.desired).await?;
        let Some((guest, _)) = session.find(self.kind, &record.handle).await? else { return Ok(None) };
        record.observe(&session, &guest, wish.desired).await?;
        Ok(Some(record.object()))
    }
}

#[async_trait]
impl Provider for Guests {
    fn nature(&self) -> Nature {
        Nature::Marked
    }

    fn looks_to_plan(&self) -> bool {
        true
    }

    async fn check(&self, _: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        settings::check(self.kind, with)
    }

    fn identity(&self, _: &Context<'_>, settings: &Map) -> Option<String> {
        Some(format!("the guest {} of {}", vmid(settings)?, cluster_url(settings)?))
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        if settings.value("cluster").has_unknown() {
            return Ok(Observation::CannotLook);
        }
        let session = Session::open(&self.clusters, cx, settings).await?;
        let found = match recorded.and_then(Record::of) {
            Some(record) => session.find(self.kind, &record.handle).await?.map(|(guest, owner)| (guest, record, owner)),
            None => {
                let found = session.discover(self.kind, vmid(settings), &settings::name_of(settings)).await?;
                found.map(|(guest, handle, owner)| (guest, Record { handle, ..Record::default() }, owner))
            }
        };
        let Some((guest, mut record, owner)) = found else { return Ok(Observation::Gone) };
        let seen = record.observe(&session, &guest, settings).await?;
        if record.handle.making.is_none() {
            Search { session: &session, guest: &guest, seen: &seen, settings }.follow(&mut record).await;
        }
        let steps = Wish { target: None, ..self.wish(cx, settings, None, &record.handle) }.steps(&seen).into_iter();
        let steps = steps.filter(|step| recorded.is_some() || !matches!(step.act, Act::Mark));
        let drift = steps.map(|it| Change { path: it.change.path, before: it.change.after, after: it.change.before });
        Ok(Observation::Found { drift: drift.collect(), object: record.object(), owner })
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let Some(prior) = prior else {
            let mut diff = plan::of_create(self.kind, desired);
            diff.notes.extend(self.rehearse(cx, desired).await?);
            if !desired.value("cluster").has_unknown() && !desired.contains_key("vmid") {
                diff.notes.extend(Session::open(&self.clusters, cx, desired).await?.blind_spot(self.kind).await?);
            }
            return Ok(diff);
        };
        let elsewhere = self.change_of_cluster(cx, desired, prior).await?;
        let handle = Handle::of(prior.object).unwrap_or_default();
        let wish = self.wish(cx, desired, Some(prior), &handle);
        let fresh = self.second_look(cx, wish, prior.object).await?;
        let prior = Prior { object: fresh.as_ref().unwrap_or(prior.object), ..prior };
        let mut diff = plan::of_update(wish, prior, elsewhere)?;
        if desired.value("cluster").has_unknown() {
            return Ok(diff);
        }
        let session = Session::open(&self.clusters, cx, desired).await?;
        if diff.effect != Effect::Keep {
            session.run.recorded.lock().insert(cx.mark.to_owned(), handle.vmid);
        }
        let stays = !matches!(diff.effect, Effect::Replace { .. });
        let Some(seen) = Record::of(prior.object).and_then(|it| it.seen).filter(|_| stays) else { return Ok(diff) };
        let addresses = addresses(wish, &seen);
        if desired.value("started").as_bool().unwrap_or(seen.running) {
            session.keep_addresses(&addresses)?;
        }
        if diff.effect == Effect::Write {
            let notes = session.require_addresses(&addresses, false).await;
            diff.notes.extend(session.rehearse_steps(wish, &seen, &wish.steps(&seen)).await?);
            diff.notes.extend(notes?);
        }
        Ok(diff)
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let session = &Session::open(&self.clusters, cx, desired).await?;
        // Its memory stays promised to its node until it has started.
        let placed;
        let (mut guest, record) = match prior.and_then(|prior| Record::of(prior.object)) {
            Some(record) => (session.require(self.kind, &record.handle).await?, record),
            None => {
                let draft = Draft::of(session, self.kind, desired).await?;
                placed = session.place(&draft.needs).await?;
                let (guest, handle) = session.make(draft.on(session, &placed.node, desired).await?, &placed).await?;
                cx.log.line(&format!("made {guest} for the node {}", placed.node));
                (guest, Record { handle, ..Record::default() })
            }
        };
        if prior.is_some_and(|prior| prior.unverified) {
            session.settle(&guest.node, Some(guest.vmid), None).await?;
        }
        if let Some(slot) = record.uncopied(&View::of(self.kind, &guest.config)) {
            let text =
                format!("the clone to {guest} was cut off before {slot} was copied; the next update replaces it");
            return Err(failed(text).into());
        }
        let (handle, mut desired) = (record.handle.clone(), desired.clone());
        if handle.making.is_some() {
            // In two writes, since the new drive's volume has the name of the old one's.
            guest = session.edit(&guest, |guest| Ok(fittings::removals(guest, &desired))).await?;
            guest = session.edit(&guest, |guest| fittings::cloud_init_drive(guest, &desired)).await?;
            desired = fittings::with_defaults(&session.access, self.kind, &guest.config, &desired);
        }
        let wish = self.wish(cx, &desired, prior, &handle);
        // Only now, so that the guest which has its address is not deleted for one that could not be made.
        let seen = record.seen.clone().unwrap_or_default().configured_as(&guest);
        session.require_addresses(&addresses(wish, &seen), true).await?;
        Ok(Update { session, wish, record, guest }.run().await?.object())
    }

    async fn annotate(&self, cx: &Context<'_>, annotation: &Annotation) -> Result<(), ProviderError> {
        let Annotation { settings, object, mark, text, .. } = annotation;
        let Some(handle) = Handle::of(object) else { return Ok(()) };
        let session = Session::open(&self.clusters, cx, settings).await?;
        if let Some((guest, _)) = session.find(self.kind, &handle).await? {
            session.edit_notes(&guest, |notes| with_applied(notes, mark, text.as_deref())).await?;
        }
        Ok(())
    }

    async fn diff_offline(
        &self,
        cx: &Context<'_>,
        desired: &Map,
        prior: Option<Prior<'_>>,
    ) -> Result<Diff, ProviderError> {
        let Some(prior) = prior else { return Ok(plan::of_create(self.kind, desired)) };
        // Only the cluster at the new address can say whether it has the guest.
        let elsewhere = new_address(prior.settings, desired).map(|it| Change { after: Value::Unknown, ..it });
        let handle = Handle::of(prior.object).unwrap_or_default();
        plan::of_update(self.wish(cx, desired, Some(prior), &handle), prior, elsewhere)
    }

    fn holds_data(&self) -> bool {
        true
    }

    fn loss(&self, object: &Object) -> Option<String> {
        let (vmid, node) = (vmid(&object.results)?, object.results.text("node")?);
        Some(format!("{} {vmid} on {node} goes, with all the data on its own disks", self.kind.noun()))
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, recorded: Option<&Object>) -> Result<(), ProviderError> {
        let session = Session::open(&self.clusters, cx, settings).await?;
        let Some(mut guest) = session.find_own(self.kind, recorded).await? else { return Ok(()) };
        if recorded.and_then(Handle::of).is_some_and(|it| it.making.is_some()) && guest.config.flag("protection") {
            guest = session.unprotect(&guest).await?;
        }
        Ok(session.destroy(&guest).await?)
    }
}
