//! `proxmox.vm` and `proxmox.container`.

mod address;
mod apply;
mod create;
mod fields;
mod moving;
mod plan;
mod record;
mod settings;
mod steps;

use std::sync::Arc;

use async_trait::async_trait;
use wirebay_library::{Change, Map};

pub(super) use self::settings::{CONTAINER, VM, host_name};
use self::{
    address::Search,
    apply::Update,
    create::Draft,
    record::{Record, View},
    steps::{Act, Wish},
};
use super::{api::Outcome, cluster::Clusters, cluster_url, config::Kind, find::Handle, new_address, session::Session};
use crate::{
    Context, Diff, Effect, Failure, Nature, Object, Observation, Prior, Provider, ProviderError,
    providers::settings::{Settings, failed},
};

pub(super) struct Guests {
    pub kind: Kind,
    pub clusters: Arc<Clusters>,
}

fn vmid(settings: &Map) -> Option<u64> {
    settings.value("vmid").as_i64().map(i64::unsigned_abs)
}

impl Guests {
    fn wish<'a>(&self, cx: &Context<'a>, desired: &'a Map, prior: Option<Prior<'a>>, handle: &'a Handle) -> Wish<'a> {
        let target = handle.making.as_ref().map(|making| making.target.as_str());
        Wish { kind: self.kind, mark: cx.mark, desired, prior, target }
    }

    /// Fails if the guest could not be made, so that a plan says so and no old machine is deleted for it.
    async fn rehearse(&self, cx: &Context<'_>, desired: &Map) -> Outcome<()> {
        if desired.value("cluster").has_unknown() {
            return Ok(());
        }
        let session = Session::open(&self.clusters, cx, desired).await?;
        session.run.spoken_for.lock().extend(vmid(desired));
        let deciding = ["template", "osTemplate", "full", "storage", "node", "vmid"];
        if deciding.iter().any(|name| desired.value(name).has_unknown()) {
            return Ok(());
        }
        // With a vmid and nothing to make it from, it can only be meant to take over a guest that is there.
        let has_source = ["template", "osTemplate", "image"].iter().any(|name| desired.contains_key(*name));
        if let Some(vmid) = vmid(desired).filter(|_| !has_source)
            && !session.is_free(vmid).await?
        {
            return Ok(());
        }
        let draft = Draft::of(&session, self.kind, desired).await?;
        session.candidates(&*session.listing().await?, &draft.needs).await.map(drop)
    }

    async fn change_of_cluster(&self, cx: &Context<'_>, desired: &Map, prior: Prior<'_>) -> Outcome<Option<Change>> {
        let Some((change, handle)) = new_address(prior.settings, desired).zip(Handle::of(prior.object)) else {
            return Ok(None);
        };
        let session = Session::open(&self.clusters, cx, desired).await?;
        Ok(session.find(self.kind, &Handle { making: None, ..handle }).await?.is_none().then_some(change))
    }

    /// Fails if the guest could not go where it is to. Returns a note for the plan.
    async fn rehearse_move(&self, cx: &Context<'_>, wish: Wish<'_>, prior: Prior<'_>) -> Outcome<Option<String>> {
        let Some(Record { handle, seen: Some(seen), .. }) = Record::of(prior.object) else { return Ok(None) };
        let is_known = ["cluster", "node"].iter().all(|name| !wish.desired.value(name).has_unknown());
        let node = steps::destination(&wish.steps(&seen)).map(str::to_owned);
        let Some(node) = node.filter(|_| is_known) else { return Ok(None) };
        let session = Session::open(&self.clusters, cx, wish.desired).await?;
        moving::require_destination(&session, self.kind, &seen, &node).await?;
        moving::warning(&session, self.kind, handle.vmid, &seen).await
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
            self.rehearse(cx, desired).await?;
            let mut diff = plan::of_create(self.kind, desired);
            if !desired.value("cluster").has_unknown() && !desired.contains_key("vmid") {
                diff.notes.extend(Session::open(&self.clusters, cx, desired).await?.blind_spot(self.kind).await?);
            }
            return Ok(diff);
        };
        let elsewhere = self.change_of_cluster(cx, desired, prior).await?;
        let handle = Handle::of(prior.object).unwrap_or_default();
        let wish = self.wish(cx, desired, Some(prior), &handle);
        let mut diff = plan::of_update(wish, prior, elsewhere)?;
        if diff.effect == Effect::Write {
            diff.notes.extend(self.rehearse_move(cx, wish, prior).await?);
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
                let (guest, handle) = session.make(draft.on(&placed.node), &placed).await?;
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
            guest = session.edit(&guest, |guest| create::fittings(guest, &desired)).await?;
            desired = create::with_defaults(session, &guest, &desired);
        }
        let wish = self.wish(cx, &desired, prior, &handle);
        Ok(Update { session, wish, record, guest }.run().await?.object())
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
