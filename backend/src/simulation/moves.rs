//! Moves and renames of random projects over the real backends, killed before each of their writes.
//!
//! `p` is a random blueprint, of which the first or the last few instances move to `q`. `r` is wired to the first of `p`.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use super::{
    backends::MemoryWorkspace,
    blueprint::RandomBlueprint,
    provider,
    rng::SeededRng,
    world::{SharedWorld, World},
};
use crate::{
    Error, ErrorCode, OperatorManager, Services,
    adapters::local_runner::LocalRunner,
    model::{
        Caller, MoveRequest, OperationOptions, OperationRequest, OperationStatus, OperationType, ReasonKind,
        RenameRequest, Status,
    },
    test_servers::Postgres,
    workspace::moves::WRITES_BEFORE_DEATH,
};
use wirebay_library::Library;
use wirebay_runner::Environment;

const PROBE: &str = "instances:
  probe: {type: sim.marked, args: {place: probe, edition: 0, value: 0, copies: [], extra: false}, inputs: {after: [p/i1.token]}}
";

struct Scene {
    /// Two processes on one workspace: one dies, and the other comes upon what it has left.
    managers: [OperatorManager; 2],
    world: SharedWorld,
    all: Vec<String>,
    /// Empty for a rename.
    moved: Vec<String>,
    /// The projects afterwards, each after those that it takes values from.
    order: Vec<&'static str>,
    _folder: tempfile::TempDir,
}

async fn manager(folder: &Path, url: Option<&str>, library: &Arc<Library>, world: &SharedWorld) -> OperatorManager {
    let mut services = Services::new(&super::storage::settings(folder, url)).await.unwrap();
    services.library = Arc::new(MemoryWorkspace::new(library.clone()));
    services.runner = Arc::new(LocalRunner::new(Environment::default(), provider::providers(world), 8));
    OperatorManager::new(services)
}

impl Scene {
    /// Every third seed renames `p` to `q`.
    async fn deployed(seed: u64, library: &Arc<Library>, url: Option<&str>) -> Scene {
        let (mut rng, folder) = (SeededRng::new(seed), tempfile::tempdir().unwrap());
        let (blueprint, world) = (RandomBlueprint::random(&mut rng), World::shared(SeededRng::new(!seed)));
        world.lock().durable = blueprint.names().into_iter().chain(["probe-0".to_owned()]).collect();
        let text = blueprint.yaml().replacen("  i1: {", "  i1: {\"share\":{\"token\":[\"r\"]},", 1);
        let text = text.replace("\n  i", "\n  # Its comment.\n  i");
        let all: Vec<_> = (1..=text.matches("Its comment").count()).map(|number| format!("i{number}")).collect();
        let (first, last) = all.split_at(1 + rng.below(all.len() - 1));
        let (moved, order) = match seed % 3 {
            0 => (first.to_vec(), vec!["q", "p", "r"]),
            1 => (last.to_vec(), vec!["p", "q", "r"]),
            _ => (Vec::new(), vec!["q", "r"]),
        };
        let start = || manager(folder.path(), url, library, &world);
        let managers = [start().await, start().await];
        let scene = Scene { managers, world, all, moved, order, _folder: folder };
        let services = scene.managers[0].services();
        for id in &scene.all {
            let own = [("note".to_owned(), Some(format!("of {id}")))];
            services.secrets.set("p", [(id.as_str().into(), own.into())].into()).await.unwrap();
        }
        for (project, text) in [("p", text.as_str()), ("r", PROBE)] {
            services.projects.replace(project, None, text).await.unwrap();
            scene.operate(project, OperationType::Update).await;
        }
        scene
    }

    async fn operate(&self, project: &str, kind: OperationType) {
        let operator = self.managers[1].project(project).await.unwrap();
        let options = OperationOptions { all: true, ..OperationOptions::default() };
        let launched = operator.launch(OperationRequest { options, ..OperationRequest::new(kind) }).await.unwrap();
        let ended = operator.wait(&launched.id).await.unwrap();
        assert_eq!(ended.status, OperationStatus::Succeeded, "{}", serde_json::json!(ended));
    }

    async fn start_move(&self) -> Result<(), Error> {
        let (manager, to, dry_run) = (&self.managers[0], "q".to_owned(), false);
        let instance_ids = self.moved.clone();
        match instance_ids.is_empty() {
            true => manager.rename_project("p", RenameRequest { to, dry_run }, &Caller::Owner).await,
            false => manager.move_instances("p", MoveRequest { instance_ids, to, dry_run }, &Caller::Owner).await,
        }
        .map(drop)
    }

    async fn text(&self, project: &str) -> String {
        self.managers[1].services().projects.text(project).await.map(|it| it.text).unwrap_or_default()
    }

    /// Changes the comments of the instances, wherever they are written now, and adds one to each file.
    async fn edit_by_hand(&self) -> Vec<String> {
        let (projects, mut marks) = (&self.managers[1].services().projects, Vec::new());
        for project in ["p", "q", "r"] {
            let Ok(old) = projects.text(project).await else { continue };
            let mark = format!("# Edited in {project}.");
            let text = match project {
                "p" if self.moved.is_empty() => format!("{mark}\n{}", old.text),
                _ => format!("{}{mark}\n", old.text),
            };
            let text = if project == "q" { text } else { text.replace("Its comment", "Its new comment") };
            projects.replace(project, Some(&old.revision), &text).await.unwrap();
            marks.push(mark);
        }
        marks
    }

    /// Each instance is in one project with its comment and its secret, and only marks are outdated.
    async fn assert_moved(&self) {
        let manager = &self.managers[1];
        assert_eq!(manager.check_state(None).await.unwrap(), []);
        let listed: BTreeSet<_> = manager.projects().await.unwrap().into_iter().map(|it| it.name).collect();
        assert_eq!(listed, self.order.iter().map(|it| it.to_string()).collect());
        for project in ["p", "q"] {
            let is_there = |id: &&String| (self.moved.is_empty() || self.moved.contains(id)) == (project == "q");
            let ids: Vec<_> = self.all.iter().filter(is_there).map(String::as_str).collect();
            let secrets = manager.services().secrets.get(project).await.unwrap();
            assert_eq!(secrets.keys().map(|key| key.as_str()).collect::<Vec<_>>(), ids);
            let text = self.text(project).await;
            assert_eq!(text.matches(" comment.\n  i").count(), ids.len(), "{text}");
        }
        for project in &self.order {
            let state = manager.project(project).await.unwrap().state().await.unwrap();
            assert_eq!(state.problems, []);
            for it in state.instances.values() {
                let is_of_marks = |kind| matches!(kind, ReasonKind::Moved | ReasonKind::ChildOutdated);
                let is_current = it.outdated.iter().all(|it| is_of_marks(it.kind) && *project == "q");
                let is_sound = it.status == Status::Created && !it.orphaned && it.problems.is_empty();
                assert!(is_current && is_sound, "in {project}: {it:?}");
            }
        }
    }

    /// Updates rewrite the marks and nothing else.
    async fn assert_only_marks_change(&self) {
        let mut expected = self.world.lock().objects.clone();
        for mark in expected.values_mut().filter_map(|object| object.mark.as_mut()) {
            let goes = |id: &String| mark.contains(&format!("/p/{id}/")) || mark.contains(&format!("/p/{id}."));
            if self.moved.is_empty() || self.moved.iter().any(goes) {
                *mark = mark.replace("/p/", "/q/");
            }
        }
        for project in &self.order {
            self.operate(project, OperationType::Update).await;
        }
        // The world clears what an object uses when that gets a new mark.
        let essence = |objects: &std::collections::BTreeMap<String, super::world::FakeObject>| {
            Vec::from_iter(objects.values().map(|it| (it.id.clone(), it.value.clone(), it.mark.clone())))
        };
        assert_eq!(essence(&self.world.lock().objects), essence(&expected));
    }
}

/// Returns how many deaths there were. There is none if the move is refused.
async fn kill_at_every_write(seed: u64, library: &Arc<Library>, database: Option<&Postgres>) -> usize {
    let mut writes = 0;
    loop {
        println!("seed {seed}, killed after {writes} writes");
        let scene = Scene::deployed(seed, library, database.map(Postgres::database).as_deref()).await;
        let objects = scene.world.lock().objects.clone();
        let text = scene.text("p").await;
        WRITES_BEFORE_DEATH.set(Some(writes));
        let outcome = scene.start_move().await;
        WRITES_BEFORE_DEATH.set(None);
        let survivor = &scene.managers[1];
        match &outcome {
            Ok(()) => {}
            Err(error) if error.code == ErrorCode::Refused => {
                assert!(error.message.contains("`dependsOn`"), "{error}");
                return 0;
            }
            Err(_) if writes == 0 => {
                assert_eq!((scene.text("p").await, scene.text("q").await), (text, String::new()));
                scene.start_move().await.unwrap();
            }
            Err(error) => {
                assert!(error.message.contains("has died"), "{error}");
                for project in ["p", "q"] {
                    let refusal = survivor.future_project(project).unwrap().lease().await.err().unwrap();
                    assert!(refusal.message.contains("unfinished move"), "{refusal}");
                }
                let marks = scene.edit_by_hand().await;
                WRITES_BEFORE_DEATH.set(Some(writes / 2));
                _ = survivor.finish_move_of("p", |_| true).await;
                WRITES_BEFORE_DEATH.set(None);
                survivor.finish_move_of("q", |_| true).await.unwrap();
                let all = scene.text("p").await + &scene.text("q").await + &scene.text("r").await;
                assert!(marks.iter().all(|mark| all.contains(mark)), "{marks:?} are not all in:\n{all}");
            }
        }
        assert_eq!(scene.world.lock().objects, objects);
        scene.assert_moved().await;
        // Every other time, the destroy meets the old marks.
        if writes % 2 == 0 {
            scene.assert_only_marks_change().await;
        }
        for project in scene.order.iter().rev() {
            scene.operate(project, OperationType::Destroy).await;
        }
        let (left, violations) = {
            let world = scene.world.lock();
            (world.objects.len(), world.violations.clone())
        };
        assert_eq!((left, violations), (0, Vec::new()));
        if outcome.is_ok() {
            return writes;
        }
        writes += 1;
    }
}

async fn simulate(seeds: std::ops::Range<u64>, database: Option<&Postgres>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("module.yaml"), include_str!("module.yaml")).unwrap();
    let types = provider::providers(&World::shared(SeededRng::new(0))).resource_types();
    let library = Arc::new(Library::load(folder.path(), &[folder.path().to_owned()], &types));
    let mut deaths = [0; 3];
    for seed in seeds {
        deaths[(seed % 3) as usize] += kill_at_every_write(seed, &library, database).await;
    }
    assert!(deaths.iter().all(|count| *count >= 8), "only {deaths:?} deaths");
}

#[tokio::test]
async fn a_move_that_is_killed_at_any_write_is_finished_whole() {
    simulate(0..9, None).await;
}

#[tokio::test]
async fn a_move_that_is_killed_at_any_write_is_finished_whole_by_another_server_on_postgres() {
    simulate(0..3, Some(&Postgres::start())).await;
}
