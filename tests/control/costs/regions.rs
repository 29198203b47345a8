//! What a write to a part of a tensor costs, alone and beside live views.

use super::*;

on_every_device!(
    an_update_of_a_region_is_one_launch_and_no_allocation,
    a_write_beside_a_live_view_costs_that_view,
    a_long_view_is_read_where_it_is,
    a_few_positions_cost_a_few_elements,
);

const SIDE: usize = 300;
const MATRIX_BYTES: u64 = (4 * SIDE * SIDE) as u64;

fn an_update_of_a_region_is_one_launch_and_no_allocation(device: &AnyDevice) -> Outcome {
    let (mut x, y) = (noisy::<f32>(device, &[SIDE, SIDE], 1), noisy::<f32>(device, &[SIDE], 2));
    let in_one_launch = |name: &str, update: &mut dyn FnMut() -> strida::Result<()>| -> Outcome {
        let (_, cost) = measure(device, update)?;
        assert_eq!((cost.launches, cost.allocations, cost.copied), (1, 0, 0), "{name}");
        Ok(())
    };
    for region in [&s![1.., ..][..], &s![7], &s![..;-1, 3], &s![..;2]] {
        in_one_launch("a slice", &mut || x.slice_mut(region).map(|mut part| part -= &y))?;
    }
    in_one_launch("a diagonal", &mut || x.diagonal_mut(0, 0, 1).map(|mut part| part += &y))?;
    // The two sides interleave, but have no element in common.
    in_one_launch("odd and even columns", &mut || {
        let odd = x.slice(s![.., 1..;2])?;
        x.slice_mut(s![.., ..;2]).map(|mut even| even *= odd)
    })?;
    let (row, column) = (x.slice(s![0, 1..])?, x.slice(s![1.., 0])?);
    in_one_launch("named views", &mut || {
        let mut rest = x.slice_mut(s![1.., 1..])?;
        rest -= column.outer(&row)?;
        Ok(())
    })?;
    let factor = noisy::<f32>(device, &[64, 64], 3);
    in_one_launch("a product", &mut || {
        gemm(1.0, &factor, &factor, 1.0, &mut x.slice_mut(s![8..72, 8..72])?)
    })
}

fn a_write_beside_a_live_view_costs_that_view(device: &AnyDevice) -> Outcome {
    // The rows of the second are too long for the host to copy at once.
    for [rows, columns] in [[SIDE, SIDE], [30, 30 * SIDE]] {
        let mut x = noisy::<f32>(device, &[rows, columns], 1);
        let (_, cost) = measure(device, || {
            for i in 1..30 {
                let (above, column, own) =
                    (x.slice(s![i - 1])?, x.t().slice(s![i])?, x.slice(s![i])?);
                let pending = x.diagonal(0, 0, 1)? * 2.0;
                let others = [
                    x.slice(s![i, ..0])?,
                    (&x * 2.0).slice(s![.., i])?,
                    x.split([i, i + 1], 1)?.remove(1),
                ];
                x.assign(s![i], &above + &own)?;
                x.set([i, i], 0.0)?;
                drop((column, pending, others));
            }
            Ok(())
        })?;
        assert!(cost.copied == 0 && cost.peak < 8 * (4 * columns) as u64, "{cost:?}");

        let (_, cost) = measure(device, || {
            let mut history = Vec::new();
            for i in 1..rows {
                history.push(x.slice(s![i - 1])?);
                x.assign(s![i], &history[i - 1])?;
            }
            Ok(())
        })?;
        assert!(cost.copied == 0 && cost.launches <= 2 * rows as u64, "{cost:?}");
    }
    Ok(())
}

fn a_long_view_is_read_where_it_is(device: &AnyDevice) -> Outcome {
    let (x, w) = (noisy::<f32>(device, &[1000, SIDE], 1), noisy::<f32>(device, &[SIDE, 16], 2));
    let (batch, cost) = measure(device, || x.slice(s![100..200])?.eval())?;
    assert_eq!((cost.launches, cost.allocations), (0, 0));
    let (_, cost) =
        measure(device, || (0..4).try_for_each(|_| batch.sum(1).and(batch.matmul(&w)).map(drop)))?;
    assert!(cost.peak < 4 * 100 * SIDE as u64, "{cost:?}");

    // It does not keep a dropped parent alive.
    let before = device.metrics().memory_in_use;
    drop(x);
    assert_eq!(before - device.metrics().memory_in_use, 4 * 900 * SIDE as u64);
    assert_same(&batch.to_vec()?, &noise(1000 * SIDE, 1)[100 * SIDE..200 * SIDE], "the batch");
    Ok(())
}

fn a_few_positions_cost_a_few_elements(device: &AnyDevice) -> Outcome {
    let (mut x, i) = (noisy::<f32>(device, &[SIDE, SIDE], 1).t(), vector(device, &[7_i64, 3, 9]));
    let (_, cost) = measure(device, || {
        let taken = x.slice(s![1.., 1..])?.take_at([&i, &i])?;
        x.put_at([&i, &i], taken)?;
        x.put(&i, x.slice(s![0])?, 0)
    })?;
    let downloads = if *device == AnyDevice::Cpu { 0 } else { 3 };
    assert!(cost.peak < MATRIX_BYTES / 20 && cost.transferred == downloads, "{cost:?}");
    Ok(())
}
