//! Finding a guest, and telling whether it is ours. Neither its name nor its vmid can say.

use std::{fmt, sync::Arc};

use futures::StreamExt;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map as JsonMap, Value as Json};
use sha2::{Digest, Sha256};
use wirebay_library::Value;

use super::{
    api::{Cause, Fault, Outcome},
    cluster::Listed,
    config::{Config, Kind},
    notes::Stamp,
    session::Session,
};
use crate::{Object, Owner};

pub(super) const PARALLEL_READS: usize = 8;
/// How often a change is worked out again because the configuration moved under it, or the reply was lost.
const EDIT_TRIES: u32 = 12;

#[derive(Clone)]
pub(super) struct Guest {
    pub kind: Kind,
    pub vmid: u64,
    pub node: String,
    /// With pending changes as if they were applied.
    pub config: Config,
}

impl Guest {
    pub(super) fn path(&self, rest: &str) -> String {
        format!("/nodes/{}/{}/{}{rest}", self.node, self.kind.word(), self.vmid)
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        Stamp::of(self.config.notes(), self.vmid)
    }

    pub(super) fn name(&self) -> Option<String> {
        self.config.text(self.kind.name_key())
    }

    /// What Proxmox drew at random for this guest, and draws anew for a clone.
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
pub(super) struct Handle {
    pub vmid: u64,
    pub machine: String,
    /// Tells our guest with its notes wiped from a stranger with its vmid.
    pub serial: Option<String>,
    /// It was adopted, and does not bear our mark yet.
    pub adopted: bool,
    /// Until it has been made and configured.
    pub making: Option<Making>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Making {
    /// Where the request went.
    pub node: String,
    /// The vmid that its task is filed under, which for a clone may be the source's.
    pub about: Option<u64>,
    pub task: Option<String>,
    /// Where the guest is to live.
    pub target: String,
    /// The disks that a clone must come out with. One that was cut off bears our mark all the same.
    pub slots: Vec<String>,
}

impl Handle {
    pub(super) fn of(object: &Object) -> Option<Handle> {
        serde_json::from_value(object.private.revealed().shown().get("handle")?.clone()).ok()
    }

    /// For a guest that was found with no record.
    fn taking(guest: &Guest, mark: &str) -> (Handle, Owner) {
        let stamp = guest.stamp();
        let owner = stamp.as_ref().map_or(Owner::Bare, |it| if it.mark == mark { Owner::Us } else { Owner::Another });
        // A plan and its update must come to the same id.
        let derived = || hex::encode(&Sha256::digest(format!("{} {:?}", guest.vmid, guest.serial()))[..8]);
        let machine = stamp.map_or_else(derived, |stamp| stamp.machine);
        (Handle { vmid: guest.vmid, machine, serial: guest.serial(), adopted: owner != Owner::Us, making: None }, owner)
    }

    pub(super) fn stamp(&self, mark: &str) -> Stamp {
        Stamp { mark: mark.to_owned(), vmid: self.vmid, machine: self.machine.clone() }
    }

    /// `None` if the guest is another machine.
    fn owner(&self, guest: &Guest, mark: &str) -> Option<Owner> {
        match guest.stamp() {
            Some(stamp) if stamp.machine != self.machine => None,
            Some(stamp) => Some(if stamp.mark == mark { Owner::Us } else { Owner::Another }),
            None => (self.serial == guest.serial() && (self.serial.is_some() || self.adopted)).then_some(Owner::Bare),
        }
    }

    /// A record that holds this alone.
    pub(super) fn object(&self) -> Object {
        Object { private: Value::from(serde_json::json!({"handle": self})), ..Object::default() }
    }
}

/// Every guest that the token can see.
pub(super) struct Survey {
    pub guests: Vec<Guest>,
    /// Those on nodes that do not answer.
    pub unread: Vec<Listed>,
}

impl Survey {
    /// Fails if a guest that could not be read was last known by this name.
    pub(super) fn require_none_unread(&self, name: &str) -> Outcome<()> {
        let Some(Listed { vmid, node, .. }) = self.unread.iter().find(|it| it.name.as_deref() == Some(name)) else {
            return Ok(());
        };
        Err(Fault::new(Cause::Unreachable, format!("guest {vmid} is named {name}, and its node {node} is offline")))
    }
}

impl Session<'_> {
    async fn load(&self, kind: Kind, vmid: u64, node: &str) -> Outcome<Guest> {
        let mut guest = Guest { kind, vmid, node: node.to_owned(), config: Config::default() };
        guest.config = Config(self.get(&guest.path("/config")).await?);
        match guest.config.0.is_object() {
            true => Ok(guest),
            false => Err(Fault::new(Cause::Unanswered, format!("Proxmox gave no configuration for {guest}"))),
        }
    }

    /// Unlike a listing, this hides nothing from the token.
    pub(super) async fn is_free(&self, vmid: u64) -> Outcome<bool> {
        match self.get(&format!("/cluster/nextid?vmid={vmid}")).await {
            Err(fault) if fault.says(&["already exists"]) => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// Whichever guest has this vmid now.
    pub(super) async fn guest(&self, vmid: u64) -> Outcome<Option<Guest>> {
        let (mut listing, mut tries) = (self.listing().await?, 0);
        loop {
            match listing.guest(vmid) {
                Some(listed) => {
                    listing.require_reachable(&listed.node)?;
                    match self.load(listed.kind, vmid, &listed.node).await {
                        // It says the same of a guest that has moved to another node.
                        Err(fault) if fault.is_missing() && tries < 3 => {}
                        loaded => return loaded.map(Some),
                    }
                }
                None if self.is_free(vmid).await? => return Ok(None),
                None if tries > 0 => {
                    let token = &self.access.token_id;
                    let text = format!("guest {vmid} exists, but the token {token} may not see it: it lacks VM.Audit");
                    return Err(Fault::new(Cause::Denied, text));
                }
                None => {}
            }
            (listing, tries) = (self.cluster.list().await?, tries + 1);
        }
    }

    /// The recorded guest, once a create that was cut off has come to its end.
    pub(super) async fn find(&self, kind: Kind, handle: &Handle) -> Outcome<Option<(Guest, Owner)>> {
        let mut wait = self.wait();
        if let Some(making) = &handle.making {
            self.settle(&making.node, making.about, making.task.as_deref()).await?;
        }
        loop {
            let Some(guest) = self.guest(handle.vmid).await?.filter(|guest| guest.kind == kind) else {
                return Ok(None);
            };
            let owner = handle.owner(&guest, self.cx.mark);
            // A guest that is being made shows its notes late.
            let may_be_ours = handle.making.is_some() && (owner.is_some() || guest.stamp().is_none());
            match guest.config.text("lock").filter(|_| may_be_ours) {
                Some(lock) => wait.pause(&locked(&guest, &lock)).await?,
                None => return Ok(owner.map(|owner| (guest, owner))),
            }
        }
    }

    /// The recorded guest, for a write.
    pub(super) async fn require(&self, kind: Kind, handle: &Handle) -> Outcome<Guest> {
        let gone = || Fault::refused(format!("{} {} has gone meanwhile; update again", kind.noun(), handle.vmid));
        Ok(self.find(kind, handle).await?.ok_or_else(gone)?.0)
    }

    /// The recorded guest, if it is ours to delete.
    pub(super) async fn find_own(&self, kind: Kind, recorded: Option<&Object>) -> Outcome<Option<Guest>> {
        let Some(handle) = recorded.and_then(Handle::of) else { return Ok(None) };
        let found = self.find(kind, &handle).await?;
        Ok(found.filter(|(_, owner)| *owner != Owner::Another || handle.adopted).map(|(guest, _)| guest))
    }

    /// The same machine as it is now, wherever it is, once no lock is on it.
    pub(super) async fn reload(&self, guest: &Guest) -> Outcome<Guest> {
        let mut wait = self.wait();
        loop {
            let now = match self.load(guest.kind, guest.vmid, &guest.node).await {
                Err(fault) if fault.is_missing() => self.guest(guest.vmid).await?,
                loaded => Some(loaded?),
            };
            let is_same = |now: &Guest| match guest.stamp().zip(now.stamp()) {
                Some((before, after)) => before.machine == after.machine,
                None => now.kind == guest.kind && now.serial() == guest.serial(),
            };
            let now = now.filter(is_same).ok_or_else(|| Fault::refused(format!("{guest} has gone meanwhile")))?;
            match now.config.text("lock") {
                Some(lock) => wait.pause(&locked(&now, &lock)).await?,
                None => return Ok(now),
            }
        }
    }

    /// Reads every configuration anew.
    pub(super) async fn take_survey(&self) -> Outcome<Arc<Survey>> {
        let listing = &self.listing().await?;
        let reads = listing.guests.clone().into_iter().map(|listed| async move {
            let loaded = match listing.require_reachable(&listed.node) {
                Ok(()) => self.load(listed.kind, listed.vmid, &listed.node).await,
                Err(offline) => Err(offline),
            };
            match loaded {
                Err(fault) if fault.is_missing() => (self.guest(listed.vmid).await, listed),
                loaded => (loaded.map(Some), listed),
            }
        });
        let mut survey = Survey { guests: Vec::new(), unread: Vec::new() };
        for (loaded, listed) in futures::stream::iter(reads).buffered(PARALLEL_READS).collect::<Vec<_>>().await {
            match loaded {
                Ok(guest) => survey.guests.extend(guest),
                Err(fault) if fault.cause == Cause::Unreachable => survey.unread.push(listed),
                Err(fault) => return Err(fault),
            }
        }
        Ok(Arc::new(survey))
    }

    /// As it was when this run first asked. What it points to is read again before it is used.
    pub(super) async fn survey(&self) -> Outcome<Arc<Survey>> {
        self.run.survey.get_or_init(|| self.take_survey()).await.clone()
    }

    /// Before a create: a warning if its guest may exist already, where nothing can see it. A `recover` fails with it.
    pub(super) async fn blind_spot(&self, kind: Kind) -> Outcome<Option<String>> {
        let survey = self.survey().await?;
        let is_found = survey.guests.iter().any(|it| it.stamp().is_some_and(|it| it.mark == self.cx.mark));
        let nameless = survey.unread.iter().find(|it| it.kind == kind && it.name.is_none());
        let Some(Listed { vmid, node, .. }) = nameless.filter(|_| !is_found) else { return Ok(None) };
        let doubt = format!("{} {vmid} cannot be read, since its node {node} is offline", kind.noun());
        match self.cx.recover {
            true => Err(Fault::new(Cause::Unreachable, format!("{doubt}, and it may be the one to recover"))),
            false => Ok(Some(format!("{doubt}: if it is this one and its record was lost, a second one is made"))),
        }
    }

    /// What a resource with no record would meet: the guest at `vmid`, or else the one that bears its mark.
    pub(super) async fn discover(
        &self,
        kind: Kind,
        vmid: Option<u64>,
        name: &str,
    ) -> Outcome<Option<(Guest, Handle, Owner)>> {
        let mark = self.cx.mark;
        let halves: Vec<_> = self.cx.records.namesakes().iter().filter_map(Handle::of).collect();
        let is_half = |guest: &Guest| halves.iter().any(|it| it.vmid == guest.vmid && it.owner(guest, mark).is_some());
        let is_ours = |it: &Guest| it.kind == kind && it.stamp().is_some_and(|it| it.mark == mark) && !is_half(it);
        let mut found = Vec::new();
        if let Some(vmid) = vmid {
            found.extend(self.guest(vmid).await?);
        } else {
            let survey = self.survey().await?;
            for guest in &survey.guests {
                if is_ours(guest) {
                    found.extend(self.guest(guest.vmid).await?.filter(is_ours));
                }
            }
            if found.is_empty() && halves.is_empty() {
                survey.require_none_unread(name)?;
            }
        }
        match &found[..] {
            [] => Ok(None),
            [guest] if guest.kind != kind || guest.config.flag("template") || is_half(guest) => {
                let what = if guest.config.flag("template") { "template" } else { guest.kind.noun() };
                Err(Fault::refused(format!("the vmid {} is taken by a {what}; choose another", guest.vmid)))
            }
            [guest] => {
                let (handle, owner) = Handle::taking(guest, mark);
                Ok(Some((guest.clone(), handle, owner)))
            }
            [one, other, ..] => {
                Err(Fault::refused(format!("{one} and {other} both bear its mark; take it out of the notes of one")))
            }
        }
    }

    /// Changes the configuration by compare-and-set. `change` gives the parameters, and none if all is as it should be.
    /// Returns the guest as it is afterwards.
    pub(super) async fn edit(
        &self,
        guest: &Guest,
        change: impl Fn(&Guest) -> Outcome<JsonMap<String, Json>> + Sync,
    ) -> Outcome<Guest> {
        let (mut wait, mut tries) = (self.wait(), 0);
        loop {
            let guest = self.reload(guest).await?;
            let mut body = change(&guest)?;
            if body.is_empty() {
                return Ok(guest);
            }
            // Making a disk can outlast a request, and only a VM's POST runs as a task.
            let is_slow = guest.kind == Kind::Qemu && !Config(body.clone().into()).drives().is_empty();
            let method = if is_slow { Method::POST } else { Method::PUT };
            body.insert("digest".to_owned(), guest.config.0["digest"].clone());
            tries += 1;
            match self.perform(&format!("the change to {guest}"), method, &guest.path("/config"), &body.into()).await {
                Ok(()) => return self.reload(&guest).await,
                Err(fault) if tries < EDIT_TRIES && (fault.is_in_doubt() || fault.says(&["by other user"])) => {
                    wait.pause(&format!("another try at the change to {guest}")).await?;
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Rewrites the notes from what they are at that moment.
    pub(super) async fn edit_notes(&self, guest: &Guest, change: impl Fn(&str) -> String + Sync) -> Outcome<Guest> {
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
