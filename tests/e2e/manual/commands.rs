//! The commands and flags that the manual names, against `--help`.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::{assert_none, page::Page};
use crate::support::Workspace;

#[derive(Default)]
struct Help {
    commands: BTreeMap<String, Help>,
    /// Whether each takes a value.
    flags: BTreeMap<String, bool>,
}

impl Help {
    fn of(workspace: &Workspace, command: &str) -> Help {
        let (mut help, mut section) = (Help::default(), "");
        let text = workspace.run(&format!("{command} --help")).ok().stdout;
        for line in text.lines().filter(|line| !line.is_empty()) {
            let indent = line.len() - line.trim_start().len();
            let term = line.trim_start().split("  ").next().unwrap();
            if indent == 0 {
                section = line;
            } else if section == "Commands:" && indent == 2 && term != "help" {
                help.commands.insert(term.to_owned(), Help::of(workspace, &format!("{command} {term}")));
            } else if indent <= 6 {
                let flags = term.split([',', ' ']).filter(|word| word.starts_with('-'));
                help.flags.extend(flags.map(|flag| (flag.to_owned(), term.contains('<'))));
            }
        }
        help
    }

    /// `words` follow `wirebay`. A word in capitals stands for any command.
    fn check(&self, words: &[String]) -> Result<(), String> {
        let (mut help, mut words) = (self, words.iter());
        while let Some(word) = words.next() {
            if word == "--" {
                break;
            } else if word.starts_with('-') {
                let flag = word.split('=').next().unwrap();
                if *help.flags.get(flag).ok_or(format!("there is no flag {flag}"))? && flag == word {
                    words.next();
                }
            } else if !help.commands.is_empty() && *word != word.to_uppercase() {
                help = help.commands.get(word).ok_or(format!("there is no command {word}"))?;
            }
        }
        Ok(())
    }

    /// Each command that has none below it, by its words.
    fn leaves(&self, name: &str) -> Vec<(String, &Help)> {
        match self.commands.is_empty() {
            true => vec![(name.trim().to_owned(), self)],
            false => self.commands.iter().flat_map(|(word, help)| help.leaves(&format!("{name} {word}"))).collect(),
        }
    }
}

/// Less the brackets of a synopsis.
fn words(line: &str) -> Vec<String> {
    shlex::split(&line.replace(['[', ']'], "")).unwrap_or_else(|| panic!("a shell cannot read: {line}"))
}

#[test]
fn the_manual_names_real_commands_and_flags_and_lists_them_all() {
    let help = Help::of(&Workspace::empty(), "");
    let call = Regex::new(r"(?m)(?:^\s*|^\$ |[|(]\s*|&& |=\S* |/bin/)wirebay ((?:'[^'\n]*'|[^|<>;&)\n])*)").unwrap();
    let (mut faults, mut calls) = (Vec::new(), 0);
    for page in Page::all() {
        let scripts = page.blocks.iter().filter(|block| ["sh", "console", "ini"].contains(&block.language.as_str()));
        let scripts = scripts.map(|block| (block.place.clone(), block.text.replace("\\\n", " ")));
        for (place, text) in scripts.chain(page.spans.iter().cloned()) {
            for found in call.captures_iter(&text) {
                calls += 1;
                faults.extend(help.check(&words(&found[1])).err().map(|why| format!("{place}: {}: {why}", &found[0])));
            }
        }
    }
    assert!(calls > 50, "only {calls} commands were found");

    let page = Page::named("docs/reference/commands.md");
    let section = page.text.split("\n## ").find(|section| section.starts_with("All commands")).unwrap();
    let table = Page { text: section.to_owned(), ..Page::default() };
    let mut listed = BTreeSet::new();
    for synopsis in table.first_cells().iter().flat_map(|cell| cell.split('`').skip(1).step_by(2)) {
        let words = words(synopsis);
        faults.extend(help.check(&words).err().map(|why| format!("{}: {synopsis}: {why}", page.name)));
        listed.extend([words[0].clone(), words[..words.len().min(2)].join(" ")]);
    }
    let named: BTreeSet<_> = page.text.split(|it: char| !it.is_alphanumeric() && it != '-').collect();
    for (command, help) in help.leaves("") {
        if !listed.contains(&command) {
            faults.push(format!("{}: the table lacks {command}", page.name));
        }
        let missing = help.flags.keys().filter(|flag| !named.contains(flag.as_str()));
        faults.extend(missing.map(|flag| format!("{}: {command} also takes {flag}", page.name)));
    }
    assert_none(&faults);
}
