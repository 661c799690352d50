//! A terminal's input and output as its program sees them, with the flow control taken care of.

use std::sync::Arc;

use tokio::sync::{
    mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    watch,
};

use crate::{Consumed, SendWindow, Terminal, TerminalInput, TerminalOutput, TerminalPeer, WindowSize};

pub(in crate::drivers) struct Streams {
    pub(in crate::drivers) input: Input,
    pub(in crate::drivers) output: Output,
}

pub(in crate::drivers) enum InputEvent {
    Bytes(Vec<u8>),
    Eof,
    Resize(WindowSize),
}

pub(in crate::drivers) struct Input {
    queue: UnboundedReceiver<InputEvent>,
    size: watch::Receiver<Option<WindowSize>>,
    client: UnboundedSender<TerminalOutput>,
    consumed: Consumed,
}

pub(in crate::drivers) struct Output {
    window: Arc<SendWindow>,
    client: UnboundedSender<TerminalOutput>,
}

/// The future takes the client's messages however slow the program is, and ends when the client has gone.
pub(super) fn connect(TerminalPeer { mut input, output }: TerminalPeer) -> (Streams, impl Future<Output = ()>) {
    let ((events, queue), (resized, size)) = (unbounded_channel(), watch::channel(None));
    let window = Arc::new(SendWindow::default());
    let streams = Streams {
        input: Input { queue, size, client: output.clone(), consumed: Consumed::default() },
        output: Output { window: window.clone(), client: output },
    };
    let listen = async move {
        while let Some(message) = input.recv().await {
            match message {
                TerminalInput::Stdin(bytes) => _ = events.send(InputEvent::Bytes(bytes)),
                TerminalInput::Eof => _ = events.send(InputEvent::Eof),
                TerminalInput::Resize(size) => _ = resized.send(Some(size)),
                TerminalInput::Ack(bytes) => window.acknowledge(bytes),
            }
        }
    };
    (streams, listen)
}

impl Input {
    /// Bytes count as consumed once they are taken, so take the next only when the last have been written.
    pub(in crate::drivers) async fn next(&mut self) -> Option<InputEvent> {
        let event = tokio::select! {
            biased;
            Ok(()) = self.size.changed() => self.size.borrow_and_update().map(InputEvent::Resize),
            event = self.queue.recv() => event,
        };
        if let Some(InputEvent::Bytes(bytes)) = &event
            && let Some(due) = self.consumed.add(bytes.len())
        {
            _ = self.client.send(TerminalOutput::Ack(due));
        }
        event
    }
}

impl Output {
    pub(in crate::drivers) fn opened(&self) {
        _ = self.client.send(TerminalOutput::Opened);
    }

    /// `stream` is [`TerminalOutput::Stdout`] or [`TerminalOutput::Stderr`]. Waits while the client is a window behind.
    pub(in crate::drivers) async fn write(&self, stream: fn(Vec<u8>) -> TerminalOutput, bytes: &[u8]) {
        for chunk in bytes.chunks(Terminal::CHUNK) {
            self.window.reserve(chunk.len()).await;
            _ = self.client.send(stream(chunk.to_vec()));
        }
    }
}
