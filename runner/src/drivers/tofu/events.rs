//! The lines of `plan -json` and `apply -json`.

use std::path::Path;

use serde::Deserialize;
use wirebay_library::joined;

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
    pub resource: HookResource,
    pub action: String,
    pub id_value: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct HookResource {
    pub addr: String,
}

/// Most of its snippet is left out, since that quotes values.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Diagnostic {
    pub severity: String,
    pub summary: String,
    pub detail: String,
    pub address: Option<String>,
    range: Option<Range>,
    snippet: Option<Snippet>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Snippet {
    /// The head of the block, as in `output "url"`.
    context: Option<String>,
    code: String,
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
    /// The output that it is about.
    pub(super) fn output(&self) -> Option<String> {
        let Snippet { context, code } = self.snippet.as_ref()?;
        let head = context.as_ref().unwrap_or(code).trim_start().strip_prefix("output")?;
        Some(head.split(['"', ' ', '{']).find(|word| !word.is_empty())?.to_owned())
    }

    /// `folder` is the module's, as the user knows it.
    pub(super) fn describe(&self, folder: &Path) -> String {
        let place = self.range.as_ref().map(|Range { filename, start }| match filename.starts_with("/proc/") {
            true => "`vars`".to_owned(),
            false => format!("{}:{}", joined(folder, filename).display(), start.line),
        });
        let detail: Vec<_> = self.detail.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let parts = [place, self.address.clone(), Some(self.summary.clone()), Some(detail.join("\n"))];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}
