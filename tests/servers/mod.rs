//! Real servers on loopback, for the backends' suites and the end-to-end tests alike.

#![allow(dead_code, reason = "each of the two test programs uses a part")]

mod authority;
mod postgres;
mod standby;
mod vault;

use std::{
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

pub(crate) use authority::Authority;
pub(crate) use postgres::Postgres;
pub(crate) use vault::Vault;

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Where a tool of `tests/with-tools` really is, beside the others of its package.
pub(crate) fn installed(tool: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).find_map(|folder| std::fs::canonicalize(folder.join(tool)).ok());
    found.unwrap_or_else(|| panic!("there is no {tool}: run this test through tests/run or tests/with-tools"))
}

/// A shell script that runs until its standard input closes: when this is dropped, or the tests end in any way.
struct Tethered(Child);

impl Tethered {
    fn start(command: &mut Command) -> Tethered {
        Tethered(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

#[track_caller]
fn wait_to_answer(what: &str, mut answers: impl FnMut() -> bool) {
    let start = Instant::now();
    while !answers() {
        assert!(start.elapsed() < Duration::from_secs(60), "{what} does not answer");
        std::thread::sleep(Duration::from_millis(25));
    }
}
