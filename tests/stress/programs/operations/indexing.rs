use super::prelude::*;

fn position(index: Value, extent: usize) -> usize {
    index.int().rem_euclid(extent as i128) as usize
}

pub fn taken(x: &Plain, indices: &Plain, axis: usize) -> Plain {
    let positions = indices.values.iter().map(|&index| position(index, x.shape[axis]));
    x.picked(axis, positions).shaped(&spliced(&x.shape, axis, &indices.shape))
}

pub fn taken_along(x: &Plain, indices: &Plain, axis: usize) -> Plain {
    Plain::from_fn(&indices.shape, |at| {
        x.at(&spliced(at, axis, &[position(indices.at(at), x.shape[axis])]))
    })
}

pub fn taken_at(x: &Plain, i: &Plain, j: &Plain) -> Plain {
    let flat = zip([i, j], |[i, j]| {
        (position(i, x.shape[0]) * x.shape[1] + position(j, x.shape[1])).into()
    });
    taken(&x.shaped(&[&[x.shape[0] * x.shape[1]], &x.shape[2..]].concat()), &flat, 0)
}

fn true_places(mask: &Plain) -> Vec<usize> {
    (0..mask.len()).filter(|&at| mask.values[at].is_true()).collect()
}

pub fn filtered(x: &Plain, mask: &Plain) -> Plain {
    x.shaped(&[&[mask.len()], &x.shape[mask.rank()..]].concat()).picked(0, true_places(mask))
}

fn nonzero(x: &Plain) -> Plain {
    let places = true_places(x);
    let stride = |axis: usize| x.shape[axis + 1..].iter().product::<usize>();
    Plain::from_fn(&[x.rank(), places.len()], |at| {
        (places[at[1]] / stride(at[0]) % x.shape[at[0]]).into()
    })
}

fn bin_sums(bins: &Plain, weights: &Plain, least: usize) -> Plain {
    let count = bins.values.iter().map(|bin| bin.int() as usize + 1).fold(least, usize::max);
    let members = |bin: usize| (0..bins.len()).filter(move |&at| bins.values[at] == bin.into());
    Plain::vector(
        (0..count).map(|bin| sum(&Vec::from_iter(members(bin).map(|at| weights.values[at])))),
    )
}

/// An axis of `x` that has elements, and indices into it: for `take`, or else for `take_along_axis`.
macro_rules! axis_and_indices {
    ($p:ident, $x:ident, $is_along:literal) => {{
        let (axis, rank) = ($p.axis(&$x), $p.structure.below(3));
        only_if!($x.shape[axis] > 0);
        let room = 20_000 * $x.shape[axis] / $x.len().max(1);
        let shape = if $is_along {
            spliced(&$x.shape, axis, &[$p.extent(room.min(64))])
        } else {
            $p.shape(rank, room.min(500))
        };
        (axis, $p.indices(&shape, $x.shape[axis])?)
    }};
}

/// Indices into the first two axes of `x`, which broadcast together.
macro_rules! two_indices {
    ($p:ident, $x:ident) => {{
        only_if!($x.len() > 0 && $x.len() / $x.shape[0] / $x.shape[1] < 500);
        let shape = $p.shape(2, 60);
        [$p.indices(&[shape[0], 1], $x.shape[0])?, $p.indices(&shape[1..], $x.shape[1])?]
    }};
}

pub(super) use {axis_and_indices, two_indices};

pub const ALL: &[Operation] = operations! { |p|
    take(x): Element, 1 { let (axis, indices) = axis_and_indices!(p, x, false); } x.take(&indices.typed(), axis)? => taken(&x, &indices, axis);
    take_along_axis(x): Element, 1 { let (axis, indices) = axis_and_indices!(p, x, true); }
        x.take_along_axis(&indices.typed(), axis)? => taken_along(&x, &indices, axis);
    take_at(x): Element, 2 { let [i, j] = two_indices!(p, x); } x.take_at([i.typed(), j.typed()])? => taken_at(&x, &i, &j);
    into_vec(x): Element, 0 { let shape = x.shape.clone(); } Tensor::from_vec(x.into_vec()?, shape)?.to(p.device)? => x.plain.clone();
    filter(x): Element, 1 { let rank = 1 + p.axis(&x); let mask = p.leaf(DType::Bool, &x.shape[..rank])?; }
        x.filter(&mask.typed())? => filtered(&x, &mask);
    nonzero(x): Element, 1 {} x.nonzero()? => nonzero(&x);
    get(x): Element, 0 { only_if!(x.len() > 0); let index = Vec::from_iter(x.shape.iter().map(|&extent| p.draw.below(extent))); }
        Tensor::scalar(x.get(&index)?).to(p.device)? => Plain::scalar(x.at(&index));
    item(x): Element, 0 { only_if!(x.len() > 0); }
        Tensor::scalar(x.flatten()?.slice(strida::s![-1])?.item()?).to(p.device)? => Plain::scalar(x.values[x.len() - 1]);
    one_hot(x): Element, 0 { let labels = p.leaf_of(DType::I64, &x.shape, |dice| dice.below(3).into())?; }
        labels.typed::<i64>().one_hot::<T>(3)?
        => Plain::from_fn(&[&x.shape[..], &[3]].concat(), |at| (labels.at(&at[..x.rank()]) == at[x.rank()].into()).into());
    bincount(x): Real, 0 { let bins = x.map(|x| Int(x.cast(DType::U8).int() % 16)); }
        (x.cast::<u8>() % 16).cast::<i64>().bincount(4)? => bin_sums(&bins, &bins.map(|_| Int(1)), 4);
    bincount_weighted(x): Real, 0 { let bins = p.leaf_of(DType::I64, &x.shape, |dice| dice.below(9).into())?; }
        bins.typed::<i64>().bincount_weighted(&x, 0)? => bin_sums(&bins, &x, 0);
};
