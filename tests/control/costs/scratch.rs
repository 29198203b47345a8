//! The room that the vendor's routines work in.

use super::*;

on_every_device!(@device cuda, "cuda", [ignore = "needs an NVIDIA GPU"], a_batch_needs_a_small_multiple_of_its_size);

fn a_batch_needs_a_small_multiple_of_its_size(device: &AnyDevice) -> Outcome {
    let (a, bytes) = (noisy::<f32>(device, &[1_000_000, 3, 3], 1), 36_000_000);
    let eigh = measure(device, || strida::linalg::eigh(&a))?.1;
    // This one works in `f64`, and has two sets of vectors.
    let svd = measure(device, || strida::linalg::svd(&a))?.1;
    assert!(eigh.peak <= 5 * bytes && svd.peak <= 12 * bytes, "{eigh:?} and {svd:?}");
    Ok(())
}
