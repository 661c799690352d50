//! Checks a resource's settings against its plugin's schema, and brings them to one spelling.

use wirebay_library::{Map, Value, Verb, nearest};

use super::{
    PluginResource,
    conform::{conform, conform_provider},
    kind, look, mark,
};
use crate::{
    Context, ProviderError,
    model::binding::{
        FIND, IGNORE, IMPORT, LOCATED_BY, MARK, PARALLELISM, PLUGIN, PROVIDER, VERSION, attributes, plugin, setting,
    },
};

impl PluginResource {
    /// It configures no process, since it is also asked about settings whose secrets are out of date.
    pub(super) async fn checked(&self, cx: &Context<'_>, mut with: Map) -> Result<Map, ProviderError> {
        let plugin = plugin(&with)?;
        let version = kind::pinned(&self.plugins, cx, &with).await?;
        with.insert(VERSION.to_owned(), version.as_str().into());
        let kind = self.kind(cx, &with).await?;
        let block = &kind.schema.block;
        let provider = conform_provider(
            &format!("the provider {plugin}"),
            &kind.plugin.schema.provider,
            setting(&with, PROVIDER),
        )?;
        let fields = &kind.plugin.schema.provider.fields;
        let mut located_by = setting(&with, LOCATED_BY).children().filter_map(Value::as_str);
        if let Some(name) = located_by.find(|name| !fields.contains_key(*name)) {
            let hint = nearest(name, fields.keys().map(String::as_str));
            return Err(format!("locatedBy: the provider {plugin} has no setting `{name}`{hint}").into());
        }
        let mut checked = conform(&self.name, block, &attributes(&with).into())?;
        let mark =
            if self.verb == Verb::Manage { mark::check(&self.name, block, &with, cx.mark)? } else { Value::Null };
        let more = [
            (PLUGIN, plugin.to_string().into()),
            (VERSION, version.into()),
            (PROVIDER, provider.into()),
            (IMPORT, setting(&with, IMPORT).clone()),
            (FIND, look::check_find(&kind, setting(&with, FIND), &self.data_sources)?),
            (MARK, mark),
            (LOCATED_BY, setting(&with, LOCATED_BY).clone()),
            (PARALLELISM, setting(&with, PARALLELISM).clone()),
            (IGNORE, setting(&with, IGNORE).clone()),
        ];
        checked.extend(
            more.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_owned(), value)),
        );
        Ok(checked)
    }
}
