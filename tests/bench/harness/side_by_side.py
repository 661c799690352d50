"""A quick operation beside a slow one."""

import time
from statistics import median

from . import work
from .bench import Bench, Failure
from .process import Sample
from .report import Row, compared, note
from .server import Server, serving
from .tools import PROJECT, Wirebay

QUICK_RUNS = 15
SLOW = "slow"


def quick_updates(server: Server, key: str, first_revision: int) -> Sample:
    times = []
    for revision in range(first_revision, first_revision + QUICK_RUNS):
        server.call("PATCH", f"{PROJECT}/instances/{key}", {"args": {"revision": revision}})
        start = time.time()
        launched = server.call("POST", f"{PROJECT}/operations", {"type": "update", "instanceIds": [key]})
        times.append(server.end_of(PROJECT, launched["id"]) - start)
    return Sample(median(times), 0, 0)


def beside(bench: Bench) -> list[Row]:
    graph, alone, together = work.layers(bench.units(1000)), [], []
    workspace, key = Wirebay(bench, graph, "beside-"), graph[-1].key
    workspace.update(refresh=False)
    with serving(workspace) as server:
        server.call("PUT", f"{PROJECT}/instances/{SLOW}", {"type": "command.run", "args": {"script": "sleep 3600"}})
        for run in range(bench.runs):
            alone.append(note("alone", quick_updates(server, key, 100 * run + 100)))
            slow = server.call("POST", f"{PROJECT}/operations", {"type": "update", "instanceIds": [SLOW]})["id"]
            together.append(note("beside a slow one", quick_updates(server, key, 100 * run + 150)))
            if server.call("GET", f"{PROJECT}/operations/{slow}")["status"] != "running":
                raise Failure("the slow operation has ended too soon")
            while server.call("POST", f"{PROJECT}/operations/{slow}/cancel")["status"] == "running":
                time.sleep(0.05)
    return [compared(f"{len(graph):,} units: update of one beside a slow one", together, "alone", alone, at_most=1.2)]
