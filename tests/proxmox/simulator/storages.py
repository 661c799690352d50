"""Storages and their volumes."""

import itertools
import re
from dataclasses import dataclass, field

from .errors import ApiError
from .fields import GIB


@dataclass
class Volume:
    volid: str
    # None on shared storage.
    node: str | None
    content: str
    size: int
    format: str
    owner: int | None = None
    checksum: str | None = None
    url: str | None = None
    # Of a file that was uploaded.
    sha256: str | None = None
    # What it was cloned or imported from.
    origin: str | None = None


@dataclass
class Storage:
    name: str
    type: str
    content: list[str]
    shared: bool = False
    # None is every node.
    nodes: list[str] | None = None
    total: int = 1024 * GIB
    volumes: list[Volume] = field(default_factory=list)

    @property
    def has_files(self) -> bool:
        return self.type in ("dir", "nfs", "cifs", "cephfs")

    def is_on(self, node: str) -> bool:
        return self.nodes is None or node in self.nodes

    def seen_from(self, node: str) -> list[Volume]:
        return [volume for volume in self.volumes if volume.node in (None, node)]

    def find(self, node: str, volid: str) -> Volume | None:
        return next((volume for volume in self.seen_from(node) if volume.volid == volid), None)

    def add(self, node: str, name: str, content: str, size: int, format: str) -> Volume:
        volume = Volume(f"{self.name}:{name}", None if self.shared else node, content, size, format)
        self.volumes.append(volume)
        return volume

    def allocate(self, node: str, owner: int, content: str, size: int, name: str = "", format: str = "") -> Volume:
        if content not in self.content:
            what = "vm images" if content == "images" else "container directories"
            raise ApiError(f"storage '{self.name}' does not support {what}")
        if size + sum(volume.size for volume in self.seen_from(node)) > self.total:
            raise ApiError(f"unable to create image: no space left on storage '{self.name}'")
        if not self.has_files or content == "rootdir":
            format = "raw"
        format = format or "raw"
        taken = {re.sub(r".*[:/]|\.\w+$", "", volume.volid) for volume in self.seen_from(node)}
        name = name or next(it for n in itertools.count() if (it := f"vm-{owner}-disk-{n}") not in taken)
        if name in taken:
            raise ApiError(f"disk image '{name}' already exists")
        volume = self.add(node, f"{owner}/{name}.{format}" if self.has_files else name, content, size, format)
        volume.owner = owner
        return volume
