//! Our lines in a guest's notes. All other text there is someone else's.

const MARK: &str = "Managed by Wirebay: ";
const APPLIED: &str = "Applied by Wirebay: ";

/// The line that says whose a guest is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub mark: String,
    pub vmid: u64,
    pub machine: String,
}

impl Stamp {
    /// One that names another vmid was inherited by a clone, and says nothing.
    pub(super) fn of(notes: &str, vmid: u64) -> Option<Stamp> {
        let parse = |line: &str| {
            let (rest, machine) = line.trim().strip_prefix(MARK)?.rsplit_once(" machine=")?;
            let (mark, vmid) = rest.rsplit_once(" vmid=")?;
            Some(Stamp { mark: mark.to_owned(), vmid: vmid.parse().ok()?, machine: machine.to_owned() })
        };
        notes.lines().filter_map(parse).find(|stamp| stamp.vmid == vmid)
    }

    /// The notes, with this in place of any other.
    pub(super) fn onto(&self, notes: &str) -> String {
        let line = format!("{MARK}{} vmid={} machine={}", self.mark, self.vmid, self.machine);
        with_line(notes, |line| line.starts_with(MARK), Some(&line))
    }
}

/// What a clone keeps of its template's notes.
pub(super) fn inherited(notes: &str) -> String {
    with_line(notes, |line| line.starts_with(MARK) || line.starts_with(APPLIED), None)
}

/// The notes with `text` as the line of `mark`. Both come from another unit, which must not get a second line in.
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
        let stamp = |mark: &str| Stamp { mark: mark.to_owned(), vmid: 100, machine: "ab".to_owned() };
        let own = "# Küche\r\n  100% mine";
        let notes = with_applied(&stamp("a b").onto(&format!("{own}\n")), "m", Some("site.yml")) + "\nbelow\n";
        assert_eq!(Stamp::of(&notes, 100), Some(stamp("a b")));
        assert_eq!(Stamp::of(&notes, 101), None);
        assert_eq!(stamp("c").onto(&notes), notes.replace("a b", "c").trim_end());
        let reworded = with_applied(&notes, "m", Some("x\ny"));
        assert_eq!(reworded, notes.replace("site.yml", "x y").trim_end());
        assert_eq!(inherited(&notes), format!("{own}\nbelow"));
    }
}
