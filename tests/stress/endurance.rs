//! A million operations, after which no more memory is held than early on.

use strida::prelude::{AnyDevice, Cpu, Device, Keep, Rng, Tensor, s};

use crate::common::*;
use crate::rounds;

on_every_device!(memory_stays_flat);

/// Each measure, and how far it may wander. The resident size shows what a driver keeps.
fn levels(device: &AnyDevice) -> strida::Result<[(&'static str, u64, u64); 4]> {
    device.synchronize()?;
    let (mut system, us) = (sysinfo::System::new(), sysinfo::get_current_pid().unwrap());
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[us]), true);
    let (resident, metrics) = (system.process(us).unwrap().memory(), device.metrics());
    drop(system);
    Ok([
        ("in use", metrics.memory_in_use, 0),
        ("reserved", metrics.memory_reserved, 0),
        ("heap", crate::heap::in_use(), 16 << 10),
        ("resident", resident, 16 << 20),
    ])
}

/// Steps of several sizes, which carry a pending value from each to the next.
fn cycle(device: &AnyDevice, rng: &mut Rng, carried: &mut Tensor<f32, AnyDevice>) -> Outcome {
    for rows in [3, 17, 65, 129] {
        let mut x = rng.uniform::<f32>([rows, 32], 0.0, 1.0)?.to(device)? + &*carried;
        x.assign(s![1..], x.slice(s![..-1])? * 0.5)?;
        let weights = noisy::<f32>(device, &[32, 32], 1);
        let shares = x.matmul(&weights)?.tanh().softmax(1)?;
        let picked = shares.take_along_axis(&shares.argsort(1)?, 1)?.cumsum(1)?;
        assert!((picked.to(&Cpu)?[[0, -1]] - 1.0).abs() < 1e-5);
        assert!(x.matmul(&x.slice(s![.., ..5])?).is_err());
        *carried = &*carried * 0.5 + shares.mean(Keep(0))?;
    }
    *carried = carried.eval()?;
    Ok(())
}

fn memory_stays_flat(device: &AnyDevice) -> Outcome {
    let (mut rng, mut carried) = (Rng::new(1), Tensor::zeros([1, 32])?.to(device)?);
    let mut levels_after = |operations: usize| {
        let end = device.metrics().operations + operations as u64;
        while device.metrics().operations < end {
            (0..10).try_for_each(|_| cycle(device, &mut rng, &mut carried))?;
        }
        Ok::<_, Box<dyn std::error::Error>>(levels(device)?)
    };
    let count = rounds(20_000, 1_000_000);
    let (early, late) = (levels_after(count / 20)?, levels_after(count)?);
    for ((name, early, slack), (_, late, _)) in early.into_iter().zip(late) {
        println!("{device}: {name} {early} bytes, and {late} after {count} more operations");
        assert!(late <= early + slack, "{name} grew");
    }
    Ok(())
}
