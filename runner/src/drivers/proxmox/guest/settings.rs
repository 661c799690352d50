//! The settings of a VM and of a container, and their validation.

use std::net::IpAddr;

use wirebay_library::{Attribute, Map, ResourceType, Value};

use super::{
    slots,
    ssh_keys::{has_yaml_unsafe_options, key_lines, split_comment},
};
use crate::{
    ProviderError,
    drivers::{
        common::settings::{
            Check, Reading, Settings, boolean, duration, failed, integer, label, list, one_of, optional, required,
        },
        proxmox::{
            access,
            config::{Kind, is_mac, storage_of},
            identifier, part,
            session::DEFAULT_TIMEOUT,
            storage::FORMATS,
        },
    },
};

macro_rules! attributes {
    ($($own:literal),*) => {{
        const ALL: &[Attribute] = &[
            required("cluster"), optional("name"), optional("defaultName"), optional("template"), optional("full"),
            optional("image"), optional("node"), optional("vmid"), optional("cores"), optional("memory"),
            optional("diskSize"), optional("disks"), optional("storage"), optional("bridge"), optional("vlan"),
            optional("mac"), optional("tags"), optional("nameserver"), optional("searchDomain"), optional("sshKeys"),
            optional("address"), optional("gateway"), optional("started"), optional("onBoot"), optional("replaceOn"),
            optional("replace"), optional("snapshot"), optional("timeout"), optional("networks"), optional("pool"),
            $(optional($own)),*
        ];
        ALL
    }};
}

const RESULTS: &[&str] = &["vmid", "node", "name", "address", "mac", "user", "machineId", "boot"];

pub(in super::super) const VM: ResourceType = ResourceType {
    name: "proxmox.vm",
    attributes: attributes!(
        "machine",
        "agent",
        "user",
        "dataDisks",
        "cpu",
        "uefi",
        "upgrade",
        "discard",
        "ssd",
        "iothread",
        "format",
        "pci",
        "usb"
    ),
    results: RESULTS,
    verbs: super::verbs::VERBS,
};

pub(in super::super) const CONTAINER: ResourceType = ResourceType {
    name: "proxmox.container",
    attributes: attributes!("osTemplate", "swap", "unprivileged", "nesting", "features", "bindMounts"),
    results: RESULTS,
    verbs: super::verbs::VERBS,
};

pub(super) fn check(kind: Kind, mut with: Map) -> Result<Map, ProviderError> {
    // An empty list counts as absent, except for `tags`, where it asks for none.
    with.retain(|name, it| name == "tags" || it.as_list().is_none_or(|items| !items.is_empty()));
    with.retain(|_, it| it.as_map().is_none_or(|entries| !entries.is_empty()));
    let mut with = Check::new(if kind == Kind::Qemu { &VM } else { &CONTAINER }, with)?
        .or("started", true)
        .or("timeout", DEFAULT_TIMEOUT)
        .read("name", name)?
        .read("vmid", integer(100..=999_999_999))?
        .read("cores", integer(1..=8192))?
        .read("memory", integer(16..=1 << 30))?
        .read("swap", integer(0..=1 << 30))?
        .read("diskSize", integer(1..=1 << 20))?
        .read("pool", pool)?
        .read("cpu", cpu)?
        .read("tags", tags)?
        .read("nameserver", access::nameservers)?
        .read("sshKeys", keys)?
        .read("osTemplate", volume)?
        .read("replaceOn", list(one_of(&["template", "image", "sshKeys", "nameserver", "mac"])))?
        .read("replace", one_of(&["delete-first", "create-first"]))?
        .read("timeout", duration)?;
    for name in ["template", "defaultName", "searchDomain", "user"] {
        with = with.read(name, label)?;
    }
    for name in ["node", "storage", "machine"] {
        with = with.read(name, if name == "machine" { machine } else { identifier })?;
    }
    for name in ["full", "started", "onBoot", "snapshot", "agent", "unprivileged", "nesting", "uefi", "upgrade"] {
        with = with.read(name, boolean)?;
    }
    let mut settings = disk_options(card(with)?)?.done();
    slots::check(kind, &mut settings)?;
    check_combinations(kind, &settings)?;
    access::check(settings)
}

/// Checks the settings that the first network card shares with further ones.
pub(super) fn card(with: Check) -> Result<Check, ProviderError> {
    let gateway = |value: &Value| ip(value.as_str().unwrap_or_default()).ok_or_else(|| "an IP address".into());
    let with = with.read("bridge", identifier)?.read("vlan", integer(1..=4094))?.read("mac", mac)?;
    let with = with.read("address", address)?.read("gateway", gateway)?;
    let family = |name| Some(with.settings().text(name).filter(|it| *it != "dhcp")?.contains(':'));
    let has_gateway = family("gateway").is_some() && !with.settings().value("address").is_unknown();
    if has_gateway && family("gateway") != family("address") {
        return Err(failed("`gateway` needs a static `address` of the same IP version"));
    }
    Ok(with)
}

/// Checks the options that a VM's boot disk shares with further disks.
pub(super) fn disk_options(with: Check) -> Result<Check, ProviderError> {
    with.read("discard", boolean)?.read("ssd", boolean)?.read("iothread", boolean)?.read("format", one_of(FORMATS))
}

/// The rules that span settings.
fn check_combinations(kind: Kind, settings: &Map) -> Result<(), ProviderError> {
    let given = |name: &str| settings.contains_key(name);
    let sources: Vec<_> = ["template", "osTemplate", "image"].into_iter().filter(|name| given(name)).collect();
    let (content, is_lxc) = (part(settings.value("image"), "content"), kind == Kind::Lxc);
    let is_linked = settings.value("full").as_bool() == Some(false);
    let mut keys = settings.value("sshKeys").children().filter_map(Value::as_str);
    let has_unfit_key = !is_lxc && keys.any(has_yaml_unsafe_options);
    Err(failed(match (&sources[..], content.as_str()) {
        ([one, other, ..], _) => format!("it is made from `{one}` or from `{other}`, so give only one"),
        ([], _) if is_lxc && !given("vmid") => "a container needs a `template`, an `osTemplate` or an image".into(),
        (_, Some(content)) if (content == "vztmpl") != is_lxc => {
            format!("a {} cannot be made from an image whose content is `{content}`", kind.noun())
        }
        _ if is_linked && given("storage") => {
            "a linked clone stays on its template's storage; take `storage` out, or set `full`".into()
        }
        _ if is_linked && given("format") => {
            "a linked clone keeps its template's format; take `format` out, or set `full`".into()
        }
        _ if has_unfit_key => "Proxmox cannot give a VM a key in `sshKeys` that has `: ` or ` #` in its options".into(),
        _ => return Ok(()),
    }))
}

/// Whether the guest starts with an empty disk, and so has neither cloud-init nor an address.
pub(super) fn is_blank(kind: Kind, settings: &Map) -> bool {
    let image = settings.value("image");
    kind == Kind::Qemu
        && !settings.contains_key("template")
        && (image.is_null() || part(image, "content").as_str() == Some("iso"))
}

/// Turns `text` into a name that Proxmox accepts.
pub(in super::super) fn host_name(text: &str) -> String {
    let name: String = text.chars().take(63).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("guest").to_owned()
}

pub(super) fn name_of(settings: &Map) -> String {
    settings.text("name").map_or_else(|| host_name(settings.text("defaultName").unwrap_or_default()), str::to_owned)
}

fn name(value: &Value) -> Reading {
    let name = value.as_text().filter(|name| name.split('.').all(|label| host_name(label) == label));
    name.map(|name| name.as_ref().into()).ok_or_else(|| "a DNS name: letters, digits and inner hyphens".into())
}

fn machine(value: &Value) -> Reading {
    let fits = |text: &&str| identifier(&text.replace('+', "").into()).is_ok();
    let text = value.as_str().filter(fits).ok_or("a machine type, such as q35 or pc")?;
    Ok(if text == "i440fx" { "pc" } else { text }.into())
}

fn cpu(value: &Value) -> Reading {
    identifier(value).map_err(|_| "a CPU type, such as host or x86-64-v3".into())
}

fn pool(value: &Value) -> Reading {
    let fits = value.as_text().is_some_and(|text| text.split('/').all(|name| identifier(&name.into()).is_ok()));
    if fits { label(value) } else { Err("the name of a pool, such as lab or lab/web".into()) }
}

fn volume(value: &Value) -> Reading {
    let fits = value.as_str().is_some_and(|text| storage_of(text).is_some());
    if fits { label(value) } else { Err("a volume, such as local:vztmpl/debian-13.tar.zst".into()) }
}

fn mac(value: &Value) -> Reading {
    let mac = value.as_str().map(|text| text.replace('-', ":").to_ascii_uppercase()).filter(|text| is_mac(text));
    mac.map(Value::from).ok_or_else(|| "a MAC address, such as BC:24:11:00:00:01".into())
}

fn ip(text: &str) -> Option<Value> {
    text.trim().parse::<IpAddr>().ok().filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_string().into())
}

fn address(value: &Value) -> Reading {
    let text = value.as_str().unwrap_or_default().trim();
    let with_prefix = text.split_once('/').and_then(|(host, prefix)| {
        let prefix = prefix.parse::<u8>().ok().filter(|it| *it <= if host.contains(':') { 128 } else { 32 })?;
        Some(format!("{}/{prefix}", ip(host)?.as_str()?))
    });
    let address = with_prefix.or_else(|| text.eq_ignore_ascii_case("dhcp").then(|| "dhcp".to_owned()));
    address.map(Value::from).ok_or_else(|| "an address with its prefix, such as 10.0.0.5/24, or dhcp".into())
}

/// A sorted list without duplicates, so that equal sets compare equal.
fn set_of(value: &Value, items: impl Fn(&str) -> Option<Vec<String>>) -> Option<Value> {
    if value.has_unknown() {
        return Some(Value::Unknown);
    }
    let mut all = std::collections::BTreeSet::new();
    for item in value.as_list().unwrap_or(std::slice::from_ref(value)) {
        all.extend(items(&item.as_text()?)?);
    }
    Some(all.into_iter().map(Value::from).collect::<Value>().secret_if(value.has_secret()))
}

fn tags(value: &Value) -> Reading {
    let tag = |tag: &str| {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let fits = tag.starts_with(is_word) && tag.chars().all(|c| is_word(c) || "+.-".contains(c));
        fits.then(|| vec![tag.to_ascii_lowercase()])
    };
    set_of(value, tag).ok_or_else(|| "a list of tags of letters, digits, `_`, `+`, `.` and `-`".into())
}

fn keys(value: &Value) -> Reading {
    let is_key = |line: &String| split_comment(line).is_some();
    let keys = set_of(value, |text| Some(key_lines(text)).filter(|lines| lines.iter().all(is_key)));
    let is_private = value.children().any(|it| it.as_str().is_some_and(|it| it.contains("PRIVATE KEY-----")));
    keys.ok_or_else(|| match is_private {
        true => "public keys (it, or a file in `sshKeyFiles`, holds a private key: give the .pub file)".into(),
        false => "public keys as in a .pub file, such as ssh-ed25519 AAAA…, and so must `sshKeyFiles`".into(),
    })
}
