//! Turns a file's bytes into text, and edited text back into the same encoding.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::{Place, Problem, ProblemKind};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const ADVICE: &str = "save the file as UTF-8, or as UTF-16 with a byte-order mark";

/// How a file's text was saved, so that it can be saved the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    charset: &'static encoding_rs::Encoding,
    has_mark: bool,
}

/// UTF-8 with no byte-order mark.
impl Default for Encoding {
    fn default() -> Encoding {
        Encoding { charset: UTF_8, has_mark: false }
    }
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let text = [if self.has_mark { BYTE_ORDER_MARK } else { "" }, text].concat();
        // encoding_rs has no encoder for UTF-16.
        if self.charset == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.charset == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }
}

/// Where a file first fails to be text.
struct InvalidText {
    charset: &'static str,
    line: u32,
    column: u32,
}

fn decode_bytes(bytes: &[u8]) -> Result<(String, Encoding), InvalidText> {
    let (text, charset, malformed) = UTF_8.decode(bytes);
    // NUL is valid UTF-8, but no text file has one. Binary files do, and so does UTF-16 that lacks its mark.
    let invalid = if malformed { text.find(['\0', char::REPLACEMENT_CHARACTER]) } else { text.find('\0') };
    let Some(offset) = invalid else {
        let has_mark = charset != UTF_8 || bytes.starts_with(BYTE_ORDER_MARK.as_bytes());
        return Ok((text.into_owned(), Encoding { charset, has_mark }));
    };
    let before = text[..offset].replace("\r\n", "\n");
    let lines = before.split(['\n', '\r']);
    let column = lines.clone().next_back().unwrap_or_default().chars().count() as u32 + 1;
    Err(InvalidText { charset: charset.name(), line: lines.count() as u32, column })
}

/// A file's text without its byte-order mark. It is UTF-8 unless that mark says UTF-16. Line ends stay as they are.
///
/// The problem has a line and a column, and the caller fills in the file.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), Box<Problem>> {
    decode_bytes(bytes).map_err(|InvalidText { charset, line, column }| {
        let problem = Problem::error(ProblemKind::Syntax, format!("this is not valid {charset} text; {ADVICE}"));
        Box::new(problem.at(Place { file: String::new(), line, column }))
    })
}

/// The text of a file that a module or an arg names as `name`. The error is reported where that name is written.
pub(crate) fn decode_named(name: &str, bytes: &[u8]) -> Result<String, String> {
    decode_bytes(bytes).map(|(text, _)| text).map_err(|InvalidText { charset, line, column }| {
        format!("the file `{name}` is not {charset} text at line {line}, column {column}; {ADVICE}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(order).collect()
    }

    #[test]
    fn bytes_that_are_not_text_are_refused_with_their_place_and_the_fix() {
        for (bytes, charset, line, column) in [
            (utf16("a: 1\nb: é", u16::to_le_bytes), "UTF-8", 1, 2),
            (utf16("a: 1", u16::to_be_bytes), "UTF-8", 1, 1),
            (b"a\r\nb\r\xc3\xa9\xe9".to_vec(), "UTF-8", 3, 2),
            ([utf16("\u{feff}a\nbc", u16::to_le_bytes), vec![b'd']].concat(), "UTF-16LE", 2, 3),
        ] {
            let problem = decode(&bytes).unwrap_err().to_string();
            assert_eq!(problem, format!(":{line}:{column}: this is not valid {charset} text; {ADVICE}"));
            let named = format!("the file `f` is not {charset} text at line {line}, column {column}; {ADVICE}");
            assert_eq!(decode_named("f", &bytes), Err(named));
        }
    }

    #[test]
    fn a_replacement_character_that_is_really_in_the_file_is_text() {
        assert_eq!(decode("a\u{fffd}".as_bytes()).unwrap(), ("a\u{fffd}".to_owned(), Encoding::default()));
    }
}
