//! Today's secrets, where a connection encodes them.

use serde_json::json;

use crate::support::Lab;

#[test]
fn an_encoded_credential_is_todays_after_its_connection_alone_was_updated_and_the_address_is_the_applied_one() {
    for host in ["h", "edited"] {
        let mut lab = Lab::new("");
        lab.set("a", json!({"type": "rig.url", "args": {"host": "h"}}));
        lab.set("b", json!({"type": "rig.by-url", "inputs": {"url": "a.header"}}));
        lab.run_with_input("secret set p a password", "first").ok();
        lab.deploy();
        lab.set("a", json!({"args": {"host": host}}));
        lab.run_with_input("secret set p a password", "second").ok();
        lab.operate("update a").ok();
        lab.operate("destroy b").ok();
        // That is `h:second`.
        assert_eq!(lab.writes(), ["delete aDpzZWNvbmQ="]);
    }
}
