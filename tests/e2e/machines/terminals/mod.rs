//! Terminals, against a real sshd.

mod actions;
mod command;
mod runners;
mod socket;

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, HandshakeError, Message, WebSocket, client::IntoClientRequest};

use super::sshd::Sshd;
use crate::support::{DEADLINE, Process, Server, Workspace, wait_for, wait_until};

const WINDOW: usize = 512 << 10;

/// A project `p`, where `web` stands for the sshd, and `app` takes it.
struct Site {
    here: Workspace,
    sshd: Sshd,
}

impl Site {
    /// `extra` goes into both instances, as in `runner: edge`.
    fn undeployed(here: Workspace, extra: &str) -> Site {
        let site = Site { here, sshd: Sshd::start() };
        site.here.write("library/test/module.yaml", include_str!("module.yaml"));
        site.declare(extra, &[]);
        site.set_secret("web privateKey", &site.sshd.private_key());
        site
    }

    fn new() -> Site {
        let site = Site::undeployed(Workspace::empty(), "");
        site.update();
        site
    }

    fn declare(&self, extra: &str, more: &[&str]) {
        let web =
            format!("web: {{type: ssh.server, args: {{address: 127.0.0.1, name: web, {}}}, {extra}}}", self.login());
        let app = format!("app: {{type: test.app, inputs: {{server: web.server}}, {extra}}}");
        self.here.blueprint("p", &[&[web.as_str(), app.as_str()][..], more].concat());
    }

    fn login(&self) -> String {
        format!("port: {}, user: {}", self.sshd.port, self.sshd.user)
    }

    fn set_secret(&self, key_and_name: &str, value: &str) {
        self.here.run_with_input(&format!("secret set p {key_and_name}"), value).ok();
    }

    fn update(&self) {
        self.here.run("update p --yes").ok();
    }

    /// `target` is a key, with any flags.
    fn ssh(&self, target: &str, words: &[&str]) -> Command {
        let mut command = self.here.command(&format!("ssh p {target}"));
        command.arg("--").args(words);
        command
    }

    /// A command that ignores a hangup, with a child. Returns their folders in `/proc`, once they run.
    fn until_lingering(&self) -> Vec<String> {
        let ids =
            wait_for("the command", || fs::read_to_string(self.sshd.path("ids")).ok().filter(|it| it.ends_with('\n')));
        fs::remove_file(self.sshd.path("ids")).unwrap();
        let folders: Vec<_> = ids.split_whitespace().map(|id| format!("/proc/{id}")).collect();
        assert!(folders.iter().all(|folder| is_running(folder)));
        folders
    }
}

/// See [`Site::until_lingering`].
const LINGER: &str = "trap '' HUP; sleep 600 & echo $$ $! > ids; wait";

/// A zombie has no folder to work in.
fn is_running(folder: &str) -> bool {
    Path::new(folder).join("cwd").read_link().is_ok()
}

#[track_caller]
fn until_gone(folders: &[String]) {
    wait_until("the processes to end", || !folders.iter().any(|folder| is_running(folder)));
}

/// Several windows of every byte go in, and come out on both streams.
#[track_caller]
fn assert_carries_any_bytes(site: &Site) {
    let sent: Vec<u8> = (0..2 * WINDOW as u32 + 7).map(|at| (at.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
    let mut command = site.ssh("app", &["tee copy; head -c 300 copy >&2; exit 7"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), sent.clone());
    thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.stdout == sent && output.stderr == sent[..300]);
}

/// Waits until a growing number has stood still for a while, and returns it.
fn settled(mut read: impl FnMut() -> usize) -> usize {
    let mut last = 0;
    wait_for("the sender to stall", || {
        thread::sleep(Duration::from_millis(300));
        let now = read();
        (now > 0 && std::mem::replace(&mut last, now) == now).then_some(now)
    })
}

/// While nobody reads, the command stalls and `meanwhile` runs. Then nothing is lost.
#[track_caller]
fn assert_slows_the_sender(site: &Site, meanwhile: impl FnOnce()) {
    const TOTAL: usize = 6 << 20;
    let mut command = site.ssh("web", &[&format!("head -c {TOTAL} /dev/zero | tee written")]);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let written = settled(|| fs::metadata(site.sshd.path("written")).map_or(0, |it| it.len() as usize));
    // A window, SSH's own 2 MiB, as much again that has been taken from it in one piece, and the pipes.
    assert!(written < 5 << 20, "{written} bytes were sent to a reader that took none");
    meanwhile();
    let mut output = Vec::new();
    child.stdout.take().unwrap().read_to_end(&mut output).unwrap();
    assert_eq!((output.len(), child.wait().unwrap().code()), (TOTAL, Some(0)));
}

/// Gives the pseudo-terminal of a process that runs on one another size.
fn resize(process: &Process, rows: u16, cols: u16) {
    let id = process.id().as_raw_nonzero();
    let child = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
    let tty = fs::File::open(format!("/proc/{}/fd/0", child.trim())).unwrap();
    let size = rustix::termios::Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(tty, size).unwrap();
}

/// A client of the route, which acknowledges nothing by itself.
struct Client {
    socket: WebSocket<TcpStream>,
    /// Both streams.
    output: Vec<u8>,
}

impl Client {
    /// Fails with the status that the handshake was refused with.
    fn connect(server: &Server, key: &str, headers: &[(&'static str, &str)]) -> Result<Client, u16> {
        let url = format!("ws://{}/api/v1/projects/p/instances/{key}/terminal", server.address());
        let mut request = url.into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let stream = TcpStream::connect(server.address()).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        match tungstenite::client(request, stream) {
            Ok((socket, _)) => Ok(Client { socket, output: Vec::new() }),
            Err(HandshakeError::Failure(tungstenite::Error::Http(response))) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    /// As the owner.
    fn request(server: &Server, key: &str, request: Value) -> Client {
        let mut client =
            Client::connect(server, key, &[("authorization", &format!("Bearer {}", server.token))]).unwrap();
        client.send(request);
        client
    }

    fn send(&mut self, message: Value) {
        self.socket.send(Message::text(message.to_string())).unwrap();
    }

    fn type_in(&mut self, keys: &str) {
        self.socket.send(Message::binary(keys.as_bytes().to_vec())).unwrap();
    }

    /// Takes one message. Returns it if it is an event other than `opened` and `ack`, or the close.
    fn read(&mut self) -> Option<Value> {
        match self.socket.read().unwrap() {
            Message::Binary(bytes) => self.output.extend_from_slice(&bytes[1..]),
            Message::Text(text) => {
                let event: Value = serde_json::from_str(&text).unwrap();
                return (event["type"] != "opened" && event["type"] != "ack").then_some(event);
            }
            Message::Close(frame) => return Some(json!({"closed": frame.map(|it| u16::from(it.code))})),
            _ => {}
        }
        None
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }

    #[track_caller]
    fn until_printed(&mut self, text: &str) {
        while !self.text().contains(text) {
            assert_eq!(self.read(), None, "{text:?} is not in {:?}", self.text());
        }
    }

    fn end(&mut self) -> Value {
        std::iter::repeat_with(|| self.read()).flatten().next().unwrap()
    }

    #[track_caller]
    fn failure(&mut self, code: &str) -> String {
        let end = self.end();
        assert_eq!((&end["type"], &end["code"]), (&json!("failed"), &json!(code)), "{end}");
        end["detail"].as_str().unwrap().to_owned()
    }
}

fn pty(rows: u16, cols: u16) -> Value {
    json!({"term": "xterm", "size": {"rows": rows, "cols": cols}})
}
