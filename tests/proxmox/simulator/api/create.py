"""Creating, cloning and destroying guests."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..booting import boot, halt
from ..cluster import Cluster
from ..editing import edit
from ..errors import ApiError
from ..fields import NIC, VOLUME_KEY, Config, check_public_keys, join, parse_drive, save_nic
from ..guest import Guest, noun
from ..routes import GUEST, Call, route
from ..tasks import Task, fork

CREATE_ONLY = {"vmid", "start", "storage", "pool", "unique", "force", "bwlimit", "import-working-storage", "ha-managed"}
CREATE_ONLY |= {"ostemplate", "password", "ssh-public-keys", "restore", "ignore-unpack-errors"}


def identifiers() -> Config:
    return {"smbios1": f"uuid={uuid.uuid4()}", "vmgenid": str(uuid.uuid4())}


def claim(cluster: Cluster, vmid: int, kind: str, node: str) -> Guest:
    if other := cluster.guests.get(vmid):
        raise ApiError(
            f"unable to create {noun(kind)} {vmid} - {other.noun} {vmid} already exists on node '{other.node}'"
        )
    return cluster.add_guest(vmid, kind, node, {"lock": "create"})


@contextmanager
def removed_on_failure(cluster: Cluster, guest: Guest, prefix: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        cluster.remove_guest(guest)
        raise ApiError(prefix + error.message) from None


@route("POST", "/nodes/{node}/{kind}")
def create(call: Call) -> str:
    cluster, vmid = call.cluster, int(call.get("vmid"))
    config = {key: value for key, value in call.parameters.items() if key not in CREATE_ONLY}
    cluster.token.need(f"/vms/{vmid}", "VM.Allocate")
    if call.kind == "lxc":
        config.setdefault("rootfs", f"{call.get('storage', 'local')}:4")
        if call.get("unprivileged") == "0" and cluster.is_at_least(9):
            cluster.token.need("/", "Sys.Modify")
    cluster.token.need_for_config(call.kind, vmid, config, {"unprivileged": call.get("unprivileged", "1")})
    cluster.check_pool(call.get("pool"))
    cluster.check_quorum()
    for key, value in config.items():
        if VOLUME_KEY.fullmatch(key) and ":" in (volid := parse_drive(value)[0]):
            cluster.storage_of(call.node, volid)
    if call.kind == "lxc":
        check_public_keys(call.get("ssh-public-keys"))
        if cluster.volume(call.node, call.get("ostemplate")).content != "vztmpl":
            raise ApiError(f"unable to use volume {call.get('ostemplate')} - content type needs to be 'vztmpl'")
        filled = {"arch": "amd64", "ostype": "debian", "hostname": f"CT{vmid}", "memory": "512", "swap": "512"}
        filled["unprivileged"] = "1"
    else:
        disks = [key for key in sorted(config) if VOLUME_KEY.fullmatch(key) and "cloudinit" not in config[key]]
        filled = identifiers() | {"meta": "creation-qemu=10.1.2", "boot": "order=" + ";".join([*disks[:1], "net0"])}
    guest = claim(cluster, vmid, call.kind, call.node)
    guest.root_keys, guest.pool = call.get("ssh-public-keys"), call.get("pool")
    prefix = f"unable to create {guest.noun} {vmid} - "

    def work(task: Task) -> None:
        with removed_on_failure(cluster, guest, prefix):
            task.stage("claimed")
            edit(cluster, guest, filled | config)
            task.stage("described")
        guest.config.pop("lock", None)
        if call.flag("start"):
            try:
                boot(cluster, guest)
            except ApiError as error:
                task.log.append(error.message)

    task = Task(cluster, call.node, guest.task_type("create"), vmid)
    task.undo = lambda: cluster.remove_guest(guest)
    return task.start(work)


def check_clone(call: Call, source: Guest, target: str, full: bool) -> None:
    cluster = call.cluster
    cluster.check_quorum()
    cluster.check_online(target)
    cluster.check_pool(call.get("pool"))
    source.check_unlocked()
    for key, value in source.config.items():
        if source.kind == "lxc" and VOLUME_KEY.fullmatch(key) and parse_drive(value)[0].startswith("/"):
            raise ApiError(f"unable to clone mountpoint '{key}' (type bind)")
    for name in ("storage", "format"):
        if call.get(name) and not full:
            raise ApiError(f"parameter '{name}' not allowed for linked clones")
    if not full and not source.is_template:
        raise ApiError("Linked clone feature is not supported for a guest that is no template")
    if source.kind == "lxc" and source.running and not call.get("snapname"):
        raise ApiError("Full clone of a running container is only possible from a snapshot")
    if call.get("storage"):
        cluster.storage(source.node, call.get("storage"))
        if target != source.node and not cluster.storage(target, call.get("storage")).shared:
            raise ApiError(f"can't clone to non-shared storage '{call.get('storage')}'")
    for volid in source.volumes().values():
        storage = cluster.storage_of(source.node, volid)
        cluster.token.need(f"/storage/{call.get('storage', storage.name)}", "Datastore.AllocateSpace")
        if target != source.node and not (storage.shared and storage.is_on(target)):
            raise ApiError(f"can't clone {source.noun} to node '{target}' ({source.noun} uses local storage)")
    for key, value in source.config.items():
        if NIC.fullmatch(key):
            cluster.token.need_bridge(value)


def copy(cluster: Cluster, source: Guest, clone: Guest, options: Config, full: bool) -> None:
    """Everything but the lock."""
    for key, value in source.config.items():
        if NIC.fullmatch(key):
            clone.config[key] = save_nic(source.kind, value, keep_mac=False)
        elif key not in ("template", "lock", "parent") and not key.startswith("unused"):
            clone.config[key] = (
                copy_drive(cluster, source, clone, value, options, full) if key in source.volumes() else value
            )
    if source.kind == "qemu":
        clone.config |= identifiers() | {"name": f"Copy-of-VM-{source.config.get('name', source.vmid)}"}
    clone.config |= {key: options[key].rstrip() for key in ("name", "hostname", "description") if options.get(key)}
    clone.habits, clone.root_keys = replace(source.habits), source.root_keys
    clone.pool = options.get("pool", "")


def copy_drive(cluster: Cluster, source: Guest, clone: Guest, drive: str, options: Config, full: bool) -> str:
    volid, properties = parse_drive(drive)
    old = cluster.volume(source.node, volid)
    if old.owner is None:
        return drive
    storage = cluster.storage_of(source.node, options.get("storage", volid))
    name = f"vm-{clone.vmid}-cloudinit" if "cloudinit" in volid else ""
    new = storage.allocate(source.node, clone.vmid, old.content, old.size, name, options.get("format", old.format))
    new.origin = volid
    if not full and not name and storage.has_files:
        new.volid = f"{volid}/{new.volid.partition(':')[2]}"
    return join(properties, new.volid)


@route("POST", GUEST + "/clone", "VM.Clone")
def clone(call: Call) -> str:
    cluster, newid = call.cluster, int(call.get("newid"))
    cluster.token.need(f"/vms/{newid}", "VM.Allocate")
    source = call.guest
    target, full = call.get("target", source.node), call.get("full", "0" if source.is_template else "1") == "1"
    check_clone(call, source, target, full)
    task = Task(cluster, source.node, source.task_type("clone"), source.vmid)
    task.newid = newid

    def check_free() -> None:
        cluster.wait_for_file("qemu", newid)
        if newid in cluster.guests:
            raise ApiError(f"unable to create VM {newid}: config file already exists")

    def fill(new: Guest) -> None:
        with removed_on_failure(cluster, new, "clone failed: "):
            task.log.append(f"create {'full' if full else 'linked'} clone of {source.noun} {source.vmid}")
            task.stage("claimed")
            copy(cluster, source, new, call.parameters, full)
            task.stage("described")
        new.config.pop("lock", None)
        new.node = target

    def clone_vm(task: Task) -> None:
        check_free()
        fill(cluster.add_guest(newid, "qemu", source.node, {"lock": "clone"}))

    if source.kind == "qemu":
        check_free()
        return task.start(clone_vm)

    container = claim(cluster, newid, "lxc", source.node)
    source.config["lock"] = "disk"

    def clone_container(task: Task) -> None:
        fill(container)
        source.config.pop("lock", None)

    def undo() -> None:
        cluster.remove_guest(container)
        source.config.pop("lock", None)

    task.undo = undo
    return task.start(clone_container)


def make_template(cluster: Cluster, guest: Guest) -> None:
    for key, volid in guest.volumes().items():
        volume = cluster.volume(guest.node, volid)
        if volume.owner == guest.vmid and "cloudinit" not in volid:
            volume.volid = volid.replace(f"vm-{guest.vmid}-", f"base-{guest.vmid}-")
            guest.config[key] = guest.config[key].replace(volid, volume.volid)
    guest.config["template"] = "1"


@route("POST", GUEST + "/template", "VM.Allocate")
def template(call: Call) -> str:
    guest = call.guest
    guest.check_unlocked()
    if guest.snapshots:
        raise ApiError(f"unable to create template, because {guest.noun} contains snapshots")
    if guest.running:
        raise ApiError(f"you can't convert a {guest.noun} to template if {guest.noun} is running")
    return fork(
        call.cluster, guest.node, guest.task_type("template"), guest.vmid, lambda _: make_template(call.cluster, guest)
    )


@route("DELETE", GUEST, "VM.Allocate")
def destroy(call: Call) -> str:
    cluster, guest = call.cluster, call.guest
    if guest.config.get("protection") == "1":
        raise ApiError(f"can't remove {guest.noun} {guest.vmid} - protection mode enabled")
    if guest.kind == "lxc":
        guest.check_unlocked()
    if guest.running and guest.kind == "qemu":
        raise ApiError(f"VM {guest.vmid} is running - destroy failed")
    if guest.running and not call.flag("force"):
        raise ApiError(f"unable to destroy CT {guest.vmid} - container is running")

    def work(task: Task) -> None:
        with cluster.file_lock(guest):
            guest.check_unlocked()
            task.stage("locked")
            halt(cluster, guest)
            cluster.remove_guest(guest, unreferenced=call.flag("destroy-unreferenced-disks"))

    return fork(cluster, guest.node, guest.task_type("destroy"), guest.vmid, work)
