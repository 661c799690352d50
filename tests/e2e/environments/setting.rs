//! `set`, `unset` and `diff`.

use serde_json::json;

use super::{PROD, SHOP, STAGING, shop};
use crate::support::assert_has;

#[test]
fn set_reads_values_by_their_schemas_and_changes_only_their_lines() {
    let workspace = shop();
    let ran = workspace.run("set prod app version=1.10 replicas=3 env.DEBUG=true names=[1.10,b] --json").ok();
    let lines = "      version: \"1.10\"\n      replicas: 3\n      names: [\"1.10\", b]\n";
    let expected = PROD.replace("live}", "live, DEBUG: \"true\"}").replace("  debug", &format!("{lines}  debug"));
    assert_eq!(workspace.read("projects/prod.yaml"), expected);
    assert_eq!(ran.json()["changes"][0], json!({"path": "version", "before": "1.0", "after": "1.10"}));
    workspace.run("unset prod app version replicas env.DEBUG names").ok();
    assert_eq!(workspace.read("projects/prod.yaml"), PROD);

    assert_has(&workspace.run("set shop app version={a=b}").ok().stdout, &["app version: \"1.0\" → \"{a=b}\""]);
    workspace.run("unset shop app env.TZ").ok();
    assert_eq!(workspace.read("projects/shop.yaml"), SHOP.replace("1.0", "{a=b}").replace(", TZ: UTC", ""));
}

#[test]
fn a_value_that_was_set_stays_an_override_where_it_equals_the_base() {
    let workspace = shop();
    workspace.run("set staging app version=1.0").ok();
    let server = workspace.serve();
    server.patch("/projects/staging/instances/app", json!({"args": {"replicas": 2}})).json(200);
    server.patch("/projects/staging/instances/app", json!({"args": {"replicas": null}})).json(200);
    workspace.run("set shop app version=2.0").ok();
    let version = |project: &str| super::instances(&server, project)["app"]["args"]["version"].take();
    assert_eq!([version("staging"), version("prod")], ["1.0", "2.0"]);
    workspace.run("unset staging app version").ok();
    assert_eq!(version("staging"), "2.0");
}

#[test]
fn a_wrong_name_or_value_is_refused_by_name_and_nothing_is_set() {
    let workspace = shop();
    for (line, words) in [
        ("set prod app version=2 replica=3", "did you mean `replicas`"),
        ("set prod app version=2 replicas=many", "`args.replicas`"),
        ("set prod app version=2 token=x", "is a secret"),
        ("set prod app version.major=2", "`args.version.major`"),
        ("set prod app version", "NAME=VALUE"),
        ("set prod app =1", "name an arg"),
        ("set prod debug version=2", "no instance `debug`"),
        ("unset prod app env.MODE replica", "did you mean `replicas`"),
        ("set prod app version --from staging", "has not been deployed"),
        ("set prod app version --from stagign", "did you mean `staging`"),
    ] {
        assert_has(&workspace.run(line).exits(2).stderr, &[words]);
    }
    assert_eq!(workspace.read("projects/prod.yaml"), PROD);
}

#[test]
fn a_promotion_takes_what_was_last_deployed_with_success() {
    let workspace = shop();
    workspace.write(
        "projects/shop.yaml",
        SHOP.replace("  debug:", "  pair: {type: t.pair, args: {version: '1'}}\n  debug:"),
    );
    for (version, exit) in [("1.10", 0), ("bad", 1)] {
        for id in ["app", "pair"] {
            workspace.run(&format!("set staging {id} version={version}")).ok();
        }
        workspace.run("update staging --yes").exits(exit);
    }
    for id in ["app", "pair"] {
        workspace.run(&format!("set staging {id} version=waiting")).ok();
        let changes = workspace.run(&format!("set prod {id} version --from staging --json")).ok().json();
        assert_eq!(changes["changes"][0]["after"], "1.10");
    }
}

#[test]
fn a_promotion_copies_no_wired_value_and_no_secret() {
    let workspace = shop();
    let wired =
        "instances:\n  debug: {inputs: null}\n  app: {argsFrom: {env.KEY: debug.token, env.WORD: debug.word}}\n";
    workspace.write("projects/staging.yaml", format!("{STAGING}{wired}"));
    workspace.run_with_input("secret set staging debug token", "hunter-two").ok();
    workspace.run("update staging --yes").ok();
    for name in ["env", "env.KEY", "env.WORD"] {
        assert_has(&workspace.run(&format!("set prod app {name} --from staging")).exits(2).stderr, &["by a wire"]);
    }
    workspace.run("set prod app token --from staging").exits(2);
    assert_eq!(workspace.read("projects/prod.yaml"), PROD);
    assert_has(&workspace.run("set prod app env.MODE --from staging").ok().stdout, &["\"live\" → \"test\""]);
}

#[test]
fn diff_lists_what_two_projects_differ_in() {
    let workspace = shop();
    let changes = json!([{"path": "args.env.MODE", "before": "test", "after": "live"}]);
    assert_eq!(
        workspace.run("diff staging prod --json").ok().json(),
        json!([{"id": "app", "changes": changes}, {"id": "debug", "onlyIn": "project", "changes": []}])
    );
    assert_has(
        &workspace.run("diff staging prod").ok().stdout,
        &["args.env.MODE  \"test\"   \"live\"", "present  absent"],
    );
    assert_has(&workspace.run("diff staging shop").ok().stdout, &["the same instances"]);
}
