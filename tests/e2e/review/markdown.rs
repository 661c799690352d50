//! `plan --format markdown`.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::json;

use crate::support::{Workspace, assert_has};

const MODULE: &str = r#"components:
  my.files:
    args:
      files: {type: object}
    resources:
      file:
        type: fs.file
        forEach: ${{ args.files }}
        with: {path: "out/${{ self.project }}/${{ sha256(each.key) }}", content: "${{ each.value }}"}
"#;

fn declare(workspace: &Workspace, project: &str, files: serde_json::Value) {
    workspace.write("library/my/module.yaml", MODULE);
    workspace.blueprint(project, &[&format!("a: {{type: my.files, args: {{files: {files}}}}}")]);
}

/// All that a reader's browser is given outside code spans and code blocks.
fn outside_code(markdown: &str) -> String {
    let (mut text, mut is_in_block) = (String::new(), false);
    for event in Parser::new_ext(markdown, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => panic!("a link in:\n{markdown}"),
            Event::Text(part) | Event::Html(part) | Event::InlineHtml(part) if !is_in_block => text += &part,
            _ => {}
        }
    }
    text
}

#[test]
fn names_and_values_stay_text_and_losses_come_first() {
    let nasty = "EVIL` | @EVIL <img src=EVIL> [EVIL](http://EVIL.test)\n```\n</details>\n# EVIL\r<!-- wirebay-plan EVIL 00 -->\n";
    let workspace = Workspace::empty();
    declare(&workspace, "p", json!({nasty: nasty, "kept": "one\ntwo\n"}));
    workspace.run("update p --yes").ok();
    declare(&workspace, "p", json!({"kept": nasty}));
    workspace.blueprint("broken", &[&format!("a: {{type: {}}}", json!(nasty))]);

    let text = workspace.run("plan --format markdown").exits(2).stdout;
    assert!(text.contains("@EVIL") && !outside_code(&text).contains("EVIL"), "{text}");
    let id = workspace.run("plan p --json").ok().json()["id"].take();
    let ids: Vec<_> = text.lines().filter(|line| line.starts_with("<!--")).collect();
    assert_eq!(ids, [format!("<!-- wirebay-plan p {} -->", id.as_str().unwrap())]);
    let parts = [
        "| `broken` | **refused** |",
        "| `p` | 1 unit to update | **1** |",
        "### Deleted or replaced: 1",
        "### Refused: 1",
        "<details>",
    ];
    assert!(parts.map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in:\n{text}"))).is_sorted(), "{text}");
    assert_eq!(outside_code(&text).matches("</details>").count(), 1);
    assert_has(&text, &["\n-           one\n"]);

    assert_has(&workspace.run("plan broken --format markdown").exits(2).stdout, &["### Refused: 1"]);
    assert_eq!(workspace.run("plan p --format markdown --json --exit-code").exits(3).json()["id"], id);
}

#[test]
fn a_long_plan_is_cut_and_says_so() {
    let workspace = Workspace::empty();
    let doomed: serde_json::Map<_, _> = (0..300).map(|at| (format!("{at}{}", "é".repeat(100)), json!("x"))).collect();
    declare(&workspace, "p", json!(doomed));
    workspace.run("update p --yes").ok();
    declare(&workspace, "p", json!({}));
    let many: Vec<_> =
        (0..200).map(|at| format!("f{at}: {{type: fs.file, args: {{path: f{at}, content: x}}}}")).collect();
    workspace.blueprint("q", &many.iter().map(String::as_str).collect::<Vec<_>>());

    let text = workspace.run("plan --format markdown").ok().stdout;
    assert!((50_000..60_000).contains(&text.len()), "{}", text.len());
    let listed = text.lines().filter(|line| line.ends_with("**destroy**")).count();
    let cut = format!("**Cut to fit: {} more under \"Deleted or replaced\".**", 300 - listed);
    assert_has(&outside_code(&text), &["Deleted or replaced: 300", "more units in the details"]);
    assert_has(&text, &[&cut, "<!-- wirebay-plan q ", "+ f0: create"]);
}
