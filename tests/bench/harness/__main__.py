import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from . import commands, deployments, health, install, served, side_by_side, terminal
from .bench import Bench, Failure
from .report import print_table

CASES = {
    "terragrunt": commands.against_terragrunt,
    "tofu": commands.against_tofu,
    "floor": commands.against_floor,
    "wide": commands.wide,
    "chain": commands.chain,
    "set": commands.set_then_update,
    "watchers": served.watchers,
    "move": served.move,
    "projects": served.projects,
    "beside": side_by_side.beside,
    "deployments": deployments.growth,
    "health": health.checks,
    "terminal": terminal.echo,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description="Runs Wirebay against its peers and targets.")
    add = parser.add_argument
    add("--cases", default=",".join(CASES), metavar="A,B", help=f"of {', '.join(CASES)}; all by default")
    add("--runs", type=int, default=3, metavar="N", help="runs for each median (3)")
    add("--scale", type=float, default=1, metavar="F", help="multiplies every size; targets are judged only at 1")
    add("--only", choices=["wirebay"], help="skips Terragrunt and OpenTofu")
    add("--binary", type=Path, metavar="PATH", help="a wirebay to measure, instead of building one")
    add("--probe", type=Path, metavar="PATH", help="a wirebay-probe to use, instead of building one")
    add("--keep", type=Path, metavar="DIR", help="works in a new folder under this one, and leaves it")
    add("--settle", type=float, default=40, metavar="SECONDS", help="the rest before memory must be back (40)")
    options = parser.parse_args()
    options.cases = options.cases.split(",")
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"there is no case `{unknown[0]}`; the cases are {', '.join(CASES)}")
    if options.runs < 1 or options.scale <= 0 or options.settle < 0:
        parser.error("--runs and --scale must be above 0, and --settle not below")
    for path in (options.binary, options.probe):
        if path and not (path.is_file() and os.access(path, os.X_OK)):
            parser.error(f"{path} is not a program")
    return options


def measure(options: argparse.Namespace, folder: Path) -> int:
    with_peers = options.only is None
    needs_probe = not {"floor", "watchers", "move"}.isdisjoint(options.cases)
    bench = Bench(
        folder=folder,
        wirebay=options.binary.resolve() if options.binary else install.built("wirebay"),
        probe=options.probe.resolve() if options.probe else install.built("wirebay-probe") if needs_probe else None,
        terragrunt=install.terragrunt() if with_peers and "terragrunt" in options.cases else None,
        mirror=Path(os.environ["TEST_PLUGINS"]),
        with_peers=with_peers,
        runs=options.runs,
        scale=options.scale,
        settle=options.settle,
    )
    print(f"{len(os.sched_getaffinity(0))} cores, {bench.runs} runs for each median, in {folder}")
    rows, failed = [], []
    for name in options.cases:
        print(f"\n== {name}", flush=True)
        try:
            found = CASES[name](bench)
        except Failure as failure:
            print(f"FAILED: {failure}", flush=True)
            failed.append(name)
            continue
        print_table(found, is_judged=bench.scale == 1)
        rows += found
    if len(options.cases) > 1:
        print("\n== all")
        print_table(rows, is_judged=bench.scale == 1)
    if failed:
        print(f"\nFAILED: {', '.join(failed)}")
    return 1 if failed else 0


def main() -> int:
    options = parse()
    # As an exception, so that servers are stopped and folders removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            return measure(options, Path(tempfile.mkdtemp(prefix="bench-", dir=options.keep)).resolve())
        # Not in /tmp, which is often in memory, where an fsync costs nothing.
        install.CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="bench-", dir=install.CACHE) as folder:
            return measure(options, Path(folder))
    except Failure as failure:
        print(f"tests/bench/run: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


sys.exit(main())
