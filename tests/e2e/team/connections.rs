//! The way to PostgreSQL and to Vault: poolers, failovers, TLS, standbys and leases.

use serde_json::json;

use super::backends::{in_postgres, in_vault};
use crate::{
    backup::login,
    servers::{Authority, Postgres, Vault},
    support::{Workspace, assert_has, wait_until},
    vault::{self, PASSWORD},
};

/// Sets the password of the project `vault`, and checks that an update uses it.
#[track_caller]
fn deploy_with(lab: &Workspace, password: &str) {
    lab.run_with_input("secret set vault db password", password).ok();
    lab.run("update vault --yes").ok();
    assert_eq!(login(lab)["login"]["password"], password);
}

fn state_in(url: &str) -> String {
    format!("WIREBAY_STATE_TYPE=postgres\nWIREBAY_DATABASE_URL={url}\n")
}

#[test]
fn everything_works_through_a_stock_pgbouncer_in_session_mode() {
    let pooler = Postgres::shared().pooler(&Postgres::shared().database(), "");
    let lab = vault::workspace();
    lab.write(".env", in_postgres(&pooler.url));
    lab.run("push").ok();
    deploy_with(&lab, PASSWORD);

    // A second process hears of the first one's operation, and cannot take its hold.
    let other = Workspace::lab();
    other.write(".env", lab.read(".env"));
    let identity = lab.config_home().join("wirebay/identity.txt");
    let other = other.with_env("WIREBAY_SECRET_IDENTITY_FILE", identity.to_str().unwrap());
    let server = other.serve();
    let mut watch = other.start("watch diamond --json");
    watch.wait_to_print("snapshot");
    lab.write("faults/hold-top", "");
    let mut update = lab.start("update diamond --yes");
    watch.wait_to_print("updating");
    server.post("/projects/diamond/operations", json!({"type": "update", "instanceIds": []})).problem(409, "busy");
    lab.remove("faults/hold-top");
    update.wait().ok();
}

#[test]
fn a_pooler_that_shares_sessions_is_refused_before_anything_is_written() {
    let (postgres, lab) = (Postgres::shared(), Workspace::lab());
    let url = postgres.database();
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
        "pool_mode = statement",
    ] {
        let pooler = postgres.pooler(&url, settings);
        lab.write(".env", state_in(&pooler.url));
        for line in ["plan diamond", "update diamond --yes"] {
            assert_has(&lab.run(line).exits(2).stderr, &["WIREBAY_DATABASE_URL", "`pool_mode = session`"]);
        }
    }
    assert_eq!(postgres.sql_in(&url, "select count(*) from pg_tables where tablename like 'wirebay%'"), "0");
    assert!(lab.trace().is_empty());
}

#[test]
fn an_operation_outlasts_a_failover_that_leaves_its_connections_read_only() {
    let (postgres, lab) = (Postgres::start(), Workspace::lab());
    let url = postgres.database();
    lab.write(".env", state_in(&url) + "WIREBAY_STATE_LEASE=10m\n");
    lab.write("faults/hold-top", "");
    let mut update = lab.start("update diamond --yes");
    wait_until("the write to be under way", || lab.exists("world/top"));
    postgres.demote();
    lab.remove("faults/hold-top");
    postgres.promote(&url);
    update.wait().ok();
    lab.run("plan diamond --exit-code").ok();
}

#[test]
fn a_database_with_a_name_of_its_own_is_verified_unless_the_url_gives_a_mode() {
    let (postgres, lab) = (Postgres::start(), Workspace::lab().with_env("PGSSLMODE", "prefer"));
    let (ours, other, url) = (Authority::new(), Authority::new(), postgres.database());
    // With `hostaddr`, the name is not looked up.
    let run = |line: &str, name: &str, query: &str| {
        lab.write(".env", state_in(&format!("{}?hostaddr=127.0.0.1{query}", url.replace("127.0.0.1", name))));
        lab.run(line)
    };
    let refused = |name: &str, query: &str, causes: &[&str]| {
        let said = run("update diamond --yes", name, query).exits(2).stderr;
        assert_has(&said, causes);
        assert!(!said.contains("db-password") && lab.trace().is_empty());
    };
    let trusting = |authority: &Authority| format!("&sslrootcert={}", authority.file());
    refused("db.test", "", &["does not support TLS", "`sslmode`"]);
    run("status diamond", "db.test", "&sslmode=disable").ok();

    postgres.offer_tls(&ours, "db.test");
    refused("db.test", "", &["UnknownIssuer", "`sslrootcert=FILE`"]);
    refused("db.test", &trusting(&other), &["UnknownIssuer"]);
    refused("another.test", &trusting(&ours), &["not valid for name", "another.test"]);
    refused("db.test", "&sslrootcert=absent.pem", &["`sslrootcert`", "does not exist"]);
    run("status diamond", "another.test", "&sslmode=require").ok();
    run("update diamond --yes", "db.test", &trusting(&ours)).ok();
    run("plan diamond --exit-code", "127.0.0.1", "").ok();
}

#[test]
fn vault_is_verified_against_the_authority_that_the_settings_name() {
    let (vault, lab, other) = (Vault::shared(), vault::workspace(), Authority::new());
    let folder = in_vault();
    let reach = |host: &str, authority: &str| {
        let address = format!("WIREBAY_SECRET_VAULT_ADDR=https://{host}:{}", vault.tls_port);
        lab.write(".env", format!("{folder}{address}\nWIREBAY_SECRET_VAULT_CA_FILE={authority}\n"));
    };
    for (host, authority, cause) in [
        ("127.0.0.1", String::new(), "UnknownIssuer"),
        ("127.0.0.1", other.file(), "UnknownIssuer"),
        ("localhost", vault.authority.file(), "not valid for name"),
    ] {
        reach(host, &authority);
        let refused = lab.run_with_input("secret set vault db password", PASSWORD).exits(2);
        assert_has(&refused.stderr, &[cause, "WIREBAY_SECRET_VAULT_CA_FILE"]);
    }
    reach("127.0.0.1", &vault.authority.file());
    deploy_with(&lab, PASSWORD);
}

#[test]
fn a_command_reads_what_the_last_one_wrote_though_a_standby_of_vault_lags() {
    for state in [String::new(), state_in(&Postgres::shared().database())] {
        let lab = vault::workspace();
        lab.write(".env", format!("{}WIREBAY_SECRET_VAULT_ADDR={}\n{state}", in_vault(), Vault::shared().standby()));
        deploy_with(&lab, PASSWORD);
        deploy_with(&lab, "another-password");
        assert_eq!(lab.exists(".wirebay/vault-index"), state.is_empty());
    }
}

#[test]
fn an_idle_server_keeps_its_vault_token_past_the_end_of_the_first_lease() {
    let (vault, lab) = (Vault::shared(), vault::workspace());
    let folder = vault.folder();
    let settings: String = folder.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    lab.write("token", &folder[2].1);
    lab.write(".env", settings + "WIREBAY_SECRET_VAULT_TOKEN=\nWIREBAY_SECRET_VAULT_TOKEN_FILE=token\n");
    let server = lab.serve();
    // The second is not renewed, and would be the last to end.
    let [used, unused] = [(); 2].map(|()| vault.token(&folder[3].1, "10s"));
    lab.write("token", used);
    wait_until("the first lease to end", || !vault.knows(&unused));
    server.put("/projects/vault/instances/db/secrets", json!({"password": PASSWORD})).json(200);
    assert_eq!(server.operate("vault", json!({"type": "update", "instanceIds": []}))["status"], "succeeded");
}
