//! A page of the manual, taken apart.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::files;

pub(super) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Links and code spans come with their place, as in `docs/reference/api.md:12`.
#[derive(Default)]
pub(super) struct Page {
    pub(super) path: PathBuf,
    /// From the top of the repository.
    pub(super) name: String,
    pub(super) text: String,
    pub(super) anchors: Vec<String>,
    pub(super) links: Vec<(String, String)>,
    pub(super) spans: Vec<(String, String)>,
    pub(super) blocks: Vec<Block>,
}

pub(super) struct Block {
    pub(super) place: String,
    pub(super) language: String,
    /// The text of the comment right above it.
    pub(super) mark: String,
    pub(super) text: String,
}

impl Page {
    pub(super) fn all() -> Vec<Page> {
        let docs = files(&repository().join("docs")).into_keys();
        let mut paths: Vec<_> = docs.filter(|path| path.extension().is_some_and(|it| it == "md")).collect();
        paths.push(repository().join("README.md"));
        paths.iter().map(|path| Page::read(path)).collect()
    }

    pub(super) fn named(name: &str) -> Page {
        Page::read(&repository().join(name))
    }

    pub(super) fn read(path: &Path) -> Page {
        let text = fs::read_to_string(path).unwrap();
        let name = path.strip_prefix(repository()).unwrap().display().to_string();
        let mut page = Page { path: path.to_owned(), name, text: text.clone(), ..Page::default() };
        let (mut words, mut mark) = (String::new(), "");
        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            let place = || format!("{}:{}", page.name, text[..range.start].matches('\n').count() + 1);
            match event {
                Event::Start(Tag::HtmlBlock) => {
                    mark = text[range].trim().trim_start_matches("<!--").trim_end_matches("-->").trim();
                }
                Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::Table(_) | Tag::List(_)) => {
                    mark = "";
                    words.clear();
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language =
                        if let CodeBlockKind::Fenced(info) = kind { info.to_string() } else { String::new() };
                    page.blocks.push(Block { place: place(), language, mark: mark.to_owned(), text: String::new() });
                    mark = "";
                    words.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = words.clone(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&words)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push((place(), dest_url.to_string()));
                }
                Event::Code(code) => {
                    page.spans.push((place(), code.to_string()));
                    words.push_str(&code);
                }
                Event::Text(part) => words.push_str(&part),
                _ => {}
            }
        }
        page
    }

    /// The first cell of each row of its tables.
    pub(super) fn first_cells(&self) -> Vec<&str> {
        self.text.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next()).collect()
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
