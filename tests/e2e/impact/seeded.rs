//! Random edits to random graphs of built-in types, of which all can be told beforehand.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Value, json};

use super::{called_for, gravity, impact, marks, plan};
use crate::support::Lab;

const TYPES: [&str; 12] = [
    "lab.step",
    "lab.note",
    "lab.fan",
    "rig.named",
    "rig.copies",
    "rig.file",
    "rig.marked",
    "rig.seed",
    "random.id",
    "command.run",
    "fs.file",
    "tls.authority",
];

/// The fields of a card with this id. Its wires come from `earlier`, which holds ids and types.
fn card(random: &mut StdRng, id: &str, component: &str, earlier: &[(String, &str)]) -> Value {
    let of = |types: &[&str], output: &str| -> Vec<_> {
        earlier.iter().filter(|(_, it)| types.contains(it)).map(|(id, _)| format!("{id}.{output}")).collect()
    };
    let tokens = of(&TYPES[..6], "token");
    let after: Vec<_> = tokens.choose_multiple(random, 2).collect();
    let [one, other] = [(); 2].map(|()| random.gen_range(1..=2));
    let (name, text) = (format!("{id}-{one}"), other.to_string());
    let names = [format!("{id}-a"), name.clone()];
    let (args, inputs) = match component {
        "lab.step" => (json!({"text": name, "note": text}), json!({"after": after})),
        "lab.note" => (json!({}), json!({"after": after})),
        "lab.fan" => (json!({"names": names[..other]}), json!({"after": after})),
        "rig.named" => (json!({"name": name}), json!({"after": after})),
        "rig.copies" => (json!({"names": names[..other]}), json!({})),
        "rig.marked" => (json!({"name": name}), json!({})),
        "rig.file" => (json!({"path": id, "content": text, "edition": one}), json!({})),
        "rig.seed" | "fs.file" => (json!({"path": name, "content": text}), json!({})),
        "random.id" => (json!({"bytes": one}), json!({})),
        "command.run" => (json!({"script": format!("echo {text}")}), json!({"after": after})),
        _ => (json!({"commonName": name}), json!({"parent": of(&["tls.authority"], "authority").choose(random)})),
    };
    let mut card = json!({"type": component, "args": args, "inputs": inputs, "argsFrom": {}});
    card["inputs"].as_object_mut().unwrap().retain(|_, wire| !wire.is_null());
    if let Some(source) = of(&["random.id"], "id").choose(random).filter(|_| component == "fs.file") {
        card["args"].as_object_mut().unwrap().remove("content");
        card["argsFrom"]["content"] = json!(source);
    }
    card
}

#[test]
fn whatever_a_plan_replaces_or_deletes_was_marked_and_nothing_else_was() {
    let mut losses = 0;
    for seed in 0..4 {
        let (mut random, mut lab) = (StdRng::seed_from_u64(seed), Lab::new(""));
        let mut types = [TYPES, TYPES].concat();
        types.shuffle(&mut random);
        let cards: Vec<_> = types.into_iter().enumerate().map(|(n, it)| (format!("c{n}"), it)).collect();
        let mut draw = |lab: &mut Lab, share: f64| {
            for (at, (id, component)) in cards.iter().enumerate() {
                if random.gen_bool(share) {
                    lab.set(id, card(&mut random, id, component, &cards[..at]));
                }
            }
        };
        draw(&mut lab, 1.0);
        lab.deploy();
        let server = lab.serve();
        for round in 0..6 {
            draw(&mut lab, 0.15);
            let marked = marks(&server);
            let (impact, plan) = (impact(&server), plan(&server));
            for (key, unit) in impact.as_object().unwrap() {
                let mark = gravity(unit["consequence"].as_str().unwrap());
                let step = plan["steps"].as_array().unwrap().iter().find(|step| step["key"] == *key);
                let least = mark.min(gravity("may_be_replaced")).filter(|it| Some(*it) != gravity("runs"));
                let is_borne_out = mark == gravity("may_run") || step.is_some_and(|step| called_for(step) >= least);
                assert!(is_borne_out, "seed {seed}, round {round}: {key} among {marked:?} is {unit}, in {plan:#}");
                losses += usize::from(mark >= gravity("may_be_replaced"));
            }
            if round % 2 == 1 {
                assert_eq!(server.operate("p", json!({"type": "update"}))["status"], "succeeded", "seed {seed}");
            }
        }
    }
    assert!(losses > 20, "only {losses} units were replaced or deleted");
}
