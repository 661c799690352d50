//! The changes to the text that replace a value, or add and remove the entries of a collection.

use std::{collections::HashMap, ops::Range};

use serde_saphyr::granit_parser::ScalarKind;
use wirebay_library::Value;

use super::{
    text::Text,
    tree::{Entry, Node, Shape, Style, is_block},
};
use crate::util::{
    yaml as emit,
    yaml::{Blocks, Context, Emitter, Member},
};

/// Where a node stands.
#[derive(Clone, Copy)]
pub(super) enum Slot<'a> {
    Key,
    /// In a flow collection, or at the root.
    Inline,
    /// After a key that has no `:`, as in `{a}`.
    Bare,
    Block {
        entry: &'a Entry,
        lead: usize,
    },
}

impl Slot<'_> {
    pub(super) fn of(style: Style, entry: &Entry) -> Slot<'_> {
        match (style, entry.lead) {
            (Style::Block, Some(lead)) => Slot::Block { entry, lead },
            (_, None) if entry.key.is_some() => Slot::Bare,
            _ => Slot::Inline,
        }
    }
}

/// What becomes of the anchor of a value that is replaced.
#[derive(PartialEq, Eq)]
pub(super) enum Anchor {
    Kept,
    Lost,
}

/// What becomes of a collection's entries.
pub(super) struct Plan<'a> {
    pub(super) kept: Vec<bool>,
    pub(super) front: Vec<Member<'a>>,
    /// By the index of the kept entry that they follow.
    after: HashMap<usize, Vec<Member<'a>>>,
    last_kept: Option<usize>,
    /// Where the heading comment starts that is removed with an entry, by the entry's index.
    pub(super) headings: HashMap<usize, usize>,
}

impl<'a> Plan<'a> {
    pub(super) fn keeping(values: &[Option<Value>]) -> Plan<'a> {
        let (kept, last_kept) =
            (values.iter().map(Option::is_some).collect(), values.iter().rposition(Option::is_some));
        Plan { kept, front: Vec::new(), after: HashMap::new(), last_kept, headings: HashMap::new() }
    }

    pub(super) fn insert(&mut self, after: Option<usize>, member: Member<'a>) {
        after.map_or(&mut self.front, |index| self.after.entry(index).or_default()).push(member);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.front.is_empty() && self.after.is_empty() && !self.kept.contains(&false)
    }
}

pub(super) struct Layout<'a> {
    text: Text<'a>,
    emitter: Emitter,
    /// Those that start at one place apply in the order in which they were made.
    splices: Vec<(Range<usize>, String)>,
    block_scalars: Vec<&'a Node>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(text: Text<'a>, emitter: Emitter) -> Layout<'a> {
        Layout { text, emitter, splices: Vec::new(), block_scalars: Vec::new() }
    }

    fn put(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.splices.push((range, text.into()));
    }

    /// Notes that the text differs here from what was parsed.
    pub(super) fn touch(&mut self, at: usize) {
        self.put(at..at, "");
    }

    pub(super) fn keep(&mut self, node: &'a Node) {
        if self.emitter.blocks == Blocks::Quoted && matches!(node.shape, Shape::Scalar(style) if is_block(style)) {
            self.block_scalars.push(node);
        }
    }

    pub(super) fn finish(mut self) -> String {
        let text = self.text;
        let mut starts: Vec<_> = self.splices.iter().map(|(range, _)| range.start).collect();
        starts.sort_unstable();
        for node in std::mem::take(&mut self.block_scalars) {
            let next = starts.get(starts.partition_point(|start| *start < node.end));
            if next.is_some_and(|next| *next <= text.skip_trivia(node.end)) {
                let quoted = emit::scalar(&node.value, ScalarKind::DoubleQuoted, Context::Block);
                self.put(node.content..node.end, quoted + self.comment_of(node, node.content));
            }
        }
        self.splices.sort_by_key(|(range, _)| range.start);
        let (mut edited, mut at, line_break) = (String::with_capacity(text.0.len()), 0, text.line_break());
        for (range, new) in &self.splices {
            edited.extend([text.between(at, range.start), &new.replace('\n', line_break)]);
            at = at.max(range.end);
        }
        edited + text.from(at)
    }

    /// For a file that holds no value yet.
    pub(super) fn append_document(&mut self, value: &Value) {
        let (first, end) = (self.text.skip_trivia(0), self.text.0.len());
        let is_open =
            first == end || self.text.from(first).starts_with("---") && self.text.skip_trivia(first + 3) == end;
        let members: Vec<_> = emit::members(value).collect();
        self.put(end..end, if is_open { "" } else { "---\n" }.to_owned() + &self.lines(&members, 0, ""));
    }

    /// The comment on the first line of a value that follows `lead`, with the blanks before it.
    fn comment_of(&self, node: &Node, lead: usize) -> &'a str {
        let line = match node.shape {
            Shape::Scalar(style) if is_block(style) => self.text.rest_of_line(node.content),
            _ if self.text.line_end(lead) < node.content => self.text.rest_of_line(lead),
            _ => self.text.rest_of_line(node.end),
        };
        line.find('#').map_or("", |hash| &line[line[..hash].trim_end().len()..])
    }

    pub(super) fn replace(&mut self, node: &Node, value: &Value, slot: Slot) -> Anchor {
        let style = if let Shape::Scalar(style) = node.shape { style } else { ScalarKind::Plain };
        // A tag would give the new value another meaning.
        let is_anchored = node.anchor != 0 && !self.text.between(node.start, node.content).contains('!');
        let keeps_anchor = is_anchored && node.content < node.end && !matches!(slot, Slot::Bare);
        let start = if keeps_anchor { node.content } else { node.start };
        let is_tight = self.text.between(0, start).ends_with([':', '-']);
        let inline = |context| format!("{}{}", if is_tight { " " } else { "" }, emit::scalar(value, style, context));
        let new = match slot {
            Slot::Key => emit::key(&value.as_text().unwrap_or_default()),
            Slot::Inline => inline(Context::Flow),
            Slot::Bare => format!(": {}", emit::flow(value)),
            Slot::Block { entry, lead } => {
                let is_word = value.depth() == 0 && !value.as_str().is_some_and(emit::fits_literal);
                let stays_inline = match &node.shape {
                    Shape::Collection(Style::Block, _) => false,
                    Shape::Collection(_, entries) => !entries.is_empty(),
                    _ => is_word && !is_block(style),
                };
                if !stays_inline {
                    self.replace_lines(entry, lead, value);
                    return Anchor::Lost;
                }
                inline(Context::Block)
            }
        };
        self.put(start..node.end, new);
        if keeps_anchor { Anchor::Kept } else { Anchor::Lost }
    }

    fn replace_lines(&mut self, entry: &Entry, lead: usize, value: &Value) {
        let mut new = self.emitter.value((entry.name().as_deref(), value), self.text.column(entry.start));
        new.insert_str(new.find('\n').unwrap_or(new.len()), self.comment_of(&entry.node, lead));
        self.put(lead..self.text.line_end(entry.node.end), new);
    }

    /// Whole lines, with `gap` before each entry.
    fn lines(&self, members: &[Member], column: usize, gap: &str) -> String {
        let indent = " ".repeat(column);
        members
            .iter()
            .flat_map(|member| [gap.to_owned(), format!("{indent}{}\n", self.emitter.entry(*member, column))])
            .collect()
    }

    /// Adds what comes before the first entry.
    pub(super) fn open(&mut self, style: Style, entries: &[Entry], plan: &Plan) {
        let Some(first) = entries.first().filter(|_| !plan.front.is_empty()) else { return };
        let (text, column) = (self.text, self.text.column(first.start));
        let (line_start, indent) = (text.line_start(first.start), " ".repeat(column));
        let flow =
            |separator: &str| plan.front.iter().map(|new| emit::flow_entry(*new) + separator).collect::<String>();
        let (at, new) = match (style, text.starts_line(first.start)) {
            (Style::Block, true) => (line_start, self.lines(&plan.front, column, "")),
            (Style::Block, false) => (first.start, self.lines(&plan.front, column, "").split_off(column) + &indent),
            (_, true) => (line_start, flow(",\n").lines().flat_map(|line| [&indent, line, "\n"]).collect()),
            (_, false) => (first.start, flow(", ")),
        };
        self.put(at..at, new);
    }

    /// Removes an entry, or adds what follows it.
    pub(super) fn settle(&mut self, style: Style, entries: &[Entry], index: usize, plan: &Plan) {
        let added = plan.after.get(&index).map_or(&[][..], Vec::as_slice);
        match (style, plan.kept[index]) {
            (Style::Block, true) if added.is_empty() => {}
            (Style::Block, true) => self.add_to_block(entries, index, added),
            (Style::Block, false) => self.remove_from_block(entries, index, plan),
            (_, true) => {
                let has_trailing_comma = entries.last().is_some_and(|last| last.comma.is_some());
                self.add_to_flow(&entries[index], added, plan.last_kept == Some(index) && !has_trailing_comma);
            }
            (_, false) => self.remove_from_flow(&entries[index], plan.headings.get(&index).copied()),
        }
    }

    fn add_to_block(&mut self, entries: &[Entry], index: usize, added: &[Member]) {
        let (text, entry) = (self.text, &entries[index]);
        let (column, mut at) = (text.column(entry.start), text.next_line(entry.node.end));
        // Comments that are indented under an entry belong to it.
        while text.from(text.skip_spaces(at)).starts_with('#') && text.skip_spaces(at) - at > column {
            at = text.next_line(at);
        }
        let is_spaced = |pair: &[Entry]| {
            let between = text.between(text.next_line(pair[0].node.end), text.line_start(pair[1].start));
            between.lines().any(|line| line.trim_ascii().is_empty())
        };
        let gap = if entries.len() > 1 && entries.windows(2).all(is_spaced) { "\n" } else { "" };
        self.put(at..at, self.lines(added, column, gap));
    }

    fn remove_from_block(&mut self, entries: &[Entry], index: usize, plan: &Plan) {
        let (text, entry) = (self.text, &entries[index]);
        let end = text.next_line(entry.node.end);
        if text.starts_line(entry.start) {
            let start = plan.headings.get(&index).copied().unwrap_or(text.line_start(entry.start));
            // One of the two blank lines around it goes with it.
            let above = text.blank_line_above(start).filter(|_| text.rest_of_line(end).trim_ascii().is_empty());
            let above = above.filter(|_| index > 0 || plan.front.is_empty());
            return self.put(above.unwrap_or(start)..end, "");
        }
        // It shares its line with a `-`, to which the next entry moves up if nothing lies between them.
        let next = entries.get(index + 1).filter(|next| plan.kept[index + 1] && text.line_start(next.start) == end);
        self.put(entry.start..next.map_or(text.line_end(entry.node.end), |next| next.start), "");
    }

    fn add_to_flow(&mut self, entry: &Entry, added: &[Member], is_last: bool) {
        let (text, end) = (self.text, entry.node.end);
        let past = entry.comma.map_or(end, |comma| comma + 1);
        let added: Vec<_> = added.iter().map(|member| emit::flow_entry(*member)).collect();
        if !added.is_empty() && text.starts_line(entry.start) && text.ends_line(past) {
            let indent = " ".repeat(text.column(entry.start));
            if entry.comma.is_none() {
                self.put(end..end, ",");
            }
            let lines = format!("{indent}{}{}\n", added.join(&format!(",\n{indent}")), if is_last { "" } else { "," });
            return self.put(text.next_line(past)..text.next_line(past), lines);
        }
        if !added.is_empty() {
            self.put(end..end, format!(", {}", added.join(", ")));
        }
        if let Some(comma) = entry.comma.filter(|_| is_last) {
            self.put(comma..if text.ends_line(past) { past } else { text.skip_spaces(past) }, "");
        }
    }

    fn remove_from_flow(&mut self, entry: &Entry, heading: Option<usize>) {
        let (text, past) = (self.text, entry.comma.map_or(entry.node.end, |comma| comma + 1));
        let range = match (text.starts_line(entry.start), text.ends_line(past)) {
            (true, true) => heading.unwrap_or(text.line_start(entry.start))..text.next_line(past),
            (_, false) if entry.comma.is_some() => entry.start..text.skip_spaces(past),
            _ => entry.start..past,
        };
        self.put(range, "");
    }
}
