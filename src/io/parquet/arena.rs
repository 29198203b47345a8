//! One allocation for all rows of a column of floats.
//!
//! Such a column needs almost no decoding, so page faults would take much of the time to read it in
//! small segments. One large allocation can have huge pages instead.

use std::sync::Arc;

use super::column::Meaning;
use crate::base::alloc::{HUGE_PAGE, try_zeros};
use crate::base::dtype::DType;
use crate::table::cells::{Cells, Numbers};
use crate::table::column::Segment;

/// The bytes of cells that are floats, or else none.
pub(super) fn bytes_of(cells: &mut Cells) -> &mut [u8] {
    match cells {
        Cells::Floats(floats) => bytemuck::cast_slice_mut(floats),
        Cells::Numbers(numbers) => bytemuck::cast_slice_mut(&mut numbers.values),
        _ => &mut [],
    }
}

pub(super) struct Arena {
    cells: Cells,
    /// The rows start at a huge page. The memory before them is never touched, and so costs nothing.
    start: usize,
    rows: usize,
    pub size: usize,
}

impl Arena {
    /// Returns `None` for a column that is short or of another type, or if there is no such memory.
    pub fn new(meaning: Meaning, rows: usize) -> Option<Self> {
        let Meaning::Number(dtype @ (DType::F32 | DType::F64)) = meaning else { return None };
        let size = dtype.size();
        let len = rows
            .checked_add(HUGE_PAGE / size)
            .filter(|_| rows >= HUGE_PAGE / size / 2)?
            .max(2 * HUGE_PAGE / size);
        let mut cells = match dtype {
            DType::F32 => Cells::Floats(try_zeros(len).ok()?),
            _ => Cells::Numbers(Numbers { values: try_zeros(len).ok()?, ..Numbers::default() }),
        };
        let address = bytes_of(&mut cells).as_ptr().addr();
        Some(Self {
            cells,
            start: (address.next_multiple_of(HUGE_PAGE) - address) / size,
            rows,
            size,
        })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut bytes_of(&mut self.cells)[self.start * self.size..][..self.rows * self.size]
    }

    pub fn into_segment(self) -> Segment {
        Segment { cells: Arc::new(self.cells), range: self.start..self.start + self.rows }
    }
}
