//! DLPack structures with any numbers in their fields. Only the memory that they describe is always real.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use strida::dlpack::*;
use strida::prelude::*;

use super::fuzz;
use crate::common::*;
use crate::dice::Dice;
use crate::programs::Plain;
use crate::rounds;

/// The first element is in the middle of this many.
const LEN: usize = 1 << 10;

unsafe extern "C" fn count(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the context is the counter, which outlives the structure.
    unsafe { &*(*managed).manager_ctx.cast::<AtomicUsize>() }.fetch_add(1, Relaxed);
}

/// Mostly `usual`.
fn mostly<T: Clone>(dice: &mut Dice, usual: T, others: &[T]) -> T {
    if dice.one_in(16) { dice.pick(others) } else { usual }
}

#[test]
fn a_structure_is_a_tensor_or_an_error_and_is_deleted_once() -> Outcome {
    let memory = Vec::from_iter((0..LEN).map(|at| at as i32));
    fuzz("DLPack structures", rounds(20_000, 1_000_000), &|dice| {
        let (rank, has_strides) = (dice.below(5), !dice.one_in(4));
        // Any two of the huge numbers describe more memory than can exist, and so does each with a step.
        let mut list = |small: std::ops::Range<isize>, huge: &[i64]| {
            let entry = |_| {
                let usual = dice.within(small.clone()) as i64;
                mostly(dice, usual, huge)
            };
            Vec::from_iter((0..rank).map(entry))
        };
        let mut shape = list(0..5, &[-1, i64::MIN, i64::MAX, 1 << 62]);
        let mut strides = list(-20..21, &[i64::MIN, i64::MAX, 1 << 62, -1 << 62]);
        let (deleted, skipped) = (AtomicUsize::new(0), dice.pick(&[0, 0, 4, 64]));
        let first = memory.as_ptr().wrapping_add(LEN / 2).wrapping_byte_sub(skipped).cast_mut();
        let dtype = DLDataType::from(DType::I32);
        let dl_tensor = DLTensor {
            data: mostly(dice, first, &[ptr::null_mut(), first.wrapping_byte_add(1)]).cast(),
            device: DLDevice {
                device_type: mostly(dice, 1, &[-1, 0, 2, 3, 4, 13]),
                device_id: mostly(dice, 0, &[-1, 9]),
            },
            ndim: mostly(dice, rank as i32, &[-1, 65, i32::MIN, i32::MAX]),
            dtype: mostly(
                dice,
                dtype,
                &[
                    DLDataType { code: 200, ..dtype },
                    DLDataType { bits: 0, ..dtype },
                    DLDataType { lanes: 4, ..dtype },
                ],
            ),
            shape: mostly(dice, shape.as_mut_ptr(), &[ptr::null_mut()]),
            strides: if has_strides { strides.as_mut_ptr() } else { ptr::null_mut() },
            byte_offset: skipped as u64,
        };
        let mut managed = DLManagedTensorVersioned {
            version: DLPackVersion { major: mostly(dice, 1, &[0, 2]), minor: dice.bits() as u32 },
            manager_ctx: (&raw const deleted).cast_mut().cast(),
            deleter: Some(count),
            flags: dice.bits(),
            dl_tensor,
        };
        // SAFETY: the structure either describes elements of `memory`, or is one that must be refused.
        let imported = unsafe { Tensor::<i32>::from_dlpack(NonNull::from(&mut managed), &Cpu) };
        let is_accepted = imported.is_ok();
        // A huge extent is valid with a stride of 0, or beside an extent of 0.
        if let Some(x) = imported.ok().filter(|x| x.numel() < LEN && x.numel() > 0) {
            let position = |index: &[usize]| {
                let step = |axis: usize| {
                    if has_strides { strides[axis] } else { shape[axis + 1..].iter().product() }
                };
                (LEN as i64 / 2
                    + (0..rank).map(|axis| index[axis] as i64 * step(axis)).sum::<i64>())
                    as usize
            };
            let expected = Plain::from_fn(x.shape(), |index| position(index).into());
            let expected = Vec::from_iter(expected.values.iter().map(|value| value.int() as i32));
            assert_eq!(x.to_vec().unwrap(), expected, "{shape:?} with {strides:?}");
            assert_eq!(deleted.load(Relaxed), 0);
        }
        assert_eq!(deleted.load(Relaxed), 1);
        is_accepted
    })
}
