//! What earlier versions wrote and promised, as `tests/fixtures/make` kept it in `tests/fixtures/VERSION`.

mod api;
mod bindings;
mod breaks;
mod workspace;

use std::{fs, path::PathBuf};

use serde_json::Value;

struct Fixture {
    version: String,
    folder: PathBuf,
}

impl Fixture {
    fn all() -> Vec<Fixture> {
        let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures")).unwrap();
        let all: Vec<_> = entries
            .map(Result::unwrap)
            .map(|entry| Fixture { version: entry.file_name().into_string().unwrap(), folder: entry.path() })
            .filter(|fixture| fixture.version.starts_with(|c: char| c.is_ascii_digit()))
            .collect();
        assert!(all.iter().any(|fixture| fixture.version == "0.1.0"));
        all
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.folder.join(name)).unwrap()).unwrap()
    }
}
