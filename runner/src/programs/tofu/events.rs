//! The lines of `plan -json` and `apply -json`.

use std::path::Path;

use serde::Deserialize;

use crate::programs::shared::tidy;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(rename = "@message")]
    pub message: String,
    pub hook: Option<Hook>,
    pub diagnostic: Option<Diagnostic>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Hook {
    pub resource: Subject,
    pub action: String,
    pub id_value: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Subject {
    pub addr: String,
}

/// Its snippet is left out, since that quotes values.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Diagnostic {
    pub severity: String,
    pub summary: String,
    pub detail: String,
    pub address: Option<String>,
    range: Option<Range>,
}

#[derive(Debug, Deserialize)]
struct Range {
    filename: String,
    start: Position,
}

#[derive(Debug, Deserialize)]
struct Position {
    line: u64,
}

impl Diagnostic {
    /// `folder` is the module's, as the user knows it.
    pub(super) fn describe(&self, folder: &Path) -> String {
        let place = self.range.as_ref().map(|Range { filename, start }| match filename.starts_with("/proc/") {
            true => "`vars`".to_owned(),
            false => format!("{}:{}", tidy(&folder.join(filename)).display(), start.line),
        });
        let detail: Vec<_> = self.detail.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let parts = [place, self.address.clone(), Some(self.summary.clone()), Some(detail.join("\n"))];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}
