use age::secrecy::ExposeSecret;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn load(dotenv: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Settings, Error> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(".env"), dotenv).unwrap();
    Settings::from_variables(dir.path(), variables.iter().map(|(name, value)| (name.into(), value.into())))
}

fn inherited(settings: &Settings) -> Vec<(&str, &str)> {
    let variables = settings.environment.variables.iter();
    variables.map(|(name, value)| (name.to_str().unwrap(), value.to_str().unwrap())).collect()
}

#[test]
fn with_nothing_set_the_defaults_lie_in_the_workspace_and_the_identity_outside() {
    let it = load("", &[("HOME", "/home/me"), ("XDG_CONFIG_HOME", "")]).unwrap();
    let expected = ["library", "projects", ".wirebay", "secrets"].map(|name| it.workspace.join(name));
    assert_eq!([&it.module_folders[0], &it.blueprints_folder, &it.state_path, &it.secret_path], expected.each_ref());
    assert_eq!(it.identity_file.unwrap(), Path::new("/home/me/.config/wirebay/identity.txt"));
    assert_eq!((it.parallelism, it.url, it.token), (32, None, None));

    let it = load("", &[("HOME", "/home/me"), ("XDG_CONFIG_HOME", "/config")]).unwrap();
    assert_eq!(it.identity_file.unwrap(), Path::new("/config/wirebay/identity.txt"));
    assert_eq!(load("", &[]).unwrap().identity_file, None);
}

#[test]
fn the_environment_comes_before_the_file_and_empty_is_unset() {
    let file = "WIREBAY_RUNNER_PARALLELISM=2\nWIREBAY_TOKEN=file\nWIREBAY_URL=\nA=file\nB=first\nB=last\n";
    let it = load(file, &[("WIREBAY_RUNNER_PARALLELISM", "3"), ("WIREBAY_TOKEN", ""), ("A", "process")]).unwrap();
    assert_eq!((it.parallelism, it.token.as_deref(), &it.url), (3, Some("file"), &None));
    assert_eq!(inherited(&it), [("A", "process"), ("B", "last")]);
}

#[test]
fn paths_start_at_the_workspace_or_at_home() {
    let it = load("WIREBAY_LIBRARY_LOCAL_MODULES=./my modules/, /shared,~/mine,", &[("HOME", "/home/me")]).unwrap();
    assert_eq!(it.module_folders, [it.workspace.join("my modules"), "/shared".into(), "/home/me/mine".into()]);
}

#[test]
fn values_mean_what_people_expect() {
    for (line, expected) in [
        ("export A = b", "b"),
        ("  A=two words  # comment", "two words"),
        ("A=a#b", "a#b"),
        ("A= # comment", ""),
        ("A=it's \"so\"", "it's \"so\""),
        (r"A=C:\new\table", r"C:\new\table"),
        ("A=a=b==", "a=b=="),
        ("A=5$ or $5 or \\$x", "5$ or $5 or $x"),
        (r"A='pa$word \n\' # comment", r"pa$word \n\"),
        (r#"A="one\ntwo \"\$x\" \d # kept""#, "one\ntwo \"$x\" \\d # kept"),
        ("A=\"one\n# two\nthree\"", "one\n# two\nthree"),
        ("A=$MY_HOME/${MY_HOME}/${NONE:-é}", "$\"/$\"/é"),
        ("B=b\nA=\"$B\"", "b"),
    ] {
        let it = load(line, &[("MY_HOME", "$\"")]).unwrap_or_else(|error| panic!("{line}: {error}"));
        assert_eq!(inherited(&it)[0], ("A", expected), "{line}");
    }
}

#[test]
fn every_way_of_saving_the_file_gives_the_same_values() {
    let text = "# é\r\nA=é\r\nB=\"x\r\ny\"\r\n";
    let marked = format!("\u{feff}{text}");
    for bytes in [
        text.as_bytes().to_vec(),
        marked.as_bytes().to_vec(),
        text.replace('\n', "").into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(inherited(&load(bytes, &[]).unwrap()), [("A", "é"), ("B", "x\ny")]);
    }
}

#[test]
fn a_file_that_is_not_text_is_refused_with_the_place_and_the_fix() {
    let unmarked: Vec<_> = "A=hunter2\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, place) in
        [(&unmarked[..], ".env:1: at column 2"), (&b"A=a\nD=hunter2\xe9\n"[..], ".env:2: at column 10")]
    {
        let fix = "save the file as UTF-8, or as UTF-16 with a byte-order mark";
        assert_eq!(load(bytes, &[]).unwrap_err().message, format!("{place}, this is not valid UTF-8 text; {fix}"));
    }
}

#[test]
fn a_default_may_use_variables_and_is_read_only_when_it_is_needed() {
    for (line, expected) in [
        ("A=${NONE:-${B}}", "b$"),
        ("A=${B:-${NONE}}/x", "b$/x"),
        ("A=<${NONE:-${EMPTY:-1${B}2}3}>", "<1b$23>"),
        ("A=${NONE:-$B/x}", "b$/x"),
        (r#"A="${NONE:-\"$B\"\n}""#, "\"b$\"\n"),
        (r"A=${NONE:-\${B}}", "${B}"),
        (r"A=${NONE:-C:\new}", r"C:\new"),
        ("A='${NONE:-${B}}'", "${NONE:-${B}}"),
    ] {
        let it = load(line, &[("B", "b$"), ("EMPTY", "")]).unwrap_or_else(|error| panic!("{line}: {error}"));
        assert_eq!(inherited(&it)[0], ("A", expected), "{line}");
    }
    let deep = format!("A={}x{}", "${NONE:-".repeat(100_000), "}".repeat(100_000));
    for (line, cause) in [
        ("A=${NONE:-${NEITHER}}", "not set"),
        ("A=${NONE:-pa$word}", "not set"),
        ("A=${NONE:-${B}", "never closed"),
        ("A=${${B}:-x}", "name cannot hold"),
        (deep.as_str(), "more than 16 deep"),
    ] {
        let error = load(line, &[("B", "b")]).unwrap_err();
        assert!(error.message.starts_with(".env:1:") && error.message.contains(cause), "{error}");
    }
}

#[test]
fn each_broken_line_is_named_and_none_is_quoted() {
    let file = b"A='one\ntwo'\nhunter2\nB=pa$hunter2\nC=\"a\"hunter2\n9 hunter2=x\nD=${hunter2\nE=\"hunter2\n";
    let error = load(file, &[]).unwrap_err();
    let places: Vec<_> = error.message.lines().map(|line| line.split_once(' ').unwrap().0).collect();
    assert_eq!(places, [".env:3:", ".env:4:", ".env:5:", ".env:6:", ".env:7:", ".env:8:"]);
    assert!(error.message.contains("single quotes") && !error.message.contains("hunter2"), "{error}");
}

#[test]
fn every_wrong_setting_is_named_with_its_origin_and_its_valid_values() {
    let file = "WIREBAY_LIBRARY_TYPE=git\nWIREBAY_SECRET_TYPE=valut\nWIREBAY_STATE_PAHT=x\nWIREBAY_PASSPHRASE=hunter2\n\
                WIREBAY_URL=me:hunter2@host\nWIREBAY_TOKEN=hunter2 x\nWIREBAY_DATABASE_URL=mysql://me:hunter2@host\n";
    let error = load(file, &[("WIREBAY_RUNNER_PARALLELISM", "0")]).unwrap_err();
    assert_eq!(error.code, ErrorCode::Settings);
    assert_eq!(
        error.message.lines().collect::<Vec<_>>(),
        [
            "in the environment: WIREBAY_RUNNER_PARALLELISM is `0`; it must be a whole number from 1 to 10000",
            ".env:1: WIREBAY_LIBRARY_TYPE is `git`, so set WIREBAY_LIBRARY_GIT_URL",
            ".env:2: WIREBAY_SECRET_TYPE is `valut`; it must be `local` or `postgres` or `vault`",
            ".env:3: WIREBAY_STATE_PAHT is not a setting; did you mean WIREBAY_STATE_PATH?",
            ".env:4: WIREBAY_PASSPHRASE is not a setting; did you mean WIREBAY_SECRET_PASSPHRASE?",
            ".env:5: WIREBAY_URL must be a URL that starts with http:// or https://, such as http://127.0.0.1:7310",
            ".env:6: WIREBAY_TOKEN may hold only ASCII letters, digits and punctuation",
            ".env:7: WIREBAY_DATABASE_URL must be a URL that starts with postgres:// or postgresql://",
        ]
    );
}

#[test]
fn other_variables_of_ours_pass_and_children_get_none_of_them() {
    let variables = ["WIREBAY_WEB_DIST", "WIREBAY_PLUGIN_DIRS", "WIREBAY_BIN", "WIREBAY_TOKEN"].map(|name| (name, "x"));
    assert_eq!(inherited(&load("WIREBAY_SECRET_PASSPHRASE=x", &variables).unwrap()), []);
}

#[test]
fn debug_output_holds_no_secret() {
    let file =
        "WIREBAY_TOKEN=hunter2\nWIREBAY_SECRET_PASSPHRASE=hunter2\nWIREBAY_URL=http://me:hunter2@host\nA=hunter2";
    let it = load(file, &[]).unwrap();
    assert_eq!(it.passphrase.as_ref().unwrap().expose_secret(), "hunter2");
    assert!(!format!("{it:?}").contains("hunter2"));
}

#[test]
fn a_workspace_must_be_a_folder_and_a_folder_named_env_is_passed_over() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("file"), "").unwrap();
    for (name, expected) in [("file", "file is not a folder"), ("none", "none does not exist")] {
        assert!(Settings::from_variables(&dir.path().join(name), []).unwrap_err().message.ends_with(expected));
    }
    fs::create_dir(dir.path().join(".env")).unwrap();
    assert!(Settings::from_variables(dir.path(), []).is_ok());
}

#[test]
fn the_state_folder_is_private_and_ignores_itself_unless_it_holds_the_users_files() {
    let dir = tempfile::tempdir().unwrap();
    let folder = Settings::from_variables(dir.path(), []).unwrap().private_dir().unwrap();
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_to_string(folder.join(".gitignore")).unwrap(), "*\n");
    make_private(dir.path()).unwrap();
    assert!(!dir.path().join(".gitignore").exists());
}

proptest::proptest! {
    #[test]
    fn any_value_without_a_single_quote_comes_through_single_quotes(value in "[^'\r\u{0}\u{fffd}]{0,20}") {
        let it = load(format!("A='{value}'"), &[]).unwrap();
        assert_eq!(inherited(&it), [("A", value.as_str())]);
    }

    #[test]
    fn any_file_is_read_or_refused_with_a_line(text in r#"[A=\\"'$#{}:é\n -]{0,30}"#) {
        assert!(load(text, &[]).err().is_none_or(|error| error.message.starts_with(".env:")));
    }
}
