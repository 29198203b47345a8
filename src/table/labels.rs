//! A list of labels that grows from chunk to chunk, and that every chunk shares.
//!
//! Each chunk exposes all labels so far as one slice. Copying them for every chunk would take
//! quadratic time. Instead, each chunk holds a prefix of a shared block, and the reader appends
//! to the block past the end of every prefix.

use std::cell::UnsafeCell;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::base::fallible;
use crate::base::fallible::AllocationFailed;

/// The shared storage. Slots past the end of the longest [`Labels`] hold empty strings, and only
/// the block's one [`Growing`] accesses them.
#[derive(Default)]
struct Block(Vec<UnsafeCell<String>>);

// SAFETY: only the single `Growing` writes, and only to slots that no `Labels` covers yet. Once a
// slot is covered, it is never written while the block is shared.
unsafe impl Sync for Block {}
// The strings that a `Labels` covers never change, so a panic cannot expose a partial update.
impl std::panic::RefUnwindSafe for Block {}

/// The labels of one table's column. Cloning copies none.
#[derive(Clone, Default)]
pub(super) struct Labels {
    block: Arc<Block>,
    len: usize,
}

impl Deref for Labels {
    type Target = [String];

    fn deref(&self) -> &[String] {
        // SAFETY: `UnsafeCell<String>` has the same layout as `String`. The block has at least
        // `len` slots, and those slots are not written while this `Labels` holds the block.
        unsafe { std::slice::from_raw_parts(self.block.0.as_ptr().cast(), self.len) }
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// The only writer of its block. It must not implement `Clone`, which would allow a second writer.
#[derive(Default)]
pub(super) struct Growing(Labels);

impl Growing {
    pub fn so_far(&self) -> &Labels {
        &self.0
    }

    pub fn extend(
        &mut self,
        more: impl ExactSizeIterator<Item = String>,
    ) -> Result<(), AllocationFailed> {
        let Labels { block, len } = &mut self.0;
        if *len + more.len() > block.0.len() {
            let mut cells = fallible::list((*len + more.len()).max(2 * *len))?;
            match Arc::get_mut(block) {
                Some(alone) => cells.extend(alone.0.drain(..*len)),
                None => {
                    for label in (Labels { block: Arc::clone(block), len: *len }).iter() {
                        cells.push(fallible::text(label)?.into());
                    }
                }
            }
            cells.resize_with(cells.capacity(), Default::default);
            *block = Arc::new(Block(cells));
        }
        for (cell, label) in block.0[*len..].iter().zip(more) {
            // SAFETY: no `Labels` covers this slot yet, and `&mut self` is the block's only writer.
            unsafe { *cell.get() = label };
            *len += 1;
        }
        Ok(())
    }
}
