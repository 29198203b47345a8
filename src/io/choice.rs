//! Which columns of a file to read.

use std::collections::BTreeSet;
use std::io;

use crate::base::error::Error;
use crate::table::abbreviated;

#[derive(Clone, Debug, Default)]
pub(super) struct ColumnChoice {
    only: Option<BTreeSet<String>>,
    skipped: BTreeSet<String>,
}

impl ColumnChoice {
    pub fn keep_only(&mut self, names: impl IntoIterator<Item: Into<String>>) {
        self.only.get_or_insert_default().extend(names.into_iter().map(Into::into));
    }

    pub fn skip(&mut self, names: impl IntoIterator<Item: Into<String>>) {
        self.skipped.extend(names.into_iter().map(Into::into));
    }

    pub fn keeps(&self, name: &str) -> bool {
        !self.skipped.contains(name) && self.only.as_ref().is_none_or(|only| only.contains(name))
    }

    /// Every name that the user gave. The file must have them all.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.skipped.iter().chain(self.only.iter().flatten())
    }
}

/// Fails unless the file has every column that the options name.
pub(super) fn check_names<'a>(
    named: impl Iterator<Item = &'a String>,
    all: &[String],
) -> io::Result<()> {
    let mut absent = BTreeSet::from_iter(named);
    all.iter().for_each(|name| _ = absent.remove(name));
    let Some(name) = absent.first() else { return Ok(()) };
    let reason = format!("the options name a column {name:?}, but there are {}", abbreviated(all));
    Err(io::Error::other(Error::argument(reason)))
}
