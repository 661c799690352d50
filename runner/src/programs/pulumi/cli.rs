//! Calls of the `pulumi` tool, and what their failures mean.

use std::{
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    events::{Events, say},
    failed,
    settings::Settings,
    state::Deployment,
};
use crate::{
    ProviderError,
    process::SHELL,
    programs::{
        Site,
        call::{Call, Called, OnCancel, locate},
    },
};

/// Notes the process as a lock would name it, before it can take one.
const NOTE_WRITER: &str = r#"echo "@$(command -p uname -n) (pid $$)" >> "$0" && exec "$@""#;

pub(super) struct Cli<'a> {
    pub site: &'a Site<'a>,
    stack: String,
    /// The stack has a backend of its own, and so a lock.
    own: bool,
    env: Vec<(OsString, OsString)>,
}

/// One call's manner.
#[derive(Clone, Copy)]
struct Manner {
    on_cancel: OnCancel,
    writes: bool,
    configured: bool,
}

const READ: Manner = Manner { on_cancel: OnCancel::Kill, writes: false, configured: false };

impl<'a> Cli<'a> {
    pub(super) fn new(site: &'a Site<'a>, settings: &Settings, stack: String) -> Cli<'a> {
        let mut cli = Cli { site, stack, own: settings.stack.is_some(), env: Vec::new() };
        cli.set("PULUMI_SKIP_UPDATE_CHECK", "true");
        // Compiled files would hold what the sources hold, and land among the user's packages too.
        cli.set("PYTHONDONTWRITEBYTECODE", "1");
        settings.env.iter().for_each(|(name, value)| cli.set(name, value));
        cli.set("PULUMI_ENABLE_STREAMING_JSON_PREVIEW", "true");
        cli
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }

    pub(super) fn config_file(&self) -> PathBuf {
        self.site.scratch.join("config.json")
    }

    /// Lists the processes of ours that may have left a lock.
    fn writers_file(&self) -> PathBuf {
        self.site.scratch.join("writers")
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
        let manner = Manner { on_cancel, writes, configured: true };
        let called = self.unlocked(&[args, &["--json"]].concat(), input, manner, &mut |line| events.read(line)).await?;
        if called.status.success() {
            events.succeeded();
            return Ok(());
        }
        events.failed();
        Err(self.failure(args[0], &called, &events.errors, &events.printed))
    }

    pub(super) async fn export(&self, in_clear: bool, on_cancel: OnCancel) -> Result<Deployment, ProviderError> {
        let args = ["stack", "export", if in_clear { "--show-secrets=true" } else { "--show-secrets=false" }];
        let printed = self.simple(&args, b"", Manner { on_cancel, ..READ }).await?;
        serde_json::from_str(&printed).map_err(|_| failed("`pulumi stack export` printed no state"))
    }

    pub(super) async fn import(&self, deployment: &Deployment) -> Result<(), ProviderError> {
        let manner = Manner { on_cancel: OnCancel::Finish, writes: true, configured: false };
        self.simple(&["stack", "import"], serde_json::json!(deployment).to_string().as_bytes(), manner).await.map(drop)
    }

    pub(super) async fn set_secret(&self, key: &str, secret: &str) -> Result<(), ProviderError> {
        // The tool takes one line feed off the end.
        let (input, manner) = (format!("{secret}\n"), Manner { configured: true, ..READ });
        self.simple(&["config", "set", "--secret", key], input.as_bytes(), manner).await.map(drop)
    }

    async fn simple(&self, args: &[&str], input: &[u8], manner: Manner) -> Result<String, ProviderError> {
        let mut printed = String::new();
        let called = self.unlocked(args, input, manner, &mut |line| printed.extend([line, "\n"])).await?;
        if called.status.success() { Ok(printed) } else { Err(self.failure(&args[..2].join(" "), &called, &[], &[])) }
    }

    /// Calls again if all that stood in the way was the lock of a process of ours, which cannot be running any more.
    async fn unlocked(
        &self,
        args: &[&str],
        input: &[u8],
        manner: Manner,
        on_line: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Called, ProviderError> {
        let writers = fs::read_to_string(self.writers_file()).unwrap_or_default();
        let mut called = self.call(args, input, manner, on_line).await?;
        let holders = lock_holders(&called.stderr);
        if !holders.is_empty()
            && holders.iter().all(|holder| writers.lines().any(|it| it.ends_with(')') && holder.contains(it)))
        {
            let cleared = self.call(&["cancel", "--yes"], b"", READ, &mut |_| ()).await?;
            if !cleared.status.success() {
                return Err(self.failure("cancel", &cleared, &[], &[]));
            }
            self.site.log.line("cleared the lock that an interrupted run left on the stack");
            called = self.call(args, input, manner, on_line).await?;
        }
        if manner.writes && called.status.success() {
            fs::remove_file(self.writers_file()).ok();
        }
        Ok(called)
    }

    async fn call(
        &self,
        args: &[&str],
        stdin: &[u8],
        manner: Manner,
        on_line: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Called, ProviderError> {
        let (site, tool) = (self.site, self.locate()?);
        let (stack, config, writers) = (format!("--stack={}", self.stack), self.config_file(), self.writers_file());
        let (mut program, mut words) = (tool.as_path(), Vec::<&OsStr>::new());
        if manner.writes && self.own {
            program = Path::new(SHELL);
            words.extend([OsStr::new("-c"), NOTE_WRITER.as_ref(), writers.as_ref(), tool.as_ref()]);
        }
        words.extend(args.iter().chain(&["--non-interactive", "--color=never"]).map(OsStr::new));
        words.push(stack.as_ref());
        if manner.configured {
            words.extend([OsStr::new("--config-file"), config.as_ref()]);
        }
        Call { site, program, args: &words, env: &self.env, stdin, on_cancel: manner.on_cancel }.run(on_line).await
    }

    fn locate(&self) -> Result<PathBuf, ProviderError> {
        let named = self.site.environment.pulumi.as_deref();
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

    fn failure(
        &self,
        command: &str,
        called: &Called,
        errors: &[(Option<String>, String)],
        printed: &[String],
    ) -> ProviderError {
        let log = self.site.log;
        if self.site.cancel.is_requested() {
            return ProviderError::Cancelled;
        }
        // What comes before the error is chatter about logging in.
        let stderr = called.stderr.split_once("error: ").map_or(called.stderr.as_str(), |(_, error)| error);
        let stderr = if errors.is_empty() || called.stderr.contains("error: ") { stderr } else { "" };
        say(log, stderr);
        let all = errors.iter().map(|(_, message)| message).chain(printed).map(String::as_str).chain([stderr]);
        if let Some(advice) = advice(&log.mask(&all.collect::<Vec<_>>().join("\n")), &self.stack) {
            return failed(advice);
        }
        let is_summary = |message: &str| matches!(message, "update failed" | "preview failed");
        let cause = |(name, message): &(Option<String>, String)| {
            format!("{}{}", name.as_ref().map(|it| format!("{it}: ")).unwrap_or_default(), gist(&log.mask(message)))
        };
        let mut causes: Vec<_> = errors.iter().filter(|(_, message)| !is_summary(message)).map(cause).collect();
        causes.dedup();
        if causes.is_empty() {
            causes.push(if stderr.trim().is_empty() { called.status.to_string() } else { gist(&log.mask(stderr)) });
        }
        if causes.len() > 3 {
            let more = causes.drain(3..).count();
            causes.push(format!("and {more} more in the log"));
        }
        failed(format!("`pulumi {command}` failed: {}", causes.join("; ")))
    }
}

/// Each as `USER@HOST (pid N) at TIME`.
fn lock_holders(stderr: &str) -> Vec<&str> {
    let locks = stderr.split_once("the stack is currently locked by").map_or("", |(_, locks)| locks);
    locks.lines().filter_map(|line| Some(line.split_once(": created by ")?.1.trim())).collect()
}

/// A message on one line. Of a long one, such as a traceback, its two ends; the log has the rest.
fn gist(message: &str) -> String {
    let lines: Vec<_> = message.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    match lines[..] {
        [first, _, _, .., last] => format!("{first} … {last}"),
        _ => lines.join(" "),
    }
}

/// What to do about the failures that have one remedy.
fn advice(output: &str, stack: &str) -> Option<String> {
    static REMEDIES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let remedies = [
            (
                r"no language plugin '?pulumi-language-([\w-]+)",
                "Pulumi has no language host for $1; install `pulumi-language-$1` beside `pulumi` or on the PATH \
                 (Pulumi's own installer brings it)",
            ),
            (
                r"resource plugin '?pulumi-resource-([\w-]+)(?:[^\n]*?at version( v[\w.+-]*\w))?",
                "Pulumi has no provider plugin for $1; install it with `pulumi plugin install resource $1$2`",
            ),
            (
                r"Pulumi SDK has not been installed|No module named 'pulumi'|Cannot find module '@pulumi/pulumi",
                "the Pulumi SDK is not installed for the program's language; run `pulumi install` in the program's \
                 folder, or for Python name an interpreter that has the `pulumi` package in PULUMI_PYTHON_CMD",
            ),
            (
                r"failed to discover plugin requirements: calling `[^`]*list -v",
                "the program's Python cannot list its packages; install `pip` and the Pulumi SDK (`pulumi`) in it, or \
                 name another interpreter in PULUMI_PYTHON_CMD",
            ),
            (
                r"(?:No module named|Cannot find module) '([^'./][^']*)'",
                "the program imports `$1`, which is not there; install its packages with `pulumi install` in its \
                 folder, or add a file from outside that folder with `include`",
            ),
            (
                r"passphrase must be set with PULUMI_CONFIG_PASSPHRASE",
                "the stack's secrets need its passphrase; set PULUMI_CONFIG_PASSPHRASE in `env` or in the environment",
            ),
            (
                r#"unknown stack "([^"]*)""#,
                "the program refers to the stack $1, which is not in its backend; a stack in Wirebay's state sees no \
                 other, so wire that value into `config`, or give the program its own `stack`",
            ),
            (
                r"no stack named '([^']*)' found",
                "the backend has no stack $1; make it with `pulumi stack init $1`, or leave out `stack` to keep it in \
                 Wirebay's state",
            ),
            (
                r"(?m)^(.*(?:violates plan|not allowed by the plan).*)$",
                "pulumi was about to do what its plan did not show, and was stopped; plan again ($1)",
            ),
        ];
        remedies.map(|(pattern, remedy)| (Regex::new(pattern).expect("a valid pattern"), remedy)).into()
    });
    let holders = lock_holders(output);
    if !holders.is_empty() || output.contains("Another update is currently in progress") {
        let by = if holders.is_empty() { "another update".to_owned() } else { holders.join(" and ") };
        return Some(format!(
            "the stack {stack} is locked by {by}; wait for it, or run `pulumi cancel` if it has died"
        ));
    }
    REMEDIES.iter().find_map(|(pattern, remedy)| {
        let mut advice = String::new();
        pattern.captures(output)?.expand(remedy, &mut advice);
        Some(advice)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_plugin_sdk_or_stack_is_named_with_its_remedy() {
        let output =
            "no resource plugin 'pulumi-resource-aws' found in the workspace at version v6.1.0 or on your $PATH";
        assert!(advice(output, "dev").unwrap().ends_with("`pulumi plugin install resource aws v6.1.0`"));
        let output = "ModuleNotFoundError: No module named 'pulumi'";
        assert!(advice(output, "dev").unwrap().starts_with("the Pulumi SDK is not installed"));
        let output = r#"Preview failed: unknown stack "organization/x/y""#;
        assert!(advice(output, "dev").unwrap().contains("the stack organization/x/y, which"));
        assert_eq!(advice("the disk is full", "dev"), None);
    }

    #[test]
    fn a_traceback_comes_down_to_its_ends() {
        assert_eq!(gist("Failed:\nTraceback\n  File a\n    b\nKeyError: 'c'\n\n"), "Failed: … KeyError: 'c'");
    }
}
