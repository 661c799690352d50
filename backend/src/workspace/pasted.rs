//! Reads the text that someone pastes onto the canvas.

use indexmap::IndexMap;
use wirebay_library::{Annotations, Blueprint, Instance, Problem, ProblemKind};

use super::OperatorManager;
use crate::{Error, ErrorCode, util::files::blocking};

impl OperatorManager {
    /// Reads a blueprint, or a piece of one: with no `version`, or only what stands under `instances`.
    pub async fn parse_instances(&self, text: String) -> Result<IndexMap<String, Instance>, Error> {
        let library = self.library().await?;
        blocking(move || {
            Ok(parse_pasted(&text)?.instances.iter().map(|(id, it)| (id.clone(), library.typed(it))).collect())
        })
        .await
    }

    /// The frames and notes of the same text.
    pub async fn parse_annotations(&self, text: String) -> Result<Annotations, Error> {
        blocking(move || Ok(Annotations::clone(&parse_pasted(&text)?.annotations))).await
    }
}

fn parse_pasted(text: &str) -> Result<Blueprint, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let has = |key: &str| text.lines().any(|line| line.starts_with(key));
    let parse = |whole: &str| Blueprint::parse("pasted text", whole.as_bytes());
    let as_sections = || if has("version:") { parse(text) } else { parse(&format!("{text}\nversion: 1\n")) };
    let as_instances = || {
        parse(&format!("version: 1\ninstances:\n {}", text.replace('\n', "\n "))).map_err(
            |mut problems: Vec<Problem>| {
                for place in problems.iter_mut().filter_map(|problem| problem.place.as_mut()) {
                    (place.line, place.column) = (place.line.saturating_sub(2), place.column.saturating_sub(1));
                }
                problems
            },
        )
    };
    let parsed = if has("instances:") {
        as_sections()
    } else if text.trim_start().starts_with('{') {
        parse(text)
    } else {
        // An instance may have the id `notes` or `frames`.
        as_instances().or_else(|problems| {
            if has("frames:") || has("notes:") { as_sections().or(Err(problems)) } else { Err(problems) }
        })
    };
    parsed.map_err(|problems| {
        let message = problems.first().map(ToString::to_string).unwrap_or_default();
        let is_limit = problems.iter().any(|problem| problem.kind == ProblemKind::Limit);
        Error::new(if is_limit { ErrorCode::TooLarge } else { ErrorCode::Invalid }, message).with_problems(problems)
    })
}
