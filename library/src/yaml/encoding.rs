//! The encodings in which editors save a file.

use super::Spot;
use crate::{Problem, ProblemKind};

const MARK: char = '\u{feff}';

/// How a file's text was saved, so that it can be saved the same way. The default is UTF-8 with no byte-order mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    form: Form,
    marked: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Form {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let text: String = self.marked.then_some(MARK).into_iter().chain(text.chars()).collect();
        match self.form {
            Form::Utf8 => text.into_bytes(),
            Form::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Form::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// A file's text without its byte-order mark. Line ends stay as they are. The problem's place names no file.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), Box<Problem>> {
    // YAML starts with an ASCII character, so a zero byte tells UTF-16 that has no mark.
    let (form, decoder) = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => (Form::Utf16Le, encoding_rs::UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => (Form::Utf16Be, encoding_rs::UTF_16BE),
        _ => (Form::Utf8, encoding_rs::UTF_8),
    };
    let (text, malformed) = decoder.decode_without_bom_handling(bytes);
    let marked = text.starts_with(MARK);
    let text = text.strip_prefix(MARK).unwrap_or(&text);
    let bad = if malformed { text.find(char::REPLACEMENT_CHARACTER) } else { text.find('\0') };
    let Some(bad) = bad else { return Ok((text.to_owned(), Encoding { form, marked })) };
    let line = text[..bad].rsplit('\n').next().unwrap_or_default();
    let spot = Spot { line: text[..bad].matches('\n').count() as u32 + 1, column: line.chars().count() as u32 + 1 };
    let message = format!("this is not valid {} text; save the file as UTF-8", decoder.name());
    Err(Box::new(Problem::error(ProblemKind::Syntax, message).at(spot.in_file(""))))
}
