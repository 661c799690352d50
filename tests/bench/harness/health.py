"""What a server spends on health checks."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from threading import Thread

from .bench import Bench, Failure
from .process import mebibytes
from .report import Row
from .server import serving
from .tools import PROJECT, Wirebay

EVERY = 30
MODULE = """components:
  bench.site:
    args: {url: {type: string}}
    health:
      every: %ds
      http: {url: "${{ args.url }}"}
"""


class Sites(ThreadingHTTPServer):
    request_queue_size = 256
    # When each path was asked for.
    requests: list[tuple[float, str]]


class Answer(BaseHTTPRequestHandler):
    server: Sites

    def do_GET(self) -> None:
        self.server.requests.append((time.monotonic(), self.path))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def sites() -> Iterator[Sites]:
    with Sites(("127.0.0.1", 0), Answer) as server:
        server.requests = []
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def deployed(bench: Bench, count: int, port: int) -> Wirebay:
    workspace = Wirebay(bench, [], "health-")
    (workspace.folder / "library/site").mkdir()
    (workspace.folder / "library/site/module.yaml").write_text(MODULE % EVERY)
    lines = [f"  s{at}: {{type: bench.site, args: {{url: 'http://127.0.0.1:{port}/{at}'}}}}\n" for at in range(count)]
    workspace.blueprint().write_text("version: 1\ninstances:\n" + "".join(lines))
    workspace.update(refresh=False)
    return workspace


def checks(bench: Bench) -> list[Row]:
    """Each run is one interval of a server that has made its first checks."""
    count, shares = bench.count(1000), []
    with sites() as site:
        workspace = deployed(bench, count, site.server_port)
        site.requests.clear()
        with serving(workspace) as server:
            deadline = time.monotonic() + 2 * EVERY
            while len({path for _, path in list(site.requests)}) < count:
                if time.monotonic() > deadline:
                    raise Failure(f"the server has not checked all {count} units")
                time.sleep(0.5)
            start = time.monotonic()
            for _ in range(bench.runs):
                before, since = cpu_seconds(server.pid), time.monotonic()
                time.sleep(EVERY)
                shares.append((cpu_seconds(server.pid) - before) / (time.monotonic() - since))
                print(f"  {count:,} checks in {EVERY} s: {shares[-1]:.1%} of a core", flush=True)
            made = [at for at, _ in list(site.requests) if at >= start]
            memory, units = mebibytes(server.pid, "VmRSS:"), server.call("GET", f"{PROJECT}/health")["units"]
    if len(made) < 0.95 * count * bench.runs or [it["status"] for it in units.values()] != ["healthy"] * count:
        raise Failure(f"{len(made)} checks were made of {count * bench.runs}, or not every unit is healthy")
    print(f"  at most {max(Counter(map(int, made)).values())} checks in one second", flush=True)
    share = median(shares)
    case = f"{count:,} HTTP checks every {EVERY} s"
    return [Row(case, f"{share:.1%} of a core", "", "", "", "under 5%", share < 0.05, f"{memory:.0f}")]
