//! The manual says what is so. `docs/development.md` tells how a page marks its examples.

mod commands;
mod examples;
mod library;
mod page;

use std::{collections::BTreeSet, fs};

use page::{Page, repository};
use regex::Regex;

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut faults = Vec::new();
    for page in Page::all() {
        for (place, link) in page.links.iter().filter(|(_, link)| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !target.exists() {
                faults.push(format!("{place}: there is no {file}"));
            } else if !anchor.is_empty() && !Page::read(&target).anchors.iter().any(|it| it == anchor) {
                faults.push(format!("{place}: {link} names no heading"));
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::named("README.md");
    let is_listed = |name: &String| readme.links.iter().any(|(_, link)| link == name);
    let pages = Page::all().into_iter().map(|page| page.name).filter(|name| name.starts_with("docs/"));
    assert_none(&pages.filter(|name| !is_listed(name)).collect::<Vec<_>>());
}

#[test]
fn the_settings_in_the_manual_are_those_that_are_read() {
    let source = fs::read_to_string(repository().join("backend/src/settings/variables.rs")).unwrap();
    let (read, mention) = (Regex::new(r#"get\("([A-Z_]+)"\)"#).unwrap(), Regex::new("WIREBAY_[A-Z_]+").unwrap());
    let mut real: BTreeSet<_> = read.captures_iter(&source).map(|found| format!("WIREBAY_{}", &found[1])).collect();
    // The build reads this one.
    real.insert("WIREBAY_WEB_DIST".to_owned());

    let settings = Page::named("docs/reference/settings.md");
    let cells = settings.first_cells();
    let names = cells.iter().flat_map(|cell| mention.find_iter(cell));
    assert_eq!(names.map(|name| name.as_str().to_owned()).collect::<BTreeSet<_>>(), real);

    let mut faults = Vec::new();
    for page in Page::all() {
        for name in mention.find_iter(&page.text).map(|name| name.as_str()) {
            if !real.contains(name) && !page.text.contains(&format!("{name} is not a setting")) {
                faults.push(format!("{}: {name} is not a setting", page.name));
            }
        }
    }
    assert_none(&faults);
}
