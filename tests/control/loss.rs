//! A fault in a kernel loses the device for good, so each of these has a process to itself.

use strida::cuda::{Event, Graph, Stream};
use strida::prelude::*;
use strida::{Elementwise, VectorOp};

use crate::common::*;

mod cuda {
    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn a_fault_loses_the_device_and_nothing_else() -> super::Outcome {
        super::in_a_child(super::through_cuda)
    }

    /// On a processor the same fault would end the process.
    #[cfg(feature = "opencl")]
    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn so_does_one_through_opencl() -> super::Outcome {
        super::in_a_child(|| super::lose(&"opencl".parse()?))
    }
}

fn lose(device: &AnyDevice) -> Outcome {
    assert_eq!(device.info()?.kind, strida::DeviceKind::Gpu);
    let (x, host) = (vector(device, &[1.0_f32, 2.0]), tensor![1.0_f32, 2.0]);
    let (engine, pending) = (Engine::on(device).threshold(0), &x * 2.0);
    // SAFETY: it is not safe. The test is of what happens then.
    let wild =
        unsafe { Elementwise::new("*(GLOBAL volatile f32 *)(u64)(8 * x)", |[x]: [f32; 1]| x)? };
    let (_, profile) = device.profile(|| wild.apply([&x])?.eval());
    let outcomes = [
        device.synchronize(),
        device.trim(),
        device.info().map(drop),
        x.to_vec().map(drop),
        x.dot(&x).map(drop),
        pending.eval().map(drop),
        host.to(device).map(drop),
        device.to_string().parse::<AnyDevice>().map(drop),
    ];
    let causes = outcomes.map(|outcome| match outcome {
        Err(Error::DeviceLost { message, .. }) => message,
        other => panic!("{other:?}"),
    });
    assert!(causes.iter().all(|cause| *cause == causes[0]));
    assert!(
        profile.operations[0].outcome.as_ref().is_err_and(|text| text.contains("is lost")),
        "{profile}"
    );
    assert!(x.to_string().contains("is lost") && device.metrics().failed_operations > 0);
    std::thread::spawn(move || drop((x, pending))).join().unwrap();

    assert_eq!(engine.run("double", &host, |x| Ok(x * 2.0))?, tensor![2.0, 4.0]);
    assert_eq!(engine.batch(&[VectorOp::Sum(&[1.0, 2.0])])?.remove(0)?.item()?, 3.0);
    Ok(())
}

fn through_cuda() -> Outcome {
    let gpu = Cuda::new(0)?;
    let pinned = tensor![1.0_f32, 2.0].pinned(&gpu)?;
    let (stream, event) = (Stream::new(&gpu)?, Event::record(&gpu)?);
    let x = stream.run(|| pinned.to(&gpu))?;
    let mut graph = Graph::capture(&gpu, &x, |x| x.dot(&x))?;
    let checkpoint = x.pinned(&gpu)?;
    gpu.synchronize()?;
    lose(&gpu.clone().into())?;
    let outcomes = [
        graph.replay(&x).map(drop),
        stream.synchronize(),
        event.synchronize(),
        Stream::new(&gpu).map(drop),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::DeviceLost { .. }))));
    assert_eq!((&pinned + 1.0).to_vec()?, [2.0, 3.0]);
    assert_eq!([pinned.as_slice()?, checkpoint.as_slice()?], [[1.0, 2.0]; 2]);
    assert!(!matches!(AnyDevice::best()?, AnyDevice::Cuda(_)));
    Ok(())
}
