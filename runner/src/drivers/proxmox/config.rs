//! A guest's configuration, in the loose types that Proxmox gives it.

use std::{fmt, net::IpAddr};

use serde_json::Value as Json;

pub(super) const GIB: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Qemu,
    Lxc,
}

impl Kind {
    pub(super) fn of(word: &str) -> Option<Kind> {
        [Kind::Qemu, Kind::Lxc].into_iter().find(|kind| kind.api_name() == word)
    }

    pub(super) fn api_name(self) -> &'static str {
        if self == Kind::Qemu { "qemu" } else { "lxc" }
    }

    pub(super) fn noun(self) -> &'static str {
        if self == Kind::Qemu { "VM" } else { "container" }
    }

    /// The content type that a storage needs for this kind's disks.
    pub(super) fn content(self) -> &'static str {
        if self == Kind::Qemu { "images" } else { "rootdir" }
    }

    pub(super) fn name_key(self) -> &'static str {
        if self == Kind::Qemu { "name" } else { "hostname" }
    }
}

/// A string, number or boolean as the text that Proxmox uses for it.
pub(super) fn scalar_text(json: &Json) -> Option<String> {
    match json {
        Json::String(text) => Some(text.clone()),
        Json::Number(number) => Some(number.to_string()),
        Json::Bool(flag) => Some(u8::from(*flag).to_string()),
        _ => None,
    }
}

pub(super) fn number(json: &Json) -> Option<u64> {
    scalar_text(json)?.parse().ok()
}

pub(super) fn is_on(text: &str) -> bool {
    matches!(text, "1" | "on" | "yes" | "true")
}

pub(super) fn flag(json: &Json) -> bool {
    scalar_text(json).is_some_and(|text| is_on(&text))
}

pub(super) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// A property string, such as `virtio=BC:24:11:00:00:01,bridge=vmbr0`. A part with no `=` has the empty name.
#[derive(Clone, Debug, Default)]
pub(super) struct Properties(pub Vec<(String, String)>);

impl Properties {
    pub(super) fn parse(text: &str) -> Properties {
        let parts = text.split(',').filter(|part| !part.is_empty());
        let parts = parts.map(|part| part.split_once('=').unwrap_or(("", part)));
        Properties(parts.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn set(&mut self, name: &str, value: Option<String>) {
        match (self.0.iter().position(|(known, _)| known == name), value) {
            (Some(at), Some(value)) => self.0[at].1 = value,
            (Some(at), None) => drop(self.0.remove(at)),
            (None, Some(value)) => self.0.push((name.to_owned(), value)),
            (None, None) => {}
        }
    }

    /// A VM keeps its MAC under the name of its network card's model.
    pub(super) fn mac(&self) -> Option<&(String, String)> {
        self.0.iter().find(|(_, value)| is_mac(value))
    }
}

impl fmt::Display for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |(name, value): &(String, String)| match name.as_str() {
            "" => value.clone(),
            _ => format!("{name}={value}"),
        };
        f.write_str(&self.0.iter().map(part).collect::<Vec<_>>().join(","))
    }
}

pub(super) fn is_mac(text: &str) -> bool {
    text.len() == 17 && text.split(':').all(|pair| pair.len() == 2 && pair.chars().all(|c| c.is_ascii_hexdigit()))
}

/// A static address, with the network on which no other guest may have it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct StaticAddress {
    pub ip: IpAddr,
    pub bridge: String,
    pub vlan: Option<u64>,
}

impl fmt::Display for StaticAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.ip, self.bridge)?;
        self.vlan.map_or(Ok(()), |vlan| write!(f, ", VLAN {vlan},"))
    }
}

/// A disk, a mount point or a CD.
pub(super) struct Drive {
    pub slot: String,
    pub volume: String,
    pub bytes: u64,
    pub is_cd: bool,
    pub path: Option<String>,
}

/// The storage in a volume's id. `None` for a path on the host, and for an empty drive.
pub(super) fn storage_of(volume: &str) -> Option<&str> {
    volume.split_once(':').map(|(storage, _)| storage).filter(|storage| !storage.starts_with('/'))
}

#[derive(Clone, Debug, Default)]
pub(super) struct Config(pub Json);

impl Config {
    pub(super) fn text(&self, key: &str) -> Option<String> {
        scalar_text(&self.0[key])
    }

    pub(super) fn flag(&self, key: &str) -> bool {
        flag(&self.0[key])
    }

    pub(super) fn properties(&self, key: &str) -> Properties {
        Properties::parse(&self.text(key).unwrap_or_default())
    }

    pub(super) fn notes(&self) -> &str {
        self.0["description"].as_str().unwrap_or_default()
    }

    pub(super) fn mac(&self) -> Option<String> {
        self.properties("net0").mac().map(|(_, mac)| mac.to_ascii_uppercase())
    }

    pub(super) fn static_addresses(&self, kind: Kind) -> Vec<StaticAddress> {
        let (keys, mut all) = (self.0.as_object().into_iter().flat_map(|config| config.keys()), Vec::new());
        for number in keys.filter_map(|key| key.strip_prefix("net")) {
            let card = self.properties(&format!("net{number}"));
            let addresses =
                if kind == Kind::Qemu { self.properties(&format!("ipconfig{number}")) } else { card.clone() };
            all.extend(["ip", "ip6"].into_iter().filter_map(|name| {
                let ip = addresses.get(name)?.split_once('/')?.0.parse().ok()?;
                let vlan = card.get("tag").and_then(|tag| tag.parse().ok());
                Some(StaticAddress { ip, bridge: card.get("bridge")?.to_owned(), vlan })
            }));
        }
        all
    }

    pub(super) fn drives(&self) -> Vec<Drive> {
        const BUSES: [&str; 8] = ["scsi", "virtio", "sata", "ide", "efidisk", "tpmstate", "mp", "rootfs"];
        let keys = self.0.as_object().into_iter().flat_map(|config| config.keys());
        let slots = keys.filter(|key| BUSES.contains(&key.trim_end_matches(|c: char| c.is_ascii_digit())));
        let drive = |slot: &String| {
            let drive = self.properties(slot);
            let volume = ["", "file", "volume"].iter().find_map(|name| drive.get(name))?.to_owned();
            let is_cd = drive.get("media") == Some("cdrom") || volume.contains("cloudinit");
            let (bytes, path) = (drive.get("size").and_then(size).unwrap_or(0), drive.get("mp").map(str::to_owned));
            Some(Drive { slot: slot.clone(), volume, bytes, is_cd, path })
        };
        slots.filter_map(drive).collect()
    }

    pub(super) fn boot_disk(&self) -> Option<Drive> {
        let (boot, legacy) = (self.properties("boot"), self.text("bootdisk"));
        let order = boot.get("order").unwrap_or_default().split(';').chain(legacy.as_deref());
        let mut disks = self.drives();
        let mut order = order.chain(["rootfs", "scsi0", "virtio0", "sata0", "ide0"]);
        let at = order.find_map(|slot| disks.iter().position(|disk| disk.slot == slot && !disk.is_cd))?;
        Some(disks.swap_remove(at))
    }

    pub(super) fn has_cloud_init(&self) -> bool {
        self.drives().iter().any(|drive| drive.volume.contains("cloudinit"))
    }
}

/// A size with no unit is in bytes.
fn size(text: &str) -> Option<u64> {
    let power = text.chars().last().and_then(|unit| "KMGT".find(unit)).map_or(0, |at| at + 1);
    let number: f64 = text.trim_end_matches(['K', 'M', 'G', 'T']).parse().ok()?;
    Some((number * (1u64 << (10 * power)) as f64) as u64)
}

/// A size for display: a whole number of GiB, or rounded up to two decimals.
pub(super) fn gibibytes(bytes: u64) -> Json {
    match bytes.is_multiple_of(GIB) {
        true => (bytes / GIB).into(),
        false => ((bytes as f64 / GIB as f64 * 100.0).ceil() / 100.0).into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_boot_disk_is_the_first_in_the_boot_order_that_is_no_cd() {
        let config = Config(json!({
            "boot": "order=ide2;virtio1;scsi0", "scsihw": "lsi", "scsi0": "a:vm-1-disk-0,size=8G",
            "ide2": "a:vm-1-cloudinit,media=cdrom", "virtio1": "file=b:vm-1-disk-1,size=2252M",
        }));
        let disk = config.boot_disk().unwrap();
        assert_eq!((disk.slot.as_str(), storage_of(&disk.volume)), ("virtio1", Some("b")));
        assert_eq!(gibibytes(disk.bytes), json!(2.2));
        assert!(config.has_cloud_init());
    }
}
