//! Carries an instance's lines, with its comments and spelling, from one blueprint's text into another's.

use std::{collections::HashMap, ops::Range};

use wirebay_library::{Map, Value};

use super::{
    headings::heading_start,
    splice,
    text::Text,
    tree::{self, Node, Shape, Style},
};
use crate::util::yaml::Blocks;

/// The whole lines of an instance.
struct Lines {
    /// Where the comments directly above it start.
    heading: usize,
    /// With the comments that follow it at a deeper indentation.
    body: Range<usize>,
    column: usize,
}

/// The lines of each instance, in the order of the text. There are none if `instances` is written in flow style.
fn lines_of(text: &str) -> Vec<(String, Lines)> {
    let (root, text) = (tree::parse(text).ok().flatten(), Text(text));
    fn entries(node: &Node) -> &[tree::Entry] {
        if let Shape::Collection(Style::Block, entries) = &node.shape { entries } else { &[] }
    }
    let section = root.iter().flat_map(entries).find(|entry| entry.name().as_deref() == Some("instances"));
    let Some(section) = section else { return Vec::new() };
    let (mut all, mut floor) = (Vec::new(), text.next_line(section.start));
    for entry in entries(&section.node) {
        let (start, column) = (text.line_start(entry.start), text.column(entry.start));
        let last = entry.node.end.max(entry.start + 1);
        let mut end = if text.line_start(last) == last { last } else { text.next_line(last) };
        while text.from(text.skip_spaces(end)).starts_with('#') && text.skip_spaces(end) - end > column {
            end = text.next_line(end);
        }
        let heading = heading_start(text, entry, floor).unwrap_or(start);
        all.extend(entry.name().map(|id| (id.into_owned(), Lines { heading, body: start..end, column })));
        floor = end;
    }
    all
}

fn replaced(text: &str, parts: impl Iterator<Item = (Range<usize>, String)>) -> String {
    let (mut edited, mut next) = (String::with_capacity(text.len()), 0);
    for (range, new) in parts {
        edited.extend([Text(text).between(next, range.start), &new]);
        next = range.end;
    }
    edited + Text(text).from(next)
}

/// `text` without the comments above and below the instances `ids`.
pub(super) fn without_comments(text: &str, ids: &[&str]) -> String {
    let gone = lines_of(text).into_iter().filter(|(id, _)| ids.contains(&id.as_str()));
    let parts = gone.flat_map(|(_, lines)| {
        let body = Text(text).between(lines.body.start, lines.body.end);
        let comments = body.split_inclusive('\n').rev().take_while(|line| line.trim_start().starts_with('#'));
        let below = lines.body.end - comments.map(str::len).sum::<usize>();
        [(lines.heading..lines.body.start, String::new()), (below..lines.body.end, String::new())]
    });
    replaced(text, parts)
}

/// `text` with the instances `ids`, which it has already, written as they are in `origin`.
pub(super) fn with_lines_of(text: &str, origin: &str, ids: &[&str]) -> Option<String> {
    // With all else taken out, an alias whose anchor stays behind is written out.
    let root = tree::parse(origin).ok()??;
    let instances = root.value.as_map()?.get("instances")?.as_map()?;
    let kept = instances.iter().filter(|(id, _)| ids.contains(&id.as_str()));
    let kept: Value = kept.map(|(id, instance)| (id.clone(), instance.clone())).collect();
    let wanted: Value = Map::from_iter([("instances".to_owned(), kept)]).into();
    let alone = splice::apply(origin, Some(&root), &wanted, Blocks::Literal);
    let [headings, bodies] = [origin, &alone].map(|it| lines_of(it).into_iter().collect::<HashMap<_, _>>());
    let line_break = Text(text).line_break();
    let parts = lines_of(text).into_iter().filter_map(|(id, place)| {
        let (above, own) = (headings.get(&id)?, bodies.get(&id)?);
        let heading = Text(origin).between(above.heading, above.body.start);
        let lines = heading.lines().chain(Text(&alone).between(own.body.start, own.body.end).lines());
        let indented = |line: &str| {
            let indent = line.len() - line.trim_start_matches(' ').len();
            let column = if line.is_empty() { 0 } else { place.column };
            format!("{}{}{line_break}", " ".repeat(column), &line[indent.min(own.column)..])
        };
        Some((place.body.clone(), lines.map(indented).collect()))
    });
    Some(replaced(text, parts))
}
