use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::only;

fn parse(text: &str) -> Result<Blueprint, Vec<Problem>> {
    Blueprint::parse("p.yaml", text.as_bytes())
}

const FULL: &str = "version: 1
instances:
  site:
    type: t
    name: 123
    position: {x: 1.5, y: -2}
    protect: yes
    args:
      names: [a, '${{ b }}']
    inputs:
      one: ca.out
      many: [ca.out, {instanceId: 7, output: out}]
      none:
    dependsOn: ca
    argsFrom: {host: vm.server, tls.port: {instanceId: vm, output: server, path: 'ports[0]'}, ip: vm.server.address}
    secretsFrom: {a: {env: A}, b: vm.key}
    movedFrom: old.site
  ca: {type: t, movedFrom: {child: old}}
";

#[test]
fn every_key_of_an_instance_is_read() {
    let blueprint = parse(FULL).unwrap();
    let out = |id| json!({"instanceId": id, "output": "out"});
    let server = |path| json!({"instanceId": "vm", "output": "server", "path": path});
    let expected = json!({
        "id": "site", "type": "t", "name": "123", "position": {"x": 1.5, "y": -2.0}, "protect": true,
        "args": {"names": ["a", "${{ b }}"]},
        "inputs": {"one": out("ca"), "many": [out("ca"), out("7")]},
        "dependsOn": ["ca"],
        "argsFrom": {"host": {"instanceId": "vm", "output": "server"}, "tls.port": server("ports[0]"), "ip": server("address")},
        "secretsFrom": {"a": {"env": "A"}, "b": {"instanceId": "vm", "output": "key"}},
        "movedFrom": "old.site",
    });
    assert_eq!(json!(blueprint.instances["site"]), expected);
    assert_eq!(blueprint.instances["ca"].name, "ca");
    for (id, instance) in blueprint.instances.iter() {
        assert_eq!(Instance::from_json(id, &json!(instance)).as_ref(), Ok(instance));
    }
}

#[test]
fn a_file_with_nothing_in_it_has_no_instances() {
    for text in ["", "# soon\n", "---\n", "version: 1\n", "version: 1\ninstances:\n", "instances: {}"] {
        assert!(parse(text).unwrap().instances.is_empty(), "{text:?}");
    }
}

#[test]
fn a_field_has_its_place_or_that_of_what_holds_it() {
    let blueprint = parse(FULL).unwrap();
    let place = |id, field| blueprint.place(id, field).to_string();
    assert_eq!(place("site", "args.names[1]"), "p.yaml:9:18");
    assert_eq!(place("site", "args.absent"), "p.yaml:8:5");
    assert_eq!(place("ca", "inputs.x"), "p.yaml:18:3");
    assert_eq!(place("nobody", ""), "p.yaml");
}

#[test]
fn a_mistake_names_its_place_instance_and_field() {
    let mistakes = [
        ("{type: t, inptus: {}}", "p.yaml:2:16: instance `a`: unknown key `inptus`; did you mean `inputs`?"),
        ("{tpye: t}", "did you mean `type`?"),
        ("{}", "`type` is missing"),
        ("[]", "must be a map, not a list"),
        ("{type: t, protect: maybe}", "`protect`: must be true or false"),
        ("{type: t, position: {x: .inf, y: 0}}", "`position.x`: must be a number"),
        ("{type: t, args: [1]}", "`args`: must be a map"),
        ("{type: t, inputs: {x: [a.b, c]}}", "`inputs.x[1]`: `c` is not a wire"),
        ("{type: t, inputs: {x: a.b.c}}", "is not a wire"),
        ("{type: t, inputs: {x: {instanceId: a, output: b, key: c}}}", "unknown key `key`"),
        ("{type: t, inputs: {x: {instanceId: a}}}", "`output` is missing"),
        ("{type: t, argsFrom: {'a[': b.c}}", "is not a path"),
        ("{type: t, movedFrom: 'a b'}", "is not a key"),
    ];
    for (instance, words) in mistakes {
        let problems = parse(&format!("instances:\n  a: {instance}")).unwrap_err();
        assert_eq!(only(&problems, words).key, Some("a".into()));
    }
    only(&parse("instance: {}").unwrap_err(), "did you mean `instances`?");
    only(&parse("instances: {a.b: {type: t}}").unwrap_err(), "an id must be");
}

#[test]
fn every_mistake_is_reported_at_once() {
    assert_eq!(parse("x: 1\ninstances: {a: {type: t, y: 1, z: 1}, b: {}}").unwrap_err().len(), 4);
}

#[test]
fn a_value_written_in_place_of_a_secrets_wire_is_not_quoted() {
    let problems = parse("instances: {a: {type: t, secretsFrom: {p: hunter2}}}").unwrap_err();
    assert!(!only(&problems, "wirebay secret set").message.contains("hunter2"));
}

#[test]
fn a_value_may_nest_64_levels() {
    let nested = |depth| {
        parse(&format!("instances: {{a: {{type: t, args: {{x: {}{}}}}}}}", "[".repeat(depth), "]".repeat(depth)))
    };
    assert_eq!(nested(64).unwrap().instances["a"].args["x"].depth(), 64);
    assert_eq!(only(&nested(65).unwrap_err(), "limit of 64 levels").kind, ProblemKind::Limit);
}

#[test]
fn a_request_keeps_the_rules_of_a_file() {
    only(&Instance::from_json("a", &json!({"id": "b", "type": "t"})).unwrap_err(), "movedFrom");
    let problems = Instance::from_json("a", &json!({"type": "t", "inputs": {"x": 1}})).unwrap_err();
    let problem = only(&problems, "is not a wire");
    assert_eq!((problem.field.as_deref(), &problem.place), (Some("inputs.x"), &None));
}

proptest! {
    #[test]
    fn both_forms_of_a_wire_mean_the_same(id in "[A-Za-z0-9_-]{1,64}", output in "[A-Za-z0-9_-]{1,9}") {
        let read = |wire: String| parse(&format!("instances:\n a:\n  type: t\n  inputs:\n   x: {wire}")).unwrap().instances;
        prop_assert_eq!(read(format!("{id}.{output}")), read(format!("{{instanceId: '{id}', output: '{output}'}}")));
    }

    #[test]
    fn any_text_is_one_wire_or_is_refused(text in r#"[ab0.\[\]" é]{0,8}"#) {
        match Instance::from_json("a", &json!({"type": "t", "inputs": {"x": text}})) {
            Ok(instance) => {
                let wire = &instance.inputs["x"].as_slice()[0];
                prop_assert_eq!(wire.to_string(), text);
            }
            Err(problems) => prop_assert!(problems[0].message.contains(&text)),
        }
    }
}

#[test]
fn two_parses_differ_only_in_positions_if_all_else_is_equal_and_in_the_same_order() {
    let parse = |text: &str| Blueprint::parse("p.yaml", format!("instances: {{{text}}}").as_bytes()).unwrap().instances;
    let first = parse("a: {type: t, args: {k: 1, l: 2}}, b: {type: t}");
    for (text, expected) in [
        ("a: {type: t, args: {k: 1, l: 2}, position: {x: 1, y: 2}}, b: {type: t}", true),
        ("a: {type: t, args: {k: 1, l: 3}}, b: {type: t}", false),
        ("a: {type: t, args: {l: 2, k: 1}}, b: {type: t}", false),
        ("b: {type: t}, a: {type: t, args: {k: 1, l: 2}}", false),
        ("a: {type: t, args: {k: 1, l: 2}}", false),
    ] {
        assert_eq!(parse(text).differ_only_in_positions(&first), expected, "{text}");
    }
}
