//! The answers of several projects.

use std::collections::BTreeMap;

use console::style;

use super::text::{block, line, problem_line};
use crate::Error;

/// Each project's answer, or why it was refused.
pub(crate) struct ByProject<T>(pub BTreeMap<String, Result<T, Error>>);

impl<T> ByProject<T> {
    pub(crate) fn answers(&self) -> impl Iterator<Item = (&String, &T)> {
        self.0.iter().filter_map(|(project, result)| Some((project, result.as_ref().ok()?)))
    }

    pub(crate) fn refusals(&self) -> impl Iterator<Item = (&String, &Error)> {
        self.0.iter().filter_map(|(project, result)| Some((project, result.as_ref().err()?)))
    }

    /// Each project under a heading.
    pub(crate) fn render(&self, answer: impl Fn(&T) -> String) -> String {
        if self.0.is_empty() {
            return "There are no projects.".to_owned();
        }
        let section = |(project, result): (&String, &Result<T, Error>)| {
            let body = match result {
                Ok(found) => answer(found),
                Err(error) => format!("{} {}", style("refused:").red().bold(), refusal(error)),
            };
            format!("{}\n{}\n", style(format!("== {} ==", line(project))).bold(), body.trim_end())
        };
        self.0.iter().map(section).collect::<Vec<_>>().join("\n")
    }
}

/// An error with its problems, all but the first line indented.
pub(crate) fn refusal(error: &Error) -> String {
    let problems = error.problems.iter().filter(|problem| !error.message.contains(&problem.to_string()));
    problems.fold(block(&error.message, 2), |text, problem| format!("{text}\n  {}", problem_line(problem)))
}
