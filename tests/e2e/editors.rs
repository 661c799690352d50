//! What editors and shells complete from: the JSON Schemas, and the completion scripts.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use jsonschema::Validator;
use serde_json::Value;
use wirebay_library::read_data;

use crate::support::{Process, Workspace, assert_has, files};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Each map whose keys are fixed: its name in the schema, and a file in which it has a `KEY` and all that it needs.
const IN_BLUEPRINTS: &[(&str, &str)] = &[
    ("", "{KEY}"),
    ("annotation", "notes: {a: {KEY}}"),
    ("instance", "instances: {a: {type: t, KEY}}"),
    ("position", "instances: {a: {type: t, position: {x: 0, y: 0, KEY}}}"),
    ("mark", "instances: {a: {type: t, mark: {write: w, read: r, KEY}}}"),
    ("wire", "instances: {a: {type: t, inputs: {i: [{instanceId: b, output: o, KEY}]}}}"),
    ("valueWire", "instances: {a: {type: t, argsFrom: {i: {instanceId: b, output: o, KEY}}}}"),
    ("variable", "instances: {a: {type: t, secretsFrom: {i: {env: E, KEY}}}}"),
];
const IN_MODULES: &[(&str, &str)] = &[
    ("", "{KEY}"),
    ("entity", "entities: {t.e: {KEY}}"),
    ("component", "components: {t.c: {KEY}}"),
    ("secret", "components: {t.c: {secrets: {s: {KEY}}}}"),
    ("generate", "components: {t.c: {secrets: {s: {generate: {KEY}}}}}"),
    ("input", "components: {t.c: {inputs: {i: {entity: any, KEY}}}}"),
    ("output", "components: {t.c: {outputs: {o: {entity: any, value: 1, KEY}}}}"),
    ("action", "components: {t.c: {actions: {a: {script: s, KEY}}}}"),
    ("call", "components: {t.c: {actions: {a: {call: {resource: r, verb: v, KEY}}}}}"),
    ("provider", "components: {t.c: {providers: {p: {plugin: a/b, KEY}}}}"),
    ("resource", "components: {t.c: {resources: {r: {type: random.id, KEY}}}}"),
    ("find", "components: {t.c: {resources: {r: {type: t, find: {data: d, KEY}}}}}"),
    ("mark", "components: {t.c: {resources: {r: {type: t, mark: {write: w, read: r, KEY}}}}}"),
    ("pulumi", "components: {t.c: {pulumi: {dir: d, KEY}}}"),
    ("tofu", "components: {t.c: {tofu: {dir: d, KEY}}}"),
    ("health", "components: {t.c: {health: {script: s, KEY}}}"),
    ("child", "components: {t.c: {instances: {a: {type: t, KEY}}}}"),
    ("position", "components: {t.c: {instances: {a: {type: t, position: {x: 0, y: 0, KEY}}}}}"),
    ("childWire", "components: {t.c: {instances: {a: {type: t, inputs: {i: {instanceId: b, output: o, KEY}}}}}}"),
    (
        "childValueWire",
        "components: {t.c: {instances: {a: {type: t, argsFrom: {i: {instanceId: b, output: o, KEY}}}}}}",
    ),
    ("variable", "components: {t.c: {instances: {a: {type: t, secretsFrom: {i: {env: E, KEY}}}}}}"),
];

fn schema(kind: &str) -> Value {
    Workspace::empty().run(&format!("schema {kind}")).ok().json()
}

fn validator(kind: &str) -> Validator {
    jsonschema::validator_for(&schema(kind)).unwrap()
}

fn yaml(text: impl AsRef<[u8]>) -> Value {
    read_data("file", text.as_ref()).unwrap().shown()
}

#[test]
fn the_committed_schemas_are_current() {
    for kind in ["blueprint", "module"] {
        let committed = fs::read_to_string(format!("{REPOSITORY}/schemas/{kind}.json")).unwrap();
        let printed = Workspace::empty().run(&format!("schema {kind}")).ok().stdout;
        assert!(committed == printed, "run `wirebay schema {kind} > schemas/{kind}.json`");
    }
}

#[test]
fn every_blueprint_and_module_in_the_repository_fits_its_schema() {
    let validators = [validator("blueprint"), validator("module")];
    let (mut counts, mut errors) = ([0, 0], Vec::new());
    for (path, content) in
        ["library/std", "examples", "tests"].iter().flat_map(|it| files(&Path::new(REPOSITORY).join(it)))
    {
        if !path.extension().is_some_and(|suffix| suffix == "yaml" || suffix == "yml") {
            continue;
        }
        let text = String::from_utf8_lossy(&content);
        let has = |key: &str| text.lines().any(|line| line.starts_with(key));
        let Some(kind) = [has("instances:"), has("components:") || has("entities:")].iter().position(|it| *it) else {
            continue;
        };
        counts[kind] += 1;
        let file = yaml(&content);
        let found = validators[kind].iter_errors(&file);
        errors.extend(found.map(|error| format!("{}, {}: {error}", path.display(), error.instance_path())));
    }
    assert!(errors.is_empty(), "{}", errors.join("\n"));
    assert!(counts[0] >= 6 && counts[1] >= 20, "only {counts:?} blueprints and modules were found");
}

#[test]
fn the_schemas_take_and_describe_the_very_keys_that_the_parser_takes() {
    for (kind, file, maps) in
        [("blueprint", "projects/p.yaml", IN_BLUEPRINTS), ("module", "library/module.yaml", IN_MODULES)]
    {
        let (schema, validator, workspace) = (schema(kind), validator(kind), Workspace::empty());
        let definitions = schema["definitions"].as_object().unwrap();
        let closed = definitions.iter().filter(|(_, it)| it["additionalProperties"] == false);
        let closed: BTreeSet<_> = closed.map(|(name, _)| name.as_str()).chain([""]).collect();
        assert_eq!(closed, maps.iter().map(|(name, _)| *name).collect());

        for (name, text) in maps {
            let properties = definitions.get(*name).unwrap_or(&schema)["properties"].as_object().unwrap();
            assert!(validator.is_valid(&yaml(text.replace("KEY", ""))), "{text}");
            for (key, property) in properties {
                let referred = property["$ref"].as_str().and_then(|to| schema.pointer(&to[1..]));
                let described = |part: &Value| part["description"].is_string();
                assert!(described(property) || referred.is_some_and(described), "{name}.{key} has no description");
                assert!(!validator.is_valid(&yaml(text.replace("KEY", &format!("{key}z: 1")))), "{name}.{key}z");
            }

            // The parser lists its keys when it meets one that is like none of them.
            workspace.write(file, text.replace("KEY", "qqqqqqqq: 1"));
            let ran = workspace.run("validate").exits(2);
            let said = ran.stdout + &ran.stderr;
            let listed = said.lines().find_map(|line| line.split_once("`qqqqqqqq`; the keys are "));
            let taken: BTreeSet<_> = listed.unwrap_or_else(|| panic!("{text}: {said}")).1.split(", ").collect();
            assert_eq!(taken, properties.keys().map(String::as_str).collect(), "the keys of {kind} {name}");
        }
    }
}

#[test]
fn the_schemas_refuse_values_of_the_wrong_shape() {
    let (blueprint, module) = (validator("blueprint"), validator("module"));
    for (validator, text) in [
        (&blueprint, "instances: {a: {name: no type}}"),
        (&blueprint, "instances: {a b: {type: t}}"),
        (&blueprint, "instances: {a: {type: t, inputs: {i: nowire}}}"),
        (&blueprint, "instances: {a: {type: t, protect: maybe}}"),
        (&module, "components: {t.c: {args: {a: {type: strnig}}}}"),
        (&module, "components: {t.c: {args: {a: {type: array, items: {type: strnig}}}}}"),
        (&module, "components: {t.c: {resources: {r: {type: t, replace: first}}}}"),
    ] {
        assert!(!validator.is_valid(&yaml(text)), "{text}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let workspace = Workspace::empty();
    workspace.write("wirebay.bash", workspace.run("completions bash").ok().stdout);
    let complete = |words: &str| {
        let script = r#". ./wirebay.bash; COMP_WORDS=(wirebay $0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                        _wirebay wirebay "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", script, words]).current_dir(workspace.path(""));
        Process::start(bash, "").wait().ok().stdout
    };
    assert_eq!(complete("upd"), "update\n");
    assert_eq!(complete("update --no-d"), "--no-delete\n");
    assert_eq!(complete("secret rot"), "rotate\n");

    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let printed = workspace.run(&format!("completions {shell} --json")).ok().json();
        assert_has(printed["script"].as_str().unwrap(), &["wirebay", "recreate", "no-delete"]);
    }
    assert_has(&workspace.run("completions csh").exits(2).stderr, &["csh", "bash", "zsh"]);
}
