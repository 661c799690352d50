//! YAML as a tree that remembers where each part was written, and how each scalar was spelled.

mod parse;
mod reader;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use indexmap::IndexMap;
pub(crate) use parse::{parse, too_deep, too_large};
pub(crate) use reader::Reader;

use crate::{Place, Segment, Value, ValuePath};

/// A line and a column, counted from 1. Both are 0 for a node that came from no file.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LineColumn {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl LineColumn {
    pub(crate) fn in_file(self, file: &str) -> Place {
        Place { file: file.to_owned(), line: self.line, column: self.column }
    }
}

/// A YAML value and its location. It is cheap to clone, and an alias is just a clone.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// For the member of a map, where its key is.
    pub(crate) location: LineColumn,
    pub(crate) shape: Shape,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Scalar(Value),
    List(Arc<[Node]>),
    Map(Arc<IndexMap<String, Node>>),
}

impl Node {
    pub(crate) fn from_json(json: &serde_json::Value) -> Node {
        let shape = match json {
            serde_json::Value::Array(items) => Shape::List(items.iter().map(Node::from_json).collect()),
            serde_json::Value::Object(map) => {
                Shape::Map(Arc::new(map.iter().map(|(name, json)| (name.clone(), Node::from_json(json))).collect()))
            }
            scalar => Shape::Scalar(scalar.clone().into()),
        };
        Node { location: LineColumn::default(), shape }
    }

    pub(crate) fn from_value(value: &Value) -> Node {
        let shape = match value {
            Value::List(items) => Shape::List(items.iter().map(Node::from_value).collect()),
            Value::Map(map) => {
                Shape::Map(Arc::new(map.iter().map(|(name, it)| (name.clone(), Node::from_value(it))).collect()))
            }
            scalar => Shape::Scalar(scalar.clone()),
        };
        Node { location: LineColumn::default(), shape }
    }

    pub(crate) fn value(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => items.iter().map(Node::value).collect(),
            Shape::Map(map) => map.iter().map(|(name, node)| (name.clone(), node.value())).collect(),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Scalar(Value::Null))
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.shape, Shape::Map(_))
    }

    /// A member of a map. A key with nothing under it counts as absent.
    pub(crate) fn get(&self, name: &str) -> Option<&Node> {
        let Shape::Map(map) = &self.shape else { return None };
        map.get(name).filter(|node| !node.is_null())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        matches!(&self.shape, Shape::Map(map) if map.contains_key(name))
    }

    /// The members of a map; anything else has none.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&String, &Node)> + use<'_> {
        let map = if let Shape::Map(map) = &self.shape { Some(&**map) } else { None };
        map.into_iter().flatten()
    }

    /// The items of a list, or the node alone.
    pub(crate) fn items(&self) -> &[Node] {
        match &self.shape {
            Shape::List(items) => items,
            Shape::Scalar(Value::Null) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn below(&self, segment: &Segment) -> Option<&Node> {
        match (&self.shape, segment) {
            (Shape::Map(map), Segment::Field(name)) => map.get(name),
            (Shape::List(items), Segment::Index(index)) => items.get(*index),
            _ => None,
        }
    }

    /// What is written at `path`, unless that is null.
    pub(crate) fn at(&self, path: &ValuePath) -> Option<&Node> {
        path.segments().iter().try_fold(self, Node::below).filter(|node| !node.is_null())
    }

    /// What is written at `path`, or the nearest thing above it that is.
    pub(crate) fn closest(&self, path: &ValuePath) -> &Node {
        let mut here = self;
        for segment in path.segments() {
            let Some(below) = here.below(segment) else { break };
            here = below;
        }
        here
    }

    /// The path from this node to `target`, which is matched by address, in reverse order.
    fn reversed_path_to(&self, target: &Node) -> Option<Vec<Segment>> {
        if std::ptr::eq(self, target) {
            return Some(Vec::new());
        }
        let (mut way, step) = match &self.shape {
            Shape::Scalar(_) => None,
            Shape::List(items) => items
                .iter()
                .enumerate()
                .find_map(|(index, item)| Some((item.reversed_path_to(target)?, Segment::Index(index)))),
            Shape::Map(map) => {
                map.iter().find_map(|(name, node)| Some((node.reversed_path_to(target)?, Segment::Field(name.clone()))))
            }
        }?;
        way.push(step);
        Some(way)
    }

    fn kind(&self) -> &'static str {
        match &self.shape {
            Shape::Scalar(value) => value.kind(),
            Shape::List(_) => "a list",
            Shape::Map(_) => "a map",
        }
    }
}

/// Parses `true`, `yes` and `on`, and their opposites, in any case.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    among(["true", "yes", "on"]).then_some(true).or(among(["false", "no", "off"]).then_some(false))
}
