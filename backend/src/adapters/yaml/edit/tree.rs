//! A YAML document with the place of every value in its text.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarKind, Span, StrInput, StructureStyle};
use wirebay_library::{Map, Number, Value};

use super::text::Text;

pub(super) const MERGE: &str = "<<";

pub(super) struct Node {
    /// With aliases and merges resolved.
    pub(super) value: Value,
    /// Zero for none.
    pub(super) anchor: usize,
    /// Where its anchor or tag begins, or else its content.
    pub(super) start: usize,
    /// Past its anchor and tag.
    pub(super) content: usize,
    pub(super) end: usize,
    pub(super) shape: Shape,
    /// Whether it, or anything in it, is an alias or has an anchor.
    pub(super) is_shared: bool,
}

pub(super) enum Shape {
    Scalar(ScalarKind),
    Alias(usize),
    Collection(Style, Vec<Entry>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Block,
    Flow,
    /// The map without braces in `[a: 1]`.
    Pair,
}

/// A member of a map, or an item of a list.
pub(super) struct Entry {
    pub(super) start: usize,
    pub(super) key: Option<Node>,
    /// The key that it is to have in place of its own.
    pub(super) renamed: Option<Value>,
    /// Past the `:` or the `-`, if it has one.
    pub(super) lead: Option<usize>,
    pub(super) node: Node,
    pub(super) comma: Option<usize>,
}

impl Node {
    fn member(&mut self, name: &str) -> Option<&mut Entry> {
        let Shape::Collection(_, entries) = &mut self.shape else { return None };
        entries.iter_mut().find(|entry| entry.name().as_deref() == Some(name))
    }

    /// Makes a member of the map `section` stand for the one called `to`, so that it keeps its place and its comments.
    pub(super) fn rename(&mut self, section: &str, from: &str, to: &str) {
        if let Some(entry) = self.member(section).and_then(|section| section.node.member(from)) {
            entry.renamed = Some(to.into());
        }
    }
}

impl Entry {
    pub(super) fn name(&self) -> Option<std::borrow::Cow<'_, str>> {
        self.renamed.as_ref().unwrap_or(&self.key.as_ref()?.value).as_text()
    }

    pub(super) fn is_merge(&self) -> bool {
        self.name().is_some_and(|name| name == MERGE)
    }
}

/// The members that the values of `<<` keys give. An earlier one wins.
pub(super) fn merged<'a>(sources: impl IntoIterator<Item = &'a Value>) -> Map {
    let maps = sources.into_iter().flat_map(|source| source.as_list().unwrap_or(std::slice::from_ref(source)));
    let mut members = Map::default();
    for (name, value) in maps.filter_map(Value::as_map).flatten() {
        members.entry(name.clone()).or_insert_with(|| value.clone());
    }
    members
}

/// The document that is not empty. The text has been read as a blueprint, which bounds its depth.
pub(super) fn parse(text: &str) -> Result<Option<Node>, String> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let events = Parser::new_from_str_with_options(text, options);
    let mut builder = Builder { text: Text(text), events, at: 0, anchors: HashMap::new() };
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(None),
            (Event::DocumentStart { explicit, .. }, span) => {
                if explicit {
                    builder.at = end_of(&span)?;
                }
                let event = builder.next()?;
                let root = builder.node(event, Role::Value)?;
                if !root.value.is_null() {
                    return Ok(Some(root));
                }
            }
            (Event::DocumentEnd { .. }, span) if span.slice(text) == Some("...") => builder.at = end_of(&span)?,
            _ => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Key,
    Value,
}

/// The parser tells where scalars end. The punctuation between them is found by reading on from there.
struct Builder<'a> {
    text: Text<'a>,
    events: Parser<'a, StrInput<'a>>,
    at: usize,
    anchors: HashMap<usize, Value>,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), String> {
        self.events.next().ok_or("the text ends early")?.map_err(|error| error.to_string())
    }

    /// Moves past `mark` if that comes next.
    fn eat(&mut self, mark: char) -> Option<usize> {
        let at = self.text.skip_trivia(self.at);
        self.text.from(at).starts_with(mark).then(|| {
            self.at = at + 1;
            self.at
        })
    }

    /// Moves past a node's anchor and tag, and gives the start of the first.
    fn properties(&mut self, count: usize) -> Option<usize> {
        let start = (count > 0).then(|| self.text.skip_trivia(self.at));
        for _ in 0..count {
            let at = self.text.skip_trivia(self.at);
            let rest = self.text.from(at);
            let verbatim = rest.starts_with("!<");
            let ends = |next: char| next.is_ascii_whitespace() || !verbatim && ",[]{}".contains(next);
            self.at = at + rest.find(ends).unwrap_or(rest.len());
        }
        start
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), role: Role) -> Result<Node, String> {
        let (anchor, tag) = match &event {
            Event::Scalar { anchor_id, tag, .. }
            | Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. } => (*anchor_id, tag.as_deref()),
            _ => (0, None),
        };
        let properties = self.properties(usize::from(anchor != 0) + usize::from(tag.is_some()));
        let mut content = self.text.skip_trivia(self.at);
        let (value, shape) = match &event {
            Event::Alias { anchor_id, .. } => {
                self.at = end_of(&span)?;
                (self.anchors.get(anchor_id).cloned().unwrap_or_default(), Shape::Alias(*anchor_id))
            }
            Event::Scalar { value, style, .. } => {
                let style = style.kind();
                let is_absent = style == ScalarKind::Plain
                    && (value.is_empty() || value == "~" && span.slice(self.text.0).is_none_or(|text| text != "~"));
                if is_absent {
                    content = self.at;
                } else {
                    self.at = self.scalar_end(style, content, end_of(&span)?);
                }
                let is_text = tag.map_or(style != ScalarKind::Plain, |tag| tag.is_yaml_core_schema_tag("str"));
                (if is_text || role == Role::Key { (**value).into() } else { typed(value) }, Shape::Scalar(style))
            }
            Event::SequenceStart { style, .. } => self.list(*style)?,
            Event::MappingStart { style, .. } => self.map(*style, &span)?,
            _ => return Err("a value is missing".to_owned()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        let is_shared = anchor != 0
            || match &shape {
                Shape::Scalar(_) => false,
                Shape::Alias(_) => true,
                Shape::Collection(_, entries) => entries
                    .iter()
                    .any(|entry| entry.node.is_shared || entry.key.as_ref().is_some_and(|key| key.is_shared)),
            };
        Ok(Node { value, anchor, start: properties.unwrap_or(content), content, end: self.at, shape, is_shared })
    }

    /// The span of a scalar may take in the blanks after it.
    fn scalar_end(&self, style: ScalarKind, start: usize, end: usize) -> usize {
        let last = start + self.text.between(start, end).trim_ascii_end().len();
        if is_block(style) { self.text.line_end(last.max(start)) } else { last }
    }

    fn list(&mut self, style: StructureStyle) -> Result<(Value, Shape), String> {
        let style = if style == StructureStyle::Flow { Style::Flow } else { Style::Block };
        let entries = self.entries(style, |builder, event| {
            let lead = if style == Style::Block { builder.eat('-') } else { None };
            Ok((None, lead, builder.node(event, Role::Value)?))
        })?;
        Ok((entries.iter().map(|entry| entry.node.value.clone()).collect(), Shape::Collection(style, entries)))
    }

    fn map(&mut self, style: StructureStyle, span: &Span) -> Result<(Value, Shape), String> {
        let style = match style {
            StructureStyle::Flow if span.slice(self.text.0).is_some_and(|text| text.starts_with('{')) => Style::Flow,
            StructureStyle::Flow => Style::Pair,
            _ => Style::Block,
        };
        let entries = self.entries(style, |builder, event| {
            builder.eat('?');
            let key = builder.node(event, Role::Key)?;
            let (lead, event) = (builder.eat(':'), builder.next()?);
            Ok((Some(key), lead, builder.node(event, Role::Value)?))
        })?;
        let mut members = merged(entries.iter().filter(|entry| entry.is_merge()).map(|entry| &entry.node.value));
        let own = entries.iter().filter(|entry| !entry.is_merge());
        members.extend(own.filter_map(|entry| Some((entry.name()?.into_owned(), entry.node.value.clone()))));
        Ok((members.into(), Shape::Collection(style, entries)))
    }

    fn entries(
        &mut self,
        style: Style,
        entry: impl Fn(&mut Self, (Event<'a>, Span)) -> Result<(Option<Node>, Option<usize>, Node), String>,
    ) -> Result<Vec<Entry>, String> {
        let past_bracket = |builder: &mut Self| {
            if style == Style::Flow {
                builder.at = builder.text.skip_trivia(builder.at) + 1;
            }
        };
        past_bracket(self);
        let mut entries = Vec::new();
        loop {
            let event = self.next()?;
            if let Event::SequenceEnd { .. } | Event::MappingEnd { .. } = event.0 {
                past_bracket(self);
                return Ok(entries);
            }
            let start = self.text.skip_trivia(self.at);
            let (key, lead, node) = entry(self, event)?;
            let comma = if style == Style::Flow { self.eat(',').map(|past| past - 1) } else { None };
            entries.push(Entry { start, key, renamed: None, lead, node, comma });
        }
    }
}

pub(super) fn is_block(style: ScalarKind) -> bool {
    matches!(style, ScalarKind::Literal | ScalarKind::Folded)
}

fn end_of(span: &Span) -> Result<usize, String> {
    span.end.byte_offset().ok_or_else(|| "a value has no place".to_owned())
}

/// An unquoted scalar, as a blueprint reads it.
fn typed(text: &str) -> Value {
    match (text.parse::<Number>(), text.parse::<bool>()) {
        (Ok(number), _) if number.as_str() == text => number.into(),
        (_, Ok(flag)) => flag.into(),
        _ if ["", "~", "null"].contains(&text) => Value::Null,
        _ => text.into(),
    }
}
