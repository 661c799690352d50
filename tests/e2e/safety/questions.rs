//! Questions: over the API, in a terminal, and answered in advance.

use serde_json::{Value, json};

use super::lab;
use crate::support::{Lab, Process, Server, Watcher, assert_has, each};

const PASSWORD: &str = "hunter-two";
const FORM: &str = "4 abc 9876-5432 eu red+blue true";

/// One of each thing that is asked about. Its answers are in `answers`.
fn wanting() -> Lab {
    let mut lab = lab("free");
    lab.set("db", json!({"type": "trial.needy"}));
    lab.set("fan", json!({"type": "lab.fan"}));
    lab.set("form", json!({"type": "trial.form"}));
    lab.set("taken", json!({"type": "rig.file", "args": {"path": "taken", "content": "ours"}}));
    lab.write("taken", "theirs");
    lab
}

fn answers() -> Value {
    json!({
        "db": {"args.port": 80, "secrets.password": PASSWORD},
        "fan": {"args.names": ["x"]},
        "form": {"count": null, "word": "abc", "pin": "9876-5432", "region": "eu", "colors": ["red", "blue"], "sure": true},
        "taken": {"adopt.file": true},
    })
}

#[track_caller]
fn assert_answered_for_good(lab: &Lab) {
    assert_eq!(["out/db", "out/form", "taken"].map(|path| lab.read(path)), ["80 hunter-two", FORM, "ours"]);
    assert!(lab.exists("world/fan.blade.x") && lab.exists("world/fan.hub"));
    assert!(!lab.read("projects/p.yaml").contains(PASSWORD));
    assert_eq!(lab.run("secret list p db --json").ok().json(), json!(["password"]));
    assert_eq!(lab.plan("")["steps"], json!([]));
}

fn launch(server: &Server, keys: &[&str]) -> String {
    server.launch("p", json!({"type": "update", "instanceIds": keys, "options": {"ask": true}}))
}

/// Waits for the question on the stream, and returns its path.
#[track_caller]
fn asked(watcher: &mut Watcher, name: &str) -> String {
    let find = |watcher: &Watcher| {
        let mut questions = watcher.events("question").map(|event| &event["question"]);
        questions.find(|question| question["name"] == name).map(|question| question["id"].as_str().unwrap().to_owned())
    };
    watcher.until(name, |watcher| find(watcher).is_some());
    format!("/projects/p/questions/{}", find(watcher).unwrap())
}

#[test]
fn every_kind_of_question_goes_out_on_the_stream_and_takes_the_first_valid_answer() {
    let lab = wanting();
    let server = lab.serve();
    let mut watcher = server.watch("p");
    let id = launch(&server, &[]);
    for (key, name, wrong, reason) in [
        ("fan", "args.names", json!({}), "list"),
        ("db", "args.port", json!("many"), "integer"),
        ("db", "secrets.password", json!({}), "refused: "),
        ("taken", "adopt.file", json!("perhaps"), "refused: "),
        ("form", "count", json!(1.5), "integer"),
        ("form", "word", json!("ABC"), "[a-z]"),
        ("form", "pin", json!([]), "refused: "),
        ("form", "region", json!("mars"), "eu"),
        ("form", "colors", json!(["red", "pink"]), "green"),
        ("form", "sure", json!("perhaps"), "refused: "),
    ] {
        let question = asked(&mut watcher, name);
        assert_has(&server.post(&question, json!({"value": wrong})).problem(422, "invalid"), &[reason]);
        let answer = json!({"value": answers()[key][name]});
        server.post(&question, answer.clone()).json(204);
        server.post(&question, answer).problem(404, "not_found");
    }
    let operation = watcher.until_ended(&id);
    assert_eq!(operation["status"], "succeeded", "{operation}");
    assert_eq!(watcher.events("question_closed").count(), 10);
    let frames = json!(watcher.frames).to_string();
    assert!(!frames.contains(PASSWORD) && !frames.contains("9876-5432"));
    assert_answered_for_good(&lab);
}

#[test]
fn every_kind_of_question_can_be_answered_in_advance() {
    let lab = wanting();
    lab.write("answers.json", answers().to_string().replace("80", "\"many\""));
    assert_has(&lab.operate("update db --answers answers.json").exits(2).stdout, &["port", "integer"]);
    lab.write("answers.json", answers().to_string());
    lab.operate("update --answers answers.json").ok();
    assert_answered_for_good(&lab);
}

#[test]
fn every_kind_of_question_can_be_answered_in_a_terminal() {
    let lab = wanting();
    let form = [
        ("Answer [3]:", "\n"),
        ("Answer:", "ABC\n"),
        ("[a-z]", "abc\n"),
        ("Answer (hidden):", "9876-5432\n"),
        ("Number:", "1\n"),
        ("commas between:", "1,3\n"),
        ("Yes or no", "yes\n"),
    ];
    let db = [("Answer:", "80\n"), ("Answer (hidden):", "hunter-two\n")];
    let fan = [("as JSON:", "[\"x\"]\n")];
    for (keys, replies) in [("form", &form[..]), ("db", &db), ("fan", &fan), ("", &[("Yes or no", "yes\n")])] {
        let mut update = lab.start_on_terminal(&format!("update p {keys}"));
        update.reply("[y/N]", "y\n");
        for (prompt, keys) in replies {
            update.reply(prompt, keys);
        }
        assert!(!update.wait().ok().stdout.contains("9876-5432"));
    }
    assert_answered_for_good(&lab);
}

#[test]
fn without_ask_all_that_is_missing_is_named_at_once() {
    let lab = wanting();
    assert_has(&lab.operate("update").exits(2).stdout, &["port", "password", "names"]);
    assert_eq!(lab.trace(), [""; 0]);
    assert_has(&lab.operate("update form").exits(1).stdout, &["Which word"]);
}

#[test]
fn other_branches_go_on_while_questions_wait_and_a_cancel_ends_them() {
    let mut lab = wanting();
    lab.set("last", json!({"inputs": {"after": "free.token"}}));
    let mut serve = lab.command("serve --listen 127.0.0.1:0");
    serve.env("WIREBAY_RUNNER_PARALLELISM", "1");
    let server = Server::around(&lab, Process::start(serve, ""));
    let mut watcher = server.watch("p");
    let id = launch(&server, &[]);
    for name in ["args.port", "args.names", "count", "adopt.file"] {
        asked(&mut watcher, name);
    }
    watcher.until("the free branch", |watcher| watcher.state["instances"]["last"]["status"] == "created");
    assert!(server.post(&format!("/projects/p/operations/{id}/cancel"), json!({})).status < 300);
    let operation = watcher.until_ended(&id);
    assert_eq!(operation["status"], "cancelled");
    for key in ["db", "form", "taken"] {
        assert_eq!(operation["units"][key]["outcome"], "cancelled", "{operation}");
    }
    assert_eq!(server.watch("p").state["questions"].as_array().map_or(0, Vec::len), 0);
    assert_eq!(lab.read("taken"), "theirs");
}

#[test]
fn a_question_that_is_dismissed_declined_or_left_unwatched_fails_its_unit_alone() {
    let lab = wanting();
    let server = lab.serve();
    let mut watcher = server.watch("p");
    let id = launch(&server, &["db", "form", "free", "taken"]);
    server.delete(&asked(&mut watcher, "count")).json(204);
    server.post(&asked(&mut watcher, "adopt.file"), json!({"value": false})).json(204);
    asked(&mut watcher, "args.port");
    drop(watcher);
    let units = server.finished("p", &id)["units"].take();
    assert_eq!(each(&units, "outcome"), ["db failed", "form failed", "free changed", "taken failed"]);
    assert_has(&each(&units, "error").join("\n"), &["nobody left watching", "dismissed", "already exists"]);
    assert_eq!(lab.read("taken"), "theirs");
}
