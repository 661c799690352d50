"""Migration."""

from ..booting import boot, halt
from ..cluster import Cluster
from ..errors import ApiError, bad_parameters
from ..fields import DEVICE, Json, join, parse_drive
from ..guest import Guest
from ..routes import GUEST, Call, route
from ..storages import Volume
from ..tasks import Task, fork


def local_volumes(cluster: Cluster, guest: Guest) -> dict[str, Volume]:
    volumes = {key: cluster.volume(guest.node, volid) for key, volid in guest.volumes().items()}
    return {key: volume for key, volume in volumes.items() if volume.node}


def relocate(cluster: Cluster, guest: Guest, target: str, storage: str = "") -> None:
    for key, old in local_volumes(cluster, guest).items():
        origin = cluster.storage_of(guest.node, old.volid)
        if storage in ("", "1", origin.name):
            old.node = target
            continue
        name = f"vm-{guest.vmid}-cloudinit" if "cloudinit" in old.volid else ""
        new = cluster.storage(target, storage).allocate(target, guest.vmid, old.content, old.size, name)
        origin.volumes.remove(old)
        guest.config[key] = join(parse_drive(guest.config[key])[1], new.volid)
    guest.node = target


@route("GET", GUEST + "/migrate", "VM.Migrate")
def preconditions(call: Call) -> Json:
    cluster, guest = call.cluster, call.guest
    storages = [cluster.storage_of(guest.node, volid) for volid in guest.volumes().values()]
    allowed = [node for node in cluster.nodes if node != guest.node and all(it.is_on(node) for it in storages)]
    if guest.kind == "lxc":
        return {"running": int(guest.running), "allowed-nodes": allowed}
    disks = [{"volid": it.volid, "size": it.size} for it in local_volumes(cluster, guest).values()]
    return {"running": int(guest.running), "allowed_nodes": allowed, "local_disks": disks, "local_resources": []}


@route("POST", GUEST + "/migrate", "VM.Migrate")
def migrate(call: Call) -> str:
    cluster, target = call.cluster, call.get("target")
    if target == call.node:
        raise bad_parameters({"target": "target is local node."})
    cluster.check_quorum()
    cluster.check_online(target)
    guest, storage = call.guest, call.get("targetstorage") or call.get("target-storage")
    guest.check_unlocked()
    if guest.running and guest.kind == "qemu" and not call.flag("online"):
        raise ApiError("can't migrate running VM without --online")
    if guest.running and guest.kind == "lxc" and not call.flag("restart"):
        raise ApiError("can't migrate running container without --online or --restart")
    for volid in guest.volumes().values():
        cluster.storage_of(target, volid if storage in ("", "1") else storage)

    def work(task: Task) -> None:
        if guest.running and any(map(DEVICE.fullmatch, guest.config)):
            raise ApiError("migration aborted", log="can't live migrate running VM which uses mapped devices")
        for volume in local_volumes(cluster, guest).values():
            problem = ""
            if volume.owner != guest.vmid:
                problem = f"owned by other VM (owner = VM {volume.owner})" if volume.owner else "local cdrom image"
            elif guest.running and guest.kind == "qemu" and not call.flag("with-local-disks"):
                problem = "can't live migrate attached local disks without with-local-disks option"
            elif guest.snapshots and "cloudinit" not in volume.volid and (guest.running or volume.format != "qcow2"):
                problem = "non-migratable snapshot exists"
            if problem:
                task.log.append(f"can't migrate local disk '{volume.volid}': {problem}")
                raise ApiError("migration aborted")
        guest.config["lock"] = "migrate"
        task.undo = lambda: guest.config.pop("lock", None)
        task.stage("locked")
        relocate(cluster, guest, target, storage)
        guest.config.pop("lock", None)
        if guest.running and guest.kind == "lxc":
            halt(cluster, guest)
            boot(cluster, guest)

    return fork(cluster, guest.node, "qmigrate" if guest.kind == "qemu" else "vzmigrate", guest.vmid, work)
