//! A terminal on a server. A script and its variables travel on standard input, where no list of processes shows them.

use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig, client::Msg};
use tokio::sync::watch;
use wirebay_library::Value;

use super::{
    connection::{Connection, SshError},
    exec,
    server::Server,
    shell::{UNWATCH, exports, one_line},
};
use crate::{
    Environment, Log, ProviderError, Pty, TerminalOutput, TerminalProgram, WindowSize,
    drivers::{
        common::settings::failed,
        terminal::{
            Launch,
            streams::{Input, InputEvent, Output, Streams},
        },
    },
};

/// As `shell::START`, it must mean the same in fish and csh.
const START_ON_PIPES: &str = r#"exec sh -c 'read -r wirebay_line && eval "$wirebay_line"'"#;
/// A pseudo-terminal would echo the script, and cut it short. It prints [`CUE`] once it is raw, and again once it is as
/// it was.
const START_ON_PTY: &str = concat!(
    r#"exec sh -c 'wirebay_modes=$(stty -g) && stty raw -echo && printf "\0" && read -r wirebay_line && "#,
    r#"stty "$wirebay_modes" && printf "\0" && eval "$wirebay_line"'"#
);
const CUE: u8 = 0;

/// Kills the session's process group once its sshd has gone. sshd itself leaves a command on pipes running, and
/// standard input cannot tell, since it is the user's.
const WATCH: &str = r#"trap : INT QUIT
wirebay_connected() { kill -0 "$PPID" || [ -d "/proc/$PPID" ]; }
{
  trap '' HUP INT QUIT TSTP
  wirebay_connected || exit
  while wirebay_connected; do sleep 1; done
  kill -s KILL -- "-$$"
} </dev/null >/dev/null 2>&1 &
wirebay_watch=$!"#;

pub(in crate::drivers) async fn run(
    server: &Value,
    launch: &Launch<'_>,
    environment: &Environment,
    streams: Streams,
) -> Result<u8, ProviderError> {
    let checked = Server::check(server).map_err(|must| failed(format!("`server` must be {must}")))?;
    let server = Server::of(&checked, &Log::new(drop))?;
    let target = exec::target(&server)?;
    let place = format!("{} ({target})", server.name);
    let refused = |error: SshError| error.into_error(&format!("cannot open a terminal on {place}"));
    let connection = exec::connect(environment, &target).await.map_err(refused)?.into_lasting();
    let session = Session::start(&connection, launch).await.map_err(refused)?;
    session.follow(streams).await.map_err(|error| error.into_error(&format!("the terminal on {place} has ended")))
}

struct Session {
    reader: ChannelReadHalf,
    writer: ChannelWriteHalf<Msg>,
    /// What the start command reads. `None` for a plain login shell.
    line: Option<String>,
    /// How many cues the start command prints.
    cues: u8,
}

impl Session {
    async fn start(connection: &Connection, launch: &Launch<'_>) -> Result<Session, SshError> {
        let (mut reader, writer) = connection.channel().await?.split();
        if let Some(Pty { term, size: WindowSize { cols, rows } }) = launch.pty {
            let utf8 = [(russh::Pty::IUTF8, 1)];
            writer.request_pty(true, term, (*cols).into(), (*rows).into(), 0, 0, &utf8).await?;
            granted(&mut reader, "it gives no pseudo-terminal").await?;
        }
        if launch.pty.is_some() && *launch.program == TerminalProgram::LoginShell && launch.env.is_empty() {
            writer.request_shell(true).await?;
            granted(&mut reader, "it runs no shell").await?;
            return Ok(Session { reader, writer, line: None, cues: 0 });
        }
        let (start, cues) = if launch.pty.is_some() { (START_ON_PTY, 2) } else { (START_ON_PIPES, 0) };
        writer.exec(true, start).await?;
        granted(&mut reader, "it runs no commands").await?;
        // The redirections keep this shell's own word on a killed command out of the command's stderr.
        let (exports, script) = (exports(&launch.env), launch.script());
        let script = format!("{WATCH}\nexec 4>&2 2>/dev/null\n(\nexec 2>&4 4>&-\n{exports}{script}\n)\n{UNWATCH}");
        Ok(Session { reader, writer, line: Some(one_line(&script)), cues })
    }

    async fn follow(self, Streams { input, output }: Streams) -> Result<u8, SshError> {
        let Session { mut reader, writer, line, cues } = self;
        let (cues, mut cues_left) = watch::channel(cues);
        output.opened();
        // A failed send is ignored: the program has stopped reading, and its exit status and stderr say why.
        let send = async {
            if let Some(line) = line {
                _ = cues_left.wait_for(|left| *left <= 1).await;
                _ = writer.data_bytes(line).await;
                _ = cues_left.wait_for(|left| *left == 0).await;
            }
            _ = feed(input, &writer).await;
            std::future::pending().await
        };
        tokio::select! {
            status = receive(&mut reader, &output, &cues) => status,
            never = send => never,
        }
    }
}

async fn granted(reader: &mut ChannelReadHalf, refusal: &str) -> Result<(), SshError> {
    loop {
        match reader.wait().await {
            Some(ChannelMsg::Success) => return Ok(()),
            Some(ChannelMsg::Failure) => return Err(SshError::Refused(refusal.to_owned())),
            Some(_) => {}
            None => return Err(lost()),
        }
    }
}

fn lost() -> SshError {
    SshError::Unreachable("the connection was lost".to_owned())
}

async fn feed(mut input: Input, writer: &ChannelWriteHalf<Msg>) -> Result<(), russh::Error> {
    while let Some(event) = input.next().await {
        match event {
            InputEvent::Bytes(bytes) => writer.data_bytes(bytes).await?,
            InputEvent::Eof => writer.eof().await?,
            InputEvent::Resize(size) => writer.window_change(size.cols.into(), size.rows.into(), 0, 0).await?,
        }
    }
    Ok(())
}

async fn receive(reader: &mut ChannelReadHalf, output: &Output, cues: &watch::Sender<u8>) -> Result<u8, SshError> {
    let mut status = None;
    loop {
        match reader.wait().await {
            Some(ChannelMsg::Data { data }) => {
                let mut rest = &data[..];
                while *cues.borrow() > 0 {
                    let Some(at) = rest.iter().position(|byte| *byte == CUE) else { break };
                    output.write(TerminalOutput::Stdout, &rest[..at]).await;
                    cues.send_modify(|left| *left -= 1);
                    rest = &rest[at + 1..];
                }
                output.write(TerminalOutput::Stdout, rest).await;
            }
            Some(ChannelMsg::ExtendedData { data, .. }) => output.write(TerminalOutput::Stderr, &data).await,
            Some(ChannelMsg::ExitStatus { exit_status }) => status = Some(exit_status.min(255) as u8),
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => status = Some(status_of(&signal_name)),
            Some(ChannelMsg::Close) | None => return status.ok_or_else(lost),
            Some(_) => {}
        }
    }
}

/// 128 plus the signal's number, where POSIX systems agree on that.
fn status_of(signal: &Sig) -> u8 {
    128 + match signal {
        Sig::HUP => 1,
        Sig::INT => 2,
        Sig::QUIT => 3,
        Sig::ILL => 4,
        Sig::ABRT => 6,
        Sig::FPE => 8,
        Sig::KILL => 9,
        Sig::SEGV => 11,
        Sig::PIPE => 13,
        Sig::ALRM => 14,
        Sig::TERM => 15,
        Sig::USR1 | Sig::Custom(_) => 127,
    }
}
