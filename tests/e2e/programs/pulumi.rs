//! A Python program on the real `pulumi`.

use std::{fs, path::Path, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::commands::commit_all;
use crate::support::{Process, Ran, Workspace, assert_has, each, files, wait_until};

const TOKEN: &str = "Tk41 \"never\" on disk\n";
const TELLTALE: &str = "Tk41";

/// `tests/workspaces/pulumi`, whose project is `p`.
struct Notes(Workspace);

impl Notes {
    fn new(instances: Value) -> Notes {
        let notes = Notes(workspace());
        notes.set(instances.clone());
        instances.as_object().unwrap().keys().for_each(|id| notes.set_token(id, TOKEN));
        notes
    }

    fn set(&self, mut instances: Value) {
        instances.as_object_mut().unwrap().values_mut().for_each(|instance| instance["type"] = "notes.stack".into());
        self.0.write("projects/p.yaml", json!({"version": 1, "instances": instances}).to_string());
    }

    /// The command takes one line feed off the end.
    fn set_token(&self, id: &str, token: &str) {
        self.0.run_with_input(&format!("secret set p {id} token"), &format!("{token}\n")).ok();
    }

    #[track_caller]
    fn run(&self, line: &str) -> Ran {
        let ran = self.0.run(line);
        assert!(!ran.stdout.contains(TELLTALE) && !ran.stderr.contains(TELLTALE), "{ran:?}");
        ran
    }

    /// All that a command printed before it failed.
    #[track_caller]
    fn failure(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_ne!(ran.code, Some(0), "{ran:?}");
        ran.stdout + &ran.stderr
    }

    #[track_caller]
    fn foreseen_failure(&self) -> String {
        let plan = self.run("plan p").exits(1).stdout;
        plan.split_once("would fail: ").expect(&plan).1.to_owned()
    }

    fn report(&self, id: &str) -> Value {
        self.0.run(&format!("outputs p {id} --show-secrets --json")).ok().json()["report"].take()
    }

    fn assert_no_file_has_the_token(&self) {
        for (path, content) in files(&self.0.path("..")) {
            assert!(!String::from_utf8_lossy(&content).contains(TELLTALE), "the token is in {}", path.display());
        }
    }

    fn by_hand(&self, args: &[&str], input: &str) -> Process {
        by_hand(&self.0, "code/notes", args, input)
    }
}

fn variables(workspace: &Workspace) -> [(&'static str, String); 5] {
    let path = |name| workspace.path(name).display().to_string();
    [
        ("PULUMI_HOME", path("pulumi-home")),
        ("TMPDIR", path("tmp")),
        ("PULUMI_CONFIG_PASSPHRASE", "the stack's own".to_owned()),
        ("PULUMI_SKIP_UPDATE_CHECK", "true".to_owned()),
        ("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true".to_owned()),
    ]
}

pub(super) fn workspace() -> Workspace {
    let workspace = Workspace::copy_of("tests/workspaces/pulumi");
    workspace.write("tmp/.keep", "");
    variables(&workspace).iter().fold(workspace, |workspace, (name, value)| workspace.with_env(name, value))
}

/// The tool itself, in a program's folder and on the backend `state`.
pub(super) fn by_hand(workspace: &Workspace, dir: &str, args: &[&str], input: &str) -> Process {
    let mut command = Command::new("pulumi");
    command.args(args).arg("--non-interactive").current_dir(workspace.path(dir));
    command.env("PULUMI_BACKEND_URL", format!("file://{}", workspace.path("state").display()));
    command.envs(variables(workspace));
    Process::start(command, input)
}

/// The resources of a plan's one step.
pub(super) fn resources(plan: &Value) -> Vec<String> {
    let resources = plan["steps"][0]["resources"].as_array().unwrap().iter();
    let mut list: Vec<_> =
        resources.map(|it| format!("{} {}", it["action"].as_str().unwrap(), it["name"].as_str().unwrap())).collect();
    list.sort();
    list
}

#[test]
fn structured_and_secret_config_goes_in_and_a_moved_instance_keeps_its_stack() {
    let body = json!({"list": [1.5, true, "007"], "secure": "no"});
    let notes = Notes::new(json!({"a": {"args": {"notes": {"one": body, "two": "x"}, "region": "north"}}}));
    assert_has(&notes.run("update p --yes").ok().stdout, &["one", "two"]);
    assert_eq!(serde_json::from_str::<Value>(&notes.0.read("out/one")).unwrap(), body);
    let report = notes.report("a");
    assert_eq!(
        [&report["token"], &report["region"], &report["ids"]],
        [&json!(TOKEN), &json!("north"), &json!(["one", "two"])]
    );
    let shown = notes.run("outputs p a --json").ok().json();
    assert_eq!([&shown["report"]["token"], &shown["report"]["region"]], [&json!({"$secret": true}), &json!("north")]);

    notes.set_token("a", "Tk41 second");
    notes.set(json!({"b": {"movedFrom": "a", "args": {"notes": {"one": body, "three": "x"}}}}));
    let plan = notes.run("plan p --json").ok().json();
    let step = plan["steps"].as_array().unwrap().last().unwrap();
    assert_eq!(resources(&json!({"steps": [step]})), ["create three", "destroy two", "update one"]);
    let one = step["resources"].as_array().unwrap().iter().find(|it| it["name"] == "one").unwrap();
    assert_eq!(one["changes"], json!([{"path": "token", "before": {"$secret": true}, "after": {"$secret": true}}]));
    notes.run("update p --yes").ok();
    let moved = notes.report("b");
    assert_eq!(
        [&moved["stack"], &moved["region"], &moved["token"]],
        [&report["stack"], &json!("none"), &json!("Tk41 second")]
    );
    assert!(notes.0.exists("out/three") && !notes.0.exists("out/two"));
    notes.assert_no_file_has_the_token();
    assert!(!notes.0.exists("pulumi-home/credentials.json"));

    notes.run("destroy p --all --yes").ok();
    assert_eq!(fs::read_dir(notes.0.path("out")).unwrap().count(), 0);
}

#[test]
fn a_program_that_writes_a_file_runs_in_a_git_repository() {
    let notes = Notes::new(json!({"a": {}}));
    let main = notes.0.read("code/notes/__main__.py");
    notes.0.write("code/notes/__main__.py", format!("{main}\nopen('written', 'w').close()\n"));
    commit_all(&notes.0);
    notes.run("update p --yes").ok();
    notes.run("destroy p a --yes").ok();
}

#[test]
fn instances_of_one_program_run_at_once_and_leave_its_folder_untouched() {
    let instance = |folder: &str| json!({"args": {"folder": folder, "notes": {"one": folder}}});
    let notes = Notes::new(json!({"a": instance("left"), "b": instance("right")}));
    let sources = files(&notes.0.path("code"));
    ["left/hold", "right/hold"].iter().for_each(|hold| notes.0.write(hold, ""));
    let mut update = notes.0.start("update p --yes");
    wait_until("both creates", || notes.0.exists("left/one") && notes.0.exists("right/one"));
    ["left/hold", "right/hold"].iter().for_each(|hold| notes.0.remove(hold));
    update.wait().ok();
    assert_ne!(notes.report("a")["stack"], notes.report("b")["stack"]);
    assert_eq!(files(&notes.0.path("code")), sources);

    let without_tool = notes.0.with_env("WIREBAY_PULUMI_BIN", "no-such-pulumi");
    assert_eq!(
        each(&without_tool.run("update p --yes --json").ok().json()["units"], "outcome"),
        ["a unchanged", "b unchanged"]
    );
}

#[test]
fn nothing_is_deleted_that_is_protected_or_that_the_plan_did_not_show() {
    let notes = Notes::new(json!({"a": {"args": {"notes": {"one": 1}}}}));
    notes.run("update p --yes").ok();
    notes.set(json!({"a": {"protect": true, "args": {"folder": "other", "notes": {"one": 1}}}}));
    assert_has(&notes.failure("update p --yes"), &["one", "protected"]);
    notes.set(json!({"a": {}}));
    assert_has(&notes.failure("update p --yes --no-delete"), &["one", "noDelete"]);

    notes.set(json!({"a": {"args": {"notes": {"one": 1}, "region": "south"}}}));
    for surprise in ["delete", "replace"] {
        notes.0.write("out/surprise", surprise);
        assert_has(&notes.failure("update p --yes"), &["about to delete or replace one"]);
    }
    assert!(notes.0.exists("out/one") && !notes.0.exists("out/one.moved") && !notes.0.exists("other"));
    assert!(!notes.run("status p --json").stdout.contains("interrupted"));
}

#[test]
fn a_stack_deployed_by_hand_is_taken_over_and_only_our_own_lock_is_cleared() {
    let instance =
        |notes: Value| json!({"a": {"args": {"stack": "prod", "backend": "file://../../state", "notes": notes}}});
    let notes = Notes::new(instance(json!({"one": "x"})));
    notes.0.write("state/.keep", "");
    assert_has(&notes.foreseen_failure(), &["no stack prod", "pulumi stack init prod"]);
    notes.by_hand(&["stack", "init", "prod"], "").wait().ok();
    let folder = notes.0.path("").canonicalize().unwrap().join("out");
    let config =
        format!("config:\n  cloud:region: west\n  notes:folder: {}\n  notes:notes: {{one: x}}\n", folder.display());
    notes.0.write("code/notes/Pulumi.prod.yaml", notes.0.read("code/notes/Pulumi.prod.yaml") + &config);
    notes.by_hand(&["config", "set", "--secret", "login"], &json!({"tokens": [TOKEN]}).to_string()).wait().ok();
    notes.by_hand(&["up", "--yes", "--skip-preview"], "").wait().ok();
    let sources = files(&notes.0.path("code"));

    assert_eq!(resources(&notes.run("plan p --json").ok().json()), [""; 0]);
    notes.set(instance(json!({"one": "x", "two": "x"})));
    notes.0.write("out/hold", "");
    let mut update = notes.0.start("update p --yes --adopt");
    wait_until("the create", || notes.0.exists("out/two"));
    update.signal(Signal::KILL);
    update.wait();
    wait_until("the tool's processes to be gone", || notes.0.processes().is_empty());
    notes.0.remove("out/hold");

    // Pulumi writes this file in place, so a kill may leave it so.
    notes.0.write("state/.pulumi/stacks/notes/prod.json.attrs", "");
    assert_has(&notes.foreseen_failure(), &["`.attrs`", "delete it"]);
    notes.0.remove("state/.pulumi/stacks/notes/prod.json.attrs");

    let (lock, content) =
        files(&notes.0.path("state/.pulumi/locks")).into_iter().find(|(path, _)| is_json(path)).unwrap();
    let mut theirs: Value = serde_json::from_slice(&content).unwrap();
    (theirs["username"], theirs["hostname"]) = ("ada".into(), "laptop".into());
    let their_lock = lock.with_file_name("theirs.json");
    fs::write(&their_lock, theirs.to_string()).unwrap();
    assert_has(&notes.failure("update p --yes"), &["locked by", "ada@laptop"]);
    fs::remove_file(their_lock).unwrap();

    assert_has(&notes.run("update p --yes").ok().stdout, &["two", "may exist"]);
    assert!(!lock.exists() && !notes.0.read("state/.pulumi/stacks/notes/prod.json").contains("pending_operations"));
    let report = notes.report("a");
    assert_eq!([&report["token"], &report["region"], &report["stack"]], [TOKEN, "west", "prod"]);
    notes.run("refresh p").ok();

    notes.set(instance(json!({"one": "x", "two": "y"})));
    notes.0.write("out/surprise", "delete");
    assert_has(&notes.failure("update p --yes"), &["its plan did not show"]);
    assert!(notes.0.exists("out/one") && notes.0.exists("out/two"));
    assert_eq!(files(&notes.0.path("code")), sources);
    notes.assert_no_file_has_the_token();

    let (stack, lost) = ("state/.pulumi/stacks/notes/prod.json", ["2 resources", "`wirebay forget`"]);
    let (saved, config) = (notes.0.read(stack), notes.0.read("code/notes/Pulumi.prod.yaml"));
    notes.by_hand(&["stack", "rm", "prod", "--force", "--yes"], "").wait().ok();
    assert_has(&notes.failure("refresh p"), &lost);
    notes.by_hand(&["stack", "init", "prod"], "").wait().ok();
    for line in ["refresh p", "update p --yes", "destroy p --all --yes"] {
        assert_has(&notes.failure(line), &lost);
    }
    notes.0.write(stack, &saved);
    notes.0.write("code/notes/Pulumi.prod.yaml", config);
    notes.by_hand(&["destroy", "--yes", "--skip-preview"], "").wait().ok();
    notes.run("refresh p").ok();

    notes.0.write(stack, saved);
    ["out/one", "out/two"].iter().for_each(|note| notes.0.write(note, "\"x\""));
    notes.run("destroy p --all --yes").ok();
    assert!(!notes.0.exists("out/one") && notes.0.exists("state/.pulumi/stacks/notes/prod.json"));
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "json")
}

#[test]
fn what_is_missing_is_named_with_what_to_install() {
    let notes = Notes::new(json!({"a": {}}));
    let program = notes.0.read("code/notes/__main__.py");
    notes.0.write("code/notes/__main__.py", "import pulumi\npulumi.CustomResource('absent:index:Thing', 'thing')\n");
    assert_has(&notes.foreseen_failure(), &["`pulumi plugin install resource absent`"]);
    notes.0.write("code/notes/__main__.py", format!("import pulumi_absent\n{program}"));
    assert_has(&notes.foreseen_failure(), &["`pulumi_absent`", "pulumi install"]);

    let bare = notes.0.path("bare");
    assert!(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&bare).status().unwrap().success());
    let notes = Notes(notes.0.with_env("PULUMI_PYTHON_CMD", bare.join("bin/python").to_str().unwrap()));
    assert_has(&notes.foreseen_failure(), &["install `pip` and the Pulumi SDK"]);
    notes.0.write("code/notes/Pulumi.yaml", "name: notes\nruntime: cobol\n");
    assert_has(&notes.foreseen_failure(), &["install `pulumi-language-cobol`"]);
    let notes = Notes(notes.0.with_env("WIREBAY_PULUMI_BIN", "no-such-pulumi"));
    assert_has(&notes.foreseen_failure(), &["no-such-pulumi", "install Pulumi"]);
}

#[test]
fn a_failure_names_its_resource_and_its_cause_and_keeps_what_was_made() {
    let notes = Notes::new(json!({"a": {"args": {"notes": {"good": "x", "bad": "fail"}}}}));
    assert_has(&notes.failure("update p --yes"), &["`pulumi up` failed: bad: ", "the note was refused"]);
    notes.assert_no_file_has_the_token();
    notes.0.write("code/notes/__main__.py", "raise KeyError('no such shelf')\n");
    assert_has(
        &notes.foreseen_failure(),
        &["`pulumi preview` failed: code/notes/__main__.py:1: ", "KeyError: 'no such shelf'"],
    );
    notes.run("destroy p --all --yes").ok();
    assert!(!notes.0.exists("out/good"));
}
