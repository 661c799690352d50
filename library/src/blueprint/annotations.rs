//! Frames and notes, which group and explain cards on the canvas, and mean nothing to an operation.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Position, read};
use crate::{
    Problem, ProblemKind, is_id,
    yaml::{Node, Reader},
};

const COLORS: [&str; 6] = ["gray", "blue", "green", "yellow", "red", "purple"];

/// Each by its id, in the order written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Annotations {
    pub frames: IndexMap<String, Annotation>,
    pub notes: IndexMap<String, Annotation>,
}

/// A frame or a note.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Annotation {
    /// A frame's title, or what a note says.
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// `gray`, `blue`, `green`, `yellow`, `red` or `purple`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Size {
    pub width: f64,
    pub height: f64,
}

impl Annotations {
    pub(super) fn read(reader: &mut Reader, root: &Node) -> Annotations {
        let [frames, notes] = ["frames", "notes"].map(|section| {
            let members = reader.members(root.get(section));
            members.into_iter().map(|(id, node)| (id.clone(), annotation(reader, id, node))).collect()
        });
        Annotations { frames, notes }
    }

    /// With the key that each is written under.
    pub fn sections(&self) -> [(&'static str, &IndexMap<String, Annotation>); 2] {
        [("frames", &self.frames), ("notes", &self.notes)]
    }
}

impl Annotation {
    /// Reads one from a request, by the rules of a file.
    pub fn from_json(id: &str, json: &serde_json::Value) -> Result<Annotation, Vec<Problem>> {
        let node = Node::from_json(json);
        let mut reader = Reader::new("", format!("`{id}`"), &node, ProblemKind::Syntax);
        let read = annotation(&mut reader, id, &node);
        if reader.problems.is_empty() { Ok(read) } else { Err(reader.problems) }
    }
}

fn annotation(reader: &mut Reader, id: &str, node: &Node) -> Annotation {
    if !is_id(id) {
        reader.fail(node, "an id must be 1 to 64 of A-Z a-z 0-9 _ -");
    }
    reader.keys(node, &["text", "position", "size", "color"]);
    let size = node.get("size").and_then(|node| {
        let [width, height] = read::pair(reader, node, ["width", "height"])?;
        if width <= 0.0 || height <= 0.0 {
            reader.fail(node, "its width and height must be more than 0");
        }
        Some(Size { width, height })
    });
    let color = node.get("color").and_then(|node| {
        let color = reader.text(Some(node))?;
        if !COLORS.contains(&color.as_str()) {
            reader.fail(node, format_args!("`{color}` is not one of {}", COLORS.join(", ")));
        }
        Some(color)
    });
    let position = node.get("position").and_then(|node| read::position(reader, node));
    Annotation { text: reader.text(node.get("text")).unwrap_or_default(), position, size, color }
}
