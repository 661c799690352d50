//! Checks a resource's binding against its plugin's schema, and brings it to one spelling.

use wirebay_library::{Verb, nearest};

use super::{PluginResource, conform::conform_provider, loaded_type, ownership_tag, read};
use crate::{Context, MarkLocation, PluginBinding};

impl PluginResource {
    /// It configures no process, since it is also asked about bindings whose secrets are out of date.
    pub(super) async fn checked(&self, cx: &Context<'_>, declared: &PluginBinding) -> Result<PluginBinding, String> {
        let mut binding = declared.clone();
        binding.version = Some(loaded_type::pinned(&self.plugins, cx, declared).await?);
        let loaded_type = self.loaded_type(cx, &binding).await?;
        let (subject, schema) = (format!("the provider {}", binding.address), &loaded_type.plugin.schema.provider);
        binding.provider = conform_provider(&subject, schema, &declared.provider)?.into();
        if let Some(name) = binding.located_by.iter().find(|name| !schema.fields.contains_key(*name)) {
            let hint = nearest(name, schema.fields.keys().map(String::as_str));
            return Err(format!("locatedBy: {subject} has no setting `{name}`{hint}"));
        }
        binding.mark = match self.verb {
            Verb::Manage => ownership_tag::check(&self.name, &loaded_type.schema.block, declared, cx.mark)?,
            Verb::Read => MarkLocation::Nowhere,
        };
        if let Some(find) = &mut binding.find {
            read::check_find(&loaded_type, find, &self.data_sources)?;
        }
        Ok(binding)
    }
}
