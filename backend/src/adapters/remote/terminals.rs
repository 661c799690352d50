//! The terminals on one connection between a server and a runner. They end with it, since nothing is sent again.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::{sync::mpsc::UnboundedSender, task::JoinSet};
use wirebay_runner::{Terminal, TerminalInput, TerminalOutput, TerminalPeer, TerminalSpec, random_text};

use super::protocol::{RunnerMessage, ServerMessage, encode};

/// The server's side: where each terminal's output goes.
#[derive(Clone, Default)]
pub(super) struct TerminalClients(Arc<Mutex<HashMap<String, UnboundedSender<TerminalOutput>>>>);

impl TerminalClients {
    pub(super) fn open(&self, runner: UnboundedSender<String>, spec: TerminalSpec) -> Terminal {
        let (id, (terminal, TerminalPeer { mut input, output })) = (random_text(16), Terminal::pair());
        self.0.lock().insert(id.clone(), output);
        let clients = self.clone();
        tokio::spawn(async move {
            let send = |message: ServerMessage| _ = runner.send(encode(&message));
            send(ServerMessage::OpenTerminal { id: id.clone(), spec: Box::new(spec) });
            while let Some(input) = input.recv().await {
                send(ServerMessage::Terminal { id: id.clone(), input });
            }
            clients.0.lock().remove(&id);
            send(ServerMessage::CloseTerminal { id });
        });
        terminal
    }

    pub(super) fn deliver(&self, id: &str, output: TerminalOutput) {
        if let Some(client) = self.0.lock().get(id) {
            _ = client.send(output);
        }
    }

    pub(super) fn fail_all(&self, cause: &str) {
        self.0.lock().drain().for_each(|(_, client)| _ = client.send(TerminalOutput::Failed(cause.to_owned())));
    }
}

/// The runner's side. Dropping it ends them all.
#[derive(Default)]
pub(super) struct RunningTerminals {
    inputs: HashMap<String, UnboundedSender<TerminalInput>>,
    outputs: JoinSet<()>,
}

impl RunningTerminals {
    pub(super) fn add(
        &mut self,
        id: String,
        Terminal { input, mut output }: Terminal,
        server: UnboundedSender<String>,
    ) {
        while self.outputs.try_join_next().is_some() {}
        self.inputs.insert(id.clone(), input);
        self.outputs.spawn(async move {
            while let Some(output) = output.recv().await {
                _ = server.send(encode(&RunnerMessage::Terminal { id: id.clone(), output }));
            }
        });
    }

    pub(super) fn deliver(&self, id: &str, input: TerminalInput) {
        if let Some(terminal) = self.inputs.get(id) {
            _ = terminal.send(input);
        }
    }

    pub(super) fn close(&mut self, id: &str) {
        self.inputs.remove(id);
    }
}
