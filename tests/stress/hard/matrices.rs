//! Hard matrices, made with plain loops and ndarray.

use std::f64::consts::TAU;

use ndarray::Array2;

use crate::dice::Dice;

/// On both sides of each size at which a back end changes its method.
const SIDES: [usize; 16] = [1, 2, 3, 5, 8, 16, 31, 32, 33, 64, 127, 128, 129, 200, 256, 257];

pub fn shape(dice: &mut Dice) -> [usize; 2] {
    let side =
        if crate::is_full() && dice.one_in(16) { 258 + dice.below(350) } else { dice.pick(&SIDES) };
    // From 3 to 2, the host takes a QR factorisation first.
    let other =
        dice.pick(&[side, side, side, side + 1, side * 3 / 2, side * 3 / 2 + 1, side * 2 + 3]);
    if dice.one_in(4) { [side, other] } else { [other, side] }
}

/// Orthonormal columns: three reflections of the identity's.
pub fn orthonormal(dice: &mut Dice, rows: usize, columns: usize) -> Array2<f64> {
    let mut q = Array2::from_shape_fn((rows, columns), |(i, j)| f64::from(i == j));
    for _ in 0..3 {
        let v = Array2::from_shape_fn((rows, 1), |_| dice.fraction());
        q = &q - v.dot(&v.t().dot(&q)) * (2.0 / v.pow2().sum());
    }
    q
}

/// Falling values from 1: of low rank, repeated, graded or clustered.
pub fn spectrum(dice: &mut Dice, len: usize) -> Vec<f64> {
    let (kind, rank, digits) =
        (dice.below(5), 1 + dice.below(len), dice.pick(&[3.0, 10.0, 16.0, 30.0]));
    let value = |k: usize| match kind {
        0 => f64::from(k < rank),
        1 => f64::from(k < rank) / (1 + k) as f64,
        2 => 10_f64.powf(-digits * k as f64 / len as f64),
        3 => 0.5_f64.powi((4 * k / len) as i32),
        _ => 1.0 - 10_f64.powf(-digits) * k as f64 / len as f64,
    };
    (0..len).map(value).collect()
}

pub fn with_spectrum(dice: &mut Dice, [rows, columns]: [usize; 2], values: &[f64]) -> Array2<f64> {
    let (u, v) = (orthonormal(dice, rows, values.len()), orthonormal(dice, columns, values.len()));
    (u * ndarray::aview1(values)).dot(&v.t())
}

/// A matrix whose largest elements are near 1, and its kind.
pub fn any(dice: &mut Dice, shape @ [rows, columns]: [usize; 2]) -> (Array2<f64>, usize) {
    let (kind, side) = (dice.below(13), rows.min(columns));
    let (cut, period) = (dice.below(side + 1), 1 + dice.below(7));
    if kind < 3 {
        let values = spectrum(dice, side);
        return (with_spectrum(dice, shape, &values), kind);
    }
    let few = Array2::from_shape_fn((rows, period), |_| dice.fraction());
    let element = |(i, j): (usize, usize)| match kind {
        3 => (TAU * (i * j) as f64 / rows as f64).cos(),
        4 => f64::from(i == j && i >= cut) * (i + 1) as f64 / side as f64,
        5 => f64::from(i < cut && j >= cut / 2) * dice.fraction(),
        6 => few[(i, j % period)],
        7 => f64::from(dice.one_in(side / 2 + 1)),
        8 => 1.0 / (i + j + 1) as f64,
        9 => f64::from((j == i || j == i + 1) && !dice.one_in(period + 1)),
        10 => dice.fraction() * 10_f64.powi(-((j * 7 % 31) as i32)),
        11 => f64::from(i / period == j / period),
        _ => f64::from(i <= j) * 0.7_f64.powi(i as i32) * if i == j { 1.0 } else { -0.7 },
    };
    (Array2::from_shape_fn((rows, columns), element), kind)
}
