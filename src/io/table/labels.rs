//! A list of labels that grows from chunk to chunk, and that every chunk shares.
//!
//! Each chunk shows all labels so far as one slice. Copying them for each would take quadratic time,
//! so a chunk holds the start of a block, and the reader goes on writing behind it.

use std::cell::UnsafeCell;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::io::fallible;
use crate::io::fallible::AllocationFailed;

/// Strings of which those behind every [`Labels`]'s length are empty, and belong to the one [`Growing`].
#[derive(Default)]
struct Block(Vec<UnsafeCell<String>>);

// SAFETY: a string is written only while no reader can reach it, and never again.
unsafe impl Sync for Block {}
// What a reader can reach never changes.
impl std::panic::RefUnwindSafe for Block {}

/// The labels of one table's column. Cloning copies none.
#[derive(Clone, Default)]
pub(in crate::io) struct Labels {
    block: Arc<Block>,
    len: usize,
}

impl Deref for Labels {
    type Target = [String];

    fn deref(&self) -> &[String] {
        // SAFETY: a cell has its content's layout, and these are no longer written.
        unsafe { std::slice::from_raw_parts(self.block.0.as_ptr().cast(), self.len) }
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// The only writer of its block, which is why it cannot be cloned.
#[derive(Default)]
pub(in crate::io) struct Growing(Labels);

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
            // SAFETY: no reader's slice reaches this far, and there is no other writer.
            unsafe { *cell.get() = label };
            *len += 1;
        }
        Ok(())
    }
}
