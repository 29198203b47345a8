//! Running totals and differences.

use proptest::prelude::any;
use strida::ndarray::Axis;
use strida::prelude::*;

use crate::common::*;
use crate::strategies::*;

on_every_device!(
    random_layouts_scan_as_a_loop_does,
    long_axes_stay_exact_and_accurate,
    types_and_nan
);

fn random_layouts_scan_as_a_loop_does(device: &AnyDevice) -> Outcome {
    let cases = (shapes(), any::<u64>(), views(), 0..4_usize, 0..4_u8);
    check(device, 32, cases, |(shape, scramble, views, axis, kind)| {
        let Pair { tensor, array } =
            Pair::<i32>::scrambled(device, &shape, scramble, small(99)).viewed(&views);
        let Some(axis) = axis.checked_rem(array.ndim()) else { return Ok(()) };
        let odd = tensor | 1;
        let (tensor, step): (_, fn(i64, i64) -> i64) = match kind {
            0 => (odd.cumsum(axis)?, i64::wrapping_add),
            1 => (odd.cumprod(axis)?, i64::wrapping_mul),
            2 => (odd.cummin(axis)?.cpu()?.cast().to(device)?, i64::min),
            _ => (odd.cummax(axis)?.cpu()?.cast().to(device)?, i64::max),
        };
        let mut array = array.mapv(|x| i64::from(x | 1));
        array.accumulate_axis_inplace(Axis(axis), |&before, x| *x = step(before, *x));
        Pair { tensor, array }.assert_agrees("scan");
        Ok(())
    })
}

fn long_axes_stay_exact_and_accurate(device: &AnyDevice) -> Outcome {
    // Past 2^24 a plain running sum of ones in `f32` stands still.
    let shapes = [
        [1, (1 << 24) + 70_001, 1],
        [3, 4097, 1],
        [520, 8195, 1],
        [4100, 4099, 1],
        [2, 70_001, 3],
        [1, 300, 1030],
        [9, 257, 30_000],
        [2, 5, 1031],
        [1, 70, 262_147],
    ];
    for [outer, count, inner] in shapes {
        let len = outer * count * inner;
        if len > 1 << 25 && matches!(device, AnyDevice::OpenCl(_)) {
            continue;
        }
        let values: Vec<f32> = (0..len).map(|at| 1.0 + (hash(at) % 64) as f32 / 100.0).collect();
        let mut exact: Vec<f64> = values.iter().map(|&x| x.into()).collect();
        (0..len).filter(|at| at / inner % count > 0).for_each(|at| exact[at] += exact[at - inner]);
        let sums = vector(device, &values).reshape([outer, count, inner])?.cumsum(1)?;
        assert_close(&doubles(&sums), &exact, 2e-6, 0.0, &format!("{count} by {inner}"));
    }
    Ok(())
}

fn types_and_nan(device: &AnyDevice) -> Outcome {
    let nan = f32::NAN;
    let x = vector(device, &[4.0, -f32::INFINITY, 9.0, nan, 1.0]);
    assert_same(&x.cummax(0)?.to_vec()?, &[4.0, 4.0, 9.0, nan, nan], "cummax");
    assert_same(&x.flip(0)?.cummin(0)?.to_vec()?, &[1.0, nan, nan, nan, nan], "cummin");
    assert_eq!(vector(device, &[0.5_f64, 4.0, -3.0]).cumprod(0)?.to_vec()?, [0.5, 2.0, -6.0]);
    // Later blocks overflow, but every prefix is zero.
    let counted = Tensor::arange(0.0_f32, 5000.0, 1.0)?.to(device)?.eval()?;
    assert_eq!((counted.cumprod(0)?.to_vec()?, counted.prod(0)?.item()?), (vec![0.0; 5000], 0.0));
    assert_same(
        &vector(device, &[0.0, f32::INFINITY]).cumprod(0)?.to_vec()?,
        &[0.0, nan],
        "cumprod",
    );
    assert_eq!(vector(device, &[true, false, true]).cumsum(0)?.to_vec()?, [1, 1, 2]);
    assert_eq!(
        doubles(&vector(device, &[f16::ONE; 6000]).cumsum(0)?.slice(s![1999..;2000])?),
        [2000.0, 4000.0, 6000.0]
    );
    assert_eq!(vector(device, &[3_u8, 1, 7]).diff(0)?.to_vec()?, [254, 6]);
    let empty = Tensor::<f32>::zeros([2, 0])?.to(device)?;
    assert_eq!(empty.cumsum(1)?.cummax(0)?.diff(1)?.diff(0)?.shape(), [1, 0]);
    assert!(message(empty.cumsum(2)).starts_with("cumsum: axis 2 is out of range"));
    Ok(())
}

#[test]
fn the_number_of_threads_changes_no_bit() -> Outcome {
    let x = noisy::<f32>(&AnyDevice::Cpu, &[7, 300, 1100], 1);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| [1, 2].map(|axis| x.cumsum(axis).unwrap().to_vec().unwrap()))
    };
    assert!(on(1) == on(5));
    Ok(())
}
