//! `plan --checkout`: a server plans what it has not been given yet.

use serde_json::{Value, json};

use crate::support::{Server, Workspace, assert_has, files};

const MODULE: &str = r#"components:
  my.note:
    args:
      text: {type: string, reads: text}
      title: {type: string}
    resources:
      file:
        type: fs.file
        with: {path: "${{ self.project }}.out", content: '${{ file("head.txt") }}${{ args.title }} ${{ workspaceFile(args.text) }}'}
"#;

/// A plan runs its `read`.
const PROBE: &str = r#"components:
  my.probe:
    resources:
      probe:
        type: command.local
        with: {create: touch made, read: "touch probed; test -e made || exit 3", delete: rm made}
"#;

const PROGRAM: &str = "components:\n  my.program:\n    tofu: {dir: ../../infra}\n";

fn note(title: &str) -> String {
    format!("a: {{type: my.note, args: {{text: note.txt, title: {title}}}}}")
}

fn with_files(workspace: Workspace) -> Workspace {
    for (path, text) in [("library/my/module.yaml", MODULE), ("library/my/head.txt", "head\n"), ("note.txt", "note\n")]
    {
        workspace.write(path, text);
    }
    workspace.blueprint("staging", &[&note("one")]);
    workspace
}

fn token(server: &Server, name: &str, roles: Value) -> String {
    server.post("/tokens", json!({"name": name, "roles": roles})).json(201)["secret"].as_str().unwrap().to_owned()
}

fn checkout_of(server: &Server, token: &str) -> Workspace {
    with_files(Workspace::empty().with_env("WIREBAY_URL", &server.url).with_env("WIREBAY_TOKEN", token))
}

/// A server that has `staging` deployed, and a checkout with an operator's token for it.
fn team() -> (Workspace, Server, Workspace) {
    let served = with_files(Workspace::empty());
    served.run("update staging --yes").ok();
    let server = served.serve();
    let checkout = checkout_of(&server, &token(&server, "ci", json!({"staging": "operator"})));
    (served, server, checkout)
}

fn id(plan: &Value) -> &str {
    plan["id"].as_str().unwrap()
}

#[test]
fn a_checkout_is_planned_without_a_trace_and_the_id_holds_after_the_merge() {
    let (served, _server, checkout) = team();
    checkout.blueprint("staging", &[&note("two")]);
    let before = ["projects", "library"].map(|folder| files(&served.path(folder)));
    checkout.run("plan staging").exits(2);
    let blueprint_only = checkout.run("plan staging --checkout --json").ok().json();
    assert_eq!(blueprint_only["steps"][0]["reasons"][0]["changes"][0]["after"], "two");
    assert_eq!(blueprint_only.get("notes"), None);

    let changed = [("library/my/head.txt", "new head\n"), ("note.txt", "new note\n")];
    changed.iter().for_each(|(path, text)| checkout.write(path, text));
    let plan = checkout.run("plan staging --checkout --json").ok().json();
    assert_eq!(plan["steps"][0]["resources"][0]["changes"][0]["after"], "new head\ntwo new note\n");
    assert_eq!(["projects", "library"].map(|folder| files(&served.path(folder))), before);
    served.run("plan staging --exit-code").ok();

    changed.iter().for_each(|(path, text)| served.write(path, text));
    checkout.run("push staging --yes").ok();
    assert_has(
        &checkout.run(&format!("update staging --yes --plan-id {}", id(&blueprint_only))).exits(2).stderr,
        &["stale"],
    );
    checkout.run(&format!("update staging --yes --plan-id {}", id(&plan))).ok();
    assert_eq!(served.read("staging.out"), "new head\ntwo new note\n");
}

#[test]
fn new_code_runs_in_a_plan_only_for_an_admin_of_the_workspace() {
    let (served, server, checkout) = team();
    let project_admin = checkout_of(&server, &token(&server, "boss", json!({"staging": "admin", "*": "operator"})));
    let owner = checkout_of(&server, &server.token);
    for workspace in [&checkout, &project_admin, &owner] {
        workspace.write("library/probe/module.yaml", PROBE);
        workspace.blueprint("staging", &[&note("two"), "b: {type: my.probe}"]);
    }
    let offline = [&checkout, &project_admin].map(|it| it.run("plan staging --checkout --refresh --json").ok().json());
    for plan in &offline {
        assert_has(plan["notes"][0].as_str().unwrap(), &["The modules or files of b differ", "ran no script"]);
        assert_eq!([&plan["steps"][0]["action"], &plan["steps"][1]["action"]], ["update", "create"]);
    }
    assert!(!served.exists("probed"));
    let whole = owner.run("plan staging --checkout --refresh --json").ok().json();
    assert!(served.exists("probed"));
    assert_eq!((whole.get("notes"), id(&whole)), (None, id(&offline[0])));
}

#[test]
fn a_changed_program_is_deferred_and_keeps_the_id_that_it_will_have() {
    let (served, server, checkout) = team();
    let declare = |workspace: &Workspace, text: &str| {
        workspace.write("library/program/module.yaml", PROGRAM);
        workspace.write("infra/main.tf", text);
        workspace.blueprint("staging", &[&note("one"), "b: {type: my.program}"]);
    };
    served.write("infra/node_modules/x/index.js", "");
    declare(&served, "# one\n");
    declare(&checkout, "# two\n");
    let plan = checkout.run("plan staging --checkout --json").ok().json();
    assert_eq!(plan["steps"][0]["resources"][0]["action"], "deferred");

    // A plan from the other side runs no tool either, and has the same inputs only if the program's place is the same.
    declare(&served, "# three\n");
    served.write("library/other/module.yaml", PROBE);
    assert_eq!(id(&checkout.run("plan staging --checkout --json").ok().json()), id(&plan));
    declare(&served, "# two\n");
    let real = server.post("/projects/staging/plans", json!({"type": "update"})).json(200);
    assert_eq!(id(&real), id(&plan));
}

#[test]
fn a_new_project_is_planned_for_who_may_create_it() {
    let (served, server, _) = team();
    let limited = checkout_of(&server, &token(&server, "limited", json!({"new": "operator"})));
    let checkout = checkout_of(&server, &token(&server, "all", json!({"*": "operator"})));
    [&limited, &checkout].iter().for_each(|it| it.blueprint("new", &[&note("first")]));
    assert_has(&limited.run("plan new --checkout").exits(2).stderr, &["needs the role editor on the whole workspace"]);
    let plans = checkout.run("plan --checkout --json").ok().json();
    assert!(!served.exists("projects/new.yaml"));
    assert_eq!(server.get("/projects").json(200).as_array().unwrap().len(), 1);
    checkout.run("push new").ok();
    checkout.run(&format!("update new --yes --plan-id {}", id(&plans["projects"]["new"]))).ok();
}

#[test]
fn a_checkouts_module_reads_none_of_the_servers_files() {
    let (served, _server, checkout) = team();
    served.write("private/main.tf", "# for the server's eyes");
    let absolute = served.path("private").display().to_string();
    let climbing = format!("{}{absolute}", "../".repeat(30));
    for folder in [absolute, climbing, "../../private".to_owned()] {
        let reads_file = MODULE.replace("head.txt", &format!("{folder}/main.tf"));
        let has_program = format!("{MODULE}  my.program:\n    tofu: {{dir: '{folder}'}}\n");
        for module in [reads_file, has_program] {
            checkout.write("library/my/module.yaml", module);
            checkout.blueprint("staging", &[&note("one"), "b: {type: my.program}"]);
            let ran = checkout.run("plan staging --checkout").exits(2);
            assert!(!ran.stdout.contains("eyes") && !ran.stderr.contains("eyes"), "{ran:?}");
            assert_has(&ran.stderr, &["its definition is broken"]);
        }
    }
}

#[test]
fn bad_paths_and_too_many_bytes_are_refused() {
    let (served, server, _) = team();
    let send = |names: Vec<String>, content: String| {
        let modules: serde_json::Map<_, _> = names.into_iter().map(|name| (name, json!({"digest": "d"}))).collect();
        let body = json!({"request": {"type": "update"}, "modules": modules, "contents": {"d": content}});
        server.post("/projects/staging/plans/checkout", body)
    };
    let target = served.path("escaped").display().to_string();
    for name in [target.clone(), format!("{}{target}", "../".repeat(40)), String::new()] {
        assert_has(&send(vec![name], "eA==".into()).problem(422, "invalid"), &["is not a relative path"]);
    }
    send(vec!["../escaped".into()], "eA==".into());
    assert!(!served.exists("escaped"));
    assert_has(&send(vec!["my/x".into()], "*".into()).problem(422, "invalid"), &["`my/x`", "not base64"]);
    let many = (0..50).map(|at| format!("big/{at}")).collect();
    assert_has(&send(many, "AAAA".repeat(1 << 20)).problem(413, "too_large"), &["128 MiB"]);
}

#[test]
fn the_id_holds_for_a_changed_base_and_a_hidden_project_is_no_base() {
    let (served, server, checkout) = team();
    served.blueprint("prod", &[&note("confidential")]);
    for (workspace, title) in [(&served, "one"), (&checkout, "two")] {
        workspace.write("projects/shop.yaml", format!("abstract: true\ninstances:\n  {}\n", note(title)));
        workspace.write("projects/staging.yaml", "extends: shop\n");
    }
    let owner = checkout_of(&server, &server.token);
    owner.remove("projects/staging.yaml");
    for line in ["status --json", "plan --json", "plan --checkout --json"] {
        let projects = owner.run(line).ok().json()["projects"].take();
        assert_eq!(Vec::from_iter(projects.as_object().unwrap().keys()), ["prod", "staging"]);
    }
    let plan = checkout.run("plan staging --checkout --json").ok().json();
    assert_eq!(plan["steps"][0]["reasons"][0]["changes"][0]["after"], "two");
    served.write("projects/shop.yaml", checkout.read("projects/shop.yaml"));
    checkout.run(&format!("update staging --yes --plan-id {}", id(&plan))).ok();

    for (base, cause) in [("prod", "viewer on prod"), ("staging", "circle")] {
        checkout.write("projects/staging.yaml", format!("extends: {base}\n"));
        let ran = checkout.run("plan staging --checkout").exits(2);
        assert_has(&ran.stderr, &["projects/staging.yaml:1:", cause]);
        assert!(!ran.stderr.contains("confidential"), "{ran:?}");
    }
}

#[test]
fn a_checkout_gets_of_another_project_only_what_the_server_shares() {
    let (served, _server, checkout) = team();
    served.blueprint("prod", &["open: {type: random.id, share: {id: [staging]}}", "closed: {type: random.id}"]);
    served.run("update prod --yes").ok();
    let value = |key: &str| served.run(&format!("outputs prod {key} --json")).ok().json()["id"].take();
    let wired = |key: &str| format!("b: {{type: fs.file, args: {{path: b}}, argsFrom: {{content: prod/{key}.id}}}}");
    checkout.blueprint("prod", &["closed: {type: random.id, share: {id: [staging]}}"]);
    checkout.blueprint("staging", &[&note("one"), &wired("open")]);
    assert_has(&checkout.run("plan staging --checkout").ok().stdout, &[value("open").as_str().unwrap()]);
    checkout.blueprint("staging", &[&note("one"), &wired("closed")]);
    let ran = checkout.run("plan staging --checkout").exits(2);
    assert!(!format!("{ran:?}").contains(value("closed").as_str().unwrap()), "{ran:?}");
}
