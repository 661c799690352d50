//! Reads typed fields from a YAML tree, and collects every problem instead of stopping at the first.

use std::fmt::Display;

use super::{Node, Shape, boolean, too_deep};
use crate::{Problem, ProblemKind, Severity, Value, ValuePath, is_id, nearest};

/// The most problems that are reported for one subject.
const MAX_PROBLEMS: usize = 100;

/// Reads one subject, such as an instance. Each message names the subject and the field within it.
pub(crate) struct Reader<'a> {
    file: &'a str,
    subject: String,
    root: &'a Node,
    kind: ProblemKind,
    pub(crate) problems: Vec<Problem>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(file: &'a str, subject: impl Into<String>, root: &'a Node, kind: ProblemKind) -> Reader<'a> {
        Reader { file, subject: subject.into(), root, kind, problems: Vec::new() }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.problems.iter().any(Problem::is_error)
    }

    pub(crate) fn fail(&mut self, node: &Node, cause: impl Display) {
        self.fail_as(self.kind, node, cause);
    }

    pub(crate) fn fail_as(&mut self, kind: ProblemKind, node: &Node, cause: impl Display) {
        self.note(kind, node, node, cause);
    }

    pub(crate) fn warn(&mut self, node: &Node, cause: impl Display) {
        // Warnings must leave room for an error, which decides whether the subject is used.
        if self.problems.len() < MAX_PROBLEMS / 2 {
            self.fail(node, cause);
            self.problems.last_mut().into_iter().for_each(|problem| problem.severity = Severity::Warning);
        }
    }

    /// Notes a problem at a line of a file that `node` names, from this file's folder.
    pub(crate) fn fail_in_file(&mut self, node: &Node, path: &str, line: u32, cause: impl Display) {
        let count = self.problems.len();
        self.fail(node, cause);
        if let Some(problem) = self.problems.get_mut(count) {
            let file = std::path::Path::new(self.file).with_file_name(path).display().to_string();
            problem.place = Some(crate::Place { file, line, column: line.min(1) });
        }
    }

    /// Notes a problem with the key of `member`, which lies in `map`.
    pub(crate) fn fail_key(&mut self, map: &Node, member: &Node, cause: impl Display) {
        self.note(self.kind, map, member, cause);
    }

    fn note(&mut self, kind: ProblemKind, named: &Node, at: &Node, cause: impl Display) {
        if self.problems.len() >= MAX_PROBLEMS {
            return;
        }
        let path = |node| ValuePath::default().then(self.root.reversed_path_to(node).into_iter().flatten().rev());
        let message = match path(named) {
            path if path.is_empty() => format!("{}: {cause}", self.subject),
            path => format!("{}, `{path}`: {cause}", self.subject),
        };
        let mut problem = Problem::error(kind, message);
        problem.place = (!self.file.is_empty()).then(|| at.location.in_file(self.file));
        problem.field = Some(path(at).to_string()).filter(|field| !field.is_empty());
        self.problems.push(problem);
    }

    /// The members of what must be a map, if it is there.
    pub(crate) fn members<'n>(&mut self, node: Option<&'n Node>) -> Vec<(&'n String, &'n Node)> {
        let Some(node) = node.filter(|node| !node.is_null()) else { return Vec::new() };
        if !node.is_map() {
            self.fail(node, format_args!("must be a map, not {}", node.kind()));
        }
        node.members().collect()
    }

    /// The members of a map whose keys must be valid ids.
    pub(crate) fn named<'n>(&mut self, node: Option<&'n Node>) -> Vec<(&'n String, &'n Node)> {
        let members = self.members(node);
        for (_, member) in members.iter().filter(|(name, _)| !is_id(name)) {
            self.fail(member, "a name must be 1 to 64 of A-Z a-z 0-9 _ -");
        }
        members
    }

    /// Checks that `node` is a map with no keys but those `allowed`, and tells whether that is so.
    pub(crate) fn keys(&mut self, node: &Node, allowed: &[&str]) -> bool {
        let mut sound = node.is_map() || node.is_null();
        for (name, member) in self.members(Some(node)) {
            if !allowed.contains(&name.as_str()) {
                let hint = Some(nearest(name, allowed.iter().copied())).filter(|hint| !hint.is_empty());
                let hint = hint.unwrap_or_else(|| format!("; the keys are {}", allowed.join(", ")));
                self.fail_key(node, member, format_args!("unknown key `{name}`{hint}"));
                sound = false;
            }
        }
        sound
    }

    /// A member that must be there. One that is only misspelled has been reported as an unknown key.
    pub(crate) fn require<'n>(&mut self, node: &'n Node, name: &str) -> Option<&'n Node> {
        let found = node.get(name);
        let misspelled = || node.members().any(|(key, _)| key != name && !nearest(key, [name]).is_empty());
        if found.is_none() && !(self.has_failed() && (misspelled() || !(node.is_map() || node.is_null()))) {
            self.fail(node, format_args!("`{name}` is missing"));
        }
        found
    }

    pub(crate) fn required_text(&mut self, node: &Node, name: &str) -> Option<String> {
        let member = self.require(node, name);
        self.text(member)
    }

    pub(crate) fn text(&mut self, node: Option<&Node>) -> Option<String> {
        let node = node?;
        let text = if let Shape::Scalar(value) = &node.shape { value.as_text() } else { None };
        if text.is_none() {
            self.fail(node, format_args!("must be text, not {}", node.kind()));
        }
        text.map(String::from)
    }

    /// A list of texts, or one alone, each with its node.
    pub(crate) fn texts<'n>(&mut self, node: Option<&'n Node>) -> Vec<(String, &'n Node)> {
        node.into_iter().flat_map(Node::items).filter_map(|item| Some((self.text(Some(item))?, item))).collect()
    }

    /// A boolean field, which is false if it is absent.
    pub(crate) fn flag(&mut self, node: Option<&Node>) -> bool {
        let Some(node) = node else { return false };
        let flag = node.value().as_text().and_then(|text| boolean(&text));
        if flag.is_none() {
            self.fail(node, "must be true or false");
        }
        flag.unwrap_or(false)
    }

    pub(crate) fn value(&mut self, node: &Node) -> Value {
        let value = node.value();
        if value.depth() > Value::MAX_DEPTH {
            self.fail_as(ProblemKind::Limit, node, too_deep());
        }
        value
    }

    pub(crate) fn path(&mut self, text: &str, node: &Node) -> ValuePath {
        text.parse().map_err(|error| self.fail(node, error)).unwrap_or_default()
    }
}
