//! The request that makes a new guest, and what it asks of its node.

use serde_json::json;
use wirebay_library::{Map, Value};

use super::{
    address::host_of,
    contest::endpoints,
    fittings::{DISK_SIZE, with_defaults},
    record::{Seen, View},
    settings::{is_blank, name_of},
    steps::{Step, Wish, obstacle, outcome},
};
use crate::drivers::{
    common::settings::Settings,
    proxmox::{
        api::{Cause, Fault, Outcome},
        config::{Config, Endpoint, Kind, flag, plain, storage_of},
        find::{Guest, Survey},
        make::Order,
        notes, part,
        place::Needs,
        session::Session,
        storage::{format_on, lacking},
    },
};

/// A new guest, but for its node.
pub(super) struct Draft {
    order: Order,
    pub needs: Needs,
    pub addresses: Vec<Endpoint>,
    /// Whether a clone can be made straight onto another node. If not, it migrates there.
    can_aim: bool,
}

/// The steps that follow the create of a guest which comes out with `config`.
fn first_steps<'a>(
    session: &Session<'a>,
    kind: Kind,
    config: &Config,
    desired: &'a Map,
) -> (Wish<'a>, Seen, Vec<Step>) {
    let mut next = View::of(kind, config);
    next.has_cloud_init |= kind == Kind::Qemu && !is_blank(kind, desired);
    let wish = Wish { kind, mark: session.cx.mark, vmid: None, desired, prior: None, target: None };
    let seen = Seen { next, ..Seen::default() };
    let steps = wish.configuration(&seen);
    (wish, seen, steps)
}

/// The addresses that a guest asks for, as far as they can be told without its template.
pub(super) fn asked_addresses(session: &Session<'_>, kind: Kind, desired: &Map) -> Vec<Endpoint> {
    let config = Config(json!({}));
    let desired = with_defaults(&session.access, kind, &config, desired);
    let (_, seen, steps) = first_steps(session, kind, &config, &desired);
    endpoints(&outcome(&seen.next, &steps))
}

impl Draft {
    pub(super) async fn of(session: &Session<'_>, kind: Kind, desired: &Map) -> Outcome<Draft> {
        let vmid = desired.value("vmid").as_i64().map(i64::unsigned_abs);
        let body = json!({kind.name_key(): name_of(desired)});
        let order = Order { kind, source: None, body, notes: String::new(), vmid };
        let needs = Needs { named: desired.text("node").map(str::to_owned), ..Needs::default() };
        let mut draft = Draft { order, needs, addresses: Vec::new(), can_aim: false };
        let storage = desired.text("storage").or(session.access.storage.as_deref());
        match desired.text("template") {
            Some(name) => draft.clone_of(session, template(session, kind, name).await?, desired, storage).await?,
            None => draft.fresh(desired, storage)?,
        }
        draft.rehearse(session, desired).await?;
        for disk in desired.value("dataDisks").children() {
            let (volume, node) = (part(disk, "volume"), part(disk, "node"));
            volume.as_str().and_then(storage_of).into_iter().for_each(|storage| draft.need(storage));
            if let Some(node) = node.as_str().filter(|_| part(disk, "shared").as_bool() == Some(false)) {
                draft.needs.ties.push((node.to_owned(), format!("the data disk {volume}")));
            }
        }
        Ok(draft)
    }

    fn need(&mut self, storage: &str) {
        self.needs.add_disk(storage, self.order.kind, None);
    }

    /// Works out the steps that will follow its create, and fails if one of them would.
    async fn rehearse(&mut self, session: &Session<'_>, desired: &Map) -> Outcome<()> {
        let Order { kind, source, body, .. } = &self.order;
        let (kind, config) = (*kind, source.as_ref().map_or_else(|| Config(body.clone()), |it| it.config.clone()));
        let desired = &with_defaults(&session.access, kind, &config, desired);
        let (wish, seen, steps) = first_steps(session, kind, &config, desired);
        if let Some(why) = obstacle(&steps) {
            return Err(Fault::refused(why));
        }
        let after = outcome(&seen.next, &steps);
        if seen.next.has_cloud_init {
            require_way_to_address(desired, source.as_ref(), &seen.next)?;
        }
        if kind == Kind::Lxc && source.is_none() && !config.flag("unprivileged") {
            session.require_right_to_privileged().await?;
        }
        self.addresses = endpoints(&after);
        let boot_disk = config.boot_disk();
        let beside = body["storage"].as_str().or(boot_disk.as_ref().and_then(|disk| storage_of(&disk.volume)));
        if let Some(storage) = beside.filter(|_| desired.contains_key("format")) {
            self.needs.add_disk(storage, kind, desired.text("format"));
        }
        self.needs.add_new_disks(wish, &steps, beside);
        self.needs.add_hardware(&View::default(), &after);
        self.needs.memory = after.field("memory").as_u64().unwrap_or(0) << 20;
        if let Some(pool) = desired.text("pool") {
            session.require_pool(pool).await?;
            self.order.body["pool"] = pool.into();
        }
        Ok(())
    }

    async fn clone_of(
        &mut self,
        session: &Session<'_>,
        source: Guest,
        desired: &Map,
        storage: Option<&str>,
    ) -> Outcome<()> {
        if let Some(bound) =
            source.config.drives().iter().find(|it| source.kind == Kind::Lxc && storage_of(&it.volume).is_none())
        {
            return Err(Fault::refused(format!(
                "Proxmox clones no container with a bind mount, and {source} has {} as {}; take it out there",
                bound.volume, bound.slot
            )));
        }
        let unprivileged = source.config.flag("unprivileged");
        if desired.value("unprivileged").as_bool() == Some(!unprivileged) {
            return Err(Fault::refused(format!(
                "`unprivileged` is {}, but a clone keeps its template's, which is {unprivileged}",
                !unprivileged
            )));
        }
        let full = desired.value("full").as_bool().unwrap_or(true);
        let (storage, storages) = (storage.filter(|_| full), session.storages(&source.node).await?);
        let content = source.kind.content();
        if let Some(name) = storage.filter(|name| !storages.iter().any(|it| it.name == *name && it.takes(content))) {
            return Err(Fault::refused(format!(
                "a clone is made on its template's node {}, which has {}",
                source.node,
                lacking(&storages, name, content)
            )));
        }
        let is_shared = |name: &str| storages.iter().any(|it| it.name == name && it.shared);
        let drives = source.config.drives();
        let stored = || drives.iter().filter_map(|drive| Some((drive, storage_of(&drive.volume)?)));
        let travels = stored().all(|(_, storage)| is_shared(storage));
        self.can_aim = travels && storage.is_none_or(is_shared);
        let has_local_cd =
            stored().any(|(it, storage)| it.is_cd && !it.volume.contains("cloudinit") && !is_shared(storage));
        if !travels && (!full || has_local_cd) {
            let what = if full { "the CD in its template" } else { "the template of a linked clone" };
            self.needs.ties.push((source.node.clone(), what.to_owned()));
        }
        self.order.body["full"] = u8::from(full).into();
        match storage {
            Some(storage) => {
                self.order.body["storage"] = storage.into();
                self.need(storage);
            }
            None => stored().filter(|(drive, _)| !drive.is_cd).for_each(|(_, storage)| self.need(storage)),
        }
        let given = desired.text("format");
        let format = storage.map_or(given.map(str::to_owned), |storage| format_on(&storages, storage, given));
        if let Some(format) = format.filter(|_| source.kind == Kind::Qemu) {
            self.order.body["format"] = format.into();
        }
        self.order.notes = notes::inherited(source.config.notes());
        self.order.source = Some(source);
        Ok(())
    }

    fn fresh(&mut self, desired: &Map, storage: Option<&str>) -> Outcome<()> {
        let storage = storage.ok_or_else(|| Fault::refused("it needs a `storage`, since its cluster names none"))?;
        self.need(storage);
        let image = part(desired.value("image"), "volume");
        self.needs.file = desired.text("osTemplate").or(image.as_str()).map(str::to_owned);
        let disk = format!("{storage}:{}", desired.value("diskSize").as_i64().unwrap_or(DISK_SIZE));
        let (body, file) = (&mut self.order.body, self.needs.file.as_deref());
        if self.order.kind == Kind::Lxc {
            if !desired.contains_key("osTemplate") && !desired.contains_key("image") {
                return Err(Fault::refused("a new container needs a `template`, an `osTemplate` or an image"));
            }
            (body["ostemplate"], body["rootfs"]) = (file.into(), disk.into());
            body["unprivileged"] = u8::from(desired.value("unprivileged").as_bool().unwrap_or(true)).into();
            let keys: Vec<_> = desired.value("sshKeys").children().filter_map(Value::as_str).collect();
            if !keys.is_empty() {
                body["ssh-public-keys"] = keys.join("\n").into();
            }
            // Now, or the create warns that it lacks it.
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

    pub(super) async fn on(mut self, session: &Session<'_>, node: &str, desired: &Map) -> Outcome<Order> {
        if let Some(disk) = plain(&self.order.body["scsi0"]) {
            let storage = storage_of(&disk).unwrap_or_default();
            if let Some(format) = format_on(&session.storages(node).await?, storage, desired.text("format")) {
                self.order.body["scsi0"] = format!("{disk},format={format}").into();
            }
        }
        if self.can_aim && self.order.source.as_ref().is_some_and(|source| source.node != node) {
            self.order.body["target"] = node.into();
        }
        Ok(self.order)
    }
}

/// Only a guest agent or DNS can tell a VM's lease, and the wait for one that does neither takes the whole timeout.
fn require_way_to_address(desired: &Map, template: Option<&Guest>, view: &View) -> Outcome<()> {
    let address = desired.value("address");
    let is_told = desired.contains_key("agent") || address.is_unknown() || address.as_str().and_then(host_of).is_some();
    let lacks_agent = match template {
        _ if is_told => return Ok(()),
        Some(_) if view.field("agent") != true => "its template has the guest agent turned off",
        None if !part(desired.value("image"), "content").is_unknown() => "a stock cloud image has no guest agent",
        _ => return Ok(()),
    };
    Err(Fault::refused(format!(
        "{lacks_agent}, so nothing would tell its address from DHCP; give it a static `address` and `gateway`, or set \
         `agent: true` if it does run qemu-guest-agent, or `agent: false` if your DNS learns the names of DHCP clients"
    )))
}

/// The vmids of the guests that a name may stand for. Any container can be cloned, but templates come first.
fn named(survey: &Survey, kind: Kind, name: &str) -> Vec<u64> {
    let all = || survey.guests.iter().filter(|it| it.kind == kind && it.name().as_deref() == Some(name));
    let only_templates = kind == Kind::Qemu || all().any(|guest| guest.config.flag("template"));
    all().filter(|guest| !only_templates || guest.config.flag("template")).map(|guest| guest.vmid).collect()
}

async fn template(session: &Session<'_>, kind: Kind, name: &str) -> Outcome<Guest> {
    let missing = format!("the cluster has no {} template {name}", kind.noun());
    let by_id = name.parse::<u64>().ok().filter(|vmid| *vmid >= 100);
    let mut vmids = Vec::from_iter(by_id);
    if vmids.is_empty() {
        vmids = named(&*session.survey().await?, kind, name);
    }
    if vmids.is_empty() {
        // This very run may have made it.
        let survey = session.take_survey().await?;
        vmids = named(&survey, kind, name);
        if vmids.is_empty() {
            survey.require_none_unread(name)?;
            let is_blind = survey.guests.is_empty() && survey.unread.is_empty();
            let cause = if is_blind && session.sees_nothing().await? { Cause::Denied } else { Cause::Refused };
            let templates = survey.guests.iter().filter(|it| it.kind == kind && it.config.flag("template"));
            let others = match templates.filter_map(Guest::name).collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => " that the token may see (which takes VM.Audit)".to_owned(),
                names => format!("; it has {names}"),
            };
            return Err(Fault::new(cause, format!("{missing}{others}")));
        }
    }
    let [vmid] = vmids[..] else {
        return Err(Fault::refused(format!("the templates {vmids:?} are all named {name}; give `template` as a vmid")));
    };
    let fits = |guest: &Guest| guest.kind == kind && (by_id.is_some() || guest.name().as_deref() == Some(name));
    session.guest(vmid).await?.filter(fits).ok_or_else(|| Fault::refused(missing))
}

impl Session<'_> {
    async fn require_right_to_privileged(&self) -> Outcome<()> {
        let is_before_nine = self.get("/version").await?["release"].as_str().is_some_and(|it| it.starts_with("8."));
        if is_before_nine || self.get("/access/permissions?path=%2F").await?["/"].get("Sys.Modify").is_some() {
            return Ok(());
        }
        let text = format!(
            "a privileged container takes Sys.Modify on /, which the token {} lacks; grant that, or take \
             `unprivileged: false` out",
            self.access.token_id
        );
        Err(Fault::new(Cause::Denied, text))
    }

    async fn sees_nothing(&self) -> Outcome<bool> {
        let rights = self.get("/access/permissions").await?;
        Ok(!rights.as_object().into_iter().flatten().any(|(_, held)| held.get("VM.Audit").is_some()))
    }
}
