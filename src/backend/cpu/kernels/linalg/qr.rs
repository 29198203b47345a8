//! QR factorisation by Householder reflections.

use std::sync::OnceLock;

use faer::dyn_stack::MemStack;
use faer::linalg::householder::{
    apply_block_householder_on_the_left_in_place_with_conj as reflect_once,
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflection_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
    apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj as reflect_back,
    make_householder_in_place,
};
use faer::linalg::qr::no_pivoting::factor::{
    qr_in_place, qr_in_place_scratch, recommended_block_size,
};
use faer::{Conj, Mat, MatMut, MatRef, Par};

use super::field::{Field, scratch_memory, zeros};
use super::panels::{self, Steps};
use crate::base::error::{Error, Result};

/// With fewer columns, most threads would have no panel, so they share the products of a single one instead.
pub(super) const MIN_COLUMNS: usize = 128;
const MAX_BLOCK: usize = 64;

/// `Q`, as the block factors of each panel. Its reflectors are below the matrix's diagonal.
pub(super) struct Reflections<T> {
    factors: Vec<Mat<T>>,
    plan: Plan,
}

#[derive(Clone, Copy)]
struct Plan {
    width: usize,
    /// How many reflections are applied as one.
    block: usize,
    threads: usize,
    /// The threads within one panel.
    par: Par,
}

/// Leaves `R` and the reflectors in `a`.
pub(super) fn run<T: Field>(a: MatMut<T>, par: Par) -> Result<Reflections<T>> {
    let width = panels::width_for(&a, par.degree());
    let plan = match a.ncols() >= MIN_COLUMNS {
        true => Plan { width, block: width.min(MAX_BLOCK), threads: par.degree(), par: Par::Seq },
        false => Plan {
            width: a.ncols(),
            block: recommended_block_size::<T>(a.nrows(), a.ncols()),
            threads: 1,
            par,
        },
    };
    Ok(Reflections { factors: panels::factorize(a, plan.width, plan.threads, &plan)?, plan })
}

impl<T: Field> Steps<T> for Plan {
    type Record = Mat<T>;
    type Error = Error;

    fn factorize(&self, _: usize, mut panel: MatMut<T>) -> Result<Mat<T>> {
        let ((m, n), par) = (panel.shape(), self.par);
        let block = self.block.min(m).min(n);
        let (mut original, mut factors) = (zeros(m, n)?, zeros(block, m.min(n))?);
        original.copy_from(&panel);
        let needed = qr_in_place_scratch::<T>(m, n, block, par, Default::default());
        let mut memory = scratch_memory(needed.or(reflection_scratch::<T>(m, 1, n)))?;
        let stack = MemStack::new(&mut memory);
        if qr_in_place(panel.as_mut(), factors.as_mut(), par, stack, Default::default()).rank
            == m.min(n)
        {
            return Ok(factors);
        }
        // faer has skipped a column that it considered negligible, but in a tall matrix such a column
        // can be far larger than the rounding error. So start again, and reflect every column, one at a
        // time.
        panel.copy_from(original);
        let mut factors = Mat::zeros(1, m.min(n));
        for step in 0..m.min(n) {
            let (mut column, rest) = panel.as_mut().get_mut(step.., step..).split_at_col_mut(1);
            let (mut head, tail) = column.as_mut().col_mut(0).split_at_row_mut(1);
            factors[(0, step)] = T::of_real(make_householder_in_place(&mut head[0], tail).tau);
            let factor = factors.as_ref().subcols(step, 1);
            reflect_once(column.as_ref(), factor, Conj::No, rest, par, stack);
        }
        Ok(factors)
    }

    fn update(
        &self,
        finished: MatRef<T>,
        factors: &Mat<T>,
        _: usize,
        panel: MatMut<T>,
    ) -> Result<()> {
        let needed = reflection_scratch::<T>(panel.nrows(), factors.nrows(), panel.ncols());
        let (basis, mut memory) = (finished.get(.., ..factors.ncols()), scratch_memory(needed)?);
        reflect_back(
            basis,
            factors.as_ref(),
            Conj::Yes,
            panel,
            self.par,
            MemStack::new(&mut memory),
        );
        Ok(())
    }
}

impl<T: Field> Reflections<T> {
    /// Multiplies `x` by `Q`. `a` is the factorised matrix. If `x` is upper triangular, the reflections
    /// that would meet only its zeros are left out.
    pub fn apply(&self, a: MatRef<T>, x: MatMut<T>, is_triangular: bool) -> Result<()> {
        let (Plan { width, block, threads, par }, failure) = (self.plan, OnceLock::new());
        panels::for_each(x, width, threads, &|first, mut panel| {
            let mut memory = match scratch_memory(reflection_scratch::<T>(a.nrows(), block, width))
            {
                Ok(memory) => memory,
                Err(error) => return drop(failure.set(error)),
            };
            let count = if is_triangular { first / width + 1 } else { self.factors.len() };
            for (number, factors) in self.factors[..count].iter().enumerate().rev() {
                let start = number * width;
                let basis = a.get(start.., start..start + factors.ncols());
                let (rows, stack) =
                    (panel.as_mut().get_mut(start.., ..), MemStack::new(&mut memory));
                reflect(basis, factors.as_ref(), Conj::No, rows, par, stack);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}
