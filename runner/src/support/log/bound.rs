//! Keeps a log's start and its end within 8 MiB.

use std::collections::VecDeque;

use super::Line;

const START: usize = 6 << 20;
/// Leaves room for the line that says what was left out.
const END: usize = (2 << 20) - 1024;

#[derive(Default)]
pub(super) struct Bound {
    spent: usize,
    end: VecDeque<Line>,
    end_cost: usize,
    lines_left_out: usize,
    bytes_left_out: usize,
}

/// A line costs more than its text to keep, and a flood of empty ones must reach the bound too.
fn cost(line: &Line) -> usize {
    line.text.len() + line.resource.as_ref().map_or(0, String::len) + 128
}

impl Bound {
    /// The line, if it belongs to the start. Later lines wait, since only the last of them are kept.
    pub(super) fn admit(&mut self, line: Line) -> Option<Line> {
        self.spent = self.spent.saturating_add(cost(&line));
        if self.spent <= START {
            return Some(line);
        }
        self.end_cost += cost(&line);
        self.end.push_back(line);
        while self.end_cost > END
            && let Some(oldest) = self.end.pop_front()
        {
            self.end_cost -= cost(&oldest);
            self.lines_left_out += 1;
            self.bytes_left_out += oldest.text.len();
        }
        None
    }

    pub(super) fn take_end(&mut self) -> VecDeque<Line> {
        let Bound { mut end, lines_left_out: lines, bytes_left_out: bytes, .. } =
            std::mem::replace(self, Bound { spent: self.spent, ..Bound::default() });
        if lines > 0 {
            let text = format!("[{lines} lines ({bytes} bytes) left out: a unit's log is limited to 8 MiB]");
            end.push_front(Line { resource: None, text });
        }
        end
    }
}
