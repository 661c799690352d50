"""An Ansible callback that prints what happens as lines of JSON, each behind a prefix that only Wirebay knows."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.release import __version__

# Ansible only warns when a callback's method fails, so an older version would run the playbook and report nothing.
if [int(part) for part in __version__.split(".")[:2]] < [2, 19]:
    sys.exit(f"ansible-core {__version__} is too old; install version 2.19 or later")


def failure_message(answer: Any) -> str:
    items = [item for item in answer.get("results") or [] if hasattr(item, "get") and item.get("failed")]
    answer = items[0] if items else answer
    texts = (answer.get(key) for key in ("censored", "msg", "stderr", "module_stderr"))
    return "\n".join(str(text) for text in texts if text)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "wirebay_events"
    CALLBACK_NEEDS_ENABLED = False

    play = ""

    def emit(self, event: str, **fields: object) -> None:
        line = os.environ["ANSIBLE_WIREBAY_PREFIX"] + json.dumps({"event": event, **fields})
        self._display.display(line, screen_only=True)

    def emit_failure(self, result: Any, unreachable: bool) -> None:
        host, task, answer = result.host, result.task, result.result
        self.emit(
            "failed",
            host=host.get_name(),
            task=task.get_name(),
            message=failure_message(answer),
            unreachable=unreachable,
        )

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.play = play.get_name()

    def v2_playbook_on_no_hosts_matched(self) -> None:
        self.emit("unmatched", play=self.play)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self.emit("started", task=task.get_name())

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.emit("started", task=task.get_name())

    def v2_runner_on_ok(self, result: Any) -> None:
        host, task, answer = result.host, result.task, result.result
        if answer.get("changed"):
            place = os.path.relpath(task.get_path() or ".")
            self.emit("changed", host=host.get_name(), task=task.get_name(), place=place)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if not ignore_errors:
            self.emit_failure(result, unreachable=False)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.emit_failure(result, unreachable=True)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        failed = [host for host in stats.processed if stats.failures.get(host) or stats.dark.get(host)]
        self.emit("ended", hosts=len(stats.processed), failed=failed)
