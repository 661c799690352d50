//! An operation's progress: a line for each thing that happens and, on a terminal, a few live rows below them.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Write,
    time::Instant,
};

use console::{Style, style, truncate_str};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use wirebay_library::Key;

use super::{
    output::{Output, block, count, duration, line, word},
    prompt::EchoGuard,
};
use crate::model::{Effect, InstanceState, Operation, OperationStatus, Outcome, Status, UnitRollback, UnitRun};

const LIVE_ROWS: usize = 10;

struct Running {
    since: Instant,
    status: Status,
    detail: String,
}

pub(super) struct Progress<'a> {
    out: &'a Output,
    outcomes: HashMap<Key, Option<Outcome>>,
    ended: usize,
    running: BTreeMap<Key, Running>,
    /// Written at the next `draw`, so that a thousand events cost one write and none breaks into a prompt.
    lines: String,
    since: Instant,
    /// Present on a terminal.
    live: Option<ProgressBar>,
    /// Held while the live rows show.
    muted: Option<EchoGuard>,
}

impl<'a> Progress<'a> {
    pub(super) fn new(out: &'a Output, operation: &Operation) -> Progress<'a> {
        let outcomes = operation.units.keys().map(|key| (key.clone(), None)).collect();
        let live = (out.term().is_term() && !console::is_dumb()).then(|| {
            let template = ProgressStyle::with_template("{msg}{spinner:.cyan} {bar:24.cyan/dim} {pos}/{len} {prefix}");
            let look = template.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━━─");
            let target = ProgressDrawTarget::term_like(Box::new(out.term()));
            ProgressBar::with_draw_target(Some(operation.units.len() as u64), target).with_style(look)
        });
        let since = Instant::now();
        Progress { out, outcomes, ended: 0, running: BTreeMap::new(), lines: String::new(), since, live, muted: None }
    }

    pub(super) fn note(&mut self, text: &str) {
        _ = writeln!(self.lines, "{}", block(text, 2));
    }

    pub(super) fn instance(&mut self, state: &InstanceState) {
        let busy = matches!(state.status, Status::Updating | Status::Destroying | Status::Refreshing);
        if !self.outcomes.contains_key(&state.key) {
            return;
        }
        if !busy {
            // Its outcome is still to come, and wants to know how long it took.
            if let Some(running) = self.running.get_mut(&state.key) {
                running.status = state.status;
            }
            return;
        }
        let fresh = || Running { since: Instant::now(), status: Status::NotCreated, detail: String::new() };
        let running = self.running.entry(state.key.clone()).or_insert_with(fresh);
        if running.status != state.status && self.live.is_none() {
            _ = writeln!(self.lines, "{}: {}", line(&state.key), word(state.status));
        }
        running.status = state.status;
        let message = line(state.message.as_deref().unwrap_or_default());
        running.detail = format!("{}/{} {message}", state.resources, state.total_resources);
    }

    pub(super) fn unit(&mut self, key: &Key, outcome: Outcome, effect: Option<Effect>) {
        let Some(known) = self.outcomes.get_mut(key) else { return };
        let before = known.replace(outcome);
        self.ended += usize::from(before.is_none());
        let running = self.running.remove(key);
        // A unit that was skipped gets no line: in a large project they would bury the rest.
        if running.is_none() && (before == Some(outcome) || (outcome, effect) == (Outcome::Unchanged, None)) {
            return;
        }
        let took = running.map(|running| format!(" ({})", duration(running.since.elapsed().as_secs_f64())));
        let outcome = outcome_colour(outcome, effect).apply_to(outcome_word(outcome, effect));
        _ = writeln!(self.lines, "{}: {outcome}{}", line(key), style(took.unwrap_or_default()).dim());
    }

    /// Takes in the outcomes whose events were missed.
    pub(super) fn catch_up(&mut self, operation: &Operation) {
        for (key, run) in &operation.units {
            self.outcomes.entry(key.clone()).or_default();
            if let Some(rollback) = run.rollback.as_ref().filter(|it| it.outcome.is_some()) {
                self.running.remove(key);
                _ = writeln!(self.lines, "{}: {}", line(key), rollback_word(rollback));
            }
            if let Some(outcome) = run.outcome {
                self.unit(key, outcome, run.effect);
            }
        }
    }

    pub(super) fn draw(&mut self) {
        let Some(bar) = self.live.clone() else { return self.flush() };
        if bar.is_finished() {
            bar.reset();
        }
        self.muted = self.muted.take().or_else(EchoGuard::new);
        if !self.lines.is_empty() {
            bar.suspend(|| self.flush());
        }
        let (height, width) = self.out.term().size();
        let room = LIVE_ROWS.min(usize::from(height).saturating_sub(3));
        let mut rows = String::new();
        for (key, running) in self.running.iter().take(room) {
            let took = duration(running.since.elapsed().as_secs_f64());
            let row = format!("  {}: {} ({took}) {}", line(key), word(running.status), running.detail);
            _ = writeln!(rows, "{}", truncate_str(&row, usize::from(width).saturating_sub(1), "…"));
        }
        if self.running.len() > room {
            _ = writeln!(rows, "  and {} more", self.running.len() - room);
        }
        bar.set_message(rows);
        bar.set_prefix(format!("units, {}", duration(self.since.elapsed().as_secs_f64())));
        bar.update(|state| {
            state.set_len(self.outcomes.len() as u64);
            state.set_pos(self.ended as u64);
        });
    }

    /// Takes the live rows away until the next `draw`.
    pub(super) fn hide(&mut self) {
        if let Some(bar) = &self.live {
            bar.finish_and_clear();
        }
        self.muted = None;
        self.flush();
    }

    fn flush(&mut self) {
        self.out.say(&std::mem::take(&mut self.lines));
    }
}

fn outcome_word(outcome: Outcome, effect: Option<Effect>) -> String {
    effect.map_or_else(|| word(outcome), word)
}

fn rollback_word(rollback: &UnitRollback) -> String {
    match rollback.outcome {
        Some(Outcome::Changed | Outcome::Unchanged) => "rolled back".to_owned(),
        Some(outcome) => format!("rollback {}", word(outcome)),
        None => "rollback not finished".to_owned(),
    }
}

/// Such as `failed, rolled back`.
pub(super) fn run_word(run: &UnitRun) -> String {
    let ended = |outcome| outcome_colour(outcome, run.effect).apply_to(outcome_word(outcome, run.effect)).to_string();
    let back = run.rollback.as_ref().map(|rollback| format!(", {}", rollback_word(rollback)));
    run.outcome.map_or_else(|| "not finished".to_owned(), ended) + &back.unwrap_or_default()
}

fn outcome_colour(outcome: Outcome, effect: Option<Effect>) -> Style {
    match outcome {
        _ if effect == Some(Effect::Drifted) => Style::new().yellow(),
        _ if effect.is_some() => Style::new(),
        Outcome::Changed => Style::new().green(),
        Outcome::Unchanged => Style::new().dim(),
        Outcome::Failed => Style::new().red().bold(),
        Outcome::Blocked | Outcome::Cancelled => Style::new().yellow(),
    }
}

pub(super) fn operation_status(operation: &Operation) -> String {
    let colour = match operation.status {
        OperationStatus::Running if operation.cancelling => return style("being cancelled").yellow().to_string(),
        OperationStatus::Succeeded => Style::new().green(),
        OperationStatus::Queued | OperationStatus::Running => Style::new().cyan(),
        OperationStatus::Failed => Style::new().red(),
        OperationStatus::Cancelled | OperationStatus::Interrupted => Style::new().yellow(),
    };
    colour.apply_to(word(operation.status)).to_string()
}

/// `2 changed, 1 failed`.
pub(super) fn tally(operation: &Operation) -> String {
    let mut endings: Vec<_> = operation.units.values().filter_map(|run| Some((run.outcome?, run.effect))).collect();
    endings.sort_by_key(|(outcome, effect)| (effect.is_none(), *effect, *outcome));
    let words: Vec<_> = endings.into_iter().map(|(outcome, effect)| outcome_word(outcome, effect)).collect();
    let mut back: Vec<_> =
        operation.units.values().filter_map(|run| run.rollback.as_ref()).map(rollback_word).collect();
    back.sort();
    let words = [words, back].concat();
    let parts: Vec<_> = words.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), same[0])).collect();
    if parts.is_empty() { count(operation.units.len(), "unit") } else { parts.join(", ") }
}

pub(super) fn time_taken(operation: &Operation) -> Option<String> {
    Some(duration(operation.finished_at?.duration_since(operation.started_at).as_secs_f64()))
}

/// Each failure with its error, then how it all ended.
pub(super) fn summary(operation: &Operation) -> String {
    let mut text = String::new();
    for (key, run) in operation.units.iter().filter(|(_, run)| run.outcome == Some(Outcome::Failed)) {
        let error = block(run.error.as_deref().unwrap_or_default(), 2);
        _ = writeln!(text, "\n{}\n  {error}", style(format!("{} failed:", line(key))).red().bold());
    }
    for (key, run) in &operation.units {
        if let Some(UnitRollback { outcome: Some(Outcome::Failed), error: Some(error) }) = &run.rollback {
            let heading = format!("{} failed on its way back:", line(key));
            _ = writeln!(text, "\n{}\n  {}", style(heading).red().bold(), block(error, 2));
        }
    }
    if let Some(error) = &operation.error {
        _ = writeln!(text, "\n{} {}", style("error:").red().bold(), block(error, 2));
    }
    if !text.is_empty() {
        text.push('\n');
    }
    for note in &operation.notes {
        _ = writeln!(text, "{} {}", style("Note:").cyan(), block(note, 2));
    }
    let took = time_taken(operation).map(|took| format!(" after {took}")).unwrap_or_default();
    let was =
        if matches!(operation.status, OperationStatus::Succeeded | OperationStatus::Failed) { "" } else { "was " };
    text + &format!("The {} {was}{}{took}: {}.\n", operation.title(), operation_status(operation), tally(operation))
}
