//! Which recorded objects hold data that no update can put back.

use wirebay_library::Map;

use crate::{Providers, ResourceRecord};

/// Neither a plugin's schema nor a program says so, which leaves the end of a type's name to go by.
const HOLDERS: &str = "bucket cluster container database dataset db disk droplet filesystem instance kmskey lxc namespace \
    qemu queue release replicationgroup repository schema server snapshot statefulset storageaccount stream table topic vault \
    virtualmachine vm volume volumeclaim";

fn is_named_as_holder(resource_type: &str) -> bool {
    let name = resource_type.to_ascii_lowercase().replace('_', "");
    let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit());
    let name = unversioned.strip_suffix('v').filter(|_| unversioned != name).unwrap_or(&name);
    HOLDERS.split(' ').any(|end| name.ends_with(end)) && !name.ends_with("routetable")
}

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
    fn a_type_holds_data_by_the_end_of_its_name() {
        let holders = ["postgresql_database", "aws:s3/bucketV2:BucketV2", "kubernetes_persistent_volume_claim_v1"];
        assert_eq!(holders.map(is_named_as_holder), [true; 3]);
        assert_eq!(["aws_s3_bucket_policy", "aws_route_table", "random_id"].map(is_named_as_holder), [false; 3]);
    }

    #[test]
    fn a_manifest_holds_data_by_its_kind() {
        let settings = |kind| serde_json::from_value(serde_json::json!({"manifest": {"kind": kind}})).unwrap();
        let kinds = ["PersistentVolumeClaim", "StatefulSet", "Namespace", "ConfigMap"];
        assert_eq!(kinds.map(|kind| has_holder_kind(&settings(kind))), [true, true, true, false]);
    }
}
