"""The cases that time a command."""

from collections import defaultdict
from collections.abc import Callable

from . import work
from .bench import Bench
from .process import Sample
from .report import Row, compared, note
from .tools import Floor, Terragrunt, Tofu, Tool, Wirebay
from .work import Graph

PLAN, FIRST, REFRESH, NOTHING, LEAF, DESTROY = (
    "first plan, for review",
    "first update",
    "refreshing update, nothing to do",
    "update, nothing to do",
    "update, one leaf changed",
    "destroy",
)
MOST_MEBIBYTES = 400


def sequence(tool: Tool, graph: Graph, steps: list[str]) -> dict[str, Sample]:
    """Takes the steps in one workspace, and checks the files after each."""
    samples, files = {}, work.check(tool.folder, [])
    for step in steps:
        if step == LEAF:
            graph = work.with_leaf_changed(graph)
            tool.write(graph)
        other = {PLAN: tool.plan, DESTROY: tool.destroy}.get(step)
        sample = other() if other else tool.update(refresh=step == REFRESH)
        before, files = files, work.check(tool.folder, [] if other else graph)
        work.check_written(tool.folder, before, files, {FIRST: len(graph), LEAF: 1}.get(step, 0))
        samples[step] = note(f"{tool.name}, {len(graph):,} units, {step}", sample)
    return samples


def in_turn(
    bench: Bench, tools: list[type[Tool]], graph: Graph, steps: list[str]
) -> dict[tuple[type[Tool], str], list[Sample]]:
    samples = defaultdict(list)
    for _ in range(bench.runs):
        for tool in tools:
            for step, sample in sequence(tool(bench, graph), graph, steps).items():
                samples[tool, step].append(sample)
    return samples


def against_peer(bench: Bench, peer: type[Tool], units: int, targets: dict[str, float]) -> list[Row]:
    samples = in_turn(bench, [Wirebay, peer] if bench.with_peers else [Wirebay], work.layers(units), list(targets))
    return [
        compared(f"{units:,} units: {step}", samples[Wirebay, step], peer.name, samples[peer, step], faster=target)
        for step, target in targets.items()
    ]


def against_terragrunt(bench: Bench) -> list[Row]:
    return against_peer(bench, Terragrunt, bench.units(50), {FIRST: 40, DESTROY: 40})


def against_tofu(bench: Bench) -> list[Row]:
    targets = {PLAN: 0, FIRST: 4, REFRESH: 5, NOTHING: 30, LEAF: 30, DESTROY: 4}
    return against_peer(bench, Tofu, bench.units(1000), targets)


def against_floor(bench: Bench) -> list[Row]:
    units = bench.units(1000)
    samples = in_turn(bench, [Wirebay, Floor], work.layers(units), [FIRST])
    case = f"{units:,} units: {FIRST}"
    return [compared(case, samples[Wirebay, FIRST], "the floor", samples[Floor, FIRST], at_most=1.5)]


def set_then_update(bench: Bench) -> list[Row]:
    graph, both, alone = work.layers(bench.units(1000)), [], []
    tool = Wirebay(bench, graph, "set-")
    sequence(tool, graph, [FIRST])
    for _ in range(bench.runs):
        before, graph = work.check(tool.folder, graph), work.with_leaf_changed(graph)
        edit, update = tool.set_revision(graph[-1]), tool.update(refresh=False)
        work.check_written(tool.folder, before, work.check(tool.folder, graph), 1)
        together = Sample(edit.seconds + update.seconds, max(edit.own, update.own), update.children)
        both.append(note(f"{tool.name}, {len(graph):,} units, set and update", together))
        alone.append(update)
    return [compared(f"{len(graph):,} units: set, then update of one", both, "the update alone", alone, at_most=1.2)]


def tenfold(bench: Bench, name: str, shape: Callable[[int], Graph]) -> list[Row]:
    few, many = shape(bench.units(1000)), shape(bench.units(10_000))
    steps, small, large = [FIRST, NOTHING, REFRESH, DESTROY], [], []
    for _ in range(bench.runs):
        for graph, samples in ((few, small), (many, large)):
            samples.append(sequence(Wirebay(bench, graph, f"{name}-"), graph, steps))
    case, peak = f"{len(many):,} units, {name}", max(it.own for run in large for it in run.values())

    def row(step: str) -> Row:
        ours, theirs = ([run[step] for run in runs] for runs in (large, small))
        return compared(f"{case}: {step}", ours, f"{len(few):,} units", theirs, at_most=12)

    return [
        *map(row, steps),
        Row(f"{case}: own memory", f"{peak:.0f} MiB", "", "", "", f"under {MOST_MEBIBYTES} MiB", peak < MOST_MEBIBYTES),
    ]


def wide(bench: Bench) -> list[Row]:
    return tenfold(bench, "wide", work.layers)


def chain(bench: Bench) -> list[Row]:
    return tenfold(bench, "chain", work.chain)
