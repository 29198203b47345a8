//! Fusing across reductions changes no bit: each program runs fused, and with `eval` after every step.

use strida::prelude::*;
use strida::{PadMode, Result};

use crate::common::*;

on_every_device!(
    random_programs_match_their_steps,
    rows_of_every_length_match_their_steps,
    narrow_and_wide_types_match_their_steps,
    siblings_match_single_reductions,
    sums_that_overflow_are_rescued_in_a_row_program,
    a_reduction_that_is_copied_keeps_its_own_values,
    a_row_program_writes_in_place,
    pairs_and_windows_match_their_steps,
    narrow_elements_roll_by_any_distance,
);

/// Ends a step of a program.
type Settle<'a, T> = &'a dyn Fn(On<T>) -> Result<On<T>>;

fn compare<T: Float>(what: &str, program: impl Fn(Settle<T>) -> Result<Vec<On<T>>>) -> Outcome {
    let (fused, stepwise) = (program(&Ok)?, program(&|x| x.eval())?);
    // The last result goes first, so that the others come out of its kernel.
    for (fused, stepwise) in fused.iter().zip(&stepwise).rev() {
        assert_eq!(fused.shape(), stepwise.shape(), "{what}");
        assert_same(&fused.eval()?.to_vec()?, &stepwise.to_vec()?, what);
    }
    Ok(())
}

fn step<T: Float>(choice: u64, x: &On<T>, y: &On<T>, axis: usize, end: Settle<T>) -> Result<On<T>> {
    let rows = Keep(axis);
    end(match choice % 14 {
        0 => x.try_sub(end(y.mean(rows)?)?)?,
        1 => x.try_div(end(y.norm(rows)?)?)?,
        2 => x.try_mul(end(end(y.max(rows)?)?.try_sub(end(x.min(rows)?)?)?)?)?,
        3 => x.try_add(end(y.std(rows, 0)?)?)?,
        4 => x.softmax(axis)?,
        5 => x.log_softmax(axis)?,
        6 => x.layer_norm(axis, 1e-5)?,
        7 => x.try_sub(end(y.logsumexp(rows)?)?)?,
        8 => x.try_add(end(y.argmax(rows)?.eval()?.cast())?)?,
        9 => x.try_add(end(y.greater(T::zero())?.sum(rows)?.cast())?)?,
        10 => end(x.try_mul(y)?)?.sum(rows)?,
        11 => x.roll(choice as i64 % 5 - 2, axis)?,
        12 => x.tanh(),
        _ => x.try_add(y)?,
    })
}

fn random_programs_match_their_steps(device: &AnyDevice) -> Outcome {
    let programs = if *device == AnyDevice::Cpu { 600 } else { 8 };
    for seed in 0..programs {
        let draw = |number: usize| hash(seed * 100 + number) >> 8;
        let extent = |number| [1, 3, 8, 20, 33, 64, 260][draw(number) as usize % 7];
        let shape = [extent(0) % 9, extent(1) + 1, extent(2)];
        let (x, y) = (noisy::<f32>(device, &shape, 1), noisy::<f32>(device, &shape[2..], 2));
        let (x, y) = (if seed % 5 == 0 { x.t().copy()?.t() } else { x }, y.broadcast_to(shape)?);
        compare(&format!("program {seed} of {shape:?}"), |end| {
            let mut results = vec![y.clone(), x.clone()];
            for number in 1..3 + seed % 5 {
                let axis = if draw(10 + number) % 6 == 0 { seed % 3 } else { 2 - seed % 4 / 3 };
                let other = &results[draw(20 + number) as usize % results.len()];
                results.push(step(draw(30 + number), &results[number], other, axis, end)?);
            }
            Ok(results.split_off(if seed % 2 == 0 { results.len() - 1 } else { 2 }))
        })?;
    }
    Ok(())
}

/// Three stages, with siblings of different reducers.
fn standardised<T: Float>(x: &On<T>, axis: usize, end: Settle<T>) -> Result<Vec<On<T>>> {
    let (mean, std) = (end(x.mean(Keep(axis))?)?, end(x.std(Keep(axis), 1)?)?);
    let scores = end(end(x - &mean)? / std)?;
    Ok(vec![mean, end(scores.softmax(axis)?)?])
}

fn rows_of_every_length_match_their_steps(device: &AnyDevice) -> Outcome {
    let shapes =
        [[700, 3], [70, 16], [9, 1000], [5, 2043], [3, 8192], [2, 20_001], [1, 77], [1, 70_001]];
    for shape in shapes {
        let x = noisy::<f32>(device, &shape, 1);
        compare(&format!("{shape:?}"), |end| standardised(&x, 1, end))?;
    }
    for shape in [[3, 1000], [40, 33], [64, 4100]] {
        let x = noisy::<f32>(device, &shape, 1);
        compare(&format!("columns of {shape:?}"), |end| standardised(&x, 0, end))?;
    }
    Ok(())
}

fn narrow_and_wide_types_match_their_steps(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        for columns in [12, 512] {
            let x = noisy::<T>(device, &[5, columns + 4], 1);
            let x = if columns == 12 {
                x.slice(s![.., 1..13])?
            } else {
                x.slice(s![.., 4..])?.copy()?
            };
            compare(&format!("{columns} columns"), |end| standardised(&x, 1, end))?;
        }
        Ok(())
    }
    for_types!(case(device) for bf16, f64);
    Ok(())
}

fn siblings_match_single_reductions(device: &AnyDevice) -> Outcome {
    for (shape, axes) in [([300, 70], &[0][..]), ([9000, 8], &[0]), ([300, 700], &[0, 1])] {
        // Some of the sums and all of the squares overflow.
        let x = (noisy::<f32>(device, &shape, 1) * 1e38).eval()?;
        compare(&format!("{axes:?} of {shape:?}"), |end| {
            let (mean, std) = x.mean_std(axes, 1)?;
            let first = [end(std)?, mean, end(x.min(axes)?)?, end(x.mean(axes)?)?];
            Ok(first.into_iter().chain([end(x.mean(axes)?)?, end(x.var(axes, 0)?)?]).collect())
        })?;
    }
    Ok(())
}

fn sums_that_overflow_are_rescued_in_a_row_program(device: &AnyDevice) -> Outcome {
    let units = [1e36, 1.0, 1e-36];
    for columns in [4, 1001] {
        let x = matrix::<f32>(device, [3, columns], |row, _| 300.0 * units[row]);
        let expected = vec![(columns as f64).sqrt().recip(); 3 * columns];
        let unit_rows = &x / (&x / 64.0).norm(Keep(1))? / 64.0;
        assert_close(&doubles(&unit_rows.eval()?), &expected, 1e-5, 0.0, "unit rows");
        let ones = (&x / x.mean(Keep(1))?).eval()?;
        assert_close(&doubles(&ones), &vec![1.0; 3 * columns], 1e-5, 0.0, "mean");
    }
    Ok(())
}

fn a_reduction_that_is_copied_keeps_its_own_values(device: &AnyDevice) -> Outcome {
    let x = matrix::<f32>(device, [3, 2000], |row, column| (row + column % 7) as f64);
    fn case<T: Real>(x: On<T>) -> Outcome {
        let range = (&x - x.min(Keep(1))?).max(1)?;
        assert_eq!([doubles(&range.copy()?), doubles(&range)], [[6.0; 3]; 2]);
        Ok(())
    }
    case(x.cast::<f16>().eval()?)?;
    case(x.cast::<i8>().eval()?)
}

fn a_row_program_writes_in_place(device: &AnyDevice) -> Outcome {
    let start = noisy::<f32>(device, &[40, 100], 1);
    compare("writes", |end| {
        let (mut x, mut totals) = (start.copy()?, start.slice(s![.., 0])?.copy()?);
        x -= end(x.mean(Keep(1))?)?;
        totals += end(x.norm(1)?)?;
        x.assign(s![1.., 1..], end(x.slice(s![..-1, ..-1])?.softmax(1)?)?)?;
        x.assign(s![.., 0], end(x.sum(1)?)?)?;
        x.assign(.., end(x.roll(1, 1)?)?)?;
        Ok(vec![x, totals])
    })
}

fn pairs_and_windows_match_their_steps(device: &AnyDevice) -> Outcome {
    for (depth, unit) in [(3, 1.0), (32, 1e19), (37, 1.0), (70, 1.0), (200, 1.0)] {
        let a = (noisy::<f32>(device, &[301, 1, depth], 1) * unit).eval()?;
        let b = noisy::<f32>(device, &[70, depth], 2);
        compare(&format!("pairs of {depth}"), |end| {
            end(&a - &b)?.norm(2).map(|norms| vec![norms])
        })?;
        compare(&format!("nearest of {depth}"), |end| {
            Ok(vec![end(end(&a - &b)?.norm(2)?)?.argmin(1)?.cast()])
        })?;
        compare(&format!("density of {depth}"), |end| {
            Ok(vec![end(end(&a - &b)?.norm(2)?)?.norm(0)?, end(end(&a - &b)?.norm(2)?)?.norm(1)?])
        })?;
        compare(&format!("forces of {depth}"), |end| {
            let gaps = end(&a - &b)?;
            let squares = end(end(gaps.square())?.sum(Keep(2))?)?;
            Ok(vec![end(gaps / squares)?.sum(1)?])
        })?;
    }
    let maps = noisy::<f32>(device, &[9, 10, 3, 12, 2], 3);
    let blocks = maps.permute([0, 1, 3, 2, 4])?.contiguous()?;
    assert_same(&maps.sum([2, 4])?.to_vec()?, &blocks.sum([3, 4])?.to_vec()?, "pooling");
    let signal = noisy::<f32>(device, &[5003], 3);
    for len in [5, 31, 64, 66, 301] {
        let padded = |end: Settle<f32>| end(signal.pad_with([(len / 2, 0)], PadMode::Reflect)?);
        compare(&format!("windows of {len}"), |end| {
            Ok(vec![end(padded(end)?.windows(len, 0)? * 0.5)?.sum(1)?])
        })?;
        let windows = signal.windows(len, 0)?;
        assert_same(&windows.mean(1)?.to_vec()?, &windows.copy()?.mean(1)?.to_vec()?, "windows");
    }
    Ok(())
}

fn narrow_elements_roll_by_any_distance(device: &AnyDevice) -> Outcome {
    fn check<T: Real>(device: &AnyDevice, columns: usize) -> Outcome {
        let value = |row: usize, column: usize| ((row * 31 + column * 7) % 101) as f64;
        let x = matrix::<f32>(device, [5, columns], value).cast::<T>().eval()?;
        for by in 1..10 {
            let moved = |at: usize| value(at / columns, (at % columns + columns - by) % columns);
            let expected = Vec::from_iter((0..5 * columns).map(moved));
            assert_eq!(doubles(&x.roll(by as i64, 1)?.eval()?), expected, "{columns} by {by}");
        }
        Ok(())
    }
    [64, 67]
        .into_iter()
        .try_for_each(|len| check::<u8>(device, len).and(check::<bf16>(device, len)))
}
