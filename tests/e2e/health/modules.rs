//! How `health` is written, and what is wrong with one that does not load.

use super::{MODULE, Site, await_health, deployed};
use crate::support::{Workspace, assert_has};

#[test]
fn a_wrong_check_is_named_with_its_place_when_the_module_loads() {
    let cases = [
        ("{every: often, script: 'true'}", "`health.every`: must be seconds"),
        ("{every: 1ms, script: 'true'}", "`health.every`: must be 100ms or more"),
        ("{timeout: 0, script: 'true'}", "`health.timeout`: must be seconds"),
        ("{wait: true, script: 'true'}", "`health.wait`: must be false, or seconds"),
        ("{wait: 5s, http: {url: 'http://a', timeout: 5s}}", "`health.wait`: `http.timeout` also says"),
        ("{every: 5s}", "`health`: a check needs"),
        ("{scrpt: 'true'}", "unknown key `scrpt`; did you mean `script`?"),
        ("{http: {url: 'http://a'}, script: 'true'}", "`health.script`: a check has one method"),
        ("{http: {url: 'http://a'}, env: {A: b}}", "`health.env`: it goes only with `script`"),
        ("{http: 'http://a'}", "`health.http`: must be a map"),
        ("{http: {status: 204}}", "`health.http`: `url` is missing"),
        ("{http: {url: '${{ args.url }}'}}", "`health.http.url`: there is no `args.url`"),
        ("{http: {url: '${{ resources.id.url }}'}}", "`health.http.url`: `random.id` has no result `url`"),
        ("{postgres: {host: a, user: b}}", "`health.postgres`: `database` is missing"),
        ("{script: 'echo ${{ self.key }}'}", "`health.script`: a script cannot hold an expression"),
        ("{resources: [idd]}", "there is no `idd` under `resources`"),
    ];
    let component = |(at, (health, _)): (usize, &(&str, &str))| {
        format!("  my.c{at}: {{resources: {{id: {{type: random.id}}}}, health: {health}}}\n")
    };
    let components: String = cases.iter().enumerate().map(component).collect();
    let composite = "  my.group: {instances: {}, health: {script: 'true'}}\n";
    let lab = Workspace::empty();
    lab.write("library/my/module.yaml", format!("components:\n{components}{composite}"));
    let problems = lab.run("validate --json").exits(2).json();
    let messages = cases.iter().map(|(_, message)| *message).chain(["a composite is as healthy as its children"]);
    assert_eq!(problems.as_array().unwrap().len(), cases.len() + 1, "{problems:#}");
    for (at, (problem, message)) in problems.as_array().unwrap().iter().zip(messages).enumerate() {
        assert_has(problem["message"].as_str().unwrap(), &[message]);
        assert_eq!(problem["place"]["file"], "library/my/module.yaml");
        assert_eq!(problem["place"]["line"], at + 2, "{problem}");
    }
}

#[test]
fn an_edited_check_counts_at_once_and_makes_no_unit_outdated() {
    let lab = deployed(&["a: {type: my.app}"]);
    lab.write("library/my/wanted.txt", "bad");
    let reads_a_file = MODULE.replace(r#"VERSION: "${{ args.version }}""#, r#"VERSION: "${{ file('wanted.txt') }}""#);
    lab.write("library/my/module.yaml", reads_a_file);
    lab.run("plan p --exit-code").ok();
    assert_has(&lab.run("health p").exits(1).stdout, &["version bad is down"]);
}

#[test]
fn a_broken_module_leaves_its_units_unknown_and_is_reported() {
    let site = Site::start();
    let lab = site.deployed();
    let server = lab.serve();
    site.await_checks(2);
    lab.write("library/my/module.yaml", MODULE.replace("contains:", "contanis:"));
    assert_has(await_health(&server, "web", "unknown")["message"].as_str().unwrap(), &["contanis"]);
    assert_has(&lab.run("health p").exits(2).stderr, &["web cannot be checked", "contanis"]);
    assert_eq!(site.await_notice(0)["event"], "refused");
    lab.write("library/my/module.yaml", MODULE);
    await_health(&server, "web", "healthy");
}
