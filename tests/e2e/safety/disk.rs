//! State that cannot be written.

use std::{fs, process::Command};

use rustix::process::{Resource, Rlimit, prlimit};

use super::fragile::Fragile;
use crate::support::{Process, assert_has, each, wait_until};

/// `a` is deployed first; then `b` is held while the room runs out, and `c` must not start.
fn chain() -> Fragile {
    let mut lab = Fragile::new();
    lab.declare("a", "a", "one", &[]);
    lab.declare("b", "b", "one", &["a"]);
    lab.declare("c", "c", "one", &["b"]);
    lab.fault("hold-b");
    lab
}

/// `start` starts a command, `fill` takes the room away from the one that runs, and `free` gives it back.
fn run_out_of_room(lab: &Fragile, start: impl Fn(&str) -> Process, fill: impl Fn(&Process), free: impl Fn()) {
    start("update p a --yes").wait().ok();
    let mut update = start("update p --yes");
    wait_until("b to be made", || lab.trace().contains(&"end b".to_owned()));
    fill(&update);
    lab.mend("hold-b");
    let stopped = update.wait().exits(1);
    assert_has(&format!("{}{}", stopped.stdout, stopped.stderr), &["state.db"]);
    assert_eq!(lab.trace(), ["begin a", "end a", "begin b", "end b"]);
    let made = lab.list("world");

    let states = start("status p --json").wait().ok().json()["instances"].take();
    assert_eq!(each(&states, "status"), ["a created", "b error", "c not_created"]);
    free();
    start("update p --yes").wait().ok();
    lab.assert_as_declared();
    assert_eq!(lab.list("world")[..2], made);
    start("plan p --refresh --exit-code").wait().ok();
    start("destroy p --all --yes").wait().ok();
    assert_eq!(lab.list("world"), [""; 0]);
}

fn run_into_a_size_limit() {
    let lab = chain();
    let limit = || Rlimit { current: Some(8192), maximum: None };
    let fill = |update: &Process| _ = prlimit(Some(update.id()), Resource::Fsize, limit()).unwrap();
    run_out_of_room(&lab, |line| lab.start(line), fill, || ());
}

#[test]
fn a_limit_on_file_size_stops_the_operation_and_the_next_one_finishes() {
    run_into_a_size_limit();
}

#[test]
fn a_full_disk_stops_the_operation_and_the_next_one_finishes() {
    let lab = chain();
    let state = lab.path(".wirebay");
    fs::create_dir(&state).unwrap();
    let mount = |then: &str| {
        let mut unshare = Command::new("unshare");
        unshare.args(["-Urm", "sh", "-c", &format!(r#"mount -t tmpfs -o size=4m state "$0" && {then}"#)]).arg(&state);
        unshare
    };
    if !mount("true").status().is_ok_and(|status| status.success()) {
        // Not `eprintln!`, which the harness would hide.
        let notice = b"this system gives users no mount namespace: a limit on file size stands in for the full disk\n";
        std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
        return run_into_a_size_limit();
    }
    let mut holder = Process::start(mount("echo mounted && exec sleep 600"), "");
    holder.wait_to_print("mounted");
    let id = holder.id().as_raw_nonzero().to_string();
    let start = |line: &str| {
        let command = lab.command(line);
        let mut inside = Command::new("nsenter");
        inside.args(["--target", &id, "--user", "--mount", "--preserve-credentials", "env", "-C"]);
        inside.arg(command.get_current_dir().unwrap()).arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => inside.env(name, value),
                None => inside.env_remove(name),
            };
        }
        Process::start(inside, "")
    };
    let ballast = format!("/proc/{id}/root{}/ballast", state.display());
    let fill = |_: &Process| {
        assert_eq!(fs::write(&ballast, vec![1; 4 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    };
    run_out_of_room(&lab, start, fill, || fs::remove_file(&ballast).unwrap());
}
