"""Builds and installs what the tests do not."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from .bench import ROOT, Failure

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wirebay-tests"
TERRAGRUNT = "1.0.6"


def built(name: str) -> Path:
    # Built together, both get the same features, and so share their dependencies' builds.
    command = ["cargo", "build", "--profile=dist", "--locked", "--workspace", "--bin=wirebay"]
    command += ["--example=wirebay-probe", "--message-format=json-render-diagnostics"]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise Failure(f"cannot build {name}")
    paths = [Path(path) for line in done.stdout.splitlines() if (path := json.loads(line).get("executable"))]
    return next(path for path in paths if path.name == name)


def terragrunt() -> Path:
    folder = CACHE / f"conda-terragrunt_{TERRAGRUNT}"
    if not (folder / ".complete").exists():
        print(f"Installing terragrunt={TERRAGRUNT} into {folder}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(folder), "--override-channels"]
        command += ["--channel", "conda-forge", f"terragrunt={TERRAGRUNT}"]
        if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
            raise Failure(f"cannot install terragrunt={TERRAGRUNT}")
        (folder / ".complete").touch()
    return folder / "bin/terragrunt"
