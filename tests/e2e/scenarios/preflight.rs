//! What a plan and the checks before the first write find, and what they must let through.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

use serde_json::json;

use crate::support::Lab;

#[test]
fn a_plan_in_which_a_unit_would_fail_exits_with_1() {
    let mut lab = Lab::new("");
    lab.write("note.txt", "theirs");
    lab.set("a", json!({"type": "fs.file", "args": {"path": "note.txt", "content": "ours"}}));
    lab.run("plan p").exits(1);
    lab.run("plan p --exit-code").exits(1);
    assert_eq!(lab.read("note.txt"), "theirs");

    lab.remove("note.txt");
    lab.run("plan p").ok();
}

#[test]
fn a_check_runs_again_though_it_is_protected_and_deletes_are_forbidden() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (asked, requests) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = asked.send(());
            _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    });

    let mut lab = Lab::new("");
    lab.set(
        "up",
        json!({"type": "http.check", "protect": true, "args": {"url": url}, "inputs": {"after": "page.file"}}),
    );
    for (content, line) in [("one", "update"), ("two", "update --no-delete")] {
        lab.set("page", json!({"type": "fs.file", "args": {"path": "page.txt", "content": content}}));
        assert_eq!(lab.operate(line).ok().outcomes(), ["page changed", "up changed"]);
        assert_eq!(lab.read("page.txt"), content);
        assert_ne!(requests.try_iter().count(), 0);
    }
}
