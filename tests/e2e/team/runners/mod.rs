//! Remote runners: a real `wirebay runner` in a folder of its own, behind a connection that the test cuts.

mod actions;
mod moving;
mod projects;
pub(crate) mod proxy;
mod snapshots;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use proxy::Proxy;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    servers::Postgres,
    support::{Process, Server, Workspace, assert_has, files, wait_until},
};

/// A server, and the runner `edge`.
struct Site {
    runner: Process,
    server: Server,
    proxy: Proxy,
    here: Workspace,
    there: Workspace,
}

pub(crate) fn start_runner(there: &Workspace) -> Process {
    let mut runner = there.start("runner");
    runner.wait_to_print("as the runner edge");
    runner
}

impl Site {
    fn new(here: Workspace, there: Workspace, instances: &[&str]) -> Site {
        here.blueprint("p", instances);
        let server = here.serve();
        let token = server.post("/tokens", json!({"name": "edge", "runner": "edge"})).json(201);
        let proxy = Proxy::to(server.address());
        let there =
            there.with_env("WIREBAY_URL", &proxy.url).with_env("WIREBAY_TOKEN", token["secret"].as_str().unwrap());
        Site { runner: start_runner(&there), server, proxy, here, there }
    }

    fn lab(instances: &[&str]) -> Site {
        Site::new(Workspace::lab(), Workspace::empty(), instances)
    }

    fn update(&self, key: &str) -> String {
        self.server.launch("p", json!({"type": "update", "instanceIds": [key]}))
    }

    fn state(&self, key: &str) -> Value {
        self.server.state("p")["instances"][key].take()
    }

    fn wait_to_say(&self, key: &str, field: &str, text: &str) {
        wait_until(text, || self.state(key)[field].as_str().is_some_and(|said| said.contains(text)));
    }

    /// Starts an update, and cuts the connection while its create is under way.
    fn cut_in_mid_write(&self, key: &str) -> String {
        self.there.write(&format!("faults/hold-{key}"), "");
        let id = self.update(key);
        wait_until("the write to begin", || self.there.exists(&format!("world/{key}")));
        self.proxy.cut();
        self.wait_to_say(key, "message", "waiting for the runner `edge`");
        id
    }

    fn block(&self, key: &str) {
        let id = self.cut_in_mid_write(key);
        for _ in 0..2 {
            self.server.post(&format!("/projects/p/operations/{id}/cancel"), json!({}));
        }
        self.server.finished("p", &id);
        self.wait_to_say(key, "error", "is blocked: the runner `edge`");
    }
}

#[test]
fn a_named_unit_runs_on_its_runner_with_its_own_secrets_alone() {
    let here = Workspace::lab().with_env("OURS", "secret-of-here").with_env("THEIRS", "secret-of-there");
    let module = "version: 1\ncomponents:\n  own.login:\n    secrets: {word: {}}\n    resources:\n      it:\n        \
                  type: command.local\n        with: {env: {W: '${{ secrets.word }}'}, create: 'printf %s \"$W\" | wc -c > length'}\n";
    here.write("library/own/module.yaml", module);
    let local = [
        "a: {type: lab.step}",
        "ours: {type: own.login, secretsFrom: {word: {env: OURS}}}",
        "theirs: {type: own.login, runner: edge, secretsFrom: {word: {env: THEIRS}}}",
    ];
    let fan = "f: {type: lab.fan, runner: edge, args: {names: [x]}, inputs: {after: a.token}}";
    let mut site = Site::new(here, Workspace::empty(), &[&local[..], &[fan]].concat());
    site.here.run("update p --yes").ok();
    assert_eq!(site.here.trace(), ["create a"]);
    assert_eq!(site.there.trace(), ["create f.blade.x", "create f.hub"]);
    assert_eq!(site.there.read("length").trim(), "15");
    let sent = site.proxy.sent_by_server();
    let was_sent = |secret| sent.contains(secret) || sent.contains(&STANDARD_NO_PAD.encode(format!("\"{secret}\"")));
    assert_eq!((was_sent("secret-of-there"), was_sent("secret-of-here")), (true, false));
    let on_disk = files(&site.there.path(".."));
    assert!(!on_disk.values().any(|bytes| String::from_utf8_lossy(bytes).contains("secret-of")));
    assert_has(&site.here.run("runners").ok().stdout, &["edge", "connected"]);

    site.here.blueprint("p", &local);
    site.here.run("destroy p f --yes").ok();
    assert_eq!(site.there.trace()[2..], ["delete f.hub", "delete f.blade.x"]);

    site.server.patch("/projects/p/instances/a", json!({"runner": "edge"})).json(200);
    assert_has(&site.here.read("projects/p.yaml"), &["lab.step, runner: edge"]);
    assert_eq!(site.state("a")["outdated"][0]["message"], "its runner changed from none to edge");
    site.here.run("update p a --yes").ok();
    assert_eq!(site.there.trace()[4..], ["create a"]);

    site.server.delete("/tokens/edge");
    site.runner.wait_to_print("not connected");
    assert_eq!(site.server.get("/runners").json(200)[0]["connected"], false);
    site.here.blueprint("p", &["c: {type: lab.step, runner: edge}", "b: {type: lab.step}"]);
    let units = site.server.operate("p", json!({"type": "update"}))["units"].take();
    assert_has(units["c"]["error"].as_str().unwrap(), &["the runner `edge` is not connected"]);
    assert_eq!(units["b"]["outcome"], "changed");
    site.runner.signal(Signal::TERM);
    site.runner.wait().ok();
}

#[test]
fn a_cut_loses_and_doubles_nothing_and_no_write_starts_unacknowledged() {
    let site = Site::lab(&["a: {type: lab.step, runner: edge}", "b: {type: lab.step, runner: edge}"]);
    let id = site.cut_in_mid_write("a");
    site.there.remove("faults/hold-a");
    wait_until("the write to end", || site.there.processes().len() <= 1);
    site.proxy.mend();
    assert_eq!(site.server.finished("p", &id)["units"]["a"]["outcome"], "changed");

    wait_until("the runner to be back", || site.server.get("/runners").json(200)[0]["connected"] == true);
    site.proxy.cut_at("Synced");
    let id = site.update("b");
    site.wait_to_say("b", "message", "waiting for the runner");
    assert_eq!(site.there.trace(), ["create a"]);
    site.proxy.mend();
    assert_eq!(site.server.finished("p", &id)["units"]["b"]["outcome"], "changed");
    assert_eq!(site.there.trace(), ["create a", "create b"]);
}

#[test]
fn an_open_write_blocks_its_unit_until_the_runner_reports_or_restarts_or_is_released() {
    let unit = |key| format!("{key}: {{type: lab.step, runner: edge}}");
    let mut site = Site::lab(&[&unit("a"), &unit("b"), &unit("c")]);
    site.block("a");
    let address = site.server.address().to_owned();
    site.server.process.signal(Signal::KILL);
    site.server.process.wait();
    site.server = Server::start(&site.here, &address);
    for command in ["update p a --yes", "destroy p a --yes", "forget p a --yes"] {
        assert_has(&site.here.run(command).exits(2).stderr, &["a is blocked", "wirebay release"]);
    }
    site.there.remove("faults/hold-a");
    site.proxy.mend();
    wait_until("the late report", || site.state("a")["status"] == "created");
    assert_eq!(site.server.get("/projects/p/instances/a/outputs").json(200)["token"], "a:");

    site.block("b");
    site.here.run("release p b --yes").ok();
    site.there.remove("faults/hold-b");
    let forgotten = site.proxy.sent_by_server().matches("Forget").count();
    site.proxy.mend();
    wait_until("the report to be discarded", || site.proxy.sent_by_server().matches("Forget").count() > forgotten);
    assert_eq!(site.server.get("/projects/p/instances/b/resources").json(200)[0]["inDoubt"], true);
    site.here.run("update p b --yes").ok();

    site.block("c");
    site.runner.signal(Signal::KILL);
    site.runner.wait();
    site.there.remove("faults/hold-c");
    site.proxy.mend();
    let settles = |site: &Site| site.proxy.sent_by_server().matches("Settle").count();
    let (asked, mut standby) = (settles(&site), site.there.command("runner"));
    standby.env("WIREBAY_STATE_PATH", ".elsewhere");
    let mut standby = Process::start(standby, "");
    wait_until("a standby to be asked about the job", || settles(&site) > asked);
    standby.signal(Signal::TERM);
    standby.wait().ok();
    assert_has(&site.here.run("update p c --yes").exits(2).stderr, &["c is blocked"]);
    site.runner = start_runner(&site.there);
    site.wait_to_say("c", "error", "went out of touch");
    site.here.run("update p c --yes").ok();
    assert_eq!(site.there.trace().iter().filter(|line| line.starts_with("create")).count(), 3);
}

#[test]
fn a_composite_is_blocked_where_its_child_is() {
    let site = Site::lab(&["fan: {type: lab.fan, runner: edge, args: {names: []}}"]);
    site.block("fan.hub");
    assert_eq!(["fan", "fan.hub"].map(|key| site.state(key)["blockedBy"].take()), ["edge", "edge"]);
    site.here.run("release p fan.hub --yes").ok();
    assert!(site.state("fan")["blockedBy"].is_null());
    site.there.remove("faults/hold-fan.hub");
}

#[test]
fn a_programs_and_a_plugins_unit_run_there_with_the_servers_pins() {
    let here = Workspace::empty().with_plugins();
    here.write(
        "library/m/bare/main.tf",
        "resource \"terraform_data\" \"one\" {}\noutput \"at\" { value = \"there\" }\n",
    );
    here.write("library/m/module.yaml", "version: 1\ncomponents:\n  m.bare:\n    tofu: {dir: bare}\n");
    here.run("plugin add hashicorp/local").ok();
    let file = "file: {type: local.local_file, runner: edge, args: {filename: note.txt, content: hello}}";
    let here = here.with_env("WIREBAY_TOFU_BIN", "/nonexistent");
    let site = Site::new(here, Workspace::empty().with_plugins(), &[file, "module: {type: m.bare, runner: edge}"]);
    site.here.run("update p --yes").ok();
    assert_eq!(site.there.read("note.txt"), "hello");
    assert!(!site.here.exists("note.txt") && !site.there.exists("wirebay.lock"));
    assert_eq!(site.state("module")["resources"], 1);
}

#[test]
fn a_runner_that_dials_one_server_serves_another_and_hands_over_its_results_when_that_dies() {
    let here = Workspace::lab()
        .with_env("WIREBAY_STATE_TYPE", "postgres")
        .with_env("WIREBAY_DATABASE_URL", &Postgres::shared().database())
        .with_env("WIREBAY_STATE_LEASE", "5s")
        .with_env("WIREBAY_TOKEN", "a-token-that-both-servers-have-0123456789");
    let site = Site::new(
        here,
        Workspace::empty(),
        &["a: {type: lab.step, runner: edge}", "b: {type: lab.step, runner: edge}"],
    );
    let mut serve = site.here.command("serve --listen 127.0.0.1:0");
    serve.env("WIREBAY_STATE_PATH", ".far");
    let mut far = Server::around(&site.here, Process::start(serve, ""));
    let address: Value = serde_json::from_str(&site.here.read(".far/server.json")).unwrap();
    far.url = address["url"].as_str().unwrap().to_owned();
    wait_until("the runner to reach it", || far.get("/runners").json(200)[0]["connected"] == true);
    let begin = |key: &str| {
        site.there.write(&format!("faults/hold-{key}"), "");
        let id = far.launch("p", json!({"type": "update", "instanceIds": [key]}));
        wait_until("the write to begin", || site.there.exists(&format!("world/{key}")));
        id
    };

    let id = begin("a");
    site.proxy.cut();
    wait_until("the cut to be passed on", || far.get("/runners").json(200)[0]["connected"] == false);
    site.there.remove("faults/hold-a");
    site.proxy.mend();
    assert_eq!(far.finished("p", &id)["units"]["a"]["outcome"], "changed");

    begin("b");
    far.process.signal(Signal::KILL);
    site.there.remove("faults/hold-b");
    wait_until("the late report", || site.state("b")["status"] == "created");
    assert_eq!(site.server.post("/projects/p/plans", json!({"type": "update"})).json(200)["steps"], json!([]));
    assert_eq!(site.there.trace(), ["create a", "create b"]);
}

#[test]
fn a_runner_that_is_away_holds_up_no_other_unit() {
    let here = Workspace::lab().with_env("WIREBAY_RUNNER_PARALLELISM", "1");
    here.blueprint("q", &["b: {type: lab.step}"]);
    let site = Site::new(here, Workspace::empty(), &["a: {type: lab.step, runner: edge}"]);
    site.cut_in_mid_write("a");
    assert_eq!(site.server.operate("q", json!({"type": "update"}))["units"]["b"]["outcome"], "changed");
    site.there.remove("faults/hold-a");
}

#[test]
fn a_program_on_a_runner_is_refused_a_state_that_another_project_holds() {
    let (here, there) = (Workspace::empty(), Workspace::empty());
    let body = json!({"dir": "code", "state": "own", "backend": {"path": there.path("own.tfstate")}});
    here.write("library/m/module.yaml", format!("version: 1\ncomponents:\n  m.own:\n    tofu: {body}\n"));
    here.write(
        "library/m/code/main.tf",
        "terraform {\n  backend \"local\" {}\n}\nresource \"terraform_data\" \"it\" {}\n",
    );
    here.blueprint("q", &["b: {type: m.own, runner: edge}"]);
    let site = Site::new(here, there, &["a: {type: m.own, runner: edge}"]);
    assert_eq!(site.server.finished("p", &site.update("a"))["status"], "succeeded");
    let refused = site.server.post("/projects/q/plans", json!({"type": "update"}));
    assert_has(&refused.text, &["own.tfstate belongs to a of the project p"]);
}
