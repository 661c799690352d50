//! What a run prints: a tally, and for each failure all that it takes to understand and repeat it.

use std::{
    collections::BTreeMap,
    fmt::{self, Write},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    history::Step,
    judge::{Outcome, Violation, differences},
    tofu::{self, Applied, Standing},
    wirebay,
};
use crate::support::world::{TOFU_VARIABLES, install_provider};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Kind {
    Violation(Violation, Standing),
    /// A command never ended, or the harness could not go on.
    Panic,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Kind::Violation(violation, standing) => write!(out, "{violation:?} where tofu was {standing:?}"),
            Kind::Panic => write!(out, "Panic"),
        }
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub histories: usize,
    pub steps: usize,
    pub tofu_right: usize,
    /// Steps with a create that was made to fail, in which no tool can be right.
    pub faulted: usize,
    pub tofu_time: Duration,
    pub wirebay_time: Duration,
    pub failed_seeds: BTreeMap<Kind, Vec<u64>>,
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Tally { histories, steps, tofu_right, faulted, .. } = self;
        writeln!(
            out,
            "{histories} histories, {steps} steps; tofu was right in {tofu_right}, and {faulted} had a fault"
        )?;
        let [tofu, wirebay] = [self.tofu_time, self.wirebay_time].map(|time| time.div_f64(*histories.max(&1) as f64));
        writeln!(out, "a history took {tofu:.0?} under tofu and {wirebay:.0?} under Wirebay")?;
        self.failed_seeds.iter().try_for_each(|(kind, seeds)| writeln!(out, "{} {kind}: {seeds:?}", seeds.len()))
    }
}

pub(super) struct Failure<'a> {
    pub seed: u64,
    pub kind: Kind,
    pub details: Vec<String>,
    /// Up to the one that failed.
    pub steps: &'a [Step],
    pub tofu: &'a Applied,
    pub wirebay: Outcome,
    /// Wirebay's files, as the step found them.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Failure<'_> {
    fn step(&self) -> &Step {
        self.steps.last().unwrap()
    }

    pub(super) fn describe(&self, folder: &Path) -> Result<String, fmt::Error> {
        let mut text = format!("=== seed {}: {}: {}\n", self.seed, self.kind, self.details.join("; "));
        for (step, number) in self.steps.iter().zip(1..) {
            let failing = step.failing.iter().map(|name| format!("the create of {name} fails after its id"));
            let tampering = step.tampering.iter().map(|tampering| format!("by hand {tampering:?}"));
            let edits: Vec<_> = tampering.chain(step.edits.iter().cloned()).chain(failing).collect();
            let planned = if step.plans_first { " --plan-id" } else { "" };
            writeln!(text, "step {number}: {} ({}{planned})", edits.join("; "), wirebay::commands(step).1)?;
            if number + 2 > self.steps.len() {
                write!(text, "{}", step.config)?;
            }
        }
        for (tool, Outcome { code, output, world }) in [("tofu", &self.tofu.outcome), ("Wirebay", &self.wirebay)] {
            let writes = world.log.iter().map(|it| format!("{} {}#{}", it.action, it.name, it.incarnation));
            writeln!(text, "{tool} exited with {code:?}, and wrote: {}", writes.collect::<Vec<_>>().join(", "))?;
            output.lines().filter(|line| !line.is_empty()).try_for_each(|line| writeln!(text, "    | {line}"))?;
        }
        let wrong = differences(self.step(), &self.tofu.outcome.world);
        if !wrong.is_empty() {
            writeln!(text, "tofu was wrong: {}", wrong.join("; "))?;
        }
        writeln!(text, "to repeat the step: sh {}/{{tofu,wirebay}}/repeat", folder.display())?;
        Ok(text)
    }

    /// Saves both sides as the step found them, each with a script that runs the step on a copy.
    pub(super) fn save(&self, folder: &Path) {
        const COPY: &str = "set -e\ncopy=$(mktemp -d)\ncp -a \"$(dirname \"$0\")/.\" \"$copy\"\ncd \"$copy\"\npwd\n";
        let write = |path: PathBuf, content: &[u8]| {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, content).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        };
        _ = fs::remove_dir_all(folder);
        let [theirs, ours] = ["tofu", "wirebay"].map(|side| folder.join(side));

        self.tofu.files().iter().for_each(|(path, content)| write(theirs.join(path), content.as_bytes()));
        let variables = TOFU_VARIABLES.map(|(name, value)| format!("{name}={value}")).join(" ");
        let script = format!("{COPY}{variables} tofu {}\n", tofu::arguments(self.step()).join(" "));
        write(theirs.join("repeat"), script.as_bytes());

        self.files.iter().for_each(|(path, content)| write(ours.join(path), content));
        install_provider(&ours.join("workspace/mirror"));
        let variables = "XDG_CONFIG_HOME=$PWD/config WIREBAY_PLUGIN_DIRS=mirror WIREBAY_PLUGIN_DOWNLOADS=off";
        let binary = format!("\"${{E2E_BINARY:-{}}}\" -C workspace", env!("CARGO_BIN_EXE_wirebay"));
        let (plan, launch) = wirebay::commands(self.step());
        let id = plan.map(|plan| format!(" --plan-id \"$({binary} {plan} | jq -r .id)\"")).unwrap_or_default();
        write(ours.join("repeat"), format!("{COPY}export {variables}\n{binary} {launch}{id}\n").as_bytes());
    }
}
