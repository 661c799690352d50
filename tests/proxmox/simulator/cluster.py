"""All that the simulator knows. One lock guards it, and whoever waits lets go of that lock."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .access import Token
from .errors import ApiError
from .faults import Faults
from .fields import GIB, Config, Json
from .guest import Guest, Habits
from .storages import Storage, Volume

if TYPE_CHECKING:
    from .machine import Machines
    from .tasks import Task


@dataclass
class Settings:
    """Times are in seconds."""

    stage_delay: float = 0.02
    stats_lag: float = 0.2
    lock_wait: float = 1
    login_delay: float = 0.05
    idle_timeout: float = 5
    quorum: bool = True
    reachable: bool = True
    reason_only: bool = False
    version: str = "9.1.3"


@dataclass
class Node:
    name: str
    memory: int = 32 * GIB
    # By the host itself.
    used: int = 2 * GIB
    online: bool = True
    bridges: list[str] = field(default_factory=lambda: ["vmbr0", "vmbr1"])


class Cluster:
    def __init__(self, machines: "Machines | None") -> None:
        self.lock = threading.Condition()
        self.machines = machines
        self.settings, self.token, self.faults, self.habits = Settings(), Token(), Faults(), Habits()
        self.nodes: dict[str, Node] = {}
        self.storages: dict[str, Storage] = {}
        self.guests: dict[int, Guest] = {}
        self.pools: list[str] = []
        # By bus and name: the nodes that have the device.
        self.mappings: dict[tuple[str, str], list[str]] = {}
        self.tasks: dict[str, Task] = {}
        self.file_locks: set[int] = set()
        self.requests: list[Json] = []
        self.refusals: list[Json] = []
        self.crashes: list[str] = []
        self.heavy_peak = 0
        self.guest_stats: dict[int, Json] = {}
        self.node_stats: dict[str, int] = {}
        self.serials = itertools.count(1)

    def sleep(self, seconds: float) -> None:
        self.lock.wait_for(lambda: False, seconds)

    def is_at_least(self, *version: int) -> bool:
        return tuple(map(int, self.settings.version.split("."))) >= version

    def check_pool(self, pool: str) -> None:
        if pool and pool not in self.pools:
            raise ApiError(f"pool '{pool}' does not exist")

    def check_quorum(self) -> None:
        if not self.settings.quorum:
            raise ApiError("cluster not ready - no quorum?")

    def check_online(self, node: str) -> None:
        if node not in self.nodes:
            raise ApiError(f"no such cluster node '{node}'")
        if not self.nodes[node].online:
            raise ApiError(f"target node '{node}' is not online")

    def guest(self, node: str, kind: str, vmid: int) -> Guest:
        guest = self.guests.get(vmid)
        if guest is None or (guest.node, guest.kind) != (node, kind):
            folder = "qemu-server" if kind == "qemu" else "lxc"
            raise ApiError(f"Configuration file 'nodes/{node}/{folder}/{vmid}.conf' does not exist")
        return guest

    def free_vmid(self) -> int:
        return next(vmid for vmid in itertools.count(100) if vmid not in self.guests)

    def add_guest(self, vmid: int, kind: str, node: str, config: Config) -> Guest:
        serial = next(self.serials)
        guest = Guest(vmid, kind, node, config, Habits(**vars(self.habits)))
        guest.lease = f"127.77.{serial // 200}.{serial % 200 + 10}"
        self.guests[vmid] = guest
        return guest

    def remove_guest(self, guest: Guest, unreferenced: bool = False) -> None:
        """Of the volumes, only the guest's own go with it."""
        used = set(guest.volumes().values())
        for storage in self.storages.values():
            for volume in storage.seen_from(guest.node):
                if volume.owner == guest.vmid and (unreferenced or volume.volid in used):
                    storage.volumes.remove(volume)
        if guest.machine:
            guest.machine.discard()
        if self.guests.get(guest.vmid) is guest:
            del self.guests[guest.vmid]

    def storage(self, node: str, name: str) -> Storage:
        storage = self.storages.get(name)
        if storage is None:
            raise ApiError(f"storage '{name}' does not exist")
        if not storage.is_on(node):
            raise ApiError(f"storage '{name}' is not available on node '{node}'")
        return storage

    def storage_of(self, node: str, volid: str) -> Storage:
        return self.storage(node, volid.partition(":")[0])

    def volume(self, node: str, volid: str) -> Volume:
        volume = self.storage_of(node, volid).find(node, volid)
        if volume is None:
            raise ApiError(f"volume '{volid}' does not exist")
        return volume

    def wait_for_file(self, kind: str, vmid: int) -> None:
        if not self.lock.wait_for(lambda: vmid not in self.file_locks, self.settings.lock_wait):
            path = (
                f"/var/lock/qemu-server/lock-{vmid}.conf" if kind == "qemu" else f"/run/lock/lxc/pve-config-{vmid}.lock"
            )
            raise ApiError(f"can't lock file '{path}' - got timeout")

    @contextmanager
    def file_lock(self, guest: Guest) -> Iterator[None]:
        node = guest.node
        self.wait_for_file(guest.kind, guest.vmid)
        self.guest(node, guest.kind, guest.vmid)
        self.file_locks.add(guest.vmid)
        try:
            yield
        finally:
            self.file_locks.discard(guest.vmid)
            self.lock.notify_all()

    def push_stats(self) -> None:
        for node in self.nodes.values():
            if node.online:
                guests = [guest for guest in self.guests.values() if guest.node == node.name]
                self.node_stats[node.name] = node.used + sum(guest.memory for guest in guests if guest.running)
                self.guest_stats |= {guest.vmid: statistics(guest) for guest in guests}
        self.guest_stats = {vmid: row for vmid, row in self.guest_stats.items() if vmid in self.guests}

    def keep_pushing_stats(self) -> None:
        with self.lock:
            while True:
                lag = self.settings.stats_lag
                if not self.lock.wait_for(lambda lag=lag: self.settings.stats_lag != lag, lag or None):
                    self.push_stats()


def statistics(guest: Guest) -> Json:
    return {
        "name": guest.name,
        "status": guest.status,
        "template": int(guest.is_template),
        "maxmem": guest.memory,
        "mem": guest.memory // 2 if guest.running else 0,
        "maxcpu": int(guest.config.get("cores", 1)),
        "uptime": int(time.monotonic() - guest.booted_at) if guest.running else 0,
    }
