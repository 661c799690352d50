//! Runs a script in a server's `sh`. The script and its values travel on standard input.

use std::{
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use russh::{ChannelMsg, ChannelReadHalf};
use tokio::time::{Instant, sleep, timeout};
use wirebay_library::Value;

use super::connection::{Connection, SshError};
use crate::{
    Log,
    drivers::common::settings::Reading,
    support::{
        log::Stream,
        process::{Ending, Finished, STDOUT_LIMIT, Stdout},
    },
};

/// The only command that the login shell parses, so it must mean the same in fish and csh. `read` takes one line and
/// leaves the rest of stdin. OpenSSH gives a session its own process group, and `setsid` does so under other servers.
const START: &str =
    r#"sh -c '$(command -v setsid) sh -c "$0" sh; exit $?' 'read -r wirebay_line && eval "$wirebay_line"'"#;
/// A prefix for `START`. It skips sudo for root, since such a server often has none.
const AS_ROOT: &str = r#"sh -c '[ "$(id -u)" = 0 ] && exec "$@"; exec sudo -n "$@"' sh "#;

/// Kills the script's process group as soon as stdin closes, as it does when the connection ends.
const WATCH: &str = "exec 3<&0 </dev/null
{ read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
wirebay_watch=$!";
pub(super) const UNWATCH: &str = r#"wirebay_status=$?
{ kill -s KILL "$wirebay_watch"; wait "$wirebay_watch"; } 2>/dev/null
exit "$wirebay_status""#;

/// How long an unfinished line is buffered, and how long to wait for more output after the script has exited.
const FLUSH_INTERVAL: Duration = Duration::from_millis(500);
/// How long to read output from a process that the script left running.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct RemoteScript<'a> {
    pub(super) script: &'a str,
    /// A script with input is not killed when the connection ends. It must notice that its input is cut short.
    pub(super) input: Option<&'a [u8]>,
    pub(super) sudo: bool,
    pub(super) timeout: Option<Duration>,
    pub(super) log: &'a Log,
    pub(super) stdout: Stdout,
    pub(super) sent: &'a SentFlag,
}

/// Set once the server may have received the script. Until then, the script has certainly not run.
#[derive(Default)]
pub(super) struct SentFlag(AtomicBool);

impl SentFlag {
    pub(super) fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// `text` as one word for a POSIX shell.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A quoted path that no command takes for an option, and that `cd` does not search for.
pub(super) fn quote_path(path: &str) -> String {
    quote(&if path.starts_with('/') { path.to_owned() } else { format!("./{path}") })
}

/// Normalises a path on a server. A relative one starts at the user's home, and the home itself is the empty path.
pub(super) fn path(value: &Value) -> Reading {
    let text = value.as_text().filter(|text| !text.contains(char::is_control)).ok_or("a path on one line")?;
    let steps = text.split('/').enumerate().filter(|&(at, step)| !matches!((at, step), (_, "" | ".") | (0, "~")));
    let steps: Vec<_> = steps.map(|(_, step)| step).collect();
    Ok(format!("{}{}", if text.starts_with('/') { "/" } else { "" }, steps.join("/")).into())
}

pub(super) fn exports(env: &[(&str, &str)]) -> String {
    env.iter().map(|(name, value)| format!("export {name}={}\n", quote(value))).collect()
}

pub(super) fn one_line(script: &str) -> String {
    let script = quote(script).replace('\n', r#"'"$wirebay_nl"'"#);
    format!("wirebay_nl=$(printf '\\n.'); wirebay_nl=${{wirebay_nl%.}}; eval {script}\n")
}

impl RemoteScript<'_> {
    /// If the script has not exited when this returns, the caller must drop the connection, which kills it.
    pub(super) async fn run(
        &self,
        connection: &Connection,
        stop: impl Future<Output = ()>,
    ) -> Result<Finished, SshError> {
        let mut output = Output {
            stdout: (self.stdout == Stdout::Logged).then(|| self.log.stream()),
            stderr: self.log.stream(),
            kept: Vec::new(),
            length: 0,
        };
        let ending = tokio::select! {
            biased;
            status = self.execute(connection, &mut output) => status.map(Ending::Exited),
            () = stop => Ok(Ending::Stopped),
            () = sleep(self.timeout.unwrap_or(Duration::MAX)) => Ok(Ending::TimedOut),
        };
        output.stdout.map(Stream::finish);
        let last_stderr_lines = output.stderr.finish();
        Ok(Finished { ending: ending?, stdout: output.kept, stdout_length: output.length, last_stderr_lines })
    }

    async fn execute(&self, connection: &Connection, output: &mut Output) -> Result<ExitStatus, SshError> {
        let (mut reader, writer) = connection.channel().await?.split();
        writer.exec(true, format!("{}{START}", if self.sudo { AS_ROOT } else { "" })).await?;
        self.sent.0.store(true, Ordering::Relaxed);
        let send = async {
            let Some(input) = self.input else {
                return writer.data_bytes(one_line(&format!("{WATCH}\n(\n{}\n) 3<&-\n{UNWATCH}", self.script))).await;
            };
            writer.data_bytes(one_line(self.script)).await?;
            writer.data(input).await?;
            writer.eof().await
        };
        // A failed send is ignored: the script has stopped reading, and its exit status and stderr say why.
        let send = async {
            _ = send.await;
            std::future::pending().await
        };
        tokio::select! {
            status = output.receive(&mut reader) => status,
            never = send => never,
        }
    }
}

struct Output {
    stdout: Option<Stream>,
    stderr: Stream,
    kept: Vec<u8>,
    length: usize,
}

impl Output {
    async fn receive(&mut self, reader: &mut ChannelReadHalf) -> Result<ExitStatus, SshError> {
        let mut ended: Option<(ExitStatus, Instant)> = None;
        while ended.is_none_or(|(_, at)| at.elapsed() < DRAIN_TIMEOUT) {
            match timeout(FLUSH_INTERVAL, reader.wait()).await {
                Ok(Some(ChannelMsg::Data { data })) => {
                    self.kept.extend_from_slice(&data[..data.len().min(STDOUT_LIMIT - self.kept.len())]);
                    self.length = self.length.saturating_add(data.len());
                    self.stdout.iter_mut().for_each(|stream| stream.push(&data));
                }
                Ok(Some(ChannelMsg::ExtendedData { data, .. })) => self.stderr.push(&data),
                Ok(Some(ChannelMsg::ExitStatus { exit_status })) => {
                    ended = Some((ExitStatus::from_raw((exit_status.min(255) as i32) << 8), Instant::now()));
                }
                Ok(Some(ChannelMsg::ExitSignal { signal_name, .. })) => {
                    return Err(SshError::Unreachable(format!("the session was ended by the signal {signal_name:?}")));
                }
                Ok(Some(ChannelMsg::Failure)) => return Err(SshError::Refused("it runs no commands".to_owned())),
                Ok(Some(ChannelMsg::Close) | None) => break,
                Ok(Some(_)) => {}
                Err(_) if ended.is_some() => break,
                Err(_) => self.stdout.iter_mut().chain([&mut self.stderr]).for_each(Stream::flush),
            }
        }
        ended.map(|(status, _)| status).ok_or_else(|| SshError::Unreachable("the connection was lost".to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::path;

    #[test]
    fn a_path_has_one_spelling() {
        for (given, spelled) in [("~/a//b/", "a/b"), ("./a/./~", "a/~"), ("//etc/../x", "/etc/../x"), ("~", "")] {
            assert_eq!(path(&given.into()), Ok(spelled.into()));
        }
        assert!(path(&"a\nb".into()).is_err());
    }
}
