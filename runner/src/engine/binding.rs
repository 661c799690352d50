//! Evaluates the binding of a declared resource.

use wirebay_library::{Map, MarkDef, ResourceDef, Scope, Verb};

use crate::{Binding, Find, MarkLocation, PluginBinding, Recipe, model::binding::DATA, support::expression::eval};

/// The type as a record has it.
pub(super) fn recorded_type(resource: &ResourceDef) -> String {
    format!("{}{}", if resource.verb == Verb::Read { DATA } else { "" }, resource.resource_type)
}

/// The binding as its module declares it. [`crate::Provider::check_binding`] has yet to check it.
pub(super) fn binding(recipe: &Recipe, resource: &ResourceDef, scope: &Scope) -> Result<Binding, String> {
    let Recipe { definition, resolved } = recipe;
    let Some((name, provider)) = resource.provider.as_ref().and_then(|name| definition.providers.get_key_value(name))
    else {
        return Ok(Binding::BuiltIn);
    };
    let config = eval(&provider.with, scope, &format!("providers.{name}.with"))?;
    let find = match &resource.find {
        Some(find) => Some(Find {
            data: find.data.clone(),
            with: eval(&find.with, scope, "find.with")?,
            id: find.id.source().clone(),
            absent: find.absent.clone(),
            confirm: find.confirm,
        }),
        None => None,
    };
    Ok(Binding::from(PluginBinding {
        address: provider.plugin.clone(),
        version: provider.version.clone(),
        provider: if config.is_null() { Map::default().into() } else { config },
        import: resource.import.as_ref().map(|id| eval(id, scope, "import")).transpose()?.unwrap_or_default(),
        find,
        mark: match &resource.mark {
            Some(MarkDef::At { write, read }) => MarkLocation::At { write: Some(write.clone()), read: read.clone() },
            Some(MarkDef::Nowhere) => MarkLocation::Nowhere,
            Some(MarkDef::Parent) => MarkLocation::Parent,
            Some(MarkDef::Tags) => MarkLocation::Tags { requested: true },
            None => MarkLocation::Tags { requested: false },
        },
        located_by: provider.located_by.clone(),
        parallelism: provider.parallelism.or(resolved.provider_limits.get(name).copied()).map(|count| count as usize),
        ignored: resource.ignore_changes.clone(),
    }))
}
