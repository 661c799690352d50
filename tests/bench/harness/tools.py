"""Wirebay, its peers and the floor, each in a fresh folder that is ready for a first update."""

import json
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from . import process
from .bench import ROOT, Bench, Failure
from .process import Command, Sample
from .work import Graph, Unit

PROJECT = "bench"
PLUGINS = {"random": "3.9.0", "local": "2.9.0"}
REQUIRED = "terraform {{\n  required_providers {{\n{}  }}\n}}\n".format(
    "".join(f'    {name} = {{ source = "hashicorp/{name}", version = "{it}" }}\n' for name, it in PLUGINS.items())
)
QUIET = ["-input=false", "-no-color"]


class Tool(ABC):
    name: str

    def __init__(self, bench: Bench, graph: Graph, label: str = "") -> None:
        self.bench = bench
        self.folder = bench.new_folder(f"{self.name.lower()}-{label}{len(graph)}")
        self.environment = bench.environment()
        self.write(graph)
        self.prepare()

    def run(self, command: Command) -> Sample:
        return process.run(command, self.folder, self.environment)

    @abstractmethod
    def write(self, graph: Graph) -> None: ...

    @abstractmethod
    def prepare(self) -> None:
        """What is done once for a checkout. It is not timed."""

    @abstractmethod
    def update(self, *, refresh: bool) -> Sample: ...

    def plan(self) -> Sample:
        raise NotImplementedError

    def destroy(self) -> Sample:
        raise NotImplementedError


class Wirebay(Tool):
    name = "Wirebay"

    def blueprint(self, project: str = PROJECT) -> Path:
        return self.folder / f"projects/{project}.yaml"

    def write(self, graph: Graph, project: str = PROJECT) -> None:
        lines = ["version: 1", "instances:"]
        for at, unit in enumerate(graph):
            lines += [f"  {unit.key}:", "    type: layers.node"]
            if unit.revision:
                lines.append(f"    args: {{revision: {unit.revision}}}")
            if unit.after:
                lines.append(f"    inputs: {{after: [{', '.join(f'{key}.id' for key in unit.after)}]}}")
            lines.append(f"    position: {{x: {at // 100 * 320}, y: {at % 100 * 160}}}")
        self.blueprint(project).parent.mkdir(exist_ok=True)
        self.blueprint(project).write_text("\n".join(lines) + "\n")

    def prepare(self) -> None:
        self.environment |= {"WIREBAY_PLUGIN_DIRS": str(self.bench.mirror), "WIREBAY_PLUGIN_DOWNLOADS": "off"}
        shutil.copytree(ROOT / "tests/workspaces/layers/library", self.folder / "library")
        # A plan pins the plugins. It is of another project, so that nothing of the measured one is known.
        self.write([Unit("pin", ())], "pin")
        self.run([self.bench.wirebay, "plan", "pin"])
        self.blueprint("pin").unlink()
        lock = (self.folder / "wirebay.lock").read_text()
        if not all(f"hashicorp/{name}" in lock and version in lock for name, version in PLUGINS.items()):
            raise Failure(f"{self.folder}/wirebay.lock does not pin {PLUGINS}")

    def update(self, *, refresh: bool) -> Sample:
        return self.run([self.bench.wirebay, "update", PROJECT, "--yes", *["--refresh"] * refresh])

    def set_revision(self, unit: Unit) -> Sample:
        return self.run([self.bench.wirebay, "set", PROJECT, unit.key, f"revision={unit.revision}"])

    def plan(self) -> Sample:
        return self.run([self.bench.wirebay, "plan", PROJECT])

    def destroy(self) -> Sample:
        return self.run([self.bench.wirebay, "destroy", PROJECT, "--all", "--yes"])


def resources(name: str, filename: str, rest: str) -> str:
    return f"""
resource "random_id" "{name}" {{
  byte_length = 8
}}

resource "local_file" "{name}" {{
  filename = "{filename}"
  content  = "${{random_id.{name}.hex}} {rest}"
}}
"""


def tofu_environment(bench: Bench) -> dict[str, str]:
    """With a mirror as the only source, no registry is asked, and providers are linked rather than copied."""
    config = bench.folder / "tofurc"
    config.write_text(f'provider_installation {{\n  filesystem_mirror {{\n    path = "{bench.mirror}"\n  }}\n}}\n')
    return {"TF_CLI_CONFIG_FILE": str(config), "TF_IN_AUTOMATION": "1", "CHECKPOINT_DISABLE": "1"}


class Tofu(Tool):
    """Plain resources in one root: a module for each unit would only add to its graph."""

    name = "OpenTofu"
    FLAGS = ("-auto-approve", "-parallelism=32", *QUIET)

    def write(self, graph: Graph) -> None:
        blocks = [REQUIRED]
        for unit in graph:
            after = "-".join(f"${{local_file.{key}.id}}" for key in unit.after)
            blocks.append(resources(unit.key, f"out/{unit.key}.txt", f"{after} rev{unit.revision}"))
        (self.folder / "main.tf").write_text("".join(blocks))

    def prepare(self) -> None:
        self.environment |= tofu_environment(self.bench)
        self.run(["tofu", "init", *QUIET])

    def update(self, *, refresh: bool) -> Sample:
        return self.run(["tofu", "apply", "-concise", *self.FLAGS, f"-refresh={str(refresh).lower()}"])

    def plan(self) -> Sample:
        return self.run(["tofu", "plan", "-concise", "-parallelism=32", *QUIET])

    def destroy(self) -> Sample:
        # With its refresh, since Wirebay too reads each object before it deletes it.
        return self.run(["tofu", "destroy", "-concise", *self.FLAGS])


class Terragrunt(Tool):
    name = "Terragrunt"

    # State in a remote_state block that needs no dependency is what lets it fetch outputs the short way.
    SHARED = """
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_terragrunt_dir()}/terraform.tfstate" }
}

terraform {
  source = "${get_parent_terragrunt_dir()}/module"
}
"""
    MODULE = (
        REQUIRED
        + "".join(f'variable "{name}" {{ type = string }}\n' for name in ("filename", "after", "revision"))
        + resources("this", "${var.filename}", "${var.after} rev${var.revision}")
        + 'output "id" { value = local_file.this.id }\n'
    )

    def write(self, graph: Graph) -> None:
        files = {"root.hcl": self.SHARED, "module/main.tf": self.MODULE}
        for unit in graph:
            text = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'
            for key in unit.after:
                text += f"""
dependency "{key}" {{
  config_path                             = "../{key}"
  mock_outputs                            = {{ id = "" }}
  mock_outputs_allowed_terraform_commands = ["init"]
}}
"""
            after = "-".join(f"${{dependency.{key}.outputs.id}}" for key in unit.after)
            files[f"units/{unit.key}/terragrunt.hcl"] = f"""{text}
inputs = {{
  filename = "{self.folder}/out/{unit.key}.txt"
  after    = "{after}"
  revision = "{unit.revision}"
}}
"""
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def run_all(self, *tofu: str, init: bool = False) -> Sample:
        assert self.bench.terragrunt
        flags = ["--non-interactive", "--no-color", "--tf-path=tofu", "--use-partial-parse-config-cache"]
        # Providers are linked from the mirror, and units that link them into one cache at once trip over each other.
        flags.append("--no-auto-provider-cache-dir")
        flags += ["--working-dir=units", "--log-level=error", *["--no-auto-init"] * (not init)]
        return self.run([self.bench.terragrunt, "run", "--all", *flags, "--", *tofu, *QUIET])

    def prepare(self) -> None:
        self.environment |= tofu_environment(self.bench)
        self.run_all("init", init=True)

    def update(self, *, refresh: bool) -> Sample:
        return self.run_all("apply", f"-refresh={str(refresh).lower()}")

    def destroy(self) -> Sample:
        return self.run_all("destroy")


class Floor(Tool):
    name = "floor"

    def write(self, graph: Graph) -> None:
        places = {unit.key: at for at, unit in enumerate(graph)}
        units = [{"key": unit.key, "after": [places[key] for key in unit.after]} for unit in graph]
        (self.folder / "graph.json").write_text(json.dumps(units))

    def prepare(self) -> None:
        # As Wirebay starts these plugins.
        self.environment["GOGC"] = "800"
        hashicorp = self.bench.mirror / "registry.opentofu.org/hashicorp"
        self.plugins = [next(hashicorp.glob(f"{name}/{it}/*/terraform-provider-*")) for name, it in PLUGINS.items()]

    def update(self, *, refresh: bool) -> Sample:
        assert self.bench.probe
        return self.run([self.bench.probe, "floor", "graph.json", *self.plugins])
