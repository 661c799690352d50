//! A mistake is named when the file loads or the command is typed.

use serde_json::json;

use super::{declared, deployed};
use crate::support::{Workspace, assert_has};

#[test]
fn a_wrong_action_is_named_with_its_place_when_the_module_loads() {
    let cases = [
        ("{scrpt: x}", "unknown key `scrpt`; did you mean `script`?"),
        ("{title: Nothing}", "an action needs `script`, `call` or `terminal: true`"),
        ("{script: 'rm ${{ args.path }}'}", "a script cannot hold an expression"),
        ("{script: x, env: {A: '${{ params.lable }}'}, args: {label: {}}}", "there is no `params.lable`; did you"),
        ("{script: x, env: {A: '${{ resources.id.hx }}'}}", "`random.id` has no result `hx`"),
        ("{script: x, timeout: soon}", "`actions.a.timeout`: must be seconds, or a time"),
        ("{script: x, before: [update]}", "must be `destroy` or `replace`, not `update`"),
        ("{script: x, before: destroy, args: {why: {}}}", "cannot run before a delete: its arg `why` has no default"),
        ("{script: x, args: {n: {type: integer, default: many}}}", "`actions.a.args.n.default`"),
        ("{script: x, args: {pin: {secret: true, default: '1234'}}}", "a secret arg has no default"),
        ("{call: {resource: di, verb: start}}", "there is no `di` under `resources`"),
        ("{call: {resource: id, verb: start}}", "`random.id` has no verbs"),
        ("{call: {resource: vm, verb: rebot}}", "`proxmox.vm` has no verb `rebot`; did you mean `reboot`?"),
        ("{call: {resource: vm, verb: start}, script: x}", "`call` runs no script"),
    ];
    let body = "args: {path: {}}, resources: {id: {type: random.id}, vm: {type: proxmox.vm, with: {cluster: c}}}";
    let lines =
        cases.iter().enumerate().map(|(at, (action, _))| format!("  t.c{at}: {{{body}, actions: {{a: {action}}}}}\n"));
    let others = "  t.group: {instances: {}, actions: {a: {script: x}}}\n  t.fact: {show: {A: '${{ params.a }}'}}\n";
    let workspace = Workspace::empty();
    workspace.write("library/t/module.yaml", format!("version: 1\ncomponents:\n{}{others}", String::from_iter(lines)));
    let ran = workspace.run("validate").exits(2);
    let said = ran.stdout + &ran.stderr;
    let causes =
        cases.iter().map(|(_, cause)| *cause).chain(["a composite has no actions", "exists only in an action"]);
    for (cause, line) in causes.zip(3..) {
        let place = format!("library/t/module.yaml:{line}:");
        assert!(said.lines().any(|it| it.contains(&place) && it.contains(cause)), "no {cause:?} at {place}\n{said}");
    }
}

#[test]
fn a_wrong_schedule_is_named_with_its_place_when_the_blueprint_loads() {
    let cases = [
        ("tick: '61 * * * *'", "`schedule.tick`: `61 * * * *` is not a cron line"),
        ("tick: '0 0 3 * * * 2020'", "is not a cron line"),
        ("tick: nightly", "`nightly` is not a cron line"),
        ("tick: '0 0 30 2 *'", "no day has the time"),
        ("tock: '0 3 * * *'", "`t.service` has no action `tock`; did you mean `tick`?"),
        ("ask: '0 3 * * *'", "cannot run on a schedule: its arg `why` has no default"),
        ("shell: '0 3 * * *'", "cannot run on a schedule: it opens a terminal"),
    ];
    let lines =
        cases.iter().enumerate().map(|(at, (entry, _))| format!("i{at}: {{type: t.service, schedule: {{{entry}}}}}"));
    let lines: Vec<_> = lines.collect();
    let ran = declared(&Vec::from_iter(lines.iter().map(String::as_str))).run("validate p").exits(2);
    let said = ran.stdout + &ran.stderr;
    for ((_, cause), line) in cases.iter().zip(3..) {
        let place = format!("projects/p.yaml:{line}:");
        assert!(said.lines().any(|it| it.contains(&place) && it.contains(cause)), "no {cause:?} at {place}\n{said}");
    }
}

#[test]
fn a_wrong_command_or_request_is_refused_and_leaves_nothing_in_history() {
    let workspace = deployed(&["web: {type: t.service}", "group: {type: t.group}"]);
    workspace.blueprint("p", &["web: {type: t.service}", "group: {type: t.group}", "new: {type: t.service}"]);
    let server = workspace.serve();
    for (line, cause) in [
        ("wbe greet", "did you mean `web`?"),
        ("web gret", "has no action `gret`; did you mean `greet`?"),
        ("web greet nam=x", "`greet` has no arg `nam`; did you mean `name`?"),
        ("web greet times=0", "the arg `times` of `greet`"),
        ("web greet times", "write NAME=VALUE"),
        ("web greet name=a name=b", "given twice"),
        ("web ask", "`ask` needs the arg `why`"),
        ("new greet", "new is not deployed"),
        ("group greet", "`greet` is one of group.inner"),
    ] {
        assert_has(&workspace.run(&format!("run p {line}")).exits(2).stderr, &[cause]);
    }
    let tick = json!({"name": "tick"});
    for request in [
        json!({"type": "action", "instanceIds": ["web"]}),
        json!({"type": "action", "action": tick}),
        json!({"type": "action", "instanceIds": ["web", "new"], "action": tick}),
        json!({"type": "update", "instanceIds": ["web"], "action": tick}),
        json!({"type": "action", "instanceIds": ["web"], "action": tick, "options": {"prune": true}}),
    ] {
        server.post("/projects/p/operations", request).problem(422, "invalid");
    }
    let shell = json!({"type": "action", "instanceIds": ["web"], "action": {"name": "shell"}});
    assert_has(&server.post("/projects/p/operations", shell).text, &["opens a terminal"]);
    assert_eq!(server.get("/projects/p/operations").json(200)["operations"].as_array().unwrap().len(), 1);
    workspace.run("run p group.inner tick").ok();
}
