//! `wirebay.lock`, which is kept in git so that every clone of a workspace marks its objects alike, and runs the same
//! plugins. Everything here blocks.

use crate::ports::plugins::Pin;
use std::{collections::BTreeMap, fs, path::Path};

use semver::Version;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, json};
use wirebay_library::{PluginAddress, is_id};

use crate::{
    Error, ErrorCode,
    util::{
        files::{self, FolderLock, Mode},
        yaml::to_yaml,
    },
};

pub(super) type Pins = BTreeMap<PluginAddress, Pin>;

/// Other keys are left alone.
#[derive(Deserialize)]
struct Head {
    version: u32,
    owner: Option<String>,
}

#[derive(Deserialize)]
struct Body {
    plugins: Option<BTreeMap<String, Pin>>,
}

pub(super) fn owner(path: &Path) -> Result<String, Error> {
    let text = match read(path)? {
        Some(text) => text,
        None => create(path)?,
    };
    parse(&text).map_err(|cause| wrong(path, &cause))
}

pub(super) fn pins(path: &Path) -> Result<Pins, Error> {
    read(path)?.map_or(Ok(Pins::new()), |text| parse_pins(&text).map_err(|cause| wrong(path, &cause)))
}

/// Changes the pins as they are on disk, with no other writer in between, and leaves the rest of the file as it is.
pub(super) fn edit<T>(path: &Path, change: impl FnOnce(&mut Pins) -> Result<T, Error>) -> Result<T, Error> {
    let _lock = FolderLock::acquire(files::parent(path)).map_err(|cause| files::unavailable("lock", path, cause))?;
    let text = match read(path)? {
        Some(text) => text,
        None => create(path)?,
    };
    let before = parse_pins(&text).map_err(|cause| wrong(path, &cause))?;
    let mut pins = before.clone();
    let result = change(&mut pins)?;
    if pins != before {
        let text = rewrite(&text, &pins).map_err(|cause| wrong(path, &cause))?;
        files::write_atomic(path, text.as_bytes(), Mode::Keep)
            .map_err(|cause| files::unavailable("write", path, cause))?;
    }
    Ok(result)
}

fn read(path: &Path) -> Result<Option<String>, Error> {
    let bytes = files::optional(fs::read(path)).map_err(|cause| files::unavailable("read", path, cause))?;
    bytes.map(|bytes| files::decode_file(path, &bytes)).transpose()
}

/// Creates the file, and returns its text. If another process was first, returns that one's.
fn create(path: &Path) -> Result<String, Error> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|cause| files::unavailable("make an owner id for", path, cause))?;
    let text = format!(
        "# Keep this file in git: the owner id tells this workspace's objects from anyone else's.\n\
         version: 1\nowner: \"{}\"\n",
        hex::encode(random)
    );
    files::create_atomic(path, text.as_bytes(), Mode::Keep)
        .map_err(|cause| files::unavailable("write", path, cause))?;
    Ok(read(path)?.unwrap_or(text))
}

fn wrong(path: &Path, cause: &str) -> Error {
    Error::new(ErrorCode::Settings, format!("{} {cause}", path.display()))
}

fn broken(cause: &str) -> String {
    format!("is broken: {cause}; restore it from git")
}

fn yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(text)
        .map_err(|error| broken(error.without_snippet().to_string().lines().next().unwrap_or_default()))
}

/// Returns the owner.
fn parse(text: &str) -> Result<String, String> {
    match yaml(text)? {
        Head { version: version @ 2.., .. } => {
            Err(format!("has version {version}, and this Wirebay reads version 1; upgrade Wirebay"))
        }
        Head { version: 1, owner: Some(owner) } if is_id(&owner) => Ok(owner),
        _ => Err(broken("it needs `version: 1` and an `owner` of 1 to 64 letters, digits, `_` and `-`")),
    }
}

fn parse_pins(text: &str) -> Result<Pins, String> {
    parse(text)?;
    let mut pins = Pins::new();
    for (address, pin) in yaml::<Body>(text)?.plugins.unwrap_or_default() {
        let plugin: PluginAddress = address.parse().map_err(|cause: String| broken(&cause))?;
        if pin.version.parse::<Version>().is_err() {
            return Err(broken(&format!("{plugin} is pinned at `{}`, which is not a version like 1.2.3", pin.version)));
        }
        if let Some(name) = &pin.name {
            check_name(&pins, &plugin, name).map_err(|cause| broken(&cause))?;
        }
        if pins.insert(plugin.clone(), pin).is_some() {
            return Err(broken(&format!("it pins {plugin} twice")));
        }
    }
    Ok(pins)
}

pub(super) fn check_name(pins: &Pins, plugin: &PluginAddress, name: &str) -> Result<(), String> {
    if !is_id(name) {
        return Err(format!("`{name}` cannot be the name of {plugin}: a name is 1 to 64 letters, digits, `_` and `-`"));
    }
    match pins.iter().find(|(other, pin)| *other != plugin && pin.name.as_deref() == Some(name)) {
        Some((other, _)) => Err(format!("`{name}` is the name of {other}, so {plugin} needs another (`--name`)")),
        None => Ok(()),
    }
}

/// Puts a new `plugins:` block in the place of the old one.
fn rewrite(text: &str, pins: &Pins) -> Result<String, String> {
    let block = if pins.is_empty() { String::new() } else { to_yaml(&json!({"plugins": pins}).into()) };
    let lines: Vec<_> = text.lines().map(|line| format!("{line}\n")).collect();
    let start = lines.iter().position(|line| line.starts_with("plugins:")).unwrap_or(lines.len());
    let below = lines.iter().enumerate().skip(start + 1).take_while(|(_, line)| line.starts_with([' ', '#', '\n']));
    let last = below.filter(|(_, line)| line.starts_with(' ')).last().map_or(start, |(index, _)| index);
    let spliced = [lines[..start].concat(), block.clone(), lines.get(last + 1..).unwrap_or_default().concat()].concat();
    let rest = |text: &str| {
        let mut rest: Map<String, serde_json::Value> = yaml(text)?;
        rest.shift_remove("plugins");
        rest.insert("owner".to_owned(), parse(text)?.into());
        Ok::<_, String>(rest)
    };
    if parse_pins(&spliced).as_ref() == Ok(pins) && rest(&spliced) == rest(text) {
        return Ok(spliced);
    }
    // The file has another layout, such as JSON, so it is rewritten, and only its leading comments are kept.
    let heading: String = lines.into_iter().take_while(|line| line.starts_with(['#', '\n'])).collect();
    Ok(heading + &to_yaml(&json!(rest(text)?).into()) + &block)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_who_ask_at_once_get_the_same_owner() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("wirebay.lock");
        let owners = std::thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(|| owner(&path).unwrap())).map(|thread| thread.join().unwrap())
        });
        assert_eq!(owners[0].len(), 32);
        assert!(owners.iter().all(|it| *it == owners[0]));
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn an_owner_that_looks_like_a_number_is_text_and_other_keys_are_allowed() {
        assert_eq!(parse("version: 1\nowner: 0012e4\nplugins: {}\n").unwrap(), "0012e4");
    }

    #[test]
    fn a_broken_or_newer_file_is_an_error_and_stays_as_it_is() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("wirebay.lock");
        for (text, expected) in [
            ("", "is broken"),
            ("version: 1\n", "needs `version: 1` and an `owner`"),
            ("version: 1\n<<<<<<< HEAD\nowner: a\n=======\nowner: b\n>>>>>>> theirs\n", "line"),
            ("version: 2\nowner: a\n", "upgrade Wirebay"),
        ] {
            fs::write(&path, text).unwrap();
            let message = owner(&path).unwrap_err().message;
            assert!(message.contains("wirebay.lock") && message.contains(expected), "{message}");
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }

    #[test]
    fn an_edit_of_the_pins_keeps_comments_and_unknown_keys_in_any_layout() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("wirebay.lock");
        let ours = "# Mine.\nversion: 1\nowner: 0012e4\nplugins:\n  a/b:\n    version: 1.0.0\n    why: 7\n\n# Too.\nmore: [1]\n";
        let json = "# Mine.\n{version: 1, owner: 0012e4, more: [1], plugins: {a/b: {version: 1.0.0, why: 7}}}";
        for text in [ours, &format!("\u{feff}{}", ours.replace('\n', "\r\n")), json] {
            fs::write(&path, text).unwrap();
            let pin = Pin { name: Some("123".into()), ..Pin::new(&Version::new(2, 0, 0), vec!["zh:00".into()]) };
            edit(&path, |pins| Ok(pins.insert("127.0.0.1:1/c/d".parse().unwrap(), pin.clone()))).unwrap();
            let after = fs::read_to_string(&path).unwrap();
            assert!(after.starts_with("# Mine.\n") && after.contains("why: 7") && after.contains("more:"), "{after}");
            assert_eq!(after.ends_with("\n\n# Too.\nmore: [1]\n"), text != json, "{after}");
            assert_eq!((owner(&path).unwrap().as_str(), pins(&path).unwrap().values().next()), ("0012e4", Some(&pin)));
        }
    }

    #[test]
    fn a_pin_that_makes_no_sense_is_named() {
        for (plugins, expected) in [
            ("{a/b: {version: ../x}}", "a/b is pinned at `../x`"),
            ("{a/b: {name: b}}", "version"),
            ("{a/b/c/d: {version: 1.0.0}}", "does not name a plugin"),
            ("{b: {version: 1.0.0}, hashicorp/b: {version: 1.0.0}}", "pins hashicorp/b twice"),
            ("{a/b: {version: 1.0.0, name: a.b}}", "`a.b` cannot be the name"),
            ("{a/b: {version: 1.0.0, name: b}, c/b: {version: 1.0.0, name: b}}", "`b` is the name of a/b"),
        ] {
            let message = parse_pins(&format!("version: 1\nowner: a\nplugins: {plugins}\n")).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
