//! A unit's log: masked, cut into lines, and bounded.

mod bound;
mod escapes;
mod forms;
mod matcher;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;
pub(crate) use stream::Stream;
use wirebay_library::{Map, Value};

use self::{
    bound::Bound,
    matcher::{Matcher, Secrets},
};
use crate::Line;

/// Clones are cheap, and share their secrets and their bound.
#[derive(Clone)]
pub struct Log {
    shared: Arc<Shared>,
    resource: Option<Arc<str>>,
}

struct Shared {
    sink: Box<dyn Fn(Line) + Send + Sync>,
    secrets: Mutex<Secrets>,
    bound: Mutex<Bound>,
}

impl Log {
    pub fn new(sink: impl Fn(Line) + Send + Sync + 'static) -> Log {
        let shared = Shared { sink: Box::new(sink), secrets: Mutex::default(), bound: Mutex::default() };
        Log { shared: Arc::new(shared), resource: None }
    }

    /// The same log, with its lines put down to a resource.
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

    /// The same with no terminal codes, since an error is also shown where there is no terminal.
    pub(crate) fn mask_error(&self, text: &str) -> String {
        // A secret may hold codes, or have been split by them.
        self.mask(&without_codes(&self.mask(text)))
    }

    /// `value`, with each text that holds a concealed secret made secret: a tool may not know that it is one.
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

    /// Writes out the end of a log that outgrew its bound.
    pub fn close(&self) {
        let end = self.shared.bound.lock().take_end();
        end.into_iter().for_each(&self.shared.sink);
    }

    /// For output that arrives in pieces.
    pub(crate) fn stream(&self) -> Stream {
        Stream::new(self.clone())
    }

    fn matcher(&self) -> Matcher {
        self.shared.secrets.lock().matcher()
    }

    fn write_masked(&self, text: String) {
        let line = Line { resource: self.resource.as_deref().map(str::to_owned), text };
        let admitted = self.shared.bound.lock().admit(line);
        admitted.into_iter().for_each(&self.shared.sink);
    }
}

/// A line at a time, so that a code which never ends takes no more than its own line.
fn without_codes(text: &str) -> String {
    text.split('\n').map(|line| anstream::adapter::strip_str(line).to_string()).collect::<Vec<_>>().join("\n")
}
