use std::{path::Path, sync::LazyLock};

use serde_json::json;

use super::*;
use crate::testing::{library, load, only};

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let library = library(include_str!("test-module.yaml"));
    assert_eq!(library.problems, []);
    library
});

fn expand_with(library: &Library, instances: &str) -> Graph {
    let lines: String = instances.split(";").map(|line| format!("  {}\n", line.trim())).collect();
    Graph::expand("demo", &Blueprint::parse("p.yaml", format!("instances:\n{lines}").as_bytes()).unwrap(), library)
}

/// Instances are separated by `;`.
fn expand(instances: &str) -> Graph {
    expand_with(&LIBRARY, instances)
}

#[track_caller]
fn sound(instances: &str) -> Graph {
    let graph = expand(instances);
    assert_eq!(Vec::from_iter(graph.all_problems().map(ToString::to_string)), [""; 0]);
    graph
}

fn units(graph: &Graph) -> Vec<&str> {
    graph.nodes.values().filter(|node| node.unit().is_some()).map(|node| node.key.as_str()).collect()
}

fn spelled(source: &Source) -> String {
    match source {
        Source::Absent => "-".to_owned(),
        Source::Shared { project, instance, output, .. } => format!("{project}/{instance}:{output}"),
        Source::Output { key, output, path } => {
            format!("{key}:{output}{}{path}", if path.is_empty() { "" } else { "/" })
        }
        Source::List(sources) => format!("[{}]", Vec::from_iter(sources.iter().map(spelled)).join(" ")),
    }
}

fn input(graph: &Graph, key: &str, name: &str) -> String {
    spelled(&graph.unit(key).unwrap().wiring.inputs[name])
}

#[test]
fn the_lab_diamond_has_seven_units_in_order() {
    let lab = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/workspaces/lab");
    let blueprint =
        Blueprint::parse("diamond.yaml", &std::fs::read(lab.join("projects/diamond.yaml")).unwrap()).unwrap();
    let graph = Graph::expand("diamond", &blueprint, &load(lab));
    assert_eq!(graph.all_problems().count(), 0);
    assert_eq!(units(&graph), ["top", "left", "right.blade.green", "right.blade.red", "right.hub", "bottom", "note"]);
    assert_eq!(input(&graph, "right.blade.red", "after"), "[top:token]");
    assert_eq!(input(&graph, "right.hub", "after"), "[right.blade.green:token right.blade.red:token]");
    assert_eq!(input(&graph, "bottom", "after"), "[left:token right.hub:token]");
    assert_eq!(json!(graph.unit("right.blade.red").unwrap().args), json!({"text": "red", "note": ""}));
    assert_eq!(graph.nodes["right.blade.red"].parent, Some("right".into()));
}

#[test]
fn a_unit_has_every_arg_and_input_and_comes_after_its_sources() {
    let graph = sound(
        "b: {type: t.leaf, args: {text: 1.10, port: ~}, inputs: {many: [a.sub, a.out], one: [a.sub]}}; a: {type: t.leaf}",
    );
    assert_eq!(units(&graph), ["a", "b"]);
    assert_eq!(json!(graph.unit("b").unwrap().args), json!({"text": "1.10", "port": 80, "tls": null}));
    assert_eq!([input(&graph, "b", "many"), input(&graph, "b", "one")], ["[a:sub a:out]", "a:sub"]);
    assert_eq!([input(&graph, "a", "many"), input(&graph, "a", "one")], ["[]", "-"]);
}

#[test]
fn each_mistake_has_its_kind_field_and_place() {
    use ProblemKind::*;
    let cases = [
        ("type: t.laef", UnknownType, "type", "did you mean `t.leaf`?"),
        ("type: t.leaf, args: {txet: a}", BadArg, "args.txet", "did you mean `text`?"),
        ("type: t.leaf, args: {password: a}", BadArg, "args.password", "is a secret, not an arg"),
        ("type: t.leaf, args: {tls: {host: [a]}}", BadArg, "args.tls.host", "must be a string"),
        ("type: t.needy, inputs: {one: src.out}", MissingArg, "args.x", "required"),
        ("type: t.needy, args: {x: 1}", MissingInput, "inputs.one", "required"),
        ("type: t.leaf, inputs: {many: [src.out, scr.out]}", BadWire, "inputs.many[1]", "did you mean `src`?"),
        ("type: t.leaf, inputs: {one: src.otu}", BadWire, "inputs.one", "did you mean `out`?"),
        ("type: t.leaf, inputs: {oen: src.out}", BadWire, "inputs.oen", "did you mean `one`?"),
        ("type: t.leaf, inputs: {one: src.other}", BadWire, "inputs.one", "takes `t.a`, but `src.other` is `t.other`"),
        ("type: t.leaf, inputs: {one: [src.out, src.sub]}", BadWire, "inputs.one", "takes one wire"),
        ("type: t.leaf, inputs: {one: fan.all}", BadWire, "inputs.one", "carries several"),
        ("type: t.leaf, dependsOn: [nobody]", BadWire, "dependsOn[0]", "no instance `nobody`"),
        ("type: t.leaf, inputs: {one: x.out}", Cycle, "inputs.one", "x → x"),
        ("type: t.leaf, dependsOn: [x]", Cycle, "dependsOn[0]", "x → x"),
        ("type: t.leaf, args: {text: a}, argsFrom: {text: src.out}", BadArg, "argsFrom.text", "both a value"),
        ("type: t.leaf, argsFrom: {tls.host: src.out, tls: src.out}", BadArg, r#"argsFrom["tls.host"]"#, "overlaps"),
        ("type: t.leaf, argsFrom: {port.x: src.out}", BadArg, r#"argsFrom["port.x"]"#, "no place"),
        ("type: t.leaf, argsFrom: {txt: src.out}", BadWire, "argsFrom.txt", "did you mean `text`?"),
        ("type: t.fan, argsFrom: {over: src.out}", BadWire, "argsFrom.over", "cannot take a wire"),
        ("type: t.leaf, secretsFrom: {pasword: {env: A}}", BadWire, "secretsFrom.pasword", "did you mean `password`?"),
        ("type: t.leaf, movedFrom: src", Conflict, "movedFrom", "still declared"),
        ("type: t.leaf, movedFrom: {a: b}", Conflict, "movedFrom", "only a composite"),
        ("type: t.fan, movedFrom: {cpoy: b}", Conflict, "movedFrom.cpoy", "did you mean `copy`?"),
    ];
    for (instance, kind, field, words) in cases {
        let graph = expand(&format!("src: {{type: t.leaf}}; fan: {{type: t.fan}}; x: {{{instance}}}"));
        let problem = only(graph.all_problems(), words);
        assert_eq!((problem.kind, problem.key.as_deref(), problem.field.as_deref()), (kind, Some("x"), Some(field)));
        assert!(problem.to_string().starts_with("p.yaml:4:"), "{problem}");
    }
}

#[test]
fn an_incomplete_unit_is_a_unit_and_an_incomplete_composite_is_unexpanded() {
    let graph = expand("a: {type: t.needy}; b: {type: t.maybe}; c: {type: t.leaf, inputs: {one: b.out}}");
    assert_eq!(json!(graph.unit("a").unwrap().args), json!({"x": null}));
    assert!(matches!(graph.nodes["b"].kind, NodeKind::Unexpanded));
    assert_eq!((input(&graph, "c", "one"), graph.nodes["c"].problems.len()), ("b:out".to_owned(), 0));
}

#[test]
fn args_take_wires_whole_or_in_part() {
    let graph = sound(
        "a: {type: t.leaf}; f: {type: t.fan, args: {over: [x]}};
         b: {type: t.leaf, args: {tls: {port: '1'}}, argsFrom: {tls.host: a.out.address, text: f.all}}",
    );
    let unit = graph.unit("b").unwrap();
    assert_eq!(json!(unit.args["tls"]), json!({"port": 1, "host": null}));
    let wires = unit.wiring.args.iter().map(|(path, source)| format!("{path}={}", spelled(source)));
    assert_eq!(Vec::from_iter(wires), ["text=[f.copy.x:out]", "tls.host=a:out/address"]);
}

#[test]
fn copies_are_keyed_filtered_and_wired_by_key() {
    let graph = sound("f: {type: t.fan, protect: true, args: {over: {b: 2, skip: 0, a: 1}}}");
    assert_eq!(units(&graph), ["f.copy.a", "f.copy.b", "f.twin.a", "f.twin.b", "f.twin.skip"]);
    assert_eq!([input(&graph, "f.twin.b", "one"), input(&graph, "f.twin.skip", "one")], ["f.copy.b:out", "-"]);
    assert_eq!(graph.unit("f.copy.b").unwrap().args["text"], "demo f b 2".into());
    assert_eq!([&graph.nodes["f.copy.a"].name, &graph.nodes["f.twin.a"].name], ["Copy a", "twin.a"]);
    assert!(graph.nodes.values().all(|node| node.protect));
}

#[test]
fn a_composite_whose_expressions_fail_has_no_children() {
    let cases = [
        ("[a, a]", "the key `a` comes twice"),
        ("['a b']", "the key `a b` must be"),
        ("[{a: 1}]", "a list must hold strings"),
        ("5", "must be a map or a list"),
        ("{a: [1]}", "`instances.copy.args.text` of `t.fan`"),
    ];
    for (over, words) in cases {
        let graph = expand(&format!("f: {{type: t.fan, args: {{over: {over}}}}}"));
        assert_eq!(only(graph.all_problems(), words).kind, ProblemKind::Expansion);
        assert!(graph.nodes.len() == 1 && matches!(graph.nodes["f"].kind, NodeKind::Unexpanded));
    }
}

#[test]
fn a_wire_from_a_child_that_does_not_exist_is_absent() {
    let off = "m: {type: t.maybe, args: {on: no}}";
    let graph =
        sound(&format!("{off}; a: {{type: t.leaf, inputs: {{one: m.out, many: m.out}}, argsFrom: {{port: m.out}}}}"));
    assert_eq!([input(&graph, "a", "one"), input(&graph, "a", "many")], ["-", "[]"]);
    assert_eq!(graph.unit("a").unwrap().args["port"], 80.into());
    let graph = expand(&format!("{off}; a: {{type: t.needy, args: {{x: 1}}, inputs: {{one: m.out}}}}"));
    assert_eq!(only(graph.all_problems(), "does not exist").kind, ProblemKind::MissingInput);
}

#[test]
fn what_passes_through_a_broken_composite_is_held_back() {
    let graph = expand("p: {type: t.pass}; a: {type: t.leaf, inputs: {many: p.out}}");
    only(&graph.nodes["a"].problems, "passes through `p`");
}

#[test]
fn depends_on_stands_for_all_the_units_of_both_composites() {
    let graph = sound("g: {type: t.outer, dependsOn: [f]}; f: {type: t.fan, args: {over: [a]}}");
    for key in ["g.inner.first", "g.inner.second"] {
        let after = &graph.unit(key).unwrap().wiring.after;
        assert_eq!(Vec::from_iter(after.iter().map(Key::as_str)), ["f.copy.a", "f.twin.a"]);
    }
}

#[test]
fn a_secret_is_traced_through_the_composites_that_hand_it_on() {
    let graph = sound(
        "a: {type: t.leaf}; own: {type: t.outer}; env: {type: t.outer, secretsFrom: {top: {env: E}}};
         wired: {type: t.outer, secretsFrom: {top: a.out.key}}",
    );
    let origin = |key: &str| match &graph.unit(key).unwrap().secrets["password"] {
        SecretOrigin::Instance { key, name, spec } => {
            format!("{key} {name} {} {:?}", spec.optional, spec.generate.map(|it| it.length))
        }
        SecretOrigin::Env { name, optional } => format!("${name} {optional}"),
    };
    assert_eq!(origin("own.inner.first"), "own top false Some(9)");
    assert_eq!(origin("own.inner.second"), "own.inner.second password true None");
    assert_eq!(origin("env.inner.first"), "$E false");
    let wired = graph.unit("wired.inner.first").unwrap();
    assert_eq!((spelled(&wired.wiring.secrets["password"]), wired.secrets.len()), ("a:out/key".to_owned(), 0));
}

#[test]
fn each_unit_of_a_cycle_is_told_and_none_behind_it() {
    let graph = expand(
        "a: {type: t.leaf, inputs: {one: c.out}}; b: {type: t.leaf, argsFrom: {text: a.out}};
         c: {type: t.leaf, dependsOn: [b]}; d: {type: t.leaf, inputs: {one: c.out}}",
    );
    only(&graph.nodes["a"].problems, "`inputs.one`: is in a cycle: a → b → c → a");
    only(&graph.nodes["b"].problems, "`argsFrom.text`: is in a cycle: b → c → a → b");
    only(&graph.nodes["c"].problems, "`dependsOn`: is in a cycle: c → a → b → c");
    assert_eq!(graph.nodes["d"].problems, []);
}

#[test]
fn cycles_are_judged_on_units() {
    let through = |output| {
        expand(&format!("p: {{type: t.pair, inputs: {{in: a.out}}}}; a: {{type: t.leaf, inputs: {{one: p.{output}}}}}"))
    };
    assert_eq!(through("first").all_problems().count(), 0);
    only(&through("second").nodes["a"].problems, "a → p.second → a");
    let hollow = expand("p: {type: t.pass, inputs: {in: q.out}}; q: {type: t.pass, inputs: {in: p.out}}");
    assert_eq!(Vec::from_iter(hollow.all_problems().map(|problem| problem.kind)), [ProblemKind::Cycle; 2]);
}

#[test]
fn children_follow_their_composites_move() {
    let graph = sound(
        "f: {type: t.fan, args: {over: [a]}, movedFrom: old}; p: {type: t.pair, movedFrom: {first: p}};
         g: {type: t.fan, args: {over: [a, b]}, movedFrom: {copy.a: lone, twin: x.y}}; o: {type: t.outer, movedFrom: was}",
    );
    let old = |key: &str| graph.nodes[key].moved_from.as_deref();
    assert_eq!(
        ["f", "f.copy.a", "g", "g.copy.a", "g.copy.b", "g.twin.b"].map(old),
        [Some("old"), Some("old.copy.a"), None, Some("lone"), None, Some("x.y.b")]
    );
    assert_eq!(["p.first", "p.second", "o.inner.second"].map(old), [Some("p"), Some("p.last"), Some("was.inner.last")]);
    assert_eq!(graph.nodes["o.inner.second"].also_moved_from, ["was.inner.second".into(), "o.inner.last".into()]);
}

#[test]
fn two_instances_cannot_claim_one_old_key() {
    let graph = expand("a: {type: t.pair, movedFrom: old}; b: {type: t.pair, movedFrom: old}");
    assert_eq!(graph.all_problems().count(), 2);
    only(&graph.nodes["a"].problems, "`b` is moved from `old` too");
}

#[test]
fn long_chains_need_no_deep_stack() {
    let chain = |kind: &str, input: &str, first: &str| {
        let links =
            (1..10_000).rev().map(|at| format!("n{at}: {{type: {kind}, inputs: {{{input}: n{}.out}}}};", at - 1));
        expand(&format!("end: {{type: t.leaf, inputs: {{many: n9999.out}}}}; {} n0: {first}", String::from_iter(links)))
    };
    assert_eq!(units(&chain("t.leaf", "one", "{type: t.leaf}"))[..2], ["n0", "n1"]);
    assert_eq!(input(&chain("t.pass", "in", "{type: t.leaf}"), "end", "many"), "[n0:out]");
    let ring = chain("t.leaf", "one", "{type: t.leaf, dependsOn: end}");
    only(&ring.nodes["n5"].problems, "(9985 more)");
}

#[test]
fn a_project_that_multiplies_past_a_limit_is_refused() {
    let children =
        |level: usize| String::from_iter((0..10).map(|child| format!("c{child}: {{type: t.n{}}}, ", level - 1)));
    let levels =
        String::from_iter((1..=16).map(|level| format!("  t.n{level}: {{instances: {{{}}}}}\n", children(level))));
    let library = library(&format!("components:\n  t.n0: {{}}\n{levels}"));
    let graph = expand_with(&library, "a: {type: t.n16}; b: {type: t.n0}");
    assert_eq!(only(&graph.problems, "limit of 100,000").kind, ProblemKind::Limit);
    assert_eq!((graph.nodes.len(), units(&graph)), (2, vec!["b"]));
    only(
        &expand_with(&library, "a: {type: t.n4}; b: {type: t.n4, dependsOn: a}").problems,
        "more wires than the limit",
    );
    let doubling = (1..64).map(|at| format!("n{at}: {{type: t.pass, inputs: {{in: [n{0}.out, n{0}.out]}}}};", at - 1));
    only(
        &expand(&format!("{} n0: {{type: t.leaf}}", String::from_iter(doubling))).problems,
        "more wires than the limit",
    );
}

#[test]
fn a_blueprint_holds_100_000_instances_and_no_more() {
    let text = format!(
        "instances:\n{}",
        String::from_iter((0..Graph::MAX_INSTANCES).map(|at| format!(" n{at}:\n  type: t.bare\n")))
    );
    let graph = Graph::expand("demo", &Blueprint::parse("p.yaml", text.as_bytes()).unwrap(), &LIBRARY);
    assert_eq!((graph.nodes.len(), graph.all_problems().count()), (Graph::MAX_INSTANCES, 0));
    only(&Blueprint::parse("p.yaml", format!("{text} more:").as_bytes()).unwrap_err(), "limit of 100,000");
}

#[test]
fn a_path_that_the_entity_rules_out_is_a_bad_wire() {
    let library = library(
        "entities:
           t.e: {schema: {type: object, additionalProperties: false, properties: {name: {type: string}, open: {}}}}
         \ncomponents:
           t.it: {args: {x: {optional: true}}, secrets: {s: {optional: true}}, outputs: {o: {entity: t.e, value: {}}}}",
    );
    let wired = |wire: &str| expand_with(&library, &format!("a: {{type: t.it}}; b: {{type: t.it, {wire}}}"));
    assert_eq!(wired("argsFrom: {x: a.o.open.any}").all_problems().count(), 0);
    for (wire, words) in [
        ("argsFrom: {x: a.o.nmae}", "it has no property `nmae`; did you mean `name`?"),
        ("secretsFrom: {s: a.o.name.first}", "`name` is of type string, not a map"),
    ] {
        assert_eq!(only(wired(wire).all_problems(), words).kind, ProblemKind::BadWire);
    }
}
