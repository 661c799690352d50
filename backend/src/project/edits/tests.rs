use std::fs;

use serde_json::json;
use tempfile::TempDir;
use wirebay_library::ProblemKind;

use super::*;
use crate::adapters::yaml::LocalProjects;

const MODULE: &str = "
version: 1
entities:
  t.word: {title: Word, schema: {type: string}}
  t.count: {title: Count, schema: {type: integer}}
components:
  t.part:
    title: Part
    args:
      port: {type: integer}
      ratio: {type: number, optional: true}
      tag: {type: string, optional: true}
      ports: {type: array, items: {type: integer}, optional: true}
    secrets:
      token: {optional: true}
    inputs:
      after: {entity: t.word, multiple: true, optional: true}
    outputs:
      word: {entity: t.word, value: hello}
      count: {entity: t.count, value: 1}
";

const BLUEPRINT: &str = r#"version: 1
instances:
  a:
    type: t.part
    args: {port: "8080", ratio: 1.10, tag: 0644, ports: ["1", '2']} # as typed
  b:
    type: t.part
    args: {port: 1}
    inputs:
      after: [a.word]
"#;

struct Fixed(Arc<Library>);

#[async_trait::async_trait]
impl LibraryBackend for Fixed {
    async fn load(&self) -> Result<Arc<Library>, Error> {
        Ok(self.0.clone())
    }

    fn watch(&self) -> futures::stream::BoxStream<'static, ()> {
        Box::pin(futures::stream::pending())
    }
}

struct Desk {
    dir: TempDir,
    library: Arc<Library>,
}

impl Desk {
    fn new(blueprint: &str) -> Desk {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("library")).unwrap();
        fs::write(dir.path().join("library/module.yaml"), MODULE).unwrap();
        fs::write(dir.path().join("p.yaml"), blueprint).unwrap();
        Desk { library: Arc::new(Library::load(dir.path(), &[dir.path().join("library")], &[])), dir }
    }

    fn text(&self) -> String {
        fs::read_to_string(self.dir.path().join("p.yaml")).unwrap()
    }

    /// Through a backend of its own, like another process.
    async fn apply(&self, requests: Vec<Request>) -> Result<Edited, Error> {
        let projects = LocalProjects::new(self.dir.path().into(), self.dir.path().into());
        Editor { project: "p", projects: &projects, library: Arc::new(Fixed(self.library.clone())) }
            .apply(requests)
            .await
    }

    async fn change(&self, id: &str, change: Change, if_match: Option<&str>) -> Result<Edited, Error> {
        self.apply(vec![Request { id: id.into(), change, if_match: if_match.map(Into::into) }]).await
    }

    async fn patch(&self, id: &str, patch: serde_json::Value) -> Result<Edited, Error> {
        self.change(id, Change::Patch(patch), None).await
    }

    async fn get(&self, id: &str) -> (Instance, String) {
        self.apply(Vec::new()).await.unwrap().instance(id).unwrap()
    }

    async fn refuses(&self, id: &str, patch: serde_json::Value, kind: ProblemKind) {
        let before = self.text();
        let error =
            self.change(id, Change::Merge(Some(patch.clone())), None).await.map(drop).expect_err(&patch.to_string());
        assert_eq!((error.code, error.problems[0].kind), (ErrorCode::Invalid, kind), "{error}");
        assert_eq!(self.text(), before);
    }
}

#[tokio::test]
async fn what_is_put_back_unchanged_keeps_its_spelling() {
    let desk = Desk::new(BLUEPRINT);
    let mut shown = serde_json::to_value(desk.get("a").await.0).unwrap();
    assert_eq!(shown["args"].to_string(), r#"{"port":8080,"ratio":1.10,"tag":"0644","ports":[1,2]}"#);
    shown["args"]["ratio"] = json!(1.1);
    assert!(desk.change("a", Change::Put(shown), None).await.unwrap().changed.is_empty());
    desk.patch("a", json!({"args": {"ports": [2, 3]}})).await.unwrap();
    assert_eq!(desk.text(), BLUEPRINT.replace(r#"["1", '2']"#, "['2', 3]"));
}

#[tokio::test]
async fn a_patch_merges_and_null_removes() {
    let desk = Desk::new(BLUEPRINT);
    desk.patch("b", json!({"name": "B", "position": {"x": 1.0, "y": 2.5}, "args": {"tag": "no"}})).await.unwrap();
    desk.patch("b", json!({"name": null, "position": {"y": 3}, "args": {"port": null}})).await.unwrap();
    assert_eq!(desk.text(), BLUEPRINT.replace("args: {port: 1}", "position: {x: 1, y: 3}\n    args: {tag: \"no\"}"));
    assert_eq!(desk.patch("c", json!({})).await.err().unwrap().code, ErrorCode::NotFound);
}

#[tokio::test]
async fn a_version_goes_stale_with_its_own_instance_only() {
    let desk = Desk::new(BLUEPRINT);
    let (_, version) = desk.get("a").await;
    desk.patch("b", json!({"name": "B"})).await.unwrap();
    let edited = desk.change("a", Change::Patch(json!({"name": "A"})), Some(&version)).await.unwrap();
    assert_eq!(edited.instance("a").unwrap(), desk.get("a").await);
    for (id, change, version) in [("a", Change::Delete, &*version), ("c", Change::Put(json!({"type": "t.part"})), "*")]
    {
        assert_eq!(desk.change(id, change, Some(version)).await.err().unwrap().code, ErrorCode::StaleEdit);
    }
    desk.change("a", Change::Delete, Some("*")).await.unwrap();
}

#[tokio::test]
async fn an_incomplete_instance_is_saved_and_a_wrong_one_is_not() {
    let desk = Desk::new(BLUEPRINT);
    desk.change("c", Change::Put(json!({"type": "t.part"})), None).await.unwrap();
    desk.patch("c", json!({"args": {"port": "many"}})).await.unwrap();
    desk.refuses("c", json!({"inputs": {"after": "a.count"}}), ProblemKind::BadWire).await;
    desk.refuses("c", json!({"inputs": {"after": "nowhere.word"}}), ProblemKind::BadWire).await;
    desk.refuses("a", json!({"inputs": {"after": "b.word"}}), ProblemKind::Cycle).await;
    desk.refuses("a", json!({"dependsOn": ["a"]}), ProblemKind::Cycle).await;
    desk.refuses("d", json!({"type": "t.prat"}), ProblemKind::UnknownType).await;
    desk.refuses("a.b", json!({"type": "t.part"}), ProblemKind::Syntax).await;
    desk.refuses("a", json!({"arg": {}}), ProblemKind::Syntax).await;
}

#[tokio::test]
async fn problems_that_were_there_block_no_other_edit() {
    let desk = Desk::new(
        "instances:
          a: {type: t.part, inputs: {after: [gone.word, lost.word]}}
          b: {type: t.gone}
          c: {type: t.part, dependsOn: [d, e]}
          d: {type: t.part, dependsOn: [c]}
          e: {type: t.part, dependsOn: [c]}",
    );
    desk.change("gona", Change::Put(json!({"type": "t.part"})), None).await.unwrap();
    desk.patch("a", json!({"args": {"port": 1}, "inputs": {"after": ["gona.word", "lost.word"]}})).await.unwrap();
    desk.patch("b", json!({"args": {"port": 1}})).await.unwrap();
    desk.patch("c", json!({"dependsOn": ["d", "e", "gona"]})).await.unwrap();
    desk.patch("c", json!({"args": {"port": 1}, "dependsOn": ["e"]})).await.unwrap();
    desk.refuses("a", json!({"inputs": {"after": ["gona.word", "other.word"]}}), ProblemKind::BadWire).await;
    desk.refuses("b", json!({"type": "t.other"}), ProblemKind::UnknownType).await;
    desk.refuses("gona", json!({"dependsOn": ["a"]}), ProblemKind::Cycle).await;
    desk.refuses("e", json!({"inputs": {"after": "e.word"}}), ProblemKind::Cycle).await;
}

#[tokio::test]
async fn deleting_takes_every_wire_from_the_instance_with_it() {
    let rest = "  c:\n    type: t.part\n    inputs: {after: [a.word, b.word]}\n    dependsOn: [b, a]\n    \
        argsFrom: {port: a.count}\n    secretsFrom: {token: {instanceId: a, output: word}}\n";
    let desk = Desk::new(&format!("{BLUEPRINT}{rest}"));
    assert_eq!(desk.change("a", Change::Delete, None).await.unwrap().changed, ["b", "c"]);
    let expected = "version: 1\ninstances:\n  b:\n    type: t.part\n    args: {port: 1}\n  c:\n    type: t.part\n    \
        inputs: {after: [b.word]}\n    dependsOn: [b]\n";
    assert_eq!(desk.text(), expected);
}

#[tokio::test]
async fn several_changes_are_made_together_or_not_at_all() {
    let desk = Desk::new(BLUEPRINT);
    let batch = |output: &str| {
        let wired = json!({"type": "t.part", "inputs": {"after": {"instanceId": "d", "output": output}}});
        let changes = [("c", Some(wired)), ("d", Some(json!({"type": "t.part"}))), ("b", None), ("never", None)];
        changes.map(|(id, patch)| Request { id: id.into(), change: Change::Merge(patch), if_match: None }).into()
    };
    assert_eq!(desk.apply(batch("count")).await.err().unwrap().code, ErrorCode::Invalid);
    assert_eq!(desk.text(), BLUEPRINT);
    let edited = desk.apply(batch("word")).await.unwrap();
    assert_eq!(edited.changed, ["c", "d"]);
    assert!(edited.blueprint.instances.keys().eq(["a", "c", "d"]));
}

#[tokio::test]
async fn patches_to_different_fields_from_many_processes_all_stand() {
    let desk = Desk::new(BLUEPRINT);
    let patches = (0..12).map(|index| desk.patch("b", json!({"args": {format!("arg{index}"): index}})));
    futures::future::try_join_all(patches).await.unwrap();
    assert_eq!(desk.get("b").await.0.args.len(), 13);
}
