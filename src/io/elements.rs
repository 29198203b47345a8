//! Reading a tensor's elements in bulk, as the binary formats store them.

use std::fs::File;
use std::io::{self, Read};
use std::sync::{Mutex, OnceLock, PoisonError};

use half::{bf16, f16};

use crate::backend::threads;
use crate::base::alloc::try_zeros;
use crate::base::dtype::{DType, Number, with_types};
use crate::base::error::Error;
use crate::base::layout::Order;
use crate::tensor::{Erased, Tensor};

/// What one thread reads at a time.
const PIECE_BYTES: usize = 4 << 20;

/// How some elements lie in a file.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub dtype: DType,
    pub order: Order,
    pub is_big_endian: bool,
}

/// Where the bytes come from.
pub(super) enum Source<'a> {
    /// `runs` equal runs, the first at byte `start` and each `step` bytes after the one before.
    File { file: &'a File, start: u64, runs: usize, step: u64 },
    /// A stream that is sure to hold `trusted` bytes. Room for more is made only as they arrive.
    Stream { stream: &'a mut dyn Read, trusted: usize },
}

pub(super) fn read(source: Source, encoding: Encoding, shape: &[usize]) -> io::Result<Erased> {
    // Not every byte is a `bool`, so those are read as numbers.
    let stored = if encoding.dtype == DType::Bool { DType::U8 } else { encoding.dtype };
    with_types!(stored, T => read_numbers::<T>(source, encoding, shape);
        U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, BF16 bf16, F32 f32, F64 f64)
}

fn read_numbers<T: Number>(
    source: Source,
    encoding: Encoding,
    shape: &[usize],
) -> io::Result<Erased> {
    let (len, size) = (shape.iter().product::<usize>(), size_of::<T>());
    let try_eager =
        if let Source::Stream { trusted, .. } = source { len.min(trusted / size) } else { len };
    let mut elements = try_zeros::<T>(try_eager).map_err(io::Error::other)?;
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
        bytemuck::cast_slice_mut::<T, u8>(&mut elements)
            .chunks_exact_mut(size)
            .for_each(<[u8]>::reverse);
    }
    let erased = |tensor: Tensor<T>| match encoding.dtype {
        DType::Bool => Erased::of(&tensor.cast::<bool>()),
        _ => Erased::of(&tensor),
    };
    Tensor::from_vec_in(elements, shape, encoding.order).and_then(erased).map_err(io::Error::other)
}

/// Several threads read, since most of the time goes into mapping the target's pages.
fn read_runs(file: &File, target: &mut [u8], start: u64, runs: usize, step: u64) -> io::Result<()> {
    if target.is_empty() {
        return Ok(());
    }
    let (threads, run_len) = (target.len().div_ceil(PIECE_BYTES), target.len() / runs);
    let pieces = target.chunks_mut(run_len).zip(0..).flat_map(|(run, number)| {
        run.chunks_mut(PIECE_BYTES).zip((start + number * step..).step_by(PIECE_BYTES))
    });
    let (pieces, failure) = (Mutex::new(pieces), OnceLock::new());
    let next = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
    threads::share(threads, threads, &|_| {
        let outcome = std::iter::from_fn(next)
            .try_for_each(|(piece, position)| At { file, position }.read_exact(piece));
        _ = outcome.map_err(|error| failure.set(error));
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// A file with a position of its own, so that threads can share it.
struct At<'a> {
    file: &'a File,
    position: u64,
}

impl Read for At<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.position)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(self.file, buffer, self.position)?;
        self.position += len as u64;
        Ok(len)
    }
}
