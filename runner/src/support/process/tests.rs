use std::{env, ffi::OsStr, fs, future::pending, path::Path, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Ending, Finished, Process, SHELL, STDOUT_LIMIT, Stdout};
use crate::{Environment, Log};

/// Leaves the ids of itself, a child, and an orphan that has a session and an environment of its own.
const FAMILY: &str = "sleep 600 & child=$!
(env -i setsid sh -c 'echo $$ > orphan; exec sleep 600' >/dev/null 2>&1 &)
until [ -s orphan ]; do sleep 0.01; done
echo $$ $child $(cat orphan) > ids.new; mv ids.new ids; wait";

async fn run(script: &str, dir: &Path, stop: impl Future<Output = ()>) -> Finished {
    let variables = env::vars_os().filter(|(name, _)| name == "PATH").collect();
    let environment = &Environment { workspace: dir.to_owned(), variables, ..Environment::default() };
    let (command, log) = (&[SHELL, "-c", script].map(OsStr::new), &Log::new(drop));
    Process { command, environment, env: &[], dir, timeout: None, log, stdout: Stdout::Secret }.run(stop).await.unwrap()
}

async fn until(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("gave up waiting until {what}");
}

async fn started(dir: &Path) {
    until("the family has started", || dir.join("ids").exists()).await;
}

fn is_running(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

async fn assert_all_die(dir: &Path) {
    let ids = fs::read_to_string(dir.join("ids")).unwrap();
    assert_eq!(ids.split_whitespace().count(), 3);
    until("the family is dead", || !ids.split_whitespace().any(is_running)).await;
}

#[tokio::test]
async fn a_stop_kills_every_descendant() {
    let dir = TempDir::new().unwrap();
    assert_eq!(run(FAMILY, dir.path(), started(dir.path())).await.ending, Ending::Stopped);
    assert_all_die(dir.path()).await;
}

#[tokio::test]
async fn dropping_the_future_kills_every_descendant() {
    let dir = TempDir::new().unwrap();
    tokio::select! {
        finished = run(FAMILY, dir.path(), pending()) => panic!("it ended by itself: {finished:?}"),
        () = started(dir.path()) => {}
    }
    assert_all_die(dir.path()).await;
}

#[tokio::test]
async fn our_own_death_kills_what_runs_and_spares_what_a_finished_script_left() {
    // The test runs a copy of itself as the process to kill.
    if let Some(dir) = env::var_os("DOOMED_IN") {
        run("sleep 600 >/dev/null 2>&1 & echo $! > server", dir.as_ref(), pending()).await;
        run(FAMILY, dir.as_ref(), pending()).await;
        return;
    }
    let dir = TempDir::new().unwrap();
    let mut command = tokio::process::Command::new(env::current_exe().unwrap());
    command.arg("our_own_death_kills").env("DOOMED_IN", dir.path()).stdout(std::process::Stdio::null());
    let mut doomed = command.kill_on_drop(true).spawn().unwrap();
    started(dir.path()).await;
    doomed.kill().await.unwrap();
    assert_all_die(dir.path()).await;
    end_survivor(fs::read_to_string(dir.path().join("server")).unwrap().trim());
}

fn end_survivor(id: &str) {
    assert!(is_running(id));
    kill_process(Pid::from_raw(id.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

#[tokio::test]
async fn a_background_child_that_holds_the_pipes_neither_blocks_nor_dies() {
    let dir = TempDir::new().unwrap();
    let finished = run("sleep 600 & printf $!", dir.path(), pending()).await;
    end_survivor(str::from_utf8(&finished.stdout).unwrap());
}

#[tokio::test]
async fn it_leads_its_own_process_group() {
    let dir = TempDir::new().unwrap();
    let finished = run(r#"set -- $(cat /proc/$$/stat); [ "$5" = $$ ]"#, dir.path(), pending()).await;
    assert!(matches!(finished.ending, Ending::Exited(status) if status.success()));
}

#[tokio::test]
async fn stdout_is_bounded() {
    let dir = TempDir::new().unwrap();
    let finished = run("head -c 9000000 /dev/zero", dir.path(), pending()).await;
    assert_eq!((finished.stdout.len(), finished.stdout_length), (STDOUT_LIMIT, 9_000_000));
}
