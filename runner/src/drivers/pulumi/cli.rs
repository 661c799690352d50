//! Calls of the `pulumi` tool.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use super::{events::Events, failed, lock::NOTE_WRITER, settings::Settings, state::Deployment};
use crate::{
    ProviderError,
    contract::tool::Site,
    drivers::programs::call::{Call, Called, OnCancel},
    support::process::{SHELL, locate},
};

pub(super) struct Cli<'a> {
    pub site: &'a Site<'a>,
    pub stack: String,
    /// The stack has a backend of its own, and so a lock.
    own: bool,
    /// For previews and writes. With none, the tool finds the stack's config by itself.
    pub config_file: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
}

/// How one call of the tool is made.
#[derive(Clone, Copy)]
pub(super) struct CallOptions<'a> {
    on_cancel: OnCancel,
    pub writes: bool,
    config_file: Option<&'a Path>,
}

pub(super) const READ: CallOptions<'_> = CallOptions { on_cancel: OnCancel::Kill, writes: false, config_file: None };

impl<'a> Cli<'a> {
    pub(super) fn new(site: &'a Site<'a>, settings: &Settings, stack: String) -> Cli<'a> {
        let mut cli = Cli { site, stack, own: settings.stack.is_some(), config_file: None, env: Vec::new() };
        cli.set("PULUMI_SKIP_UPDATE_CHECK", "true");
        // Compiled files would hold what the sources hold, and land among the user's packages too.
        cli.set("PYTHONDONTWRITEBYTECODE", "1");
        settings.env.0.iter().for_each(|(name, value)| cli.set(name, value));
        cli.set("PULUMI_ENABLE_STREAMING_JSON_PREVIEW", "true");
        cli
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }

    /// A preview, or else a command that `writes`.
    pub(super) async fn operate(
        &self,
        args: &[&str],
        input: &[u8],
        writes: bool,
        events: &mut Events<'_>,
    ) -> Result<(), ProviderError> {
        let on_cancel = if writes || self.own { OnCancel::Interrupt } else { OnCancel::Kill };
        let options = CallOptions { on_cancel, writes, config_file: self.config_file.as_deref() };
        let called = self
            .retry_after_unlock(&[args, &["--json"]].concat(), input, options, &mut |line| events.read(line))
            .await?;
        if called.status.success() {
            events.succeeded();
            return Ok(());
        }
        events.failed();
        Err(self.failure(args[0], &called, &events.errors, &events.printed))
    }

    pub(super) async fn export(&self, in_clear: bool, on_cancel: OnCancel) -> Result<Deployment, ProviderError> {
        let args = ["stack", "export", if in_clear { "--show-secrets=true" } else { "--show-secrets=false" }];
        let printed = self.simple(&args, b"", CallOptions { on_cancel, ..READ }).await?;
        serde_json::from_str(&printed).map_err(|_| failed("`pulumi stack export` printed no state"))
    }

    /// The stack's name with its organization and its project.
    pub(super) async fn full_name(&self) -> Result<String, ProviderError> {
        let printed = self.simple(&["stack", "--show-name", "--fully-qualify-stack-names"], b"", READ).await?;
        Ok(printed.trim().to_owned())
    }

    pub(super) async fn import(&self, deployment: &Deployment) -> Result<(), ProviderError> {
        let options = CallOptions { on_cancel: OnCancel::Finish, writes: true, ..READ };
        self.simple(&["stack", "import"], serde_json::json!(deployment).to_string().as_bytes(), options).await.map(drop)
    }

    pub(super) async fn set_secret(&self, file: &Path, key: &str, secret: &str) -> Result<(), ProviderError> {
        // The tool takes one line feed off the end.
        let (input, options) = (format!("{secret}\n"), CallOptions { config_file: Some(file), ..READ });
        self.simple(&["config", "set", "--secret", key], input.as_bytes(), options).await.map(drop)
    }

    async fn simple(&self, args: &[&str], input: &[u8], options: CallOptions<'_>) -> Result<String, ProviderError> {
        let mut printed = String::new();
        let called = self.retry_after_unlock(args, input, options, &mut |line| printed.extend([line, "\n"])).await?;
        if called.status.success() { Ok(printed) } else { Err(self.failure(&args[..2].join(" "), &called, &[], &[])) }
    }

    pub(super) async fn call(
        &self,
        args: &[&str],
        stdin: &[u8],
        options: CallOptions<'_>,
        on_line: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Called, ProviderError> {
        let (site, tool) = (self.site, self.locate()?);
        let (stack, writers) = (format!("--stack={}", self.stack), self.writers_file());
        let (mut program, mut words) = (tool.as_path(), Vec::<&OsStr>::new());
        if options.writes && self.own {
            program = Path::new(SHELL);
            words.extend([OsStr::new("-c"), NOTE_WRITER.as_ref(), writers.as_ref(), tool.as_ref()]);
        }
        words.extend(args.iter().chain(&["--non-interactive", "--color=never"]).map(OsStr::new));
        words.push(stack.as_ref());
        if let Some(config) = options.config_file {
            words.extend([OsStr::new("--config-file"), config.as_ref()]);
        }
        Call { site, program, args: &words, env: &self.env, stdin, on_cancel: options.on_cancel }.run(on_line).await
    }

    fn locate(&self) -> Result<PathBuf, ProviderError> {
        let named = self.site.environment.commands.get("pulumi").map(|name| name.as_os_str());
        locate(self.site.environment, named.unwrap_or("pulumi".as_ref())).ok_or_else(|| {
            let cause = match named {
                Some(name) => format!("WIREBAY_PULUMI_BIN names {}, which cannot be run", name.display()),
                None => "`pulumi` is not on the PATH".to_owned(),
            };
            failed(format!(
                "{cause}; install Pulumi (https://www.pulumi.com/docs/install/), or set WIREBAY_PULUMI_BIN to it"
            ))
        })
    }
}
