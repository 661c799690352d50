//! A runner has only the files that it is sent.

use serde_json::json;

use super::Site;
use crate::{
    programs::seeing::PAGES,
    support::{Workspace, assert_has},
};

#[test]
fn a_folder_that_only_the_server_has_fails_the_unit_by_name_and_deletes_nothing() {
    let here = Workspace::empty();
    here.write("code/site/main.tf", PAGES);
    here.write("code/pages/a.html", "one");
    let module =
        |include: &str| format!("components: {{site: {{tofu: {{dir: ../../code/site, include: [{include}]}}}}}}");
    here.write("library/site/module.yaml", module("../pages"));
    let site = Site::new(here, Workspace::empty(), &["a: {type: site, runner: edge}"]);
    let update = || site.server.finished("p", &site.update("a"));
    assert_eq!(update()["status"], "succeeded");

    site.here.write("library/site/module.yaml", module(""));
    crate::support::wait_until("the edit to be seen", || site.state("a")["outdated"] != json!([]));
    assert_has(update()["units"]["a"]["error"].as_str().unwrap(), &["`code/pages`", "`include`"]);
    assert_has(&site.server.get("/projects/p/instances/a/resources").json(200).to_string(), &["a.html"]);
}
