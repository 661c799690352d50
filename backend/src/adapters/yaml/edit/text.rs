//! Line and column look-ups in a text. Every position is a byte offset.

const BREAKS: [char; 2] = ['\n', '\r'];

#[derive(Clone, Copy)]
pub(super) struct Text<'a>(pub(super) &'a str);

impl<'a> Text<'a> {
    pub(super) fn from(self, at: usize) -> &'a str {
        self.0.get(at..).unwrap_or_default()
    }

    pub(super) fn between(self, start: usize, end: usize) -> &'a str {
        self.0.get(start..end).unwrap_or_default()
    }

    pub(super) fn line_start(self, at: usize) -> usize {
        self.between(0, at).rfind(BREAKS).map_or(0, |last| last + 1)
    }

    /// Before the line's break.
    pub(super) fn line_end(self, at: usize) -> usize {
        self.from(at).find(BREAKS).map_or(self.0.len(), |length| at + length)
    }

    pub(super) fn next_line(self, at: usize) -> usize {
        let end = self.line_end(at);
        self.0.len().min(end + if self.from(end).starts_with("\r\n") { 2 } else { 1 })
    }

    pub(super) fn rest_of_line(self, at: usize) -> &'a str {
        self.between(at, self.line_end(at))
    }

    /// The start of the line above.
    pub(super) fn line_above(self, at: usize) -> Option<usize> {
        let above = self.between(0, self.line_start(at));
        Some(self.line_start(above.strip_suffix("\r\n").or(above.strip_suffix(BREAKS))?.len()))
    }

    pub(super) fn blank_line_above(self, at: usize) -> Option<usize> {
        self.line_above(at).filter(|start| self.rest_of_line(*start).trim_ascii().is_empty())
    }

    pub(super) fn column(self, at: usize) -> usize {
        self.between(self.line_start(at), at).chars().count()
    }

    pub(super) fn starts_line(self, at: usize) -> bool {
        let before = self.between(0, at).trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with(BREAKS)
    }

    /// Whether at most a comment follows on the line.
    pub(super) fn ends_line(self, at: usize) -> bool {
        self.from(self.skip_spaces(at)).chars().next().is_none_or(|next| next == '#' || BREAKS.contains(&next))
    }

    pub(super) fn skip_spaces(self, at: usize) -> usize {
        self.0.len() - self.from(at).trim_start_matches([' ', '\t']).len()
    }

    /// Past blanks, line breaks and comments.
    pub(super) fn skip_trivia(self, mut at: usize) -> usize {
        while at < self.0.len() && self.ends_line(at) {
            at = self.next_line(at);
        }
        self.skip_spaces(at)
    }

    pub(super) fn line_break(self) -> &'static str {
        match self.from(self.line_end(0)).as_bytes() {
            [b'\r', b'\n', ..] => "\r\n",
            [b'\r', ..] => "\r",
            _ => "\n",
        }
    }
}
