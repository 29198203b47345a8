//! What the library launches, compiles, copies and allocates. A dead optimisation keeps every value
//! right, so only these tests would notice.

use rayon::prelude::*;
use strida::datasets::{self, Dataset, Loader};
use strida::prelude::*;
use strida::preprocess::*;

use crate::common::*;

on_every_device!(
    a_chain_is_one_launch_and_one_allocation,
    a_27_point_stencil_is_one_launch_and_one_allocation,
    cast_scale_permute_and_pack_are_one_pass,
    an_update_in_place_is_one_launch_and_no_allocation,
    a_sole_operand_gives_its_buffer_to_the_result,
    conjugate_gradient_stays_small,
    filling_rows_from_the_one_before_copies_linearly,
    only_a_shared_target_is_copied,
    many_rayon_tasks_read_one_pending_tensor,
    reductions_inline_their_input,
    reused_work_is_stored_but_large_expansions_are_not,
    a_running_sum_does_not_hoard_its_terms,
    products_of_transposed_views_copy_nothing,
    a_gather_computes_only_what_it_takes,
    distances_and_einsum_store_nothing_large,
    indexed_writes_are_in_place,
    a_pipeline_of_scalers_is_one_launch,
    batches_never_store_a_pipelines_whole_result,
    images_are_flipped_and_normalised_in_one_pass,
    dropped_memory_is_pooled_until_trimmed,
);

mod drivers {
    use super::*;

    on_gpus!(
        new_scalars_and_batch_sizes_compile_nothing,
        recipes_and_products_never_cross_the_bus,
        printing_downloads_only_what_it_shows,
        our_own_indices_and_sorts_never_cross_the_bus,
        data_sets_are_made_on_the_device,
        the_loader_uploads_one_batch_ahead,
    );

    #[cfg(feature = "linalg")]
    mod solvers {
        use super::*;

        on_gpus!(only_opencl_factorises_through_the_host);
    }
}

const N: usize = 100_000;
const F32_BYTES: u64 = 4 * N as u64;

#[derive(Debug)]
struct Cost {
    launches: u64,
    allocations: u64,
    /// Compiled, or loaded from the disk cache that an earlier run left.
    new_kernels: u64,
    copied: u64,
    transferred: u64,
    /// Above what was in use at the start.
    peak: u64,
}

fn measure<R>(
    device: &AnyDevice,
    work: impl FnOnce() -> strida::Result<R>,
) -> strida::Result<(R, Cost)> {
    device.reset_memory_peak();
    let before = device.metrics();
    let result = work()?;
    let after = device.metrics();
    let cost = Cost {
        launches: after.launches - before.launches,
        allocations: after.allocations - before.allocations,
        new_kernels: after.compiles + after.cache_hits - before.compiles - before.cache_hits,
        copied: after.bytes_copied - before.bytes_copied,
        transferred: after.bytes_uploaded + after.bytes_downloaded
            - before.bytes_uploaded
            - before.bytes_downloaded,
        peak: after.memory_peak - before.memory_in_use,
    };
    Ok((result, cost))
}

fn a_chain_is_one_launch_and_one_allocation(device: &AnyDevice) -> Outcome {
    let [a, b, c] = [1, 2, 3].map(|seed| noisy::<f32>(device, &[N], seed));
    let (y, cost) = measure(device, || Ok((&a * &b + &c).sigmoid() * 2.0 - 1.0))?;
    assert_eq!((cost.launches, cost.allocations), (0, 0));
    let (_, cost) = measure(device, || y.clone().eval())?;
    assert_eq!((cost.launches, cost.allocations, cost.peak), (1, 1, F32_BYTES));
    assert_eq!(measure(device, || y.eval())?.1.launches, 0, "every holder benefits");
    Ok(())
}

fn a_27_point_stencil_is_one_launch_and_one_allocation(device: &AnyDevice) -> Outcome {
    const SIDE: usize = 40;
    let u = noisy::<f32>(device, &[SIDE + 2; 3], 1);
    let points = || (0..27).map(|point| (point / 9, point / 3 % 3, point % 3, point as f32 / 27.0));
    let (sum, cost) = measure(device, || {
        let mut terms = points().map(|(i, j, k, weight)| {
            Ok(u.slice(s![i..i + SIDE, j..j + SIDE, k..k + SIDE])? * weight)
        });
        let zeros = Tensor::zeros([SIDE; 3])?.to(device)?;
        terms.try_fold(zeros, |sum, term: strida::Result<_>| sum.try_add(term?))?.eval()
    })?;
    assert_eq!((cost.launches, cost.allocations), (1, 1));
    let u = u.cpu()?;
    let plain = |at: &[usize]| {
        points()
            .fold(0.0, |sum, (i, j, k, weight)| sum + u[[at[0] + i, at[1] + j, at[2] + k]] * weight)
    };
    assert!(sum.cpu()? == Tensor::from_fn([SIDE; 3], plain)?);
    Ok(())
}

fn cast_scale_permute_and_pack_are_one_pass(device: &AnyDevice) -> Outcome {
    let images = Tensor::from_fn([4, 32, 32, 3], |at| (at[2] + 100 * at[3]) as u8)?.to(device)?;
    let mean = vector(device, &[0.0_f32, 1.0, 2.0]);
    let (packed, cost) = measure(device, || {
        (images.cast::<f32>() / 2.0 - &mean).permute([0, 3, 1, 2])?.contiguous()
    })?;
    assert_eq!((cost.launches, cost.allocations), (1, 1));
    assert_eq!(packed.slice(s![3, .., 5, 6])?.to_vec()?, [3.0, 52.0, 101.0]);
    Ok(())
}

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
    let (_, cost) = measure(device, || w.assign(s![1..1001], w.slice(s![..1000])? * 0.5))?;
    assert_eq!((cost.launches, cost.peak, cost.copied), (2, 4000, 0));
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

fn many_rayon_tasks_read_one_pending_tensor(device: &AnyDevice) -> Outcome {
    const LEN: usize = 1 << 22;
    let base = Tensor::arange(0, LEN as i64, 1)?.to(device)?.eval()?;
    for threads in [2, 16] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let pending = &base * 3 + 1;
        let (_, cost) = measure(device, || {
            pool.install(|| (0..64).into_par_iter().try_for_each(|_| pending.eval().map(drop)))
        })?;
        assert_eq!((cost.launches, cost.allocations), (1, 1));

        let pending = &base * 3 + 1;
        let read = |task: i64| match task % 3 {
            0 => assert_eq!(
                pending.sum(..).unwrap().item().unwrap(),
                3 * (LEN * (LEN - 1) / 2) as i64 + LEN as i64
            ),
            1 => assert_eq!((&pending - task).eval().unwrap().get(task).unwrap(), 2 * task + 1),
            _ => assert_eq!(pending.get(task).unwrap(), 3 * task + 1),
        };
        pool.install(|| (0..64).into_par_iter().for_each(read));
    }
    Ok(())
}

fn reductions_inline_their_input(device: &AnyDevice) -> Outcome {
    let [a, b] = [1, 2].map(|seed| noisy::<f32>(device, &[N / 100, 100], seed));
    let (_, cost) = measure(device, || (&a - &b).square().sum(..))?;
    assert!(cost.launches <= 2 && cost.peak < F32_BYTES / 100, "{cost:?}");
    let (_, cost) = measure(device, || (&a * 2.0).softmax(1))?;
    assert_eq!((cost.launches, cost.allocations), (1, 1));
    // The passes of one call count as one use, so the input is still not stored.
    let (_, cost) = measure(device, || (&a * 2.0).softmax(0))?;
    assert!(cost.peak < F32_BYTES * 11 / 10, "{cost:?}");

    let centres = noisy::<f32>(device, &[64, 100], 3);
    let (_, cost) = measure(device, || (a.unsqueeze(1)? - &centres).square().sum(2)?.argmin(1))?;
    assert!(cost.peak < F32_BYTES, "{cost:?}");
    Ok(())
}

fn reused_work_is_stored_but_large_expansions_are_not(device: &AnyDevice) -> Outcome {
    let is_stored =
        |x: &Tensor<f32, AnyDevice>| measure(device, || x.eval()).unwrap().1.launches == 0;
    let use_often = |x: &Tensor<f32, AnyDevice>| (0..5).try_for_each(|_| x.sum(..).map(drop));
    let x = noisy::<f32>(device, &[N], 1);
    let reused = x.exp();
    use_often(&reused)?;
    assert!(is_stored(&reused));

    let repeated = x.slice(s![..1000])?.exp();
    (x.reshape([100, 1000])? * &repeated).eval()?;
    assert!(is_stored(&repeated));

    let bytes = vector(device, &vec![1_u8; 10 * N]);
    for expanded in [
        bytes.cast::<f32>(),
        x.unsqueeze(1)? + x.slice(s![..10])?,
        Tensor::ones([10 * N])?.to(device)?,
    ] {
        use_often(&expanded)?;
        assert!(!is_stored(&expanded));
    }

    // What lies below an expansion is stored all the same, and then lets go of its operands.
    let widened = (&bytes.copy()? * bytes.copy()?).cast::<f32>();
    let in_use = device.metrics().memory_in_use;
    use_often(&widened)?;
    assert_eq!(in_use - device.metrics().memory_in_use, 10 * N as u64);
    Ok(())
}

fn a_running_sum_does_not_hoard_its_terms(device: &AnyDevice) -> Outcome {
    let (sum, cost) = measure(device, || {
        let mut sum = Tensor::zeros([N])?.to(device)?;
        for _ in 0..50 {
            let term = vector(device, &[1.0_f32; N]);
            sum = &sum + &term;
        }
        Ok(sum)
    })?;
    assert!(cost.peak <= 5 * F32_BYTES, "{cost:?}");
    assert_eq!(sum.get(0)?, 50.0);

    let before = device.metrics().memory_in_use;
    let sliver = noisy::<f32>(device, &[N], 1).slice(s![..1000])?;
    let sliver = sliver * 2.0;
    assert_eq!(device.metrics().memory_in_use - before, 4 * sliver.numel() as u64);
    Ok(())
}

fn products_of_transposed_views_copy_nothing(device: &AnyDevice) -> Outcome {
    let (a, b) = (noisy::<f32>(device, &[200, 300], 1), noisy::<f32>(device, &[100, 250], 2));
    let (mut c, cost) = measure(device, || a.t().matmul(&b.slice(s![.., 7..207])?.t()))?;
    assert_eq!((cost.launches, cost.allocations), (1, 1));
    let (_, cost) = measure(device, || gemm(1.0, &a.t(), &a.slice(s![.., ..100])?, 0.5, &mut c))?;
    assert_eq!((cost.launches, cost.allocations), (1, 0));
    Ok(())
}

fn new_scalars_and_batch_sizes_compile_nothing(device: &AnyDevice) -> Outcome {
    let (w, bias) = (noisy::<f32>(device, &[48, 130], 1), noisy::<f32>(device, &[130], 2));
    let step = |batch: usize| {
        let x = Rng::new(batch as u64).normal::<f32>([batch, 48], 0.0, 1.0)?.to(device)?;
        let y = ((x.matmul(&w)? + &bias).relu() * batch as f32).softmax(1)?;
        (y.sum(..)? + y.mean(0)? + y.std(0, 0)?).eval()?;
        y.argmax(1)
    };
    step(100)?;
    let (_, cost) = measure(device, || {
        [33, 101, 257, 4096, 30_001].into_iter().try_for_each(|batch| step(batch).map(drop))
    })?;
    assert_eq!(cost.new_kernels, 0);
    Ok(())
}

fn recipes_and_products_never_cross_the_bus(device: &AnyDevice) -> Outcome {
    let host_before = Cpu.metrics();
    let (_, cost) = measure(device, || {
        let x = Rng::new(1).normal::<f32>([300, 300], 0.0, 1.0)?.to(device)?;
        let y = Tensor::eye(300)?.to(device)?
            + Tensor::linspace(0.0, 1.0, 300)?.to(device)? * Tensor::scalar(2.0).to(device)?;
        x.flip(..)?.matmul(&y)?.cast::<i32>().matmul(&Tensor::arange(0, 300, 1)?.to(device)?)
    })?;
    assert_eq!(cost.transferred, 0);
    assert_eq!(Cpu.metrics().allocations, host_before.allocations);
    let (x, cost) = measure(device, || Tensor::from_vec(vec![0.0_f32; N], [N])?.to(device))?;
    assert_eq!((cost.transferred, measure(device, || x.to(device))?.1.allocations), (F32_BYTES, 0));
    Ok(())
}

fn printing_downloads_only_what_it_shows(device: &AnyDevice) -> Outcome {
    let x = noisy::<f32>(device, &[1000, 1000], 1);
    let (text, cost) = measure(device, || Ok(x.exp().to_string()))?;
    assert_eq!((cost.transferred, cost.peak), (4 * 36, 4 * 36));
    assert_eq!(text.lines().count(), 7);
    Ok(())
}

fn dropped_memory_is_pooled_until_trimmed(device: &AnyDevice) -> Outcome {
    device.trim()?;
    let before = device.metrics();
    for mebibytes in [64, 128, 192] {
        let ones = Tensor::<u8>::ones([mebibytes << 20])?.to(device)?.eval()?;
        assert_eq!(ones.sum(..)?.item()? >> 20, mebibytes as u64);
    }
    device.synchronize()?;
    assert_eq!(device.metrics().memory_in_use, before.memory_in_use);
    assert!(device.metrics().memory_reserved >= 192 << 20);
    device.trim()?;
    assert_eq!(device.metrics().memory_reserved, before.memory_reserved);
    Ok(())
}

fn a_gather_computes_only_what_it_takes(device: &AnyDevice) -> Outcome {
    let scaled = noisy::<f32>(device, &[N / 10, 10], 1) * 2.0 + 1.0;
    let order = Rng::new(1).permutation(N / 10)?.to(device)?.eval()?;
    for batch in order.chunk(20, 0)? {
        let (_, cost) = measure(device, || scaled.take(&batch, 0))?;
        assert_eq!(
            (cost.launches, cost.allocations, cost.peak),
            (1, 1, F32_BYTES / 20),
            "{cost:?}"
        );
    }
    Ok(())
}

fn distances_and_einsum_store_nothing_large(device: &AnyDevice) -> Outcome {
    let (x, v) = (noisy::<f32>(device, &[1000, 100], 1), noisy::<f32>(device, &[1000], 2));
    let (_, cost) = measure(device, || x.cdist(&x.slice(s![..100])?)?.eval())?;
    assert!(cost.peak <= 3 * F32_BYTES, "{cost:?}");
    // From the left, this would make a matrix of 1000 by 1000.
    let (_, cost) = measure(device, || einsum("ij,kj,k->i", [&x, &x, &v]))?;
    assert!(cost.peak < F32_BYTES / 10, "{cost:?}");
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

fn our_own_indices_and_sorts_never_cross_the_bus(device: &AnyDevice) -> Outcome {
    let mut x = noisy::<f32>(device, &[N], 1);
    let (_, cost) = measure(device, || {
        let order = x.argsort(0)?;
        x.put(&order, x.take(&Rng::new(1).permutation(N)?.to(device)?, 0)?, 0)?;
        (x.take(&x.argmax(0)?, 0)? + x.cumsum(0)?.median(0)?).eval()
    })?;
    assert_eq!(cost.transferred, 0);
    let theirs = vector(device, &[1, 2]);
    assert_eq!(measure(device, || x.take(&theirs, 0))?.1.transferred, 1);
    Ok(())
}

#[cfg(feature = "linalg")]
fn only_opencl_factorises_through_the_host(device: &AnyDevice) -> Outcome {
    let a = noisy::<f64>(device, &[100, 100], 1);
    let (_, cost) = measure(device, || strida::linalg::solve(&a, &a))?;
    assert_eq!(cost.transferred > 1, matches!(device, AnyDevice::OpenCl(_)), "{cost:?}");
    Ok(())
}

fn scalers(x: &Tensor<f32, AnyDevice>) -> strida::Result<FittedPipeline<f32, AnyDevice>> {
    let pipeline = Pipeline::new().step(SimpleImputer::new()).step(StandardScaler::new());
    pipeline.step(MinMaxScaler::new()).step(MaxAbsScaler::new()).fit(x)
}

fn a_pipeline_of_scalers_is_one_launch(device: &AnyDevice) -> Outcome {
    let x = noisy::<f32>(device, &[N / 10, 10], 1);
    let fitted = scalers(&x)?;
    let (_, cost) = measure(device, || fitted.transform(&x)?.eval())?;
    assert_eq!((cost.launches, cost.allocations, cost.transferred), (1, 1, 0), "{cost:?}");
    Ok(())
}

fn batches_never_store_a_pipelines_whole_result(device: &AnyDevice) -> Outcome {
    let x = noisy::<f32>(device, &[N / 100, 100], 1);
    let data = Dataset::new(&scalers(&x)?.transform(&x)?, &x.slice(s![.., 0])?)?;
    let loader = Loader::new(&data, 20, device)?.shuffle(1);
    let (_, cost) = measure(device, || {
        (0..5).flat_map(|epoch| loader.epoch(epoch)).try_for_each(|batch| batch.map(drop))
    })?;
    assert!(cost.peak < F32_BYTES / 8, "{cost:?}");
    Ok(())
}

fn images_are_flipped_and_normalised_in_one_pass(device: &AnyDevice) -> Outcome {
    let photos = Rng::new(1).integers::<u8>([10, 50, 50, 4], 0, 256)?.to(device)?.eval()?;
    let flipped = image::random_flip(&photos, 0.5, &mut Rng::new(2))?;
    let (_, cost) =
        measure(device, || image::normalize::<f64, _>(&flipped, &[0.5; 4], &[0.2; 4])?.eval())?;
    assert!(cost.launches == 1 && cost.peak < 2 * F32_BYTES + 100, "{cost:?}");
    Ok(())
}

fn data_sets_are_made_on_the_device(device: &AnyDevice) -> Outcome {
    let (_, cost) = measure(device, || {
        datasets::make_classification::<f32, _>(500, 6, 3, 2, 4, 1, device)?;
        datasets::make_regression::<f32, _>(500, 6, 3, 0.1, 1, device)
    })?;
    assert_eq!(cost.transferred, 0);
    Ok(())
}

fn the_loader_uploads_one_batch_ahead(device: &AnyDevice) -> Outcome {
    let x = noisy::<f32>(&AnyDevice::Cpu, &[1000], 1);
    let before = device.metrics().bytes_uploaded;
    let mut batches = Loader::new(&Dataset::new(&x, &x)?, 100, device)?.epoch(0);
    batches.next().ok_or("there are ten")??;
    // Dropping them waits for the thread, which has gone on to the second batch unasked, and no further.
    drop(batches);
    assert_eq!(device.metrics().bytes_uploaded - before, 2 * 800);
    Ok(())
}
