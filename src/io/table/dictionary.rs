//! Numbering the distinct cells of a text column, one chunk after another.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

use super::labels::{Growing, Labels};
use crate::io::fallible;
use crate::io::fallible::AllocationFailed;

/// A label keeps its code. Those that are new in a chunk are sorted, and get the next codes.
#[derive(Default)]
pub(in crate::io) struct Dictionary {
    settled: Growing,
    /// Of this chunk, in the order of their first cells. Their codes are not final yet.
    fresh: Vec<String>,
    /// Each label's hash and code. The text stays in the lists, so it is held once.
    settled_codes: HashTable<(u64, usize)>,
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
    pub fn code(&mut self, label: &str) -> Result<i64, AllocationFailed> {
        let (settled, hash) = (self.settled.so_far(), self.hasher.hash_one(label));
        // Most files are one chunk, so the last chunk's labels are indexed only when another comes.
        for code in self.settled_codes.len()..settled.len() {
            insert(&mut self.settled_codes, (self.hasher.hash_one(settled[code].as_str()), code))?;
        }
        let find = |codes: &HashTable<(u64, usize)>, labels: &[String]| {
            codes
                .find(hash, |&(own, code)| own == hash && labels[code] == label)
                .map(|entry| entry.1)
        };
        if let Some(code) = find(&self.settled_codes, settled) {
            return Ok(code as i64);
        }
        let number = find(&self.fresh_codes, &self.fresh).unwrap_or(self.fresh.len());
        if number == self.fresh.len() {
            fallible::push(&mut self.fresh, fallible::text(label)?)?;
            insert(&mut self.fresh_codes, (hash, number))?;
        }
        Ok((settled.len() + number) as i64)
    }

    /// Gives the first codes to these labels, in their own order.
    pub fn starting_with(labels: &[String]) -> Result<Self, AllocationFailed> {
        let mut dictionary = Self::default();
        labels.iter().try_for_each(|label| dictionary.code(label).map(drop))?;
        dictionary.fresh_codes.clear();
        dictionary.settled.extend(dictionary.fresh.drain(..))?;
        Ok(dictionary)
    }

    /// Ends a chunk: makes its `codes` final, and returns all labels so far.
    pub fn settle(&mut self, codes: &mut [i64]) -> Result<Labels, AllocationFailed> {
        self.fresh_codes = HashTable::new();
        let (mut fresh, known) = (std::mem::take(&mut self.fresh), self.settled.so_far().len());
        let (mut order, mut renumbered) =
            (fallible::list(fresh.len())?, fallible::list(fresh.len())?);
        order.extend(0..fresh.len());
        order.sort_unstable_by_key(|&number| &fresh[number]);
        renumbered.resize(fresh.len(), 0);
        order.iter().zip(known as i64..).for_each(|(&number, code)| renumbered[number] = code);
        for code in codes.iter_mut().filter(|code| **code >= known as i64) {
            *code = renumbered[*code as usize - known];
        }
        self.settled.extend(order.into_iter().map(|number| std::mem::take(&mut fresh[number])))?;
        Ok(self.settled.so_far().clone())
    }
}
