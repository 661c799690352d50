//! Two servers on one database.

use std::{sync::Barrier, thread};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    servers::Postgres,
    support::{Lab, Process, Ran, Server, Watcher, assert_has, each, wait_for, wait_until},
};

const TOKEN: &str = "a-token-that-both-servers-have-0123456789";
/// For a test that waits for a lease to run out.
const SHORT: &str = "3s";
/// For one that must never do so.
const LONG: &str = "10m";

const TALKER: &str = r#"
version: 1
components:
  talker:
    resources:
      id: {type: random.id, with: {bytes: 1}}
      talk:
        type: command.local
        dependsOn: [id]
        with: {create: 'printf "before\0after\n" >&2; while [ -e faults/hold-talk ]; do sleep 0.05; done'}
"#;

/// The servers share the workspace's files, and the world that its units make.
struct Team {
    lab: Lab,
    url: String,
}

impl Team {
    fn new(graph: &str, database: &Postgres) -> Team {
        Team { lab: Lab::new(graph), url: database.database() }
    }

    fn start(&self, line: &str, folder: &str, lease: &str) -> Process {
        let mut command = self.lab.command(line);
        command.envs([("WIREBAY_STATE_TYPE", "postgres"), ("WIREBAY_DATABASE_URL", &self.url)]);
        command.envs([("WIREBAY_STATE_PATH", folder), ("WIREBAY_STATE_LEASE", lease), ("WIREBAY_TOKEN", TOKEN)]);
        Process::start(command, "")
    }

    /// A command that does the work itself.
    fn run(&self, line: &str) -> Ran {
        self.start(line, ".alone", LONG).wait()
    }

    /// `lease` is the first one's.
    fn servers(&self, lease: &str) -> [Server; 2] {
        let start = |folder, lease| self.start("serve --listen 127.0.0.1:0", folder, lease);
        let (one, other) = (start(".wirebay", lease), start(".other", LONG));
        let (one, mut other) = (Server::around(&self.lab, one), Server::around(&self.lab, other));
        let address: Value = serde_json::from_str(&self.lab.read(".other/server.json")).unwrap();
        other.url = address["url"].as_str().unwrap().to_owned();
        [one, other]
    }

    /// Launches an update, and waits until `key` has made its object and hangs.
    fn hang_at(&self, key: &str, server: &Server) -> String {
        self.lab.fault(&format!("hold-{key}"));
        let id = server.launch("p", update());
        wait_until("the write to be under way", || self.lab.exists(&format!("world/{key}")));
        id
    }

    #[track_caller]
    fn assert_each_made_once(&self, servers: &[&Server]) {
        // An object that is found after a write in doubt is brought in line with an update.
        let writes: Vec<_> = self.lab.trace().into_iter().filter(|write| write != "update b").collect();
        assert_eq!(writes, ["create a", "create b", "create c"]);
        for server in servers {
            assert_eq!(each(&server.state("p")["instances"], "status"), ["a created", "b created", "c created"]);
            assert_eq!(server.post("/projects/p/plans", update()).json(200)["steps"], json!([]));
        }
    }
}

fn update() -> Value {
    json!({"type": "update", "instanceIds": []})
}

fn history(server: &Server) -> Vec<String> {
    let page = server.get("/projects/p/operations").json(200);
    page["operations"].as_array().unwrap().iter().map(|it| it["status"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn of_two_launches_at_once_one_is_refused_and_the_next_can_start_as_soon_as_it_ends() {
    let mut team = Team::new("", Postgres::shared());
    let servers = team.servers(LONG);
    for key in ["a", "b", "c"] {
        team.lab.set(key, json!({}));
        team.lab.fault(&format!("hold-{key}"));
        let barrier = Barrier::new(2);
        let launch = |server: &Server| {
            barrier.wait();
            server.post("/projects/p/operations", update())
        };
        let mut replies = thread::scope(|scope| {
            servers
                .each_ref()
                .map(|it| (scope.spawn(move || launch(it)), it))
                .map(|(reply, it)| (reply.join().unwrap(), it))
        });
        replies.sort_by_key(|(reply, _)| reply.status);
        let [(accepted, winner), (refused, _)] = replies;
        refused.problem(409, "busy");
        team.lab.mend(&format!("hold-{key}"));
        assert_eq!(winner.finished("p", accepted.json(202)["id"].as_str().unwrap())["status"], "succeeded");
    }
    team.assert_each_made_once(&servers.each_ref());
}

#[test]
fn the_other_server_forwards_launches_and_its_watcher_misses_no_event() {
    let mut team = Team::new("slow, a, b, c", Postgres::shared());
    let [one, other] = team.servers(LONG);
    let mut watcher = other.watch("p");
    let of = |key: &str, options: Value| json!({"type": "update", "instanceIds": [key], "options": options});
    team.lab.fault("hold-slow");
    let slow = one.launch("p", of("slow", json!({})));
    wait_until("the write to be under way", || team.lab.exists("world/slow"));
    let quick = ["a", "b", "c"].map(|key| (key, other.launch("p", of(key, json!({})))));
    for (key, id) in &quick {
        assert_eq!(one.finished("p", id)["status"], "succeeded");
        watcher.until_ended(id);
        assert!(watcher.events("unit").any(|it| it["key"] == *key && it["operationId"] == *id));
        assert_eq!(watcher.statuses_of(key).last(), Some(&"created"));
    }
    assert_has(&other.post("/projects/p/operations", of("slow", json!({}))).problem(409, "busy"), &[&slow]);
    assert_has(&team.run("refresh p a").exits(2).stderr, &["busy"]);

    let [cancelled, queued] = [(); 2].map(|()| other.launch("p", of("slow", json!({"queue": true}))));
    assert_eq!(other.state("p")["operations"][2]["status"], "queued");
    other.post(&format!("/projects/p/operations/{cancelled}/cancel"), json!({})).json(200);
    assert_eq!(other.finished("p", &cancelled)["status"], "cancelled");
    team.lab.mend("hold-slow");
    assert_eq!(other.finished("p", &queued)["status"], "succeeded");
    watcher.until_ended(&queued);
    let statuses = watcher.events("operation").map(|it| &it["operation"]).filter(|it| it["id"] == queued);
    assert_eq!(Vec::from_iter(statuses.map(|it| &it["status"])), ["queued", "running", "succeeded"]);
    assert_eq!(team.lab.writes().len(), 4);
}

#[test]
fn a_watcher_on_one_sees_the_progress_and_the_log_of_the_others_operation_and_cancels_it() {
    let mut team = Team::new("", Postgres::shared());
    team.lab.write("library/talker/module.yaml", TALKER);
    team.lab.set("talk", json!({"type": "talker"}));
    team.lab.set("later", json!({"dependsOn": ["talk"]}));
    team.lab.fault("hold-talk");
    let [one, other] = team.servers(LONG);
    let mut watcher = other.watch("p");
    let id = one.launch("p", update());
    watcher.until("progress", |watcher| {
        let talk = &watcher.state["instances"]["talk"];
        talk["status"] == "updating" && talk["resources"] == 1 && talk["totalResources"] == 2
    });
    assert_eq!(watcher.state["instances"]["later"]["queued"], true);
    let logs = format!("/projects/p/operations/{id}/logs");
    wait_until("the line", || other.get(&logs).text.contains("after"));
    assert_eq!(other.get(&logs).json(200), one.get(&logs).json(200));

    other.post(&format!("/projects/p/operations/{id}/cancel"), json!({})).json(200);
    assert_eq!(other.state("p")["currentOperation"]["cancelling"], true);
    wait_until("the cancel to arrive", || one.state("p")["currentOperation"]["cancelling"] == true);
    team.lab.mend("hold-talk");
    let operation = watcher.until_ended(&id);
    assert_eq!(operation["status"], "cancelled");
    assert_eq!(each(&operation["units"], "outcome"), ["later cancelled", "talk changed"]);
    assert_eq!(watcher.statuses_of("talk"), ["not_created", "updating", "created"]);
    assert_eq!(watcher.state["instances"], one.state("p")["instances"]);

    // The whole of the next operation falls between two readings.
    other.process.signal(Signal::STOP);
    let quick = one.operate("p", update());
    other.process.signal(Signal::CONT);
    assert_eq!(watcher.until_ended(quick["id"].as_str().unwrap()), quick);
    assert_eq!(watcher.statuses_of("later"), ["not_created", "updating", "created"]);
}

#[test]
fn a_watcher_on_one_never_takes_the_others_writes_in_flight_for_interrupted_ones() {
    let keys: Vec<_> = (0..20).map(|n| format!("s{n}")).collect();
    let team = Team::new(&keys.join("->"), Postgres::shared());
    let [one, other] = team.servers(LONG);
    let mut watcher = other.watch("p");
    assert_eq!(watcher.until_ended(&one.launch("p", update()))["status"], "succeeded");
    for key in &keys {
        assert_eq!(watcher.statuses_of(key), ["not_created", "updating", "created"], "{key}");
    }
}

#[test]
fn the_operation_of_a_killed_server_reads_interrupted_and_the_other_finishes_the_job() {
    let team = Team::new("a -> b -> c", Postgres::shared());
    let [one, other] = team.servers(SHORT);
    let mut watcher = other.watch("p");
    let id = team.hang_at("b", &one);
    one.process.signal(Signal::KILL);
    assert_eq!(watcher.until_ended(&id)["status"], "interrupted");
    assert_eq!(each(&watcher.state["instances"], "status"), ["a created", "b error", "c not_created"]);

    team.lab.mend("hold-b");
    assert_eq!(other.operate("p", update())["status"], "succeeded");
    assert_eq!(history(&other), ["succeeded", "interrupted"]);
    team.assert_each_made_once(&[&other]);
}

#[test]
fn a_server_that_was_frozen_kills_what_it_ran_and_writes_nothing_more() {
    let team = Team::new("a -> b -> c", Postgres::shared());
    let [one, other] = team.servers(SHORT);
    let mut watcher = one.watch("p");
    let id = team.hang_at("b", &one);
    one.process.signal(Signal::STOP);
    assert_eq!(other.finished("p", &id)["status"], "interrupted");
    assert_eq!(other.operate("p", update())["status"], "succeeded");
    let revision = || Postgres::shared().sql_in(&team.url, "select revision from wirebay_states");
    let before = revision();
    assert!(!team.lab.processes().is_empty(), "the script of b still hangs");

    one.process.signal(Signal::CONT);
    let operation = watcher.until_ended(&id);
    assert_eq!(operation["status"], "interrupted");
    assert_has(operation["error"].as_str().unwrap(), &["the lease on p is lost"]);
    wait_until("the script to be killed", || team.lab.processes().is_empty());
    watcher.until("the other's work", |watcher| watcher.state["instances"]["c"]["status"] == "created");
    assert_eq!(revision(), before);
    assert_eq!([history(&one), history(&other)], [["succeeded", "interrupted"]; 2]);
    team.assert_each_made_once(&[&one, &other]);
    assert_eq!(one.operate("p", json!({"type": "refresh", "instanceIds": []}))["status"], "succeeded");
}

#[test]
fn an_operation_and_its_watchers_ride_out_a_restart_of_the_database() {
    let database = Postgres::start();
    let team = Team::new("a -> b -> c", &database);
    let [one, other] = team.servers(LONG);
    let mut watcher = other.watch("p");
    let id = team.hang_at("b", &one);
    let is_listening = || std::net::TcpStream::connect(("127.0.0.1", database.port)).is_ok();
    thread::scope(|scope| {
        let restart = scope.spawn(|| database.restart());
        // So that the result of b comes while there is nowhere to write it.
        wait_until("the database to go", || !is_listening() || restart.is_finished());
        team.lab.mend("hold-b");
    });
    assert_eq!(watcher.until_ended(&id)["status"], "succeeded");
    assert_eq!(history(&one), ["succeeded"]);
    team.assert_each_made_once(&[&one, &other]);
}

#[test]
fn a_question_is_answered_or_dismissed_through_the_other_server_and_no_secret_rests_in_the_database() {
    let mut team = Team::new("", Postgres::shared());
    team.lab.write("library/trials/module.yaml", include_str!("../../workspaces/trials.yaml"));
    team.lab.set("db", json!({"type": "trial.needy"}));
    team.lab.set("form", json!({"type": "trial.form"}));
    let [one, other] = team.servers(LONG);
    let mut watcher = other.watch("p");
    let id = one.launch("p", json!({"type": "update", "instanceIds": [], "options": {"ask": true}}));
    let mut asked = |name: &str| {
        let find = |watcher: &Watcher| {
            let question = watcher.events("question").map(|event| &event["question"]).find(|it| it["name"] == name);
            question.map(|question| format!("/projects/p/questions/{}", question["id"].as_str().unwrap()))
        };
        watcher.until(name, |watcher| find(watcher).is_some());
        find(&watcher).unwrap()
    };
    assert_has(&other.post(&asked("args.port"), json!({"value": "many"})).problem(422, "invalid"), &["integer"]);
    let watched = "select watched from wirebay_holds";
    wait_for("the watcher to be known", || Postgres::shared().sql_in(&team.url, watched).chars().next());
    for (name, value) in [("args.port", json!(80)), ("secrets.password", json!("hunter-two")), ("count", json!(null))] {
        other.post(&asked(name), json!({"value": value})).json(204);
        other.post(&asked(name), json!({"value": value})).problem(404, "not_found");
    }
    let last = asked("word");
    assert_eq!(other.state("p")["questions"], one.state("p")["questions"]);
    other.delete(&last).json(204);

    assert_eq!(each(&watcher.until_ended(&id)["units"], "outcome"), ["db changed", "form failed"]);
    assert_eq!(watcher.events("question_closed").count(), 4);
    assert_eq!(team.lab.read("out/db"), "80 hunter-two");
    let all =
        Postgres::shared().sql_in(&team.url, "set xmlbinary = hex; select schema_to_xml('public', true, false, '')");
    assert!(all.contains(&id) && !all.contains("hunter-two") && !all.contains(&hex::encode_upper("hunter-two")));
}

#[test]
fn the_owner_id_comes_with_an_import_and_is_the_same_whatever_a_lock_file_says() {
    let mut team = Team::new("a -> b -> c", Postgres::shared());
    team.lab.deploy();
    let export = team.lab.run("state export").ok();
    team.lab.write("export.json", &export.stdout);
    team.lab.write("wirebay.lock", "version: 1\nowner: another\n");
    assert_eq!(team.run("state import export.json --json").ok().json()["notes"], json!([]));
    assert_eq!(team.run("state export").ok().json()["owner"], export.json()["owner"]);
    // With a long lease, each of these finds the project free only if the one before let go as it ended.
    team.run("refresh p").ok();
    team.run("destroy p --all --yes").ok();
    assert_eq!(team.lab.writes(), ["delete c", "delete b", "delete a"]);
}

#[test]
fn a_wire_between_projects_holds_across_two_servers() {
    let team = Team::new("", Postgres::shared());
    let base = |text: &str| format!("base: {{type: lab.step, args: {{text: {text}}}, share: {{token: p}}}}");
    team.lab.blueprint("shared", &[&base("one")]);
    team.lab.blueprint("p", &["app: {type: lab.step, inputs: {after: shared/base.token}}"]);
    let [one, other] = team.servers(LONG);
    let destroy = || json!({"type": "destroy", "instanceIds": [], "options": {"all": true}});
    one.operate("shared", update());
    assert_eq!(other.operate("p", update())["status"], "succeeded");
    assert_has(&one.post("/projects/shared/operations", destroy()).problem(422, "refused"), &["p/app"]);

    let mut watcher = other.watch("p");
    team.lab.blueprint("shared", &[&base("two")]);
    one.operate("shared", update());
    watcher.until("app to be outdated", |it| {
        it.events("instance").any(|it| it["state"]["outdated"][0]["from"] == "shared/base")
    });
    other.operate("p", update());
    assert_eq!(team.lab.read("world/app"), "app:\n\nbase:two\n");

    for _ in 0..8 {
        other.operate("p", destroy());
        one.operate("shared", update());
        let barrier = Barrier::new(2);
        let race = |server: &Server, project: &str, request: Value| {
            barrier.wait();
            let reply = server.post(&format!("/projects/{project}/operations"), request);
            if reply.status == 202 {
                server.finished(project, reply.json(202)["id"].as_str().unwrap());
            } else {
                reply.problem(422, "refused");
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| race(&one, "shared", destroy()));
            race(&other, "p", update());
        });
        assert!(team.lab.exists("world/base") || !team.lab.exists("world/app"), "app stands on nothing");
    }
}

#[test]
fn one_server_rolls_back_what_another_has_deployed() {
    let mut team = Team::new("a -> b", Postgres::shared());
    (0..12).for_each(|at| team.lab.set(&format!("idle{at}"), json!({"type": "rig.copies", "args": {"names": []}})));
    let [one, other] = team.servers(LONG);
    let from = |day: u8| json!({"commit": format!("{day:040}"), "committedAt": format!("2024-05-0{day}T00:00:00Z")});
    let good = one.operate("p", json!({"type": "update", "source": from(1)}));
    team.lab.set("a", json!({"args": {"text": "bad"}}));
    let bad = other.operate("p", json!({"type": "update", "source": from(2)}));
    assert_eq!(one.finished("p", bad["id"].as_str().unwrap()), bad);
    assert_eq!(bad["units"].as_object().unwrap().len(), 14);
    one.post("/projects/p/operations", json!({"type": "update", "source": from(1)})).problem(422, "refused");

    let plan = other.post("/projects/p/plans", json!({"type": "update", "rollback": {}})).json(200);
    assert_eq!(plan["rollback"]["to"], good["id"]);
    assert_eq!(
        one.operate("p", json!({"type": "update", "rollback": {}, "planId": plan["id"]}))["status"],
        "succeeded"
    );
    assert_eq!(team.lab.read("world/b"), "b:\n\na:\n");
    assert_eq!(other.post("/projects/p/plans", update()).json(200)["steps"], json!([]));

    team.lab.set("a", json!({"args": {"text": "worse"}}));
    team.lab.set("c", json!({"inputs": {"after": ["b.token"]}}));
    team.lab.fault("create-c");
    let launched = other.launch("p", json!({"type": "update", "options": {"rollbackOnFailure": true}}));
    assert_eq!(one.finished("p", &launched)["units"]["a"]["rollback"], json!({"outcome": "changed"}));
    assert_eq!(team.lab.read("world/b"), "b:\n\na:\n");

    team.run("identity reencrypt").ok();
    team.lab.write("export.json", team.run("state export").ok().stdout);
    team.run("state import export.json --replace").ok();
    let back = json!({"type": "update", "rollback": {"to": bad["id"]}});
    assert_eq!(one.operate("p", back)["status"], "succeeded");
    assert_eq!(team.lab.read("world/b"), "b:\n\na:bad\n");
}
