//! Tensors made, read and dropped on any thread.

use rayon::prelude::*;
use strida::prelude::*;

use crate::common::*;

on_every_device!(
    any_thread_may_use_and_drop_a_tensor,
    freed_memory_is_not_reused_too_early,
    threads_that_share_operands_never_see_each_others_writes
);

fn any_thread_may_use_and_drop_a_tensor(device: &AnyDevice) -> Outcome {
    let a = Tensor::arange(0.0_f32, 100.0, 1.0)?.eval()?.to(device)?;
    let spawn = |k: u8| {
        let a = a.clone();
        std::thread::spawn(move || (a * f32::from(k)).sum(..).unwrap())
    };
    let sums: Vec<_> = (0..4)
        .map(spawn)
        .collect::<Vec<_>>()
        .into_iter()
        .map(|thread| thread.join().unwrap())
        .collect();
    let read = std::thread::spawn(move || {
        sums.into_iter().map(|sum| sum.item().unwrap()).collect::<Vec<_>>()
    });
    assert_eq!(read.join().unwrap(), [0.0, 4950.0, 9900.0, 14_850.0]);
    Ok(())
}

fn freed_memory_is_not_reused_too_early(device: &AnyDevice) -> Outcome {
    (0..8).into_par_iter().try_for_each(|_| -> strida::Result<()> {
        let a = Tensor::full([512, 512], 2.0_f32)?.to(device)?.eval()?;
        let c = a.matmul(&a)?;
        drop(a);
        let _junk = Tensor::full([512, 512], f32::NAN)?.to(device)?.eval()?;
        assert_eq!([c.min(..)?.item()?, c.max(..)?.item()?], [2048.0; 2]);
        Ok(())
    })?;
    Ok(())
}

/// Whoever holds the operand last may overwrite it, and must really be last.
fn threads_that_share_operands_never_see_each_others_writes(device: &AnyDevice) -> Outcome {
    for _ in 0..100 {
        let shared = vector(device, &[1_i32; 3000]) + 1;
        let results: Vec<_> = (0..6).map(|k| (k, &shared * k)).collect();
        drop(shared);
        results.into_par_iter().for_each(|(k, mut result)| {
            if k % 2 == 0 {
                result = result.eval().unwrap();
            }
            result += 1;
            assert_eq!(result.to_vec().unwrap(), [2 * k + 1; 3000]);
        });
    }
    Ok(())
}

#[test]
fn tensors_and_devices_are_send_and_sync() {
    fn shares<T: Send + Sync + Clone + std::fmt::Debug + std::fmt::Display>(value: T) -> String {
        std::thread::scope(|scope| scope.spawn(|| value.to_string()).join().unwrap())
    }
    _ = (shares::<CudaTensor<f32>>, shares::<OpenClTensor<bool>>);
    assert_eq!((shares(tensor![1]), shares(AnyDevice::Cpu)), ("[1]".into(), "cpu".into()));
}
