//! Creates and deletes guests. A create makes exactly one, despite lost replies and races for a vmid.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::{
    api::{ApiError, ApiResult},
    config::Kind,
    find::{Guest, GuestHandle, PendingCreate},
    placement::Placement,
    session::Session,
};
use crate::ProviderError;

const MAX_VMID_CONFLICTS: usize = 25;
const MAX_LOST_REPLIES: u32 = 3;

/// A request to create or clone a guest, before a vmid is chosen and our mark is added.
pub(super) struct CreateRequest {
    pub kind: Kind,
    pub source: Option<Guest>,
    pub body: Json,
    pub notes: String,
    pub vmid: Option<u64>,
}

/// Whether someone else got the vmid first.
fn is_vmid_conflict(error: &ApiError, vmid: u64) -> bool {
    let own_files = [format!("-{vmid}.conf"), format!("-{vmid}.lock"), format!("/{vmid}.conf")];
    error.mentions(&["already exists"]) || error.mentions(&own_files.each_ref().map(String::as_str))
}

impl Session<'_> {
    /// Checkpoints each vmid before sending it to Proxmox, so that an interrupted run can be resumed.
    pub(super) async fn create_guest(
        &self,
        request: CreateRequest,
        placement: &Placement,
    ) -> Result<(Guest, GuestHandle), ProviderError> {
        let _permit = self.heavy_task_permit().await?;
        let (mut taken, mut lost_replies, mut wait) = (BTreeSet::new(), 0, self.wait());
        let mut vmid = match request.vmid {
            Some(vmid) => vmid,
            None => self.next_free_vmid(placement, &taken).await?,
        };
        self.reserve_vmid(placement, vmid);
        loop {
            let mut handle = GuestHandle { vmid, machine: placement.machine.clone(), ..GuestHandle::default() };
            let error = match self.attempt(&request, &mut handle, &placement.node).await {
                Ok(()) => return Ok((self.require(request.kind, &handle).await?, handle)),
                Err(error) => error,
            };
            lost_replies += u32::from(error.is_in_doubt());
            // After a lost reply, our own request may be what took the vmid.
            if (error.is_in_doubt() || lost_replies > 0 && is_vmid_conflict(&error, vmid))
                && let Some((guest, _)) = self.find(request.kind, &handle).await?
            {
                return Ok((guest, handle));
            }
            match request.vmid {
                Some(_) if error.mentions(&["already exists"]) => return Err(ProviderError::Exists(error.text)),
                None if is_vmid_conflict(&error, vmid) && taken.len() < MAX_VMID_CONFLICTS => {
                    self.cx.log.line(&format!("someone else took the vmid {vmid}; trying another"));
                    taken.insert(vmid);
                    vmid = self.next_free_vmid(placement, &taken).await?;
                }
                _ if error.is_busy() => wait.pause(&format!("a lock ({})", error.text)).await?,
                _ if error.is_in_doubt() && lost_replies < MAX_LOST_REPLIES => self.cx.log.line(&error.text),
                _ => return Err(error.into()),
            }
        }
    }

    async fn attempt(&self, request: &CreateRequest, handle: &mut GuestHandle, target: &str) -> ApiResult<()> {
        let (mut body, noun, vmid) = (request.body.clone(), request.kind.noun(), handle.vmid);
        body["description"] = handle.mark_line(self.cx.mark).write_into(&request.notes).into();
        body[if request.source.is_some() { "newid" } else { "vmid" }] = vmid.into();
        let (node, path, what) = match &request.source {
            Some(source) => (&*source.node, source.path("/clone"), format!("the clone of {source} to {vmid}")),
            None => {
                (target, format!("/nodes/{target}/{}", request.kind.api_name()), format!("the create of {noun} {vmid}"))
            }
        };
        let task_vmid = Some(request.source.as_ref().map_or(vmid, |source| source.vmid));
        let drives = request.source.iter().flat_map(|source| source.config.drives());
        let slots = drives.filter(|drive| !drive.is_cd).map(|drive| drive.slot).collect();
        let pending_create =
            PendingCreate { node: node.to_owned(), task_vmid, task: None, target: target.to_owned(), slots };
        handle.pending_create = Some(pending_create.clone());
        self.cx.records.checkpoint(handle.object()).await?;
        let Some(task) = self.send(Method::POST, &path, &body).await? else { return Ok(()) };
        handle.pending_create = Some(PendingCreate { task: Some(task.clone()), ..pending_create });
        self.cx.records.checkpoint(handle.object()).await?;
        self.await_success(&what, &task).await
    }

    pub(super) async fn unprotect(&self, guest: &Guest) -> ApiResult<Guest> {
        let off = |it: &Guest| it.config.flag("protection").then(|| ("protection".to_owned(), Json::from(0)));
        self.edit(guest, |guest| Ok(off(guest).into_iter().collect())).await
    }

    pub(super) async fn destroy(&self, guest: &Guest) -> ApiResult<()> {
        let guest = &self.reload(guest).await?;
        if guest.config.flag("protection") {
            return Err(ApiError::refused(format!("{guest} is protected in Proxmox; turn that off under its Options")));
        }
        if self.is_running(guest).await? {
            self.power(guest, "shutdown", json!({"timeout": self.shutdown_timeout(), "forceStop": 1})).await?;
        }
        let _permit = self.heavy_task_permit().await?;
        // The wait for a permit can be long, and Proxmox reuses a free vmid at once.
        let guest = &self.reload(guest).await?;
        self.run_task(&format!("the delete of {guest}"), Method::DELETE, &guest.path("?purge=1"), &Json::Null).await?;
        self.release(guest.vmid);
        Ok(())
    }
}
