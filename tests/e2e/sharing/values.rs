//! How values reach a consumer, and when it reads outdated.

use serde_json::json;

use super::{APP, BASE, deployed, lab, reasons, refusal, state};
use crate::support::{assert_has, files};

const CONNECTION: &str = "db: {type: rig.connection, args: {host: one}, share: {login: prod}}";
const ACCOUNT: &str = "account: {type: rig.account, inputs: {login: shared/db.login}}";

#[test]
fn a_consumer_is_refused_until_its_provider_has_run_and_is_outdated_when_the_value_changes() {
    let mut lab = lab(&[BASE], &[APP, "base: {type: lab.step, args: {text: own}}"]);
    lab.run("validate").ok();
    assert_has(&refusal(&lab, "update prod --yes"), &["app takes `shared/base.token`", "`wirebay update shared base`"]);
    lab.run("update shared --yes").ok();
    lab.writes();
    lab.run("update prod app --yes").ok();
    assert_eq!(lab.writes(), ["create app"]);
    assert_eq!(lab.read("world/app"), "app:\n\nbase:one\n");
    assert_eq!(reasons(&lab, "app"), [""; 0]);

    lab.blueprint("shared", &[&BASE.replace("one", "two")]);
    assert_eq!(reasons(&lab, "app"), [""; 0], "an edit that is not deployed changes no value");
    lab.run("update shared --yes").ok();
    assert_has(&reasons(&lab, "app")[0], &["`after` from shared/base changed"]);
    let plan = lab.run("plan prod app --json").ok().json();
    lab.blueprint("shared", &[&BASE.replace("one", "three")]);
    lab.run("update shared --yes").ok();
    let server = lab.serve();
    let request = json!({"type": "update", "instanceIds": ["app"], "planId": plan["id"]});
    server.post("/projects/prod/operations", request).problem(409, "stale_plan");
    lab.run("update prod app --yes").ok();
    assert_eq!(lab.read("world/app"), "app:\n\nbase:three\n");
}

#[test]
fn a_shared_wire_stands_wherever_a_wire_can() {
    let several = "components:\n  several:\n    instances: {a: {type: lab.step}, b: {type: lab.step}}\n    \
                   outputs: {tokens: {entity: lab.token, from: [a.token, b.token]}}\n";
    let lab = lab(
        &[
            BASE,
            "fan: {type: lab.fan, args: {names: [x]}, share: {token: '*'}}",
            "pair: {type: several, share: {tokens: prod}}",
            "made: {type: rig.generated, share: {login: prod}}",
        ],
        &[
            "own: {type: lab.step}",
            "list: {type: lab.step, inputs: {after: [shared/pair.tokens, own.token, {project: shared, instanceId: fan, output: token}]}}",
            "inner: {type: lab.fan, args: {names: [y]}, inputs: {after: shared/base.token}}",
            "arg: {type: lab.step, argsFrom: {note: shared/made.login.host}}",
            "db: {type: rig.connection, args: {host: h}, secretsFrom: {password: {project: shared, instanceId: made, output: login, path: password}}}",
            "account: {type: rig.account, inputs: {login: db.login}}",
        ],
    );
    lab.write("library/several/module.yaml", several);
    lab.run("update shared --yes").ok();
    let update = lab.run("update prod --yes").ok();
    assert_eq!(lab.read("world/list"), "list:\n\npair.a:,pair.b:,own:,fan.hub:\n");
    assert_eq!(lab.read("world/inner.blade.y"), "inner.blade.y:y\n\nbase:one\n");
    assert_eq!(lab.read("world/arg"), "arg:\ngenerated\n\n");
    lab.run("plan prod --exit-code").ok();

    let password = lab.read("world/password");
    assert!(!(update.stdout + &update.stderr).contains(&password));
    assert!(files(&lab.path(".wirebay")).values().all(|bytes| !String::from_utf8_lossy(bytes).contains(&password)));
    lab.run("destroy prod --all --yes").ok();
    lab.run("destroy shared --all --yes").ok();
}

#[test]
fn a_watcher_of_the_consumer_sees_it_become_outdated() {
    let lab = deployed(&[BASE], &[APP]);
    let server = lab.serve();
    let mut watcher = server.watch("prod");
    lab.blueprint("shared", &[&BASE.replace("one", "two")]);
    server.operate("shared", json!({"type": "update", "instanceIds": []}));
    watcher.until("app to be outdated", |it| {
        it.events("instance").any(|it| it["state"]["outdated"][0]["from"] == "shared/base")
    });
    lab.blueprint("shared", &["base: {type: lab.step, args: {text: two}}"]);
    watcher.until("the wire to break", |it| {
        it.events("instance").any(|it| it["state"]["problems"][0]["kind"] == "bad_wire")
    });
}

#[test]
fn what_stands_on_an_object_that_was_made_anew_is_read_again() {
    let relay = "relay: {type: rig.relay, inputs: {after: shared/base.token}}";
    let mut lab = deployed(&[BASE], &[relay, "app: {type: lab.step, inputs: {after: relay.token}}"]);
    lab.remove("world/base");
    lab.remove("world/app");
    lab.run("update shared --refresh --yes").ok();
    assert_eq!(state(&lab, "prod", "app")["outdated"][0]["kind"], "dependency_replaced");
    lab.run("update prod --yes").ok();
    assert_eq!(lab.writes(), ["create base", "create app"]);
    assert_eq!(reasons(&lab, "app"), [""; 0]);
}

#[test]
fn a_rotated_credential_needs_no_update_first_and_reaches_nobody_whose_share_is_gone() {
    let second = ACCOUNT.replace("account:", "second:");
    let third = ACCOUNT.replace("account:", "third:");
    let lab = lab(&[CONNECTION], &[ACCOUNT, &second, &third]);
    let rotate = |password: &str| {
        lab.write("world/password", password);
        lab.run_with_input("secret set shared db password", password).ok();
    };
    rotate("the-first-one");
    lab.run("update shared --yes").ok();
    lab.run("update prod --yes").ok();

    rotate("the-second-one");
    lab.run("destroy prod account --yes").ok();
    lab.blueprint("shared", &[&CONNECTION.replace("one", "elsewhere")]);
    lab.run("update shared --yes").ok();
    rotate("the-third-one");
    lab.run("destroy prod second --yes").ok();
    assert!(!lab.exists("world/one/account") && !lab.exists("world/one/second"));

    lab.blueprint("shared", &["db: {type: rig.connection, args: {host: elsewhere}}"]);
    lab.run("destroy prod third --yes").exits(1);
    lab.write("world/password", "the-first-one");
    lab.run("destroy prod third --yes").ok();
}

#[test]
fn a_shared_provider_card_brings_its_settings_and_its_parallelism() {
    let lab = crate::support::Lab::with_test_provider();
    let provider = |limit: u32| {
        format!(
            "provider: {{type: world.provider, args: {{folder: world}}, parallelism: {limit}, share: {{provider: prod}}}}"
        )
    };
    lab.blueprint("shared", &[&provider(2)]);
    lab.blueprint(
        "prod",
        &["it: {type: world.world_named, args: {name: it}, inputs: {provider: shared/provider.provider}}"],
    );
    lab.run("update shared --yes").ok();
    lab.run("update prod --yes").ok();
    assert_eq!(lab.world().names(), ["it"]);
    lab.blueprint("shared", &[&provider(1)]);
    assert_has(&reasons(&lab, "it").join(" "), &["`parallelism` changed"]);
    lab.run("destroy prod --all --yes").ok();
}
