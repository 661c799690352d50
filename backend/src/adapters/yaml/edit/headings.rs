//! Which comments leave the file with an instance, a frame or a note that is removed.
//!
//! A heading is the comment lines directly above an entry, at its indentation. It may describe the entries that follow
//! too, up to the next comment, so it is removed only when all of those are.

use std::collections::HashMap;

use super::{text::Text, tree::Entry};

/// Where each heading that is to be removed starts, by the index of its entry.
pub(super) fn removed(text: Text, entries: &[Entry], kept: &[bool]) -> HashMap<usize, usize> {
    let mut starts = HashMap::new();
    if !kept.contains(&false) {
        return starts;
    }
    let gap_above = |index: usize| text.next_line(entries[index - 1].node.end)..text.line_start(entries[index].start);
    let lines_above = |index: usize| text.between(gap_above(index).start, gap_above(index).end).lines();
    let is_spaced = |index: usize| lines_above(index).any(|line| line.trim_ascii().is_empty());
    // A blank line ends a group only in a file that does not put one between all entries.
    let blank_ends_group = !(1..entries.len()).all(is_spaced);
    let mut is_group_removed = true;
    for (index, entry) in entries.iter().enumerate().rev() {
        is_group_removed &= !kept[index];
        if is_group_removed && text.starts_line(entry.start) {
            let floor = if index == 0 { 0 } else { gap_above(index).start };
            starts.extend(heading_start(text, entry, floor).map(|start| (index, start)));
        }
        let is_heading = |line: &str| comment_at(line, text.column(entry.start)).is_some();
        if index > 0 && (lines_above(index).any(is_heading) || blank_ends_group && is_spaced(index)) {
            is_group_removed = true;
        }
    }
    starts
}

/// The start of the heading's first line, at or after `floor`.
pub(super) fn heading_start(text: Text, entry: &Entry, floor: usize) -> Option<usize> {
    let (column, mut start) = (text.column(entry.start), None);
    while let Some(above) = text.line_above(start.unwrap_or(entry.start)).filter(|above| *above >= floor)
        && let Some(comment) = comment_at(text.rest_of_line(above), column)
    {
        let is_banner = ["---", "===", "***", "##", "──"].iter().any(|rule| comment.contains(rule));
        if is_banner {
            break;
        }
        // An instance that is commented out has nothing to do with the one below it.
        if comment.contains("type:") {
            return None;
        }
        start = Some(above);
    }
    start
}

/// The line's comment, if the line holds nothing else and its `#` is at `column`.
fn comment_at(line: &str, column: usize) -> Option<&str> {
    let comment = line.trim_start_matches(' ');
    (comment.starts_with('#') && line.len() - comment.len() == column).then_some(comment)
}
