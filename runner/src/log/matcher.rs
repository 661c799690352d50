//! Finds secrets in text, whatever white space and colours have been put into them.

use std::{collections::HashSet, sync::Arc};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::forms;

const MASK: &[u8] = b"***";
const ESCAPE: u8 = 0x1b;

#[derive(Default)]
pub(super) struct Secrets {
    seen: HashSet<Arc<str>>,
    fresh: Vec<Arc<str>>,
    matcher: Matcher,
}

impl Secrets {
    pub(super) fn add(&mut self, secret: Arc<str>) {
        if self.seen.insert(secret.clone()) {
            self.fresh.push(secret);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    pub(super) fn matcher(&mut self) -> Matcher {
        if !self.fresh.is_empty() {
            let forms = self.fresh.drain(..).flat_map(|secret| forms::of(&secret));
            let mut patterns: Vec<Vec<u8>> = forms.map(|form| significant(form.as_bytes()).1).collect();
            patterns.retain(|pattern| pattern.len() >= forms::SHORTEST);
            // Merging only with batches no larger keeps them few, without a full rebuild for each new secret.
            while let Some(smaller) = self.matcher.0.pop_if(|last| last.patterns.len() <= patterns.len()) {
                patterns.extend(smaller.patterns.iter().cloned());
            }
            self.matcher.0.push(Arc::new(Batch::new(patterns)));
        }
        self.matcher.clone()
    }
}

struct Batch {
    /// Sorted.
    patterns: Vec<Vec<u8>>,
    longest: usize,
    /// `None` if the patterns are too large for one.
    automaton: Option<AhoCorasick>,
}

impl Batch {
    fn new(mut patterns: Vec<Vec<u8>>) -> Batch {
        patterns.sort_unstable();
        patterns.dedup();
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&patterns).ok();
        Batch { longest: patterns.iter().map(Vec::len).max().unwrap_or(0), patterns, automaton }
    }

    /// Where the longest ending of `text` starts that more text could turn into a match.
    fn open_from(&self, text: &[u8]) -> Option<usize> {
        (text.len().saturating_sub(self.longest)..text.len()).find(|&start| {
            let ending = &text[start..];
            let next = self.patterns.partition_point(|pattern| pattern.as_slice() <= ending);
            self.patterns.get(next).is_some_and(|pattern| pattern.starts_with(ending))
        })
    }
}

#[derive(Clone, Default)]
pub(super) struct Matcher(Vec<Arc<Batch>>);

/// The end of a text, where it may be the start of a secret.
#[derive(Default)]
pub(super) struct Open {
    /// Its significant bytes that lie in the context.
    pub(super) earlier: Vec<u8>,
    /// Where its other significant bytes lie in the text.
    pub(super) places: Vec<usize>,
}

impl Matcher {
    /// Marks the bytes of `text` that belong to a secret. `context` is the significant bytes that came just before.
    pub(super) fn scan(&self, context: &[u8], text: &[u8], hidden: &mut [bool]) -> Open {
        if self.0.is_empty() {
            return Open::default();
        }
        let (places, bytes) = significant(text);
        let haystack = [context, &bytes].concat();
        for batch in &self.0 {
            let Some(automaton) = &batch.automaton else {
                hidden.fill(true);
                continue;
            };
            for found in automaton.find_overlapping_iter(&haystack).filter(|found| found.end() > context.len()) {
                let first = places[found.start().saturating_sub(context.len())];
                hidden[first..=places[found.end() - context.len() - 1]].fill(true);
            }
        }
        let start = self.0.iter().filter_map(|batch| batch.open_from(&haystack)).min().unwrap_or(haystack.len());
        Open {
            earlier: context.get(start..).unwrap_or_default().to_vec(),
            places: places[start.saturating_sub(context.len())..].to_vec(),
        }
    }
}

/// The places and values of the bytes that are neither white space nor part of a colour code.
fn significant(text: &[u8]) -> (Vec<usize>, Vec<u8>) {
    let (mut places, mut bytes, mut place) = (Vec::with_capacity(text.len()), Vec::with_capacity(text.len()), 0);
    while let Some(&byte) = text.get(place) {
        if byte == ESCAPE
            && let Some(length) = colour_code(&text[place + 1..])
        {
            place += length;
        } else if !byte.is_ascii_whitespace() {
            places.push(place);
            bytes.push(byte);
        }
        place += 1;
    }
    (places, bytes)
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
    let (mut shown, mut place) = (Vec::with_capacity(text.len()), 0);
    for run in hidden.chunk_by(|a, b| a == b) {
        shown.extend_from_slice(if run[0] { MASK } else { &text[place..place + run.len()] });
        place += run.len();
    }
    String::from_utf8_lossy(&shown).into_owned()
}
