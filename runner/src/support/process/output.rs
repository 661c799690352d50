//! Reads a child's output into the log.

use std::{os::fd::AsFd, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::{Instant, timeout_at},
};

use crate::support::log::Stream;

pub(crate) const STDOUT_LIMIT: usize = 4 << 20;

/// How long an unfinished line is buffered before it is logged.
const FLUSH_INTERVAL: Duration = Duration::from_millis(500);
const READ_SIZE: usize = 32 << 10;
const MAX_PIPE_CAPACITY: usize = 1 << 20;

pub(super) struct Pipe<R> {
    /// `None` after the end of the file.
    reader: Option<R>,
    stream: Option<Stream>,
    limit: usize,
    output: Output,
}

#[derive(Default)]
pub(super) struct Output {
    pub(super) kept: Vec<u8>,
    pub(super) length: usize,
    pub(super) last_lines: Vec<String>,
}

impl<R: AsyncRead + AsFd + Send + Unpin + 'static> Pipe<R> {
    /// Logs to `stream`, and keeps the first `limit` bytes.
    pub(super) fn new(reader: R, stream: Option<Stream>, limit: usize) -> Pipe<R> {
        Pipe { reader: Some(reader), stream, limit, output: Output::default() }
    }

    /// Reads to the end. Dropping the future loses nothing.
    pub(super) async fn pump(&mut self) {
        let (mut buffer, mut deadline) = (Vec::with_capacity(READ_SIZE), None);
        while let Some(reader) = &mut self.reader {
            buffer.clear();
            let read = match deadline {
                Some(deadline) => timeout_at(deadline, reader.read_buf(&mut buffer)).await.ok(),
                None => Some(reader.read_buf(&mut buffer).await),
            };
            match read {
                Some(Ok(1..)) => {
                    self.append(&buffer);
                    // A line feed restarts the wait, so that a steady flow is not cut in the middle of its lines.
                    let waiting = deadline.filter(|_| !buffer.contains(&b'\n'));
                    let holding = self.stream.as_ref().is_some_and(Stream::has_buffered);
                    deadline = holding.then(|| waiting.unwrap_or_else(|| Instant::now() + FLUSH_INTERVAL));
                    // Masking a flood of output takes time, and other tasks share this thread.
                    tokio::task::yield_now().await;
                }
                Some(_) => self.reader = None,
                None => {
                    self.stream.iter_mut().for_each(Stream::flush);
                    deadline = None;
                }
            }
        }
    }

    /// Reads what is in the pipe now, without waiting for a process that still holds it open.
    pub(super) fn close(mut self) -> Output {
        if let Some(mut reader) = self.reader.take() {
            let mut buffer = vec![0; MAX_PIPE_CAPACITY];
            let length = rustix::io::read(&reader, &mut buffer[..]).unwrap_or(0);
            self.append(&buffer[..length]);
            // A closed pipe would kill a server that was started on purpose, at its next write.
            tokio::spawn(async move { tokio::io::copy(&mut reader, &mut tokio::io::sink()).await });
        }
        Output { last_lines: self.stream.map(Stream::finish).unwrap_or_default(), ..self.output }
    }

    fn append(&mut self, bytes: &[u8]) {
        let room = self.limit - self.output.kept.len();
        self.output.kept.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.output.length = self.output.length.saturating_add(bytes.len());
        self.stream.iter_mut().for_each(|stream| stream.push(bytes));
    }
}
