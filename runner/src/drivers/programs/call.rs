//! One run of a tool.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io,
    path::Path,
    process::ExitStatus,
};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::{
    ProviderError,
    contract::tool::Site,
    support::{
        open_files::{self, Use},
        process::Spawned,
    },
};

pub(crate) struct Call<'a> {
    pub site: &'a Site<'a>,
    pub program: &'a Path,
    /// Anyone on the machine can read these.
    pub args: &'a [&'a OsStr],
    /// Added to the environment's variables.
    pub env: &'a [(OsString, OsString)],
    pub stdin: &'a [u8],
    pub on_cancel: OnCancel,
}

/// What the first cancel does. The second always kills the tool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnCancel {
    /// For a call that writes nothing and takes no lock.
    Kill,
    /// One SIGINT, after which the tool ends what it has begun.
    Interrupt,
    /// For a call that clears up after a cancel.
    Finish,
}

pub(crate) struct Called {
    pub status: ExitStatus,
    /// Neither masked nor logged.
    pub stderr: String,
}

impl Call<'_> {
    /// Runs in the program's folder, and hands over each line of standard output. Fails with `Cancelled` if it was killed.
    pub(crate) async fn run(self, mut on_line: impl FnMut(&str) + Send) -> Result<Called, ProviderError> {
        let Call { site, program, args, env, stdin: input, on_cancel } = self;
        let _files = open_files::reserve(Use::Tool).await;
        if site.cancel.is_requested() && on_cancel != OnCancel::Finish {
            return Err(ProviderError::Cancelled);
        }
        let failed = |cause: io::Error| ProviderError::Failed(format!("cannot run {}: {cause}", program.display()));
        let command: Vec<_> = [program.as_os_str()].into_iter().chain(args.iter().copied()).collect();
        let variables = site.environment.variables.iter().chain(env.iter().map(|(name, value)| (name, value)));
        let mut variables: BTreeMap<_, _> = variables.map(|(name, value)| (name.as_os_str(), value.clone())).collect();
        if let (Some(wrappers), Some(path)) = (&site.wrappers, variables.get_mut(OsStr::new("PATH"))) {
            *path = [wrappers.as_os_str(), path].join(OsStr::new(":"));
        }
        let Spawned { mut child, family, mut stdin, stdout, mut stderr } =
            Spawned::start(&command, variables, site.dir).await.map_err(failed)?;
        let mut errors = Vec::new();
        let pipes = async {
            // A tool may end without reading its input.
            let feed = async move { drop(stdin.write_all(input).await) };
            let read = async {
                let mut lines = BufReader::new(stdout).split(b'\n');
                while let Ok(Some(line)) = lines.next_segment().await {
                    on_line(&String::from_utf8_lossy(&line));
                }
            };
            drop(tokio::join!(feed, read, stderr.read_to_end(&mut errors)));
        };
        let stop = async {
            if on_cancel != OnCancel::Finish {
                site.cancel.requested().await;
            }
            if on_cancel == OnCancel::Interrupt {
                family.interrupt();
            }
            if on_cancel != OnCancel::Kill {
                site.cancel.killed().await;
            }
        };
        let mut pipes = Box::pin(futures::future::maybe_done(pipes));
        let status = tokio::select! {
            biased;
            status = child.wait() => status.map_err(failed)?,
            () = stop => return Err(ProviderError::Cancelled),
            never = async { (&mut pipes).await; std::future::pending().await } => never,
        };
        // What a program has started on purpose goes on. What a tool that was killed has left does not.
        if status.code().is_some() {
            family.release()
        } else {
            drop(family)
        }
        tokio::time::timeout(LAST_OUTPUT, pipes).await.ok();
        Ok(Called { status, stderr: String::from_utf8_lossy(&errors).into_owned() })
    }
}

/// How long output is waited for after the tool has ended, while something that it left running holds the pipes.
const LAST_OUTPUT: std::time::Duration = std::time::Duration::from_secs(10);
