//! The defaults that a guest or a disk gets once, when it is created.

use serde_json::{Map as JsonMap, Value as Json};
use wirebay_library::{Map, Value};

use super::{field_table::fields, record::ConfigView, refusals::is_q35, settings::is_blank, steps::EFI_DISK};
use crate::drivers::{
    common::settings::Settings,
    proxmox::{
        access::ClusterAccess,
        api::{ApiError, ApiResult},
        config::{Config, Kind, Properties, storage_of},
        find::Guest,
        part,
        storage::{Storage, disk_format_for},
    },
};

/// The default size of an empty disk, in GiB.
pub(super) const DISK_SIZE: i64 = 8;

/// The settings of a new guest, with the defaults that it gets once and that are not enforced afterwards.
pub(super) fn with_defaults(access: &ClusterAccess, kind: Kind, config: &Config, desired: &Map) -> Map {
    let (mut settings, cluster, view) = (desired.clone(), desired.value("cluster"), ConfigView::of(kind, config));
    let bridge = access.bridge.as_deref().or(view.field("bridge").is_null().then_some("vmbr0"));
    // Without a user, cloud-init gives the keys to one whose name only the image knows.
    let needs_user = desired.contains_key("sshKeys") && view.field("user").is_null();
    // A recent systemd needs nesting, which no token may give to a privileged container.
    let needs_nesting = config.flag("unprivileged") && config.properties("features").get("nesting").is_none();
    for field in fields(kind).iter().filter(|field| view.snippet_for(field).is_none()) {
        let default = match field.name.as_str() {
            "bridge" => Json::from(bridge).into(),
            name @ ("nameserver" | "searchDomain") => part(cluster, name),
            "address" => "dhcp".into(),
            "user" if needs_user => "root".into(),
            "nesting" if needs_nesting => true.into(),
            // Otherwise each new name, key or address would make cloud-init upgrade all packages at the next boot.
            "upgrade" => false.into(),
            _ => Value::Null,
        };
        if !default.is_null() {
            settings.entry(field.name.clone()).or_insert(default);
        }
    }
    settings
}

/// Cloud images have a driver for this controller. Many have none for IDE under q35 or UEFI.
fn has_virtio_scsi(config: &Config) -> bool {
    config.text("scsihw").is_some_and(|it| it.starts_with("virtio-scsi"))
}

/// Removes what a clone must not inherit: protection, and a cloud-init drive that it might not see.
pub(super) fn removals(guest: &Guest, desired: &Map) -> JsonMap<String, Json> {
    let (config, mut parameters) = (&guest.config, JsonMap::new());
    if config.flag("protection") {
        parameters.insert("protection".to_owned(), 0.into());
    }
    let machine = desired.text("machine").map(str::to_owned).or(config.text("machine"));
    let is_uefi = desired.value("uefi").as_bool().unwrap_or(config.text("bios").as_deref() == Some("ovmf"));
    let drive = config.drives().into_iter().find(|it| it.slot.starts_with("ide") && it.volume.contains("cloudinit"));
    if let Some(drive) =
        drive.filter(|_| has_virtio_scsi(config) && (is_uefi || machine.as_deref().is_some_and(is_q35)))
    {
        parameters.insert("delete".to_owned(), drive.slot.into());
    }
    parameters
}

/// A cloud-init drive for a new VM that lacks one.
pub(super) fn cloud_init_drive(guest: &Guest, desired: &Map) -> ApiResult<JsonMap<String, Json>> {
    if guest.kind == Kind::Lxc || is_blank(guest.kind, desired) || guest.config.has_cloud_init() {
        return Ok(JsonMap::new());
    }
    // From the top, since `disks` and the data disks take the lower slots.
    let scsi = (10..=30).rev().map(|number| format!("scsi{number}")).filter(|_| has_virtio_scsi(&guest.config));
    let slot =
        scsi.chain(["ide2", "ide0", "ide3", "ide1"].map(str::to_owned)).find(|it| guest.config.text(it).is_none());
    let disk = guest.config.boot_disk();
    let Some((slot, storage)) = slot.zip(disk.as_ref().and_then(|disk| storage_of(&disk.volume))) else {
        return Err(ApiError::refused(format!("{guest} has no disk, or no free slot for a cloud-init drive")));
    };
    Ok(JsonMap::from_iter([(slot, format!("{storage}:cloudinit").into())]))
}

/// The drive string for a new disk, on its own `storage` or else on the boot disk's.
pub(super) fn allocation(guest: &Guest, slot: &str, desired: &Map, storages: &[Storage]) -> ApiResult<String> {
    let disk = part(desired.value("disks"), slot);
    let (named, boot) = (part(&disk, "storage"), guest.config.boot_disk());
    let storage = named.as_str().or(boot.as_ref().and_then(|boot| storage_of(&boot.volume)));
    let storage =
        storage.ok_or_else(|| ApiError::refused(format!("{guest} has no disk yet, so a new one needs a `storage`")))?;
    let mut drive = Properties::parse(&match slot {
        // With no keys, Secure Boot is off, and an unsigned system boots too.
        EFI_DISK => format!("{storage}:1,efitype=4m,pre-enrolled-keys=0"),
        _ => format!("{storage}:{}", part(&disk, "size").as_i64().unwrap_or(DISK_SIZE)),
    });
    if guest.kind == Kind::Lxc {
        drive.set("mp", part(&disk, "path").as_str().map(str::to_owned));
        drive.set("backup", Some("1".to_owned()));
    } else {
        drive.set("format", disk_format_for(storages, storage, part(&disk, "format").as_str()));
    }
    for (option, on) in [("discard", "on"), ("ssd", "1"), ("iothread", "1")] {
        drive.set(option, (part(&disk, option).as_bool() == Some(true)).then(|| on.to_owned()));
    }
    Ok(drive.to_string())
}
