//! The repository and the ref that the settings name, with the credentials taken out of the URL.

use age::secrecy::{ExposeSecret, SecretString};
use percent_encoding::percent_decode_str;

use crate::{Error, ErrorCode, settings::Git};

#[derive(Clone)]
pub(super) struct Source {
    /// Safe to show and to store.
    pub(super) url: String,
    pub(super) reference: String,
    pub(super) login: Option<Login>,
}

#[derive(Clone)]
pub(super) struct Login {
    /// The scheme, host and port that it is for.
    pub(super) origin: String,
    /// It may be a token.
    pub(super) user: SecretString,
    pub(super) password: Option<SecretString>,
}

impl Source {
    pub(super) fn new(git: &Git) -> Result<Source, Error> {
        let wrong = |name, cause| Error::new(ErrorCode::Settings, format!("WIREBAY_LIBRARY_GIT_{name} {cause}"));
        let (url, login) = split(git.url.expose_secret()).map_err(|cause| wrong("URL", cause.to_owned()))?;
        let reference = git.reference.clone().unwrap_or_else(|| "HEAD".to_owned());
        // Git would read a ref with any of these as an option, a refspec or a pattern.
        if reference.starts_with(['-', '+']) || reference.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        {
            return Err(wrong("REF", format!("is {reference:?}; it must be a branch, a tag or a commit's full id")));
        }
        Ok(Source { url, reference, login })
    }

    /// Masks the credentials in git's output, which may repeat what a server says.
    pub(super) fn masked(&self, text: &str) -> String {
        let secret = self.login.as_ref().map(|login| login.password.as_ref().unwrap_or(&login.user).expose_secret());
        secret.filter(|secret| !secret.is_empty()).map_or_else(|| text.to_owned(), |it| text.replace(it, "***"))
    }
}

/// No error quotes the URL.
fn split(url: &str) -> Result<(String, Option<Login>), &'static str> {
    const NOT_HTTP: &str = "has a password, which only an http or https URL can have; for ssh, use a key";
    if url.starts_with('-') || url.contains(char::is_control) {
        return Err("is neither a URL nor a path: it starts with `-`, or holds a control character");
    }
    let Some((scheme, rest)) = url.split_once("://") else {
        let has_password = url.split_once('@').is_some_and(|(user, _)| user.contains(':'));
        return if has_password { Err(NOT_HTTP) } else { Ok((url.to_owned(), None)) };
    };
    match scheme {
        "file" => return Ok((url.to_owned(), None)),
        "https" | "http" | "ssh" | "git" => {}
        _ => return Err("must be a path, USER@HOST:PATH, or an https, http, ssh, git or file URL"),
    }
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if path.contains('@') {
        return Err("has a `@` after a `/`; write a `/` in a password as %2F, and a `@` in the path as %40");
    }
    let Some((credentials, host)) = authority.rsplit_once('@') else { return Ok((url.to_owned(), None)) };
    let (user, password) = credentials.split_once(':').map_or((credentials, None), |(user, it)| (user, Some(it)));
    if !scheme.starts_with("http") {
        return if password.is_some() { Err(NOT_HTTP) } else { Ok((url.to_owned(), None)) };
    }
    let decoded = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains(char::is_control) => Ok(SecretString::from(&*text)),
        _ => Err("has a user or a password that is not one line of UTF-8 text"),
    };
    let origin = format!("{scheme}://{host}");
    let login = Login { origin, user: decoded(user)?, password: password.map(decoded).transpose()? };
    Ok((format!("{}{path}", login.origin), Some(login)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_the_url_and_one_that_could_hide_some_is_refused() {
        for url in ["../lib", "/srv/a@b", "git@example.test:a/b.git", "ssh://git@example.test:22/a", "file:///a@b"] {
            assert!(matches!(split(url), Ok((same, None)) if same == url), "{url}");
        }
        for (credentials, user, password) in [("me:p%2F@:x", "me", Some("p/@:x")), ("token", "token", None)] {
            let (url, login) = split(&format!("https://{credentials}@example.test:8443/a.git")).unwrap();
            let login = login.unwrap();
            assert_eq!((&*url, &*login.origin), ("https://example.test:8443/a.git", "https://example.test:8443"));
            assert_eq!(login.user.expose_secret(), user);
            assert_eq!(login.password.as_ref().map(ExposeSecret::expose_secret), password);
        }
        for url in [
            "https://me:12/34@example.test/a",
            "https://me:a%0Ab@example.test/a",
            "ssh://me:word@example.test/a",
            "me:word@example.test:a",
            "ftp://me:word@example.test/a",
        ] {
            assert!(split(url).is_err(), "{url}");
        }
    }
}
