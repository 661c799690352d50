//! `wirebay ssh`.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use super::{LINGER, Site, assert_carries_any_bytes, assert_slows_the_sender, resize, until_gone};
use crate::{
    audit::told,
    support::{Process, Ran, Workspace, assert_has, files, with_environment_of},
};

fn run(site: &Site, target: &str, words: &[&str]) -> Ran {
    Process::start(site.ssh(target, words), "").wait()
}

#[test]
fn a_command_carries_any_bytes_and_exits_as_it_does_with_or_without_a_server() {
    let site = Site::new();
    for has_server in [false, true] {
        let _server = has_server.then(|| site.here.serve());
        assert_carries_any_bytes(&site);
        let words = run(&site, "web", &["sh", "-c", "printf '%s|' \"$@\"; exit 200", "sh", "a b", "it's"]).exits(200);
        assert_eq!((&*words.stdout, &*words.stderr), ("a b|it's|", ""));
        assert_eq!(run(&site, "web", &["kill -TERM $$"]).exits(143).stderr, "");
        assert_eq!(site.here.run_with_input("ssh p web", "echo $((6 * 7))\nexit 5\n").exits(5).stdout, "42\n");
        let as_json = run(&site, "web --json", &["echo hello; exit 4"]).exits(4);
        assert_eq!((as_json.json(), &*as_json.stderr), (json!({"status": 4}), "hello\n"));

        let mut endless = site.ssh("web", &["yes"]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        drop(endless.stdout.take());
        assert_eq!(endless.wait().unwrap().code(), Some(141));
    }
    let log = told(&site.here.run("audit p --json").ok().json());
    assert_eq!(log.iter().filter(|entry| entry.ends_with("done terminal.open p web")).count(), 10, "{log:?}");
    let key = site.sshd.private_key();
    let secret_line = key.lines().nth(3).unwrap();
    assert!(!files(&site.here.path("..")).values().any(|bytes| String::from_utf8_lossy(bytes).contains(secret_line)));
}

#[test]
fn on_a_terminal_keys_and_window_changes_reach_the_shell_and_the_modes_come_back() {
    let site = Site::new();
    let ssh = site.here.command("ssh p app");
    let mut around = std::process::Command::new("sh");
    around.args(["-c", r#"was=$(stty -g); "$@"; echo "status $?"; [ "$was" = "$(stty -g)" ]"#, "sh"]);
    around.arg(ssh.get_program()).args(ssh.get_args());
    let mut shell = Process::on_terminal(&with_environment_of(&ssh, around));
    shell.reply("$ ", "echo $TERM $((1 + 1))\r");
    shell.wait_to_print("xterm 2");
    resize(&shell, 31, 101);
    shell.reply(
        "xterm 2",
        "until [ \"$(stty size)\" = '31 101' ]; do sleep 0.05; done; sh -c 'echo $((3 * 3))x; exec sleep 600'\r",
    );
    shell.reply("9x", "\x03");
    shell.reply("$ ", "exit 6\r");
    assert_has(&shell.wait().ok().stdout, &["status 6"]);
}

#[test]
fn a_slow_reader_slows_the_command_and_a_slow_command_its_input() {
    let site = Site::new();
    let _server = site.here.serve();
    assert_slows_the_sender(&site, || {});

    site.here.write("input", vec![0; 8 << 20]);
    let input = std::fs::File::open(site.here.path("input")).unwrap();
    let mut command = site.ssh("web", &["until [ -e go ]; do sleep 0.05; done; wc -c"]);
    let child = command.stdin(input.try_clone().unwrap()).stdout(Stdio::piped()).spawn().unwrap();
    let taken = super::settled(|| rustix::fs::tell(&input).unwrap() as usize);
    assert!(taken < 4 << 20, "{taken} bytes were taken for a command that read none");
    std::fs::write(site.sshd.path("go"), "").unwrap();
    assert_eq!(String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap().trim(), "8388608");
}

#[test]
fn nothing_is_left_running_when_the_client_or_the_server_goes() {
    let site = Site::new();
    let mut left = Vec::new();
    let mut linger = |process: Process| {
        left.extend(site.until_lingering());
        process
    };
    let start = || Process::start(site.ssh("web", &[LINGER]), "");
    linger(start()).signal(Signal::KILL);
    for signal in [Signal::TERM, Signal::KILL] {
        let server = site.here.serve();
        linger(Process::on_terminal(&site.ssh("web", &[LINGER]))).signal(Signal::KILL);
        let mut interrupted = linger(start());
        interrupted.signal(Signal::INT);
        interrupted.wait().exits(130);
        let mut client = linger(start());
        server.process.signal(signal);
        let cause = if signal == Signal::TERM { "the server is stopping" } else { "connection to the server was lost" };
        assert_has(&client.wait().exits(255).stderr, &[cause]);
    }
    until_gone(&left);
}

#[test]
fn a_composite_opens_on_the_server_that_it_gives_or_takes_and_several_are_chosen_by_name() {
    let site = Site::undeployed(Workspace::empty(), "");
    let other = super::Sshd::start();
    let machine = format!("box: {{type: test.machine, args: {{port: {}, user: {}}}}}", other.port, other.user);
    let more = [
        machine.as_str(),
        "twins: {type: test.twins}",
        "stack: {type: test.stack, inputs: {server: web.server}}",
        "both: {type: test.app, inputs: {server: web.server, spare: [box.server]}}",
        "later: {type: test.app, inputs: {server: web.server, after: box.server}}",
    ];
    site.declare("", &more);
    site.set_secret("box privateKey", &other.private_key());
    site.update();
    let server = site.here.serve();
    for (target, sshd) in [
        ("box", &other),
        ("stack", &site.sshd),
        ("stack.two", &site.sshd),
        ("later", &site.sshd),
        ("both --server inner", &other),
        ("both --server web", &site.sshd),
    ] {
        assert_eq!(run(&site, target, &["pwd"]).ok().stdout.trim(), sshd.own("home").to_str().unwrap(), "{target}");
    }
    assert_eq!(server.get("/projects/p/instances/both/servers").json(200), json!(["web", "inner"]));
    assert_eq!(server.get("/projects/p/instances/twins/servers").json(200), json!(["one", "two"]));
    assert_has(&server.get("/audit").text, &["both on inner"]);
    assert_has(&run(&site, "both", &[]).exits(2).stderr, &["both has the servers web and inner", "--server"]);
    assert_has(&run(&site, "both --server iner", &[]).exits(2).stderr, &["has no server `iner`"]);
}

#[test]
fn it_logs_in_with_todays_key_and_refuses_what_it_cannot_reach_or_trust() {
    let mut site = Site::undeployed(Workspace::empty(), "");
    site.declare("", &["key: {type: ssh.key}"]);
    let refusal = |site: &Site, target: &str| run(site, target, &["touch ran"]).exits(2).stderr;
    for key in ["web", "app"] {
        assert_has(&refusal(&site, key), &[&format!("{key} is not deployed")]);
    }
    site.update();
    assert_has(&refusal(&site, "key"), &["key neither gives nor takes a `server`"]);
    assert_has(&refusal(&site, "wbe"), &["p has no instance `wbe`"]);
    assert_eq!(run(&site, "wbe --json", &[]).exits(2).json()["code"], "not_found");

    let public = site.sshd.keygen("login", &["-t", "ed25519"]);
    std::fs::write(site.sshd.own("authorized_keys"), public).unwrap();
    assert_has(&refusal(&site, "app"), &["cannot open a terminal on web", "it refused the login"]);
    site.set_secret("web privateKey", &site.sshd.private_key());
    // An edit that waits is not used.
    site.here.run("set p web port=1").ok();
    for key in ["web", "app"] {
        run(&site, key, &["true"]).ok();
    }

    site.sshd.restart_with_new_host_key();
    assert_has(&refusal(&site, "web"), &["its host key has changed"]);
    assert!(!site.sshd.path("ran").exists());
}
