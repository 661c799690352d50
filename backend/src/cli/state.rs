//! The `state` commands.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use clap::Subcommand;
use serde::Deserialize;
use wirebay_library::Problem;

use super::{
    Exit, Session,
    client::{Client, Route},
    output::{count, line, problem_line, warn},
};
use crate::{
    Error, ErrorCode,
    adapters::{age::AgeSecrets, sqlite::SqliteState},
    api::MAX_BODY,
    model::{Backup, Identity, ImportRequest, Imported, Opened},
    ports::secret::SecretBackend,
    util::{
        encryption::seal_to,
        files::{self, Mode},
    },
};

#[derive(Subcommand)]
pub(super) enum StateCommand {
    /// Write blueprints, records, history, logs and encrypted secrets as one JSON document
    Export {
        /// Every project by default
        #[arg(value_name = "PROJECT")]
        projects: Vec<String>,
        /// Standard output by default. The path starts at the workspace
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Encrypt its secrets to this age public key alone. From Vault, this machine's identity by default
        #[arg(long, value_name = "KEY")]
        recipient: Option<String>,
    },
    /// Check an export, put it into state, and add the blueprints and secrets that are missing
    Import {
        /// The path starts at the workspace
        file: PathBuf,
        /// Rename the export's one project
        #[arg(long = "as", value_name = "NAME")]
        name: Option<String>,
        /// Overwrite the state of a project that has something deployed
        #[arg(long)]
        replace: bool,
        /// Also overwrite the blueprints and secrets that differ from the export's
        #[arg(long)]
        overwrite: bool,
    },
    /// Decrypt every record, and check that they agree with each other
    Check {
        /// Every project by default
        project: Option<String>,
    },
}

fn read_export(path: &Path) -> Result<Backup, Error> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    let text =
        files::decode_file(path, &std::fs::read(path).map_err(|cause| files::unavailable("read", path, cause))?)?;
    let broken =
        |cause| Error::new(ErrorCode::Invalid, format!("{} is not an export of state: {cause}", path.display()));
    // First, since another version may have another shape.
    Backup::require_version(serde_json::from_str::<Head>(&text).map_err(broken)?.version)?;
    serde_json::from_str(&text).map_err(broken)
}

/// Refuses to overwrite a file that is not an export, so that a typo in the path cannot destroy a blueprint. An empty
/// file, as `mktemp` makes, may be overwritten.
fn require_replaceable(path: &Path) -> Result<(), Error> {
    if !path.is_file() {
        return Ok(());
    }
    let bytes = std::fs::read(path).map_err(|cause| files::unavailable("read", path, cause))?;
    let document: serde_json::Value =
        serde_json::from_str(&files::decode_text(&bytes).unwrap_or_default()).unwrap_or_default();
    if bytes.is_empty() || ["version", "owner", "projects"].iter().all(|field| document.get(field).is_some()) {
        return Ok(());
    }
    let message = format!("{} exists and is not an export of state; name another file", path.display());
    Err(Error::new(ErrorCode::Refused, message))
}

impl Session<'_> {
    pub(super) async fn state(&self, command: StateCommand) -> Result<Exit, Error> {
        match command {
            StateCommand::Export { projects, output, recipient } => self.export(&projects, output, recipient).await?,
            StateCommand::Import { file, name, replace, overwrite } => {
                let backup = read_export(&self.settings.workspace.join(file))?;
                let imported = self.import(ImportRequest { backup, name, replace, overwrite, opened: None }).await?;
                self.out.result(&imported, || {
                    let notes: String = imported.notes.iter().map(|note| format!("\n{}", line(note))).collect();
                    format!("Imported {}.{notes}", imported.projects.join(", "))
                });
            }
            StateCommand::Check { project } => {
                let route = Route::new(["state", "problems"]).with("project", project);
                let problems: Vec<Problem> = self.client.get(route).await?;
                let errors = problems.iter().filter(|problem| problem.is_error()).count();
                self.out.result(&problems, || {
                    let list: String = problems.iter().map(|problem| problem_line(problem) + "\n").collect();
                    format!("{list}{}, {}.", count(errors, "error"), count(problems.len() - errors, "warning"))
                });
                return Ok(if errors == 0 { Exit::Done } else { Exit::Refused });
            }
        }
        Ok(Exit::Done)
    }

    /// This machine's identity, whatever backend or server the command goes to.
    fn own_identity(&self) -> AgeSecrets {
        AgeSecrets::new(&self.settings, Arc::new(SqliteState::new(&self.settings.state_path)))
    }

    /// Secrets that are not kept under age have to be encrypted to someone, to leave their backend.
    async fn default_recipient(&self) -> Result<Option<String>, Error> {
        match self.client.get::<Identity>(Route::new(["identity"])).await {
            Err(error) if error.code == ErrorCode::Refused => {
                let advised = |error: Error| Error::new(error.code, format!("{error}; or pass --recipient"));
                self.own_identity().public_key().await.map(Some).map_err(advised)
            }
            _ => Ok(None),
        }
    }

    async fn export(
        &self,
        projects: &[String],
        output: Option<PathBuf>,
        recipient: Option<String>,
    ) -> Result<(), Error> {
        let recipient = match recipient.as_deref().map(str::trim) {
            // Tried here, so that a private key that was pasted by mistake goes into no URL.
            Some(key) => seal_to(key, b"").map(|_| Some(key.to_owned()))?,
            None => self.default_recipient().await?,
        };
        let named = (!projects.is_empty()).then(|| projects.join(","));
        let route = Route::new(["state", "export"]).with("projects", named).with("recipient", recipient.as_ref());
        let backup: Backup = self.client.get(route).await?;
        backup.omitted.iter().for_each(|note| warn(note));
        let text = format!("{:#}\n", serde_json::json!(backup));
        let Some(path) = output.map(|path| self.settings.workspace.join(path)) else {
            self.out.data(&text);
            return Ok(());
        };
        require_replaceable(&path)?;
        files::write_atomic(&path, text.as_bytes(), Mode::Exactly(0o600))
            .map_err(|cause| files::unavailable("write", &path, cause))?;
        let names = Vec::from_iter(backup.names());
        let sealed =
            recipient.map(|key| format!("\nOnly the identity of {key} opens its secrets.")).unwrap_or_default();
        self.out.result(&names, || format!("Exported {} to {}.{sealed}", names.join(", "), path.display()));
        Ok(())
    }

    async fn import(&self, request: ImportRequest) -> Result<Imported, Error> {
        // Calls the manager directly, because the routes limit the size of a body.
        if let Client::Local { manager, .. } = &self.client {
            return match manager.import_state(request.clone()).await {
                Err(error) if error.code == ErrorCode::Locked => {
                    self.client.unlock(error).await?;
                    manager.import_state(request).await
                }
                imported => imported,
            };
        }
        if serde_json::to_vec(&request).is_ok_and(|body| body.len() > MAX_BODY) {
            let advice = "stop the server, and import it in the workspace without WIREBAY_URL";
            let message = format!("the export is larger than the {} MiB that a server takes; {advice}", MAX_BODY >> 20);
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        let route = || Route::new(["state", "import"]);
        match self.client.post(route(), &request).await {
            Err(refusal) if refusal.code == ErrorCode::Identity => {
                let opened = self.open(&request.backup).await.map_err(|own| {
                    Error::new(refusal.code, format!("on the server, {refusal}\non this machine, {own}"))
                })?;
                self.client.post(route(), &ImportRequest { opened: Some(opened), ..request }).await
            }
            imported => imported,
        }
    }

    async fn open(&self, backup: &Backup) -> Result<Opened, Error> {
        let (identity, mut opened) = (self.own_identity(), Opened::default());
        for (name, project) in &backup.projects {
            if let Some(wrapped) = &project.data_key {
                opened.data_keys.insert(name.clone(), hex::encode(identity.unwrap(name, wrapped).await?));
            }
        }
        for (name, sealed) in &backup.secrets {
            let plain = identity.decrypt(&format!("the export of the secrets of {name}"), sealed).await?;
            let unreadable = |cause| Error::new(ErrorCode::Invalid, format!("the exported secrets of {name}: {cause}"));
            opened.secrets.insert(name.clone(), files::decode_text(&plain).map_err(unreadable)?);
        }
        Ok(opened)
    }
}
