//! The scanners that take exactly the file or folder that is named.

use super::{Reading, ScanTarget, Scanner};
use crate::{encoding::decode_named, program::Snapshot};

impl Reading {
    pub const TEXT: Reading = Reading("text");
    pub const FILE: Reading = Reading("file");
    pub const FOLDER: Reading = Reading("folder");
}

/// A file that must be text.
pub(super) struct Text;

impl Scanner for Text {
    fn name(&self) -> Reading {
        Reading::TEXT
    }

    fn scan(&self, target: &ScanTarget, snapshot: &mut Snapshot) -> Result<(), String> {
        snapshot.include(target.path)?;
        let bytes = snapshot.file(target.path).ok_or_else(|| format!("cannot read `{}` as text", target.written))?;
        decode_named(target.written, bytes).map(drop)
    }
}

/// A file of any bytes.
pub(super) struct File;

impl Scanner for File {
    fn name(&self) -> Reading {
        Reading::FILE
    }

    fn scan(&self, target: &ScanTarget, snapshot: &mut Snapshot) -> Result<(), String> {
        snapshot.include(target.path)
    }
}

/// A file, or a whole folder.
pub(super) struct Folder;

impl Scanner for Folder {
    fn name(&self) -> Reading {
        Reading::FOLDER
    }

    fn accepts_folders(&self) -> bool {
        true
    }

    fn scan(&self, target: &ScanTarget, snapshot: &mut Snapshot) -> Result<(), String> {
        snapshot.include(target.path)
    }
}
