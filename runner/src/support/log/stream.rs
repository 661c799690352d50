//! Turns a stream of bytes into masked lines.

use std::collections::VecDeque;

use super::{
    Log,
    forms::SHORTEST,
    matcher::{Open, masked},
    without_codes,
};

/// A longer line is cut into several.
const LONGEST_LINE: usize = 16 << 10;
/// Endless white space after the start of a secret must not pile up.
const MOST_HELD: usize = 1 << 20;
const LAST_LINES: usize = 10;

/// Holds a line back while it is unfinished, or ends in what may be the start of a secret.
pub(crate) struct Stream {
    log: Log,
    held: Vec<u8>,
    /// For each byte held, whether it belongs to a secret.
    hidden: Vec<bool>,
    open: Open,
    /// The last line was ended by something else than a line feed, so one that follows is no empty line.
    cut: bool,
    last: VecDeque<String>,
}

fn ends_line(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

impl Stream {
    pub(super) fn new(log: Log) -> Stream {
        Stream { log, held: Vec::new(), hidden: Vec::new(), open: Open::default(), cut: false, last: VecDeque::new() }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.held.extend_from_slice(bytes);
        self.hidden.resize(self.held.len(), false);
        self.open = self.log.matcher().scan(&self.open.earlier, &self.held, &mut self.hidden);
        let settled = self.settled();
        let lines = self.line_start(settled);
        self.release(if settled - lines >= LONGEST_LINE { self.character_start(settled) } else { lines });
        if self.held.len() > MOST_HELD {
            self.hide_open(self.held.len());
            self.release(self.held.len());
        }
    }

    pub(crate) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Gives up waiting for more. What may be the start of a secret is masked in a whole line, and kept back otherwise.
    pub(crate) fn flush(&mut self) {
        let (lines, settled) = (self.line_start(self.held.len()), self.settled());
        self.hide_open(lines);
        let end = if settled == self.held.len() {
            self.character_start(settled)
        } else {
            self.held[..settled].iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1)
        };
        self.release(end.max(lines));
    }

    /// Logs the rest, and gives the last lines that were not blank, with no terminal codes.
    pub(crate) fn finish(mut self) -> Vec<String> {
        self.release(self.held.len());
        self.last.into()
    }

    /// How many of the bytes held can no longer turn out to be part of a secret.
    fn settled(&self) -> usize {
        self.open.places.first().copied().unwrap_or(self.held.len())
    }

    fn line_start(&self, place: usize) -> usize {
        self.held[..place].iter().rposition(ends_line).map_or(0, |end| end + 1)
    }

    /// `place`, or the start of the character that it would split.
    fn character_start(&self, place: usize) -> usize {
        let unfinished = |start: &usize| {
            std::str::from_utf8(&self.held[*start..place])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        (place.saturating_sub(3)..place).find(unfinished).unwrap_or(place)
    }

    fn hide_open(&mut self, end: usize) {
        let settled = self.settled();
        if settled < end && self.open.earlier.len() + self.open.places.len() >= SHORTEST {
            self.hidden[settled..end].fill(true);
        }
    }

    /// Logs the first `end` bytes held.
    fn release(&mut self, end: usize) {
        let mut start = 0;
        while start < end {
            let limit = if end - start > LONGEST_LINE { self.character_start(start + LONGEST_LINE) } else { end };
            let stop = self.held[start..limit].iter().position(ends_line).map_or(limit, |length| start + length);
            let ending = (stop < limit).then(|| self.held[stop]);
            if stop > start || (ending == Some(b'\n') && !self.cut) {
                self.write(masked(&self.held[start..stop], &self.hidden[start..stop]));
            }
            self.cut = ending != Some(b'\n');
            start = stop + usize::from(ending.is_some());
        }
        let released = self.open.places.partition_point(|place| *place < end);
        self.open.earlier.extend(self.open.places.drain(..released).map(|place| self.held[place]));
        self.open.places.iter_mut().for_each(|place| *place -= end);
        self.held.drain(..end);
        self.hidden.drain(..end);
    }

    fn write(&mut self, text: String) {
        let plain = without_codes(&text);
        if !plain.trim().is_empty() {
            if self.last.len() == LAST_LINES {
                self.last.pop_front();
            }
            self.last.push_back(plain[..plain.floor_char_boundary(400)].to_owned());
        }
        self.log.write_masked(text);
    }
}
