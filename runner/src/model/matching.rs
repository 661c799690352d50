//! Tells from ids, settings and error messages which of a plugin's objects a record stands for.

use std::collections::BTreeSet;

use wirebay_library::{Map, Value};

use crate::{PluginBinding, ResourceRecord, Spec};

/// A map's entry, or null if there is none.
pub(crate) fn member<'v>(value: &'v Value, name: &str) -> &'v Value {
    value.as_map().and_then(|map| map.get(name)).unwrap_or(&Value::Null)
}

/// The provider's settings that say where its objects are: those that `located_by` names, or all if it names none.
pub(crate) fn place(provider: &Value, located_by: &[String]) -> Value {
    match located_by {
        [] => provider.revealed(),
        _ if provider.is_unknown() => Value::Unknown,
        names => names.iter().map(|name| member(provider, name).revealed()).collect(),
    }
}

/// Whether both are sure to lead to the same place, by the `locatedBy` of `newer`.
pub(crate) fn share_place(older: &PluginBinding, newer: &PluginBinding) -> bool {
    older.address == newer.address
        && place(&older.provider, &newer.located_by) == place(&newer.provider, &newer.located_by)
}

/// Every text in a value, at any depth.
pub(crate) fn texts(value: &Value) -> BTreeSet<String> {
    match value.as_str() {
        Some("") => BTreeSet::new(),
        Some(text) => BTreeSet::from([text.to_owned()]),
        None => value.exposed().children().flat_map(texts).collect(),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|sign: char| !sign.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Whether `text` holds `name` whole, and not as a part of a longer name.
pub(crate) fn mentions(text: &str, name: &str) -> bool {
    let joins = |sign: char| sign.is_alphanumeric() || "-_".contains(sign);
    text.match_indices(name).any(|(at, _)| !text[..at].ends_with(joins) && !text[at + name.len()..].starts_with(joins))
}

/// The length of the longest word in `text` that the server must have chosen: it has a digit, and no setting has it.
pub(crate) fn chosen(text: &str, attributes: &Map, provider: &Value) -> usize {
    let given: Value = [attributes.clone().into(), provider.clone()].into_iter().collect();
    let given = texts(&given);
    let is_chosen = |word: &&str| {
        word.contains(|sign: char| sign.is_ascii_digit()) && !given.iter().any(|text| words(text).any(|it| it == *word))
    };
    words(text).filter(is_chosen).map(str::len).max().unwrap_or(0)
}

/// Its import id then names this one object, and not the place that its successor would take.
pub(crate) fn is_imported_by_chosen_id(record: &ResourceRecord) -> bool {
    let imported = record.spec.binding.plugin().filter(|plugin| !plugin.import.is_null());
    imported.zip(record.id()).is_some_and(|(plugin, id)| chosen(id, &record.spec.settings, &plugin.provider) > 0)
}

/// Each text in a value, with the names of the fields that lead to it.
fn placed_texts<'a>(value: &'a Value, path: &[&'a str]) -> Vec<(Vec<&'a str>, &'a str)> {
    match (value.as_str(), value.as_map()) {
        (Some(text), _) => Vec::from_iter((!text.is_empty()).then(|| (path.to_vec(), text))),
        (_, Some(map)) => {
            map.iter().flat_map(|(name, it)| placed_texts(it, &[path, &[name.as_str()]].concat())).collect()
        }
        _ => value.exposed().children().flat_map(|it| placed_texts(it, path)).collect(),
    }
}

fn has_text_at(value: &Value, path: &[&str], text: &str) -> bool {
    match (value.as_list(), path) {
        (Some(items), _) => items.iter().any(|it| has_text_at(it, path, text)),
        (None, [name, rest @ ..]) => has_text_at(member(value, name), rest, text),
        (None, []) => value.as_str() == Some(text),
    }
}

/// Tells whether an object may hold the name that `wanted` could not have. The provider's error, `cause`, tells which settings
/// make up that name. If it quotes none, the object's id does.
pub(crate) fn name_matcher<'a>(wanted: &'a Spec, cause: &'a str) -> impl Fn(&Spec, Option<&str>) -> bool {
    let given = texts(&wanted.settings.clone().into());

    let quoted: Vec<_> = wanted
        .settings
        .iter()
        .flat_map(|(name, it)| placed_texts(it, &[name]))
        .filter(|it| mentions(cause, it.1))
        .collect();
    let is_plugins = wanted.plugin().is_some();
    move |spec, id| {
        // A label may repeat the name, and need not be the same. The id then tells that the name is.
        let has = |(path, text): &(Vec<&str>, &str)| {
            spec.settings.get(path[0]).is_some_and(|it| has_text_at(it, &path[1..], text))
                || id.is_some_and(|id| mentions(id, text))
        };
        match id.filter(|id| !id.is_empty()) {
            _ if !is_plugins || spec.resource_type != wanted.resource_type => false,
            Some(id) if id == cause => true,
            _ if !quoted.is_empty() => quoted.iter().all(has),
            Some(id) => words(id).all(|word| given.iter().any(|text| words(text).any(|it| it == word))),
            None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spec(attributes: serde_json::Value) -> Spec {
        let settings = Value::from(attributes).as_map().unwrap().clone();
        let mut plugin = PluginBinding::new("a/b".parse().unwrap(), Value::Null);
        plugin.version = Some("1.0.0".to_owned());
        Spec { resource_type: "b_group".to_owned(), binding: plugin.into(), settings, ..Spec::default() }
    }

    #[test]
    fn a_record_holds_a_name_only_if_it_has_all_that_the_error_quotes() {
        let wanted = spec(json!({"label": "web", "network": "net-1", "size": "large"}));
        let cause = "the group 'web' already exists in net-1.";
        let holds = |label, network| {
            name_matcher(&wanted, cause)(&spec(json!({"label": label, "network": network})), Some("g-7"))
        };
        assert_eq!([holds("web", "net-1"), holds("web-2", "net-1"), holds("web", "net-2")], [true, false, false]);
    }

    #[test]
    fn the_name_in_another_attribute_is_not_the_name() {
        let wanted = spec(json!({"meta": [{"name": "web", "labels": {"app": "web"}}]}));
        let holds = |id, name, app| {
            name_matcher(&wanted, "web already exists")(
                &spec(json!({"meta": [{"name": name, "labels": {"app": app}}]})),
                Some(id),
            )
        };
        assert_eq!([holds("a/old", "old", "web"), holds("a/web", "web", "shop")], [false, true]);
    }

    #[test]
    fn an_error_that_quotes_nothing_leaves_it_to_the_id() {
        let wanted = spec(json!({"space": "shop", "label": "web"}));
        let holds = |id| name_matcher(&wanted, "already exists")(&spec(json!({})), Some(id));
        assert_eq!([holds("shop/web"), holds("shop/db"), holds("g-7")], [true, false, false]);
    }

    #[test]
    fn an_id_that_is_made_of_settings_is_not_the_servers_choice() {
        let settings = spec(json!({"space": "shop2", "label": "web-01"})).settings;
        assert_eq!(
            ["shop2/web-01", "default/web-01", "vpc-0a1b2c3d"].map(|id| chosen(id, &settings, &Value::Null)),
            [0, 0, 8]
        );
    }
}
