//! Writes the index of the standard modules, which lets a command start without parsing them.

#[path = "src/module/standard/indexer.rs"]
mod indexer;

use std::{env, fs, path::Path};

fn main() {
    // This also rebuilds the crate for `include_dir!`, whose files cargo does not track.
    println!("cargo::rerun-if-changed=std");
    let folders = fs::read_dir("std").expect("the crate has a `std` folder");
    let names = folders.map(|folder| folder.expect("`std` can be listed").file_name());
    let mut paths: Vec<_> = names.map(|name| format!("{}/module.yaml", name.display())).collect();
    paths.retain(|path| Path::new("std").join(path).is_file());
    paths.sort();
    let entries: Vec<_> = paths.iter().map(|path| entry(path)).collect();
    let out = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("standard_index.rs");
    fs::write(out, format!("&[{}]", entries.join(",\n"))).expect("OUT_DIR is writable");
}

/// The Rust source of one module's `IndexEntry`.
fn entry(path: &str) -> String {
    let text = fs::read_to_string(Path::new("std").join(path)).map_err(|error| error.to_string());
    let indexer::Summary { entities, components, child_types } =
        text.and_then(|text| indexer::summarize(&text)).unwrap_or_else(|cause| panic!("std/{path}: {cause}"));
    format!(
        "IndexEntry {{ path: {path:?}, entities: {entities:?}, components: &{components:?}, \
         child_types: &{child_types:?} }}"
    )
}
