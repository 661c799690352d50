"""Refuses, at the moment that it would happen, whatever Ansible's check mode would really do."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from typing import Any, NoReturn

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import callback_loader
from ansible.utils.display import Display

# They run here and not on a server, and nothing tells them of check mode.
LOCAL_PLUGIN = re.compile(r"\.plugins\.(lookup|filter|test|action|vars)\.(?:.*\.)?(.+)")
# What these start or write is Ansible's or Python's own doing, whoever called them.
INTERNAL_MODULES = re.compile(r".*\.plugins\.connection\.|ctypes\.util|importlib\._bootstrap|multiprocessing|tempfile")
HARMLESS = (os.path.dirname(__file__) + os.sep, os.devnull, "/dev/tty")

COMMANDS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}
# Each event of Python's audit table that changes a path, with the position of that path.
WRITES = {"open": 0, "shutil.rmtree": 0, "os.rename": 1, "os.link": 1, "os.symlink": 1} | {
    f"os.{name}": 0 for name in ("mkdir", "remove", "rmdir", "chmod", "chown", "truncate")
}


def refuse(cause: str) -> NoReturn:
    event = json.dumps({"event": "refused", "cause": cause})
    Display().display(os.environ["ANSIBLE_WIREBAY_PREFIX"] + event, screen_only=True)
    raise AnsibleError(f"Wirebay stopped this, since {cause}")


def effect(event: str, args: tuple[Any, ...]) -> str | None:
    if event in COMMANDS:
        return "run a command"
    if event == "http.client.send":
        is_write = isinstance(args[1], bytes) and args[1].startswith((b"POST ", b"PUT ", b"PATCH ", b"DELETE "))
        return "send a request that may change something" if is_write else None
    path = args[WRITES[event]]
    if isinstance(path, int) or event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
        return None
    path = os.path.abspath(os.fsdecode(path))
    # The `password` lookup holds a lock file while it reads a password that exists.
    if path.startswith(HARMLESS) or path.endswith(".ansible_lockfile") or event == "os.mkdir" and os.path.isdir(path):
        return None
    return f"write {os.path.relpath(path)}"


def calling_plugin() -> str | None:
    frame = sys._getframe()
    while frame := frame.f_back:
        module = frame.f_globals.get("__name__", "")
        # `rmtree` goes by relative names, and has been judged as a whole.
        if INTERNAL_MODULES.match(module) or frame.f_code.co_name.startswith("_rmtree"):
            return None
        if found := LOCAL_PLUGIN.search(module):
            return f"the {found[1]} plugin `{re.sub(r'_-?[0-9]+$', '', found[2])}`"
    return None


def audit(event: str, args: tuple[Any, ...]) -> None:
    if event in WRITES or event in COMMANDS or event == "http.client.send":
        if (what := effect(event, args)) and (plugin := calling_plugin()):
            refuse(f"{plugin} would {what}")


def require_check_mode(task: Any) -> None:
    """By now `check_mode` is inherited and rendered, and `when` has been found true."""
    if not task.check_mode:
        refuse(f"the task `{task.get_name()}` has `check_mode: false`")


def guard_actions() -> None:
    start, configure = ActionBase.__init__, ActionBase._configure_module

    @functools.wraps(start)
    def start_in_check_mode(self: ActionBase, task: Any, *args: Any, **options: Any) -> None:
        require_check_mode(task)
        start(self, task, *args, **options)

    @functools.wraps(configure)
    def configure_for_check_mode(self: ActionBase, *args: Any, **options: Any) -> Any:
        require_check_mode(self._task)
        module = configure(self, *args, **options)
        # Only Ansible's Python and PowerShell libraries skip a module that has no check mode.
        if module[0].module_style != "new":
            refuse(f"the module of the task `{self._task.get_name()}` is a program that may ignore check mode")
        return module

    ActionBase.__init__, ActionBase._configure_module = start_in_check_mode, configure_for_check_mode


def load_only_our_callback() -> None:
    """One that needs no enabling loads by itself, and may report a deployment. The one for stdout is loaded by name."""
    every = callback_loader.all

    def ours(*args: Any, **options: Any) -> list[Any]:
        return [it for it in every(*args, **options) if "wirebay_events" in it.__module__]

    callback_loader.all = ours


guard_actions()
load_only_our_callback()
sys.addaudithook(audit)
