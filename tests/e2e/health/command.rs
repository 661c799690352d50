//! `wirebay health`, and health in `status`.

use serde_json::json;

use super::{Site, deployed, history, workspace};
use crate::support::{Workspace, assert_has, each, files, wait_until};

#[test]
fn the_command_checks_now_with_no_server_and_changes_no_record() {
    let lab = deployed(&["a: {type: my.app}", "f: {type: my.fleet, args: {versions: {x: '1', y: '2'}}}"]);
    let stored = || (lab.run("history p --json").ok().json(), lab.run("plan p --json").ok().json()["steps"].take());
    let before = stored();
    assert_eq!(each(&lab.run("health p --json").ok().json()["units"], "status").len(), 3);

    lab.write("apps/f.web.y.down", "");
    assert_has(&lab.run("health p").exits(1).stdout, &["f.web.y  unhealthy", "version 2 is down, token "]);
    assert_eq!(
        each(&lab.run("health p a f.web.x --json").ok().json()["units"], "status"),
        ["a healthy", "f.web.x healthy"]
    );
    let instances = lab.run("status p --json").ok().json()["instances"].take();
    assert_eq!(
        (&instances["f"]["status"], &instances["f"]["health"]["status"]),
        (&json!("created"), &json!("unhealthy"))
    );
    assert_eq!(instances["f"]["health"]["since"], instances["f.web.y"]["health"]["since"]);
    assert_has(instances["f"]["health"]["message"].as_str().unwrap(), &["f.web.y: ", "exit status 1"]);
    assert_has(&lab.run("status p").ok().stdout, &["healthy", "unhealthy: "]);
    assert_eq!(stored(), before);

    lab.remove("apps/f.web.y.down");
    assert_eq!(history(&lab.run("health p f --json").ok().json(), "f.web.y"), ["healthy", "unhealthy", "healthy"]);
    assert_has(&lab.run("health p f.web.y --history").ok().stdout, &["unhealthy"]);
    assert_has(&lab.run("health p aa").exits(2).stderr, &["no instance `aa`"]);

    lab.run("destroy p a --yes").ok();
    assert_has(&lab.run("health p a").ok().stdout, &["no result"]);
    lab.run("update p --yes").ok();
    assert_eq!(history(&lab.run("health p --json").ok().json(), "a"), ["healthy"]);
}

#[test]
fn a_check_sees_what_was_applied_with_todays_secrets_and_shows_none() {
    let lab = workspace(&["a: {type: my.app}"]);
    lab.run_with_input("secret set p a token", "the-first-token").ok();
    lab.run("update p --yes").ok();
    lab.blueprint("p", &["a: {type: my.app, args: {version: bad}}"]);
    lab.run("health p").ok();

    lab.run_with_input("secret set p a token", "the-second-token").ok();
    let script = r#"echo "$TOKEN" >&2; [ "$TOKEN" = "the-$(cat wanted)-token" ] || exit 7; if ["#;
    lab.write("library/my/module.yaml", super::MODULE.replace("if [", script));
    lab.write("wanted", "second");
    lab.run("health p").ok();
    lab.write("wanted", "first");
    let printed = lab.run("health p --json").exits(1).stdout;
    assert_has(&printed, &["exit status 7"]);
    let stored = files(&lab.path(".wirebay")).into_values().map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(stored.chain([printed]).all(|text| !text.contains("the-second-token")));
}

#[test]
fn a_check_that_hangs_is_cut_off_and_one_that_cannot_be_made_is_unknown() {
    let (site, lab) = (Site::start(), Workspace::empty());
    let module = json!({"components": {
        "my.script": {"health": {"script": "sleep 600", "timeout": "200ms", "wait": false}},
        "my.http": {"health": {"http": {"url": format!("{}/hang", site.url)}, "timeout": "200ms", "wait": false}},
        "my.wrong": {"health": {"http": {"url": "${{ self.key }}"}, "wait": false}},
    }});
    lab.write("library/my/module.yaml", module.to_string());
    lab.blueprint("p", &["script: {type: my.script}", "http: {type: my.http}", "wrong: {type: my.wrong}"]);
    lab.run("update p --yes").ok();
    let units = lab.run("health p --json").exits(1).json()["units"].take();
    assert_eq!(each(&units, "status"), ["http unhealthy", "script unhealthy", "wrong unknown"]);
    for key in ["http", "script"] {
        assert_eq!(units[key]["message"], "the check timed out after 200ms");
    }
    assert_has(&lab.run("health p wrong").ok().stdout, &["`url` must be a URL"]);
    wait_until("the script to be killed", || lab.processes().is_empty());
}

#[test]
fn a_unit_whose_condition_is_false_has_no_health() {
    let lab = deployed(&["a: {type: my.app}"]);
    lab.blueprint("p", &["a: {type: my.app, args: {version: bad, enabled: false}}"]);
    lab.run("update p --yes").ok();
    assert_eq!(lab.run("status p --json").ok().json()["instances"]["a"].get("health"), None);
    assert_eq!(lab.run("health p --json").ok().json()["units"], json!({}));
}

#[test]
fn a_certificate_is_unhealthy_near_its_end_and_its_update_does_not_wait() {
    let lab = Workspace::empty();
    let leaf = |id: &str, args: &str| {
        format!(
            "{id}: {{type: tls.certificate, args: {{names: [a.test], {args}}}, inputs: {{authority: ca.authority}}}}"
        )
    };
    let ca = "ca: {type: tls.authority, args: {commonName: Root, validity: 2d}}";
    let (capped, due) = (leaf("capped", "validity: 90d"), leaf("due", "validity: 3600s, renewBefore: 3599s"));
    lab.blueprint("p", &[ca, &capped, &due, &leaf("brief", "validity: 1s")]);
    lab.run("update p --yes").ok();
    wait_until("the certificate to expire", || lab.run("health p").stdout.contains("the certificate expired at"));
    let units = lab.run("health p --json").exits(1).json()["units"].take();
    assert_eq!(each(&units, "status"), ["brief unhealthy", "ca healthy", "capped healthy", "due healthy"]);

    lab.blueprint("p", &[ca, &capped, &due, &leaf("brief", "validity: 1h")]);
    lab.run("update p --yes").ok();
    assert_eq!(lab.run("status p --json").ok().json()["instances"]["brief"]["health"]["status"], "unknown");
    lab.run("health p").ok();
}
