//! The settings that are maps: disks, network cards, devices and bind mounts by slot, and a container's features.

use wirebay_library::{Attribute, Map, ResourceType, Value};

use super::settings::{card, disk_options};
use crate::{
    ProviderError,
    drivers::{
        common::settings::{Check, Reading, Settings, boolean, failed, integer, label, optional, required},
        proxmox::{config::Kind, identifier, part},
    },
};

/// The schema of each entry of such a setting.
struct Entry {
    shape: ResourceType,
    /// The allowed buses, each with its lowest slot number.
    buses: &'static [(&'static str, u8)],
    read: fn(Check) -> Result<Check, ProviderError>,
}

const fn shape(name: &'static str, attributes: &'static [Attribute]) -> ResourceType {
    ResourceType { name, attributes, results: &[], verbs: &[] }
}

const DISK: Entry = Entry {
    shape: shape(
        "a VM's disk",
        &[
            required("size"),
            optional("storage"),
            optional("format"),
            optional("discard"),
            optional("ssd"),
            optional("iothread"),
        ],
    ),
    buses: &[("scsi", 1), ("virtio", 1)],
    read: |it| disk_options(sized(it)?),
};

const MOUNT_POINT: Entry = Entry {
    shape: shape("a container's disk", &[required("size"), required("path"), optional("storage")]),
    buses: &[("mp", 0)],
    read: |it| sized(it)?.read("path", path),
};

const BIND_MOUNT: Entry = Entry {
    shape: shape("a bind mount", &[required("source"), required("path"), optional("readOnly")]),
    buses: &[("mp", 0)],
    read: |it| it.read("source", path)?.read("path", path)?.read("readOnly", boolean),
};

const CARD: Entry = Entry {
    shape: shape(
        "a network card",
        &[required("bridge"), optional("vlan"), optional("mac"), optional("address"), optional("gateway")],
    ),
    buses: &[("net", 1)],
    read: card,
};

const PCI: Entry = Entry {
    shape: shape("a PCI device", &[required("mapping"), optional("pcie")]),
    buses: &[("hostpci", 0)],
    read: |it| it.read("mapping", mapping)?.read("pcie", boolean),
};

const USB: Entry = Entry {
    shape: shape("a USB device", &[required("mapping")]),
    buses: &[("usb", 0)],
    read: |it| it.read("mapping", mapping),
};

const FEATURES: ResourceType = shape(
    "`features`",
    &[optional("nesting"), optional("keyctl"), optional("fuse"), optional("mknod"), optional("mount")],
);

fn sized(with: Check) -> Result<Check, ProviderError> {
    with.read("size", integer(1..=1 << 20))?.read("storage", identifier)
}

fn path(value: &Value) -> Reading {
    match value.as_str() {
        Some(path) if path.starts_with('/') && !path.contains([',', '=']) => label(value),
        _ => Err("an absolute path with no `,` or `=`".to_owned()),
    }
}

fn mapping(value: &Value) -> Reading {
    let must = "a name from Datacenter, Resource Mappings, since only root may pass a device by its address";
    identifier(value).map_err(|_| must.to_owned())
}

fn file_systems(value: &Value) -> Reading {
    let fits = value.as_str().is_some_and(|text| text.split(';').all(|name| identifier(&name.into()).is_ok()));
    if fits { label(value) } else { Err("file systems with `;` between them, such as nfs;cifs".to_owned()) }
}

impl Entry {
    fn check(&self, setting: &str, slot: &str, value: &Value) -> Result<Value, ProviderError> {
        let fits = |&(bus, first): &(&str, u8)| (first..=9).any(|number| slot == format!("{bus}{number}"));
        if !self.buses.iter().any(fits) {
            let slots: Vec<_> = self.buses.iter().map(|(bus, first)| format!("{bus}{first} to {bus}9")).collect();
            return Err(failed(format!("`{setting}` has `{slot}`, but its keys must be {}", slots.join(", or "))));
        }
        if value.is_unknown() {
            return Ok(Value::Unknown);
        }
        let checked = Check::new(&self.shape, value.as_map().cloned().unwrap_or_default()).and_then(self.read);
        let checked = checked.map_err(|error| failed(format!("{setting}.{slot}: {error}")))?;
        Ok(Value::from(checked.done()).secret_if(value.is_secret()))
    }
}

/// The map of a setting, if it is given and known.
fn entries(settings: &Map, setting: &str) -> Result<Option<Map>, ProviderError> {
    let given = settings.get(setting).filter(|it| !it.is_unknown());
    given.map(|it| it.as_map().cloned().ok_or_else(|| failed(format!("`{setting}` must be a map")))).transpose()
}

pub(super) fn check(kind: Kind, settings: &mut Map) -> Result<(), ProviderError> {
    let disk = if kind == Kind::Qemu { DISK } else { MOUNT_POINT };
    for (setting, entry) in
        [("disks", disk), ("networks", CARD), ("pci", PCI), ("usb", USB), ("bindMounts", BIND_MOUNT)]
    {
        let Some(given) = entries(settings, setting)? else { continue };
        let checked = given.iter().map(|(slot, it)| Ok((slot.clone(), entry.check(setting, slot, it)?)));
        let checked = checked.collect::<Result<Value, ProviderError>>()?.secret_if(settings.value(setting).is_secret());
        settings.insert(setting.to_owned(), checked);
    }
    let mut bound = settings.value("bindMounts").as_map().into_iter().flat_map(Map::keys);
    if let Some(slot) = bound.find(|slot| part(settings.value("disks"), slot).as_map().is_some()) {
        return Err(failed(format!("`disks` and `bindMounts` both have {slot}; give one another slot")));
    }
    let Some(features) = entries(settings, "features")? else { return Ok(()) };
    let mut features = Check::new(&FEATURES, features)?.read("mount", file_systems)?;
    for name in ["nesting", "keyctl", "fuse", "mknod"] {
        features = features.read(name, boolean)?;
    }
    let mut features = features.done();
    if let Some(nesting) = features.shift_remove("nesting")
        && settings.insert("nesting".to_owned(), nesting).is_some()
    {
        return Err(failed("`nesting` is given twice, by itself and in `features`"));
    }
    settings.insert("features".to_owned(), features.into());
    Ok(())
}
