//! Builds the tree from the parser's events.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{
    ErrorKind, Event, Marker, Options, Parser, ScalarStyle, ScanError, StructureStyle::Block, Tag,
};

use super::{Node, Shape, Spot, decode};
use crate::{Blueprint, Number, Problem, ProblemKind, Value};

/// A value may be as deep as its limit below the levels of the file that hold it.
const MAX_DEPTH: usize = Value::MAX_DEPTH + 8;
const MAX_ALIASED: usize = 4_000_000;
const TAB: &str = "a tab in the indentation; YAML is indented with spaces";
const QUOTE_IT: &str = "YAML needs an expression quoted inside `{}` or `[]`, or if it has `: ` in it; \
                        write '${{ … }}'";
const NO_BREAK: &str = "a no-break space, which YAML does not take for a space; type a plain space in its place";

type Refusal = Box<Problem>;

/// The file's one document; null if there is none.
pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Node, Refusal> {
    let parsed = if bytes.len() as u64 > Blueprint::MAX_BYTES {
        Err(refusal(ProblemKind::Limit, Spot::default(), too_large()))
    } else {
        decode(bytes).and_then(|(text, _)| Builder::default().build(&text)).and_then(check_version)
    };
    parsed.map_err(|mut problem| {
        problem.place.get_or_insert_default().file = file.to_owned();
        problem
    })
}

pub(crate) fn too_large() -> String {
    format!("the file is larger than the limit of {} MiB", Blueprint::MAX_BYTES >> 20)
}

pub(crate) fn too_deep() -> String {
    format!("the nesting is deeper than the limit of {} levels", Value::MAX_DEPTH)
}

/// Comes before all else, since what a newer version adds would read as so many unknown keys.
fn check_version(root: Node) -> Result<Node, Refusal> {
    let Some(version) = root.get("version") else { return Ok(root) };
    match version.value().as_text().and_then(|text| text.parse::<f64>().ok()) {
        Some(1.0) => Ok(root),
        Some(newer) if newer > 1.0 => Err(syntax(
            version.spot,
            format!("`version` {newer} is newer than this Wirebay, which reads version 1; upgrade Wirebay"),
        )),
        _ => Err(syntax(version.spot, "`version` must be 1")),
    }
}

fn refusal(kind: ProblemKind, spot: Spot, message: impl Into<String>) -> Refusal {
    Box::new(Problem::error(kind, message).at(spot.in_file("")))
}

fn syntax(spot: Spot, message: impl Into<String>) -> Refusal {
    refusal(ProblemKind::Syntax, spot, message)
}

impl From<&Marker> for Spot {
    fn from(marker: &Marker) -> Spot {
        Spot { line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }
}

/// A finished node, with what it would cost if its aliases were written out.
#[derive(Clone)]
struct Built {
    node: Node,
    weight: usize,
    depth: usize,
}

/// A list or a map whose end has not come yet.
struct Open {
    spot: Spot,
    anchor: usize,
    weight: usize,
    depth: usize,
    content: Content,
}

enum Content {
    List(Vec<Node>),
    Map { members: IndexMap<String, Node>, key: Option<(String, Spot)>, merged: Vec<Node> },
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Built>,
    aliased: usize,
    root: Option<Node>,
}

impl Builder {
    fn build(mut self, text: &str) -> Result<Node, Refusal> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| explain(&error, text))?;
            let spot = Spot::from(&span.start);
            if let Event::MappingStart { style: Block, .. } | Event::SequenceStart { style: Block, .. } = event {
                check_indentation(text, &span.start)?;
            }
            match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    if style.is_plain() {
                        self.check_spaces(&value, text, &span.start)?;
                    }
                    self.scalar(&value, style, tag.as_deref(), anchor_id, spot)?;
                }
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, spot)?,
                Event::SequenceStart { anchor_id, tag, .. } => {
                    self.start(Content::List(Vec::new()), tag.as_deref(), anchor_id, spot)?;
                }
                Event::MappingStart { anchor_id, tag, .. } => {
                    let content = Content::Map { members: IndexMap::new(), key: None, merged: Vec::new() };
                    self.start(content, tag.as_deref(), anchor_id, spot)?;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end()?,
                _ => {}
            }
        }
        Ok(self.root.unwrap_or(Node { spot: Spot::default(), shape: Shape::Scalar(Value::Null) }))
    }

    fn wants_key(&self) -> bool {
        matches!(self.open.last(), Some(Open { content: Content::Map { key: None, .. }, .. }))
    }

    /// With a no-break space, `a: 1` is still YAML, but a text in place of a map.
    fn check_spaces(&self, scalar: &str, text: &str, start: &Marker) -> Result<(), Refusal> {
        let Some(offset) = no_break_space(scalar) else { return Ok(()) };
        let before = start.byte_offset().and_then(|offset| text.get(..offset)).unwrap_or_default();
        let before = before.trim_end_matches([' ', '-']);
        if self.wants_key() || before.is_empty() || before.ends_with('\n') {
            let spot = Spot::from(start);
            return Err(syntax(Spot { column: spot.column + offset, ..spot }, NO_BREAK));
        }
        Ok(())
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        anchor: usize,
        spot: Spot,
    ) -> Result<(), Refusal> {
        check_tag(tag, spot)?;
        let is_key = self.wants_key();
        if is_key && style.is_plain() && text.rsplit_once("${{").is_some_and(|(_, rest)| !rest.contains("}}")) {
            return Err(syntax(spot, QUOTE_IT));
        }
        let is_text = tag.map_or(!style.is_plain(), |tag| tag.is_yaml_core_schema_tag("str"));
        let value = if is_key || is_text { text.into() } else { plain(text) };
        let node = Node { spot, shape: Shape::Scalar(value) };
        self.add(Built { node, weight: 1 + text.len() / 64, depth: 0 }, anchor)
    }

    fn alias(&mut self, anchor: usize, spot: Spot) -> Result<(), Refusal> {
        let built = self.anchors.get(&anchor).ok_or_else(|| syntax(spot, "an alias stands inside its own anchor"))?;
        let mut built = built.clone();
        built.node.spot = spot;
        self.aliased += built.weight;
        if self.aliased > MAX_ALIASED {
            return Err(refusal(ProblemKind::Limit, spot, "aliases expand past the limit of 4,000,000 values"));
        }
        if self.open.len() + built.depth > MAX_DEPTH {
            return Err(refusal(ProblemKind::Limit, spot, too_deep()));
        }
        self.add(built, 0)
    }

    fn start(&mut self, content: Content, tag: Option<&Tag>, anchor: usize, spot: Spot) -> Result<(), Refusal> {
        check_tag(tag, spot)?;
        if self.open.len() == MAX_DEPTH {
            return Err(refusal(ProblemKind::Limit, spot, too_deep()));
        }
        self.open.push(Open { spot, anchor, weight: 1, depth: 1, content });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Refusal> {
        let Some(Open { spot, anchor, weight, depth, content }) = self.open.pop() else { return Ok(()) };
        let shape = match content {
            Content::List(items) => Shape::List(items.into()),
            Content::Map { members, merged, .. } => Shape::Map(Arc::new(merge(members, &merged)?)),
        };
        self.add(Built { node: Node { spot, shape }, weight, depth }, anchor)
    }

    fn add(&mut self, built: Built, anchor: usize) -> Result<(), Refusal> {
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        let Built { node, weight, depth } = built;
        let Some(open) = self.open.last_mut() else {
            // A stray `---` starts an empty document, which says nothing.
            if !node.is_null() && self.root.replace(node.clone()).is_some() {
                return Err(syntax(node.spot, "a second YAML document starts here; a file holds one"));
            }
            return Ok(());
        };
        open.weight += weight;
        open.depth = open.depth.max(depth + 1);
        match &mut open.content {
            Content::List(items) => items.push(node),
            Content::Map { members, key, merged } => match key.take() {
                Some((name, spot)) if name == "<<" => merged.push(Node { spot, ..node }),
                Some((name, spot)) => drop(members.insert(name, Node { spot, ..node })),
                None => *key = Some((new_key(&node, members)?, node.spot)),
            },
        }
        Ok(())
    }
}

fn new_key(node: &Node, members: &IndexMap<String, Node>) -> Result<String, Refusal> {
    let name = if let Shape::Scalar(value) = &node.shape { value.as_text() } else { None };
    let name = name.ok_or_else(|| {
        syntax(node.spot, format!("a key must be text, not {}; quote a value that starts with `{{{{`", node.kind()))
    })?;
    match members.get(&*name) {
        Some(first) => {
            Err(syntax(node.spot, format!("duplicate key `{name}`; the first is on line {}", first.spot.line)))
        }
        None => Ok(name.into_owned()),
    }
}

/// A map's own members win over merged ones, and an earlier merge over a later.
fn merge(mut own: IndexMap<String, Node>, merged: &[Node]) -> Result<IndexMap<String, Node>, Refusal> {
    if merged.is_empty() {
        own.shrink_to_fit();
        return Ok(own);
    }
    let mut members = IndexMap::new();
    for source in merged.iter().flat_map(Node::items) {
        if !source.is_map() {
            return Err(syntax(source.spot, format!("`<<` merges maps, not {}", source.kind())));
        }
        for (name, node) in source.members() {
            members.entry(name.clone()).or_insert_with(|| node.clone());
        }
    }
    members.extend(own);
    Ok(members)
}

/// The parser lets a tab pass if enough spaces come before it.
fn check_indentation(text: &str, start: &Marker) -> Result<(), Refusal> {
    let before = start.byte_offset().and_then(|offset| text.get(..offset)).unwrap_or_default();
    let earlier = before.trim_end_matches([' ', '\t']);
    match before[earlier.len()..].find('\t') {
        Some(tab) if earlier.is_empty() || earlier.ends_with('\n') => {
            Err(syntax(Spot { column: tab as u32 + 1, ..start.into() }, TAB))
        }
        _ => Ok(()),
    }
}

fn check_tag(tag: Option<&Tag>, spot: Spot) -> Result<(), Refusal> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema() => Err(syntax(
            spot,
            format!("the tag `{}` means nothing here; quote text that starts with `!`", tag.original()),
        )),
        _ => Ok(()),
    }
}

/// Only what prints back as the same text is typed here. The rest waits for a schema.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" => Value::Null,
        "true" => true.into(),
        "false" => false.into(),
        _ if text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => text
            .parse::<Number>()
            .ok()
            .filter(|number| number.as_str() == text)
            .map_or_else(|| text.into(), Value::from),
        _ => Value::bare(text),
    }
}

/// The offset of a no-break space that stands in the indentation, or after a dash or a key.
fn no_break_space(line: &str) -> Option<u32> {
    let (before, _) = line.split_once(['\u{a0}', '\u{202f}', '\u{2007}'])?;
    let key = before.trim_start_matches([' ', '-']);
    let is_key = key.strip_suffix(':').is_some_and(|key| !key.contains([' ', '#']));
    (key.is_empty() || is_key).then(|| before.chars().count() as u32)
}

fn explain(error: &ScanError, text: &str) -> Refusal {
    let spot = Spot::from(error.marker());
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return refusal(ProblemKind::Limit, spot, too_deep());
    }
    let lines = || (1..).zip(text.lines()).skip((spot.line as usize).saturating_sub(1));
    // The scanner may blame the scalar that comes before a line with a tab.
    let reach = if matches!(error.kind(), ErrorKind::TabInPlainScalar) { usize::MAX } else { 1 };
    let tab = lines().take(reach).find_map(|(line, text)| {
        let indentation = text.len() - text.trim_start_matches(' ').len();
        text[indentation..].starts_with('\t').then_some(Spot { line, column: indentation as u32 + 1 })
    });
    if let Some(spot) = tab {
        return syntax(spot, TAB);
    }
    // The scanner notices a missing space only at the next key.
    let said = (1..=spot.line)
        .zip(text.lines())
        .filter(|(_, line)| !matches!(line.trim_start_matches(' ').chars().next(), None | Some('#')));
    let last_two = said.fold([None, None], |[_, last], line| [last, Some(line)]);
    let odd = |(line, text)| Some(Spot { line, column: no_break_space(text)? + 1 });
    if let Some(spot) = last_two.into_iter().flatten().find_map(odd) {
        return syntax(spot, NO_BREAK);
    }
    if let Some((line, _)) = last_two.into_iter().flatten().find(|(_, line)| line.starts_with("```")) {
        return syntax(Spot { line, column: 1 }, "a Markdown fence (```) is not YAML; delete this line");
    }
    let bare = |line: &str| line.match_indices("${{").any(|(start, _)| !line[..start].ends_with(['"', '\'']));
    match lines().next() {
        Some((_, line)) if bare(line) => syntax(spot, format!("{QUOTE_IT} ({})", error.info())),
        Some((_, line)) if line.chars().nth((spot.column as usize).saturating_sub(1)) == Some('*') => syntax(
            spot,
            "`*` starts an alias, and no anchor has this name; quote text that starts with `*`, as in '*.example.test'",
        ),
        _ => syntax(spot, format!("this is not valid YAML: {}", error.info())),
    }
}
