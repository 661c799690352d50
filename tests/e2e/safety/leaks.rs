//! Secrets stay secret, and units do not leak into one another.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{files, lab};
use crate::support::{Process, Server, assert_has, wait_until};

const SECRET: &str = "Zq7first \"quoted\" Xk2line\nit's Pw9second \\ $HOME & Vb4more\nGrüße Jn5third 秘密の鍵 Ty8end";

/// Parts that come through JSON and URL encoding as they are, so that even a piece of any such form is found.
const WORDS: [&str; 7] = ["Zq7first", "Xk2line", "Pw9second", "Vb4more", "Jn5third", "秘密の鍵", "Ty8end"];

fn encoded() -> String {
    let forms = |text: &str| {
        format!(
            "json {}\nurl {}\nbase64 {}\n",
            json!(text),
            utf8_percent_encode(text, NON_ALPHANUMERIC),
            STANDARD.encode(text)
        )
    };
    SECRET.lines().chain([SECRET]).map(forms).collect()
}

#[track_caller]
fn assert_clean(place: &str, content: &[u8]) {
    let text = String::from_utf8_lossy(content);
    // Twelve bytes from each offset cover every alignment of base64.
    let in_base64 = SECRET.as_bytes().windows(12).map(|window| STANDARD.encode(window));
    for form in WORDS.map(str::to_owned).into_iter().chain(in_base64) {
        let near = text.find(&form).map(|at| text[at..].chars().take(80).collect::<String>());
        assert_eq!(near, None, "in {place}");
    }
}

#[test]
fn a_secret_that_a_script_prints_in_every_form_is_nowhere_to_be_found() {
    let mut lab = lab("");
    lab.set("source", json!({"type": "trial.source"}));
    lab.set("blab", json!({"type": "trial.blab", "inputs": {"key": "source.token"}}));
    lab.set("relay", json!({"type": "rig.relay", "inputs": {"after": "blab.token"}}));
    lab.write("tmp/.keep", "");
    let start = |line: &str, input: &str| {
        let mut command = lab.command(line);
        command.env("TMPDIR", lab.path("tmp")).env("FORMS", encoded()).env("RUST_LOG", "wirebay=trace");
        Process::start(command, input)
    };
    let run = |line: &str, input: &str| {
        let ran = start(line, input).wait();
        assert_clean(line, format!("{}{}", ran.stdout, ran.stderr).as_bytes());
        ran
    };
    let search_files = || {
        for (path, content) in files(&lab.path("..")) {
            assert_clean(&path.to_string_lossy(), &content);
        }
    };
    run("secret set p source key", SECRET).ok();
    run("plan p", "").ok();
    lab.fault("fail");
    assert_has(&run("update p --yes --json", "").exits(1).stdout, &["last words ***"]);
    assert_has(
        &run("logs p", "").ok().stdout,
        &["whole ***", "pieces ***", "line ***", "json \"***", "url ***", "base64 ***"],
    );
    search_files();

    lab.remove("blabbed");
    lab.fault("hold");
    let server = Server::around(&lab, start("serve --listen 127.0.0.1:0", ""));
    let mut watcher = server.watch("p");
    let failed = server.launch("p", json!({"type": "update"}));
    wait_until("the script to print", || lab.exists("blabbed"));
    let ours = lab.processes().into_iter();
    let arguments: Vec<u8> = ours.flat_map(|process| fs::read(process.join("cmdline")).unwrap_or_default()).collect();
    assert_has(&String::from_utf8_lossy(&arguments), &["blabbed"]);
    assert_clean("process arguments", &arguments);
    search_files();
    lab.mend("hold");
    assert_eq!(watcher.until_ended(&failed)["status"], "failed");
    run("status p", "").ok();

    lab.mend("fail");
    let succeeded = server.launch("p", json!({"type": "update"}));
    assert_eq!(watcher.until_ended(&succeeded)["status"], "succeeded");
    let mut paths = vec!["state".to_owned(), "instances".to_owned(), "operations".to_owned()];
    paths.extend([failed, succeeded].map(|id| format!("operations/{id}/logs")));
    for key in ["source", "blab", "relay"] {
        paths.extend(["outputs", "resources", "secrets"].map(|part| format!("instances/{key}/{part}")));
    }
    for path in paths {
        assert_clean(&path, server.get(&format!("/projects/p/{path}")).json(200).to_string().as_bytes());
    }
    let revealed = server.get("/projects/p/instances/relay/outputs?showSecrets=true").json(200);
    assert_has(revealed["token"].as_str().unwrap(), &[SECRET]);

    run("secret set p source key", "another secret").ok();
    for line in
        ["plan p", "plan p --json", "plan p --type destroy --all --json", "history p --json", "destroy p --all --yes"]
    {
        run(line, "").ok();
    }
    assert_clean("frames", json!(watcher.frames).to_string().as_bytes());
    assert_clean("the server's output", (server.process.stdout() + &server.process.stderr()).as_bytes());
    search_files();
}

#[test]
fn a_script_sees_no_setting_of_wirebays_and_nothing_of_another_unit() {
    let mut lab = lab("");
    lab.set("a", json!({"type": "trial.env", "args": {"env": {"OUT": "a.env", "ONLY_A": "1"}}}));
    lab.set("b", json!({"type": "trial.env", "args": {"env": {"OUT": "b.env"}}, "inputs": {"after": "a.token"}}));
    lab.write(".env", "WIREBAY_TOKEN=from-the-file\nSHARED=yes\n");
    let mut update = lab.command("update p --yes");
    update.env("WIREBAY_RUNNER_PARALLELISM", "1").env("WIREBAY_SECRET_PASSPHRASE", "");
    Process::start(update, "").wait().ok();
    let seen = |file: &str| {
        let telling = |line: &&str| {
            ["WIREBAY_", "ONLY_A", "SHARED=", "EXPORTED", "OUT="].iter().any(|name| line.starts_with(name))
        };
        let mut lines: Vec<_> = lab.read(file).lines().filter(telling).map(str::to_owned).collect();
        lines.sort();
        lines
    };
    assert_eq!(seen("a.env"), ["ONLY_A=1", "OUT=a.env", "SHARED=yes"]);
    assert_eq!(seen("b.env"), ["OUT=b.env", "SHARED=yes"]);
}
