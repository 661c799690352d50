//! `rollback`.

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::{assert_has, wait_until};

#[test]
fn a_rollback_changes_only_the_values_in_the_file_and_runs_what_was_reviewed() {
    let lab = lab();
    let text = |version: &str, rest: &str| {
        format!(
            "version: 1\ninstances:\n  # The shop.\n  app:\n    type: lab.step\n{rest}    args:\n      text: {version} # released\n"
        )
    };
    lab.write("projects/p.yaml", text("v1", "    position: {x: 0, y: 0}\n"));
    let good = id(&lab.operate("update").ok().json());
    let today = "    position: {x: 5, y: 9}\n    protect: true\n";
    lab.write("projects/p.yaml", text("v2", today));
    lab.operate("update").ok();
    lab.operate("refresh").ok();

    assert_has(
        &lab.run("rollback p").exits(2).stdout,
        &[&good, r#"args.text: "v2" → "v1""#, "Data is not brought back"],
    );
    let mut asked = lab.start_on_terminal("rollback p");
    asked.reply("Run this rollback of p?", "n\n");
    asked.wait().exits(2);
    let plan = lab.run("rollback p --dry-run --json").ok().json();
    let edits = json!({"app": [{"path": "args.text", "before": "v2", "after": "v1"}]});
    assert_eq!(plan["rollback"], json!({"to": good, "edits": edits}));
    lab.write("projects/p.yaml", text("v3", today));
    assert_has(&lab.operate(&format!("rollback --plan-id {}", id(&plan))).exits(2).stderr, &["stale"]);
    assert_eq!((blueprint(&lab), operations(&lab).len()), (text("v3", today), 3));

    lab.write("projects/p.yaml", text("v2", today));
    let done = lab.operate(&format!("rollback --plan-id {}", id(&plan))).ok().json();
    assert_eq!((&done["rollback"], &done["instanceIds"]), (&json!({"to": good}), &json!([])));
    assert_eq!((blueprint(&lab), deployed(&lab, "app")), (text("v1", today), "v1".to_owned()));
    lab.run("plan p --exit-code").ok();
    assert_has(&lab.run("history p --diff").ok().stdout, &[&format!("rollback to {good}")]);
    assert_has(&lab.run("audit").ok().stdout, &["instance.edit", &format!("rollback {}", id(&done))]);
}

#[test]
fn after_a_failed_release_and_its_retry_all_goes_back_to_the_last_success() {
    let lab = lab();
    let version = |text| [step("db", text), step_after("app", text, "db"), step_after("web", text, "app")];
    release(&lab, &version("v0"));
    release(&lab, &version("v1"));
    declare(&lab, &version("v2"));
    lab.fault("update-app");
    lab.operate("update").exits(1);
    lab.operate("update").exits(1);
    lab.mend("update-app");
    // It was blocked, so the release changed only its line in the blueprint.
    let plan = lab.run("rollback p web --dry-run --json").ok().json();
    assert_eq!(plan["rollback"]["edits"], json!({"web": [{"path": "args.text", "before": "v2", "after": "v1"}]}));
    assert_has(&plan["notes"].to_string(), &["do not go back", "app"]);

    lab.operate("rollback").ok();
    assert_eq!(["db", "app", "web"].map(|key| deployed(&lab, key)), ["v1"; 3]);
    lab.run("plan p --exit-code").ok();
}

#[test]
fn keys_and_to_choose_what_goes_back_and_how_far() {
    let lab = lab();
    let first = release(&lab, &[step("a", "v1"), step("b", "v1")]);
    assert_has(&lab.operate("rollback").exits(2).stderr, &["no success from before the latest change"]);
    release(&lab, &[step("a", "v2"), step("b", "v1")]);
    release(&lab, &[step("a", "v3"), step("b", "v1")]);
    release(&lab, &[step("a", "v3"), step("b", "v2")]);
    lab.operate("recreate a").ok();
    let both = || ["a", "b"].map(|key| deployed(&lab, key));
    lab.operate("rollback a").ok();
    assert_eq!(both(), ["v2", "v2"]);
    lab.operate(&format!("rollback --to {first}")).ok();
    assert_eq!(both(), ["v1", "v1"]);
    lab.operate("rollback").ok();
    assert_eq!(both(), ["v2", "v2"]);

    assert_has(&lab.operate("rollback --to yesterday").exits(2).stderr, &["no operation `yesterday`"]);
    assert_has(&lab.operate("rollback c").exits(2).stderr, &["no instance `c`"]);
    assert_has(&lab.operate("destroy a --rollback-on-failure").exits(2).stderr, &["only an update"]);
}

#[test]
fn a_composite_gets_its_children_back() {
    let lab = lab();
    release(&lab, &["fan: {type: lab.fan, args: {names: [a, b]}}"]);
    release(&lab, &["fan: {type: lab.fan, args: {names: [a, c]}}"]);
    assert_has(
        &lab.run("rollback p fan.hub --yes").ok().stdout,
        &["all of that goes back", "without their data: fan.blade.b"],
    );
    assert!(lab.exists("world/fan.blade.b") && !lab.exists("world/fan.blade.c"));
    assert_has(&blueprint(&lab), &["[a, b]"]);
}

#[test]
fn what_was_removed_comes_back_and_what_was_added_goes_only_with_prune() {
    let lab = lab();
    let first = release(&lab, &[step("old", "v1"), step_after("app", "v1", "old"), step("kept", "v1")]);
    lab.run("forget p kept --yes").ok();
    release(&lab, &[step("new", "v2"), step_after("app", "v2", "new")]);

    let said = lab.run("rollback p app --yes").ok().stdout;
    assert_has(&said, &["without their data: old"]);
    assert_eq!(lab.read("world/app"), "app:v1\n\nold:v1\n");
    let said = lab.run(&format!("rollback p --to {first} --yes")).ok().stdout;
    assert_has(&said, &["left as they are: new", "--prune", "kept is left as it is: it has been forgotten"]);
    assert!(lab.exists("world/new") && blueprint(&lab).contains("new:"));

    let before = blueprint(&lab);
    lab.operate(&format!("rollback --to {first} --prune --no-delete")).exits(2);
    assert_eq!(blueprint(&lab), before);
    assert_has(&lab.run(&format!("rollback p --to {first} --prune --yes")).ok().stdout, &["and destroyed: new"]);
    assert!(!lab.exists("world/new") && !blueprint(&lab).contains("new:") && !blueprint(&lab).contains("kept"));
    assert_eq!(lab.statuses(), ["app created", "old created"]);
}

#[test]
fn a_renamed_instance_keeps_its_id_and_gets_its_values_back() {
    let lab = lab();
    let file = |id: &str, text: &str, rest: &str| {
        format!("{id}: {{type: rig.file, args: {{path: out, content: {text}}}{rest}}}")
    };
    release(&lab, &[file("a", "v1", ""), step_after("app", "v1", "a")]);
    release(&lab, &[file("a", "v2", ""), step_after("app", "v2", "a")]);
    release(&lab, &[file("b", "v2", ", movedFrom: a"), step_after("app", "v2", "b")]);
    declare(&lab, &[file("c", "v2", ", movedFrom: b"), step_after("app", "v2", "c")]);
    lab.operate("rollback").ok();
    assert_eq!((lab.read("out"), deployed(&lab, "app")), ("v1".to_owned(), "v1".to_owned()));
    assert_eq!(lab.statuses(), ["app created", "c created"]);
    assert_has(&blueprint(&lab), &["c.token"]);
}

#[test]
fn it_says_that_secrets_and_modules_stay_and_writes_out_a_default_that_has_changed() {
    let lab = lab();
    let login = |host| format!("login: {{type: rig.connection, args: {{host: {host}}}}}");
    declare(&lab, &[login("one"), "app: {type: lab.step}".to_owned()]);
    lab.run_with_input("secret set p login password", "first").ok();
    lab.operate("update").ok();
    lab.run_with_input("secret set p login password", "second").ok();
    let module = lab.read("library/lab/module.yaml").replace("told to fail", "asked to fail");
    lab.write("library/lab/module.yaml", module.replacen(r#"default: """#, "default: new", 1));
    release(&lab, &[login("two"), "app: {type: lab.step}".to_owned()]);
    assert_eq!(deployed(&lab, "app"), "new");

    let said = lab.run("rollback p --yes").ok().stdout;
    assert_has(&said, &["Secrets are not brought back", "`password` of login", "have changed since: app"]);
    assert_eq!(deployed(&lab, "app"), "");
    let outputs = lab.run("outputs p login --show-secrets --json").ok().json();
    assert_eq!(outputs["login"], json!({"host": "one", "password": "second"}));
}

#[test]
fn a_component_that_is_gone_or_a_protected_object_refuses_it_and_nothing_changes() {
    let lab = lab();
    let file = |edition| format!("file: {{type: rig.file, args: {{path: out, edition: {edition}}}, protect: true}}");
    let first = release(
        &lab,
        &[step("app", "v1"), "x: {type: rig.named, args: {name: x}}".to_owned(), file(1).replace("true", "false")],
    );
    lab.operate("destroy x").ok();
    release(&lab, &[step("app", "v2"), "x: {type: lab.step}".to_owned(), file(2).replace("true", "false")]);
    release(&lab, &[step("app", "v2"), "x: {type: lab.step}".to_owned(), file(2)]);
    let before = (blueprint(&lab), lab.trace(), operations(&lab));
    let refusal = |keys: &str| lab.operate(&format!("rollback {keys} --to {first}")).exits(2).stderr;

    assert_has(&refusal("app file"), &["protected"]);
    assert_has(&refusal("x"), &["projects/p.yaml:4:", "is a `lab.step` now; destroy it first"]);
    lab.write("library/rig/module.yaml", lab.read("library/rig/module.yaml").replace("rig.named", "rig.renamed"));
    assert_has(
        &refusal(""),
        &["projects/p.yaml:4:", "x was deployed as a `rig.named`, which the library no longer has"],
    );
    assert_eq!((blueprint(&lab), lab.trace(), operations(&lab)), before);
}

#[test]
fn a_rollback_that_is_killed_is_finished_by_running_it_again() {
    let lab = lab();
    release(&lab, &[step("a", "v1"), step_after("b", "v1", "a")]);
    release(&lab, &[step("a", "v2")]);
    lab.fault("hold-b");
    let mut killed = lab.start("rollback p --yes");
    wait_until("b to be made", || lab.exists("world/b"));
    killed.signal(Signal::KILL);
    killed.wait();
    lab.mend("hold-b");
    lab.operate("rollback").ok();
    assert_eq!(["a", "b"].map(|key| deployed(&lab, key)), ["v1"; 2]);
    assert_eq!(lab.statuses(), ["a created", "b created"]);
}

#[test]
fn it_takes_the_role_operator_and_reaches_no_other_project() {
    let lab = lab();
    lab.blueprint("prod", &[&step("app", "live")]);
    let of_prod = id(&lab.run("update prod --yes --json").ok().json());
    release(&lab, &[step("web", "v1")]);
    release(&lab, &[step("web", "v2")]);
    let server = lab.serve();
    let launch = |role: &str, project: &str, rollback: Value| {
        let name = format!("{role}-{project}-{}", rollback.as_object().unwrap().len());
        let token = server.post("/tokens", json!({"name": name, "roles": {"p": role}})).json(201);
        let request = server.anonymous("POST", &format!("/api/v1/projects/{project}/operations"));
        server.send(
            request
                .bearer_auth(token["secret"].as_str().unwrap())
                .json(&json!({"type": "update", "rollback": rollback})),
        )
    };
    launch("editor", "p", json!({})).problem(403, "forbidden");
    launch("operator", "prod", json!({})).problem(403, "forbidden");
    launch("operator", "p", json!({"to": of_prod})).problem(404, "not_found");
    assert_has(&blueprint(&lab), &["v2"]);
    let launched = launch("operator", "p", json!({})).json(202);
    assert_eq!(server.finished("p", &id(&launched))["status"], "succeeded");
    assert_eq!(deployed(&lab, "web"), "v1");
}

#[test]
fn an_environment_goes_back_in_its_own_file_and_a_base_only_for_who_may_edit_all_that_extend_it() {
    let lab = lab();
    lab.write("projects/prod.yaml", "version: 1\nextends: p\n");
    for version in ["v1", "v2"] {
        release(&lab, &[step("app", version)]);
        lab.run("update prod --adopt --yes").ok();
    }
    let (base, server) = (blueprint(&lab), lab.serve());
    let token = server.post("/tokens", json!({"name": "staging", "roles": {"p": "operator"}})).json(201);
    let request =
        server.anonymous("POST", "/api/v1/projects/p/operations").bearer_auth(token["secret"].as_str().unwrap());
    let refusal = server.send(request.json(&json!({"type": "update", "rollback": {}}))).problem(403, "forbidden");
    assert!(!refusal.contains("prod"), "{refusal}");
    assert_eq!(operations(&lab).len(), 2);

    lab.run("rollback prod --yes").ok();
    assert_eq!((blueprint(&lab), deployed(&lab, "app")), (base, "v1".to_owned()));
    assert_has(&lab.read("projects/prod.yaml"), &["extends: p", "text: v1"]);
}

#[test]
fn a_wire_to_another_project_goes_back_and_share_stays() {
    let lab = lab();
    let source = |id: &str| format!("{id}: {{type: lab.step, args: {{text: shared}}, share: {{token: [p]}}}}");
    lab.blueprint("common", &[&source("one"), &source("two")]);
    lab.run("update common --yes").ok();
    release(&lab, &[step_after("app", "v1", "common/one")]);
    declare(&lab, &[step_after("app", "v2", "common/two"), step_after("late", "v2", "app")]);
    lab.fault("create-late");
    lab.operate("update --rollback-on-failure").exits(1);
    assert_eq!(lab.read("world/app"), "app:v1\n\none:shared\n");

    release(&lab, &[step_after("app", "v2", "common/two").replace("type:", "share: {token: [other]}, type:")]);
    assert!(!lab.run("rollback p --yes").ok().stdout.contains("cannot be made"));
    assert_eq!(lab.read("world/app"), "app:v1\n\none:shared\n");
    assert_has(&blueprint(&lab), &["common/one.token", "share: {token: [other]}"]);
}

#[test]
fn an_old_orphan_stays_one_and_an_instance_that_never_ran_is_not_created() {
    let lab = lab();
    release(&lab, &[step("orphan", "v0"), step("app", "v0")]);
    declare(&lab, &[step("app", "v1")]);
    lab.operate("update").ok();
    declare(&lab, &[step("app", "v2"), step("new", "v2"), step_after("blocked", "v2", "new")]);
    lab.fault("create-new");
    lab.operate("update").exits(1);
    assert_has(&lab.run("rollback p --prune --yes").ok().stdout, &["the next update creates them: blocked"]);
    assert_eq!(lab.statuses(), ["app created", "blocked not_created", "orphan created"]);
    assert!(deployed(&lab, "app") == "v1" && !blueprint(&lab).contains("orphan") && !blueprint(&lab).contains("new"));
}

#[test]
fn an_instance_that_was_destroyed_before_its_rename_was_applied_comes_back_under_its_new_id() {
    let lab = lab();
    release(&lab, &[step("a", "v1")]);
    declare(&lab, &[step("b", "v2").replace("type:", "movedFrom: a, type:")]);
    lab.operate("destroy b").ok();
    lab.operate("rollback").ok();
    assert_eq!((lab.statuses(), deployed(&lab, "b")), (vec!["b created".to_owned()], "v1".to_owned()));
}
