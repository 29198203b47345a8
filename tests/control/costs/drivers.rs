//! What a GPU compiles, and what crosses the bus.

use std::time::{Duration, Instant};

use strida::datasets::{self, Dataset, Loader};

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
    // The thread goes on to the second batch unasked, unless it sees the drop first. The limit only prevents a hang.
    let (uploaded, start) = (|| device.metrics().bytes_uploaded - before, Instant::now());
    while uploaded() < 2 * 800 && start.elapsed() < Duration::from_secs(60) {
        std::thread::yield_now();
    }
    // Dropping waits for the thread, so a third upload would show.
    drop(batches);
    assert_eq!(uploaded(), 2 * 800);
    Ok(())
}
