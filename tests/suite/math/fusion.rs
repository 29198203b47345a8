//! Fusion never changes a bit, and no tree is too long for it.

use proptest::prelude::*;
use strida::ndarray::Zip;
use strida::prelude::*;

use crate::common::*;
use crate::strategies::{Pair, View, check, shapes, small, views};

on_every_device!(
    random_trees_match_a_plain_loop,
    fused_equals_unfused_through_views_and_reductions,
    an_element_equals_the_maximum_it_was_fused_into,
    a_very_long_chain_is_cut,
    shared_subtrees_do_not_multiply,
    a_large_chain_may_change_its_width,
    more_inputs_than_a_kernel_takes,
    pending_work_keeps_the_values_it_was_given,
);

/// One step of a tree: an operation, and which earlier results it reads.
type Step = (u8, usize, usize);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((any::<u8>(), 0..3_usize, 0..20_usize), 1..10)
}

fn operands<T: Clone>(results: &[T], &(_, recent, any): &Step) -> (T, T) {
    (
        results[results.len() - 1 - recent % results.len()].clone(),
        results[any % results.len()].clone(),
    )
}

/// Two full operands in unrelated layouts, and one that is broadcast.
fn leaves<T: Element>(
    device: &AnyDevice,
    shape: &[usize],
    scramble: u64,
    element: impl Fn(u64) -> T + Copy,
) -> Vec<Pair<T>> {
    let thin: Vec<usize> = shape
        .iter()
        .enumerate()
        .map(|(axis, &extent)| if scramble >> axis & 1 == 0 { extent } else { 1 })
        .collect();
    let thin = Pair::scrambled(device, &thin, scramble >> 8, element);
    let thin = Pair {
        tensor: thin.tensor.broadcast_to(shape).unwrap(),
        array: thin.array.broadcast(shape).unwrap().to_owned(),
    };
    vec![
        thin,
        Pair::scrambled(device, shape, scramble >> 16, element),
        Pair::scrambled(device, shape, scramble >> 32, element),
    ]
}

fn fraction<T: Float>(bits: u64) -> T {
    T::of(bits as i64 as f64 / 2_f64.powi(61))
}

/// Operations that every device rounds as Rust does, so the bits must match.
fn random_trees_match_a_plain_loop(device: &AnyDevice) -> Outcome {
    fn case<T: Real>(
        mut results: Vec<Pair<T>>,
        steps: &[Step],
        views: &[View],
        arithmetic: [fn(T, T) -> T; 4],
    ) -> Outcome {
        let three = small::<T>(3)(6);
        for step in steps {
            let (x, y) = operands(&results, step);
            let zip = |f: &dyn Fn(T, T) -> T| {
                Zip::from(&x.array).and(&y.array).map_collect(|&x, &y| f(x, y))
            };
            let (a, b) = (&x.tensor, &y.tensor);
            let (tensor, array) = match step.0 % 7 {
                0 => (a + b, zip(&arithmetic[0])),
                1 => (a - b, zip(&arithmetic[1])),
                2 => (a * b, zip(&arithmetic[2])),
                3 => (a / b, zip(&arithmetic[3])),
                4 => (a * three, zip(&|x, _| arithmetic[2](x, three))),
                5 => (a.less(b)?.select(b, three)?, zip(&|x, y| if x < y { y } else { three })),
                _ => (
                    a.flip(..)?,
                    x.array
                        .slice_each_axis(|_| strida::ndarray::Slice::new(0, None, -1))
                        .to_owned(),
                ),
            };
            results.push(Pair { tensor, array });
        }
        results.pop().unwrap().viewed(views).assert_agrees("tree");
        Ok(())
    }
    check(
        device,
        120,
        (0..6, shapes(), any::<u64>(), steps(), views()),
        |(kind, shape, scramble, steps, views)| {
            macro_rules! floats {
                ($T:ty) => {
                    case::<$T>(
                        leaves(device, &shape, scramble, fraction),
                        &steps,
                        &views,
                        [|x, y| x + y, |x, y| x - y, |x, y| x * y, |x, y| x / y],
                    )
                };
            }
            macro_rules! integers {
                ($T:ty) => {{
                    let arithmetic =
                        [<$T>::wrapping_add, <$T>::wrapping_sub, <$T>::wrapping_mul, |x, y| {
                            if y == 0 { 0 } else { <$T>::wrapping_div(x, y) }
                        }];
                    case::<$T>(
                        leaves(device, &shape, scramble, |bits| bits as $T),
                        &steps,
                        &views,
                        arithmetic,
                    )
                }};
            }
            match kind {
                0 => floats!(f16),
                1 => floats!(bf16),
                2 => floats!(f32),
                3 => floats!(f64),
                4 => integers!(u8),
                _ => integers!(i64),
            }
        },
    )
}

fn fused_equals_unfused_through_views_and_reductions(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(
        leaves: Vec<Pair<T>>,
        steps: &[Step],
        views: &[View],
        ending: usize,
    ) -> Outcome {
        let compute = |is_fused: bool| -> strida::Result<_> {
            let mut results: Vec<_> = leaves.iter().map(|leaf| leaf.tensor.clone()).collect();
            for step in steps {
                let (x, y) = operands(&results, step);
                let result = match step.0 % 8 {
                    0 | 1 => x + y,
                    2 | 3 => x * y,
                    4 => x.sigmoid(),
                    5 => x.tanh(),
                    6 => x.cast::<f16>().cast(),
                    _ => x.maximum(y)?,
                };
                results.push(if is_fused { result } else { result.eval()? });
            }
            let x = Pair { tensor: results.pop().unwrap(), array: leaves[0].array.clone() }
                .viewed(views)
                .tensor;
            let axis = ending / 8 % x.rank().max(1);
            let result = match ending % 8 {
                _ if x.rank() == 0 => x,
                0 => x.sum(..)?,
                1 | 2 => x.sum(axis)?,
                3 => x.std(axis, 0)?,
                4 => x.softmax(axis)?,
                5 => x.logsumexp(axis)?,
                _ => x,
            };
            Ok((result.strides().to_vec(), result.to_vec()?))
        };
        let (fused, unfused) = (compute(true)?, compute(false)?);
        assert_eq!(fused.0, unfused.0, "strides");
        assert_same(&fused.1, &unfused.1, "fused");
        Ok(())
    }
    check(
        device,
        60,
        (0..4, shapes(), any::<u64>(), steps(), views(), 0..64_usize),
        |(kind, shape, scramble, steps, views, ending)| match kind {
            0 => case::<bf16>(leaves(device, &shape, scramble, fraction), &steps, &views, ending),
            1 => case::<f64>(leaves(device, &shape, scramble, fraction), &steps, &views, ending),
            _ => case::<f32>(leaves(device, &shape, scramble, fraction), &steps, &views, ending),
        },
    )
}

fn an_element_equals_the_maximum_it_was_fused_into(device: &AnyDevice) -> Outcome {
    for len in SMALL_AND_LARGE {
        let [a, b, c] = [1, 2, 3].map(|seed| noisy::<f32>(device, &[len], seed));
        let x = || (&a * &b + &c).exp();
        assert!(x().equal(x().max(..)?)?.any(..)?.item()?);
    }
    Ok(())
}

fn a_very_long_chain_is_cut(device: &AnyDevice) -> Outcome {
    let device = device.clone();
    let on_a_small_stack = std::thread::Builder::new().stack_size(2 << 20).spawn(move || {
        for copies in [1, 200] {
            let chain = || {
                (0..250_000).fold(vector(&device, &[0.0_f32, 5.0].repeat(copies)), |x, _| x + 1.0)
            };
            drop(chain());
            assert_eq!(chain().to_vec().unwrap(), [250_000.0, 250_005.0].repeat(copies));
        }
    })?;
    on_a_small_stack.join().map_err(|_| "the thread panicked".into())
}

fn shared_subtrees_do_not_multiply(device: &AnyDevice) -> Outcome {
    let doubled = (0..200).fold(vector(device, &[1.0_f64; 1000]), |x, _| &x + x.abs());
    assert_eq!(doubled.to_vec()?, [2_f64.powi(200); 1000]);
    // Pascal's triangle: each level reads the one below through two views.
    let mut row = vector(device, &[1_u64; 1000]);
    for _ in 0..60 {
        row = row.slice(s![1..])? + row.slice(s![..-1])?;
    }
    assert_eq!(row.to_vec()?, [1 << 60; 940]);
    Ok(())
}

fn more_inputs_than_a_kernel_takes(device: &AnyDevice) -> Outcome {
    let whole = Pair::<i32>::scrambled(device, &[3; 6], 0, small(1000));
    let mut sum = whole.clone();
    for turn in 0..63 {
        let flips = (0..6).filter(|axis| turn >> axis & 1 == 1).map(|axis| View::Slice {
            axis,
            skip: 0,
            step: -1,
        });
        let term = whole.clone().viewed(&flips.collect::<Vec<_>>());
        sum = Pair { tensor: sum.tensor + term.tensor, array: sum.array + term.array };
    }
    sum.assert_agrees("63 layouts");
    Ok(())
}

fn pending_work_keeps_the_values_it_was_given(device: &AnyDevice) -> Outcome {
    for len in SMALL_AND_LARGE {
        let mut x = vector(device, &vec![1_i32; len]);
        let pending = &x * 10;
        x += 1;
        x.set(0, 7)?;
        assert_eq!(pending.to_vec()?, vec![10; len]);
        assert_eq!(x.sum(..)?.item()?, 2 * len as i64 + 5);
    }
    Ok(())
}

/// The host computes the end of a large chain in parts, whose registers must not overlap.
fn a_large_chain_may_change_its_width(device: &AnyDevice) -> Outcome {
    let values = noise::<f32>((1 << 19) + 77, 1);
    let square = vector(device, &values).square();
    let wide = ((&square + 1.0).cast::<f64>() * 3.0).sqrt() - square.abs().cast::<f64>();
    let plain = |x: f32| (f64::from(x * x + 1.0) * 3.0).sqrt() - f64::from(x * x);
    let narrow = (vector(device, &values).square() + 1.0).cast::<f64>().sqrt().cast::<f32>();
    assert_same(
        &wide.eval()?.to_vec()?,
        &values.iter().map(|&x| plain(x)).collect::<Vec<_>>(),
        "wide",
    );
    let roots: Vec<f32> = values.iter().map(|x| f64::from(x * x + 1.0).sqrt() as f32).collect();
    assert_same(&narrow.eval()?.to_vec()?, &roots, "narrow");
    Ok(())
}
