//! Plans as text and as Markdown, for the command line and the API.

mod by_project;
mod diff_lines;
pub(crate) mod markdown;
pub(crate) mod plan;
pub(crate) mod text;

pub(crate) use by_project::ByProject;
