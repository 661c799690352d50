"""Writing a guest's config: rewritten values, new disks, and what stays pending."""

import itertools
import re
from urllib.parse import unquote

from . import fields
from .cluster import Cluster
from .errors import ApiError, bad_parameters
from .fields import CLOUD_INIT, DRIVE, GIB, NIC, VOLUME_KEY, Config, format_size, join, parse_drive
from .guest import Guest

ALWAYS_LIVE = "description|tags|onboot|protection|startup|lock"
LIVE = {
    "qemu": rf"{ALWAYS_LIVE}|name|{CLOUD_INIT.pattern}|(scsi|virtio|net|usb|unused)\d+|cpulimit|cpuunits|hotplug",
    "lxc": rf"{ALWAYS_LIVE}|cores|memory|swap|hostname|cpulimit|cpuunits|(net|mp|unused)\d+",
}


def edit(cluster: Cluster, guest: Guest, changes: Config, deletes: list[str] | None = None) -> None:
    """Key by key, so a failure leaves the earlier ones written."""
    for key in deletes or []:
        if key in guest.upcoming():
            write(cluster, guest, key, None)
    for key, value in changes.items():
        write(cluster, guest, key, saved(cluster, guest, key, value) or None)


def write(cluster: Cluster, guest: Guest, key: str, value: str | None) -> None:
    guest.pending.pop(key, None)
    if value == guest.config.get(key):
        return
    if guest.running and not is_live(guest, key, value):
        guest.pending[key] = value
    elif guest.running and value and NIC.fullmatch(key) and (problem := missing_bridge(cluster, guest, value)):
        guest.pending[key] = value
        raise bad_parameters({key: f"hotplug problem - {problem}"})
    else:
        if guest.running and (guest.kind, key) == ("lxc", "net0"):
            rewire(guest, fields.parse(guest.config.get(key, "")), fields.parse(value or ""))
        apply(cluster, guest, key, value)


def rewire(container: Guest, old: Config, new: Config) -> None:
    """A static address is put on the card. No DHCP client is started, and a lease from another network stays."""
    if "/" in new.get("ip", ""):
        container.address = new["ip"]
    elif any(old.get(name) != new.get(name) for name in ("ip", "hwaddr")):
        container.address = None


def is_live(guest: Guest, key: str, value: str | None) -> bool:
    hotplug = guest.config.get("hotplug", "1").replace("1", "network,disk,usb")
    (old, before), (new, after) = parse_drive(guest.config.get(key, "")), parse_drive(value or "")
    if (
        DRIVE.fullmatch(key)
        and old == new
        and any(before.get(it) != after.get(it) for it in ("discard", "ssd", "iothread"))
    ):
        return False
    for feature, keys in [("memory", "memory"), ("disk", r"(scsi|virtio)\d+")]:
        if guest.kind == "qemu" and re.fullmatch(keys, key) and "media=cdrom" not in (value or ""):
            return feature in hotplug
    changes_medium = "media=cdrom" in (value or "") and "media=cdrom" in guest.config.get(key, "")
    return changes_medium or re.fullmatch(LIVE[guest.kind], key) is not None


def missing_bridge(cluster: Cluster, guest: Guest, nic: str) -> str | None:
    bridge = fields.parse(nic).get("bridge")
    return f"bridge '{bridge}' does not exist" if bridge and bridge not in cluster.nodes[guest.node].bridges else None


def apply_pending(cluster: Cluster, guest: Guest) -> None:
    for key, value in guest.pending.items():
        apply(cluster, guest, key, value)
    guest.pending.clear()


def apply(cluster: Cluster, guest: Guest, key: str, value: str | None) -> None:
    old = guest.volumes().get(key)
    if value is None:
        guest.config.pop(key, None)
    else:
        guest.config[key] = value
    if new := guest.volumes().get(key):
        for other, volid in guest.volumes().items():
            if volid == new and other != key and other.startswith("unused"):
                del guest.config[other]
    if old and old != new:
        let_go(cluster, guest, key, old)


def let_go(cluster: Cluster, guest: Guest, key: str, volid: str) -> None:
    """A detached disk of the guest's own is kept as unused, until that entry is deleted too."""
    storage = cluster.storage_of(guest.node, volid)
    volume = storage.find(guest.node, volid)
    if volume is None or volume.owner != guest.vmid:
        return
    if key.startswith("unused") or "cloudinit" in volid:
        storage.volumes.remove(volume)
    else:
        guest.config[next(it for n in itertools.count() if (it := f"unused{n}") not in guest.config)] = volid


def saved(cluster: Cluster, guest: Guest, key: str, value: str) -> str:
    if key == "tags":
        return fields.save_tags(value)
    if key == "description":
        return value.rstrip()
    if key == "sshkeys":
        fields.check_public_keys(unquote(value))
    if key in ("nameserver", "searchdomain") and guest.kind == "lxc":
        return " ".join(fields.split_list(value))
    if NIC.fullmatch(key):
        return fields.save_nic(guest.kind, value)
    if DRIVE.fullmatch(key):
        return saved_drive(cluster, guest, value)
    if VOLUME_KEY.fullmatch(key):
        cluster.volume(guest.node, value)
    return value


def saved_drive(cluster: Cluster, guest: Guest, value: str) -> str:
    volid, options = parse_drive(value)
    if ":" not in volid:
        return join(options, volid)
    storage, name = cluster.storage_of(guest.node, volid), volid.partition(":")[2]
    content = "images" if guest.kind == "qemu" else "rootdir"
    source = options.pop("import-from", None)
    if source and name != "0":
        raise ApiError("'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
    if name == "cloudinit":
        volume = storage.allocate(guest.node, guest.vmid, content, 4 << 20, f"vm-{guest.vmid}-cloudinit", "qcow2")
        return join(options | {"media": "cdrom"}, volume.volid)
    if re.fullmatch(r"\d+(\.\d+)?", name):
        size = importable_size(cluster, guest, source) if source else int(float(name) * GIB)
        # An import falls back to what the storage can hold, and an empty disk does not.
        format = options.pop("format", cluster.volume(guest.node, source).format if source else "raw")
        if format != "raw" and not storage.has_files and not source:
            raise ApiError(f"unsupported format '{format}'")
        volume = storage.allocate(guest.node, guest.vmid, content, size, format=format)
        volume.origin = source
    else:
        volume = cluster.volume(guest.node, volid)
    return join(options | {"size": format_size(volume.size)}, volume.volid)


def importable_size(cluster: Cluster, guest: Guest, source: str) -> int:
    if source.startswith("/"):
        raise ApiError("Only root can pass arbitrary filesystem paths.")
    volume = cluster.volume(guest.node, source)
    if volume.content not in ("images", "import"):
        raise ApiError(f"{source} has wrong type '{volume.content}' - needs to be 'images' or 'import'")
    return volume.size
