//! The table of a guest's fields, which drift, impacts and writes all use.

use std::sync::LazyLock;

use super::fields::{
    Encoding::{self, *},
    Field,
    Requires::{self, *},
};
use crate::drivers::proxmox::config::Kind;

/// A key of the configuration, or `key.property`, and what a change there requires. `#` stands for a slot or its
/// number.
type ConfigLocation = Option<(&'static str, Requires)>;

/// A setting, with its location in a VM and in a container.
type Row = (&'static str, Encoding, ConfigLocation, ConfigLocation);

const GUEST: &[Row] = &[
    ("name", Text, Some(("name", Nothing)), Some(("hostname", Nothing))),
    ("tags", Tags, Some(("tags", Nothing)), Some(("tags", Nothing))),
    ("onBoot", Flag(false), Some(("onboot", Nothing)), Some(("onboot", Nothing))),
    ("cores", Count(None), Some(("cores", Reboot)), Some(("cores", Nothing))),
    ("cpu", Text, Some(("cpu.cputype", Reboot)), None),
    ("memory", Count(Some(512)), Some(("memory.current", Reboot)), Some(("memory", Nothing))),
    ("swap", Count(Some(512)), None, Some(("swap", Nothing))),
    ("machine", Machine, Some(("machine.type", Reboot)), None),
    ("uefi", Switch("ovmf", "seabios"), Some(("bios", Reboot)), None),
    ("agent", Flag(false), Some(("agent.enabled", Reboot)), None),
    ("nesting", Flag(false), None, Some(("features.nesting", Reboot))),
    ("features.keyctl", Flag(false), None, Some(("features.keyctl", Root))),
    ("features.fuse", Flag(false), None, Some(("features.fuse", Root))),
    ("features.mknod", Flag(false), None, Some(("features.mknod", Root))),
    ("features.mount", Text, None, Some(("features.mount", Root))),
    ("unprivileged", Flag(false), None, Some(("unprivileged", Replacement))),
    ("nameserver", Text, Some(("nameserver", NextBoot)), Some(("nameserver", Reboot))),
    ("searchDomain", Text, Some(("searchdomain", NextBoot)), Some(("searchdomain", Reboot))),
    ("user", Text, Some(("ciuser", Reboot)), None),
    ("sshKeys", Keys, Some(("sshkeys", NextBoot)), None),
    ("upgrade", Flag(true), Some(("ciupgrade", NextBoot)), None),
];

const CARD: &[Row] = &[
    ("bridge", Text, Some(("net#.bridge", Nothing)), Some(("net#.bridge", Nothing))),
    ("vlan", Count(None), Some(("net#.tag", Nothing)), Some(("net#.tag", Nothing))),
    // Cloud-init knows a network card by its MAC.
    ("mac", Mac, Some(("net#.virtio", Reboot)), Some(("net#.hwaddr", Nothing))),
    ("address", Address, Some(("ipconfig#.ip", Reboot)), Some(("net#.ip", Nothing))),
    ("gateway", Gateway, Some(("ipconfig#.gw", Reboot)), Some(("net#.gw", Nothing))),
];

const DISK: &[Row] = &[
    ("discard", Switch("on", "ignore"), Some(("#.discard", Reboot)), None),
    ("ssd", Flag(false), Some(("#.ssd", Reboot)), None),
    ("iothread", Flag(false), Some(("#.iothread", Reboot)), None),
];

const PCI: &[Row] =
    &[("mapping", Text, Some(("#.mapping", Reboot)), None), ("pcie", Flag(false), Some(("#.pcie", Reboot)), None)];

const USB: &[Row] = &[("mapping", Text, Some(("#.mapping", Nothing)), None)];

const BIND_MOUNT: &[Row] = &[
    ("source", Text, None, Some(("#.volume", Root))),
    ("path", Text, None, Some(("#.mp", Root))),
    ("readOnly", Flag(false), None, Some(("#.ro", Root))),
];

/// The settings whose entries are devices that come and go, by slot.
pub(super) const DEVICE_SETTINGS: [&str; 3] = ["networks", "pci", "usb"];

fn table(kind: Kind) -> Vec<Field> {
    let mut all = Vec::new();
    let mut add = |prefix: &str, slot: &str, rows: &[Row]| {
        for &(name, encoding, vm, container) in rows {
            let Some((location, requires)) = (if kind == Kind::Qemu { vm } else { container }) else { continue };
            let (key, property) = location.split_once('.').map_or((location, None), |(key, it)| (key, Some(it)));
            all.push(Field {
                name: format!("{prefix}{name}"),
                kind,
                encoding,
                key: key.replace('#', slot),
                property,
                requires,
            });
        }
    };
    add("", "", GUEST);
    add("", "0", CARD);
    add("", "", DISK);
    for number in 1..=9 {
        add(&format!("networks.net{number}."), &number.to_string(), CARD);
    }
    let groups = [
        ("disks", "scsi", DISK),
        ("disks", "virtio", DISK),
        ("pci", "hostpci", PCI),
        ("usb", "usb", USB),
        ("bindMounts", "mp", BIND_MOUNT),
    ];
    for (setting, bus, rows) in groups {
        (0..=9).for_each(|number| add(&format!("{setting}.{bus}{number}."), &format!("{bus}{number}"), rows));
    }
    all
}

pub(super) fn fields(kind: Kind) -> &'static [Field] {
    static TABLES: LazyLock<[Vec<Field>; 2]> = LazyLock::new(|| [Kind::Qemu, Kind::Lxc].map(table));
    &TABLES[usize::from(kind == Kind::Lxc)]
}
