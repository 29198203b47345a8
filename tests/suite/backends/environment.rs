//! What depends on environment variables, or on what an earlier process left. Each test here runs
//! itself again in child processes.

use std::fs;

use strida::prelude::*;

use crate::common::*;

on_gpus!(kernels_are_cached_on_disk, the_variable_picks_this_device);

fn kernels_are_cached_on_disk(device: &AnyDevice) -> Outcome {
    if let Some(role) = role() {
        assert_eq!((vector(device, &[1, 2]) * 3).to_vec()?, [3, 6]);
        let metrics = device.metrics();
        assert_eq!(
            (metrics.compiles, metrics.cache_hits),
            if role == "warm" { (0, 1) } else { (1, 0) }
        );
        return Ok(());
    }
    let folder = private_folder()?;
    let cache = [("STRIDA_CACHE_DIR", folder.path().to_str().unwrap())];
    run_child("cold", &cache);
    run_child("warm", &cache);
    let file = fs::read_dir(&folder)?.next().unwrap()?.path();
    let bytes = fs::read(&file)?;
    fs::write(&file, &bytes[..bytes.len() / 2])?;
    run_child("damaged", &cache);
    run_child("warm", &cache);
    #[cfg(unix)]
    for (mode, role) in [(0o777, "open to all"), (0o770, "open to the group"), (0o755, "warm")] {
        fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        run_child(role, &cache);
    }

    // A kernel that has long gone unused, and is as large as the whole cache, makes way. Other files stay.
    let [stale, foreign] =
        [format!("{:064}.bin", 0), "notes.bin".into()].map(|name| folder.path().join(name));
    for path in [&stale, &foreign] {
        let large = fs::File::create(path)?;
        large.set_len(256 << 20).and_then(|()| large.set_modified(std::time::UNIX_EPOCH))?;
    }
    fs::remove_file(&file)?;
    run_child("cold", &cache);
    assert_eq!([&stale, &foreign, &file].map(|path| path.exists()), [false, true, true]);
    run_child("unwritable", &[("STRIDA_CACHE_DIR", file.join("below a file").to_str().unwrap())]);
    Ok(())
}

fn the_variable_picks_this_device(device: &AnyDevice) -> Outcome {
    match role() {
        Some(_) => assert_eq!(AnyDevice::best()?, *device),
        // Only the kind: an OpenCL device's numbers need not be the same in another process.
        None => {
            run_child("named", &[("STRIDA_DEVICE", device.to_string().split(':').next().unwrap())]);
        }
    }
    Ok(())
}

#[test]
fn a_named_device_is_never_replaced_by_another() -> Outcome {
    match role().as_deref() {
        None => ["CPU", "cuda:99", "opencl:99:0", "tpu"]
            .into_iter()
            .for_each(|name| _ = run_child(name, &[("STRIDA_DEVICE", name)])),
        Some("CPU") => assert_eq!(AnyDevice::best()?, AnyDevice::Cpu),
        Some("tpu") => assert!(
            message(AnyDevice::best()).starts_with("STRIDA_DEVICE: \"tpu\" is not a device")
        ),
        Some(_) => assert!(message(AnyDevice::best()).contains(" is unavailable: ")),
    }
    Ok(())
}

/// These variables hide the devices from Linux's loaders only.
#[cfg(target_os = "linux")]
#[test]
fn without_gpus_the_host_works_and_the_reasons_are_given() -> Outcome {
    if role().is_none() {
        let hidden = [
            ("CUDA_VISIBLE_DEVICES", ""),
            ("OCL_ICD_VENDORS", "/nowhere"),
            ("OCL_ICD_FILENAMES", ""),
        ];
        run_child("no devices", &hidden);
        run_child(
            "no loader",
            &[hidden[0], ("OPENCL_DYLIB_PATH", "/nowhere"), hidden[1], hidden[2]],
        );
        return Ok(());
    }
    let found = devices();
    assert_eq!(found.available.len(), 1);
    assert_eq!(
        found.unavailable.iter().map(|backend| &backend.id[..]).collect::<Vec<_>>(),
        ["cuda", "opencl"]
    );
    assert!(found.unavailable.iter().all(|backend| {
        ["install", "no GPU", "feature"].iter().any(|word| backend.reason.contains(word))
    }));
    assert!(!Cuda::is_available() && !OpenCl::is_available());
    assert!(message(tensor![1].cuda()).starts_with("cuda: cuda is unavailable: "));
    let best = AnyDevice::best()?;
    assert_eq!(
        (tensor![[1.0, 2.0]].to(&best)?.matmul(&tensor![[3.0], [4.0]].to(&best)?)?.to_vec()?, best),
        (vec![11.0], AnyDevice::Cpu)
    );
    Ok(())
}

#[test]
#[ignore = "needs an OpenCL device without f64"]
fn a_device_without_f64_says_so() -> Outcome {
    let lacking = devices().available.into_iter().find(|info| info.supports_f64 == Some(false));
    let device: AnyDevice = lacking.ok_or("every device has f64")?.id.parse()?;
    let x = vector(&device, &[1.0_f32, 2.0]);
    let messages = [
        message(tensor![1.0_f64].to(&device)),
        message(Tensor::<f64>::zeros([9])?.to(&device)),
        message(x.cast::<f64>().sum(..)),
        message(x.cast::<f64>().sqrt().cast::<f32>().to_vec()),
    ];
    assert!(
        messages.iter().all(|message| message.contains("does not support f64")),
        "{messages:?}"
    );
    // Ranges are computed in f64, so for this device they are made on the host.
    assert_eq!((x + Tensor::linspace(0.5, 1.5, 2)?.to(&device)?).to_vec()?, [1.5, 3.5]);
    Ok(())
}
