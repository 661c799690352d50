"""The only inventory plugin of a run: the user's groups and variables, for the wired servers alone.

It also loads the rest of our code, since a setting for that would displace the user's own plugins.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.plugins.loader import callback_loader, inventory_loader
from ansible.utils.display import Display
from ansible.vars import plugins as vars_plugins

SCRATCH = os.path.dirname(os.path.dirname(__file__))
WIRED = os.path.join(SCRATCH, "inventory.json")
# The wires say how a server is reached, whatever the user's inventory has for a host of that name.
WAY_IN = {
    f"ansible_{ssh}{name}"
    for ssh in ("", "ssh_")
    for name in ("connection", "host", "port", "user", "private_key_file", "private_key", "pass", "password")
}

vars_from_path = vars_plugins.get_vars_from_path


def vars_beside_inventory(*args: Any, **options: Any) -> dict[str, Any]:
    return {name: value for name, value in vars_from_path(*args, **options).items() if name not in WAY_IN}


def is_dynamic(loader: Any, path: str) -> bool:
    """A script or a plugin's settings. They find hosts, and would need credentials and a network for it."""
    with open(path, "rb") as file:
        if file.read(4).startswith((b"#!", b"\x7fELF")) and os.access(path, os.X_OK):
            return True
    try:
        return path.endswith((".yml", ".yaml")) and "plugin" in (loader.load_from_file(path) or {})
    except AnsibleError:
        return False


def read_static(inventory: Any, loader: Any, path: str) -> None:
    failure = None
    for name in ("yaml", "toml", "ini"):
        plugin = inventory_loader.get(f"ansible.builtin.{name}")
        try:
            if plugin.verify_file(path):
                return plugin.parse(inventory, loader, path)
        except AnsibleError as error:
            failure = error
    if failure:
        raise failure


def keep_wired(inventory: Any, loader: Any) -> None:
    with open(WIRED, encoding="utf-8") as file:
        wired = json.load(file)["all"]["hosts"]
    for host in list(inventory.hosts.values()):
        if host.name not in wired:
            inventory.remove_host(host)
            if host is inventory.localhost:
                inventory.localhost = None
    for entity in (*inventory.hosts.values(), *inventory.groups.values()):
        entity.vars = {name: value for name, value in entity.vars.items() if name not in WAY_IN}
    inventory_loader.get("ansible.builtin.yaml").parse(inventory, loader, WIRED)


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
callback_loader.add_directory(os.path.join(SCRATCH, "callback"))
if os.environ.get("ANSIBLE_WIREBAY_GUARD"):
    # If this fails, Ansible has no inventory plugin, and runs nothing.
    spec = importlib.util.spec_from_file_location("wirebay_guard", os.path.join(SCRATCH, "wirebay_guard.py"))
    spec.loader.exec_module(importlib.util.module_from_spec(spec))
