//! Maps a tensor's elements from a file.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::elements::Encoding;
use super::fault::invalid;
use crate::backend::{Buffer, cpu};
use crate::base::layout::Layout;
use crate::graph::Core;
use crate::tensor::Erased;

/// # Safety
///
/// The file must hold these elements from byte `start` on, and must not change while they are mapped.
pub(super) unsafe fn map(
    file: &File,
    start: u64,
    Encoding { dtype, order, is_big_endian }: Encoding,
    shape: &[usize],
) -> io::Result<Erased> {
    let (layout, size) = (Layout::dense(shape, order), dtype.size());
    let len = layout.numel();
    let refuse =
        |cause| Err(invalid(format!("its elements {cause}, so it can be read but not mapped")));
    if len == 0 {
        return Ok(Erased(Core::from_buffer(Buffer::empty(cpu::backend(), dtype), layout)));
    } else if size > 1 && is_big_endian != cfg!(target_endian = "big") {
        return refuse("are not in this machine's byte order");
    } else if !start.is_multiple_of(dtype.part().size() as u64) {
        return refuse("are not aligned");
    }
    // SAFETY: the caller guarantees the file.
    let pages =
        Arc::new(unsafe { memmap2::MmapOptions::new().offset(start).len(len * size).map(file)? });
    // SAFETY: the pages hold `len` aligned elements, and `from_foreign` checks the bytes of booleans.
    let wrap =
        |dtype| Ok(unsafe { Buffer::foreign(pages.as_ptr(), (dtype, len), 0, pages.clone()) });
    Core::from_foreign(dtype, layout, &wrap).map(Erased).map_err(io::Error::other)
}
