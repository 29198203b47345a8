//! Joins tensors along an axis.

use crate::backend::{BackendRef, Buffer, Job, Join, Part, cpu, same_backend};
use crate::base::error::Result;
use crate::base::layout::{Layout, check_size};
use crate::graph::core::Core;

impl Core {
    /// Joins tensors into a row-major one of this `shape`. Each must have that shape on the other
    /// axes, and their extents on `axis` must add up. With `is_new_axis`, they lack `axis` instead.
    ///
    /// All tensors that are stored with dense rows take one launch together. Any other is computed
    /// straight into its place.
    pub fn join(
        tensors: &[&Self],
        shape: &[usize],
        axis: usize,
        is_new_axis: bool,
    ) -> Result<Self> {
        check_size(shape)?;
        let (backend, dtype, layout) =
            (tensors[0].backend(), tensors[0].dtype(), Layout::row_major(shape));
        let buffer = Buffer::allocate(backend, dtype, layout.numel())?;
        let (target, rows) = (buffer.memory(), shape[..axis].iter().product::<usize>());
        let mut joined = Self::from_buffer(buffer, layout);
        if joined.numel() == 0 {
            return Ok(joined);
        }
        let (width, inner) = (joined.numel() / rows, joined.layout.strides()[axis] as usize);
        let (mut parts, mut others, mut sources) =
            (Vec::with_capacity(tensors.len()), Vec::new(), Vec::new());
        let mut end = 0;
        for &tensor in tensors.iter().filter(|tensor| tensor.numel() > 0) {
            assert!(same_backend(tensor.backend(), backend) && tensor.dtype() == dtype);
            let (start, width) = (end, tensor.numel() / rows);
            end += width;
            let source = if tensor.buffer().is_none() { tensor.source() } else { None };
            match source.as_ref().unwrap_or(tensor).as_part(rows, start)? {
                Some(part) => parts.push(part),
                None => others.push((tensor, start / inner..(start + width) / inner)),
            }
            sources.extend(source);
        }
        assert_eq!(end, width);
        if !parts.is_empty() {
            // SAFETY: `tensors` and `sources` keep the parts alive. The target is new, and the parts
            // lie side by side within it. The loop below writes the rest before anything reads it.
            let job = unsafe { Job::new(Join { parts: &parts, dtype, rows, width, target }) };
            backend.join(&job)?;
        }
        for (tensor, range) in others {
            let place = match is_new_axis {
                true => joined.layout.indexed(axis, range.start),
                false => joined.layout.narrowed(axis, range),
            };
            joined.write(Some(&place), tensor.into())?;
        }
        Ok(joined)
    }

    /// Stacks the parts of `count` samples on the host, and drops each sample before it asks for the next.
    /// The samples must have the same shapes and types. The results are in pinned memory if that is
    /// quicker to upload to `destination`.
    pub fn collect(
        count: usize,
        destination: BackendRef,
        next: &mut dyn FnMut() -> Result<[Self; 2]>,
    ) -> Result<[Self; 2]> {
        let unwritten = |part: &Self| {
            let shape = [&[count], part.shape()].concat();
            check_size(&shape)?;
            let layout = Layout::row_major(&shape);
            let buffer = match destination.capabilities().concurrency {
                Some(gpu) => gpu.allocate_pinned(part.dtype(), layout.numel())?,
                None => Buffer::allocate(cpu::backend(), part.dtype(), layout.numel())?,
            };
            Result::Ok(Self::from_buffer(buffer, layout))
        };
        let first = next()?;
        let (mut stacks, mut first) = ([unwritten(&first[0])?, unwritten(&first[1])?], Some(first));
        for at in 0..count {
            for (stack, part) in stacks.iter_mut().zip(first.take().map_or_else(&mut *next, Ok)?) {
                stack.write(Some(&stack.layout.indexed(0, at)), part.into())?;
            }
        }
        Ok(stacks)
    }

    /// Describes this tensor as a matrix with that many dense rows, if it is stored as one.
    fn as_part(&self, rows: usize, start: usize) -> Result<Option<Part>> {
        let width = self.numel() / rows;
        let row_stride = match self.layout.row_major_len() {
            _ if self.buffer().is_none() => return Ok(None),
            Some(_) => width as isize,
            None => match self.layout.reshaped(&[rows, width]) {
                Some(matrix) if width == 1 || matrix.strides()[1] == 1 => matrix.strides()[0],
                _ => return Ok(None),
            },
        };
        let (buffer, offset) = (self.materialize()?, self.layout.offset());
        assert!(self.layout.lies_within(buffer.len()));
        Ok(Some(Part { memory: buffer.memory(), offset, row_stride, width, start }))
    }
}
