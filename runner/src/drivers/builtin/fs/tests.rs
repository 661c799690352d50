use std::fs;

use serde_json::json;
use wirebay_library::{Change, Value};

use crate::{
    Effect, Owner,
    drivers::harness::{Bench, replaces},
};

#[tokio::test]
async fn a_file_is_written_as_spelled_with_its_folders_and_deleted() {
    let bench = Bench::new("fs.file");
    let with: serde_json::Value =
        serde_json::from_str(r#"{"path": "./a//b/c", "content": 1.10, "mode": 640}"#).unwrap();
    let planned = bench.plan(with.clone()).await;
    let made = bench.create(with).await;
    assert_eq!((&planned.results, made.text("path")), (&made.object.results, "a/b/c"));
    assert_eq!(bench.sh("cat a/b/c; stat -c ' %a' a/b/c; ls -A a/b"), "1.10 640\nc");
    assert!(bench.sh("sha256sum a/b/c").starts_with(made.text("sha256")));
    for _ in 0..2 {
        bench.delete(&made).await.unwrap();
        assert_eq!(bench.look(json!({"path": "a/b/c"})).await, Ok(None));
    }
}

#[tokio::test]
async fn secret_content_is_private_and_its_drift_shows_neither_side() {
    let bench = Bench::new("fs.file");
    let made = bench.create(json!({"path": "f", "content": {"$secret": "hunter2"}})).await;
    assert_eq!((bench.sh("stat -c %a f"), made.secrets()), ("600".into(), vec!["sha256"]));
    bench.put("f", "hunter3");
    let made = bench.refresh(made).await;
    assert_eq!(made.drift, [Change::of("content", Value::secret("hunter2"), Value::secret("hunter3"))]);
    assert!(!format!("{:?}", bench.diff(json!({"path": "f", "content": "x"}), made.prior()).await).contains("hunter"));
    let unknown = bench.check(json!({"path": "f", "content": {"$unknown": true}})).await.unwrap();
    assert_eq!(unknown["mode"], Value::Unknown);
}

#[tokio::test]
async fn drift_is_reported_field_by_field_until_it_is_repaired() {
    let (bench, with) = (Bench::new("fs.file"), json!({"path": "f", "content": "ours"}));
    let made = bench.create(with.clone()).await;
    bench.sh("printf theirs > f; chmod 666 f");
    let made = bench.refresh(bench.refresh(made).await).await;
    assert_eq!(made.drift, [Change::of("content", "ours", "theirs"), Change::of("mode", "0644", "0666")]);
    let diff = bench.diff(with.clone(), made.prior()).await;
    assert_eq!((diff.effect, &diff.changes[0]), (Effect::Write, &Change::of("content", "theirs", "ours")));
    let repaired = bench.write(with, Some(made.prior())).await.unwrap();
    assert_eq!(bench.refresh(repaired).await.drift, []);
}

#[tokio::test]
async fn another_path_replaces_and_another_spelling_does_not() {
    let (bench, folders) = (Bench::new("fs.file"), Bench::new("fs.directory"));
    let made = bench.create(json!({"path": "out/a"})).await;
    for path in [json!("out/x/../a"), json!(bench.path("out/a"))] {
        assert_eq!(bench.diff(json!({"path": path}), made.prior()).await.effect, Effect::Keep);
        let settings = bench.check(json!({"path": path})).await.unwrap();
        for provider in [&bench.provider, &folders.provider] {
            assert_eq!(provider.identity(&bench.cx(), &settings).unwrap(), "the path out/a");
        }
    }
    for (path, expected) in
        [(json!("out/b"), (true, true)), (json!("out/a/b"), (false, true)), (json!({"$unknown": true}), (true, false))]
    {
        assert_eq!(replaces(&bench.diff(json!({"path": path}), made.prior()).await), Some(expected));
    }
}

#[tokio::test]
async fn marks_tell_ours_from_theirs_and_theirs_is_not_deleted() {
    for resource_type in ["fs.file", "fs.directory"] {
        let mut bench = Bench::new(resource_type);
        // An empty folder may be one that we made and were killed before marking.
        let (make, owner) =
            if resource_type == "fs.file" { ("touch x", Owner::Bare) } else { ("mkdir x", Owner::Unmarked) };
        bench.sh(make);
        assert_eq!(bench.look(json!({"path": "x"})).await, Ok(Some(owner)));
        let made = bench.create(json!({"path": "x"})).await;
        assert_eq!(bench.look(json!({"path": "x"})).await, Ok(Some(Owner::Us)));
        for mark in ["our", "our-mark-and-more"] {
            bench.mark = mark;
            assert_eq!(bench.look(json!({"path": "x"})).await, Ok(Some(Owner::Another)));
        }
        bench.delete(&made).await.unwrap();
        assert!(bench.path("x").exists());
    }
}

#[tokio::test]
async fn what_a_killed_write_left_goes_with_the_next_write_or_delete() {
    let bench = Bench::new("fs.file");
    let leave = || fs::write(super::file::temporary(&bench.path("f")), "half").unwrap();
    leave();
    assert_eq!(bench.look(json!({"path": "f"})).await, Ok(Some(Owner::Us)));
    let made = bench.create(json!({"path": "f"})).await;
    assert_eq!(bench.sh("ls -A"), "f");
    for meanwhile in ["true", "rm f"] {
        let found = bench.create(json!({"path": "f"})).await;
        leave();
        bench.sh(meanwhile);
        let found = bench.refresh(found).await;
        assert_eq!(bench.diff(json!({"path": "f"}), found.prior()).await.effect, Effect::Write);
        bench.write(json!({"path": "f"}), Some(found.prior())).await.unwrap();
        assert_eq!(bench.sh("ls -A"), "f");
    }
    leave();
    bench.delete(&made).await.unwrap();
    assert_eq!(bench.sh("ls -A"), "");
}

#[tokio::test]
async fn something_else_in_the_way_is_named_and_left_alone() {
    let bench = Bench::new("fs.file");
    bench.sh("mkdir d; echo kept > f; ln -s f link; mkfifo pipe; ln -s loop loop");
    for (path, cause) in
        [("d", "a directory is"), ("link", "a symbolic link"), ("pipe", "pipe or"), ("loop/x", "links")]
    {
        assert!(bench.look(json!({"path": path})).await.unwrap_err().to_string().contains(cause));
        assert!(bench.refusal(json!({"path": path})).await.contains(cause));
    }
    assert!(bench.refusal(json!({"path": "f/x"})).await.contains("f/x: a file is in the place of one of its folders"));
    assert!(bench.refusal(json!({"path": "g", "mode": "0689"})).await.contains("`mode` must be octal"));
    assert_eq!(bench.sh("cat link"), "kept");
}

#[tokio::test]
async fn a_directory_keeps_its_mode_and_is_deleted_only_when_empty() {
    let (bench, with) = (Bench::new("fs.directory"), json!({"path": "a/d", "mode": "0750"}));
    let made = bench.create(with.clone()).await;
    bench.sh("chmod 777 a/d; touch a/d/theirs");
    let made = bench.refresh(made).await;
    assert_eq!(made.drift, [Change::of("mode", "0750", "0777")]);
    bench.write(with, Some(made.prior())).await.unwrap();
    assert_eq!(bench.sh("stat -c %a a/d"), "750");
    assert!(bench.delete(&made).await.unwrap_err().to_string().contains("a/d: it is not empty (it holds theirs)"));
    bench.sh("rm a/d/theirs");
    bench.delete(&made).await.unwrap();
    assert_eq!(bench.sh("ls -A a"), "");
}

#[tokio::test]
async fn a_leading_tilde_is_the_home_folder() {
    let home = tempfile::TempDir::new().unwrap();
    let full = home.path().join("x");
    for kind in ["fs.file", "fs.directory"] {
        let bench = Bench::new(kind).with_variable("HOME", home.path().to_str().unwrap());
        let made = bench.create(json!({"path": "~/x"})).await;
        assert!(full.exists() && !bench.path("~").exists());
        let identity = bench.provider.identity(&bench.cx(), &made.settings);
        assert_eq!(identity, Some(format!("the path {}", full.display())));
        bench.delete(&made).await.unwrap();
        assert!(!full.exists());
        assert_eq!(bench.create(json!({"path": "./~x"})).await.text("path"), "./~x");
        assert!(bench.refusal(json!({"path": "~user/x"})).await.contains("`~user` is not supported"));
        assert!(Bench::new(kind).refusal(json!({"path": "~/x"})).await.contains("HOME, which is not set"));
    }
    let bench = Bench::new("command.local").with_variable("HOME", home.path().to_str().unwrap());
    bench.create(json!({"create": "touch x", "dir": "~"})).await;
    assert!(full.is_file());
}
