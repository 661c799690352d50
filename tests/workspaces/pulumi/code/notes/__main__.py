"""Keeps each note of `notes` in a file. Files in `folder` steer it: `hold` and `surprise`."""

import json
import time
from pathlib import Path

import pulumi
from pulumi import dynamic


def write(props):
    path = Path(props["path"])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(props["body"]))
    while (path.parent / "hold").exists():
        time.sleep(0.05)
    return props


class Notes(dynamic.ResourceProvider):
    def create(self, props):
        if props["body"] == "fail":
            raise RuntimeError("the note was refused for " + props["token"])
        return dynamic.CreateResult(Path(props["path"]).name, write(props))

    def diff(self, _id, olds, news):
        changed = [name for name in ("path", "body", "token") if olds[name] != news[name]]
        return dynamic.DiffResult(changes=bool(changed), replaces=[name for name in changed if name == "path"])

    def update(self, _id, _olds, news):
        return dynamic.UpdateResult(write(news))

    def delete(self, _id, props):
        Path(props["path"]).unlink()


class Note(dynamic.Resource):
    def __init__(self, name, props):
        super().__init__(Notes(), name, props)


config = pulumi.Config()
folder = Path(config.require("folder"))
token = config.require_secret_object("login").apply(lambda login: login["tokens"][0])
notes = config.require_object("notes")

# What no preview shows.
surprise = folder / "surprise"
surprise = surprise.read_text() if surprise.exists() and not pulumi.runtime.is_dry_run() else ""
if surprise == "delete":
    notes = {}
suffix = ".moved" if surprise == "replace" else ""

made = [Note(name, {"path": f"{folder}/{name}{suffix}", "body": body, "token": token}) for name, body in notes.items()]

Path("written-by-the-program").write_text(pulumi.get_stack())
pulumi.export("ids", [note.id for note in made])
pulumi.export("stack", pulumi.get_stack())
pulumi.export("region", pulumi.Config("cloud").get("region") or "none")
pulumi.export("token", token)
