//! `rollout: {batch: N}` on a `forEach` child.

use crate::support::{Workspace, assert_has, each, wait_until};

const MODULE: &str = r#"
components:
  my.checked:
    args: {text: {type: string}}
    instances:
      app: {type: lab.step, args: {text: "${{ args.text }}"}}
      check: {type: lab.step, inputs: {after: app.token}}
  my.fleet:
    args: {text: {type: string}, batch: {type: integer, default: 2}}
    instances:
      web:
        type: my.checked
        forEach: [a, b, c, d, e]
        rollout: {batch: "${{ args.batch }}"}
        args: {text: "${{ args.text }}"}
  my.replaced:
    args: {text: {type: string, default: ""}}
    inputs: {after: {entity: lab.token, optional: true}}
    resources:
      it:
        type: command.local
        with:
          env: {KEY: "${{ self.key }}", TEXT: "${{ args.text }}", AFTER: "${{ inputs.after }}"}
          create: echo "create $KEY" >> trace.log; echo "$TEXT$AFTER"
          delete: echo "delete $KEY" >> trace.log
    outputs: {token: {entity: lab.token, value: "${{ resources.it.stdout }}"}}
  my.pairs:
    args: {text: {type: string, default: ""}}
    inputs: {after: {entity: lab.token, optional: true}}
    instances:
      back: {type: my.replaced, forEach: [a, b, c], args: {text: "${{ args.text }}"}, inputs: {after: inputs.after}}
      front:
        type: my.replaced
        forEach: [a, b, c]
        rollout: {batch: 1}
        inputs: {after: {instanceId: back, output: token, key: "${{ each.key }}"}}
"#;

fn workspace(instances: &[&str]) -> Workspace {
    let workspace = Workspace::lab();
    workspace.write("library/my/module.yaml", MODULE);
    workspace.blueprint("p", instances);
    workspace
}

/// The copy of each write, as `a` for `update f.web.a.app`.
fn copies(workspace: &Workspace) -> String {
    workspace.trace().iter().filter_map(|line| line.split('.').nth(2)).collect()
}

#[test]
fn a_batch_starts_once_all_units_of_the_one_before_have_succeeded_and_a_failure_stops_the_rest() {
    let workspace = workspace(&["f: {type: my.fleet, args: {text: one}}"]);
    assert_has(&workspace.run("plan p").ok().stdout, &["f.web is rolled out 2 at a time, in 3 batches"]);
    workspace.write("faults/hold-f.web.b.check", "");
    let mut update = workspace.start("update p --yes");
    wait_until("the first batch", || ["a", "b"].iter().all(|it| workspace.exists(&format!("world/f.web.{it}.check"))));
    workspace.run("status p").ok();
    assert_eq!(workspace.trace().len(), 4);
    workspace.remove("faults/hold-f.web.b.check");
    update.wait().ok();
    let order = copies(&workspace).replace('b', "a").replace('d', "c");
    assert_eq!(order, "aaaaccccee");

    workspace.blueprint("p", &["f: {type: my.fleet, args: {text: two, batch: 1}}"]);
    workspace.write("faults/update-f.web.b.check", "");
    workspace.remove("trace.log");
    let units = workspace.run("update p --yes --json").exits(1).json()["units"].take();
    assert_eq!(copies(&workspace), "aabb");
    assert_eq!(each(&units, "outcome").iter().filter(|it| it.ends_with(" blocked")).count(), 6);
    assert_has(units["f.web.e.app"]["error"].as_str().unwrap(), &["f.web.b.check"]);
    workspace.remove("faults/update-f.web.b.check");
    workspace.run("update p --yes").ok();
    assert_eq!(copies(&workspace), "aabbbccddee");
}

#[test]
fn copies_of_a_rollout_do_not_depend_on_one_another() {
    let workspace = workspace(&["f: {type: my.fleet, args: {text: one, batch: 1}}"]);
    workspace.run("update p f.web.e --yes").ok();
    assert_eq!(copies(&workspace), "ee");
    workspace.run("update p --yes").ok();
    workspace.blueprint("p", &["f: {type: my.fleet, args: {text: one, batch: 3}}"]);
    workspace.run("plan p --exit-code").ok();
    workspace.remove("trace.log");
    workspace.run("destroy p f.web.a --yes").ok();
    assert_eq!(copies(&workspace), "aa");
}

#[test]
fn a_copy_is_deleted_for_a_replacement_only_in_its_own_batch() {
    let workspace = workspace(&["f: {type: my.pairs, args: {text: one}}"]);
    workspace.run("update p --yes").ok();
    workspace.remove("trace.log");
    workspace.blueprint("p", &["f: {type: my.pairs, args: {text: two}}"]);
    workspace.run("update p --yes").ok();
    let expected = ["a", "b", "c"].map(|copy| {
        ["delete f.front", "delete f.back", "create f.back", "create f.front"].map(|write| format!("{write}.{copy}"))
    });
    assert_eq!(workspace.trace(), expected.concat());
}

#[test]
fn a_replacement_that_would_take_down_every_copy_is_refused() {
    let user = "f: {type: my.pairs, inputs: {after: base.token}}";
    let workspace = workspace(&["base: {type: my.replaced, args: {text: one}}", user]);
    workspace.run("update p --yes").ok();
    workspace.remove("trace.log");
    workspace.blueprint("p", &["base: {type: my.replaced, args: {text: two}}", user]);
    assert_has(&workspace.run("update p --yes").exits(2).stderr, &["copies of f.front", "recreate base"]);
    assert!(workspace.trace().is_empty());
    workspace.run("recreate p base --yes").ok();
}

#[test]
fn a_wrong_rollout_is_named_with_its_place() {
    let workspace = workspace(&["f: {type: my.fleet, args: {text: one, batch: 0}}"]);
    assert_has(&workspace.run("update p --yes").exits(2).stderr, &["instances.web.rollout", "1 or more"]);
    for (fields, cause) in [
        ("rollout: {batch: 1}", "needs `forEach`"),
        ("forEach: [a], rollout: {batch: 0}", "1 or more"),
        ("forEach: [a], rollout: {batch: half}", "a whole number"),
        ("forEach: [a], rollout: {size: 1}", "unknown key `size`"),
        ("forEach: [a], rollout: 2", "must be a map"),
    ] {
        let module = format!("components:\n  bad.one:\n    instances:\n      it: {{type: lab.step, {fields}}}\n");
        workspace.write("library/bad/module.yaml", module);
        let ran = workspace.run("validate").exits(2);
        assert_has(&(ran.stdout + &ran.stderr), &["library/bad/module.yaml:4", cause]);
    }
}

#[test]
fn a_failed_rollout_keeps_the_copy_that_was_to_go() {
    let workspace = workspace(&["f: {type: my.fleet, args: {text: one}}"]);
    workspace.run("update p --yes").ok();
    workspace.write("library/my/module.yaml", MODULE.replace("[a, b, c, d, e]", "[a, b, c, d]"));
    workspace.blueprint("p", &["f: {type: my.fleet, args: {text: two}}"]);
    workspace.write("faults/update-f.web.d.check", "");
    workspace.run("update p --yes").exits(1);
    assert!(workspace.exists("world/f.web.e.app") && workspace.exists("world/f.web.e.check"));
    workspace.remove("faults/update-f.web.d.check");
    workspace.run("update p --yes").ok();
    assert!(!workspace.exists("world/f.web.e.app"));
}
