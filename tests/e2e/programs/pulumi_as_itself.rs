//! A Pulumi program gets and does under Wirebay what it gets and does under `pulumi`.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::{Value, json};

use super::pulumi::{by_hand, resources, workspace};
use crate::support::{Workspace, assert_has, files};

const STACK_FILE: &str = "code/app/Pulumi.prod.yaml";
/// Exports the text of every config key, as the language host hands it over.
const ECHO: &str = "pulumi.export('config', pulumi.Output.secret(os.environ['PULUMI_CONFIG']))";

/// The program `code/app`, as the instance `a` of the project `p`.
struct App {
    workspace: Workspace,
    /// Its body, less `config`.
    body: Value,
}

impl App {
    fn new(lines: &[&str]) -> App {
        let app = App { workspace: workspace(), body: json!({"dir": "../../code/app"}) };
        app.workspace.blueprint("p", &["a: {type: app}"]);
        app.program(lines);
        app
    }

    /// With the stack `prod`, which is empty.
    fn with_own_stack(lines: &[&str]) -> App {
        let mut app = App::new(lines);
        app.workspace.write("state/.keep", "");
        app.by_hand("stack init prod");
        (app.body["stack"], app.body["backend"]) = ("prod".into(), "file://../../state".into());
        app
    }

    fn program(&self, lines: &[&str]) {
        let imports = "import json, os, time, pulumi\nfrom thing import Thing\nconfig = pulumi.Config()\n";
        self.workspace.write("code/app/__main__.py", format!("{imports}{}\n", lines.join("\n")));
    }

    fn configure(&self, config: Value) {
        let mut body = self.body.clone();
        body["config"] = config;
        let outputs = json!({"all": {"entity": "any", "value": "${{ program }}"}});
        let component = json!({"secrets": {"token": {"optional": true}}, "pulumi": body, "outputs": outputs});
        let module = json!({"components": {"app": component}}).to_string();
        self.workspace.write("library/app/module.yaml", module.replace('\u{85}', "\\u0085"));
    }

    fn set_token(&self, token: &str) {
        self.workspace.run_with_input("secret set p a token", token).ok();
    }

    #[track_caller]
    fn update(&self, config: Value) {
        self.configure(config);
        self.workspace.run("update p --yes").ok();
    }

    /// The flag that holds an update to a plan made now, as a confirmation does.
    fn reviewed(&self) -> String {
        format!("--plan-id={}", self.workspace.run("plan p --json").ok().json()["id"].as_str().unwrap())
    }

    /// Of the last operation.
    fn log(&self) -> String {
        self.workspace.run("logs p").ok().stdout
    }

    fn exports(&self) -> Value {
        self.workspace.run("outputs p a --show-secrets --json").ok().json()["all"].take()
    }

    fn echo(&self) -> Value {
        parsed(self.exports()["config"].as_str().unwrap())
    }

    #[track_caller]
    fn by_hand(&self, line: &str) -> String {
        by_hand(&self.workspace, "code/app", &Vec::from_iter(line.split(' ')), "").wait().ok().stdout
    }

    /// Puts a script in the tool's place.
    fn with_tool(mut self, script: &str) -> App {
        let path = self.workspace.path("tool");
        fs::write(&path, format!("#!/bin/bash\nHERE=${{0%/*}}\n{script}\nexec pulumi \"$@\"\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        self.workspace = self.workspace.with_env("WIREBAY_PULUMI_BIN", path.to_str().unwrap());
        self
    }
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).expect(text)
}

#[test]
fn a_stack_that_is_taken_over_has_the_config_and_the_surroundings_that_it_had() {
    let app = App::with_own_stack(&[
        ECHO,
        "Thing('here', place=[open('../beside').read(), os.getcwd(), os.path.abspath(__file__)])",
    ]);
    app.workspace.write("code/beside", "text");
    app.by_hand("config set --secret kept theirs");
    let entries = "    app:db: &db\n      public: False\n      owner: 123456789012345678\n      since: 2001-01-01\n\
        # Its indent is not the usual one.\n    app:copy: {<<: *db, mode: 0o17, size: 1_000, id: !!str 7}\n    \
        app:folded: >\n      a\n        b\n      c\n    app:empty:\n    short: True\n    \
        cloud:config:region: 0x10\n";
    let salt = app.workspace.read(STACK_FILE).replace("\n  ", "\n    ").replace("\n      ", "\n        ");
    app.workspace.write(STACK_FILE, salt + entries);
    app.by_hand("up --yes --skip-preview");
    let mut expected = parsed(&app.by_hand("stack output config --show-secrets"));
    assert_eq!(parsed(expected["app:db"].as_str().unwrap())["public"], false);
    let sources = files(&app.workspace.path("code"));

    app.configure(json!({}));
    assert_eq!(resources(&app.workspace.run("plan p --json").ok().json()), [""; 0]);
    app.update(json!({}));
    assert_eq!(app.echo(), expected);

    app.set_token("Tk41");
    app.update(json!({"db": 1, "short": 2, "cloud:region": 3, "new": "${{ secrets.token }}"}));
    for (key, text) in [("app:db", "1"), ("app:short", "2"), ("cloud:region", "3"), ("app:new", "Tk41")] {
        expected[key] = text.into();
    }
    assert_eq!(app.echo(), expected);
    assert_eq!(files(&app.workspace.path("code")), sources);
}

#[test]
fn a_stack_with_no_file_gets_none_in_the_programs_folder() {
    let app = App::with_own_stack(&[]);
    app.workspace.remove(STACK_FILE);
    let sources = files(&app.workspace.path("code"));
    app.update(json!({}));
    assert_eq!(files(&app.workspace.path("code")), sources);
}

fn values_arrive_exactly(app: App) {
    let texts =
        ["", "null", "False", "007", "1e3", "2001-01-01", "[1]", "\nx\n", "\ta\nb", " a\nb", "\u{85}😀\0", "<&>"];
    let numbers = ["0", "9007199254740993", "-123456789012345678901234567890", "1.0", "0.1", "1.5e-7", "1e+21"];
    let plain = json!({
        "null": null, "deep": [[null, {"a": null}]], "map": {}, "list": [], "a.b": {"c[0]": true}, "secure": false,
        "mask": "[secret]", "half": 0.5,
    });
    let mut values = vec![json!({}), json!([]), json!(true), json!({"secure": "x"}), json!({"<<": 1}), plain.clone()];
    for scalar in texts.map(Value::from).into_iter().chain(numbers.map(parsed)) {
        values.extend([json!([{"k": scalar}]), scalar]);
    }
    let mut config: Value = values.iter().enumerate().map(|(index, it)| (format!("v.{index}"), it.clone())).collect();
    config["v.4"] = "${{ {'<<': 1} }}".into();
    (config["secure"], config["none"]) = (plain.clone(), Value::Null);
    app.program(&[
        &format!("pulumi.export('texts', [config.require(f'v.{{it}}') for it in range({})])", values.len()),
        "pulumi.export('object', json.dumps([config.require_object('secure'), config.get('none')]))",
        "pulumi.export('export', [config.require_object('secure')['deep'][0][0], 2**53, 0.1, '007', {}, [], '[secret]'])",
    ]);
    app.update(config);
    let exports = app.exports();
    for (value, text) in values.iter().zip(exports["texts"].as_array().unwrap()) {
        assert_eq!(&if value.is_string() { text.clone() } else { parsed(text.as_str().unwrap()) }, value);
    }
    assert_eq!(parsed(exports["object"].as_str().unwrap()), json!([plain, null]));
    let shown = app.workspace.run("outputs p a --json").ok().json();
    assert_eq!(shown["all"]["export"], json!([null, 9007199254740992_i64, 0.1, "007", {}, [], "[secret]"]));
}

#[test]
fn values_arrive_exactly_in_wirebays_state() {
    values_arrive_exactly(App::new(&[]));
}

#[test]
fn values_arrive_exactly_in_a_stack_of_its_own() {
    values_arrive_exactly(App::with_own_stack(&[]));
}

#[test]
fn the_project_file_keeps_its_say_over_defaults_and_types() {
    let app = App::new(&[ECHO]);
    let project = |size: u8| {
        let config = format!("{{size: {{default: {size}}}, ids: {{type: array, items: {{type: integer}}}}}}");
        app.workspace.write("code/app/Pulumi.yaml", format!("name: app\nruntime: python\nconfig: {config}\n"));
    };
    project(1);
    app.workspace.run("wrap code/app").ok();
    project(2);
    app.workspace.blueprint("p", &["a: {type: app, args: {ids: [9007199254740993]}}"]);
    app.workspace.run("update p --yes").ok();
    assert_eq!(app.echo(), json!({"app:size": "2", "app:ids": "[9007199254740993]"}));
}

#[test]
fn a_null_takes_the_stacks_value_away_and_never_becomes_a_default() {
    let app = App::with_own_stack(&["pulumi.export('got', json.dumps([config.get('size'), config.get_int('kept')]))"]);
    app.workspace.write(STACK_FILE, app.workspace.read(STACK_FILE) + "config:\n  app:size: 1\n  app:kept: 2\n");
    app.update(json!({"size": null}));
    assert_eq!(app.exports()["got"], "[null, 2]");

    app.workspace.write("code/app/Pulumi.yaml", "name: app\nruntime: python\nconfig: {size: {default: 3}}\n");
    assert_has(&app.workspace.run("plan p").exits(1).stdout, &["`size` is null", "default of Pulumi.yaml"]);
}

#[test]
fn no_part_of_a_secret_is_shown_or_stored_in_clear_however_the_program_reads_it() {
    let app = App::new(&[
        "parts = config.require('token').split(',')",
        "for part in parts: Thing(f'user-{part}', value={'slice': part[1:9], 'keys': {part: 1}})",
        "config.require_secret('token').apply(lambda it: print('saw', it.split(',')[0]))",
        "pulumi.export('second', parts[1]); pulumi.export(parts[0], {parts[1]: 1}); pulumi.export('plain', 'text')",
    ]);
    let mut printed = String::new();
    app.configure(json!({"token": "${{ secrets.token }}"}));
    for (token, steps) in [
        ("zebraQ1w2x,zebraE3r4y", &["create user-***", "create user-*** (2)"][..]),
        ("zebraQ1w2x,zebraT5y6z", &["create user-*** (3)", "destroy user-***"]),
    ] {
        app.set_token(token);
        assert_eq!(resources(&app.workspace.run("plan p --json").ok().json()), steps);
        for line in ["plan p --json", "update p --yes", "logs p", "status p --json", "outputs p a --json"] {
            let ran = app.workspace.run(line).ok();
            printed.extend([ran.stdout, ran.stderr]);
        }
    }
    assert!(printed.contains("saw ***") && !printed.contains("ebra"), "{printed}");
    for (path, content) in files(&app.workspace.path("..")) {
        let content = String::from_utf8_lossy(&content);
        assert!(!["ebraQ1", "ebraE3", "ebraT5"].iter().any(|it| content.contains(it)), "{}", path.display());
    }
    assert_eq!(app.exports()["second"], "zebraT5y6z");
    assert_eq!(app.exports()["zebraQ1w2x"], json!({"zebraT5y6z": 1}));
}

#[test]
fn a_secret_that_would_stand_in_clear_in_a_stack_of_its_own_stops_the_update() {
    let mut app = App::with_own_stack(&[]);
    app.set_token("db://zebraQ1w2x,zebraE3r4y@host/app-prod");
    app.body["env"] = json!({"KEY": "${{ secrets.token }}"});
    app.configure(json!({"token": "${{ secrets.token }}"}));
    for (line, cause) in [
        ("pulumi.export('url', pulumi.Output.concat(os.environ['KEY'], Thing('db').made))", "reads the secret `KEY`"),
        ("Thing('db', value={'a': [config.require('to' + 'ken').split(',')[1]]})", "db would put a secret in clear"),
        ("pulumi.export('url', 'db://' + config.require('token'))", "an export would put a secret"),
        (
            "pulumi.export('url', pulumi.Output.concat(config.require('token'), Thing('db').made))",
            "reads the secret `token` as plain text",
        ),
        (
            "pulumi.Output.all(Thing('db').made, config.require_secret('token')).apply(lambda it: Thing(it[1][5:14]))",
            "*** would put a secret",
        ),
    ] {
        app.program(&[line]);
        let failed = app.workspace.run("update p --yes").exits(1);
        assert_has(&(failed.stdout + &failed.stderr), &[cause, "`require_secret`"]);
    }
    app.program(&[
        "pulumi.export('url', pulumi.Output.concat(config.require_secret('token'), Thing('db').made))",
        "Thing('user', value=pulumi.Output.secret(config.require('token')), place=f'app-{pulumi.get_stack()}')",
    ]);
    app.workspace.run("update p --yes").ok();
    for (path, content) in files(&app.workspace.path("..")) {
        assert!(!String::from_utf8_lossy(&content).contains("zebra"), "{}", path.display());
    }
}

#[test]
fn a_stack_that_has_had_a_secret_in_clear_is_taken_over_and_gets_no_new_one() {
    let app = App::with_own_stack(&["Thing('db', value=config.require('token'))"]);
    app.by_hand("config set --secret token zebraQ1w2x");
    app.by_hand("up --yes --skip-preview");
    app.set_token("zebraQ1w2x");
    app.update(json!({"token": "${{ secrets.token }}"}));
    app.set_token("otterE3r4y");
    assert_has(&app.workspace.run("plan p").exits(1).stdout, &["db would put a secret in clear"]);
}

#[test]
fn a_stack_in_pulumi_cloud_is_one_with_and_without_its_organization() {
    // A stand-in keeps the stack in a folder, and names it as the tool does for a user whose organization is `acme`.
    let mut app = App::with_own_stack(&[]).with_tool(
        r#"[ "$1 $2" != "stack --show-name" ] || exec echo acme/app/prod
        export PULUMI_BACKEND_URL=file://$HERE/state
        set -- "${@/#--stack=*/--stack=prod}""#,
    );
    app.body["backend"] = "https://api.pulumi.com".into();
    app.update(json!({}));
    app.workspace.blueprint("q", &["b: {type: other}"]);
    for (stack, code) in [("acme/prod", 2), ("acme/app/prod", 2), ("other/prod", 0)] {
        let body = json!({"dir": "../../code/app", "stack": stack, "backend": "https://app.pulumi.com"});
        app.workspace
            .write("library/other/module.yaml", json!({"components": {"other": {"pulumi": body}}}).to_string());
        let planned = app.workspace.run("plan q").exits(code);
        assert_eq!(planned.stderr.contains("belongs to a of the project p"), code == 2, "{}", planned.stderr);
    }
}

#[test]
fn exports_keep_their_names_when_those_hold_a_part_of_a_secret() {
    let app = App::new(&[
        "for name in ('post' + 'gres', 'prod' + 'uction'): pulumi.export(f'{name}_ip', name[:2])",
        "Thing('one', **{'post' + 'gres_ip': 1, 'prod' + 'uction_ip': 2})",
    ]);
    app.set_token("postgres://postgres:Zk39fjq8Lm2x@db:5432/production");
    app.configure(json!({"token": "${{ secrets.token }}"}));
    let mut module = parsed(&app.workspace.read("library/app/module.yaml"));
    module["components"]["app"]["outputs"]["ip"] = json!({"entity": "any", "value": "${{ program.postgres_ip }}"});
    app.workspace.write("library/app/module.yaml", module.to_string());
    assert_has(&app.workspace.run("plan p --json").ok().stdout, &["***_ip", "***_ip (2)"]);
    let expected = json!({"all": {"postgres_ip": "po", "production_ip": "pr"}, "ip": "po"});
    for line in ["update p --yes", "refresh p"] {
        app.workspace.run(line).ok();
        assert_eq!(app.workspace.run("outputs p a --json --show-secrets").ok().json(), expected);
        assert_eq!(app.workspace.run("outputs p a --json").ok().json()["all"], json!({"$secret": true}));
    }
    for (path, content) in files(&app.workspace.path("..")) {
        assert!(!String::from_utf8_lossy(&content).contains("production_ip"), "{}", path.display());
    }

    // With no secret in a name, plain exports are plain.
    app.program(&["pulumi.export('postgres_ip', 'po')"]);
    app.workspace.run("update p --yes").ok();
    assert_eq!(app.workspace.run("outputs p a --json").ok().json()["ip"], "po");
}

#[test]
fn what_the_tool_has_encrypted_for_a_stack_in_wirebays_state_tells_nothing() {
    let app = App::new(&["pulumi.export('key', pulumi.Output.secret('hunter2'))", ECHO]).with_tool(
        r#"for arg; do case $arg in --stack=*) stack=$arg;; esac; done
        if [ $1 = up ]; then
            pulumi stack export $stack >"$HERE/export.json"
            pulumi config set $stack --config-file "$HERE/set.json" --secret key hunter2
        fi >&2 </dev/null"#,
    );
    app.update(json!({"n": 1}));
    app.update(json!({"n": 2}));
    let (export, set) = (app.workspace.read("export.json"), app.workspace.read("set.json"));
    assert!(export.contains("ciphertext") && set.contains("secure"));
    // The base64 of the export's JSON, and of the plain text.
    assert!(!export.contains("Imh1bnRlcjIi") && !set.contains("aHVudGVyMg"), "{export} {set}");
    assert_eq!(app.exports()["key"], "hunter2");
}

#[test]
fn a_destroy_runs_the_program_if_it_has_delete_hooks() {
    // The tool at hand is older than hooks. This adds them to its state, and the refusal of a newer one.
    let app = App::with_own_stack(&["Thing('one')"]).with_tool(
        r#"if [ "$1 $2" = "stack export" ]; then
            pulumi "$@" | jq '(.deployment.resources[]? | select(.custom)).resourceHooks = {AfterDelete: ["h"]}'; exit
        elif [ $1 = destroy ]; then
            [ $2 = --run-program ] || exit 1
            exec pulumi destroy "${@:3}"
        fi"#,
    );
    app.update(json!({}));
    app.workspace.run("destroy p --all --yes").ok();
    assert!(!app.by_hand("stack export").contains("::one"));
}

#[test]
fn a_stack_of_its_own_gets_the_resources_that_are_made_inside_apply() {
    let app = App::with_own_stack(&[
        "outer = Thing('outer', value=config.get('value') or time.time())",
        "Thing('user', place=outer.made)",
        "if config.get('inner'): outer.made.apply(lambda _: Thing('inner', value=config.get('inner')))",
    ]);
    app.update(json!({"value": 1}));
    // The preview shows a replacement of `user`, which turns out not to be needed.
    app.update(json!({"value": 2}));
    app.update(json!({"value": 3, "inner": "first"}));
    assert_has(&app.log(), &["previewing the rest"]);
    assert_has(&app.by_hand("stack export"), &["::inner", "first"]);

    // Now `outer` changes in every update, so every preview shows `inner` as deleted.
    app.update(json!({"inner": "second"}));
    app.update(json!({"inner": "third"}));
    let log = app.log();
    assert!(log.contains("no preview can show inner") && !log.contains("previewing the rest"), "{log}");
    assert_has(&app.by_hand("stack export"), &["::inner", "third"]);
}

/// Changes in every update, so no whole preview sees into its `apply`.
const RESTLESS: &str = "now = str(time.time()); outer = Thing('outer', value=now)";

#[test]
fn a_resource_that_no_preview_shows_lets_no_loss_past_a_guard() {
    let app = App::with_own_stack(&[RESTLESS, "Thing('db')"]);
    app.update(json!({}));
    for (name, guard) in [("first", "noDelete"), ("second", "protect"), ("third", "review")] {
        app.workspace.blueprint("p", &[&format!("a: {{type: app, protect: {}}}", guard == "protect")]);
        app.program(&[
            RESTLESS,
            &format!("outer.made.apply(lambda _: Thing('{name}'))"),
            "if pulumi.runtime.is_dry_run(): Thing('db')",
        ]);
        let flag = match guard {
            "noDelete" => "--no-delete".to_owned(),
            "review" => app.reviewed(),
            _ => String::new(),
        };
        let failed = app.workspace.run(format!("update p --yes {flag}").trim_end()).exits(1);
        assert_has(&(failed.stdout + &failed.stderr), &["its plan did not show", "delete is not allowed"]);
        let state = parsed(&app.by_hand("stack export"));
        let resources = state["deployment"]["resources"].as_array().unwrap();
        let find = |name: &str| resources.iter().find(|it| it["urn"].as_str().unwrap().ends_with(name)).expect(name);
        assert_eq!(find("::db")["id"], "id", "{guard}");
        // The next plan would show it as deleted, which the next guard would refuse at once.
        app.by_hand(&format!("state delete --yes {}", find(name)["urn"].as_str().unwrap()));
    }
}

#[test]
fn a_reviewed_update_makes_and_changes_resources_that_no_preview_shows() {
    let app = App::with_own_stack(&[RESTLESS]);
    app.update(json!({}));
    for edit in ["# They are made.", "# One is updated, and one is replaced."] {
        app.program(&[
            RESTLESS,
            "inner = outer.made.apply(lambda _: [Thing('inner', value=now).made, Thing('step', place=now).made])",
            "Thing('user', value=inner[0]); pulumi.export('now', now)",
            edit,
        ]);
        app.workspace.run(&format!("update p --yes {}", app.reviewed())).ok();
        let log = app.log();
        assert!(log.contains("previewing it on its own") && !log.contains("not held"), "{log}");
        let (state, now) = (parsed(&app.by_hand("stack export")), app.exports()["now"].take());
        let resources = state["deployment"]["resources"].as_array().unwrap().iter();
        let of_this_run = resources.filter(|it| it["inputs"]["value"] == now || it["inputs"]["place"] == now);
        assert_eq!(of_this_run.count(), 3, "{state}");
    }
}

#[test]
fn a_later_round_may_replace_what_an_earlier_one_has_made() {
    let app = App::with_own_stack(&["Thing('outer', value=1)"]);
    app.update(json!({}));
    app.program(&[
        "outer, step = Thing('outer', value=2), Thing('step', place=time.time())",
        "pulumi.Output.all(outer.made, step.urn).apply(lambda _: Thing('inner'))",
    ]);
    app.workspace.run("update p --yes --no-delete").ok();
    assert_has(&app.log(), &["previewing the rest", "created its replacement"]);
    assert_has(&app.by_hand("stack export"), &["::inner", "::step"]);
}

#[test]
fn a_stack_stays_where_it_is_when_its_backend_is_spelt_another_way() {
    let mut app = App::with_own_stack(&["Thing('one')"]);
    app.update(json!({}));
    fs::rename(app.workspace.path("state"), app.workspace.path("moved")).unwrap();
    symlink("moved", app.workspace.path("state")).unwrap();
    app.body["backend"] = "file://~/moved/".into();
    app.body["env"] = json!({"HOME": "${{ self.workspace }}"});
    app.update(json!({}));

    let other = json!({"dir": "../../code/app", "stack": "prod", "backend": "file://../../state"});
    app.workspace.write("library/other/module.yaml", json!({"components": {"other": {"pulumi": other}}}).to_string());
    app.workspace.blueprint("p", &["a: {type: app}", "b: {type: other}"]);
    let refused = app.workspace.run("update p --yes");
    assert_ne!(refused.code, Some(0));
    assert_has(&(refused.stdout + &refused.stderr), &["file://./moved is declared twice"]);
}

#[test]
fn packages_that_npm_has_hoisted_are_found() {
    // No language host for Node.js is at hand. This is how it looks for the SDK.
    let app = App::new(&[
        "import subprocess",
        "pulumi.export('found', subprocess.check_output(['node', '-p', 'require(\"@pulumi/pulumi\")'], text=True))",
    ]);
    app.workspace.write("node_modules/@pulumi/pulumi/index.js", "module.exports = 'hoisted'");
    app.update(json!({}));
    assert_eq!(app.exports()["found"], "hoisted\n");
}
