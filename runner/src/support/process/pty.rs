//! A program on a pseudo-terminal.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io,
    path::Path,
    process::Stdio,
};

use pty_process::{Command, Pts};
use tokio::{io::AsyncWriteExt, process::Child};

use super::{Family, SHELL, START_GATE};

/// As [`super::Spawned::start`], in a session of its own whose terminal is `pts`.
pub(crate) async fn start_on_pty(
    command: &[&OsStr],
    variables: BTreeMap<OsString, OsString>,
    dir: &Path,
    pts: Pts,
) -> io::Result<(Child, Family)> {
    // The terminal would echo the gate's line. So that comes on a pipe, and the terminal becomes stdin afterwards.
    let gated = Command::new(SHELL).args(["-c", &format!("{START_GATE} <&1"), "sh"]).args(command);
    let gated = gated.env_clear().envs(variables).current_dir(dir).stdin(Stdio::piped());
    let mut child = gated.spawn(pts).map_err(io::Error::other)?;
    let (Some(id), Some(mut gate)) = (child.id(), child.stdin.take()) else {
        return Err(io::Error::other("the process has no pipes"));
    };
    let family = Family::watch(id)?;
    gate.write_all(b"\n").await?;
    Ok((child, family))
}
