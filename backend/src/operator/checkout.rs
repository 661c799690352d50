//! Tells a command which of its checkout's files differ from those that operations here would use.

use std::collections::BTreeMap;

use wirebay_library::{FileDigests, Graph, NamedPath};

use super::ProjectOperator;
use crate::{
    Error, files,
    wire::{CheckoutFiles, FileDifference, FileDifferences},
};

/// An absolute path, or one from a home folder, names a file of the machine and not of a checkout.
fn named_paths(graph: &Graph) -> impl Iterator<Item = &NamedPath> {
    graph.consulted.iter().flat_map(|it| &it.named).filter(|named| !named.path.starts_with(['/', '~']))
}

fn differences(checkout: &FileDigests, server: &FileDigests) -> BTreeMap<String, FileDifference> {
    let difference = |name: &String| match (checkout.get(name), server.get(name)) {
        (Some(_), None) => Some(FileDifference::OnlyInCheckout),
        (None, Some(_)) => Some(FileDifference::OnlyOnServer),
        (one, other) => (one != other).then_some(FileDifference::Changed),
    };
    checkout.keys().chain(server.keys()).filter_map(|name| Some((name.clone(), difference(name)?))).collect()
}

impl ProjectOperator {
    pub(crate) async fn named_paths(&self) -> Result<Vec<NamedPath>, Error> {
        Ok(named_paths(&self.sync().await?.graph).cloned().collect())
    }

    /// Reads no path but those that the project's args name, whatever `checkout` asks about.
    pub(crate) async fn compare_files(&self, checkout: CheckoutFiles) -> Result<FileDifferences, Error> {
        let situation = self.sync().await?;
        let (library, graph) = (situation.library, situation.graph);
        files::blocking(move || {
            let modules = checkout.modules.map(|theirs| differences(&theirs, &library.module_digests()));
            let theirs: BTreeMap<_, _> = checkout.named.iter().map(|it| (&it.named, &it.files)).collect();
            let compare = |named| Some(differences(theirs.get(named)?, &library.named_digests(named)));
            let named = named_paths(&graph).filter_map(compare).flatten().collect();
            Ok(FileDifferences { modules: modules.unwrap_or_default(), named })
        })
        .await
    }
}
