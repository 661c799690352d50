//! What a failure of the tool means, and what to do about it.

use std::sync::LazyLock;

use regex::Regex;

use super::{cli::Cli, events::log_lines, failed, lock::lock_holders};
use crate::{ProviderError, contract::tool::Site, drivers::programs::call::Called};

impl Cli<'_> {
    pub(super) fn failure(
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
        // The output before the error is only about logging in.
        let stderr = called.stderr.split_once("error: ").map_or(called.stderr.as_str(), |(_, error)| error);
        let stderr = if errors.is_empty() || called.stderr.contains("error: ") { stderr } else { "" };
        log_lines(log, stderr);
        let all = errors.iter().map(|(_, message)| message).chain(printed).map(String::as_str).chain([stderr]);
        if let Some(advice) = advice(&log.mask(&all.collect::<Vec<_>>().join("\n")), &self.stack) {
            return failed(advice);
        }
        let is_summary = |message: &str| matches!(message, "update failed" | "preview failed");
        let cause = |(name, message): &(Option<String>, String)| {
            let lead = name.iter().cloned().chain(place(self.site, message)).map(|it| it + ": ");
            lead.collect::<String>() + &summary(&log.mask(message))
        };
        let mut causes: Vec<_> = errors.iter().filter(|(_, message)| !is_summary(message)).map(cause).collect();
        causes.dedup();
        if causes.is_empty() {
            causes.push(if stderr.trim().is_empty() { called.status.to_string() } else { summary(&log.mask(stderr)) });
        }
        if causes.len() > 3 {
            let more = causes.drain(3..).count();
            causes.push(format!("and {more} more in the log"));
        }
        failed(format!("`pulumi {command}` failed: {}", causes.join("; ")))
    }
}

pub(super) fn is_missing_stack(failure: &ProviderError) -> bool {
    matches!(failure, ProviderError::Failed(advice) if advice.starts_with("the backend has no stack "))
}

/// The last line of the program's own that a traceback names, in the folder that people edit.
fn place(site: &Site<'_>, message: &str) -> Option<String> {
    static FRAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"File "([^"]+)", line (\d+)"#).expect("a valid pattern"));
    let origin = site.origin.strip_prefix(&site.environment.workspace).unwrap_or(site.origin);
    let own = |frame: regex::Captures<'_>| {
        let file = std::path::Path::new(&frame[1]).strip_prefix(site.dir).ok()?;
        let is_own = !file.iter().any(|part| part == "site-packages");
        is_own.then(|| format!("{}:{}", origin.join(file).display(), &frame[2]))
    };
    FRAME.captures_iter(message).filter_map(own).last()
}

/// A message on one line. Of a long one, such as a traceback, its two ends; the log has the rest.
fn summary(message: &str) -> String {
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
                 folder",
            ),
            (
                r"Missing required configuration variable '(?:[^':]*:)?([^']*)'",
                "the program needs the config `$1`; give it under `config` in its module, or wrap the program again",
            ),
            (
                r"failed to load checkpoint: EOF",
                "a kill has emptied the `.attrs` file beside the stack's, under `.pulumi/stacks` in its backend; it holds \
                 nothing of the stack, so delete it",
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
        assert_eq!(summary("Failed:\nTraceback\n  File a\n    b\nKeyError: 'c'\n\n"), "Failed: … KeyError: 'c'");
    }
}
