//! Text that is put together from plain parts and secrets: what a diff shows of it, and what it never does.

use std::sync::Arc;

use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;
use wirebay_library::{Change, Files, Hasher, Map, MaskedText, Scope, Seal, Template, Value, sealed};

const TEMPLATES: [(&str, &str); 12] = [
    ("print", "user = {{ v.plain }}\npassword = {{ v.secret }}\n"),
    ("loop", "{% for it in [v, v] %}\n  {{- it.secret -}} ;{{ it['plain'] | upper }}{% endfor %}"),
    ("test", "{% if v.secret < 'Ж' %}low{% else %}high{% endif %} {{ v.secret }}"),
    ("filter", "x {{ v.secret | reverse }}"),
    ("length", "x {{ v.secret | length }}"),
    ("set", "{% set s = v.secret %}{{ s }}{% if s > 'Ж' %} high{% endif %}."),
    ("capture", "{% set s %}{{ v.secret }}{% endset %}{{ s }}{% if s > 'Ж' %} high{% endif %}."),
    ("macro", "{% macro m() %}{{ v.secret }}{% endmacro %}{{ m() if m() > 'Ж' else 'low' }}."),
    ("block", "x {% filter lower %}{{ v.secret }}{% endfilter %}"),
    ("whole", "x {{ v }} {{ v | tojson }}"),
    ("items", "{% for name, it in v | items %}{{ name }}={{ it }};{% endfor %}"),
    ("choice", "x {{ [v.secret, 'Ж'] | sort | first }}"),
];

fn evaluate(source: &str, secrets: &[String]) -> Value {
    let files = Files::new(TEMPLATES.map(|(name, text)| (name.to_owned(), text.into())));
    let secrets: Map = secrets.iter().enumerate().map(|(at, it)| (format!("s{at}"), Value::secret(&**it))).collect();
    let scope = Scope::new(files).with("secrets", secrets);
    Template::parse(source.into()).unwrap().eval(&scope).unwrap_or_else(|error| panic!("{source}: {error}"))
}

fn masked(before: &Value, after: &Value) -> Option<MaskedText> {
    MaskedText::of(&Change::of("text", before.clone(), after.clone()))
}

fn shown(source: &str) -> Option<String> {
    masked(&Value::Null, &evaluate(source, &["hunter2".into(), "swordfish".into()]))?.after
}

/// An expression that gives text.
fn expression(rng: &mut StdRng, depth: usize) -> String {
    let choice = if depth == 0 { rng.gen_range(0..2) } else { rng.gen_range(0..24) };
    let (secret, number) = (rng.gen_range(0..3), rng.gen_range(0..TEMPLATES.len()));
    let [a, b] = [(); 2].map(|()| if choice < 2 { String::new() } else { expression(rng, depth - 1) });
    match choice {
        0 => format!("secrets.s{secret}"),
        1 => format!("'plain{number} '"),
        2..=6 => format!("({a} + {b})"),
        7 | 8 => format!("[{a}, 'item', {b}].join(', ')"),
        9 => format!("['x', {a}, 'y'].join(secrets.s{secret})"),
        10 => format!("(secrets.s{secret} < 'Ж' ? 'low' + {a} : 'high' + {b})"),
        11 => format!("(secrets.s{secret} != null ? {a} : {b})"),
        12 => format!("{}({a})", ["base64", "sha256", "urlEncode", "toJson", "toYaml", "string"][number % 6]),
        13 => format!("string(size({a}))"),
        14 => format!("['a' + {a}, 'b' + {b}].filter(it, secrets.s{secret} < 'Ж').join('|')"),
        15 => format!("['<' + secrets.s{secret} + '>', '<Ж' + {a}].sort()[0]"),
        16 => format!("{{'true': 'yes' + {a}, 'false': 'no' + {b}}}[string(secrets.s{secret} < 'Ж')]"),
        17 => format!("[{a}, {b}].map(it, '[' + it + ']').join()"),
        18 => format!("({a}).reverse()"),
        19 => format!("['a' + {a}, 'b' + {b}].slice(0, size(secrets.s{secret}) % 2 + 1).join('|')"),
        _ => format!("template('{}', {{'v': {{'plain': 'name', 'secret': {a}}}}})", TEMPLATES[number].0),
    }
}

/// Of any length, and of characters that no plain part has.
fn secrets(rng: &mut StdRng) -> Vec<String> {
    let alphabet = ['Б', 'Д', 'Ф', 'Ю', 'Я', '§'];
    let mut secret = || (0..rng.gen_range(0..12)).map(|_| alphabet[rng.gen_range(0..6)]).collect::<String>();
    vec![secret(), secret(), secret()]
}

/// A rendering that is the same for all values of the secrets holds no part of one, nor its length, hash or order.
#[test]
fn no_rendering_depends_on_the_value_of_a_secret() {
    let mut rendered = 0;
    for seed in 0..1500 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let source = format!("a = ${{{{ {} }}}}\nb = ${{{{ {} }}}}", expression(rng, 3), expression(rng, 2));
        let values = [(); 4].map(|()| evaluate(&source, &secrets(rng)));
        if !values[0].is_secret() {
            continue;
        }
        // There is none where a secret's text, such as a `low` that a condition gave, also stands in a plain part.
        let alone: Vec<_> = values.iter().filter_map(|value| masked(&Value::Null, value)?.after).collect();
        rendered += usize::from(alone.len() == values.len());
        for text in &alone {
            assert!(text.is_ascii(), "seed {seed}: {source}\n{text}");
            assert_eq!(*text, alone[0], "seed {seed}: {source}");
        }
        if let Some(MaskedText { before, after }) = masked(&values[0], &values[1]) {
            let after = after.unwrap();
            assert_eq!(after.contains("(changed secret)"), values[0] != values[1], "seed {seed}: {source}");
            assert_eq!([before.unwrap(), after.replace("changed ", "")], [&*alone[0]; 2], "seed {seed}: {source}");
        }
        assert_eq!(json!(values[0]), json!({"$secret": true}));
    }
    assert!(rendered > 1000, "only {rendered} texts had a rendering");
}

#[test]
fn only_text_that_is_joined_or_printed_shows_its_plain_parts() {
    let template =
        |name: &str| format!("${{{{ template('{name}', {{'v': {{'plain': 'ann', 'secret': secrets.s0}}}}) }}}}");
    for (source, expected) in [
        ("a=${{ secrets.s0 }};b=${{ 1 + 1 }}", "a=(secret);b=2"),
        ("${{ 'a=' + secrets.s0 + secrets.s1 + ';' }}", "a=(secret);"),
        ("${{ ['a', secrets.s0, 'b' + secrets.s1].join(' ') }}", "a (secret) b(secret)"),
        ("auth=${{ base64('ann:' + secrets.s0) }}", "auth=(secret)"),
        (&template("print"), "user = ann\npassword = (secret)\n"),
        (&template("loop"), "(secret);ANN(secret);ANN"),
    ] {
        assert_eq!(shown(source).as_deref(), Some(expected), "{source}");
    }
    let whole = ["secret('a' + secrets.s0)", "toJson('a' + secrets.s0)", "secrets.s1 == 'x' ? '' : 'a' + secrets.s0"];
    let templates = TEMPLATES[2..].iter().map(|(name, _)| template(name));
    for source in whole.iter().map(|it| format!("${{{{ {it} }}}}")).chain(templates) {
        assert_eq!(shown(&source), None, "{source}");
    }
}

#[test]
fn a_part_that_becomes_a_secret_or_stops_being_one_hides_both_sides() {
    let text = |source: &str| evaluate(source, &["hunter2".into(), "swordfish".into()]);
    let (open, hidden) = (text("a=hunter2 b=${{ secrets.s1 }}"), text("a=${{ secrets.s0 }} b=${{ secrets.s1 }}"));
    assert_eq!([masked(&open, &hidden), masked(&hidden, &open)], [None, None]);
    assert_eq!(masked(&hidden, &text("${{ secret('a=1 b=' + secrets.s1) }}")), None);
}

struct Hex;

impl Seal for Hex {
    fn seal(&self, plain: &[u8]) -> String {
        hex::encode(plain)
    }

    fn open(&self, sealed: &str) -> Result<Option<Vec<u8>>, String> {
        hex::decode(sealed).map(Some).map_err(|error| error.to_string())
    }
}

#[test]
fn the_plain_parts_are_kept_under_the_seal_and_count_in_no_comparison() {
    let (in_parts, whole) = (evaluate("user=${{ secrets.s0 }}", &["hunter2".into()]), Value::secret("user=hunter2"));
    let digest = |value: &Value| Hasher::with_secrets([7; 32]).value(value).finish();
    assert_eq!((&in_parts, digest(&in_parts)), (&whole, digest(&whole)));

    let stored = sealed(Arc::new(Hex), || serde_json::to_string(&in_parts)).unwrap();
    assert!(!stored.contains("user") && !stored.contains('['), "{stored}");
    let read: Value = sealed(Arc::new(Hex), || serde_json::from_str(&stored)).unwrap();
    assert_eq!(masked(&read, &Value::Null).unwrap().before.as_deref(), Some("user=(secret)"));
    // A record of an earlier release has no parts.
    assert_eq!(masked(&whole, &in_parts), Some(MaskedText { before: None, after: Some("user=(secret)".into()) }));
}
