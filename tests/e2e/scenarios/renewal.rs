//! Renewing a certificate restarts what must, and destroys nothing.

use std::process::Command;

use serde_json::json;

use crate::support::{Workspace, assert_has, each, wait_until};

/// A command that logs its runs and its undos, and fails while the file `fault` exists.
fn service(id: &str, after: &str) -> String {
    let script = format!("echo run {id} >> trace.log; test ! -e fault && wc -l < trace.log");
    let args = json!({"script": script, "undo": format!("echo undo {id} >> trace.log")});
    format!("{id}: {{type: command.run, protect: true, args: {args}, inputs: {{after: [{after}]}}}}")
}

/// `times` is more args of the authority and the certificate.
fn deployed(times: &str) -> Workspace {
    let workspace = Workspace::empty();
    workspace.blueprint(
        "p",
        &[
            &format!("ca: {{type: tls.authority, protect: true, args: {{commonName: Root{times}}}}}"),
            &format!(
                "site: {{type: tls.certificate, protect: true, args: {{names: [a.test]{}}}, inputs: {{authority: ca.authority}}}}",
                times.replace("2h", "1h").replace("7198s", "3598s")
            ),
            "files: {type: tls.files, protect: true, args: {path: site}, inputs: {certificate: site.certificate}}",
            "bundle: {type: tls.bundle, protect: true, args: {path: ca.crt}, inputs: {trust: [ca.trust]}}",
            &service("web", "files.file"),
            &service("proxy", "web.stdout, site.certificate"),
            "other: {type: fs.file, args: {path: other.txt, content: one}}",
        ],
    );
    workspace.run("update p --yes").ok();
    workspace.remove("trace.log");
    workspace
}

fn edit(workspace: &Workspace, from: &str, to: &str) {
    workspace.write("projects/p.yaml", workspace.read("projects/p.yaml").replace(from, to));
}

fn verifies(workspace: &Workspace, root: &str, leaf: &str) -> bool {
    workspace.write("check/root", root);
    workspace.write("check/leaf", leaf);
    let mut verify = Command::new("openssl");
    verify.args(["verify", "-CAfile", "root", "leaf"]).current_dir(workspace.path("check"));
    verify.output().unwrap().status.success()
}

#[test]
fn renew_keeps_the_key_and_reruns_protected_users_with_no_undo() {
    let workspace = deployed("");
    let before = ["site.crt", "site.key", "ca.crt"].map(|file| workspace.read(file));
    edit(&workspace, "content: one", "content: two");
    let plan = workspace.run("plan p site --renew --json").ok().json();
    assert!(plan["steps"].as_array().unwrap().iter().all(|step| step["action"] == "update"), "{plan:#}");
    assert_eq!(workspace.read("site.crt"), before[0]);

    let operation = workspace.run("renew p site --yes --no-delete --json").ok().json();
    let outcomes = ["ca unchanged", "files changed", "proxy changed", "site changed", "web changed"];
    assert_eq!(each(&operation["units"], "outcome"), outcomes);
    assert_eq!(workspace.trace(), ["run web", "run proxy"]);
    let after = ["site.crt", "site.key", "ca.crt"].map(|file| workspace.read(file));
    assert!(after[0] != before[0] && after[1..] == before[1..] && verifies(&workspace, &after[2], &after[0]));
    assert_eq!(workspace.read("other.txt"), "one");
    workspace.run("plan p proxy --exit-code").ok();
}

#[test]
fn a_renewed_authority_still_vouches_for_what_it_signed_and_its_old_certificate_for_what_it_signs() {
    let workspace = deployed("");
    let [old_root, old_leaf] = ["ca.crt", "site.crt"].map(|file| workspace.read(file));
    let server = workspace.serve();
    assert_eq!(server.state("p")["instances"]["ca"]["renewable"], true);
    let request = json!({"type": "update", "instanceIds": ["ca", "site"], "options": {"renew": true}});
    assert_eq!(server.operate("p", request)["status"], "succeeded");
    let [root, leaf] = ["ca.crt", "site.crt"].map(|file| workspace.read(file));
    assert!(root != old_root && leaf != old_leaf);
    assert!(verifies(&workspace, &root, &old_leaf) && verifies(&workspace, &old_root, &leaf));
    assert_eq!(workspace.trace(), ["run web", "run proxy"]);
}

#[test]
fn an_authority_and_its_certificate_that_are_both_due_are_renewed_under_protection() {
    let workspace = deployed(", validity: 2h, renewBefore: 7198s");
    let before = workspace.read("site.crt");
    wait_until("both to come due", || {
        let states = workspace.run("status p --json").ok().json()["instances"].take();
        ["ca", "site"].iter().all(|key| states[key]["outdated"][0]["kind"] == "renewal_due")
    });
    workspace.run("update p --yes --no-delete").ok();
    assert_ne!(workspace.read("site.crt"), before);
    assert_eq!(workspace.trace(), ["run web", "run proxy"]);
}

#[test]
fn a_renewal_that_failed_halfway_is_finished_by_an_update_and_a_real_change_still_undoes() {
    let workspace = deployed("");
    workspace.write("fault", "");
    workspace.run("renew p site --yes").exits(1);
    workspace.remove("fault");
    workspace.run("update p --yes --no-delete").ok();
    assert_eq!(workspace.trace(), ["run web", "run web", "run proxy"]);

    edit(&workspace, "protect: true, ", "");
    edit(&workspace, "path: site", "path: moved");
    let refused = workspace.run("renew p site --yes").exits(2).stderr;
    assert_has(&refused, &["files has an edit that is not deployed", "update first"]);
    workspace.remove("trace.log");
    workspace.run("update p --yes").ok();
    assert_eq!(workspace.trace(), ["undo proxy", "undo web", "run web", "run proxy"]);
}

#[test]
fn a_key_with_nothing_to_renew_is_refused_and_nothing_changes() {
    let workspace = deployed("");
    let before = workspace.read("site.crt");
    edit(&workspace, "other:", "new: {type: tls.authority, args: {commonName: New}}\n  other:");
    for (line, cause) in [
        ("renew p site files", "files has nothing to renew: it has no certificate of its own"),
        ("renew p new", "new has nothing to renew: it is not deployed"),
        ("renew p sit", "did you mean `site`"),
        ("renew p", "name the instances"),
        ("renew p site --prune", "does not go with"),
        ("destroy p other --renew", "an option of an update"),
    ] {
        assert_has(&workspace.run(&format!("{line} --yes")).exits(2).stderr, &[cause]);
    }
    assert_eq!((workspace.read("site.crt"), workspace.trace()), (before, Vec::new()));
}

#[test]
fn the_tls_plugins_certificates_are_renewed_on_request_and_when_due_under_protection() {
    for hours in [100, 1] {
        let workspace = Workspace::empty().with_plugins();
        workspace.run("plugin add hashicorp/tls").ok();
        let times = format!("validity_period_hours: {hours}, early_renewal_hours: 2");
        workspace.blueprint(
            "p",
            &[
                "key: {type: tls.tls_private_key, args: {algorithm: ECDSA, ecdsa_curve: P256}}",
                &format!(
                    "ca: {{type: tls.tls_self_signed_cert, protect: true, secretsFrom: {{private_key_pem: key.private_key_pem}}, \
                     args: {{{times}, is_ca_certificate: true, allowed_uses: [cert_signing], subject: [{{common_name: Root}}]}}}}"
                ),
                "own: {type: tls.tls_private_key, args: {algorithm: ECDSA, ecdsa_curve: P256}}",
                "ask: {type: tls.tls_cert_request, secretsFrom: {private_key_pem: own.private_key_pem}, \
                 args: {subject: [{common_name: a.test}]}}",
                "site: {type: tls.tls_locally_signed_cert, protect: true, secretsFrom: {ca_private_key_pem: key.private_key_pem}, \
                 args: {validity_period_hours: 50, allowed_uses: [server_auth]}, \
                 argsFrom: {ca_cert_pem: ca.cert_pem, cert_request_pem: ask.cert_request_pem}}",
                "root: {type: fs.file, args: {path: ca.crt}, argsFrom: {content: ca.cert_pem}}",
                "file: {type: fs.file, args: {path: site.crt}, argsFrom: {content: site.cert_pem}}",
                &service("web", "file.file"),
            ],
        );
        workspace.run("update p --yes").ok();
        let [old_root, old_leaf] = ["ca.crt", "site.crt"].map(|file| workspace.read(file));
        let command = if hours == 1 { "update p --refresh" } else { "renew p ca" };
        workspace.run(&format!("{command} --yes --no-delete")).ok();
        let [root, leaf] = ["ca.crt", "site.crt"].map(|file| workspace.read(file));
        assert!(root != old_root && leaf != old_leaf && verifies(&workspace, &root, &old_leaf));
        assert_eq!(workspace.trace(), ["run web", "run web"]);
        workspace.run("state check").ok();
    }
}

#[test]
fn the_renewal_of_a_shared_authority_undoes_nothing_in_the_project_that_uses_it() {
    let workspace = Workspace::empty();
    workspace.blueprint("shared", &["ca: {type: tls.authority, args: {commonName: Root}, share: {authority: [p]}}"]);
    workspace.blueprint(
        "p",
        &[
            "site: {type: tls.certificate, args: {names: [a.test]}, inputs: {authority: shared/ca.authority}}",
            "files: {type: tls.files, args: {path: site}, inputs: {certificate: site.certificate}}",
            &service("web", "files.file"),
        ],
    );
    for line in ["update shared --yes", "update p --yes", "renew shared ca --yes", "update p --yes --no-delete"] {
        workspace.run(line).ok();
    }
    assert_eq!(workspace.trace(), ["run web", "run web"]);
}
