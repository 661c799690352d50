"""Reading and changing a guest's config, and resizing its disks."""

from ..editing import edit
from ..errors import ApiError, bad_parameters
from ..fields import CLOUD_INIT, Config, Json, format_size, join, parse_drive, parse_size, split_list
from ..guest import Guest
from ..routes import GUEST, VM, Call, route
from ..tasks import Task, fork

ANY_CONFIG = [
    f"VM.Config.{it}" for it in ("Disk", "CDROM", "CPU", "Memory", "Network", "HWType", "Options", "Cloudinit")
]
NUMBERS = {"cores", "sockets", "vcpus", "balloon", "numa", "onboot", "protection", "template", "ciupgrade", "kvm"}
NUMBERS |= {"swap", "unprivileged", "cpuunits", "tablet", "acpi"}
NOT_CONFIG = {"delete", "revert", "digest", "background_delay", "force", "skiplock", "import-working-storage"}


def shown(guest: Guest, key: str, value: str) -> str | int:
    if key in NUMBERS or (key, guest.kind) == ("memory", "lxc"):
        return int(value)
    if key == "cipassword":
        return "*" * 10
    return value + "\n" if (key, guest.kind) == ("description", "lxc") else value


@route("GET", GUEST + "/config", "VM.Audit")
def read(call: Call) -> Json:
    guest = call.guest
    config = guest.config if call.flag("current") else guest.upcoming()
    return {key: shown(guest, key, value) for key, value in config.items()} | {"digest": guest.digest}


@route("GET", GUEST + "/pending", "VM.Audit")
def pending(call: Call) -> list[Json]:
    guest = call.guest
    rows = {key: {"key": key, "value": shown(guest, key, value)} for key, value in guest.config.items()}
    for key, value in guest.pending.items():
        rows.setdefault(key, {"key": key}).update({"pending": shown(guest, key, value)} if value else {"delete": 1})
    return [*rows.values(), {"key": "digest", "value": guest.digest}]


def prepare(call: Call) -> tuple[Guest, Config, list[str]]:
    changes = {key: value for key, value in call.parameters.items() if key not in NOT_CONFIG}
    deletes = split_list(call.get("delete"))
    if not changes and not deletes and not call.get("revert"):
        raise ApiError("no options specified")
    for key in deletes:
        if key in changes:
            raise bad_parameters({"delete": f"you can't use '-{key}' and '-delete {key}' at the same time"})
    guest = call.guest
    call.cluster.token.need_for_config(call.kind, guest.vmid, dict.fromkeys(deletes, "") | changes, guest.config)
    call.cluster.wait_for_file(guest.kind, guest.vmid)
    guest.check_digest(call.parameters.get("digest"))
    guest.check_unlocked()
    if not call.cluster.settings.quorum:
        raise ApiError(f"unable to open file '/etc/pve/nodes/{guest.node}/{guest.vmid}.conf.tmp' - Permission denied")
    if "unprivileged" in changes:
        raise ApiError("unable to modify read-only option: 'unprivileged'")
    for key in split_list(call.get("revert")):
        guest.pending.pop(key, None)
    return guest, changes, deletes


@route("PUT", GUEST + "/config", *ANY_CONFIG)
def put(call: Call) -> None:
    edit(call.cluster, *prepare(call))


@route("POST", VM + "/config", *ANY_CONFIG)
def post(call: Call) -> str | None:
    cluster = call.cluster
    guest, changes, deletes = prepare(call)

    def work(task: Task) -> None:
        with cluster.file_lock(guest):
            guest.check_digest(call.parameters.get("digest"))
            task.stage("locked")
            edit(cluster, guest, changes, deletes)

    task = cluster.tasks[fork(cluster, guest.node, "qmconfig", guest.vmid, work)]
    if call.get("background_delay") and cluster.lock.wait_for(lambda: task.exit, int(call.get("background_delay"))):
        if task.exit != "OK":
            raise ApiError(f"failed to update VM {guest.vmid}: {task.exit}")
        return None
    return task.upid


@route("GET", VM + "/cloudinit", "VM.Audit")
def cloud_init(call: Call) -> list[Json]:
    guest = call.guest
    return [
        {"key": key, "value": shown(guest, key, it)} for key, it in guest.config.items() if CLOUD_INIT.fullmatch(key)
    ]


@route("PUT", VM + "/cloudinit", "VM.Config.Cloudinit")
def rebuild_cloud_init(call: Call) -> None:
    """The guest reads the drive only at a boot, which rebuilds it anyway."""
    call.guest.check_unlocked()


@route("PUT", GUEST + "/resize", "VM.Config.Disk")
def resize(call: Call) -> str:
    cluster, guest, disk, size = call.cluster, call.guest, call.get("disk"), call.get("size")

    def check() -> int:
        guest.check_digest(call.parameters.get("digest"))
        guest.check_unlocked()
        if disk not in guest.volumes():
            raise ApiError(f"disk '{disk}' does not exist")
        if "media=cdrom" in guest.config[disk]:
            raise ApiError("you can't resize a cdrom")
        volume = cluster.volume(guest.node, guest.volumes()[disk])
        cluster.token.need(f"/storage/{volume.volid.partition(':')[0]}", "Datastore.AllocateSpace")
        wanted = parse_size(size) + (volume.size if size.startswith("+") else 0)
        if wanted < volume.size:
            raise ApiError("shrinking disks is not supported" if guest.kind == "qemu" else "unable to shrink disk size")
        if wanted == volume.size and guest.kind == "lxc":
            raise ApiError("disk is already at specified size")
        return wanted

    def work(task: Task) -> None:
        with cluster.file_lock(guest):
            wanted = check()
            task.stage("locked")
            volid, options = parse_drive(guest.config[disk])
            cluster.volume(guest.node, volid).size = wanted
            guest.config[disk] = join(options | {"size": format_size(wanted)}, volid)

    if guest.kind == "lxc":
        check()
    return fork(cluster, guest.node, "resize", guest.vmid, work)
