//! `proxmox.disk`: a data disk.
//!
//! Proxmox deletes a volume with the guest whose vmid it bears. So the disk belongs to a VM of its own, the holder,
//! which is never started. Other VMs only attach it.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use wirebay_library::{Change, Map, ResourceType, Value};

use super::{
    access,
    api::{ApiError, ApiResult},
    cluster::Clusters,
    config::{GIB, Kind, Properties, gibibytes},
    creation, differs,
    find::{Guest, GuestHandle},
    guest::host_name,
    identifier,
    lifecycle::CreateRequest,
    new_address,
    placement::Requirements,
    relocation,
    session::{DEFAULT_TIMEOUT, Session},
    storage::{FORMATS, disk_format_for},
};
use crate::{
    Context, Diff, Effect, Failure, Impact, Object, ObjectKind, Observation, Owner, Prior, Provider, ProviderError,
    drivers::common::settings::{Check, Settings, duration, failed, integer, map, one_of, optional, required},
};

const SLOT: &str = "scsi0";
const NOTES: &str = "This VM holds a data disk that another VM uses. Do not start it. Deleting it deletes the disk.";

pub(super) struct Disk(pub Arc<Clusters>);

impl Disk {
    pub(super) const TYPE: ResourceType = ResourceType {
        name: "proxmox.disk",
        attributes: &[
            required("cluster"),
            required("size"),
            optional("storage"),
            optional("format"),
            optional("node"),
            optional("defaultName"),
            optional("timeout"),
        ],
        results: &["volume", "size", "node", "shared", "vmid", "machineId", "device"],
        verbs: &[],
    };
}

fn holder_name(settings: &Map) -> String {
    host_name(&format!("disk-{}", settings.text("defaultName").unwrap_or("data")))
}

fn volume_of(holder: &Guest) -> ApiResult<(String, u64)> {
    let drive = holder.config.drives().into_iter().find(|drive| drive.slot == SLOT);
    let lost =
        || ApiError::refused(format!("{holder} no longer holds the disk as {SLOT}; put it back, or delete {holder}"));
    drive.map(|drive| (drive.volume, drive.bytes)).ok_or_else(lost)
}

/// The disk's object, and whether its storage still has the volume.
async fn describe(session: &Session<'_>, holder: &Guest, handle: &GuestHandle) -> ApiResult<(Object, bool)> {
    let (volume, noted) = volume_of(holder)?;
    let stored = session.volume(&holder.node, &volume).await?;
    // A resize through the VM that uses the disk does not update the size in the holder's configuration.
    let size = gibibytes(stored.unwrap_or(0).max(noted));
    let shared = session.is_shared(&holder.node, &volume).await?;
    let results = json!({
        "volume": volume, "size": size, "node": holder.node, "shared": shared, "vmid": holder.vmid,
        "machineId": handle.machine, "device": device(&handle.machine),
    });
    let handle = GuestHandle { pending_create: None, serial: holder.serial(), ..handle.clone() };
    let results = Value::from(results).as_map().cloned().unwrap_or_default();
    Ok((Object { results, ..handle.object() }, stored.is_some()))
}

fn missing(volume: &str) -> ProviderError {
    failed(format!(
        "the volume {volume} is missing from its storage; restore it and refresh, or destroy this disk to get an empty one"
    ))
}

/// The WWN by which a guest finds the disk. A serial would not do, since Proxmox hides it from machine version 10.0 on.
pub(super) fn wwn(machine: &str) -> String {
    format!("0x5{:0>15.15}", machine)
}

fn device(machine: &str) -> String {
    format!("/dev/disk/by-id/wwn-{}", wwn(machine))
}

/// What the holder requires of its node, and the disk's storage.
fn requirements<'a>(session: &'a Session<'_>, desired: &'a Map) -> ApiResult<(Requirements, &'a str)> {
    let storage = desired.text("storage").or(session.access.storage.as_deref());
    let storage = storage.ok_or_else(|| ApiError::refused("it needs a `storage`, since its cluster names none"))?;
    let mut requirements = Requirements { node: desired.text("node").map(str::to_owned), ..Requirements::default() };
    requirements.add_disk(storage, Kind::Qemu, desired.text("format"));
    Ok((requirements, storage))
}

async fn create(session: &Session<'_>, desired: &Map) -> Result<(Guest, GuestHandle), ProviderError> {
    let (requirements, storage) = requirements(session, desired)?;
    let placement = session.place(&requirements).await?;
    // `backup=0`, since the disk is backed up with the VM that uses it, which alone can freeze its file system.
    let mut drive = Properties::parse(&format!("{storage}:{},backup=0", desired.need_count("size")?));
    drive.set("format", disk_format_for(&session.storages(&placement.node).await?, storage, desired.text("format")));
    let body = json!({"name": holder_name(desired), SLOT: drive.to_string(), "protection": 1});
    session
        .create_guest(
            CreateRequest { kind: Kind::Qemu, source: None, body, notes: NOTES.to_owned(), vmid: None },
            &placement,
        )
        .await
}

#[async_trait]
impl Provider for Disk {
    fn nature(&self) -> ObjectKind {
        ObjectKind::Marked
    }

    fn reads_to_plan(&self) -> bool {
        true
    }

    async fn check(&self, _: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&Disk::TYPE, with)?.read("size", integer(1..=1 << 20))?;
        let with = with.read("storage", identifier)?.read("node", identifier)?.read("format", one_of(FORMATS))?;
        access::check(with.or("timeout", DEFAULT_TIMEOUT).read("timeout", duration)?.done())
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        let session = Session::open(&self.0, cx, settings).await?;
        let found = match recorded.and_then(GuestHandle::of) {
            Some(handle) => session.find(Kind::Qemu, &handle).await?.map(|(holder, owner)| (holder, handle, owner)),
            None => session.discover(Kind::Qemu, None, &holder_name(settings)).await?,
        };
        let Some((holder, handle, owner)) = found else { return Ok(Observation::Gone) };
        let (object, is_stored) = describe(&session, &holder, &handle).await?;
        let (size, real) = (settings.value("size"), object.results.value("size"));
        let mut drift = Vec::from_iter(differs(real, size).then(|| Change::of("size", size.clone(), real.clone())));
        drift.extend((owner == Owner::Bare).then(|| Change::of("mark", cx.mark, Value::Null)));
        drift.extend((!is_stored).then(|| Change::of("volume", object.results.value("volume").clone(), Value::Null)));
        Ok(Observation::Found { object, owner, drift })
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let size = desired.value("size");
        let Some(prior) = prior else {
            let mut results =
                map(["volume", "node", "shared", "vmid", "machineId", "device"].map(|name| (name, Value::Unknown)));
            results.insert("size".to_owned(), size.clone());
            let mut diff = creation(desired, results);
            if !desired.value("cluster").has_unknown() {
                let session = Session::open(&self.0, cx, desired).await?;
                diff.notes.extend(session.warn_of_unreadable_guest(Kind::Qemu).await?);
                if !["storage", "node"].iter().any(|name| desired.value(name).is_unknown()) {
                    session.candidates(&*session.listing().await?, &requirements(&session, desired)?.0).await?;
                }
            }
            return Ok(diff);
        };
        if let Some((change, handle)) = new_address(prior.settings, desired).zip(GuestHandle::of(prior.object)) {
            let session = Session::open(&self.0, cx, desired).await?;
            if session.find(Kind::Qemu, &GuestHandle { pending_create: None, ..handle }).await?.is_none() {
                let notes = vec!["the new disk is empty: no data is copied between clusters".to_owned()];
                return Ok(Diff { notes, ..relocation(change) });
            }
        }
        if prior.drift.iter().any(|change| change.touches("volume")) {
            return Err(missing(prior.object.results.text("volume").unwrap_or_default()));
        }
        let mut diff = Diff { results: prior.object.results.clone(), ..Diff::default() };
        diff.results.extend(prior.object.results.text("machineId").map(|id| ("device".to_owned(), device(id).into())));
        let real = prior.object.results.get("size").unwrap_or(prior.settings.value("size"));
        if differs(real, size) && !prior.ignores("size") {
            let gib = |size: &Value| size.as_text()?.parse::<f64>().ok();
            if gib(size).zip(gib(real)).is_some_and(|(size, real)| size < real) {
                return Err(failed(format!("the disk has {real} GiB, and cannot shrink to {size}")));
            }
            diff.changes.push(Change::of("size", real.clone(), size.clone()));
            diff.impacts.insert("size".to_owned(), Impact::Live);
            diff.results.insert("size".to_owned(), size.clone());
        }
        for name in
            ["storage", "node", "format"].into_iter().filter(|it| differs(prior.settings.value(it), desired.value(it)))
        {
            diff.changes.push(Change::of(name, prior.settings.value(name).clone(), desired.value(name).clone()));
            diff.impacts.insert(name.to_owned(), Impact::Recorded);
            diff.notes.push(format!("`{name}` counts when a disk is made: this one stays as it is"));
        }
        if prior.unverified || !diff.changes.is_empty() || prior.drift.iter().any(|it| it.touches("mark")) {
            diff.effect = Effect::Write;
        }
        Ok(diff)
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let session = Session::open(&self.0, cx, desired).await?;
        let (holder, handle) = match prior.and_then(|prior| GuestHandle::of(prior.object)) {
            Some(handle) => (session.require(Kind::Qemu, &handle).await?, handle),
            None => create(&session, desired).await?,
        };
        let holder = session.edit_notes(&holder, |notes| handle.mark_line(cx.mark).write_into(notes)).await?;
        let (size, (volume, noted)) = (desired.need_count("size")? as u64, volume_of(&holder)?);
        let grows = noted < size * GIB && !prior.is_some_and(|prior| prior.ignores("size"));
        if grows && session.volume(&holder.node, &volume).await?.is_none_or(|bytes| bytes < size * GIB) {
            // A running VM sees the new size only if the resize goes through it.
            let user = session.attachments(&holder, &volume).await?.known.pop();
            let user = user.filter(|(guest, slot)| guest.config.text(slot).is_some());
            let (through, slot) = user.unwrap_or_else(|| (holder.clone(), SLOT.to_owned()));
            session.grow(&through, &slot, size).await?;
        }
        let (object, is_stored) = describe(&session, &session.reload(&holder).await?, &handle).await?;
        if is_stored { Ok(object) } else { Err(missing(&volume).into()) }
    }

    async fn diff_offline(
        &self,
        cx: &Context<'_>,
        desired: &Map,
        prior: Option<Prior<'_>>,
    ) -> Result<Diff, ProviderError> {
        super::diff_offline(self, cx, desired, prior).await
    }

    fn holds_data(&self) -> bool {
        true
    }

    fn loss(&self, object: &Object) -> Option<String> {
        Some(format!("all the data on {} goes", object.results.text("volume")?))
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, recorded: Option<&Object>) -> Result<(), ProviderError> {
        let session = Session::open(&self.0, cx, settings).await?;
        let Some(holder) = session.find_own(Kind::Qemu, recorded).await? else { return Ok(()) };
        // A volume that was detached by hand is still deleted with its holder.
        let noted = recorded.and_then(|it| it.results.text("volume")).map(str::to_owned);
        let _held;
        if let Some(volume) = volume_of(&holder).ok().map(|(volume, _)| volume).or(noted) {
            _held = session.lock_volume(&volume).await?;
            session.require_unused(&holder, &volume, None).await?;
        }
        Ok(session.destroy(&session.unprotect(&holder).await?).await?)
    }
}
