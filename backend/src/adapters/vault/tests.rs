use std::fs;

use tempfile::TempDir;

use super::*;
use crate::{
    adapters::{
        sqlite::SqliteState,
        suites::secret::{change, only, secret_suite},
    },
    ports::state::Batch,
    test_servers,
};

struct Lab {
    workspace: TempDir,
    folder: [(&'static str, String); 4],
}

impl Lab {
    fn on(vault: &test_servers::Vault) -> Lab {
        Lab { workspace: TempDir::new().unwrap(), folder: vault.folder() }
    }

    fn open(&self, changes: &[(&str, &str)]) -> VaultSecrets {
        let variables = self.folder.iter().map(|(name, value)| (*name, value.as_str())).chain(changes.iter().copied());
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        let settings = Settings::from_variables(self.workspace.path(), variables).unwrap();
        let state = Arc::new(SqliteState::new(&settings.state_path));
        let secrets = VaultSecrets::new(&settings, settings.team.vault.as_ref().unwrap(), state, None);
        VaultSecrets { poll: Duration::from_millis(50), ..secrets }
    }

    fn path(&self, section: &str, name: &str) -> String {
        format!("secret/{section}/{}/{name}", self.folder[3].1)
    }
}

fn storage() -> ((), impl Fn() -> Arc<dyn SecretBackend>) {
    let lab = Lab::on(test_servers::Vault::shared());
    ((), move || Arc::new(lab.open(&[])) as Arc<dyn SecretBackend>)
}

secret_suite!(storage());

async fn every_call_fails(secrets: &VaultSecrets, code: ErrorCode, cause: &str) {
    for error in [
        secrets.get("p").await.unwrap_err(),
        secrets.get("absent").await.unwrap_err(),
        secrets.set("p", change("a", "x", None)).await.unwrap_err(),
        secrets.remove("p").await.unwrap_err(),
        secrets.projects().await.unwrap_err(),
        secrets.wrap("p", &[0; 32]).await.unwrap_err(),
        secrets.fingerprint_key().await.unwrap_err(),
    ] {
        assert!(error.code == code && error.message.contains(cause), "{error:?}");
    }
}

#[tokio::test]
async fn a_denial_a_wrong_mount_a_seal_and_an_outage_never_read_as_no_secrets() {
    let vault = test_servers::Vault::start();
    let lab = Lab::on(&vault);
    let secrets = lab.open(&[]);
    secrets.set("p", change("a", "x", Some("1"))).await.unwrap();
    vault.ask("POST", "sys/mounts/old", json!({"type": "kv"}));
    let root = ("WIREBAY_SECRET_VAULT_TOKEN", "root-token");
    for changes in [
        &[("WIREBAY_SECRET_VAULT_TOKEN", "wrong")][..],
        &[("WIREBAY_SECRET_VAULT_PATH", "anothers")],
        &[("WIREBAY_SECRET_VAULT_MOUNT", "absent"), root],
        &[("WIREBAY_SECRET_VAULT_MOUNT", "old"), root],
    ] {
        every_call_fails(&lab.open(changes), ErrorCode::AccessDenied, "access denied").await;
    }
    assert_eq!(*secrets.get("p").await.unwrap(), only("a", "x", "1"));
    vault.ask("PUT", "sys/seal", json!({}));
    every_call_fails(&secrets, ErrorCode::Unavailable, "sealed").await;
    drop(vault);
    every_call_fails(&secrets, ErrorCode::Unavailable, "Vault at http://127.0.0.1").await;
}

#[tokio::test]
async fn a_token_file_is_read_anew_for_each_request() {
    let lab = Lab::on(test_servers::Vault::shared());
    let secrets = lab.open(&[("WIREBAY_SECRET_VAULT_TOKEN", ""), ("WIREBAY_SECRET_VAULT_TOKEN_FILE", "token")]);
    assert!(secrets.get("p").await.unwrap_err().message.contains("cannot read the Vault token"));
    fs::write(lab.workspace.path().join("token"), "expired\n").unwrap();
    assert_eq!(secrets.get("p").await.unwrap_err().code, ErrorCode::AccessDenied);
    fs::write(lab.workspace.path().join("token"), format!("{}\r\n", lab.folder[2].1)).unwrap();
    assert!(secrets.get("p").await.unwrap().is_empty());
}

#[tokio::test]
async fn a_lost_key_is_not_made_anew_and_a_misshapen_entry_is_not_overwritten() {
    let vault = test_servers::Vault::shared();
    let lab = Lab::on(vault);
    let secrets = lab.open(&[]);
    let data_key = Some(secrets.wrap("p", &[1; 32]).await.unwrap());
    secrets.state.lease("p").await.unwrap().commit(Batch { data_key, ..Batch::default() }).await.unwrap();

    vault.ask("POST", &lab.path("data", "projects/p"), json!({"data": {"password": "hunter2"}}));
    let refusal = secrets.set("p", change("a", "x", Some("1"))).await.unwrap_err().message;
    assert!(refusal.contains("must hold") && !refusal.contains("hunter2"), "{refusal}");

    for (section, cause) in [("data", "is deleted"), ("metadata", "is missing")] {
        vault.ask("DELETE", &lab.path(section, KEY), json!({}));
        assert!(secrets.wrap("q", &[2; 32]).await.unwrap_err().message.contains(cause));
    }
}
