//! Runs one of a command's scripts.

use std::{ffi::OsStr, io, os::unix::process::ExitStatusExt};

use wirebay_library::{Map, Value};

use crate::{
    Context, ProviderError,
    process::{Ending, Process, SHELL, STDOUT_LIMIT, Stdout},
    providers::settings::{Settings, failed},
};

/// The exit status by which `read` says that the object is gone.
const GONE: i32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    Create,
    Update,
    Delete,
    Read,
}

impl Script {
    fn name(self) -> &'static str {
        match self {
            Script::Create => "create",
            Script::Update => "update",
            Script::Delete => "delete",
            Script::Read => "read",
        }
    }

    /// Its stdout, or `None` if it is `read` and the object is gone.
    pub(super) async fn run(
        self,
        cx: &Context<'_>,
        settings: &Map,
        secret: bool,
    ) -> Result<Option<Value>, ProviderError> {
        let name = self.name();
        cx.log.conceal(settings.value("env"));
        let mut env = Vec::new();
        if settings.contains_key("env") {
            let variables = settings.value("env").as_map().ok_or_else(|| failed("`env` is not known"))?;
            for variable in variables.keys() {
                env.push((variable.as_str(), variables.need_text(variable)?));
            }
        }
        let dir =
            cx.environment.workspace.join(if settings.contains_key("dir") { settings.need_text("dir")? } else { "" });
        let process = Process {
            command: &[SHELL, "-c", "--", settings.need_text(name)?, "sh"].map(OsStr::new),
            environment: cx.environment,
            env: &env,
            dir: &dir,
            timeout: settings.duration("timeout"),
            log: cx.log,
            stdout: if secret { Stdout::Secret } else { Stdout::Logged },
        };
        let stop = async { if self == Script::Read { cx.cancel.requested().await } else { cx.cancel.killed().await } };
        let finished = process.run(stop).await.map_err(|error| {
            let cause = match error.kind() {
                io::ErrorKind::ArgumentListTooLong => {
                    "it, or a value in `env`, is longer than the system allows".into()
                }
                _ if settings.contains_key("dir") && !dir.is_dir() => {
                    format!("there is no folder {}", settings.shown("dir"))
                }
                _ => error.to_string(),
            };
            failed(format!("cannot start the {name} script: {cause}"))
        })?;

        let text = String::from_utf8_lossy(&finished.stdout);
        let stdout = Value::from(text.strip_suffix('\n').unwrap_or(&text)).secret_if(secret);
        let how = match finished.ending {
            Ending::Exited(status) if status.success() => {
                if finished.stdout_length > STDOUT_LIMIT {
                    let (length, limit) = (finished.stdout_length, STDOUT_LIMIT >> 20);
                    cx.log
                        .line(&format!("the {name} script printed {length} bytes; stdout keeps the first {limit} MiB"));
                }
                return Ok(Some(stdout));
            }
            Ending::Exited(status) => match status.code() {
                Some(GONE) if self == Script::Read => return Ok(None),
                Some(code) => format!("failed with exit status {code}"),
                None => format!("was killed by signal {}", status.signal().unwrap_or_default()),
            },
            Ending::TimedOut => format!("timed out after {}", settings.shown("timeout")),
            Ending::Stopped => return Err(ProviderError::Cancelled),
        };
        if settings.contains_key("secretStdout") {
            cx.log.conceal(&stdout);
        }
        let said = cx.log.mask(&finished.last_stderr_lines.join("\n"));
        Err(failed(format!("the {name} script {how}{}{said}", if said.is_empty() { "" } else { ": " })))
    }
}
