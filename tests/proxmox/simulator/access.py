"""The API token, and what each config key asks of it."""

import re
import uuid
from dataclasses import dataclass, field

from .errors import ApiError, bad_parameters, forbidden
from .fields import CLOUD_INIT, DEVICE, NIC, VOLUME_KEY, Config, parse, parse_drive

PRIVILEGES = [
    *(f"VM.{name}" for name in ("Allocate", "Audit", "Clone", "GuestAgent.Audit", "Migrate", "PowerMgmt", "Snapshot")),
    *(f"VM.Config.{name}" for name in ("CDROM", "CPU", "Cloudinit", "Disk", "HWType", "Memory", "Network", "Options")),
    *(f"Datastore.{name}" for name in ("Allocate", "AllocateSpace", "AllocateTemplate", "Audit")),
    *("SDN.Use", "Sys.AccessNetwork", "Sys.Audit", "Mapping.Use", "Pool.Allocate", "Pool.Audit"),
]
KEY_GROUPS = {
    "CPU": "cores|cpu|cpulimit|cpuunits|numa|smp|sockets|vcpus",
    "Memory": "memory|balloon|shares|swap",
    "HWType": r"acpi|hotplug|kvm|machine|scsihw|smbios1|tablet|vga|watchdog|audio0|(serial|hostpci|usb)\d+",
    "Disk": f"boot|bootdisk|{VOLUME_KEY.pattern}",
    "Network": f"{NIC.pattern}|hostname|nameserver|searchdomain",
}


@dataclass
class Token:
    id: str = "wirebay@pve!homelab"
    secret: str = field(default_factory=lambda: str(uuid.uuid4()))
    privileges: list[str] = field(default_factory=lambda: list(PRIVILEGES))
    # Guests on which it has no privilege at all.
    hidden: list[int] = field(default_factory=list)

    def has(self, path: str, *any_of: str) -> bool:
        return path not in (f"/vms/{vmid}" for vmid in self.hidden) and any(it in self.privileges for it in any_of)

    def need(self, path: str, *any_of: str) -> None:
        if not self.has(path, *any_of):
            raise forbidden(f"{path}, {'|'.join(any_of)}")

    def need_bridge(self, nic: str) -> None:
        if bridge := parse(nic).get("bridge"):
            self.need(f"/sdn/zones/localnetwork/{bridge}", "SDN.Use")

    def need_for_config(self, kind: str, vmid: int, changes: Config, before: Config) -> None:
        path = f"/vms/{vmid}"
        for key, value in changes.items():
            refuse_what_is_for_root(kind, key, value, before)
            if kind == "qemu" and CLOUD_INIT.fullmatch(key):
                self.need(path, "VM.Config.Cloudinit", "VM.Config.Network")
            elif VOLUME_KEY.fullmatch(key) and ("media=cdrom" in value or "cloudinit" in value):
                self.need(path, "VM.Config.CDROM")
            else:
                group = next((group for group, keys in KEY_GROUPS.items() if re.fullmatch(keys, key)), "Options")
                self.need(path, f"VM.Config.{group}")
            if (device := DEVICE.fullmatch(key)) and value:
                self.need(f"/mapping/{device[1]}/{parse(value)['mapping']}", "Mapping.Use")
            if NIC.fullmatch(key):
                self.need_bridge(value)
            if VOLUME_KEY.fullmatch(key) and (new := re.fullmatch(r"(.+):([\d.]+|cloudinit)", parse_drive(value)[0])):
                self.need(f"/storage/{new[1]}", "Datastore.AllocateSpace")


def refuse_what_is_for_root(kind: str, key: str, value: str, before: Config) -> None:
    if key == "skiplock":
        raise bad_parameters({key: "Only root may use this option."})
    if kind == "qemu":
        if key in ("args", "lock", "hookscript"):
            raise ApiError(f"only root can set '{key}' config")
        if DEVICE.fullmatch(key) and value and "mapping" not in parse(value):
            raise ApiError(f"only root can set '{key}' config for non-mapped devices")
    elif key == "features" and before.get("unprivileged") != "1":
        raise forbidden("changing feature flags for privileged container is only allowed for root@pam")
    elif key == "features" and parse(value) | {"nesting": ""} != parse(before.get(key, "")) | {"nesting": ""}:
        raise forbidden("changing feature flags (except nesting) is only allowed for root@pam")
    elif re.fullmatch(r"hookscript|dev\d+", key):
        raise forbidden(f"changing {key} is only allowed for root@pam")
    elif VOLUME_KEY.fullmatch(key) and parse_drive(value)[0].startswith("/"):
        raise forbidden("mount point type bind is only allowed for root@pam")
