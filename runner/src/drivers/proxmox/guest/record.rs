//! A guest's private state: enough to find it, and to plan without asking the cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use wirebay_library::{Map, Value};

use super::{field_table::fields, fields::Field};
use crate::{
    Object,
    drivers::proxmox::{
        api::ApiResult,
        config::{Config, Kind},
        find::{Guest, GuestHandle},
        session::Session,
    },
};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct GuestRecord {
    pub handle: GuestHandle,
    #[serde(rename = "seen")]
    pub observed: Option<Observed>,
    /// What the guest booted with, for fields that we have written and not yet rebooted for. Proxmox shows no change
    /// to cloud-init, or to a container's network, as pending.
    pub booted: BTreeMap<String, Json>,
    /// How often we have started or rebooted it.
    pub boots: u64,
    pub address: Option<String>,
    pub address_is_from_dns: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Observed {
    pub node: String,
    pub running: bool,
    /// The ownership mark in the guest's notes.
    pub mark: Option<String>,
    /// Looked up only if the settings name a pool.
    pub pool: Option<String>,
    /// The configuration, with pending changes included.
    #[serde(rename = "next")]
    pub configured: ConfigView,
    /// The configuration that the guest runs with, if that differs.
    pub running_as: Option<ConfigView>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct ConfigView {
    pub fields: BTreeMap<String, Json>,
    pub disks: BTreeMap<String, Volume>,
    pub boot_disk: Option<String>,
    pub has_cloud_init: bool,
    /// The type of the SCSI controller.
    pub controller: Option<String>,
    /// The files that `cicustom` names, by kind, such as `user` or `network`.
    pub snippets: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Volume {
    pub id: String,
    pub bytes: u64,
    pub path: Option<String>,
}

impl ConfigView {
    pub(super) fn of(kind: Kind, config: &Config) -> ConfigView {
        let fields = fields(kind).iter().filter(|field| field.slot().is_none_or(|slot| config.text(slot).is_some()));
        let disks = config.drives().into_iter().filter(|drive| !drive.is_cd);
        ConfigView {
            fields: fields.map(|field| (field.name.clone(), field.read(config))).collect(),
            disks: disks.map(|it| (it.slot, Volume { id: it.volume, bytes: it.bytes, path: it.path })).collect(),
            boot_disk: config.boot_disk().map(|disk| disk.slot),
            has_cloud_init: config.has_cloud_init(),
            controller: config.text("scsihw"),
            snippets: config.properties("cicustom").0.into_iter().collect(),
        }
    }

    pub(super) fn field(&self, name: &str) -> &Json {
        self.fields.get(name).unwrap_or(&Json::Null)
    }

    pub(super) fn has_slot(&self, setting: &str, slot: &str) -> bool {
        let prefix = format!("{setting}.{slot}.");
        self.fields.keys().any(|name| name.starts_with(&prefix))
    }

    /// The file that cloud-init gets in place of this field.
    pub(super) fn snippet_for(&self, field: &Field) -> Option<&String> {
        self.snippets.get(field.snippet()?)
    }

    /// Each field that is called `option` and has text, such as every card's `bridge`.
    pub(super) fn all(&self, option: &str) -> impl Iterator<Item = (&str, &str)> {
        let named = self.fields.iter().filter(move |(name, _)| name.rsplit('.').next() == Some(option));
        named.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    pub(super) fn slot_of(&self, volume: &str) -> Option<&String> {
        self.disks.iter().find(|(_, disk)| disk.id == volume).map(|(slot, _)| slot)
    }
}

impl Observed {
    pub(super) fn effective(&self) -> &ConfigView {
        self.running_as.as_ref().unwrap_or(&self.configured)
    }

    /// This observation, with the configuration that `guest` has.
    pub(super) fn configured_as(&self, guest: &Guest) -> Observed {
        Observed {
            node: guest.node.clone(),
            running: self.running,
            mark: guest.mark_line().map(|mark_line| mark_line.mark),
            pool: self.pool.clone(),
            configured: ConfigView::of(guest.kind, &guest.config),
            running_as: self.running.then(|| self.effective().clone()),
        }
    }
}

impl GuestRecord {
    pub(super) fn of(object: &Object) -> Option<GuestRecord> {
        serde_json::from_value(object.private.revealed().shown()).ok().filter(|it: &GuestRecord| it.handle.vmid != 0)
    }

    pub(super) async fn observe(
        &mut self,
        session: &Session<'_>,
        guest: &Guest,
        settings: &Map,
    ) -> ApiResult<Observed> {
        let mut observed = Observed::default().configured_as(guest);
        observed.running = session.is_running(guest).await?;
        if settings.contains_key("pool") {
            observed.pool = session.listing().await?.guest(guest.vmid).and_then(|listed| listed.pool.clone());
        }
        if observed.running {
            let mut now = ConfigView::of(guest.kind, &Config(session.get(&guest.path("/config?current=1")).await?));
            now.fields.extend(self.booted.clone());
            observed.running_as = Some(now).filter(|now| *now != observed.configured);
        } else {
            self.booted.clear();
        }
        // A MAC that the user chose may be given to another guest too, so it cannot identify this one.
        let is_chosen = settings.contains_key("mac") && guest.serial() == guest.config.mac() && !self.handle.adopted;
        self.handle.serial = guest.serial().filter(|_| !is_chosen);
        self.observed = Some(observed.clone());
        Ok(observed)
    }

    /// The slot of a disk that an interrupted clone did not copy.
    pub(super) fn uncopied_disk(&self, view: &ConfigView) -> Option<&String> {
        self.handle.pending_create.as_ref()?.slots.iter().find(|slot| !view.disks.contains_key(*slot))
    }

    pub(super) fn results(&self) -> Map {
        let Some(Observed { node, configured, .. }) = &self.observed else { return Map::default() };
        let results = json!({
            "vmid": self.handle.vmid,
            "node": node,
            "name": configured.field("name").as_str().map_or_else(|| format!("guest-{}", self.handle.vmid), str::to_owned),
            "address": self.address,
            "mac": configured.field("mac"),
            "user": configured.field("user").as_str().unwrap_or("root"),
            "machineId": self.handle.machine,
            "boot": self.boots.to_string(),
        });
        Value::from(results).as_map().cloned().unwrap_or_default()
    }

    pub(super) fn object(&self) -> Object {
        Object { results: self.results(), private: json!(self).into(), ..Object::default() }
    }
}
