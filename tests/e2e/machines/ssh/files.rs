//! `ssh.file`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use serde_json::json;

use super::Site;
use crate::support::{assert_has, files};

fn mode(site: &Site, path: &str) -> u32 {
    fs::metadata(site.sshd.path(path)).unwrap().permissions().mode() & 0o7777
}

#[test]
fn files_are_written_repaired_moved_and_deleted() {
    let mut site = Site::new("ssh.server");
    let odd = "-x/it's $(touch oops) *.txt";
    let bytes: Vec<u8> = (0..70_000_u32).map(|at| (at % 251) as u8).collect();
    site.write("blob.bin", &bytes);
    site.add("text", "ssh.file", json!({"path": odd, "content": "one\r\n", "owner": site.sshd.user, "sudo": true}));
    site.add("blob", "ssh.file", json!({"path": site.sshd.path("a/b/blob"), "source": "blob.bin", "mode": "750"}));
    site.instances.insert("password".into(), json!({"type": "random.password"}));
    site.add("secret", "ssh.file", json!({"path": "~/secret"}));
    site.instances["secret"]["argsFrom"] = json!({"content": "password.password"});
    site.save();
    site.operate("update").ok();
    assert_eq!(site.sshd.read(odd), "one\r\n");
    assert_eq!(fs::read(site.sshd.path("a/b/blob")).unwrap(), bytes);
    assert_eq!([odd, "a/b/blob", "secret"].map(|path| mode(&site, path)), [0o644, 0o750, 0o600]);
    site.assert_keeps(&site.sshd.read("secret"));

    fs::write(site.sshd.path(odd), "edited").unwrap();
    fs::set_permissions(site.sshd.path("secret"), Permissions::from_mode(0o644)).unwrap();
    site.operate("refresh").ok();
    let logs = site.logs();
    assert_has(&logs, &["content changed outside", "mode changed outside"]);
    assert_eq!(logs.matches("changed outside").count(), 2, "{logs}");
    site.write("blob.bin", "new");
    site.set("blob", "path", "moved");
    site.operate("update").ok();
    assert_eq!([odd, "moved"].map(|path| site.sshd.read(path)), ["one\r\n", "new"]);
    assert_eq!(mode(&site, "secret"), 0o600);
    assert_eq!(files(&site.sshd.path("")).len(), 3);

    // A sweep and a destroy delete where the server is today, not where the records say.
    site.relocate(&["moved", "secret"]);
    site.set("blob", "path", "again");
    site.operate("update blob").ok();
    assert!(!site.sshd.path("moved").exists());
    site.operate("destroy --all").ok();
    assert_eq!(files(&site.sshd.path("")).len(), 0);
}

#[test]
fn a_file_that_is_there_is_adopted_once_and_stays_ours_on_a_new_machine() {
    let mut site = Site::new("ssh.server");
    fs::write(site.sshd.path("motd"), "theirs").unwrap();
    site.add("motd", "ssh.file", json!({"path": "motd", "content": "ours"}));
    site.fails("update", &["already exists", "--adopt"]);
    assert_eq!(site.sshd.read("motd"), "theirs");
    site.operate("update --adopt").ok();
    assert_eq!(site.sshd.read("motd"), "ours");

    // A write that fails leaves the old file whole, and nothing beside it.
    site.add("motd", "ssh.file", json!({"path": "motd", "content": "newer", "owner": "no-such-user"}));
    site.fails("update", &["cannot write the file motd", "no-such-user"]);
    assert_eq!(files(&site.sshd.path("")).into_values().collect::<Vec<_>>(), [b"ours"]);

    site.add("motd", "ssh.file", json!({"path": "motd", "content": "newer"}));
    site.sshd.restart_with_new_host_key();
    site.set("web", "generation", "2");
    fs::write(site.sshd.path("motd"), "shipped").unwrap();
    site.operate("update --refresh --no-delete").ok();
    assert_eq!(site.sshd.read("motd"), "newer");

    // Another instance for the same machine is a replacement, whose old half must not take the new file along.
    site.instances.insert("other".into(), site.instances["web"].clone());
    site.instances["motd"]["inputs"]["server"] = "other.server".into();
    site.save();
    site.run_with_input("secret set p other privateKey", &site.sshd.private_key()).ok();
    site.operate("update").ok();
    assert_eq!(site.sshd.read("motd"), "newer");

    site.add("motd", "ssh.file", json!({"path": "motd"}));
    site.add("twin", "ssh.file", json!({"path": "./motd"}));
    let ran = site.operate("update");
    assert_has(&(ran.stdout + &ran.stderr), &["declared twice"]);
}

#[test]
fn the_draft_of_a_killed_write_goes_even_if_the_file_needs_no_other_change() {
    let mut site = Site::new("ssh.server");
    site.add("text", "ssh.file", json!({"path": "d/f", "content": "one"}));
    let names = |site: &Site| files(&site.sshd.path("d")).into_keys().collect::<Vec<_>>();
    // The write's shell is killed where it would rename its draft.
    let kill_write = |site: &Site| {
        site.sshd.stand_in("mv", "kill -s KILL $PPID");
        site.operate("update").exits(1);
        fs::remove_file(site.sshd.own("bin/mv")).unwrap();
        assert!(names(site).iter().any(|name| name.extension().is_some_and(|it| it == "tmp")));
    };
    kill_write(&site);
    site.operate("destroy text").ok();
    assert_eq!(names(&site).len(), 0);

    site.operate("update").ok();
    site.set("text", "content", "two");
    kill_write(&site);
    site.set("text", "content", "one");
    site.operate("update").ok();
    assert_eq!(names(&site), [site.sshd.path("d/f")]);
}

#[test]
fn files_share_a_few_logins_even_where_each_allows_one_session() {
    let mut site = Site::new("ssh.server");
    site.operate("update").ok();
    site.sshd.set("MaxSessions 1");
    (0..50).for_each(|at| site.add(&format!("f{at}"), "ssh.file", json!({"path": format!("d/{at}"), "content": "x"})));
    site.operate("update").ok();
    assert_eq!(files(&site.sshd.path("d")).len(), 50);
    // Four at a time. A busy machine may let some expire.
    let logins = site.sshd.log().matches("Accepted publickey").count();
    assert!((1..25).contains(&logins), "{logins}");
}

#[test]
fn root_needs_no_sudo_and_a_server_may_take_only_nist_key_exchanges() {
    let mut site = Site::new("ssh.server");
    site.sshd.set("KexAlgorithms ecdh-sha2-nistp384\nCiphers aes256-gcm@openssh.com");
    site.sshd.stand_in("sudo", "echo 'sudo: not found' >&2; exit 127");
    site.add("motd", "ssh.file", json!({"path": "motd", "content": "hello", "sudo": true}));
    site.add("run", "ssh.run", json!({"script": "touch ran", "sudo": true}));
    site.fails("update", &["sudo: not found"]);
    site.sshd.stand_in("id", "echo 0");
    site.operate("update").ok();
    assert_eq!([site.sshd.read("motd"), site.sshd.read("ran")], ["hello", ""]);
}
