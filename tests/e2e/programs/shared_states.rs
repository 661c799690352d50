//! No two instances share a state of a program's own, in any two projects and under any two spellings.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::json;

use super::{
    homes::deployed,
    tofu_stops::{url_of_remote, with_remote},
};
use crate::{
    servers::{Postgres, installed},
    support::{Workspace, assert_has, wait_until},
};

const MODULE: &str = "version: 1
components:
  own:
    args: {path: {type: string, default: terraform.tfstate}}
    tofu: {dir: ../../code, state: own, backend: {path: '${{ args.path }}'}}
  p: {tofu: {dir: ../../p, state: own, backend: {path: ../code/terraform.tfstate}, env: {NOTE: p}}}
  q: {tofu: {dir: ../../q, state: own, backend: {path: ../code/terraform.tfstate}, env: {NOTE: q}}}
  hidden:
    secrets: {path: {}}
    tofu: {dir: ../../code, state: own, backend: {path: '${{ secrets.path }}'}}
";

fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("library/m/module.yaml", MODULE);
    // Instances that run in one folder take turns, so those that are to race have one each.
    for folder in ["code", "p", "q"] {
        let code = "terraform {\n  backend \"local\" {}\n}\nresource \"terraform_data\" \"thing\" {}\n";
        workspace.write(&format!("{folder}/main.tf"), code);
    }
    workspace.blueprint("p", &["a: {type: own}"]);
    workspace.blueprint("q", &["b: {type: own}"]);
    workspace
}

fn on_each_backend() -> [Workspace; 2] {
    let shared = workspace().with_env("WIREBAY_DATABASE_URL", &Postgres::shared().database());
    [workspace(), shared.with_env("WIREBAY_STATE_TYPE", "postgres")]
}

#[test]
fn a_state_that_another_project_holds_is_refused_until_that_one_lets_go() {
    for workspace in on_each_backend() {
        workspace.run("update p --yes").ok();
        let before = deployed(&workspace, "code");
        for line in ["plan q", "update q --yes", "update q --yes --adopt"] {
            let refused = workspace.run(line).exits(2);
            assert_has(&refused.stderr, &["the file code/terraform.tfstate belongs to a of the project p"]);
        }
        workspace.run("forget p a --yes").ok();
        workspace.run("update q --yes").ok();
        assert_has(&workspace.run("plan p").exits(2).stderr, &["belongs to b of the project q"]);
        assert_eq!(deployed(&workspace, "code"), before);
    }
}

#[test]
fn a_state_whose_name_is_secret_is_refused_too_and_not_named() {
    let workspace = workspace().with_env("PLACE", "hidden-place.tfstate");
    for (project, id) in [("p", "a"), ("q", "b")] {
        workspace.blueprint(project, &[&format!("{id}: {{type: hidden, secretsFrom: {{path: {{env: PLACE}}}}}}")]);
    }
    workspace.run("update p --yes").ok();
    let refused = workspace.run("plan q").exits(2).stderr;
    assert_has(&refused, &["belongs to a of the project p"]);
    assert!(!refused.contains("hidden-place"));
}

#[test]
fn a_backend_is_one_state_whether_it_is_written_out_or_worked_out() {
    let (workspace, _remote, _runtime) = with_remote();
    let url = url_of_remote(&workspace);
    let addresses = [
        ("literal", r#""URL/eu""#),
        ("joined", r#""URL/${var.stage}""#),
        ("called", r#"format("URL/%s", lower(upper(var.stage)))"#),
        ("other", r#"format("URL/web-%s", var.stage)"#),
    ];
    for (name, address) in addresses {
        let backend = format!("terraform {{\n backend \"http\" {{ address = {address} }}\n}}\n").replace("URL", &url);
        workspace.write(&format!("{name}/main.tf"), backend + "variable \"stage\" { default = \"eu\" }");
        let module = format!("components: {{{name}: {{tofu: {{dir: ../../{name}, state: own}}}}}}");
        workspace.write(&format!("library/{name}/module.yaml"), module);
    }
    for (holder, rivals) in [("called", ["literal", "joined"]), ("literal", ["called", "joined"])] {
        let held = format!("a: {{type: {holder}}}");
        workspace.blueprint("p", &[&held]);
        workspace.run("update p --yes").ok();
        for (rival, project) in rivals.into_iter().zip(["p", "q"]) {
            let rival = format!("b: {{type: {rival}}}");
            workspace.blueprint("p", &[&held, &rival]);
            workspace.blueprint("q", &[&rival]);
            let refused = workspace.run(&format!("update {project} b --yes")).exits(2);
            assert_has(&refused.stderr, &["belongs to a of the project p"]);
        }
        workspace.blueprint("q", &["b: {type: other}"]);
        workspace.run("plan q").ok();
        workspace.run("forget p a --yes").ok();
    }
}

/// Each launch plans twice, in its checks and at its turn. After the second plan, this `tofu` waits for the other project's.
const MEETING: &str = r#"#!/bin/sh
case " $* " in *" plan "*) ;; *) exec TOFU "$@" ;; esac
flock "$MEET/lock" TOFU "$@"
code=$?
if ! mkdir "$MEET/checked-$NOTE" 2>/dev/null; then
    touch "$MEET/planned-$NOTE"
    while [ -e "$MEET/wait" ]; do sleep 0.02; done
fi
exit $code
"#;

#[test]
fn of_two_projects_that_launch_at_once_one_gets_the_state_and_the_other_keeps_no_record() {
    for workspace in on_each_backend() {
        let real = installed("tofu");
        workspace.write("bin/tofu", MEETING.replace("TOFU", real.to_str().unwrap()));
        fs::set_permissions(workspace.path("bin/tofu"), fs::Permissions::from_mode(0o755)).unwrap();
        workspace.write("meet/wait", "");
        let [bin, meet] = ["bin", "meet"].map(|folder| workspace.path(folder).display().to_string());
        let path = format!("{bin}:{}", std::env::var("PATH").unwrap());
        let workspace = workspace.with_env("PATH", &path).with_env("MEET", &meet);
        let server = workspace.serve();
        let projects = ["p", "q"];
        let launched = projects.map(|project| {
            workspace.blueprint(project, &[&format!("a: {{type: {project}}}")]);
            let id = server.launch(project, json!({"type": "update", "instanceIds": []}));
            wait_until("the plan at its turn", || workspace.exists(&format!("meet/planned-{project}")));
            id
        });
        workspace.remove("meet/wait");

        let ended = [0, 1].map(|at| server.finished(projects[at], &launched[at]));
        let winner = ended.iter().position(|it| it["status"] == "succeeded").expect("one of them succeeds");
        let refusal = format!("belongs to a of the project {}", projects[winner]);
        assert_has(&ended[1 - winner]["units"]["a"]["error"].to_string(), &[&refusal]);
        workspace.run(&format!("destroy {} --all --yes", projects[1 - winner])).ok();
        assert_eq!(deployed(&workspace, "code").len(), 1);
    }
}

#[test]
fn every_spelling_of_a_file_is_one_state_and_a_new_link_moves_no_record() {
    let workspace = workspace();
    let instance = |id: &str, path: &str| format!("{id}: {{type: own, args: {{path: '{path}'}}}}");
    workspace.write("states/deep/.keep", "");
    for (link, target) in [("door", "states"), ("cellar", "states/deep"), ("alias", "states/terraform.tfstate")] {
        symlink(target, workspace.path(link)).unwrap();
    }
    let absolute = workspace.path("door/terraform.tfstate").display().to_string();
    let spellings = ["../alias", "../cellar/../terraform.tfstate", "./../states/deep/../terraform.tfstate", &absolute];
    for spelling in spellings {
        workspace.blueprint("p", &[&instance("a", "../door/terraform.tfstate"), &instance("b", spelling)]);
        assert_has(&workspace.run("plan p").exits(2).stderr, &["the file states/terraform.tfstate is declared twice"]);
    }
    workspace.blueprint("p", &[&instance("a", "../states/terraform.tfstate")]);
    workspace.run("update p --yes").ok();
    for spelling in spellings {
        workspace.blueprint("q", &[&instance("b", spelling)]);
        assert_has(&workspace.run("plan q").exits(2).stderr, &["belongs to a of the project p"]);
    }

    // The record's own spelling now goes through a link.
    fs::rename(workspace.path("states"), workspace.path("moved")).unwrap();
    symlink("moved", workspace.path("states")).unwrap();
    let (kept, moved) = (instance("a", "../states/terraform.tfstate"), "../moved/terraform.tfstate");
    workspace.blueprint("p", &[&kept, &instance("b", moved)]);
    workspace.blueprint("q", &[&instance("b", moved)]);
    for line in ["plan p b", "plan q"] {
        assert_has(&workspace.run(line).exits(2).stderr, &["belongs to a of the project p"]);
    }
    let before = deployed(&workspace, "moved");
    workspace.blueprint("p", &[&instance("a", "../alias")]);
    workspace.run("refresh p").ok();
    workspace.run("update p --yes").ok();
    assert_eq!(deployed(&workspace, "moved"), before);
    workspace.run("destroy p a --yes").ok();
    assert_eq!(deployed(&workspace, "moved").len(), 0);
}
