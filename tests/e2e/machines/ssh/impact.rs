//! What an edit would do to what is on a server.

use serde_json::json;

use super::Site;
use crate::impact::marks;

#[test]
fn a_file_is_replaced_on_another_server_and_only_written_again_on_a_new_machine() {
    let mut site = Site::new("ssh.server");
    site.add("file", "ssh.file", json!({"path": site.sshd.path("a"), "content": "a"}));
    site.instances.insert("other".into(), site.instances["web"].clone());
    site.save();
    site.run_with_input("secret set p other privateKey", &site.sshd.private_key()).ok();
    site.operate("update").ok();
    let server = site.serve();

    site.set("web", "generation", "2");
    assert_eq!(marks(&server), ["file may_run", "web runs"]);
    site.instances["file"]["inputs"]["server"] = "other.server".into();
    site.set("web", "generation", "");
    assert_eq!(marks(&server), ["file replaced"]);
}
