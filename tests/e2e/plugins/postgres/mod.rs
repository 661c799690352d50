//! The standard PostgreSQL module, on a real server.

mod dump;
mod schemas;

use crate::servers::{Authority, Postgres, installed};
use serde_json::{Value, json};

use super::discreet::Discreet;
use crate::support::{Workspace, assert_has};

const ADMIN_PASSWORD: &str = "Adm1n p@ss/w:rd?#%41+&";

fn project(server: &Postgres, admin: &str, args: Value) -> Discreet {
    let connection = json!({"host": "127.0.0.1", "port": server.port, "user": admin, "sslMode": "disable"});
    let instances = json!({
        "pg": {"type": "postgres.server", "args": connection},
        "db": {"type": "postgres.database", "args": args, "inputs": {"server": "pg.server"}},
    });
    // The provider reads these, and must be left no gap for them to fill.
    let workspace = Workspace::empty().with_env("PGUSER", "stranger").with_env("PGDATABASE", "elsewhere");
    let mut project = Discreet::new(workspace, instances);
    server.sql(&format!("alter role {admin} password '{ADMIN_PASSWORD}'"));
    project.set_secret("pg", "password", ADMIN_PASSWORD);
    project
}

#[track_caller]
fn url(project: &mut Discreet) -> String {
    let output = project.revealed("db")["database"].take();
    project.guard(output["password"].as_str().unwrap());
    output["url"].as_str().unwrap().to_owned()
}

#[track_caller]
fn query(url: &str, statement: &str) -> String {
    psql(url, statement).ok().stdout.trim().to_owned()
}

/// The databases and then the roles, less those of a new server.
fn inventory(server: &Postgres) -> String {
    server.sql(
        "select datname from pg_database where datname !~ '^(postgres|template.)$' \
         union all select rolname from pg_roles where rolname !~ '^(postgres$|pg_)'",
    )
}

#[test]
fn a_server_is_verified_by_tls_unless_its_args_say_otherwise() {
    let (server, ours, other) = (Postgres::start(), Authority::new(), Authority::new());
    server.offer_tls(&ours, "127.0.0.1");
    server.sql(&format!("alter role postgres password '{ADMIN_PASSWORD}'"));
    let update = |authority: &Authority| {
        let connection = json!({"host": "127.0.0.1", "port": server.port, "rootCertificate": authority.file()});
        let instances = json!({
            "pg": {"type": "postgres.server", "args": connection},
            "db": {"type": "postgres.database", "args": {"name": "shop"}, "inputs": {"server": "pg.server"}},
        });
        let mut project = Discreet::new(Workspace::empty(), instances);
        project.set_secret("pg", "password", ADMIN_PASSWORD);
        let updated = project.operate("update");
        let is_healthy = project.ask("health").ok().json()["units"]["db"]["status"] == "healthy";
        assert_eq!(is_healthy, updated.code == Some(0));
        updated
    };
    let refused = update(&other).exits(1);
    assert_has(&(refused.stdout + &refused.stderr), &["unknown authority"]);
    assert_eq!(inventory(&server), "");
    update(&ours).ok();
    assert_eq!(inventory(&server), "shop\nshop");
}

#[test]
fn a_database_is_healthy_while_it_takes_its_roles_login() {
    let server = Postgres::start();
    let mut project = project(&server, "postgres", json!({"name": "shop"}));
    project.operate("update").ok();
    project.set_secret("db", "password", "not-yet-deployed");
    assert_eq!(project.ask("health").ok().json()["units"]["db"]["status"], "healthy");
    server.sql("alter role shop password 'changed by hand'");
    let message = project.ask("health").exits(1).json()["units"]["db"]["message"].take();
    assert_has(message.as_str().unwrap(), &["cannot log in: password authentication failed"]);
    project.operate("update").ok();
    project.ask("health").ok();
    project.assert_nothing_leaked();
}

#[test]
fn a_database_lives_through_changes_drift_and_new_passwords() {
    let server = Postgres::start();
    // As on a managed server, the admin is no superuser.
    server.sql("create role keeper login createrole createdb");
    let mut project = project(&server, "keeper", json!({"name": "shop"}));
    assert_eq!(project.planned(""), ["db database create", "db role create"]);
    assert_eq!(inventory(&server), "keeper");
    project.operate("update").ok();
    let first = url(&mut project);
    assert_eq!(query(&first, "select current_user, current_database()"), "shop|shop");
    query(&first, "create table orders as select 42 as id");
    project.ask("outputs db").ok();
    project.assert_settled();

    project.instances["db"]["args"] = json!({"name": "store", "user": "shop", "connectionLimit": 7});
    assert_eq!(project.planned(""), ["db database update", "db role update"]);
    assert_has(&project.operate("update").exits(1).stdout, &["must be owner of database shop"]);
    server.sql("grant shop to keeper with inherit true");
    project.operate("update").ok();
    server.sql("revoke inherit option for shop from keeper");
    let renamed = url(&mut project);
    assert_eq!(query(&renamed, "select id from orders"), "42");

    server.sql("alter role shop nologin connection limit 1");
    assert_eq!(project.planned("--refresh"), ["db role update"]);
    project.operate("update --refresh").ok();
    assert_eq!(query(&renamed, "select rolconnlimit from pg_roles where rolname = current_user"), "7");

    project.run("secret rotate p db password").ok();
    assert_eq!(project.planned(""), ["db role update"]);
    project.operate("update").ok();
    let rotated = url(&mut project);
    assert_has(&psql(&renamed, "select 1").exits(2).stderr, &["password authentication failed"]);
    assert_eq!(query(&rotated, "select id from orders"), "42");

    server.sql("drop database store");
    assert_eq!(project.planned("--refresh"), ["db database create"]);
    project.operate("update --refresh").ok();
    assert_eq!(query(&rotated, "select current_database()"), "store");

    // A server that refuses us has not said that anything is gone.
    server.sql("alter role keeper password 'the-admins-second'");
    assert_has(&project.operate("refresh").exits(1).stdout, &["password authentication failed"]);
    project.set_secret("pg", "password", "the-admins-second");
    project.operate("refresh").ok();
    project.operate("destroy --all").ok();
    assert_eq!(inventory(&server), "keeper");
    project.assert_nothing_leaked();
}

#[test]
fn a_database_that_is_there_already_is_untouched_until_it_is_adopted_with_its_data() {
    let server = Postgres::start();
    let (name, user) = ("bücher/\"a b\"?", "o'neil@x:y");
    server.sql(r#"create role "o'neil@x:y" login password 'theirs'"#);
    server.sql(r#"create database "bücher/""a b""?" owner "o'neil@x:y""#);
    let place = format!("127.0.0.1:{}/b%C3%BCcher%2F%22a%20b%22%3F?sslmode=disable", server.port);
    let theirs = format!("postgresql://o%27neil%40x%3Ay:theirs@{place}");
    query(&theirs, "create table books as select 7 as id");

    let mut project = project(&server, "postgres", json!({"name": name, "user": user}));
    project.set_secret("db", "password", "Our p@ss/:%41'é");
    assert_has(&project.operate("update").exits(1).stdout, &["already exists", "adopt"]);
    project.operate("destroy --all").ok();
    assert_eq!(query(&theirs, "select id from books"), "7");

    project.operate("update --adopt").ok();
    let ours = url(&mut project);
    assert_eq!(ours, format!("postgresql://o%27neil%40x%3Ay:Our%20p%40ss%2F%3A%2541%27%C3%A9@{place}"));
    project.guard("Our%20p%40ss");
    assert_eq!(query(&ours, "select id from books"), "7");

    // Roles and databases bear no mark, so only an adoption takes them back.
    project.lose_state();
    assert_has(&project.operate("update --recover").exits(1).stdout, &["already exists", "adopt"]);
    project.instances["db"]["args"]["retain"] = json!(true);
    project.operate("update --adopt").ok();
    project.assert_settled();
    project.operate("destroy --all").ok();
    assert_eq!(query(&ours, "select id from books"), "7");
    assert_eq!(inventory(&server), format!("{name}\n{user}"));
    project.assert_nothing_leaked();
}

#[test]
fn a_server_must_be_named_and_a_name_must_fit() {
    let workspace = Workspace::empty();
    let long =
        format!("db: {{type: postgres.database, args: {{name: {}}}, inputs: {{server: a.server}}}}", "é".repeat(32));
    workspace.blueprint(
        "p",
        &["a: {type: postgres.server}", "b: {type: postgres.server, args: {host: 'db.test:5432'}}", &long],
    );
    let ran = workspace.run("validate").exits(2);
    assert_has(&(ran.stdout + &ran.stderr), &["`args.host`: this arg is required", "with no port", "63 bytes"]);
}

#[test]
fn a_database_of_the_same_name_on_another_server_is_not_taken_for_ours() {
    let (staging, production) = (Postgres::start(), Postgres::start());
    let mut project = project(&staging, "postgres", json!({"name": "shop"}));
    project.operate("update").ok();
    let admin = format!("alter role postgres password '{ADMIN_PASSWORD}'");
    for statement in ["create role shop login", "create database shop owner shop", &admin] {
        production.sql(statement);
    }
    project.instances["pg"]["args"]["port"] = production.port.into();
    assert_has(&project.operate("update").exits(1).stdout, &["may be another", "--adopt"]);
    project.operate("destroy --all").ok();
    assert_eq!([inventory(&staging), inventory(&production)], ["", "shop\nshop"]);
}

#[test]
fn another_admin_on_the_same_server_leads_to_the_same_database() {
    let server = Postgres::start();
    let mut project = project(&server, "postgres", json!({"name": "shop"}));
    project.operate("update").ok();
    server.sql(&format!("create role second login superuser password '{ADMIN_PASSWORD}'"));
    project.instances["pg"]["args"]["user"] = "second".into();
    project.operate("update --no-delete").ok();
    project.assert_settled();
}

#[test]
fn a_renamed_card_with_another_spelling_of_the_host_keeps_its_data() {
    let server = Postgres::start();
    let mut project = project(&server, "postgres", json!({"name": "shop"}));
    project.operate("update").ok();
    query(&url(&mut project), "create table orders as select 42 as id");
    let card = project.instances.as_object_mut().unwrap().remove("db").unwrap();
    project.instances["renamed"] = card;
    project.instances["pg"]["args"]["host"] = "localhost".into();
    assert_has(&project.operate("update --prune").exits(1).stdout, &["movedFrom: db"]);
    project.operate("update --prune --adopt").ok();
    let admin =
        format!("postgresql://postgres:Adm1n%20p%40ss%2Fw%3Ard%3F%23%2541%2B%26@127.0.0.1:{}/shop", server.port);
    assert_eq!(query(&admin, "select id from orders"), "42");
}

#[test]
fn a_grant_that_the_delete_of_its_old_half_revokes_is_given_again() {
    let server = Postgres::start();
    server.sql("alter role postgres password 'admin'; create role app; create table a(); create table b()");
    let workspace = Workspace::empty().with_plugins();
    workspace.blueprint("p", &["a: {type: m.grant}"]);
    for objects in [json!(["a"]), json!(["a", "b"])] {
        let provider = json!({"host": "127.0.0.1", "port": server.port, "username": "postgres", "password": "admin", "sslmode": "disable"});
        let with = json!({"database": "postgres", "role": "app", "schema": "public", "object_type": "table", "objects": objects, "privileges": ["SELECT"]});
        let component = json!({
            "providers": {"pg": {"plugin": "cyrilgdn/postgresql", "with": provider}},
            "resources": {"grant": {"provider": "pg", "type": "postgresql_grant", "replace": "create-first", "with": with}},
        });
        workspace.write("library/m/module.yaml", json!({"components": {"m.grant": component}}).to_string());
        workspace.run("update p --yes").ok();
    }
    assert_eq!(
        server.sql("select has_table_privilege('app', 'a', 'select'), has_table_privilege('app', 'b', 'select')"),
        "t|t"
    );
}

#[test]
fn a_write_only_value_reaches_the_server_and_is_no_result() {
    let server = Postgres::start();
    server.sql("alter role postgres password 'admin'");
    let provider = json!({"host": "127.0.0.1", "port": server.port, "username": "postgres", "password": "admin", "sslmode": "disable"});
    let with = json!({"name": "app", "login": true, "password_wo": "Wr1teOnly", "password_wo_version": "1"});
    let component = json!({
        "providers": {"pg": {"plugin": "cyrilgdn/postgresql", "with": provider}},
        "resources": {"role": {"provider": "pg", "type": "postgresql_role", "with": with}},
        "outputs": {"role": {"entity": "any", "value": "${{ resources.role }}"}},
    });
    let workspace = Workspace::empty().with_plugins();
    workspace.write("library/m/module.yaml", json!({"version": 1, "components": {"m.role": component}}).to_string());
    workspace.blueprint("p", &["a: {type: m.role}"]);
    assert!(!workspace.run("update p --yes").ok().stdout.contains("Wr1teOnly"));
    let url = format!("postgres://app:Wr1teOnly@127.0.0.1:{}/postgres", server.port);
    assert_eq!(query(&url, "select current_user"), "app");
    let role = workspace.run("outputs p a --json --show-secrets").ok().json()["role"].take();
    assert_eq!([&role["name"], &role["password_wo"]], [&json!("app"), &Value::Null]);
}

fn psql(url: &str, statement: &str) -> crate::support::Ran {
    let mut command = std::process::Command::new(installed("psql"));
    command.env_clear().env("PGCLIENTENCODING", "UTF8").args(["-XAtqw", "-c", statement, url]);
    crate::support::Process::start(command, "").wait()
}

#[test]
fn an_edit_that_reaches_a_database_may_lose_data_and_pruning_it_does_unless_it_is_retained() {
    let server = Postgres::start();
    let mut project = project(&server, "postgres", json!({"name": "shop"}));
    project.instances["kept"] = project.instances["db"].clone();
    project.instances["kept"]["args"] = json!({"name": "kept", "retain": true});
    project.operate("update").ok();
    let wirebay = project.serve();
    project.instances["db"]["args"]["name"] = "store".into();
    project.ask("status").ok();
    assert_eq!(crate::impact::marks(&wirebay), ["db may_lose_data"]);
    project.instances.as_object_mut().unwrap().retain(|id, _| id == "pg");
    project.ask("status").ok();
    assert_eq!(crate::impact::marks(&wirebay), ["db loses_data", "kept runs"]);
}
