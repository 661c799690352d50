"""Workers: a thread each, which passes through named stages."""

import threading
import time
import traceback
from collections.abc import Callable

from .cluster import Cluster
from .errors import ApiError
from .fields import Json

HEAVY = {"qmclone", "vzclone", "qmcreate", "vzcreate", "qmigrate", "vzmigrate", "download", "imgcopy"}


class Killed(Exception):
    """The worker dies where it stands: it writes no result and cleans nothing up."""


class Task:
    def __init__(self, cluster: Cluster, node: str, type: str, id: object, user: str = "") -> None:
        self.cluster, self.node, self.type, self.id = cluster, node, type, str(id)
        self.user = user or cluster.token.id
        self.pid, self.started = 4096 + next(cluster.serials), int(time.time())
        self.upid = f"UPID:{node}:{self.pid:08X}:{self.pid * 7:08X}:{self.started:08X}:{type}:{id}:{self.user}:"
        self.log: list[str] = []
        self.exit: str | None = None
        self.ended = 0
        self.at = ""
        self.held = False
        self.aborted = False
        # The guest that it makes, where that is not `id`.
        self.newid: int | None = None
        # Takes back what the call did before it forked, if the work fails.
        self.undo: Callable[[], None] = lambda: None

    def start(self, work: Callable[["Task"], None]) -> str:
        cluster = self.cluster
        cluster.tasks[self.upid] = self
        heavy = sum(task.exit is None and task.type in HEAVY for task in cluster.tasks.values())
        cluster.heavy_peak = max(cluster.heavy_peak, heavy)
        threading.Thread(target=self.run, args=[work], daemon=True).start()
        return self.upid

    def stage(self, name: str) -> None:
        cluster = self.cluster
        self.at = name
        cluster.sleep(cluster.settings.stage_delay)
        self.held = True
        cluster.lock.wait_for(lambda: self.aborted or (self.type, name) not in cluster.faults.holds)
        self.held = False
        if self.aborted:
            raise ApiError("received interrupt")
        cluster.faults.reach(f"task {self.type} {name}", self)

    def run(self, work: Callable[["Task"], None]) -> None:
        with self.cluster.lock:
            try:
                self.stage("start")
                work(self)
                self.undo = lambda: None
                self.stage("end")
                warnings = sum(line.startswith("WARN: ") for line in self.log)
                self.exit = f"WARNINGS: {warnings}" if warnings else "OK"
                self.log.append(f"TASK {self.exit}")
            except ApiError as error:
                self.undo()
                self.exit = error.message
                self.log += [*filter(None, [error.log]), f"TASK ERROR: {error.message}"]
            except Killed:
                self.exit = "unexpected status"
            except Exception:
                self.cluster.crashes.append(traceback.format_exc())
                self.exit = "the simulator has crashed"
            self.ended = int(time.time())
            self.cluster.lock.notify_all()

    def row(self) -> Json:
        user, _, token = self.user.partition("!")
        row = {"upid": self.upid, "node": self.node, "type": self.type, "id": self.id, "user": user, "tokenid": token}
        return row | {"pid": self.pid, "pstart": self.pid * 7, "starttime": self.started}


def fork(cluster: Cluster, node: str, type: str, id: object, work: Callable[[Task], None]) -> str:
    return Task(cluster, node, type, id).start(work)
