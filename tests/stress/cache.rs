//! Processes that share one folder of compiled kernels.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use strida::prelude::*;

use crate::common::*;

on_gpus!(processes_share_a_cache_whatever_its_state);

const KERNELS: u64 = 8;

/// A child's role is how many kernels it must compile, if that is known.
fn use_kernels(device: &AnyDevice, role: &str) -> Outcome {
    fn case<T: Integer>(device: &AnyDevice) -> Outcome {
        let [two, four] = [2, 4].map(|x| T::from(x).unwrap());
        assert_eq!(vector(device, &[two; 3]).square().to_vec()?, [four; 3]);
        Ok(())
    }
    for_types!(case(device) for integers);
    let metrics = device.metrics();
    assert_eq!(metrics.compiles + metrics.cache_hits, KERNELS);
    assert!(role == "any" || role == metrics.compiles.to_string(), "{} compiles", metrics.compiles);
    Ok(())
}

fn start(compiles: &str, folder: &Path) {
    run_child(compiles, &[("STRIDA_CACHE_DIR", folder.to_str().unwrap())]);
}

fn start_two(folder: &Path) {
    let test = thread::current().name().unwrap().to_owned();
    thread::scope(|scope| {
        thread::Builder::new().name(test).spawn_scoped(scope, || start("any", folder)).unwrap();
        start("any", folder);
    });
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn processes_share_a_cache_whatever_its_state(device: &AnyDevice) -> Outcome {
    if let Some(role) = role() {
        return use_kernels(device, &role);
    }
    let temporary = private_folder()?;
    let folder = temporary.path();
    start_two(folder);
    assert_eq!(files(folder).len() as u64, KERNELS);
    start("0", folder);

    let damages: [fn(&mut Vec<u8>); 4] =
        [Vec::clear, |bytes| bytes.truncate(100), |bytes| bytes[200] ^= 1, |bytes| bytes.push(0)];
    for (file, damage) in files(folder).into_iter().zip(damages) {
        let mut bytes = fs::read(&file)?;
        damage(&mut bytes);
        fs::write(file, bytes)?;
    }
    #[cfg(target_os = "linux")]
    while_read_only(folder, || (0..2).for_each(|_| start("4", folder)))?;
    start_two(folder);
    start("0", folder);
    assert_eq!(files(folder).len() as u64, KERNELS);
    Ok(())
}

#[cfg(target_os = "linux")]
fn while_read_only(folder: &Path, work: impl FnOnce()) -> std::io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    // SAFETY: it touches no memory. It keeps this thread's children from ignoring permissions as root.
    unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE) };
    fs::set_permissions(folder, fs::Permissions::from_mode(0o500))?;
    work();
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}
