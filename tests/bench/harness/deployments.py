"""How much state grows with the deployments that it keeps."""

from pathlib import Path

from . import work
from .bench import Bench, Failure
from .report import Row
from .server import serving
from .tools import PROJECT, Wirebay

MOST_MEGABYTES = 10


def megabytes(folder: Path) -> float:
    """With the write-ahead log, if a server has left one."""
    return sum(file.stat().st_size for file in (folder / ".wirebay").glob("state.db*")) / 1e6


def growth(bench: Bench) -> list[Row]:
    graph, count = work.layers(bench.units(1000)), bench.count(1000)
    workspace = Wirebay(bench, graph, "deployments-")
    workspace.update(refresh=False)
    before = megabytes(workspace.folder)
    with serving(workspace) as server:
        for _ in range(count):
            graph = work.with_leaf_changed(graph)
            server.call("PATCH", f"{PROJECT}/instances/{graph[-1].key}", {"args": {"revision": graph[-1].revision}})
            server.end_of(PROJECT, server.launch(PROJECT))
        plan = server.call("POST", f"{PROJECT}/plans", {"type": "update", "rollback": {}})
    work.check(workspace.folder, graph)
    wanted = {graph[-1].key: [{"path": "args.revision", "before": count, "after": count - 1}]}
    if plan["rollback"]["edits"] != wanted:
        raise Failure(f"a rollback would write {plan['rollback']['edits']}, not {wanted}")
    # A command that ends cleanly empties the write-ahead log into the database.
    workspace.plan()
    grown = megabytes(workspace.folder) - before
    return [
        Row(
            f"State after {count:,} deployments of one arg among {len(graph):,} units",
            f"+{grown:.2f} MB",
            "before them",
            f"{before:.2f} MB",
            f"{grown * 1000 / count:.1f} kB each",
            f"under {MOST_MEGABYTES} MB",
            grown < MOST_MEGABYTES,
        )
    ]
