//! Making exactly one guest, whatever else goes on in the cluster, and deleting one.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::{
    api::{Fault, Outcome},
    config::Kind,
    find::{Guest, Handle, Making},
    place::Placed,
    session::Session,
};
use crate::ProviderError;

const LOST_VMIDS: usize = 25;
const LOST_REPLIES: u32 = 3;

/// A create or a clone, but for its vmid and our mark.
pub(super) struct Order {
    pub kind: Kind,
    pub source: Option<Guest>,
    pub body: Json,
    pub notes: String,
    pub vmid: Option<u64>,
}

/// Whether someone else got the vmid first.
fn is_clash(fault: &Fault, vmid: u64) -> bool {
    let own_files = [format!("-{vmid}.conf"), format!("-{vmid}.lock"), format!("/{vmid}.conf")];
    fault.says(&["already exists"]) || fault.says(&own_files.each_ref().map(String::as_str))
}

impl Session<'_> {
    /// The record knows each vmid before Proxmox hears of it, so a run that is cut off can be taken up again.
    pub(super) async fn make(&self, order: Order, placed: &Placed) -> Result<(Guest, Handle), ProviderError> {
        let _turn = self.heavy_turn().await?;
        let (mut lost, mut doubts, mut wait) = (BTreeSet::new(), 0, self.wait());
        let mut vmid = match order.vmid {
            Some(vmid) => vmid,
            None => self.fresh_vmid(placed, &lost).await?,
        };
        self.hold(placed, vmid);
        loop {
            let mut handle = Handle { vmid, machine: placed.machine.clone(), ..Handle::default() };
            let fault = match self.attempt(&order, &mut handle, &placed.node).await {
                Ok(()) => return Ok((self.require(order.kind, &handle).await?, handle)),
                Err(fault) => fault,
            };
            doubts += u32::from(fault.is_in_doubt());
            // After a lost reply, the one who took the vmid may be ourselves.
            if (fault.is_in_doubt() || doubts > 0 && is_clash(&fault, vmid))
                && let Some((guest, _)) = self.find(order.kind, &handle).await?
            {
                return Ok((guest, handle));
            }
            match order.vmid {
                Some(_) if fault.says(&["already exists"]) => return Err(ProviderError::Exists(fault.text)),
                None if is_clash(&fault, vmid) && lost.len() < LOST_VMIDS => {
                    self.cx.log.line(&format!("someone else took the vmid {vmid}; trying another"));
                    lost.insert(vmid);
                    vmid = self.fresh_vmid(placed, &lost).await?;
                }
                _ if fault.is_busy() => wait.pause(&format!("a lock ({})", fault.text)).await?,
                _ if fault.is_in_doubt() && doubts < LOST_REPLIES => self.cx.log.line(&fault.text),
                _ => return Err(fault.into()),
            }
        }
    }

    async fn attempt(&self, order: &Order, handle: &mut Handle, target: &str) -> Outcome<()> {
        let (mut body, noun, vmid) = (order.body.clone(), order.kind.noun(), handle.vmid);
        body["description"] = handle.stamp(self.cx.mark).onto(&order.notes).into();
        body[if order.source.is_some() { "newid" } else { "vmid" }] = vmid.into();
        let (node, path, what) = match &order.source {
            Some(source) => (&*source.node, source.path("/clone"), format!("the clone of {source} to {vmid}")),
            None => (target, format!("/nodes/{target}/{}", order.kind.word()), format!("the create of {noun} {vmid}")),
        };
        let about = Some(order.source.as_ref().map_or(vmid, |source| source.vmid));
        let drives = order.source.iter().flat_map(|source| source.config.drives());
        let slots = drives.filter(|drive| !drive.is_cd).map(|drive| drive.slot).collect();
        let making = Making { node: node.to_owned(), about, task: None, target: target.to_owned(), slots };
        handle.making = Some(making.clone());
        self.cx.records.checkpoint(handle.object()).await?;
        let Some(task) = self.send(Method::POST, &path, &body).await? else { return Ok(()) };
        handle.making = Some(Making { task: Some(task.clone()), ..making });
        self.cx.records.checkpoint(handle.object()).await?;
        self.finish(&what, &task).await
    }

    pub(super) async fn unprotect(&self, guest: &Guest) -> Outcome<Guest> {
        let off = |it: &Guest| it.config.flag("protection").then(|| ("protection".to_owned(), Json::from(0)));
        self.edit(guest, |guest| Ok(off(guest).into_iter().collect())).await
    }

    pub(super) async fn destroy(&self, guest: &Guest) -> Outcome<()> {
        let guest = &self.reload(guest).await?;
        if guest.config.flag("protection") {
            return Err(Fault::refused(format!("{guest} is protected in Proxmox; turn that off under its Options")));
        }
        if self.is_running(guest).await? {
            self.power(guest, "shutdown", json!({"timeout": self.grace(), "forceStop": 1})).await?;
        }
        let _turn = self.heavy_turn().await?;
        // The wait for a turn can be long, and a vmid is given out again at once.
        let guest = &self.reload(guest).await?;
        self.perform(&format!("the delete of {guest}"), Method::DELETE, &guest.path("?purge=1"), &Json::Null).await?;
        self.release(guest.vmid);
        Ok(())
    }
}
