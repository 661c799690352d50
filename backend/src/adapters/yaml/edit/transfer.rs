//! Carries an instance's lines, with its comments and spelling, from one blueprint's text into another's.

use std::{collections::HashMap, ops::Range};

use indexmap::IndexMap;
use wirebay_library::{Blueprint, Map, Value, decode};

use super::{
    Written,
    headings::heading_start,
    rewrite, splice,
    text::Text,
    tree::{self, Node, Shape, Style},
};
use crate::{ports::project::InstanceEdit, util::yaml::Blocks};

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
fn without_comments(text: &str, ids: &[&str]) -> String {
    let gone = lines_of(text).into_iter().filter(|(id, _)| ids.contains(&id.as_str()));
    let parts = gone.flat_map(|(_, lines)| {
        let body = Text(text).between(lines.body.start, lines.body.end);
        let comments = body.split_inclusive('\n').rev().take_while(|line| line.trim_start().starts_with('#'));
        let below = lines.body.end - comments.map(str::len).sum::<usize>();
        [(lines.heading..lines.body.start, String::new()), (below..lines.body.end, String::new())]
    });
    replaced(text, parts)
}

/// A text with only the instances `ids` of `origin`. An alias whose anchor is not among them is written out.
fn only(origin: &str, ids: &[&str]) -> Option<String> {
    let root = tree::parse(origin).ok()??;
    let instances = root.value.as_map()?.get("instances")?.as_map()?;
    let kept = instances.iter().filter(|(id, _)| ids.contains(&id.as_str()));
    let kept: Value = kept.map(|(id, instance)| (id.clone(), instance.clone())).collect();
    let wanted: Value = Map::from_iter([("instances".to_owned(), kept)]).into();
    Some(splice::apply(origin, Some(&root), &wanted, Blocks::Literal))
}

/// `text` with the lines that its instances have in `alone`, below the comments that they have in `origin`.
fn with_lines_of(text: &str, alone: &str, origin: &str) -> String {
    let [headings, bodies] = [origin, alone].map(|it| lines_of(it).into_iter().collect::<HashMap<_, _>>());
    let line_break = Text(text).line_break();
    let parts = lines_of(text).into_iter().filter_map(|(id, place)| {
        let (above, own) = (headings.get(&id)?, bodies.get(&id)?);
        let heading = Text(origin).between(above.heading, above.body.start);
        let lines = heading.lines().chain(Text(alone).between(own.body.start, own.body.end).lines());
        let indented = |line: &str| {
            let indent = line.len() - line.trim_start_matches(' ').len();
            let column = if line.is_empty() { 0 } else { place.column };
            format!("{}{}{line_break}", " ".repeat(column), &line[indent.min(own.column)..])
        };
        Some((place.body.clone(), lines.map(indented).collect()))
    });
    replaced(text, parts)
}

/// The file without the comments of the instances that `edits` remove.
pub(super) fn before_removal(bytes: &[u8], old: &Blueprint, edits: &[InstanceEdit]) -> Option<Written> {
    let removed =
        edits.iter().filter_map(|it| if let InstanceEdit::Remove { id } = it { Some(id.as_str()) } else { None });
    let (text, encoding) = decode(bytes).ok()?;
    let edited = encoding.encode(&without_comments(&text, &removed.collect::<Vec<_>>()));
    let new = Blueprint::parse(&old.file, &edited).ok()?;
    // What looks like a comment may be the last line of a block scalar.
    (new.document() == old.document()).then_some((new, edited))
}

/// The file, to which `edits` have added instances, with those written as they are in `origin`. `None` if they would not
/// read the same there.
pub(super) fn after_addition((new, bytes): &Written, edits: &[InstanceEdit], origin: &str) -> Option<Written> {
    let added = edits.iter().filter_map(|it| if let InstanceEdit::Add(instance) = it { Some(instance) } else { None });
    let added: IndexMap<_, _> = added.map(|instance| (instance.id.clone(), instance.clone())).collect();
    let ids: Vec<_> = added.keys().map(String::as_str).collect();
    let alone = only(origin, &ids)?.into_bytes();
    let parsed = Blueprint::parse(&new.file, &alone).ok()?;
    let (parsed, alone) = rewrite(&alone, &parsed, &added.clone().into(), &parsed.annotations, None).ok()?;
    let (mut wanted, carried) = (new.document(), parsed.document());
    for path in ids.iter().map(|id| Blueprint::path_of(id)) {
        path.set(&mut wanted, path.get(&carried)?);
    }
    let (text, encoding) = decode(bytes).ok()?;
    let edited = encoding.encode(&with_lines_of(&text, str::from_utf8(&alone).ok()?, origin));
    Blueprint::parse(&new.file, &edited).ok().filter(|it| it.document() == wanted).map(|it| (it, edited))
}
