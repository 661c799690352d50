"""Checks parameters against a dump of the API's schema."""

import json
import re
from pathlib import Path

from .fields import Config, Json
from .formats import is_valid

COUNTS = {"net": 32, "ipconfig": 32, "ide": 4, "sata": 6, "virtio": 16, "scsi": 31, "mp": 256, "unused": 256}
TYPES = {"integer": r"[+-]?\d+", "number": r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", "boolean": "[01]"}
UNKNOWN = "property is not defined in schema and the schema does not allow additional properties"
MISSING = "property is missing and it is not optional"


def snapshot_paths(kind: str) -> Json:
    """The dump leaves these out."""
    guest = {"node": {"format": "pve-node"}, "vmid": {"type": "integer", "format": "pve-vmid"}}
    named = guest | {"snapname": {"format": "pve-configid", "maxLength": 40}}
    flag = {"type": "boolean", "optional": True}
    create = named | {"description": {"optional": True}} | ({"vmstate": flag} if kind == "qemu" else {})
    path = f"/nodes/{{node}}/{kind}/{{vmid}}/snapshot"
    return {
        path: {"GET": {"parameters": guest}, "POST": {"parameters": create}},
        path + "/{snapname}": {"DELETE": {"parameters": named | {"force": flag}}},
    }


def resource_paths() -> Json:
    """And these."""
    node, optional = {"node": {"format": "pve-node"}}, {"optional": True}
    pool = {"poolid": {}, "vms": optional | {"format": "pve-vmid-list"}, "allow-move": optional | {"type": "boolean"}}
    upload = {"storage": {}, "content": {"enum": ["iso", "vztmpl", "import"]}, "filename": {}, "tmpfilename": optional}
    return {
        "/nodes/{node}/network": {"GET": {"parameters": node | {"type": optional}}},
        "/nodes/{node}/storage/{storage}/upload": {"POST": {"parameters": node | upload}},
        "/cluster/mapping/{bus}": {"GET": {"parameters": {"bus": {"enum": ["pci", "usb"]}}}},
        "/pools": {"PUT": {"parameters": pool}},
    }


class Schema:
    def __init__(self, file: Path) -> None:
        dump = json.loads(file.read_text())
        self.paths: Json = snapshot_paths("qemu") | snapshot_paths("lxc") | resource_paths() | dump["paths"]
        self.grammars: Json = dump["property_strings"]

    def check(self, method: str, template: str, values: Config) -> Config:
        """The faults, by parameter."""
        return self.check_all(self.paths[template][method]["parameters"], values)

    def check_all(self, rules: Json, values: Config) -> Config:
        required = (name for name, rule in rules.items() if not rule.get("optional") and "alias" not in rule)
        errors = {name: MISSING for name in required if name not in values}
        for name, value in values.items():
            rule = rules.get(name)
            if (indexed := re.fullmatch(r"([a-z]+)(0|[1-9]\d*)", name)) and int(indexed[2]) < COUNTS.get(
                indexed[1], 16
            ):
                rule = rule or rules.get(f"{indexed[1]}[n]")
            if rule is None:
                errors[name] = UNKNOWN
            elif rule.get("requires", name) not in values:
                errors[rule["requires"]] = f"missing property - '{name}' requires this property"
            elif error := self.check_one(rule, value):
                errors[name] = error
        return errors

    def check_one(self, rule: Json, value: str) -> str | None:
        type = rule.get("type", "string")
        if type in TYPES and not re.fullmatch(TYPES[type], value, re.ASCII):
            return f"type check ('{type}') failed - got '{value}'"
        if rule.get("enum") and value not in map(str, rule["enum"]):
            return f"value '{value}' does not have a value in the enumeration '{', '.join(map(str, rule['enum']))}'"
        if type in TYPES and float(value) < float(rule.get("minimum", "-inf")):
            return f"value must have a minimum value of {rule['minimum']}"
        if type in TYPES and float(value) > float(rule.get("maximum", "inf")):
            return f"value must have a maximum value of {rule['maximum']}"
        if len(value) > rule.get("maxLength", len(value)):
            return f"value may only be {rule['maxLength']} characters long"
        if len(value) < rule.get("minLength", 0):
            return f"value must be at least {rule['minLength']} characters long"
        if "pattern" in rule and not re.fullmatch(re.sub(r"\(\?\^(i?):", r"(?\1:", rule["pattern"]), value):
            return "value does not match the regex pattern"
        if "format" in rule and not is_valid(rule["format"], value):
            return f"invalid format - invalid {rule['format']} string: {value}"
        if "property_string" in rule:
            return self.check_properties(self.grammars[rule["property_string"]], value)
        return None

    def check_properties(self, grammar: Json, text: str) -> str | None:
        values: Config = {}
        default_key = next((key for key, rule in grammar.items() if rule.get("default_key")), None)
        for part in filter(str.strip, text.split(",")):
            key, value = part.split("=", 1) if "=" in part else (default_key, part)
            if not key or not value:
                return f"invalid format - missing key or value in comma-separated list property: {part}"
            rule = grammar.get(key, {})
            if "keyAlias" in rule:
                values[rule["keyAlias"]] = key
            key = rule.get("alias", key)
            if key in values:
                return f"invalid format - duplicate key in comma-separated list property: {key}"
            if grammar.get(key, {}).get("type") == "boolean":
                value = {"on": "1", "yes": "1", "true": "1", "off": "0", "no": "0", "false": "0"}.get(
                    value.lower(), value
                )
            values[key] = value
        errors = [f"{key}: {error}" for key, error in self.check_all(grammar, values).items()]
        return "\n".join(["invalid format - format error", *errors]) if errors else None
