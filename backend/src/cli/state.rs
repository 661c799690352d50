//! The `state` commands.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde::Deserialize;
use wirebay_library::Problem;

use super::{
    Exit, Session,
    client::{Client, Route},
    output::{count, line, problem_line},
};
use crate::{
    Error, ErrorCode,
    api::MAX_BODY,
    files::{self, Mode},
    wire::{Backup, ImportRequest, Imported},
};

#[derive(Subcommand)]
pub(super) enum StateCommand {
    /// Write records, history and logs as one JSON document, with the secrets still encrypted
    Export {
        /// Every project that has state by default
        #[arg(value_name = "PROJECT")]
        projects: Vec<String>,
        /// Standard output by default. The path starts at the workspace
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Check an export, and put it into state
    Import {
        /// The path starts at the workspace
        file: PathBuf,
        /// Rename the export's one project
        #[arg(long = "as", value_name = "NAME")]
        name: Option<String>,
        /// Overwrite the state of a project that has something deployed
        #[arg(long)]
        replace: bool,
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
    let text = files::decode_text(&std::fs::read(path).map_err(|cause| files::unavailable("read", path, cause))?);
    let broken =
        |cause| Error::new(ErrorCode::Invalid, format!("{} is not an export of state: {cause}", path.display()));
    // First, since another version may have another shape.
    Backup::require_version(serde_json::from_str::<Head>(&text).map_err(broken)?.version)?;
    serde_json::from_str(&text).map_err(broken)
}

/// A slip in the path must not cost a blueprint. An empty file, as `mktemp` makes, has nothing to lose.
fn require_replaceable(path: &Path) -> Result<(), Error> {
    if !path.is_file() {
        return Ok(());
    }
    let bytes = std::fs::read(path).map_err(|cause| files::unavailable("read", path, cause))?;
    let document: serde_json::Value = serde_json::from_str(&files::decode_text(&bytes)).unwrap_or_default();
    if bytes.is_empty() || ["version", "owner", "projects"].iter().all(|field| document.get(field).is_some()) {
        return Ok(());
    }
    let message = format!("{} exists and is not an export of state; name another file", path.display());
    Err(Error::new(ErrorCode::Refused, message))
}

impl Session<'_> {
    pub(super) async fn state(&self, command: StateCommand) -> Result<Exit, Error> {
        match command {
            StateCommand::Export { projects, output } => self.export(&projects, output).await?,
            StateCommand::Import { file, name, replace } => {
                let backup = read_export(&self.settings.workspace.join(file))?;
                let imported = self.import(ImportRequest { backup, name, replace }).await?;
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

    async fn export(&self, projects: &[String], output: Option<PathBuf>) -> Result<(), Error> {
        let named = (!projects.is_empty()).then(|| projects.join(","));
        let backup: Backup = self.client.get(Route::new(["state", "export"]).with("projects", named)).await?;
        let text = format!("{:#}\n", serde_json::json!(backup));
        let Some(path) = output.map(|path| self.settings.workspace.join(path)) else {
            self.out.data(&text);
            return Ok(());
        };
        require_replaceable(&path)?;
        files::write_atomic(&path, text.as_bytes(), Mode::Exactly(0o600))
            .map_err(|cause| files::unavailable("write", &path, cause))?;
        let names: Vec<_> = backup.projects.into_keys().collect();
        self.out.result(&names, || format!("Exported {} to {}.", names.join(", "), path.display()));
        Ok(())
    }

    async fn import(&self, request: ImportRequest) -> Result<Imported, Error> {
        // Past the routes, which limit the size of a body.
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
        self.client.post(Route::new(["state", "import"]), &request).await
    }
}
