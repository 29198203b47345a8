//! Reductions that fuse with the work around them: with their readers, their siblings, pairs and windows.
//!
//! A program compares an inexact result at once, which stores it, so other rows rarely get this far. Here the
//! elements are small multiples of a half. Their sums are then exact in any order, and the rows can go on.

use strida::Result;

use super::super::Program;
use super::prelude::*;

/// Pending work on `x` that makes its elements such multiples.
fn tamed(x: Variable) -> Result<Variable> {
    let tame =
        |x: f64| if x.is_nan() { 0.0 } else { (x.clamp(-4.0, 4.0) * 2.0).floor() / 2.0 + 0.0 };
    let plain = x.map(|x| Float(tame(x.float())));
    let tensor: Box<dyn Untyped> = with_type!(ComplexPart, x.dtype() => {
        Box::new((x.typed::<T>().nan_to_num().clip(-4.0, 4.0)? * 2.0).floor() / 2.0 + 0.0)
    });
    Ok(Variable { tensor, plain })
}

fn total(lane: &[Value]) -> Value {
    Float(lane.iter().fold(0.0, |sum, x| sum + x.float()))
}

fn largest(lane: &[Value]) -> Value {
    lane.iter().copied().fold(Float(f64::NEG_INFINITY), Value::max)
}

/// The sign of a sum of zeros depends on its order, and adding 0 removes it.
fn unsigned(plain: Plain) -> Plain {
    plain.map(|x| x + Float(0.0))
}

fn points(p: &mut Program, x: &Variable) -> Result<Variable> {
    let count = p.extent(100).max(1);
    tamed(p.leaf(x.dtype(), &[count, x.shape[1]])?)
}

/// The squared distance from each row of `x` to each row of `y`.
fn distances(x: &Plain, y: &Plain) -> Plain {
    Plain::from_fn(&[x.shape[0], y.shape[0]], |at| {
        let gaps = (0..x.shape[1]).map(|column| x.at(&[at[0], column]) - y.at(&[at[1], column]));
        total(&Vec::from_iter(gaps.map(|gap| gap * gap)))
    })
}

macro_rules! usable {
    ($x:ident) => {{
        only_if!((1..100_000).contains(&$x.len()));
        tamed($x)?
    }};
}

pub const ALL: &[Operation] = operations! { |p|
    sum_and_reader(x): ComplexPart, 1 { let x = usable!(x); let axes = p.axes(&x); }
        &x - x.sum(Keep(&axes))? + 0.0 => unsigned(zip([&x, &x.reduced(&axes, total)], |[x, sum]| x - sum));
    siblings(x, y): ComplexPart, 1 { let x = usable!(x); let (axes, y) = (p.axes(&x), tamed(p.beside(&x)?)?); }
        (&x * &y).sum(&axes)? + x.max(&axes)? - x.square().sum(&axes)? + 0.0
        => {
            let [products, squares] = [&y, &x].map(|other| zip([&x, other], |[x, y]| x * y).reduced(&axes, total));
            unsigned(zip([&products, &x.reduced(&axes, largest), &squares], |[a, b, c]| a + b - c).squeezed(&axes))
        };
    // The second reduction reads the first, along the same axes or others.
    two_stages(x): ComplexPart, 1 { let x = usable!(x); let first = p.axes(&x); let second = if p.structure.one_in(3) { p.axes(&x) } else { first.clone() }; }
        { let shifted = &x - x.max(Keep(&first))?; shifted.sum(Keep(&second))? - shifted + 0.0 }
        => {
            let shifted = zip([&x, &x.reduced(&first, largest)], |[x, top]| x - top);
            unsigned(zip([&shifted.reduced(&second, total), &shifted], |[sum, x]| sum - x))
        };
    // The reduction is still waiting when its input changes.
    sum_before_a_write(x): ComplexPart, 1 { let x = usable!(x); let (axes, cuts) = (p.axes(&x), p.part(&x)); }
        { x = x.eval()?; let sums = x.sum(Keep(&axes))?; x.assign(super::super::cut::items(&cuts), 1.0)?; x + sums + 0.0 }
        => {
            let written = x.written(&x.places().cut(&cuts), &Plain::scalar(Float(1.0)), super::writes::replace);
            unsigned(zip([&written, &x.reduced(&axes, total)], |[x, sum]| x + sum))
        };
    pairs(x, y): ComplexPart, 2 { only_if!(x.rank() == 2 && x.len() < 5000); let x = usable!(x); let y = points(p, &x)?; }
        (x.unsqueeze(1)? - y).square().sum(2)? => distances(&x, &y);
    reduced_pairs(x, y): ComplexPart, 2 { only_if!(x.rank() == 2 && x.len() < 5000); let x = usable!(x); let (y, axis) = (points(p, &x)?, p.axis(&x)); }
        (x.unsqueeze(1)? - y).square().sum(2)?.max(axis)? => distances(&x, &y).reduced(&[axis], largest).squeezed(&[axis]);
    window_sums(x): ComplexPart, 1 { let x = usable!(x); let axis = p.axis(&x); let window = p.extent(40).clamp(1, x.shape[axis]); }
        x.roll(-1, axis)?.windows(window, axis)?.sum(-1)? * 2.0 + 0.0
        => {
            let (len, doubled) = (x.shape[axis], |lane: &[Value]| total(lane) * Float(2.0));
            x.picked(axis, (1..=len).map(|at| at % len)).along(axis, len - window + 1, |all| all.windows(window).map(doubled).collect())
        };
};
