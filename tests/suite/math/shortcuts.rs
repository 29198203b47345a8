//! The host's special loops, on either side of each size at which it chooses one.

use strida::prelude::*;

use crate::common::*;

const HOST: &AnyDevice = &AnyDevice::Cpu;

/// The same elements as a small part of a pending tensor, which no shortcut takes.
fn pending<T: Float>(x: &On<T>) -> strida::Result<On<T>> {
    let repeated = x.unsqueeze(0)?.broadcast_to([&[1 << 20], x.shape()].concat())?;
    (repeated * T::one()).slice(s![0])
}

#[test]
fn short_reductions_have_the_bits_of_long_ones() -> Outcome {
    fn case<T: Float>() -> Outcome {
        let vectors = (1..70).chain([255, 256, 257, 1023, 1024, 1025]).map(|len| vec![len]);
        let others = [[3, 3], [33, 2], [100, 3], [31, 33], [113, 9], [2, 500]].map(Vec::from);
        for shape in vectors.chain(others).chain([vec![4, 40, 5]]) {
            let x = noisy::<T>(HOST, &shape, 1);
            let same = |name: &str, reduce: &dyn Fn(&On<T>) -> strida::Result<On<T>>| -> Outcome {
                let what = format!("{name} of {shape:?}");
                assert_same(&reduce(&x)?.to_vec()?, &reduce(&pending(&x)?)?.to_vec()?, &what);
                Ok(())
            };
            same("sum", &|x| x.sum(..))?;
            same("norm", &|x| x.norm(..))?;
            for axis in 0..shape.len() {
                same("mean", &|x| x.mean(axis))?;
                same("std", &|x| x.std(axis, 1))?;
                same("prod", &|x| x.prod(Keep(axis)))?;
                same("argmax", &|x| Ok(x.argmax(axis)?.cast()))?;
            }
            if !T::DTYPE.to_string().contains("16") {
                let (x, y) = (x.flatten()?, noisy::<T>(HOST, &[x.numel()], 2));
                assert_same(&x.dot(&y)?.to_vec()?, &(pending(&x)? * y).sum(..)?.to_vec()?, "dot");
            }
        }
        Ok(())
    }
    for_types!(case() for floats);
    Ok(())
}

/// The same elements with a gap after each, so that they are not read in place.
fn spaced<T: Float>(x: &On<T>) -> strida::Result<On<T>> {
    stack([x, x], -1)?.eval()?.slice(s![.., .., 0])
}

/// Rows on either side of a set of lanes, a block, a task and a part.
const LONG_ROWS: [[usize; 2]; 10] = [
    [70, 257],
    [9, 301],
    [9, 2047],
    [17, 2048],
    [5, 6145],
    [3, 16_385],
    [2, 65_536],
    [2, 65_537],
    [1, 300_007],
    [3, 700_001],
];

#[test]
fn rows_read_in_place_have_the_bits_of_copied_ones() -> Outcome {
    fn case<T: Float>() -> Outcome {
        type Reduce<T> = fn(&On<T>) -> strida::Result<On<T>>;
        let reductions: [Reduce<T>; 9] = [
            |x| x.sum(1),
            |x| x.mean(..),
            |x| x.norm(1),
            |x| x.max(1),
            |x| x.min(..),
            |x| x.var(1, 0),
            |x| x.nan_sum(1),
            |x| x.prod(1),
            |x| Ok(x.argmin(1)?.cast()),
        ];
        for shape in LONG_ROWS {
            let x = (noisy::<T>(HOST, &shape, 1) * T::of(0.01) + T::one()).eval()?;
            for (number, reduce) in reductions.iter().enumerate() {
                let (found, expected) = (reduce(&x)?, reduce(&spaced(&x)?)?);
                assert_same(
                    &found.to_vec()?,
                    &expected.to_vec()?,
                    &format!("{number} of {shape:?}"),
                );
            }
        }
        Ok(())
    }
    for_types!(case() for f32, f64);
    Ok(())
}

#[test]
fn so_many_long_rows_that_none_is_cut_have_the_bits_of_copied_ones() -> Outcome {
    let repeated = noisy::<f32>(HOST, &[70_001], 1).broadcast_to([1024, 70_001])?;
    assert_same(&repeated.copy()?.sum(1)?.to_vec()?, &repeated.sum(1)?.to_vec()?, "sums");
    Ok(())
}

#[test]
fn a_sum_of_products_has_the_bits_of_a_sum_of_stored_ones() -> Outcome {
    fn case<T: Float>() -> Outcome {
        for shape in LONG_ROWS.into_iter().chain([[5000, 3], [300, 64]]) {
            let (mut x, mut y) = (noisy::<T>(HOST, &shape, 1), noisy::<T>(HOST, &shape, 2));
            for overflows in [false, true] {
                let row = y.slice(s![0])?;
                for factor in [y.clone(), spaced(&y)?, row, x.clone()] {
                    let (what, stored) = (&format!("{shape:?}"), (&x * &factor).eval()?);
                    for axes in [&[0][..], &[1], &[0, 1]] {
                        let (sums, means) = ((&x * &factor).sum(axes)?, (&x * &factor).mean(axes)?);
                        assert_same(&sums.to_vec()?, &stored.sum(axes)?.to_vec()?, what);
                        assert_same(&means.to_vec()?, &stored.mean(axes)?.to_vec()?, what);
                    }
                }
                let (squares, stored) = (x.square().sum(1)?, x.square().eval()?.sum(1)?);
                assert_same(&squares.to_vec()?, &stored.to_vec()?, &format!("{overflows}"));
                // The first two products overflow when they are added, and the mean does not.
                x.assign(s![0, ..2], T::min_positive_value().recip() * T::of(3.0))?;
                y.assign(s![0, ..2], T::one())?;
            }
            assert!((&x * &y).mean(..)?.item()?.is_finite());
        }
        Ok(())
    }
    for_types!(case() for f32, f64);
    Ok(())
}

#[test]
fn long_sums_of_whole_numbers_are_exact() -> Outcome {
    for [rows, len] in LONG_ROWS {
        let element = |seed| move |row, at| (hash(seed + row * len + at) % 7) as f64 - 3.0;
        let [x, y] = [1, 5].map(|seed| matrix::<f32>(HOST, [rows, len], element(seed)));
        let sums = |term: &dyn Fn(usize, usize) -> f64| {
            Vec::from_iter((0..rows).map(|row| (0..len).map(|at| term(row, at)).sum::<f64>()))
        };
        assert_eq!(doubles(&x.sum(1)?), sums(&element(1)));
        let products = sums(&|row, at| element(1)(row, at) * element(5)(row, at));
        assert_eq!(doubles(&(x * y).sum(1)?), products);
    }
    Ok(())
}

#[test]
fn bounds_on_long_rows_treat_nan_and_zeros_as_single_elements_do() -> Outcome {
    fn case<T: Float>() -> Outcome {
        type Bound<T> = fn(&On<T>, &On<T>) -> strida::Result<On<T>>;
        let bounds: [Bound<T>; 5] = [
            |x, y| x.maximum(y),
            |x, y| x.minimum(y),
            |x, y| y.maximum(-x)?.minimum(x),
            |x, y| (x * y).clip(-T::zero(), T::one()),
            |x, y| Ok((x + y).nan_to_num()),
        ];
        let values = [0.0, 1.5, f64::INFINITY, f64::NAN].map(|x| [x, -x].map(T::of)).concat();
        let pairs = [0, 3].map(|shift| Vec::from_iter((0..64).map(|at| values[at >> shift & 7])));
        let [x, y] = pairs.each_ref().map(|elements| vector(HOST, &elements.repeat(101)));
        for (number, bound) in bounds.iter().enumerate() {
            let one = |at: usize| {
                let [x, y] = pairs.each_ref().map(|elements| vector(HOST, &[elements[at]]));
                bound(&x, &y)?.item()
            };
            let expected = (0..64).map(one).collect::<strida::Result<Vec<T>>>()?.repeat(101);
            assert_same(&bound(&x, &y)?.to_vec()?, &expected, &format!("bound {number}"));
        }
        Ok(())
    }
    for_types!(case() for f32, f64);
    Ok(())
}

#[test]
fn a_negative_index_counts_from_the_end_anywhere_in_a_long_row() -> Outcome {
    let (len, place) = (5001, |at: usize| (hash(at) % 5001) as i64);
    let x = matrix::<f32>(HOST, [2, len], |row, at| (row * len + at) as f64);
    for negative in [0, 2047, 2048, 5000, 10_001] {
        let index = |at| place(at) - if at == negative { len as i64 } else { 0 };
        let indices = vector(HOST, &Vec::from_iter((0..2 * len).map(index))).reshape([2, len])?;
        let expected =
            Vec::from_iter((0..2 * len).map(|at| (at / len * len) as f64 + place(at) as f64));
        assert_eq!(doubles(&x.take_along_axis(&indices, 1)?), expected);
    }
    Ok(())
}

#[test]
fn arithmetic_on_rows_of_any_length_matches_plain_loops() -> Outcome {
    fn case<T: Float>() -> Outcome {
        for width in (1..300).chain([16_383, 40_001]) {
            let (a, b) = (noisy::<T>(HOST, &[2, 3, width + 2], 1), noisy::<T>(HOST, &[3, 1], 2));
            let (left, right) = (a.slice(s![.., .., ..-2])?, a.slice(s![.., .., 2..])?);
            let shared = (&left - &right) * T::of(0.3);
            let value =
                (&shared + &shared) / (&b - shared.square()) - (-&left).pow(T::of(3.0))? + shared;
            let mut target = a.copy()?;
            let mut inside = target.slice_mut(s![.., .., 1..-1])?;
            inside -= value;

            let (mut expected, b) = (a.to_vec()?, b.to_vec()?);
            for (row, elements) in expected.chunks_mut(width + 2).enumerate() {
                let old = elements.to_vec();
                for at in 0..width {
                    let (shared, x) = ((old[at] - old[at + 2]) * T::of(0.3), -old[at]);
                    elements[at + 1] -=
                        (shared + shared) / (b[row % 3] - shared * shared) - x * x * x + shared;
                }
            }
            assert_same(&target.to_vec()?, &expected, &format!("rows of {width}"));
        }
        Ok(())
    }
    for_types!(case() for f32, f64);
    Ok(())
}

#[test]
fn long_runs_may_start_anywhere_in_a_cache_line() -> Outcome {
    for len in [4096, 16_384, 16_391, 70_001] {
        let (x, y) = (noisy::<f32>(HOST, &[len + 16], 1), noisy::<f64>(HOST, &[len], 2));
        let (xs, ys) = (x.to_vec()?, y.to_vec()?);
        for start in 0..16 {
            let (part, own) = (x.slice(s![start..start + len])?, &xs[start..start + len]);
            let below = Vec::from_iter(own.iter().zip(&ys).map(|(&x, &y)| f64::from(x) < y));
            assert_eq!(part.cast::<f64>().less(&y)?.to_vec()?, below);
            assert_eq!(part.greater(0.5)?.to_vec()?, Vec::from_iter(own.iter().map(|&x| x > 0.5)));
            let (mut target, mut expected) = (x.copy()?, xs.clone());
            for addend in [part.clone(), part.floor()] {
                let mut inside = target.slice_mut(s![start..start + len])?;
                inside += addend;
            }
            expected[start..start + len].iter_mut().for_each(|x| *x = *x + *x + x.floor());
            assert_same(&target.to_vec()?, &expected, &format!("{len} from {start}"));
        }
    }
    Ok(())
}

#[test]
fn small_powers_are_accurate_over_the_whole_range() -> Outcome {
    fn case<T: Float>(from_bits: fn(u64) -> T) -> Outcome {
        let special = [0.0, 1.0, f64::INFINITY, f64::NAN].map(T::of);
        let spread = (0..40_000).map(|at| from_bits(hash(at)));
        let elements = Vec::from_iter(special.into_iter().flat_map(|x| [x, -x]).chain(spread));
        let x = vector(HOST, &elements);
        for exponent in (-9..=9).map(|halves| f64::from(halves) / 2.0) {
            let found = x.pow(T::of(exponent))?.to_vec()?;
            for (&x, &found) in elements.iter().zip(&found) {
                let exact = T::of(libm::pow(to_f64(x), exponent));
                let ulp = (exact.abs().max(T::min_positive_value())) * T::epsilon();
                let is_near = exact.is_finite() && (found - exact).abs() <= T::of(2.5) * ulp;
                let is_same =
                    found == exact && found.is_sign_negative() == exact.is_sign_negative();
                assert!(
                    is_same || (is_near && found != exact) || (found.is_nan() && exact.is_nan()),
                    "{x:?} ^ {exponent} is {found:?}"
                );
            }
            let stored = x.full_like(T::of(exponent)).eval()?;
            assert_same(&x.pow(stored)?.to_vec()?, &found, "a tensor of exponents");
            assert_same(
                &x.slice(s![..100])?.pow(T::of(exponent))?.to_vec()?,
                &found[..100],
                "a few",
            );
        }
        Ok(())
    }
    case(f64::from_bits)?;
    case(|bits| f32::from_bits(bits as u32))
}

#[test]
fn products_with_a_vector_or_few_elements_match_plain_loops() -> Outcome {
    let sizes = [1, 2, 3, 4, 7, 8, 15, 16, 17, 48, 49, 65];
    let all =
        sizes.iter().flat_map(|&m| sizes.iter().flat_map(move |&k| [1, 3, 8].map(|n| [m, k, n])));
    for [m, k, n] in all.chain([[4100, 600, 1], [17, 70_000, 1]]) {
        let element = |seed| move |row, column| (hash(seed + row * 1000 + column) % 9) as f64 - 4.0;
        let (a, b) =
            (matrix::<f32>(HOST, [m, k], element(1)), matrix::<f32>(HOST, [k, n], element(2)));
        let sum = |at: usize| {
            (0..k).map(|depth| element(1)(at / n, depth) * element(2)(depth, at % n)).sum()
        };
        let expected: Vec<f64> = (0..m * n).map(sum).collect();
        for a in [a.to_order(strida::Order::ColMajor)?, a] {
            assert_eq!(doubles(&a.matmul(&b)?), expected, "{m} {k} {n}");
            assert_eq!(doubles(&b.t().matmul(&a.t())?.t()), expected, "{m} {k} {n}");
            let batch = stack([&b, &(&b * 2.0)], 0)?;
            assert_eq!(doubles(&(a.matmul(&batch)?.slice(s![1])? / 2.0)), expected, "{m} {k} {n}");
        }
    }
    Ok(())
}

#[test]
fn distances_match_plain_loops_however_many_panels_are_packed() -> Outcome {
    fn case<T: Float>([m, n, k]: [usize; 3]) -> Outcome {
        let element = |seed| move |row, at| (hash(seed + row * k + at) % 9) as f64;
        let (a, b) = (matrix::<T>(HOST, [m, k], element(0)), matrix::<T>(HOST, [n, k], element(k)));
        let distance = |at: usize| {
            let gaps = (0..k).map(|depth| element(0)(at / n, depth) - element(k)(at % n, depth));
            T::of(gaps.fold(0.0, |sum, gap| sum + gap * gap)).sqrt()
        };
        let expected = Vec::from_iter((0..m * n).map(distance));
        assert_same(&a.cdist(&b)?.to_vec()?, &expected, &format!("{m} {n} {k}"));
        Ok(())
    }
    for shape in [[259, 131, 3], [5, 300, 100], [7, 129, 171], [3, 35, 600], [1, 1, 1], [2, 3, 0]] {
        for_types!(case(shape) for f32, f64);
    }
    Ok(())
}

#[test]
fn an_unusual_neighbour_changes_no_exponential_or_logarithm() -> Outcome {
    fn case<T: Float>(top: f64) -> Outcome {
        let exponents = (0..999).map(|at| T::of((f64::from(at) / 499.0 - 1.0) * top));
        let x = vector(HOST, &Vec::from_iter(exponents));
        for (x, function) in [(x.clone(), On::exp as fn(&On<T>) -> On<T>), (x.exp(), On::log)] {
            let mixed = stack([x.clone(), x.full_like(T::neg_infinity())], 1)?.eval()?;
            let among_others = function(&mixed).eval()?.slice(s![.., 0])?;
            assert_same(&function(&x.eval()?).to_vec()?, &among_others.to_vec()?, "neighbours");
        }
        Ok(())
    }
    case::<f32>(85.9)?;
    case::<f64>(706.9)
}

#[test]
fn long_products_survive_any_detour_out_of_the_range() -> Outcome {
    // Neighbouring factors go to different lanes, and every 64th to the same one.
    for (step, gap) in [(0, 64), (-70, 64), (70, 64), (-63, 64), (-100, 1), (100, 1)] {
        let mut factors = vec![1.0_f32; 5000];
        for (at, power) in [step, step, -step, -step].into_iter().enumerate() {
            factors[7 + at * gap] = 1.0625 * 2_f32.powi(power);
        }
        factors[4999] = -3.0;
        assert_eq!(vector(HOST, &factors).prod(..)?.item()?, -3.0 * 1.0625_f32.powi(4), "{step}");
    }
    Ok(())
}
