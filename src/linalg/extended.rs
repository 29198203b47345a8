//! Gaussian elimination and substitution on the host, in floats with an extended exponent range.
//!
//! The solver libraries multiply by each pivot's reciprocal, which overflows for a subnormal pivot.
//! Their multipliers also underflow between rows of very different sizes. Matrices that show signs
//! of either problem are recomputed here. That is many times slower, but no intermediate value can
//! overflow or underflow.

use std::ops::{Div, Mul, Sub};

use num_complex::Complex64;

use crate::base::alloc::try_vec;
use crate::base::dtype::power;
use crate::base::error::Result;

const STEP_BITS: i32 = 500;
const STEP: f64 = power(STEP_BITS);
/// The square root of [`STEP`].
const MAX_FRACTION: f64 = power(STEP_BITS / 2);

/// A number with an extended exponent. Its value is `fraction` times [`STEP`] to the power of
/// `steps`.
#[derive(Clone, Copy)]
pub(super) struct Extended {
    fraction: Complex64,
    steps: i32,
}

impl Extended {
    pub fn of(value: impl Into<Complex64>) -> Self {
        Self { fraction: value.into(), steps: 0 }.balanced()
    }

    fn balanced(mut self) -> Self {
        while self.fraction.l1_norm() >= MAX_FRACTION && self.fraction.is_finite() {
            self = Self { fraction: self.fraction / STEP, steps: self.steps + 1 };
        }
        while self.fraction.l1_norm() < 1.0 / MAX_FRACTION && !self.is_zero() {
            self = Self { fraction: self.fraction * STEP, steps: self.steps - 1 };
        }
        // Give zero a very low exponent, so that it compares below every other magnitude.
        if self.is_zero() { Self { steps: i32::MIN / 4, ..self } } else { self }
    }

    /// The fraction that represents this value at the exponent `steps`, which must be at least
    /// `self.steps`.
    fn fraction_at(self, steps: i32) -> Complex64 {
        match steps - self.steps {
            0 => self.fraction,
            1 => self.fraction / STEP,
            // The value is negligible at that exponent. Multiplying keeps a non-finite one as NaN.
            _ => self.fraction * 0.0,
        }
    }

    pub fn is_zero(self) -> bool {
        self.fraction == Complex64::ZERO
    }

    fn size(self) -> (i32, f64) {
        (self.steps, self.fraction.l1_norm())
    }

    pub fn rounded(self) -> Complex64 {
        let part = |part: f64| libm::scalbn(part, self.steps.saturating_mul(STEP_BITS));
        Complex64::new(part(self.fraction.re), part(self.fraction.im))
    }

    /// The sign, and the logarithm of the magnitude.
    pub fn sign_and_log(self) -> [Complex64; 2] {
        let magnitude = self.fraction.norm();
        let sign = if self.is_zero() { Complex64::ZERO } else { self.fraction / magnitude };
        [sign, (magnitude.ln() + f64::from(self.steps) * STEP.ln()).into()]
    }
}

// Real operands get real arithmetic, which rounds once and keeps an infinity from turning into NaN.

impl Mul for Extended {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let (a, b) = (self.fraction, other.fraction);
        let fraction = if a.im == 0.0 && b.im == 0.0 { (a.re * b.re).into() } else { a * b };
        Self { fraction, steps: self.steps + other.steps }.balanced()
    }
}

impl Div for Extended {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let (a, b) = (self.fraction, other.fraction);
        let fraction = if b.im == 0.0 { a / b.re } else { a / b };
        Self { fraction, steps: self.steps - other.steps }.balanced()
    }
}

impl Sub for Extended {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let steps = self.steps.max(other.steps);
        Self { fraction: self.fraction_at(steps) - other.fraction_at(steps), steps }.balanced()
    }
}

/// A row-major matrix that is not empty.
pub(super) struct Matrix {
    elements: Vec<Extended>,
    columns: usize,
}

/// The results of [`Matrix::eliminate`], other than the factors.
pub(super) struct Pivoting {
    /// The row of the input that each row came from.
    pub order: Vec<usize>,
    pub determinant: Extended,
    /// The step at which elimination stopped, if the matrix is singular.
    pub zero_pivot: Option<usize>,
}

impl Matrix {
    pub fn new(numbers: &[Complex64], columns: usize) -> Result<Self> {
        let mut elements = try_vec(numbers.len())?;
        elements.extend(numbers.iter().map(|&x| Extended::of(x)));
        Ok(Self { elements, columns })
    }

    fn rows(&self) -> usize {
        self.elements.len() / self.columns
    }

    fn at(&self, row: usize, column: usize) -> Extended {
        self.elements[row * self.columns + column]
    }

    /// Subtracts `factor` times row `source` from row `target`, starting at column `first`.
    fn subtract(&mut self, target: usize, factor: Extended, source: usize, first: usize) {
        for column in (first..self.columns).take_while(|_| !factor.is_zero()) {
            self.elements[target * self.columns + column] =
                self.at(target, column) - factor * self.at(source, column);
        }
    }

    /// LU factorisation in place, with partial pivoting. Leaves `L` below the diagonal, and `U` on
    /// and above it.
    pub fn eliminate(&mut self) -> Pivoting {
        let (rows, columns) = (self.rows(), self.columns);
        let (mut order, mut determinant) = (Vec::from_iter(0..rows), Extended::of(1.0));
        for step in 0..rows.min(columns) {
            let size = |row: usize| self.at(row, step).size();
            let best = (step..rows)
                .fold(step, |best, row| if size(row) > size(best) { row } else { best });
            order.swap(step, best);
            (0..columns).for_each(|column| {
                self.elements.swap(step * columns + column, best * columns + column)
            });
            let pivot = self.at(step, step);
            if pivot.is_zero() {
                return Pivoting { order, determinant: Extended::of(0.0), zero_pivot: Some(step) };
            }
            determinant = determinant * pivot * Extended::of(if best == step { 1.0 } else { -1.0 });
            for row in step + 1..rows {
                let factor = self.at(row, step) / pivot;
                self.elements[row * columns + step] = factor;
                self.subtract(row, factor, step, step + 1);
            }
        }
        Pivoting { order, determinant, zero_pivot: None }
    }

    pub fn in_order(&self, order: &[usize]) -> Self {
        let rows =
            order.iter().flat_map(|row| &self.elements[row * self.columns..][..self.columns]);
        Self { elements: rows.copied().collect(), columns: self.columns }
    }

    /// Solves a triangular system in place. `self` holds the right-hand side, and then the
    /// solution.
    pub fn substitute(&mut self, triangle: &Self, is_lower: bool, has_unit_diagonal: bool) {
        let rows = self.rows();
        for step in 0..rows {
            let row = if is_lower { step } else { rows - 1 - step };
            for solved in if is_lower { 0..row } else { row + 1..rows } {
                self.subtract(row, triangle.at(row, solved), solved, 0);
            }
            if !has_unit_diagonal {
                let own = &mut self.elements[row * self.columns..][..self.columns];
                own.iter_mut().for_each(|x| *x = *x / triangle.at(row, row));
            }
        }
    }

    pub fn rounded(&self) -> impl Iterator<Item = Complex64> {
        self.elements.iter().map(|x| x.rounded())
    }
}
