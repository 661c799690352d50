//! One setting of a guest: how it is read from a configuration, and written to one.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde_json::{Map as JsonMap, Value as Json};
use wirebay_library::{Map, Value, ValuePath};

use self::Encoding::*;
use super::ssh_keys::{key_lines, yaml_safe};
use crate::drivers::{
    common::settings::Settings,
    proxmox::{
        api::encoded,
        config::{Config, Kind, Properties, is_on, items, scalar_text},
        part,
    },
};

/// What a change to a field requires on a running guest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Requires {
    Nothing,
    Reboot,
    /// The change is written now, and can wait for whenever the guest next boots.
    NextBoot,
    Replacement,
    /// Only root@pam, and no token, may write the field.
    Root,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Text,
    /// A number, with the default that Proxmox assumes.
    Count(Option<u64>),
    /// A boolean, with the default that Proxmox assumes.
    Flag(bool),
    /// A boolean that is written as one of two words: on, and off.
    Switch(&'static str, &'static str),
    Tags,
    Keys,
    Mac,
    Address,
    Gateway,
    Machine,
}

pub(super) struct Field {
    /// The path in the settings: `cores`, or `networks.net1.bridge`.
    pub name: String,
    pub kind: Kind,
    pub encoding: Encoding,
    /// The key in the configuration. Empty for the boot disk, whichever slot that is in.
    pub key: String,
    pub property: Option<&'static str>,
    pub requires: Requires,
}

/// The properties that may be written with no name.
const UNNAMED: [&str; 5] = ["current", "type", "enabled", "cputype", "volume"];

impl Field {
    pub(super) fn path(&self) -> ValuePath {
        self.name.split('.').fold(ValuePath::default(), |path, name| path.field(name))
    }

    /// `networks` for `networks.net1.bridge`.
    pub(super) fn setting(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// `bridge` for `networks.net1.bridge`.
    pub(super) fn option(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// `net1` for `networks.net1.bridge`.
    pub(super) fn slot(&self) -> Option<&str> {
        Some(self.name.split_once('.')?.1.split_once('.')?.0)
    }

    /// The name of another option of the same card, disk or device.
    pub(super) fn sibling(&self, option: &str) -> String {
        format!("{}{option}", self.name.trim_end_matches(self.option()))
    }

    pub(super) fn given(&self, settings: &Map) -> Value {
        setting_at(settings, &self.name)
    }

    pub(super) fn is_cloud_init(&self) -> bool {
        self.snippet().is_some()
    }

    /// The kind of `cicustom` snippet that would override this field.
    pub(super) fn snippet(&self) -> Option<&'static str> {
        match self.key.trim_end_matches(|c: char| c.is_ascii_digit()) {
            _ if self.kind == Kind::Lxc => None,
            "ipconfig" | "nameserver" | "searchdomain" => Some("network"),
            "ciuser" | "sshkeys" | "ciupgrade" => Some("user"),
            _ => None,
        }
    }

    pub(super) fn is_network(&self) -> bool {
        self.key.starts_with("net") || self.key.starts_with("ipconfig")
    }

    pub(super) fn is_disk_option(&self) -> bool {
        self.key.is_empty() || self.setting() == "disks"
    }

    /// The value that the field is reset to when its setting is removed. `None` if it stays as it is.
    pub(super) fn cleared(&self) -> Option<Json> {
        match self.encoding {
            Address if self.slot().is_none() => Some("dhcp".into()),
            Tags | Keys => Some(Json::Array(Vec::new())),
            _ => ["address", "vlan", "gateway", "nameserver", "searchDomain"]
                .contains(&self.option())
                .then_some(Json::Null),
        }
    }

    fn key_in(&self, config: &Config) -> String {
        if self.key.is_empty() {
            config.boot_disk().map(|disk| disk.slot).unwrap_or_default()
        } else {
            self.key.clone()
        }
    }

    /// Equality, but for key comments and for machine types, which Proxmox pins to a version by itself.
    pub(super) fn is_satisfied_by(&self, wanted: &Json, real: &Json) -> bool {
        let family = |name: &str, prefix| wanted == name && real.as_str().is_some_and(|it| it.starts_with(prefix));
        match self.encoding {
            Machine if family("q35", "pc-q35-") || family("pc", "pc-i440fx-") => true,
            Keys => written_keys(wanted) == written_keys(real),
            _ => wanted == real,
        }
    }

    pub(super) fn read(&self, config: &Config) -> Json {
        let (key, property, kind) = (&*self.key_in(config), self.property, self.kind);
        let all = config.properties(key);
        let is_static = |name| all.get(name).is_some_and(|address: &str| address.contains('/'));
        let text = match property {
            None => config.text(key),
            Some(name) if matches!(self.encoding, Address | Gateway) && !is_static("ip") && is_static("ip6") => {
                all.get(&format!("{name}6")).map(str::to_owned)
            }
            Some(name) => all.get(name).or(all.get("").filter(|_| UNNAMED.contains(&name))).map(str::to_owned),
        };
        let set = |items: Vec<String>| BTreeSet::from_iter(items).into_iter().collect();
        match self.encoding {
            Text | Address | Gateway => text.map(|text| text.trim().to_owned()).into(),
            Machine => text.unwrap_or_else(|| "pc".to_owned()).into(),
            Count(None) if key == "cores" && kind == Kind::Qemu && text.is_none() => 1.into(),
            Count(default) => text.and_then(|text| text.parse::<u64>().ok()).or(default).into(),
            Flag(default) => text.map_or(default, |text| is_on(&text)).into(),
            Switch(on, _) => (text.as_deref() == Some(on)).into(),
            Mac => all.mac().map(|(_, mac)| mac.to_ascii_uppercase()).into(),
            Tags => {
                let text = text.unwrap_or_default().to_ascii_lowercase();
                set(text.split([';', ',', ' ']).filter(|tag| !tag.is_empty()).map(str::to_owned).collect())
            }
            Keys => set(key_lines(&percent_decode_str(&text.unwrap_or_default()).decode_utf8_lossy())),
        }
    }

    pub(super) fn write(&self, edit: &mut ConfigEdit<'_>, value: &Json) {
        let (key, property) = (&*self.key_in(edit.config), self.property);
        let text = match self.encoding {
            Tags => Some(items(value).iter().filter_map(Json::as_str).collect::<Vec<_>>().join(";")),
            Keys => Some(encoded(&Vec::from_iter(written_keys(value)).join("\n"))),
            Switch(on, off) => Some(if *value == true { on } else { off }.to_owned()),
            _ => scalar_text(value),
        };
        let text = text.filter(|text| !text.is_empty());
        let Some(name) = property else {
            let number =
                text.as_ref().filter(|_| matches!(self.encoding, Count(_) | Flag(_))).and_then(|it| it.parse().ok());
            return edit.set(key, number.map_or_else(|| text.into(), |number: u64| number.into()));
        };
        let mut all = edit.properties(key);
        let is_six = text.as_ref().is_some_and(|text| text.contains(':'));
        match self.encoding {
            Mac => {
                let name = all.mac().map_or(name, |(name, _)| name).to_owned();
                all.0.retain(|(name, _)| !name.is_empty());
                all.set(&name, text);
            }
            Address => {
                let was = self.read(edit.config);
                let was_six = was.as_str().is_some_and(|it| it.contains(':'));
                let (old, old_gateway) = if was_six { ("ip6", "gw6") } else { ("ip", "gw") };
                if was_six != is_six && was.as_str().is_some_and(|it| it.contains('/'))
                    || value == "dhcp"
                    || value.is_null()
                {
                    [old, old_gateway].into_iter().for_each(|name| all.set(name, None));
                }
                all.set(if is_six { "ip6" } else { "ip" }, text);
            }
            Gateway if text.is_none() => ["gw", "gw6"].into_iter().for_each(|name| all.set(name, None)),
            Gateway if is_six => all.set("gw6", text),
            _ if UNNAMED.contains(&name) && all.get(name).is_none() => all.set("", text),
            _ => all.set(name, text),
        }
        edit.set(key, Some(all.to_string()).filter(|text| !text.is_empty()).into());
    }
}

/// The value at a field's name.
pub(super) fn setting_at(settings: &Map, name: &str) -> Value {
    let mut names = name.split('.');
    let first = settings.value(names.next().unwrap_or_default()).clone();
    names.fold(first, |value, name| part(&value, name))
}

fn written_keys(keys: &Json) -> BTreeSet<String> {
    items(keys).iter().filter_map(Json::as_str).map(yaml_safe).collect()
}

/// Changes to a configuration. Keys and properties that they do not name are kept.
pub(super) struct ConfigEdit<'a> {
    pub kind: Kind,
    pub config: &'a Config,
    /// A null value deletes its key.
    changes: BTreeMap<String, Json>,
}

impl<'a> ConfigEdit<'a> {
    pub(super) fn new(kind: Kind, config: &'a Config) -> ConfigEdit<'a> {
        ConfigEdit { kind, config, changes: BTreeMap::new() }
    }

    pub(super) fn set(&mut self, key: &str, value: Json) {
        self.changes.insert(key.to_owned(), value);
    }

    pub(super) fn is_free(&self, key: &str) -> bool {
        !self.changes.contains_key(key) && self.config.text(key).is_none()
    }

    pub(super) fn properties(&self, key: &str) -> Properties {
        let text = self.changes.get(key).map_or_else(|| self.config.text(key), scalar_text);
        let card = |number| if self.kind == Kind::Qemu { "virtio".to_owned() } else { format!("name=eth{number}") };
        Properties::parse(&text.or_else(|| key.strip_prefix("net").map(card)).unwrap_or_default())
    }

    pub(super) fn parameters(self) -> JsonMap<String, Json> {
        let (deleted, set): (Vec<_>, Vec<_>) = self.changes.into_iter().partition(|(_, value)| value.is_null());
        let deleted: Vec<_> = deleted.into_iter().map(|(key, _)| key).collect();
        set.into_iter().chain((!deleted.is_empty()).then(|| ("delete".to_owned(), deleted.join(",").into()))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drivers::proxmox::guest::field_table::fields;

    fn written(kind: Kind, config: Json, values: Json) -> Json {
        let config = Config(config);
        let mut edit = ConfigEdit::new(kind, &config);
        let given = || fields(kind).iter().filter_map(|field| Some((field, values.get(&field.name)?)));
        given().for_each(|(field, value)| field.write(&mut edit, value));
        let after = Config(edit.parameters().into());
        given().for_each(|(field, value)| assert_eq!(field.read(&after), *value, "{}", field.name));
        after.0
    }

    #[test]
    fn a_write_reads_back_and_keeps_the_mac_and_all_else_that_it_does_not_name() {
        let config = json!({
            "net0": "e1000=BC:24:11:00:00:01,bridge=a,firewall=1,tag=5", "memory": "current=512",
            "ipconfig0": "ip=10.0.0.5/24,gw=10.0.0.1,ip6=auto", "machine": "pc,viommu=intel",
        });
        let values = json!({
            "bridge": "b", "vlan": null, "memory": 1024, "address": "dhcp", "machine": "q35", "tags": [],
            "sshKeys": ["ssh-ed25519 AAAA+/= a@b", "ssh-rsa AAAA"],
        });
        let expected = json!({
            "net0": "e1000=BC:24:11:00:00:01,bridge=b,firewall=1", "memory": "current=1024", "delete": "tags",
            "ipconfig0": "ip6=auto,ip=dhcp", "machine": "q35,viommu=intel",
            "sshkeys": "ssh-ed25519%20AAAA%2B%2F%3D%20a%40b%0Assh-rsa%20AAAA",
        });
        assert_eq!(written(Kind::Qemu, config, values), expected);
    }

    #[test]
    fn a_container_keeps_its_address_on_its_network_card_in_either_ip_version() {
        let config = json!({"net0": "name=eth0,hwaddr=BC:24:11:00:00:01,ip=10.0.0.5/24,gw=10.0.0.1"});
        let values = json!({"address": "fd00::5/64", "gateway": "fd00::1", "mac": "BC:24:11:00:00:02", "swap": 0});
        let expected = json!({"net0": "name=eth0,hwaddr=BC:24:11:00:00:02,ip6=fd00::5/64,gw6=fd00::1", "swap": 0});
        assert_eq!(written(Kind::Lxc, config, values), expected);
    }
}
