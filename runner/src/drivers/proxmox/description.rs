//! Wirebay's lines in a guest's notes, which the API calls its `description`. All other text there is left alone.

const MARK: &str = "Managed by Wirebay: ";
const APPLIED: &str = "Applied by Wirebay: ";

/// The line that holds a guest's ownership mark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct MarkLine {
    pub mark: String,
    pub vmid: u64,
    pub machine: String,
}

impl MarkLine {
    /// Ignores a line with another vmid, which a clone inherited from its source.
    pub(super) fn of(notes: &str, vmid: u64) -> Option<MarkLine> {
        let parse = |line: &str| {
            let (rest, machine) = line.trim().strip_prefix(MARK)?.rsplit_once(" machine=")?;
            let (mark, vmid) = rest.rsplit_once(" vmid=")?;
            Some(MarkLine { mark: mark.to_owned(), vmid: vmid.parse().ok()?, machine: machine.to_owned() })
        };
        notes.lines().filter_map(parse).find(|mark_line| mark_line.vmid == vmid)
    }

    /// The notes, with this line in place of any other mark line.
    pub(super) fn write_into(&self, notes: &str) -> String {
        let line = format!("{MARK}{} vmid={} machine={}", self.mark, self.vmid, self.machine);
        with_line(notes, |line| line.starts_with(MARK), Some(&line))
    }
}

/// What a clone keeps of its template's notes.
pub(super) fn inherited(notes: &str) -> String {
    with_line(notes, |line| line.starts_with(MARK) || line.starts_with(APPLIED), None)
}

/// The notes with `text` as the line of `mark`. Both come from another unit, so line breaks in them are removed.
pub(super) fn with_applied(notes: &str, mark: &str, text: Option<&str>) -> String {
    let ending = format!(" ({mark})");
    let line = text.map(|text| format!("{APPLIED}{text}{ending}").replace(char::is_control, " "));
    with_line(notes, |line| line.starts_with(APPLIED) && line.ends_with(&ending), line.as_deref())
}

/// Puts `new` where the first old line was, or else in a paragraph of its own, since notes are shown as Markdown.
fn with_line(notes: &str, is_old: impl Fn(&str) -> bool, mut new: Option<&str>) -> String {
    let mut lines = Vec::new();
    for line in notes.trim_end().split('\n') {
        if !is_old(line.trim()) {
            lines.push(line);
        } else if let Some(new) = new.take() {
            lines.push(new);
        } else {
            lines.pop_if(|above| above.trim().is_empty());
        }
    }
    let kept = lines.join("\n");
    match new {
        Some(new) if kept.is_empty() => new.to_owned(),
        Some(new) => format!("{kept}\n\n{new}"),
        None => kept,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_lines_come_and_go_and_the_text_around_them_stays() {
        let mark_line = |mark: &str| MarkLine { mark: mark.to_owned(), vmid: 100, machine: "ab".to_owned() };
        let own = "# Küche\r\n  100% mine";
        let notes =
            with_applied(&mark_line("a b").write_into(&format!("{own}\n")), "m", Some("site.yml")) + "\nbelow\n";
        assert_eq!(MarkLine::of(&notes, 100), Some(mark_line("a b")));
        assert_eq!(MarkLine::of(&notes, 101), None);
        assert_eq!(mark_line("c").write_into(&notes), notes.replace("a b", "c").trim_end());
        let reworded = with_applied(&notes, "m", Some("x\ny"));
        assert_eq!(reworded, notes.replace("site.yml", "x y").trim_end());
        assert_eq!(inherited(&notes), format!("{own}\nbelow"));
    }
}
