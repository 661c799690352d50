//! `status` and `plan` with no project.

use serde_json::{Value, json};

use crate::support::{Workspace, assert_has};

fn with_projects(workspace: Workspace, projects: &[&str]) -> Workspace {
    for project in projects {
        workspace.blueprint(project, &[&format!("a: {{type: fs.file, args: {{path: {project}.txt, content: x}}}}")]);
    }
    workspace
}

fn names(members: &Value) -> Vec<&str> {
    members.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn every_project_is_taken_and_one_that_is_refused_hides_no_other() {
    let workspace = with_projects(Workspace::empty(), &["prod", "staging"]);
    workspace.run("update prod --yes").ok();
    let states = workspace.run("status --json").ok().json();
    assert_eq!((names(&states["projects"]), &states["refused"]), (vec!["prod", "staging"], &json!({})));
    assert_eq!(states["projects"]["prod"], workspace.run("status prod --json").ok().json());
    assert_has(&workspace.run("status").ok().stdout, &["== prod ==\nKEY", "== staging ==\nKEY"]);
    let plans = workspace.run("plan --json --exit-code").exits(3).json();
    assert_eq!(plans["projects"]["staging"], workspace.run("plan staging --json").ok().json());

    workspace.write("staging.txt", "someone else's");
    assert_has(&workspace.run("plan --exit-code").exits(1).stdout, &["There is nothing to do.", "1 would fail"]);
    workspace.write("projects/broken.yaml", "instances: [");
    assert_has(&workspace.run("plan").exits(2).stdout, &["== broken ==\nrefused: ", "== prod ==", "== staging =="]);
    let plans = workspace.run("plan --json").exits(2).json();
    assert_eq!((names(&plans["projects"]), names(&plans["refused"])), (vec!["prod", "staging"], vec!["broken"]));
    assert_has(&workspace.run("plan --plan-id 00").exits(2).stderr, &["about one project"]);
}

#[test]
fn a_token_gets_only_the_projects_that_it_may_see() {
    let served = with_projects(Workspace::empty(), &["prod", "staging", "watched"]);
    let server = served.serve();
    let roles = json!({"staging": "operator", "watched": "viewer"});
    let token = server.post("/tokens", json!({"name": "ci", "roles": roles})).json(201)["secret"].take();
    let checkout =
        Workspace::empty().with_env("WIREBAY_URL", &server.url).with_env("WIREBAY_TOKEN", token.as_str().unwrap());
    let checkout = with_projects(checkout, &["prod", "staging", "watched"]);
    assert_eq!(names(&checkout.run("status --json").ok().json()["projects"]), ["staging", "watched"]);
    for line in ["plan --json", "plan --checkout --json"] {
        let ran = checkout.run(line).exits(2);
        assert_eq!(names(&ran.json()["projects"]), ["staging"]);
        assert_eq!(ran.json()["refused"]["watched"]["code"], "forbidden");
        assert!(!ran.stdout.contains("prod"), "{}", ran.stdout);
    }
}
