//! The file scanners, which work out the files that come with a path. An arg's `reads` names one.
//!
//! To add one, implement [`Scanner`] in a module of this folder and list it in [`SCANNERS`].

mod ansible;
mod plain;

use std::{cmp::Ordering, collections::BTreeMap, path::Path};

pub use ansible::PlaybookFolder;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

use crate::program::Snapshot;

/// If two args of a unit name the same path, the scanner that is later in this list decides its files.
static SCANNERS: [&dyn Scanner; 5] =
    [&plain::Text, &plain::File, &plain::Folder, &ansible::Inventory, &ansible::Playbook];

/// The environment variables that scanners read.
pub fn scanned_variables() -> impl Iterator<Item = &'static str> {
    SCANNERS.iter().flat_map(|scanner| scanner.environment_variables()).copied()
}

/// Whether some scanner's tool looks for files in a folder of this name.
pub(crate) fn is_searched_folder(folder: &Path) -> bool {
    SCANNERS.iter().flat_map(|scanner| scanner.searched_folders()).any(|name| folder.ends_with(name))
}

/// The attribute of a built-in resource type that its tool reads as YAML 1.1, where a bare `yes` is a boolean.
pub(crate) fn yaml_1_1_attribute(resource_type: &str) -> Option<&'static str> {
    SCANNERS.iter().find_map(|scanner| scanner.yaml_1_1_attribute(resource_type))
}

pub(super) trait Scanner: Sync {
    /// The name by which a module asks for this scanner.
    fn name(&self) -> Reading;

    /// Whether the path may be a folder, as well as a file.
    fn accepts_folders(&self) -> bool {
        false
    }

    /// The environment variables that change which files it takes.
    fn environment_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The names of the folders in which its tool may look up any file name.
    fn searched_folders(&self) -> &'static [&'static str] {
        &[]
    }

    /// If `resource_type` runs its tool: the attribute that the tool reads as YAML 1.1.
    fn yaml_1_1_attribute(&self, _resource_type: &str) -> Option<&'static str> {
        None
    }

    /// Adds the target's files to `snapshot`. A change to any of them makes the unit outdated.
    fn scan(&self, target: &ScanTarget, snapshot: &mut Snapshot) -> Result<(), String>;
}

/// The file or folder that an arg names. It exists, and is not private.
pub(super) struct ScanTarget<'a> {
    pub(super) path: &'a Path,
    /// The path as the arg spells it, for messages.
    pub(super) written: &'a str,
    pub(super) workspace: &'a Path,
    /// Those of [`scanned_variables`] that are set.
    pub(super) variables: &'a BTreeMap<String, String>,
}

/// The name of a file scanner, as an arg's `reads` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reading(&'static str);

impl Reading {
    /// The error lists the valid names.
    pub(crate) fn parse(name: &str) -> Result<Reading, String> {
        let all = SCANNERS.map(|scanner| scanner.name());
        all.into_iter().find(|known| known.0 == name).ok_or_else(|| {
            let [others @ .., last] = all.map(|known| format!("`{}`", known.0));
            format!("must be {} or {last}, not `{name}`", others.join(", "))
        })
    }

    pub(super) fn scanner(self) -> &'static dyn Scanner {
        SCANNERS[self.position()]
    }

    fn position(self) -> usize {
        SCANNERS.iter().position(|scanner| scanner.name() == self).expect("every scanner is listed in SCANNERS")
    }
}

impl Ord for Reading {
    fn cmp(&self, other: &Reading) -> Ordering {
        self.position().cmp(&other.position())
    }
}

impl PartialOrd for Reading {
    fn partial_cmp(&self, other: &Reading) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for Reading {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0)
    }
}

impl<'de> Deserialize<'de> for Reading {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Reading, D::Error> {
        Reading::parse(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl utoipa::PartialSchema for Reading {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .schema_type(Type::String)
            .description(Some("The name of a file scanner, as an arg's `reads` gives it."))
            .enum_values(Some(SCANNERS.map(|scanner| scanner.name().0)))
            .into()
    }
}

impl utoipa::ToSchema for Reading {}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_scanner_is_found_serialized_and_ordered_by_its_name() {
        let names = ["text", "file", "folder", "inventory", "playbook"];
        let readings: Vec<Reading> = serde_json::from_value(json!(names)).unwrap();
        assert!(readings.is_sorted());
        assert_eq!(json!(readings.iter().map(|it| it.scanner().name()).collect::<Vec<_>>()), json!(names));
        assert_eq!(json!(<Reading as utoipa::PartialSchema>::schema())["enum"], json!(names));
        let refusal = "must be `text`, `file`, `folder`, `inventory` or `playbook`, not `chart`";
        assert_eq!(Reading::parse("chart").unwrap_err(), refusal);
    }
}
