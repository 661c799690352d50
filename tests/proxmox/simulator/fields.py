"""The encodings of config values."""

import base64
import re
import secrets
from typing import Any

from .errors import ApiError

Json = dict[str, Any]
Config = dict[str, str]

GIB = 1 << 30
UNITS = {"T": 1 << 40, "G": GIB, "M": 1 << 20, "K": 1 << 10}
NIC_MODELS = re.compile(r"virtio|e1000.*|i8255.*|ne2k_.*|pcnet|rtl8139|vmxnet3")
DRIVE = re.compile(r"(ide|sata|scsi|virtio|efidisk|tpmstate|mp)\d+|rootfs")
VOLUME_KEY = re.compile(rf"{DRIVE.pattern}|unused\d+")
NIC = re.compile(r"net\d+")
DEVICE = re.compile(r"(?:host)?(pci|usb)\d+")
CLOUD_INIT = re.compile(r"ci(custom|password|type|user|upgrade)|nameserver|searchdomain|sshkeys|ipconfig\d+")


def parse(text: str, default_key: str = "") -> Config:
    pairs = (part.partition("=") for part in text.split(",") if part.strip())
    return {key if equals else default_key: value if equals else key for key, equals, value in pairs}


def join(properties: Config, first: str = "") -> str:
    rest = [f"{key}={value}" for key, value in sorted(properties.items())]
    return ",".join([first, *rest] if first else rest)


def parse_drive(text: str) -> tuple[str, Config]:
    options = parse(text, "file")
    return options.pop("file", "") or options.pop("volume", ""), options


def is_true(text: str | None) -> bool:
    return (text or "").lower() in ("1", "on", "yes", "true")


def split_list(text: str) -> list[str]:
    return [item for item in re.split(r"[;,\s]+", text) if item]


def parse_size(text: str) -> int:
    return int(float(text.rstrip("KMGT")) * UNITS.get(text[-1], 1))


def format_size(size: int) -> str:
    return next((f"{size // unit}{letter}" for letter, unit in UNITS.items() if size % unit == 0), str(size))


def mac_of(nic: str) -> str:
    found = re.search(r"(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}", nic)
    return found[0] if found else ""


def save_nic(kind: str, text: str, keep_mac: bool = True) -> str:
    """As the server rewrites it: sorted, and with a new MAC unless it has one."""
    mac = (keep_mac and mac_of(text)) or "BC:24:11:" + secrets.token_bytes(3).hex(":").upper()
    options = parse(text, "model")
    if kind == "lxc":
        name = options.pop("name", "eth0")
        return join(options | {"hwaddr": mac, "type": "veth"}, f"name={name}")
    model = options.get("model") or next((key for key in options if NIC_MODELS.fullmatch(key)), "virtio")
    rest = {key: value for key, value in options.items() if key not in ("model", "macaddr", model)}
    return join(rest, f"{model}={mac}")


def save_tags(text: str) -> str:
    return ";".join(sorted(set(split_list(text.lower()))))


def check_public_keys(text: str) -> None:
    for line in text.splitlines():
        if line.strip() and not line.lstrip().startswith("#") and not is_public_key(line):
            raise ApiError("SSH public key validation error")


def is_public_key(line: str) -> bool:
    found = re.search(r"(?:^|\s)((?:ssh|ecdsa|sk)-\S+)\s+(\S+)", line)
    try:
        return found is not None and base64.b64decode(found[2], validate=True)[4:].startswith(found[1].encode())
    except ValueError:
        return False
