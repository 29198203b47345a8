use strida::prelude::{gemm, gemv};

use super::super::cut::items;
use super::indexing::{axis_and_indices, filtered, taken, taken_along, taken_at, two_indices};
use super::prelude::*;

pub fn replace(_: Value, new: Value) -> Value {
    new
}

fn added_at(x: &Plain, places: &Plain, values: &Plain) -> Plain {
    let mut terms: Vec<Vec<Value>> = x.values.iter().map(|&x| vec![x]).collect();
    let values = zip([places, values], |[_, value]| value);
    places
        .values
        .iter()
        .zip(values.values)
        .for_each(|(at, value)| terms[at.int() as usize].push(value));
    Plain::vector(terms.iter().map(|terms| sum(terms))).shaped(&x.shape)
}

/// `2 a b + beta c`
pub fn scaled_product(product: Plain, beta: Value, c: &Plain) -> Plain {
    zip([&product, c], |[product, c]| {
        let old = if beta.is_true() { beta * c } else { beta };
        match (product, sum(&[old])) {
            // A fused multiply-add does not round this term, so it need not overflow.
            _ if c.float().is_finite() && old.float().is_infinite() => OPEN,
            (Near(value, scale), Near(old, size)) => Near(2.0 * value + old, 2.0 * scale + size),
            (_, Near(..)) => sum(&[old]),
            _ => product + product + old,
        }
    })
}

pub const ALL: &[Operation] = operations! { |p|
    assign(x, y): Element, 0 { let cuts = p.cuts(&x); let places = x.places().cut(&cuts); let y = p.fitting(x.dtype(), &places.shape)?; }
        then!(x.assign(items(&cuts), y)?, x) => x.written(&places, &y, replace);
    assign(x): Element, 0 { let (cuts, y) = (p.cuts(&x), p.scalar(x.dtype())); }
        then!(x.assign(items(&cuts), T::from_value(y))?, x) => x.written(&x.places().cut(&cuts), &Plain::scalar(y), replace);
    // The value reads other elements of the target than the one being written.
    assign(x): Real, 1 { let (cuts, axis) = (p.cuts(&x), p.axis(&x)); let flipped = x.picked(axis, (0..x.shape[axis]).rev()); }
        then!(x.assign(items(&cuts), x.flip(axis)?.slice(items(&cuts))?.square())?, x)
        => x.written(&x.places().cut(&cuts), &flipped.cut(&cuts).map(|x| x * x), replace);
    add_assign(x): Real, 1 { let axis = p.axis(&x); let flipped = x.picked(axis, (0..x.shape[axis]).rev()); }
        then!(x += x.flip(axis)?, x) => zip([&x, &flipped], |[x, y]| x + y);
    sub_assign(x, y): Real, 0 { let (y, dtype) = (p.beside(&x)?, x.dtype()); }
        then!(x -= &x * y, x) => zip([&x, &y], |[x, y]| x - (x * y).cast(dtype));
    add_assign(x, y): Real, 0 { let y = p.beside(&x)?; } then!(x += y, x) => zip([&x, &y], |[x, y]| x + y);
    mul_assign(x, y): Real, 0 { let y = p.beside(&x)?; } then!(x *= &y, x) => zip([&x, &y], |[x, y]| x * y);
    div_assign(x, y): Real, 0 { let y = p.beside(&x)?; } then!(x /= y, x) => zip([&x, &y], |[x, y]| x / y);
    rem_assign(x, y): Real, 0 { let y = p.beside(&x)?; } then!(x %= y, x) => zip([&x, &y], |[x, y]| x % y);
    bitand_assign(x, y): Bitwise, 0 { let y = p.beside(&x)?; } then!(x &= y, x) => zip([&x, &y], |[x, y]| Int(x.int() & y.int()));
    bitor_assign(x, y): Bitwise, 0 { let y = p.beside(&x)?; } then!(x |= y, x) => zip([&x, &y], |[x, y]| Int(x.int() | y.int()));
    bitxor_assign(x, y): Bitwise, 0 { let y = p.beside(&x)?; } then!(x ^= y, x) => zip([&x, &y], |[x, y]| Int(x.int() ^ y.int()));
    set(x): Element, 0 {
        only_if!(x.len() > 0);
        let (index, y) = (Vec::from_iter(x.shape.iter().map(|&extent| p.draw.below(extent))), p.scalar(x.dtype()));
    } then!(x.set(&index, T::from_value(y))?, x) => x.written(&Plain::scalar(x.place(&index).into()), &Plain::scalar(y), replace);
    put(x, y): Element, 1 {
        let (axis, indices) = axis_and_indices!(p, x, false);
        let places = taken(&x.places(), &indices, axis);
        let y = p.fitting(x.dtype(), &places.shape)?;
    } then!(x.put(&indices.typed(), y, axis)?, x) => x.written(&places, &y, replace);
    put_at(x, y): Element, 2 { let [i, j] = two_indices!(p, x); let places = taken_at(&x.places(), &i, &j); let y = p.fitting(x.dtype(), &places.shape)?; }
        then!(x.put_at([i.typed(), j.typed()], y)?, x) => x.written(&places, &y, replace);
    put_along_axis(x, y): Element, 1 { let (axis, indices) = axis_and_indices!(p, x, true); let y = p.fitting(x.dtype(), &indices.shape)?; }
        then!(x.put_along_axis(&indices.typed(), y, axis)?, x) => x.written(&taken_along(&x.places(), &indices, axis), &y, replace);
    scatter_add(x, y): Real, 1 { let (axis, indices) = axis_and_indices!(p, x, true); let y = p.fitting(x.dtype(), &indices.shape)?; }
        then!(x.scatter_add(&indices.typed(), y, axis)?, x) => added_at(&x, &taken_along(&x.places(), &indices, axis), &y);
    assign_where(x, y): Element, 0 { let (y, mask) = (p.beside(&x)?, p.fitting(DType::Bool, &x.shape)?); }
        then!(x.assign_where(mask.typed::<bool>(), y)?, x) => zip([&mask, &x, &y], |[mask, x, y]| if mask.is_true() { y } else { x });
    assign_filtered(x, y): Element, 1 {
        let mask = p.leaf(DType::Bool, &x.shape[..1])?;
        let places = filtered(&x.places(), &mask);
        let y = p.leaf(x.dtype(), &places.shape)?;
    } then!(x.assign_filtered(&mask.typed(), y)?, x) => x.written(&places, &y, replace);
    copy_from(x, y): Element, 0 { let y = p.leaf(x.dtype(), &x.shape)?; } then!(x.copy_from(y.cpu()?.as_array()?)?, x) => y.plain.clone();
    copy_from_tensor(x, y): Element, 0 { let y = p.leaf(x.dtype(), &x.shape)?; } then!(x.copy_from_tensor(&y)?, x) => y.plain.clone();
    gemm(x, a, b): Real, 2 {
        only_if!(x.rank() == 2 && x.len() < 5000);
        let (depth, beta) = (p.extent(64), Value::from(p.structure.below(3)).cast(x.dtype()));
        let (a, b) = (p.leaf(x.dtype(), &[x.shape[0], depth])?, p.leaf(x.dtype(), &[depth, x.shape[1]])?);
        let two = beta.like(2);
    } then!(gemm(T::from_value(two), &a, &b, T::from_value(beta), &mut x)?, x)
        => scaled_product(contraction(&[(&a, &[0, 1]), (&b, &[1, 2])], &[0, 2]), beta, &x);
    gemv(x, a, b): Real, 0 {
        only_if!(x.len() < 5000);
        let (depth, beta) = (p.extent(64), Value::from(p.structure.below(3)).cast(x.dtype()));
        let (a, b) = (p.leaf(x.dtype(), &[x.len(), depth])?, p.leaf(x.dtype(), &[depth])?);
        let two = beta.like(2);
    } { x = x.flatten()?; then!(gemv(T::from_value(two), &a, &b, T::from_value(beta), &mut x)?, x) }
        => scaled_product(contraction(&[(&a, &[0, 1]), (&b, &[1])], &[0]), beta, &x.shaped(&[x.len()]));
};
