//! Clearing a lock that a killed run of ours left on a stack's own backend.

use std::{fs, path::PathBuf};

use super::cli::{CallOptions, Cli, READ};
use crate::{ProviderError, drivers::programs::call::Called};

/// Notes the process as a lock would name it, before it can take one.
pub(super) const NOTE_WRITER: &str = r#"echo "@$(command -p uname -n) (pid $$)" >> "$0" && exec "$@""#;

impl Cli<'_> {
    /// Lists the processes of ours that may have left a lock. It is no part of the journal, which hears of a
    /// refresh only once that has ended.
    pub(super) fn writers_file(&self) -> PathBuf {
        self.site.scratch.join("writers")
    }

    /// Calls again if all that stood in the way was the lock of a process of ours, which cannot be running any more.
    pub(super) async fn retry_after_unlock(
        &self,
        args: &[&str],
        input: &[u8],
        options: CallOptions<'_>,
        on_line: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Called, ProviderError> {
        let writers = fs::read_to_string(self.writers_file()).unwrap_or_default();
        let mut called = self.call(args, input, options, on_line).await?;
        let holders = lock_holders(&called.stderr);
        if !holders.is_empty()
            && holders.iter().all(|holder| writers.lines().any(|it| it.ends_with(')') && holder.contains(it)))
        {
            let cleared = self.call(&["cancel", "--yes"], b"", READ, &mut |_| ()).await?;
            if !cleared.status.success() {
                return Err(self.failure("cancel", &cleared, &[], &[]));
            }
            self.site.log.line("cleared the lock that an interrupted run left on the stack");
            called = self.call(args, input, options, on_line).await?;
        }
        if options.writes && called.status.success() {
            fs::remove_file(self.writers_file()).ok();
        }
        Ok(called)
    }
}

/// The holders of a lock, each as `USER@HOST (pid N) at TIME`.
pub(super) fn lock_holders(stderr: &str) -> Vec<&str> {
    let locks = stderr.split_once("the stack is currently locked by").map_or("", |(_, locks)| locks);
    locks.lines().filter_map(|line| Some(line.split_once(": created by ")?.1.trim())).collect()
}
