//! Random values go through args to a real module, a real Pulumi program and a real playbook, and come back equal.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Value, json};

use crate::support::Workspace;

const VALUES: usize = 150;

const TEXTS: [&str; 30] = [
    "",
    " ",
    "no",
    "False",
    "on",
    "null",
    "~",
    "0644",
    "1e3",
    "1_000",
    "0x10",
    "12:30",
    "2027-01-02",
    "${x}",
    "%{ if }",
    "{{ 6*7 }}",
    "{% raw %}",
    "[1, 2]",
    "{\"a\": 1}",
    "'",
    "\"",
    "\\n",
    "\n",
    "\t",
    "ü",
    "😀",
    "# x",
    "a: b",
    "secure",
    "a.b",
];

fn text(random: &mut StdRng) -> String {
    (0..random.gen_range(1..=2)).map(|_| *TEXTS.choose(random).unwrap()).collect()
}

fn value(random: &mut StdRng, depth: u32) -> Value {
    let number = |text: String| Value::Number(text.parse().unwrap());
    match random.gen_range(0..if depth == 0 { 7 } else { 10 }) {
        0 => Value::Null,
        1 => random.gen_bool(0.5).into(),
        2 => random.gen_range(-1000..1000).into(),
        3 => number(format!("{}{}", random.gen_range(1..=u64::MAX), "7".repeat(random.gen_range(0..40)))),
        4 => number(format!("{}.25", random.gen_range(-1000..1000))),
        5 | 6 => text(random).into(),
        7 => (0..random.gen_range(0..4)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.gen_range(0..4)).map(|_| (text(random), value(random, depth - 1))).collect(),
    }
}

/// `instance` has the values where it says `VALUES`. `read` gives the JSON that its tool has made of them.
#[track_caller]
fn assert_round_trip(workspace: &Workspace, instance: &str, read: impl Fn() -> String) {
    let seed = std::env::var("ROUND_TRIP_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    let given: Vec<_> = (0..VALUES).map(|_| value(&mut random, 3)).collect();
    workspace.blueprint("p", &[&instance.replace("VALUES", &json!(given).to_string())]);
    workspace.run("update p --yes").ok();
    let got: Vec<Value> = serde_json::from_str(&read()).unwrap();
    assert_eq!(got.len(), given.len());
    got.iter().zip(&given).for_each(|(got, given)| assert_eq!(got, given, "seed {seed}"));
}

fn echo(workspace: &Workspace) -> Value {
    workspace.run("outputs p a --json").ok().json()["echo"].take()
}

#[test]
fn through_a_module() {
    let workspace = Workspace::empty();
    workspace.write("code/echo/main.tf", "variable \"given\" {}\noutput \"echo\" { value = var.given }");
    workspace.run("wrap code/echo").ok();
    assert_round_trip(&workspace, "a: {type: echo, args: {given: VALUES}}", || echo(&workspace).to_string());
}

#[test]
fn through_a_pulumi_program() {
    let workspace = Workspace::empty();
    let home = workspace.path("pulumi-home").display().to_string();
    let workspace = workspace.with_env("PULUMI_HOME", &home);
    // Pulumi carries an export's numbers as floats.
    let program = "import json, pulumi\npulumi.export('echo', json.dumps(pulumi.Config().require_object('given')))";
    workspace.write("code/echo/__main__.py", program);
    workspace.write("code/echo/Pulumi.yaml", "name: echo\nruntime: python\n");
    workspace.run("wrap code/echo").ok();
    assert_round_trip(&workspace, "a: {type: echo, args: {given: VALUES}}", || {
        echo(&workspace).as_str().unwrap().to_owned()
    });
}

/// Its one task runs on this machine, and writes the variable `given` to `echo.json`.
fn with_playbook() -> (Workspace, &'static str) {
    let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
    let server =
        json!({"name": "web", "address": "127.0.0.1", "port": 1, "user": "nobody", "machine": "m", "hostKey": key});
    let workspace = Workspace::empty();
    let home = workspace.path("../ansible").display().to_string();
    let workspace = workspace.with_env("ANSIBLE_HOME", &home).with_env("SSH_AUTH_SOCK", &home);
    let outputs = json!({"server": {"entity": "server", "value": server}});
    workspace.write("library/idle/module.yaml", json!({"components": {"idle": {"outputs": outputs}}}).to_string());
    let task = json!({"copy": {"content": "{{ given | to_json }}", "dest": workspace.path("echo.json")}});
    let vars = json!({
        "ansible_connection": "local",
        "ansible_python_interpreter": "{{ ansible_playbook_python }}",
        "ansible_remote_tmp": home,
    });
    workspace
        .write("site.yml", json!([{"hosts": "all", "gather_facts": false, "vars": vars, "tasks": [task]}]).to_string());
    let instance = "a: {type: ansible.playbook, args: {playbook: site.yml, vars: {given: VALUES}}, \
                    inputs: {servers: web.server}}\n  web: {type: idle}";
    (workspace, instance)
}

#[test]
fn through_a_playbook() {
    let (workspace, instance) = with_playbook();
    assert_round_trip(&workspace, instance, || workspace.read("echo.json"));
}

#[test]
fn a_playbook_gets_booleans_as_ansible_spells_them_also_after_an_edit_beside_them() {
    let (workspace, instance) = with_playbook();
    workspace.blueprint("p", &[&instance.replace("VALUES", "[false, False, no, OFF, yes, 'no', \"False\", n]")]);
    workspace.run("update p --yes").ok();
    let wanted = r#"[false, false, false, false, true, "no", "False", "n"]"#;
    assert_eq!(workspace.read("echo.json"), wanted);

    let server = workspace.serve();
    let edit = json!({"position": {"x": 1, "y": 2}, "args": {"vars": {"more": "no"}}});
    server.patch("/projects/p/instances/a", edit).json(200);
    workspace.remove("echo.json");
    server.finished("p", &server.launch("p", json!({"type": "update"})));
    assert_eq!(workspace.read("echo.json"), wanted);
}
