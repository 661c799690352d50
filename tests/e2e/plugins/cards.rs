//! A workspace whose project `p` is made of the test provider's cards.

use serde_json::Value;

use crate::support::Workspace;

pub(super) fn workspace() -> Workspace {
    let workspace = Workspace::empty().with_test_provider();
    workspace.run("plugin add test/world").ok();
    workspace
}

/// Writes the provider's card `main` with `options`, and a `world_numbered` for each id and the rest of its keys.
pub(super) fn draw(workspace: &Workspace, options: &str, cards: &[(&str, &str)]) {
    let card = |(id, rest): &(&str, &str)| {
        format!("{id}: {{type: world.world_numbered, inputs: {{provider: main.provider}}, {rest}}}")
    };
    let provider = format!("main: {{type: world.provider, args: {{folder: world}}, {options}}}");
    let lines: Vec<_> = cards.iter().map(card).chain([provider]).collect();
    workspace.blueprint("p", &Vec::from_iter(lines.iter().map(String::as_str)));
}

/// Updates the project, and gives the writes that this made.
#[track_caller]
pub(super) fn update(workspace: &Workspace, flags: &str) -> Vec<String> {
    workspace.run(&format!("update p --yes {flags}")).ok();
    workspace.world().take_writes()
}

/// Why a unit is outdated.
#[track_caller]
pub(super) fn reasons(workspace: &Workspace, key: &str) -> Vec<String> {
    let state = workspace.run("status p --json").ok().json();
    let reasons = state["instances"][key]["outdated"].as_array().unwrap_or_else(|| panic!("{state}"));
    reasons.iter().map(|reason: &Value| reason["message"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub(super) fn refusal(workspace: &Workspace, line: &str) -> String {
    let ran = workspace.run(line);
    assert_ne!(ran.code, Some(0), "{}", ran.stdout);
    ran.stdout + &ran.stderr
}
