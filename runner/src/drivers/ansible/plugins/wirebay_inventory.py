"""The only inventory plugin of a run: the user's hosts, groups and variables, with plays limited to the wired servers.

It also loads the rest of our code, since a setting for that would displace the user's own plugins.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from typing import Any

import yaml
from ansible.errors import AnsibleError
from ansible.inventory.helpers import get_group_vars
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.parsing.vault import VaultLib
from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.plugins.loader import callback_loader, inventory_loader
from ansible.utils.display import Display
from ansible.vars import plugins as vars_plugins

SCRATCH = os.path.dirname(os.path.dirname(__file__))
WIRED = os.path.join(SCRATCH, "inventory.json")
# The wires say how a server is reached, whatever the user's inventory has for a host of that name.
CONNECTION_VARS = {
    f"ansible_{ssh}{name}"
    for ssh in ("", "ssh_")
    for name in ("connection", "host", "port", "user", "private_key_file", "private_key", "pass", "password")
}

PREFIX = os.environ["ANSIBLE_WIREBAY_PREFIX"]

with open(WIRED, encoding="utf-8") as listing:
    wired = json.load(listing)["all"]["hosts"]
vars_from_path = vars_plugins.get_vars_from_path
get_hosts = InventoryManager.get_hosts
decrypt = VaultLib.decrypt_and_get_vault_id


def vars_beside_inventory(loader: Any, path: str, entities: list[Any], stage: str) -> dict[str, Any]:
    found = vars_from_path(loader, path, entities, stage)
    if all(isinstance(it, Host) and it.name not in wired for it in entities):
        return found
    return {name: value for name, value in found.items() if name not in CONNECTION_VARS}


def wired_hosts(self: InventoryManager, *args: Any, **options: Any) -> list[Host]:
    """As under `--limit`. A lookup's own manager has no sources, and finds every host."""
    hosts = get_hosts(self, *args, **options)
    return [it for it in hosts if it.name in wired or it.implicit] if self._sources else hosts


def decrypt_and_report(self: VaultLib, *args: Any, **options: Any) -> Any:
    """Wirebay keeps the log, so it must know what a vault holds to mask it."""
    opened = decrypt(self, *args, **options)
    text = opened[0].decode(errors="replace")
    try:
        value = yaml.load(text, Loader=yaml.BaseLoader)
    except yaml.YAMLError:
        value = None
    values = [text.strip(), value if isinstance(value, dict) else None]
    Display().display(PREFIX + json.dumps({"event": "decrypted", "values": values}), screen_only=True)
    return opened


def is_dynamic(loader: Any, path: str) -> bool:
    """A script or a plugin's settings. They find hosts, and would need credentials and a network for it."""
    with open(path, "rb") as file:
        if file.read(4).startswith((b"#!", b"\x7fELF")) and os.access(path, os.X_OK):
            return True
    try:
        return path.endswith((".yml", ".yaml")) and "plugin" in (loader.load_from_file(path) or {})
    except AnsibleError:
        return False


def is_meant_as_inventory(path: str) -> bool:
    """A file called `hosts` may be one to copy to a server."""
    with open(path, "rb") as file:
        return path.endswith((".yml", ".yaml", ".toml", ".ini")) or any(line.startswith(b"[") for line in file)


def read_static(inventory: Any, loader: Any, path: str) -> None:
    failure = None
    for name in ("yaml", "toml", "ini"):
        plugin = inventory_loader.get(f"ansible.builtin.{name}")
        try:
            if plugin.verify_file(path):
                return plugin.parse(inventory, loader, path)
        except AnsibleError as error:
            failure = error
    if failure and is_meant_as_inventory(path):
        # Ansible would only warn, and the playbook would run on the wired servers with none of the variables.
        sys.exit(f"[ERROR]: cannot read the inventory {os.path.relpath(path)}: {failure}")
    if failure:
        raise failure


def keep_wired(inventory: Any, loader: Any) -> None:
    local = inventory.hosts.get("localhost") if "localhost" not in wired else None
    of_localhost = {**get_group_vars(local.get_groups()), **local.vars} if local else {}
    if local:
        inventory.remove_host(local)
        inventory.localhost = None if local is inventory.localhost else inventory.localhost
    for entity in (*(host for host in inventory.hosts.values() if host.name in wired), *inventory.groups.values()):
        entity.vars = {name: value for name, value in entity.vars.items() if name not in CONNECTION_VARS}
    inventory_loader.get("ansible.builtin.yaml").parse(inventory, loader, WIRED)
    # The implicit localhost is in no group, so `all` goes on meaning the wired servers.
    if of_localhost and inventory.localhost is None:
        inventory.get_host("localhost").vars.update({k: v for k, v in of_localhost.items() if k not in CONNECTION_VARS})


class InventoryModule(BaseInventoryPlugin):
    NAME = "wirebay_inventory"

    def verify_file(self, path: str) -> bool:
        return True

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        if path == WIRED:
            try:
                keep_wired(inventory, loader)
            except Exception as error:
                # Ansible would only warn, and go on with the user's hosts.
                sys.exit(f"[ERROR]: cannot make the inventory: {error}")
        elif os.path.exists(path) and not is_dynamic(loader, path):
            read_static(inventory, loader, path)
        else:
            Display().display(f"{os.path.relpath(path)} is missing or dynamic, so only the variables beside it count")


# The variable manager has its own reference to this function, so the variables beside a playbook stay whole.
vars_plugins.get_vars_from_path = vars_beside_inventory
InventoryManager.get_hosts = wired_hosts
VaultLib.decrypt_and_get_vault_id = decrypt_and_report
callback_loader.add_directory(os.path.join(SCRATCH, "callback"))
if os.environ.get("ANSIBLE_WIREBAY_GUARD"):
    # If this fails, Ansible has no inventory plugin, and runs nothing.
    spec = importlib.util.spec_from_file_location("wirebay_guard", os.path.join(SCRATCH, "wirebay_guard.py"))
    spec.loader.exec_module(importlib.util.module_from_spec(spec))
