use proptest::prelude::*;
use serde_json::{Value as Json, json};
use wirebay_library::{Graph, Instance, Position};

use super::*;

/// `changes` gives, by id, the keys of an instance to replace. Null removes a key or an instance.
fn edit(text: &str, changes: &Json) -> Result<String, Error> {
    let old = Blueprint::parse("p.yaml", text.as_bytes()).unwrap_or_else(|problems| panic!("{problems:?}\n{text}"));
    let mut instances = InstanceEdit::apply_all(&[], &old)?;
    for (id, change) in changes.as_object().unwrap() {
        let Some(keys) = change.as_object() else {
            instances.shift_remove(id);
            continue;
        };
        let mut whole = instances.get(id).map_or(json!({"type": "t"}), |old| serde_json::to_value(old).unwrap());
        whole.as_object_mut().unwrap().extend(keys.clone());
        instances.insert(id.clone(), Instance::from_json(id, &whole).unwrap());
    }
    rewrite(text.as_bytes(), &old, &instances.into(), &old.annotations, None)
        .map(|(_, bytes)| String::from_utf8(bytes).unwrap())
}

/// Takes the text before and after as a diff: each line starts with `=`, `-` or `+`.
#[track_caller]
fn check(changes: Json, diff: &str) {
    let side = |other: char| {
        let lines = diff.trim().lines().map(str::trim_start).filter(|line| !line.starts_with(other));
        lines.map(|line| format!("{}\n", &line[1..])).collect::<String>()
    };
    assert_eq!(edit(&side('+'), &changes).unwrap(), side('-'));
    assert_eq!(edit(&side('+').replace('\n', "\r\n"), &changes).unwrap(), side('-').replace('\n', "\r\n"));
}

#[test]
fn only_the_edited_values_change() {
    check(
        json!({"a": {"name": "It's", "position": {"x": 5.0, "y": 2.0}, "args": {"v": "0644", "list": [0, 2, 3], "new": {"k": 1}}}}),
        "
        =# Top
        =instances:
        =    a:   # first
        =        type: t
        -        name:   'Old'   # why
        +        name:   'It''s'   # why
        -        position: { x: 1,   y: 2.0 }
        +        position: { x: 5,   y: 2.0 }
        =        args:
        =            v: 0644
        -            gone: |   # with it
        -                text
        =            list:
        -            - 1 # one
        +            - 0 # one
        =            - 2 # two
        +            - 3
        +            new:
        +                k: 1
        =
        =    # About b
        =    b: {type: t}
        ",
    );
}

#[test]
fn instances_come_and_go_with_the_spacing_of_their_neighbours() {
    let wire = json!({"instanceId": "a", "output": "out"});
    check(
        json!({"b": null, "d": {"name": "d", "inputs": {"one": wire, "many": [wire]}, "argsFrom": {"x": "a.out.p"}}}),
        "
        =instances:
        =  a: {type: t}
        =
        -  b:
        -    type: t # gone
        -
        =  c:
        =    type: t
        =    # protect: true
        +
        +  d:
        +    type: t
        +    inputs:
        +      one: a.out
        +      many: [a.out]
        +    argsFrom:
        +      x: {instanceId: a, output: out, path: p}
        =# The end
        ",
    );
    check(json!({"a": null}), "-instances: # all\n-  a: {type: t}\n+instances: {} # all\n=version: 1");
    check(json!({"a": {}}), "-instances: {} # all\n+instances: # all\n+  a:\n+    type: t");
}

#[test]
fn a_comment_that_heads_only_removed_instances_goes_with_them() {
    check(
        json!({"a": null, "c": null, "d": null, "f": null, "h": null}),
        "
        =# The file
        =instances:
        -  # NAS login,
        -  # in two lines
        -  a: {type: t}
        =  # Router login
        =  b: {type: t}
        -  # Both of these
        -  c: {type: t}
        -  d: {type: t}
        =  # About e
        =  e: {type: t}
        =
        -  # Alone in its paragraph
        -  f: {type: t}
        -
        =  g:
        =    type: t
        =    # protect: true
        =  # --- Section ---
        -  # The last
        -  h: {type: t}
        ",
    );
    check(json!({"b": null}), "=instances:\n=  # A\n=  a: {type: t}\n-\n-  # B\n-  b: {type: t}");
    check(json!({"a": null}), "=instances: {\n-  # A\n-  a: {type: t},\n=  # B\n=  b: {type: t}\n=  }");
}

#[test]
fn a_comment_that_may_head_more_than_the_removed_instance_stays() {
    for diff in [
        "=instances:\n=  # Logins\n-  a: {type: t}\n=  b: {type: t}",
        "=instances:\n=  b: {type: t}\n=\n=  # Logins\n-  a: {type: t}\n=\n=  c: {type: t}",
        "=instances:\n=  # All of it\n=\n-  a: {type: t}\n=  # B\n=  b: {type: t}",
        "=instances:\n=# In the margin\n-  a: {type: t}\n=  # B\n=  b: {type: t}",
        "=instances:\n=  b: {type: t}\n=  # old:\n=  #   type: t\n=  #   name: Old\n-  a: {type: t}",
        "=instances:\n=  b:\n=    type: t\n=    name: \"one\n=   # two\"\n-  a: {type: t}",
    ] {
        check(json!({"a": null}), diff);
    }
}

#[test]
fn a_heading_comes_back_with_its_instance_and_not_with_another() {
    let text = "instances:\n  # NAS\n  a: {type: t}\n  # Router\n  b: {type: t}\n  # Switch\n  c: {type: t}\n";
    let old = Blueprint::parse("p.yaml", text.as_bytes()).unwrap();
    let removals = ["a", "b"].map(|id| InstanceEdit::Remove { id: id.into() });
    let (new, bytes) = apply(text.as_bytes(), &old, &removals[..].into()).unwrap().unwrap();
    let removed = String::from_utf8(bytes).unwrap();
    assert_eq!(removed, "instances:\n  # Switch\n  c: {type: t}\n");
    let restored = |ids: &[&str]| {
        let edits = ids.iter().map(|id| InstanceEdit::Add(old.instances[*id].clone())).collect();
        let change = BlueprintChange { edits, hunks: hunks::between(&removed, text), ..BlueprintChange::default() };
        String::from_utf8(apply(removed.as_bytes(), &new, &change).unwrap().unwrap().1).unwrap()
    };
    assert_eq!(restored(&["a", "b"]), text);
    assert_eq!(restored(&["b"]), text.replace("  # NAS\n  a: {type: t}\n", ""));
}

#[test]
fn a_file_with_nothing_in_it_yet_can_be_added_to() {
    for text in [
        "",
        "# Soon",
        "---\n",
        "---\n...\n",
        "~",
        "{}",
        "version: 1",
        "instances:",
        "%YAML 1.2\n---\ninstances: ~\n...\n",
    ] {
        assert!(edit(text, &json!({"a": {}})).unwrap().contains("type: t"), "{text}");
    }
}

#[test]
fn flow_collections_stay_flow() {
    check(
        json!({"a": {"args": {"k": [2], "m": ["x, y", 1]}, "dependsOn": ["b", "d"]}}),
        r#"
        =instances:
        =  a: {
        =    type: t,
        -    args: {j: 1, k: [1, 2, 3], m: [1]}, # note
        +    args: {k: [2], m: ["x, y", 1]}, # note
        =    dependsOn: [
        =      b, # first
        -      c
        +      d
        =    ]
        =  }
        "#,
    );
}

#[test]
fn editing_an_anchor_writes_out_what_depended_on_it() {
    check(
        json!({"a": {"args": {"port": 2, "host": "h"}}}),
        "
        =instances:
        =  a: &base
        =    type: t
        -    args: &args {port: 1, host: &host h}
        +    args: &args {port: 2, host: &host h}
        =  b:
        =    type: t
        -    args: *args # shared
        +    args: # shared
        +      port: 1
        +      host: h
        =  c:
        =    <<: *base
        -    args: {<<: *args, name: *host}
        +    args: {<<: *args, port: 1, name: *host}
        ",
    );
    check(
        json!({"a": null}),
        "=instances:\n-  a: &a {type: t}\n=  b:\n-    <<: *a\n+    type: t\n=    name: B\n-  c: *a\n+  c:\n+    type: t",
    );
}

#[test]
fn a_merge_goes_when_its_anchor_stops_being_a_map() {
    let text = "instances:\n  a: {type: t, args: {k: &n {}}}\n  b:\n    type: t\n    args:\n      <<: *n\n      l: 1\n";
    let expected = text.replace("&n {}", "&n x").replace("      <<: *n\n", "");
    assert_eq!(edit(text, &json!({"a": {"args": {"k": "x"}}})).unwrap(), expected);
}

#[test]
fn editing_an_alias_or_a_merge_gives_the_instance_its_own() {
    check(
        json!({"b": {"name": "B"}, "c": {"protect": false}}),
        "
        =instances:
        =  a: &a {type: t, name: A, protect: yes}
        =  b:
        =    <<: *a
        +    name: B
        =  c:
        -    <<: *a
        +    type: t
        +    name: A
        ",
    );
}

#[test]
fn a_block_scalar_never_swallows_what_comes_to_follow_it() {
    check(
        json!({"a": {"args": {"text": "x\n"}}}),
        r#"
        =instances:
        =  a:
        =    type: t
        =    args:
        -      text: | # kept
        -        x
        +      text: "x\n" # kept
        -      gone: 1
        =        # deep
        "#,
    );
}

#[test]
fn rarer_syntax_can_be_edited_too() {
    let args = [
        " {k, l, m: }",
        " {k: [a: 1, b], l:}",
        " {\"k\":[{\"a\":1}],\"l\":2}",
        " !!map\n      ? k\n      : [a: 1]\n      ? l\n      : 2",
        "\n      &key k: &none\n      l: *key\n      m: {*key : *none}",
        "\n      <<: [&one {k: 1}, {l: 2}]\n      m: *one",
        "\r      k: !!str 1\r      l: >\r        text\r",
    ];
    let edits = [json!({"k": [{"a": 2}], "l": "x\ny"}), json!({"l": 3, "m": {"k": null}}), json!({"n": 1})];
    for (args, new) in args.iter().flat_map(|args| edits.iter().map(move |new| (args, new))) {
        let text = format!("instances:\n  a: # stays\n    type: t\n    args:{args}");
        let edited = edit(&text, &json!({"a": {"args": new}})).unwrap_or_else(|error| panic!("{error}\n{text}\n{new}"));
        assert!(edited.starts_with("instances:\n  a: # stays\n    type: t\n"), "{edited}");
    }
}

#[test]
fn thousands_of_instances_are_added_and_moved_in_one_edit() {
    let all = |change: Json| (0..5000).map(|index| (format!("i{index}"), change.clone())).collect::<Json>();
    let added = edit("", &all(json!({}))).unwrap();
    let moved = edit(&added, &all(json!({"position": {"x": 1, "y": 2}}))).unwrap();
    assert_eq!(moved, added.replace("type: t\n", "type: t\n    position: {x: 1, y: 2}\n"));
}

#[test]
fn what_cannot_be_read_back_is_refused() {
    let error = edit("instances: {a: {type: t}}", &json!({"a": {"args": {"<<": 1}}})).unwrap_err();
    assert!(error.message.contains("p.yaml was left as it is"), "{error}");
}

#[test]
fn an_edit_that_was_meant_for_another_instance_is_stale() {
    let bytes = b"instances:\n  a: {type: t}\n  b: {type: t}\n";
    let old = Blueprint::parse("p.yaml", bytes).unwrap();
    let after = Box::new(Instance { name: "A".into(), ..old.instances["a"].clone() });
    let edits = [InstanceEdit::Change { before: Box::new(Instance { protect: true, ..(*after).clone() }), after }];
    assert_eq!(apply(bytes, &old, &edits[..].into()).unwrap_err().code, ErrorCode::StaleEdit);
}

#[test]
fn one_card_of_a_thousand_moves_and_the_graph_is_kept() {
    let card = |index| {
        format!("  i{index}:\n    type: t\n    position: {{x: {index}, y: 0}}\n    args: {{k: v, l: [1, 2]}}\n")
    };
    let text = format!("instances:\n{}", (0..1000).map(card).collect::<String>());
    let old = Blueprint::parse("p.yaml", text.as_bytes()).unwrap();
    let before = Box::new(old.instances["i500"].clone());
    let after = Box::new(Instance { position: Some(Position { x: 7.0, y: 8.0 }), ..(*before).clone() });
    let edits = [InstanceEdit::Change { before, after }];
    let (new, bytes) = apply(text.as_bytes(), &old, &edits[..].into()).unwrap().unwrap();
    assert_eq!(String::from_utf8(bytes).unwrap(), text.replace("{x: 500, y: 0}", "{x: 7, y: 8}"));
    assert!(new.keeps_graph(&old, &Graph::default()));
}

const AWKWARD: [&str; 24] = [
    "",
    "no",
    "1.10",
    "0644",
    "null",
    "~",
    "a: b",
    "#x",
    "a #b",
    "a\nb",
    "a\n",
    "a\n\n",
    " a\n b",
    "${{ a }}",
    "- a",
    "*a",
    "a, b",
    "it's",
    "\"",
    "é\u{2028}",
    "a\r\nb",
    "1.2.3",
    "a:",
    "\t",
];

fn value() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        3 => prop::sample::select(&AWKWARD[..]).prop_map(Json::from),
        1 => "(?s).{0,4}".prop_map(Json::from),
        2 => (0..3).prop_map(Json::from),
        1 => prop::sample::select(vec![Json::Null, json!(true), json!(-1.5)]),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from), map_of(inner)]
    })
}

fn map_of(values: impl Strategy<Value = Json>) -> impl Strategy<Value = Json> {
    prop::collection::vec(("[k-m]|no|a: é", values), 0..4).prop_map(Json::from_iter)
}

/// Writes documents in the styles that its dice choose.
struct Author {
    dice: std::vec::IntoIter<u8>,
    /// Those of maps can be merged.
    anchors: Vec<(String, bool)>,
    serial: usize,
}

impl Author {
    fn roll(&mut self, sides: usize) -> usize {
        usize::from(self.dice.next().unwrap_or(1)) % sides
    }

    fn pick(&mut self, options: &[&str]) -> String {
        options[self.roll(options.len())].to_owned()
    }

    fn alias(&mut self, must_be_map: bool) -> Option<String> {
        let (chance, index) = (self.roll(4), self.roll(self.anchors.len().max(1)));
        let (name, is_map) = self.anchors.get(index).filter(|_| chance == 0)?;
        (*is_map || !must_be_map).then(|| format!("*{name}"))
    }

    fn anchored(&mut self, is_map: bool, write: impl FnOnce(&mut Author) -> String) -> String {
        let (wanted, text) = (self.roll(3) == 0, write(self));
        self.serial += 1;
        self.anchors.extend(wanted.then(|| (format!("n{}", self.serial), is_map)));
        if wanted { format!(" &n{}{text}", self.serial) } else { text }
    }

    fn entries(&mut self, value: &Json, write: impl Fn(&mut Author, &Json) -> String, dash: &str) -> Vec<String> {
        let Json::Object(map) = value else {
            return value.as_array().into_iter().flatten().map(|item| format!("{dash}{}", write(self, item))).collect();
        };
        let merge = self.alias(true).map(|alias| format!("<<: {alias}"));
        let key = |name: &String| if name.contains(':') { format!("'{name}'") } else { name.clone() };
        merge
            .into_iter()
            .chain(map.iter().map(|(name, member)| format!("{}:{}", key(name), write(self, member))))
            .collect()
    }

    fn flow(&mut self, value: &Json, indent: usize) -> String {
        self.alias(false).map(|alias| format!(" {alias}")).unwrap_or_else(|| self.own_flow(value, indent))
    }

    fn own_flow(&mut self, value: &Json, indent: usize) -> String {
        self.anchored(value.is_object(), |author| {
            let (open, close) = match value {
                Json::Array(_) => ('[', ']'),
                Json::Object(_) => ('{', '}'),
                _ => return format!(" {}", crate::util::yaml::flow(&value.clone().into())),
            };
            let line = format!("\n{}", " ".repeat(indent + 1));
            let gap = author.pick(&["", " ", &line, &format!(" # in{line}")]);
            let entries = author.entries(value, |author, value| author.flow(value, indent), "");
            let comma = if entries.is_empty() { String::new() } else { author.pick(&["", ","]) };
            format!(" {open}{gap}{}{comma}{gap}{close}", entries.join(&format!(",{gap}")))
        })
    }

    /// What follows a `:` or a `-`, to the end of its last line.
    fn block(&mut self, value: &Json, indent: usize, after_dash: bool) -> String {
        let (comment, inner) = (self.pick(&["", "", "  # note"]), indent + 2 + self.roll(2));
        let (pad, is_filled) = (" ".repeat(inner), wirebay_library::Value::from(value.clone()).children().count() > 0);
        match (value, self.roll(4)) {
            (Json::Null, 0) => format!("{comment}\n"),
            (Json::String(_), 0) => format!(" {}{comment}\n{pad}one\n\n{pad}# two\n", self.pick(&["|", ">-", "|+"])),
            (Json::String(_), 1) => format!(" !!str one\n{pad}two{comment}\n"),
            (_, 1..) if is_filled => {
                let inner = if value.is_array() && !after_dash && self.roll(2) == 0 { indent } else { inner };
                let body = |author: &mut Author| {
                    let entries =
                        author.entries(value, |author, item| author.block(item, inner, value.is_array()), "-");
                    let line = |entry: String| {
                        let entry = if entry.starts_with("<<") { entry + "\n" } else { entry };
                        format!("{}{entry}{}", " ".repeat(inner), author.pick(&["", "", "\n", "# aside\n"]))
                    };
                    entries.into_iter().map(line).collect::<String>()
                };
                if after_dash && self.roll(2) == 0 {
                    return body(self).split_off(indent + 1);
                }
                self.anchored(value.is_object(), |author| format!("{comment}\n{}", body(author)))
            }
            _ => format!("{}{comment}\n", self.flow(value, indent)),
        }
    }
}

fn blueprint(args: &[Json], dice: Vec<u8>) -> String {
    let mut author = Author { dice: dice.into_iter(), anchors: Vec::new(), serial: 0 };
    let mut text = author.pick(&["", "--- # é\n", "version: 1\n"]) + "instances:\n";
    for (index, args) in args.iter().enumerate() {
        let base =
            if index > 0 && author.roll(2) == 0 { format!("<<: *i{}", author.roll(index)) } else { "type: t".into() };
        let args = match author.block(args, 4, false) {
            // Only a map will do for args, and an alias may name anything.
            alias if alias.starts_with(" *") => format!("\n      k:{alias}"),
            args => args,
        };
        text += &format!("  # about i{index}\n  i{index}: &i{index}\n    {base}\n    args:{args}");
    }
    text.truncate(text.len() - author.roll(2));
    text.replace('\n', &author.pick(&["\n", "\n", "\r\n"]))
}

/// Changes one thing somewhere in a value.
fn mutate(value: &mut Json, way: &[u8], new: Json) {
    let [step, rest @ ..] = way else { return *value = new };
    let (step, size) = (usize::from(*step), value.as_array().map(Vec::len).or(value.as_object().map(|map| map.len())));
    let index = step / 8 % size.unwrap_or(0).max(1);
    match (value, step % 8, size) {
        (Json::Array(items), 0, _) | (Json::Array(items), _, Some(0)) => {
            items.insert(step / 8 % (items.len() + 1), new)
        }
        (Json::Array(items), 1, _) => drop(items.remove(index)),
        (Json::Array(items), ..) => mutate(&mut items[index], rest, new),
        (Json::Object(map), 0, _) | (Json::Object(map), _, Some(0)) => drop(map.insert(format!("z{step}"), new)),
        (Json::Object(map), 1, _) => drop(map.shift_remove(&map.keys().nth(index).unwrap().clone())),
        (Json::Object(map), ..) => mutate(map.values_mut().nth(index).unwrap(), rest, new),
        (scalar, ..) => *scalar = new,
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    /// `rewrite` reads its result back, so that it succeeds shows that every instance is as intended.
    #[test]
    fn any_edit_of_any_document_is_made_and_leaves_the_rest_alone(
        args in prop::collection::vec(map_of(value()), 1..4),
        dice in prop::collection::vec(any::<u8>(), 300),
        edits in prop::collection::vec((0..4_usize, 0..10, prop::collection::vec(any::<u8>(), 1..5), value()), 1..5),
    ) {
        let text = blueprint(&args, dice);
        let old = Blueprint::parse("p.yaml", text.as_bytes()).unwrap_or_else(|problems| panic!("{problems:?}\n{text}"));
        let mut changes = json!({});
        for (index, kind, way, new) in edits {
            let id = format!("i{index}");
            let change = &mut changes[&id];
            if change.is_null() {
                *change = json!({"args": old.instances.get(&id).map(|old| old.args.clone()).unwrap_or_default()});
            }
            match kind {
                0 => *change = Json::Null,
                1 => change["position"] = json!({"x": way[0], "y": 0.5}),
                _ => mutate(&mut change["args"], &way, new),
            }
        }
        let edited = edit(&text, &changes).map_err(|error| TestCaseError::fail(format!("{error}\n{text}\n{changes}")))?;
        // An instance's text may change only if it is edited, or holds an alias.
        for (index, part) in text.split("  # about ").skip(1).enumerate() {
            let is_free = changes.get(format!("i{index}")).is_none() && !part.contains('*') && !part.contains(['|', '>']);
            // The blank line between it and the next instance goes if that one is removed.
            let part = if changes.get(format!("i{}", index + 1)) == Some(&Json::Null) { part.trim_end() } else { part };
            let mut rest = edited.lines();
            prop_assert!(!is_free || part.lines().skip(1).all(|line| rest.any(|new| new == line)), "{text}\n{edited}");
        }
        prop_assert!(!text.contains('\r') || !edited.replace("\r\n", "").contains('\n'));
    }
}
