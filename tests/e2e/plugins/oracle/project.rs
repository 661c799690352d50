//! A configuration as Wirebay's files: a module, a blueprint, and a `.env` with the write-only values.

use serde_json::{Value, json};

use super::config::{Config, Form, Reference, Resource, Serial, Slot};

pub(super) struct Project<'a> {
    config: &'a Config,
    components: Value,
    instances: Value,
    variables: String,
}

/// What a reference takes from another unit.
enum Source {
    Wire(String),
    Dependency(String),
}

impl Project<'_> {
    /// Each path with its content.
    pub(super) fn files(config: &Config) -> [(&'static str, String); 3] {
        let relay = json!({
            "inputs": {"value": {"entity": "any"}},
            "outputs": {"value": {"entity": "any", "value": "${{ inputs.value }}"}},
        });
        let gate = json!({"outputs": {"value": {"entity": "any", "value": "open"}}});
        let components = json!({"oracle.relay": relay, "oracle.gate": gate});
        let mut project = Project { config, components, instances: json!({}), variables: String::new() };
        for (&serial, unit) in &config.units {
            let mut instance = if unit.form == Form::Card { project.card(serial) } else { project.module(serial) };
            if let Some(former) = &unit.key.moved_from {
                instance["movedFrom"] = json!(former);
            }
            project.instances[&unit.key.current] = instance;
        }
        [
            ("library/oracle/module.yaml", format!("{:#}", json!({"version": 1, "components": project.components}))),
            ("projects/p.yaml", format!("{:#}", json!({"version": 1, "instances": project.instances}))),
            (".env", project.variables),
        ]
    }

    fn card(&mut self, unit: Serial) -> Value {
        self.instances["provider"] = json!({"type": "world.provider", "args": {"folder": "world"}});
        let (serial, resource) = self.config.members(unit).next().unwrap();
        let mut card = json!({
            "type": format!("world.{}", resource.type_name),
            "inputs": {"provider": "provider.provider"},
            "args": self.literals(resource),
        });
        for (attribute, value) in resource.write_only() {
            card["secretsFrom"][attribute] = self.variable(serial, attribute, value);
        }
        for (&slot, reference) in &resource.references {
            match self.source(serial, slot, reference) {
                Source::Wire(wire) => card["argsFrom"][slot.attribute().unwrap()] = json!(wire),
                Source::Dependency(key) => depend_on(&mut card, &key),
            }
        }
        if resource.imports {
            card["args"]["importId"] = json!(resource.name);
        }
        if self.config.is_create_first_in_wirebay(serial) {
            card["replace"] = json!("create-first");
        }
        card
    }

    /// Defines the unit's component, and gives its instance.
    fn module(&mut self, unit: Serial) -> Value {
        let (config, type_name) = (self.config, format!("oracle.unit{unit}"));
        let mut component = json!({"providers": {"world": {"plugin": "test/world", "with": {"folder": "world"}}}});
        let mut instance = json!({"type": type_name});
        for (serial, resource) in config.members(unit) {
            let mut body = json!({"provider": "world", "type": resource.type_name, "with": self.literals(resource)});
            for (attribute, text) in resource.texts().into_iter().filter(|_| config.units[&unit].form == Form::Args) {
                let arg = port(serial, attribute);
                component["args"][&arg] = json!({"type": "string"});
                instance["args"][&arg] = json!(text);
                body["with"][attribute] = expression(&format!("args.{arg}"));
            }
            for (attribute, value) in resource.write_only() {
                let secret = port(serial, attribute);
                component["secrets"][&secret] = json!({});
                instance["secretsFrom"][&secret] = self.variable(serial, attribute, value);
                body["with"][attribute] = expression(&format!("secrets.{secret}"));
            }
            for (&slot, reference) in &resource.references {
                let target = &config.resources[&reference.target];
                let fed = slot.attribute().unwrap_or_default();
                match (target.unit == unit, reference.attribute) {
                    (true, Some(read)) => body["with"][fed] = result(target, read),
                    (true, None) => depend_on(&mut body, &target.label.current),
                    (false, _) => match self.source(serial, slot, reference) {
                        Source::Dependency(key) => depend_on(&mut instance, &key),
                        Source::Wire(wire) => {
                            let input = port(serial, fed);
                            component["inputs"][&input] = json!({"entity": "any"});
                            instance["inputs"][&input] = json!(wire);
                            body["with"][fed] = expression(&format!("inputs.{input}"));
                        }
                    },
                }
            }
            if resource.imports {
                body["import"] = body["with"]["name"].clone();
            }
            if config.is_create_first_in_wirebay(serial) {
                body["replace"] = json!("create-first");
            }
            if let Some(former) = &resource.label.moved_from {
                body["movedFrom"] = json!(former);
            }
            component["resources"][&resource.label.current] = body;
            for read in ["id", "name", "value"] {
                component["outputs"][port(serial, read)] = json!({"entity": "any", "value": result(resource, read)});
            }
        }
        self.components[type_name] = component;
        instance
    }

    /// The attributes that are written out.
    fn literals(&self, resource: &Resource) -> Value {
        let mut literals = json!({"must_be_empty": resource.must_be_empty});
        resource.texts().into_iter().for_each(|(attribute, text)| literals[attribute] = json!(text));
        for (slot, reference) in &resource.references {
            if let (Some(fed), None) = (slot.attribute(), reference.attribute) {
                literals[fed] = json!(self.config.resources[&reference.target].name);
            }
        }
        literals
    }

    fn variable(&mut self, serial: Serial, attribute: &str, value: &str) -> Value {
        let name = port(serial, attribute).to_uppercase();
        self.variables += &format!("{name}={value}\n");
        json!({"env": name})
    }

    /// Also adds the unit with no objects that a relayed reference passes through.
    fn source(&mut self, user: Serial, slot: Slot, reference: &Reference) -> Source {
        let unit = &self.config.units[&self.config.resources[&reference.target].unit];
        let key = &unit.key.current;
        let direct = match reference.attribute {
            None => Source::Dependency(key.clone()),
            Some(read) if unit.form == Form::Card => Source::Wire(format!("{key}.{read}")),
            Some(read) => Source::Wire(format!("{key}.{}", port(reference.target, read))),
        };
        match direct {
            _ if !reference.relayed => direct,
            Source::Wire(wire) => {
                let relay = format!("relay{user}{slot:?}");
                self.instances[&relay] = json!({"type": "oracle.relay", "inputs": {"value": wire}});
                Source::Wire(format!("{relay}.value"))
            }
            Source::Dependency(key) => {
                let gate = format!("gate{user}{slot:?}");
                self.instances[&gate] = json!({"type": "oracle.gate", "dependsOn": [key]});
                Source::Dependency(gate)
            }
        }
    }
}

/// The name of an arg, a secret, an input or an output, which stays when its resource is renamed.
fn port(serial: Serial, attribute: &str) -> String {
    format!("{attribute}{serial}")
}

fn expression(text: &str) -> Value {
    json!(format!("${{{{ {text} }}}}"))
}

fn result(resource: &Resource, attribute: &str) -> Value {
    expression(&format!("resources.{}.{attribute}", resource.label.current))
}

fn depend_on(user: &mut Value, name: &str) {
    let mut names = user["dependsOn"].as_array().cloned().unwrap_or_default();
    names.retain(|other| other != name);
    names.push(json!(name));
    user["dependsOn"] = names.into();
}
