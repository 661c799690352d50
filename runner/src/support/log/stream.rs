//! Turns a stream of bytes into masked lines.

use std::collections::VecDeque;

use super::{
    Log,
    encodings::MIN_SECRET_LEN,
    matcher::{PartialMatch, masked},
    strip_ansi,
};

/// A longer line is cut into several.
const MAX_LINE_LEN: usize = 16 << 10;
/// Limits what is buffered when endless white space follows the start of a secret.
const MAX_BUFFERED_BYTES: usize = 1 << 20;
const LAST_LINES: usize = 10;

/// Buffers a line while it is unfinished, or ends in what may be the start of a secret.
pub(crate) struct Stream {
    log: Log,
    buffer: Vec<u8>,
    /// For each byte of `buffer`, whether it belongs to a secret.
    hidden: Vec<bool>,
    partial: PartialMatch,
    /// The last line did not end in a line feed, so one that follows does not make an empty line.
    cut: bool,
    last: VecDeque<String>,
}

fn ends_line(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

impl Stream {
    pub(super) fn new(log: Log) -> Stream {
        Stream {
            log,
            buffer: Vec::new(),
            hidden: Vec::new(),
            partial: PartialMatch::default(),
            cut: false,
            last: VecDeque::new(),
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        self.hidden.resize(self.buffer.len(), false);
        self.partial = self.log.matcher().scan(&self.partial.earlier, &self.buffer, &mut self.hidden);
        let safe_len = self.safe_len();
        let lines = self.line_start(safe_len);
        self.emit(if safe_len - lines >= MAX_LINE_LEN { self.character_start(safe_len) } else { lines });
        if self.buffer.len() > MAX_BUFFERED_BYTES {
            self.hide_partial_match(self.buffer.len());
            self.emit(self.buffer.len());
        }
    }

    pub(crate) fn has_buffered(&self) -> bool {
        !self.buffer.is_empty()
    }

    /// Logs what is buffered. A partial match is masked if its line is complete, and stays in the buffer otherwise.
    pub(crate) fn flush(&mut self) {
        let (lines, safe_len) = (self.line_start(self.buffer.len()), self.safe_len());
        self.hide_partial_match(lines);
        let end = if safe_len == self.buffer.len() {
            self.character_start(safe_len)
        } else {
            self.buffer[..safe_len].iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1)
        };
        self.emit(end.max(lines));
    }

    /// Logs the rest, and returns the last lines that were not blank, without ANSI codes.
    pub(crate) fn finish(mut self) -> Vec<String> {
        self.emit(self.buffer.len());
        self.last.into()
    }

    /// How many buffered bytes can no longer turn out to be part of a secret.
    fn safe_len(&self) -> usize {
        self.partial.offsets.first().copied().unwrap_or(self.buffer.len())
    }

    fn line_start(&self, offset: usize) -> usize {
        self.buffer[..offset].iter().rposition(ends_line).map_or(0, |end| end + 1)
    }

    /// `offset`, or the start of the character that it would split.
    fn character_start(&self, offset: usize) -> usize {
        let unfinished = |start: &usize| {
            std::str::from_utf8(&self.buffer[*start..offset])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        (offset.saturating_sub(3)..offset).find(unfinished).unwrap_or(offset)
    }

    fn hide_partial_match(&mut self, end: usize) {
        let safe_len = self.safe_len();
        if safe_len < end && self.partial.earlier.len() + self.partial.offsets.len() >= MIN_SECRET_LEN {
            self.hidden[safe_len..end].fill(true);
        }
    }

    /// Logs the first `end` bytes of the buffer.
    fn emit(&mut self, end: usize) {
        let mut start = 0;
        while start < end {
            let limit = if end - start > MAX_LINE_LEN { self.character_start(start + MAX_LINE_LEN) } else { end };
            let stop = self.buffer[start..limit].iter().position(ends_line).map_or(limit, |length| start + length);
            let ending = (stop < limit).then(|| self.buffer[stop]);
            if stop > start || (ending == Some(b'\n') && !self.cut) {
                self.write(masked(&self.buffer[start..stop], &self.hidden[start..stop]));
            }
            self.cut = ending != Some(b'\n');
            start = stop + usize::from(ending.is_some());
        }
        let released = self.partial.offsets.partition_point(|offset| *offset < end);
        self.partial.earlier.extend(self.partial.offsets.drain(..released).map(|offset| self.buffer[offset]));
        self.partial.offsets.iter_mut().for_each(|offset| *offset -= end);
        self.buffer.drain(..end);
        self.hidden.drain(..end);
    }

    fn write(&mut self, text: String) {
        let plain = strip_ansi(&text);
        if !plain.trim().is_empty() {
            if self.last.len() == LAST_LINES {
                self.last.pop_front();
            }
            self.last.push_back(plain[..plain.floor_char_boundary(400)].to_owned());
        }
        self.log.write_masked(text);
    }
}
