//! A component's actions: what can be run on one of its deployed instances.

use std::{ops::Not, time::Duration};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ArgSpec, Component, ScriptDef, expressions::Expressions, instance_checks::no_such_name, interface};
use crate::{
    Map, Value, ValuePath,
    blueprint::field,
    yaml::{Node, Reader},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const KEYS: [&str; 7] = ["title", "description", "args", "before", "confirm", "readOnly", "terminal"];

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionDef {
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Its expressions see them as `params`.
    pub args: IndexMap<String, ArgSpec>,
    /// The args whose values are masked wherever they are shown or kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret_args: Vec<String>,
    /// What it runs ahead of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Trigger>,
    /// A person is asked before it runs.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub confirm: bool,
    /// It changes nothing, so it holds no unit.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub read_only: bool,
    /// It runs in a terminal, and not as an operation.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub terminal: bool,
    #[serde(skip)]
    pub script: ScriptDef,
}

/// What an action can run ahead of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Destroy,
    Replace,
}

impl ActionDef {
    /// Every arg, converted and checked by its schema. One that is missing has its default, or is null.
    pub fn read_args(&self, name: &str, given: &Map) -> Result<Map, String> {
        if let Some(stray) = given.keys().find(|arg| !self.args.contains_key(*arg)) {
            return Err(no_such_name(name, "arg", stray, self.args.keys()));
        }
        let read = |(arg, spec): (&String, &ArgSpec)| {
            let value = match given.get(arg).filter(|value| !value.is_null()).or(spec.default.as_ref()) {
                None if spec.required => return Err(format!("`{name}` needs the arg `{arg}`")),
                None => Value::Null,
                Some(value) => {
                    let value = value.clone().secret_if(self.secret_args.contains(arg));
                    spec.schema.read(&value).map_err(|errors| {
                        let causes: Vec<_> = errors.iter().map(ToString::to_string).collect();
                        format!("the arg `{arg}` of `{name}`: {}", causes.join("; "))
                    })?
                }
            };
            Ok((arg.clone(), value))
        };
        self.args.iter().map(read).collect()
    }

    /// Why it cannot run with nobody there, on a schedule or before a delete.
    pub(super) fn needs_person(&self) -> Option<String> {
        let required = self.args.iter().find(|(_, spec)| spec.required);
        match required {
            _ if self.terminal => Some("it opens a terminal".to_owned()),
            Some((name, _)) => Some(format!("its arg `{name}` has no default")),
            None => None,
        }
    }
}

impl Component {
    /// An action, or the message that names those it has.
    pub fn action(&self, name: &str) -> Result<&ActionDef, String> {
        self.actions.get(name).ok_or_else(|| no_such_name(&self.name, "action", name, self.actions.keys()))
    }
}

pub(super) fn read(reader: &mut Reader, expressions: &mut Expressions) -> IndexMap<String, ActionDef> {
    let written = reader.named(expressions.component.get("actions"));
    let read = |(name, _): (&String, &Node)| (name.clone(), action(reader, expressions, name));
    let actions = written.into_iter().map(read).collect();
    expressions.params = None;
    actions
}

fn action(reader: &mut Reader, expressions: &mut Expressions, name: &str) -> ActionDef {
    let at: ValuePath = field(&["actions", name]);
    let node = expressions.component.closest(&at);
    let has_known_keys = reader.keys(node, &[&KEYS[..], &ScriptDef::KEYS[..]].concat());
    let (mut args, mut secret_args) = (IndexMap::new(), Vec::new());
    let written = reader.named(node.get("args"));
    expressions.params = Some(written.iter().map(|(name, _)| (*name).clone()).collect());
    for (name, arg) in written {
        if reader.flag(arg.get("secret")) {
            secret_args.push(name.clone());
            if let Some(default) = arg.get("default") {
                reader.fail(default, "a secret arg has no default, since every viewer can read the module");
            }
        }
        args.extend(interface::plain_arg(reader, arg, &["optional", "secret"]).map(|spec| (name.clone(), spec)));
    }
    let [confirm, read_only, terminal] = ["confirm", "readOnly", "terminal"].map(|key| reader.flag(node.get(key)));
    let action = ActionDef {
        title: reader.text(node.get("title")).unwrap_or_else(|| name.to_owned()),
        description: reader.text(node.get("description")),
        before: triggers(reader, node),
        script: ScriptDef::read(reader, expressions, &at, DEFAULT_TIMEOUT),
        args,
        secret_args,
        confirm,
        read_only,
        terminal,
    };
    match (node.get("script"), node.get("call")) {
        (_, Some(call)) if terminal => reader.fail(call, "a terminal runs a script or a shell, and makes no `call`"),
        (None, None) if has_known_keys && !terminal => {
            reader.fail(node, "an action needs `script`, `call` or `terminal: true`");
        }
        _ => {}
    }
    if let Some(timeout) = node.get("timeout").filter(|_| terminal) {
        reader.fail(timeout, "a terminal stays open until it is closed, so it has no `timeout`");
    }
    if let Some((before, cause)) = node.get("before").filter(|_| !action.before.is_empty()).zip(action.needs_person()) {
        reader.fail(before, format_args!("it cannot run before a delete: {cause}"));
    }
    action
}

fn triggers(reader: &mut Reader, action: &Node) -> Vec<Trigger> {
    let mut triggers = Vec::new();
    for (word, node) in reader.texts(action.get("before")) {
        match word.as_str() {
            "destroy" => triggers.push(Trigger::Destroy),
            "replace" => triggers.push(Trigger::Replace),
            _ => reader.fail(node, format_args!("must be `destroy` or `replace`, not `{word}`")),
        }
    }
    triggers
}
