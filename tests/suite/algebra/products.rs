//! Products, against plain loops.

use proptest::prelude::*;
use strida::ndarray::{ArrayD, Dimension, IxDyn};
use strida::prelude::*;

use crate::common::*;
use crate::strategies::{Pair, check, small};

on_every_device!(
    random_products_match_a_plain_loop,
    products_across_tile_edges,
    long_sums_down_tables,
    gemm_and_gemv_scale_and_accumulate,
    reversed_broadcast_and_gapped_operands,
    an_empty_inner_axis_gives_zeros,
    a_zero_beta_does_not_read_the_output,
    f32_is_not_tf32_and_halves_sum_in_f32,
    integers_wrap,
    a_part_of_a_pending_factor_gives_the_same_bits,
);

/// The host has a loop of its own for these.
#[test]
fn tall_matrices_times_vectors() -> Outcome {
    for [batch, rows, depth] in [[1, 16, 64], [3, 19, 1001], [1, 1030, 531], [1, 17, 65_536]] {
        let whole = |len: usize, seed| {
            (0..len).map(|at| (hash(at + seed) % 7) as f32 - 3.0).collect::<Vec<_>>()
        };
        let (elements, x) = (whole(batch * rows * (depth + 1), 0), whole(depth, 99));
        let dot = |row: &[f32]| row[1..].iter().zip(&x).map(|(a, x)| a * x).sum::<f32>();
        let expected =
            Tensor::from_vec(elements.chunks(depth + 1).map(dot).collect(), [batch, rows])?
                .flip(1)?;
        let a = Tensor::from_vec(elements, [batch, rows, depth + 1])?.slice(s![.., ..;-1, 1..])?;
        let x = Tensor::from_vec(x, [depth])?;
        assert_eq!(
            (a.matmul(&x)?, x.matmul(&a.swap_axes(1, 2)?)?),
            (expected.clone(), expected.clone())
        );

        let mut y = Tensor::full([2 * rows], f32::NAN)?.eval()?.slice(s![..;2])?;
        for beta in [0.0, 3.0] {
            gemv(2.0, &a.slice(s![0])?, &x, beta, &mut y)?;
        }
        assert_eq!(y, expected.slice(s![0])? * 8.0);
    }
    let tenths = Tensor::full([16, 65_536], 0.1_f32)?.matmul(&Tensor::ones([65_536])?)?;
    assert_close(&doubles(&tenths), &[6553.6; 16], 2e-6, 0.0, "a long sum");
    Ok(())
}

/// The host has a loop of its own for these too.
#[test]
fn many_rows_times_a_small_matrix() -> Outcome {
    for (k, n) in (1..=4).flat_map(|k| (1..=4).map(move |n| (k, n))) {
        let scramble = hash(4 * k + n);
        check_product::<f32>(&AnyDevice::Cpu, [&[], &[], &[]], [8200, k, n], scramble)?;
        check_product::<f64>(&AnyDevice::Cpu, [&[2], &[2], &[2]], [5, k, n], scramble)?;
    }
    let (a, b) = (Tensor::full([6, 2], 1.0_f32)?, tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    let mut c = Tensor::full([6, 3], f32::NAN)?;
    for beta in [0.0, 3.0] {
        gemm(2.0, &a, &b, beta, &mut c)?;
    }
    assert_eq!(c, tensor![40.0, 56.0, 72.0].broadcast_to([6, 3])?);
    Ok(())
}

fn a_part_of_a_pending_factor_gives_the_same_bits(device: &AnyDevice) -> Outcome {
    let (whole, x) = (noisy::<f32>(device, &[256, 512], 1), noisy::<f32>(device, &[256], 2));
    for step in [1, 2] {
        let product = |w: Tensor<f32, AnyDevice>| {
            x.matmul(&w.slice(s![..32, ..256 * step;step])?.t())?.to_vec()
        };
        assert_same(&product(&whole * 2.0)?, &product((&whole * 2.0).eval()?)?, "a product");
    }
    Ok(())
}

fn plain_matmul<T: Real>(a: &ArrayD<T>, b: &ArrayD<T>, batch: &[usize]) -> ArrayD<f64> {
    let (&[.., m, k], &[.., n]) = (a.shape(), b.shape()) else { panic!("not matrices") };
    let stacked = |x: &ArrayD<T>, rows, columns| {
        x.broadcast([batch, &[rows, columns]].concat())
            .unwrap()
            .iter()
            .map(|&x| to_f64(x))
            .collect::<Vec<_>>()
    };
    let (a, b) = (stacked(a, m, k), stacked(b, k, n));
    let product = ArrayD::from_shape_fn(IxDyn(&[batch.iter().product(), m, n]), |at| {
        let &[matrix, row, column] = at.slice() else { unreachable!() };
        (0..k)
            .map(|depth| a[(matrix * m + row) * k + depth] * b[(matrix * k + depth) * n + column])
            .sum()
    });
    product.into_shape_with_order([batch, &[m, n]].concat()).unwrap()
}

/// Whole numbers this small multiply and add exactly, so the only rounding is the last.
fn check_product<T: Real>(
    device: &AnyDevice,
    batches: [&[usize]; 3],
    [m, k, n]: [usize; 3],
    scramble: u64,
) -> Outcome {
    let a = Pair::<T>::scrambled(device, &[batches[0], &[m, k]].concat(), scramble, small(2));
    let b = Pair::<T>::scrambled(device, &[batches[1], &[k, n]].concat(), scramble >> 16, small(2));
    let expected = plain_matmul(&a.array, &b.array, batches[2]);
    let product = a.tensor.matmul(&b.tensor)?;
    assert!(product.is_row_major_contiguous());
    Pair {
        tensor: product + T::zero(),
        array: expected.mapv(|x| strida::num_traits::cast(x + 0.0).unwrap()),
    }
    .assert_agrees("matmul");
    Ok(())
}

fn random_products_match_a_plain_loop(device: &AnyDevice) -> Outcome {
    let extent = || prop_oneof![1 => Just(0), 6 => Just(1), 8 => 2..9_usize, 15 => 9..50_usize];
    let batch = prop::collection::vec((1..4_usize, 0..4), 0..4);
    check(
        device,
        200,
        (0..6, batch, [extent(), extent(), extent()], any::<u64>()),
        |(kind, batch, extents, scramble)| {
            let side = |broadcast_if| {
                batch
                    .iter()
                    .map(|&(extent, who)| if who == broadcast_if { 1 } else { extent })
                    .collect::<Vec<_>>()
            };
            let (left, right, whole) = (side(0), side(1), side(-1));
            let batches = [
                &left[..],
                &right[right.iter().take_while(|&&extent| extent == 1).count()..],
                &whole,
            ];
            match kind {
                0 => check_product::<f16>(device, batches, extents, scramble),
                1 => check_product::<bf16>(device, batches, extents, scramble),
                2 => check_product::<f64>(device, batches, extents, scramble),
                3 => check_product::<i32>(device, batches, extents, scramble),
                _ => check_product::<f32>(device, batches, extents, scramble),
            }
        },
    )
}

fn products_across_tile_edges(device: &AnyDevice) -> Outcome {
    fn case<T: Real>(device: &AnyDevice) -> Outcome {
        check_product::<T>(device, [&[], &[], &[]], [129, 70, 257], 0)?;
        check_product::<T>(device, [&[2], &[2], &[2]], [128, 16, 128], 0x3_0001)?;
        check_product::<T>(device, [&[], &[], &[]], [300, 517, 1], 0)
    }
    for_types!(case(device) for i16, u64, f16, f32, f64);
    Ok(())
}

fn long_sums_down_tables(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice, [batch, rows, m, n]: [usize; 4]) -> Outcome {
        // Small integers add up exactly in any order.
        let table = ArrayD::from_shape_fn(IxDyn(&[batch, rows, m + 1]), |at| {
            T::of((hash((at[0] * rows + at[1]) * 70 + at[2]) % 7) as f64 - 3.0)
        });
        let x = Tensor::from(table.clone()).to(device)?;
        let left = table
            .slice(strida::ndarray::s![.., .., 1..])
            .permuted_axes([0, 2, 1])
            .into_dyn()
            .to_owned();
        for columns in [1..m + 1, 0..n] {
            let right =
                table.slice(strida::ndarray::s![.., .., columns.clone()]).into_dyn().to_owned();
            let found = x.slice(s![.., .., 1..])?.swap_axes(1, 2)?.matmul(&x.slice(s![
                ..,
                ..,
                columns
            ])?)?;
            assert_eq!(
                doubles(&found),
                Vec::from_iter(plain_matmul(&left, &right, &[batch])),
                "{m} by {n}"
            );
        }
        Ok(())
    }
    for shape in [[1, 66_001, 7, 5], [130, 257, 33, 10], [1, 700, 64, 61]] {
        for_types!(case(device, shape) for f32, f64);
    }
    Ok(())
}

fn gemm_and_gemv_scale_and_accumulate(device: &AnyDevice) -> Outcome {
    fn case<T: Real>(device: &AnyDevice) -> Outcome {
        let number = |x: f64| strida::num_traits::cast::<f64, T>(x).unwrap();
        for (scramble, [m, k, n]) in
            [(0, [30, 9, 40]), (1, [30, 9, 40]), (2, [33, 20, 25]), (3, [25, 9, 1]), (5, [1, 9, 1])]
        {
            let [a, b, mut c] = [[m, k], [k, n], [m, n]].map(|shape| {
                Pair::<T>::scrambled(device, &shape, scramble + shape[0] as u64 / 32, small(2))
            });
            let (product, held) = (plain_matmul(&a.array, &b.array, &[]), c.clone());
            for (alpha, beta) in [(2.0, -1.0), (1.0, 1.0), (0.0, 2.0), (-1.0, 0.0)] {
                gemm(number(alpha), &a.tensor, &b.tensor, number(beta), &mut c.tensor)?;
                c.array = (&product * alpha + c.array.mapv(to_f64) * beta).mapv(number);
                assert_eq!(
                    doubles(&c.tensor),
                    c.array.iter().map(|&x| to_f64(x)).collect::<Vec<_>>()
                );
            }
            held.assert_agrees("a clone of the output");

            let mut y = Pair::<T>::scrambled(device, &[m], scramble, small(2));
            gemv(number(3.0), &a.tensor, &b.tensor.slice(s![.., 0])?, number(2.0), &mut y.tensor)?;
            assert_eq!(
                doubles(&y.tensor),
                (0..m)
                    .map(|row| 3.0 * product[[row, 0]] + 2.0 * to_f64(y.array[row]))
                    .collect::<Vec<_>>()
            );
        }
        Ok(())
    }
    for_types!(case(device) for i32, f16, f32, f64);
    // The output may be one of the factors.
    let mut square = tensor![[1.0, 2.0], [3.0, 4.0]].to(device)?;
    gemm(1.0, &square.clone(), &square.t(), 1.0, &mut square)?;
    assert_eq!(square.cpu()?, tensor![[6.0, 13.0], [14.0, 29.0]]);
    Ok(())
}

fn reversed_broadcast_and_gapped_operands(device: &AnyDevice) -> Outcome {
    let a = tensor![[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]].to(device)?;
    let x = vector(device, &[1.0, 10.0, 100.0]);
    assert_eq!(a.flip(..)?.dot(&x)?.cpu()?, tensor![456.0, 123.0]);
    assert_eq!(a.dot(&x.flip(0)?)?.cpu()?, tensor![123.0, 456.0]);
    assert_eq!(
        x.broadcast_to([2, 3])?.dot(&a.t())?.cpu()?,
        tensor![[321.0, 654.0], [321.0, 654.0]]
    );
    assert_eq!(x.dot(&a.t())?.cpu()?, tensor![321.0, 654.0]);
    assert_eq!(x.dot(&x)?.cpu()?, Tensor::scalar(10_101.0));

    let a = Tensor::arange(0.0_f32, 24.0, 1.0)?.reshape([2, 4, 3])?.eval()?.to(device)?;
    let w = tensor![[1.0, 0.0, 1.0], [0.0, 2.0, 0.0]].to(device)?.t();
    assert_eq!(a.slice(s![.., 2])?.matmul(&w)?.cpu()?, tensor![[14.0, 14.0], [38.0, 38.0]]);
    assert_eq!(a.slice(s![..1, 3])?.matmul(&w)?.cpu()?, tensor![[20.0, 20.0]]);
    assert_eq!(
        Tensor::ones([2, 1, 2, 1, 3])?.to(device)?.matmul(&w)?.cpu()?,
        Tensor::full([2, 1, 2, 1, 2], 2.0)?
    );
    assert_eq!(x.matmul(&a.swap_axes(1, 2)?)?.slice(s![.., 0])?.cpu()?, tensor![210.0, 1542.0]);
    Ok(())
}

fn an_empty_inner_axis_gives_zeros(device: &AnyDevice) -> Outcome {
    drop(vector(device, &[f32::NAN; 6]));
    let a = Tensor::<f32>::ones([2, 0])?.to(device)?;
    assert_eq!(a.matmul(&Tensor::ones([0, 3])?.to(device)?)?.cpu()?, Tensor::zeros([2, 3])?);
    assert_eq!(a.matmul(&Tensor::ones([0])?.to(device)?)?.to_vec()?, [0.0; 2]);
    let mut c = tensor![[1.0, 2.0], [3.0, 4.0]].to(device)?;
    gemm(1.0, &a, &a.t(), 2.0, &mut c)?;
    assert_eq!(c.to_vec()?, [2.0, 4.0, 6.0, 8.0]);
    Ok(())
}

fn a_zero_beta_does_not_read_the_output(device: &AnyDevice) -> Outcome {
    for side in [1, 40] {
        let mut c = Tensor::full([side, side], f32::NAN)?.to(device)?.eval()?;
        let (a, b) = (
            tensor![[1.0, 2.0]].broadcast_to([side, 2])?,
            tensor![[3.0], [4.0]].broadcast_to([2, side])?,
        );
        gemm(2.0, &a.to(device)?, &b.to(device)?, 0.0, &mut c)?;
        assert_eq!(c.to_vec()?, vec![22.0; side * side]);
    }
    Ok(())
}

fn f32_is_not_tf32_and_halves_sum_in_f32(device: &AnyDevice) -> Outcome {
    let [a, b] = [1, 2].map(|seed| {
        Pair::<f32>::scrambled(device, &[256, 256], 4 * seed, |bits| {
            bits as i64 as f32 / 2_f32.powi(63)
        })
    });
    // TF32 would be off by about 1e-3.
    let expected: Vec<f64> = plain_matmul(&a.array, &b.array, &[]).into_iter().collect();
    assert_close(&doubles(&a.tensor.matmul(&b.tensor)?), &expected, 0.0, 5e-5, "f32");

    // The first half of each sum overflows f16, and the second half brings it back.
    let k = 1 << 15;
    let a = Tensor::from_fn([32, k], |at| f16::of(if at[1] < k / 2 + 1 { 64.0 } else { -64.0 }))?
        .to(device)?;
    for n in [1, 32] {
        assert_eq!(doubles(&a.matmul(&Tensor::ones([k, n])?.to(device)?)?), vec![128.0; 32 * n]);
    }
    Ok(())
}

fn integers_wrap(device: &AnyDevice) -> Outcome {
    for side in [1, 30] {
        let a = Tensor::full([side, 5], -100_i8)?.to(device)?;
        assert_eq!(a.matmul(&a.t())?.to_vec()?, vec![(5 * 100 * 100) as i8; side * side]);
        let a = Tensor::full([side, 3], u16::MAX)?.to(device)?;
        assert_eq!(a.matmul(&a.t())?.to_vec()?, vec![3; side * side]);
    }
    Ok(())
}
