//! A schema lives in a database, and is dropped with it.

use serde_json::{Value, json};

use crate::{servers::Postgres, support::Workspace};

const COUNT: &str = "select count(*) from pg_namespace where nspname = 'orders'";

/// `instances` are of `m.database` and `m.schema`, or of `m.both`.
fn replace_the_database(instances: &[&str]) {
    let server = Postgres::start();
    server.sql("alter role postgres password 'admin'");
    let workspace = Workspace::empty().with_plugins();
    workspace.blueprint("p", instances);
    let identities = ["template0", "template1"].map(|template| {
        workspace.write("library/m/module.yaml", module(&server, template).to_string());
        workspace.run("update p --yes").ok();
        assert_eq!(server.sql_in("shop", COUNT), "1", "the schemas of a database made from {template}");
        server.sql("select oid from pg_database where datname = 'shop'")
    });
    assert_ne!(identities[0], identities[1], "the database was not replaced");
    workspace.run("plan p --refresh --exit-code").ok();
}

fn module(server: &Postgres, template: &str) -> Value {
    let login = json!({
        "host": "127.0.0.1", "port": server.port, "username": "postgres", "password": "admin", "sslmode": "disable",
    });
    let providers = json!({"pg": {"plugin": "cyrilgdn/postgresql", "with": login}});
    let database =
        json!({"provider": "pg", "type": "postgresql_database", "with": {"name": "shop", "template": template}});
    let schema =
        |of: &str| json!({"provider": "pg", "type": "postgresql_schema", "with": {"name": "orders", "database": of}});
    let id = "${{ resources.database.id }}";
    json!({"components": {
        "m.both": {"providers": providers, "resources": {"database": database, "schema": schema(id)}},
        "m.database": {
            "providers": providers,
            "resources": {"database": database},
            "outputs": {"id": {"entity": "any", "value": id}},
        },
        "m.schema": {
            "providers": providers,
            "inputs": {"database": {"entity": "any"}},
            "resources": {"schema": schema("${{ inputs.database }}")},
        },
    }})
}

#[test]
fn a_schema_is_there_again_after_its_database_in_the_same_unit_is_replaced() {
    replace_the_database(&["shop: {type: m.both}"]);
}

#[test]
fn a_schema_is_there_again_after_its_database_in_another_unit_is_replaced() {
    replace_the_database(&["shop: {type: m.database}", "orders: {type: m.schema, inputs: {database: shop.id}}"]);
}
