//! Compares the checkout's modules, and the files that args name, with those of a server that has a folder of its own.

use std::path::PathBuf;

use wirebay_library::{Library, NamedPath};
use wirebay_runner::Providers;

use super::{Session, client::Route, output::warn};
use crate::{
    Error, ErrorCode,
    model::{CheckoutFiles, FileDifference, FileDifferences, NamedFiles},
    util::{files, text::listed},
};

impl Session<'_> {
    pub(super) async fn require_same_files(&self, project: &str) -> Result<(), Error> {
        let named = match self.client.get(Route::of(project, &["files"])).await {
            Err(error) if error.code == ErrorCode::NotFound => {
                warn("the server is too old to compare its modules and files with this checkout's; it uses its own");
                return Ok(());
            }
            named => named?,
        };
        let ours = self.digests(named).await?;
        if ours.modules.is_none() && ours.named.is_empty() {
            return Ok(());
        }
        let FileDifferences { modules, named } =
            self.client.post(Route::of(project, &["files", "compare"]), &ours).await?;
        let modules = modules.into_iter().map(|(name, difference)| (self.module_file(&name), difference));
        let describe = |(path, difference)| match difference {
            FileDifference::Changed => path,
            FileDifference::OnlyInCheckout => format!("{path} (only here)"),
            FileDifference::OnlyOnServer => format!("{path} (only on the server)"),
        };
        let differing: Vec<_> = modules.chain(named).map(describe).collect();
        if differing.is_empty() {
            return Ok(());
        }
        let message = format!(
            "this checkout's files differ from the server's: {}; nothing was done\n\
             The server runs its own. Bring its copies or yours up to date, as with git: `wirebay push` sends only blueprints.",
            listed(&differing)
        );
        Err(Error::new(ErrorCode::Refused, message))
    }

    /// Leaves out what the checkout does not have at all, and so leaves to the server: its modules, or a named path.
    async fn digests(&self, named: Vec<NamedPath>) -> Result<CheckoutFiles, Error> {
        let library = self.checkout_library().await?;
        files::blocking(move || {
            let present = named.into_iter().filter(|named| library.workspace().join(&named.path).exists());
            Ok(CheckoutFiles {
                modules: Some(library.module_digests()).filter(|digests| !digests.is_empty()),
                named: present.map(|named| NamedFiles { files: library.named_digests(&named), named }).collect(),
            })
        })
        .await
    }

    /// The checkout's modules, with no plugins. It has none of its own if its settings name a git library.
    pub(super) async fn checkout_library(&self) -> Result<Library, Error> {
        let (workspace, private) = (self.settings.workspace.clone(), self.settings.private_paths());
        let folders = if self.settings.team.git.is_some() { Vec::new() } else { self.settings.module_folders.clone() };
        files::blocking(move || {
            let mut library = Library::load(&workspace, &folders, &Providers::built_in().resource_types());
            library.private = private;
            Ok(library)
        })
        .await
    }

    /// The path from the workspace of a file that is named from its library folder.
    fn module_file(&self, name: &str) -> String {
        let places = || self.settings.module_folders.iter().map(|folder| folder.join(name));
        let path = places().find(|path| path.exists()).or_else(|| places().next()).unwrap_or(PathBuf::from(name));
        path.strip_prefix(&self.settings.workspace).unwrap_or(&path).display().to_string()
    }
}
