//! Facts about particular plugins that their schemas do not state. No other file of this crate names a plugin's types.

use super::{Block, PluginAddress};

/// OpenTofu publishes HashiCorp's plugins under its own namespace too.
const NAMESPACES: [&str; 2] = ["hashicorp", "opentofu"];

/// Plugins that call no remote service, so no rate limit or lock applies to them.
const LOCAL: [&str; 8] = ["archive", "cloudinit", "local", "null", "random", "template", "time", "tls"];

/// Plugins whose `tags` are free text that changes in place, each with the attribute that its types with such tags have.
/// Elsewhere a map of that name may take only registered keys, select other objects, or force a replacement.
const FREE_TAGS: [(&str, &str); 1] = [("aws", "tags_all")];

/// Resource types whose create overwrites a file: the plugin, the type, and the attribute that names the file.
const FILES: [(&str, &str, &str); 2] =
    [("local", "local_file", "filename"), ("local", "local_sensitive_file", "filename")];

/// The types of the plugin `tls` whose objects are certificates that exist only in state.
const CERTIFICATES: [&str; 2] = ["tls_self_signed_cert", "tls_locally_signed_cert"];

/// The attribute by which other types, such as `archive_file`, name a file that they write.
const OUTPUT_PATH: &str = "output_path";

/// OpenTofu's default parallelism.
const DEFAULT_PARALLELISM: usize = 10;

/// The attribute that names the file which a resource of this type writes, if it has that attribute.
/// The `filename` of most types, such as a function's archive, is read and not written.
pub(crate) fn written_file_attribute(resource_type: &str) -> &'static str {
    FILES.iter().find(|(_, kind, _)| *kind == resource_type).map_or(OUTPUT_PATH, |(_, _, attribute)| attribute)
}

impl PluginAddress {
    /// The host does not count, since a private registry may mirror the plugin.
    fn is(&self, name: &str) -> bool {
        self.name() == name && NAMESPACES.contains(&self.namespace())
    }

    /// How many writes one provider gets at once, unless it says otherwise. `None` for no limit.
    pub fn default_parallelism(&self) -> Option<usize> {
        (!LOCAL.iter().any(|name| self.is(name))).then_some(DEFAULT_PARALLELISM)
    }

    /// For a type that cannot be imported, and whose create writes over a file: the attribute that names the file.
    pub fn overwritten_path(resource_type: &str, plugin: impl FnOnce() -> Option<Self>) -> Option<&'static str> {
        let (name, _, attribute) = FILES.iter().find(|(_, kind, _)| *kind == resource_type)?;
        plugin()?.is(name).then_some(attribute)
    }

    /// Whether the type's objects are certificates, of which a new one can take an old one's place with nothing deleted.
    pub fn is_certificate(&self, resource_type: &str) -> bool {
        CERTIFICATES.contains(&resource_type) && self.is("tls")
    }

    /// Whether the ownership mark is known to do no harm among the `tags` of this resource type.
    pub fn has_free_tags(&self, resource: &Block) -> bool {
        FREE_TAGS.iter().any(|(name, sign)| self.is(name) && resource.fields.contains_key(*sign))
    }
}

/// The ends of the names of types whose objects hold data. Neither a plugin's schema nor a program says which do.
const HOLDERS: &str = "bucket cluster container database dataset db disk droplet filesystem instance kmskey lxc namespace \
    qemu queue release replicationgroup repository schema server snapshot statefulset storageaccount stream table topic vault \
    virtualmachine vm volume volumeclaim";

/// Whether the objects of a type hold data, as far as its name tells.
pub fn is_named_as_holder(resource_type: &str) -> bool {
    let name = resource_type.to_ascii_lowercase().replace('_', "");
    let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit());
    let name = unversioned.strip_suffix('v').filter(|_| unversioned != name).unwrap_or(&name);
    HOLDERS.split(' ').any(|end| name.ends_with(end)) && !name.ends_with("routetable")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plugin_that_is_known_to_be_local_has_no_limit_on_its_writes() {
        let plugins = ["random", "mirror.test/opentofu/tls", "aws", "acme/random"];
        let limits = plugins.map(|it| it.parse::<PluginAddress>().unwrap().default_parallelism());
        assert_eq!(limits, [None, None, Some(10), Some(10)]);
    }

    #[test]
    fn a_type_holds_data_by_the_end_of_its_name() {
        let holders = ["postgresql_database", "aws:s3/bucketV2:BucketV2", "kubernetes_persistent_volume_claim_v1"];
        assert_eq!(holders.map(is_named_as_holder), [true; 3]);
        assert_eq!(["aws_s3_bucket_policy", "aws_route_table", "random_id"].map(is_named_as_holder), [false; 3]);
    }
}
