//! Builds the request that creates a guest, and its requirements for a node.

use serde_json::json;
use wirebay_library::{Map, Value};

use super::{
    address::host_of,
    address_conflicts::static_addresses,
    create_defaults::{DISK_SIZE, with_defaults},
    record::{ConfigView, Observed},
    settings::{is_blank, name_of},
    steps::{GuestPlanner, Step, blocking_reason, view_after},
};
use crate::drivers::{
    common::settings::Settings,
    proxmox::{
        api::{ApiError, ApiResult, Cause},
        config::{Config, Kind, StaticAddress, flag, scalar_text, storage_of},
        description,
        find::{Guest, Inventory},
        lifecycle::CreateRequest,
        part,
        placement::Requirements,
        session::Session,
        storage::{describe_missing_storage, disk_format_for},
    },
};

/// A guest's create, worked out before its node is chosen.
pub(super) struct CreatePlan {
    request: CreateRequest,
    pub requirements: Requirements,
    pub addresses: Vec<StaticAddress>,
    /// Whether a clone can be made straight onto another node. If not, it migrates there.
    can_clone_to_target: bool,
}

/// The steps that follow the create of a guest which comes out with `config`.
fn first_steps<'a>(
    session: &Session<'a>,
    kind: Kind,
    config: &Config,
    desired: &'a Map,
) -> (GuestPlanner<'a>, Observed, Vec<Step>) {
    let mut configured = ConfigView::of(kind, config);
    configured.has_cloud_init |= kind == Kind::Qemu && !is_blank(kind, desired);
    let planner = GuestPlanner { kind, mark: session.cx.mark, vmid: None, desired, prior: None, target: None };
    let observed = Observed { configured, ..Observed::default() };
    let steps = planner.configuration(&observed);
    (planner, observed, steps)
}

/// The static addresses that a guest asks for, as far as they are known without its template.
pub(super) fn asked_addresses(session: &Session<'_>, kind: Kind, desired: &Map) -> Vec<StaticAddress> {
    let config = Config(json!({}));
    let desired = with_defaults(&session.access, kind, &config, desired);
    let (_, observed, steps) = first_steps(session, kind, &config, &desired);
    static_addresses(&view_after(&observed.configured, &steps))
}

impl CreatePlan {
    pub(super) async fn of(session: &Session<'_>, kind: Kind, desired: &Map) -> ApiResult<CreatePlan> {
        let vmid = desired.value("vmid").as_i64().map(i64::unsigned_abs);
        let body = json!({kind.name_key(): name_of(desired)});
        let request = CreateRequest { kind, source: None, body, notes: String::new(), vmid };
        let requirements = Requirements { node: desired.text("node").map(str::to_owned), ..Requirements::default() };
        let mut create_plan = CreatePlan { request, requirements, addresses: Vec::new(), can_clone_to_target: false };
        let storage = desired.text("storage").or(session.access.storage.as_deref());
        match desired.text("template") {
            Some(name) => create_plan.clone_of(session, template(session, kind, name).await?, desired, storage).await?,
            None => create_plan.without_template(desired, storage)?,
        }
        create_plan.preflight(session, desired).await?;
        for disk in desired.value("dataDisks").children() {
            let (volume, node) = (part(disk, "volume"), part(disk, "node"));
            volume.as_str().and_then(storage_of).into_iter().for_each(|storage| create_plan.need(storage));
            if let Some(node) = node.as_str().filter(|_| part(disk, "shared").as_bool() == Some(false)) {
                create_plan.requirements.pinned_nodes.push((node.to_owned(), format!("the data disk {volume}")));
            }
        }
        Ok(create_plan)
    }

    fn need(&mut self, storage: &str) {
        self.requirements.add_disk(storage, self.request.kind, None);
    }

    /// Plans the steps that will follow the create, and fails if one of them would.
    async fn preflight(&mut self, session: &Session<'_>, desired: &Map) -> ApiResult<()> {
        let CreateRequest { kind, source, body, .. } = &self.request;
        let (kind, config) = (*kind, source.as_ref().map_or_else(|| Config(body.clone()), |it| it.config.clone()));
        let desired = &with_defaults(&session.access, kind, &config, desired);
        let (planner, observed, steps) = first_steps(session, kind, &config, desired);
        if let Some(why) = blocking_reason(&steps) {
            return Err(ApiError::refused(why));
        }
        let after = view_after(&observed.configured, &steps);
        if observed.configured.has_cloud_init {
            require_address_source(desired, source.as_ref(), &observed.configured)?;
        }
        if kind == Kind::Lxc && source.is_none() && !config.flag("unprivileged") {
            session.require_right_to_privileged().await?;
        }
        self.addresses = static_addresses(&after);
        let boot_disk = config.boot_disk();
        let boot_storage = body["storage"].as_str().or(boot_disk.as_ref().and_then(|disk| storage_of(&disk.volume)));
        if let Some(storage) = boot_storage.filter(|_| desired.contains_key("format")) {
            self.requirements.add_disk(storage, kind, desired.text("format"));
        }
        self.requirements.add_new_disks(planner, &steps, boot_storage);
        self.requirements.add_hardware(&ConfigView::default(), &after);
        self.requirements.memory = after.field("memory").as_u64().unwrap_or(0) << 20;
        if let Some(pool) = desired.text("pool") {
            session.require_pool(pool).await?;
            self.request.body["pool"] = pool.into();
        }
        Ok(())
    }

    async fn clone_of(
        &mut self,
        session: &Session<'_>,
        source: Guest,
        desired: &Map,
        storage: Option<&str>,
    ) -> ApiResult<()> {
        if let Some(bound) =
            source.config.drives().iter().find(|it| source.kind == Kind::Lxc && storage_of(&it.volume).is_none())
        {
            return Err(ApiError::refused(format!(
                "Proxmox clones no container with a bind mount, and {source} has {} as {}; take it out there",
                bound.volume, bound.slot
            )));
        }
        let unprivileged = source.config.flag("unprivileged");
        if desired.value("unprivileged").as_bool() == Some(!unprivileged) {
            return Err(ApiError::refused(format!(
                "`unprivileged` is {}, but a clone keeps its template's, which is {unprivileged}",
                !unprivileged
            )));
        }
        let full = desired.value("full").as_bool().unwrap_or(true);
        let (storage, storages) = (storage.filter(|_| full), session.storages(&source.node).await?);
        let content = source.kind.content();
        if let Some(name) =
            storage.filter(|name| !storages.iter().any(|it| it.name == *name && it.accepts_content(content)))
        {
            return Err(ApiError::refused(format!(
                "a clone is made on its template's node {}, which has {}",
                source.node,
                describe_missing_storage(&storages, name, content)
            )));
        }
        let is_shared = |name: &str| storages.iter().any(|it| it.name == name && it.shared);
        let drives = source.config.drives();
        let stored = || drives.iter().filter_map(|drive| Some((drive, storage_of(&drive.volume)?)));
        let is_on_shared_storage = stored().all(|(_, storage)| is_shared(storage));
        self.can_clone_to_target = is_on_shared_storage && storage.is_none_or(is_shared);
        let has_local_cd =
            stored().any(|(it, storage)| it.is_cd && !it.volume.contains("cloudinit") && !is_shared(storage));
        if !is_on_shared_storage && (!full || has_local_cd) {
            let what = if full { "the CD in its template" } else { "the template of a linked clone" };
            self.requirements.pinned_nodes.push((source.node.clone(), what.to_owned()));
        }
        self.request.body["full"] = u8::from(full).into();
        match storage {
            Some(storage) => {
                self.request.body["storage"] = storage.into();
                self.need(storage);
            }
            None => stored().filter(|(drive, _)| !drive.is_cd).for_each(|(_, storage)| self.need(storage)),
        }
        let given = desired.text("format");
        let format = storage.map_or(given.map(str::to_owned), |storage| disk_format_for(&storages, storage, given));
        if let Some(format) = format.filter(|_| source.kind == Kind::Qemu) {
            self.request.body["format"] = format.into();
        }
        self.request.notes = description::inherited(source.config.notes());
        self.request.source = Some(source);
        Ok(())
    }

    fn without_template(&mut self, desired: &Map, storage: Option<&str>) -> ApiResult<()> {
        let storage = storage.ok_or_else(|| ApiError::refused("it needs a `storage`, since its cluster names none"))?;
        self.need(storage);
        let image = part(desired.value("image"), "volume");
        self.requirements.file = desired.text("osTemplate").or(image.as_str()).map(str::to_owned);
        let disk = format!("{storage}:{}", desired.value("diskSize").as_i64().unwrap_or(DISK_SIZE));
        let (body, file) = (&mut self.request.body, self.requirements.file.as_deref());
        if self.request.kind == Kind::Lxc {
            if !desired.contains_key("osTemplate") && !desired.contains_key("image") {
                return Err(ApiError::refused("a new container needs a `template`, an `osTemplate` or an image"));
            }
            (body["ostemplate"], body["rootfs"]) = (file.into(), disk.into());
            body["unprivileged"] = u8::from(desired.value("unprivileged").as_bool().unwrap_or(true)).into();
            let keys: Vec<_> = desired.value("sshKeys").children().filter_map(Value::as_str).collect();
            if !keys.is_empty() {
                body["ssh-public-keys"] = keys.join("\n").into();
            }
            // Set at creation, or Proxmox warns that nesting is off.
            if flag(&body["unprivileged"]) && desired.value("nesting").as_bool() != Some(false) {
                body["features"] = "nesting=1".into();
            }
            return Ok(());
        }
        // As in Proxmox's own wizard. The API's defaults are too old for today's systems.
        let hardware =
            [("ostype", "l26"), ("scsihw", "virtio-scsi-single"), ("cpu", "x86-64-v2-AES"), ("memory", "2048")];
        hardware.into_iter().for_each(|(key, value)| body[key] = value.into());
        (body["scsi0"], body["boot"]) = (disk.into(), "order=scsi0".into());
        match file {
            Some(iso) if is_blank(Kind::Qemu, desired) => {
                (body["ide2"], body["boot"]) = (format!("{iso},media=cdrom").into(), "order=scsi0;ide2".into());
            }
            Some(image) => {
                body["scsi0"] = format!("{storage}:0,import-from={image}").into();
                // Some cloud images do not boot without a serial port.
                body["serial0"] = "socket".into();
            }
            None => {}
        }
        Ok(())
    }

    pub(super) async fn into_request(
        mut self,
        session: &Session<'_>,
        node: &str,
        desired: &Map,
    ) -> ApiResult<CreateRequest> {
        if let Some(disk) = scalar_text(&self.request.body["scsi0"]) {
            let storage = storage_of(&disk).unwrap_or_default();
            if let Some(format) = disk_format_for(&session.storages(node).await?, storage, desired.text("format")) {
                self.request.body["scsi0"] = format!("{disk},format={format}").into();
            }
        }
        if self.can_clone_to_target && self.request.source.as_ref().is_some_and(|source| source.node != node) {
            self.request.body["target"] = node.into();
        }
        Ok(self.request)
    }
}

/// Only a guest agent or DNS can tell a VM's DHCP address. Without either, the wait for it would take the whole
/// timeout.
fn require_address_source(desired: &Map, template: Option<&Guest>, view: &ConfigView) -> ApiResult<()> {
    let address = desired.value("address");
    let is_told = desired.contains_key("agent") || address.is_unknown() || address.as_str().and_then(host_of).is_some();
    let lacks_agent = match template {
        _ if is_told => return Ok(()),
        Some(_) if view.field("agent") != true => "its template has the guest agent turned off",
        None if !part(desired.value("image"), "content").is_unknown() => "a stock cloud image has no guest agent",
        _ => return Ok(()),
    };
    Err(ApiError::refused(format!(
        "{lacks_agent}, so nothing would tell its address from DHCP; give it a static `address` and `gateway`, or set \
         `agent: true` if it does run qemu-guest-agent, or `agent: false` if your DNS learns the names of DHCP clients"
    )))
}

/// The vmids of the guests that a name may stand for. Any container can be cloned, but templates come first.
fn named(inventory: &Inventory, kind: Kind, name: &str) -> Vec<u64> {
    let all = || inventory.guests.iter().filter(|it| it.kind == kind && it.name().as_deref() == Some(name));
    let only_templates = kind == Kind::Qemu || all().any(|guest| guest.config.flag("template"));
    all().filter(|guest| !only_templates || guest.config.flag("template")).map(|guest| guest.vmid).collect()
}

async fn template(session: &Session<'_>, kind: Kind, name: &str) -> ApiResult<Guest> {
    let missing = format!("the cluster has no {} template {name}", kind.noun());
    let by_id = name.parse::<u64>().ok().filter(|vmid| *vmid >= 100);
    let mut vmids = Vec::from_iter(by_id);
    if vmids.is_empty() {
        vmids = named(&*session.inventory().await?, kind, name);
    }
    if vmids.is_empty() {
        // This run may have created the template since the inventory was cached.
        let inventory = session.read_inventory().await?;
        vmids = named(&inventory, kind, name);
        if vmids.is_empty() {
            inventory.require_none_unreadable(name)?;
            let is_blind = inventory.guests.is_empty() && inventory.unreadable.is_empty();
            let cause = if is_blind && session.lacks_vm_audit().await? { Cause::Denied } else { Cause::Refused };
            let templates = inventory.guests.iter().filter(|it| it.kind == kind && it.config.flag("template"));
            let others = match templates.filter_map(Guest::name).collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => " that the token may see (which takes VM.Audit)".to_owned(),
                names => format!("; it has {names}"),
            };
            return Err(ApiError::new(cause, format!("{missing}{others}")));
        }
    }
    let [vmid] = vmids[..] else {
        return Err(ApiError::refused(format!(
            "the templates {vmids:?} are all named {name}; give `template` as a vmid"
        )));
    };
    let fits = |guest: &Guest| guest.kind == kind && (by_id.is_some() || guest.name().as_deref() == Some(name));
    session.guest(vmid).await?.filter(fits).ok_or_else(|| ApiError::refused(missing))
}

impl Session<'_> {
    async fn require_right_to_privileged(&self) -> ApiResult<()> {
        let is_before_nine = self.get("/version").await?["release"].as_str().is_some_and(|it| it.starts_with("8."));
        if is_before_nine || self.get("/access/permissions?path=%2F").await?["/"].get("Sys.Modify").is_some() {
            return Ok(());
        }
        let text = format!(
            "a privileged container takes Sys.Modify on /, which the token {} lacks; grant that, or take \
             `unprivileged: false` out",
            self.access.token_id
        );
        Err(ApiError::new(Cause::Denied, text))
    }

    async fn lacks_vm_audit(&self) -> ApiResult<bool> {
        let rights = self.get("/access/permissions").await?;
        Ok(!rights.as_object().into_iter().flatten().any(|(_, held)| held.get("VM.Audit").is_some()))
    }
}
