//! Tells a command which of its checkout's files differ from those that operations here would use.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use wirebay_library::{FileDigests, Graph, NamedPath};

use super::ProjectOperator;
use crate::{
    Error,
    model::{CheckoutFiles, FileDifference, FileDifferences},
    util::files,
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

fn is_module(name: &str) -> bool {
    Path::new(name).file_name().is_some_and(|it| it == "module.yaml" || it == "module.yml")
}

/// Names the server's files as the checkout does. A git library starts at the top of its repository, where a checkout of the
/// same repository has its library in a folder.
pub(super) fn aligned<T: Clone>(checkout: &FileDigests, server: BTreeMap<String, T>) -> BTreeMap<String, T> {
    let ours = || checkout.keys().filter(|name| is_module(name));
    let folder_of = |name: &String| server.keys().find_map(|it| it.strip_suffix(name).filter(|it| it.ends_with('/')));
    let Some(folder) = ours().find_map(folder_of).filter(|_| !ours().any(|name| server.contains_key(name))) else {
        return server;
    };
    let rename = |name: &str| {
        let mut above = Path::new(folder).ancestors().enumerate();
        above.find_map(|(ups, it)| Some("../".repeat(ups) + Path::new(name).strip_prefix(it).ok()?.to_str()?))
    };
    server.iter().filter_map(|(name, file)| Some((rename(name)?, file.clone()))).collect()
}

/// The folder of the module that a file lies in. For a file outside all modules, its topmost folder.
fn package<'a>(name: &'a str, modules: &BTreeSet<&Path>) -> &'a Path {
    let above = || Path::new(name).ancestors();
    let topmost = || above().filter(|it| it.file_name().is_some()).last();
    above().find(|it| modules.contains(it)).or_else(topmost).unwrap_or(Path::new(name))
}

/// Modules that one side has in addition change nothing that both would run. If each has some, one may have been renamed.
pub(super) fn module_differences(checkout: &FileDigests, server: FileDigests) -> BTreeMap<String, FileDifference> {
    let server = aligned(checkout, server);
    let modules = checkout.keys().chain(server.keys()).filter(|name| is_module(name));
    let modules = modules.filter_map(|name| Path::new(name).parent()).collect();
    let [ours, theirs] =
        [checkout, &server].map(|files| BTreeSet::from_iter(files.keys().map(|name| package(name, &modules))));
    let mut all = differences(checkout, &server);
    if ours.is_subset(&theirs) || theirs.is_subset(&ours) {
        all.retain(|name, _| [&ours, &theirs].iter().all(|side| side.contains(package(name, &modules))));
    }
    all
}

impl ProjectOperator {
    pub(crate) async fn named_paths(&self) -> Result<Vec<NamedPath>, Error> {
        Ok(named_paths(&self.sync().await?.graph).cloned().collect())
    }

    /// Reads no path but those that the project's args name, whatever `checkout` asks about.
    pub(crate) async fn compare_files(&self, checkout: CheckoutFiles) -> Result<FileDifferences, Error> {
        let snapshot = self.sync().await?;
        let (library, graph) = (snapshot.library, snapshot.graph);
        files::blocking(move || {
            let modules = checkout.modules.map(|theirs| module_differences(&theirs, library.module_digests()));
            let theirs: BTreeMap<_, _> = checkout.named.iter().map(|it| (&it.named, &it.files)).collect();
            let compare = |named| Some(differences(theirs.get(named)?, &library.named_digests(named)));
            let named = named_paths(&graph).filter_map(compare).flatten().collect();
            Ok(FileDifferences { modules: modules.unwrap_or_default(), named })
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each side is a list of `NAME` or `NAME=DIGEST`.
    fn differing(checkout: &str, server: &str) -> Vec<String> {
        let file = |it: &str| it.split_once('=').map_or((it.into(), "0".into()), |(name, it)| (name.into(), it.into()));
        let files = |list: &str| list.split(' ').map(file).collect();
        module_differences(&files(checkout), files(server)).into_keys().collect()
    }

    #[test]
    fn additional_modules_on_one_side_are_no_difference_but_a_renamed_one_is() {
        let (few, more) = ("a/module.yaml", "a/module.yaml b/module.yaml b/x ../infra/main.tf");
        assert_eq!([differing(few, more), differing(more, few)], [[""; 0]; 2]);
        assert_eq!(differing("a/module.yaml a/x", more), ["a/x"]);
        assert_eq!(differing(few, "b/module.yaml"), ["a/module.yaml", "b/module.yaml"]);
    }

    #[test]
    fn a_git_library_is_compared_with_a_checkout_of_its_repository() {
        let server = "library/a/module.yaml infra/main.tf";
        assert_eq!(differing("a/module.yaml ../infra/main.tf", server), [""; 0]);
        assert_eq!(differing("a/module.yaml ../infra/main.tf=1", server), ["../infra/main.tf"]);
    }
}
