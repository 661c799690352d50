use serde_json::json;

use super::*;
use crate::Map;

fn value(text: &str) -> Value {
    crate::yaml::parse("f", text.as_bytes()).unwrap().value()
}

fn schema(text: &str) -> Schema {
    Schema::new(value(text).shown()).unwrap()
}

fn complaint(schema_text: &str, value: &Value) -> String {
    schema(schema_text).read(value).unwrap_err().iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn map(entries: [(&str, Value); 2]) -> Value {
    Map::from_iter(entries.map(|(name, value)| (name.to_owned(), value))).into()
}

#[test]
fn a_value_is_read_by_its_schema() {
    let cases = [
        ("{type: array, items: {type: string}}", "[1.10, 0644, no, true]", r#"["1.10","0644","no","true"]"#),
        ("{items: {type: integer}}", "['8080', 0x10, 1_000, +5, 007, 2.0, 1e3, 0]", "[8080,16,1000,5,7,2,1000,0]"),
        ("{items: {type: number}}", "['1.50', .5, -2]", "[1.50,0.5,-2]"),
        ("{items: {type: boolean}}", "[no, yes, True, 'false']", "[false,true,true,false]"),
        ("{items: {type: [string, integer]}}", "['1', 1, 1.5]", r#"["1",1,"1.5"]"#),
        ("{type: [string, null]}", "~", "null"),
        ("{items: {type: string, enum: [1.10, no]}}", "[1.10, no]", r#"["1.10","no"]"#),
        ("{items: {enum: [1, a]}}", "['1', a]", r#"[1,"a"]"#),
        ("{additionalProperties: {type: string}}", "{a: 1}", r#"{"a":"1"}"#),
        ("{patternProperties: {'^n': {type: integer}}}", "{n: '1', s: '1'}", r#"{"n":1,"s":"1"}"#),
        ("{prefixItems: [{type: string}], items: {type: integer}}", "[1, '2']", r#"["1",2]"#),
        ("{items: {anyOf: [{type: integer}, {type: string}]}}", "['1', 1]", r#"["1",1]"#),
        ("{items: {oneOf: [{type: integer}, {type: boolean}]}}", "['1', no]", "[1,false]"),
        ("{properties: {'a/b c': {anyOf: [{type: array}, {type: integer}]}}}", "{a/b c: '1'}", r#"{"a/b c":1}"#),
        ("{$defs: {p: {type: integer}}, items: {$ref: '#/$defs/p'}}", "['1']", "[1]"),
        ("{allOf: [{type: string}]}", "1", r#""1""#),
        ("{items: {properties: {m: {type: string, default: 0644}}}}", "[{}, {m: ~}]", r#"[{"m":"0644"},{"m":"0644"}]"#),
        ("{properties: {a: {default: {}, properties: {b: {default: 1}}}}}", "{}", r#"{"a":{"b":1}}"#),
        (
            "{oneOf: [{required: [a]}, {required: [b], properties: {b: {type: string}, c: {default: 1}}}]}",
            "{b: 2}",
            r#"{"b":"2","c":1}"#,
        ),
    ];
    for (source, given, read) in cases {
        assert_eq!(schema(source).read(&value(given)).map(|read| read.to_string()), Ok(read.to_owned()), "{source}");
    }
}

#[test]
fn a_check_converts_nothing() {
    assert_eq!(schema("{type: integer}").check(&"1".into()).unwrap_err()[0].message, r#"must be an integer, not "1""#);
}

#[test]
fn keywords_work_as_people_write_them_and_survive_being_stored() {
    let schema = schema("{type: string, title: 5, default: 1.10, maxLength: 1_0, uniqueItems: no, x-ui: 1, widget: 2}");
    let source = json!({"type": "string", "title": "5", "default": "1.10", "maxLength": 10, "uniqueItems": false, "x-ui": 1, "widget": 2});
    assert_eq!(schema.source(), &source);
    assert_eq!(serde_json::from_value::<Schema>(json!(schema)).unwrap().source(), &source);
}

#[test]
fn a_wrong_schema_is_refused() {
    let cases = [
        ("{type: strng}", "did you mean `string`?"),
        ("{items: {defualt: 1}}", "did you mean `default`?"),
        ("{required: true}", "`optional: true`"),
        ("{minimum: low}", "at `minimum`"),
        ("{pattern: '('}", "not a valid JSON Schema"),
        ("{$ref: 'other.json'}", "not a valid JSON Schema"),
    ];
    for (source, words) in cases {
        let error = Schema::new(value(source).shown()).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_complaint_names_the_path_and_the_nearest_name() {
    let cases = [
        ("{items: {type: integer}}", "[1, 1.5]", "[1]: must be an integer, not 1.5"),
        ("{enum: [rsa, ecdsa]}", "ecdas", r#"must be one of "rsa", "ecdsa", not "ecdas"; did you mean `ecdsa`?"#),
        (
            "{properties: {port: {}}, additionalProperties: no}",
            "{prot: 1}",
            "unknown property `prot`; did you mean `port`?",
        ),
        ("{required: [port]}", "{}", "the property `port` is missing"),
        ("{properties: {'0': {maximum: 9}}}", "{0: 10}", "0: must be at most 9, not 10"),
        ("{format: ipv4}", "1.2.3", r#""1.2.3" is not a "ipv4""#),
    ];
    for (source, given, message) in cases {
        assert_eq!(complaint(source, &value(given)), message);
    }
}

#[test]
fn unknowns_pass_and_what_is_known_beside_them_is_checked() {
    let source = "{required: [a], properties: {a: {type: object, required: [x]}, b: {type: integer}}}";
    let given = |b: &str| map([("a", Value::Unknown), ("b", b.into())]);
    assert_eq!(schema(source).read(&given("1")), Ok(map([("a", Value::Unknown), ("b", 1.into())])));
    assert_eq!(complaint(source, &given("x")), r#"b: must be an integer, not "x""#);
    assert_eq!(
        schema("{anyOf: [{items: {type: string}}], uniqueItems: true}").check(&vec![Value::Unknown; 2].into()),
        Ok(())
    );
}

#[test]
fn a_secret_stays_secret_and_is_never_quoted() {
    assert_eq!(schema("{type: integer}").read(&Value::secret("5")), Ok(Value::secret(5)));
    for source in
        ["{type: integer}", "{enum: [hunter3]}", "{pattern: '^x'}", "{maxLength: 1}", "{const: a}", "{format: ipv4}"]
    {
        let message = complaint(source, &Value::secret("hunter2"));
        assert!(!message.contains("hunter2") && !message.contains("did you mean"), "{message}");
    }
    let sources =
        ["{additionalProperties: false}", "{additionalProperties: {type: array}}", "{propertyNames: {maxLength: 1}}"];
    for source in sources {
        let message = complaint(source, &Value::secret(json!({"hunter2": "hunter2"})));
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_schema_that_refers_to_itself_ends() {
    let tree = schema("{anyOf: [{type: integer}, {type: array, items: {$ref: '#'}}]}");
    assert_eq!(tree.read(&value("[['1'], 2]")), Ok(value("[[1], 2]")));
    assert_eq!(schema("{allOf: [{$ref: '#'}, {$ref: '#'}]}").convert(&1.into()), 1.into());
}

#[test]
fn a_number_of_any_size_is_judged() {
    for given in ["1e+999999999", "123456789012345678901234567890"] {
        assert!(complaint("{type: integer, maximum: 5, multipleOf: 3}", &value(given)).contains("must be"));
    }
}

#[test]
fn a_pattern_is_told_in_words_or_by_example() {
    for (schema, text, words) in [
        ("{pattern: ^a, patternMessage: an a-word, examples: [ab]}", "x", r#"must be an a-word, not "x""#),
        ("{pattern: ^a, examples: [ab, ac]}", "x", r#"must be like "ab" or "ac", not "x""#),
        (
            "{$defs: {a: {pattern: ^a, patternMessage: A}}, items: {$ref: '#/$defs/a'}}",
            "[x]",
            r#"[0]: must be A, not "x""#,
        ),
        ("{propertyNames: {pattern: ^a, patternMessage: A}}", "{x: 1}", r#"a key must be A, not "x""#),
    ] {
        assert_eq!(complaint(schema, &value(text)), words);
    }
}

#[test]
fn a_repeated_item_is_named_unless_it_is_secret() {
    assert_eq!(complaint("{uniqueItems: true}", &value("[a, b, b]")), r#"has "b" more than once"#);
    let mixed = vec![Value::secret("b"), "b".into()].into();
    assert_eq!(complaint("{uniqueItems: true}", &mixed), "has the secret value more than once");
}
