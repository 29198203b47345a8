//! A file that is written over several calls, and replaces the old one only when it is complete.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use super::atomic::Replacement;
use super::fault::InFile;
use crate::base::error::{Error, Result};

#[derive(Debug)]
pub(super) struct Appending {
    path: PathBuf,
    /// `None` after a failed write, which may have left half a chunk in the file.
    replacement: Option<Replacement>,
}

fn has_failed() -> Error {
    Error::argument("an earlier write failed, so the file is incomplete; start it again")
}

impl Appending {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self { replacement: Some(Replacement::new(path).in_file(path)?), path: path.to_owned() })
    }

    pub fn write<R>(
        &mut self,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<R>,
    ) -> Result<R> {
        let mut replacement = self.replacement.take().ok_or_else(has_failed)?;
        let result = write(&mut replacement.writer).in_file(&self.path)?;
        self.replacement = Some(replacement);
        Ok(result)
    }

    pub fn finish(self) -> Result<()> {
        self.replacement.ok_or_else(has_failed)?.commit().in_file(&self.path)
    }
}
