//! Finds secrets in text, whatever white space, colours and quotes have been put into them.

use std::{collections::HashSet, sync::Arc};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::encodings::{self, Encodings};

const MASK: &[u8] = b"***";
const ESCAPE: u8 = 0x1b;
/// Limits what is buffered when endless quotes follow the start of a secret.
const MAX_QUOTING_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Secrets {
    seen: HashSet<Arc<str>>,
    pending: Vec<Arc<str>>,
    matcher: Matcher,
}

impl Secrets {
    pub(super) fn add(&mut self, secret: Arc<str>) {
        if self.seen.insert(secret.clone()) {
            self.pending.push(secret);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    pub(super) fn matcher(&mut self) -> Matcher {
        if !self.pending.is_empty() {
            let mut encodings = Encodings::default();
            self.pending.drain(..).for_each(|secret| encodings.add(&secret));
            self.matcher.add(Quoting::Compared, &encodings.exact);
            self.matcher.add(Quoting::Ignored, &encodings.quoted);
        }
        self.matcher.clone()
    }
}

/// Whether quotes and backslashes are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    Compared,
    Ignored,
}

impl Quoting {
    fn keeps(self, byte: u8) -> bool {
        self == Quoting::Compared || !encodings::is_quoting(byte)
    }
}

struct Batch {
    /// Sorted, for binary search.
    patterns: Vec<Vec<u8>>,
    longest: usize,
    /// `None` if the patterns are too large for an automaton. All text is then masked.
    automaton: Option<AhoCorasick>,
}

impl Batch {
    fn new(mut patterns: Vec<Vec<u8>>) -> Batch {
        patterns.sort_unstable();
        patterns.dedup();
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&patterns).ok();
        Batch { longest: patterns.iter().map(Vec::len).max().unwrap_or(0), patterns, automaton }
    }

    /// The start of the longest suffix of `text` that more text could turn into a match.
    fn partial_match_start(&self, text: &[u8]) -> Option<usize> {
        (text.len().saturating_sub(self.longest)..text.len()).find(|&start| {
            let ending = &text[start..];
            let next = self.patterns.partition_point(|pattern| pattern.as_slice() <= ending);
            self.patterns.get(next).is_some_and(|pattern| pattern.starts_with(ending))
        })
    }
}

/// The batches of each kind of [`Quoting`].
#[derive(Clone, Default)]
pub(super) struct Matcher([Vec<Arc<Batch>>; 2]);

/// The suffix of a text that may be the start of a secret.
#[derive(Default)]
pub(super) struct PartialMatch {
    /// The significant bytes of the match that came before the scanned text.
    pub(super) earlier: Vec<u8>,
    /// The offsets of its other significant bytes in the scanned text.
    pub(super) offsets: Vec<usize>,
}

impl Matcher {
    fn add(&mut self, quoting: Quoting, encodings: &[String]) {
        let pattern =
            |form: &String| significant(form.as_bytes()).1.into_iter().filter(|it| quoting.keeps(*it)).collect();
        let mut patterns: Vec<Vec<u8>> = encodings.iter().map(pattern).collect();
        patterns.retain(|pattern| pattern.len() >= encodings::MIN_SECRET_LEN);
        let batches = &mut self.0[quoting as usize];
        // Merging only with batches no larger keeps them few, without a full rebuild for each new secret.
        while let Some(smaller) = batches.pop_if(|last| last.patterns.len() <= patterns.len()) {
            patterns.extend(smaller.patterns.iter().cloned());
        }
        batches.push(Arc::new(Batch::new(patterns)));
    }

    /// Marks the bytes of `text` that belong to a secret. `context` is the significant bytes that came just before.
    pub(super) fn scan(&self, context: &[u8], text: &[u8], hidden: &mut [bool]) -> PartialMatch {
        if self.0.iter().all(Vec::is_empty) {
            return PartialMatch::default();
        }
        let (offsets, bytes) = significant(text);
        let all = [context, &bytes].concat();
        let mut start = all.len();
        for quoting in [Quoting::Compared, Quoting::Ignored] {
            let (indices, haystack): (Vec<usize>, Vec<u8>) =
                all.iter().copied().enumerate().filter(|(_, byte)| quoting.keeps(*byte)).unzip();
            for batch in &self.0[quoting as usize] {
                let Some(automaton) = &batch.automaton else {
                    hidden.fill(true);
                    continue;
                };
                for found in automaton.find_overlapping_iter(&haystack) {
                    let Some(last) = indices[found.end() - 1].checked_sub(context.len()) else { continue };
                    hidden[offsets[indices[found.start()].saturating_sub(context.len())]..=offsets[last]].fill(true);
                }
                let partial = batch.partial_match_start(&haystack).map(|partial| indices[partial]);
                start = start.min(
                    partial.filter(|partial| all.len() - partial < batch.longest + MAX_QUOTING_BYTES).unwrap_or(start),
                );
            }
        }
        PartialMatch {
            earlier: context.get(start..).unwrap_or_default().to_vec(),
            offsets: offsets[start.saturating_sub(context.len())..].to_vec(),
        }
    }
}

/// The offsets and values of the bytes that are neither white space nor part of a colour code.
fn significant(text: &[u8]) -> (Vec<usize>, Vec<u8>) {
    let (mut offsets, mut bytes, mut offset) = (Vec::with_capacity(text.len()), Vec::with_capacity(text.len()), 0);
    while let Some(&byte) = text.get(offset) {
        if byte == ESCAPE
            && let Some(length) = colour_code(&text[offset + 1..])
        {
            offset += length;
        } else if !byte.is_ascii_whitespace() {
            offsets.push(offset);
            bytes.push(byte);
        }
        offset += 1;
    }
    (offsets, bytes)
}

/// The length of the colour code that follows an escape, or of as much of one as has arrived.
fn colour_code(rest: &[u8]) -> Option<usize> {
    let [b'[', parameters @ ..] = rest else { return rest.is_empty().then_some(0) };
    match parameters.iter().position(|byte| !byte.is_ascii_digit() && *byte != b';') {
        Some(end) => matches!(parameters[end], b'm' | b'K').then_some(end + 2),
        None => (parameters.len() < 32).then_some(rest.len()),
    }
}

/// `text` with one mask for each run of hidden bytes.
pub(super) fn masked(text: &[u8], hidden: &[bool]) -> String {
    if !hidden.contains(&true) {
        return String::from_utf8_lossy(text).into_owned();
    }
    let (mut shown, mut offset) = (Vec::with_capacity(text.len()), 0);
    for run in hidden.chunk_by(|a, b| a == b) {
        shown.extend_from_slice(if run[0] { MASK } else { &text[offset..offset + run.len()] });
        offset += run.len();
    }
    String::from_utf8_lossy(&shown).into_owned()
}
