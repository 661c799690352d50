//! Actions on a remote runner.

use rustix::process::Signal;
use serde_json::json;

use super::{Site, start_runner};
use crate::{
    actions::MODULE,
    support::{Server, Workspace, assert_has, wait_until},
};

#[test]
fn an_action_runs_on_its_units_runner_and_a_kill_of_either_side_ends_it_for_good() {
    let here = Workspace::empty();
    here.write("library/t/module.yaml", MODULE);
    let instances = ["web: {type: t.service, runner: edge}", "db: {type: t.store, runner: edge}"];
    let mut site = Site::new(here, Workspace::empty(), &instances);
    site.here.run("update p --yes").ok();
    let said = site.here.run("run p web greet code=the-secret-code").ok().stdout;
    assert!(said.contains("hello world") && !said.contains("the-secret-code"), "{said}");
    assert_eq!((site.there.read("seen"), site.here.exists("seen")), ("the-secret-code".to_owned(), false));
    site.here.run("set p db edition=2").ok();
    site.here.run("update p --yes").ok();
    assert_eq!(site.there.trace(), ["create db", "backup db 1", "delete db", "create db"]);

    site.there.remove("trace.log");
    let id = site.server.launch("p", json!({"type": "action", "instanceIds": ["web"], "action": {"name": "hold"}}));
    wait_until("the action to start", || site.there.trace() == ["held"]);
    site.runner.signal(Signal::KILL);
    site.runner.wait();
    wait_until("the script's processes to end", || site.there.processes().is_empty());
    site.runner = start_runner(&site.there);
    assert_has(site.server.finished("p", &id)["units"]["web"]["error"].as_str().unwrap(), &["the runner `edge`"]);
    assert_eq!((site.there.trace(), site.state("web")["status"].take()), (vec!["held".to_owned()], json!("created")));

    site.server.launch("p", json!({"type": "action", "instanceIds": ["web"], "action": {"name": "hold"}}));
    wait_until("the action to start again", || site.there.trace().len() == 2);
    site.server.process.signal(Signal::KILL);
    site.server.process.wait();
    let _server = Server::start(&site.here, site.server.address());
    wait_until("the runner to kill what nobody waits for", || site.there.processes().is_empty());
    assert_eq!(site.there.trace(), ["held", "held"]);
}
