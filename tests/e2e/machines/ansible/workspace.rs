//! A playbook sees the workspace as it does under `ansible-playbook`.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::{Site, playbook};
use crate::support::{Workspace, assert_has, files};

#[test]
fn a_playbook_reads_computed_paths_and_links_and_keeps_what_it_writes() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    workspace.write("data/a.txt", "beside");
    workspace.write("../outside/b.txt", "linked");
    workspace.write(
        "ops/filter_plugins/own.py",
        "class FilterModule:\n    def filters(self):\n        return {'loud': str.upper}",
    );
    symlink("../../outside", workspace.path("ops/link")).unwrap();
    let tasks = r#"tasks: [
        {copy: {dest: ./got, content: "{{ lookup('file', [playbook_dir | dirname, 'atad' | reverse, 'a.txt'] | path_join) }}
          {{ lookup('file', 'txt.b/knil' | reverse) | loud }} {{ lookup('password', 'credentials/db') }}"}},
        {copy: {content: "{{ now() }}", dest: "{{ playbook_dir }}/stamp"}, delegate_to: localhost}]"#;
    site.play("ops/site.yml", "all", tasks);
    site.draw(json!({"playbook": "ops/site.yml"}));
    let names = || files(&workspace.path("ops")).into_keys().collect::<Vec<_>>();
    let mut expected = [names(), vec![workspace.path("ops/credentials/db"), workspace.path("ops/stamp")]].concat();
    expected.sort();
    site.run("update p --yes", 0);
    let password = fs::read_to_string(workspace.path("ops/credentials/db")).unwrap();
    let got = format!("beside LINKED {}", password.trim());
    assert_eq!((sshd.read("got"), names()), (got.clone(), expected));
    site.run("plan p --exit-code", 0);
    site.run("update p site --force --yes", 0);
    assert_eq!(sshd.read("got"), got);
}

#[test]
fn the_inventory_gives_groups_and_variables_and_the_wires_give_the_hosts() {
    let mut site = Site::new();
    let write = |path: &str, text: &str| site.workspace.write(path, text);
    write("ansible.cfg", "[defaults]\ninventory = env/hosts");
    // Were any of these ways in to count, the task would run on this machine and not on the sshd.
    let hosts = "localhost ansible_connection=local\n[front]\nweb ansible_connection=local own={{1+1}}\n\
                 other ansible_connection=local\n[site:children]\nfront\n[site:vars]\ninline=3";
    write("env/hosts", hosts);
    write("env/group_vars/site.yml", "{name_of: configured, ranked: low}");
    write("env/host_vars/web.yml", "{ansible_connection: local, ansible_user: stranger}");
    write("group_vars/site.yml", "ranked: high");
    write("named/group_vars/all.yml", "name_of: named");
    write("named/script", "#!/bin/sh\ntouch ran");
    fs::set_permissions(site.workspace.path("named/script"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    write("chosen/a.yml", "all: {vars: {inline: '{{ 2*2 }}'}}");
    write("chosen/group_vars/all.yml", "name_of: chosen");
    let words = "{{ groups.all | sort | join }} {{ name_of }} {{ inventory_dir | basename }} {{ own | default('-') }} \
                 {{ inline | default('-') }} {{ ranked | default('-') }}";
    site.play("site.yml", "all", &format!("tasks: [{{raw: \"echo {words} > got\"}}]"));
    site.draw(json!({"playbook": "site.yml", "check": false}));
    let got = |site: &Site| {
        site.run("update p --yes", 0);
        site.sshd.read("got")
    };
    assert_eq!(got(&site), "otherweb configured env 2 3 high\n");
    site.workspace.write("env/group_vars/site.yml", "name_of: edited");
    assert_eq!(got(&site), "otherweb edited env 2 3 high\n");
    site.workspace = site.workspace.with_env("ANSIBLE_INVENTORY", "named");
    assert_eq!(got(&site), "web named named - - -\n");
    site.draw(json!({"playbook": "site.yml", "check": false, "inventory": "chosen/a.yml"}));
    assert_eq!(got(&site), "web chosen chosen - 4 -\n");
    site.workspace.write("chosen/group_vars/all.yml", "name_of: again");
    assert_eq!(got(&site), "web again chosen - 4 -\n");
    assert!(!site.workspace.path("ran").exists() && !site.workspace.path("got").exists());
}

#[test]
fn a_refresh_takes_no_unapplied_edit_for_drift() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    workspace.write("data/a", "unseen");
    workspace.write("inventory/group_vars/all.yml", "word: applied");
    let content = "{{ word }} {{ lookup('file', 'a/atad' | reverse) }} {{ lookup('password', 'credentials/db') }}";
    site.play("site.yml", "all", &format!("tasks: [{{name: Write, copy: {{dest: ./got, content: \"{content}\"}}}}]"));
    site.draw(json!({"playbook": "site.yml"}));
    site.run("update p --yes", 0);
    let has_drifted = || site.run("refresh p --json", 0).contains("changedTasks.web");
    workspace.write("host_vars/web.yml", "word: added");
    assert!(!has_drifted());
    workspace.write("inventory/group_vars/all.yml", "word: edited");
    assert!(!has_drifted());
    fs::write(sshd.path("got"), "by hand").unwrap();
    assert!(has_drifted());
    site.run("update p --yes", 0);
    assert_has(&sshd.read("got"), &["added unseen"]);
}

#[test]
fn a_playbook_reads_what_an_earlier_unit_has_written_but_is_not_run_if_it_was_edited_itself() {
    let site = Site::new();
    site.play("site.yml", "all", "vars_files: [made.yml], tasks: [{raw: 'echo {{ token }} > got'}]");
    site.workspace.write("made.yml", "token: old");
    let update = |script: &str, code| {
        let edit = format!("edit: {}", json!({"type": "command.run", "args": {"script": script}}));
        let card = playbook("site", json!({"playbook": "site.yml"}), "servers: web.server, after: edit.stdout");
        site.workspace.blueprint("p", &[&site.server("web", json!({})), &edit, &card]);
        site.run("update p --yes", code)
    };
    update("echo 'token: new' > made.yml", 0);
    assert_eq!(site.sshd.read("got"), "new\n");
    assert_has(&update("echo broken > site.yml", 1), &["edited since the operation began"]);
}

#[test]
fn a_refresh_sees_a_file_that_the_playbook_made_and_a_broken_inventory_runs_nothing() {
    let site = Site::new();
    site.workspace.write("hosts.ini", "[local]\nlocalhost ansible_connection=local zone=home\n");
    let tasks = r#"tasks: [{copy: {src: key.pub, dest: ./got}}]"#;
    let first = r#"pre_tasks: [{shell: "echo {{ hostvars.localhost.zone }} > {{ playbook_dir }}/key.pub", delegate_to: localhost}]"#;
    site.play("site.yml", "all", &format!("{first}, {tasks}"));
    site.draw(json!({"playbook": "site.yml"}));
    site.run("update p --yes", 0);
    assert_eq!(site.sshd.read("got"), "home\n");
    site.run("refresh p", 0);
    site.workspace.write("hosts.ini", "[app]\nweb typo\n");
    assert_has(&site.run("update p --yes", 1), &["cannot read the inventory hosts.ini"]);
}

#[test]
fn on_a_runner_what_it_writes_lasts_and_what_it_lacks_fails_by_name() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    for other in ["data/a", "files/other", "roles/other/tasks/main.yml", "inventories/a/hosts", "inventories/b/hosts"] {
        workspace.write(other, "far");
    }
    workspace.write("near.txt", "near");
    let say = |words: &str| format!("tasks: [{{raw: \"echo {words} > got\"}}]");
    let kept = say("{{ lookup('file', 'near.txt') }} {{ lookup('password', 'credentials/db') }}");
    site.play("one.yml", "all", &kept);
    site.play("two.yml", "all", &kept);
    site.play("lacks.yml", "all", &say("{{ lookup('fileglob', 'a/atad' | reverse) }}"));
    let card = |name: &str| {
        let card = playbook(name, json!({"playbook": format!("{name}.yml")}), "servers: web.server");
        card.replace("args:", "runner: edge, args:")
    };
    workspace.blueprint("p", &[&site.server("web", json!({})), &card("one"), &card("two"), &card("lacks")]);
    let server = workspace.serve();
    let token = server.post("/tokens", json!({"name": "edge", "runner": "edge"})).json(201);
    let there = Workspace::empty()
        .with_env("WIREBAY_URL", &format!("http://{}", server.address()))
        .with_env("WIREBAY_TOKEN", token["secret"].as_str().unwrap())
        .with_env("ANSIBLE_HOME", workspace.path("../ansible").to_str().unwrap());
    let mut runner = there.start("runner");
    runner.wait_to_print("as the runner edge");

    site.run("update p one --yes", 0);
    let first = sshd.read("got");
    assert!(first.starts_with("near ") && first.len() > 20, "{first}");
    for line in ["update p one --force --yes", "update p two --yes"] {
        fs::remove_file(sshd.path("got")).unwrap();
        site.run(line, 0);
        assert_eq!(sshd.read("got"), first);
    }
    assert_has(&site.run("update p lacks --yes", 1), &["it reads `data`", "`include`"]);
}

#[test]
fn an_inventory_that_is_first_taken_at_the_upgrade_runs_nothing() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    site.play("site.yml", "all", "tasks: [{raw: echo once >> ran}]");
    let update = |more: &str| {
        let with = "playbook: site.yml, files: '${{ filesDigest(args.path) }}', servers: ['${{ inputs.server }}']";
        let interface = "args: {path: {type: string, reads: playbook}}, inputs: {server: {entity: server}}";
        let resources = format!("{{it: {{type: ansible.playbook, with: {{{with}, {more}}}}}}}");
        workspace.write(
            "library/own/module.yaml",
            format!("components: {{own.play: {{{interface}, resources: {resources}}}}}"),
        );
        let card = "site: {type: own.play, args: {path: site.yml}, inputs: {server: web.server}}";
        workspace.blueprint("p", &[&site.server("web", json!({})), card]);
        site.run("update p --yes", 0);
        sshd.read("ran").lines().count()
    };
    // The settings and files that 0.1.0 recorded.
    assert_eq!(update("check: true"), 1);
    workspace.write("inventory/group_vars/all.yml", "a: 1");
    assert_eq!(update("unguardedCheck: false"), 1);
    workspace.write("inventory/host_vars/web.yml", "a: 2");
    assert_eq!(update("unguardedCheck: false"), 2);
}
