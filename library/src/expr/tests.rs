use proptest::prelude::*;
use serde_json::json;

use super::*;

const PASSWORD: &str = "hunter2";

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn data(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn scope() -> Scope {
    let peer =
        |name: &str| map([("public", name.into()), ("private", Value::secret(PASSWORD)), ("ip", Value::Unknown)]);
    let files = [
        ("motd.txt", "hello\n"),
        ("t/peers.j2", "{% for p in peers %}<{{ p }}>{% endfor %} {{ on }}\n"),
        ("typo.j2", "\n{{ nmae }}"),
        ("sum.j2", "{{ x | int }}"),
        ("spin.j2", "{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}"),
        ("self.j2", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"),
    ];
    let chain = ("chain.j2".to_owned(), format!("{{{{ 1{} }}}}", "+x".repeat(20_000)).into());
    let args = r#"{"name": "web", "port": 80, "version": 1.10, "big": 123456789012345678901234567890123456789012,
        "none": null, "tags": {"b": 2, "a": 1}}"#;
    Scope::new(Files::new(files.map(|(path, text)| (path.to_owned(), text.into())).into_iter().chain([chain])))
        .with("args", data(args))
        .with("peers", vec![peer("b"), peer("a")])
        .with("password", Value::secret(PASSWORD))
        .with("vault", Value::secret(map([(PASSWORD, 1.into())])))
        .with("later", Value::Unknown)
        .with("locked", Value::secret(Value::Unknown))
}

fn render(text: &str) -> Result<Value, String> {
    Template::parse(text.into()).map_err(|error| error.message)?.eval(&scope()).map_err(|error| error.message)
}

fn eval(code: &str) -> Result<Value, String> {
    render(&format!("${{{{ {code} }}}}"))
}

/// Each line is an expression, `=>`, and its value as JSON.
fn gives(table: &str, wrap: fn(Value) -> Value) {
    for (code, expected) in rows(table) {
        assert_eq!(eval(code), Ok(wrap(data(expected))), "{code}");
    }
}

/// Each line is an expression, `=>`, and a part of its error.
fn fails(table: &str) {
    for (code, expected) in rows(table) {
        let message = eval(code).expect_err(code);
        assert!(message.contains(expected) && !message.contains(PASSWORD), "{message}");
    }
}

fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap())
}

#[test]
fn one_expression_keeps_its_type_and_anything_more_is_text() {
    assert_eq!(render("${{ args.port }}"), Ok(80.into()));
    assert_eq!(render("${{ args.port }}\n"), Ok("80\n".into()));
    assert_eq!(render("${{ args.name }}:${{args.version}} ${{ true }}"), Ok("web:1.10 true".into()));
    assert_eq!(render("$${{ args.name }} ${{ '}}' }}"), Ok("${{ args.name }} }}".into()));
    assert_eq!(render("${{{'a':{'b':1}}}}"), Ok(data(r#"{"a": {"b": 1}}"#)));
    assert_eq!(render("a ${{ password }}"), Ok(Value::secret("a hunter2")));
    assert_eq!(render("a ${{ later }}"), Ok(Value::Unknown));
    assert_eq!(render("${{ later }}${{ password }}"), Ok(Value::secret(Value::Unknown)));
    for (code, kind) in [("args.none", "null"), ("peers", "a list"), ("args", "a map")] {
        assert!(render(&format!("a ${{{{ {code} }}}}")).unwrap_err().contains(&format!("is {kind}, which cannot")));
    }
}

#[test]
fn keys_stay_literal_and_errors_name_their_string() {
    let template = Template::parse(json!({"${{ k }}": ["$${{", 1]}).into()).unwrap();
    assert!(template.is_literal());
    assert_eq!(template.eval(&scope()), Ok(json!({"${{ k }}": ["${{", 1]}).into()));
    let error = Template::parse(json!({"a": [1, "${{ 1 + }}"]}).into()).unwrap_err();
    assert_eq!(error.path.to_string(), "a[1]");
    let error = Template::parse(json!({"a": {"b": "${{ args.nmae }}"}}).into()).unwrap().eval(&scope()).unwrap_err();
    assert_eq!(error.path.to_string(), "a.b");
    assert_eq!(error.message, "in `${{ args.nmae }}`: `args` has no field `nmae`; did you mean `name`?");
}

#[test]
fn a_template_serializes_as_its_source() {
    let source = json!({"a": "${{ args.port }}"});
    let template: Template = serde_json::from_value(source.clone()).unwrap();
    assert_eq!(template.eval(&scope()), Ok(json!({"a": 80}).into()));
    assert_eq!(serde_json::to_value(&template).unwrap(), source);
}

#[test]
fn operators_and_functions_compute() {
    gives(
        r#"
        [1 + 2 * 3, 7 / 2, 7 % 2, 1 + 0.5, -args.version, 9223372036854775807 + 1] => [7, 3, 1, 1.5, -1.10, 9223372036854775808]
        [args.big, args.version, string(args.version)] => [123456789012345678901234567890123456789012, 1.10, "1.10"]
        [1 == 1.0, 2 > 1.5, 'a' < 'b', 9007199254740993 > 9007199254740992, {'a': [1]} == {'a': [1.0]}] => [true, true, true, true, true]
        [2 in [1, 2], 'a' in args.tags, has(args.nope), has(args.none.x), !true] => [true, true, false, false, false]
        [args.tags.map(k, k), args.tags.values(), args.tags.keys()] => [["a", "b"], [1, 2], ["a", "b"]]
        [[1, 2, 3].filter(n, n > 1), [1, 2].map(n, n > 1, n * 2), [1, 2].exists_one(n, n > 1)] => [[2, 3], [4], true]
        [[1, 2].all(n, n > 1), [1, 2].exists(n, n > 1), args.tags.all(k, v, v > 0)] => [false, true, true]
        [1, 2].all(n, n > 0 && [n].exists(m, m == 3 || m == n)) => true
        args.tags.transformMap(k, v, v > 1, k + string(v)) => {"b": "b2"}
        ['x', 'y'].transformList(i, v, v + string(i)) => ["x0", "y1"]
        ['x'].transformMapEntry(i, v, {v: i}).merge({'y': 1}) => {"x": 0, "y": 1}
        [args.?nope.x.orValue(1), args.?none.orValue(2), args.?port.orValue(3), args.?nope, args.?port.hasValue()] => [1, 2, 80, null, true]
        [[?args.?nope, ?args.?port], {?'a': [1][?5]}, cel.bind(n, 2, n * n)] => [[80], {}, 4]
        [[[1], [2, [3]]].flatten(), [3, 1, 2].sort(), [1, 1.0, 'a', 'a'].distinct(), lists.range(2)] => [[1, 2, [3]], [1, 2, 3], [1, "a"], [0, 1]]
        [[1, 2, 3].slice(1, 2), [1, 2].reverse(), 'aé'.reverse(), size('aé')] => [[2], [2, 1], "éa", 2]
        ['a,b'.split(','), ['a', 1].join('-'), ' a '.trim(), 'aa'.replace('a', 'b', 1)] => [["a", "b"], "a-1", "a", "ba"]
        ['Ab'.lowerAscii(), 'Ab'.upperAscii(), 'abc'.substring(1), 'aba'.lastIndexOf('a'), 'ab'.indexOf('b'), 'ab'.charAt(1)] => ["ab", "AB", "bc", 2, 1, "b"]
        ['%s=%d'.format(['a', 1]), strings.quote('a'), 'ab'.matches('^a'), 'ab'.startsWith('a'), 'ab'.contains('c')] => ["a=1", "\"a\"", true, true, false]
        [int('12'), int(2.7), double(2), bool('true'), type(1) == int, type(peers) == list] => [12, 2, 2.0, true, true, true]
        [math.greatest(1, 5, 2), math.least(1, 2), math.least([4, 3]), math.ceil(1.2)] => [5, 1, 3, 2.0]
        [(timestamp('2030-01-01T00:00:00Z') + duration('36h')).getDate(), duration('1h') > duration('1m')] => [2, true]
        timestamp('2030-01-01T00:00:00Z') => "2030-01-01T00:00:00Z"
        [base64('hi'), base64(b'\xff'), string(base64.decode('aGk=')), sha256('').substring(0, 8)] => ["aGk=", "/w==", "hi", "e3b0c442"]
        [toJson({'b': args.version, 'a': null}), fromJson('[1.10]')] => ["{\"a\":null,\"b\":1.10}", [1.10]]
        [toYaml({'b': 1, 'a': 'no'}), fromYaml('a: [1, no, true, 0644, 1.5]')] => ["a: \"no\"\nb: 1\n", {"a": [1, "no", true, "0644", 1.5]}]
        [fromYamlAll('\ufeff---\r\na: 0644\r\n---\r\n# none\r\n---\r\nb: |\r\n  ---\r\nc: "0644"\r\n'), fromYamlAll('')] => [[{"a": 420}, {"b": "---\n", "c": "0644"}], []]
        urlEncode('a-._~ /:@%+?é') => "a-._~%20%2F%3A%40%25%2B%3F%C3%A9"
        [cidrHost('10.0.1.9/24', 5), cidrHost('10.0.0.0/16', -2), cidrHost('fd00::/64', 255)] => ["10.0.1.5", "10.0.255.254", "fd00::ff"]
        [file('./motd.txt'), template('t/peers.j2', {'peers': ['&', 1], 'on': true})] => ["hello\n", "<&><1> true\n"]
        "#,
        |plain| plain,
    );
}

#[test]
fn what_lies_beside_a_secret_or_an_unknown_stays_plain() {
    gives(
        r#"
        peers.map(p, p.public).join(',') => "b,a"
        peers.filter(p, p.public == 'a')[0].public => "a"
        peers.sortBy(p, p.public).map(p, p.public) => ["a", "b"]
        [size(peers), size(peers[0]), has(peers[0].private), has(peers[0].ip), 'ip' in peers[0]] => [2, 3, true, true, true]
        [([password] + [later, 1])[2], {'a': password, 'b': later, 'c': 1}.c, [[password], [1]].flatten()[1]] => [1, 1, 1]
        [password != null ? 'set' : 'unset', peers[0] == null, peers == [], peers[0].?private.hasValue()] => ["set", false, false, true]
        [false && later, later && false, later || true, true || password == '', 1 / 0 > 0 || true] => [false, false, true, true, true]
        [true ? 1 : password, 1 in [later, 1], [later, 1].exists(n, n == 1)] => [1, true, true]
        "#,
        |plain| plain,
    );
}

#[test]
fn what_reads_a_secret_is_secret() {
    gives(
        r#"
        password + '!' => "hunter2!"
        size(password) => 7
        password == 'x' ? 1 : 2 => 2
        password == 'x' || true => true
        secret([1]) + [2] => [1, 2]
        vault.map(k, 1) => [1]
        has(vault.x) => false
        vault.?x.orValue(1) => 1
        {password: 1} => {"hunter2": 1}
        {'hunter2': 1}[password] => 1
        [1, 2].filter(n, n < size(password)) => [1, 2]
        [1].all(n, password != '') => true
        peers.map(p, p.private).join('') => "hunter2hunter2"
        [1, 2].sortBy(n, secret(-n)) => [2, 1]
        [secret([1])].flatten() => [1]
        'x' in [password] => false
        toJson({'a': password}) => "{\"a\":\"hunter2\"}"
        password.split('t') => ["hun", "er2"]
        '%s'.format([password]) => "hunter2"
        string(bytes(password)) => "hunter2"
        template('sum.j2', {'x': secret(1)}) => "1"
        "#,
        Value::secret,
    );
}

#[test]
fn what_reads_an_unknown_is_unknown_and_keeps_its_secrecy() {
    let plain = "later.a[0]; later + 1; later == null; later ? 1 : 1 / 0; true && later; later.map(x, x); {later: 1}; \
        [1].filter(n, later); toJson([later]); size(later); has(later.a); later.?a.orValue(1); [later].flatten(); \
        later.trim(); template('sum.j2', {'x': later}); file(later); 2 in [later]; int(later)";
    for code in plain.split("; ") {
        assert_eq!(eval(code), Ok(Value::Unknown), "{code}");
    }
    let secret = "locked.a; locked + 'a'; later + password; later ? password : ''; toJson(peers); secret(later); \
        later.map(x, password); locked.trim()";
    for code in secret.split("; ") {
        assert_eq!(eval(code), Ok(Value::secret(Value::Unknown)), "{code}");
    }
}

#[test]
fn errors_name_the_cause_and_never_a_secret() {
    fails(
        r"
        tojson(1) => there is no function `tojson`; did you mean `toJson`?
        sha256() => `sha256` is written `sha256(text)`
        [1].map(1) => `map` does not take these arguments
        arg.name => there is no variable `arg` here; did you mean `args`?
        args.none.x => `args.none` is null, and has no field `x`
        peers[2] => `peers` has no item 2: its size is 2
        'a' + 1 => `+` does not work on a string and a number
        args.port.trim() => `trim` does not work on a number
        args.name ? 1 : 2 => `args.name` is a string
        1 / 0 => divides by zero
        args.big + 1 => overflows
        {'a': 1, 'a': 2} => twice
        [1, 'a'].sort() => no order
        cidrHost('10.0.0.0/30', 4) => has no host number `4`
        file('../motd.txt') => has no text file `../motd.txt`
        template('typo.j2', {'name': 1}) => typo.j2:2: undefined value at `nmae`
        'a => no closing
        vault.hunter3 => has no field `hunter3`
        args[password] => secret key
        int(password) => hidden
        timestamp(password) => hidden
        fromJson(password) => hidden
        fromYaml('[' + password) => hidden
        fromYamlAll('[' + password) => hidden
        'a'.matches('(' + password) => hidden
        cidrHost(password, 1) => hidden
        file(password) => cannot be secret
        {password: 1, password + '': 2} => twice
        vault.map(k, args[k]) => secret key
        template('typo.j2', {'x': password}) => typo.j2:2: undefined value at `nmae` in `{{ nmae }}`
        template('sum.j2', {'x': password}) => sum.j2:1
        ",
    );
    assert!(render("${{ }}").unwrap_err().contains("empty"));
}

#[test]
fn reads_are_the_free_paths_and_the_files() {
    let code = "${{ a.b['c'][0].d + e[f.g].h + i.map(a, a.x + j.?k) + has(l.m) + math.abs(n) + file('./x//y') }}";
    let reads = Template::parse(code.into()).unwrap().reads();
    let paths: Vec<_> = reads.paths.iter().map(|path| path.join(".")).collect();
    assert_eq!(paths, ["a.b.c", "e", "f.g", "i", "j.k", "l.m", "n"]);
    assert_eq!((reads.files, reads.computed_files), (["x/y".to_owned()].into(), false));

    let template = Template::parse("${{ template('sum' + '.j2', {'x': later}) }}".into()).unwrap();
    let scope = scope();
    template.eval(&scope.clone()).unwrap();
    assert!(template.reads().computed_files);
    assert_eq!(scope.files_read(), ["sum.j2".to_owned()].into());
}

#[test]
fn cost_is_bounded() {
    fails(
        r"
        lists.range(1000000000000) => limit
        cel.bind(r, lists.range(3000), r.all(a, r.all(b, true))) || true => limit
        cel.bind(s, lists.range(9999).join(''), s.replace('', s)) => limit
        template('spin.j2') => limit
        template('self.j2') => self.j2
        template('chain.j2', {}) => chain.j2
        duration('99999999999999999999999h') + timestamp('9999-01-01T00:00:00Z') => failed
        ",
    );
    let nested = |open: &str, close: &str, times| format!("{}1{}", open.repeat(times), close.repeat(times));
    let hostile = [
        format!("[1]{}", ".map(x, [x, x])".repeat(50)),
        format!("['ab']{}", ".map(x, x + x)".repeat(50)),
        format!("[1]{}", ".map(x, [x])".repeat(70)),
        format!("fromJson('{}')", nested("[", "]", 100)),
        nested("[", "]", 400),
        nested("f(", ")", 400),
        nested("(", ")", 100_000),
        nested("", "+1", 499),
        nested("", " in 1", 40_000),
        nested("", " .a()", 249),
        nested("true?1:", "", 400),
    ];
    for code in hostile {
        let message = eval(&code).map(drop).expect_err(&excerpt(&code));
        assert!(message.contains("limit") && message.len() < 400, "{message}");
    }
    assert_eq!(eval(&nested("", "+1", 120)), Ok(121.into()));
    assert_eq!(eval(&nested("", " .dyn()", 120)), Ok(1.into()));
}

fn any_code() -> impl Strategy<Value = String> {
    let leaves = "password vault peers later locked args args.big 0 -1 1.5 '' 'é(' null true [] b'\\xff' duration('1h') \
        9223372036854775807 timestamp(0) [password] x";
    let leaf = prop::sample::select(leaves.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned);
    let named = functions::ALL.iter().map(|function| function.name).filter(|name| !name.ends_with('_'));
    let names: Vec<_> = named.chain(cel_stdlib::names()).collect();
    let forms = "A+B A-B A*B A/B A%B A<B A==B A&&B A[B] A[?B] [A,B] {A:B} A?B:A A.map(x,B) A.filter(x,B) A.sortBy(x,B) \
        A.all(i,x,B) A.orValue(B) -A F(A) F(A) F(A) F(A,B) F(A,B) F(A,B,B)";
    leaf.prop_recursive(3, 12, 2, move |inner| {
        let form = prop::sample::select(forms.split(' ').collect::<Vec<_>>());
        (form, prop::sample::select(names.clone()), inner.clone(), inner).prop_map(|(form, name, a, b)| {
            let fill = |letter| match letter {
                'A' => format!("({a})"),
                'B' => format!("({b})"),
                'F' => name.to_owned(),
                other => other.to_string(),
            };
            form.chars().map(fill).collect()
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn no_expression_shows_a_secret(code in any_code()) {
        let shown = format!("{:?}", eval(&code));
        prop_assert!(!shown.contains(PASSWORD), "{shown}");
    }

    #[test]
    fn any_text_parses_or_is_blamed(code in r#"([a-c0-9 .,:?!'"`\\\[\](){}é+<=&-]|\.map\(|has\(){0,16}"#) {
        if let Err(message) = eval(&code) {
            prop_assert!(message.contains("${{"), "{message}");
        }
    }
}
