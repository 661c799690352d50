use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::*;
use crate::{
    Definition, Severity,
    testing::{TYPES, library, load, only, workspace},
};

const BASE: &str = "
entities: {t.a: {schema: {type: string}}, t.b: {}}
components:
  t.leaf:
    args: {n: {type: integer, default: 1}}
    secrets: {s: {optional: true}}
    inputs: {one: {entity: t.a, optional: true}}
    outputs: {a: {entity: t.a, value: x}, b: {entity: t.b, value: x}}
  t.needy: {args: {x: {}}}
  t.box: {args: {x: {default: 1}}, instances: {}}
";

fn with_component(component: &str) -> Library {
    library(&format!("{BASE}  t.it: {component}\n"))
}

#[track_caller]
fn assert_broken(component: &str, words: &str) {
    let library = with_component(component);
    only(&library.problems, words);
    assert!(!library.components.contains_key("t.it") && library.components.contains_key("t.leaf"), "{component}");
}

fn definition(library: &Library) -> Arc<Definition> {
    assert_eq!(library.problems, []);
    library.components["t.it"].definition.clone().unwrap()
}

#[test]
fn a_components_interface_is_read() {
    let library = with_component(
        "{args: {a: {type: string}, b: {type: string, default: 0644}, c: {optional: yes}},
          secrets: {p: , g: {generate: {length: 8}}, h: {generate: true}},
          outputs: {o: {entity: t.a, value: x, optional: true}, any: {entity: any, value: 1}}}",
    );
    let component = json!(library.components["t.it"]);
    let args = json!({
        "a": {"schema": {"type": "string"}, "required": true},
        "b": {"schema": {"type": "string", "default": "0644"}, "required": false},
        "c": {"schema": {}, "required": false},
    });
    assert_eq!(component["args"], args);
    let generated = |length| json!({"optional": false, "generate": {"length": length}});
    assert_eq!(component["secrets"], json!({"p": {"optional": false}, "g": generated(8), "h": generated(32)}));
    let output = &definition(&library).outputs["o"];
    assert!(output.optional && output.schema.as_ref().unwrap().check(&1.into()).is_err());
}

#[test]
fn a_wrong_interface_breaks_its_component_alone() {
    assert_broken(
        "{titel: x}",
        "library/module.yaml:11:10: component `t.it`: unknown key `titel`; did you mean `title`?",
    );
    assert_broken("{resources: {}, instances: {}}", "at most one body");
    assert_broken("{pulumi: {dir: x}}", "there is no folder `x`");
    assert_broken("{tofu: }", "`dir` is missing");
    assert_broken("{inputs: {x: {entity: t.aa}}}", "unknown entity `t.aa`; did you mean `t.a`?");
    assert_broken("{args: {x: string}}", "must be a JSON Schema");
    assert_broken("{args: {x: {type: integer, default: abc}}}", "`args.x.default`: must be an integer");
    assert_broken("{args: {'a b': {}}}", "a name must be");
    assert_broken("{secrets: {x: {generate: {length: 0}}}}", "from 1 to 4096");
    assert_broken("{outputs: {x: {entity: t.a}}}", "`value` is missing");
    assert_broken("{outputs: {x: {entity: t.a, from: a.b}}}", "a unit's has `value`");
}

#[test]
fn an_expression_reads_only_what_exists() {
    let cases = [
        ("1 +", "`show.x`"),
        ("arg.name", "unknown variable `arg`; did you mean `args`?"),
        ("args.nmae", "there is no `args.nmae`; did you mean `name`?"),
        ("secrets.x", "there is no `secrets.x`"),
        ("inputs.x", "there is no `inputs.x`"),
        ("resources.di.hex", "there is no `resources.di`; did you mean `id`?"),
        ("resources.id.hx", "`random.id` has no result `hx`; did you mean `hex`?"),
        ("resources.many.k.hx", "has no result `hx`"),
        ("each.key", "only under a `forEach`"),
        ("self.kye", "did you mean `key`?"),
        ("file(\"gone.txt\")", "there is no file `gone.txt`"),
    ];
    let resources = "{id: {type: random.id}, many: {type: random.id, forEach: [k]}}";
    let component =
        |text| format!("{{args: {{name: {{}}}}, resources: {resources}, show: {{x: '${{{{ {text} }}}}'}}}}");
    for (text, words) in cases {
        assert_broken(&component(text), words);
    }
    let sound =
        "[args.name, self.mark, resources.many.k.hex, resources.many.map(k, resources.many[k].hex), type(1) == int]";
    assert_eq!(with_component(&component(sound)).problems, []);
}

#[test]
fn resources_are_checked_against_their_types() {
    let cases = [
        ("{type: fs.fiel}", "unknown resource type `fs.fiel`; did you mean `fs.file`?"),
        ("{type: fs.file}", "needs the attribute `path`"),
        ("{type: fs.file, with: {path: a, contnet: b}}", "did you mean `content`?"),
        ("{type: fs.file, with: [a]}", "must be a map"),
        ("{type: command.local, with: {create: 'echo ${{ self.key }}'}}", "a script cannot hold an expression"),
        ("{type: command.local, with: '${{ self }}'}", "must be written as a map"),
        ("{type: random.id, data: x}", "not both"),
        ("{type: x, provider: p}", "there is no `p` under `providers`"),
        ("{type: random.id, dependsOn: [s]}", "there is no `s` under `resources`"),
        ("{type: random.id, dependsOn: [r]}", "cycle: r → r"),
        ("{type: random.id, with: {bytes: '${{ size(resources) }}'}}", "name the resource"),
        ("{type: random.id, with: {bytes: '${{ resources[self.key] }}'}}", "name the resource"),
        ("{type: random.id, protect: '${{ inputs.x }}'}", "see only `args` and `self`"),
        ("{type: random.id, if: args.on}", "or an expression inside"),
        ("{type: random.id, forEach: args.names}", "or an expression inside"),
        ("{type: random.id, replace: never}", "`delete-first` or `create-first`"),
        ("{type: random.id, ignoreChanges: [byte]}", "did you mean `bytes`?"),
        ("{type: random.id, movedFrom: r}", "still declared"),
    ];
    for (resource, words) in cases {
        assert_broken(&format!("{{resources: {{r: {resource}}}}}"), words);
    }
    assert_eq!(
        with_component("{resources: {r: {type: command.local, with: {create: 'echo $${{ x }}'}}}}").problems,
        []
    );
}

#[test]
fn resources_come_after_what_they_and_their_providers_refer_to() {
    let library = with_component(
        "{providers: {p: {plugin: a/b, with: {x: '${{ resources.b.hex }}'}}},
          resources: {
            d: {provider: p, type: anything, with: {y: '${{ resources.c.whatever }}'}},
            c: {data: lookup, provider: p, dependsOn: a},
            b: {type: random.id, if: '${{ resources.a.hex != \"\" }}'},
            a: {type: random.id}}}",
    );
    let definition = definition(&library);
    let order: Vec<_> =
        definition.resources().map(|(name, resource)| format!("{name}:{}", resource.needs.join(""))).collect();
    assert_eq!(order, ["a:", "b:a", "c:ab", "d:bc"]);
    let cycle = "{resources: {a: {type: random.id, dependsOn: b}, b: {type: random.id, replaceOn: ['${{ resources.a.hex }}']}}}";
    assert_broken(cycle, "cycle: a → b → a");
}

#[test]
fn a_digest_follows_behaviour_and_not_presentation() {
    let digest = |component| definition(&with_component(component)).digest.clone();
    let plain =
        digest("{resources: {r: {type: fs.file, with: {path: a, content: b}}}, outputs: {o: {entity: t.a, value: x}}}");
    let dressed = "{title: T, description: D, args: {z: {default: 1}}, outputs: {o: {value: x, title: O, entity: t.a}},
        resources: {r: {with: {content: 'b', path: a}, type: fs.file}}} # note";
    assert_eq!(digest(dressed), plain);
    assert_ne!(
        digest("{resources: {r: {type: fs.file, with: {path: a, content: c}}}, outputs: {o: {entity: t.a, value: x}}}"),
        plain
    );
    assert_ne!(
        digest("{resources: {r: {type: fs.file, with: {path: a, content: b}}}, outputs: {o: {entity: t.a, value: y}}}"),
        plain
    );
}

#[test]
fn the_files_that_a_definition_reads_are_taken_along_and_watched() {
    let module = |path| format!("components: {{t.it: {{show: {{x: '${{{{ file({path}) }}}}'}}}}}}");
    let workspace = workspace(&[("m/module.yaml", &module("\"./a.txt\"")), ("m/sub/b.txt", "b"), ("m/.hidden", "")]);
    let folder = workspace.path().join("library/m");
    let missing = load(&workspace);
    assert_eq!(missing.sources, [folder.join("a.txt"), folder.join("module.yaml")]);
    let [one, two] = ["1", "2"].map(|text| {
        fs::write(folder.join("a.txt"), text).unwrap();
        load(&workspace)
    });
    assert!(
        missing.revision != one.revision && one.revision != two.revision && two.revision == load(&workspace).revision
    );
    let [one, two] = [&one, &two].map(definition);
    assert!(one.digest == two.digest && one.id != two.id);
    assert_eq!(Vec::from_iter(two.files.iter().map(|(path, text)| (path.as_str(), &**text))), [("a.txt", "2")]);
    fs::write(folder.join("module.yaml"), module("self.key")).unwrap();
    fs::write(folder.join("image"), [0xff]).unwrap();
    assert_eq!(
        Vec::from_iter(definition(&load(&workspace)).files.iter().map(|(path, _)| path)),
        ["a.txt", "sub/b.txt"]
    );
}

#[test]
fn entities_extend_transitively_and_never_in_a_cycle() {
    let sound = library("entities: {t.c: {extends: [t.b]}, t.b: {extends: t.a}, t.a: }");
    assert_eq!(sound.entities["t.c"].extends, ["t.b", "t.a"]);
    assert!(
        sound.fits("t.c", "t.a") && sound.fits("t.a", "any") && !sound.fits("t.a", "t.c") && !sound.fits("any", "t.a")
    );
    only(&library("entities: {t.a: {extends: [t.b]}, t.b: {extends: [t.a]}}").problems, "t.a → t.b → t.a");
    let broken = library("entities: {t.a: {colour: x}}\ncomponents: {t.it: {inputs: {x: {entity: t.a}}}}");
    only(&broken.problems[1..], "the entity `t.a` is broken");
}

#[test]
fn a_composites_children_are_checked_when_it_loads() {
    let cases = [
        ("c: {type: t.laef}", "unknown type `t.laef`; did you mean `t.leaf`?"),
        ("c: {type: t.needy}", "`args.x`: this arg is required"),
        ("c: {type: t.leaf, args: {n: many}}", "`instances.c.args.n`: must be an integer"),
        ("c: {type: t.leaf, args: {n: '${{ inputs.i }}'}}", "sees only `args`"),
        ("c: {type: t.leaf, name: '${{ self.mark }}'}", "there is no `self.mark`"),
        ("c: {type: t.leaf, inputs: {one: nobody.a}}", "has no child `nobody`"),
        ("c: {type: t.leaf, inputs: {one: one.z}}", "`one` has no output `z`"),
        ("c: {type: t.leaf, inputs: {one: one.b}}", "takes `t.a`, but `one.b` is `t.b`"),
        ("c: {type: t.leaf, inputs: {one: many.a}}", "carries several"),
        ("c: {type: t.leaf, inputs: {one: inputs.j}}", "has no input `j`"),
        ("c: {type: t.leaf, inputs: {one: c.a}}", "wired to itself"),
        ("c: {type: t.leaf, inputs: {one: {instanceId: one, output: a, key: x}}}", "`key` picks one copy"),
        ("c: {type: t.leaf, argsFrom: {n: secrets.s}}", "only under `secretsFrom`"),
        ("c: {type: t.leaf, secretsFrom: {s: secrets.s}}", "`t.it` has no secret `s`"),
        ("c: {type: t.box, argsFrom: {x: one.a}}", "cannot take a wire"),
        ("inputs: {type: t.leaf}", "choose another id"),
        ("c: {type: t.it}", "contains itself (t.it → t.it)"),
    ];
    let siblings = "one: {type: t.leaf}, many: {type: t.leaf, forEach: [x]}";
    for (child, words) in cases {
        assert_broken(&format!("{{inputs: {{i: {{entity: t.a}}}}, instances: {{{siblings}, {child}}}}}"), words);
    }
    let with_output = |output| format!("{{instances: {{{siblings}}}, outputs: {{o: {output}}}}}");
    assert_broken(&with_output("{entity: t.a, from: one.b}"), "takes `t.a`");
    assert_broken(&with_output("{entity: t.a, value: x}"), "in place of `value`");
    assert!(with_component(&with_output("{entity: t.a, from: many.a}")).components["t.it"].outputs["o"].multiple);
}

#[test]
fn composites_nest_16_levels() {
    let levels: String =
        (1..=17).map(|level| format!("  t.n{level}: {{instances: {{c: {{type: t.n{}}}}}}}\n", level - 1)).collect();
    let library = library(&format!("components:\n  t.n0: {{}}\n{levels}"));
    assert_eq!(
        only(&library.problems, "`t.n17`: composites nest deeper than the limit of 16").kind,
        ProblemKind::Limit
    );
    assert!(library.components.contains_key("t.n16"));
}

#[test]
fn a_broken_module_takes_no_other_down_and_its_types_are_known_to_be_broken() {
    let library =
        load(workspace(&[("bad/module.yaml", "components:\n  t.bad:\n    title: [\n"), ("good/module.yml", BASE)]));
    only(&library.problems, "library/bad/module.yaml:");
    assert!(library.components.contains_key("t.leaf"));
    assert!(library.component("t.bad").unwrap_err().cause.contains("broken: library/bad/module.yaml:"));
}

#[test]
fn a_type_that_two_modules_define_is_used_from_neither() {
    let module = "components: {t.it: {}}";
    let library = load(workspace(&[("a/module.yaml", module), ("b/module.yaml", module)]));
    only(
        &library.problems,
        "b/module.yaml:1:14: component `t.it` is defined twice; the other is at library/a/module.yaml",
    );
    assert!(!library.components.contains_key("t.it"));
}

#[test]
fn a_workspaces_type_hides_a_standard_one_even_while_it_is_broken() {
    let workspace = workspace(&[
        ("s", "components: {t.it: {}}"),
        ("own", "components: {t.it: {title: Own}}"),
        ("bad", "components:\n  t.it: ["),
    ]);
    let read = |name: &str| {
        [Module::read(
            &mut FileLoader::new(Origin::Workspace, workspace.path()),
            &workspace.path().join("library").join(name),
            name.into(),
        )]
    };
    let library = link::link(&read("s"), &read("own"), TYPES);
    assert_eq!(only(&library.problems, "hides the standard one").severity, Severity::Warning);
    assert_eq!(library.components["t.it"].title, "Own");
    assert!(link::link(&read("s"), &read("bad"), TYPES).components.is_empty());
}

#[test]
fn the_search_skips_hidden_folders_and_survives_links() {
    assert_eq!(load(workspace(&[])).problems, []);
    let workspace =
        workspace(&[("a/b/module.yaml", BASE), (".git/module.yaml", "["), ("node_modules/x/module.yaml", "[")]);
    let root = workspace.path().join("library");
    for (target, link) in [(root.clone(), "a/loop"), (root.join("a"), "again"), (root.join("nowhere"), "dangling")] {
        symlink(target, root.join(link)).unwrap();
    }
    let library = load(&workspace);
    assert_eq!(library.problems, []);
    assert!(library.components.contains_key("t.leaf"));
}

#[test]
fn typed_args_gain_no_defaults_and_keep_what_does_not_fit() {
    let library = with_component(
        "{args: {s: {type: string}, i: {type: integer}, o: {properties: {d: {default: 1}}}, d: {default: 1}}}",
    );
    let instance =
        Instance::from_json("a", &json!({"type": "t.it", "args": {"s": 1, "i": "x", "o": {}, "z": 2}})).unwrap();
    assert_eq!(json!(library.typed(&instance).args), json!({"s": "1", "i": "x", "o": {}, "z": 2}));
}

#[test]
fn a_broken_type_is_explained_by_the_root_cause() {
    let library = library(
        "components:\n  t.top: {instances: {a: {type: t.mid}}}\n  t.mid: {instances: {a: {type: t.low}}}\n  \
         t.low:\n    args: {name: {default: x}}\n    show: {A: '${{ args.nmae }}'}",
    );
    let cause = library.component("t.top").unwrap_err().cause;
    assert!(cause.contains("broken: library/module.yaml:6:12: component `t.low`"), "{cause}");
    assert!(cause.ends_with("there is no `args.nmae`; did you mean `name`?"), "{cause}");
}

#[test]
fn a_module_under_another_name_is_warned_of() {
    let library = load(workspace(&[("app.yaml", "components:\n  t.it: {}"), ("data.yaml", "a:\n  components: 1")]));
    let problem = only(&library.problems, "library/app.yaml: this file is not loaded");
    assert!(problem.severity == Severity::Warning && problem.message.ends_with("library/app/module.yaml"));
}

const READS_A_FILE: &str = r#"components: {t.it: {outputs: {o: {entity: any,
  value: ['${{ template("a.j2") }}', '${{ file("a.j2") }}']}}}}"#;

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let text = "\u{feff}é{{ 1 }}\r\nb\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let workspace = workspace(&[("module.yaml", READS_A_FILE)]);
        fs::write(workspace.path().join("library/a.j2"), bytes).unwrap();
        let definition = definition(&load(&workspace));
        let value = definition.outputs["o"].value.eval(&crate::Scope::new(definition.files.clone())).unwrap();
        assert_eq!(value.shown(), json!(["é1\nb\n", "é{{ 1 }}\r\nb\r\n"]));
    }
}

#[test]
fn a_templates_syntax_error_is_a_problem_at_its_line() {
    let library = load(workspace(&[("app/module.yaml", READS_A_FILE), ("app/a.j2", "a\n{% fi x %}\n")]));
    assert!(only(&library.problems, "syntax error").to_string().starts_with("library/app/a.j2:2:1: "));
}

#[test]
fn a_module_in_utf16_without_a_mark_is_refused_and_the_standard_type_does_not_take_its_place() {
    let workspace = workspace(&[("module.yaml", "")]);
    let bytes: Vec<_> = "components:\n  aws.network: {}\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(workspace.path().join("library/module.yaml"), bytes).unwrap();
    let (library, words) = (load(&workspace), "library/module.yaml:1:2: this is not valid UTF-8 text; save the file");
    only(&library.problems, words);
    assert!(library.require("aws.network").unwrap_err().contains(words));
}
