//! Turns the final states of a reduction into its outputs, and notes which of them have to be computed
//! again from scaled elements.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use half::{bf16, f16};

use super::folds::Fold;
use super::range::Scale;
use crate::backend::cpu::interpreter::loops::with_word;
use crate::base::dtype::{DType, Element, Float, Scalar, with_types};
use crate::ir::{Address, Reduction};

pub(super) struct Outputs {
    pub reduction: Reduction,
    memory: [Option<Address>; 2],
    dtype: DType,
    len: usize,
    /// The number of elements behind each output.
    count: usize,
    /// What the elements are multiplied by in the current pass.
    pub scale: Scale,
    /// The [`Scale`] that each output needs. Nothing is allocated until an output needs scaling.
    retries: OnceLock<Vec<AtomicU8>>,
}

impl Outputs {
    /// # Safety
    ///
    /// Each address must have an element of the result's type for each column of each panel.
    pub unsafe fn new(
        reduction: Reduction,
        input: DType,
        [panels, count, columns]: [usize; 3],
        memory: [Option<Address>; 2],
    ) -> Self {
        let (dtype, len) = (reduction.reducer.result_type(input), panels * columns);
        Self { reduction, memory, dtype, len, count, scale: Scale::One, retries: OnceLock::new() }
    }

    /// Whether any output has overflowed or underflowed.
    pub fn need_scaling(&self) -> bool {
        self.retries.get().is_some()
    }

    /// Whether the current pass is to write any of these outputs.
    pub fn are_wanted(&self, numbers: Range<usize>) -> bool {
        let is_asked = |own: &AtomicU8| own.load(Relaxed) == self.scale as u8;
        self.scale == Scale::One
            || self.retries.get().is_some_and(|all| all[numbers].iter().any(is_asked))
    }

    #[cold]
    fn ask_for(&self, number: usize, scale: Scale) {
        let unscaled = || (0..self.len).map(|_| AtomicU8::new(Scale::One as u8)).collect();
        self.retries.get_or_init(unscaled)[number].store(scale as u8, Relaxed);
    }

    #[cold]
    fn is_retried(&self, number: usize) -> bool {
        self.are_wanted(number..number + 1)
    }

    /// Writes the outputs from number `first` on. Only one thread may write each output.
    pub fn finish<F: Fold>(&self, first: usize, states: &[F::State]) {
        assert!(first + states.len() <= self.len);
        // Sums and extremes of floats are often so many that this loop has to be vectorised.
        if const {
            matches!(F::Output::DTYPE, DType::F32 | DType::F64)
                && size_of::<F::State>() == size_of::<F::Output>()
        } && let ([Some(memory), None], Scale::One) = (self.memory, self.scale)
            && self.dtype == F::Output::DTYPE
            && states.iter().fold(true, |all, &state| all & (F::scale_for(state) == Scale::One))
        {
            let (count, reduction) = (self.count, self.reduction);
            for (number, &state) in (first..).zip(states) {
                let [value, _] = F::finish(state, count, &reduction, Scale::One);
                // SAFETY: the output has `len` elements of this type.
                unsafe { memory.0.cast::<F::Output>().add(number).write(value) };
            }
            return;
        }
        for (number, &state) in (first..).zip(states) {
            if self.scale != Scale::One && !self.is_retried(number) {
                continue;
            } else if self.scale == Scale::One && F::scale_for(state) != Scale::One {
                self.ask_for(number, F::scale_for(state));
            }
            let values = F::finish(state, self.count, &self.reduction, self.scale);
            for (memory, &value) in self.memory.iter().zip(&values) {
                if let Some(memory) = *memory {
                    // SAFETY: the output has `len` elements of `dtype`.
                    unsafe { write(memory, number, self.dtype, value) };
                }
            }
        }
    }
}

/// # Safety
///
/// `output` must have that element, of `dtype`.
unsafe fn write<T: Element>(output: Address, index: usize, dtype: DType, value: T) {
    // SAFETY: the element exists, and is written with its own size.
    unsafe {
        if dtype.size() == size_of::<T>() {
            output.0.cast::<T>().add(index).write(value);
        } else {
            write_narrowed(output, index, dtype, Scalar::new(value));
        }
    }
}

/// # Safety
///
/// As for [`write()`].
#[inline(never)]
unsafe fn write_narrowed(output: Address, index: usize, dtype: DType, value: Scalar) {
    let bits = match dtype {
        DType::F16 => f16::of(value.to_f64()).to_bits().into(),
        DType::BF16 => bf16::of(value.to_f64()).to_bits().into(),
        _ => value.bits,
    };
    // SAFETY: the element exists.
    with_word!(dtype, W => unsafe { output.0.cast::<W>().add(index).write(bits as W) });
}
