//! Cuts an HCL file into its blocks and attributes.
//!
//! The library's parser refuses some valid expressions, and runs past the end of an empty heredoc. So it gets one expression
//! at a time, and one that it cannot be trusted with becomes `unparsed("TEXT")`, which has no value and keeps its references.

use hcl::{Attribute, Block, BlockLabel, Body, Expression, Identifier, Structure, expr::FuncCall};

/// The library's parser recurses for each level of an expression, and this one for each level of blocks.
const MAX_LEVELS: usize = 32;
const MAX_BLOCK_LEVELS: usize = 200;

/// The error names a line.
pub fn parse_hcl(content: &[u8]) -> Result<Body, String> {
    let text = String::from_utf8_lossy(content).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut scanner = Scanner { text: &text, at: 0 };
    scanner.body(0).map_err(|cause| {
        let line = 1 + text.bytes().take(scanner.at).filter(|byte| *byte == b'\n').count();
        format!("line {line}: {cause}")
    })
}

enum Open<'a> {
    Bracket,
    Quote,
    Heredoc(&'a str),
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, start: &str) -> bool {
        let is_there = self.rest().starts_with(start);
        self.at += if is_there { start.len() } else { 0 };
        is_there
    }

    fn eat_while(&mut self, takes: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|letter| !takes(letter)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn step(&mut self) {
        self.at += self.rest().chars().next().map_or(0, char::len_utf8);
    }

    fn word(&mut self) -> &'a str {
        self.eat_while(|letter| letter.is_alphanumeric() || "_-".contains(letter) || !letter.is_ascii())
    }

    /// Spaces and comments, up to the end of the line.
    fn skip_blank(&mut self) {
        loop {
            self.eat_while(|letter| letter != '\n' && letter.is_whitespace());
            if self.eat("/*") {
                self.at = self.rest().find("*/").map_or(self.text.len(), |end| self.at + end + 2);
            } else if self.eat("#") || self.eat("//") {
                self.eat_while(|letter| letter != '\n');
            } else {
                return;
            }
        }
    }

    fn body(&mut self, level: usize) -> Result<Body, &'static str> {
        let mut body = Vec::<Structure>::new();
        loop {
            self.skip_blank();
            match () {
                () if self.eat("\n") => continue,
                () if level == MAX_BLOCK_LEVELS => return Err("blocks nest deeper than 200 levels"),
                () if level > 0 && self.eat("}") => return Ok(Body(body)),
                () if self.rest().is_empty() => {
                    return (level == 0).then_some(Body(body)).ok_or("a block is not closed");
                }
                () => {}
            }
            let name = Some(self.word()).filter(|it| !it.is_empty()).ok_or("expected a block or an attribute")?;
            let name = Identifier::unchecked(name);
            self.skip_blank();
            body.push(match self.eat("=") {
                true => Attribute { key: name, expr: self.expression(false)? }.into(),
                false => Block { identifier: name, labels: self.labels()?, body: self.body(level + 1)? }.into(),
            });
        }
    }

    fn labels(&mut self) -> Result<Vec<BlockLabel>, &'static str> {
        let mut labels = Vec::new();
        while !self.eat("{") {
            let label = match self.rest().starts_with('"').then(|| self.expression(true)).transpose()? {
                Some(Expression::String(text)) => Some(text),
                Some(_) => None,
                None => Some(self.word().to_owned()).filter(|word| !word.is_empty()),
            };
            labels.push(BlockLabel::String(label.ok_or("expected a label, `{` or `=`")?));
            self.skip_blank();
        }
        Ok(labels)
    }

    /// It ends with its line, or with the block that it stands in. A label ends with its quote.
    fn expression(&mut self, is_label: bool) -> Result<Expression, &'static str> {
        self.skip_blank();
        let (start, mut end, mut open, mut is_trusted) = (self.at, self.at, Vec::new(), true);
        loop {
            if matches!(open.last(), None | Some(Open::Bracket)) {
                self.skip_blank();
            }
            let has_ended = self.rest().starts_with(['\n', '}']) || (is_label && end > start);
            match open.last() {
                None if has_ended || self.rest().is_empty() => break,
                _ if self.rest().is_empty() => {
                    self.at = start;
                    return Err("a quote, a bracket or a heredoc is not closed");
                }
                None | Some(Open::Bracket) => is_trusted &= self.code(&mut open),
                Some(Open::Quote) if self.eat("\"") => drop(open.pop()),
                Some(Open::Quote) if self.eat("\\") => self.step(),
                Some(Open::Heredoc(marker)) if self.is_at_marker(marker) => {
                    self.eat_while(|letter| letter != '\n');
                    open.pop();
                }
                _ if self.eat("$${") || self.eat("%%{") => {}
                _ if self.eat("${") || self.eat("%{") => open.push(Open::Bracket),
                _ => self.step(),
            }
            (end, is_trusted) = (self.at, is_trusted && open.len() <= MAX_LEVELS);
        }
        let text = &self.text[start..end];
        let parsed = is_trusted.then(|| hcl::parse(&format!("x = {text}\n")).ok()?.into_attributes().next()).flatten();
        Ok(parsed.map_or_else(|| FuncCall::builder("unparsed").arg(text).build().into(), |it| it.expr))
    }

    /// One token outside any text. Returns false if it begins a heredoc that is empty.
    fn code(&mut self, open: &mut Vec<Open<'a>>) -> bool {
        if self.eat("<<-") || self.eat("<<") {
            let marker = self.word();
            self.eat("\n");
            open.push(Open::Heredoc(marker));
            return !self.is_at_marker(marker);
        }
        match self.rest().chars().next() {
            Some('"') => open.push(Open::Quote),
            Some('(' | '[' | '{') => open.push(Open::Bracket),
            Some(')' | ']' | '}') => drop(open.pop()),
            _ => {}
        }
        self.step();
        true
    }

    fn is_at_marker(&self, marker: &str) -> bool {
        self.text[..self.at].ends_with('\n') && self.rest().lines().next().is_some_and(|line| line.trim() == marker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_an_odd_expression_is_read_as_it_is_written() {
        for odd in [
            "<<-END\n  END",
            "{a = <<A\nA\n b = <<A\n}\" ${\"}\"} A\nA\n}",
            "123456789012345678901234567890e400",
            "provider::time::rfc3339_parse(\n\"a\" # )\n)",
            r#""$${ \" ${join("}", ["%{ if a }"])} \\" // }"#.replace("%{ if a }", "").as_str(),
            &format!("{}1{}", "(".repeat(10_000), ")".repeat(10_000)),
            "a /* \n } */ ? 1 : ü",
        ] {
            let text =
                format!("\u{feff}variable a {{\r\n x = {odd}\n}}\n/* \" */ variable \"b\" {{ y = \"end\" }} # {{");
            let body = parse_hcl(text.as_bytes()).unwrap();
            let [_, last] = body.blocks().collect::<Vec<_>>()[..] else { panic!("{odd}") };
            assert_eq!((last.labels[0].as_str(), &last.body), ("b", &hcl::parse("y = \"end\"").unwrap()), "{odd}");
        }
    }

    #[test]
    fn an_empty_heredoc_has_no_value_and_a_broken_file_names_its_line() {
        let body = parse_hcl(b"a = <<E\nE\nb = <<E\nx\nE").unwrap();
        let values: Vec<_> = body.attributes().map(|it| crate::wrap::constant(&it.expr)).collect();
        assert_eq!(values, [None, Some("x\n".into())]);
        assert!(parse_hcl(b"\na = [\n\n").unwrap_err().starts_with("line 2: "));
    }
}
