//! What an export holds of a project beside its state: the blueprint, and the secrets that people set.

use std::collections::BTreeSet;

use super::invalid;
use crate::{
    Error, ErrorCode,
    model::{Backup, BlueprintEdit, Opened},
    ports::{
        project::EMPTY,
        secret::{ProjectSecrets, SecretChanges, document},
    },
    project::inheritance::{bases, summary_of_text},
    util::{encryption::seal_to, files, state_folder::keep_replaced, text::listed},
    workspace::OperatorManager,
};

/// What an import will write for one project.
pub(super) struct ExportBundle {
    pub name: String,
    blueprint: Option<BlueprintEdit>,
    /// The text that `blueprint` overwrites.
    replaced: Option<String>,
    secrets: SecretChanges,
    notes: Vec<String>,
}

const ADVICE: &str = "`--replace --overwrite` takes the export's";

/// The changes that give `old` the values of `new`. A secret that `new` lacks stays: it may have no other copy.
fn differences(old: &ProjectSecrets, new: &ProjectSecrets) -> SecretChanges {
    let mut changes = SecretChanges::new();
    for (key, name) in new.iter().flat_map(|(key, named)| named.keys().map(move |name| (key, name))) {
        let value = |all: &ProjectSecrets| all.get(key)?.get(name)?.exposed().as_str().map(str::to_owned);
        if value(old) != value(new) {
            changes.entry(key.clone()).or_default().insert(name.clone(), value(new));
        }
    }
    changes
}

/// Each secret of `all` for which `is_meant` holds, as `NAME of KEY`.
fn named(all: &ProjectSecrets, is_meant: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let each = all.iter().flat_map(|(key, named)| named.keys().map(move |name| (key, name)));
    each.filter(|(key, name)| is_meant(key.as_str(), name)).map(|(key, name)| format!("{name} of {key}")).collect()
}

/// The projects of which an export holds only the blueprint, since another of its projects extends them.
pub(super) fn mere_bases(backup: &Backup) -> BTreeSet<String> {
    let extended = backup.blueprints.iter().filter_map(|(name, text)| summary_of_text(name, text).extends);
    let has_more = |name: &String| backup.projects.contains_key(name) || backup.secrets.contains_key(name);
    extended.filter(|name| backup.blueprints.contains_key(name) && !has_more(name)).collect()
}

impl OperatorManager {
    pub(super) async fn export_bundle(
        &self,
        names: &BTreeSet<String>,
        recipient: Option<&str>,
        backup: &mut Backup,
    ) -> Result<(), Error> {
        let services = self.services();
        let mut sealed = services.secrets.sealed().await?;
        let mut with_bases = names.clone();
        for name in names {
            with_bases.extend(bases(&*services.projects, name).await?);
        }
        for name in &with_bases {
            match services.projects.text(name).await {
                Ok(blueprint) => drop(backup.blueprints.insert(name.clone(), blueprint.text)),
                Err(error) if error.code == ErrorCode::NotFound => {}
                // A blueprint that does not parse must not stop a backup of state.
                Err(error) if matches!(error.code, ErrorCode::BrokenBlueprint | ErrorCode::Refused) => {
                    backup.omitted.push(format!("The export lacks the blueprint of {name}: {error}"));
                }
                Err(error) => return Err(error),
            }
        }
        for name in names {
            let document = match (recipient, &mut sealed) {
                (None, Some(sealed)) => sealed.documents.remove(name),
                _ => match (services.secrets.get(name).await?, recipient) {
                    (secrets, _) if secrets.is_empty() => None,
                    (secrets, Some(key)) => Some(seal_to(key, document::print(&secrets).as_bytes())?),
                    (_, None) => {
                        backup.omitted.push(format!("The export lacks the secrets of {name}: it had no recipient."));
                        None
                    }
                },
            };
            backup.secrets.extend(document.map(|document| (name.clone(), document)));
        }
        backup.recipients = sealed.unwrap_or_default().recipients;
        Ok(())
    }

    /// Selects the blueprint and the secrets that the project lacks. Those that it has stay, unless they are to be
    /// overwritten.
    pub(super) async fn check_bundle(
        &self,
        name: String,
        source: &str,
        backup: &Backup,
        opened: &Opened,
        overwrite: bool,
    ) -> Result<ExportBundle, Error> {
        let (services, mut notes) = (self.services(), Vec::new());
        let (mut blueprint, mut replaced, mut secrets) = (None, None, SecretChanges::new());
        if let Some(text) = backup.blueprints.get(source) {
            let edit = |revision| Some(BlueprintEdit { text: text.clone(), revision });
            match services.projects.text(&name).await {
                Ok(old) if old.text == *text => {}
                Ok(old) if old.text == EMPTY => blueprint = edit(Some(old.revision)),
                Ok(old) if overwrite => (blueprint, replaced) = (edit(Some(old.revision)), Some(old.text)),
                Ok(_) => notes.push(format!("{name} keeps its blueprint, which differs; {ADVICE}.")),
                Err(error) if error.code == ErrorCode::NotFound => blueprint = edit(None),
                Err(error) if matches!(error.code, ErrorCode::BrokenBlueprint | ErrorCode::Refused) => {
                    notes.push(format!("The blueprint of {name} was not imported: {error}"));
                }
                Err(error) => return Err(error),
            }
        }
        if let Some(sealed) = backup.secrets.get(source) {
            let what = format!("the export of the secrets of {source}");
            let plain = match opened.secrets.get(source) {
                Some(plain) => plain.clone().into_bytes(),
                None => services.secrets.decrypt(&what, sealed).await?,
            };
            let new = document::parse(&plain).map_err(|cause| invalid(format!("cannot read {what}: {cause}")))?;
            let old = services.secrets.get(&name).await?;
            match differences(&old, &new) {
                changes if overwrite || old.is_empty() || changes.is_empty() => {
                    let lost = named(&old, |key, name| changes.get(key).is_some_and(|it| it.contains_key(name)));
                    if !lost.is_empty() {
                        notes.push(format!("In {name}, the export's secrets overwrote: {}.", lost.join(", ")));
                    }
                    let kept = named(&old, |key, name| !new.get(key).is_some_and(|it| it.contains_key(name)));
                    if !kept.is_empty() {
                        notes.push(format!("{name} keeps the secrets that the export lacks: {}.", kept.join(", ")));
                    }
                    secrets = changes;
                }
                changes => {
                    let keys = listed(&changes.keys().collect::<Vec<_>>());
                    notes.push(format!("{name} keeps its secrets, which differ for {keys}; {ADVICE}."));
                }
            }
        }
        Ok(ExportBundle { name, blueprint, replaced, secrets, notes })
    }

    /// Writes the bundle, and returns notes for the user.
    pub(super) async fn import_bundle(&self, bundle: ExportBundle) -> Result<Vec<String>, Error> {
        let ExportBundle { name, blueprint, replaced, secrets, mut notes } = bundle;
        let unfinished = |error: Error| Error::new(error.code, format!("{error}; no state was imported"));
        if let Some(text) = replaced {
            let (folder, project) = (self.services().environment.private.clone(), name.clone());
            let copy = files::blocking(move || keep_replaced(&folder, &project, &text)).await.map_err(unfinished)?;
            notes.push(format!("The former blueprint of {name} is in {}.", copy.display()));
        }
        if !secrets.is_empty() {
            self.services().secrets.set(&name, secrets).await.map_err(unfinished)?;
        }
        if let Some(BlueprintEdit { text, revision }) = blueprint {
            self.services().projects.replace(&name, revision.as_deref(), &text).await.map_err(unfinished)?;
        }
        Ok(notes)
    }

    /// A note that names the export's recipients. They are not added, because a file must not decide who can read the
    /// secrets.
    pub(super) async fn recipients_left_out(&self, backup: &Backup) -> Option<String> {
        let identity = self.identity().await.ok()?;
        let is_known = |key: &String| identity.recipients.contains(key) || identity.public_keys.contains(key);
        let keys: Vec<_> = backup.recipients.iter().filter(|key| !is_known(key)).collect();
        let advice = "`wirebay recipients add` lets each read the secrets here";
        (!keys.is_empty())
            .then(|| format!("The export's workspace also had the recipients {}; {advice}.", listed(&keys)))
    }
}
