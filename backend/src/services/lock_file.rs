//! `wirebay.lock`, which is kept in git so that every clone of a workspace marks its objects alike.

use std::{fs, path::Path};

use serde::Deserialize;
use wirebay_library::is_id;

use crate::{
    Error, ErrorCode,
    files::{self, Mode},
};

/// Other keys are left alone.
#[derive(Deserialize)]
struct LockFile {
    version: u32,
    owner: Option<String>,
}

pub(super) fn owner(path: &Path) -> Result<String, Error> {
    if !path.exists() {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|cause| files::unavailable("make an owner id for", path, cause))?;
        let text = format!(
            "# Keep this file in git: the owner id tells this workspace's objects from anyone else's.\n\
             version: 1\nowner: \"{}\"\n",
            hex::encode(random)
        );
        files::create_atomic(path, text.as_bytes(), Mode::Keep)
            .map_err(|cause| files::unavailable("write", path, cause))?;
    }
    let bytes = fs::read(path).map_err(|cause| files::unavailable("read", path, cause))?;
    parse(&files::decode_text(&bytes))
        .map_err(|cause| Error::new(ErrorCode::Settings, format!("{} {cause}", path.display())))
}

fn parse(text: &str) -> Result<String, String> {
    let broken = |cause: &str| format!("is broken: {cause}; restore it from git");
    match serde_saphyr::from_str(text) {
        Ok(LockFile { version: version @ 2.., .. }) => {
            Err(format!("has version {version}, and this Wirebay reads version 1; upgrade Wirebay"))
        }
        Ok(LockFile { version: 1, owner: Some(owner) }) if is_id(&owner) => Ok(owner),
        Ok(_) => Err(broken("it needs `version: 1` and an `owner` of 1 to 64 letters, digits, `_` and `-`")),
        Err(error) => Err(broken(error.without_snippet().to_string().lines().next().unwrap_or_default())),
    }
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
}
