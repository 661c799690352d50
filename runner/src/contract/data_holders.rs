//! Which recorded objects hold data that no update can put back.

use wirebay_library::{Map, is_named_as_holder};

use crate::{Providers, ResourceRecord};

/// One type may stand for objects of any kind, which a manifest among its settings then names.
fn has_holder_kind(settings: &Map) -> bool {
    settings.values().filter_map(|it| it.as_map()?.get("kind")?.as_str()).any(is_named_as_holder)
}

impl Providers {
    /// A registered type says so itself. A plugin's type, or one of a program's, goes by its name.
    pub fn holds_data(&self, record: &ResourceRecord) -> bool {
        let spec = &record.spec;
        match (record.parts(), self.get(&spec.resource_type)) {
            (Some(parts), _) => parts.iter().any(|part| is_named_as_holder(&part.part_type)),
            (None, Some(provider)) => provider.holds_data(),
            (None, None) => {
                self.stands_for_object(spec)
                    && (is_named_as_holder(&spec.resource_type) || has_holder_kind(&spec.settings))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_holds_data_by_its_kind() {
        let settings = |kind| serde_json::from_value(serde_json::json!({"manifest": {"kind": kind}})).unwrap();
        let kinds = ["PersistentVolumeClaim", "StatefulSet", "Namespace", "ConfigMap"];
        assert_eq!(kinds.map(|kind| has_holder_kind(&settings(kind))), [true, true, true, false]);
    }
}
