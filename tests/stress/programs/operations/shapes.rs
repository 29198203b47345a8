use strida::prelude::{GridIndexing, Order, PadMode, concat, meshgrid, meshgrid_with, stack};

use super::super::cut::items;
use super::prelude::*;

/// Operations that multiply a size take nothing larger.
const ROOM: usize = 20_000;

pub fn diagonal(x: &Plain, offset: isize, axes: [usize; 2]) -> Plain {
    let others: Vec<usize> = (0..x.rank()).filter(|axis| !axes.contains(axis)).collect();
    let matrices = x.permuted(&[&others[..], &axes].concat());
    let [down, across] = [-offset, offset].map(|skip| skip.max(0) as usize);
    let len = x.shape[axes[0]].saturating_sub(down).min(x.shape[axes[1]].saturating_sub(across));
    Plain::from_fn(&[&matrices.shape[..others.len()], &[len]].concat(), |index| {
        let at = index[others.len()];
        matrices.at(&spliced(index, others.len(), &[at + down, at + across]))
    })
}

fn unsqueezed(x: &Plain, axis: usize) -> Plain {
    x.shaped(&[&x.shape[..axis], &[1], &x.shape[axis..]].concat())
}

fn slab(x: &Plain, axis: usize, at: usize) -> Plain {
    x.picked(axis, [at]).squeezed(&[axis])
}

pub const VIEWS: &[Operation] = operations! { |p|
    slice(x): Element, 0 { let cuts = p.cuts(&x); } x.slice(items(&cuts))? => x.cut(&cuts);
    t(x): Element, 0 {} x.t() => x.transposed();
    permute(x): Element, 0 { let axes = p.structure.order(x.rank()); } x.permute(&axes)? => x.permuted(&axes);
    swap_axes(x): Element, 1 { let (a, b, mut axes) = (p.axis(&x), p.axis(&x), Vec::from_iter(0..x.rank())); axes.swap(a, b); }
        x.swap_axes(a, b)? => x.permuted(&axes);
    move_axis(x): Element, 1 { let (from, to) = (p.axis(&x), p.axis(&x)); } x.move_axis(from, to)? => x.moved(from, to);
    flip(x): Element, 1 { let axis = p.axis(&x); } x.flip(axis)? => x.picked(axis, (0..x.shape[axis]).rev());
    squeeze(x): Element, 0 {} x.squeeze(..)? => x.shaped(&Vec::from_iter(x.shape.iter().copied().filter(|&extent| extent != 1)));
    unsqueeze(x): Element, 0 { let axis = p.structure.below(x.rank() + 1); } x.unsqueeze(axis)? => unsqueezed(&x, axis);
    broadcast_to(x): Element, 0 { only_if!(x.len() < ROOM); let shape = [&[p.extent(7)], &x.shape[..]].concat(); }
        x.broadcast_to(&shape)? => Plain::from_fn(&shape, |index| x.at(index));
    diagonal(x): Element, 2 { let (axes, offset) = (p.structure.order(x.rank()), p.structure.within(-2..3)); }
        x.diagonal(offset, axes[0], axes[1])? => diagonal(&x, offset, [axes[0], axes[1]]);
    windows(x): Element, 1 { let axis = p.axis(&x); only_if!(x.shape[axis] >= 3 && x.len() < ROOM); }
        x.windows(3, axis)? => Plain::from_fn(&[spliced(&x.shape, axis, &[x.shape[axis] - 2]), vec![3]].concat(), |index| {
            x.at(&spliced(&index[..x.rank()], axis, &[index[axis] + index[x.rank()]]))
        });
    reshape(x): Element, 2 { let axis = p.structure.below(x.rank() - 1); let mut shape = x.shape.clone(); shape[axis] *= shape.remove(axis + 1); }
        x.reshape(&shape)? => x.shaped(&shape);
    reshape(x): Element, 0 { let shape = Vec::from_iter(x.shape.iter().copied().rev()); } x.reshape(&shape)? => x.shaped(&shape);
    flatten(x): Element, 0 {} x.flatten()? => x.shaped(&[x.len()]);
    as_strided(x): Element, 0 { only_if!(x.len() >= 8); let rows = (x.len() - 4) / 2; }
        x.contiguous()?.as_strided([rows, 3], [2, -1], 3)? => Plain::from_fn(&[rows, 3], |at| x.values[3 + 2 * at[0] - at[1]]);
    split(x): Element, 1 { let axis = p.axis(&x); let half = x.shape[axis] / 2; }
        x.split([half], axis)?.remove(1) => x.picked(axis, half..x.shape[axis]);
    chunk(x): Element, 1 { let axis = p.axis(&x); only_if!(x.shape[axis] > 0); }
        x.chunk(3, axis)?.remove(0) => x.picked(axis, 0..x.shape[axis].div_ceil(3));
    unstack(x): Element, 1 { let axis = p.axis(&x); only_if!(x.len() > 0); let at = p.draw.below(x.shape[axis]); }
        x.unstack(axis)?.remove(at) => slab(&x, axis, at);
    axis_iter(x): Element, 1 { let axis = p.axis(&x); only_if!(x.len() > 0); }
        x.axis_iter(axis)?.next_back().unwrap() => slab(&x, axis, x.shape[axis] - 1);
    eval(x): Element, 0 {} x.eval()? => x.plain.clone();
};

fn joined(x: &Plain, y: &Plain, axis: usize) -> Plain {
    let first = x.shape[axis];
    Plain::from_fn(&spliced(&x.shape, axis, &[first + y.shape[axis]]), |index| {
        match index[axis].checked_sub(first) {
            None => x.at(index),
            Some(at) => y.at(&spliced(index, axis, &[at])),
        }
    })
}

/// `source` gives the position that stands in for one beyond an axis of some extent.
fn padded(x: &Plain, widths: &[(usize, usize)], source: fn(isize, isize) -> isize) -> Plain {
    widths.iter().enumerate().fold(x.clone(), |x, (axis, &(before, after))| {
        let len = x.shape[axis];
        x.along(axis, before + len + after, |lane| {
            let positions =
                (-(before as isize)..(len + after) as isize).map(|at| source(at, len as isize));
            positions.map(|at| lane.get(at as usize).copied().unwrap_or(Int(0))).collect()
        })
    })
}

fn reflected(at: isize, len: isize) -> isize {
    let within_period = at.rem_euclid((2 * len - 2).max(1));
    within_period.min(2 * len - 2 - within_period)
}

fn triangle(x: &Plain, keeps: impl Fn(isize) -> bool) -> Plain {
    let diagonal = |index: &[usize]| index[x.rank() - 1] as isize - index[x.rank() - 2] as isize;
    Plain::from_fn(&x.shape, |index| if keeps(diagonal(index)) { x.at(index) } else { Int(0) })
}

macro_rules! widths {
    ($p:ident, $x:ident) => {{
        only_if!($x.len() < ROOM && $x.rank() < 4);
        Vec::from_iter((0..$x.rank()).map(|_| $p.structure.pick(&[(0, 0), (1, 1), (0, 4), (3, 1)])))
    }};
}

pub const COPIES: &[Operation] = operations! { |p|
    contiguous(x): Element, 0 {} x.contiguous()? => x.plain.clone();
    to_order(x): Element, 0 {} x.to_order(Order::ColMajor)? => x.plain.clone();
    copy(x): Element, 0 {} x.copy()? => x.plain.clone();
    concat(x, y): Element, 1 {
        only_if!(x.len() < ROOM);
        let (axis, extent) = (p.axis(&x), p.extent(12));
        let y = p.leaf(x.dtype(), &spliced(&x.shape, axis, &[extent]))?;
    } concat([x, y], axis)? => joined(&x, &y, axis);
    stack(x, y): Element, 0 { let (axis, y) = (p.structure.below(x.rank() + 1), p.leaf(x.dtype(), &x.shape)?); }
        stack([&x, &y], axis)? => joined(&unsqueezed(&x, axis), &unsqueezed(&y, axis), axis);
    tile(x): Element, 1 { only_if!(x.len() < ROOM); let axis = p.axis(&x); }
        x.tile(spliced(&vec![1; x.rank()], axis, &[3]))? => x.along(axis, 3 * x.shape[axis], |lane| lane.repeat(3));
    repeat(x): Element, 1 { only_if!(x.len() < ROOM); let axis = p.axis(&x); }
        x.repeat(3, axis)? => x.picked(axis, (0..3 * x.shape[axis]).map(|at| at / 3));
    repeat_each(x): Element, 1 { let axis = p.axis(&x); let counts = p.leaf_of(DType::I64, &[x.shape[axis]], |dice| dice.below(3).into())?; }
        x.repeat_each(&counts.typed(), axis)? => x.picked(axis, (0..counts.len()).flat_map(|at| vec![at; counts.values[at].int() as usize]));
    roll(x): Element, 1 { let (axis, shift) = (p.axis(&x), p.structure.within(-9..9)); let len = x.shape[axis] as isize; }
        x.roll(shift, axis)? => x.picked(axis, (0..len).map(|at| (at - shift).rem_euclid(len) as usize));
    pad(x): Element, 1 { let widths = widths!(p, x); } x.pad(&widths)? => padded(&x, &widths, |at, _| at);
    pad_with(x): Element, 1 { only_if!(x.len() > 0); let (widths, mode) = (widths!(p, x), p.structure.below(3)); }
        x.pad_with(&widths, [PadMode::Edge, PadMode::Wrap, PadMode::Reflect][mode])?
        => padded(&x, &widths, [|at: isize, len: isize| at.clamp(0, len - 1), isize::rem_euclid, reflected][mode]);
    tril(x): Element, 2 { let offset = p.draw.within(-2..3); } x.tril(offset)? => triangle(&x, |diagonal| diagonal <= offset);
    triu(x): Element, 2 { let offset = p.draw.within(-2..3); } x.triu(offset)? => triangle(&x, |diagonal| diagonal >= offset);
    diag(x): Element, 0 { only_if!(x.len() < 300); let len = x.len() + 1; }
        x.flatten()?.diag(1)? => Plain::from_fn(&[len, len], |at| if at[1] == at[0] + 1 { x.values[at[0]] } else { Int(0) });
    meshgrid(x, y): Element, 0 { only_if!(x.len() < ROOM); let y = p.leaf(x.dtype(), &[3])?; }
        meshgrid([x.flatten()?, y])?.remove(0) => Plain::from_fn(&[3, x.len()], |at| x.values[at[1]]);
    meshgrid_with(x, y): Element, 0 { only_if!(x.len() < ROOM); let y = p.leaf(x.dtype(), &[3])?; }
        meshgrid_with([x.flatten()?, y], GridIndexing::Ij)?.remove(1) => Plain::from_fn(&[x.len(), 3], |at| y.at(at));
};
