//! A plan and a refresh change nothing, whatever the playbook says.

use std::fs;

use serde_json::json;

use super::{Site, playbook};
use crate::support::{assert_has, files};

#[test]
fn a_plan_skips_check_mode_where_anything_would_really_run() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    let far = "../ansible/collections/ansible_collections/far/away";
    workspace.write(&format!("{far}/roles/r/tasks/main.yml"), "- {name: Far, raw: touch ran, check_mode: false}");
    workspace.write("roles/plain/tasks/main.yml", "- {name: Near, raw: touch ran}");
    workspace.write("roles/script/library/blind", "#!/bin/sh\n# WANT_JSON\ntouch ran; echo {}");
    workspace.write("roles/script/tasks/main.yml", "- {name: Blind, blind: {}}");
    let filter =
        "class FilterModule:\n    def filters(self):\n        return {'note': lambda it: open(it, 'w').write('x')}";
    workspace.write("filter_plugins/notes.py", filter);
    let post = "import http.client\nfrom ansible.plugins.lookup import LookupBase\nclass LookupModule(LookupBase):\n    \
                def run(self, terms, **_):\n        http.client.HTTPConnection('127.0.0.1', terms[0]).request('POST', '/')";
    workspace.write("lookup_plugins/post.py", post);
    let cases = [
        (
            "tasks: [{debug: {msg: \"{{ lookup('post', ansible_port) }}\"}}]",
            "the lookup plugin `post` would send a request",
        ),
        ("tasks: [{name: Task, command: touch ran, check_mode: no, ignore_errors: true}]", "the task `Task` has"),
        ("tasks: [{name: Loop, raw: touch ran, check_mode: '{{ item }}', loop: [true, false]}]", "the task `Loop` has"),
        (
            "tasks: [{block: [{fail: {}}], rescue: [{name: Block, raw: touch ran}], check_mode: false}]",
            "the task `fail` has",
        ),
        ("check_mode: false, tasks: [{name: Play, raw: touch ran}]", "the task `Play` has"),
        ("roles: [{role: plain, check_mode: false}]", "the task `plain : Near` has"),
        ("tasks: [{include_role: {name: \"{{ 'far.away.r' }}\"}}]", "the task `far.away.r : Far` has"),
        ("roles: [script]", "the module of the task `script : Blind`"),
        (
            "tasks: [{debug: {msg: \"{{ lookup('password', 'new/db') }}\"}}]",
            "the lookup plugin `password` would write new",
        ),
        (
            "tasks: [{name: \"{{ lookup('pipe', 'touch ran') }}\", debug: {}}]",
            "the lookup plugin `pipe` would run a command",
        ),
        ("tasks: [{debug: {msg: \"{{ 'noted' | note }}\"}}]", "the filter plugin `notes` would write noted"),
    ];
    let mut cards = vec![site.server("web", json!({}))];
    for (index, (body, _)) in cases.iter().enumerate() {
        site.play(&format!("{index}.yml"), "all", body);
        cards.push(playbook(
            &format!("case{index}"),
            json!({"playbook": format!("{index}.yml")}),
            "servers: web.server",
        ));
    }
    workspace.blueprint("p", &cards.iter().map(String::as_str).collect::<Vec<_>>());
    site.run("update p web --yes", 0);
    let own = || files(&workspace.path("")).into_iter().filter(|(path, _)| !path.iter().any(|it| it == ".wirebay"));
    let before: Vec<_> = own().collect();
    let plan = site.run("plan p", 0);
    cases.iter().for_each(|(_, cause)| assert_has(&plan, &[&format!("check mode is skipped, since {cause}")]));
    assert!(!sshd.path("ran").exists() && !workspace.path("new").exists() && own().eq(before));
}

#[test]
fn a_refresh_runs_such_a_task_only_with_check_true() {
    let site = Site::new();
    site.play("site.yml", "all", "tasks: [{raw: echo once >> ran, check_mode: false}]");
    site.draw(json!({"playbook": "site.yml"}));
    site.run("update p --yes", 0);
    for line in ["refresh p", "plan p --refresh"] {
        assert_has(&site.run(line, 0), &["of site is not checked for drift: check mode is skipped"]);
    }
    site.draw(json!({"playbook": "site.yml", "check": true}));
    site.run("update p --yes", 0);
    assert_eq!(site.sshd.read("ran"), "once\n");
    site.run("refresh p", 0);
    assert_eq!(site.sshd.read("ran"), "once\nonce\n");
}

#[test]
fn what_only_reads_is_still_checked() {
    let site = Site::new();
    let Site { sshd, workspace } = &site;
    workspace.write("ansible.cfg", "[defaults]\nfact_caching = jsonfile\nfact_caching_connection = facts");
    workspace.write("credentials/db", "kept\n");
    workspace.write(
        "templates/a.j2",
        "{{ lookup('password', 'credentials/db') }} {{ lookup('password', '/dev/null seed=a') }}",
    );
    workspace.write("files/parts/a", "a");
    let callback = "from ansible.plugins.callback import CallbackBase\nclass CallbackModule(CallbackBase):\n    \
                    def v2_playbook_on_stats(self, stats):\n        open('here', 'w')";
    workspace.write("callback_plugins/audit.py", callback);
    let tasks = "tasks: [{raw: touch ran, check_mode: false, when: false}, {setup: {gather_subset: min}}, \
                 {name: Render, template: {src: a.j2, dest: ./a}}, {name: Text, copy: {content: x, dest: ./b}}, \
                 {name: Join, assemble: {src: parts, dest: ./c, remote_src: false}}, \
                 {name: Here, copy: {content: x, dest: here}, delegate_to: localhost}]";
    site.play("site.yml", "all", &tasks.replace("dest: here", "dest: ./here"));
    site.draw(json!({"playbook": "site.yml"}));
    site.run("update p web --yes", 0);
    assert_has(&site.run("plan p", 0), &["would change on web: Render; Text; Join; Here"]);
    assert!(!sshd.path("a").exists() && !workspace.path("facts").exists() && !workspace.path("here").exists());
    assert_eq!(fs::read_dir(workspace.path("credentials")).unwrap().count(), 1);
}
