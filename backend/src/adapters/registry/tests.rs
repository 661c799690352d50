use std::fs;

use tempfile::TempDir;

use super::*;

/// A workspace whose mirror has `HOST/hashicorp/NAME/VERSION` for each of `mirrored`.
fn workspace(mirrored: &[(&str, &str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (host, name, version) in mirrored {
        let folder = dir.path().join(format!("mirror/{host}/hashicorp/{name}/{version}/{}", mirror::platform_name()));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("LICENSE"), "").unwrap();
        fs::write(folder.join(format!("terraform-provider-{name}_v{version}_x5")), "").unwrap();
    }
    dir
}

fn store(dir: &TempDir) -> Store {
    let variables = [("WIREBAY_PLUGIN_DIRS", "absent,mirror"), ("WIREBAY_PLUGIN_DOWNLOADS", "off")];
    Store::new(
        &Settings::from_variables(dir.path(), variables.map(|(name, value)| (name.into(), value.into()))).unwrap(),
    )
}

fn address(text: &str) -> PluginAddress {
    text.parse().unwrap()
}

const TOFU: &str = PluginAddress::DEFAULT_HOST;
const TERRAFORM: &str = "registry.terraform.io";

#[tokio::test]
async fn the_first_use_pins_and_the_pin_holds_until_the_file_is_edited() {
    let dir = workspace(&[(TOFU, "a", "1.2.0"), (TERRAFORM, "a", "1.10.0"), (TOFU, "a", "2.0.0")]);
    let (store, a) = (store(&dir), address("a"));
    assert!(store.pins().unwrap().is_empty() && !store.lock_file().exists());
    assert_eq!(store.pin(&a, Some("~> 1.0")).await.unwrap(), "1.10.0");
    assert_eq!(store.pin(&a, None).await.unwrap(), "1.10.0");
    let message = store.pin(&a, Some(">= 2")).await.unwrap_err();
    assert!(message.contains("wirebay plugin upgrade hashicorp/a --version '>= 2'"), "{message}");

    for (least, expected) in [("1.2.0", "1.10.0"), ("", "1.10.0"), ("2.0.0", "2.0.0")] {
        let installed = store.fetch(&a, least, &|_, _| {}).await.unwrap();
        assert_eq!(installed.version, expected);
        assert!(installed.binary.ends_with(format!("terraform-provider-a_v{expected}_x5")));
    }
    let text = fs::read_to_string(store.lock_file()).unwrap();
    fs::write(store.lock_file(), text.replace("1.10.0", "2.0.0")).unwrap();
    assert_eq!(store.pin(&a, Some(">= 2")).await.unwrap(), "2.0.0");
}

#[tokio::test]
async fn the_public_registries_share_a_mirror_and_no_other_host_does() {
    let dir = workspace(&[(TOFU, "a", "1.0.0")]);
    let store = store(&dir);
    assert_eq!(store.pin(&address("registry.terraform.io/hashicorp/a"), None).await.unwrap(), "1.0.0");
    let message = store.pin(&address("other.test/hashicorp/a"), None).await.unwrap_err();
    assert!(
        message.contains("WIREBAY_PLUGIN_DIRS") && message.contains("WIREBAY_PLUGIN_DOWNLOADS is off"),
        "{message}"
    );
    let message = store.pin(&address("a"), Some("> 1")).await.unwrap_err();
    assert!(message.contains("`> 1`") && message.contains("only 1.0.0"), "{message}");
}

#[tokio::test(flavor = "multi_thread")]
async fn stores_that_pin_at_once_lose_no_pin() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let dir = workspace(&names.map(|name| (TOFU, name, "1.0.0")));
    let pinning =
        names.map(|name| (store(&dir), address(name))).map(|(it, name)| async move { it.pin(&name, None).await });
    futures::future::try_join_all(pinning).await.unwrap();
    assert_eq!(store(&dir).pins().unwrap().len(), names.len());
}
