//! Finding a column's distinct labels, and giving them the codes that users see.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::cells::{Cells, MISSING, Text, TextBuilder};
use super::column::Column;
use super::dictionary::Dictionary;
use super::labels::Labels;
use crate::backend::cpu::result_vec;
use crate::backend::threads;
use crate::base::fallible::{self, AllocationFailed};
use crate::base::lock::lock;

/// Fewer rows than this are not worth a thread.
const ROWS_PER_THREAD: usize = 1 << 15;

/// The codes that a column's labels have been given so far.
#[derive(Default)]
pub(crate) struct Numbering {
    dictionary: Mutex<Dictionary>,
    /// Whether the user listed the labels, so that another file can get the same codes.
    pub is_fixed: bool,
}

impl std::fmt::Debug for Numbering {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Numbering").field("is_fixed", &self.is_fixed).finish_non_exhaustive()
    }
}

impl Numbering {
    pub fn starting_with(labels: &[String]) -> Result<Self, AllocationFailed> {
        let dictionary = Mutex::new(Dictionary::starting_with(labels)?);
        Ok(Self { dictionary, is_fixed: !labels.is_empty() })
    }
}

/// Set by whoever consumes a file's chunks and matches labels by their text. The reader then need
/// not remember the labels of earlier chunks, whose number can grow with the file.
pub(crate) type MatchesByText = std::sync::Arc<AtomicBool>;

/// A column as codes into `labels`.
#[derive(Debug)]
pub(super) struct Numbered {
    pub codes: Vec<u32>,
    pub labels: Labels,
}

impl Column {
    /// The cells as codes into their distinct labels, in order of first appearance. Numbers and
    /// times count as their text.
    pub fn distinct(&self) -> Result<Text, AllocationFailed> {
        let mut codes = result_vec(self.len()).map_err(|_| AllocationFailed(4 * self.len()))?;
        codes.resize(self.len(), 0);
        let step = self.len().div_ceil(threads::available()).max(ROWS_PER_THREAD);
        let parts = codes.chunks_mut(step).zip((0..).step_by(step)).collect();
        let found = threads::try_map(parts, |(codes, start): (&mut [u32], usize)| {
            Ok((self.encode(start..start + codes.len(), codes)?, codes))
        })?;

        let mut found = found.into_iter();
        let mut all = found.next().map(|first| first.0).unwrap_or_default();
        let mut later = Vec::new();
        for (own, codes) in found {
            let mut renumbered = fallible::list(own.text.labels.len())?;
            for label in own.text.labels.iter() {
                renumbered.push(all.code(label)?);
            }
            later.push((codes, renumbered));
        }
        threads::try_map(later, |(codes, renumbered)| {
            renumber(codes, &renumbered);
            Ok::<_, AllocationFailed>(())
        })?;
        Ok(Text { codes, ..all.text })
    }

    fn encode(
        &self,
        rows: Range<usize>,
        codes: &mut [u32],
    ) -> Result<TextBuilder, AllocationFailed> {
        let (mut builder, mut slots) = (TextBuilder::default(), codes.iter_mut());
        // Formatting a number takes far longer than looking it up.
        let mut known_numbers = FxHashMap::default();
        for (_, cells, range) in self.parts(rows) {
            let mut code_at = |row| {
                cells.label(row, self.field.origin).map_or(Ok(MISSING), |own| builder.code(&own))
            };
            match &**cells {
                Cells::Text(text) if text.labels.len() < range.len() => {
                    let mut known = vec![None; text.labels.len()];
                    for (row, slot) in range.zip(&mut slots) {
                        *slot = match known.get_mut(text.codes[row] as usize) {
                            Some(Some(code)) => *code,
                            Some(unknown) => *unknown.insert(code_at(row)?),
                            None => MISSING,
                        };
                    }
                }
                Cells::Numbers(numbers) if numbers.exact.is_empty() => {
                    let first =
                        numbers.spelled_rows.partition_point(|&row| (row as usize) < range.start);
                    let mut spelled = numbers.spelled_rows[first..].iter().peekable();
                    for (row, slot) in range.zip(&mut slots) {
                        // The bits that differ between small integers are the top ones.
                        let key = numbers.values[row].to_bits().swap_bytes();
                        *slot = if spelled.next_if(|&&own| own as usize == row).is_some() {
                            code_at(row)?
                        } else if let Some(&code) = known_numbers.get(&key) {
                            code
                        } else {
                            let wanted = AllocationFailed(32 * known_numbers.len());
                            known_numbers.try_reserve(1).map_err(|_| wanted)?;
                            *known_numbers.entry(key).or_insert(code_at(row)?)
                        };
                    }
                }
                _ => {
                    for (row, slot) in range.zip(&mut slots) {
                        *slot = code_at(row)?;
                    }
                }
            }
        }
        Ok(builder)
    }

    /// Gives the new labels of this column the next free codes of its file.
    pub fn number_labels(&self) -> Result<(), AllocationFailed> {
        self.numbered().map(drop)
    }

    pub(super) fn numbered(&self) -> Result<&Numbered, AllocationFailed> {
        if let Some(numbered) = self.numbered.get() {
            return Ok(numbered);
        }
        let Text { mut codes, labels, .. } = self.distinct()?;
        let numbering = self.field.numbering.get_or_init(Default::default);
        let mut dictionary = lock(&numbering.dictionary);
        let mut renumbered = fallible::list(labels.len())?;
        for label in labels.iter() {
            renumbered.push(dictionary.code(label)?);
        }
        let labels = dictionary.finish_chunk(&mut renumbered)?;
        renumber(&mut codes, &renumbered);
        Ok(self.numbered.get_or_init(|| Numbered { codes, labels }))
    }
}

fn renumber(codes: &mut [u32], renumbered: &[u32]) {
    for code in codes {
        *code = renumbered.get(*code as usize).copied().unwrap_or(MISSING);
    }
}
