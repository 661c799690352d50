//! Cuts a few instances out of a blueprint's file and puts them back, so that an edit need not parse the others.

use std::collections::BTreeSet;

use super::Blueprint;
use crate::{Digest, yaml::Node};

/// Where the lines of an instance begin. They run up to those of the next, or to the end of the file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct InstanceStart {
    start: usize,
    pub(super) line: u32,
}

/// `None` unless the file is UTF-8, and each instance's id is the first thing on a line.
pub(super) fn instance_starts(bytes: &[u8], instances: &Node) -> Option<Vec<InstanceStart>> {
    if bytes.contains(&0) {
        return None;
    }
    let mut starts = (2..).zip((1..bytes.len()).filter(|at| match bytes[at - 1] {
        b'\r' => bytes[*at] != b'\n',
        byte => byte == b'\n',
    }));
    let entry = |(_, node): (_, &Node)| {
        let (line, start) = starts.find(|(line, _)| *line == node.location.line)?;
        let indent = bytes[start..].iter().take_while(|byte| **byte == b' ').count();
        (indent + 1 == node.location.column as usize).then_some(InstanceStart { start, line })
    };
    instances.members().map(entry).collect()
}

impl Blueprint {
    /// Takes the file that this was parsed from, and gives a smaller one with what that parses as. It keeps the
    /// instances `ids`, and the head and the last instance, so that each stands in the surroundings that it had.
    /// `None` if they cannot be read apart from the others, as in a file with anchors.
    pub fn excerpt<'a>(&self, bytes: &[u8], ids: impl Iterator<Item = &'a str>) -> Option<(Blueprint, Vec<u8>)> {
        let mut chosen: BTreeSet<_> = ids.map(|id| self.instances.get_index_of(id)).collect::<Option<_>>()?;
        chosen.insert(self.instance_starts.len().checked_sub(1)?);
        let mut text = self.head(bytes)?.to_vec();
        for index in &chosen {
            text.extend_from_slice(self.entry(bytes, *index)?);
        }
        let part = Blueprint::parse(&self.file, &text).ok()?;
        let is_faithful = part.instances.len() == chosen.len()
            && part.instances.iter().all(|(id, instance)| self.instances.get(id) == Some(instance));
        is_faithful.then_some((part, text))
    }

    /// Puts back an [excerpt](Blueprint::excerpt) whose instances have been changed, and gives the whole file with
    /// what that parses as. `None` if more than the instances has changed, or the file would be too large.
    pub fn with_excerpt(&self, bytes: &[u8], part: &Blueprint, text: &[u8]) -> Option<(Blueprint, Vec<u8>)> {
        if part.head(text)? != self.head(bytes)? {
            return None;
        }
        let (mut new, mut edited) = (self.clone(), Vec::with_capacity(bytes.len() + text.len()));
        // The first instance that has not been copied yet, and the line on which it will begin.
        let (mut next, mut line) = (0, self.instance_starts[0].line);
        edited.extend_from_slice(self.head(bytes)?);
        for (at, (id, node)) in part.written.as_ref()?.members().enumerate() {
            let index = self.instances.get_index_of(id).filter(|index| *index >= next)?;
            let (from, to) = (*self.instance_starts.get(next)?, *self.instance_starts.get(index)?);
            for entry in &mut new.instance_starts[next..=index] {
                *entry = InstanceStart {
                    start: entry.start - from.start + edited.len(),
                    line: entry.line - from.line + line,
                };
            }
            edited.extend_from_slice(bytes.get(from.start..to.start)?);
            edited.extend_from_slice(part.entry(text, at)?);
            let height = part.instance_starts.get(at + 1).map_or(0, |below| below.line - part.instance_starts[at].line);
            (next, line) = (index + 1, new.instance_starts[index].line + height);
            new.instances.get_mut(id)?.clone_from(part.instances.get(id)?);
            new.rewritten.insert(index, node.clone());
        }
        new.revision = Digest::of(&edited);
        (next == self.instance_starts.len() && edited.len() as u64 <= Blueprint::MAX_BYTES).then_some((new, edited))
    }

    fn head<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        bytes.get(..self.instance_starts.first()?.start)
    }

    fn entry<'a>(&self, bytes: &'a [u8], index: usize) -> Option<&'a [u8]> {
        bytes.get(
            self.instance_starts.get(index)?.start
                ..self.instance_starts.get(index + 1).map_or(bytes.len(), |next| next.start),
        )
    }
}
