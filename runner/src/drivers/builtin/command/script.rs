//! Runs one of a command's scripts.

use std::os::unix::process::ExitStatusExt;

use async_trait::async_trait;
use wirebay_library::{Map, Value};

use crate::{
    Context, ProviderError,
    drivers::common::{
        settings::{Settings, failed},
        unstarted::not_started,
    },
    support::process::{Ending, Finished, STDOUT_LIMIT, Stdout, quoting_stderr},
};

/// The exit status by which `read` says that the object is gone.
const GONE: i32 = 3;

/// Runs a script, on this machine or over SSH.
#[async_trait]
pub(in crate::drivers) trait Shell: Sync {
    async fn run(&self, cx: &Context<'_>, settings: &Map, call: ScriptCall<'_>) -> Result<Finished, ProviderError>;
}

pub(in crate::drivers) struct ScriptCall<'a> {
    pub(in crate::drivers) name: &'a str,
    pub(in crate::drivers) script: &'a str,
    pub(in crate::drivers) env: &'a [(&'a str, &'a str)],
    /// Empty for the shell's default folder.
    pub(in crate::drivers) dir: &'a str,
    pub(in crate::drivers) stdout: Stdout,
    writes: bool,
}

impl ScriptCall<'_> {
    /// The error of a script that certainly did not run.
    pub(in crate::drivers) fn not_started(&self, error: ProviderError) -> ProviderError {
        if self.writes { not_started(error) } else { error }
    }

    /// Resolves when the script must be killed: at the first cancel for a read, and at the second for a write.
    pub(in crate::drivers) async fn stop(&self, cx: &Context<'_>) {
        if self.writes { cx.cancel.killed().await } else { cx.cancel.requested().await }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    Create,
    Update,
    Delete,
    Read,
    /// An action's, which goes by the action's name.
    Action,
}

impl Script {
    fn name(self) -> &'static str {
        match self {
            Script::Create => "create",
            Script::Update => "update",
            Script::Delete => "delete",
            Script::Read => "read",
            Script::Action => "script",
        }
    }

    /// Returns the script's stdout, or `None` if `read` says that the object is gone.
    pub(super) async fn run(
        self,
        shell: &dyn Shell,
        cx: &Context<'_>,
        settings: &Map,
        secret: bool,
    ) -> Result<Option<Value>, ProviderError> {
        let name = if self == Script::Action { cx.resource } else { self.name() };
        cx.log.conceal(settings.value("env"));
        let mut env = Vec::new();
        if settings.contains_key("env") {
            let variables = settings.value("env").as_map().ok_or_else(|| failed("`env` is not known"))?;
            for variable in variables.keys() {
                env.push((variable.as_str(), variables.need_text(variable)?));
            }
        }
        let dir = if settings.contains_key("dir") { settings.need_text("dir")? } else { "" };
        let call = ScriptCall {
            name,
            script: settings.need_text(self.name())?,
            env: &env,
            dir,
            stdout: if secret { Stdout::Secret } else { Stdout::Logged },
            writes: self != Script::Read,
        };
        let finished = shell.run(cx, settings, call).await?;

        let text = String::from_utf8_lossy(&finished.stdout);
        let stdout = Value::from(text.strip_suffix('\n').unwrap_or(&text)).secret_if(secret);
        let how = match finished.ending {
            Ending::Exited(status) if status.success() => {
                if finished.stdout_length > STDOUT_LIMIT && self != Script::Action {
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
        let stderr = cx.log.mask(&finished.last_stderr_lines.join("\n"));
        Err(failed(quoting_stderr(&format!("the {name} script {how}"), &stderr)))
    }
}
