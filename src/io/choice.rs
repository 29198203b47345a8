//! Which columns of a file to read.

use std::collections::BTreeSet;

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
