"""What a start and a stop do to a guest."""

import json
import re
import time
from urllib.parse import unquote

from .cluster import Cluster
from .editing import apply_pending, missing_bridge
from .errors import ApiError
from .fields import CLOUD_INIT, DEVICE, NIC, mac_of, parse
from .guest import Guest


def boot(cluster: Cluster, guest: Guest) -> None:
    if guest.is_template:
        raise ApiError(f"you can't start a {'vm' if guest.kind == 'qemu' else 'CT'} if it's a template")
    apply_pending(cluster, guest)
    for volid in guest.volumes().values():
        cluster.volume(guest.node, volid)
    for key, value in guest.config.items():
        if NIC.fullmatch(key) and (problem := missing_bridge(cluster, guest, value)):
            raise ApiError(problem)
    for key, value in guest.config.items():
        if (device := DEVICE.fullmatch(key)) and (name := parse(value).get("mapping")):
            if guest.node not in cluster.mappings.get((device[1], name), []):
                raise ApiError(f"{device[1].upper()} device mapping not found for '{name}'")
            if parse(value).get("pcie") == "1" and "q35" not in guest.config.get("machine", ""):
                raise ApiError("q35 machine model is not enabled")
    if guest.habits.fails_to_start:
        status = "start failed: QEMU exited with code 1" if guest.kind == "qemu" else "startup failed"
        raise ApiError(status, log="cannot set up guest memory 'pc.ram': Cannot allocate memory")
    guest.running, guest.boots, guest.booted_at = True, guest.boots + 1, time.monotonic()
    cpu = parse(guest.config.get("cpu", ""), "cputype").get("cputype", "kvm64")
    guest.inside.booted = not guest.habits.needs_v3 or cpu in ("host", "max", "x86-64-v3", "x86-64-v4")
    guest.inside.logins_hang = guest.kind == "lxc" and parse(guest.config.get("features", "")).get("nesting") != "1"
    if guest.inside.booted:
        connect(cluster, guest)


def disk_names(cluster: Cluster, guest: Guest) -> list[str]:
    """From machine version 10.0, a SCSI disk's `device_id` takes the place of its serial."""
    names = []
    for key in filter(re.compile(r"scsi\d+").fullmatch, guest.volumes()):
        options = parse(guest.config[key])
        serial = None if cluster.is_at_least(9) else options.get("serial")
        names.append(f"scsi-0QEMU_QEMU_HARDDISK_{serial or f'drive-{key}'}")
        names += [f"wwn-{options['wwn']}"] if "wwn" in options else []
    return names


def halt(cluster: Cluster, guest: Guest) -> None:
    guest.running, guest.address = False, None
    if guest.machine:
        guest.machine.stop()
    apply_pending(cluster, guest)


def sees_cloud_init(guest: Guest) -> bool:
    is_modern = "q35" in guest.config.get("machine", "") or guest.config.get("bios") == "ovmf"
    drives = (key for key, volid in guest.volumes().items() if "cloudinit" in volid)
    return any(guest.habits.sees_ide or not is_modern or not key.startswith("ide") for key in drives)


def run_cloud_init(guest: Guest) -> tuple[str, str, str]:
    """Gives the address, the keys and the instance id. A snippet is taken to hold DHCP, or no key."""
    config, snippets = guest.config, parse(guest.config.get("cicustom", ""))
    ip = "dhcp" if "network" in snippets else parse(config.get("ipconfig0", "")).get("ip", "dhcp")
    # Each key is written into YAML unquoted, where such a colon makes a map of it.
    keys = [it for it in unquote(config.get("sshkeys", "")).splitlines() if not re.search(r":(\s|$)", it)]
    data = {key: value for key, value in config.items() if CLOUD_INIT.fullmatch(key) or key == "name"}
    instance = json.dumps([data, mac_of(config.get("net0", ""))], sort_keys=True)
    if instance != guest.inside.instance and "user" not in snippets and config.get("ciupgrade") != "0":
        guest.inside.upgrades += 1
    guest.inside.instance = instance
    return ip, "" if "user" in snippets else "\n".join(keys), instance


def connect(cluster: Cluster, guest: Guest) -> None:
    """Gives the guest its address and its sshd."""
    config = guest.config
    if guest.kind == "lxc":
        ip, keys, instance = parse(config.get("net0", "")).get("ip", "manual"), guest.root_keys, ""
    elif sees_cloud_init(guest):
        ip, keys, instance = run_cloud_init(guest)
    else:
        ip, keys, instance = "dhcp", "", ""
    guest.inside.keys = keys.splitlines()
    guest.address = None if "net0" not in config or ip == "manual" else f"{guest.lease}/8" if ip == "dhcp" else ip
    if cluster.machines and keys and guest.address and guest.address.startswith("127."):
        guest.machine = guest.machine or cluster.machines.make(guest.vmid, has_cloud_init=guest.kind == "qemu")
        user = config.get("ciuser", "debian") if guest.kind == "qemu" else "root"
        guest.machine.start(guest.address.partition("/")[0], user, keys, instance, guest.habits)
