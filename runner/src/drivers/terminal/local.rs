//! A terminal on the runner's own machine.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::process::ExitStatusExt,
};

use pty_process::{OwnedWritePty, Size};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStdin},
};

use super::{
    Launch,
    streams::{Input, InputEvent, Output, Streams},
};
use crate::{
    Environment, Terminal, TerminalOutput, WindowSize,
    support::process::{Family, SHELL, Spawned, start_on_pty},
};

pub(super) async fn run(launch: &Launch<'_>, environment: &Environment, streams: Streams) -> io::Result<u8> {
    let Streams { input, output } = streams;
    let script = launch.script();
    let command = [SHELL, "-c", &script].map(OsStr::new);
    let own = launch.pty.map(|pty| ("TERM", pty.term.as_str())).into_iter().chain(launch.env.iter().copied());
    let mut variables = environment.variables.clone();
    variables.extend(own.map(|(name, value)| (OsString::from(name), OsString::from(value))));
    match launch.pty {
        Some(wanted) => {
            let (pty, pts) = pty_process::open().map_err(io::Error::other)?;
            pty.resize(size(wanted.size)).map_err(io::Error::other)?;
            let (child, family) = start_on_pty(&command, variables, &environment.workspace, pts).await?;
            let (reader, writer) = pty.into_split();
            output.opened();
            follow(child, family, feed_pty(input, writer), copy(reader, &output, TerminalOutput::Stdout)).await
        }
        None => {
            let Spawned { child, family, stdin, stdout, stderr } =
                Spawned::start(&command, variables, &environment.workspace).await?;
            output.opened();
            let both = async {
                tokio::join!(
                    copy(stdout, &output, TerminalOutput::Stdout),
                    copy(stderr, &output, TerminalOutput::Stderr)
                );
            };
            follow(child, family, feed_pipe(input, stdin), both).await
        }
    }
}

/// Ends when the program has, and all its output is sent. What it left running is killed.
async fn follow(
    mut child: Child,
    family: Family,
    feed: impl Future<Output = ()>,
    drain: impl Future<Output = ()>,
) -> io::Result<u8> {
    let exit = async {
        let status = child.wait().await;
        drop(family);
        status
    };
    let feed = async {
        feed.await;
        std::future::pending().await
    };
    let status = tokio::select! {
        (status, ()) = futures::future::join(exit, drain) => status?,
        never = feed => never,
    };
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()) as u8)
}

fn size(WindowSize { cols, rows }: WindowSize) -> Size {
    Size::new(rows, cols)
}

/// A pseudo-terminal tells its end by an error.
async fn copy(mut from: impl AsyncRead + Unpin, output: &Output, stream: fn(Vec<u8>) -> TerminalOutput) {
    let mut buffer = vec![0; Terminal::CHUNK];
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        output.write(stream, &buffer[..length]).await;
    }
}

async fn feed_pty(mut input: Input, mut pty: OwnedWritePty) {
    while let Some(event) = input.next().await {
        match event {
            InputEvent::Bytes(bytes) => _ = pty.write_all(&bytes).await,
            InputEvent::Resize(new) => _ = pty.resize(size(new)),
            InputEvent::Eof => {}
        }
    }
}

async fn feed_pipe(mut input: Input, mut stdin: ChildStdin) {
    while let Some(event) = input.next().await {
        match event {
            InputEvent::Bytes(bytes) if stdin.write_all(&bytes).await.is_ok() => {}
            InputEvent::Resize(_) => {}
            InputEvent::Bytes(_) | InputEvent::Eof => return,
        }
    }
}
