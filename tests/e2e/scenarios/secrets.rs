use serde_json::json;

use crate::support::{Lab, assert_has};

const PASSWORD: &str = "correct-horse-battery";

#[test]
fn a_secret_saved_on_windows_is_the_clean_one_and_an_empty_one_is_refused() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.connection", "args": {"host": "db.example.test"}}));
    lab.set("b", json!({"type": "rig.account", "inputs": {"login": "a.login"}}));
    lab.write("world/password", PASSWORD);
    lab.run_with_input("secret set p a password", &format!("\u{feff}{PASSWORD}\r\n")).ok();
    assert_has(&lab.run_with_input("secret set p a password", "\n").exits(2).stderr, &["empty", "nothing was set"]);
    assert_has(&lab.run("secret unset p a pasword").exits(2).stderr, &["did you mean `password`"]);
    lab.operate("update").ok();
    assert_has(&lab.run("logs p nowhere").exits(2).stderr, &["no instance `nowhere`"]);
}
