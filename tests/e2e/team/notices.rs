//! Notices wait for the webhook, and reach it in its own format.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    running::{receiver::Receiver, stop},
    storage::{Storage, second_server},
};
use crate::support::{Server, Workspace, assert_has, wait_until};

/// Every update of `diamond` fails.
fn failing(storage: &Storage, receiver: &Receiver) -> Workspace {
    let lab = storage.of(Workspace::lab()).with_env("WIREBAY_WEBHOOK_URL", &receiver.url);
    lab.write("faults/create-top", "");
    lab
}

fn fail(server: &Server) -> Value {
    server.operate("diamond", json!({"type": "update"}))["id"].take()
}

/// Puts a notice into the outbox, as a server that has stopped would have left it.
fn leave(storage: &Storage, lab: &Workspace, age: SignedDuration, text: &str) {
    let time = Timestamp::now() - age;
    let body = json!({"event": "failure", "time": time, "project": "diamond", "text": text});
    storage.sql(lab, &format!("INSERT INTO $outbox (id, body) VALUES ('{time}', '{body}')"));
}

fn waiting(storage: &Storage, lab: &Workspace) -> i64 {
    storage.sql(lab, "SELECT count(*) FROM $outbox")
}

#[test]
fn notices_outlast_a_webhook_that_is_down_and_a_killed_server_and_keep_their_order() {
    let (storage, receiver) = (Storage::Sqlite, Receiver::start(&[]));
    let lab = failing(&storage, &receiver);
    receiver.set_down(true);
    let mut server = lab.serve();
    let failed = [(); 3].map(|()| fail(&server));
    wait_until("all to be stored", || waiting(&storage, &lab) == 3);
    server.process.signal(Signal::KILL);
    wait_until("the server to die", || server.process.has_ended());

    receiver.set_down(false);
    let _server = lab.serve();
    wait_until("all to be sent", || waiting(&storage, &lab) == 0);
    assert_eq!(Vec::from_iter(receiver.bodies().iter().map(|it| it["operation"].clone())), failed);
}

#[test]
fn two_servers_send_each_notice_once_and_in_order_and_wait_as_long_as_the_webhook_asks() {
    let (storage, receiver) = (Storage::postgres(), Receiver::start(&[429]));
    let lab = failing(&storage, &receiver);
    lab.run("update diamond --yes").exits(1);
    let texts = Vec::from_iter((0..8).map(|number| format!("notice {number}")));
    texts.iter().for_each(|text| leave(&storage, &lab, SignedDuration::ZERO, text));
    let _servers = (second_server(&lab), lab.serve());
    wait_until("all to be sent", || waiting(&storage, &lab) == 0);
    let sent = Vec::from_iter(receiver.bodies().iter().map(|it| it["text"].as_str().unwrap().to_owned()));
    assert_eq!((&sent[0], &sent[1..]), (&texts[0], &texts[..]));
    assert!(receiver.request(1).time - receiver.request(0).time >= Duration::from_secs(2));
}

#[test]
fn the_outbox_is_bounded_in_age_and_in_number() {
    for storage in [Storage::Sqlite, Storage::postgres()] {
        let receiver = Receiver::start(&[]);
        let lab = failing(&storage, &receiver);
        lab.run("update diamond --yes").exits(1);
        leave(&storage, &lab, SignedDuration::from_hours(73), "too old");
        leave(&storage, &lab, SignedDuration::from_hours(71), "in time");
        let mut server = lab.serve();
        assert_eq!(receiver.nth(0)["text"], "in time");
        assert_has(&stop(&mut server).stderr, &["the notice is too old"]);

        receiver.set_down(true);
        leave(&storage, &lab, SignedDuration::ZERO, "one of many");
        let copy = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1100)
                    INSERT INTO $outbox (id, body) SELECT 'copy' || n, body FROM numbers, $outbox";
        storage.sql(&lab, copy);
        let server = lab.serve();
        let newest = fail(&server);
        wait_until("the oldest to be dropped", || waiting(&storage, &lab) == 1000);
        let kept = format!("SELECT count(*) FROM $outbox WHERE body LIKE '%{}%'", newest.as_str().unwrap());
        assert_eq!(storage.sql(&lab, &kept), 1);
    }
}

#[test]
fn each_format_keeps_text_as_text_and_within_its_limit() {
    const TEXT: &str = "a_b_: <!channel> @everyone *x* [a](b) &\r\nX-Tags: skull";
    let lab = Workspace::lab();
    lab.run("update diamond --yes").ok();
    let send = |format: &str| {
        let receiver = Receiver::start(&[]);
        leave(&Storage::Sqlite, &lab, SignedDuration::ZERO, TEXT);
        leave(&Storage::Sqlite, &lab, SignedDuration::from_hours(1), &"<é".repeat(3000));
        let mut serve = lab.command("serve --listen 127.0.0.1:0");
        serve.env("WIREBAY_WEBHOOK_URL", &receiver.url).env("WIREBAY_WEBHOOK_FORMAT", format);
        let mut server = Server::around(&lab, crate::support::Process::start(serve, ""));
        wait_until("both to be sent", || waiting(&Storage::Sqlite, &lab) == 0);
        stop(&mut server);
        [0, 1].map(|number| receiver.request(number))
    };
    let assert_cut = |text: &str, limit: usize, ends: [&str; 2]| {
        assert!((limit - 120..=limit).contains(&text.len()) && text.contains(" UTC, "), "{text}");
        assert!(ends.iter().any(|end| text.ends_with(end)), "{text}");
    };

    let [short, long] = send("slack").map(|request| request.json());
    let text = "a_b_: &lt;!channel&gt; @everyone *x* [a](b) &amp;  X-Tags: skull";
    assert_eq!(short, json!({"text": text, "mrkdwn": false, "unfurl_links": false}));
    assert_cut(long["text"].as_str().unwrap(), 3000, ["&lt;…", "é…"]);

    let [short, long] = send("discord");
    let content = r"a\_b\_: \<!channel\> \@everyone \*x\* \[a\](b) &  X-Tags: skull";
    assert_eq!(short.json(), json!({"content": content, "allowed_mentions": {"parse": []}, "flags": 4}));
    assert_eq!(short.uri.query(), Some("wait=true"));
    assert_cut(long.json()["content"].as_str().unwrap(), 2000, [r"\<…", "é…"]);

    let [short, long] = send("ntfy");
    assert_eq!(short.body, TEXT.replace("\r\n", "  "));
    let headers = ["x-title", "x-priority", "x-tags"].map(|name| short.headers[name].to_str().unwrap());
    assert_eq!(headers, ["Wirebay: failure", "high", "warning"]);
    assert_cut(&long.body, 4095, ["<…", "é…"]);
}

#[test]
fn a_wrong_setting_is_named() {
    for (name, value, advice) in [
        ("WIREBAY_WEBHOOK_FORMAT", "teams", "`slack`, `discord` or `ntfy`"),
        ("WIREBAY_RENEW", "no", "`on` or `off`"),
        ("WIREBAY_HISTORY_RETENTION", "365", "90d"),
    ] {
        assert_has(&Workspace::empty().with_env(name, value).run("validate").exits(2).stderr, &[name, advice]);
    }
}
