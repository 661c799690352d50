//! Finds a guest, and tells whether it is ours. Names and vmids are reused, so neither proves that.

use std::{fmt, sync::Arc};

use futures::StreamExt;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map as JsonMap, Value as Json};
use sha2::{Digest, Sha256};
use wirebay_library::Value;

use super::{
    api::{ApiError, ApiResult, Cause},
    cluster::ListedGuest,
    config::{Config, Kind},
    description::MarkLine,
    session::Session,
};
use crate::{Object, Owner};

pub(super) const PARALLEL_READS: usize = 8;
/// How often an edit is tried, if the configuration changes concurrently or the reply is lost.
const EDIT_TRIES: u32 = 12;

#[derive(Clone)]
pub(super) struct Guest {
    pub kind: Kind,
    pub vmid: u64,
    pub node: String,
    /// Includes pending changes, as if they were applied.
    pub config: Config,
}

impl Guest {
    pub(super) fn path(&self, rest: &str) -> String {
        format!("/nodes/{}/{}/{}{rest}", self.node, self.kind.api_name(), self.vmid)
    }

    pub(super) fn mark_line(&self) -> Option<MarkLine> {
        MarkLine::of(self.config.notes(), self.vmid)
    }

    pub(super) fn name(&self) -> Option<String> {
        self.config.text(self.kind.name_key())
    }

    /// The SMBIOS UUID or else the MAC, which Proxmox generates for each guest and anew for a clone.
    pub(super) fn serial(&self) -> Option<String> {
        self.config.properties("smbios1").get("uuid").map(str::to_owned).or_else(|| self.config.mac())
    }
}

impl fmt::Display for Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.noun(), self.vmid)
    }
}

/// What a record needs to find its guest again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct GuestHandle {
    pub vmid: u64,
    pub machine: String,
    /// Tells our guest with its notes wiped from another guest with the same vmid.
    pub serial: Option<String>,
    /// The guest was adopted, and does not bear our mark yet.
    pub adopted: bool,
    /// Set until the guest has been created and configured.
    #[serde(rename = "making")]
    pub pending_create: Option<PendingCreate>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct PendingCreate {
    /// The node that the request went to.
    pub node: String,
    /// The vmid that the task is filed under, which for a clone may be the source's.
    #[serde(rename = "about")]
    pub task_vmid: Option<u64>,
    pub task: Option<String>,
    /// The node where the guest is to live.
    pub target: String,
    /// The disk slots that a complete clone has. The mark proves nothing here, since an interrupted clone bears it too.
    pub slots: Vec<String>,
}

impl GuestHandle {
    pub(super) fn of(object: &Object) -> Option<GuestHandle> {
        serde_json::from_value(object.private.revealed().shown().get("handle")?.clone()).ok()
    }

    /// The handle and the owner of a guest that was found with no record.
    fn for_unrecorded(guest: &Guest, mark: &str) -> (GuestHandle, Owner) {
        let mark_line = guest.mark_line();
        let owner =
            mark_line.as_ref().map_or(Owner::Bare, |it| if it.mark == mark { Owner::Us } else { Owner::Another });
        // The id is derived, not random, so that a plan and its update agree on it.
        let derived = || hex::encode(&Sha256::digest(format!("{} {:?}", guest.vmid, guest.serial()))[..8]);
        let machine = mark_line.map_or_else(derived, |mark_line| mark_line.machine);
        (
            GuestHandle {
                vmid: guest.vmid,
                machine,
                serial: guest.serial(),
                adopted: owner != Owner::Us,
                pending_create: None,
            },
            owner,
        )
    }

    pub(super) fn mark_line(&self, mark: &str) -> MarkLine {
        MarkLine { mark: mark.to_owned(), vmid: self.vmid, machine: self.machine.clone() }
    }

    /// `None` if the guest is another machine.
    fn owner(&self, guest: &Guest, mark: &str) -> Option<Owner> {
        match guest.mark_line() {
            Some(mark_line) if mark_line.machine != self.machine => None,
            Some(mark_line) => Some(if mark_line.mark == mark { Owner::Us } else { Owner::Another }),
            None => (self.serial == guest.serial() && (self.serial.is_some() || self.adopted)).then_some(Owner::Bare),
        }
    }

    /// An object that holds only this handle.
    pub(super) fn object(&self) -> Object {
        Object { private: Value::from(serde_json::json!({"handle": self})), ..Object::default() }
    }
}

/// Every guest that the token can see.
pub(super) struct Inventory {
    pub guests: Vec<Guest>,
    /// The guests on nodes that do not answer.
    pub unreadable: Vec<ListedGuest>,
}

impl Inventory {
    /// Fails if a guest that could not be read was last known by this name.
    pub(super) fn require_none_unreadable(&self, name: &str) -> ApiResult<()> {
        let Some(ListedGuest { vmid, node, .. }) = self.unreadable.iter().find(|it| it.name.as_deref() == Some(name))
        else {
            return Ok(());
        };
        Err(ApiError::new(Cause::Unreachable, format!("guest {vmid} is named {name}, and its node {node} is offline")))
    }
}

impl Session<'_> {
    async fn load(&self, kind: Kind, vmid: u64, node: &str) -> ApiResult<Guest> {
        let mut guest = Guest { kind, vmid, node: node.to_owned(), config: Config::default() };
        guest.config = Config(self.get(&guest.path("/config")).await?);
        match guest.config.0.is_object() {
            true => Ok(guest),
            false => Err(ApiError::new(Cause::Unanswered, format!("Proxmox gave no configuration for {guest}"))),
        }
    }

    /// Asks `nextid`, which unlike a listing also knows the guests that the token may not see.
    pub(super) async fn is_free(&self, vmid: u64) -> ApiResult<bool> {
        match self.get(&format!("/cluster/nextid?vmid={vmid}")).await {
            Err(error) if error.mentions(&["already exists"]) => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// Whichever guest has this vmid now.
    pub(super) async fn guest(&self, vmid: u64) -> ApiResult<Option<Guest>> {
        let (mut listing, mut tries) = (self.listing().await?, 0);
        loop {
            match listing.guest(vmid) {
                Some(listed) => {
                    listing.require_reachable(&listed.node)?;
                    match self.load(listed.kind, vmid, &listed.node).await {
                        // Proxmox gives the same error for a guest that has moved to another node.
                        Err(error) if error.is_missing() && tries < 3 => {}
                        loaded => return loaded.map(Some),
                    }
                }
                None if self.is_free(vmid).await? => return Ok(None),
                None if tries > 0 => {
                    let token = &self.access.token_id;
                    let text = format!("guest {vmid} exists, but the token {token} may not see it: it lacks VM.Audit");
                    return Err(ApiError::new(Cause::Denied, text));
                }
                None => {}
            }
            (listing, tries) = (self.cluster.list().await?, tries + 1);
        }
    }

    /// Finds the recorded guest, after waiting for an interrupted create to end.
    pub(super) async fn find(&self, kind: Kind, handle: &GuestHandle) -> ApiResult<Option<(Guest, Owner)>> {
        let mut wait = self.wait();
        if let Some(pending_create) = &handle.pending_create {
            self.await_earlier_tasks(&pending_create.node, pending_create.task_vmid, pending_create.task.as_deref())
                .await?;
        }
        loop {
            let Some(guest) = self.guest(handle.vmid).await?.filter(|guest| guest.kind == kind) else {
                return Ok(None);
            };
            let owner = handle.owner(&guest, self.cx.mark);
            // A guest that is being created gets its notes late.
            let may_be_ours = handle.pending_create.is_some() && (owner.is_some() || guest.mark_line().is_none());
            match guest.config.text("lock").filter(|_| may_be_ours) {
                Some(lock) => wait.pause(&locked(&guest, &lock)).await?,
                None => return Ok(owner.map(|owner| (guest, owner))),
            }
        }
    }

    /// As [`Session::find`], but fails if the guest has gone.
    pub(super) async fn require(&self, kind: Kind, handle: &GuestHandle) -> ApiResult<Guest> {
        let gone = || ApiError::refused(format!("{} {} has gone meanwhile; update again", kind.noun(), handle.vmid));
        Ok(self.find(kind, handle).await?.ok_or_else(gone)?.0)
    }

    /// The recorded guest, if it is ours to delete.
    pub(super) async fn find_own(&self, kind: Kind, recorded: Option<&Object>) -> ApiResult<Option<Guest>> {
        let Some(handle) = recorded.and_then(GuestHandle::of) else { return Ok(None) };
        let found = self.find(kind, &handle).await?;
        Ok(found.filter(|(_, owner)| *owner != Owner::Another || handle.adopted).map(|(guest, _)| guest))
    }

    /// Reads the same machine again, on whichever node it is now, and waits until it is unlocked.
    pub(super) async fn reload(&self, guest: &Guest) -> ApiResult<Guest> {
        let mut wait = self.wait();
        loop {
            let now = match self.load(guest.kind, guest.vmid, &guest.node).await {
                Err(error) if error.is_missing() => self.guest(guest.vmid).await?,
                loaded => Some(loaded?),
            };
            let is_same = |now: &Guest| match guest.mark_line().zip(now.mark_line()) {
                Some((before, after)) => before.machine == after.machine,
                None => now.kind == guest.kind && now.serial() == guest.serial(),
            };
            let now = now.filter(is_same).ok_or_else(|| ApiError::refused(format!("{guest} has gone meanwhile")))?;
            match now.config.text("lock") {
                Some(lock) => wait.pause(&locked(&now, &lock)).await?,
                None => return Ok(now),
            }
        }
    }

    /// Reads every guest's configuration, bypassing the cache.
    pub(super) async fn read_inventory(&self) -> ApiResult<Arc<Inventory>> {
        let listing = &self.listing().await?;
        let reads = listing.guests.clone().into_iter().map(|listed| async move {
            let loaded = match listing.require_reachable(&listed.node) {
                Ok(()) => self.load(listed.kind, listed.vmid, &listed.node).await,
                Err(offline) => Err(offline),
            };
            match loaded {
                Err(error) if error.is_missing() => (self.guest(listed.vmid).await, listed),
                loaded => (loaded.map(Some), listed),
            }
        });
        let mut inventory = Inventory { guests: Vec::new(), unreadable: Vec::new() };
        for (loaded, listed) in futures::stream::iter(reads).buffered(PARALLEL_READS).collect::<Vec<_>>().await {
            match loaded {
                Ok(guest) => inventory.guests.extend(guest),
                Err(error) if error.cause == Cause::Unreachable => inventory.unreadable.push(listed),
                Err(error) => return Err(error),
            }
        }
        Ok(Arc::new(inventory))
    }

    /// The inventory as this run first read it. Read a guest from it again before acting on that guest.
    pub(super) async fn inventory(&self) -> ApiResult<Arc<Inventory>> {
        self.cache.inventory.get_or_init(|| self.read_inventory()).await.clone()
    }

    /// Warns before a create if the guest may already exist on an offline node. With `recover`, that is an error.
    pub(super) async fn warn_of_unreadable_guest(&self, kind: Kind) -> ApiResult<Option<String>> {
        let inventory = self.inventory().await?;
        let is_found = inventory.guests.iter().any(|it| it.mark_line().is_some_and(|it| it.mark == self.cx.mark));
        let nameless = inventory.unreadable.iter().find(|it| it.kind == kind && it.name.is_none());
        let Some(ListedGuest { vmid, node, .. }) = nameless.filter(|_| !is_found) else { return Ok(None) };
        let doubt = format!("{} {vmid} cannot be read, since its node {node} is offline", kind.noun());
        match self.cx.recover {
            true => Err(ApiError::new(Cause::Unreachable, format!("{doubt}, and it may be the one to recover"))),
            false => Ok(Some(format!("{doubt}: if it is this one and its record was lost, a second one is made"))),
        }
    }

    /// Looks for the guest of a resource that has no record: the one at `vmid`, or else the one that bears its mark.
    pub(super) async fn discover(
        &self,
        kind: Kind,
        vmid: Option<u64>,
        name: &str,
    ) -> ApiResult<Option<(Guest, GuestHandle, Owner)>> {
        let mark = self.cx.mark;
        let namesakes: Vec<_> = self.cx.records.namesakes().iter().filter_map(GuestHandle::of).collect();
        let is_namesake =
            |guest: &Guest| namesakes.iter().any(|it| it.vmid == guest.vmid && it.owner(guest, mark).is_some());
        let is_ours =
            |it: &Guest| it.kind == kind && it.mark_line().is_some_and(|it| it.mark == mark) && !is_namesake(it);
        let mut found = Vec::new();
        if let Some(vmid) = vmid {
            found.extend(self.guest(vmid).await?);
        } else {
            let inventory = self.inventory().await?;
            for guest in &inventory.guests {
                if is_ours(guest) {
                    found.extend(self.guest(guest.vmid).await?.filter(is_ours));
                }
            }
            if found.is_empty() && namesakes.is_empty() {
                inventory.require_none_unreadable(name)?;
            }
        }
        match &found[..] {
            [] => Ok(None),
            [guest] if guest.kind != kind || guest.config.flag("template") || is_namesake(guest) => {
                let what = if guest.config.flag("template") { "template" } else { guest.kind.noun() };
                Err(ApiError::refused(format!("the vmid {} is taken by a {what}; choose another", guest.vmid)))
            }
            [guest] => {
                let (handle, owner) = GuestHandle::for_unrecorded(guest, mark);
                Ok(Some((guest.clone(), handle, owner)))
            }
            [one, other, ..] => {
                Err(ApiError::refused(format!("{one} and {other} both bear its mark; take it out of the notes of one")))
            }
        }
    }

    /// Changes the configuration by compare-and-set, and returns the guest as it is afterwards. `change` gives the
    /// parameters to write, which are empty if nothing needs to change.
    pub(super) async fn edit(
        &self,
        guest: &Guest,
        change: impl Fn(&Guest) -> ApiResult<JsonMap<String, Json>> + Sync,
    ) -> ApiResult<Guest> {
        let (mut wait, mut tries) = (self.wait(), 0);
        loop {
            let guest = self.reload(guest).await?;
            let mut body = change(&guest)?;
            if body.is_empty() {
                return Ok(guest);
            }
            // Allocating a disk can outlast a request, and only a VM's POST runs as a task.
            let is_slow = guest.kind == Kind::Qemu && !Config(body.clone().into()).drives().is_empty();
            let method = if is_slow { Method::POST } else { Method::PUT };
            body.insert("digest".to_owned(), guest.config.0["digest"].clone());
            tries += 1;
            match self.run_task(&format!("the change to {guest}"), method, &guest.path("/config"), &body.into()).await {
                Ok(()) => return self.reload(&guest).await,
                Err(error) if tries < EDIT_TRIES && (error.is_in_doubt() || error.mentions(&["by other user"])) => {
                    wait.pause(&format!("another try at the change to {guest}")).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Rewrites the notes by compare-and-set, so that concurrent edits are kept.
    pub(super) async fn edit_notes(&self, guest: &Guest, change: impl Fn(&str) -> String + Sync) -> ApiResult<Guest> {
        self.edit(guest, |guest| {
            let (old, new) = (guest.config.notes(), change(guest.config.notes()));
            Ok((new.trim_end() != old.trim_end()).then(|| ("description".to_owned(), new.into())).into_iter().collect())
        })
        .await
    }
}

fn locked(guest: &Guest, lock: &str) -> String {
    let tool = if guest.kind == Kind::Qemu { "qm" } else { "pct" };
    format!("the lock `{lock}` on {guest} (if its task has died, `{tool} unlock {}` clears it)", guest.vmid)
}
