//! What the body and the project file say, and which backend that comes to.

use std::{
    fs,
    path::{Path, PathBuf},
};

use wirebay_library::{Hasher, Map, Value, joined, read_data, settled};

use crate::{
    Environment,
    contract::tool::Site,
    drivers::programs::shared::{Env, given, given_map, process_text},
};

pub(super) struct Settings {
    pub config: Map,
    pub env: Env,
    pub stack: Option<String>,
    backend: Option<String>,
}

/// `Pulumi.yaml`.
pub(super) struct Project {
    pub name: String,
    extension: &'static str,
    backend: Option<String>,
    config_dir: String,
    /// The keys that it gives a value.
    preset: Vec<String>,
}

impl Project {
    /// `read` gives a file of the program's folder.
    pub(super) fn find(read: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Project, String> {
        let found = ["yaml", "yml", "json"].into_iter().find_map(|it| Some((it, read(&format!("Pulumi.{it}"))?)));
        let (extension, content) = found.ok_or("the program's folder has no Pulumi.yaml")?;
        let file = format!("Pulumi.{extension}");
        let data = read_data(&file, &content).map_err(|problem| problem.to_string())?;
        let text = |path: &[&str]| {
            let value = path.iter().try_fold(&data, |value, name| value.as_map()?.get(*name))?;
            value.as_text().map(String::from).filter(|text| !text.is_empty())
        };
        let config = data.as_map().and_then(|it| it.get("config")?.as_map()).into_iter().flatten();
        let has_value = |entry: &Value| {
            let value = |map: &Map| ["default", "value"].iter().any(|it| map.get(*it).is_some_and(|it| !it.is_null()));
            entry.as_map().map_or(!entry.is_null(), value)
        };
        Ok(Project {
            preset: config.filter(|(_, entry)| has_value(entry)).map(|(key, _)| key.clone()).collect(),
            name: text(&["name"]).ok_or(format!("{file} has no `name`"))?,
            extension,
            backend: text(&["backend", "url"]),
            config_dir: text(&["stackConfigDir"]).or(text(&["config"])).unwrap_or_default(),
        })
    }

    /// Each way to write a config key, the usual one first.
    pub(super) fn spellings(&self, key: &str) -> Vec<String> {
        let (namespace, name) = key.split_once(':').unwrap_or((&self.name, key));
        let short = (namespace == self.name).then(|| name.to_owned());
        [format!("{namespace}:{name}"), format!("{namespace}:config:{name}")].into_iter().chain(short).collect()
    }

    /// To a program a null is a key that is absent, which one with a default never is.
    pub(super) fn check_nulls(&self, config: &Map) -> Result<(), String> {
        let is_preset = |key: &str| self.spellings(key).iter().any(|it| self.preset.contains(it));
        match config.iter().find(|(key, value)| value.is_null() && is_preset(key)) {
            Some((key, _)) => Err(format!(
                "the config `{key}` is null, but pulumi would put the default of Pulumi.{} in its place; leave it out, \
                 or remove that default",
                self.extension
            )),
            None => Ok(()),
        }
    }

    /// The stack's config file, relative to the program's folder.
    pub(super) fn stack_file(&self, stack: &str) -> PathBuf {
        Path::new(&self.config_dir).join(format!("Pulumi.{}.{}", bare(stack), self.extension))
    }
}

/// A stack's name without its organization and project.
fn bare(stack: &str) -> &str {
    stack.rsplit('/').next().unwrap_or(stack)
}

/// The stack's name. It is the same in a plan as in the update after it, since programs name objects after their stack.
pub(super) fn stack_name(project: &str, key: &str) -> String {
    let plain = key.chars().map(|it| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' });
    let digest = Hasher::default().bytes(project).bytes(key).finish();
    let suffix: String = digest.as_str().chars().filter(char::is_ascii_alphanumeric).take(8).collect();
    format!("{}-{}", plain.take(24).collect::<String>().trim_end_matches('-'), suffix.to_lowercase())
}

impl Settings {
    pub(super) fn read(settings: &Map) -> Result<Settings, String> {
        let (given, env) = (|name| given(settings, name), Env::read(settings)?);
        let [stack, backend] =
            ["stack", "backend"].map(|name| given(name).map(|it| process_text(name, it)).transpose());
        let (stack, backend, config) = (stack?, backend?, given_map(settings, "config")?);
        let is_name =
            |it: &str| !it.is_empty() && it.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
        if given("stack").is_some_and(Value::is_secret) {
            return Err("`stack` cannot be a secret, since pulumi takes it on its command line".to_owned());
        }
        if let Some(stack) = stack.as_ref().filter(|it| !it.splitn(3, '/').all(is_name)) {
            return Err(format!("`stack` is {stack:?}; write it like `prod` or `organization/project/prod`"));
        }
        if backend.is_some() && stack.is_none() {
            return Err("`backend` needs `stack`, the name of the stack that it holds".to_owned());
        }
        if backend.as_ref().is_some_and(|it| !it.contains("://")) {
            return Err("`backend` must be a URL, such as `s3://states` or `file://../state`".to_owned());
        }
        if let Some(key) = config.keys().find(|key| key.split(':').count() > 2 || key.split(':').any(str::is_empty)) {
            return Err(format!("`config` has the key {key:?}; write it like `name` or `aws:region`"));
        }
        Ok(Settings { config, env, stack, backend })
    }

    /// In the order in which the tool looks, with a folder made absolute. `None` if the user has never logged in.
    pub(super) fn backend(&self, environment: &Environment, project: &Project, origin: &Path) -> Option<String> {
        let variable = |name| self.env.variable(environment, name).map(str::to_owned);
        let login = || {
            let home = || Some(format!("{}/.pulumi", variable("HOME")?));
            let folder = variable("PULUMI_CREDENTIALS_PATH").or_else(|| variable("PULUMI_HOME")).or_else(home)?;
            let content = fs::read(origin.join(folder).join("credentials.json")).ok()?;
            serde_json::from_slice::<serde_json::Value>(&content).ok()?["current"].as_str().map(str::to_owned)
        };
        let named = self.backend.clone().or_else(|| variable("PULUMI_BACKEND_URL")).or(project.backend.clone());
        let url = named.or_else(login).filter(|url| !url.is_empty())?;
        let Some(rest) = url.strip_prefix("file://") else { return Some(url) };
        let (path, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let path = match (Path::new(path).strip_prefix("~"), variable("HOME")) {
            (Ok(below), Some(home)) => Path::new(&home).join(below),
            _ => origin.join(path),
        };
        Some(format!("file://{}{query}", joined(Path::new(""), &path).display()))
    }

    pub(super) fn is_in_cloud(&self, site: &Site<'_>, project: &Project) -> bool {
        self.stack.is_some()
            && self.backend(site.environment, project, site.origin).is_none_or(|it| it.starts_with("http"))
    }

    /// The state's name: the same however the stack and its backend are spelt, and wherever the workspace lies. It holds no credentials.
    pub(super) fn state_name(&self, environment: &Environment, project: &Project, origin: &Path) -> Option<String> {
        Some(self.state_name_of(self.stack.as_deref()?, environment, project, origin))
    }

    pub(super) fn state_name_of(
        &self,
        stack: &str,
        environment: &Environment,
        project: &Project,
        origin: &Path,
    ) -> String {
        let url = self.backend(environment, project, origin).unwrap_or_else(|| "https://api.pulumi.com".to_owned());
        let (scheme, rest) = url.split_once("://").unwrap_or(("https", &url));
        let rest = rest.split('?').next().unwrap_or(rest).trim_end_matches('/');
        let place = match scheme {
            "file" => folder_name(environment, rest),
            _ => rest.rsplit('@').next().unwrap_or(rest).replace("app.pulumi.com", "api.pulumi.com"),
        };
        // Only a service has organizations.
        let owner = stack.split_once('/').filter(|_| scheme.starts_with("http")).map(|(owner, _)| format!("{owner}/"));
        format!("the stack {}{} of {} at {scheme}://{place}", owner.unwrap_or_default(), bare(stack), project.name)
    }
}

/// A folder's name with no link in it, relative to the workspace if it lies there.
fn folder_name(environment: &Environment, folder: &str) -> String {
    let folder = settled(&environment.workspace.join(folder));
    match folder.strip_prefix(settled(&environment.workspace)) {
        Ok(inside) => format!("./{}", inside.display()),
        Err(_) => folder.display().to_string(),
    }
}

/// The canonical spelling of a state's name. `None` unless it names a stack in a folder.
pub(crate) fn resolved_state_name(environment: &Environment, name: &str) -> Option<String> {
    let (stack, folder) = name.split_once(" at file://")?;
    Some(format!("{stack} at file://{}", folder_name(environment, folder)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn home(settings: serde_json::Value) -> Result<Option<String>, String> {
        let file = b"\xef\xbb\xbfname: shop\r\nbackend: {url: 'file://../state'}\r\n";
        let project = Project::find(|name| (name == "Pulumi.yml").then(|| file.to_vec()))?;
        let environment = Environment { workspace: "/w".into(), ..Environment::default() };
        let settings = Settings::read(Value::from(settings).as_map().unwrap())?;
        Ok(settings.state_name(&environment, &project, Path::new("/w/library/../code/app")))
    }

    #[test]
    fn a_stack_has_one_name_however_it_is_spelt() {
        let expected = Ok(Some("the stack prod of shop at file://./code/state".to_owned()));
        assert_eq!(home(json!({"stack": "prod"})), expected);
        assert_eq!(home(json!({"stack": "organization/shop/prod", "backend": "file:///w/code/state/?a=b"})), expected);
        let named = home(json!({"stack": "prod", "backend": "postgres://me:hunter2@db/states"}));
        assert_eq!(named.unwrap().unwrap(), "the stack prod of shop at postgres://db/states");
        assert_eq!(home(json!({"stack": null})), Ok(None));
    }

    #[test]
    fn a_folder_has_one_name_through_links_and_so_has_a_record_that_names_a_link() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("real/state")).unwrap();
        std::os::unix::fs::symlink("real", top.path().join("w")).unwrap();
        std::os::unix::fs::symlink("state", top.path().join("real/link")).unwrap();
        let environment = Environment { workspace: top.path().join("w"), ..Environment::default() };
        let project = Project::find(|_| Some(b"name: shop".to_vec())).unwrap();
        let expected = Some("the stack prod of shop at file://./state".to_owned());
        let absolute = format!("{}/real/./link//", top.path().display());
        for folder in ["../state", "../link/", "~/w/link", "~/real/state?no_tmp_dir=1", &absolute] {
            let body = json!({"stack": "prod", "backend": format!("file://{folder}"), "env": {"HOME": top.path()}});
            let settings = Settings::read(Value::from(body).as_map().unwrap()).unwrap();
            assert_eq!(
                settings.state_name(&environment, &project, &environment.workspace.join("app")),
                expected,
                "{folder}"
            );
        }
        assert_eq!(resolved_state_name(&environment, "the stack prod of shop at file://./link"), expected);
    }

    #[test]
    fn bad_settings_are_named() {
        for (settings, cause) in [
            (json!({"backend": "s3://b"}), "`backend` needs `stack`"),
            (json!({"stack": "a b"}), "`stack` is \"a b\""),
            (json!({"stack": "a", "backend": "state"}), "must be a URL"),
            (json!({"config": [1]}), "`config` must be a map"),
            (json!({"config": {"a:b:c": 1}}), "the key \"a:b:c\""),
            (json!({"env": {"A": [1]}}), "`env.A` must be text"),
        ] {
            let error = home(settings).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn keys_that_look_alike_get_stacks_of_their_own() {
        assert!(stack_name("shop", "web.Eu").starts_with("web-eu-"));
        assert_ne!(stack_name("shop", "web.eu"), stack_name("shop", "web-eu"));
        assert_ne!(stack_name("shop", "web"), stack_name("blog", "web"));
    }
}
