//! Limits, pools, and the kinds of memory.

use strida::OperationKind;
use strida::prelude::*;

use crate::common::*;
use crate::on;

on_every_device!(
    past_the_limit_is_an_error_and_all_stays_usable,
    dropped_memory_is_pooled_until_trimmed,
    the_pool_keeps_what_it_is_told_to,
    the_pool_stays_within_the_limit,
    warm_copies_allocate_nothing,
    tensors_are_overwritten_from_any_device
);

#[cfg(feature = "cuda")]
mod nvidia {
    use super::*;
    use crate::gate::Gate;

    on_cuda!(
        a_full_card_is_trimmed_and_stays_usable,
        pinned_copies_only_start,
        pinned_tensors_are_host_tensors,
        pinned_memory_is_reused_after_its_copies,
        unified_memory_is_the_hosts_too
    );

    fn a_full_card_is_trimmed_and_stays_usable(gpu: &Cuda) -> Outcome {
        on(gpu).pool_size(u64::MAX).open()?;
        gpu.trim()?;
        let share =
            |tenths: u64| (gpu.info().unwrap().total_memory.unwrap() / 10 * tenths) as usize;
        let ones = |len: usize| Tensor::<u8>::ones([len])?.to(gpu)?.eval();
        let held = ones(share(6))?;
        let Err(Error::OutOfMemory { bytes, free: Some(free), .. }) = ones(share(7)) else {
            panic!("two do not fit");
        };
        assert!(bytes == share(7) as u128 && free > 0 && free <= share(4) as u64);
        assert_eq!(held.get(-1)?, 1);
        drop(held);
        assert_eq!(ones(share(7))?.get(-1)?, 1);
        Ok(gpu.trim()?)
    }

    fn pinned_copies_only_start(gpu: &Cuda) -> Outcome {
        let numbers: Vec<i32> = (0..1 << 20).collect();
        let doubled: Vec<i32> = numbers.iter().map(|x| 2 * x).collect();
        let source = Tensor::from_slice(&numbers, [1 << 20])?;
        type Use = fn(&mut Tensor<i32>) -> strida::Result<Vec<i32>>;
        let uses: [Use; 4] = [
            |x| Ok(x.as_slice()?.to_vec()),
            |x| (&*x + 0).to_vec(),
            |x| (0..1 << 20).map(|at| x.get(at)).collect(),
            |x| x.cuda()?.to_vec(),
        ];
        for read in uses {
            let (mut input, mut output) = (source.pinned(gpu)?, source.pinned(gpu)?);
            Gate::rehearse(gpu, |gate| {
                input.copy_from_tensor(&source)?;
                output.assign(.., 0)?;
                gate.close()?;
                output.copy_from_tensor(&(input.to(gpu)? * 2))?;
                gate.assert_closed();
                gate.open_soon();
                assert_eq!(read(&mut output)?, doubled, "a read waits for the download");

                gate.close()?;
                let uploaded = input.to(gpu)?;
                assert_eq!(input[5], 5);
                gate.assert_closed();
                gate.open_soon();
                input.assign(.., -1)?;
                assert_eq!(uploaded.to_vec()?, numbers, "a write waits for the upload");
                assert!(input.is_pinned() && output.is_pinned());
                Ok(())
            })?;
        }
        Ok(())
    }

    fn pinned_tensors_are_host_tensors(gpu: &Cuda) -> Outcome {
        let before = Cpu.metrics().memory_in_use;
        {
            let x = Tensor::from_vec((0..600).collect(), [20, 30])?;
            for view in
                [x.clone(), x.t(), x.slice(s![3..9])?, x.slice(s![..;-2, 1..])?, x.slice(s![..0])?]
            {
                let pinned = view.to(gpu)?.pinned(gpu)?;
                assert_eq!(
                    (pinned.is_pinned(), pinned.to(gpu)?.cpu()?),
                    (!view.is_empty(), view.clone())
                );
                assert_eq!(pinned.slice(s![1..])?.to(gpu)?.cpu()?, view.slice(s![1..])?);
                let mut there = view.zeros_like().to(gpu)?.contiguous()?.eval()?;
                there.copy_from_tensor(&pinned)?;
                assert_eq!(there.cpu()?, view);
                assert_eq!(pinned.into_array()?, view.as_array()?);
            }
            assert!(!x.is_pinned());
        }
        assert_eq!(Cpu.metrics().memory_in_use, before);
        Ok(())
    }

    fn pinned_memory_is_reused_after_its_copies(gpu: &Cuda) -> Outcome {
        let pinned = |value: i32| Tensor::full([3_000_017], value)?.pinned(gpu);
        let first = pinned(1)?;
        let (address, uploaded) = (first.as_slice()?.as_ptr(), first.to(gpu)?);
        drop(first);
        let (second, third) = (pinned(2)?, pinned(3)?);
        assert_eq!(second.as_slice()?.as_ptr(), address);
        assert_eq!([uploaded.max(..)?.item()?, second.max(..)?.item()?, third[0]], [1, 2, 3]);
        Ok(())
    }

    fn unified_memory_is_the_hosts_too(gpu: &Cuda) -> Outcome {
        let ordinary = Tensor::arange(0_i32, 1 << 18, 1)?.to(gpu)?.eval()?;
        on(gpu).unified_memory(true).open()?;
        let mut x = (&ordinary * 2).eval()?;
        gpu.synchronize()?;
        // SAFETY: the device is idle, and the tensor has that element.
        let seen = x.with_device_ptr_mut(|pointer| unsafe {
            (pointer as *mut i32).add(1000).replace(-5)
        })?;
        assert_eq!((seen, (&x + &ordinary).get(1000)?), (2000, 995));
        Ok(())
    }
}

const MIB: u64 = 1 << 20;

fn ones(device: &AnyDevice, mebibytes: u64) -> strida::Result<Tensor<u8, AnyDevice>> {
    Tensor::ones([(mebibytes * MIB) as usize])?.to(device)?.eval()
}

fn past_the_limit_is_an_error_and_all_stays_usable(device: &AnyDevice) -> Outcome {
    let before = device.metrics();
    on(device).memory_limit(before.memory_in_use + 8 * MIB).open()?;
    let held = ones(device, 5)?;
    let pending = Tensor::<u8>::ones([4 << 20])?.to(device)?;
    assert_eq!(
        message(pending.eval()),
        format!(
            "eval: {device} is out of memory: cannot allocate 4194304 bytes, with 3145728 free"
        )
    );
    let after = device.metrics();
    assert_eq!(after.memory_in_use - before.memory_in_use, 5 * MIB);
    assert_eq!(
        after.of(OperationKind::Allocation).failed - before.of(OperationKind::Allocation).failed,
        1
    );
    assert_eq!((held.get(-1)?, ones(device, 3)?.get(-1)?), (1, 1));
    drop(held);
    assert_eq!(pending.eval()?.get(-1)?, 1);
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

fn the_pool_keeps_what_it_is_told_to(device: &AnyDevice) -> Outcome {
    // Neither live tensors nor a time limit change what is kept.
    if *device != AnyDevice::Cpu {
        on(device).wait_timeout(std::time::Duration::from_secs(600)).open()?;
    }
    let _live = ones(device, 256)?;
    device.trim()?;
    let before = device.metrics().memory_reserved;
    for (size, kept) in [(192 * MIB, 128 * MIB..u64::MAX), (0, 0..1)] {
        on(device).pool_size(size).open()?;
        drop(ones(device, 128)?);
        device.synchronize()?;
        assert!(kept.contains(&(device.metrics().memory_reserved - before)), "{size}");
    }
    Ok(())
}

#[test]
fn a_stream_of_vectors_does_not_fill_the_hosts_pool() -> Outcome {
    let test = |host: &AnyDevice| {
        const LEN: usize = 3 << 18;
        host.trim()?;
        let before = host.metrics().memory_reserved;
        for round in 0..40 {
            let chunk = Tensor::from_vec(vec![round; LEN], [LEN])?;
            assert_eq!((&chunk + 1).eval()?[0], round + 1);
        }
        assert_eq!(host.metrics().memory_reserved - before, 4 * LEN as u64);
        Ok(())
    };
    crate::run(test, "cpu")
}

fn the_pool_stays_within_the_limit(device: &AnyDevice) -> Outcome {
    device.trim()?;
    let limit = device.metrics().memory_reserved + 256 * MIB;
    on(device).memory_limit(limit).open()?;
    for mebibytes in [64, 96, 160, 224] {
        let _held = ones(device, mebibytes)?;
        assert!(device.metrics().memory_reserved <= limit, "{mebibytes}");
    }
    Ok(())
}

fn warm_copies_allocate_nothing(device: &AnyDevice) -> Outcome {
    let (source, mut target) = (noise::<f32>(3 << 20, 1), vec![0.0; 3 << 20]);
    let mut x = noisy::<f32>(device, &[3 << 10, 1 << 10], 2);
    let allocations = || (device.metrics().allocations, Cpu.metrics().allocations);
    let before = allocations();
    for _ in 0..3 {
        x.copy_from(&source[..])?;
        x.copy_to(&mut target[..])?;
    }
    assert_eq!(allocations(), before);
    assert_same(&target, &source, "a round trip");
    Ok(())
}

fn tensors_are_overwritten_from_any_device(device: &AnyDevice) -> Outcome {
    let source = Tensor::from_vec((0..600).collect(), [30, 20])?.t();
    let mut there = Tensor::from_vec(vec![-1; 600], [20, 30])?.to(device)?;
    let shared = there.clone();
    for _ in 0..2 {
        there.copy_from_tensor(&source)?;
        let mut here = Tensor::from_vec(vec![-1; 600], [20, 30])?;
        here.copy_from_tensor(&there)?;
        assert_eq!(here, source);
    }
    assert_eq!(shared.to_vec()?, [-1; 600]);
    assert!(message(there.copy_from_tensor(&source.t())).contains("[20, 30] and [30, 20]"));
    Ok(())
}
