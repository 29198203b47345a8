//! Discovery, and tensors that meet across devices.

use strida::prelude::*;
use strida::{DeviceKind, Error};

use crate::common::*;

on_every_device!(a_device_is_listed_and_describes_itself);

mod drivers {
    use super::*;

    on_gpus!(tensors_move_between_any_two_devices, mixing_devices_is_an_error_that_names_both);
}

fn a_device_is_listed_and_describes_itself(device: &AnyDevice) -> Outcome {
    let info = device.info()?;
    assert_eq!((info.id.clone(), &info.id.parse::<AnyDevice>()?), (device.to_string(), device));
    assert!(
        info.name.is_some() && info.multiprocessors > Some(0) && info.total_memory > Some(1 << 20)
    );
    assert!(info.free_memory <= info.total_memory);
    assert!(
        devices()
            .available
            .iter()
            .any(|listed| (&listed.id, &listed.name) == (&info.id, &info.name))
    );
    assert!(
        info.to_string().starts_with(&format!("{device}: "))
            && info.to_string().contains("total memory")
    );
    match device {
        AnyDevice::Cpu => assert_eq!(
            (info.kind, info.warp_size, info.compute_mode),
            (DeviceKind::Cpu, None, None)
        ),
        AnyDevice::Cuda(_) => {
            assert!(
                Cuda::is_available()
                    && info.compute_capability >= Some((5, 0))
                    && info.free_memory.is_some()
            );
            assert_eq!(
                (info.kind, info.warp_size, info.constant_memory),
                (DeviceKind::Gpu, Some(32), Some(65_536))
            );
        }
        _ => {
            assert!(OpenCl::is_available() && info.max_threads_per_block >= Some(256));
            assert!(info.runtime_version.is_some_and(|version| version.starts_with("OpenCL ")));
            assert_eq!(info.max_grid_shape, None);
        }
    }
    Ok(())
}

fn tensors_move_between_any_two_devices(device: &AnyDevice) -> Outcome {
    let expected = Tensor::from_vec((0..600).collect(), [20, 30])?.t() * 2;
    for other in devices().available {
        let other: AnyDevice = other.id.parse()?;
        let there = expected.to(device)?.to(&other)?;
        assert_eq!((there.device(), there.strides()), (&other, expected.strides()));
        assert_eq!(there.to(device)?.flip(0)?.to(&other)?.cpu()?, expected.flip(0)?);
    }
    match device {
        AnyDevice::Cuda(gpu) => assert_eq!(
            expected.to(device)?.cuda().map(|x: CudaTensor<i32>| x.device().clone())?,
            *gpu
        ),
        AnyDevice::OpenCl(gpu) => {
            assert_eq!(expected.to(gpu).and_then(|x: OpenClTensor<i32>| x.cpu())?, expected)
        }
        _ => unreachable!(),
    }
    Ok(())
}

fn mixing_devices_is_an_error_that_names_both(device: &AnyDevice) -> Outcome {
    let (mut here, there) = (vector(device, &[1, 2]), vector(&AnyDevice::Cpu, &[3, 4]));
    assert_eq!(
        message(here.try_add(&there)),
        format!("add: the operands are on {device} and cpu; move one with `to`")
    );
    let outcomes = [
        here.dot(&there).map(drop),
        here.less(0)?.select(0, &there).map(drop),
        here.assign(.., &there),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::DeviceMismatch { .. }))));
    assert_eq!(here.to_vec()?, [1, 2]);
    Ok(())
}

#[cfg(feature = "serde")]
#[test]
fn what_was_found_serialises() -> Outcome {
    let found = devices();
    let json = serde_json::to_value(&found)?;
    assert!(json["available"][0]["id"] == "cpu" && json["available"][0]["warp_size"].is_null());
    assert_eq!(serde_json::from_value::<strida::Devices>(json)?, found);
    Ok(())
}
