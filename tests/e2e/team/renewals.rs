//! A server renews what is due, with what was last applied.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    running::{deployed, receiver::Receiver, scheduled, stop},
    storage::{Storage, second_server},
};
use crate::support::{Process, Server, Workspace, assert_has, each, wait_for, wait_until};

const CA: &str = "ca: {type: tls.authority, args: {commonName: Root}}";
const SITE: &str = "site: {type: tls.certificate, args: {names: [a.test]}, inputs: {authority: ca.authority}}";
const FILES: &str = "files: {type: tls.files, args: {path: site}, inputs: {certificate: site.certificate}}";
/// It logs its runs and its undos, and fails while the file `fault` exists.
const WEB: &str = "web: {type: command.run, inputs: {after: [files.file]}, \
                   args: {script: 'echo run >> trace.log; test ! -e fault', undo: echo undo >> trace.log}}";

/// A user of the certificate, which also takes an arg, a secret and a value from another unit.
const MODULE: &str = r#"version: 1
components:
  my.source:
    args: {text: {type: string}}
    outputs: {text: {entity: any, value: "${{ args.text }}"}}
  my.page:
    args: {title: {type: string}, wired: {type: string}, fingerprint: {type: string}}
    secrets: {word: {}}
    resources:
      file:
        type: fs.file
        with:
          path: ${{ self.key }}.txt
          content: old-module ${{ args.title }} ${{ args.wired }} ${{ secrets.word }} ${{ args.fingerprint }}
"#;

fn edit(workspace: &Workspace, file: &str, from: &str, to: &str) {
    let text = workspace.read(file);
    assert_has(&text, &[from]);
    workspace.write(file, text.replace(from, to));
}

fn renewal(server: &Server, project: &str, number: usize) -> Value {
    wait_for("a renewal", || scheduled(server, project).get(number).cloned())
}

fn with_webhook(workspace: Workspace, receiver: &Receiver) -> Workspace {
    workspace.with_env("WIREBAY_WEBHOOK_URL", &receiver.url)
}

#[test]
fn a_renewal_deploys_no_waiting_edit_of_any_kind_and_deletes_nothing() {
    let workspace = Workspace::empty();
    workspace.write("library/my/module.yaml", MODULE);
    let page = "page: {type: my.page, args: {title: old-arg}, \
                argsFrom: {wired: source.text, fingerprint: site.certificate.fingerprint}}";
    workspace.blueprint("p", &[CA, SITE, FILES, WEB, page, "source: {type: my.source, args: {text: old-wire}}"]);
    workspace.run_with_input("secret set p page word", "old-secret").ok();
    workspace.run("update p --yes").ok();
    let [certificate, text] = ["site.crt", "page.txt"].map(|file| workspace.read(file));

    workspace.run_with_input("secret set p page word", "new-secret").ok();
    edit(&workspace, "library/my/module.yaml", "old-module", "new-module");
    for (from, to) in [
        ("old-wire", "new-wire"),
        ("old-arg", "new-arg"),
        ("a.test", "b.test"),
        ("page: {", "renamed: {movedFrom: page, "),
        (WEB, "new: {type: fs.file, args: {path: new.txt, content: new}}"),
    ] {
        edit(&workspace, "projects/p.yaml", from, to);
    }
    workspace.run("update p source --yes").ok();
    Storage::Sqlite.make_due(&workspace, "site");

    let server = workspace.serve();
    let operation = renewal(&server, "p", 0);
    assert_eq!(operation["status"], "succeeded", "{operation:#}");
    assert_eq!(
        each(&operation["units"], "outcome"),
        ["ca unchanged", "files changed", "renamed changed", "site changed", "source unchanged", "web changed"]
    );
    assert_ne!(workspace.read("site.crt"), certificate);
    assert_ne!(workspace.read("page.txt"), text);
    assert_has(&workspace.read("page.txt"), &["old-module old-arg old-wire old-secret "]);
    assert!(!workspace.exists("new.txt") && !workspace.exists("renamed.txt"));
    assert_eq!(workspace.trace(), ["run", "run"]);
    assert_eq!(server.state("p")["instances"]["site"]["show"]["Names"], "a.test");

    workspace.run("update p --yes --prune").ok();
    assert_has(&workspace.read("renamed.txt"), &["new-module new-arg new-wire new-secret "]);
    workspace.run("state check").ok();
}

#[test]
fn a_certificate_that_comes_due_under_a_broken_blueprint_and_an_older_commit_is_renewed() {
    let workspace = Workspace::empty();
    workspace.write("library/my/module.yaml", include_str!("../../workspaces/short-lived.yaml"));
    workspace.blueprint("p", &["ca: {type: my.authority}"]);
    for line in ["init -q", "-c user.name=A -c user.email=a@example.com commit -qm first --allow-empty"] {
        let mut git = Command::new("git");
        git.args(line.split(' ')).current_dir(workspace.path(""));
        Process::start(git, "").wait().ok();
    }
    let server = workspace.serve();
    let source = json!({"commit": "a".repeat(40), "dirty": false, "committedAt": "2999-01-01T00:00:00Z"});
    assert_eq!(server.operate("p", json!({"type": "update", "source": source}))["status"], "succeeded");
    let before = workspace.read("ca.crt");
    assert_has(&workspace.run("update p --yes").exits(2).stderr, &["is older than"]);
    workspace.write("projects/p.yaml", "instances: [");

    let operation = renewal(&server, "p", scheduled(&server, "p").len());
    assert_eq!([&operation["status"], &operation["source"]], [&json!("succeeded"), &Value::Null]);
    assert_ne!(workspace.read("ca.crt"), before);
}

#[test]
fn two_servers_renew_once_and_bring_the_users_in_other_projects_along() {
    let storage = Storage::postgres();
    let workspace = storage.of(Workspace::empty());
    workspace.blueprint("shared", &[&CA.replace("}}", "}, share: {authority: [p]}}")]);
    workspace.run("update shared --yes").ok();
    let workspace = deployed(workspace, &[&SITE.replace("ca.authority", "shared/ca.authority"), FILES, WEB]);
    storage.make_due(&workspace, "ca");
    let (_other, server) = (second_server(&workspace), workspace.serve());
    assert_eq!(each(&renewal(&server, "p", 0)["units"], "outcome"), ["files changed", "site changed", "web changed"]);
    let rows = || storage.sql(&workspace, "SELECT count(*) FROM $monitor_rows WHERE kind = 'renewals'");
    wait_until("both to be seen as done", || rows() == 0);
    assert_eq!(["shared", "p"].map(|project| scheduled(&server, project).len()), [1, 1]);
    assert_eq!(workspace.trace(), ["run", "run"]);
}

#[test]
fn a_user_that_fails_is_reported_and_tried_again_after_a_pause_with_the_same_certificate() {
    let receiver = Receiver::start(&[]);
    let workspace = deployed(with_webhook(Workspace::empty(), &receiver), &[CA, SITE, FILES, WEB]);
    workspace.write("fault", "");
    Storage::Sqlite.make_due(&workspace, "site");
    let server = workspace.serve();
    let notice = receiver.nth(0);
    assert_eq!([&notice["event"], &notice["units"]], [&json!("failure"), &json!(["web"])]);
    let renewed = workspace.read("site.crt");
    workspace.remove("fault");

    let [failed, retried] = [0, 1].map(|number| renewal(&server, "p", number));
    assert_eq!([&failed["status"], &retried["status"]], ["failed", "succeeded"]);
    let time = |time: &Value| time.as_str().unwrap().parse::<Timestamp>().unwrap();
    assert!(time(&retried["startedAt"]).duration_since(time(&failed["finishedAt"])) >= SignedDuration::from_secs(5));
    assert_eq!(workspace.read("site.crt"), renewed);
    assert_eq!(workspace.trace(), ["run", "run", "run"]);
}

#[test]
fn a_renewal_that_would_replace_a_user_or_undo_half_an_edit_is_reported_and_holds_up_no_other() {
    let receiver = Receiver::start(&[]);
    let workspace = with_webhook(Workspace::empty(), &receiver);
    let module = r#"version: 1
components:
  my.replaced:
    args: {certificate: {type: string}}
    resources:
      file: {type: fs.file, with: {path: kept.txt, content: kept}, replaceOn: ["${{ args.certificate }}"]}
"#;
    workspace.write("library/my/module.yaml", module);
    let other = SITE.replace("site:", "another:");
    let user = "user: {type: my.replaced, argsFrom: {certificate: another.certificate.fingerprint}}";
    let workspace = deployed(workspace, &[CA, SITE, FILES, WEB, &other, user]);
    workspace.write("fault", "");
    edit(&workspace, "projects/p.yaml", "echo run", "echo edited");
    workspace.run("update p --yes").exits(1);
    let (before, trace) = (workspace.read("site.crt"), workspace.trace());
    ["site", "another"].into_iter().for_each(|key| Storage::Sqlite.make_due(&workspace, key));
    workspace.run("update p another --yes").ok();

    let mut server = workspace.serve();
    let mut notices = [0, 1].map(|number| receiver.nth(number));
    notices.sort_by_key(|notice| notice["event"].to_string());
    let [expiring, refused] = notices;
    assert_eq!([&refused["event"], &refused["units"]], [&json!("refused"), &json!(["user"])]);
    assert_eq!([&expiring["event"], &expiring["units"]], [&json!("expiring"), &json!(["web"])]);
    assert_has(&expiring["text"].to_string(), &["its last update did not finish"]);
    assert_ne!(workspace.read("site.crt"), before);
    assert_eq!(workspace.trace(), trace);
    let forced = json!({"type": "update", "options": {"renew": true, "due": true, "noDelete": true, "force": true}});
    assert_has(&server.post("/projects/p/plans", forced).text, &["`due` goes only with"]);
    assert_has(&stop(&mut server).stderr, &["the renewal cannot start", "noDelete"]);
}

#[test]
fn with_renewals_off_or_secrets_locked_expiring_is_sent_once_and_an_unlock_renews() {
    let receiver = Receiver::start(&[]);
    let workspace = deployed(with_webhook(Workspace::empty(), &receiver), &[CA, SITE, FILES]);
    let before = workspace.read("site.crt");
    Storage::Sqlite.make_due(&workspace, "site");
    let workspace = workspace.with_env("WIREBAY_RENEW", "off");
    let mut server = workspace.serve();
    let notice = receiver.nth(0);
    assert_eq!([&notice["event"], &notice["units"]], [&json!("expiring"), &json!(["site"])]);
    assert_has(&notice["text"].to_string(), &["WIREBAY_RENEW is off"]);
    stop(&mut server);

    workspace.run_with_input("identity passphrase", "open sesame\n").ok();
    Storage::Sqlite.make_due(&workspace, "ca");
    let workspace = workspace.with_env("WIREBAY_RENEW", "on");
    let mut server = workspace.serve();
    let notice = receiver.nth(1);
    assert_eq!([&notice["event"], &notice["units"]], [&json!("expiring"), &json!(["ca"])]);
    assert_has(&notice["text"].to_string(), &["the secrets cannot be opened"]);
    assert_eq!(workspace.read("site.crt"), before);
    workspace.run_with_input("identity unlock", "open sesame").ok();
    assert_eq!(renewal(&server, "p", 0)["status"], "succeeded");
    assert_ne!(workspace.read("site.crt"), before);
    stop(&mut server);
    assert_eq!(receiver.bodies().len(), 2);
}

#[test]
fn a_plugins_certificate_is_renewed_once_a_refresh_finds_it_due_and_drift_upstream_is_left() {
    let workspace = Workspace::empty().with_plugins();
    workspace.run("plugin add hashicorp/tls").ok();
    let certificate = "ca: {type: tls.tls_self_signed_cert, dependsOn: [note], \
                       secretsFrom: {private_key_pem: key.private_key_pem}, \
                       args: {validity_period_hours: 1, early_renewal_hours: 2, allowed_uses: [server_auth]}}";
    let instances = [
        "note: {type: fs.file, args: {path: note.txt, content: deployed}}",
        "key: {type: tls.tls_private_key, args: {algorithm: ED25519}}",
        certificate,
        "file: {type: fs.file, args: {path: ca.crt}, argsFrom: {content: ca.cert_pem}}",
    ];
    let workspace = deployed(workspace, &instances);
    let before = workspace.read("ca.crt");
    workspace.write("note.txt", "by hand");
    workspace.run("refresh p --yes").ok();
    let operation = renewal(&workspace.serve(), "p", 0);
    assert_eq!(each(&operation["units"], "outcome"), ["ca changed", "file changed", "key unchanged", "note unchanged"]);
    assert_ne!(workspace.read("ca.crt"), before);
    assert_eq!(workspace.read("note.txt"), "by hand");
}
