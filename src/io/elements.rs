//! Reading a tensor's elements in bulk, as the binary formats store them.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::sync::{Mutex, OnceLock};

use crate::backend::{Buffer, threads};
use crate::base::alloc::try_zeros;
use crate::base::dtype::{DType, Number, with_types};
use crate::base::error::Error;
use crate::base::layout::Order;
use crate::base::lock::lock;
use crate::tensor::Erased;

/// The number of bytes that one thread reads at a time.
const PIECE_BYTES: usize = 4 << 20;

/// The element type, memory order and byte order of a tensor in a file.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub dtype: DType,
    pub order: Order,
    pub is_big_endian: bool,
}

/// Where the bytes come from.
pub(super) enum Source<'a> {
    /// `runs` contiguous runs of equal length. The first starts at byte `start`, and the starts are
    /// `step` bytes apart.
    File { file: &'a File, start: u64, runs: usize, step: u64 },
    /// A stream whose claimed length may be false. Up to `trusted` bytes are allocated at once, and
    /// the buffer grows beyond that only as data arrives.
    Stream { stream: &'a mut dyn Read, trusted: usize },
}

pub(super) fn read(source: Source, encoding: Encoding, shape: &[usize]) -> io::Result<Erased> {
    // Only the bytes 0 and 1 are valid as `bool`, so booleans are read as `u8` and then cast.
    let stored = if encoding.dtype == DType::Bool { DType::U8 } else { encoding.dtype };
    let len = shape.iter().product::<usize>() * (stored.size() / stored.part().size());
    let words = with_types!(stored.part().bits(), W => Buffer::from_vec(read_words::<W>(source, encoding, len)?);
        U8 u8, U16 u16, U32 u32, U64 u64);
    let numbers = Erased::from_buffer(words.reinterpreted(stored), shape, encoding.order)
        .map_err(io::Error::other)?;
    if encoding.dtype == DType::Bool {
        return Erased::of(&numbers.cast::<bool>()).map_err(io::Error::other);
    }
    Ok(numbers)
}

fn read_words<T: Number>(source: Source, encoding: Encoding, len: usize) -> io::Result<Vec<T>> {
    let size = size_of::<T>();
    let initial_len =
        if let Source::Stream { trusted, .. } = source { len.min(trusted / size) } else { len };
    let mut elements = try_zeros::<T>(initial_len).map_err(io::Error::other)?;
    match source {
        Source::File { file, start, runs, step } => {
            read_runs(file, bytemuck::cast_slice_mut(&mut elements), start, runs, step)?
        }
        Source::Stream { stream, .. } => {
            stream.read_exact(bytemuck::cast_slice_mut(&mut elements))?;
            while elements.len() < len {
                let (done, more) = (elements.len(), elements.len().clamp(1, len - elements.len()));
                let out_of_memory =
                    |_| io::Error::other(Error::out_of_memory("cpu", (len * size) as u128));
                elements.try_reserve_exact(more).map_err(out_of_memory)?;
                elements.resize(done + more, T::zero());
                stream.read_exact(bytemuck::cast_slice_mut(&mut elements[done..]))?;
            }
        }
    }
    if encoding.is_big_endian != cfg!(target_endian = "big") {
        swap_bytes(bytemuck::cast_slice_mut(&mut elements), size);
    }
    Ok(elements)
}

/// Reads with several threads, because most of the time goes to page faults in the target buffer.
fn read_runs(file: &File, target: &mut [u8], start: u64, runs: usize, step: u64) -> io::Result<()> {
    if target.is_empty() {
        return Ok(());
    }
    let (threads, run_len) = (target.len().div_ceil(PIECE_BYTES), target.len() / runs);
    let pieces = target.chunks_mut(run_len).zip(0..).flat_map(|(run, number)| {
        run.chunks_mut(PIECE_BYTES).zip((start + number * step..).step_by(PIECE_BYTES))
    });
    let (pieces, failure) = (Mutex::new(pieces), OnceLock::new());
    let next = || lock(&pieces).next();
    threads::parallel_for(threads, threads, &|_| {
        let outcome = std::iter::from_fn(next)
            .try_for_each(|(piece, position)| At { file, position }.read_exact(piece));
        _ = outcome.map_err(|error| failure.set(error));
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// A file with a position of its own, so that threads can share it.
pub(super) struct At<F> {
    pub file: F,
    pub position: u64,
}

impl<F: Deref<Target = File>> Read for At<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.position)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.position)?;
        self.position += len as u64;
        Ok(len)
    }
}

#[cold]
fn swap_bytes(elements: &mut [u8], size: usize) {
    elements.chunks_exact_mut(size).for_each(<[u8]>::reverse);
}
