//! One environment beside its base, or beside another: its overrides, and their differences.

use serde_json::json;
use wirebay_library::{Blueprint, Change, Instance, Library, Map, Value, ValuePath};

use super::{ProjectOperator, inheritance::patch::overrides};
use crate::{
    Error,
    model::{Inheritance, InstanceDifference, Override, Side},
    util::{files::blocking, yaml::to_yaml},
};

/// With `base`, each override comes with the value that it hides.
fn inheritance(blueprint: &Blueprint, base: Option<Value>) -> Inheritance {
    let mut found = Inheritance {
        extends: blueprint.extends.clone(),
        is_abstract: blueprint.is_abstract,
        ..Inheritance::default()
    };
    let Some(inherited) = blueprint.base() else { return found };
    let patches = ValuePath::default().field("instances").get(&blueprint.document()).unwrap_or_default();
    for (id, patch) in patches.as_map().into_iter().flatten() {
        if patch.is_null() {
            found.removed.push(id.clone());
        } else if inherited.instances.contains_key(id) {
            let within = |path: ValuePath| Override {
                base: base.as_ref().and_then(|base| path.get(base)),
                path: ValuePath::default().then(path.segments()[2..].to_vec()),
            };
            let all = overrides(&Blueprint::path_of(id), patch);
            found.overrides.insert(id.clone(), all.into_iter().map(within).collect());
        } else {
            found.own.push(id.clone());
        }
    }
    found
}

/// The fields that mean something to an operation or a reader.
fn fields(library: &Library, instance: &Instance) -> Map {
    let fields = json!(Instance { position: None, moved_from: None, ..library.typed(instance) });
    Value::from(fields).as_map().cloned().unwrap_or_default()
}

fn differences(library: &Library, ours: &Blueprint, theirs: &Blueprint) -> Vec<InstanceDifference> {
    let only_theirs = theirs.instances.keys().filter(|id| !ours.instances.contains_key(id));
    let difference = |id: &String| {
        let (only_in, changes) = match (ours.instances.get(id), theirs.instances.get(id)) {
            (Some(one), Some(other)) if one == other => return None,
            (Some(one), Some(other)) => (None, Change::between(&fields(library, one), &fields(library, other))),
            (Some(_), None) => (Some(Side::Project), Vec::new()),
            (None, _) => (Some(Side::Other), Vec::new()),
        };
        (only_in.is_some() || !changes.is_empty()).then(|| InstanceDifference { id: id.clone(), only_in, changes })
    };
    ours.instances.keys().chain(only_theirs).filter_map(difference).collect()
}

impl ProjectOperator {
    /// The base's values are given only if `may_read` holds for it.
    pub(crate) async fn inheritance(&self, may_read: impl Fn(&str) -> bool) -> Result<Inheritance, Error> {
        let blueprint = self.services.projects.blueprint(&self.name).await?;
        let shows_base = blueprint.extends.as_deref().is_some_and(may_read);
        blocking(move || {
            Ok(inheritance(&blueprint, blueprint.base().filter(|_| shows_base).map(|base| base.merged_document())))
        })
        .await
    }

    /// The blueprint with its bases merged in, as the text of a file that extends nothing.
    pub(crate) async fn merged_text(&self) -> Result<String, Error> {
        let blueprint = self.services.projects.blueprint(&self.name).await?;
        blocking(move || {
            let mut document = blueprint.merged_document();
            ValuePath::default().field("extends").remove(&mut document);
            Ok(to_yaml(&document))
        })
        .await
    }

    /// Each change has this project's value as `before`, and the other's as `after`.
    pub(crate) async fn differences_from(&self, other: &ProjectOperator) -> Result<Vec<InstanceDifference>, Error> {
        let projects = &self.services.projects;
        let (library, ours, theirs) = tokio::try_join!(
            self.services.library.load(),
            projects.blueprint(&self.name),
            projects.blueprint(&other.name)
        )?;
        blocking(move || Ok(differences(&library, &ours, &theirs))).await
    }
}
