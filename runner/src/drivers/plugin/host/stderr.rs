//! What is kept of a plugin's standard error, which must be read to its end lest the plugin hang.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const LONGEST_LINE: u64 = 16 * 1024;
const KEPT_LINES: usize = 5;

#[derive(Default)]
pub(super) struct Tail(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// A panic's first line, which its stack traces would push out.
    panic: Option<String>,
    lines: VecDeque<String>,
}

impl Tail {
    pub(super) async fn drain(&self, pipe: impl AsyncRead + Unpin) {
        let (mut pipe, mut line, mut was_cut) = (BufReader::new(pipe), Vec::new(), false);
        while let Ok(length @ 1..) = (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
            // No part of a longer line is kept: a secret that is cut in two could not be masked.
            let is_cut = length as u64 == LONGEST_LINE && !line.ends_with(b"\n");
            if !is_cut && !was_cut {
                self.keep(String::from_utf8_lossy(&line).trim());
            }
            was_cut = is_cut;
            line.clear();
        }
    }

    fn keep(&self, line: &str) {
        let is_log =
            line.starts_with("{\"@") || ["[TRACE]", "[DEBUG]", "[INFO]", "[WARN]"].iter().any(|it| line.contains(it));
        let mut kept = self.0.lock();
        if ["panic: ", "fatal error: "].iter().any(|it| line.starts_with(it)) {
            kept.panic.get_or_insert_with(|| line.to_owned());
        } else if !line.is_empty() && (!is_log || line.contains(r#""@level":"error""#)) {
            if kept.lines.len() == KEPT_LINES {
                kept.lines.pop_front();
            }
            kept.lines.push_back(line.to_owned());
        }
    }

    /// The message, followed by the panic or else the last lines.
    pub(super) fn after(&self, message: &str) -> String {
        let kept = self.0.lock();
        match &kept.panic {
            Some(panic) => format!("{message}: {panic}"),
            None if kept.lines.is_empty() => message.to_owned(),
            None => format!("{message}: {}", Vec::from(kept.lines.clone()).join("\n")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn said(text: String) -> String {
        let tail = Tail::default();
        tail.drain(text.as_bytes()).await;
        tail.after("it ended")
    }

    #[tokio::test]
    async fn a_panic_outlasts_its_stack_traces() {
        let text = format!("starting\npanic: nil map\n\n{}", "goroutine 1 [running]:\n".repeat(500));
        assert_eq!(said(text).await, "it ended: panic: nil map");
    }

    #[tokio::test]
    async fn logs_and_endless_lines_are_left_out() {
        let text = format!("{{\"@level\":\"debug\"}}\n2026/01/01 [DEBUG] hello\n{}\nno such file", "x".repeat(40_000));
        assert_eq!(said(text).await, "it ended: no such file");
    }
}
