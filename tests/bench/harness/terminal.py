"""A keystroke's echo from a real sshd on loopback: through plain `ssh`, and through each way that Wirebay has."""

import getpass
import json
import os
import pty
import select
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from . import process
from .bench import Bench, Failure
from .process import Command
from .report import Row, duration
from .server import serving
from .tools import PROJECT, Wirebay

AT_MOST_MORE = 0.010
# The terminal on the server echoes each key. The pause between two is a fast typist's, so that no hop can batch them.
ECHO = "echo ready; exec cat"
PAUSE = 0.02
# As root, sshd needs an account and a folder that the system may lack, so it runs as a user of a namespace of its own.
AS_TESTER = [
    *["unshare", "--map-user=1000", "--map-group=1000", "--mount", "--keep-caps", "sh", "-c"],
    "mount --bind passwd /etc/passwd && mount --bind group /etc/group && "
    'exec setpriv --ambient-caps -all --inh-caps -all "$@"',
    "sh",
]


def wait_until(what: str, folder: Path, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        if time.monotonic() > deadline:
            raise process.failure(f"gave up waiting for {what}", folder)
        time.sleep(0.02)


@contextmanager
def sshd(bench: Bench, folder: Path) -> Iterator[tuple[str, int]]:
    """Its user and its port. The key `login` in `folder` logs in."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for key in ("host", "login"):
        subprocess.run(["ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", folder / key], check=True)
    settings = [f"ListenAddress 127.0.0.1:{port}", f"AuthorizedKeysFile {folder}/login.pub", "StrictModes no"]
    (folder / "config").write_text("\n".join([*settings, "PidFile none", "PermitUserRC no", ""]))
    (folder / "passwd").write_text(f"tester:x:1000:1000::{folder}:/bin/sh\n")
    (folder / "group").write_text("tester:x:1000:\n")
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    is_root = os.geteuid() == 0
    command = [shutil.which("sshd") or "sshd", "-D", "-e", "-f", folder / "config", "-h", folder / "host"]
    with process.started([*(AS_TESTER if is_root else []), *command], folder, bench.environment()):
        wait_until("sshd", folder, lambda: "Server listening" in process.log_of(folder).read_text())
        yield "tester" if is_root else getpass.getuser(), port


def read_until(terminal: int, wanted: bytes) -> None:
    seen = b""
    try:
        while wanted not in seen:
            if not select.select([terminal], [], [], 30)[0]:
                raise TimeoutError
            seen += os.read(terminal, 4096)
    except OSError as cause:
        raise Failure(f"the terminal showed {seen!r}, and not {wanted!r}") from cause


def echo_times(command: Command, folder: Path, environment: dict[str, str], keys: int) -> list[float]:
    """Runs `command` on a pseudo-terminal, and types into it."""
    terminal, device = pty.openpty()
    times = []
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=device, stdout=device, stderr=device) as client:
        os.close(device)
        try:
            read_until(terminal, b"ready")
            for at in range(keys):
                key = bytes([ord("A") + at % 26])
                time.sleep(PAUSE)
                start = time.perf_counter()
                os.write(terminal, key)
                read_until(terminal, key)
                times.append(time.perf_counter() - start)
        finally:
            client.terminate()
    os.close(terminal)
    return times


def echo(bench: Bench) -> list[Row]:
    keys, workspace, folder = bench.count(200), Wirebay(bench, [], "terminal-"), bench.new_folder("sshd")

    def measure(what: str, command: Command) -> list[float]:
        environment = workspace.environment | {"TERM": "xterm"}
        runs = [echo_times(command, workspace.folder, environment, keys) for _ in range(bench.runs)]
        times = sorted(seconds for run in runs for seconds in run)
        print(f"  {what}: median {duration(median(times))}, 99th percentile {duration(times[len(times) * 99 // 100])}")
        return times

    with sshd(bench, folder) as (user, port):
        options = ["-F", "none", "-o", f"UserKnownHostsFile={folder}/known_hosts", "-o", "ObscureKeystrokeTiming=no"]
        login = ["-i", folder / "login", "-p", str(port), f"{user}@127.0.0.1"]
        plain = median(measure("ssh", ["ssh", "-t", *options, *login, ECHO]))

        def row(how: str, key: str) -> Row:
            ours = median(measure(how, [bench.wirebay, "ssh", PROJECT, key, "--", ECHO]))
            figures = duration(ours), "ssh", duration(plain), f"{(ours - plain) * 1000:+.1f} ms"
            return Row(f"A keystroke's echo, {how}", *figures, "under 10 ms more", ours - plain < AT_MOST_MORE)

        server = {"type": "ssh.server", "args": {"address": "127.0.0.1", "port": port, "user": user}}
        server["secretsFrom"] = {"privateKey": {"env": "LOGIN_KEY"}}
        workspace.environment["LOGIN_KEY"] = (folder / "login").read_text()
        instances = {"near": server, "far": server | {"runner": "edge"}}
        workspace.blueprint().write_text(json.dumps({"version": 1, "instances": instances}))
        workspace.run([bench.wirebay, "update", PROJECT, "near", "--yes"])
        rows = [row("with no server", "near")]
        create = [bench.wirebay, "token", "create", "edge", "--runner", "edge"]
        token = subprocess.check_output(create, cwd=workspace.folder, env=workspace.environment, text=True).strip()
        with serving(workspace) as served:
            rows.append(row("through a server", "near"))
            there = bench.new_folder("runner")
            environment = bench.environment(WIREBAY_URL=f"http://{served.address}", WIREBAY_TOKEN=token)
            with process.started([bench.wirebay, "runner"], there, environment):
                wait_until("the runner", there, lambda: "Connected" in process.log_of(there).read_text())
                workspace.run([bench.wirebay, "update", PROJECT, "far", "--yes"])
                rows.append(row("through a server and a runner", "far"))
    return rows
