//! Giving an instance another runner.

use serde_json::{Value, json};

use super::Site;
use crate::support::{Workspace, assert_has, wait_until};

/// A file, a command that can be looked for, and one that cannot.
fn instances(more: &str) -> [String; 3] {
    [
        format!("a: {{type: fs.file, args: {{path: a.txt, content: ours}}{more}}}"),
        format!("b: {{type: lab.step{more}}}"),
        format!("c: {{type: command.run, args: {{script: touch c.txt, undo: rm c.txt}}{more}}}"),
    ]
}

fn holds(workspace: &Workspace) -> [bool; 3] {
    ["a.txt", "world/b", "c.txt"].map(|path| workspace.exists(path))
}

fn update(site: &Site, more: &str) -> Value {
    site.here.blueprint("p", &instances(more).each_ref().map(String::as_str));
    let operation = site.server.operate("p", json!({"type": "update"}));
    assert_eq!(operation["status"], "succeeded", "{operation}");
    operation
}

#[test]
fn the_objects_are_made_on_the_new_runner_and_deleted_by_the_old_one() {
    let site = Site::lab(&[]);
    update(&site, "");
    update(&site, ", runner: edge");
    assert_eq!([holds(&site.here), holds(&site.there)], [[false; 3], [true; 3]]);
    update(&site, "");
    assert_eq!([holds(&site.here), holds(&site.there)], [[true; 3], [false; 3]]);
}

#[test]
fn what_is_on_an_old_runner_that_is_away_waits_there_until_it_is_back() {
    let site = Site::lab(&[]);
    update(&site, ", runner: edge");
    site.proxy.cut();
    assert_has(&update(&site, "")["notes"].to_string(), &["of a waits", "of b waits", "of c waits", "`edge`"]);
    assert_eq!([holds(&site.here), holds(&site.there)], [[true; 3]; 2]);
    assert_eq!(site.state("a")["status"], "created");

    site.proxy.mend();
    wait_until("the runner to be back", || site.server.get("/runners").json(200)[0]["connected"] == true);
    update(&site, "");
    assert_eq!([holds(&site.here), holds(&site.there)], [[true; 3], [false; 3]]);
    assert_eq!(site.state("a")["outdated"], json!([]));
}

#[test]
fn moving_back_keeps_what_waited_and_deletes_the_other_copy() {
    let site = Site::lab(&[]);
    update(&site, ", runner: edge");
    site.proxy.cut();
    update(&site, "");
    site.proxy.mend();
    wait_until("the runner to be back", || site.server.get("/runners").json(200)[0]["connected"] == true);
    update(&site, ", runner: edge");
    assert_eq!([holds(&site.here), holds(&site.there)], [[false; 3], [true; 3]]);
}

#[test]
fn an_object_that_both_runners_reach_stays() {
    let site = Site::lab(&[]);
    let path = site.here.path("shared.txt");
    for more in ["", ", runner: edge"] {
        site.here.blueprint("p", &[&format!("a: {{type: fs.file, args: {{path: {path:?}}}{more}}}")]);
        let operation = site.server.operate("p", json!({"type": "update", "options": {"noDelete": true}}));
        assert_eq!(operation["status"], "succeeded", "{operation}");
    }
    assert!(path.exists());
}
