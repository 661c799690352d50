use std::{fs, os::unix::fs::symlink};

use crate::attach::tests::{Bench, paths};

/// Asserts that `playbook` takes the files whose names are not marked with `-`, and no others.
#[track_caller]
fn takes(playbook: &str, files: &[(&str, &str)]) -> Bench {
    let bench = Bench::new();
    files.iter().for_each(|(name, text)| bench.put(name.trim_start_matches('-'), text));
    let mut wanted: Vec<_> = files.iter().map(|(name, _)| *name).filter(|name| !name.starts_with('-')).collect();
    wanted.sort_unstable();
    assert_eq!(paths(&bench.sources("playbook", playbook)), wanted);
    bench
}

#[test]
fn a_playbook_in_the_workspace_takes_its_own_and_nothing_of_its_neighbour_or_of_wirebay() {
    let web = "- hosts: db\n  vars: {words: [secrets, .env, .git, .wirebay, projects, library, roles, ., db.yml, /etc]}\n  \
               roles: [web]\n  tasks:\n  - include_vars: '{{ os }}.yml'\n  - copy: {src: .env}\n";
    takes(
        "web.yml",
        &[
            ("web.yml", web),
            ("Debian.yml", "a: 1"),
            ("roles/web/tasks/main.yml", ""),
            ("roles/web/files/any", ""),
            ("group_vars/all.yml", ""),
            ("host_vars/one/a.yml", ""),
            ("library/thing.py", ""),
            ("module_utils/a.py", ""),
            ("filter_plugins/a.py", ""),
            ("collections/ansible_collections/a/b/MANIFEST.json", ""),
            ("-filter_plugins/__pycache__/a.pyc", ""),
            ("-db.yml", "---\n- hosts: all\n  roles: [db]"),
            ("-db/dump.sql", ""),
            ("-roles/db/tasks/main.yml", ""),
            ("-files/other", ""),
            ("-secrets/p.age", ""),
            ("-.env", ""),
            ("-.git/HEAD", ""),
            ("-.wirebay/state.db", ""),
            ("-projects/p.yaml", ""),
        ],
    );
}

#[test]
fn the_inventory_is_the_configured_one_or_the_nearest_with_a_usual_name() {
    let site = ("ops/site.yml", "- {hosts: all}");
    for files in [
        &[
            ("ansible.cfg", "[defaults]\ninventory = env/a.ini, /etc/elsewhere,more ; both\n"),
            ("env/a.ini", ""),
            ("env/group_vars/all.yml", "key: \"{{ lookup('file', 'key.pub') }}\""),
            ("ops/key.pub", ""),
            ("more/cloud.yml", ""),
            ("more/host_vars/web/a.yml", ""),
            ("-more/credentials/db", ""),
            ("-env/b.ini", ""),
            ("-ops/hosts", ""),
        ][..],
        &[("hosts", ""), ("group_vars/all", ""), ("-ops/hosts.yml", "- {hosts: all}")],
        &[("inventory/group_vars/all", ""), ("-inventory/prod.ini", ""), ("-inventory/test.ini", "")],
        &[("inventory/lab.ini", ""), ("-inventory/credentials/db", "")],
        &[("inventories/prod/hosts", ""), ("-inventories/README.md", "")],
        &[("-inventories/prod/hosts", ""), ("-inventories/test/hosts", "")],
    ] {
        takes(site.0, &[files, &[site]].concat());
    }
}

#[test]
fn what_a_playbook_writes_is_not_taken() {
    let site = "- hosts: all\n  tasks:\n  - debug: {msg: \"{{ lookup('password', 'credentials/' + name) }}\"}\n  \
                - copy: {content: x, dest: '{{ playbook_dir }}/out'}\n  - lineinfile: path=log line=x";
    takes("site.yml", &[("site.yml", site), ("-credentials/db", ""), ("-out", ""), ("-log", "")]);
}

#[test]
fn roles_are_found_in_every_spelling_and_place() {
    let site = "- hosts: all\n  vars: {user: {roles: [unused]}}\n  roles: [a, {role: b}, {name: c}, ../far/d, beside, installed]\n  \
                tasks:\n  - ansible.builtin.include_role: {name: e}\n  - block: [{import_role: name=f tasks_from=x}]\n  \
                - include_role: {name: '{{ playbook_dir }}/../far/g'}";
    let bench = takes(
        "ops/site.yml",
        &[
            ("ops/site.yml", site),
            (
                "ansible.cfg",
                "\u{feff}[defaults]\r\n# roles_path = old\r\nroles_path = /etc/roles:./shared ; ours\r\nlibrary = mods\r\n",
            ),
            ("mods/a.py", ""),
            ("ops/roles/a/meta/main.yml", "dependencies: [h, {role: a}]"),
            ("ops/roles/a/molecule/default/converge.yml", "- {hosts: all, tasks: [{import_role: {name: unused}}]}"),
            ("ops/roles/b/tasks/main.yml", "- copy: {src: '{{ role_path }}/../../common.txt'}"),
            ("ops/common.txt", ""),
            ("ops/roles/c/x", ""),
            ("far/d/meta/main.yml", "dependencies: [{role: sibling}]"),
            ("far/sibling/x", ""),
            ("ops/beside/x", ""),
            ("shared/e/x", ""),
            ("shared/f/x", ""),
            ("far/g/x", ""),
            ("shared/h/x", ""),
            ("-shared/a/x", ""),
            ("-old/e/x", ""),
            ("-ops/roles/unused/x", ""),
        ],
    );
    let sources = bench.sources("playbook", "ops/site.yml");
    assert_eq!((&*sources.root, &*sources.dir), ("", "ops"));
}

#[test]
fn includes_and_the_files_that_strings_name_are_followed_to_the_end() {
    let play = "- hosts: all\n  vars_files: [[one.yml, two.yml]]\n  handlers: [{import_tasks: handlers/h.yml}]\n  tasks:\n  \
                - include_tasks: {file: t.yml}\n  - action: ansible.builtin.copy src=\"a b\" dest=/x\n  - script: run.sh --now\n  \
                - command: cat {{ playbook_dir }}/notes.txt\n  - copy: {src: site/}\n  - ansible.builtin.template: src=a.j2";
    takes(
        "all.yml",
        &[
            ("all.yml", "- ansible.builtin.import_playbook: sub/play.yml\n- import_playbook: all.yml"),
            ("sub/play.yml", play),
            ("sub/group_vars/all", "key: \"{{ lookup('ansible.builtin.file', playbook_dir + '/key.pub') }}\""),
            ("sub/key.pub", ""),
            ("sub/vars/two.yml", "conf: extra.conf"),
            ("sub/files/extra.conf", ""),
            ("sub/handlers/h.yml", "- include_tasks: next.yml"),
            ("sub/handlers/next.yml", ""),
            ("sub/tasks/t.yml", "- debug: {msg: \"{{ lookup('ini', 'a section=b file=c.ini') }}\"}"),
            ("sub/c.ini", ""),
            ("sub/files/a b", ""),
            ("sub/run.sh", ""),
            ("sub/notes.txt", ""),
            ("sub/files/site/deep/index.html", "{% include 'unused.j2' %}"),
            ("sub/templates/a.j2", "it's {%- include \"parts/b.j2\" %}"),
            ("sub/templates/parts/b.j2", "{% from 'c.j2' import m %}"),
            ("sub/templates/c.j2", ""),
            ("-sub/templates/unused.j2", ""),
            ("-sub/files/a.j2", ""),
            ("-sub/tasks/other.yml", ""),
        ],
    );
}

#[test]
fn a_templated_name_is_a_pattern_where_its_keyword_looks() {
    let site = "- hosts: all\n  tasks:\n  - template: {src: '{{ item }}'}\n  - include_tasks: 'setup-{{ os | lower }}.yml'\n  \
                - debug: {msg: \"{{ lookup('file', 'keys/' ~ user.name ~ '.pub') }} {{ x }}\"}\n  \
                - {debug: {var: item}, with_fileglob: ['*.conf']}\n  - include_role: {name: 'app_{{ kind }}'}";
    takes(
        "ops/site.yml",
        &[
            ("ops/site.yml", site),
            ("ops/templates/deep/a.j2", ""),
            ("ops/setup-debian.yml", ""),
            ("ops/tasks/setup-arch.yml", ""),
            ("ops/keys/a.pub", ""),
            ("ops/files/a.conf", ""),
            ("ops/roles/app_a/x", ""),
            ("ops/roles/other/x", ""),
            ("-ops/keys/a", ""),
            ("-ops/files/a.txt", ""),
            ("-ops/tasks/other.yml", ""),
            ("-ops/README.md", ""),
        ],
    );
}

#[test]
fn tags_twin_keys_aliases_and_mistakes_hide_nothing_before_them() {
    let site = "\u{feff}- hosts: all\r\n  vars:\r\n    a: !vault |\r\n      $ANSIBLE_VAULT;1.1\r\n    a: !unsafe '{{'\r\n    \
                list: &common [one]\r\n    b: {{ bare }}\r\n  roles: *common\r\n  roles: [two]\r\n  vars_files: [bad.yml]\r\n\r\n";
    takes(
        "site.yml",
        &[
            ("site.yml", site),
            ("roles/one/x", ""),
            ("roles/two/x", ""),
            ("bad.yml", "a: b: [\n"),
            ("-roles/three/x", ""),
        ],
    );
}

#[test]
fn a_file_that_comes_where_it_would_be_taken_shows_in_what_was_consulted() {
    let site = "- {hosts: all, roles: [a], tasks: [{template: {src: deep/a.j2}}]}";
    for new in
        ["ops/roles/a/tasks/main.yml", "ops/templates/deep/a.j2", "ops/group_vars/all.yml", "ansible.cfg", "hosts"]
    {
        let bench = takes("ops/site.yml", &[("ops/site.yml", site), ("-ops/templates/deep/b.j2", "")]);
        let consulted = bench.expand(&["a: {type: t.it, args: {playbook: ops/site.yml}}"]).consulted.unwrap();
        let is_current = || consulted.listings.iter().all(crate::Listing::is_current);
        assert!(is_current());
        bench.put(new, "");
        assert!(!is_current(), "{new}");
        assert!(paths(&bench.sources("playbook", "ops/site.yml")).contains(&new.to_owned()));
    }
}

#[test]
fn a_linked_role_is_taken_and_a_loop_of_links_ends() {
    let bench = Bench::new();
    bench.put("ops/site.yml", "- {hosts: all, roles: [a], tasks: [{template: {src: '{{ x }}.j2'}}]}");
    bench.put("ops/templates/a.j2", "");
    bench.put("elsewhere/x", "");
    fs::create_dir(bench.path("ops/roles")).unwrap();
    symlink("../../elsewhere", bench.path("ops/roles/a")).unwrap();
    symlink(".", bench.path("ops/templates/again")).unwrap();
    let taken = paths(&bench.sources("playbook", "ops/site.yml"));
    assert_eq!(taken, ["ops/roles/a/x", "ops/site.yml", "ops/templates/a.j2"]);
}
