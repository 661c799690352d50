//! Builds the tree from the parser's events.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{
    ErrorKind, Event, Marker, Options, Parser, ScalarStyle, ScanError, StructureStyle::Block, Tag,
};

use super::{LineColumn, Node, Shape};
use crate::{Blueprint, Number, Problem, ProblemKind, Value, decode};

/// The deepest value, plus the levels of the file's own structure around it.
const MAX_DEPTH: usize = Value::MAX_DEPTH + 8;
const MAX_ALIASED: usize = 4_000_000;
const TAB: &str = "a tab in the indentation; YAML is indented with spaces";
const QUOTE_IT: &str = "YAML needs an expression quoted inside `{}` or `[]`, or if it has `: ` in it; \
                        write '${{ … }}'";
const NO_BREAK: &str = "a no-break space, which YAML does not take for a space; type a plain space in its place";

type ParseError = Box<Problem>;

/// The file's one document; null if there is none.
pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Node, ParseError> {
    let parsed = if bytes.len() as u64 > Blueprint::MAX_BYTES {
        Err(parse_error(ProblemKind::Limit, LineColumn::default(), too_large()))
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

/// Runs before other checks, which would report a newer version's additions as unknown keys.
fn check_version(root: Node) -> Result<Node, ParseError> {
    let Some(version) = root.get("version") else { return Ok(root) };
    match version.value().as_text().and_then(|text| text.parse::<f64>().ok()) {
        Some(1.0) => Ok(root),
        Some(newer) if newer > 1.0 => Err(syntax(
            version.location,
            format!("`version` {newer} is newer than this Wirebay, which reads version 1; upgrade Wirebay"),
        )),
        _ => Err(syntax(version.location, "`version` must be 1")),
    }
}

fn parse_error(kind: ProblemKind, location: LineColumn, message: impl Into<String>) -> ParseError {
    Box::new(Problem::error(kind, message).at(location.in_file("")))
}

fn syntax(location: LineColumn, message: impl Into<String>) -> ParseError {
    parse_error(ProblemKind::Syntax, location, message)
}

impl From<&Marker> for LineColumn {
    fn from(marker: &Marker) -> LineColumn {
        LineColumn { line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }
}

/// A finished node, with the size and depth that it has once its aliases are expanded.
#[derive(Clone)]
struct SizedNode {
    node: Node,
    weight: usize,
    depth: usize,
}

/// A list or a map whose end has not come yet.
struct OpenCollection {
    location: LineColumn,
    anchor: usize,
    weight: usize,
    depth: usize,
    content: Content,
}

enum Content {
    List(Vec<Node>),
    Map { members: IndexMap<String, Node>, key: Option<(String, LineColumn)>, merged: Vec<Node> },
}

#[derive(Default)]
struct Builder {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, SizedNode>,
    aliased: usize,
    root: Option<Node>,
}

impl Builder {
    fn build(mut self, text: &str) -> Result<Node, ParseError> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| explain(&error, text))?;
            let location = LineColumn::from(&span.start);
            if let Event::MappingStart { style: Block, .. } | Event::SequenceStart { style: Block, .. } = event {
                check_indentation(text, &span.start)?;
            }
            match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    if style.is_plain() {
                        self.check_spaces(&value, text, &span.start)?;
                    }
                    self.scalar(&value, style, tag.as_deref(), anchor_id, location)?;
                }
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, location)?,
                Event::SequenceStart { anchor_id, tag, .. } => {
                    self.start(Content::List(Vec::new()), tag.as_deref(), anchor_id, location)?;
                }
                Event::MappingStart { anchor_id, tag, .. } => {
                    let content = Content::Map { members: IndexMap::new(), key: None, merged: Vec::new() };
                    self.start(content, tag.as_deref(), anchor_id, location)?;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end()?,
                _ => {}
            }
        }
        Ok(self.root.unwrap_or(Node { location: LineColumn::default(), shape: Shape::Scalar(Value::Null) }))
    }

    fn wants_key(&self) -> bool {
        matches!(self.open.last(), Some(OpenCollection { content: Content::Map { key: None, .. }, .. }))
    }

    /// With a no-break space, `a: 1` is still YAML, but a text in place of a map.
    fn check_spaces(&self, scalar: &str, text: &str, start: &Marker) -> Result<(), ParseError> {
        let Some(offset) = no_break_space(scalar) else { return Ok(()) };
        let before = start.byte_offset().and_then(|offset| text.get(..offset)).unwrap_or_default();
        let before = before.trim_end_matches([' ', '-']);
        if self.wants_key() || before.is_empty() || before.ends_with('\n') {
            let location = LineColumn::from(start);
            return Err(syntax(LineColumn { column: location.column + offset, ..location }, NO_BREAK));
        }
        Ok(())
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        anchor: usize,
        location: LineColumn,
    ) -> Result<(), ParseError> {
        check_tag(tag, location)?;
        let is_key = self.wants_key();
        if is_key && style.is_plain() && text.rsplit_once("${{").is_some_and(|(_, rest)| !rest.contains("}}")) {
            return Err(syntax(location, QUOTE_IT));
        }
        let is_text = tag.map_or(!style.is_plain(), |tag| tag.is_yaml_core_schema_tag("str"));
        let value = if is_key || is_text { text.into() } else { plain(text) };
        let node = Node { location, shape: Shape::Scalar(value) };
        self.add(SizedNode { node, weight: 1 + text.len() / 64, depth: 0 }, anchor)
    }

    fn alias(&mut self, anchor: usize, location: LineColumn) -> Result<(), ParseError> {
        let sized =
            self.anchors.get(&anchor).ok_or_else(|| syntax(location, "an alias stands inside its own anchor"))?;
        let mut sized = sized.clone();
        sized.node.location = location;
        self.aliased += sized.weight;
        if self.aliased > MAX_ALIASED {
            return Err(parse_error(ProblemKind::Limit, location, "aliases expand past the limit of 4,000,000 values"));
        }
        if self.open.len() + sized.depth > MAX_DEPTH {
            return Err(parse_error(ProblemKind::Limit, location, too_deep()));
        }
        self.add(sized, 0)
    }

    fn start(
        &mut self,
        content: Content,
        tag: Option<&Tag>,
        anchor: usize,
        location: LineColumn,
    ) -> Result<(), ParseError> {
        check_tag(tag, location)?;
        if self.open.len() == MAX_DEPTH {
            return Err(parse_error(ProblemKind::Limit, location, too_deep()));
        }
        self.open.push(OpenCollection { location, anchor, weight: 1, depth: 1, content });
        Ok(())
    }

    fn end(&mut self) -> Result<(), ParseError> {
        let Some(OpenCollection { location, anchor, weight, depth, content }) = self.open.pop() else { return Ok(()) };
        let shape = match content {
            Content::List(items) => Shape::List(items.into()),
            Content::Map { members, merged, .. } => Shape::Map(Arc::new(merge(members, &merged)?)),
        };
        self.add(SizedNode { node: Node { location, shape }, weight, depth }, anchor)
    }

    fn add(&mut self, sized: SizedNode, anchor: usize) -> Result<(), ParseError> {
        if anchor != 0 {
            self.anchors.insert(anchor, sized.clone());
        }
        let SizedNode { node, weight, depth } = sized;
        let Some(open) = self.open.last_mut() else {
            // A stray `---` starts an empty document, which says nothing.
            if !node.is_null() && self.root.replace(node.clone()).is_some() {
                return Err(syntax(node.location, "a second YAML document starts here; a file holds one"));
            }
            return Ok(());
        };
        open.weight += weight;
        open.depth = open.depth.max(depth + 1);
        match &mut open.content {
            Content::List(items) => items.push(node),
            Content::Map { members, key, merged } => match key.take() {
                Some((name, location)) if name == "<<" => merged.push(Node { location, ..node }),
                Some((name, location)) => drop(members.insert(name, Node { location, ..node })),
                None => *key = Some((new_key(&node, members)?, node.location)),
            },
        }
        Ok(())
    }
}

fn new_key(node: &Node, members: &IndexMap<String, Node>) -> Result<String, ParseError> {
    let name = if let Shape::Scalar(value) = &node.shape { value.as_text() } else { None };
    let name = name.ok_or_else(|| {
        syntax(node.location, format!("a key must be text, not {}; quote a value that starts with `{{{{`", node.kind()))
    })?;
    match members.get(&*name) {
        Some(first) => {
            Err(syntax(node.location, format!("duplicate key `{name}`; the first is on line {}", first.location.line)))
        }
        None => Ok(name.into_owned()),
    }
}

/// A map's own members win over merged ones, and an earlier merge over a later.
fn merge(mut own: IndexMap<String, Node>, merged: &[Node]) -> Result<IndexMap<String, Node>, ParseError> {
    if merged.is_empty() {
        own.shrink_to_fit();
        return Ok(own);
    }
    let mut members = IndexMap::new();
    for source in merged.iter().flat_map(Node::items) {
        if !source.is_map() {
            return Err(syntax(source.location, format!("`<<` merges maps, not {}", source.kind())));
        }
        for (name, node) in source.members() {
            members.entry(name.clone()).or_insert_with(|| node.clone());
        }
    }
    members.extend(own);
    Ok(members)
}

/// The parser lets a tab pass if enough spaces come before it.
fn check_indentation(text: &str, start: &Marker) -> Result<(), ParseError> {
    let before = start.byte_offset().and_then(|offset| text.get(..offset)).unwrap_or_default();
    let earlier = before.trim_end_matches([' ', '\t']);
    match before[earlier.len()..].find('\t') {
        Some(tab) if earlier.is_empty() || earlier.ends_with('\n') => {
            Err(syntax(LineColumn { column: tab as u32 + 1, ..start.into() }, TAB))
        }
        _ => Ok(()),
    }
}

fn check_tag(tag: Option<&Tag>, location: LineColumn) -> Result<(), ParseError> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema() => Err(syntax(
            location,
            format!("the tag `{}` means nothing here; quote text that starts with `!`", tag.original()),
        )),
        _ => Ok(()),
    }
}

/// Types a plain scalar only if it would print back as the same text. Any other stays text until a schema converts it.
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

fn explain(error: &ScanError, text: &str) -> ParseError {
    let location = LineColumn::from(error.marker());
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return parse_error(ProblemKind::Limit, location, too_deep());
    }
    let lines = || (1..).zip(text.lines()).skip((location.line as usize).saturating_sub(1));
    // The scanner may blame the scalar that comes before a line with a tab.
    let reach = if matches!(error.kind(), ErrorKind::TabInPlainScalar) { usize::MAX } else { 1 };
    let tab = lines().take(reach).find_map(|(line, text)| {
        let indentation = text.len() - text.trim_start_matches(' ').len();
        text[indentation..].starts_with('\t').then_some(LineColumn { line, column: indentation as u32 + 1 })
    });
    if let Some(location) = tab {
        return syntax(location, TAB);
    }
    // The scanner reports a missing space only at the next key, so the line before is searched too.
    let said = (1..=location.line)
        .zip(text.lines())
        .filter(|(_, line)| !matches!(line.trim_start_matches(' ').chars().next(), None | Some('#')));
    let last_two = said.fold([None, None], |[_, last], line| [last, Some(line)]);
    let odd = |(line, text)| Some(LineColumn { line, column: no_break_space(text)? + 1 });
    if let Some(location) = last_two.into_iter().flatten().find_map(odd) {
        return syntax(location, NO_BREAK);
    }
    if let Some((line, _)) = last_two.into_iter().flatten().find(|(_, line)| line.starts_with("```")) {
        return syntax(LineColumn { line, column: 1 }, "a Markdown fence (```) is not YAML; delete this line");
    }
    let bare = |line: &str| line.match_indices("${{").any(|(start, _)| !line[..start].ends_with(['"', '\'']));
    match lines().next() {
        Some((_, line)) if bare(line) => syntax(location, format!("{QUOTE_IT} ({})", error.info())),
        Some((_, line)) if line.chars().nth((location.column as usize).saturating_sub(1)) == Some('*') => syntax(
            location,
            "`*` starts an alias, and no anchor has this name; quote text that starts with `*`, as in '*.example.test'",
        ),
        _ => syntax(location, format!("this is not valid YAML: {}", error.info())),
    }
}
