"""Storages, volumes and downloads."""

import re

from ..cluster import Cluster
from ..errors import ApiError, bad_parameters
from ..fields import GIB, Json, parse_size, split_list
from ..routes import Call, route
from ..storages import Storage, Volume
from ..tasks import Task, fork

STORAGE = "/nodes/{node}/storage/{storage}"
READ = ("Datastore.Audit", "Datastore.AllocateSpace")
EXTENSIONS = {"iso": r"\.(iso|img)$", "vztmpl": r"\.tar(\.(gz|xz|zst|bz2))?$", "import": r"\.(ova|qcow2|raw|vmdk)$"}


def storage_row(storage: Storage, node: str) -> Json:
    used, here = sum(volume.size for volume in storage.seen_from(node)), int(storage.is_on(node))
    row = {"storage": storage.name, "type": storage.type, "content": ",".join(storage.content)}
    row |= {"shared": int(storage.shared), "active": here, "enabled": here}
    return row | {"total": storage.total * here, "used": used * here, "avail": (storage.total - used) * here}


def storage_rows(cluster: Cluster, node: str, disabled_too: bool = False) -> list[Json]:
    seen = (it for it in cluster.storages.values() if cluster.token.has(f"/storage/{it.name}", *READ))
    return [storage_row(storage, node) for storage in seen if disabled_too or storage.is_on(node)]


def named_storage(call: Call) -> Storage:
    return call.cluster.storage(call.node, call.path["storage"])


def named_volume(call: Call) -> Volume:
    name = call.path["volume"]
    return call.cluster.volume(call.node, name if ":" in name else f"{call.path['storage']}:{name}")


@route("GET", "/nodes/{node}/storage")
def storages(call: Call) -> list[Json]:
    wanted = set(split_list(call.get("content")))
    return [
        row
        for row in storage_rows(call.cluster, call.node, disabled_too=not call.flag("enabled"))
        if call.get("storage", row["storage"]) == row["storage"]
        and (not wanted or wanted & set(row["content"].split(",")))
        and (row["shared"] or call.get("target", call.node) == call.node)
    ]


@route("GET", STORAGE + "/status", *READ)
def status(call: Call) -> Json:
    return storage_row(named_storage(call), call.node)


@route("GET", STORAGE + "/content", *READ)
def content(call: Call) -> list[Json]:
    return [
        {"volid": it.volid, "content": it.content, "size": it.size, "format": it.format}
        | ({"vmid": it.owner} if it.owner else {})
        for it in named_storage(call).seen_from(call.node)
        if call.get("content", it.content) == it.content and call.get("vmid", str(it.owner)) == str(it.owner)
    ]


@route("POST", STORAGE + "/content", "Datastore.AllocateSpace")
def allocate(call: Call) -> str:
    storage, owner, filename, size = named_storage(call), int(call.get("vmid")), call.get("filename"), call.get("size")
    name, format = re.fullmatch(r"(.*?)(?:\.(raw|qcow2|vmdk))?", filename).groups("")
    if format and call.get("format", format) != format:
        raise bad_parameters({"format": f"different storage formats ({call.get('format')} != {format})"})
    if storage.has_files and not format:
        raise ApiError(f"unable to parse volume filename '{filename}'")
    if not storage.has_files and call.get("format", format or "raw") != "raw":
        raise ApiError(f"unsupported format '{call.get('format', format)}'")
    if not storage.has_files and not name.startswith(f"vm-{owner}-"):
        raise ApiError(f"illegal name '{filename}' - should be 'vm-{owner}-*'")
    bytes = parse_size(size if size[-1] in "MG" else size + "K")
    return storage.allocate(call.node, owner, "images", bytes, name if storage.has_files else filename, format).volid


@route("GET", STORAGE + "/content/{volume}", *READ)
def attributes(call: Call) -> Json:
    volume = named_volume(call)
    return {
        "path": "/mnt/pve/" + volume.volid.replace(":", "/"),
        "size": volume.size,
        "used": 0,
        "format": volume.format,
    }


@route("DELETE", STORAGE + "/content/{volume}", "Datastore.Allocate")
def delete(call: Call) -> str | None:
    cluster, storage = call.cluster, named_storage(call)
    upid = fork(cluster, call.node, "imgdel", storage.name, lambda _: storage.volumes.remove(named_volume(call)))
    task = cluster.tasks[upid]
    if call.get("delay") and cluster.lock.wait_for(lambda: task.exit, int(call.get("delay"))):
        if task.exit != "OK":
            raise ApiError(str(task.exit))
        return None
    return upid


def new_file(call: Call) -> tuple[str, str]:
    """The name and the format of a file that is downloaded or uploaded."""
    storage, content = named_storage(call), call.get("content")
    if not storage.has_files:
        raise ApiError(f"can't upload to storage type '{storage.type}', not a file based storage!")
    if content not in storage.content:
        raise ApiError(f"storage '{storage.name}' is not configured for content-type '{content}'")
    filename = re.sub(r"[^-a-zA-Z0-9_.+=]", "_", call.get("filename").rpartition("/")[2])
    takes_only_ova = content == "import" and not call.cluster.is_at_least(8, 4)
    extension = re.search(r"\.(ova)$" if takes_only_ova else EXTENSIONS[content], filename)
    if not extension:
        raise bad_parameters({"filename": "wrong file extension"})
    return filename, extension[1]


@route("POST", STORAGE + "/upload", "Datastore.AllocateTemplate")
def upload(call: Call) -> str:
    """Of the file, only its digest is kept, which the transport gives as `tmpfilename`."""
    storage, content, (filename, format) = named_storage(call), call.get("content"), new_file(call)

    def work(task: Task) -> None:
        if there := storage.find(call.node, f"{storage.name}:{content}/{filename}"):
            storage.volumes.remove(there)
        volume = storage.add(call.node, f"{content}/{filename}", content, 2 * GIB, format)
        volume.sha256 = call.get("tmpfilename").rpartition("-")[2]

    return fork(call.cluster, call.node, "imgcopy", "", work)


@route("POST", STORAGE + "/download-url", "Datastore.AllocateTemplate")
def download(call: Call) -> str:
    """Nothing is fetched. A URL's checksum is the first one that was claimed for it."""
    cluster, storage, content = call.cluster, named_storage(call), call.get("content")
    cluster.token.need(f"/nodes/{call.node}", "Sys.AccessNetwork")
    filename, format = new_file(call)
    name, url, checksum = f"{content}/{filename}", call.get("url"), call.get("checksum").lower()

    def work(task: Task) -> None:
        task.log.append(f"downloading {url} to {name}")
        if call.get("compression") and content != "iso":
            raise ApiError(f"decompression not supported for {content}")
        there = storage.find(call.node, f"{storage.name}:{name}")
        if there and not checksum:
            raise ApiError(f"refusing to override existing file '/mnt/pve/{storage.name}/{name}'")
        if there and not there.checksum and there.url == url:
            there.checksum = checksum
        if there and there.checksum != checksum:
            raise ApiError(f"checksum mismatch: got '{there.checksum}' != expect '{checksum}', aborting")
        if not there:
            volume = storage.add(call.node, name, content, 2 * GIB if content == "import" else GIB // 8, format)
            volume.url, volume.checksum = url, checksum

    return fork(cluster, call.node, "download", filename, work)
