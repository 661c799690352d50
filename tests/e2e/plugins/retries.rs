//! A registry that fails for a moment, or has something to say.

use super::registry::{pinned, small};
use crate::support::assert_has;

#[test]
fn each_request_is_tried_again_after_a_failure_that_may_pass() {
    let registry = small(&["1.0.0", "1.1.0"]);
    registry.stock.lock().faults = vec![
        ("terraform.json", Some("503 Away")),
        ("terraform.json", Some("503 Away")),
        ("/versions", Some("502 Bad Gateway")),
        ("/sums", Some("429 Slow Down\r\nretry-after: 1")),
        ("/sums.sig", None),
        ("/package.zip", Some("500 Broken")),
        ("/package.zip", Some("200 Cut Off\r\ncontent-length: 100")),
    ];
    assert_has(&pinned(&registry, "1.0.0").run("plugin upgrade").ok().stdout, &["1.1.0 is pinned"]);
    assert_eq!(registry.downloads(), 3);
    assert_eq!(registry.stock.lock().faults, []);
}

#[test]
fn a_failure_that_lasts_ends_the_tries_and_a_refusal_is_not_tried_again() {
    for (status, tries) in [("502 Bad Gateway", 4), ("403 Forbidden", 1)] {
        let registry = small(&["1.0.0"]);
        registry.stock.lock().faults = vec![("/package.zip", Some(status)); 10];
        assert_has(&pinned(&registry, "1.0.0").run("plugin install").exits(2).stderr, &[status]);
        assert_eq!(registry.downloads(), tries);
    }
}

#[test]
fn a_registrys_warnings_are_shown_once_with_a_server_or_without() {
    let registry = small(&["1.0.0"]);
    registry.stock.lock().warnings = vec!["It is archived.", "Use\u{7}acme/dice."];
    for (line, is_served) in [("plugin install", false), ("plugin upgrade", false), ("plugin upgrade", true)] {
        let workspace = pinned(&registry, "1.0.0");
        let _server = is_served.then(|| workspace.serve());
        let said = workspace.run(line).ok().stderr;
        assert_eq!(said.matches("its registry says: It is archived. Use acme/dice.").count(), 1, "{said}");
    }
}
