//! `proxmox.vm` and `proxmox.container`.

mod address;
mod address_conflicts;
mod apply;
mod create;
mod create_defaults;
mod disk_steps;
mod field_table;
mod fields;
mod plan;
mod record;
mod refusals;
mod requirements;
mod settings;
mod slots;
mod ssh_keys;
mod steps;
mod verbs;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use wirebay_library::{Change, Map, Value};

pub(super) use self::settings::{CONTAINER, VM, host_name};
use self::{
    address::AddressLookup,
    address_conflicts::{Addresses, static_addresses},
    apply::GuestUpdate,
    create::{CreatePlan, asked_addresses},
    record::{ConfigView, GuestRecord, Observed},
    steps::{Action, GuestPlanner, view_after},
};
use super::{
    api::{ApiResult, Cause},
    cluster::Clusters,
    cluster_url,
    config::Kind,
    description::with_applied,
    find::{Guest, GuestHandle},
    new_address,
    session::Session,
};
use crate::{
    Annotation, Call, CheckResult, Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Prior, Provider,
    ProviderError,
    drivers::common::settings::{Settings, failed},
};

/// Shorter than a check's own timeout, so that a cluster that stalls leaves its guests unknown, and not unhealthy.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) struct Guests {
    pub kind: Kind,
    pub clusters: Arc<Clusters>,
}

fn vmid(settings: &Map) -> Option<u64> {
    settings.value("vmid").as_i64().map(i64::unsigned_abs)
}

/// The guest's addresses before and after its steps. Those that a clone inherits count as new until it has started.
fn addresses(planner: GuestPlanner<'_>, observed: &Observed) -> Addresses {
    let before =
        if planner.target.is_some() && !observed.running { Vec::new() } else { static_addresses(&observed.configured) };
    Addresses {
        vmid: planner.vmid,
        before,
        after: static_addresses(&view_after(&observed.configured, &planner.steps(observed))),
    }
}

impl Guests {
    fn planner<'a>(
        &self,
        cx: &Context<'a>,
        desired: &'a Map,
        prior: Option<Prior<'a>>,
        handle: &'a GuestHandle,
    ) -> GuestPlanner<'a> {
        let target = handle.pending_create.as_ref().map(|pending_create| pending_create.target.as_str());
        GuestPlanner { kind: self.kind, mark: cx.mark, vmid: Some(handle.vmid), desired, prior, target }
    }

    /// Fails if the guest could not be created, so that a plan says so and no old machine is deleted for it. Returns
    /// notes.
    async fn preflight(&self, cx: &Context<'_>, desired: &Map) -> Result<Vec<String>, ProviderError> {
        if desired.value("cluster").has_unknown() {
            return Ok(Vec::new());
        }
        let session = Session::open(&self.clusters, cx, desired).await?;
        session.cache.requested_vmids.lock().extend(vmid(desired));
        let deciding = ["template", "osTemplate", "full", "storage", "node", "vmid"];
        if deciding.iter().any(|name| desired.value(name).has_unknown()) {
            return Ok(Vec::new());
        }
        if self.can_only_adopt(&session, desired).await? {
            return Ok(Vec::new());
        }
        let create_plan = CreatePlan::of(&session, self.kind, desired).await;
        // Claim the addresses even if the create would fail, so that the guest which was to give them up is kept.
        let after = create_plan
            .as_ref()
            .map_or_else(|_| asked_addresses(&session, self.kind, desired), |it| it.addresses.clone());
        let notes =
            session.require_addresses(&Addresses { vmid: vmid(desired), before: Vec::new(), after }, false).await;
        let requirements = create_plan?.requirements;
        session.candidates(&*session.listing().await?, &requirements).await?;
        notes
    }

    /// Whether a guest already exists that this resource can only adopt, so that nothing will be created.
    async fn can_only_adopt(&self, session: &Session<'_>, desired: &Map) -> ApiResult<bool> {
        let Context { mark, recover, .. } = *session.cx;
        let (is_ours, replaces) = (
            |it: &Guest| it.mark_line().is_some_and(|it| it.mark == mark),
            session.cache.changing_vmids.lock().contains_key(mark),
        );
        if recover && !replaces && session.inventory().await?.guests.iter().any(is_ours) {
            return Ok(true);
        }
        let Some(vmid) = vmid(desired) else { return Ok(false) };
        let has_source = ["template", "osTemplate", "image"].iter().any(|name| desired.contains_key(*name));
        Ok(match has_source {
            true => !replaces && session.guest(vmid).await?.is_some_and(|it| it.mark_line().is_none()),
            false => !session.is_free(vmid).await?,
        })
    }

    async fn change_of_cluster(&self, cx: &Context<'_>, desired: &Map, prior: Prior<'_>) -> ApiResult<Option<Change>> {
        let Some((change, handle)) = new_address(prior.settings, desired).zip(GuestHandle::of(prior.object)) else {
            return Ok(None);
        };
        let session = Session::open(&self.clusters, cx, desired).await?;
        Ok(session.find(self.kind, &GuestHandle { pending_create: None, ..handle }).await?.is_none().then_some(change))
    }

    /// Reads the guest again if its record shows an impossible step, since someone may have fixed that by hand.
    async fn observe_again_if_blocked(
        &self,
        cx: &Context<'_>,
        planner: GuestPlanner<'_>,
        recorded: &Object,
    ) -> ApiResult<Option<Object>> {
        let is_stuck = |it: &GuestRecord| {
            it.observed.as_ref().is_some_and(|observed| steps::blocking_reason(&planner.steps(observed)).is_some())
        };
        let record =
            GuestRecord::of(recorded).filter(|it| is_stuck(it) && !planner.desired.value("cluster").has_unknown());
        let Some(mut record) = record else { return Ok(None) };
        let session = Session::open(&self.clusters, cx, planner.desired).await?;
        let Some((guest, _)) = session.find(self.kind, &record.handle).await? else { return Ok(None) };
        record.observe(&session, &guest, planner.desired).await?;
        Ok(Some(record.object()))
    }
}

#[async_trait]
impl Provider for Guests {
    fn nature(&self) -> ObjectKind {
        ObjectKind::Marked
    }

    fn reads_to_plan(&self) -> bool {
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
        let found = match recorded.and_then(GuestRecord::of) {
            Some(record) => session.find(self.kind, &record.handle).await?.map(|(guest, owner)| (guest, record, owner)),
            None => {
                let found = session.discover(self.kind, vmid(settings), &settings::name_of(settings)).await?;
                found.map(|(guest, handle, owner)| (guest, GuestRecord { handle, ..GuestRecord::default() }, owner))
            }
        };
        let Some((guest, mut record, owner)) = found else { return Ok(Observation::Gone) };
        let observed = record.observe(&session, &guest, settings).await?;
        if record.handle.pending_create.is_none() {
            AddressLookup { session: &session, guest: &guest, observed: &observed, settings }
                .refresh(&mut record)
                .await;
        }
        let steps = GuestPlanner { target: None, ..self.planner(cx, settings, None, &record.handle) }
            .steps(&observed)
            .into_iter();
        let steps = steps.filter(|step| recorded.is_some() || !matches!(step.action, Action::WriteMark));
        let drift = steps.map(|it| Change { path: it.change.path, before: it.change.after, after: it.change.before });
        Ok(Observation::Found { drift: drift.collect(), object: record.object(), owner })
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let Some(prior) = prior else {
            let mut diff = plan::diff_create(self.kind, desired);
            diff.notes.extend(self.preflight(cx, desired).await?);
            if !desired.value("cluster").has_unknown() && !desired.contains_key("vmid") {
                diff.notes.extend(
                    Session::open(&self.clusters, cx, desired).await?.warn_of_unreadable_guest(self.kind).await?,
                );
            }
            return Ok(diff);
        };
        let cluster_change = self.change_of_cluster(cx, desired, prior).await?;
        let handle = GuestHandle::of(prior.object).unwrap_or_default();
        let planner = self.planner(cx, desired, Some(prior), &handle);
        let fresh = self.observe_again_if_blocked(cx, planner, prior.object).await?;
        let prior = Prior { object: fresh.as_ref().unwrap_or(prior.object), ..prior };
        let mut diff = plan::diff_update(planner, prior, cluster_change)?;
        if desired.value("cluster").has_unknown() {
            return Ok(diff);
        }
        let session = Session::open(&self.clusters, cx, desired).await?;
        if diff.effect != Effect::Keep {
            session.cache.changing_vmids.lock().insert(cx.mark.to_owned(), handle.vmid);
        }
        let stays = !matches!(diff.effect, Effect::Replace { .. });
        let Some(observed) = GuestRecord::of(prior.object).and_then(|it| it.observed).filter(|_| stays) else {
            return Ok(diff);
        };
        let addresses = addresses(planner, &observed);
        if desired.value("started").as_bool().unwrap_or(observed.running) {
            session.keep_addresses(&addresses)?;
        }
        if diff.effect == Effect::Write {
            let notes = session.require_addresses(&addresses, false).await;
            diff.notes.extend(session.preflight_steps(planner, &observed, &planner.steps(&observed)).await?);
            diff.notes.extend(notes?);
        }
        Ok(diff)
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let session = &Session::open(&self.clusters, cx, desired).await?;
        // Declared here, so that the guest's memory stays reserved until it has started.
        let placement;
        let (mut guest, record) = match prior.and_then(|prior| GuestRecord::of(prior.object)) {
            Some(record) => (session.require(self.kind, &record.handle).await?, record),
            None => {
                let create_plan = CreatePlan::of(session, self.kind, desired).await?;
                placement = session.place(&create_plan.requirements).await?;
                let (guest, handle) = session
                    .create_guest(create_plan.into_request(session, &placement.node, desired).await?, &placement)
                    .await?;
                cx.log.line(&format!("made {guest} for the node {}", placement.node));
                (guest, GuestRecord { handle, ..GuestRecord::default() })
            }
        };
        if prior.is_some_and(|prior| prior.unverified) {
            session.await_earlier_tasks(&guest.node, Some(guest.vmid), None).await?;
        }
        if let Some(slot) = record.uncopied_disk(&ConfigView::of(self.kind, &guest.config)) {
            let text =
                format!("the clone to {guest} was cut off before {slot} was copied; the next update replaces it");
            return Err(failed(text).into());
        }
        let (handle, mut desired) = (record.handle.clone(), desired.clone());
        if handle.pending_create.is_some() {
            // Two writes, since the new cloud-init drive's volume has the same name as the old one's.
            guest = session.edit(&guest, |guest| Ok(create_defaults::removals(guest, &desired))).await?;
            guest = session.edit(&guest, |guest| create_defaults::cloud_init_drive(guest, &desired)).await?;
            desired = create_defaults::with_defaults(&session.access, self.kind, &guest.config, &desired);
        }
        let planner = self.planner(cx, &desired, prior, &handle);
        // Checked only now, so that a guest with the same address is not deleted for one that could not be created.
        let observed = record.observed.clone().unwrap_or_default().configured_as(&guest);
        session.require_addresses(&addresses(planner, &observed), true).await?;
        Ok(GuestUpdate { session, planner, record, guest }.run().await?.object())
    }

    async fn annotate(&self, cx: &Context<'_>, annotation: &Annotation) -> Result<(), ProviderError> {
        let Annotation { settings, object, mark, text, .. } = annotation;
        let Some(handle) = GuestHandle::of(object) else { return Ok(()) };
        let session = Session::open(&self.clusters, cx, settings).await?;
        if let Some((guest, _)) = session.find(self.kind, &handle).await? {
            session.edit_notes(&guest, |notes| with_applied(notes, mark, text.as_deref())).await?;
        }
        Ok(())
    }

    async fn call(&self, cx: &Context<'_>, call: Call<'_>) -> Result<(), ProviderError> {
        let session = Session::open(&self.clusters, cx, call.settings).await?;
        let guest = session.find_own(self.kind, Some(call.object)).await?;
        let guest = guest.ok_or_else(|| failed(format!("its {} is gone; refresh it", self.kind.noun())))?;
        verbs::call(&session, &guest, call).await
    }

    async fn diff_offline(
        &self,
        cx: &Context<'_>,
        desired: &Map,
        prior: Option<Prior<'_>>,
    ) -> Result<Diff, ProviderError> {
        let Some(prior) = prior else { return Ok(plan::diff_create(self.kind, desired)) };
        // Only the cluster at the new address can say whether it has the guest.
        let cluster_change = new_address(prior.settings, desired).map(|it| Change { after: Value::Unknown, ..it });
        let handle = GuestHandle::of(prior.object).unwrap_or_default();
        plan::diff_update(self.planner(cx, desired, Some(prior), &handle), prior, cluster_change)
    }

    async fn health(&self, cx: &Context<'_>, settings: &Map, object: &Object) -> Result<CheckResult, ProviderError> {
        let handle = GuestHandle::of(object).ok_or_else(|| failed("its record does not say which guest it is"))?;
        let check = async {
            let session = Session::open(&self.clusters, cx, settings).await?;
            Ok(match session.find(self.kind, &handle).await {
                Ok(Some((guest, _))) if session.is_running(&guest).await? => CheckResult::Healthy,
                Ok(Some(_)) if settings.value("started").as_bool() == Some(false) => CheckResult::Skipped,
                Ok(Some((guest, _))) => CheckResult::Unhealthy(format!("{guest} is not running")),
                Ok(None) => CheckResult::Unhealthy(format!("{} {} is gone", self.kind.noun(), handle.vmid)),
                // The cluster answers, so it is the guest's node that does not.
                Err(error) if error.cause == Cause::Unreachable && session.listing().await.is_ok() => {
                    CheckResult::Unhealthy(error.text)
                }
                Err(error) => return Err(error.into()),
            })
        };
        let checked = tokio::time::timeout(HEALTH_TIMEOUT, check).await;
        checked.map_err(|_| failed("its cluster does not answer in time"))?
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
        if recorded.and_then(GuestHandle::of).is_some_and(|it| it.pending_create.is_some())
            && guest.config.flag("protection")
        {
            guest = session.unprotect(&guest).await?;
        }
        Ok(session.destroy(&guest).await?)
    }
}
