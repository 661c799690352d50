//! Bases in checkouts, exports and PostgreSQL.

use serde_json::{Value, json};

use super::{MODULE, PROD, SHOP, STAGING, edit, instances, shop, text, texts, undo, with_shop};
use crate::{
    servers::Postgres,
    support::{Server, Workspace, assert_has},
};

fn client(server: &Server, token: &str) -> Workspace {
    Workspace::empty().with_env("WIREBAY_URL", &server.url).with_env("WIREBAY_TOKEN", token)
}

#[test]
fn push_pull_and_the_comparison_take_the_bases_along() {
    let served = Workspace::empty();
    served.write("library/t/module.yaml", MODULE);
    let server = served.serve();
    let checkout = with_shop(client(&server, &server.token));
    assert_eq!(checkout.run("push prod --json").ok().json(), json!({"prod": "updated", "shop": "updated"}));
    checkout.run("push staging").ok();

    checkout.write("projects/shop.yaml", SHOP.replace("'1.0'", "'2.0'"));
    assert_has(&checkout.run("plan prod").exits(2).stderr, &["inherits from shop", "in app", "wirebay push prod"]);
    checkout.run("push prod").ok();
    checkout.write("projects/prod.yaml", PROD.replace("live", "other"));
    assert_has(&checkout.run("plan prod").exits(2).stderr, &["blueprint of prod differs", "in app"]);
    checkout.write("projects/prod.yaml", PROD);
    checkout.run("set prod app version=3").ok();
    checkout.run("update prod --yes").ok();
    assert_eq!(checkout.read("projects/prod.yaml"), text(&server, "prod"));

    let fresh = client(&server, &server.token);
    fresh.run("pull prod").ok();
    assert!(fresh.exists("projects/shop.yaml") && !fresh.exists("projects/staging.yaml"));

    // A token with no role on the base still learns that its checkout is stale.
    let token = server.post("/tokens", json!({"name": "ci", "roles": {"staging": "operator"}})).json(201);
    let limited = with_shop(client(&server, token["secret"].as_str().unwrap()));
    assert_has(&limited.run("plan staging").exits(2).stderr, &["inherits from shop"]);
    limited.remove("projects/shop.yaml");
    assert_eq!(limited.run("pull staging --json").ok().json(), json!({"staging": "unchanged"}));
    limited.run("plan staging").ok();
}

#[test]
fn a_plan_of_a_checkout_merges_its_bases_and_reads_no_other_project() {
    let served = shop();
    let server = served.serve();
    served.run("update staging --yes").ok();
    let token = server.post("/tokens", json!({"name": "ci", "roles": {"staging": "operator"}})).json(201);
    let checkout = with_shop(client(&server, token["secret"].as_str().unwrap()));
    checkout.write("projects/shop.yaml", SHOP.replace("'1.0'", "'2.0'"));
    assert_has(&checkout.run("plan staging --checkout --exit-code").exits(3).stdout, &["2.0"]);
    checkout.remove("projects/shop.yaml");
    checkout.run("plan staging --checkout --exit-code").ok();

    checkout.remove("projects/prod.yaml");
    checkout.write("projects/between.yaml", "extends: prod\n");
    for base in ["prod", "between"] {
        checkout.write("projects/staging.yaml", format!("extends: {base}\n"));
        assert_has(&checkout.run("plan staging --checkout").exits(2).stderr, &["viewer on prod"]);
    }
    let all = served.run("status --json").ok().json();
    assert_eq!(Vec::from_iter(all["projects"].as_object().unwrap().keys()), ["prod", "staging"]);
}

#[test]
fn an_export_of_an_environment_holds_its_bases() {
    let workspace = shop();
    workspace.run("update prod --yes").ok();
    let export = workspace.run("state export prod").ok().stdout;
    let identity = workspace.config_home().join("wirebay/identity.txt");
    for (flags, project) in [("", "prod"), ("--as live", "live")] {
        let other = Workspace::empty().with_env("WIREBAY_SECRET_IDENTITY_FILE", identity.to_str().unwrap());
        other.write("library/t/module.yaml", MODULE);
        other.write("export.json", &export);
        other.run(&format!("state import export.json {flags}")).ok();
        assert_eq!(other.read("projects/shop.yaml"), SHOP);
        assert_eq!(other.run(&format!("status {project} --json")).ok().json()["instances"]["app"]["status"], "created");
    }
}

#[test]
fn two_servers_on_postgres_share_bases_and_their_edits() {
    let database = Postgres::shared();
    let kinds = ["STATE", "PROJECT", "SECRET"].map(|kind| format!("WIREBAY_{kind}_TYPE=postgres\n")).concat();
    let workspace = shop();
    workspace.write(".env", format!("WIREBAY_DATABASE_URL={}\n{kinds}", database.database()));
    workspace.run("push").ok();
    workspace.run("update prod --yes").ok();
    let one = workspace.serve();
    let identity = workspace.config_home().join("wirebay/identity.txt");
    let second = Workspace::empty().with_env("WIREBAY_SECRET_IDENTITY_FILE", identity.to_str().unwrap());
    second.write("library/t/module.yaml", MODULE);
    second.write(".env", workspace.read(".env"));
    let other = second.serve();

    let mut watcher = other.watch("prod");
    let renamed = edit(&one, "shop", json!({"rename": {"from": "app", "to": "web"}})).json(200);
    let is_moved = |event: &Value| event["state"]["key"] == "web" && event["state"]["status"] == "created";
    watcher.until("the rename", |it| it.events("instance").any(is_moved));
    undo(&other, "shop", &renamed);
    assert_eq!(texts(&one), [SHOP, STAGING, PROD]);
    other
        .post("/projects/staging/instances/app/args", json!({"promote": {"from": "prod", "names": ["env"]}}))
        .json(200);
    assert_eq!(instances(&one, "staging")["app"]["args"]["env"], json!({"MODE": "live", "TZ": "UTC"}));
}
