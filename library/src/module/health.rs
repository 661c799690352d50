//! A component's `health`: how to tell whether one of its deployed instances works.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    ScriptDef,
    expressions::{EachVariable, Expressions, Site},
    script::duration,
};
use crate::{
    DURATION_SYNTAX, Definition, Template, Verb,
    blueprint::field,
    nearest, parse_duration,
    yaml::{Node, Reader, boolean},
};

const DEFAULT_EVERY: Duration = Duration::from_secs(30);
const SHORTEST_EVERY: Duration = Duration::from_millis(100);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_WAIT: Duration = Duration::from_secs(60);

const OPTIONS: [&str; 6] = ["every", "timeout", "wait", "if", "server", "env"];
/// A check has exactly one of these.
const METHODS: [&str; 4] = ["http", "postgres", "script", "resources"];

/// Its expressions see what the unit was last applied with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HealthDef {
    pub every: Duration,
    /// How long an update waits for the unit to be healthy. With `None`, an update does not check it.
    pub wait: Option<Duration>,
    /// While it is false, the unit has no health.
    pub condition: Option<Template>,
    pub method: HealthMethod,
    /// Its `timeout` and `files` hold for every method.
    pub script: ScriptDef,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HealthMethod {
    Script,
    /// A request that the runner makes itself. `name` is its key under `health`.
    Probe {
        name: String,
        with: Template,
    },
    /// The providers of these resources are asked.
    Resources(Vec<String>),
}

/// `expressions` must not be those of the definition, whose id counts the files that they read.
pub(super) fn read(reader: &mut Reader, expressions: &mut Expressions, definition: &Definition) -> Option<HealthDef> {
    let (node, at) = (expressions.component.get("health")?, field(&["health"]));
    let has_known_keys = reader.keys(node, &[&METHODS[..], &OPTIONS[..]].concat());
    let given: Vec<_> = METHODS.into_iter().filter_map(|name| Some((name, node.get(name)?))).collect();
    let method = match given[..] {
        [] if !has_known_keys => None,
        [] => {
            reader.fail(node, "a check needs `http`, `postgres`, `script` or `resources`");
            None
        }
        [(first, _), (second, other), ..] => {
            reader.fail(other, format_args!("a check has one method, and this one has `{first}` and `{second}`"));
            None
        }
        [("script", _)] => Some(HealthMethod::Script),
        [("resources", names)] => Some(resources(reader, names, definition)),
        [("http", _)] => {
            probe(reader, expressions, "http", &["url"], &["status", "contains", "ca", "timeout", "interval"])
        }
        [(name, _)] => {
            let optional = ["port", "password", "sslMode", "rootCertificate"];
            probe(reader, expressions, name, &["host", "database", "user"], &optional)
        }
    };
    for stray in ["server", "env"].into_iter().filter_map(|key| node.get(key)) {
        if method.as_ref().is_some_and(|method| !matches!(method, HealthMethod::Script)) {
            reader.fail(stray, "it goes only with `script`");
        }
    }
    let condition = expressions.parse_flag(reader, &at.field("if"), Site::Output, EachVariable::OutOfScope);
    let (every, wait) = (every(reader, node), wait(reader, node));
    // Read last, since it takes the files that all expressions so far have named.
    let script = ScriptDef::read(reader, expressions, &at, DEFAULT_TIMEOUT);
    Some(HealthDef { every, wait, condition, method: method?, script })
}

fn every(reader: &mut Reader, health: &Node) -> Duration {
    let every = duration(reader, health.get("every")).unwrap_or(DEFAULT_EVERY);
    if every < SHORTEST_EVERY {
        reader.fail(health.closest(&field(&["every"])), "must be 100ms or more");
    }
    every
}

fn wait(reader: &mut Reader, health: &Node) -> Option<Duration> {
    let Some(node) = health.get("wait") else { return Some(DEFAULT_WAIT) };
    if health.get("http").is_some_and(|http| http.get("timeout").is_some()) {
        reader.fail(node, "`http.timeout` also says how long an update waits; give one of the two");
    }
    let text = reader.text(Some(node))?;
    let length = parse_duration(&text);
    if length.is_none() && boolean(&text) != Some(false) {
        reader.fail(node, format_args!("must be false, or {DURATION_SYNTAX}"));
    }
    length
}

fn probe(
    reader: &mut Reader,
    expressions: &mut Expressions,
    name: &str,
    required: &[&str],
    optional: &[&str],
) -> Option<HealthMethod> {
    let at = field(&["health", name]);
    let node = expressions.component.closest(&at);
    if node.is_map() {
        reader.keys(node, &[required, optional].concat());
        required.iter().for_each(|key| _ = reader.require(node, key));
    }
    let with = expressions.parse_map(reader, &at, Site::Output, EachVariable::OutOfScope)?;
    Some(HealthMethod::Probe { name: name.to_owned(), with })
}

fn resources(reader: &mut Reader, names: &Node, definition: &Definition) -> HealthMethod {
    let given = reader.texts(Some(names));
    if given.is_empty() {
        reader.fail(names, "must name a resource");
    }
    for (name, node) in &given {
        match definition.resources().find(|(declared, _)| *declared == name) {
            None => {
                let hint = nearest(name, definition.resources().map(|(declared, _)| declared.as_str()));
                reader.fail(node, format_args!("there is no `{name}` under `resources`{hint}"));
            }
            Some((_, resource)) if resource.provider.is_some() || resource.verb != Verb::Manage => {
                reader.fail(node, format_args!("`{name}` is not of a built-in type, so it has no check of its own"));
            }
            Some(_) => {}
        }
    }
    HealthMethod::Resources(given.into_iter().map(|(name, _)| name).collect())
}
