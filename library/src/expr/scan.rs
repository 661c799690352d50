//! Finds the expressions in a string.

use super::excerpt;

pub(super) const OPEN: &str = "${{";
const CLOSE: &[u8] = b"}}";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Piece<'a> {
    Text(String),
    Expression(&'a str),
}

/// No text piece is empty, and no two are neighbours.
pub(super) fn pieces(mut rest: &str) -> Result<Vec<Piece<'_>>, String> {
    let (mut pieces, mut text) = (Vec::new(), String::new());
    while let Some((before, after)) = rest.split_once(OPEN) {
        if let Some(before) = before.strip_suffix('$') {
            text.extend([before, OPEN]);
            rest = after;
            continue;
        }
        text.push_str(before);
        if !text.is_empty() {
            pieces.push(Piece::Text(std::mem::take(&mut text)));
        }
        let end = end_of_expression(after.as_bytes()).ok_or_else(|| {
            format!(
                "`{OPEN} {}` has no closing `}}}}`, or a quote or brace in it is left open; for the text itself, write `${OPEN}`",
                excerpt(after)
            )
        })?;
        pieces.push(Piece::Expression(after[..end].trim()));
        rest = &after[end + CLOSE.len()..];
    }
    text.push_str(rest);
    if !text.is_empty() {
        pieces.push(Piece::Text(text));
    }
    Ok(pieces)
}

/// Where the first `}}` stands that is in no string and closes no map.
fn end_of_expression(code: &[u8]) -> Option<usize> {
    let (mut at, mut braces, mut in_comment) = (0, 0_usize, false);
    loop {
        match *code.get(at)? {
            b'}' if braces == 0 && code[at..].starts_with(CLOSE) => return Some(at),
            b'\n' => in_comment = false,
            _ if in_comment => {}
            b'/' => in_comment = code[at..].starts_with(b"//"),
            b'{' => braces += 1,
            b'}' => braces = braces.saturating_sub(1),
            b'"' | b'\'' => at = last_of_string(code, at)?,
            _ => {}
        }
        at += 1;
    }
}

/// The last byte of the string literal whose first quote is at `start`.
fn last_of_string(code: &[u8], start: usize) -> Option<usize> {
    let triple = [code[start]; 3];
    let quote = if code[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let raw = matches!(code[..start], [.., b'r' | b'R'] | [.., b'r' | b'R', b'b' | b'B']);
    let mut at = start + quote.len();
    while !code.get(at..).filter(|rest| !rest.is_empty())?.starts_with(quote) {
        at += if code[at] == b'\\' && !raw { 2 } else { 1 };
    }
    Some(at + quote.len() - 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn code() -> impl Strategy<Value = String> {
        let leaf = prop_oneof![
            "[a-q]{1,3}",
            r#""([}{$'é]|\\"|\\\\){1,6}""#,
            r#"r'[}{$"\\]{1,6}'"#,
            r#"'''([}{$"\n]|' ){0,6}'''"#,
            "a // it's [{\"]\n \\+ b",
        ];
        leaf.prop_recursive(4, 16, 2, |inner| {
            (inner.clone(), inner).prop_map(|(key, value)| format!("{{{key}:{value}}}"))
        })
    }

    proptest! {
        #[test]
        fn text_and_expressions_come_apart_as_they_were_put_together(
            parts in prop::collection::vec((r#"([$'"}{é\n]|\$\{\{){0,6}x"#, code(), " ?"), 0..4),
        ) {
            let (mut source, mut expected) = (String::new(), Vec::new());
            for (text, code, pad) in &parts {
                source += &format!("{}${{{{{pad}{code}{pad}}}}}", text.replace(OPEN, "$${{"));
                expected.extend([Piece::Text(text.clone()), Piece::Expression(code)]);
            }
            prop_assert_eq!(pieces(&source), Ok(expected));
        }

        #[test]
        fn any_string_is_split_into_parts_of_itself_or_refused(source in r#"([$'"}{é\n\\r/]|\$\{\{|\}\}){0,24}"#) {
            match pieces(&source) {
                Ok(pieces) => for piece in pieces {
                    match piece {
                        Piece::Text(text) => prop_assert!(!text.is_empty()),
                        Piece::Expression(code) => prop_assert!(source.contains(code)),
                    }
                },
                Err(message) => prop_assert!(message.contains("no closing")),
            }
        }
    }
}
