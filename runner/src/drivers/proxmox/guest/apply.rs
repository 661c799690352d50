//! Applies a guest's steps, and refuses a reboot that the plan did not show.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value as Json, json};
use tokio::sync::OwnedMutexGuard;
use wirebay_library::Value;

use super::{
    address::AddressLookup,
    create_defaults::allocation,
    fields::ConfigEdit,
    plan::{may_change_address, needs_snapshot},
    record::{GuestRecord, Observed},
    settings::is_blank,
    steps::{Action, GuestPlanner, Step, blocking_reason, destination, reboots},
};
use crate::{
    Impact,
    drivers::{
        common::settings::Settings,
        proxmox::{
            api::{ApiError, ApiResult},
            config::{Kind, items, number},
            disk::wwn,
            find::Guest,
            part,
            session::Session,
            storage::Storage,
        },
    },
};

const SNAPSHOT_PREFIX: &str = "wirebay-";
const SNAPSHOTS_KEPT: usize = 3;

pub(super) struct GuestUpdate<'a> {
    pub session: &'a Session<'a>,
    pub planner: GuestPlanner<'a>,
    pub record: GuestRecord,
    pub guest: Guest,
}

fn paths(steps: &[Step], filter: impl Fn(&Step) -> bool) -> String {
    steps.iter().filter(|it| filter(it)).map(|it| format!("`{}`", it.change.path)).collect::<Vec<_>>().join(", ")
}

impl GuestUpdate<'_> {
    pub(super) async fn run(mut self) -> ApiResult<GuestRecord> {
        let (session, planner) = (self.session, self.planner);
        let interrupts = |step: &Step| step.impact == Impact::Reboot;
        let planned = self.record.observed.as_ref().map(|observed| planner.steps(observed)).unwrap_or_default();
        let observed = self.observe().await?;
        let steps = planner.steps(&observed);
        if let Some(why) = blocking_reason(&steps) {
            return Err(ApiError::refused(why));
        }
        if steps.iter().any(interrupts) && !planned.iter().any(interrupts) {
            let (guest, what) = (&self.guest, paths(&steps, interrupts));
            return Err(ApiError::refused(format!(
                "{guest} has changed meanwhile, and {what} would reboot it; plan again"
            )));
        }
        let reserved = self.reserve_data_disks(&steps).await?;
        self.apply_steps(observed, &steps).await?;
        drop(reserved);
        let observed = self.observe().await?;
        let left = paths(&planner.steps(&observed), |step| step.impact != Impact::Recorded);
        if !left.is_empty() {
            return Err(ApiError::refused(format!(
                "Proxmox has not put {left} into effect on {}; the next plan shows what that takes",
                self.guest
            )));
        }
        self.record.handle.adopted = false;
        let lookup = AddressLookup { session, guest: &self.guest, observed: &observed, settings: planner.desired };
        let is_open = self.record.address.is_none() || may_change_address(&steps);
        if is_open && !is_blank(planner.kind, planner.desired) {
            session.cx.records.checkpoint(self.record.object()).await?;
            lookup.wait(&mut self.record).await?;
        } else {
            lookup.refresh(&mut self.record).await;
        }
        Ok(self.record)
    }

    async fn observe(&mut self) -> ApiResult<Observed> {
        self.guest = self.session.reload(&self.guest).await?;
        self.record.observe(self.session, &self.guest, self.planner.desired).await
    }

    fn data_disk(&self, volume: &str) -> Value {
        let mut disks = self.planner.desired.value("dataDisks").children();
        disks.find(|disk| part(disk, "volume").as_str() == Some(volume)).cloned().unwrap_or_default()
    }

    async fn reserve_data_disks(&self, steps: &[Step]) -> ApiResult<Vec<OwnedMutexGuard<()>>> {
        let volumes =
            steps.iter().filter_map(|it| if let Action::Attach(volume) = &it.action { Some(volume) } else { None });
        // Locked in sorted order, so that two VMs cannot deadlock.
        let (volumes, mut held): (BTreeSet<_>, _) = (volumes.collect(), Vec::new());
        for volume in volumes {
            held.push(self.session.reserve_volume(&self.guest, volume, &self.data_disk(volume)).await?);
        }
        Ok(held)
    }

    /// Checkpoints the boot count first, so that an interrupted run still leads to a new wait for SSH.
    async fn boot(&mut self, verb: &str, body: Json) -> ApiResult<()> {
        self.session.eject_missing(&self.guest).await?;
        self.record.boots += 1;
        self.session.cx.records.checkpoint(self.record.object()).await?;
        self.session.power(&self.guest, verb, body).await
    }

    /// Restarts a guest that was stopped for a migration that failed. Returns the error, with what became of the guest.
    async fn start_again(&mut self, error: ApiError) -> ApiError {
        let started = async {
            self.observe().await?;
            self.boot("start", json!({})).await
        };
        let result = match started.await {
            Ok(()) => format!("it was started again on {}", self.guest.node),
            Err(other) => format!("it is stopped, and did not start again: {}", other.text),
        };
        ApiError { text: format!("{}; {result}", error.text), ..error }
    }

    async fn apply_steps(&mut self, mut observed: Observed, steps: &[Step]) -> ApiResult<()> {
        let session = self.session;
        let has = |wanted: fn(&Action) -> bool| steps.iter().any(|step| wanted(&step.action));
        let (destination, was_running) = (destination(steps), observed.running);
        let runs = (observed.running || has(|action| matches!(action, Action::Start)))
            && !has(|action| matches!(action, Action::Stop));
        // A container cannot move while it runs, and that one stop serves its other changes too.
        if observed.running && (!runs || destination.is_some() && self.guest.kind == Kind::Lxc) {
            session.power(&self.guest, "shutdown", json!({"timeout": session.shutdown_timeout()})).await?;
            observed = self.observe().await?;
        }
        let prepared = async {
            if let Some(node) = destination {
                self.migrate(node, observed.running).await?;
            }
            // Snapshot after the migration, which a snapshot on a local disk would block.
            if needs_snapshot(self.planner, steps) {
                self.snapshot(&paths(steps, |step| step.impact != Impact::Recorded)).await?;
            }
            ApiResult::Ok(())
        };
        match prepared.await {
            Err(error) if was_running && runs && !observed.running => return Err(self.start_again(error).await),
            prepared => prepared?,
        }
        let must_reboot = observed.running && reboots(steps);
        if must_reboot {
            for step in steps {
                if let (Action::Set(field, _), Impact::Reboot) = (&step.action, step.impact)
                    && (field.is_cloud_init() || field.kind == Kind::Lxc && field.is_network())
                {
                    self.record.booted.insert(field.name.clone(), observed.effective().field(&field.name).clone());
                }
            }
            session.cx.records.checkpoint(self.record.object()).await?;
        }
        // Grow first: a pending change to a disk's options includes its size, and would restore the old one.
        if has(|action| matches!(action, Action::Set(field, _) if field.is_disk_option())) {
            self.grow(steps).await?;
        }
        self.configure(&observed, steps, must_reboot).await?;
        self.grow(steps).await?;
        for step in steps {
            if let Action::JoinPool(pool) = &step.action {
                let body = json!({"poolid": pool, "vms": self.guest.vmid.to_string(), "allow-move": 1});
                session
                    .run_task(&format!("the move of {} to {pool}", self.guest), Method::PUT, "/pools", &body)
                    .await?;
            }
        }
        if self.record.handle.pending_create.take().is_some() {
            session.cx.records.checkpoint(self.record.object()).await?;
        }
        if must_reboot {
            self.boot("reboot", json!({"timeout": session.shutdown_timeout()})).await?;
            self.record.booted.clear();
            session.cx.records.checkpoint(self.record.object()).await?;
        } else if runs && !observed.running {
            self.boot("start", json!({})).await?;
        }
        Ok(())
    }

    async fn configure(&mut self, observed: &Observed, steps: &[Step], will_reboot: bool) -> ApiResult<()> {
        let allocates = steps.iter().any(|step| matches!(step.action, Action::Allocate(_)));
        let storages = if allocates { self.session.storages(&self.guest.node).await? } else { Vec::new() };
        let edited = self.session.edit(&self.guest, |guest| {
            let mut edit = ConfigEdit::new(guest.kind, &guest.config);
            for step in self.planner.steps(&observed.configured_as(guest)) {
                self.write(&mut edit, guest, &step.action, &storages)?;
            }
            Ok(edit.parameters())
        });
        match edited.await {
            // Revert the change: left pending, a missing bridge would fail the guest's next start.
            Err(error) if error.mentions(&["hotplug problem"]) && error.mentions(&["does not exist"]) => {
                let cards =
                    (0..=9).map(|number| format!("net{number}")).filter(|it| error.mentions(&[&format!("{it}: ")]));
                let revert = json!({"revert": cards.collect::<Vec<_>>().join(",")});
                if revert["revert"] != "" {
                    self.session.send(Method::PUT, &self.guest.path("/config"), &revert).await?;
                }
                return Err(error);
            }
            // The change is pending then, and the reboot applies it.
            Err(error) if will_reboot && error.mentions(&["hotplug problem"]) => {}
            edited => self.guest = edited?,
        }
        Ok(())
    }

    fn write(&self, edit: &mut ConfigEdit<'_>, guest: &Guest, action: &Action, storages: &[Storage]) -> ApiResult<()> {
        match action {
            Action::Set(field, value) => field.write(edit, value),
            Action::Allocate(slot) => edit.set(slot, allocation(guest, slot, self.planner.desired, storages)?.into()),
            Action::Mount(slot, path) => {
                let mut mount = edit.properties(slot);
                mount.set("mp", Some(path.clone()));
                edit.set(slot, mount.to_string().into());
            }
            Action::Attach(volume) => {
                let slot = (10..=30).map(|number| format!("scsi{number}")).find(|slot| edit.is_free(slot));
                let slot = slot.ok_or_else(|| ApiError::refused(format!("{guest} has no free slot for {volume}")))?;
                let disk = self.data_disk(volume);
                let (holder, wwn) =
                    (part(&disk, "vmid").as_i64(), wwn(part(&disk, "machine").as_str().unwrap_or_default()));
                edit.set(&slot, format!("{volume},serial=wirebay-{},wwn={wwn}", holder.unwrap_or_default()).into());
            }
            Action::Detach(slot) => edit.set(slot, Json::Null),
            Action::Remove(slot) => {
                let address = slot.strip_prefix("net").map(|number| format!("ipconfig{number}"));
                address.iter().filter(|key| guest.config.text(key).is_some()).for_each(|key| edit.set(key, Json::Null));
                edit.set(slot, Json::Null);
            }
            Action::WriteMark => {
                let notes = self.record.handle.mark_line(self.planner.mark).write_into(guest.config.notes());
                edit.set("description", notes.into());
            }
            Action::Grow(..)
            | Action::JoinPool(_)
            | Action::Migrate(_)
            | Action::Start
            | Action::Stop
            | Action::Nothing
            | Action::Impossible(_) => {}
        }
        Ok(())
    }

    async fn grow(&self, steps: &[Step]) -> ApiResult<()> {
        for step in steps {
            if let Action::Grow(slot, size) = &step.action {
                self.session.grow(&self.guest, slot, *size).await?;
            }
        }
        Ok(())
    }

    async fn migrate(&mut self, node: &str, running: bool) -> ApiResult<()> {
        let session = self.session;
        let _permit = session.heavy_task_permit().await?;
        let guest = session.reload(&self.guest).await?;
        let what = format!("the migration of {guest} to {node}");
        session.cx.log.line(&format!("migration of {guest} from {} to {node}", guest.node));
        let body =
            if running { json!({"target": node, "online": 1, "with-local-disks": 1}) } else { json!({"target": node}) };
        session.run_task(&what, Method::POST, &guest.path("/migrate"), &body).await?;
        let mut wait = session.wait();
        loop {
            self.guest = session.reload(&guest).await?;
            if self.guest.node == node {
                return Ok(());
            }
            wait.pause(&what).await?;
        }
    }

    async fn snapshot(&self, changes: &str) -> ApiResult<()> {
        let (session, guest, path) = (self.session, &self.guest, self.guest.path("/snapshot"));
        let name = format!("{SNAPSHOT_PREFIX}{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f"));
        let body = json!({"snapname": name, "description": format!("Before Wirebay changed {changes}")});
        session.run_task(&format!("the snapshot of {guest}"), Method::POST, &path, &body).await?;
        session.cx.log.line(&format!("took the snapshot {name}"));
        let all = session.get(&path).await?;
        let dated = items(&all).iter().filter_map(|it| Some((number(&it["snaptime"])?, it["name"].as_str()?)));
        let is_ours = |name: &str| {
            name.strip_prefix(SNAPSHOT_PREFIX)
                .is_some_and(|it| it.len() == 19 && it.split('-').all(|it| it.parse::<u32>().is_ok()))
        };
        let mut ours: Vec<_> = dated.filter(|(_, name)| is_ours(name)).collect();
        ours.sort_unstable();
        ours.truncate(ours.len().saturating_sub(SNAPSHOTS_KEPT));
        for (_, old) in ours {
            let what = format!("the delete of the snapshot {old}");
            session.run_task(&what, Method::DELETE, &format!("{path}/{old}"), &Json::Null).await?;
        }
        Ok(())
    }
}
