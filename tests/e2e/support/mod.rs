//! What the tests drive Wirebay with. Everything blocks, and every wait has a deadline.

pub(crate) mod daemon;
mod lab;
mod process;
mod server;
mod watcher;
mod workspace;
pub(crate) mod world;

use std::{
    thread,
    time::{Duration, Instant},
};

pub(crate) use lab::Lab;
pub(crate) use process::{Process, Ran, with_environment_of};
pub(crate) use server::{Reply, Server};
pub(crate) use watcher::Watcher;
pub(crate) use workspace::{Workspace, files};

/// Only a test that is failing waits this long.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

/// Polls until `look` finds something.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(look) else { panic!("gave up waiting for {what}") };
    found
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

fn poll<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match look() {
            None if start.elapsed() < DEADLINE => thread::sleep(Duration::from_millis(10)),
            found => return found,
        }
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// `field` of each member of a JSON object, as in `["a created", "b error"]`: the statuses of a state's `instances`, or
/// the outcomes of an operation's `units`.
pub(crate) fn each(members: &serde_json::Value, field: &str) -> Vec<String> {
    let members = members.as_object().unwrap_or_else(|| panic!("{members} is not an object"));
    let mut list: Vec<_> =
        members.iter().map(|(key, member)| format!("{key} {}", member[field].as_str().unwrap_or("none"))).collect();
    list.sort();
    list
}
