//! Gives a recorded file what its record lacks: the real file's mode and time, or its being a link.

use std::{
    fs::{self, File, Metadata},
    io,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
};

/// Does nothing unless both have the same content, so a file that the program or the user has changed stays as it is.
pub(super) fn mirror(real: &Path, copy: &Path, top: &Path) -> io::Result<()> {
    let (Ok(theirs), Ok(ours)) = (real.symlink_metadata(), copy.symlink_metadata()) else { return Ok(()) };
    let has_content_of = |path: &Path| fs::read(path).is_ok_and(|content| fs::read(copy).is_ok_and(|it| it == content));
    if theirs.is_symlink() {
        let target = fs::read_link(real)?;
        // A write through a link that leads out of the copy would change the user's file for every instance.
        let resolved = copy.with_file_name("").join(&target).canonicalize();
        if resolved.is_ok_and(|it| it.starts_with(top) && has_content_of(&it)) {
            fs::remove_file(copy)?;
            symlink(target, copy)?;
        }
        return Ok(());
    }
    let is_other_time = theirs.modified()? != ours.modified()?;
    // A mode that the program has set since the real file last changed stays.
    let is_other_mode = theirs.mode() != ours.mode() && (is_other_time || changed(&theirs) > changed(&ours));
    // Whether a file is executable is recorded, and a destroy goes by the record.
    let is_same_kind = (theirs.mode() ^ ours.mode()) & 0o100 == 0;
    if (is_other_time || is_other_mode) && is_same_kind && has_content_of(real) {
        let file = File::open(copy)?;
        file.set_modified(theirs.modified()?)?;
        file.set_permissions(theirs.permissions())?;
    }
    Ok(())
}

fn changed(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}
