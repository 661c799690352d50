use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{Blueprint, ProblemKind, decode};

fn read(text: &str) -> serde_json::Value {
    parse("f", text.as_bytes()).unwrap().value().shown()
}

#[track_caller]
fn refused(bytes: impl AsRef<[u8]>, words: &str) -> ProblemKind {
    let problem = parse("f", bytes.as_ref()).unwrap_err();
    assert!(problem.to_string().contains(words), "wanted {words:?}, got {problem}");
    problem.kind
}

#[test]
fn a_plain_scalar_is_typed_only_if_it_prints_back_the_same() {
    let typed = read("[1.10, -3, true, ~, null, 0644, no, True, 0x10, 1_000, +1, '5', !!str 6, 1.2.3, NULL]");
    let expected = r#"[1.10,-3,true,null,null,"0644","no","True","0x10","1_000","+1","5","6","1.2.3","NULL"]"#;
    assert_eq!(typed.to_string(), expected);
    assert_eq!(read("{1.10: a, null: b, true: c}"), json!({"1.10": "a", "null": "b", "true": "c"}));
}

#[test]
fn utf8_and_marked_utf16_read_the_same_and_are_written_back_as_they_were() {
    for mark in ["", "\u{feff}"] {
        let text = format!("{mark}---\r\na: é\r\nb: |\r\n  x\r\n  y\r\n");
        let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        for bytes in [text.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            if mark.is_empty() && bytes != text.as_bytes() {
                refused(bytes, "save the file as UTF-8, or as UTF-16 with a byte-order mark");
                continue;
            }
            assert_eq!(parse("f", &bytes).unwrap().value().shown(), json!({"a": "é", "b": "x\ny\n"}));
            let (decoded, encoding) = decode(&bytes).unwrap();
            assert_eq!(encoding.encode(&decoded), bytes);
        }
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let merged = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: *a");
    assert_eq!(merged["c"], json!({"x": 3, "y": 1, "z": 2}));
    assert_eq!(merged["d"], merged["a"]);
}

#[test]
fn a_stray_document_marker_is_harmless() {
    assert_eq!(read("---\na: 1\n...\n---\n# end\n"), json!({"a": 1}));
}

#[test]
fn broken_yaml_is_refused_at_its_place() {
    refused("a: 1\nb:\n  c: 1\n  c: 2", "f:4:3: duplicate key `c`; the first is on line 3");
    refused("a: 1\n---\nb: 2", "f:3:1: a second YAML document");
    refused("x: 1\nversion: 2", "f:2:1: `version` 2 is newer");
    refused("version: one", "`version` must be 1");
    refused(b"a: 1\nb: caf\xe9", "f:2:7: this is not valid UTF-8");
    refused("a: [1, 2\n", "this is not valid YAML");
    refused("a: *nowhere", "f:1:4");
    refused("a: &a [*a]", "inside its own anchor");
    refused("a: {<<: 1}", "`<<` merges maps");
    refused("a: !vault x", "the tag `!vault`");
    refused("a: {{ x }}", "a key must be text");
}

#[test]
fn a_tab_in_the_indentation_is_named() {
    refused("a:\n\tb: 1", "f:2:1: a tab in the indentation");
    refused("a:\n  b: x\n\tc: 1", "f:3:1: a tab in the indentation");
    refused("a:\n  b:\n  \tc: 1", "f:3:3: a tab in the indentation");
    refused("a:\n  b:\n    \tc: 1", "f:3:5: a tab in the indentation");
    refused("a:\n  b: x\n    \tc: 1", "f:3:5: a tab in the indentation");
    refused("a:\n  b: [1]\n  \tc: 1", "f:3:3: a tab in the indentation");
    refused("\ta: 1", "f:1:1: a tab in the indentation");
    assert_eq!(read("{\n\t\"a\": {\n\t\t\"b\":\t1\n\t}\n}\n\t\n"), json!({"a": {"b": 1}}));
    refused("a:\n\t- 1", "f:2:1: a tab in the indentation");
    assert_eq!(read("a: |\n  all:\n  \tmake\n"), json!({"a": "all:\n\tmake\n"}));
}

#[test]
fn an_expression_that_needs_quotes_is_told_so() {
    let texts = [
        "a: {b: ${{ x }}}",
        "a: {b: ${{ x }} }",
        "a: [${{ x }}]",
        "a: ${{ x ? y : z }}",
        "- ${{ x ? y : z }}",
        "a: {b: out/${{ x }}.txt, c: 1}",
    ];
    for text in texts {
        refused(text, "YAML needs an expression quoted");
    }
}

#[test]
fn each_limit_is_named() {
    let laughs: String =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    let tower: String = (1..99).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    let kinds = [
        refused(format!("a0: &a0 x\n{laughs}"), "aliases expand past the limit"),
        refused(format!("a0: &a0 x\n{tower}"), "limit of 64 levels"),
        refused("[".repeat(100_000), "limit of 64 levels"),
        refused("- ".repeat(100_000), "limit of 64 levels"),
        refused(vec![b' '; Blueprint::MAX_BYTES as usize + 1], "limit of 32 MiB"),
    ];
    assert_eq!(kinds, [ProblemKind::Limit; 5]);
}

proptest! {
    #[test]
    fn any_text_is_read_or_refused_with_a_place(text in r#"[a1:\- \n\t\[\]{},&*<#'"|$é?!]{0,40}"#) {
        if let Err(problem) = parse("f", text.as_bytes()) {
            prop_assert!(problem.place.is_some_and(|place| place.file == "f" && place.line > 0));
        }
    }

    #[test]
    fn a_plain_scalar_keeps_its_spelling(text in "-?[0-9][0-9eE._x+]{0,8}") {
        let value = parse("f", text.as_bytes()).unwrap().value();
        prop_assert_eq!(value.as_text().unwrap(), text);
    }
}

#[test]
fn a_slip_in_pasted_text_is_named_at_its_place() {
    refused("names: [*.example.test]", "f:1:9: `*` starts an alias");
    refused("version:\u{a0}1\n\ninstances: {}", "f:1:9: a no-break space");
    refused("a: 1\nversion:\u{a0}1\nb: 2", "f:2:9: a no-break space");
    refused("a:\n  b:\u{a0}1", "f:2:5: a no-break space");
    refused("a:\n\u{a0}\u{a0}b: 1", "f:2:1: a no-break space");
    refused("```yaml\na: 1\n```", "f:1:1: a Markdown fence");
    refused("a: 1\n```\n", "f:2:1: a Markdown fence");
    assert_eq!(read("a: Note:\u{a0}x"), json!({"a": "Note:\u{a0}x"}));
}
