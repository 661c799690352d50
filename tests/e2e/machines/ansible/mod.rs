//! Playbooks, run by the real Ansible against a real sshd.

mod guard;
mod version;
mod workspace;

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::sshd::Sshd;
use crate::support::{Ran, Workspace, assert_has, files, wait_until};

const SECRET: &str = "hunter2-{{ 6*6 }}-swordfish";

struct Site {
    sshd: Sshd,
    workspace: Workspace,
}

impl Site {
    fn new() -> Site {
        let (sshd, workspace) = (Sshd::start(), Workspace::empty());
        let temporary = workspace.path("../tmp");
        fs::create_dir(&temporary).unwrap();
        let workspace = workspace
            .with_env("TMPDIR", temporary.to_str().unwrap())
            .with_env("ANSIBLE_HOME", temporary.with_file_name("ansible").to_str().unwrap())
            .with_env("ANSIBLE_PYTHON_INTERPRETER", "python3")
            .with_env("LOGIN_KEY", &sshd.private_key());
        workspace.write("library/given/module.yaml", include_str!("servers.yaml"));
        Site { sshd, workspace }
    }

    /// A blueprint's line. `args` are added to those that lead to the sshd.
    fn server(&self, id: &str, args: Value) -> String {
        let Sshd { port, user, .. } = &self.sshd;
        let mut all = json!({"name": id, "port": port, "user": user, "hostKey": self.sshd.host_key()});
        all.as_object_mut().unwrap().extend(args.as_object().unwrap().clone());
        format!("{id}: {{type: given.server, args: {all}, secretsFrom: {{privateKey: {{env: LOGIN_KEY}}}}}}")
    }

    /// The project `p`, with the server `web` and the playbook `site`.
    fn draw(&self, args: Value) {
        self.workspace
            .blueprint("p", &[&self.server("web", json!({})), &playbook("site", args, "servers: web.server")]);
    }

    fn play(&self, path: &str, hosts: &str, body: &str) {
        self.workspace.write(path, format!("- {{hosts: {hosts}, gather_facts: false, {body}}}\n"));
    }

    #[track_caller]
    fn run(&self, line: &str, code: i32) -> String {
        let Ran { stdout, stderr, .. } = self.workspace.run(line).exits(code);
        stdout + &stderr
    }

    /// The arguments and variables of the processes that work in its folders.
    fn processes(&self) -> Vec<String> {
        let temporary = self.workspace.path("..").canonicalize().unwrap();
        let is_ours = |process: &Path| {
            let names_it = |text: Vec<u8>| String::from_utf8_lossy(&text).contains(temporary.to_str().unwrap());
            let is_wirebay = fs::read_link(process.join("exe")).is_ok_and(|exe| exe.ends_with("wirebay"));
            !is_wirebay
                && (fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&temporary))
                    || fs::read(process.join("cmdline")).is_ok_and(names_it))
        };
        let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let read = |process: &Path, name| fs::read_to_string(process.join(name)).unwrap_or_default();
        all.filter(|it| is_ours(it)).map(|it| read(&it, "cmdline") + &read(&it, "environ")).collect()
    }

    #[track_caller]
    fn assert_no_file_holds(&self, secret: &str) {
        for (path, content) in files(&self.workspace.path("..")) {
            assert!(!String::from_utf8_lossy(&content).contains(secret), "{} holds it", path.display());
        }
    }
}

fn playbook(id: &str, args: Value, inputs: &str) -> String {
    format!("{id}: {{type: ansible.playbook, args: {args}, inputs: {{{inputs}}}}}")
}

#[test]
fn servers_get_their_groups_and_variables_as_they_are_and_a_secret_is_left_nowhere() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    workspace.write(
        "site/all.yml",
        r#"
- hosts: front:back
  gather_facts: false
  vars: {text: outranked}
  tasks:
    - name: Use {{ token }}
      shell: cat > "{{ group_names[0] }}"; until [ -e go ]; do sleep 0.05; done
      args:
        stdin: "{{ [inventory_hostname, text, digits, nested, token, lookup('file', '../far/away')] | to_json }}"
    - debug: {var: token}
    - debug: {var: vaulted}
    - copy: {content: "{{ vaulted }}, {{ ansible_become_password }}", dest: ./opened}
      run_once: true
- {hosts: nobody, gather_facts: false, tasks: []}
"#,
    );
    workspace.write("far/away", "included");
    workspace.write("site/group_vars/all.yml", include_str!("vaulted.yml"));
    let nested = json!({"list": [1, 2.5, true, null, "{{ 2*2 }}"]});
    let vars = json!({"text": "{{ 7*7 }} é\n", "digits": "0123", "nested": nested});
    let args = json!({"playbook": "site/all.yml", "include": ["far"], "vars": vars, "groups": {"front": ["web"]}});
    let db = site.server("db", json!({"name": "db{{ 3*3 }}", "groups": ["back"]}));
    let all = playbook("all", args, "servers: [web.server, db.server]");
    workspace.blueprint("p", &[&site.server("web", json!({})), &db, &all]);
    workspace.run_with_input("secret set p all secretVars", &format!("token: \"{SECRET}\"\n")).ok();
    workspace.run_with_input("secret set p all vaultPassword", "open-swordfish").ok();
    workspace.run_with_input("secret set p all becomePassword", "sudo-swordfish").ok();

    let mut update = workspace.start("update p --yes");
    wait_until("both tasks", || update.has_ended() || ["front", "back"].iter().all(|it| sshd.path(it).exists()));
    let processes = site.processes().concat();
    assert!(
        processes.contains("ansible-playbook") && processes.contains("[mux]"),
        "{}{}",
        update.stdout(),
        update.stderr()
    );
    assert!(!processes.contains("swordfish"));
    site.assert_no_file_holds("swordfish");
    site.assert_no_file_holds("PRIVATE KEY");
    fs::write(sshd.path("go"), "").unwrap();
    let updated = update.wait().ok();

    for (group, host) in [("front", "web"), ("back", "db{{ 3*3 }}")] {
        let got: Value = serde_json::from_str(&sshd.read(group)).unwrap();
        assert_eq!(got, json!([host, "{{ 7*7 }} é\n", "0123", nested, SECRET, "included"]));
    }
    assert_eq!(sshd.read("opened"), "from the vault, sudo-swordfish");
    let log = site.run("logs p all", 0);
    assert_has(&log, &["TASK [Use ", "changed: [web]", "\"***\"", "the play `nobody` matches no server"]);
    assert!(!log.contains("from the vault"), "{log}");
    assert!(!(log + &updated.stdout + &updated.stderr).contains("swordfish"));
    site.assert_no_file_holds("swordfish");
    assert_eq!(fs::read_dir(workspace.path("../tmp")).unwrap().count(), 0);
    wait_until("the control masters to go", || site.processes().is_empty());
}

#[test]
fn a_playbook_runs_again_only_for_its_files_its_machine_or_force() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    let task = |word: &str| format!("[{{raw: 'mkdir turn && echo {word} >> ran && sleep 0.2 && rmdir turn'}}]");
    site.play("one.yml", "all", &format!("tasks: {}", task("one")));
    site.play("two.yml", "all", "roles: [second]");
    workspace.write("roles/second/tasks/main.yml", task("two"));
    let draw = |server: Value, timeout: &str| {
        let args = |path| json!({"playbook": path, "check": false, "timeout": timeout});
        let one = playbook("one", args("one.yml"), "servers: web.server");
        let two = playbook("two", args("two.yml"), "servers: web.server");
        let last = "last: {type: command.run, args: {script: echo last >> trace.log}, inputs: {after: one.applied}}";
        workspace.blueprint("p", &[&site.server("web", server), &one, &two, last]);
    };
    let runs = |line: &str| {
        fs::write(sshd.path("ran"), "").unwrap();
        site.run(line, 0);
        let mut ran: Vec<_> = sshd.read("ran").lines().map(str::to_owned).collect();
        ran.sort();
        ran.join(" ")
    };

    draw(json!({}), "1m");
    assert_eq!(runs("update p --yes"), "one two");
    assert_eq!(runs("update p --yes"), "");
    draw(json!({}), "2m");
    workspace.write("host_vars/db.yml", "a: 1");
    assert_eq!(runs("update p --yes"), "");
    workspace.write("host_vars/web.yml", "a: 1");
    assert_has(&site.run("plan p", 0), &["it runs again because its files changed"]);
    workspace.remove("host_vars/web.yml");
    site.play("one.yml", "all", &format!("tasks: {}", task("uno")));
    assert_has(&site.run("plan p", 0), &["it runs again because its files changed"]);
    assert_eq!(runs("update p --yes"), "uno");
    workspace.write("roles/second/tasks/main.yml", task("dos"));
    assert_eq!(runs("update p --yes"), "dos");
    assert_eq!(runs("update p one --force --yes"), "uno");
    draw(json!({"name": "renamed"}), "2m");
    assert_has(&site.run("plan p", 0), &["it runs again because its servers' names changed"]);
    draw(json!({"machine": "second"}), "2m");
    assert_has(&site.run("plan p", 0), &["it runs again because its machines changed"]);
    assert_eq!(workspace.trace(), ["last"]);

    workspace.remove("one.yml");
    assert_has(&workspace.run("update p --yes").stderr, &["there is no file `one.yml`"]);
    assert_eq!(runs("destroy p --all --yes"), "");
}

#[test]
fn check_mode_is_the_plan_and_the_refresh() {
    let mut site = Site::new();
    let tasks = |folder: &str| {
        format!(
            "tasks: [{{name: Make it, file: {{path: {folder}, state: directory}}}}, \
             {{name: Fidget, debug: {{msg: hello}}, changed_when: \"lookup('env', 'CALM') == ''\"}}]"
        )
    };
    site.play("site.yml", "all", &tasks("made"));
    let card = playbook("site", json!({"playbook": "site.yml"}), "servers: web.server");
    site.workspace.blueprint("p", &[&site.server("web", json!({})), &card]);
    site.run("update p web --yes", 0);
    assert_has(&site.run("plan p", 0), &["would change on web: Make it; Fidget"]);
    assert!(!site.sshd.path("made").exists());

    // The server is just coming up, and does not listen yet.
    site.sshd.stop();
    site.workspace.blueprint("p", &[&site.server("web", json!({})), &card.replace("args: {", "args: {check: false, ")]);
    let mut update = site.workspace.start("update p --yes");
    wait_until("ssh to start", || site.processes().iter().any(|it| it.starts_with("ssh\0")));
    site.sshd.restart(&["host"]);
    update.wait().ok();
    site.workspace.blueprint("p", &[&site.server("web", json!({})), &card]);
    site.run("update p --yes", 0);

    // The edit is not applied, so the refresh must not go by it.
    fs::remove_dir(site.sshd.path("made")).unwrap();
    site.play("site.yml", "all", &tasks("."));
    assert_has(&site.run("refresh p --json", 0), &["changedTasks.web", "Make it"]);
    site.play("site.yml", "all", &tasks("made"));
    site.run("update p --yes", 0);
    assert!(site.sshd.path("made").exists());
    site.run("refresh p", 0);
    site.run("plan p --exit-code", 0);

    site.sshd.stop();
    assert_has(&site.run("refresh p", 1), &["web could not be reached"]);
    // With its record kept, there is nothing to run.
    site.run("update p --yes", 0);

    // A task that has once been seen at rest is drift when it changes again.
    site.sshd.restart(&["host"]);
    for calm in ["yes", ""] {
        site.workspace = site.workspace.with_env("CALM", calm);
        site.run("refresh p", 0);
    }
    assert_has(&site.run("status p --json", 0), &["changedTasks.web"]);
}

#[test]
fn a_run_that_applied_nothing_says_why() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    let lenient = "[defaults]\nhost_key_checking = false\ninventory = other\n[ssh_connection]\n\
                   ssh_args = -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null\n";
    workspace.write("ansible.cfg", lenient);
    site.play("fails.yml", "all", "tasks: [{name: Give up, fail: {msg: no room}}]");
    site.play("stray.yml", "nobody", "tasks: [{raw: touch ran}]");
    site.play("touch.yml", "all", "tasks: [{raw: touch ran}]");
    let card = |name: &str, server: &str| {
        let args = json!({"playbook": format!("{name}.yml"), "check": false});
        playbook(name, args, &format!("servers: {server}.server"))
    };
    let impostor = site.server("db", json!({"hostKey": sshd.keygen("other", &["-t", "ed25519"])}));
    let cards = [card("fails", "web"), card("stray", "web"), card("touch", "db")];
    workspace.blueprint("p", &[&site.server("web", json!({})), &impostor, &cards[0], &cards[1], &cards[2]]);
    assert_has(
        &site.run("update p --yes", 1),
        &[
            "the task `Give up` failed on web: no room",
            "no server matches the `hosts` of the play `nobody`",
            "db showed another host key than the pinned one",
        ],
    );
    assert!(!sshd.path("ran").exists());

    let without = Site { workspace: site.workspace.with_env("PATH", "/nonexistent"), ..site };
    assert_has(&without.run("update p fails --yes", 1), &["pipx install ansible-core"]);
}

#[test]
fn a_task_that_loses_its_connection_is_not_sent_again() {
    let site = Site::new();
    site.play("site.yml", "all", "tasks: [{raw: 'echo once >> ran; exit 255'}]");
    site.draw(json!({"playbook": "site.yml", "check": false}));
    assert_has(&site.run("update p --yes", 1), &["web could not be reached"]);
    assert_eq!(site.sshd.read("ran"), "once\n");
}

#[test]
fn values_arrive_exactly_and_a_loop_shows_no_secret() {
    let site = Site::new();
    let tasks = r#"tasks: [
        {copy: {content: "{{ [nothing, deep, long, secret] | to_json }}", dest: ./got}},
        {debug: {msg: "{{ item | to_yaml }} {{ item | string | quote }}"}, loop: "{{ secret.users }}"}]"#;
    site.play("site.yml", "all", tasks);
    let long: Value = serde_json::from_str(&format!("[-9007199254740993, {}]", "1234567890".repeat(500))).unwrap();
    let deep = json!({"a": null, "b": [null, {"c": null, "d": false}], "e": {}, "f": [], "g": "", "h": "no", "i": 1.0});
    site.draw(json!({"playbook": "site.yml", "check": false, "vars": {"nothing": null, "deep": deep, "long": long}}));
    let passwords = ["Zebra7'Quartz9", r"Zebra7\Quartz9", r#"Zebra7'Quartz9"x"#, r#"Zebra7\Quartz9"é"#];
    let secret = json!({"none": null, "long": long[0], "users": passwords.map(|it| json!({"password": it}))});
    site.workspace.run_with_input("secret set p site secretVars", &json!({"secret": secret}).to_string()).ok();
    let said = site.run("update p --yes", 0) + &site.run("logs p site", 0);
    assert_eq!(serde_json::from_str::<Value>(&site.sshd.read("got")).unwrap(), json!([null, deep, long, secret]));
    assert_has(&said, &["(item={'password': '***'})"]);
    assert!(!said.contains("Quartz9") && !said.contains("Zebra7"), "{said}");
}
