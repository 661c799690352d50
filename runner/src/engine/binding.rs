//! The settings that tie a declared resource to its plugin.

use wirebay_library::{Definition, Map, MarkDef, ResourceDef, Scope, Value, ValuePath, Verb};

use crate::{
    model::binding::{DATA, FIND, IGNORE, IMPORT, LOCATED_BY, MARK, PARALLELISM, PARENT, PLUGIN, PROVIDER, VERSION},
    support::expression::eval,
};

/// The type as a record has it.
pub(super) fn recorded_type(resource: &ResourceDef) -> String {
    format!("{}{}", if resource.verb == Verb::Read { DATA } else { "" }, resource.resource_type)
}

/// The settings that lead to a plugin's resource. A built-in one has none.
pub(super) fn binding(definition: &Definition, resource: &ResourceDef, scope: &Scope) -> Result<Map, String> {
    let Some((name, provider)) = resource.provider.as_ref().and_then(|name| definition.providers.get_key_value(name))
    else {
        return Ok(Map::default());
    };
    let mut config = eval(&provider.with, scope, &format!("providers.{name}.with"))?;
    // A provider's card sends its limit among its settings. Left there, a new limit would read as another provider.
    let sent = ValuePath::default().field(PARALLELISM);
    let parallelism = provider.parallelism.map(|count| serde_json::json!(count).into()).or_else(|| sent.get(&config));
    sent.remove(&mut config);
    let ignored = resource.ignore_changes.iter().map(|path| Value::from(path.to_string()));
    let located_by = provider.located_by.iter().map(|name| Value::from(name.as_str()));
    let find = match &resource.find {
        Some(find) => map([
            ("data", find.data.clone().map(Value::from).unwrap_or_default()),
            ("with", eval(&find.with, scope, "find.with")?),
            ("confirm", find.confirm.into()),
            ("id", find.id.source().clone()),
            ("absent", find.absent.iter().map(|text| Value::from(text.as_str())).collect()),
        ])
        .into(),
        None => Value::Null,
    };
    let mark = match &resource.mark {
        Some(MarkDef::At { write, read }) => {
            map([("write", write.to_string().into()), ("read", read.to_string().into())]).into()
        }
        Some(MarkDef::Nowhere) => false.into(),
        Some(MarkDef::Tags) => true.into(),
        Some(MarkDef::Parent) => PARENT.into(),
        None => Value::Null,
    };
    Ok(map([
        (PLUGIN, provider.plugin.to_string().into()),
        (VERSION, provider.version.clone().map(Value::from).unwrap_or_default()),
        (PROVIDER, if config.is_null() { Map::default().into() } else { config }),
        (IMPORT, resource.import.iter().map(|id| eval(id, scope, "import")).next().transpose()?.unwrap_or_default()),
        (FIND, find),
        (MARK, mark),
        (LOCATED_BY, if provider.located_by.is_empty() { Value::Null } else { located_by.collect() }),
        (PARALLELISM, parallelism.unwrap_or_default().revealed()),
        (IGNORE, if resource.ignore_changes.is_empty() { Value::Null } else { ignored.collect() }),
    ]))
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Map {
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
