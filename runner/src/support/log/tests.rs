use std::{process::Command, sync::Arc};

use parking_lot::Mutex;
use proptest::prelude::*;
use wirebay_library::Value;

use super::Log;

const SECRET: &str = "first \"line\" of it/é?>>>\nsecond~line+&=??? and enough more of it to make base64 wrap around\n";

fn log(secret: &str) -> (Log, impl Fn() -> Vec<String> + use<>) {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let sink = lines.clone();
    let log = Log::new(move |line| sink.lock().push(line.text));
    log.conceal(&Value::secret(secret));
    (log, move || std::mem::take(&mut *lines.lock()))
}

fn streamed(secret: &str, bytes: &[u8], size: usize) -> Vec<String> {
    let (log, lines) = log(secret);
    let mut stream = log.stream();
    bytes.chunks(size).for_each(|chunk| stream.push(chunk));
    stream.finish();
    lines()
}

#[test]
fn a_secret_is_masked_however_real_tools_print_it() {
    for script in [
        r#"printf %s "$S""#,
        "echo $S",
        r#"printf %s "$S" | tail -n 1"#,
        r#"printf %s "$S" | fold -w 2"#,
        r#"printf %s "$S" | grep --color=always line"#,
        r#"printf %s "$S" | base64"#,
        r#"echo "$S" | openssl base64"#,
        r#"printf a%sz "$S" | base64 | tr +/ -_"#,
        r#"printf ab%s "$S" | base64 -w 0"#,
        r#"printf %s "$S" | head -n 1 | base64"#,
    ] {
        let printed = Command::new("sh").args(["-c", script]).env("S", SECRET).output().unwrap();
        assert!(printed.stderr.is_empty() && printed.stdout.len() > 20, "{script}");
        for size in [1, 7, 1000] {
            let shown = streamed(SECRET, &printed.stdout, size).concat();
            // What is left encodes the text around the secret.
            assert!(shown.contains("***") && shown.replace('*', "").len() <= 8, "{script}: {shown}");
        }
    }
}

#[test]
fn json_and_url_encodings_are_masked() {
    let (log, _) = log("p@ss \"w/é\"\n<2>");
    for form in [
        r#"p@ss \"w/é\"\n<2>"#,
        r#"p@ss \"w/\u00e9\"\n<2>"#,
        r#"p@ss \"w/é\"\n\u003c2\u003e"#,
        "p%40ss%20%22w%2F%C3%A9%22%0A%3C2%3E",
        "p%40ss+%22w%2f%c3%a9%22%0a%3c2%3e",
        "p%40ss%20%22w/%C3%A9%22%0A%3C2%3E",
    ] {
        assert_eq!(log.mask(&format!("x={form};")), "x=***;");
    }
}

/// Each prints `$S` in the spellings of one family, with a NUL after each. Ansible's Python has PyYAML.
const SPELLERS: [&str; 2] = [
    r#"exec "$(dirname "$(realpath "$(command -v ansible-playbook)")")/python" -c '
import json, os, shlex, yaml
def dump(dumper, **options):
    return lambda it: yaml.dump(it, Dumper=dumper, width=9, **options).removesuffix("...\n")
ways = [repr, ascii, json.dumps, shlex.quote] + [
    dump(dumper, default_style=style, allow_unicode=unicode)
    for dumper in (yaml.Dumper, yaml.CDumper) for style in (None, chr(39), chr(34), ">") for unicode in (True, False)]
for form in [way(os.environ["S"]) for way in ways] + [repr(os.environb[b"S"])[1:]]:
    print(form, repr(shlex.quote(form)) if form.isascii() and chr(10) not in form else form, sep="\0", end="\0")
print(json.dumps(repr(repr(os.environ["S"]))), end="\0")'"#,
    r#"for LC_ALL in C C.UTF-8; do printf '%q\0%s\0' "$S" "${S@Q}"; declare -p S | cut -d= -f2-; printf '\0'; done"#,
];

#[test]
fn a_secret_is_masked_as_python_shells_and_yaml_spell_it() {
    for secret in [
        r#"Zebra7\Quartz9'x"y"#,
        "Zebra7 is $(a) `long` one: with #spaces  to fold at Quartz9",
        "Zebra7\té\u{1b}\u{7}\u{1}\u{7f}'Quartz9",
        "Zebra7\u{a0}é\u{200b}€😀e\u{301}\"Quartz9",
    ] {
        for script in SPELLERS {
            let printed = Command::new("bash").args(["-c", script]).env("S", secret).output().unwrap();
            assert!(printed.status.success(), "{}", String::from_utf8_lossy(&printed.stderr));
            for form in printed.stdout.split(|byte| *byte == 0).filter(|form| !form.is_empty()) {
                let shown = streamed(secret, form, 5).concat();
                let is_masked = shown.contains("***") && !shown.contains(char::is_alphabetic);
                assert!(is_masked, "{} shows as {shown}", String::from_utf8_lossy(form));
            }
        }
    }
}

#[test]
fn a_secret_that_is_mostly_quotes_is_masked_and_its_letters_alone_are_not() {
    let (log, _) = log(r#"a'b"c"#);
    assert_eq!(log.mask(r#"abc a\'b"c a''b"c a'"'"'b"c a\\'b\"c"#), "abc *** *** *** ***");
}

#[test]
fn only_what_is_secret_and_long_enough_is_masked() {
    let (log, _) = log("abc");
    assert_eq!(log.mask("abc 1234"), "abc 1234");
    log.for_resource("r").conceal(&vec!["plain".into(), Value::secret(serde_json::json!({"pin": [1234]}))].into());
    assert_eq!(log.mask("abc plain pin 1234"), "abc plain pin ***");
}

#[test]
fn a_pause_shows_what_has_arrived_and_not_the_start_of_a_secret() {
    let (log, lines) = log("hunter2-and-more");
    let mut stream = log.stream();
    for (piece, expected) in [
        (&b"working..."[..], &["working..."][..]),
        (b"\nkey: hun", &["key: "]),
        (b"ter2-\n", &["***"]),
        (b"and-more!\n", &["***!"]),
        (b"caf\xc3", &["caf"]),
        (b"\xa9\n", &["é"]),
    ] {
        stream.push(piece);
        stream.flush();
        assert_eq!(lines(), expected);
    }
}

#[test]
fn any_bytes_become_lines() {
    let lines = streamed(SECRET, b"\x1b[31mred\x1b[0m\r\n\nbad \xff\n1%\r2%\rlast", 3);
    assert_eq!(lines, ["\x1b[31mred\x1b[0m", "", "bad \u{fffd}", "1%", "2%", "last"]);
    let huge = "€".repeat(50_000);
    let lines = streamed(SECRET, huge.as_bytes(), 10_000);
    assert!(lines.concat() == huge && lines.iter().all(|line| line.len() <= 16 << 10));
}

#[test]
fn a_flood_keeps_its_start_and_its_end_and_counts_the_rest() {
    let (log, lines) = log("");
    (0..20_000).for_each(|number| log.write_masked(format!("{number:01000}")));
    log.close();
    log.close();
    let lines = lines();
    assert!(lines.iter().map(|line| line.len() + 1).sum::<usize>() <= 8 << 20);
    assert_eq!((lines[0].parse(), lines[lines.len() - 1].parse()), (Ok(0), Ok(19_999)));
    let notes: Vec<_> = lines.iter().filter(|line| line.starts_with('[')).collect();
    assert!(notes.len() == 1 && notes[0].starts_with(&format!("[{} lines", 20_001 - lines.len())));
}

proptest! {
    #[test]
    fn the_size_of_reads_changes_nothing(text in "[abé'\\\\ \n\r]{0,60}", secret in "[ab]{4,6}", size in 1..9_usize) {
        let lines = streamed(&secret, text.as_bytes(), size);
        prop_assert!(!lines.concat().contains(&secret));
        prop_assert_eq!(lines, streamed(&secret, text.as_bytes(), 1000));
    }

    #[test]
    fn pauses_among_any_bytes_let_no_secret_through(noise in "[ab\x1b\\[m1\n é]{0,40}", size in 1..9_usize) {
        let (log, lines) = log("abbaab");
        let mut stream = log.stream();
        for chunk in format!("{noise}abbaab{noise}").as_bytes().chunks(size) {
            stream.push(chunk);
            stream.flush();
        }
        stream.finish();
        prop_assert!(!lines().concat().contains("abbaab"));
    }
}
