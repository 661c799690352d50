//! The values that a reason gives, and the diff of a file that has a password in it.

use serde_json::{Value, json};

use crate::support::{Workspace, assert_has, files};

const MODULE: &str = r#"entities:
  my.url: {schema: {type: string}}
components:
  my.app:
    args:
      version: {type: string}
      env: {type: object, default: {}}
      motd: {type: string, default: ""}
    secrets:
      password: {}
    resources:
      config:
        type: fs.file
        with:
          path: ${{ self.key }}.conf
          content: |
            [application]
            version = ${{ args.version }}
            workers = 4
            password = ${{ secrets.password }}
            digest = ${{ sha256(secrets.password) }}
    outputs:
      url: {entity: my.url, value: "db://ann:${{ secrets.password }}@host/${{ args.version }}"}
      version: {entity: my.url, value: "${{ args.version }}"}
"#;

const USER: &str = "user: {type: fs.file, args: {path: user.txt}, argsFrom: {content: app.url}}";

fn declare(workspace: &Workspace, args: Value, user: &str) {
    workspace.blueprint("p", &[&format!("app: {{type: my.app, args: {args}}}"), user]);
}

fn deployed(workspace: Workspace, args: Value) -> Workspace {
    workspace.write("library/my/module.yaml", MODULE);
    declare(&workspace, args, USER);
    workspace.run_with_input("secret set p app password", "hunter-two").ok();
    workspace.run("update p --yes").ok();
    workspace
}

fn reasons(workspace: &Workspace, key: &str) -> Value {
    workspace.run("status p --json").ok().json()["instances"][key]["outdated"].take()
}

#[test]
fn a_reason_gives_its_values_and_a_file_shows_all_but_its_secrets() {
    let workspace = deployed(Workspace::empty(), json!({"version": "1.1.0", "env": {"MODE": "test"}}));
    declare(&workspace, json!({"version": "1.4.0", "env": {"MODE": "live"}}), USER);
    let version = json!([{"path": "args.version", "before": "1.1.0", "after": "1.4.0"}]);
    assert_eq!(reasons(&workspace, "app")[0]["changes"], version);
    assert_has(&workspace.run("status p").ok().stdout, &["the arg `version` changed (version: 1.1.0 → 1.4.0)"]);
    let expected = [
        "    the arg `version` changed\n        version: 1.1.0 → 1.4.0\n",
        "        env.MODE: test → live\n",
        "          - version = 1.1.0\n          + version = 1.4.0\n            (3 lines unchanged)\n",
        r#"content: "db://ann:(secret)@host/1.1.0" → "db://ann:(secret)@host/1.4.0""#,
    ];
    assert_has(&workspace.run("plan p").ok().stdout, &expected);

    workspace.run_with_input("secret set p app password", "a much longer one").ok();
    let (text, plan) = (workspace.run("plan p").ok().stdout, workspace.run("plan p --json").ok());
    assert_has(&text, &["- password = (secret)\n", "+ password = (changed secret)\n", "+ digest = (changed secret)\n"]);
    assert!([text, plan.stdout.clone()].iter().all(|it| !it.contains("hunter") && !it.contains("longer")));
    let (step, secret) = (&plan.json()["steps"][0], json!({"$secret": true}));
    assert_eq!(step["reasons"][0]["changes"], version);
    assert_eq!(step["reasons"][2]["changes"], json!([{"path": "secrets.password", "before": secret, "after": secret}]));
    assert_eq!(step["resources"][0]["changes"], json!([{"path": "content", "before": secret, "after": secret}]));

    workspace.run(&format!("update p --yes --plan-id {}", plan.json()["id"].as_str().unwrap())).ok();
    workspace.run("plan p --exit-code").ok();
    assert_eq!(workspace.run("outputs p app --json").ok().json()["url"], secret);
    for (path, content) in files(&workspace.path(".wirebay")) {
        // History keeps the masked text of each change.
        let text = String::from_utf8_lossy(&content).replace("secret)@host/1.", "");
        assert!(["@host/1.", "hunter", "a much longer"].iter().all(|it| !text.contains(it)), "{path:?}");
    }
}

#[test]
fn a_new_wire_is_named_with_the_old_one() {
    let workspace = deployed(Workspace::empty(), json!({"version": "1.1.0"}));
    declare(&workspace, json!({"version": "1.1.0"}), &USER.replace("app.url", "app.version"));
    let rewired = json!([{"path": "argsFrom.content", "before": "app.url", "after": "app.version"}]);
    assert_eq!(reasons(&workspace, "user")[0]["changes"], rewired);
    assert_has(&workspace.run("plan p").ok().stdout, &["argsFrom.content: app.url → app.version"]);
}

#[test]
fn a_status_carries_a_bounded_excerpt_and_a_plan_the_whole_diff() {
    let args = |word: &str| {
        let lines = (0..2000).map(|at| if at % 900 == 899 { format!("é {word}\n") } else { format!("line {at}\n") });
        let env: serde_json::Map<_, _> = (0..500).map(|at| (format!("N{at}"), json!(word))).collect();
        json!({"version": "1", "motd": lines.collect::<String>(), "env": env})
    };
    let workspace = deployed(Workspace::empty(), args("old"));
    declare(&workspace, json!({"version": "1", "motd": args("new")["motd"], "env": args("old")["env"]}), USER);
    let reason = reasons(&workspace, "app")[0].take();
    assert_has(reason["changes"][0]["after"].as_str().unwrap(), &["…", "line 898\né new\nline 900"]);
    assert_eq!(reason["abridged"], true);
    let diff = "(899 lines unchanged)\n          - é old\n          + é new\n";
    assert_eq!(workspace.run("plan p").ok().stdout.matches(diff).count(), 2);

    declare(&workspace, args("new"), USER);
    let size = reasons(&workspace, "app").to_string().len();
    assert!(size < 1500, "{size}");
    let plan = workspace.run("plan p --json").ok().json();
    assert_eq!(plan["steps"][0]["reasons"][0]["changes"].as_array().unwrap().len(), 500);
}

#[test]
fn while_secrets_are_locked_a_reason_gives_only_its_plain_values() {
    let workspace =
        deployed(Workspace::empty().with_env("WIREBAY_SECRET_PASSPHRASE", "open"), json!({"version": "1.1.0"}));
    declare(&workspace, json!({"version": "1.4.0"}), USER);
    let mut status = workspace.command("status p --json");
    status.env_remove("WIREBAY_SECRET_PASSPHRASE");
    let state = crate::support::Process::start(status, "").wait().ok().json();
    assert_eq!((&state["locked"], &state["instances"]["user"]["outdated"]), (&json!(true), &json!([])));
    let changes = json!([{"path": "args.version", "before": "1.1.0", "after": "1.4.0"}]);
    let reason =
        json!({"kind": "arg_changed", "message": "the arg `version` changed", "name": "version", "changes": changes});
    assert_eq!(state["instances"]["app"]["outdated"], json!([reason]));
}
