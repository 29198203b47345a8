//! Cholesky factorisation.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place_with_conj;
use faer::{Accum, Conj, MatMut, MatRef, Par};

use super::field::Field;
use super::panels::{self, Steps};

/// Leaves `L` in the lower triangle, and may change the upper one. Fails with the position of the first
/// pivot that is not positive.
pub(super) fn run<T: Field>(a: MatMut<T>, threads: usize) -> Result<(), usize> {
    let width = panels::width_for(&a, threads);
    panels::factorize(a, width, threads, &Cholesky).map(drop)
}

struct Cholesky;

impl<T: Field> Steps<T> for Cholesky {
    type Record = ();
    type Error = usize;

    fn factorize(&self, first: usize, panel: MatMut<T>) -> Result<(), usize> {
        let width = panel.ncols();
        let (mut top, below) = panel.split_at_row_mut(width);
        let mut memory =
            MemBuffer::new(cholesky_in_place_scratch::<T>(width, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut memory);
        cholesky_in_place(top.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .map_err(|LltError::NonPositivePivot { index }| first + index)?;
        solve_lower_triangular_in_place_with_conj(
            top.as_ref(),
            Conj::Yes,
            below.transpose_mut(),
            Par::Seq,
        );
        Ok(())
    }

    fn update(
        &self,
        finished: MatRef<T>,
        (): &(),
        distance: usize,
        panel: MatMut<T>,
    ) -> Result<(), usize> {
        let (left, panel) = (finished.get(distance.., ..), panel.get_mut(distance.., ..));
        let (right, minus) = (left.get(..panel.ncols(), ..).transpose(), T::of_real(-1.0));
        matmul_with_conj(panel, Accum::Add, left, Conj::No, right, Conj::Yes, minus, Par::Seq);
        Ok(())
    }
}
