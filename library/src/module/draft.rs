//! Parses one module in isolation. References to other modules are checked when the modules are linked.

use std::{
    io::{self, ErrorKind},
    path::Path,
    sync::Arc,
};

use super::{
    Component, ComponentKind, Entity, actions,
    composite::{self, Composite},
    expressions::Expressions,
    health, interface,
    loader::FileLoader,
    program,
    unit::{self, UnitDraft},
};
use crate::{
    Problem, ProblemKind, decode, is_id,
    yaml::{self, LineColumn, Node, Reader},
};

const COMPONENT_KEYS: [&str; 17] = [
    "title",
    "description",
    "category",
    "icon",
    "formerly",
    "args",
    "secrets",
    "inputs",
    "providers",
    "resources",
    "pulumi",
    "tofu",
    "instances",
    "outputs",
    "show",
    "health",
    "actions",
];

#[derive(Default)]
pub(super) struct Module {
    pub(super) file: String,
    pub(super) entities: Vec<Draft<Entity>>,
    pub(super) components: Vec<Draft<ComponentDraft>>,
    /// If the file cannot be parsed, the types that it seems to define.
    pub(super) guessed_types: Vec<String>,
    /// If the file cannot be parsed, whether it seems to have an action with `before`.
    pub(super) seems_to_guard: bool,
    pub(super) problems: Vec<Problem>,
}

pub(super) struct Draft<T> {
    pub(super) name: String,
    pub(super) file: Arc<str>,
    pub(super) node: Node,
    /// `None` if the definition has an error.
    pub(super) content: Option<T>,
    /// The first error in the definition.
    pub(super) cause: Option<Problem>,
}

pub(super) struct ComponentDraft {
    pub(super) component: Component,
    pub(super) body: BodyDraft,
}

pub(super) enum BodyDraft {
    Unit(Box<UnitDraft>),
    Composite(Arc<Composite>),
}

impl<T> Draft<T> {
    /// `what` is "entity" or "component".
    pub(super) fn reader(&self, what: &str) -> Reader<'_> {
        Reader::new(&self.file, format!("{what} `{}`", self.name), &self.node, ProblemKind::Module)
    }
}

impl Module {
    pub(super) fn read(loader: &mut FileLoader, path: &Path, file: String) -> Module {
        let content = loader.read(path);
        Module::of(loader, path, file, content)
    }

    pub(super) fn of(loader: &mut FileLoader, path: &Path, file: String, content: io::Result<Vec<u8>>) -> Module {
        let mut module = Module { file, ..Module::default() };
        match content.map(|bytes| (yaml::parse(&module.file, &bytes), bytes)) {
            Ok((Ok(root), _)) => module.read_root(loader, path, &root),
            Ok((Err(problem), bytes)) => {
                module.problems.push(*problem);
                let text = decode(&bytes).map_or_else(|_| ascii_of(&bytes), |(text, _)| text);
                module.guessed_types = guess_types(&text);
                module.seems_to_guard = text.contains("actions:") && text.contains("before:");
            }
            Err(error) => {
                let kind =
                    if error.kind() == ErrorKind::FileTooLarge { ProblemKind::Limit } else { ProblemKind::Syntax };
                let problem = Problem::error(kind, format!("cannot read the module: {error}"));
                module.problems.push(problem.at(LineColumn::default().in_file(&module.file)));
            }
        }
        module
    }

    /// Its types that have an action with `before`, as far as that can be told of a broken one.
    pub(super) fn guarded_types(&self) -> impl Iterator<Item = &String> {
        let has_before = |draft: &&Draft<ComponentDraft>| {
            draft.node.get("actions").into_iter().flat_map(Node::members).any(|(_, action)| action.has("before"))
        };
        let guessed = self.guessed_types.iter().filter(|_| self.seems_to_guard);
        self.components.iter().filter(has_before).map(|draft| &draft.name).chain(guessed)
    }

    fn read_root(&mut self, loader: &mut FileLoader, path: &Path, root: &Node) {
        let file: Arc<str> = self.file.as_str().into();
        let mut reader = Reader::new(&file, "the module", root, ProblemKind::Syntax);
        reader.keys(root, &["version", "entities", "components"]);
        let [entities, components] = ["entities", "components"].map(|name| reader.members(root.get(name)));
        self.problems = reader.problems;
        for (name, node) in entities {
            let draft =
                self.draft("entity", name, &file, node, |reader, node| Some(interface::entity(reader, name, node)));
            self.entities.push(draft);
        }
        for (name, node) in components {
            let read = |reader: &mut Reader, node: &Node| component(reader, loader, path, name, &file, node);
            let draft = self.draft("component", name, &file, node, read);
            self.components.push(draft);
        }
    }

    fn draft<T>(
        &mut self,
        what: &str,
        name: &str,
        file: &Arc<str>,
        node: &Node,
        read: impl FnOnce(&mut Reader, &Node) -> Option<T>,
    ) -> Draft<T> {
        let draft = Draft { name: name.to_owned(), file: file.clone(), node: node.clone(), content: None, cause: None };
        let mut reader = draft.reader(what);
        if !name.split('.').all(is_id) {
            reader
                .fail(&draft.node, "a type's name is words of A-Z a-z 0-9 _ - with dots between, such as `demo.note`");
        }
        let content = read(&mut reader, &draft.node).filter(|_| !reader.has_failed());
        let cause = reader.problems.iter().find(|problem| problem.is_error()).cloned();
        self.problems.extend(reader.problems);
        Draft { content, cause, ..draft }
    }
}

pub(super) fn component(
    reader: &mut Reader,
    loader: &mut FileLoader,
    path: &Path,
    name: &str,
    file: &Arc<str>,
    node: &Node,
) -> Option<ComponentDraft> {
    reader.keys(node, &COMPONENT_KEYS);
    let bodies: Vec<_> = ["resources", "pulumi", "tofu", "instances"]
        .into_iter()
        .filter_map(|body| Some((body, node.get(body).or_else(|| empty_program(node, body))?)))
        .collect();
    let kind = if node.get("instances").is_some() { ComponentKind::Composite } else { ComponentKind::Unit };
    let mut component = interface::component(reader, name, node, kind, loader.origin);
    let folder = path.parent().unwrap_or(path);
    let expressions = Expressions::new(node, loader, folder);
    let mut body = match (&bodies[..], kind) {
        ([(first, _), (second, at), ..], _) => {
            reader
                .fail(at, format_args!("a component has at most one body, and this one has `{first}` and `{second}`"));
            return None;
        }
        (_, ComponentKind::Composite) => {
            BodyDraft::Composite(Arc::new(composite::read(reader, expressions, file, node)))
        }
        (_, ComponentKind::Unit) => BodyDraft::Unit(Box::new(unit::read(reader, expressions, node, path))),
    };
    match (&mut body, node.get("actions")) {
        (BodyDraft::Unit(unit), _) => {
            let mut expressions = Expressions::new(node, loader, folder);
            component.actions = actions::read(reader, &mut expressions);
            unit.resource_reads.append(&mut expressions.resource_reads);
        }
        (BodyDraft::Composite(_), Some(actions)) => {
            reader.fail(actions, "a composite has no actions; give them to the components of its children");
        }
        (BodyDraft::Composite(_), None) => {}
    }
    match (&mut body, node.get("health")) {
        (BodyDraft::Unit(unit), Some(_)) => {
            let mut expressions = Expressions::new(node, loader, folder);
            component.health = health::read(reader, &mut expressions, &unit.definition).map(Arc::new);
            unit.resource_reads.append(&mut expressions.resource_reads);
        }
        (BodyDraft::Composite(_), Some(health)) => {
            reader.fail(health, "a composite is as healthy as its children; give `health` to their components");
        }
        (_, None) => {}
    }
    Some(ComponentDraft { component, body })
}

/// A `tofu:` with nothing under it is a body that lacks its `dir`, and must not pass for no body.
fn empty_program<'a>(component: &'a Node, name: &str) -> Option<&'a Node> {
    program::body(component).filter(|(tool, _)| tool.name() == name).map(|(_, body)| body)
}

/// The ASCII characters of a file that was refused as text. Type names are ASCII, so they survive in any encoding.
fn ascii_of(bytes: &[u8]) -> String {
    bytes.iter().filter(|byte| (1..0x80).contains(*byte)).map(|byte| char::from(*byte)).collect()
}

/// The keys at the first level of indentation, which is where a module names its types.
fn guess_types(text: &str) -> Vec<String> {
    let keys = text.lines().filter_map(|line| {
        let key = line.trim_start().split_once(':')?.0.trim_matches(['"', '\'']);
        let indentation = line.len() - line.trim_start().len();
        (indentation > 0 && key.split('.').all(is_id)).then_some((indentation, key))
    });
    let first = keys.clone().next().map(|(indentation, _)| indentation);
    keys.filter(|(indentation, key)| Some(*indentation) == first || key.contains('.'))
        .map(|(_, key)| key.to_owned())
        .collect()
}
