"""A VM or a container."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .errors import ApiError
from .fields import VOLUME_KEY, Config, Json, parse, parse_drive

if TYPE_CHECKING:
    from .machine import Machine


@dataclass
class Habits:
    """What goes on inside a guest. Clones inherit it."""

    agent: bool = True
    agent_delay: float = 0.05
    ssh_delay: float = 0
    ignores_shutdown: bool = False
    fails_to_start: bool = False
    cloud_init: str = "done"
    # As Alma, Rocky and CentOS 10, which do not boot on an older CPU type.
    needs_v3: bool = False
    # False as in the cloud images that have no driver for IDE under q35 or UEFI.
    sees_ide: bool = True


@dataclass
class Inside:
    """What a person who logs in would find."""

    booted: bool = False
    keys: list[str] = field(default_factory=list)
    # What cloud-init last set it up from, and how often that upgraded all packages.
    instance: str = ""
    upgrades: int = 0
    logins_hang: bool = False


@dataclass
class Guest:
    vmid: int
    kind: str
    node: str
    config: Config
    habits: Habits
    # None stands for a pending delete.
    pending: dict[str, str | None] = field(default_factory=dict)
    snapshots: dict[str, Json] = field(default_factory=dict)
    running: bool = False
    boots: int = 0
    booted_at: float = 0
    # A container's, which no call returns.
    root_keys: str = ""
    lease: str = ""
    pool: str = ""
    inside: Inside = field(default_factory=Inside)
    address: str | None = None
    machine: "Machine | None" = None

    @property
    def noun(self) -> str:
        return noun(self.kind)

    @property
    def name(self) -> str:
        if self.kind == "qemu":
            return self.config.get("name", f"VM {self.vmid}")
        return self.config.get("hostname", f"CT{self.vmid}")

    @property
    def is_template(self) -> bool:
        return self.config.get("template") == "1"

    @property
    def status(self) -> str:
        return "running" if self.running else "stopped"

    @property
    def memory(self) -> int:
        return int(parse(self.config.get("memory", "512"), "current")["current"]) << 20

    @property
    def digest(self) -> str:
        whole = json.dumps([self.config, self.pending, self.snapshots], sort_keys=True)
        return hashlib.sha1(whole.encode()).hexdigest()

    def task_type(self, verb: str) -> str:
        return ("qm" if self.kind == "qemu" else "vz") + verb

    def upcoming(self) -> Config:
        return {key: value for key, value in (self.config | self.pending).items() if value is not None}

    def volumes(self) -> dict[str, str]:
        """Volume ids by config key, CD-ROMs included."""
        drives = {key: parse_drive(value)[0] for key, value in self.config.items() if VOLUME_KEY.fullmatch(key)}
        return {key: volid for key, volid in sorted(drives.items()) if ":" in volid}

    def check_unlocked(self) -> None:
        if "lock" in self.config:
            raise ApiError(f"{self.noun} is locked ({self.config['lock']})")

    def check_digest(self, digest: str | None) -> None:
        if digest in (None, self.digest):
            return
        if self.kind == "qemu":
            raise ApiError("checksum mismatch (file change by other user?)")
        raise ApiError("detected modified configuration - file changed by other user? Try again.")


def noun(kind: str) -> str:
    return "VM" if kind == "qemu" else "CT"
