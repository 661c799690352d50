//! A random blueprint, the edits that people make to one, and the objects that it calls for.

use std::collections::BTreeSet;

use serde_json::json;

use super::rng::SeededRng;

const TYPES: [&str; 9] = [
    "sim.marked",
    "sim.marked",
    "sim.marked",
    "sim.unmarked",
    "sim.relay",
    "sim.group",
    "sim.box",
    "sim.box",
    "sim.box",
];
const COPIES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
struct Card {
    id: String,
    component: &'static str,
    /// What its objects are named after. It stays the same through a move.
    place: String,
    edition: usize,
    value: usize,
    copies: Vec<&'static str>,
    extra: bool,
    after: Vec<String>,
    depends_on: Vec<String>,
    moved_from: Option<String>,
}

/// A card is wired only to those before it.
#[derive(Default)]
pub(super) struct RandomBlueprint {
    cards: Vec<Card>,
    removed: Vec<Card>,
    ids: usize,
}

impl RandomBlueprint {
    pub(super) fn random(rng: &mut SeededRng) -> RandomBlueprint {
        let mut blueprint = RandomBlueprint::default();
        for _ in 0..2 + rng.below(4) {
            blueprint.add(rng);
        }
        blueprint
    }

    fn new_id(&mut self) -> String {
        self.ids += 1;
        format!("i{}", self.ids)
    }

    fn add(&mut self, rng: &mut SeededRng) {
        let id = self.new_id();
        let card = Card {
            component: TYPES[rng.below(TYPES.len())],
            place: id.clone(),
            id,
            edition: 0,
            value: 0,
            copies: COPIES.into_iter().filter(|_| rng.percent(30)).collect(),
            extra: rng.percent(30),
            after: Vec::new(),
            depends_on: Vec::new(),
            moved_from: None,
        };
        self.insert(card, rng);
    }

    fn insert(&mut self, card: Card, rng: &mut SeededRng) {
        self.cards.push(card);
        self.rewire(self.cards.len() - 1, rng);
    }

    fn rewire(&mut self, at: usize, rng: &mut SeededRng) {
        let mut some =
            |chance| self.cards[..at].iter().filter(|_| rng.percent(chance)).map(|it| it.id.clone()).collect();
        (self.cards[at].after, self.cards[at].depends_on) = (some(45), some(10));
    }

    fn remove(&mut self, at: usize) -> Card {
        let card = self.cards.remove(at);
        for other in &mut self.cards {
            other.after.retain(|id| *id != card.id);
            other.depends_on.retain(|id| *id != card.id);
        }
        card
    }

    /// Makes one edit, and says what it was.
    pub(super) fn edit(&mut self, rng: &mut SeededRng) -> String {
        let Some(at) = rng.pick(0..self.cards.len()) else {
            self.add(rng);
            return format!("add {:?}", self.cards[0]);
        };
        let before = self.yaml();
        match rng.below(14) {
            0 | 1 => self.cards[at].value += 1,
            2 | 3 => self.cards[at].edition = rng.below(3),
            4 => self.cards[at].copies = COPIES.into_iter().filter(|_| rng.percent(50)).collect(),
            5 => self.cards[at].extra ^= true,
            6 => self.rewire(at, rng),
            7 => self.add(rng),
            8 => {
                let card = self.remove(at);
                self.removed.push(card);
            }
            9 => self.removed.pop().into_iter().for_each(|card| self.insert(card, rng)),
            // A new id for the same objects, with no `movedFrom`.
            13 => {
                let card = Card { id: self.new_id(), moved_from: None, ..self.remove(at) };
                self.insert(card, rng);
            }
            // Reverses wires: the card's dependents may become its dependencies.
            10 => {
                let card = self.remove(at);
                self.insert(card, rng);
            }
            11 if self.cards[at].moved_from.is_none() => {
                let (old, new) = (self.cards[at].id.clone(), self.new_id());
                let ids = self
                    .cards
                    .iter_mut()
                    .flat_map(|it| it.after.iter_mut().chain(&mut it.depends_on).chain([&mut it.id]));
                ids.filter(|id| **id == old).for_each(|id| id.clone_from(&new));
                self.cards[at].moved_from = Some(old);
            }
            _ if rng.percent(30) => self.cards[at].component = TYPES[rng.below(TYPES.len())],
            _ => {}
        }
        let after = self.yaml();
        let only_in = |sign, one: &str, other: &str| -> String {
            one.lines().filter(|line| !other.contains(line)).map(|line| format!("\n{sign}{line}")).collect()
        };
        format!("edit{}{}", only_in('-', &before, &after), only_in('+', &after, &before))
    }

    pub(super) fn any_id(&self, rng: &mut SeededRng) -> Option<String> {
        rng.pick(self.cards.iter().chain(&self.removed)).map(|card| card.id.clone())
    }

    pub(super) fn yaml(&self) -> String {
        let line = |card: &Card| {
            let Card { id, component, place, edition, value, copies, extra, after, depends_on, moved_from } = card;
            let args = json!({"place": place, "edition": edition, "value": value, "copies": copies, "extra": extra});
            let inputs = json!({"after": after.iter().map(|id| format!("{id}.token")).collect::<Vec<_>>()});
            let instance = json!({"type": component, "args": args, "inputs": inputs, "dependsOn": depends_on, "movedFrom": moved_from});
            format!("  {id}: {instance}\n")
        };
        format!("version: 1\ninstances:\n{}", self.cards.iter().map(line).collect::<String>())
    }

    /// The names of the objects that it calls for.
    pub(super) fn names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for Card { component, place, edition, copies, extra, .. } in &self.cards {
            let (hub, main) = if *component == "sim.group" { ("-hub", 0) } else { ("", *edition) };
            if *component == "sim.box" {
                names.insert(format!("{place}-box"));
                names.extend(extra.then(|| format!("{place}-pin")));
            } else if *component != "sim.relay" {
                names.insert(format!("{place}{hub}-{main}"));
                names.extend(extra.then(|| format!("{place}{hub}-extra")));
                names.extend(copies.iter().map(|copy| match hub {
                    "" => format!("{place}-{copy}"),
                    _ => format!("{place}-part-{copy}-{edition}"),
                }));
            }
        }
        names
    }
}
