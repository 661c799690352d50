//! Reads a [`Spec`] in each form that state has held it in.
//!
//! State format 1 has no `binding`. It keeps a plugin's among the settings, under names that start with `$`, and a
//! program's under `program`. A row stays in that form until its record next changes, so one state can hold both forms.

use serde::Deserialize;
use wirebay_library::{Map, Value, ValuePath};

use super::matching::member;
use crate::{Binding, Find, Guard, Identity, MarkLocation, PluginBinding, ProgramRef, Retirement, Spec};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct StoredSpec {
    #[serde(rename = "type")]
    resource_type: String,
    binding: Option<Binding>,
    program: Option<ProgramRef>,
    settings: Map,
    mark: String,
    adopted: bool,
    imported: bool,
    tainted: bool,
    identity: Option<Identity>,
    needs: Vec<String>,
    guard: Guard,
    ignored: Vec<ValuePath>,
    replace_on: Vec<Value>,
    retirement: Option<Retirement>,
}

impl TryFrom<StoredSpec> for Spec {
    type Error = String;

    fn try_from(mut stored: StoredSpec) -> Result<Spec, String> {
        let binding = match (stored.binding, stored.program) {
            (Some(binding), _) => binding,
            (None, Some(program)) => Binding::Program(program),
            (None, None) => {
                if let Some(Retirement { settings: Some(settings), plugin, .. }) = &mut stored.retirement {
                    *plugin = take_plugin(settings, &stored.ignored)?.map(Box::new);
                }
                take_plugin(&mut stored.settings, &stored.ignored)?.map_or(Binding::BuiltIn, Binding::from)
            }
        };
        Ok(Spec {
            resource_type: stored.resource_type,
            binding,
            settings: stored.settings,
            mark: stored.mark,
            adopted: stored.adopted,
            imported: stored.imported,
            tainted: stored.tainted,
            identity: stored.identity,
            needs: stored.needs,
            guard: stored.guard,
            ignored: stored.ignored,
            replace_on: stored.replace_on,
            retirement: stored.retirement,
        })
    }
}

/// Takes a plugin's binding out of settings of format 1. `None` if they are a built-in type's.
fn take_plugin(settings: &mut Map, ignored: &[ValuePath]) -> Result<Option<PluginBinding>, String> {
    let Some(address) = settings.shift_remove("$plugin") else { return Ok(None) };
    let mut take = |name: &str| settings.shift_remove(name).unwrap_or_default();
    let (find, mark) = (take("$find"), take("$mark"));
    // It repeats the spec's own `ignored`, and 0.1.0 did not write it.
    take("$ignore");
    let path = |name| member(&mark, name).as_str().map(parse_path).transpose();
    Ok(Some(PluginBinding {
        address: address.as_str().unwrap_or_default().parse()?,
        version: take("$version").as_str().map(str::to_owned),
        provider: take("$provider"),
        import: take("$import"),
        find: (!find.is_null()).then(|| Find {
            data: member(&find, "data").as_str().map(str::to_owned),
            with: member(&find, "with").clone(),
            id: member(&find, "id").clone(),
            absent: strings(member(&find, "absent")),
            confirm: member(&find, "confirm").as_bool() == Some(true),
        }),
        mark: match path("read")? {
            Some(read) => MarkLocation::At { write: path("write")?, read },
            None if mark.as_str() == Some("parent") => MarkLocation::Parent,
            None => MarkLocation::Nowhere,
        },
        located_by: strings(&take("$locatedBy")),
        parallelism: take("$parallelism").as_text().and_then(|text| text.parse().ok()),
        ignored: ignored.to_vec(),
    }))
}

fn strings(list: &Value) -> Vec<String> {
    list.children().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn parse_path(text: &str) -> Result<ValuePath, String> {
    text.parse().map_err(|cause| format!("`{text}` is not a path: {cause}"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value as Json, json};
    use wirebay_library::{Seal, sealed};

    use super::*;
    use crate::{Phase, ResourceRecord, UnitRecord};

    /// Leaves a secret's JSON as it is.
    struct Clear;

    impl Seal for Clear {
        fn seal(&self, plain: &[u8]) -> String {
            String::from_utf8(plain.to_vec()).unwrap()
        }

        fn open(&self, sealed: &str) -> Result<Option<Vec<u8>>, String> {
            Ok(Some(sealed.into()))
        }
    }

    fn secret(text: &str) -> Json {
        json!({"$sealed": json!(text).to_string()})
    }

    /// Reads a stored value, and checks that it is the same after it has been written in today's form.
    fn read<T>(stored: Json) -> T
    where
        T: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug,
    {
        sealed(Arc::new(Clear), || {
            let read: T = serde_json::from_str(&stored.to_string()).unwrap();
            assert_eq!(serde_json::from_str::<T>(&serde_json::to_string(&read).unwrap()).unwrap(), read);
            read
        })
    }

    fn bucket(token: &str) -> Json {
        json!({"name": "logs", "$plugin": "acme/cloud", "$version": "1.2.0", "$provider": {"token": secret(token)}})
    }

    fn bucket_binding(token: &str) -> PluginBinding {
        let provider = Map::from_iter([("token".to_owned(), Value::secret(token))]);
        let version = Some("1.2.0".to_owned());
        PluginBinding { version, ..PluginBinding::new("acme/cloud".parse().unwrap(), provider.into()) }
    }

    #[test]
    fn every_dollar_setting_of_format_1_becomes_a_field_of_the_binding() {
        let mut settings = bucket("t1");
        let more = json!({
            "$import": secret("logs"),
            "$find": {"data": "cloud_buckets", "with": {"name": "logs"}, "confirm": true, "id": "${{ found.id }}", "absent": ["404"]},
            "$mark": {"write": "tags", "read": "tags_all"},
            "$locatedBy": ["region"],
            "$parallelism": 3,
            "$ignore": ["rules[0].days"],
        });
        settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let path = |text: &str| parse_path(text).unwrap();
        let ignored = [path("rules[0].days")];
        let spec: Spec = read(json!({"type": "cloud_bucket", "settings": settings, "ignored": ignored}));
        let released: Spec = read(json!({"settings": bucket("t1"), "ignored": ignored}));
        assert_eq!(released.binding.plugin().unwrap().ignored, ignored);
        let expected = PluginBinding {
            import: Value::secret("logs"),
            find: Some(Find {
                data: Some("cloud_buckets".to_owned()),
                with: json!({"name": "logs"}).into(),
                id: "${{ found.id }}".into(),
                absent: vec!["404".to_owned()],
                confirm: true,
            }),
            mark: MarkLocation::At { write: Some(path("tags")), read: path("tags_all") },
            located_by: vec!["region".to_owned()],
            parallelism: Some(3),
            ignored: vec![path("rules[0].days")],
            ..bucket_binding("t1")
        };
        assert_eq!(spec.binding, expected.into());
        assert_eq!(Value::from(spec.settings).shown(), json!({"name": "logs"}));
    }

    #[test]
    fn each_kind_of_mark_of_format_1_is_kept() {
        let location = |mark: Json| {
            let mut settings = bucket("t1");
            settings["$mark"] = mark;
            read::<Spec>(json!({"settings": settings})).binding.plugin().unwrap().mark.clone()
        };
        let read_only = MarkLocation::At { write: None, read: parse_path("tags").unwrap() };
        assert_eq!(
            [json!(null), json!("parent"), json!({"read": "tags"})].map(location),
            [MarkLocation::Nowhere, MarkLocation::Parent, read_only]
        );
    }

    #[test]
    fn an_update_in_doubt_a_retired_record_and_a_gone_one_each_keep_their_own_provider() {
        let standing = json!({"standing": {"object": {}}});
        let retirement = json!({"stoodOn": [], "settings": bucket("rotated")});
        let unit: UnitRecord = read(json!({
            "head": {"gone": {"0:c": {"spec": {"settings": bucket("gone")}, "phase": standing}}},
            "resources": {
                "0:a": {
                    "spec": {"settings": bucket("before")},
                    "phase": {"updating": {"object": {}, "to": {"settings": bucket("after")}}},
                },
                "1:b": {"spec": {"settings": bucket("old"), "retirement": retirement}, "phase": standing},
            },
        }));
        let records: Vec<_> = unit.resources.values().chain(unit.head.gone.values()).collect();
        let [ResourceRecord { spec: updating, phase: Phase::Updating { to, .. } }, retired, gone] = records[..] else {
            panic!("{records:?}")
        };
        assert_eq!(
            [updating, to, &retired.spec, &gone.spec].map(|spec| spec.binding.clone()),
            ["before", "after", "old", "gone"].map(|token| Binding::from(bucket_binding(token)))
        );
        let retirement = retired.spec.retirement.clone().unwrap();
        assert_eq!(retirement.plugin.as_deref(), Some(&bucket_binding("rotated")));
        assert_eq!(retirement.settings.as_ref(), Some(&retired.spec.settings));
    }

    #[test]
    fn a_program_and_a_built_in_resource_of_format_1_keep_their_settings() {
        let program =
            json!({"definition": "ab".repeat(32), "folder": "f1", "in_place": true, "resolved_home": "s3://x"});
        let spec: Spec = read(json!({"type": "tofu", "settings": {"vars": {"n": 1}}, "program": program}));
        assert_eq!(serde_json::to_value(&spec.binding).unwrap(), json!({"program": program}));
        assert_eq!(Value::from(spec.settings).shown(), json!({"vars": {"n": 1}}));

        let spec: Spec = read(json!({"type": "fs.file", "settings": {"path": "a"}}));
        assert_eq!((spec.binding, Value::from(spec.settings).shown()), (Binding::BuiltIn, json!({"path": "a"})));
    }

    #[test]
    fn a_setting_cannot_pass_for_a_binding_in_a_spec_that_has_one() {
        let spec: Spec = read(json!({"binding": "builtIn", "settings": bucket("t1")}));
        assert_eq!((spec.binding, spec.settings.len()), (Binding::BuiltIn, 4));
    }
}
