//! A library in a git repository.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    servers::Postgres,
    support::{Server, Workspace, assert_has, files},
};

const MODULE: &str = r#"version: 1
entities:
  shared.text: {schema: {type: string}}
components:
  shared.greeting:
    outputs:
      text:
        entity: shared.text
        value: ${{ file("greeting.txt") }}
  shared.program:
    tofu: {dir: code}
"#;

/// The repository, on its branch `main`.
struct Origin(Workspace);

impl Origin {
    fn new() -> Origin {
        let origin = Origin(Workspace::empty());
        origin.git("init --initial-branch main");
        origin.0.write("modules/shared/module.yaml", MODULE);
        origin.0.write("modules/shared/code/main.tf", "output \"one\" { value = 1 }\n");
        origin
    }

    #[track_caller]
    fn git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.0.path(""));
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.test"]).args(line.split(' '));
        let output = git.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Commits a new greeting, and returns the commit.
    fn publish(&self, greeting: &str) -> String {
        self.0.write("modules/shared/greeting.txt", greeting);
        self.git("add --all");
        self.git("commit -m next");
        self.git("update-server-info");
        self.git("rev-parse HEAD")
    }

    /// A workspace that uses it, with the project `p`.
    fn user(&self) -> Workspace {
        let workspace = Workspace::empty().with_env("WIREBAY_LIBRARY_TYPE", "git");
        workspace.blueprint("p", &["a: {type: shared.greeting}"]);
        workspace.with_env("WIREBAY_LIBRARY_GIT_URL", self.0.path("").to_str().unwrap())
    }

    /// Serves its files over HTTP on loopback to whoever has `login`, until the tests end. Returns the address.
    fn serve(&self, login: &str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, folder) = (listener.local_addr().unwrap().to_string(), self.0.path(".git"));
        let wanted = format!("Authorization: Basic {}", STANDARD.encode(login));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { continue };
                let (status, body) = match fs::read(folder.join(path.trim_start_matches('/'))) {
                    _ if !head.contains(&wanted) => ("401 Who\r\nWWW-Authenticate: Basic realm=\"git\"", Vec::new()),
                    Ok(body) => ("200 OK", body),
                    Err(_) => ("404 None", Vec::new()),
                };
                let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
                _ = stream.write_all(&[head.into_bytes(), body].concat());
            }
        });
        address
    }
}

#[track_caller]
fn greeting(workspace: &Workspace) -> Value {
    workspace.run("update p a --yes").ok();
    workspace.run("outputs p a --json").ok().json()["text"].clone()
}

#[track_caller]
fn pinned(server: &Server) -> Value {
    server.get("/library/pin").json(200)["commit"].clone()
}

#[test]
fn the_pin_stays_until_a_fetch_and_outlasts_its_repository() {
    let origin = Origin::new();
    let first = origin.publish("one");
    let workspace = origin.user();
    workspace.blueprint("p", &["a: {type: shared.greeting}", "b: {type: shared.program}", "c: {type: tls.authority}"]);
    assert_eq!(greeting(&workspace), "one");
    workspace.run("update p b --yes").ok();
    let second = origin.publish("two");
    assert_eq!(greeting(&workspace), "one");
    assert_has(&workspace.run("library show").ok().stdout, &[&first[..12], "HEAD"]);

    // A clone of the workspace gets the pinned commit, and not the newest.
    let clone = origin.user();
    clone.write("library.lock", workspace.read("library.lock"));
    assert_eq!(greeting(&clone), "one");

    let fetched = workspace.run("library fetch --json").ok().json();
    assert_eq!((&fetched["from"], &fetched["commit"]), (&json!(first), &json!(second)));
    let steps = workspace.run("plan p a b --json").ok().json()["steps"].clone();
    assert_eq!(steps.as_array().unwrap().iter().map(|step| &step["key"]).collect::<Vec<_>>(), ["a"]);
    assert_has(&workspace.run("library fetch").ok().stdout, &["stays at", &second[..12]]);

    let lock = workspace.read("library.lock");
    fs::remove_dir_all(origin.0.path(".git")).unwrap();
    assert_has(&workspace.run("library fetch").exits(2).stderr, &["cannot fetch `HEAD`", "git repository"]);
    assert_eq!(workspace.read("library.lock"), lock);
    fs::remove_dir_all(workspace.path(".wirebay/library/files")).unwrap();
    assert_eq!(greeting(&workspace), "two");

    // A pin that cannot be had is an error, and never the commit that happens to be at hand.
    clone.write("library.lock", lock);
    assert_has(&clone.run("plan p").exits(2).stderr, &["cannot fetch the pinned commit", &second[..12]]);
    clone.write("library.lock", "<<<<<<< ours");
    assert_has(&clone.run("library fetch").exits(2).stderr, &["library.lock", "line 1", "delete it"]);
    assert_eq!(clone.read("library.lock"), "<<<<<<< ours");
}

#[test]
fn a_ref_is_a_branch_a_tag_or_a_commit_and_never_an_option() {
    let origin = Origin::new();
    let tagged = origin.publish("tagged");
    origin.git("tag --annotate v1 -m v1");
    let (middle, newest) = (origin.publish("middle"), origin.publish("newest"));
    let mut workspace = origin.user();
    for (reference, commit) in [("v1", &tagged), (&middle, &middle), ("main", &newest)] {
        workspace = workspace.with_env("WIREBAY_LIBRARY_GIT_REF", reference);
        assert_eq!(workspace.run("library show --json").ok().json()["commit"], **commit);
    }
    origin.git("reset --hard v1");
    assert_eq!(workspace.run("library fetch --json").ok().json()["commit"], tagged);

    let lock = workspace.read("library.lock");
    for (name, value, cause) in [
        ("REF", "mian", "couldn't find remote ref mian"),
        ("REF", &tagged[..8], "give its full id"),
        ("REF", "--upload-pack=false", "WIREBAY_LIBRARY_GIT_REF is"),
        ("REF", "main:refs/heads/x", "WIREBAY_LIBRARY_GIT_REF is"),
        ("REF", "main", ""),
        ("URL", "--upload-pack=false", "WIREBAY_LIBRARY_GIT_URL is neither"),
        ("URL", "ext::false", "transport 'ext' not allowed"),
    ] {
        workspace = workspace.with_env(&format!("WIREBAY_LIBRARY_GIT_{name}"), value);
        assert_has(&workspace.run("validate").exits(if cause.is_empty() { 0 } else { 2 }).stderr, &[cause]);
    }
    assert_eq!(workspace.read("library.lock"), lock);
    assert_has(&Workspace::empty().run("library fetch").exits(2).stderr, &["WIREBAY_LIBRARY_TYPE"]);
}

#[test]
fn a_password_in_the_url_opens_the_repository_and_is_neither_shown_nor_stored() {
    let origin = Origin::new();
    let commit = origin.publish("one");
    let address = origin.serve("me:hunter2/$x'");
    let mut workspace = origin.user().with_env("RUST_LOG", "debug").with_env("no_proxy", "*");
    // The user's own helper would write the password down.
    let store = format!("[credential]\nhelper = store --file {}\n", workspace.path("stored").display());
    workspace.write("gitconfig", store);
    let config = workspace.path("gitconfig");
    workspace = workspace.with_env("GIT_CONFIG_GLOBAL", config.to_str().unwrap());
    let mut said = String::new();
    for (login, cause) in [
        ("", "terminal prompts disabled"),
        ("hunter2@", "Authentication failed"),
        ("me:hunter2-old@", "Authentication failed"),
        ("me:hunter2/$x'@", "%2F"),
    ] {
        workspace = workspace.with_env("WIREBAY_LIBRARY_GIT_URL", &format!("http://{login}{address}/"));
        let ran = workspace.run("library fetch --json").exits(2);
        assert_has(&ran.stdout, &[cause]);
        said += &(ran.stdout + &ran.stderr);
    }
    let workspace = workspace.with_env("WIREBAY_LIBRARY_GIT_URL", &format!("http://me:hunter2%2F$x'@{address}/"));
    let server = workspace.serve();
    assert_eq!(pinned(&server), commit);
    let fetched = server.post("/library/fetch", json!({})).json(200);
    assert_eq!(fetched, json!({"url": format!("http://{address}/"), "ref": "HEAD", "commit": commit, "from": commit}));
    said += &(server.get("/library").text + &server.get("/audit").text + &server.process.stderr());
    assert!(!said.contains("hunter2"), "{said}");
    for (path, content) in files(&workspace.path("")) {
        assert!(!String::from_utf8_lossy(&content).contains("hunter2"), "{}", path.display());
    }
}

#[test]
fn servers_on_one_database_share_the_pin_and_their_watchers_hear_it_move() {
    let (origin, database) = (Origin::new(), Postgres::shared().database());
    let first = origin.publish("one");
    let workspaces = [(); 2].map(|()| origin.user().with_env("WIREBAY_DATABASE_URL", &database));
    let one = workspaces[0].serve();
    assert_eq!(pinned(&one), first);
    let second = origin.publish("two");
    let other = workspaces[1].serve();
    assert_eq!((pinned(&other), greeting(&workspaces[1])), (json!(first), json!("one")));

    let mut watchers = [one.watch("p"), other.watch("p")];
    assert_has(&workspaces[0].run("library fetch").ok().stdout, &["Moved", &first[..12], &second[..12]]);
    for watcher in &mut watchers {
        watcher.until("the new library", |watcher| watcher.events("library").count() > 0);
    }
    assert_eq!(greeting(&workspaces[1]), "two");
    let entry = &one.get("/audit").json(200)["entries"][0];
    assert_eq!((&entry["action"], &entry["subject"]), (&json!("library.fetch"), &json!(second)));

    fs::remove_dir_all(origin.0.path(".git")).unwrap();
    assert_has(&other.post("/library/fetch", json!({})).problem(503, "unavailable"), &["cannot fetch"]);
    assert_eq!([pinned(&one), pinned(&other)], [json!(second), json!(second)]);
    assert!(workspaces.iter().all(|workspace| !workspace.exists("library.lock")));
}

#[test]
fn a_database_that_has_no_pin_takes_the_one_in_the_lock_file() {
    let (origin, database) = (Origin::new(), Postgres::shared().database());
    let commit = |workspace: &Workspace| workspace.run("library show --json").ok().json()["commit"].take();
    let (first, workspace) = (origin.publish("one"), origin.user());
    assert_eq!(commit(&workspace), first);
    let second = origin.publish("two");
    let [workspace, other] = [workspace, origin.user()].map(|it| it.with_env("WIREBAY_DATABASE_URL", &database));
    assert_eq!((greeting(&workspace), commit(&other)), (json!("one"), json!(first)));
    other.run("library fetch").ok();
    assert_eq!(commit(&workspace), second);
}

#[test]
fn nothing_writes_a_module_into_a_git_library() {
    let origin = Origin::new();
    origin.publish("one");
    let workspace = origin.user();
    workspace.write("code/main.tf", "output \"one\" { value = 1 }\n");
    assert_has(&workspace.run("wrap code").exits(2).stderr, &["git repository", "--print"]);
    assert_has(&workspace.run("wrap code --print").ok().stdout, &["tofu:"]);
    let (server, blueprint) = (workspace.serve(), workspace.read("projects/p.yaml"));
    let request = json!({"instanceIds": ["a"], "type": "my.group", "id": "group", "title": "Group"});
    let refusal = server.post("/projects/p/components", request).problem(422, "invalid");
    assert_has(&refusal, &["git repository", "wirebay library fetch"]);
    assert_eq!(workspace.read("projects/p.yaml"), blueprint);
    assert!(!workspace.exists("library"));
}

#[test]
fn a_branch_of_the_librarys_repository_is_planned_on_one_server_and_run_on_another() {
    let (origin, database) = (Origin::new(), Postgres::shared().database());
    origin.publish("hello");
    let servers = [(); 2].map(|()| {
        let user = origin.user().with_env("WIREBAY_STATE_TYPE", "postgres").with_env("WIREBAY_DATABASE_URL", &database);
        user.with_env("WIREBAY_SECRET_IDENTITY_FILE", origin.0.config_home().join("identity").to_str().unwrap())
    });
    servers.iter().for_each(|it| it.blueprint("p", &["a: {type: shared.greeting}", "b: {type: shared.program}"]));
    servers[0].run("update p a --yes").ok();
    let [one, other] = [0, 1].map(|at| servers[at].serve());

    origin.0.write("modules/shared/greeting.txt", "welcome");
    origin.0.write("modules/shared/code/more.tf", "output \"two\" { value = 2 }\n");
    let mut plan = origin.0.command("plan p --checkout --json");
    plan.envs([
        ("WIREBAY_URL", &*one.url),
        ("WIREBAY_TOKEN", &*one.token),
        ("WIREBAY_LIBRARY_LOCAL_MODULES", "modules"),
    ]);
    let plan = crate::support::Process::start(plan, "").wait().ok().json();
    assert_eq!(plan["steps"][0]["reasons"][0]["message"], "the file greeting.txt changed");

    origin.publish("welcome");
    other.post("/library/fetch", json!({})).json(200);
    assert_eq!(other.operate("p", json!({"type": "update", "planId": plan["id"]}))["status"], "succeeded");
    assert_eq!(other.get("/projects/p/instances/a/outputs").json(200), json!({"text": "welcome"}));
}
