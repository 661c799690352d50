//! Whether two records of a plugin stand for one object. It goes by ids and by what the plugin's reads answer, and never by
//! what a setting is called.

use std::collections::BTreeSet;

use wirebay_library::{Map, Value};

use super::{
    PluginResource,
    form::member,
    settings::{IMPORT, LOCATED_BY, PLUGIN, PROVIDER, attributes, setting},
    stored::Stored,
};
use crate::{
    Context, Object, Observation, Prior, Provider, ProviderError, ResourceRecord, Spec, drivers::plugin::host::State,
};

/// A word of this length with a digit in it, such as the end of a UUID, does not come up twice by chance.
const UNIQUE: usize = 12;

/// The provider's settings that say where its objects are, by the `locatedBy` in `declared`. With none, it is all of them.
pub(super) fn place(settings: &Map, declared: &Map) -> Value {
    let provider = setting(settings, PROVIDER);
    match setting(declared, LOCATED_BY).as_list() {
        Some(_) if provider.is_unknown() => Value::Unknown,
        Some(names) => names.iter().filter_map(Value::as_str).map(|name| member(provider, name).revealed()).collect(),
        None => provider.revealed(),
    }
}

/// Whether both are sure to lead to the same place. `newer` says which settings count.
pub(crate) fn share_place(older: &Map, newer: &Map) -> bool {
    older.get(PLUGIN) == newer.get(PLUGIN) && place(older, newer) == place(newer, newer)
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
fn chosen(text: &str, settings: &Map) -> usize {
    let given: Value = [attributes(settings).into(), setting(settings, PROVIDER).clone()].into_iter().collect();
    let given = texts(&given);
    let is_chosen = |word: &&str| {
        word.contains(|sign: char| sign.is_ascii_digit()) && !given.iter().any(|text| words(text).any(|it| it == *word))
    };
    words(text).filter(is_chosen).map(str::len).max().unwrap_or(0)
}

fn id(object: &Object) -> &str {
    object.id().unwrap_or_default()
}

/// Whether its results hold something that the server chose, so that an equal object elsewhere is unlikely.
fn is_distinctive(settings: &Map, object: &Object) -> bool {
    chosen(id(object), settings) > 0
        || texts(&object.results.clone().into()).iter().any(|text| chosen(text, settings) >= UNIQUE)
}

/// Its import id then names this one object, and not the place that its successor would take.
pub(crate) fn is_imported_by_chosen_id(record: &ResourceRecord) -> bool {
    record.spec.settings.contains_key(IMPORT) && record.id().is_some_and(|id| chosen(id, &record.spec.settings) > 0)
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
    let given = texts(&wanted.attributes().into());
    let own = wanted.settings.iter().filter(|(name, _)| !name.starts_with('$'));
    let quoted: Vec<_> =
        own.flat_map(|(name, it)| placed_texts(it, &[name])).filter(|it| mentions(cause, it.1)).collect();
    let is_plugins = wanted.plugin().is_some();
    move |spec, id| {
        // A label may repeat the name, and need not be the same. The id then tells that the name is.
        let has = |(path, text): &(Vec<&str>, &str)| {
            has_text_at(setting(&spec.settings, path[0]), &path[1..], text) || id.is_some_and(|id| mentions(id, text))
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

impl PluginResource {
    async fn results_now(&self, cx: &Context<'_>, settings: &Map, object: &Object) -> Option<Map> {
        match self.read(cx, settings, Some(object)).await {
            Ok(Observation::Found { object, .. }) => Some(object.results),
            _ => None,
        }
    }

    /// See [`Provider::is_recorded_object`].
    pub(super) async fn leads_to_recorded(
        &self,
        cx: &Context<'_>,
        recorded: Prior<'_>,
        new: &Map,
        found: &Object,
    ) -> bool {
        if recorded.settings.get(PLUGIN) != new.get(PLUGIN) {
            return is_distinctive(new, found) && found.results == recorded.object.results;
        }
        if share_place(recorded.settings, new) || chosen(id(found), new) >= UNIQUE {
            return true;
        }
        let [before, after] = [recorded.settings, new].map(|settings| setting(settings, PROVIDER));
        let names = [before, after].into_iter().filter_map(Value::as_map).flat_map(Map::keys);
        let changed: Vec<_> = names.filter(|name| member(before, name) != member(after, name)).collect();
        match self.results_now(cx, recorded.settings, recorded.object).await {
            // Both settings work, so a secret that has changed may as well be another server's address.
            Some(results) => {
                let Ok(kind) = self.kind(cx, new).await else { return false };
                let fields = &kind.plugin.schema.provider.fields;
                let is_credential = |name: &&String| fields.get(*name).is_some_and(|field| field.is_secret());
                results == found.results && (is_distinctive(new, found) || changed.iter().all(is_credential))
            }
            None => {
                (before.shown() == after.shown() && !new.contains_key(LOCATED_BY))
                    || (is_distinctive(new, found) && found.results == recorded.object.results)
            }
        }
    }

    /// See [`Provider::is_same_object`].
    pub(super) async fn stands_for_one(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        object: &Object,
        other: &ResourceRecord,
    ) -> Result<bool, ProviderError> {
        let Some(twin) = other.object().filter(|it| !it.private.is_null() && !object.private.is_null()) else {
            return Ok(false);
        };
        let (elsewhere, is_alike) = (&other.spec.settings, share_place(settings, &other.spec.settings));
        if other.spec.resource_type != self.name {
            // A plugin may have two names for one type. Such results have nearly all their names in common.
            let theirs = PluginResource::new(self.plugins.clone(), &self.project, &other.spec.resource_type, false);
            let common = object.results.keys().filter(|name| twin.results.contains_key(*name)).count();
            if !is_alike || 5 * common < 4 * object.results.len().max(twin.results.len()) {
                return Ok(false);
            }
            let Some(theirs) = theirs.results_now(cx, elsewhere, twin).await else { return Ok(false) };
            let agree = |(name, own): (&String, &Value)| {
                let [own, theirs] = [own, setting(&theirs, name)].map(Value::revealed);
                own == theirs || is_blank(&own) || is_blank(&theirs)
            };
            return Ok(self.results_now(cx, settings, object).await.is_some_and(|own| own.iter().all(agree)));
        }
        if !is_alike {
            // Two servers may each have an object of this name. One that the other record has created is not this one.
            // Both reads start from one state, so that what a plugin does not read makes no difference.
            let here = self.results_now(cx, settings, twin).await.map(|it| Value::from(it).revealed());
            let there = self.results_now(cx, elsewhere, twin).await.unwrap_or_else(|| twin.results.clone());
            return Ok(here == Some(Value::from(there).revealed())
                && (other.spec.imported || is_distinctive(settings, object)));
        }
        let session = self.session(cx, settings).await?;
        let mut states = Vec::new();
        for object in [object, twin] {
            let stored = Stored::of(object)?.ok_or("it has no recorded state".to_owned())?;
            states.push(session.read(&session.restore(object, &stored).await?).await?);
        }
        let [own, theirs] = &states[..] else { return Ok(false) };
        let Some(all) = own.value.as_map().filter(|_| !theirs.value.is_null()) else { return Ok(false) };
        if !own.identity.is_null() && !theirs.identity.is_null() {
            return Ok(own.identity == theirs.identity);
        }
        let (mine, other) = (session.plain(&own.value), session.plain(&theirs.value));
        let differing: Vec<_> = all.keys().filter(|name| member(&mine, name) != member(&other, name)).collect();
        if differing.is_empty() {
            return Ok(true);
        }
        // They are one if the plugin finds the object by what both agree on, and does not read what they differ in.
        let without = |drops: &dyn Fn(&String) -> bool| {
            let kept = all.iter().map(|(name, it)| (name.clone(), if drops(name) { Value::Null } else { it.clone() }));
            State { value: kept.collect(), ..own.clone() }
        };
        let agreed = without(&|name| differing.contains(&name));
        let Ok(found) = session.read(&agreed).await else {
            return session.read(own).await.map(|_| false).map_err(ProviderError::Failed);
        };
        let is_read = |name: &&String| {
            let value = member(&session.plain(&found.value), name).clone();
            !is_blank(&value) && [&mine, &other].iter().any(|it| *member(it, name) == value)
        };
        if found.value.is_null() || differing.iter().any(is_read) {
            return Ok(false);
        }
        // A read that only hands its state back finds anything, and so has told nothing.
        let bare = without(&|name| name != "id");
        Ok(!session.read(&bare).await.is_ok_and(|read| session.is_same(&read.value, &bare.value)))
    }
}

/// The legacy SDK fills in what it does not read with such values.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::List(_) | Value::Map(_) => value.children().next().is_none(),
        _ => {
            value.is_null() || value.as_bool() == Some(false) || value.as_i64() == Some(0) || value.as_str() == Some("")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spec(attributes: serde_json::Value) -> Spec {
        let mut settings = Value::from(attributes).as_map().unwrap().clone();
        settings.extend([(PLUGIN.to_owned(), "a/b".into()), ("$version".to_owned(), "1.0.0".into())]);
        Spec { resource_type: "b_group".to_owned(), settings, ..Spec::default() }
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
        assert_eq!(["shop2/web-01", "default/web-01", "vpc-0a1b2c3d"].map(|id| chosen(id, &settings)), [0, 0, 8]);
    }
}
