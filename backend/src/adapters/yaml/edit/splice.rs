//! Walks a document beside the value that it should have, and decides what stays, what goes and what is new.
//!
//! The walk is in the order of the text, so an alias is met after its anchor has been dealt with. The alias stays if
//! it still gives what is wanted in its place, and is written out if not.

use std::collections::HashMap;

use wirebay_library::{Map, Value};

use super::{
    headings,
    layout::{Anchor, Layout, Plan, Slot},
    text::Text,
    tree::{self, Entry, Node, Shape, Style},
};
use crate::util::yaml::{Blocks, Emitter, Member};

/// Beyond this many comparisons, the items of a list are paired by their positions.
const MAX_COMPARISONS: usize = 1_000_000;

/// The text with the value `wanted`.
pub(super) fn apply(original: &str, root: Option<&Node>, wanted: &Value, blocks: Blocks) -> String {
    let line_break = Text(original).line_break();
    let is_open_ended = !original.is_empty() && !original.ends_with(['\n', '\r']);
    let whole = if is_open_ended { format!("{original}{line_break}") } else { original.to_owned() };
    let text = Text(&whole);
    let emitter = Emitter { step: root.and_then(|root| step(text, root)).unwrap_or(2), blocks };
    let mut walk = Walk { layout: Layout::new(text, emitter), text, blocks, depth: 0, anchors: HashMap::new() };
    match root {
        Some(root) => walk.node(root, wanted, Slot::Inline),
        None => walk.layout.append_document(wanted),
    }
    if is_open_ended {
        walk.layout.touch(whole.len());
    }
    let mut edited = walk.layout.finish();
    if is_open_ended && blocks == Blocks::Literal && edited.ends_with(line_break) {
        edited.truncate(edited.len() - line_break.len());
    }
    edited
}

/// How far the file indents a map under its key.
fn step(text: Text, root: &Node) -> Option<usize> {
    let Shape::Collection(Style::Block, entries) = &root.shape else { return None };
    entries.iter().find_map(|entry| match entry.node.shape {
        Shape::Collection(Style::Block, _) => {
            text.column(entry.node.content).checked_sub(text.column(entry.start)).filter(|step| *step > 0)
        }
        _ => None,
    })
}

struct Walk<'a> {
    layout: Layout<'a>,
    text: Text<'a>,
    blocks: Blocks,
    /// How many collections the walk is inside. At 1 it meets the sections `instances`, `frames` and `notes`.
    depth: usize,
    /// What each anchor that is still there holds after the edit.
    anchors: HashMap<usize, Value>,
}

impl<'a> Walk<'a> {
    fn node(&mut self, node: &'a Node, wanted: &Value, slot: Slot) {
        // Most of a file is untouched. It needs a visit only for its anchors, or to have its block scalars quoted.
        if !node.is_shared && self.blocks == Blocks::Literal && node.value == *wanted {
            return;
        }
        let stays = match &node.shape {
            Shape::Alias(anchor) => self.anchors.get(anchor) == Some(wanted),
            Shape::Collection(style, entries) if !entries.is_empty() => self.collection(node, *style, entries, wanted),
            _ => node.value == *wanted,
        };
        if stays {
            self.layout.keep(node);
        }
        if (stays || self.layout.replace(node, wanted, slot) == Anchor::Kept) && node.anchor != 0 {
            self.anchors.insert(node.anchor, wanted.clone());
        }
    }

    /// Edits a collection in place. Returns false, with nothing done, if it has to be written anew.
    fn collection(&mut self, node: &Node, style: Style, entries: &'a [Entry], wanted: &Value) -> bool {
        let (values, mut plan) = match (&node.value, wanted) {
            (Value::Map(_), Value::Map(wanted)) => self.plan_map(entries, wanted),
            (Value::List(_), Value::List(wanted)) => plan_list(entries, wanted),
            _ => return false,
        };
        let possible = match style {
            Style::Block => plan.kept.contains(&true) || !plan.front.is_empty(),
            Style::Flow => plan.kept.contains(&true),
            Style::Pair => plan.is_idle(),
        };
        if !possible {
            return false;
        }
        if self.depth == 1 {
            plan.headings = headings::removed(self.text, entries, &plan.kept);
        }
        self.layout.open(style, entries, &plan);
        self.depth += 1;
        for (index, (entry, value)) in entries.iter().zip(&values).enumerate() {
            if let Some(value) = value {
                if let Some(key) = &entry.key {
                    self.node(key, entry.renamed.as_ref().unwrap_or(&key.value), Slot::Key);
                }
                self.node(&entry.node, value, Slot::of(style, entry));
            }
            self.layout.settle(style, entries, index, &plan);
        }
        self.depth -= 1;
        true
    }

    /// What the value of a `<<` will be if it stays. `None` if one of its anchors is gone, or can no longer be merged.
    fn source(&self, node: &Node) -> Option<Value> {
        match &node.shape {
            Shape::Alias(anchor) => {
                let value = self.anchors.get(anchor)?;
                let is_map = |value: &Value| value.as_map().is_some();
                let is_still_list = node.value.as_list().and(value.as_list()).is_some_and(|it| it.iter().all(is_map));
                (is_map(value) || is_still_list).then(|| value.clone())
            }
            Shape::Collection(_, items) if node.value.as_list().is_some() => {
                items.iter().map(|item| self.source(&item.node)).collect()
            }
            _ => Some(node.value.clone()),
        }
    }

    /// Plans a map's edit, and returns the wanted value of each entry that stays.
    fn plan_map<'w>(&self, entries: &[Entry], wanted: &'w Map) -> (Vec<Option<Value>>, Plan<'w>) {
        let own: HashMap<_, _> = (0..).zip(entries).filter_map(|(index, entry)| Some((entry.name()?, index))).collect();
        let merges = || entries.iter().filter(|entry| entry.is_merge());
        let sources: Option<Vec<_>> = merges().map(|entry| self.source(&entry.node)).collect();
        // A member that is merged in can be overridden, but not taken away.
        let merged =
            sources.as_ref().map(tree::merged).filter(|merged| merged.keys().all(|name| wanted.contains_key(name)));
        let values: Vec<_> = entries
            .iter()
            .map(|entry| match entry.is_merge() {
                true => merged.as_ref().and_then(|_| self.source(&entry.node)),
                false => wanted.get(&*entry.name()?).cloned(),
            })
            .collect();
        let mut plan = Plan::keeping(&values);
        let mut last = entries.iter().position(Entry::is_merge).filter(|index| plan.kept[*index]);
        for (name, value) in wanted {
            match own.get(name.as_str()) {
                Some(index) => last = Some(*index),
                None if merged.as_ref().is_some_and(|merged| merged.get(name) == Some(value)) => {}
                None => plan.insert(last, (Some(name), value)),
            }
        }
        (values, plan)
    }
}

/// Items that are still wanted stay. Between them, old items turn into new ones for as long as there are both.
fn plan_list<'w>(entries: &[Entry], wanted: &'w [Value]) -> (Vec<Option<Value>>, Plan<'w>) {
    let (mut matches, mut next, mut comparisons) = (Vec::new(), 0, 0);
    for (index, entry) in entries.iter().enumerate() {
        let is_in_step = wanted.get(next) == Some(&entry.node.value);
        let reach = if is_in_step || comparisons > MAX_COMPARISONS { 1 } else { wanted.len() - next };
        comparisons += reach;
        if let Some(skipped) = wanted[next..].iter().take(reach).position(|item| *item == entry.node.value) {
            matches.push((index, next + skipped));
            next += skipped + 1;
        }
    }
    let mut values = vec![None; entries.len()];
    let mut added: Vec<(Option<usize>, Member)> = Vec::new();
    let (mut old, mut new, mut last) = (0, 0, None);
    for (old_end, new_end) in matches.into_iter().chain([(entries.len(), wanted.len())]) {
        for item in &wanted[new..new_end] {
            if old < old_end {
                (values[old], last) = (Some(item.clone()), Some(old));
                old += 1;
            } else {
                added.push((last, (None, item)));
            }
        }
        if let Some(value) = values.get_mut(old_end) {
            (*value, last) = (Some(wanted[new_end].clone()), Some(old_end));
        }
        (old, new) = (old_end + 1, new_end + 1);
    }
    let mut plan = Plan::keeping(&values);
    added.into_iter().for_each(|(after, item)| plan.insert(after, item));
    (values, plan)
}
