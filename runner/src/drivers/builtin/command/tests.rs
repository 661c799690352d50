use serde_json::json;
use wirebay_library::{Change, Value};

use crate::{
    Effect, Owner, ProviderError,
    drivers::harness::{Bench, replaces},
};

fn bench() -> Bench {
    Bench::new("command.local")
}

#[tokio::test]
async fn values_reach_the_script_as_text_and_stdout_loses_one_newline() {
    let bench = bench().with_variable("OUTER", "outer");
    bench.sh("mkdir sub");
    let env = json!({"A": "$(exit 1) 'q'", "N": 8, "ABSENT": null});
    let create = r#"cat; printf '%s\n\n' "$A $N $OUTER ${ABSENT-none} ${HOME-none} ${PWD##*/}"; echo aside >&2"#;
    let made = bench.create(json!({"create": create, "env": env, "dir": "sub", "delete": "touch gone"})).await;
    assert_eq!(made.text("stdout"), "$(exit 1) 'q' 8 outer none none sub\n");
    assert!(["aside", made.text("stdout").trim()].iter().all(|line| bench.logged.lock().contains(&(*line).into())));
    bench.delete(&made).await.unwrap();
    assert!(bench.path("sub/gone").exists());
}

#[tokio::test]
async fn a_secret_makes_stdout_secret_and_stays_out_of_the_log_and_the_error() {
    let (bench, env) = (bench(), json!({"KEY": {"$secret": "hunter2"}}));
    let made = bench.create(json!({"create": "echo derived; echo is $KEY >&2", "env": env})).await;
    assert_eq!(made.object.results["stdout"], Value::secret("derived"));
    assert_eq!(bench.create(json!({"create": "echo minted", "secretStdout": true})).await.secrets(), ["stdout"]);
    assert_eq!(*bench.logged.lock(), ["is ***"]);
    let refusal = bench.refusal(json!({"create": "echo bad $KEY >&2; exit 3", "env": env})).await;
    assert_eq!(refusal, "the create script failed with exit status 3: bad ***");
}

#[tokio::test]
async fn a_failure_names_its_cause() {
    for (with, cause) in [
        (json!({"create": "seq 100 >&2; false"}), "exit status 1: 91\n92"),
        (json!({"create": "kill -9 $$"}), "killed by signal 9"),
        (json!({"create": "sleep 600", "timeout": 0.1}), "timed out after 100ms"),
        (json!({"create": "true", "timeout": "soon"}), "`timeout` must be seconds"),
        (json!({"create": "true", "dir": "nowhere"}), "there is no folder nowhere"),
        (json!({"create": "true", "env": {"A": [1]}}), "in which A is text"),
        (json!({"create": "true", "env": {"A=B": "x"}}), "whose names are letters"),
        (json!({}), "needs `create`"),
    ] {
        let refusal = bench().refusal(with).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn read_tells_gone_found_ours_and_cannot_tell_apart() {
    let bench = bench();
    let look =
        async |read| bench.look(json!({"create": "true", "read": read})).await.map_err(|error| error.to_string());
    assert_eq!(look(None).await, Err("cannot look".into()));
    assert_eq!(look(Some("exit 3")).await, Ok(None));
    assert_eq!(look(Some("echo there")).await, Ok(Some(Owner::Unmarked)));
    assert_eq!(look(Some("echo by our-mark")).await, Ok(Some(Owner::Us)));
    assert_eq!(look(Some("exit 1")).await, Err("the read script failed with exit status 1".into()));
}

#[tokio::test]
async fn drift_keeps_the_recorded_stdout_and_is_repaired_by_update_or_else_replaced() {
    let (bench, mut with) = (bench(), json!({"create": "echo a | tee f", "read": "cat f"}));
    let made = bench.create(with.clone()).await;
    bench.put("f", "b\n");
    let made = bench.refresh(bench.refresh(made).await).await;
    assert_eq!((made.text("stdout"), &made.drift[..]), ("a", &[Change::of("stdout", "a", "b")][..]));
    assert_eq!(replaces(&bench.diff(with.clone(), made.prior()).await), Some((false, true)));
    with["update"] = "echo c | tee f".into();
    assert_eq!(bench.write(with, Some(made.prior())).await.unwrap().text("stdout"), "c");
}

#[tokio::test]
async fn what_a_change_takes_depends_on_whether_there_is_an_update_script() {
    let bench = bench();
    for update in [None, Some("true")] {
        let base = json!({"create": "echo a", "update": update, "env": {"A": "1"}});
        let made = bench.create(base.clone()).await;
        let changed = async |name: &str, value| {
            let mut with = base.clone();
            with[name] = value;
            bench.diff(with, made.prior()).await
        };
        for (name, value) in
            [("read", json!("x")), ("delete", json!("x")), ("timeout", json!(5)), ("env", json!({"A": 1}))]
        {
            let diff = changed(name, value).await;
            assert_eq!((diff.effect, &diff.results), (Effect::Keep, &made.object.results));
        }
        assert_eq!(changed("secretStdout", json!(true)).await.results["stdout"], Value::secret("a"));
        for (name, value, certain) in [
            ("create", json!("x"), true),
            ("dir", json!("x"), true),
            ("env", json!({"A": {"$unknown": true}}), false),
            ("env", json!({"A": {"$unknown": true}, "B": "2"}), true),
        ] {
            let diff = changed(name, value).await;
            assert_eq!(replaces(&diff), update.is_none().then_some((false, certain)));
            assert!(diff.effect != Effect::Keep && diff.results["stdout"].is_unknown());
        }
        let adopted = bench.diff(base.clone(), made.unverified()).await;
        assert_eq!(adopted.effect, if update.is_some() { Effect::Write } else { Effect::Keep });
    }
}

#[tokio::test]
async fn a_first_cancel_ends_a_read_and_only_a_second_ends_a_write() {
    let bench = bench();
    bench.cancel.raise_to(1);
    assert_eq!(bench.look(json!({"create": "true", "read": "sleep 600"})).await, Err(ProviderError::Cancelled));
    assert_eq!(bench.create(json!({"create": "sleep 0.05; echo done"})).await.text("stdout"), "done");
    bench.cancel.raise_to(2);
    assert_eq!(bench.write(json!({"create": "sleep 600"}), None).await.unwrap_err(), ProviderError::Cancelled);
}
