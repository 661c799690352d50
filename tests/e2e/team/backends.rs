//! Projects and secrets in PostgreSQL and Vault, and moving work between a checkout and a team.

use std::fs;

use serde_json::{Value, json};

use crate::{
    backup::{deployed, login},
    servers::{Postgres, Vault},
    support::{Server, Workspace, assert_has, wait_until},
    vault::{self, PASSWORD},
};

pub(super) fn in_postgres(url: &str) -> String {
    let kinds = ["STATE", "PROJECT", "SECRET"].map(|kind| format!("WIREBAY_{kind}_TYPE=postgres\n")).concat();
    format!("WIREBAY_DATABASE_URL={url}\n{kinds}")
}

/// A later line of `.env` counts, so this may follow [`in_postgres`].
pub(super) fn in_vault() -> String {
    Vault::shared().folder().map(|(name, value)| format!("{name}={value}\n")).concat()
}

fn through(server: &Server, checkout: Workspace) -> Workspace {
    checkout.with_env("WIREBAY_URL", &server.url).with_env("WIREBAY_TOKEN", &server.token)
}

fn everything(lab: &Workspace) -> (Value, Value, String, Value) {
    lab.run("plan vault --exit-code").ok();
    assert_eq!(lab.run("state check --json").ok().json(), json!([]));
    let blueprints = lab.run("state export").ok().json()["blueprints"].take();
    (login(lab), lab.run("history vault --json").ok().json(), lab.run("logs vault").ok().stdout, blueprints)
}

#[test]
fn a_workspace_moves_to_postgres_then_to_vault_and_back_with_nothing_lost() {
    let lab = deployed();
    let (before, written) = (everything(&lab), lab.read("projects/diamond.yaml"));
    let postgres = Postgres::shared();
    for settings in [in_postgres(&postgres.database()), in_postgres(&postgres.database()) + &in_vault(), String::new()]
    {
        lab.run("state export -o all.json").ok();
        assert!(!lab.read("all.json").contains(PASSWORD));
        for folder in [".wirebay", "projects", "secrets"].into_iter().filter(|folder| lab.exists(folder)) {
            fs::remove_dir_all(lab.path(folder)).unwrap();
        }
        lab.write(".env", &settings);
        let imported = lab.run("state import all.json --json").ok().json();
        assert_eq!(imported, json!({"projects": ["diamond", "vault"], "notes": []}));
        assert_eq!(everything(&lab), before);
        assert_eq!([lab.exists("projects"), lab.exists("secrets")], [settings.is_empty(); 2]);
    }
    assert_eq!(lab.read("projects/diamond.yaml"), written);
}

#[test]
fn a_workspace_moves_through_a_server_that_has_no_identity_and_back() {
    let (lab, team) = (deployed(), Workspace::empty());
    let before = everything(&lab);
    for file in ["library/vault/module.yaml", "wirebay.lock"] {
        team.write(file, lab.read(file));
    }
    team.write(".env", in_postgres(&Postgres::shared().database()) + &in_vault());
    let server = team.serve();
    lab.run("state export vault -o all.json").ok();
    let stranger = through(&server, Workspace::empty());
    stranger.write("all.json", lab.read("all.json"));
    assert_has(&stranger.run("state import all.json").exits(2).stderr, &["on the server", "on this machine"]);
    assert_eq!(server.get("/projects").json(200), json!([]));

    lab.write(".env", format!("WIREBAY_URL={}\nWIREBAY_TOKEN={}\n", server.url, server.token));
    lab.run("state import all.json").ok();
    lab.run("plan vault --exit-code").ok();
    assert_eq!(login(&lab), before.0);
    assert_has(&server.get("/state/export").json(200)["omitted"].to_string(), &["secrets of vault"]);

    server.patch("/projects/vault/instances/db", json!({"args": {"port": 1}})).json(200);
    server.put("/projects/vault/instances/db/secrets", json!({"password": "another-password"})).json(200);
    server.operate("vault", json!({"type": "update", "instanceIds": []}));
    let changed = login(&lab);
    assert_has(&lab.run("state export --recipient AGE-SECRET-KEY-1").exits(2).stderr, &["not an age public key"]);
    lab.run("state export -o all.json").ok();
    lab.remove(".env");
    let said = lab.run("state import all.json --replace").ok().stdout;
    assert_has(&said, &["keeps its blueprint", "keeps its secrets, which differ for db"]);
    lab.run("plan vault --exit-code").exits(3);
    lab.run("state import all.json --replace --overwrite").ok();
    lab.run("plan vault --exit-code").ok();
    assert_eq!(login(&lab), changed);
    assert!(!team.config_home().exists());
}

#[test]
fn the_secrets_alone_move_to_vault_and_back_and_follow_a_rename() {
    let lab = deployed();
    let before = everything(&lab);
    for settings in [in_vault(), String::new()] {
        lab.run("state export -o all.json").ok();
        lab.write(".env", settings);
        assert_has(&lab.run("plan vault").exits(2).stderr, &["WIREBAY_SECRET_TYPE", "state import --replace"]);
        lab.run("state import all.json --replace").ok();
        assert_eq!(everything(&lab), before);
    }
    lab.run("state export vault -o all.json").ok();
    lab.run("state import all.json --as safe").ok();
    lab.run("plan safe --exit-code").ok();
    assert_eq!(lab.run("secret list safe db --json").ok().json(), json!(["password"]));
}

#[test]
fn an_import_that_overwrites_keeps_newer_secrets_and_a_copy_of_the_blueprint() {
    let lab = deployed();
    let (before, exported) = (login(&lab), lab.read("projects/vault.yaml"));
    lab.run("state export vault -o all.json").ok();
    let newer = format!("{exported}  second: {{type: vault.account, args: {{port: 1}}}}\n");
    lab.write("projects/vault.yaml", &newer);
    for key in ["db", "second"] {
        lab.run_with_input(&format!("secret set vault {key} password"), "set-since-the-export").ok();
    }
    let said = lab.run("state import all.json --replace --overwrite").ok().stdout;
    assert_has(&said, &["overwrote: password of db.", "lacks: password of second.", ".wirebay/replaced/vault."]);
    assert_eq!(lab.read("projects/vault.yaml"), exported);
    let copies = Vec::from_iter(crate::support::files(&lab.path(".wirebay/replaced")).into_values());
    assert_eq!(copies, [newer.as_bytes()]);

    lab.write("projects/vault.yaml", &newer);
    lab.run("update vault --yes").ok();
    assert_eq!(login(&lab), before);
    let second = lab.run("outputs vault second --show-secrets --json").ok().json();
    assert_eq!(second["login"]["password"], "set-since-the-export");
}

#[test]
fn no_arg_takes_a_token_a_key_or_a_secret_by_any_path() {
    let module = "components:\n  take:\n    args:\n      from: {type: string, reads: folder}\n    \
                  outputs:\n      digest: {entity: any, value: '${{ filesDigest(args.from) }}'}\n";
    let lab = Workspace::empty();
    lab.write("library/take/module.yaml", module);
    let vault = in_vault();
    let token = vault.lines().find(|line| line.starts_with("WIREBAY_SECRET_VAULT_TOKEN=")).unwrap();
    lab.write("data/vault-token", token.split_once('=').unwrap().1);
    let settings = "WIREBAY_SECRET_VAULT_TOKEN_FILE=data/vault-token\nWIREBAY_SECRET_IDENTITY_FILE=data/key.txt\n\
                    WIREBAY_STATE_PATH=data/state\nWIREBAY_SECRET_PATH=data/sealed\n";
    lab.write(".env", vault.replace(token, "") + settings);
    let digest = || {
        lab.blueprint("p", &["a: {type: take, args: {from: data}}"]);
        lab.run("update p --yes").ok();
        lab.run("outputs p a --json").ok().json()["digest"].take()
    };
    lab.write("data/plain", "one");
    let before = digest();

    for file in ["data/key.txt", "data/state/note", "data/sealed/p.age"] {
        lab.write(file, "# private\n");
    }
    lab.write("data/vault-token", lab.read("data/vault-token") + "\n");
    for (link, target) in [("data/settings", ".env"), ("data/door", "data/state")] {
        std::os::unix::fs::symlink(lab.path(target), lab.path(link)).unwrap();
    }
    assert_eq!(digest(), before);
    lab.write("data/plain", "two");
    assert_ne!(digest(), before);

    let key = lab.path("data/key.txt");
    let named = [".env", ".wirebay/server.json", "data/state", "data/../data/sealed/p.age", "data/vault-token"];
    for path in named.into_iter().chain(["data/settings", "data/door/note", key.to_str().unwrap()]) {
        lab.blueprint("p", &[&format!("a: {{type: take, args: {{from: '{path}'}}}}")]);
        assert_has(&lab.run("update p --yes").exits(2).stderr, &[path, "no arg may name"]);
    }
}

#[test]
fn a_denial_by_vault_stops_every_command_that_needs_a_secret() {
    let lab = vault::workspace();
    lab.write(".env", in_vault());
    lab.run_with_input("secret set vault db password", PASSWORD).ok();
    lab.run("update vault --yes").ok();
    assert!(!lab.exists("secrets") && !lab.config_home().exists());
    let lab = lab.with_env("WIREBAY_SECRET_VAULT_TOKEN", "revoked");
    for line in
        ["secret list vault db", "plan vault", "update vault --yes", "outputs vault db --show-secrets", "state export"]
    {
        assert_has(&lab.run(line).exits(2).stderr, &["access denied"]);
    }
}

#[test]
fn an_edit_and_a_secret_reach_the_watchers_of_another_server() {
    let settings = in_postgres(&Postgres::shared().database());
    let one = vault::workspace();
    let identity = one.config_home().join("wirebay/identity.txt");
    let other = vault::workspace().with_env("WIREBAY_SECRET_IDENTITY_FILE", identity.to_str().unwrap());
    let servers = [&one, &other].map(|lab| {
        lab.write(".env", &settings);
        lab.serve()
    });
    one.run("push vault").ok();
    one.run_with_input("secret set vault db password", PASSWORD).ok();
    other.run("update vault --yes").ok();
    let watch = other.start("watch vault --json");
    wait_until("the snapshot", || watch.stdout().contains("snapshot"));
    assert!(!watch.stdout().contains("\"outdated\":[{"));
    one.run_with_input("secret set vault db password", "another-password").ok();
    wait_until("the secret", || watch.stdout().contains("\"outdated\":[{"));
    servers[0].put("/projects/vault/instances/second", json!({"type": "vault.account"})).json(200);
    wait_until("the edit", || watch.stdout().contains("\"second\""));
}

/// Far enough apart for a merge.
fn steps(first: &str, last: &str) -> String {
    let step = |id: &str, text: &str| format!("  {id}:\n    type: lab.step\n    args:\n      text: {text}\n");
    format!("# Ours\nversion: 1\ninstances:\n{}{}{}", step("a", first), step("b", "b"), step("c", last))
}

fn text_on(server: &Server) -> String {
    server.get("/projects/p/blueprint").json(200)["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_checkout_that_differs_from_the_server_is_stopped_until_it_is_pushed_or_pulled() {
    let team = Workspace::lab();
    team.write(".env", in_postgres(&Postgres::shared().database()));
    let server = team.serve();
    let mine = through(&server, Workspace::empty());
    mine.write("projects/p.yaml", steps("a", "c"));
    assert_has(&mine.run("plan p").exits(2).stderr, &["the server has none", "wirebay push p"]);
    assert_eq!(mine.run("push --json").ok().json(), json!({"p": "updated"}));
    assert_eq!(text_on(&server), steps("a", "c"));

    mine.write("projects/p.yaml", steps("mine", "c"));
    for line in ["plan p", "update p --yes", "destroy p --all --yes", "refresh p", "status p", "validate"] {
        assert_has(&mine.run(line).exits(2).stderr, &["differs from the server's in a;", "Only yours"]);
    }
    assert!(team.trace().is_empty());
    mine.run("cancel p").ok();
    assert_has(&mine.run("pull p --yes").exits(2).stderr, &["wirebay push p"]);
    assert_has(&mine.run("push p").ok().stdout, &["-      text: a", "+      text: mine"]);
    mine.run("update p --yes").ok();

    server.patch("/projects/p/instances/b", json!({"position": {"x": 1, "y": 2}})).json(200);
    mine.run("plan p --exit-code").ok();
    server.patch("/projects/p/instances/c", json!({"args": {"text": "theirs"}})).json(200);
    assert_has(&mine.run("plan p").exits(2).stderr, &["in c;", "Only the server's"]);
    mine.run("pull").ok();
    assert_eq!(mine.read("projects/p.yaml"), text_on(&server));
    mine.write("projects/p.yaml", text_on(&server).replace("Ours", "Mine").replace('\n', "\r\n"));
    mine.run("plan p --exit-code").exits(3);
    through(&server, Workspace::empty()).run("plan p").ok();
}

#[test]
fn push_and_pull_lose_neither_sides_work() {
    let team = Workspace::lab();
    team.write("projects/p.yaml", steps("a", "c"));
    assert_has(&team.run("push").exits(2).stderr, &["no server"]);
    let server = team.serve();
    let mine = through(&server, Workspace::empty());
    let copies = || Vec::from_iter(crate::support::files(&mine.path(".wirebay/replaced")).into_values());

    // Nothing tells a new checkout which side has changed.
    mine.write("projects/p.yaml", steps("first", "c"));
    assert_has(&mine.run("push p").exits(2).stderr, &["--yes"]);
    assert_has(&mine.run("pull p").exits(2).stderr, &["--yes"]);
    mine.run("push p --yes").ok();
    assert_eq!(copies(), [steps("a", "c").into_bytes()]);

    mine.write("projects/p.yaml", steps("mine", "c"));
    team.write("projects/p.yaml", steps("first", "theirs"));
    assert_has(&mine.run("push p --yes").exits(2).stderr, &["wirebay pull p"]);
    assert_eq!(mine.run("pull p --json").ok().json(), json!({"p": "merged"}));
    mine.run("push p").ok();
    assert_eq!(text_on(&server), steps("mine", "theirs"));

    mine.write("projects/p.yaml", steps("left", "theirs"));
    team.write("projects/p.yaml", steps("right", "theirs"));
    assert_has(&mine.run("pull p --yes").exits(2).stderr, &["do not merge"]);
    mine.run("pull p --force").ok();
    assert_eq!(mine.read("projects/p.yaml"), steps("right", "theirs"));
    assert_eq!(copies()[1], steps("left", "theirs").into_bytes());

    mine.write("projects/p.yaml", "instances: [");
    assert_has(&mine.run("push p --force").exits(2).stderr, &["projects/p.yaml:1"]);
    let (route, now) = ("/projects/p/blueprint", server.get("/projects/p/blueprint").json(200));
    server.put(route, json!({"text": "instances: [", "revision": now["revision"]})).problem(422, "broken_blueprint");
    for revision in [json!("older"), Value::Null] {
        server.put(route, json!({"text": steps("x", "y"), "revision": revision})).problem(412, "stale_edit");
    }
    assert_eq!(text_on(&server), steps("right", "theirs"));
}
