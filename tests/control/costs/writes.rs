//! What a write copies.

use super::*;

on_every_device!(
    an_update_in_place_is_one_launch_and_no_allocation,
    a_sole_operand_gives_its_buffer_to_the_result,
    conjugate_gradient_stays_small,
    filling_rows_from_the_one_before_copies_linearly,
    only_a_shared_target_is_copied,
    indexed_writes_are_in_place,
);

fn an_update_in_place_is_one_launch_and_no_allocation(device: &AnyDevice) -> Outcome {
    let (mut w, g) = (noisy::<f32>(device, &[N], 1), noisy::<f32>(device, &[N], 2));
    let (_, cost) = measure(device, || {
        w -= &g * 0.1;
        Ok(())
    })?;
    assert_eq!((cost.launches, cost.allocations, cost.copied), (1, 0, 0));
    let (_, cost) = measure(device, || w.assign(.., &w * 0.5 + &g))?;
    assert_eq!((cost.launches, cost.allocations, cost.copied), (1, 0, 0));
    let expected: Vec<f32> = noise::<f32>(N, 1)
        .iter()
        .zip(noise::<f32>(N, 2))
        .map(|(w, g)| (w - g * 0.1) * 0.5 + g)
        .collect();
    assert_same(&w.to_vec()?, &expected, "w");

    // An overlapping write needs scratch, but only of the region's size.
    let (_, cost) = measure(device, || w.assign(s![1..10_001], w.slice(s![..10_000])? * 0.5))?;
    assert_eq!((cost.launches, cost.peak, cost.copied), (2, 40_000, 0));
    Ok(())
}

fn a_sole_operand_gives_its_buffer_to_the_result(device: &AnyDevice) -> Outcome {
    let x = vector(device, &[8.0_f32; N]);
    let x = (x * 0.5).exp2();
    let (_, cost) = measure(device, || x.eval())?;
    assert_eq!((cost.launches, cost.allocations), (1, 0));
    assert_eq!(x.get(-1)?, 16.0);
    Ok(())
}

fn conjugate_gradient_stays_small(device: &AnyDevice) -> Outcome {
    const LEN: usize = 2000;
    // The second difference with zeros beyond both ends. It is still converging after 1,000 steps.
    let apply = |p: &Tensor<f64, AnyDevice>| -> strida::Result<_> {
        let mut product = p * 2.0;
        product.assign(s![1..], product.slice(s![1..])? - p.slice(s![..-1])?)?;
        product.assign(s![..-1], product.slice(s![..-1])? - p.slice(s![1..])?)?;
        Ok(product)
    };
    let expected = {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (mut x, mut r, mut p) = (vec![0.0; LEN], noise::<f64>(LEN, 1), noise::<f64>(LEN, 1));
        for _ in 0..1000 {
            let ap: Vec<f64> = (0..LEN)
                .map(|i| {
                    2.0 * p[i]
                        - p.get(i.wrapping_sub(1)).unwrap_or(&0.0)
                        - p.get(i + 1).unwrap_or(&0.0)
                })
                .collect();
            let (old, alpha) = (dot(&r, &r), dot(&r, &r) / dot(&p, &ap));
            (0..LEN).for_each(|i| (x[i], r[i]) = (x[i] + alpha * p[i], r[i] - alpha * ap[i]));
            let beta = dot(&r, &r) / old;
            (0..LEN).for_each(|i| p[i] = r[i] + beta * p[i]);
        }
        x
    };
    for style in ["+=", "x = x + ..", "x = &x + .."] {
        let (x, cost) = measure(device, || {
            let b = noisy::<f64>(device, &[LEN], 1);
            let (mut x, mut r, mut p) = (b.zeros_like(), b.clone(), b.clone());
            let mut residual = r.square().sum(..)?;
            for _ in 0..1000 {
                let ap = apply(&p)?;
                let alpha = &residual / p.dot(&ap)?;
                match style {
                    "+=" => {
                        x += &p * &alpha;
                        r -= &ap * &alpha;
                    }
                    "x = x + .." => (x, r) = (x + &p * &alpha, r - &ap * &alpha),
                    _ => (x, r) = (&x + &p * &alpha, &r - &ap * &alpha),
                }
                let next = r.square().sum(..)?;
                p = &r + p * (&next / &residual);
                residual = next;
            }
            x.eval()
        })?;
        assert!(cost.new_kernels <= 16 && cost.peak <= 9 * 8 * LEN as u64, "{style}: {cost:?}");
        assert_close(&doubles(&x), &expected, 1e-8, 1e-6, style);
    }
    Ok(())
}

fn filling_rows_from_the_one_before_copies_linearly(device: &AnyDevice) -> Outcome {
    const ROWS: usize = 4096;
    for (columns, is_named) in [(16, false), (300, false), (300, true)] {
        let bytes = (4 * ROWS * columns) as u64;
        let (table, cost) = measure(device, || {
            let mut table = Tensor::<i32>::zeros([ROWS, columns])?.to(device)?;
            for row in 1..ROWS {
                let next = table.slice(s![row - 1])? + 1;
                if is_named {
                    table.assign(s![row], &next)?
                } else {
                    table.assign(s![row], next)?
                }
            }
            Ok(table)
        })?;
        assert!(
            cost.copied <= bytes && cost.launches <= 2 * ROWS as u64 && cost.peak < 2 * bytes,
            "{cost:?}"
        );
        assert_eq!(table.slice(s![.., -1])?.to_vec()?, (0..ROWS as i32).collect::<Vec<_>>());
    }
    Ok(())
}

fn only_a_shared_target_is_copied(device: &AnyDevice) -> Outcome {
    let mut x = noisy::<f32>(device, &[N], 1);
    let pending = &x + 1.0;
    assert_eq!(measure(device, || x.set(0, 1.0))?.1.copied, F32_BYTES);
    assert_eq!(measure(device, || x.set(1, 1.0))?.1.allocations, 0);
    assert_eq!(pending.get(0)?, noise::<f32>(1, 1)[0] + 1.0);
    let elements = vec![0.0; N];
    assert_eq!(measure(device, || x.copy_from(&elements))?.1.allocations, 0);
    Ok(())
}

fn indexed_writes_are_in_place(device: &AnyDevice) -> Outcome {
    let (mut x, few) = (noisy::<f32>(device, &[N], 1), vector(device, &[7, 3, 7]));
    let (_, cost) =
        measure(device, || x.put(&few, 1.0, 0).and_then(|()| x.scatter_add(&few, 1.0, 0)))?;
    assert!(cost.peak < 1000, "{cost:?}");
    let (_, cost) = measure(device, || x.assign_where(x.less(0.0)?, 0.0))?;
    assert_eq!((cost.launches, cost.allocations), (1, 0));
    Ok(())
}
