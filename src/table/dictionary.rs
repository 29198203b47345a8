//! Assigns integer codes to the distinct cells (labels) of a text column, one chunk at a time.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::labels::{Growing, Labels};
use crate::base::fallible::{self, AllocationFailed};

/// A label keeps its code across chunks. The labels that are new in a chunk are sorted at the end
/// of the chunk, and get the next free codes.
#[derive(Default)]
pub(super) struct Dictionary {
    committed: Growing,
    /// The labels that are new in this chunk, in order of first appearance. Their codes are
    /// provisional.
    fresh: Vec<String>,
    /// Each label's hash and its index in the matching list. The text is stored only in the lists.
    committed_codes: HashTable<(u64, usize)>,
    fresh_codes: HashTable<(u64, usize)>,
    hasher: RandomState,
}

fn insert(
    codes: &mut HashTable<(u64, usize)>,
    entry: (u64, usize),
) -> Result<(), AllocationFailed> {
    let wanted = AllocationFailed(2 * codes.capacity() * size_of_val(&entry));
    codes.try_reserve(1, |entry| entry.0).map_err(|_| wanted)?;
    codes.insert_unique(entry.0, entry, |entry| entry.0);
    Ok(())
}

impl Dictionary {
    pub fn code(&mut self, label: &str) -> Result<u32, AllocationFailed> {
        let (committed, hash) = (self.committed.so_far(), self.hasher.hash_one(label));
        // Most files are one chunk, so the last chunk's labels are indexed only when another comes.
        for code in self.committed_codes.len()..committed.len() {
            insert(
                &mut self.committed_codes,
                (self.hasher.hash_one(committed[code].as_str()), code),
            )?;
        }
        let find = |codes: &HashTable<(u64, usize)>, labels: &[String]| {
            codes
                .find(hash, |&(own, code)| own == hash && labels[code] == label)
                .map(|entry| entry.1)
        };
        if let Some(code) = find(&self.committed_codes, committed) {
            return Ok(code as u32);
        }
        let number = find(&self.fresh_codes, &self.fresh).unwrap_or(self.fresh.len());
        if number == self.fresh.len() {
            fallible::push(&mut self.fresh, fallible::text(label)?)?;
            insert(&mut self.fresh_codes, (hash, number))?;
        }
        Ok((committed.len() + number) as u32)
    }

    /// Creates a dictionary in which `labels` have the first codes, in the given order.
    pub fn starting_with(labels: &[String]) -> Result<Self, AllocationFailed> {
        let mut dictionary = Self::default();
        labels.iter().try_for_each(|label| dictionary.code(label).map(drop))?;
        dictionary.fresh_codes.clear();
        dictionary.committed.extend(dictionary.fresh.drain(..))?;
        Ok(dictionary)
    }

    /// Ends a chunk: makes its `codes` final, and returns all labels so far.
    pub fn finish_chunk(&mut self, codes: &mut [u32]) -> Result<Labels, AllocationFailed> {
        self.fresh_codes = HashTable::new();
        let (mut fresh, known) = (std::mem::take(&mut self.fresh), self.committed.so_far().len());
        let (mut order, mut renumbered) =
            (fallible::list(fresh.len())?, fallible::list(fresh.len())?);
        order.extend(0..fresh.len());
        order.sort_unstable_by_key(|&number| &fresh[number]);
        renumbered.resize(fresh.len(), 0);
        order.iter().zip(known as u32..).for_each(|(&number, code)| renumbered[number] = code);
        for code in codes.iter_mut().filter(|code| **code >= known as u32) {
            *code = renumbered[*code as usize - known];
        }
        self.committed
            .extend(order.into_iter().map(|number| std::mem::take(&mut fresh[number])))?;
        Ok(self.committed.so_far().clone())
    }
}
