//! Making the random tensors whose elements are not a function of position alone.

use crate::backend::{BackendRef, Buffer};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::ir::{Direction, Draw, Generator, Op, binomial_thresholds};

/// Computes the `len` elements of a draw on `backend`, from one random 64-bit word each.
pub(crate) fn run(draw: Draw, backend: BackendRef, len: usize) -> Result<Buffer> {
    let words = |stream| {
        Core::from_generator(
            backend,
            DType::U64,
            Layout::row_major(&[len]),
            Generator::Words(stream),
        )
    };
    let result = match draw {
        Draw::Permutation(stream) => {
            let [_, order] = words(stream).sort(0, Direction::Ascending, len, [false, true])?;
            order.expect("it was asked for")
        }
        Draw::Binomial { stream, trials, chance } => {
            let (min_successes, thresholds) = binomial_thresholds(trials, chance);
            let layout = Layout::row_major(&[thresholds.len()]);
            let thresholds = Core::from_buffer(Buffer::from_vec(thresholds), layout).to(backend)?;
            let extra = thresholds.search(&words(stream), true)?;
            Core::defer_op(
                Op::Add,
                DType::I64,
                [extra.into(), Scalar::new(min_successes as i64).into()],
            )?
        }
    };
    Ok(result.into_buffer()?.0)
}
