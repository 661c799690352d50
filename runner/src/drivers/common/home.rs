//! Expands the `~` at the start of a path.

use std::{ffi::OsStr, path::Path};

use crate::Context;

/// The path with `HOME` in place of a leading `~`. The error says what the path must be.
pub(crate) fn expanded(cx: &Context<'_>, path: &str) -> Result<String, String> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.to_owned()) };
    if !rest.is_empty() && !rest.starts_with('/') {
        return Err("written out in full: `~/` is the home folder, but `~user` is not supported \
                    (for a name that starts with `~`, write `./~name`)"
            .to_owned());
    }
    let home = cx.environment.variables.get(OsStr::new("HOME")).and_then(|home| home.to_str());
    let home = home.filter(|home| Path::new(home).is_absolute());
    let home = home.ok_or("written out in full: `~` stands for HOME, which is not set to an absolute path")?;
    Ok(format!("{home}{rest}"))
}
