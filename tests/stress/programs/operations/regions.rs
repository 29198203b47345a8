//! Writes through mutable views, with live views and pending work of the target around them.

use strida::prelude::{gemm, gemv};

use super::super::cut::items;
use super::prelude::*;
use super::shapes::diagonal;
use super::writes::{replace, scaled_product};

fn at(x: &Plain, places: &Plain) -> Plain {
    places.map(|place| x.values[place.int() as usize])
}

pub const ALL: &[Operation] = operations! { |p|
    slice_mut(x, y): Real, 0 { p.surround(&x)?; let cuts = p.part(&x); let places = x.places().cut(&cuts); let y = p.fitting(x.dtype(), &places.shape)?; }
        then!({ let mut part = x.slice_mut(items(&cuts))?; part -= &y }, x) => x.written(&places, &y, |x, y| x - y);
    slice_mut(x, y): Bitwise, 0 { p.surround(&x)?; let cuts = p.part(&x); let places = x.places().cut(&cuts); let y = p.fitting(x.dtype(), &places.shape)?; }
        then!({ let mut part = x.slice_mut(items(&cuts))?; part ^= y }, x) => x.written(&places, &y, |x, y| Int(x.int() ^ y.int()));
    slice_mut(x, y): Element, 0 {
        p.surround(&x)?;
        let outer = p.cuts(&x);
        let inner = p.part(&x.cut(&outer));
        let places = x.places().cut(&outer).cut(&inner);
        let y = p.fitting(x.dtype(), &places.shape)?;
    } then!(x.slice_mut(items(&outer))?.slice_mut(items(&inner))?.assign(.., &y)?, x) => x.written(&places, &y, replace);
    // The operand is a named view of the target, which may or may not overlap the region.
    slice_mut(x): Real, 1 {
        p.surround(&x)?;
        let (cuts, axis, dtype) = (p.part(&x), p.axis(&x), x.dtype());
        let source = x.picked(axis, (0..x.shape[axis]).rev()).cut(&cuts).map(|x| (x * x).cast(dtype));
    } then!({ let source = x.flip(axis)?.slice(items(&cuts))?; let mut part = x.slice_mut(items(&cuts))?; part += source.square() }, x)
        => x.written(&x.places().cut(&cuts), &source, |x, y| x + y);
    slice_mut(x): Real, 0 { p.surround(&x)?; let cuts = p.part(&x); }
        then!({ let mut part = x.slice_mut(items(&cuts))?; part *= part.view()? }, x) => x.written(&x.places().cut(&cuts), &x.cut(&cuts), |x, y| x * y);
    diagonal_mut(x, y): Real, 2 {
        p.surround(&x)?;
        let (cuts, axes, offset) = (p.cuts(&x), p.structure.order(x.rank()), p.structure.within(-2..3));
        let places = diagonal(&x.places().cut(&cuts), offset, [axes[0], axes[1]]);
        let y = p.fitting(x.dtype(), &places.shape)?;
    } then!({ let mut part = x.slice_mut(items(&cuts))?; let mut diagonal = part.diagonal_mut(offset, axes[0], axes[1])?; diagonal += y }, x)
        => x.written(&places, &y, |x, y| x + y);
    gemm(x, a, b): Real, 2 {
        only_if!(x.rank() == 2 && x.len() < 5000);
        p.surround(&x)?;
        let (cuts, depth, beta) = (p.cuts(&x), p.extent(64), Value::from(p.structure.below(3)).cast(x.dtype()));
        let (places, two) = (x.places().cut(&cuts), beta.like(2));
        let (a, b) = (p.leaf(x.dtype(), &[places.shape[0], depth])?, p.leaf(x.dtype(), &[depth, places.shape[1]])?);
    } then!(gemm(T::from_value(two), &a, &b, T::from_value(beta), &mut x.slice_mut(items(&cuts))?)?, x)
        => x.written(&places, &scaled_product(contraction(&[(&a, &[0, 1]), (&b, &[1, 2])], &[0, 2]), beta, &at(&x, &places)), replace);
    gemv(x, a, b): Real, 2 {
        only_if!(x.rank() == 2);
        p.surround(&x)?;
        let (places, depth, beta) = (diagonal(&x.places(), 0, [0, 1]), p.extent(64), Value::from(p.structure.below(3)).cast(x.dtype()));
        let (a, b, two) = (p.leaf(x.dtype(), &[places.len(), depth])?, p.leaf(x.dtype(), &[depth])?, beta.like(2));
    } then!(gemv(T::from_value(two), &a, &b, T::from_value(beta), &mut x.diagonal_mut(0, 0, 1)?)?, x)
        => x.written(&places, &scaled_product(contraction(&[(&a, &[0, 1]), (&b, &[1])], &[0]), beta, &at(&x, &places)), replace);
};
