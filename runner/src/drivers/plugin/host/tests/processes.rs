use futures::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use wirebay_library::Verb;

use super::*;
use crate::drivers::plugin::host::State;

fn is_running(id: i32) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", &id.to_string()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

fn signal(id: i32, signal: Signal) {
    kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
}

async fn works(plugin: &Connection) -> bool {
    plugin.import("random_integer", "3,1,5").await.is_ok_and(|answer| answer.value.len() == 1)
}

/// With the schema loaded, and that start forgotten.
async fn warm(workspace: &Workspace, installed: &Installed, limits: Limits) -> Pool {
    let pool = workspace.pool(limits);
    pool.load(installed).await.unwrap();
    fs::remove_file(workspace.path("starts")).unwrap();
    pool
}

#[tokio::test(flavor = "multi_thread")]
async fn a_project_shares_one_process_and_all_go_with_the_pool() {
    let workspace = Workspace::new();
    let (pool, random) = (workspace.pool(Limits::default()), workspace.wrapped("random", ""));
    let held = join_all((0..20).map(|_| connect(&pool, "a", &random))).await;
    assert_eq!(workspace.starts().len(), 2, "one for the schema, and one configured");
    drop(held);
    let held = [connect(&pool, "a", &random).await, connect(&pool, "b", &random).await];
    assert_eq!(workspace.starts().len(), 3);
    drop(pool);
    assert!(!works(&held[0]).await);
    until("all end", || !workspace.starts().into_iter().any(is_running)).await;
}

#[tokio::test]
async fn a_start_outlives_its_first_waiter_but_not_its_last() {
    let workspace = Workspace::new();
    let random = workspace.wrapped("random", "while [ -e hold ]; do sleep 0.02; done");
    let pool = warm(&workspace, &random, Limits::default()).await;
    fs::write(workspace.path("hold"), "").unwrap();
    tokio::select! {
        _ = connect(&pool, "a", &random) => panic!("it is held"),
        () = until("it starts", || workspace.starts().len() == 1) => {}
    }
    until("it ends", || !is_running(workspace.starts()[0])).await;

    let mut second = Box::pin(connect(&pool, "a", &random));
    tokio::select! {
        biased;
        _ = connect(&pool, "a", &random) => panic!("it is held"),
        _ = &mut second => panic!("it is held"),
        () = until("it starts", || workspace.starts().len() == 2) => {}
    }
    fs::remove_file(workspace.path("hold")).unwrap();
    assert!(works(&second.await).await);
    assert_eq!(workspace.starts().len(), 2);
}

#[tokio::test]
async fn a_crash_fails_the_call_in_flight_and_the_next_connect_starts_anew() {
    let workspace = Workspace::new();
    let random = workspace.wrapped("random", "echo 'panic: out of luck' >&2");
    let pool = warm(&workspace, &random, Limits::default()).await;
    let (first, other) = (connect(&pool, "a", &random).await, connect(&pool, "b", &random).await);
    assert!(works(&first).await);
    signal(workspace.starts()[0], Signal::STOP);
    let (error, ()) = tokio::join!(first.import("random_integer", "3,1,5"), async {
        tokio::task::yield_now().await;
        signal(workspace.starts()[0], Signal::KILL);
    });
    assert_eq!(
        error.unwrap_err(),
        format!("the plugin hashicorp/random {} crashed (signal: 9 (SIGKILL)): panic: out of luck", random.version)
    );
    let second = connect(&pool, "a", &random).await;
    drop(first);
    assert!(works(&second).await && works(&other).await);

    second.stop().await;
    assert!(works(&connect(&pool, "a", &random).await).await);
    assert!(second.read("random_integer", &State::default()).await.unwrap_err().contains("was stopped"));
    assert_eq!(workspace.starts().len(), 4);
}

#[tokio::test]
async fn an_idle_process_is_shut_down_and_a_held_one_is_not() {
    let workspace = Workspace::new();
    let random = workspace.wrapped("random", "");
    let pool = warm(&workspace, &random, Limits { idle: Duration::from_millis(50), ..Limits::default() }).await;
    drop(connect(&pool, "held", &random).await);
    let held = connect(&pool, "held", &random).await;
    drop(connect(&pool, "idle", &random).await);
    until("it ends", || !is_running(*workspace.starts().last().unwrap())).await;
    assert!(works(&held).await && works(&connect(&pool, "idle", &random).await).await);
}

#[tokio::test]
async fn the_longest_idle_process_makes_room() {
    let workspace = Workspace::new();
    let random = workspace.wrapped("random", "");
    let limits = Limits { most_idle: 2, idle: Duration::from_secs(3600), crowded: Duration::ZERO, ..Limits::default() };
    let pool = warm(&workspace, &random, limits).await;
    for project in ["a", "b", "a", "c"] {
        connect(&pool, project, &random).await;
    }
    until("b ends", || !is_running(workspace.starts()[1])).await;
    assert_eq!(Vec::from_iter(workspace.starts().into_iter().map(is_running)), [true, false, true]);
}

#[tokio::test]
async fn projects_that_take_turns_keep_their_processes() {
    let workspace = Workspace::new();
    let (random, hour) = (workspace.wrapped("random", ""), Duration::from_secs(3600));
    let pool = warm(&workspace, &random, Limits { most_idle: 1, idle: hour, crowded: hour, ..Limits::default() }).await;
    for project in ["a", "b", "c"].repeat(2) {
        connect(&pool, project, &random).await;
    }
    assert_eq!(workspace.starts().len(), 3);
}

/// Makes a call, if the pool gives a connection soon.
async fn is_served(pool: &Pool, random: &Installed) -> bool {
    let Ok(plugin) = tokio::time::timeout(Duration::from_secs(1), connect(pool, "a", random)).await else {
        return false;
    };
    assert!(works(&plugin).await);
    true
}

#[tokio::test]
async fn a_worn_process_is_replaced_but_not_while_it_is_in_use() {
    let workspace = Workspace::new();
    let random = workspace.wrapped("random", "");
    let pool =
        warm(&workspace, &random, Limits { wear: 5, drain: Duration::from_secs(3600), ..Limits::default() }).await;
    let held = connect(&pool, "a", &random).await;
    while is_served(&pool, &random).await {}
    assert!(works(&held).await);
    let mut waiting = Box::pin(connect(&pool, "a", &random));
    assert!(futures::poll!(&mut waiting).is_pending());
    drop(held);
    assert!(works(&waiting.await).await);
    until("the old one ends", || !is_running(workspace.starts()[0])).await;
    assert_eq!(Vec::from_iter(workspace.starts().into_iter().map(is_running)), [false, true]);
}

#[tokio::test]
async fn a_worn_process_serves_on_through_a_long_call_or_if_no_other_starts() {
    for (script, is_held) in [("", true), ("[ $(wc -l <starts) = 1 ] || exit 1", false)] {
        let workspace = Workspace::new();
        let random = workspace.wrapped("random", script);
        let pool = warm(&workspace, &random, Limits { wear: 5, drain: Duration::ZERO, ..Limits::default() }).await;
        let _held = Some(connect(&pool, "a", &random).await).filter(|_| is_held);
        while workspace.starts().len() < 3 {
            assert!(works(&connect(&pool, "a", &random).await).await);
        }
        assert!(is_running(workspace.starts()[0]));
    }
}

#[tokio::test]
async fn settings_choose_the_process_and_refused_ones_are_tried_again() {
    let workspace = Workspace::new();
    let tls = workspace.wrapped("tls", "");
    let pool = warm(&workspace, &tls, Limits::default()).await;
    let proxy = |url: &str| Value::from(json!({"proxy": [{"url": url}]}));
    for attempt in 1..=2 {
        let answer = pool.connect("a", &pool.load(&tls).await.unwrap(), &proxy("nonsense")).await.unwrap();
        assert!(answer.value.is_none());
        assert_eq!(answer.diagnostics[0].path.to_string(), "proxy[0].url");
        assert_eq!(workspace.starts().len(), attempt);
    }
    until("both end", || !workspace.starts().into_iter().any(is_running)).await;
    // Nothing is fetched, so no proxy is ever called.
    for url in ["http://127.0.0.1/a", "http://127.0.0.1/b", "http://127.0.0.1/a"] {
        let plugin = sound(pool.connect("a", &pool.load(&tls).await.unwrap(), &proxy(url)).await).unwrap();
        sound(plugin.validate(Verb::Manage, "tls_private_key", &json!({"algorithm": "ED25519"}).into()).await);
    }
    assert_eq!(workspace.starts().len(), 4);
}

#[tokio::test]
async fn a_plugin_gets_only_its_variables_and_a_private_folder_that_goes() {
    let workspace = Workspace::new();
    let first = "env >variables; ls -ld \"$PLUGIN_UNIX_SOCKET_DIR\" >mode; yes | head -c 300000 >&2";
    let (pool, random) = (workspace.pool(Limits::default()), workspace.wrapped("random", first));
    let plugin = connect(&pool, "a", &random).await;
    let variables = fs::read_to_string(workspace.path("variables")).unwrap();
    let get = |name: &str| variables.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    assert_eq!(["GIVEN", "TF_LOG_PROVIDER_RANDOM", "TEST_PLUGINS"].map(get), [Some("yes"), Some("off"), None]);
    assert!(fs::read_to_string(workspace.path("mode")).unwrap().starts_with("drwx------"));
    assert!(!Path::new(get("PLUGIN_UNIX_SOCKET_DIR").unwrap()).exists());
    assert!(works(&plugin).await);
}

#[tokio::test]
async fn a_failed_start_gives_its_cause() {
    let (usual, short) = (Limits::default().start, Duration::from_millis(100));
    for (script, start, cause) in [
        ("echo 'no libc' >&2; exit 3", usual, "it crashed (exit status: 3): no libc"),
        ("echo hello; exec sleep 600", usual, "it said `hello`"),
        ("echo '1|4|unix|nowhere|grpc|'; exit", usual, "it speaks protocol 4"),
        ("exec sleep 600", short, "it did not answer within 100ms"),
    ] {
        let workspace = Workspace::new();
        let (pool, broken) =
            (workspace.pool(Limits { start, ..Limits::default() }), workspace.wrapped("random", script));
        let error = pool.load(&broken).await.err().unwrap();
        assert!(error.starts_with("cannot start the plugin hashicorp/random") && error.contains(cause), "{error}");
        until("it ends", || !workspace.starts().into_iter().any(is_running)).await;
    }
}

#[tokio::test]
async fn a_schema_is_asked_for_again_only_after_a_failure_damage_or_a_new_binary() {
    let workspace = Workspace::new();
    let random = workspace.wrapped("random", "[ -e mended ] || exit 1");
    let pool = workspace.pool(Limits::default());
    assert!(pool.load(&random).await.is_err());
    fs::write(workspace.path("mended"), "").unwrap();
    let first = serde_json::to_string(&pool.load(&random).await.unwrap().schema).unwrap();
    let starts_after_load = async || {
        let schema = workspace.pool(Limits::default()).load(&random).await.unwrap().schema;
        assert!(serde_json::to_string(&schema).unwrap() == first);
        workspace.starts().len()
    };
    assert_eq!(starts_after_load().await, 2);

    let mode = |name: &str| fs::metadata(workspace.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["state", "state/plugins/schemas"].map(mode), [0o700; 2]);
    assert_eq!(fs::read_to_string(workspace.path("state/.gitignore")).unwrap(), "*\n");

    let file = workspace.path(&format!("state/plugins/schemas/hashicorp+random@{}", random.version));
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("\"string\"", "\"strong\"")).unwrap();
    assert_eq!([starts_after_load().await, starts_after_load().await], [3, 3]);
    workspace.wrapped("random", "");
    assert_eq!([starts_after_load().await, starts_after_load().await], [4, 4]);
}

/// The test runs itself again, as the program that is killed.
#[tokio::test]
async fn a_plugin_outlives_the_thread_that_started_it_and_dies_when_we_are_killed() {
    if let Some(binary) = env::var_os("HOSTED_PLUGIN") {
        let random = Installed { binary: binary.into(), ..real("random") };
        let workspace = random.binary.parent().unwrap().to_owned();
        let pool = Pool::new(Environment { private: workspace.join("state"), workspace, ..Environment::default() });
        let runtime = tokio::runtime::Handle::current();
        let thread = std::thread::spawn(move || (runtime.block_on(connect(&pool, "a", &random)), pool));
        until("it connects", || thread.is_finished()).await;
        let (plugin, _pool) = thread.join().unwrap();
        assert!(works(&plugin).await);
        return kill_process(rustix::process::getpid(), Signal::KILL).unwrap();
    }
    let workspace = Workspace::new();
    let mut host = std::process::Command::new(env::current_exe().unwrap());
    host.arg("a_plugin_outlives_the_thread").env("HOSTED_PLUGIN", workspace.wrapped("random", "").binary);
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&host.output().unwrap().status), Some(9));
    assert_eq!(workspace.starts().len(), 2);
    until("it ends", || !workspace.starts().into_iter().any(is_running)).await;
}
