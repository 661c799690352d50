//! The `dump` action.

use std::{env, fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::json;

use super::{project, query, url};
use crate::{
    servers::{Postgres, installed},
    support::{Process, assert_has},
};

#[test]
fn a_dump_restores_and_never_overwrites_or_leaves_half_a_file() {
    let server = Postgres::start();
    let mut project = project(&server, "postgres", json!({"name": "shop"}));
    project.operate("update").ok();
    let url = url(&mut project);
    query(&url, "create table orders as select 42 as id");
    project.run_with_input("secret set p db password", "not-deployed-yet").ok();
    // pg_dump refuses a server that is newer than itself.
    let tools = installed("psql").parent().unwrap().to_owned();
    let dump = |args: &str| {
        let mut command = project.command(&format!("run p db dump {args}"));
        command.env("PATH", format!("{}:{}", tools.display(), env::var("PATH").unwrap()));
        Process::start(command, "").wait()
    };

    let file = dump("").ok().stdout.trim().strip_prefix("wrote ").unwrap().to_owned();
    assert_has(&file, &["/dumps/p-db-2", ".dump"]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(project.read("dumps/.gitignore"), "*\n");
    query(&url, "drop table orders");
    let mut restore = Command::new(tools.join("pg_restore"));
    restore.env_clear().args(["--dbname", &url, &file]);
    Process::start(restore, "").wait().ok();
    assert_eq!(query(&url, "select id from orders"), "42");

    dump("file=out/shop.sql format=plain").ok();
    assert_has(&dump("file=out/shop.sql").exits(1).stderr, &["exists already"]);
    assert_has(&project.read("out/shop.sql"), &["CREATE TABLE public.orders"]);
    server.sql("alter role shop nologin");
    assert_has(&dump("file=out/refused").exits(1).stderr, &["not permitted to log in"]);
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 1);
    project.ask("logs");
    project.assert_nothing_leaked();
}
