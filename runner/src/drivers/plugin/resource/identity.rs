//! Whether two records of a plugin stand for one object. It goes by ids and by what the plugin's reads answer, and never by
//! what a setting is called.

use wirebay_library::{Map, Value};

use super::{BoundSettings, PluginResource, stored_state::StoredState};
use crate::{
    Context, Object, Observation, ProviderError, ResourceRecord,
    contract::plugin::PluginRequest,
    drivers::plugin::host::State,
    model::matching::{chosen, member, share_place, texts},
};

/// A word of this length with a digit in it, such as the end of a UUID, does not come up twice by chance.
const UNIQUE: usize = 12;

fn id(object: &Object) -> &str {
    object.id().unwrap_or_default()
}

/// Whether its results hold something that the server chose, so that an equal object elsewhere is unlikely.
fn is_distinctive(BoundSettings { settings, binding }: BoundSettings<'_>, object: &Object) -> bool {
    chosen(id(object), settings, &binding.provider) > 0
        || texts(&object.results.clone().into()).iter().any(|text| chosen(text, settings, &binding.provider) >= UNIQUE)
}

impl PluginResource {
    async fn results_now(&self, cx: &Context<'_>, bound: BoundSettings<'_>, object: &Object) -> Option<Map> {
        match self.observe(cx, bound, Some(object)).await {
            Ok(Observation::Found { object, .. }) => Some(object.results),
            _ => None,
        }
    }

    /// See [`crate::Provider::is_recorded_object`].
    pub(super) async fn leads_to_recorded(
        &self,
        cx: &Context<'_>,
        (old, recorded): (BoundSettings<'_>, &Object),
        new: BoundSettings<'_>,
        found: &Object,
    ) -> bool {
        if old.binding.address != new.binding.address {
            return is_distinctive(new, found) && found.results == recorded.results;
        }
        if share_place(old.binding, new.binding) || chosen(id(found), new.settings, &new.binding.provider) >= UNIQUE {
            return true;
        }
        let [before, after] = [&old.binding.provider, &new.binding.provider];
        let names = [before, after].into_iter().filter_map(Value::as_map).flat_map(Map::keys);
        let changed: Vec<_> = names.filter(|name| member(before, name) != member(after, name)).collect();
        match self.results_now(cx, old, recorded).await {
            // Both settings work, so a secret that has changed may as well be another server's address.
            Some(results) => {
                let Ok(loaded_type) = self.loaded_type(cx, new.binding).await else { return false };
                let fields = &loaded_type.plugin.schema.provider.fields;
                let is_credential = |name: &&String| fields.get(*name).is_some_and(|field| field.is_secret());
                results == found.results && (is_distinctive(new, found) || changed.iter().all(is_credential))
            }
            None => {
                (before.shown() == after.shown() && new.binding.located_by.is_empty())
                    || (is_distinctive(new, found) && found.results == recorded.results)
            }
        }
    }

    /// See [`crate::Provider::is_same_object`].
    pub(super) async fn is_one_object(
        &self,
        cx: &Context<'_>,
        bound: BoundSettings<'_>,
        object: &Object,
        other: &ResourceRecord,
    ) -> Result<bool, ProviderError> {
        let Some(twin) = other.object().filter(|it| !it.private.is_null() && !object.private.is_null()) else {
            return Ok(false);
        };
        let elsewhere = BoundSettings::new(&other.spec.binding, &other.spec.settings)?;
        let is_alike = share_place(bound.binding, elsewhere.binding);
        if other.spec.resource_type != self.name {
            // A plugin may have two names for one type. Such results have nearly all their names in common.
            let request = PluginRequest {
                project: &self.project,
                resource_type: &other.spec.resource_type,
                skip_create_plans: false,
            };
            let theirs = PluginResource::new(self.plugins.clone(), request, self.data_sources.clone());
            let common = object.results.keys().filter(|name| twin.results.contains_key(*name)).count();
            if !is_alike || 5 * common < 4 * object.results.len().max(twin.results.len()) {
                return Ok(false);
            }
            let Some(theirs) = theirs.results_now(cx, elsewhere, twin).await else { return Ok(false) };
            let agree = |(name, own): (&String, &Value)| {
                let [own, theirs] = [own, theirs.get(name).unwrap_or(&Value::Null)].map(Value::revealed);
                own == theirs || is_blank(&own) || is_blank(&theirs)
            };
            return Ok(self.results_now(cx, bound, object).await.is_some_and(|own| own.iter().all(agree)));
        }
        if !is_alike {
            // Two servers may each have an object of this name. One that the other record has created is not this one.
            // Both reads start from one state, so that what a plugin does not read makes no difference.
            let here = self.results_now(cx, bound, twin).await.map(|it| Value::from(it).revealed());
            let there = self.results_now(cx, elsewhere, twin).await.unwrap_or_else(|| twin.results.clone());
            return Ok(
                here == Some(Value::from(there).revealed()) && (other.spec.imported || is_distinctive(bound, object))
            );
        }
        let session = self.session(cx, bound).await?;
        let mut states = Vec::new();
        for object in [object, twin] {
            let stored = StoredState::of(object)?.ok_or("it has no recorded state".to_owned())?;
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
