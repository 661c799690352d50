//! Generates a plugin's components from its schema, in the form that a module would declare them.

mod arg_schema;
mod secrets;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value as Json, json};

use super::{Block, PluginAddress, PluginSchema};
use crate::{Digest, Library, is_id};

/// The last word of the provider's type and of its entity, and the name of the ports that carry it.
pub(crate) const PROVIDER: &str = "provider";
/// These two names are in camel case, so they cannot collide with a plugin's attributes, which are in snake case.
pub(crate) const ALL_ATTRIBUTES: &str = "allAttributes";
const IMPORT: &str = "importId";

pub(crate) const RESOURCE_ICON: &str = "puzzle";

/// Writes the components of the plugin that was added as `name`.
pub(crate) struct ComponentGenerator<'a> {
    pub(crate) name: &'a str,
    pub(crate) plugin: &'a PluginAddress,
    pub(crate) schema: &'a PluginSchema,
}

impl ComponentGenerator<'_> {
    pub(crate) fn entity(&self) -> String {
        format!("{}.{PROVIDER}", self.name)
    }

    pub(crate) fn category(&self) -> String {
        format!("Plugin {}", self.name)
    }

    /// No setting is required here: the plugin may take one from a variable, and says so itself if it lacks one.
    pub(crate) fn provider(&self) -> Json {
        let Settings { mut args, mut secrets, with } = Settings::of(&self.schema.provider, false);
        args.values_mut().for_each(arg_schema::make_all_optional);
        args.values_mut().chain(secrets.values_mut()).for_each(|setting| setting["optional"] = true.into());
        json!({
            "title": format!("{} provider", self.name),
            "description": format!("The settings of {}. Wire it to the resources that should use them.", self.plugin),
            "category": self.category(),
            "icon": "plug",
            "args": args,
            "secrets": secrets,
            "outputs": {PROVIDER: {"entity": self.entity(), "value": with}},
        })
    }

    pub(crate) fn resource(&self, resource_type: &str, block: &Block) -> Json {
        let Settings { mut args, secrets, with } = Settings::of(block, true);
        let about = "The id to look for before creating. An object that is found is taken over only with Adopt.";
        args.insert(
            IMPORT.into(),
            json!({"type": "string", "title": "Import id", "description": about, "optional": true}),
        );
        let own = id_for(resource_type);
        let object = format!("resources[{}]", json!(own));
        let result = |name: &str| format!("${{{{ {object}[?{}] }}}}", json!(name));
        let mut outputs = Map::new();
        outputs.insert(ALL_ATTRIBUTES.into(), json!({"entity": Library::ANY, "value": format!("${{{{ {object} }}}}")}));
        let mut fields: Vec<_> = block.fields.iter().filter(|(_, field)| !field.write_only).collect();
        // Computed attributes come first, since they are what other instances most often use.
        fields.sort_by_key(|(_, field)| field.is_configurable());
        for (name, _) in fields {
            outputs.insert(id_for(name), json!({"entity": Library::ANY, "value": result(name)}));
        }
        json!({
            "title": resource_type,
            "description": arg_schema::description(&block.description, block.deprecated),
            "category": self.category(),
            "icon": RESOURCE_ICON,
            "args": args,
            "secrets": secrets,
            "inputs": {PROVIDER: {"entity": self.entity(), "optional": true}},
            "providers": {"plugin": {"plugin": self.plugin, "with": "${{ inputs.?provider.orValue({}) }}"}},
            "resources": {
                own: {"provider": "plugin", "type": resource_type, "with": with, "import": "${{ args.importId }}"},
            },
            "outputs": outputs,
            "show": block.fields.contains_key("id").then(|| json!({"Id": result("id")})),
        })
    }
}

/// A block's args and secrets, and the configuration that is made of them.
struct Settings {
    args: Map<String, Json>,
    secrets: Map<String, Json>,
    with: Map<String, Json>,
}

impl Settings {
    fn of(block: &Block, is_resource: bool) -> Settings {
        let mut settings = Settings { args: Map::new(), secrets: Map::new(), with: Map::new() };
        for (name, field) in arg_schema::configurable(block) {
            // Terraform's SDKv2 gives every resource an optional, computed `id`, and ignores a value for it.
            if is_resource && name == "id" && field.computed {
                continue;
            }
            if !field.is_secret() {
                let mut schema = arg_schema::schema(field);
                if !arg_schema::is_required(field) {
                    schema["optional"] = true.into();
                }
                settings.args.insert(id_for(name), schema);
            }
            let value = secrets::value(name, field, &mut settings.secrets);
            settings.with.insert(name.clone(), format!("${{{{ {value} }}}}").into());
        }
        settings
    }
}

/// The name itself, or if that cannot be an id, its end and a digest of the whole.
fn id_for(name: &str) -> String {
    if is_id(name) && ![ALL_ATTRIBUTES, IMPORT].contains(&name) {
        return name.to_owned();
    }
    let kept: String = name.chars().filter(|it| it.is_ascii_alphanumeric() || "_-".contains(*it)).collect();
    let end = kept[kept.len().saturating_sub(55)..].trim_start_matches(['_', '-']);
    format!("{end}_{}", &Digest::of(name).as_str()[..8])
}
