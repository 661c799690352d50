//! A seed's history: a first configuration, then edits, faults and changes by hand, in three or four applies.

use rand::{Rng, seq::SliceRandom};

use super::{
    config::Config,
    edits::{Edit, Editor},
};
use crate::support::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scope {
    /// Additions alone, which any engine gets right. They show that the harness asks nothing impossible.
    Additions,
    Everything,
}

/// An edit that is listed twice is made twice as often.
const EDITS: [Edit; 18] = [
    Edit::Add,
    Edit::ChangeInPlace,
    Edit::Replace,
    Edit::Replace,
    Edit::Replace,
    Edit::ReplaceCreateFirst,
    Edit::RenameObject,
    Edit::RenameObject,
    Edit::TradeNames,
    Edit::PassName,
    Edit::Reparent,
    Edit::Relink,
    Edit::Remove,
    Edit::RemoveWithChildren,
    Edit::RenameResource,
    Edit::RenameUnit,
    Edit::MoveToOtherUnit,
    Edit::RotateWriteOnly,
];

#[derive(Clone, Debug, Default)]
pub(super) struct Step {
    /// What has changed since the step before, in words.
    pub edits: Vec<String>,
    pub config: Config,
    pub destroys: bool,
    /// The name of the object whose create fails after its id, in this step only.
    pub failing: Option<String>,
    pub tampering: Option<Tampering>,
    /// Whether Wirebay gets `--refresh`. Tofu always refreshes.
    pub refreshes: bool,
    /// Whether Wirebay runs `plan`, and then launches with `--plan-id`.
    pub plans_first: bool,
}

/// Done by hand to the object of that name, before the apply.
#[derive(Clone, Debug)]
pub(super) enum Tampering {
    Delete(String),
    ChangeValue(String),
}

pub(super) fn generate(seed: u64, scope: Scope) -> Vec<Step> {
    let mut editor = Editor::new(seed);
    for _ in 0..editor.random.gen_range(3..=7) {
        editor.edit(Edit::Add);
    }
    let mut first = Step { edits: vec!["the first apply".to_owned()], ..Step::default() };
    if scope == Scope::Everything && editor.random.gen_bool(0.08) {
        first.failing = editor.pick(|_, _| true).map(|serial| editor.config.resources[&serial].name.clone());
    }

    let mut steps = vec![complete(first, &mut editor, scope)];
    while steps.len() < 4 {
        let (is_last, has_failed) = (steps.len() == 3, steps[steps.len() - 1].failing.is_some());
        let step = if is_last && editor.random.gen_bool(if has_failed { 0.25 } else { 0.6 }) {
            Step { edits: vec!["destroy".to_owned()], destroys: true, ..Step::default() }
        } else if has_failed {
            Step { edits: vec!["retry".to_owned()], ..Step::default() }
        } else if is_last {
            break;
        } else {
            edited(&mut editor, scope)
        };
        steps.push(complete(step, &mut editor, scope));
    }
    steps
}

fn complete(step: Step, editor: &mut Editor, scope: Scope) -> Step {
    if scope == Scope::Additions {
        editor.config.resources.values_mut().for_each(|resource| resource.create_first = false);
    }
    let refreshes = !step.destroys && (step.tampering.is_some() || editor.random.gen_bool(0.25));
    Step { config: editor.config.clone(), refreshes, plans_first: editor.random.gen_bool(0.25), ..step }
}

fn edited(editor: &mut Editor, scope: Scope) -> Step {
    editor.forget_moves();
    let mut step = Step::default();
    if scope == Scope::Additions {
        step.edits.extend(editor.edit(Edit::Add).map(|(_, said)| said));
        return step;
    }
    if editor.random.gen_bool(0.15) {
        let tamper =
            *[Tampering::Delete, Tampering::Delete, Tampering::ChangeValue].choose(&mut editor.random).unwrap();
        step.tampering = editor.pick(|_, _| true).map(|serial| tamper(editor.config.resources[&serial].name.clone()));
    }
    let count = *[1, 1, 2, 2, 3].choose(&mut editor.random).unwrap();
    while step.edits.len() < count {
        let edit = *EDITS.choose(&mut editor.random).unwrap();
        step.edits.extend(editor.edit(edit).map(|(_, said)| said));
    }
    if editor.random.gen_bool(0.15) {
        let edit = *[Edit::Add, Edit::Replace, Edit::ReplaceCreateFirst].choose(&mut editor.random).unwrap();
        if let Some((serial, said)) = editor.edit(edit) {
            step.edits.push(said);
            step.failing = Some(editor.config.resources[&serial].name.clone());
        }
    }
    step
}

impl Step {
    /// Switches the step's fault on and the last one's off, tampers, and empties the log.
    pub(super) fn prepare(&self, world: &World) {
        world.mend_all();
        if let Some(name) = &self.failing {
            world.fault(&format!("after-id-{name}"));
        }
        world.edit(|store| {
            let position = |name: &String| store.objects.iter().position(|object| object.name == *name).expect(name);
            match &self.tampering {
                Some(Tampering::Delete(name)) => store.remove(position(name), "delete"),
                Some(Tampering::ChangeValue(name)) => {
                    let at = position(name);
                    store.objects[at].value = Some("by hand".to_owned());
                }
                None => {}
            }
            store.log.clear();
        });
    }
}
