//! A unit's log, which masks secrets, splits output into lines, and limits its size.

mod encodings;
mod escapes;
mod matcher;
mod size_limit;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;
pub(crate) use stream::Stream;
use wirebay_library::{Map, Value};

use self::{
    matcher::{Matcher, Secrets},
    size_limit::SizeLimit,
};
use crate::Line;

/// Clones are cheap, and share their secrets and their size limit.
#[derive(Clone)]
pub struct Log {
    shared: Arc<Shared>,
    resource: Option<Arc<str>>,
}

struct Shared {
    sink: Box<dyn Fn(Line) + Send + Sync>,
    secrets: Mutex<Secrets>,
    size_limit: Mutex<SizeLimit>,
}

impl Log {
    pub fn new(sink: impl Fn(Line) + Send + Sync + 'static) -> Log {
        let shared = Shared { sink: Box::new(sink), secrets: Mutex::default(), size_limit: Mutex::default() };
        Log { shared: Arc::new(shared), resource: None }
    }

    /// The same log, with its lines attributed to `resource`.
    pub fn for_resource(&self, resource: &str) -> Log {
        Log { shared: self.shared.clone(), resource: Some(resource.into()) }
    }

    /// Masks every secret in `value` from now on. Cheap until something is logged.
    pub fn conceal(&self, value: &Value) {
        let mut waiting = vec![(value, false)];
        while let Some((value, inside_secret)) = waiting.pop() {
            let secret = inside_secret || value.is_secret();
            match value.exposed() {
                Value::String(text) if secret => self.shared.secrets.lock().add(text.clone()),
                Value::Number(number) if secret => self.shared.secrets.lock().add(number.as_str().into()),
                _ => waiting.extend(value.children().map(|child| (child, secret))),
            }
        }
    }

    /// `text` with the concealed secrets masked, for errors and messages.
    pub fn mask(&self, text: &str) -> String {
        let mut hidden = vec![false; text.len()];
        self.matcher().scan(&[], text.as_bytes(), &mut hidden);
        matcher::masked(text.as_bytes(), &hidden)
    }

    /// Masks `text` and strips its ANSI codes, since an error is also shown outside a terminal.
    pub(crate) fn mask_error(&self, text: &str) -> String {
        // Masked before and after, since a secret may contain codes or be split by them.
        self.mask(&strip_ansi(&self.mask(text)))
    }

    /// Marks as secret each text in `value` that contains a concealed secret, which a tool may have returned as plain.
    pub(crate) fn guarded(&self, value: &Value) -> Value {
        match value {
            Value::Map(map) => self.guarded_map(map).into(),
            Value::List(items) => items.iter().map(|item| self.guarded(item)).collect(),
            Value::String(_) | Value::Number(_) => {
                value.clone().secret_if(value.as_text().is_some_and(|text| self.mask(&text) != text))
            }
            _ => value.clone(),
        }
    }

    pub(crate) fn guarded_map(&self, map: &Map) -> Map {
        if self.shared.secrets.lock().is_empty() {
            return map.clone();
        }
        map.iter().map(|(name, value)| (name.clone(), self.guarded(value))).collect()
    }

    pub fn line(&self, text: &str) {
        let mut stream = self.stream();
        stream.push(text.as_bytes());
        stream.finish();
    }

    /// Writes out the tail of a log that outgrew its size limit.
    pub fn close(&self) {
        let tail = self.shared.size_limit.lock().take_tail();
        tail.into_iter().for_each(&self.shared.sink);
    }

    /// A writer for output that arrives in chunks.
    pub(crate) fn stream(&self) -> Stream {
        Stream::new(self.clone())
    }

    fn matcher(&self) -> Matcher {
        self.shared.secrets.lock().matcher()
    }

    fn write_masked(&self, text: String) {
        let line = Line { resource: self.resource.as_deref().map(str::to_owned), text };
        let admitted = self.shared.size_limit.lock().admit(line);
        admitted.into_iter().for_each(&self.shared.sink);
    }
}

/// Works line by line, so that an unterminated code swallows no more than its own line.
fn strip_ansi(text: &str) -> String {
    text.split('\n').map(|line| anstream::adapter::strip_str(line).to_string()).collect::<Vec<_>>().join("\n")
}
