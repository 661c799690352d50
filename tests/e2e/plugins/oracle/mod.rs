//! OpenTofu as the oracle: random histories of the test provider's objects, under both `tofu` and Wirebay.
//!
//! Wherever tofu ends with the right world, Wirebay must too, with exit 0 and every unit settled, and it must have
//! deleted nothing that tofu kept. Wirebay may never exit 0 with a wrong world. See `docs/development.md`.

mod config;
mod edits;
mod history;
mod judge;
mod project;
mod report;
mod tofu;
mod wirebay;

use std::{
    env,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    thread,
    time::Instant,
};

use history::Scope;
use judge::{Judge, differences};
use parking_lot::Mutex;
use report::{Failure, Kind, Tally};
use wirebay::Wirebay;

#[test]
fn wherever_tofu_ends_with_the_right_world_so_does_wirebay() {
    let seeds = env::var("ORACLE_SEEDS").map_or(0..36, |range| {
        let bounds = range.split_once("..").and_then(|(first, last)| first.parse().ok().zip(last.parse::<u64>().ok()));
        let (first, last) = bounds.expect("ORACLE_SEEDS is FIRST..LAST");
        first..last + 1
    });
    let tally = run(seeds, Scope::Everything);
    assert!(tally.failed_seeds.is_empty(), "{tally}");
    assert!(tally.tofu_right >= tally.histories, "tofu was right too seldom to be an oracle: {tally}");
}

#[test]
fn both_tools_are_right_at_every_step_of_a_history_that_only_adds() {
    let tally = run(0..6, Scope::Additions);
    assert!(tally.failed_seeds.is_empty() && tally.steps >= 18 && tally.tofu_right == tally.steps, "{tally}");
}

fn run(seeds: Range<u64>, scope: Scope) -> Tally {
    let (seeds, tally) = (Mutex::new(seeds), Mutex::new(Tally::default()));
    let next = || seeds.lock().next();
    let work = || {
        while let Some(seed) = next() {
            tally.lock().histories += 1;
            let checked = catch_unwind(AssertUnwindSafe(|| check(seed, scope, &tally)));
            if let Err(kind) = checked.unwrap_or(Err(Kind::Panic)) {
                tally.lock().failed_seeds.entry(kind).or_default().push(seed);
            }
        }
    };
    // One thread more than there are cores, since each also waits for the disk.
    let threads = thread::available_parallelism().map_or(1, usize::from) + 1;
    thread::scope(|pool| (0..threads).for_each(|_| drop(pool.spawn(work))));

    let mut tally = tally.into_inner();
    tally.failed_seeds.values_mut().for_each(|seeds| seeds.sort());
    println!("{tally}");
    tally
}

/// Takes one history through both tools, up to Wirebay's first violation.
fn check(seed: u64, scope: Scope, tally: &Mutex<Tally>) -> Result<(), Kind> {
    let (steps, start) = (history::generate(seed, scope), Instant::now());
    let applied = tofu::run(seed, &steps);
    tally.lock().tofu_time += start.elapsed();

    let (wirebay, mut judge) = (Wirebay::new(&steps), Judge::default());
    for (index, (step, tofu)) in steps.iter().zip(&applied).enumerate() {
        let (start, files) = (Instant::now(), wirebay.prepare(step));
        let outcome = wirebay.apply(step);
        let verdict = judge.check(step, &tofu.outcome, &outcome, || wirebay.unsettled(step));
        {
            let mut tally = tally.lock();
            tally.wirebay_time += start.elapsed();
            tally.steps += 1;
            tally.tofu_right += usize::from(differences(step, &tofu.outcome.world).is_empty());
            tally.faulted += usize::from(step.failing.is_some());
        }
        if let Err((violation, details)) = verdict {
            let kind = Kind::Violation(violation, tofu.standing(step));
            let failure = Failure { seed, kind, details, steps: &steps[..=index], tofu, wirebay: outcome, files };
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("oracle/{scope:?}-{seed}").to_lowercase());
            failure.save(&folder);
            println!("{}", failure.describe(&folder).unwrap());
            return Err(kind);
        }
    }
    Ok(())
}
