//! What expressions launch and store.

use rayon::prelude::*;

use super::*;

on_every_device!(
    a_chain_is_one_launch_and_one_allocation,
    a_27_point_stencil_is_one_launch_and_one_allocation,
    cast_scale_permute_and_pack_are_one_pass,
    many_rayon_tasks_read_one_pending_tensor,
    reductions_inline_their_input,
    reused_work_is_stored_but_large_expansions_are_not,
    a_running_sum_does_not_hoard_its_terms,
    products_of_transposed_views_copy_nothing,
    a_gather_computes_only_what_it_takes,
    distances_and_einsum_store_nothing_large,
);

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
    let (_, cost) = measure(device, || (&a - &b).square().sum(..)?.eval())?;
    assert!(cost.launches <= 2 && cost.peak < F32_BYTES / 100, "{cost:?}");
    let (_, cost) = measure(device, || (&a * 2.0).softmax(1)?.eval())?;
    assert_eq!((cost.launches, cost.allocations), (1, 1));
    // The passes of one call count as one use, so the input is still not stored.
    let (_, cost) = measure(device, || (&a * 2.0).softmax(0)?.eval())?;
    assert!(cost.peak < F32_BYTES * 11 / 10, "{cost:?}");

    let centres = noisy::<f32>(device, &[64, 100], 3);
    let (_, cost) =
        measure(device, || (a.unsqueeze(1)? - &centres).square().sum(2)?.argmin(1)?.eval())?;
    assert!(cost.peak < F32_BYTES, "{cost:?}");
    Ok(())
}

fn reused_work_is_stored_but_large_expansions_are_not(device: &AnyDevice) -> Outcome {
    let is_stored =
        |x: &Tensor<f32, AnyDevice>| measure(device, || x.eval()).unwrap().1.launches == 0;
    let use_often =
        |x: &Tensor<f32, AnyDevice>| (0..5).try_for_each(|_| x.sum(..)?.eval().map(drop));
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
