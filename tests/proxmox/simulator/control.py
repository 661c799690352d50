"""The control interface: `POST /SECRET/ACTION` with a JSON object calls that method of `Control`."""

import json
import re
import secrets
from dataclasses import asdict, replace
from http.server import BaseHTTPRequestHandler

from .api.create import copy, make_template
from .api.move import relocate
from .booting import boot, disk_names, halt
from .cluster import Cluster, Node
from .editing import edit
from .errors import ApiError
from .fields import Json
from .guest import Guest
from .routes import Call, as_text
from .storages import Storage
from .tasks import Killed, Task
from .wire import Hangup, LoopbackServer


def described(cluster: Cluster, guest: Guest) -> Json:
    plain = ("vmid", "kind", "node", "name", "status", "boots", "config", "pending", "pool")
    return {name: getattr(guest, name) for name in plain} | {
        "inside": asdict(guest.inside) | {"disks": disk_names(cluster, guest)},
        "template": guest.is_template,
        "snapshots": list(guest.snapshots),
        "address": guest.address and guest.address.partition("/")[0],
        "home": guest.machine and str(guest.machine.home),
        "hostKey": guest.machine and guest.machine.host_key,
    }


class Control:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    # Looking

    def guests(self) -> list[Json]:
        return [described(self._cluster, guest) for _, guest in sorted(self._cluster.guests.items())]

    def volumes(self) -> list[Json]:
        return [asdict(volume) for storage in self._cluster.storages.values() for volume in storage.volumes]

    def tasks(self) -> list[Json]:
        names = ("upid", "type", "id", "newid", "node", "held", "exit", "log")
        return [{name: getattr(it, name) for name in names} | {"stage": it.at} for it in self._cluster.tasks.values()]

    def requests(self, clear: bool = False) -> list[Json]:
        return taken(self._cluster.requests, clear)

    def refusals(self, clear: bool = False) -> list[Json]:
        return taken(self._cluster.refusals, clear)

    def crashes(self) -> list[str]:
        return self._cluster.crashes

    def heavy_peak(self, clear: bool = False) -> int:
        peak = self._cluster.heavy_peak
        self._cluster.heavy_peak = 0 if clear else peak
        return peak

    def armed(self) -> list[Json]:
        return [{"moment": it.pattern, "times": it.times} for it in self._cluster.faults.armed if it.times]

    # The cluster

    def set(self, **settings: object) -> None:
        self._cluster.settings = replace(self._cluster.settings, **settings)

    def push_stats(self) -> None:
        self._cluster.push_stats()

    def node(self, name: str, expired: bool = False, **fields: object) -> None:
        cluster = self._cluster
        cluster.nodes[name] = replace(cluster.nodes.get(name, Node(name)), **fields)
        cluster.node_stats[name] = cluster.nodes[name].used
        for guest in cluster.guests.values():
            if guest.node == name:
                cluster.node_stats[name] += guest.memory * guest.running
                if expired:
                    cluster.guest_stats.pop(guest.vmid, None)

    def storage(self, name: str, **fields: object) -> None:
        storages = self._cluster.storages
        storages[name] = replace(storages.get(name, Storage(name, "lvmthin", ["images", "rootdir"])), **fields)

    def pool(self, name: str) -> None:
        self._cluster.pools.append(name)

    def mapping(self, bus: str, name: str, nodes: list[str]) -> None:
        self._cluster.mappings[bus, name] = nodes

    def token(self, without: list[str] | None = None, also: list[str] | None = None, **fields: object) -> None:
        """Privileges and hidden guests that are not given are as at the start."""
        old = self._cluster.token
        token = replace(type(old)(old.id, old.secret), **fields)
        token.privileges = [name for name in token.privileges if name not in (without or [])] + (also or [])
        self._cluster.token = token

    # By hand

    def create(
        self,
        vmid: int | None = None,
        kind: str = "qemu",
        node: str = "pve1",
        config: Json | None = None,
        running: bool = False,
        template: bool = False,
        keys: str = "",
    ) -> int:
        guest = self._add(vmid, kind, node)
        guest.root_keys = keys
        self.edit(guest.vmid, config or {})
        if template:
            make_template(self._cluster, guest)
        if running:
            boot(self._cluster, guest)
        return guest.vmid

    def clone(self, vmid: int, newid: int | None = None, name: str = "") -> int:
        source = self._cluster.guests[vmid]
        clone = self._add(newid, source.kind, source.node)
        copy(self._cluster, source, clone, {"name" if source.kind == "qemu" else "hostname": name}, full=True)
        return clone.vmid

    def _add(self, vmid: int | None, kind: str, node: str) -> Guest:
        if vmid in self._cluster.guests:
            raise ApiError(f"{vmid} is taken")
        return self._cluster.add_guest(vmid or self._cluster.free_vmid(), kind, node, {})

    def edit(self, vmid: int, config: Json) -> None:
        changes = {key: as_text(value) for key, value in config.items() if value is not None}
        edit(self._cluster, self._cluster.guests[vmid], changes, [key for key in config if key not in changes])

    def migrate(self, vmid: int, node: str) -> None:
        relocate(self._cluster, self._cluster.guests[vmid], node)

    def delete(self, vmid: int) -> None:
        self._cluster.remove_guest(self._cluster.guests[vmid])

    def delete_volume(self, volid: str) -> None:
        storage = self._cluster.storages[volid.partition(":")[0]]
        storage.volumes = [volume for volume in storage.volumes if volume.volid != volid]

    def power(self, vmid: int, running: bool) -> None:
        halt(self._cluster, self._cluster.guests[vmid])
        if running:
            boot(self._cluster, self._cluster.guests[vmid])

    def lease(self, vmid: int, address: str) -> None:
        self._cluster.guests[vmid].lease = address

    def habits(self, vmid: int | None = None, **habits: object) -> None:
        cluster = self._cluster
        for it in [cluster.guests[vmid]] if vmid else [cluster, *cluster.guests.values()]:
            it.habits = replace(it.habits, **habits)
            if isinstance(it, Guest) and it.machine:
                it.machine.take_on(it.habits)

    # Faults

    def file_lock(self, vmid: int, held: bool = True) -> None:
        (self._cluster.file_locks.add if held else self._cluster.file_locks.discard)(vmid)

    def hold(self, type: str, stage: str = "start") -> None:
        self._cluster.faults.holds.add((type, stage))

    def release(self) -> None:
        self._cluster.faults.holds.clear()
        self._cluster.lock.notify_all()

    def disarm(self) -> None:
        self._cluster.faults.armed.clear()

    def fail(self, request: str, status: int = 500, message: str = "", applied: bool = False, times: int = 1) -> None:
        def strike(_: Call) -> None:
            usual = {595: "No route to host", 596: "Connection timed out"}
            raise ApiError(message or usual.get(status, "injected failure"), status) if status else Hangup()

        self._cluster.faults.arm(f"^{'after' if applied else 'before'} (?:.*?)(?:{request})", times, strike)

    def end_task(self, type: str, exit: str, stage: str = "start", times: int = 1) -> None:
        def strike(task: Task) -> None:
            if warnings := re.fullmatch(r"WARNINGS: (\d+)", exit):
                task.log += ["WARN: an injected warning"] * int(warnings[1])
            else:
                raise Killed() if exit == "unexpected status" else ApiError(exit)

        self._cluster.faults.arm(f"^task {type} {stage}$", times, strike)

    def steal(self, when: str = "request", times: int = 1) -> None:
        def strike(it: Call | Task) -> None:
            vmid = it.newid if isinstance(it, Task) else int(it.get("newid") or it.get("vmid"))
            if vmid not in self._cluster.guests:
                self.create(vmid, config={"name": "rival"})

        moments = {"request": r"^before POST .*/(clone|qemu|lxc)$", "task": "^task qmclone start$"}
        self._cluster.faults.arm(moments[when], times, strike)

    def stale_digest(self, line: str = "Edited meanwhile.", times: int = 1) -> None:
        def strike(call: Call) -> None:
            config = call.guest.config
            config["description"] = f"{line}\n{config.get('description', '')}".rstrip()

        self._cluster.faults.arm("^before (PUT|POST) .*/(config|resize)$", times, strike)

    def when(self, moment: str, action: str, arguments: Json | None = None, times: int = 1) -> None:
        act = getattr(self, action)
        self._cluster.faults.arm(moment, times, lambda _: act(**(arguments or {})))


def taken(entries: list[Json], clear: bool) -> list[Json]:
    copied = list(entries)
    if clear:
        entries.clear()
    return copied


class ControlServer(LoopbackServer):
    """Whoever controls the cluster can log in to its guests as this user, hence the secret in the path."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(("127.0.0.1", 0), Order)
        self.cluster, self.secret = cluster, secrets.token_hex(12)


class Order(BaseHTTPRequestHandler):
    server: ControlServer

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        cluster = self.server.cluster
        text = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        action = re.fullmatch(rf"/{self.server.secret}/([a-z]\w*)", self.path)
        if action is None:
            return self.send_error(404)
        with cluster.lock:
            try:
                status, body = 200, json.dumps(getattr(Control(cluster), action[1])(**json.loads(text or "{}")))
            except Exception as error:
                status, body = 400, json.dumps(repr(error))
            cluster.lock.notify_all()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode() + b"\n")
