//! Actions with `terminal: true`.

use rustix::process::Signal;
use serde_json::json;

use super::{Client, Site, pty};
use crate::{
    audit::told,
    support::{assert_has, wait_until},
};

#[test]
fn its_script_gets_its_args_and_todays_secrets_on_the_server_or_the_runner() {
    let site = Site::new();
    site.set_secret("app password", "old");
    site.update();
    let password = format!("it's\n\u{e4}\x03{}", "x".repeat(6000));
    site.set_secret("app password", &password);
    site.here.run("set p app database=waiting").ok();
    let server = site.here.serve();
    for action in ["prompt", "here"] {
        let request = json!({"action": action, "args": {"table": "users", "limit": "5"}, "pty": pty(30, 100)});
        let mut client = Client::request(&server, "app", request);
        client.type_in("wait\r");
        client.until_printed("got wait");
        // A shell counts either bytes or characters.
        assert_has(&client.text().replace("6008", "6007"), &["in shop.users.5 with 6007 letters, 30 100"]);
        assert!(!client.text().contains(['\0', 'x']), "{:?}", client.text());
        client.send(json!({"type": "resize", "size": {"rows": 40, "cols": 120}}));
        client.type_in("\x03");
        assert_eq!(client.end(), json!({"type": "exited", "status": 3}), "{}", client.text());
        assert_has(&client.text(), &["caught", "then 40 120"]);

        let mut interrupted = Client::request(&server, "app", json!({"action": action, "pty": pty(30, 100)}));
        interrupted.until_printed("30 100");
        interrupted.type_in("\x03");
        assert_eq!(interrupted.end()["status"], 130);

        let mut piped = Client::request(&server, "app", json!({"action": action}));
        piped.type_in("word");
        piped.send(json!({"type": "eof"}));
        assert_eq!(piped.end()["status"], 3);
        assert_has(&piped.text(), &["in shop.orders.1 with", "no tty\ngot word\n"]);
    }
    let mut shell = Client::request(&server, "app", json!({"action": "shell", "pty": pty(24, 80)}));
    shell.type_in("echo \"<$PLACE>\"; exit\r");
    shell.until_printed("<shop>");
    assert_eq!(told(&server.get("/audit?limit=1").json(200)), ["owner done terminal.open p app shell"]);
}

#[test]
fn run_opens_it_after_consent_with_or_without_a_server() {
    let site = Site::new();
    for has_server in [false, true] {
        let _server = has_server.then(|| site.here.serve());
        let failed = site.here.run_with_input("run p app prompt table=users", "word\n").exits(1);
        assert_has(&failed.stdout, &["in shop.users.1", "got word"]);
        assert_has(&site.here.run("run p app prompt limit=many").exits(2).stderr, &["the arg `limit` of `prompt`"]);
        assert_has(&site.here.run("run p app shell").exits(2).stderr, &["--yes"]);
        let mut shell = site.here.start_on_terminal("run p app shell");
        shell.reply("[y/N]", "y\n");
        shell.reply("$ ", "echo \"<$PLACE>\"; exit\r");
        assert_has(&shell.wait().ok().stdout, &["<shop>"]);
    }
    assert_eq!(site.here.run("history p --json").ok().json()["operations"].as_array().unwrap().len(), 1);
}

#[test]
fn on_the_runner_it_leaves_no_process_when_the_client_or_the_server_goes() {
    let site = Site::new();
    let server = site.here.serve();
    let idle = |request| {
        let mut client = Client::request(&server, "app", request);
        client.until_printed("idling");
        assert!(site.here.processes().len() >= 2);
        client
    };
    for request in [json!({"action": "idle"}), json!({"action": "idle", "pty": pty(24, 80)})] {
        drop(idle(request));
        wait_until("its processes to end", || site.here.processes().is_empty());
    }
    let _client = idle(json!({"action": "idle", "pty": pty(24, 80)}));
    server.process.signal(Signal::KILL);
    wait_until("its processes to end", || site.here.processes().is_empty());
}

#[test]
fn a_timeout_is_refused_when_the_module_loads() {
    let here = crate::support::Workspace::empty();
    let component = "my.it: {resources: {id: {type: random.id}}, actions: {shell: {terminal: true, timeout: 5m}}}";
    here.write("library/my/module.yaml", format!("version: 1\ncomponents:\n  {component}\n"));
    let ran = here.run("validate").exits(2);
    assert_has(&(ran.stdout + &ran.stderr), &["module.yaml:3:", "has no `timeout`"]);
}
