//! What the body of a `tofu` unit says.

use wirebay_library::{Map, Value};

use crate::drivers::programs::shared::{Env, given, given_map};

pub(super) const DEFAULT_WORKSPACE: &str = "default";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StateOwner {
    /// Wirebay's state, unless the module shows signs of having one.
    Unspecified,
    Wirebay,
    Own,
}

pub(super) struct Settings {
    pub vars: Map,
    pub env: Env,
    pub backend: Map,
    pub state_owner: StateOwner,
    pub workspace: String,
}

impl Settings {
    pub(super) fn read(settings: &Map) -> Result<Settings, String> {
        let given = |name| given(settings, name);
        let (vars, backend) = (given_map(settings, "vars")?, given_map(settings, "backend")?);
        let env = Env::read(settings)?;
        for (place, map) in [("vars", &vars), ("backend", &backend)] {
            if let Some(name) = map.keys().find(|name| hcl::Identifier::new(name.as_str()).is_err()) {
                return Err(format!("`{place}` has {name:?}, which is not a name that a module can have"));
            }
        }
        let state_owner = match (given("state").map(|state| (state, state.as_str())), backend.is_empty()) {
            (None, true) => StateOwner::Unspecified,
            (None, false) | (Some((_, Some("own"))), _) => StateOwner::Own,
            (Some((_, Some("wirebay"))), true) => StateOwner::Wirebay,
            (Some((_, Some("wirebay"))), false) => return Err("`backend` goes with `state: own`, not `wirebay`".into()),
            (Some((other, _)), _) => return Err(format!("`state` must be `wirebay` or `own`, not {other}")),
        };
        let variables = given_map(settings, "env")?;
        let workspace = match given("workspace").or(variables.get("TF_WORKSPACE")) {
            None => DEFAULT_WORKSPACE.to_owned(),
            Some(value) => value
                .as_text()
                .filter(|name| !matches!(&**name, "" | "." | "..") && !name.contains(['/', '\0']))
                .ok_or_else(|| format!("`workspace` must be a workspace's name, not {value}"))?
                .into_owned(),
        };
        if workspace != DEFAULT_WORKSPACE && state_owner != StateOwner::Own {
            return Err("`workspace` goes with `state: own`: in Wirebay's state each instance has a state to itself, \
                        and its workspace is `default`"
                .into());
        }
        Ok(Settings { vars, env, backend, state_owner, workspace })
    }
}

/// As a `.tfvars` file, with the secrets in clear.
pub(super) fn assignments(map: &Map) -> String {
    map.iter().map(|(name, value)| format!("{name} = {}\n", literal(value))).collect()
}

fn literal(value: &Value) -> String {
    match value.exposed() {
        Value::String(text) => quoted(text),
        Value::List(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Map(map) => {
            let entries: Vec<_> = map.iter().map(|(key, it)| format!("{} = {}", quoted(key), literal(it))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        plain => plain.to_string(),
    }
}

/// Nothing in it can start a template.
pub(super) fn quoted(text: &str) -> String {
    let escape = |it: char| match it.is_control() || "\"\\$%".contains(it) {
        true => format!("\\u{:04x}", u32::from(it)),
        false => it.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
