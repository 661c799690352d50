//! Adds entries to a stack's config file, and leaves what the others mean to Pulumi.
//!
//! Their text is kept, since no two YAML readers agree on values such as `False`, `0o17` or `2001-01-01`. Nor can
//! `pulumi config set` do it: it writes the whole file anew, and changes some folded strings on the way.

use std::ops::Range;

use serde_json::{Map as Object, Value as Json, json};
use serde_saphyr::granit_parser::{Event, Marker, Parser, StructureStyle};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Yaml,
}

/// What to change. A key of the config is given in every spelling that the file may have for it.
#[derive(Default)]
pub(super) struct Edits {
    /// Beside `config`. Those that the file has stay as they are.
    pub fields: Object<String, Json>,
    pub set: Object<String, Json>,
    pub unset: Vec<String>,
}

impl Format {
    pub(super) fn extension(self) -> &'static str {
        match self {
            Format::Json => "json",
            Format::Yaml => "yaml",
        }
    }

    /// The file's members that are text.
    pub(super) fn fields(self, text: &str) -> Result<Object<String, Json>, String> {
        Ok(match self {
            Format::Json => json_file(text)?.into_iter().filter(|(_, value)| value.is_string()).collect(),
            Format::Yaml => {
                let members = YamlSpans::of(text)?.members.into_iter();
                members.filter_map(|it| Some((it.key.name, it.scalar?.into()))).collect()
            }
        })
    }

    pub(super) fn edit(self, text: &str, edits: &Edits) -> Result<String, String> {
        if self == Format::Yaml {
            return YamlSpans::of(text)?.edit(text, edits);
        }
        let mut file = edits.fields.clone();
        file.extend(json_file(text)?);
        let config = file.entry("config").or_insert(Json::Null);
        if config.is_null() {
            *config = json!({});
        }
        let config = config.as_object_mut().ok_or("`config` must be a map")?;
        config.retain(|key, _| !edits.unset.contains(key));
        config.extend(edits.set.clone());
        Ok(Json::from(file).to_string())
    }
}

/// Parses a JSON file, whose numbers keep their spelling.
fn json_file(text: &str) -> Result<Object<String, Json>, String> {
    serde_json::from_str::<Option<_>>(text).map(Option::unwrap_or_default).map_err(|cause| cause.to_string())
}

/// Where the parts of a YAML file lie.
#[derive(Default)]
struct YamlSpans {
    is_flow: bool,
    members: Vec<Member>,
    /// Where the file's map ends.
    end: usize,
    /// Every scalar below the members' own keys.
    deeper: Vec<Scalar>,
}

struct Member {
    key: Scalar,
    /// `None` for a map, a list or an alias. A null is empty.
    scalar: Option<String>,
    is_alias: bool,
    /// If its value is a map.
    keys: Vec<Scalar>,
}

struct Scalar {
    name: String,
    span: Range<usize>,
}

impl YamlSpans {
    fn of(text: &str) -> Result<YamlSpans, String> {
        let mut outline = YamlSpans::default();
        // For each map or list that is open, how many nodes it has had.
        let mut open: Vec<usize> = Vec::new();
        let offset = |marker: &Marker| marker.byte_offset().unwrap_or(text.len());
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|cause| cause.to_string())?;
            let span = offset(&span.start)..offset(&span.end);
            let (scalar, is_null) = match &event {
                Event::Scalar { value, style, .. } => {
                    (Some(value.to_string()), style.is_plain() && ["", "~", "null", "Null", "NULL"].contains(&&**value))
                }
                Event::MappingStart { .. } | Event::SequenceStart { .. } | Event::Alias { .. } => (None, false),
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } if open.len() == 1 => {
                    return Ok(YamlSpans { end: span.start, ..outline });
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            let node = Scalar { name: scalar.clone().unwrap_or_default(), span };
            let is_key = open.last().is_some_and(|count| count % 2 == 0);
            match (open.len(), outline.members.last_mut(), &event) {
                (0, _, Event::MappingStart { style, .. }) => outline.is_flow = *style == StructureStyle::Flow,
                (0, ..) if is_null => break,
                (0, ..) => return Err("it must hold a map".to_owned()),
                (1, Some(member), _) if !is_key => {
                    member.scalar = if is_null { Some(String::new()) } else { scalar };
                    member.is_alias = matches!(event, Event::Alias { .. });
                }
                (1, ..) => outline.members.push(Member { key: node, scalar: None, is_alias: false, keys: Vec::new() }),
                (2, Some(member), _) if is_key => member.keys.push(node),
                _ => outline.deeper.push(node),
            }
            open.last_mut().into_iter().for_each(|count| *count += 1);
            if matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. }) {
                open.push(0);
            }
        }
        Ok(YamlSpans::default())
    }

    fn edit(&self, text: &str, edits: &Edits) -> Result<String, String> {
        let member = |name: &str| self.members.iter().position(|it| it.key.name == name);
        let mut added = edits.fields.clone();
        added.retain(|name, _| member(name).is_none());
        if member("config").is_none() {
            if member("<<").is_some() && text.contains("config") {
                return Err("it has `<<` in place of `config`; write `config` out".to_owned());
            }
            added.insert("config".to_owned(), edits.set.clone().into());
        }
        let Some(first) = self.members.first().map(|it| it.key.span.start) else { return Ok(flow(&added.into())) };
        let mut edited = text.to_owned();
        // The later part first, so that the earlier one stays in its place.
        if let Some(index) = member("config") {
            let (span, config) = self.config(text, index, edits)?;
            edited.replace_range(span, &config);
        }
        let parting = if self.is_flow { ", ".to_owned() } else { format!("\n{}", indentation(text, first)) };
        let at = if self.is_flow { first } else { line_start(text, first) + indentation(text, first).len() };
        edited.insert_str(at, &added.iter().map(|it| pair(it) + &parting).collect::<String>());
        Ok(edited)
    }

    /// The value of `config`, and its replacement: our entries, and the user's under a merge key, so that ours win
    /// and every anchor stays.
    fn config(&self, text: &str, index: usize, edits: &Edits) -> Result<(Range<usize>, String), String> {
        let config = &self.members[index];
        let colon = text[config.key.span.end..].find(':').ok_or("`config` has no value")?;
        let start = config.key.span.end + colon + 1;
        let end = self.members.get(index + 1).map_or(self.end, |next| next.key.span.start);
        let end = if self.is_flow || end == text.len() { end } else { line_start(text, end).max(start) };

        let mut own = text[start..end].to_owned();
        let is_unset = |key: &&Scalar| edits.unset.contains(&key.name);
        // A merge cannot take a key out, so it gets a name that no program reads.
        for (count, key) in config.keys.iter().rev().filter(is_unset).enumerate() {
            own.replace_range(key.span.start - start..key.span.end - start, &format!("\"wirebay:unset{count}\""));
        }
        let borrows = config.is_alias || config.keys.iter().any(|key| key.name == "<<");
        let others = self.members.iter().filter(|it| it.key.name != "config").flat_map(|it| &it.keys);
        if let Some(key) = others.chain(&self.deeper).find(is_unset).filter(|_| borrows) {
            return Err(format!("`{}` comes from an alias or a merge, so a null cannot take it out", key.name));
        }

        let own = (config.scalar.as_deref() != Some("")).then_some(own);
        let ours = edits.set.iter().map(pair);
        let value = if self.is_flow {
            format!(" {{{}\n}}, ", ours.chain(own.map(|own| format!("<<: {own}"))).collect::<Vec<_>>().join(", "))
        } else {
            let lead = format!("\n{} ", indentation(text, config.key.span.start));
            let own = own.map(|own| format!("<<:{}", own.split_inclusive('\n').collect::<Vec<_>>().join(" ")));
            let last_break = if own.is_none() { "\n" } else { "" };
            ours.chain(own).map(|entry| format!("{lead}{entry}")).collect::<String>() + last_break
        };
        Ok((start..end, value))
    }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |found| found + 1)
}

fn indentation(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches(' ').len()]
}

fn pair((key, value): (&String, &Json)) -> String {
    format!("{}: {}", flow(&key.as_str().into()), flow(value))
}

/// JSON is YAML, but for the characters that YAML takes for line breaks or does not allow.
fn flow(value: &Json) -> String {
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    value.to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(format: Format, text: &str) -> Result<String, String> {
        let object = |json: Json| json.as_object().unwrap().clone();
        let (fields, set) = (object(json!({"salt": "new"})), object(json!({"n:a": ["\u{85}"]})));
        format.edit(text, &Edits { fields, set, unset: vec!["n:gone".to_owned()] })
    }

    #[test]
    fn the_text_of_the_users_entries_stays_in_every_layout() {
        let ours = r#""n:a": ["\u0085"]"#;
        for (text, expected) in [
            (
                "config: # é\n n:b: False\n n:gone: |\n  x\nsalt: s",
                format!("config:\n {ours}\n <<: # é\n  n:b: False\n  \"wirebay:unset0\": |\n   x\nsalt: s"),
            ),
            (
                "---\r\n  config: &c {b: 0o7}\r\n...\r\n",
                format!("---\r\n  \"salt\": \"new\"\n  config:\n   {ours}\n   <<: &c {{b: 0o7}}\r\n...\r\n"),
            ),
            ("config:\nsalt: s\n", format!("config:\n {ours}\nsalt: s\n")),
            ("{config: {b: 1.0}, salt: s}", format!("{{config: {{{ours}, <<:  {{b: 1.0}}, \n}}, salt: s}}")),
            ("salt: s", "\"config\": {\"n:a\":[\"\\u0085\"]}\nsalt: s".to_owned()),
            ("# nothing\n", r#"{"salt":"new","config":{"n:a":["\u0085"]}}"#.to_owned()),
        ] {
            assert_eq!(edit(Format::Yaml, text), Ok(expected));
        }
        let edited = edit(Format::Json, r#"{"salt": "s", "config": {"n:gone": 1, "n:b": 1.50}}"#);
        assert_eq!(edited.unwrap(), "{\"salt\":\"s\",\"config\":{\"n:b\":1.50,\"n:a\":[\"\u{85}\"]}}");
    }

    #[test]
    fn what_cannot_be_edited_is_told_why() {
        for (text, cause) in [
            ("- a", "must hold a map"),
            ("config:\n  a: [", "line"),
            ("base: &b {n:gone: 1}\nconfig:\n  <<: *b", "`n:gone` comes from an alias"),
        ] {
            let error = edit(Format::Yaml, text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
