//! SIGKILL. `KILLS` sets how many the seeded test deals, and `KILLS_SEED` its first seed.

use std::{
    env,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use serde_json::json;

use super::fragile::Fragile;
use crate::support::{DEADLINE, Process, wait_until};

fn held() -> Fragile {
    let mut lab = Fragile::new();
    lab.declare("a", "a", "one", &[]);
    lab.fault("hold-a");
    lab
}

fn kill_before_the_reply(lab: &Fragile, process: &mut Process) {
    wait_until("the object", || lab.trace().contains(&"end a".to_owned()));
    assert!(lab.processes().len() >= 4, "the script, a child and two grandchildren");
    process.signal(Signal::KILL);
    process.wait();
    lab.assert_no_process();
    lab.mend("hold-a");
}

fn assert_recovers(lab: &Fragile) {
    let made = lab.list("world");
    assert_eq!(lab.history(), ["interrupted"]);
    assert_eq!(lab.statuses(), ["a error"]);
    lab.operate("update").ok();
    assert_eq!(lab.list("world"), made);
    lab.assert_settled();
    lab.operate("destroy --all").ok();
    lab.assert_nothing_left();
}

#[test]
fn a_command_killed_between_the_object_and_the_reply_leaves_one_object() {
    let lab = held();
    kill_before_the_reply(&lab, &mut lab.start("update p --yes"));
    assert_recovers(&lab);
}

#[test]
fn a_server_killed_between_the_object_and_the_reply_leaves_one_object() {
    let lab = held();
    let mut server = lab.serve();
    server.launch("p", json!({"type": "update"}));
    kill_before_the_reply(&lab, &mut server.process);
    let _again = lab.serve();
    assert_recovers(&lab);
}

/// One project's life, with each of its operations killed.
struct Life {
    lab: Fragile,
    dice: u64,
    kills: u64,
}

impl Life {
    /// SplitMix64.
    fn below(&mut self, limit: u64) -> u64 {
        self.dice = self.dice.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.dice ^ (self.dice >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % limit
    }

    /// Kills the command a moment after it has traced one of its first `lines` lines, or none. It may end first.
    fn kill(&mut self, command: &str, lines: u64) {
        let line = self.below(lines + 1) as usize;
        let delay = Duration::from_micros(self.below(if line == 0 { 150_000 } else { 20_000 }));
        let (goal, start) = (self.lab.trace().len() + line, Instant::now());
        let mut process = self.lab.start(&format!("{command} --yes"));
        while self.lab.trace().len() < goal && !process.has_ended() {
            assert!(start.elapsed() < DEADLINE, "`{command}` hangs");
            thread::sleep(Duration::from_millis(1));
        }
        thread::sleep(delay);
        if !process.has_ended() {
            process.signal(Signal::KILL);
        }
        match process.wait() {
            ran if ran.code.is_none() => self.kills += 1,
            ran => _ = ran.ok(),
        }
    }

    /// The next command starts at once, as a supervisor would start it. `writes` is how many scripts a whole run takes.
    fn survive(&mut self, command: &str, writes: u64) {
        self.kill(command, writes * 2);
        if self.below(3) == 0 {
            self.kill(command, 3);
        }
        self.lab.run(&format!("{command} --yes")).ok();
    }

    fn live(&mut self) {
        self.lab.declare("base", "base", "one", &[]);
        self.lab.declare("swap", "swap-old", "one", &["base"]);
        self.lab.declare("first", "first-old", "one", &["base"]);
        self.lab.declare("extra", "extra", "one", &[]);
        self.lab.declare("more", "more", "one", &["extra"]);
        self.lab.declare("top", "top", "one", &["swap", "first", "more"]);
        if self.below(3) == 0 {
            self.kill("update p", 12);
            self.lab.operate("destroy --all").ok();
            self.lab.assert_nothing_left();
        }
        self.survive("update p", 6);
        self.lab.assert_settled();
        let lasting = |lab: &Fragile| {
            let objects = lab.list("world").into_iter();
            objects.filter(|name| name.starts_with("base") || name.starts_with("top")).collect::<Vec<_>>()
        };
        let made = lasting(&self.lab);

        self.lab.declare("base", "base", "two", &[]);
        self.lab.declare("swap", "swap-new", "two", &["base"]);
        self.lab.declare("first", "first-new", "two", &["base"]);
        self.survive("update p", 6);
        self.lab.assert_settled();

        self.lab.declare("top", "top", "two", &["swap", "first"]);
        self.lab.undeclare("more");
        self.lab.undeclare("extra");
        self.survive("update p --prune", 3);
        self.lab.assert_settled();
        assert_eq!(lasting(&self.lab), made, "what is only updated stays the same object");

        self.survive("recreate p base", 8);
        self.lab.assert_settled();
        self.survive("destroy p --all", 4);
        self.lab.assert_nothing_left();
    }
}

#[test]
fn kills_at_any_moment_lose_nothing_double_nothing_and_leave_nothing_running() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse::<u64>().expect(name));
    let (wanted, seeds) = (setting("KILLS", 25), AtomicU64::new(setting("KILLS_SEED", 0)));
    let (kills, midway) = (AtomicU64::new(0), AtomicU64::new(0));
    let live = |seed| {
        let mut life = Life { lab: Fragile::new(), dice: seed, kills: 0 };
        life.live();
        kills.fetch_add(life.kills, Relaxed);
        midway.fetch_add(life.lab.history().iter().filter(|status| *status == "interrupted").count() as u64, Relaxed);
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while kills.load(Relaxed) < wanted {
                    let seed = seeds.fetch_add(1, Relaxed);
                    // The thread's name is in the message of its panic.
                    let named = thread::Builder::new().name(format!("KILLS_SEED={seed}"));
                    named.spawn_scoped(scope, move || live(seed)).unwrap().join().unwrap();
                }
            });
        }
    });
    let (kills, midway) = (kills.into_inner(), midway.into_inner());
    println!("{kills} kills, {midway} of them in the middle of an operation: nothing lost, doubled or left running");
    assert!(midway * 2 > kills, "only {midway} of {kills} kills interrupted an operation");
}
