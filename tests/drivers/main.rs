//! Drivers that misbehave, or that are not the one at hand. Each test builds stand-ins with `rustc`,
//! and runs itself again in processes that find those first.
#![cfg(all(target_os = "linux", feature = "cuda", feature = "opencl"))]

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

use std::path::Path;
use std::process::Command;

use common::*;
use strida::prelude::*;

const DRIVER: &str = include_str!("stand_ins/cuda.rs");
const TOOLKIT: &str = include_str!("stand_ins/toolkit.rs");

fn build(source: &str, flags: &[&str], files: &[&str], root: &Path) -> Outcome {
    let (input, output) = (root.join("stand_in.rs"), root.join("built"));
    std::fs::write(&input, source)?;
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-o"]).args([&output, &input]).args(flags);
    assert!(rustc.status()?.success());
    for file in files.iter().map(|file| root.join(file)) {
        std::fs::create_dir_all(file.parent().unwrap())?;
        std::fs::copy(&output, file)?;
    }
    Ok(())
}

/// Runs the test as `role`, with these folders of `root` as the library path, and with no OpenCL.
fn run_with(role: &str, root: &Path, folders: &[&str], settings: &[(&str, &str)]) {
    let path = std::env::join_paths(folders.iter().map(|folder| root.join(folder))).unwrap();
    let fixed = [("LD_LIBRARY_PATH", path.to_str().unwrap()), ("OPENCL_DYLIB_PATH", "/nowhere")];
    run_child(role, &[&fixed, settings].concat());
}

/// Runs the test as `role`, on stand-ins for a driver and for the libraries of CUDA 13.
fn run_on_stand_ins(role: &str, settings: &[(&str, &str)]) -> Outcome {
    let root = tempfile::tempdir()?;
    build(DRIVER, &[], &["cuda/libcuda.so.1"], root.path())?;
    build(TOOLKIT, &[], &["cuda/libnvrtc.so.13", "cuda/libcublas.so.13"], root.path())?;
    run_with(role, root.path(), &["cuda"], settings);
    Ok(())
}

#[test]
fn any_status_is_an_error_that_says_what_it_means() -> Outcome {
    if let Some(expected) = role() {
        let refusal = message(Cuda::new(0).and_then(|gpu| gpu.synchronize()));
        assert!(refusal.contains(&expected) && !refusal.contains("reinstall"), "{refusal}");
        return Ok(());
    }
    let root = tempfile::tempdir()?;
    build(DRIVER, &[], &["driver/libcuda.so.1"], root.path())?;
    let cases = [
        ("status 37", "INIT_STATUS", "37"),
        ("status 722", "WAIT_STATUS", "722"),
        ("nvidia-fabricmanager", "INIT_STATUS", "802"),
        ("different versions", "INIT_STATUS", "803"),
    ];
    for (expected, variable, status) in cases {
        run_with(expected, root.path(), &["driver"], &[(variable, status)]);
    }
    Ok(())
}

#[test]
fn the_libraries_that_work_with_the_driver_and_the_gpu_are_chosen() -> Outcome {
    match role().as_deref() {
        Some("works") => assert_eq!(AnyDevice::best()?.to_string(), "cuda:0"),
        Some(reason) => {
            assert_eq!(AnyDevice::best()?, AnyDevice::Cpu);
            assert!(devices().unavailable[0].reason.contains(reason), "{}", devices());
        }
        None => {
            let folder = tempfile::tempdir()?;
            let root = folder.path();
            build(DRIVER, &[], &["driver/libcuda.so.1"], root)?;
            build(DRIVER, &["--cfg=stub"], &["stubs/libcuda.so"], root)?;
            build(TOOLKIT, &["--cfg=old"], &["12/libnvrtc.so.12", "12/libcublas.so.12"], root)?;
            build(
                TOOLKIT,
                &[],
                &["13/libnvrtc.so.13", "13/libcublas.so.13", "13/libnvrtc.so", "13/libcublas.so"],
                root,
            )?;
            let (old_driver, old_gpu) = ([("DRIVER_VERSION", "12040")], [("COMPUTE_MAJOR", "7")]);
            run_with("works", root, &["stubs", "driver", "13"], &[]);
            run_with("works", root, &["driver", "12", "13"], &old_driver);
            run_with("works", root, &["driver", "13", "12"], &old_gpu);
            // A real CUDA 12 would be found behind the stand-ins, and rightly be used.
            // SAFETY: NVRTC's initialisers have no conditions.
            if unsafe { libloading::Library::new("libnvrtc.so.12") }.is_err() {
                run_with("is from CUDA 13, but this driver", root, &["driver", "13"], &old_driver);
                run_with("no longer supports sm_70", root, &["driver", "13"], &old_gpu);
            }
        }
    }
    Ok(())
}

#[test]
fn workers_get_the_gpus_in_turn_and_copy_between_them_directly() -> Outcome {
    if role().is_none() {
        return run_on_stand_ins("two GPUs", &[("GPUS", "2")]);
    }
    let gpus = [0, 1, 2].map(|worker| AnyDevice::for_worker(worker).unwrap());
    assert_eq!(gpus.each_ref().map(AnyDevice::to_string), ["cuda:0", "cuda:1", "cuda:0"]);
    let x = Tensor::from_vec(Vec::from_iter(0..600), [20, 30])?;
    let moved = x.to(&gpus[0])?.t().to(&gpus[1])?;
    assert_eq!((gpus[0].metrics().bytes_downloaded, gpus[1].metrics().bytes_uploaded), (0, 0));
    assert_eq!((moved.device(), moved.cpu()?), (&gpus[1], x.t()));
    Ok(())
}

#[test]
fn a_library_that_finds_the_gpu_full_says_so() -> Outcome {
    if role().is_none() {
        return run_on_stand_ins("a full GPU", &[]);
    }
    let x = Tensor::from_vec(vec![1.0_f32; 512 * 512], [512, 512])?.cuda()?;
    let refusal = message(x.matmul(&x).and_then(|product| product.eval()));
    assert!(refusal.contains("cuBLAS is out of memory"), "{refusal}");
    Ok(())
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_works_without_binaries_and_within_a_kernels_own_limit() -> Outcome {
    if role().is_none() {
        let (root, cache) = (tempfile::tempdir()?, private_folder()?);
        let link = ["-Clink-args=-Wl,--no-as-needed -l:libOpenCL.so.1"];
        build(include_str!("stand_ins/opencl.rs"), &link, &["loader.so"], root.path())?;
        let loader = root.path().join("loader.so");
        let variables = [
            ("OPENCL_DYLIB_PATH", loader.to_str().unwrap()),
            ("STRIDA_CACHE_DIR", cache.path().to_str().unwrap()),
        ];
        ["cold", "with binaries in the cache"]
            .into_iter()
            .for_each(|role| _ = run_child(role, &variables));
        return Ok(());
    }
    let device: AnyDevice = "opencl".parse()?;
    let x = matrix::<f32>(&device, [64, 64], |row, column| (64 * row + column) as f64);
    let (sums, profile) = device.profile(|| (&x + x.t()).to_vec());
    assert_eq!(sums?, Vec::from_iter((0..4096).map(|at| (65 * (at / 64 + at % 64)) as f32)));
    assert_eq!(
        Vec::from_iter(profile.operations.iter().filter_map(|row| row.threads_per_block)),
        [64]
    );
    assert!(message(x.sum(..)).contains("CL_KERNEL_WORK_GROUP_SIZE is 64"));
    Ok(())
}

#[test]
#[ignore = "needs PoCL 3"]
fn opencl_names_and_keeps_its_largest_buffer() -> Outcome {
    if role().is_none() {
        run_child("1 GiB, in buffers of 256 MiB", &[("POCL_MEMORY_LIMIT", "1")]);
        return Ok(());
    }
    let device: AnyDevice = "opencl".parse()?;
    let allocate = |bytes: usize| Tensor::<u8>::zeros([bytes])?.to(&device)?.eval();
    assert!(
        message(allocate(300_000_000)).contains("at most 268435456 (CL_DEVICE_MAX_MEM_ALLOC_SIZE)")
    );
    assert_eq!(allocate(1 << 28)?.get(-1)?, 0);
    Ok(())
}
