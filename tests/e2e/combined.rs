//! Where environments, shared wires, moves, renewals and rollbacks meet.

use serde_json::json;

use crate::support::{Workspace, assert_has};

const SERVICE: &str = "{type: command.run, args: {script: echo run >> trace.log, undo: echo undo >> trace.log}";

fn file(id: &str, text: &str) -> String {
    format!("{id}: {{type: fs.file, args: {{path: {id}.txt, content: {text}}}}}")
}

#[track_caller]
fn release(workspace: &Workspace, project: &str, lines: &[&str]) {
    workspace.blueprint(project, lines);
    workspace.run(&format!("update {project} --yes")).ok();
}

const AUTHORITY: &str = "ca: {type: tls.authority, args: {commonName: Root}}";
const SITE: &str = "site: {type: tls.certificate, args: {names: [a.test]}, inputs: {authority: ca.authority}}";
const FILES: &str = "files: {type: tls.files, args: {path: site}, inputs: {certificate: site.certificate}";

#[test]
fn a_rollback_goes_past_a_renewal_to_the_release_before() {
    let workspace = Workspace::empty();
    for text in ["one", "two"] {
        release(&workspace, "p", &[AUTHORITY, SITE, &format!("{FILES}}}"), &file("app", text)]);
    }
    workspace.run("renew p site --yes").ok();
    workspace.run("rollback p --yes").ok();
    assert_eq!(workspace.read("app.txt"), "one");
}

#[test]
fn a_renewal_undoes_nothing_in_another_project_or_after_a_rename() {
    let workspace = Workspace::empty();
    release(&workspace, "p", &[AUTHORITY, SITE, &format!("{FILES}, share: {{file: [q]}}}}")]);
    release(&workspace, "q", &[&format!("web: {SERVICE}, inputs: {{after: [p/files.file]}}}}")]);
    workspace.run("rename q r").ok();
    workspace.run("renew p site --yes").ok();
    workspace.run("update r --yes").ok();
    assert_eq!(workspace.trace(), ["run", "run"]);
}

#[test]
fn a_rollback_of_a_whole_project_leaves_what_has_moved_into_it() {
    let workspace = Workspace::empty();
    release(&workspace, "shop", &[&file("db", "old")]);
    release(&workspace, "data", &[&file("cache", "good")]);
    release(&workspace, "shop", &[&file("db", "new"), &file("queue", "young")]);
    workspace.run("move shop db queue --to data --yes").ok();
    workspace.run("set data cache content=bad").ok();
    workspace.run("update data --yes").ok();
    assert_has(&workspace.run("rollback data --prune --yes").ok().stdout, &["db is left as it is"]);
    assert_eq!(["cache.txt", "db.txt", "queue.txt"].map(|it| workspace.read(it)), ["good", "new", "young"]);
}

#[test]
fn both_rollbacks_keep_a_type_that_has_taken_over_the_former_one() {
    let workspace = Workspace::empty();
    let declare = |name: &str, text: &str| {
        let resources = json!({
            "file": {"type": "fs.file", "with": {"path": "app.txt", "content": "${{ args.text }}"}},
            "check": {"type": "command.local", "with": {
                "env": {"FILE": "${{ resources.file.path }}", "TEXT": "${{ args.text }}"},
                "create": "test $TEXT != bad",
                "update": "test $TEXT != bad",
            }},
        });
        let formerly = if name == "my.new" { json!(["my.old"]) } else { json!([]) };
        let component = json!({"formerly": formerly, "args": {"text": {"type": "string"}}, "resources": resources});
        workspace.write("library/my/module.yaml", json!({"components": {name: component}}).to_string());
        workspace.blueprint("p", &[&format!("app: {{type: {name}, args: {{text: {text}}}}}")]);
    };
    declare("my.old", "one");
    workspace.run("update p --yes").ok();
    declare("my.new", "bad");
    workspace.run("update p --yes --rollback-on-failure").exits(1);
    assert_eq!(workspace.read("app.txt"), "one");
    declare("my.new", "two");
    let first = workspace.run("history p --json").ok().json()["operations"][1]["id"].clone();
    workspace.run("update p --yes").ok();
    workspace.run(&format!("rollback p --to {} --yes", first.as_str().unwrap())).ok();
    assert_eq!(workspace.read("app.txt"), "one");
    assert_has(&workspace.read("projects/p.yaml"), &["my.new"]);
}

#[test]
fn a_rollback_goes_past_a_takeover_by_formerly() {
    let workspace = Workspace::empty();
    let module =
        |head: &str| workspace.write("library/my/module.yaml", format!("components: {{{head} resources: {{}}}}}}"));
    module("my.old: {");
    ["one", "two"].iter().for_each(|text| release(&workspace, "p", &["db: {type: my.old}", &file("app", text)]));
    module("my.new: {formerly: [my.old],");
    release(&workspace, "p", &["db: {type: my.new}", &file("app", "two")]);
    workspace.run("rollback p --yes").ok();
    assert_eq!(workspace.read("app.txt"), "one");
}

#[test]
fn a_checkout_from_before_a_move_or_a_rename_creates_nothing_again() {
    let workspace = Workspace::empty();
    let db = format!("db: {SERVICE}}}");
    release(&workspace, "prod", &[&db]);
    for (line, target) in [("move prod db --to data --yes", "data"), ("rename data store", "store")] {
        workspace.run(line).ok();
        let (path, current) = (format!("projects/{target}.yaml"), workspace.read(&format!("projects/{target}.yaml")));
        workspace.remove(&path);
        workspace.blueprint("prod", &[&db]);
        assert_has(&workspace.run("update prod --yes").exits(2).stderr, &["db has moved from prod"]);
        workspace.write(&path, current);
    }
    assert_eq!(workspace.trace(), ["run"]);
    workspace.run("update prod --yes").ok();
}

#[test]
fn restoring_one_environment_leaves_the_base_of_another_and_a_rollback_names_its_override() {
    let workspace = Workspace::empty();
    let base = |text: &str| format!("abstract: true\ninstances:\n  {}\n", file("app", text));
    workspace.write("projects/shop.yaml", base("one"));
    ["staging", "prod"].iter().for_each(|it| workspace.write(&format!("projects/{it}.yaml"), "extends: shop\n"));
    workspace.run("update staging --yes").ok();
    workspace.write("export.json", workspace.run("state export staging").ok().stdout);
    workspace.write("projects/shop.yaml", base("two"));
    workspace.run("state import export.json --replace --overwrite").ok();
    assert_eq!(workspace.read("projects/shop.yaml"), base("two"));

    workspace.run("update staging --yes").ok();
    assert_has(&workspace.run("rollback staging --yes").ok().stdout, &["stays an override"]);
    assert_eq!((workspace.read("app.txt").as_str(), workspace.read("projects/shop.yaml")), ("one", base("two")));
}

#[test]
fn an_import_does_not_rename_a_project_from_under_its_consumers() {
    let workspace = Workspace::empty();
    release(&workspace, "shared", &[&AUTHORITY.replace("}}", "}, share: {authority: [prod]}}")]);
    release(&workspace, "prod", &[&SITE.replace("ca.authority", "shared/ca.authority")]);
    workspace.write("export.json", workspace.run("state export shared").ok().stdout);
    assert_has(&workspace.run("state import export.json --as pki").exits(2).stderr, &["prod", "`wirebay rename`"]);
}

#[test]
fn a_move_keeps_the_generated_secrets_that_its_target_has_under_that_id() {
    let workspace = Workspace::empty();
    workspace.write(
        "library/my/module.yaml",
        "components: {my.db: {secrets: {password: {generate: {length: 8}}}, resources: {}}}",
    );
    ["shop", "data"].iter().for_each(|project| release(&workspace, project, &["db: {type: my.db}"]));
    workspace.run("destroy data db --yes").ok();
    workspace.blueprint("data", &[]);
    assert_has(&workspace.run("move shop db --to data --yes").exits(2).stderr, &["secrets of an earlier db"]);
}

#[test]
fn a_move_widens_an_inherited_share_only_for_an_admin_of_each_heir() {
    let workspace = Workspace::empty();
    workspace.blueprint("staging", &[&AUTHORITY.replace("}}", "}, share: {authority: [tools]}}")]);
    workspace.write("projects/prod.yaml", "extends: staging\n");
    workspace.blueprint("tools", &[&SITE.replace("ca.authority", "staging/ca.authority")]);
    workspace.blueprint("mine", &[]);
    let server = workspace.serve();
    let roles = json!({"staging": "admin", "tools": "admin", "mine": "admin", "prod": "editor"});
    let token = server.post("/tokens", json!({"name": "t", "roles": roles})).json(201);
    let request =
        server.anonymous("POST", "/api/v1/projects/tools/move").bearer_auth(token["secret"].as_str().unwrap());
    server.send(request.json(&json!({"instanceIds": ["site"], "to": "mine"}))).problem(403, "forbidden");
    assert!(!workspace.read("projects/staging.yaml").contains("mine"));
}
