//! Mutable views write through, and a write to any other view is refused.

use std::panic::{AssertUnwindSafe, catch_unwind};

use strida::ndarray::{self, Array2};
use strida::prelude::*;
use strida::{Order, Result};

use crate::common::*;

on_every_device!(
    regions_are_updated_as_in_ndarray,
    products_write_into_regions,
    views_keep_their_values_through_writes,
    every_view_refuses_a_write,
    every_write_refuses_a_view,
    a_view_is_its_own_once_cloned_or_orphaned,
    no_other_call_returns_a_view,
);

fn numbered(device: &AnyDevice, [rows, columns]: [usize; 2]) -> (On<f32>, Array2<f32>) {
    let element = |row, column| (hash(row * columns + column) % 17) as f64 - 8.0;
    let array = Array2::from_shape_fn((rows, columns), |(row, column)| element(row, column) as f32);
    (matrix(device, [rows, columns], element), array)
}

#[track_caller]
fn assert_holds<Dim: ndarray::Dimension>(x: &On<f32>, expected: ndarray::ArrayView<f32, Dim>) {
    assert_eq!(x.shape(), expected.shape());
    assert_eq!(x.to_vec().unwrap(), Vec::from_iter(expected.iter().copied()));
}

fn regions_are_updated_as_in_ndarray(device: &AnyDevice) -> Outcome {
    for (shape, variant) in
        [[5, 7], [150, 131]].into_iter().flat_map(|shape| (0..5).map(move |at| (shape, at)))
    {
        let (stored, mut array) = numbered(device, shape);
        let (mut x, witness) = match variant {
            0 => (stored, None),
            1 => (stored.to_order(Order::ColMajor)?, None),
            2 => (stored.flip(..)?.copy()?.flip(..)?, None),
            3 => (&stored * 1.0, None),
            // The first write copies the tensor, which changes its strides under the view.
            _ => {
                let flipped = stored.flip(0)?.copy()?.flip(0)?;
                (flipped.clone(), Some((flipped, array.clone())))
            }
        };
        let (y, other) = numbered(device, [1, shape[1] - 1]);
        let mut rows = x.slice_mut(s![1.., ..-1])?;
        rows += &y;
        rows *= 0.5;
        rows.slice_mut(s![..;-2, NewAxis, 1])?.assign(s![1..], 7.0)?;
        let mut diagonal = rows.diagonal_mut(1, 0, 1)?;
        diagonal -= diagonal.view()?.flip(0)?;
        rows.set([-1, 0], rows.get([0, 2])?)?;
        rows.assign_where(rows.view()?.less(-3.0)?, 0.0)?;

        let mut rows = array.slice_mut(ndarray::s![1.., ..shape[1] - 1]);
        rows += &other;
        rows *= 0.5;
        rows.slice_mut(ndarray::s![..;-2, 1]).slice_mut(ndarray::s![1..]).fill(7.0);
        let mut diagonal = rows.slice_mut(ndarray::s![.., 1..]).into_diag();
        diagonal -= &diagonal.slice(ndarray::s![..;-1]).to_owned();
        rows[[shape[0] - 2, 0]] = rows[[0, 2]];
        rows.mapv_inplace(|x| if x < -3.0 { 0.0 } else { x });
        assert_holds(&x, array.view());
        witness.inspect(|(clone, before)| assert_holds(clone, before.view()));
    }

    let mut repeated = vector(device, &[1_i32, 2]).broadcast_to([2, 2])?;
    let mut row = repeated.slice_mut(s![1])?;
    row |= 4;
    let mut nothing = repeated.slice_mut(s![2.., 1])?;
    nothing += 1;
    assert!(repeated.slice_mut(s![2]).is_err() && repeated.diagonal_mut(0, 1, 1).is_err());
    assert_eq!(repeated.cpu()?, tensor![[1, 2], [5, 6]]);
    Ok(())
}

fn products_write_into_regions(device: &AnyDevice) -> Outcome {
    for (side, block, beta) in [(6, 2, 1.0), (90, 20, 0.0), (90, 20, 2.0), (90, 60, 1.0)] {
        let (mut x, mut array) = numbered(device, [side, side]);
        // The trailing update of a blocked LU, whose factors are views of the target.
        let (left, top) = (x.slice(s![block.., ..block])?, x.slice(s![..block, block..])?);
        gemm(-1.0, &left, &top, beta, &mut x.slice_mut(s![block.., block..])?)?;
        gemm(1.0, &left, &top, beta, &mut x.slice_mut(s![block..;1, ..block - 1;-1])?)?;
        let column = x.slice(s![.., 0])?;
        gemv(1.0, &x.copy()?, &column, beta, &mut x.diagonal_mut(0, 0, 1)?)?;
        gemv(1.0, &top.t(), &column.slice(s![..block])?, beta, &mut x.slice_mut(s![block.., 1])?)?;

        let before = array.clone();
        let top = before.slice(ndarray::s![..block, block..]);
        let product = before.slice(ndarray::s![block.., ..block]).dot(&top);
        let mut corner = array.slice_mut(ndarray::s![block.., block..]);
        corner *= beta;
        corner -= &product;
        corner *= beta;
        corner += &product.slice(ndarray::s![.., ..;-1]);
        let diagonal = array.dot(&before.column(0)) + &array.diag() * beta;
        array.diag_mut().assign(&diagonal);
        let mut part = array.slice_mut(ndarray::s![block.., 1]);
        part *= beta;
        part += &top.t().dot(&before.slice(ndarray::s![..block, 0]));
        assert_holds(&x, array.view());
    }
    Ok(())
}

fn views_keep_their_values_through_writes(device: &AnyDevice) -> Outcome {
    // The rows of the last are too long for the host to copy at once.
    for shape in [[4, 4], [40, 50], [12, 9000]] {
        let (mut x, mut array) = numbered(device, shape);
        let mut kept = Vec::new();
        for step in 0..12 {
            let (i, j) = (step % shape[0], 3 * step % shape[1]);
            kept.push((x.slice(s![i])?, array.row(i).to_owned()));
            kept.push((x.t().slice(s![j])? * 2.0, &array.column(j) * 2.0));
            kept.push((x.diagonal(0, 0, 1)?, array.diag().to_owned()));
            kept.push((
                x.axis_iter(0)?.nth(i).unwrap().flip(0)?,
                array.slice(ndarray::s![i, ..;-1]).to_owned(),
            ));
            kept.truncate(kept.len() - step % 4);
            let next = (i + step % 2) % shape[0];
            match step % 3 {
                0 => x.assign(s![next], step as f32)?,
                1 => x.put(&vector(device, &[next as i64]), step as f32, 0)?,
                _ => x.slice_mut(s![next..])?.assign(s![0], step as f32)?,
            }
            array.row_mut(next).fill(step as f32);
        }
        assert_holds(&x, array.view());
        drop(x);
        kept.iter().for_each(|(view, values)| assert_holds(view, values.view()));
    }
    Ok(())
}

#[track_caller]
fn assert_refused(message: String) {
    assert!(message.contains("`slice_mut`") && message.contains("`clone`"), "{message}");
}

fn every_view_refuses_a_write(device: &AnyDevice) -> Outcome {
    for side in [2, 100] {
        // A view whose own parent is gone is the parent of its views.
        let mut x = Tensor::arange(0.0_f32, (side * side) as f32, 1.0)?
            .to(device)?
            .eval()?
            .reshape([side, side])?;
        let views = [
            x.slice_mut(s![0])?.view()?,
            x.slice(s![0])?,
            x.slice(..)?,
            x.slice(s![..0])?,
            x.t(),
            x.t().slice(s![0])?,
            x.t().flatten()?,
            x.t().reshape([side * side])?,
            x.permute([0, 1])?,
            x.swap_axes(0, 1)?,
            x.move_axis(0, 1)?,
            x.as_strided([2], [1], 0)?,
            x.flip(0)?,
            x.squeeze(..)?,
            x.unsqueeze(0)?,
            x.broadcast_to([2, side, side])?,
            x.diagonal(0, 0, 1)?,
            x.diag(0)?,
            x.windows(2, 0)?,
            x.split(2, 0)?.remove(0),
            x.chunk(2, 1)?.remove(1),
            x.unstack(0)?.remove(0),
            x.axis_iter(1)?.next().unwrap(),
        ];
        // Writes that replace the parent's storage leave it the parent.
        x += 1.0;
        Rng::new(0).shuffle(&mut x, 0)?;
        let moved = Box::new(x);
        views.into_iter().for_each(|mut view| assert_refused(message(view.assign(.., 1.0))));
        drop(moved);
    }
    Ok(())
}

fn every_write_refuses_a_view(device: &AnyDevice) -> Outcome {
    let ((x, array), i) = (numbered(device, [2, 2]), vector(device, &[0_i64]));
    let (mut view, all, row) = (x.t(), x.equal(&x)?, x.slice(s![0])?);
    let outcomes = [
        view.assign(s![0], 1.0),
        view.set([0, 0], 1.0),
        view.slice_mut(..).map(drop),
        view.diagonal_mut(0, 0, 1).map(drop),
        view.put(&i, 1.0, 0),
        view.put_at([&i, &i], 1.0),
        view.put_along_axis(&i.unsqueeze(0)?, 1.0, 0),
        view.scatter_add(&i, 1.0, 0),
        view.assign_where(&all, 1.0),
        view.assign_filtered(&!&all, 1.0),
        view.copy_from(&[1.0; 4]),
        view.copy_from_tensor(&x),
        gemm(1.0, &x, &x, 0.0, &mut view),
        gemv(1.0, &x, &row, 0.0, &mut x.slice(s![1])?),
        Rng::new(0).shuffle(&mut view, 0),
    ];
    outcomes.into_iter().for_each(|outcome| assert_refused(message(outcome)));
    assert_refused(panic_of(|| view *= 2.0));
    assert_holds(&view, array.t());
    Ok(())
}

fn panic_of(work: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(work)).unwrap_err().downcast().unwrap()
}

fn a_view_is_its_own_once_cloned_or_orphaned(device: &AnyDevice) -> Outcome {
    let parent = vector(device, &[1, 2, 3]);
    let (mut view, mut sibling) = (parent.slice(s![1..])?, parent.flip(0)?);
    let (clone, pending, mut own) = (parent.clone(), &parent * 2, view.clone());
    own += 10;
    drop(parent);
    view += 20;
    sibling.set(0, 0)?;
    let all = [clone, pending, own, view, sibling].map(|tensor| tensor.to_vec().unwrap());
    assert_eq!(all, [&[1, 2, 3][..], &[2, 4, 6], &[12, 13], &[22, 23], &[0, 2, 1]]);
    Ok(())
}

/// The random programs check this for every method. These calls are those that may compute nothing.
fn no_other_call_returns_a_view(device: &AnyDevice) -> Outcome {
    let (parent, array) = numbered(device, [3, 3]);
    for x in [&parent, &parent.slice(..)?] {
        let results: [Result<On<f32>>; 15] = [
            x.eval(),
            x.contiguous(),
            x.to(device),
            Ok(x.cast()),
            x.tile([1, 1]),
            x.repeat(1, 0),
            x.roll(0, 0),
            x.pad([(0, 0)]),
            x.sum([0; 0]),
            einsum("ij->ji", [x]),
            einsum("ii->i", [x]),
            concat([x], 0),
            stack([x], 0),
            meshgrid([x]).map(|mut grids| grids.remove(0)),
            x.slice(s![0])?.diag(0),
        ];
        results.into_iter().try_for_each(|result| result?.assign(.., 1.0))?;
    }
    assert_holds(&parent, array.view());
    Ok(())
}

#[test]
fn host_views_are_indexed_or_refused() -> Outcome {
    for order in [Order::RowMajor, Order::ColMajor] {
        let mut x = tensor![[1, 2], [3, 4]].to_order(order)?;
        let before = x.clone();
        let mut column = x.slice_mut(s![..;-1, 1])?;
        column[0] += 10 * column[-1];
        assert_eq!(column.to_string(), tensor![24, 2].to_string());
        assert!(panic_of(|| column[2] = 0).contains("index 2 is out of range"));
        assert_eq!((&x, before), (&tensor![[1, 2], [3, 24]], tensor![[1, 2], [3, 4]]));

        let mut view = x.t();
        assert_refused(message(view.as_array_mut()));
        assert_refused(panic_of(|| view[[0, 0]] = 1));
    }
    Ok(())
}

#[test]
fn a_product_writes_through_any_pointer() -> Outcome {
    let (a, shared) = (tensor![[2.0]], std::sync::Mutex::new(tensor![[1.0]]));
    gemm(1.0, &a, &a, 1.0, &mut shared.lock().unwrap())?;
    assert_eq!(shared.into_inner()?, tensor![[5.0]]);
    Ok(())
}

#[test]
fn a_negative_step_over_an_ascending_range_gives_both_spellings() -> Outcome {
    let x = tensor![0, 1, 2, 3, 4, 5];
    let cases = [
        (s![1..4;-1], "`1..4;-1`", "`3..0;-1`"),
        (s![0..=4;-2], "`0..=4;-2`", "`4..;-2`"),
        (s![2..-1;-1], "`2..-1;-1`", "`-2..1;-1`"),
        (s![..6;-1], "`..6;-1`", "`5..;-1`"),
    ];
    for (region, given, ours) in cases {
        let refusal = message(x.slice(region));
        assert!(refusal.contains(given) && refusal.contains(ours), "{refusal}");
    }
    assert_eq!(x.slice(s![3..0;-1])?, tensor![3, 2, 1]);
    assert!(tensor![7].slice(s![-2..0;-1])?.is_empty());
    assert!(x.slice(s![2..2;-1])?.is_empty() && x.slice(s![..5;-1])?.is_empty());
    Ok(())
}
