//! Makes a secret sensitive inside the module, so that the tool itself keeps its parts out of addresses and logs.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::{Value as Json, json};
use wirebay_library::{Map, Sources, Value};

use super::{
    events::Diagnostic,
    module::Module,
    show_json::{Plan, SecretDerived},
};
use crate::{drivers::programs::shared::given_map, model::matching::texts};

static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\[("(?:[^"\\]|\\.)*")\]"#).expect("it is a pattern"));

/// A shorter key could stand in a secret by chance.
const SHORTEST_PART: usize = 4;

/// The variables and outputs that an override file declares sensitive.
#[derive(Default)]
pub(super) struct Sensitive {
    variables: BTreeSet<String>,
    outputs: BTreeSet<String>,
}

/// The body's `vars`, and those that its `env` sets.
pub(super) fn all_vars(settings: &Map) -> Result<Map, String> {
    let env = given_map(settings, "env")?.into_iter();
    let from_env = env.filter_map(|(name, value)| Some((name.strip_prefix("TF_VAR_")?.to_owned(), value)));
    Ok(from_env.chain(given_map(settings, "vars")?).collect())
}

impl Sensitive {
    /// A variable is sensitive as a whole, so one that is only partly secret stays as it is. See [`check_addresses`].
    pub(super) fn of(module: &Module, vars: &Map, secret_derived: &SecretDerived) -> Sensitive {
        let is_plain = |name: &&String| {
            module.variables.as_ref().is_some_and(|declared| declared.contains(*name))
                && !module.sensitive.contains(&format!("var.{name}"))
                && !module.is_read_by_init(name)
        };
        let secrets = vars.iter().filter(|(_, value)| value.is_secret()).map(|(name, _)| name);
        let variables: BTreeSet<_> = secrets.filter(is_plain).cloned().collect();
        let outputs = secret_derived.difference(&module.sensitive).filter(|_| !variables.is_empty());
        Sensitive {
            outputs: outputs.filter_map(|it| Some(it.strip_prefix("output.")?.to_owned())).collect(),
            variables,
        }
    }

    /// Adds the declarations to an override file.
    pub(super) fn declare(&self, file: &mut serde_json::Map<String, Json>) {
        for (kind, names) in [("variable", &self.variables), ("output", &self.outputs)] {
            let blocks = names.iter().map(|name| (name.as_str(), json!({"sensitive": true})));
            file.extend((!names.is_empty()).then(|| (kind.to_owned(), blocks.collect())));
        }
    }

    /// Changes the declarations by a failed plan's errors. Returns whether another plan may succeed.
    pub(super) fn adjust_after_failure(&mut self, errors: &[Diagnostic], is_destroy: bool) -> bool {
        let exposed =
            errors.iter().filter(|it| it.summary.contains("refers to sensitive")).filter_map(Diagnostic::output);
        let exposed: Vec<_> = exposed.filter(|name| !self.outputs.contains(name)).collect();
        match () {
            () if self.variables.is_empty() => return false,
            () if !exposed.is_empty() => self.outputs.extend(exposed),
            // What stands under such an address must still be able to go.
            () if is_destroy && errors.iter().any(is_about_sensitivity) => *self = Sensitive::default(),
            () => return false,
        }
        true
    }

    /// What to tell the user about a plan that failed over a sensitive value.
    pub(super) fn advice(&self, errors: &[Diagnostic]) -> Option<String> {
        let names = Vec::from_iter(self.variables.iter().map(String::as_str)).join("`, `");
        (!names.is_empty() && errors.iter().any(is_about_sensitivity)).then(|| {
            format!(
                "`{names}` is given a secret, which makes it sensitive; `nonsensitive()` lets out what is no secret"
            )
        })
    }
}

fn is_about_sensitivity(error: &Diagnostic) -> bool {
    error.detail.to_lowercase().contains("sensitive")
}

/// The secret texts in a value, and the other texts and keys.
fn split(value: &Value, secret: &mut BTreeSet<String>, plain: &mut BTreeSet<String>) {
    if value.is_secret() {
        return secret.extend(texts(value));
    }
    plain.extend(
        value.as_str().map(str::to_owned).into_iter().chain(value.as_map().into_iter().flat_map(Map::keys).cloned()),
    );
    value.children().for_each(|child| split(child, secret, plain));
}

/// Refuses a new address whose key is cut from a secret inside a variable. No mask would find such a part.
pub(super) fn check_addresses(plan: &Plan, vars: &Map, sources: &Sources) -> Result<(), String> {
    let (mut secret, mut plain) = Default::default();
    vars.values().filter(|value| !value.is_secret()).for_each(|value| split(value, &mut secret, &mut plain));
    let is_in_code = |key: &str| {
        sources.files().unwrap_or_default().iter().any(|file| String::from_utf8_lossy(&file.content).contains(key))
    };
    let is_part = |key: &String| {
        key.len() >= SHORTEST_PART
            && secret.iter().any(|text| text != key && text.contains(key))
            && !plain.iter().any(|text| text.contains(key))
            && !is_in_code(key)
    };
    for change in plan.changes().filter(|it| !secret.is_empty() && it.old_id().is_none()) {
        let mut keys = KEY.captures_iter(&change.address).filter_map(|it| serde_json::from_str::<String>(&it[1]).ok());
        if keys.any(|key| is_part(&key)) {
            let name = KEY.replace_all(&change.address, "");
            return Err(format!(
                "the `for_each` of {name} would put a part of a secret in an address; give it other keys"
            ));
        }
    }
    Ok(())
}
