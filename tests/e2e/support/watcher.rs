//! A real WebSocket that folds frames into a state, as a canvas does.

use std::{net::TcpStream, time::Instant};

use serde_json::Value;
use tokio_tungstenite::tungstenite::{self, HandshakeError, Message, WebSocket, client::IntoClientRequest};

use super::{DEADLINE, Server};

/// Reads only when it is asked to, and checks every frame's `seq`. Dropping it cuts the socket.
pub(crate) struct Watcher {
    socket: WebSocket<TcpStream>,
    /// A ProjectState, with its instances and its current operation kept up to date.
    pub(crate) state: Value,
    pub(crate) frames: Vec<Value>,
}

impl Watcher {
    /// Connects and reads the snapshot, or gives the status that the handshake was refused with.
    pub(crate) fn connect(server: &Server, project: &str, headers: &[(&'static str, &str)]) -> Result<Watcher, u16> {
        let url = format!("ws://{}/api/v1/projects/{project}/watch", server.address());
        let mut request = url.into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let stream = TcpStream::connect(server.address()).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let socket = match tungstenite::client(request, stream) {
            Ok((socket, _)) => socket,
            Err(HandshakeError::Failure(tungstenite::Error::Http(response))) => return Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        };
        let mut watcher = Watcher { socket, state: Value::Null, frames: Vec::new() };
        watcher.until("the snapshot", |watcher| !watcher.frames.is_empty());
        assert_eq!(watcher.frames[0]["type"], "snapshot");
        Ok(watcher)
    }

    /// Reads frames until `holds`.
    #[track_caller]
    pub(crate) fn until(&mut self, what: &str, holds: impl Fn(&Watcher) -> bool) {
        let start = Instant::now();
        while !holds(self) {
            assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}: {}", self.state);
            assert!(self.read().is_none(), "the socket closed before {what}");
        }
    }

    /// Reads frames until the server closes the socket, and returns the reason that it gave.
    #[track_caller]
    pub(crate) fn until_closed(&mut self) -> String {
        let start = Instant::now();
        loop {
            assert!(start.elapsed() < DEADLINE, "the socket never closed");
            if let Some(reason) = self.read() {
                return reason;
            }
        }
    }

    /// Reads frames until the operation's end is told, and returns the operation.
    #[track_caller]
    pub(crate) fn until_ended(&mut self, id: &str) -> Value {
        let ended = |watcher: &Watcher| {
            let mut operations = watcher.events("operation").map(|event| &event["operation"]);
            operations
                .find(|operation| {
                    operation["id"] == id && operation["status"] != "running" && operation["status"] != "queued"
                })
                .cloned()
        };
        self.until("the operation's end", |watcher| ended(watcher).is_some());
        ended(self).unwrap()
    }

    pub(crate) fn events<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        let events = self.frames.iter().flat_map(|frame| frame["events"].as_array().into_iter().flatten());
        events.filter(move |event| event["kind"] == kind)
    }

    /// Each status that an instance has had, from the first snapshot on.
    pub(crate) fn statuses_of(&self, key: &str) -> Vec<&str> {
        let told = self.events("instance").map(|event| &event["state"]).filter(|state| state["key"] == key);
        let states = [&self.frames[0]["state"]["instances"][key]].into_iter().chain(told);
        let mut statuses: Vec<_> = states.filter_map(|state| state["status"].as_str()).collect();
        statuses.dedup();
        statuses
    }

    /// Takes one message. If it is the close, returns its reason.
    fn read(&mut self) -> Option<String> {
        match self.socket.read().unwrap() {
            Message::Text(text) => self.fold(serde_json::from_str(&text).unwrap()),
            Message::Close(frame) => return Some(frame.map(|frame| frame.reason.to_string()).unwrap_or_default()),
            _ => {}
        }
        None
    }

    fn fold(&mut self, frame: Value) {
        if frame["type"] == "snapshot" {
            self.state = frame["state"].clone();
        } else {
            let last = self.frames.last().and_then(|last| last["seq"].as_u64());
            assert_eq!(frame["seq"].as_u64(), last.map(|seq| seq + 1), "seq must rise by one");
        }
        for event in frame["events"].as_array().into_iter().flatten() {
            let instances = self.state["instances"].as_object_mut().unwrap();
            match event["kind"].as_str().unwrap() {
                "instance" => {
                    _ = instances.insert(event["state"]["key"].as_str().unwrap().into(), event["state"].clone())
                }
                "removed" => _ = instances.remove(event["key"].as_str().unwrap()),
                "operation" if event["operation"]["status"] == "running" => {
                    self.state["currentOperation"] = event["operation"].clone();
                }
                "operation" => self.state["currentOperation"] = Value::Null,
                "blueprint" => self.state["problems"] = event["problems"].clone(),
                _ => {}
            }
        }
        self.frames.push(frame);
    }
}
