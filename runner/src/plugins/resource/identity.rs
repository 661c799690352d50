//! Whether two records of a plugin stand for one object.

use wirebay_library::{Map, Value};

use super::settings::{IMPORT, PLUGIN, PROVIDER, attributes, setting};
use crate::ResourceRecord;

/// What tells where a provider's objects live: the server that it names, which a new credential does not change.
/// With none, it is all its settings, since credentials may be all that tells two accounts apart.
pub(super) fn place(settings: &Map) -> Value {
    const SERVER: [&str; 6] = ["host", "endpoint", "address", "url", "uri", "server"];
    const SIGN_IN: [&str; 2] = ["username", "user"];
    let provider = setting(settings, PROVIDER);
    let Some(map) = provider.as_map().filter(|map| SERVER.iter().any(|name| map.contains_key(*name))) else {
        return provider.revealed();
    };
    let locates = |(name, value): &(&String, &Value)| {
        SERVER.contains(&name.as_str()) || !(value.has_secret() || SIGN_IN.contains(&name.as_str()))
    };
    map.iter().filter(locates).map(|(name, value)| (name.clone(), value.revealed())).collect()
}

/// Whether an object goes by a name that was given to it, so that another may have the same one elsewhere.
pub(crate) fn is_named(settings: &Map, results: &Map) -> bool {
    let id = results.get("id").and_then(Value::as_str).filter(|id| !id.is_empty());
    settings.contains_key(IMPORT) || (id.is_some() && attributes(settings).values().any(|value| value.as_str() == id))
}

/// Whether both lead to the same place, whoever signs in.
pub(crate) fn differ_only_in_credentials(one: &Map, other: &Map) -> bool {
    let shown = |settings: &Map| setting(settings, PROVIDER).shown();
    let server =
        |settings: &Map| Some(place(settings)).filter(|place| *place != setting(settings, PROVIDER).revealed());
    one.get(PLUGIN) == other.get(PLUGIN)
        && match (server(one), server(other)) {
            (None, None) => shown(one) == shown(other),
            _ => place(one) == place(other),
        }
}

impl ResourceRecord {
    /// Whether both stand for one object of a plugin, as when a create has overwritten what it could not look for.
    /// An equal id alone does not tell: it may be a placeholder, or a digest of the content.
    pub fn shares_object_with(&self, other: &ResourceRecord) -> bool {
        let (ours, theirs) = (&self.spec, &other.spec);
        let (Some(own), Some(other)) = (self.object(), other.object()) else { return false };
        let agree = |name: &str| own.results.get(name) == other.results.get(name);
        let Some(id) = own.results.get("id").and_then(Value::as_str).filter(|_| agree("id")) else { return false };
        let is_named = setting(&own.results, "name").as_str().is_some_and(|name| id.contains(name)) && agree("name");
        ours.resource_type == theirs.resource_type
            && ours.settings.contains_key(PLUGIN)
            && !ours.is_data()
            && ((is_named && agree("region")) || ours.attributes() == theirs.attributes())
            && place(&ours.settings) == place(&theirs.settings)
    }
}
