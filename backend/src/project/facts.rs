//! A unit's `show` facts. How each is presented comes from today's library, so a change to that needs no update.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use url::Url;
use wirebay_library::{FactFormat, Library, Map, Value};

use super::ProjectOperator;
use crate::{Error, model::Fact};

/// The `as` of each of the facts that has one. Only a web address is a link.
pub(super) fn formats(library: &Library, component: &str, facts: &Map) -> BTreeMap<String, FactFormat> {
    let definition = (!facts.is_empty()).then(|| library.get(component)?.definition.as_ref()).flatten();
    let fits = |(label, format): &(&String, &FactFormat)| {
        facts.get(*label).is_some_and(|value| **format != FactFormat::Link || is_web_address(value))
    };
    let formats = definition.into_iter().flat_map(|definition| &definition.show_as);
    formats.filter(fits).map(|(label, format)| (label.clone(), *format)).collect()
}

fn is_web_address(value: &Value) -> bool {
    let is_web = |url: Url| matches!(url.scheme(), "http" | "https");
    // A browser reads `http:path` as a path on the page's own server.
    value.exposed().as_str().is_some_and(|text| text.contains("://") && Url::parse(text).is_ok_and(is_web))
}

impl ProjectOperator {
    /// As of its last update or refresh. Secrets in them are masked when they are serialized.
    pub(crate) async fn facts(&self, key: &str) -> Result<IndexMap<String, Fact>, Error> {
        self.sync().await?;
        let live = self.live.lock();
        live.require_instance(&self.name, key)?;
        let facts = live.projection.instance(key).into_iter().flat_map(|state| {
            state.show.iter().map(move |(label, value)| {
                (label.clone(), Fact { value: value.clone(), format: state.show_as.get(label).copied() })
            })
        });
        Ok(facts.collect())
    }

    /// The facts, for `Value::revealed` to show. Fails if the secrets cannot be opened.
    pub(crate) async fn facts_to_reveal(&self, key: &str) -> Result<IndexMap<String, Fact>, Error> {
        self.sync().await?.stored.key?;
        self.facts(key).await
    }
}
