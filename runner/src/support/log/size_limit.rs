//! Limits a log to 8 MiB by keeping its head and its tail.

use std::collections::VecDeque;

use super::Line;

const HEAD_BYTES: usize = 6 << 20;
/// Leaves room for the line that says how much was left out.
const TAIL_BYTES: usize = (2 << 20) - 1024;

#[derive(Default)]
pub(super) struct SizeLimit {
    spent: usize,
    tail: VecDeque<Line>,
    tail_cost: usize,
    lines_left_out: usize,
    bytes_left_out: usize,
}

/// Includes a fixed overhead, so that a flood of empty lines reaches the limit too.
fn cost(line: &Line) -> usize {
    line.text.len() + line.resource.as_ref().map_or(0, String::len) + 128
}

impl SizeLimit {
    /// Returns the line if it belongs to the head. Later lines are buffered, since only the last of them are kept.
    pub(super) fn admit(&mut self, line: Line) -> Option<Line> {
        self.spent = self.spent.saturating_add(cost(&line));
        if self.spent <= HEAD_BYTES {
            return Some(line);
        }
        self.tail_cost += cost(&line);
        self.tail.push_back(line);
        while self.tail_cost > TAIL_BYTES
            && let Some(oldest) = self.tail.pop_front()
        {
            self.tail_cost -= cost(&oldest);
            self.lines_left_out += 1;
            self.bytes_left_out += oldest.text.len();
        }
        None
    }

    pub(super) fn take_tail(&mut self) -> VecDeque<Line> {
        let SizeLimit { mut tail, lines_left_out: lines, bytes_left_out: bytes, .. } =
            std::mem::replace(self, SizeLimit { spent: self.spent, ..SizeLimit::default() });
        if lines > 0 {
            let text = format!("[{lines} lines ({bytes} bytes) left out: a unit's log is limited to 8 MiB]");
            tail.push_front(Line { resource: None, text });
        }
        tail
    }
}
