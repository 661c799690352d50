//! What the body of a `tofu` unit says.

use wirebay_library::{Map, Value};

pub(super) const DEFAULT_WORKSPACE: &str = "default";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keeping {
    /// Wirebay's state, unless the module shows signs of having one.
    Unsaid,
    Wirebay,
    Own,
}

#[derive(Debug)]
pub(super) struct Settings {
    pub vars: Map,
    pub env: Map,
    pub backend: Map,
    pub keeping: Keeping,
    pub workspace: String,
}

impl Settings {
    pub(super) fn read(settings: &Map) -> Result<Settings, String> {
        let given = |name: &str| settings.get(name).filter(|value| !value.is_null());
        // A null stands for an optional value that is absent, so the module's default counts.
        let map = |name: &str| {
            let Some(value) = given(name) else { return Ok(Map::new()) };
            let map = value.as_map().ok_or_else(|| format!("`{name}` must be a map, not {}", value.kind()))?;
            let entries = map.iter().filter(|(_, entry)| !entry.is_null());
            Ok::<Map, String>(entries.map(|(key, it)| (key.clone(), it.clone().secret_if(value.is_secret()))).collect())
        };
        let (vars, env, backend) = (map("vars")?, map("env")?, map("backend")?);
        for (place, map) in [("vars", &vars), ("backend", &backend)] {
            if let Some(name) = map.keys().find(|name| hcl::Identifier::new(name.as_str()).is_err()) {
                return Err(format!("`{place}` has {name:?}, which is not a name that a module can have"));
            }
        }
        for (name, value) in &env {
            let text = value.as_text().ok_or_else(|| format!("`env.{name}` must be text, not {}", value.kind()))?;
            if name.is_empty() || name.contains(['=', '\0']) || text.contains('\0') {
                return Err(format!("`env` has {name:?}, which cannot be put in an environment"));
            }
        }
        let keeping = match (given("state").map(|state| (state, state.as_str())), backend.is_empty()) {
            (None, true) => Keeping::Unsaid,
            (None, false) | (Some((_, Some("own"))), _) => Keeping::Own,
            (Some((_, Some("wirebay"))), true) => Keeping::Wirebay,
            (Some((_, Some("wirebay"))), false) => return Err("`backend` goes with `state: own`, not `wirebay`".into()),
            (Some((other, _)), _) => return Err(format!("`state` must be `wirebay` or `own`, not {other}")),
        };
        let workspace = match given("workspace").or(env.get("TF_WORKSPACE")) {
            None => DEFAULT_WORKSPACE.to_owned(),
            Some(value) => value
                .as_text()
                .filter(|name| !matches!(&**name, "" | "." | "..") && !name.contains(['/', '\0']))
                .ok_or_else(|| format!("`workspace` must be a workspace's name, not {value}"))?
                .into_owned(),
        };
        if workspace != DEFAULT_WORKSPACE && keeping != Keeping::Own {
            return Err("`workspace` goes with `state: own`: in Wirebay's state each instance has a state to itself, \
                        and its workspace is `default`"
                .into());
        }
        Ok(Settings { vars, env, backend, keeping, workspace })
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
