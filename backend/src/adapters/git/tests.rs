use std::{io::Read, net::TcpListener, path::Path, process::Command};

use tempfile::TempDir;
use wirebay_runner::Providers;

use super::*;
use crate::{adapters::suites::library::library_suite, test_servers::Postgres};

fn open(workspace: &Path, url: &str, state: &str, database: Option<&str>) -> GitLibrary {
    let ours = [("WIREBAY_LIBRARY_TYPE", "git"), ("WIREBAY_LIBRARY_GIT_URL", url), ("WIREBAY_STATE_PATH", state)];
    let path = std::env::vars_os().filter(|(name, _)| name == "PATH");
    let variables = ours.map(|(name, value)| (name.into(), value.into())).into_iter().chain(path);
    let settings = Settings::from_variables(workspace, variables).unwrap();
    let local =
        |folders| LocalLibrary::new(settings.workspace.clone(), folders, Providers::built_in().resource_types());
    let database = database.map(|url| Database::new(&url.into()).unwrap());
    GitLibrary::new(&settings, settings.team.git.as_ref().unwrap(), database, local).unwrap()
}

fn git(folder: &Path, line: &str) {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder);
    let output = git.args(["-c", "user.name=t", "-c", "user.email=t@example.test"]).args(line.split(' ')).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
}

/// What is published is fetched by another server, which shares nothing with the backend but the pin.
fn storage(database: Option<String>) -> (TempDir, GitLibrary, impl Fn(&str, Option<&str>)) {
    let dir = tempfile::tempdir().unwrap();
    let (workspace, origin) = (dir.path().to_owned(), dir.path().join("origin"));
    git(&workspace, "init origin");
    git(&origin, "commit --allow-empty -m first");
    let backend = open(&workspace, "origin", ".wirebay", database.as_deref());
    let publish = move |path: &str, text: Option<&str>| {
        let path = origin.join(path);
        fs::create_dir_all(files::parent(&path)).unwrap();
        text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        git(&origin, "add --all");
        git(&origin, "commit -m next");
        let fetch = async { open(&workspace, "origin", "other", database.as_deref()).fetch().await.unwrap() };
        std::thread::scope(|scope| _ = scope.spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(fetch)));
    };
    (dir, backend, publish)
}

mod pinned_in_a_file {
    super::library_suite!(super::storage(None));
}

mod pinned_in_postgres {
    super::library_suite!(super::storage(Some(super::Postgres::shared().database())));
}

#[tokio::test]
async fn a_pin_moves_only_from_where_it_was_seen() {
    for database in [None, Some(Postgres::shared().database())] {
        let dir = tempfile::tempdir().unwrap();
        let GitLibrary { pins, repository, .. } = open(dir.path(), "origin", ".wirebay", database.as_deref());
        let [a, b] = ["a", "b"].map(|digit| digit.repeat(40));
        for (from, to, moves) in [(None, &a, true), (None, &b, false), (Some(&b), &b, false), (Some(&a), &b, true)] {
            assert_eq!(pins.replace(from.cloned(), repository.source.at(to)).await, Ok(moves));
            assert_eq!(pins.get(&repository.source).await.unwrap().as_ref(), Some(if moves { to } else { &a }));
        }
        let other = Source { reference: "v2".into(), ..repository.source };
        assert_eq!(pins.get(&other).await, Ok(None));
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_and_no_git_is_left_waiting() {
    let (dir, silent) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut backend = open(dir.path(), &format!("http://{}/a.git", silent.local_addr().unwrap()), ".wirebay", None);
    backend.repository.timeout = Duration::from_secs(2);
    let error = backend.load().await.unwrap_err();
    assert!(error.message.contains("git did not finish within 2s"), "{error}");
    // On a busy machine it may not have come as far as to connect.
    silent.set_nonblocking(true).unwrap();
    for mut connection in silent.incoming().map_while(Result::ok) {
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        connection.read_to_end(&mut Vec::new()).expect("the connection ends with git's helper");
    }
}
