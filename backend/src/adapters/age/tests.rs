use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use futures::{FutureExt, StreamExt};
use tempfile::TempDir;

use super::*;
use crate::{
    adapters::{
        sqlite::SqliteState,
        suites::secret::{change, only, secret_suite},
    },
    ports::state::Batch,
    test_servers::Postgres,
};

const DOCUMENT: &str = r#"{"version": 1, "instances": {"a": {"x": "hunter2"}}}"#;
const IDENTITY: &str = "config/wirebay/identity.txt";

struct Lab(TempDir);

impl Lab {
    fn new() -> Lab {
        Lab(tempfile::tempdir().unwrap())
    }

    fn with_a_secret() -> Lab {
        let lab = Lab::new();
        lab.sh(&format!("mkdir -p secrets config/wirebay; age-keygen -o {IDENTITY}"));
        lab.encrypt(DOCUMENT, "");
        lab
    }

    fn open(&self) -> AgeSecrets {
        open(self.0.path(), "")
    }

    fn sh(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn encrypt(&self, plain: &str, flags: &str) {
        self.sh(&format!("printf %s '{plain}' | age -e {flags} -i {IDENTITY} > secrets/p.age"));
    }

    /// `age -p` insists on a terminal.
    fn on_a_terminal(&self, command: &str, passphrase: &str) {
        self.sh(&format!("printf '{passphrase}\\n{passphrase}\\n' | script -qec '{command}' /dev/null"));
    }

    /// Every folder, and every file with its checksum.
    fn contents(&self) -> String {
        self.sh("find . -name .wirebay -prune -o -type f -exec cksum {} + -o -print | sort")
    }
}

fn open(workspace: &Path, passphrase: &str) -> AgeSecrets {
    let config = ("XDG_CONFIG_HOME".into(), workspace.join("config").into());
    let settings =
        Settings::from_variables(workspace, [config, ("WIREBAY_SECRET_PASSPHRASE".into(), passphrase.into())]);
    let settings = settings.unwrap();
    AgeSecrets::new(&settings, Arc::new(SqliteState::new(&settings.state_path)))
}

fn storage() -> (Lab, impl Fn() -> Arc<dyn SecretBackend>) {
    let lab = Lab::new();
    let workspace = lab.0.path().to_owned();
    (lab, move || Arc::new(open(&workspace, "")) as _)
}

secret_suite!(storage());

mod in_postgres {
    use super::*;

    /// With the identity in the folder `config`.
    fn server(workspace: &Path, config: &str, url: &str) -> Arc<dyn SecretBackend> {
        let settings = Settings::from_variables(workspace, [("XDG_CONFIG_HOME".into(), workspace.join(config).into())]);
        let (settings, database) = (settings.unwrap(), Database::new(&url.into()).unwrap());
        Arc::new(AgeSecrets::in_postgres(&settings, database, Arc::new(SqliteState::new(&settings.state_path))))
    }

    fn storage() -> (Lab, impl Fn() -> Arc<dyn SecretBackend>) {
        let (lab, url) = (Lab::new(), Postgres::shared().database());
        let workspace = lab.0.path().to_owned();
        (lab, move || server(&workspace, "config", &url))
    }

    secret_suite!(storage());

    #[tokio::test]
    async fn recipients_and_rotation_decide_who_opens_the_rows() {
        let (lab, url) = (Lab::new(), Postgres::shared().database());
        let [ours, theirs] = ["config", "theirs"].map(|config| server(lab.0.path(), config, &url));
        ours.set("p", change("a", "x", Some("hunter2"))).await.unwrap();
        let key = lab.sh("mkdir -p theirs/wirebay; age-keygen | tee theirs/wirebay/identity.txt | age-keygen -y");
        assert_eq!(theirs.set("q", change("a", "x", Some("1"))).await.unwrap_err().code, ErrorCode::Identity);
        ours.change_access(AccessChange::Add(key.trim().into())).await.unwrap();
        theirs.set("q", change("a", "x", Some("1"))).await.unwrap();

        lab.sh(&format!("cp {IDENTITY} old"));
        ours.change_access(AccessChange::Rotate).await.unwrap();
        assert_eq!(*theirs.get("p").await.unwrap(), only("a", "x", "hunter2"));
        ours.change_access(AccessChange::Remove(key.trim().into())).await.unwrap();
        assert_eq!(theirs.get("q").await.unwrap_err().code, ErrorCode::Identity);
        assert_eq!(*ours.get("q").await.unwrap(), only("a", "x", "1"));

        let row = Postgres::shared().sql_in(&url, "select sealed from wirebay_secrets where project = 'p'");
        fs::write(lab.0.path().join("row"), row).unwrap();
        assert!(lab.sh(&format!("! age -d -i old row && age -d -i {IDENTITY} row")).contains("hunter2"));
        assert!(!lab.0.path().join("secrets").exists());
    }
}

#[tokio::test]
async fn the_stock_tool_decrypts_what_is_set_with_the_private_identity_that_is_made() {
    let lab = Lab::new();
    lab.open().set("p", change("a", "x", Some("hunter2"))).await.unwrap();
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(json(&lab.sh(&format!("age -d -i {IDENTITY} secrets/p.age"))), json(DOCUMENT));
    assert_eq!(lab.sh("head -1 secrets/p.age; ls -A secrets"), "-----BEGIN AGE ENCRYPTED FILE-----\np.age\n");
    assert!(lab.sh(&format!("cat {IDENTITY}")).contains(&lab.sh(&format!("age-keygen -y {IDENTITY}"))));
    let mode = |path: &str| fs::metadata(lab.0.path().join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(IDENTITY), mode("config/wirebay")), (0o600, 0o700));
}

#[tokio::test]
async fn files_of_the_stock_tool_are_read_binary_armored_or_with_crlf() {
    let lab = Lab::with_a_secret();
    let secrets = lab.open();
    let first = secrets.get("p").await.unwrap();
    assert_eq!(*first, only("a", "x", "hunter2"));
    lab.encrypt(DOCUMENT, "--armor");
    assert!(Arc::ptr_eq(&first, &secrets.get("p").await.unwrap()));
    lab.sh(&format!(r"sed -i 's/$/\r/' secrets/p.age {IDENTITY}"));
    assert_eq!(secrets.get("p").await.unwrap(), first);
    lab.sh(&format!(r"sed -i 's/\r//' {IDENTITY}"));
    lab.encrypt(DOCUMENT, "");
    let exported = &secrets.sealed().await.unwrap().unwrap().documents["p"];
    assert_eq!(secrets.decrypt("it", exported).await.unwrap(), DOCUMENT.as_bytes());
}

#[tokio::test]
async fn reading_and_changing_nothing_write_nothing() {
    for (lab, no_change) in [(Lab::new(), None), (Lab::with_a_secret(), Some("hunter2"))] {
        let (before, secrets) = (lab.contents(), lab.open());
        secrets.set("p", change("a", "x", no_change)).await.unwrap();
        secrets.remove("q").await.unwrap();
        assert!(secrets.get("q").await.unwrap().is_empty() && !secrets.is_locked().await);
        assert_eq!(secrets.fingerprint_key().await.unwrap().is_some(), no_change.is_some());
        assert_eq!(secrets.get("../p").await.unwrap_err().code, ErrorCode::Invalid);
        assert_eq!(lab.contents(), before);
    }
}

#[tokio::test]
async fn a_file_that_is_newer_misshapen_or_damaged_is_an_error_and_is_never_overwritten() {
    let lab = Lab::with_a_secret();
    let refused = async |expected: &str| {
        let before = lab.contents();
        let message = lab.open().set("p", change("b", "y", Some("1"))).await.unwrap_err().message;
        assert!(message.contains("p.age") && message.contains(expected) && !message.contains("hunter2"), "{message}");
        assert_eq!(lab.contents(), before);
    };
    for (plain, expected) in [
        (r#"{"version": 2, "vaults": "hunter2"}"#, "upgrade Wirebay"),
        (r#"{"version": 1, "instances": {"a": "hunter2"}}"#, "is not a map"),
        (r#"{"version": 1, "instances": {"a": {"x": ["hunter2"]}}}"#, "is not a string"),
        (r#"{"version": 1, "instances": {}, "more": "hunter2"}"#, "must hold"),
        ("hunter2", "not JSON at line 1"),
    ] {
        lab.encrypt(plain, "");
        refused(expected).await;
    }
    for damage in ["echo hunter2 >> secrets/p.age", "echo hunter2 > secrets/p.age", ": > secrets/p.age"] {
        lab.sh(damage);
        refused("damaged").await;
    }
}

#[tokio::test]
async fn a_missing_or_wrong_identity_is_an_error_that_changes_nothing() {
    let (with_file, with_key) = (Lab::with_a_secret(), Lab::new());
    let state = with_key.open().state;
    let wrapped = with_key.open().wrap("p", &[1; 32]).await.unwrap();
    state
        .lease("p")
        .await
        .unwrap()
        .commit(Batch { data_key: Some(wrapped.clone()), ..Batch::default() })
        .await
        .unwrap();

    for lab in [&with_file, &with_key] {
        let secrets = lab.open();
        secrets.get("p").await.unwrap();
        for (script, expected) in [("rm", "is missing"), ("age-keygen -o", "does not open")] {
            lab.sh(&format!("{script} {IDENTITY}"));
            let before = lab.contents();
            let mut errors = vec![secrets.unwrap("p", &wrapped).await.unwrap_err()];
            for project in ["p", "new"] {
                errors.push(secrets.set(project, change("b", "y", Some("1"))).await.unwrap_err());
                errors.push(secrets.wrap(project, &[2; 32]).await.unwrap_err());
            }
            if std::ptr::eq(lab, &with_file) {
                errors.extend([secrets.get("p").await.unwrap_err(), secrets.remove("p").await.unwrap_err()]);
            }
            for error in errors {
                assert!(error.code == ErrorCode::Identity && error.message.contains(expected), "{error}");
            }
            assert!(secrets.get("new").await.unwrap().is_empty());
            assert_eq!(lab.contents(), before);
        }
    }
}

#[tokio::test]
async fn an_identity_under_the_stock_tools_passphrase_is_locked_until_it_is_given() {
    for flags in ["-p", "-p -a"] {
        let lab = Lab::with_a_secret();
        lab.on_a_terminal(&format!("age {flags} -o locked {IDENTITY}"), "open sesame");
        lab.sh(&format!("mv locked {IDENTITY}"));
        let secrets = lab.open();
        let mut changes = secrets.watch("p");
        assert_eq!(secrets.get("p").await.unwrap_err().code, ErrorCode::Locked);
        assert_eq!(secrets.unlock("wrong").await.unwrap_err().code, ErrorCode::Locked);
        assert!(secrets.is_locked().await);
        secrets.unlock("open sesame").await.unwrap();
        assert_eq!(changes.next().now_or_never(), Some(Some(())));
        assert_eq!(*secrets.get("p").await.unwrap(), only("a", "x", "hunter2"));
    }
}

#[tokio::test]
async fn a_new_identity_is_made_under_the_passphrase_of_the_settings() {
    let lab = Lab::new();
    open(lab.0.path(), "open sesame").set("p", change("a", "x", Some("hunter2"))).await.unwrap();
    assert!(lab.open().is_locked().await);
    lab.on_a_terminal(&format!("age -d -i {IDENTITY} -o plain secrets/p.age"), "open sesame");
    assert!(lab.sh("cat plain").contains("hunter2"));
}

#[tokio::test]
async fn listed_recipients_open_secrets_and_data_keys_and_a_wrong_line_is_named() {
    let lab = Lab::with_a_secret();
    lab.sh("age-keygen -o theirs; (echo '# a colleague'; age-keygen -y theirs) > secrets/recipients.txt");
    lab.open().set("p", change("b", "y", Some("1"))).await.unwrap();
    fs::write(lab.0.path().join("wrapped"), lab.open().wrap("p", &[b'k'; 32]).await.unwrap()).unwrap();
    assert!(lab.sh("age -d -i theirs secrets/p.age").contains("hunter2"));
    assert_eq!(lab.sh("age -d -i theirs wrapped"), "k".repeat(32));

    lab.sh("tail -1 theirs >> secrets/recipients.txt");
    let message = lab.open().set("p", change("b", "y", None)).await.unwrap_err().message;
    assert!(message.ends_with("recipients.txt: line 3 is not an age public key (age1…)"), "{message}");
}
