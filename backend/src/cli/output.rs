//! Where text goes.

use std::{
    borrow::Cow,
    fmt::Write as _,
    io::{self, Write},
    sync::OnceLock,
};

use console::{Term, measure_text_width, style};
use serde::Serialize;

pub(super) use crate::report::text::{block, count, inline, line, marker, problem_line, word};
use crate::{Error, api::ProblemDocument};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Text,
    Json,
}

pub(super) struct Output {
    pub(super) format: Format,
    /// The first write to standard output that failed. An operation goes on regardless.
    failure: OnceLock<io::Error>,
}

impl Output {
    pub(super) fn new(format: Format) -> Output {
        if format == Format::Json {
            console::set_colors_enabled(console::colors_enabled_stderr());
        }
        Output { format, failure: OnceLock::new() }
    }

    /// Where `say` writes.
    pub(super) fn term(&self) -> Term {
        match self.format {
            Format::Text => Term::buffered_stdout(),
            Format::Json => Term::buffered_stderr(),
        }
    }

    /// Writes to standard output, whatever the format.
    pub(super) fn data(&self, text: &str) {
        let mut stdout = io::stdout().lock();
        if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            _ = self.failure.set(error);
        }
    }

    /// Lines for a person.
    pub(super) fn say(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        let text = if text.ends_with('\n') { Cow::from(text) } else { format!("{text}\n").into() };
        match self.format {
            Format::Text => self.data(&text),
            Format::Json => to_stderr(&text),
        }
    }

    /// The command's one JSON document, if that was asked for.
    pub(super) fn document(&self, document: &impl Serialize) {
        if self.format == Format::Json {
            self.json(serde_json::to_string_pretty(document));
        }
    }

    pub(super) fn json_line(&self, item: &impl Serialize) {
        self.json(serde_json::to_string(item));
    }

    fn json(&self, text: serde_json::Result<String>) {
        match text {
            Ok(text) => self.data(&(text + "\n")),
            Err(error) => _ = self.failure.set(error.into()),
        }
    }

    /// A command's result, in one form or the other.
    pub(super) fn result(&self, document: &impl Serialize, text: impl FnOnce() -> String) {
        match self.format {
            Format::Text => self.say(&text()),
            Format::Json => self.document(document),
        }
    }

    pub(super) fn error(&self, error: Error) {
        let mut text = format!("{} {}\n", style("error:").red().bold().for_stderr(), block(&error.message, 2));
        for problem in error.problems.iter().filter(|problem| !error.message.contains(&problem.to_string())) {
            _ = writeln!(text, "  {}", problem_line(problem));
        }
        to_stderr(&text);
        self.problem_document(error);
    }

    pub(super) fn problem_document(&self, error: Error) {
        self.document(&ProblemDocument::from(error));
    }

    /// Whether nobody reads standard output any more.
    pub(super) fn is_closed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Reports a failed write to standard output, and returns whether there was one. A closed pipe does not count.
    pub(super) fn report_lost_output(&self) -> bool {
        let lost = self.failure.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
        lost.inspect(|error| to_stderr(&format!("error: cannot write to standard output: {error}\n"))).is_some()
    }
}

pub(super) fn to_stderr(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub(super) fn warn(message: &str) {
    to_stderr(&format!("{} {}\n", style("warning:").yellow().bold().for_stderr(), block(message, 2)));
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Colours {
    Keep,
    Drop,
}

/// A line that a script printed. Of its escape sequences only colours survive, and they end with the line.
pub(super) fn log_line(text: &str, colours: Colours) -> String {
    let is_colour = |code: &str| {
        let parameters = code.strip_prefix("\x1b[").and_then(|rest| rest.strip_suffix('m'));
        parameters.is_some_and(|parameters| parameters.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b';' | b':')))
    };
    let mut safe = String::new();
    for (part, is_code) in console::AnsiCodeIterator::new(text.trim_end_matches('\r')) {
        match is_code {
            false => safe.push_str(&line(part)),
            true if colours == Colours::Keep && is_colour(part) => safe.push_str(part),
            true => {}
        }
    }
    if safe.contains('\x1b') { safe + "\x1b[0m" } else { safe }
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds.max(0.0) as u64 {
        0..60 => format!("{:.1}s", seconds.max(0.0)),
        whole @ 60..3600 => format!("{}m {}s", whole / 60, whole % 60),
        whole => format!("{}h {}m", whole / 3600, whole % 3600 / 60),
    }
}

/// Aligned columns under a heading. The cells are safe to print already.
pub(super) fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [heading.map(|name| style(name).bold().to_string())].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0));
    let mut text = String::new();
    for row in &rows {
        for (cell, width) in row.iter().zip(widths).take(N - 1) {
            text += cell;
            text += &" ".repeat(width - measure_text_width(cell) + 2);
        }
        text += &row[N - 1];
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_line_keeps_only_its_colours() {
        let text = "\x1b[2J\x1b[1;31mred\x1b[3A\r";
        assert_eq!(log_line(text, Colours::Keep), "\x1b[1;31mred\x1b[0m");
        assert_eq!(log_line(text, Colours::Drop), "red");
        assert!(!log_line("\x1b]0;title\x07 \x1b", Colours::Keep).contains(char::is_control));
    }
}
