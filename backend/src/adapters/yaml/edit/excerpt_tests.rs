//! An edit of an excerpt must give what an edit of the whole file gives.

use proptest::prelude::*;
use wirebay_library::{Instance, Position};

use super::*;

/// What may follow an instance's id.
const BODIES: [&str; 12] = [
    "\n    type: t\n",
    " {type: t, args: {k: é}} # flow\n",
    " {type: t, position: {x: 1, y: 2}, args: {k: 1}}\n",
    " # why\n    type: t\n    position: { x: 1,   y: 2.0 } # here\n    args: {k: [1, 2]}\n\n  # About the next\n",
    "\n    position:\n      y: 2 # down\n      x: '1'\n    type: t\n",
    "\n    type: t\n\n    position: {x: 1, y: 2}\n",
    "\n    type: t\n      # more\n\n    args:\n      k: |+\n        a && b\n\n",
    "\n    type: t\n    name: |\n      Long\n    position: {x: 1, y: 2}\n      # stray\n    args: {k: 1}\n",
    "\n        args:\n            k: >-\n              i0:\n        type: t\n# margin\n",
    " {\n    type: t,\n    args: {k: 1}\n    }\n",
    "\n    type: t\n    position:\n",
    "\n    type: t\n    args:\n      k: |\n        last\n",
];

const FRAMES: [(&str, &str); 4] = [
    ("version: 1\ninstances:\n", ""),
    ("\u{feff}# é\n---\ninstances: # all\n\n  # First\n", "version: 1\n"),
    ("instances:\n", "...\n# After\n"),
    ("%YAML 1.2\n---\ninstances:\n", "\n\n"),
];

fn parse(bytes: &[u8]) -> Blueprint {
    Blueprint::parse("p.yaml", bytes).unwrap_or_else(|it| panic!("{it:?}\n{}", String::from_utf8_lossy(bytes)))
}

fn change(old: &Blueprint, id: &str, way: u8) -> InstanceEdit {
    let before = old.instances[id].clone();
    let mut after = before.clone();
    match way % 8 {
        0 => after.position = None,
        1 => drop(after.args.insert("k".into(), format!("one\n{way}\n").into())),
        _ => after.position = Some(Position { x: f64::from(way) * 7.5, y: f64::from(way % 3) }),
    }
    InstanceEdit::Change { before: Box::new(before), after: Box::new(after) }
}

#[track_caller]
fn assert_same((one, bytes): &Written, (other, expected): &Written) {
    assert_eq!(String::from_utf8_lossy(bytes), String::from_utf8_lossy(expected));
    assert_eq!((&one.file, &one.revision), (&other.file, &other.revision));
    assert!(one.instances.iter().eq(other.instances.iter()));
    for id in one.instances.keys() {
        for field in ["", "type", "name", "position", "position.x", "args", "args.k", "args.k[1]"] {
            assert_eq!(one.place(id, field), other.place(id, field), "{id} {field}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(300))]

    #[test]
    fn edits_of_excerpts_one_after_another_give_what_edits_of_the_whole_give(
        bodies in prop::collection::vec(prop::sample::select(&BODIES[..]), 1..6),
        (head, tail) in prop::sample::select(&FRAMES[..]),
        line_break in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        is_open_ended in any::<bool>(),
        rounds in prop::collection::vec(prop::collection::btree_map(0..5_usize, any::<u8>(), 1..4), 1..5),
    ) {
        let instances: String = bodies.iter().enumerate().map(|(index, body)| format!("  i{index}:{body}")).collect();
        let text = format!("{head}{instances}{tail}");
        let bytes = text[..text.len() - usize::from(is_open_ended)].replace('\n', line_break).into_bytes();
        let mut file = (parse(&bytes), bytes);
        for round in rounds {
            let (old, bytes) = &file;
            let round = round.into_iter().filter(|(index, _)| *index < bodies.len());
            let edits: Vec<_> = round.map(|(index, way)| change(old, &format!("i{index}"), way)).collect();
            let whole = apply_to_whole(bytes, &parse(bytes), &edits[..].into()).unwrap();
            let quick = apply_to_excerpt(bytes, old, &edits);
            prop_assert_eq!(quick.is_some(), whole.is_some());
            if let Some((quick, whole)) = quick.zip(whole) {
                assert_same(&quick, &whole);
                file = quick;
            }
        }
    }
}

#[test]
fn a_file_whose_instances_do_not_stand_alone_is_edited_as_a_whole() {
    let utf16 =
        "\u{feff}instances:\n  a: {type: t}\n  b: {type: t}\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "instances:\n  a: &a\n    type: t\n  b: *a\n  c: {type: t}\n",
        "instances:\n  a: {type: t, position: {x: &x 1, y: 2}}\n  b: {type: t, args: {k: *x}}\n  c: {type: t}\n",
        "instances:\n  <<:\n    a: {type: t}\n  b: {type: t}\n",
        "instances: {a: {type: t}, b: {type: t}}",
        "instances: {\n  a: {type: t}, b: {type: t}\n  }",
    ];
    for bytes in texts.map(Vec::from).into_iter().chain([utf16]) {
        let old = parse(&bytes);
        let edits = [change(&old, "a", 2)];
        assert!(apply_to_excerpt(&bytes, &old, &edits).is_none());
        let (new, _) = apply(&bytes, &old, &edits[..].into()).unwrap().unwrap();
        assert_eq!(new.instances["a"].position, Some(Position { x: 15.0, y: 2.0 }));
        assert_eq!(new.instances["b"], old.instances["b"]);
    }
}

#[test]
fn an_edit_that_was_meant_for_another_instance_is_stale() {
    let bytes = b"instances:\n  a: {type: t}\n  b: {type: t}\n";
    let old = parse(bytes);
    let after = Box::new(Instance { name: "A".into(), ..old.instances["a"].clone() });
    let edits = [InstanceEdit::Change { before: Box::new(Instance { protect: true, ..(*after).clone() }), after }];
    assert_eq!(apply(bytes, &old, &edits[..].into()).unwrap_err().code, ErrorCode::StaleEdit);
}
