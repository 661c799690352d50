//! Seeded runs of random edits.

use std::collections::{BTreeMap, BTreeSet};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Value, json};

use super::{FILE, Project, wire};

struct Dice(StdRng);

impl Dice {
    fn below(&mut self, sides: usize) -> usize {
        self.0.gen_range(0..sides)
    }

    fn pick(&mut self, options: &[&str]) -> String {
        (*options.choose(&mut self.0).unwrap()).to_owned()
    }

    fn id_of(&mut self, instances: &Value) -> Option<String> {
        Vec::from_iter(instances.as_object().unwrap().keys()).choose(&mut self.0).map(|id| (*id).clone())
    }
}

/// No id is a part of another, or of anything else in the file.
fn commented_blueprint(dice: &mut Dice) -> String {
    let mut text =
        dice.pick(&["", "--- # é\n", "version: 1\n", "# Head\nnotes: {n: {text: Read me}} # aside\n"]) + "instances:\n";
    let (mut values, mut cards) = (Vec::<String>::new(), Vec::<String>::new());
    for at in 0..2 + dice.below(5) {
        let mut value = |dice: &mut Dice| {
            let plain =
                dice.pick(&["one", "'1.10'", "1.10", "0644", "~", "[1, {k: 2}]", "\"a: b\"", "9007199254740993", "no"]);
            match (dice.below(4), values.choose(&mut dice.0)) {
                (0, Some(anchor)) => format!("*{anchor} "),
                (1, _) => {
                    values.push(format!("v{}", values.len()));
                    format!("&v{} {plain}", values.len() - 1)
                }
                _ => plain,
            }
        };
        let mut fields = vec![match cards.choose(&mut dice.0).cloned().filter(|_| dice.below(3) == 0) {
            Some(anchor) => format!("<<: *{anchor} "),
            None => "type: t.part".to_owned(),
        }];
        let is_flow = dice.below(3) == 0;
        let args = [format!("k0: {}", value(dice)), format!("k1: {}", value(dice))];
        match dice.below(3) {
            0 => {}
            _ if is_flow => fields.push(format!("args: {{{}}}", args.join(", "))),
            _ => fields.push(format!("args:\n      {}  # why\n      # between\n      {}", args[0], args[1])),
        }
        if !fields.iter().any(|it| it.starts_with("args")) {
            values.retain(|anchor| text.contains(&format!("&{anchor} ")));
        }
        if at > 0 {
            let wires = [
                "inputs: {after: [ID.word]}",
                "inputs: {one: {output: word, instanceId: ID}, after: 'ID.word'}",
                "dependsOn: ID",
                "secretsFrom: {token: ID.token}",
            ];
            fields.push(dice.pick(&wires).replace("ID", &format!("id{}x", dice.below(at))));
        }
        let (above, beside) = (dice.pick(&["", "\n", "  # About it.\n"]), dice.pick(&["", "  # beside"]));
        text += &match is_flow {
            true => format!("{above}  id{at}x: &c{at} {{{}}}{beside}\n", fields.join(", ")),
            false => format!("{above}  id{at}x: &c{at}{beside}\n    {}\n", fields.join("\n    ")),
        };
        cards.push(format!("c{at}"));
    }
    text.truncate(text.len() - dice.below(2));
    dice.pick(&["", "", "\u{feff}"]) + &text.replace('\n', &dice.pick(&["\n", "\n", "\r\n"]))
}

/// `None` if it is refused, as a wire that closes a cycle is.
fn random_edit(project: &Project, dice: &mut Dice, serial: usize) -> Option<Value> {
    let instances = project.instances();
    let Some(id) = dice.id_of(&instances) else { return Some(project.add(&format!("new{serial}x"))) };
    let (before, mut after) = (instances[&id].clone(), instances[&id].clone());
    match dice.below(8) {
        0 => return Some(project.remove(&id)),
        1 => return Some(project.add(&format!("new{serial}x"))),
        2 => {
            let (text, to) = (project.text(), format!("to{serial}x"));
            let renamed = project.rename(&id, &to);
            assert_eq!(project.text(), text.replace(&id, &to));
            return Some(renamed);
        }
        3 => {
            let notes = project.server.get("/projects/p/annotations").json(200)["notes"].take();
            let after = (dice.below(3) > 0).then(|| json!({"text": format!("line\n{serial}")}));
            return Some(
                project.send(json!({"change": {"notes": {"n": {"before": notes["n"], "after": after}}}})).json(200),
            );
        }
        4 => {
            after["args"][dice.pick(&["k0", "k1"])] =
                json!([json!("two\nlines"), json!(serial), json!({"k": [true]})][dice.below(3)])
        }
        5 => after["position"] = json!({"x": serial, "y": 0.5}),
        6 => (after["inputs"], after["args"]) = (json!({}), json!({})),
        _ => after["inputs"]["after"] = json!([wire(&dice.id_of(&instances)?)]),
    }
    let reply = project.change(&id, before, after);
    (reply.status != 422).then(|| reply.json(200))
}

#[test]
fn random_edits_of_a_commented_blueprint_are_undone_and_redone_to_the_byte() {
    let (project, mut made) = (Project::new(""), 0);
    for seed in 0..24 {
        let dice = &mut Dice(StdRng::seed_from_u64(seed));
        project.workspace.write(FILE, commented_blueprint(dice));
        let mut history = Vec::new();
        for serial in 0..10 {
            let before = project.text();
            let result = random_edit(&project, dice, serial).filter(|it| it["undo"].is_string());
            assert_eq!(result.is_some(), before != project.text(), "seed {seed}:\n{before}");
            history.extend(result.map(|result| (before, result)));
        }
        made += history.len();
        for _undo_then_redo in 0..2 {
            let travel = |(text, result): (String, Value)| {
                let back = (project.text(), project.undo(&result));
                assert_eq!(project.text(), text, "seed {seed}, from:\n{}", back.0);
                back
            };
            history = history.into_iter().rev().map(travel).collect();
        }
    }
    assert!(made > 150, "{made}");
}

/// By name, which stays through a change of id: a card's args, and the names of the cards that it is wired to.
type Facts = BTreeMap<String, (Value, BTreeSet<String>)>;

fn facts(instances: &Value) -> Facts {
    let name = |id: &Value| instances[id.as_str().unwrap()]["name"].as_str().unwrap().to_owned();
    let sources = |it: &Value| wires_of(it).iter().map(|wire| name(&wire["instanceId"])).collect();
    instances.as_object().unwrap().values().map(|it| (name(&it["id"]), (it["args"].clone(), sources(it)))).collect()
}

fn wires_of(instance: &Value) -> Vec<Value> {
    instance["inputs"]["after"].as_array().cloned().unwrap_or_default()
}

#[test]
fn of_two_clients_and_a_text_editor_none_loses_an_edit_without_a_clash() {
    let (project, mut outcomes) = (Project::new(""), BTreeMap::<_, usize>::new());
    for seed in 0..25 {
        let dice = &mut Dice(StdRng::seed_from_u64(seed));
        let cards = (0..4)
            .map(|at| format!("  s{seed}c{at}:\n    type: t.part\n    name: card{at}\n    args: {{k0: v{at}x}}\n"));
        project.workspace.write(FILE, format!("instances:\n{}", String::from_iter(cards)));
        let (mut expected, mut views) = (facts(&project.instances()), [0, 1].map(|_| project.instances()));
        for turn in 10..50 {
            let (text, value, who) = (project.text(), format!("v{turn}x"), dice.below(3));
            let Some(view) = views.get_mut(who) else {
                let Some((args, _)) = expected.values_mut().nth(dice.below(4)).filter(|it| it.0["k0"].is_string())
                else {
                    continue;
                };
                project
                    .workspace
                    .write(FILE, format!("# {value}\n{}", text.replace(args["k0"].as_str().unwrap(), &value)));
                args["k0"] = value.into();
                continue;
            };
            // Most edits are made from an old view.
            if dice.below(3) == 0 {
                *view = project.instances();
            }
            let Some(id) = dice.id_of(view) else { continue };
            let (seen, mut after, mut wanted) = (facts(view), view[&id].clone(), expected.clone());
            let name = after["name"].as_str().unwrap().to_owned();
            // Whether the edit would overwrite or remove something that its sender has not seen.
            let (kind, mut is_blind) = (dice.below(8), !expected.contains_key(&name));
            let reply = match kind {
                0 => {
                    let id = (2..).map(|at| format!("s{seed}new-{at}")).find(|id| view.get(id).is_none()).unwrap();
                    wanted.insert(value.clone(), (json!({}), BTreeSet::new()));
                    is_blind = false;
                    project.change(&id, Value::Null, json!({"type": "t.part", "name": value}))
                }
                1 => project.send(json!({"rename": {"from": id, "to": format!("s{seed}{value}")}})),
                2 => {
                    let is_wired = wanted.values().any(|(_, sources)| sources.contains(&name));
                    is_blind = wanted.remove(&name).is_some_and(|now| now != seen[&name] || is_wired);
                    project.change(&id, after, Value::Null)
                }
                3 | 4 => {
                    let source = dice.id_of(view).unwrap();
                    let source_name = view[&source]["name"].as_str().unwrap().to_owned();
                    if seen[&name].1.contains(&source_name) {
                        continue;
                    }
                    wanted.get_mut(&name).map(|(_, sources)| sources.insert(source_name));
                    after["inputs"]["after"] = wires_of(&after).into_iter().chain([wire(&source)]).collect();
                    project.change(&id, view[&id].clone(), after)
                }
                _ => {
                    let arg = dice.pick(&["k0", "k1"]);
                    is_blind = wanted.get(&name).is_none_or(|(args, _)| args[&arg] != seen[&name].0[&arg]);
                    wanted.get_mut(&name).into_iter().for_each(|(args, _)| args[&arg] = value.as_str().into());
                    after["args"][&arg] = value.into();
                    project.change(&id, view[&id].clone(), after)
                }
            };
            let place = format!("seed {seed}, turn {turn}, kind {kind} on {id}, {}:\n{text}", reply.status);
            match reply.status {
                200 => {
                    assert!(!is_blind, "{place}");
                    expected = wanted;
                }
                // A rename is refused after another, and a wire if it closes a cycle or its source is gone.
                412 => assert!(is_blind || kind == 1, "{place}"),
                status => assert!(status == 422 && matches!(kind, 3 | 4), "{place}"),
            }
            *outcomes.entry(reply.status).or_default() += 1;
            assert_eq!(facts(&project.instances()), expected, "{place}");
            assert!(project.text().starts_with(text.split("instances:").next().unwrap()), "{place}");
        }
    }
    assert!(outcomes[&200] > 300 && outcomes[&412] > 30, "{outcomes:?}");
}
