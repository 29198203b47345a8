//! Each setting has its effect, or is refused.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::Duration;

use strida::Elementwise;
use strida::prelude::*;

use crate::common::*;
use crate::on;

on_every_device!(what_cannot_be_honoured_is_refused_and_changes_nothing);

mod drivers {
    use super::*;

    on_gpus!(
        the_block_size_changes_the_launch_and_no_result,
        fast_math_is_recorded_by_the_call,
        f64_can_be_forbidden,
        kernels_go_to_the_cache_folder,
        opening_times_out_and_can_be_tried_again,
        a_wait_times_out_and_loses_nothing,
    );
}

mod nvidia {
    use super::*;

    on_cuda!(tf32_rounds_the_factors_of_one_handle, the_recommendation_fits_the_card);
}

fn what_cannot_be_honoured_is_refused_and_changes_nothing(device: &AnyDevice) -> Outcome {
    let base = || on(device).memory_limit(0);
    let mut refused = vec![
        ("host_threads", base().host_threads(0)),
        ("host_threads", base().host_threads(100_000)),
        ("threads_per_block", base().threads_per_block(100)),
        ("threads_per_block", base().threads_per_block(16)),
        ("threads_per_block", base().threads_per_block(1 << 20)),
    ];
    if !matches!(device, AnyDevice::Cuda(_)) {
        refused
            .extend([("tf32", base().tf32(true)), ("unified_memory", base().unified_memory(true))]);
    }
    if *device == AnyDevice::Cpu {
        refused.extend([
            ("fast_math", base().fast_math(true)),
            ("allow_f64", base().allow_f64(false)),
            ("wait_timeout", base().wait_timeout(Duration::ZERO)),
        ]);
    }
    for (name, config) in refused {
        assert!(message(config.open()).contains(&format!("cannot honour `{name}`: ")), "{name}");
    }
    assert_eq!(vector(device, &[1.0, 2.0]).to_vec()?, [1.0, 2.0]);
    assert!(
        message(Config::new().device("tpu").open()).starts_with("open: \"tpu\" is not a device")
    );
    Ok(())
}

#[test]
fn the_host_uses_as_many_threads_as_it_is_given() -> Outcome {
    static SEEN: Mutex<Option<HashSet<ThreadId>>> = Mutex::new(None);
    fn threads_used(limit: usize) -> strida::Result<usize> {
        let note = |[x]: [u32; 1]| {
            if x.is_multiple_of(1 << 14) {
                SEEN.lock().unwrap().get_or_insert_default().insert(thread::current().id());
                // Gives the other threads time to wake.
                thread::sleep(Duration::from_millis(2));
            }
            x
        };
        on(&Cpu).host_threads(limit).open()?;
        // SAFETY: the expression is a variable.
        unsafe { Elementwise::new("x", note)? }.apply([&Tensor::arange(0, 1 << 22, 1)?])?.eval()?;
        Ok(SEEN.lock().unwrap().take().unwrap().len())
    }
    let test = |_: &AnyDevice| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build()?;
        assert_eq!(pool.install(|| [1, 3].map(|limit| threads_used(limit).unwrap())), [1, 3]);
        Ok(())
    };
    crate::run(test, "cpu")
}

#[test]
fn the_recommended_configuration_opens_the_best_device() -> Outcome {
    in_a_child(|| {
        assert_eq!(Config::recommended()?.open()?, AnyDevice::best()?);
        Ok(())
    })
}

fn the_recommendation_fits_the_card(gpu: &Cuda) -> Outcome {
    let (device, total) = (Config::recommended()?.open()?, gpu.info()?.total_memory.unwrap());
    let Err(Error::OutOfMemory { free: Some(free), .. }) =
        Tensor::<u8>::ones([1 << 50])?.to(&device)?.eval()
    else {
        panic!("no card is that large");
    };
    assert!(total / 4 < free && free <= total / 10 * 9, "{free} of {total}");
    Ok(())
}

fn the_block_size_changes_the_launch_and_no_result(device: &AnyDevice) -> Outcome {
    let x = vector(device, &(0..100_003).collect::<Vec<i32>>());
    for threads in [32, 256, 1024] {
        on(device).threads_per_block(threads).open()?;
        let (tripled, profile) = device.profile(|| (&x * 3).eval());
        assert_eq!(profile.operations[0].threads_per_block, Some(threads));
        assert!(tripled?.to_vec()?.into_iter().eq((0..100_003).map(|x| 3 * x)));
    }
    Ok(())
}

fn fast_math_is_recorded_by_the_call(device: &AnyDevice) -> Outcome {
    type Row = (fn(&Tensor<f32, AnyDevice>) -> Tensor<f32, AnyDevice>, fn(f64) -> f64);
    let rows: [Row; 8] = [
        (Tensor::exp, f64::exp),
        (Tensor::log, f64::ln),
        (Tensor::log2, f64::log2),
        (Tensor::sin, f64::sin),
        (Tensor::cos, f64::cos),
        (Tensor::tanh, f64::tanh),
        (Tensor::sigmoid, |x| 1.0 / (1.0 + (-x).exp())),
        (Tensor::rsqrt, |x| x.sqrt().recip()),
    ];
    let fast = on(device).fast_math(true).open()?;
    let elements: Vec<f32> = (1..=3000).map(|at| at as f32 / 1000.0).collect();
    let exact_x = vector(device, &elements);
    let uploaded = device.metrics().bytes_uploaded;
    let fast_x = exact_x.to(&fast)?;
    assert!(
        fast != *device && fast_x.device() == &fast && device.metrics().bytes_uploaded == uploaded
    );

    let all = |x: &Tensor<f32, AnyDevice>| {
        rows.iter().map(|row| row.0(x)).reduce(|sum, term| sum + term).unwrap()
    };
    let expected: Vec<f64> =
        elements.iter().map(|&x| rows.iter().map(|row| row.1(x.into())).sum()).collect();
    // Each is computed under the other handle.
    let (quick, exact) = (all(&fast_x).to(device)?, all(&exact_x).to(&fast)?);
    assert_close(&doubles(&quick), &expected, 0.0, 2e-5, "fast math");
    assert_same(&exact.to_vec()?, &all(&exact_x).to_vec()?, "exact math");
    assert_ne!(quick.to_vec()?, exact.to_vec()?);
    let ends = vector(&fast, &[f32::NEG_INFINITY, -200.0, 200.0, f32::INFINITY]);
    assert_eq!((ends.tanh() + ends.sigmoid()).to_vec()?, [-1.0, -1.0, 2.0, 2.0]);
    Ok(())
}

fn tf32_rounds_the_factors_of_one_handle(gpu: &Cuda) -> Outcome {
    let rough: Cuda = on(gpu).tf32(true).open()?.try_into()?;
    // The last bit is lost in TF32, and every partial sum is exact in f32.
    let a = Tensor::full([512, 512], 1.0 + 2.0_f32.powi(-13))?.to(gpu)?.eval()?;
    let (ones, mut c) = (a.ones_like(), a.zeros_like());
    assert_eq!(a.to(&rough)?.matmul(&ones)?.get([7, 9])?, 512.0);
    assert_eq!(a.matmul(&ones.to(&rough)?)?.get([7, 9])?, 512.0625);
    gemm(1.0, &a.to(&rough)?, &ones, 0.0, &mut c)?;
    assert_eq!(c.get([7, 9])?, 512.0);
    assert_eq!(a.cast::<f64>().to(&rough)?.matmul(&ones.cast())?.get([7, 9])?, 512.0625);
    Ok(())
}

fn f64_can_be_forbidden(device: &AnyDevice) -> Outcome {
    let (earlier, x) = (vector(device, &[0.1_f64]), vector(device, &[1.0_f32]));
    on(device).allow_f64(false).open()?;
    for message in
        [message(tensor![1.0_f64].to(device)), message(x.cast::<f64>().cast::<f32>().eval())]
    {
        assert!(message.contains("does not allow f64"), "{message}");
    }
    assert_eq!(earlier.to_vec()?, [0.1]);
    on(device).allow_f64(true).open()?;
    assert_eq!(vector(device, &[0.2_f64]).to_vec()?, [0.2]);
    Ok(())
}

fn kernels_go_to_the_cache_folder(device: &AnyDevice) -> Outcome {
    in_a_child(|| {
        let folder = private_folder()?;
        on(device).cache_folder(folder.path()).open()?;
        assert_eq!((vector(device, &[1, 2]) * 3).to_vec()?, [3, 6]);
        assert_eq!((std::fs::read_dir(&folder)?.count(), device.metrics().compiles), (1, 1));
        Ok(())
    })
}

fn opening_times_out_and_can_be_tried_again(device: &AnyDevice) -> Outcome {
    // A thread that starts and answers within no time at all is rare, but possible.
    let hurried = (0..100).find_map(|_| on(device).init_timeout(Duration::ZERO).open().err());
    assert_eq!(hurried.unwrap().to_string(), format!("open: {device} was not ready within 0ns"));
    assert_eq!(on(device).init_timeout(Duration::from_secs(600)).open()?, *device);
    Ok(())
}

fn a_wait_times_out_and_loses_nothing(device: &AnyDevice) -> Outcome {
    let mut x = vector(device, &vec![1_i32; 1 << 22]);
    on(device).wait_timeout(Duration::ZERO).open()?;
    let (mut rounds, mut target) = (0, vec![7; 1 << 22]);
    // Work piles up until the device is behind.
    let error = loop {
        rounds = 2 * rounds + 2;
        assert!(rounds < 10_000, "the device never fell behind");
        (0..rounds).for_each(|_| x *= -1);
        if let Err(error) = device.synchronize() {
            break error;
        }
    };
    assert!(matches!(error, Error::TimedOut { op: "synchronize", .. }), "{error}");
    on(device).wait_timeout(Duration::from_secs(600)).open()?;
    x.copy_to(&mut target[..])?;
    assert!(target.iter().all(|&element| element == 1));
    Ok(())
}
