//! The command line of `tofu`, and of `terraform`.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use wirebay_library::joined;

use super::{
    events::{Diagnostic, Event},
    settings::{Settings, assignments},
    setup_error,
};
use crate::{
    ProviderError,
    contract::tool::Site,
    drivers::programs::call::{Call, Called, OnCancel},
    support::process::{Memory, locate},
};

/// The first line of each executable's `version`, by its path and its time.
static VERSIONS: Mutex<BTreeMap<(PathBuf, Option<SystemTime>), String>> = Mutex::new(BTreeMap::new());

pub(super) struct Cli<'a> {
    pub site: &'a Site<'a>,
    program: PathBuf,
    /// As in `OpenTofu v1.11.5`.
    pub version: String,
    /// Where a name is set twice, the later value is used.
    pub env: Vec<(OsString, OsString)>,
    vars: Memory,
}

/// How a command with `-json` went.
pub(super) struct Streamed {
    pub called: Called,
    pub errors: Vec<Diagnostic>,
}

impl<'a> Cli<'a> {
    pub(super) async fn find(site: &'a Site<'a>, settings: &Settings) -> Result<Cli<'a>, ProviderError> {
        let name = site.environment.commands.get("tofu").map(|name| name.as_os_str());
        let program = locate(site.environment, name.unwrap_or("tofu".as_ref())).ok_or_else(|| {
            let missing = match name {
                Some(name) => format!("WIREBAY_TOFU_BIN names `{}`, which is not found", name.display()),
                None => "`tofu` is not on PATH".to_owned(),
            };
            ProviderError::Failed(format!(
                "{missing}; install OpenTofu (https://opentofu.org/docs/intro/install/), or set WIREBAY_TOFU_BIN to \
                 the path of `tofu` or `terraform`"
            ))
        })?;
        let vars = Memory::new(&assignments(&settings.vars)).map_err(setup_error)?;
        let mut cli = Cli { site, program, version: String::new(), env: Vec::new(), vars };
        // The tool's debug log holds secrets, so only the unit's own `env` turns it on.
        ["TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER", "TF_LOG_PATH"].iter().for_each(|name| cli.set(name, ""));
        settings.env.0.iter().for_each(|(name, value)| cli.set(name, value));
        cli.set("CHECKPOINT_DISABLE", "1");
        cli.set("TF_IN_AUTOMATION", "1");
        cli.set("TF_INPUT", "0");
        cli.set("TF_WORKSPACE", &settings.workspace);
        cli.set("TF_DATA_DIR", cli.data_dir());

        let key = (cli.program.clone(), cli.program.metadata().and_then(|it| it.modified()).ok());
        let known = VERSIONS.lock().get(&key).cloned();
        cli.version = match known {
            Some(version) => version,
            None => {
                let text = cli.text(&["version"], &[], OnCancel::Kill).await?;
                let is_version = |line: &&str| line.starts_with("OpenTofu v") || line.starts_with("Terraform v");
                let version = text.lines().find(is_version).ok_or_else(|| {
                    ProviderError::Failed(format!("{} is neither OpenTofu nor Terraform", cli.program.display()))
                })?;
                require_supported(version)?;
                VERSIONS.lock().entry(key).or_insert(version.to_owned()).clone()
            }
        };
        Ok(cli)
    }

    pub(super) fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.push((name.into(), value.as_ref().to_owned()));
    }

    /// An environment variable as the tool gets it. `None` if it is empty.
    pub(super) fn variable(&self, name: &str) -> Option<&OsStr> {
        let own = self.env.iter().rfind(|(it, _)| it == name).map(|(_, value)| value);
        own.or_else(|| self.site.environment.variables.get(OsStr::new(name)))
            .map(|it| &**it)
            .filter(|it| !it.is_empty())
    }

    pub(super) fn data_dir(&self) -> PathBuf {
        self.site.scratch.join("data")
    }

    pub(super) fn name(&self) -> &'static str {
        if self.version.starts_with("Terraform") { "terraform" } else { "tofu" }
    }

    pub(super) fn var_file(&self) -> String {
        format!("-var-file={}", self.vars.path())
    }

    /// `words`, the vars if the tool takes them there, and `last`. OpenTofu lets a backend, a module's
    /// source and state encryption read variables, so every command needs them.
    pub(super) fn with_vars(&self, words: &[&str], last: &[&str]) -> Vec<String> {
        let takes = self.name() == "tofu";
        let owned = |word: &&str| (*word).to_owned();
        words.iter().map(owned).chain(takes.then(|| self.var_file())).chain(last.iter().map(owned)).collect()
    }

    pub(super) async fn call(
        &self,
        args: &[impl AsRef<OsStr> + Sync],
        env: &[(OsString, OsString)],
        on_cancel: OnCancel,
        on_line: impl FnMut(&str) + Send,
    ) -> Result<Called, ProviderError> {
        let args: Vec<_> = args.iter().map(AsRef::as_ref).collect();
        let env = [&self.env, env].concat();
        Call { site: self.site, program: &self.program, args: &args, env: &env, stdin: &[], on_cancel }
            .run(on_line)
            .await
    }

    /// The output of a command that must succeed. It is not logged.
    pub(super) async fn text(
        &self,
        args: &[impl AsRef<OsStr> + Sync],
        env: &[(OsString, OsString)],
        on_cancel: OnCancel,
    ) -> Result<String, ProviderError> {
        let mut text = String::new();
        let called = self.call(args, env, on_cancel, |line| text.extend([line, "\n"])).await?;
        match called.status.success() {
            true => Ok(text),
            false => Err(self.failure(&args[0].as_ref().to_string_lossy(), &Streamed { called, errors: Vec::new() })),
        }
    }

    /// A saved plan, or else the state.
    pub(super) async fn show<T: DeserializeOwned>(
        &self,
        plan: Option<&Memory>,
        on_cancel: OnCancel,
    ) -> Result<T, ProviderError> {
        let path = plan.map(Memory::path);
        let args = self.with_vars(&["show", "-json", "-no-color"], path.as_deref().as_slice());
        let text = self.text(&args, &[], on_cancel).await?;
        // A warning about the user's own configuration may come first.
        let document = text.lines().rfind(|line| line.starts_with('{')).unwrap_or_default();
        serde_json::from_str(document).map_err(|cause| {
            let at = cause.column();
            ProviderError::Failed(format!("what `{} show -json` printed cannot be read, at byte {at}", self.name()))
        })
    }

    /// Gathers the errors, and hands over every other event.
    pub(super) async fn stream(
        &self,
        args: &[String],
        on_cancel: OnCancel,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Streamed, ProviderError> {
        let mut errors = Vec::new();
        let on_line = |line: &str| match serde_json::from_str(line) {
            Ok(Event { diagnostic: Some(error), .. }) if error.severity == "error" => errors.push(error),
            Ok(event) => on_event(event),
            Err(_) => {}
        };
        let called = self.call(args, &[], on_cancel, on_line).await?;
        Ok(Streamed { called, errors })
    }

    pub(super) fn failure(&self, command: &str, Streamed { called, errors }: &Streamed) -> ProviderError {
        let errors: Vec<_> = errors.iter().map(|error| self.describe(error)).collect();
        let cause = match (errors.is_empty(), error_text(&called.stderr)) {
            (false, _) => errors.join("\n"),
            (true, text) if text.is_empty() => called.status.to_string(),
            (true, text) => text,
        };
        ProviderError::Failed(format!("`{} {command}` failed: {cause}", self.name()))
    }

    /// A diagnostic as text, with its position in the user's own folder.
    pub(super) fn describe(&self, diagnostic: &Diagnostic) -> String {
        let Site { origin, environment, .. } = self.site;
        diagnostic
            .describe(&joined(Path::new(""), origin.strip_prefix(&environment.workspace).unwrap_or(Path::new(origin))))
    }
}

/// `version` is as in `OpenTofu v1.11.5`. Before 1.10, `apply` refuses variables beside a saved plan.
pub(super) fn require_supported(version: &str) -> Result<(), String> {
    let numbers = version.split_once(" v").into_iter().flat_map(|(_, numbers)| numbers.split('.'));
    match numbers.map_while(|part| part.parse::<u32>().ok()).ge([1, 10]) {
        true => Ok(()),
        false => Err(format!("{version} is too old; install version 1.10 or later")),
    }
}

/// The errors in what a command wrote for people, less blank lines and the warnings before them.
pub(super) fn error_text(stderr: &str) -> String {
    let errors = stderr.find("Error: ").map_or(stderr, |at| &stderr[at + "Error: ".len()..]);
    errors.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
