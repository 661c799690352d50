//! Carrying out a guest's steps, and no reboot that was not planned.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value as Json, json};
use tokio::sync::OwnedMutexGuard;
use wirebay_library::Value;

use super::{
    address::Search,
    fields::Edit,
    fittings::allocation,
    plan::{calls_for_snapshot, unsettles_address},
    record::{Record, Seen},
    settings::is_blank,
    steps::{Act, Step, Wish, destination, obstacle, reboots},
};
use crate::{
    Impact,
    drivers::{
        common::settings::Settings,
        proxmox::{
            api::{Fault, Outcome},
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

pub(super) struct Update<'a> {
    pub session: &'a Session<'a>,
    pub wish: Wish<'a>,
    pub record: Record,
    pub guest: Guest,
}

fn paths(steps: &[Step], filter: impl Fn(&Step) -> bool) -> String {
    steps.iter().filter(|it| filter(it)).map(|it| format!("`{}`", it.change.path)).collect::<Vec<_>>().join(", ")
}

impl Update<'_> {
    pub(super) async fn run(mut self) -> Outcome<Record> {
        let (session, wish) = (self.session, self.wish);
        let interrupts = |step: &Step| step.impact == Impact::Reboot;
        let planned = self.record.seen.as_ref().map(|seen| wish.steps(seen)).unwrap_or_default();
        let seen = self.observe().await?;
        let steps = wish.steps(&seen);
        if let Some(why) = obstacle(&steps) {
            return Err(Fault::refused(why));
        }
        if steps.iter().any(interrupts) && !planned.iter().any(interrupts) {
            let (guest, what) = (&self.guest, paths(&steps, interrupts));
            return Err(Fault::refused(format!(
                "{guest} has changed meanwhile, and {what} would reboot it; plan again"
            )));
        }
        let borrowed = self.borrow_disks(&steps).await?;
        self.carry_out(seen, &steps).await?;
        drop(borrowed);
        let seen = self.observe().await?;
        let left = paths(&wish.steps(&seen), |step| step.impact != Impact::Recorded);
        if !left.is_empty() {
            return Err(Fault::refused(format!(
                "Proxmox has not put {left} into effect on {}; the next plan shows what that takes",
                self.guest
            )));
        }
        self.record.handle.adopted = false;
        let search = Search { session, guest: &self.guest, seen: &seen, settings: wish.desired };
        let is_open = self.record.address.is_none() || unsettles_address(&steps);
        if is_open && !is_blank(wish.kind, wish.desired) {
            session.cx.records.checkpoint(self.record.object()).await?;
            search.wait(&mut self.record).await?;
        } else {
            search.follow(&mut self.record).await;
        }
        Ok(self.record)
    }

    async fn observe(&mut self) -> Outcome<Seen> {
        self.guest = self.session.reload(&self.guest).await?;
        self.record.observe(self.session, &self.guest, self.wish.desired).await
    }

    fn data_disk(&self, volume: &str) -> Value {
        let mut disks = self.wish.desired.value("dataDisks").children();
        disks.find(|disk| part(disk, "volume").as_str() == Some(volume)).cloned().unwrap_or_default()
    }

    async fn borrow_disks(&self, steps: &[Step]) -> Outcome<Vec<OwnedMutexGuard<()>>> {
        let volumes = steps.iter().filter_map(|it| if let Act::Attach(volume) = &it.act { Some(volume) } else { None });
        // In one order, so that two VMs cannot wait for each other.
        let (volumes, mut held): (BTreeSet<_>, _) = (volumes.collect(), Vec::new());
        for volume in volumes {
            held.push(self.session.borrow(&self.guest, volume, &self.data_disk(volume)).await?);
        }
        Ok(held)
    }

    /// The boot is counted first, so that a run that is cut off still leaves a wait for SSH owing.
    async fn boot(&mut self, verb: &str, body: Json) -> Outcome<()> {
        self.session.eject_missing(&self.guest).await?;
        self.record.boots += 1;
        self.session.cx.records.checkpoint(self.record.object()).await?;
        self.session.power(&self.guest, verb, body).await
    }

    /// For a guest that was stopped for a move that then failed. Returns the fault, with what became of the guest.
    async fn start_again(&mut self, fault: Fault) -> Fault {
        let started = async {
            self.observe().await?;
            self.boot("start", json!({})).await
        };
        let outcome = match started.await {
            Ok(()) => format!("it was started again on {}", self.guest.node),
            Err(other) => format!("it is stopped, and did not start again: {}", other.text),
        };
        Fault { text: format!("{}; {outcome}", fault.text), ..fault }
    }

    async fn carry_out(&mut self, mut seen: Seen, steps: &[Step]) -> Outcome<()> {
        let session = self.session;
        let has = |wanted: fn(&Act) -> bool| steps.iter().any(|step| wanted(&step.act));
        let (destination, was_running) = (destination(steps), seen.running);
        let runs = (seen.running || has(|act| matches!(act, Act::Start))) && !has(|act| matches!(act, Act::Stop));
        // A container cannot move while it runs, and that one stop serves its other changes too.
        if seen.running && (!runs || destination.is_some() && self.guest.kind == Kind::Lxc) {
            session.power(&self.guest, "shutdown", json!({"timeout": session.grace()})).await?;
            seen = self.observe().await?;
        }
        let prepared = async {
            if let Some(node) = destination {
                self.migrate(node, seen.running).await?;
            }
            // Not before the move, which a snapshot on a local disk would block.
            if calls_for_snapshot(self.wish, steps) {
                self.snapshot(&paths(steps, |step| step.impact != Impact::Recorded)).await?;
            }
            Outcome::Ok(())
        };
        match prepared.await {
            Err(fault) if was_running && runs && !seen.running => return Err(self.start_again(fault).await),
            prepared => prepared?,
        }
        let must_reboot = seen.running && reboots(steps);
        if must_reboot {
            for step in steps {
                if let (Act::Set(field, _), Impact::Reboot) = (&step.act, step.impact)
                    && (field.is_cloud_init() || field.kind == Kind::Lxc && field.is_network())
                {
                    self.record.booted.insert(field.name.clone(), seen.now().field(&field.name).clone());
                }
            }
            session.cx.records.checkpoint(self.record.object()).await?;
        }
        // A pending change to a disk's options holds its size too, and would bring the old figure back.
        if has(|act| matches!(act, Act::Set(field, _) if field.is_disk_option())) {
            self.grow(steps).await?;
        }
        self.configure(&seen, steps, must_reboot).await?;
        self.grow(steps).await?;
        for step in steps {
            if let Act::Join(pool) = &step.act {
                let body = json!({"poolid": pool, "vms": self.guest.vmid.to_string(), "allow-move": 1});
                session.perform(&format!("the move of {} to {pool}", self.guest), Method::PUT, "/pools", &body).await?;
            }
        }
        if self.record.handle.making.take().is_some() {
            session.cx.records.checkpoint(self.record.object()).await?;
        }
        if must_reboot {
            self.boot("reboot", json!({"timeout": session.grace()})).await?;
            self.record.booted.clear();
            session.cx.records.checkpoint(self.record.object()).await?;
        } else if runs && !seen.running {
            self.boot("start", json!({})).await?;
        }
        Ok(())
    }

    async fn configure(&mut self, seen: &Seen, steps: &[Step], will_reboot: bool) -> Outcome<()> {
        let allocates = steps.iter().any(|step| matches!(step.act, Act::Allocate(_)));
        let storages = if allocates { self.session.storages(&self.guest.node).await? } else { Vec::new() };
        let edited = self.session.edit(&self.guest, |guest| {
            let mut edit = Edit::new(guest.kind, &guest.config);
            for step in self.wish.steps(&seen.configured_as(guest)) {
                self.write(&mut edit, guest, &step.act, &storages)?;
            }
            Ok(edit.parameters())
        });
        match edited.await {
            // Left pending, a bridge that is not there would fail the guest's next start.
            Err(fault) if fault.says(&["hotplug problem"]) && fault.says(&["does not exist"]) => {
                let cards = (0..=9).map(|number| format!("net{number}")).filter(|it| fault.says(&[&format!("{it}: ")]));
                let revert = json!({"revert": cards.collect::<Vec<_>>().join(",")});
                if revert["revert"] != "" {
                    self.session.send(Method::PUT, &self.guest.path("/config"), &revert).await?;
                }
                return Err(fault);
            }
            // The change is pending then, and the reboot applies it.
            Err(fault) if will_reboot && fault.says(&["hotplug problem"]) => {}
            edited => self.guest = edited?,
        }
        Ok(())
    }

    fn write(&self, edit: &mut Edit<'_>, guest: &Guest, act: &Act, storages: &[Storage]) -> Outcome<()> {
        match act {
            Act::Set(field, value) => field.write(edit, value),
            Act::Allocate(slot) => edit.set(slot, allocation(guest, slot, self.wish.desired, storages)?.into()),
            Act::Mount(slot, path) => {
                let mut mount = edit.properties(slot);
                mount.set("mp", Some(path.clone()));
                edit.set(slot, mount.to_string().into());
            }
            Act::Attach(volume) => {
                let slot = (10..=30).map(|number| format!("scsi{number}")).find(|slot| edit.is_free(slot));
                let slot = slot.ok_or_else(|| Fault::refused(format!("{guest} has no free slot for {volume}")))?;
                let disk = self.data_disk(volume);
                let (holder, wwn) =
                    (part(&disk, "vmid").as_i64(), wwn(part(&disk, "machine").as_str().unwrap_or_default()));
                edit.set(&slot, format!("{volume},serial=wirebay-{},wwn={wwn}", holder.unwrap_or_default()).into());
            }
            Act::Detach(slot) => edit.set(slot, Json::Null),
            Act::Remove(slot) => {
                let address = slot.strip_prefix("net").map(|number| format!("ipconfig{number}"));
                address.iter().filter(|key| guest.config.text(key).is_some()).for_each(|key| edit.set(key, Json::Null));
                edit.set(slot, Json::Null);
            }
            Act::Mark => {
                let notes = self.record.handle.stamp(self.wish.mark).onto(guest.config.notes());
                edit.set("description", notes.into());
            }
            Act::Grow(..)
            | Act::Join(_)
            | Act::Migrate(_)
            | Act::Start
            | Act::Stop
            | Act::Nothing
            | Act::Impossible(_) => {}
        }
        Ok(())
    }

    async fn grow(&self, steps: &[Step]) -> Outcome<()> {
        for step in steps {
            if let Act::Grow(slot, size) = &step.act {
                self.session.grow(&self.guest, slot, *size).await?;
            }
        }
        Ok(())
    }

    async fn migrate(&mut self, node: &str, running: bool) -> Outcome<()> {
        let session = self.session;
        let _turn = session.heavy_turn().await?;
        let guest = session.reload(&self.guest).await?;
        let what = format!("the migration of {guest} to {node}");
        session.cx.log.line(&format!("migration of {guest} from {} to {node}", guest.node));
        let body =
            if running { json!({"target": node, "online": 1, "with-local-disks": 1}) } else { json!({"target": node}) };
        session.perform(&what, Method::POST, &guest.path("/migrate"), &body).await?;
        let mut wait = session.wait();
        loop {
            self.guest = session.reload(&guest).await?;
            if self.guest.node == node {
                return Ok(());
            }
            wait.pause(&what).await?;
        }
    }

    async fn snapshot(&self, changes: &str) -> Outcome<()> {
        let (session, guest, path) = (self.session, &self.guest, self.guest.path("/snapshot"));
        let name = format!("{SNAPSHOT_PREFIX}{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f"));
        let body = json!({"snapname": name, "description": format!("Before Wirebay changed {changes}")});
        session.perform(&format!("the snapshot of {guest}"), Method::POST, &path, &body).await?;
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
            session.perform(&what, Method::DELETE, &format!("{path}/{old}"), &Json::Null).await?;
        }
        Ok(())
    }
}
