//! An answer given in advance is used, says what holds already, or is refused.

use serde_json::{Value, json};

use super::lab;
use crate::support::{Lab, Ran, assert_has};

const MODULE: &str = r#"components:
  my.thing:
    args:
      port: {type: integer}
      size: {type: integer, default: 1}
    secrets:
      password: {}
      spare: {optional: true}
    resources:
      count: {type: ask, with: {message: "How many of size ${{ args.size }}", type: integer}}
      file:
        type: fs.file
        with: {path: "out/${{ self.key }}", content: "${{ args.port }} ${{ secrets.password }} ${{ resources.count.value }}"}
  my.drawn:
    args: {note: {type: string}, label: {type: string}}
    resources:
      label: {type: command.local, with: {env: {LABEL: "${{ args.label }}"}, create: echo same}}
      count: {type: ask, with: {message: "How many for ${{ resources.label.stdout }}", type: integer}}
"#;

fn answering(lab: &Lab, line: &str, answers: Value) -> Ran {
    lab.write("answers.json", json!({"db": answers}).to_string());
    lab.operate(&format!("{line} --answers answers.json"))
}

fn first() -> Value {
    json!({"args.port": 80, "secrets.password": "hunter-two", "count": 3})
}

fn answered() -> Lab {
    let mut lab = lab("");
    lab.write("library/my/module.yaml", MODULE);
    lab.set("db", json!({"type": "my.thing"}));
    answering(&lab, "update", first()).ok();
    lab
}

#[test]
fn an_answer_that_would_be_ignored_is_refused_with_its_place_and_remedy() {
    let lab = answered();
    for (field, answer, remedy) in [
        ("args.port", json!(81), "the blueprint has another value"),
        ("args.size", json!(2), "set it in the blueprint"),
        ("secrets.password", json!("hunter-three"), "wirebay secret set PROJECT db password"),
        ("secrets.spare", json!("hunter-three"), "never asked for"),
        ("count", json!(4), "recreate db"),
        ("file", json!("x"), "asks nothing called"),
        ("args.port[0]", json!(80), "asks nothing called"),
        ("adopt.file", json!(false), "leave that option out"),
    ] {
        let said = answering(&lab, "update --adopt", json!({field: answer})).exits(2).stdout;
        assert_has(&said, &[&format!("`{field}`"), "db", remedy]);
        assert!(!said.contains("hunter"), "{said}");
    }
    answering(&lab, "destroy --all", json!({"secrets.password": "hunter-three"})).exits(2);
    assert_eq!(lab.read("out/db"), "80 hunter-two 3");
}

#[test]
fn the_same_answers_can_be_given_again_and_a_question_that_is_asked_again_takes_a_new_one() {
    let mut lab = answered();
    answering(&lab, "update", json!({"args.port": "80", "args.size": 1, "count": "3"})).ok();
    answering(&lab, "recreate db", json!({"count": 4})).ok();
    assert_eq!(lab.read("out/db"), "80 hunter-two 4");
    lab.set("db", json!({"args": {"port": 81}}));
    answering(&lab, "update", json!({"count": 3})).exits(2);
    lab.set("db", json!({"args": {"port": 80, "size": 2}}));
    answering(&lab, "update", first()).ok();
    assert_eq!(lab.read("out/db"), "80 hunter-two 3");
    answering(&lab, "destroy --all", first()).ok();
}

#[test]
fn an_answer_is_not_dropped_when_the_operation_runs_for_another_reason() {
    let mut lab = answered();
    lab.set("db", json!({"args": {"port": 80}}));
    lab.set("other", json!({}));
    lab.deploy();
    assert_has(&answering(&lab, "recreate other", json!({"count": 4})).exits(2).stdout, &["recreate db"]);

    lab.operate("destroy db").ok();
    lab.set("db", json!({"type": "my.drawn", "args": {"note": "a", "label": "a"}}));
    answering(&lab, "update", json!({"count": 3})).ok();
    lab.set("db", json!({"args": {"note": "b", "label": "a"}}));
    answering(&lab, "update", json!({"count": 4})).exits(2);
    // Only the run finds that the question stays the same.
    lab.set("db", json!({"args": {"note": "b", "label": "b"}}));
    assert_has(&answering(&lab, "update", json!({"count": 4})).exits(1).stdout, &["would be ignored", "recreate db"]);
}
