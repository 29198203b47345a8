//! `.npz` and safetensors files, chunks of `.npy` files, and serde.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use strida::io::{self, AnyTensor, Archive, NpzOptions};
use strida::prelude::*;

use super::npy::replaced;
use crate::common::*;

on_every_device!(what_is_written_is_read);

fn fixture(name: &str) -> Vec<u8> {
    let mut lines = include_str!("../../fixtures/archives.txt").lines();
    let hex = lines.find_map(|line| line.strip_prefix(name)).unwrap().trim();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn open(folder: &Path, name: &str, bytes: &[u8]) -> strida::Result<Archive> {
    std::fs::write(folder.join(name), bytes).unwrap();
    if name == "safetensors" {
        io::open_safetensors(folder.join(name))
    } else {
        io::open_npz(folder.join(name))
    }
}

const FORMATS: [&str; 3] = ["stored", "deflated", "safetensors"];

#[test]
fn pythons_files_are_read() -> Outcome {
    let folder = tempfile::tempdir()?;
    for name in FORMATS {
        let mut file = open(folder.path(), name, &fixture(name))?;
        let mut names = file.names();
        names.sort();
        assert_eq!(names, ["mask", "w", "z"]);
        assert_eq!((file.dtype("w")?, file.shape("w")?), (DType::I32, vec![2, 3]));
        assert_eq!(file.read::<i32>("w")?, tensor![[1, 2, 3], [4, 5, 6]]);
        assert_eq!(file.read_as::<f32>("mask")?, tensor![1.0, 0.0]);
        assert_eq!(file.read::<i32>("w.npy").is_ok(), name != "safetensors");
        assert!(message(file.read::<f32>("w")).contains("holds i32, not f32"));
        let cause = if name == "safetensors" {
            "imaginary parts"
        } else {
            "tensor \"z\": its element type"
        };
        assert!(message(file.read_as::<f32>("z")).contains(cause));
        assert!(message(file.shape("x")).contains("has no tensor \"x\"; it has ["));
    }
    Ok(())
}

#[test]
fn no_cut_or_flipped_bit_is_read_as_other_numbers_from_a_zip() -> Outcome {
    let folder = tempfile::tempdir()?;
    for name in FORMATS {
        let whole = fixture(name);
        let read = |bytes: &[u8]| open(folder.path(), name, bytes)?.read::<i32>("w");
        for at in 0..whole.len() {
            assert!(
                matches!(read(&whole[..at]), Err(Error::Format { .. })),
                "{name} cut at {at}: {:?}",
                read(&whole[..at])
            );
            let mut flipped = whole.clone();
            flipped[at] ^= 0x41;
            // safetensors has no checksum, so there it only must not panic.
            let outcome = read(&flipped);
            assert!(
                name == "safetensors"
                    || outcome.is_err()
                    || outcome? == tensor![[1, 2, 3], [4, 5, 6]],
                "{name} at {at}"
            );
        }
    }
    Ok(())
}

#[test]
fn claims_past_the_file_or_the_limits_are_refused() -> Outcome {
    let folder = tempfile::tempdir()?;
    let safetensors = |header: &str| {
        let bytes = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[7]].concat();
        message(
            open(folder.path(), "safetensors", &bytes).and_then(|mut file| file.read::<u8>("w")),
        )
    };
    let tensor = |shape: &str, end: u64| {
        format!(r#"{{"w":{{"dtype":"U8","shape":[{shape}],"data_offsets":[0,{end}]}}}}"#)
    };
    assert!(
        safetensors(&tensor("1099511627776", 1 << 40))
            .ends_with("need 1099511627776 bytes, and there are 1")
    );
    assert!(safetensors(&tensor("1099511627776", 1)).contains("its header is damaged"));
    assert!(
        safetensors(&tensor(&["1"; 65].join(","), 1))
            .ends_with("the shape has 65 axes, and the limit is 64")
    );
    assert!(message(open(folder.path(), "safetensors", &[0xff; 99])).contains("its header claims"));

    let vast = replaced(&fixture("stored"), "(2, 3), }            ", "(2, 3000000000000), }");
    assert!(
        message(open(folder.path(), "stored", &vast)?.read::<i32>("w"))
            .contains("needs 24000000000000 bytes")
    );
    let mut swollen = fixture("deflated");
    let listing = swollen.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    swollen[listing + 24..listing + 28].copy_from_slice(&4_000_000_000_u32.to_le_bytes());
    assert!(
        message(open(folder.path(), "deflated", &swollen)?.read::<i32>("w"))
            .ends_with("it claims 4000000000 bytes, which the file cannot hold")
    );
    Ok(())
}

fn write_all(folder: &Path, tensors: &[(&str, &dyn AnyTensor)]) -> strida::Result<[PathBuf; 3]> {
    let paths = FORMATS.map(|name| folder.join(name));
    io::write_npz(&paths[0], tensors)?;
    io::write_npz_with(&paths[1], tensors, NpzOptions::new().compressed(true))?;
    io::write_safetensors(&paths[2], tensors).map(|()| paths)
}

fn samples(folder: &Path, device: &AnyDevice) -> strida::Result<[PathBuf; 3]> {
    let view = tensor![[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]].to(device)?.t();
    let (mask, zeros) = (vector(device, &[true, false, true]), Tensor::<f16>::zeros([50_000])?);
    let tensors: [(&str, &dyn AnyTensor); 5] = [
        ("mask", &mask),
        ("größe/w", &view),
        ("zeros", &zeros),
        ("one", &Tensor::scalar(u64::MAX)),
        ("none", &Tensor::<i8>::zeros([2, 0])?),
    ];
    write_all(folder, &tensors)
}

fn what_is_written_is_read(device: &AnyDevice) -> Outcome {
    let folder = tempfile::tempdir()?;
    let paths = samples(folder.path(), device)?;
    assert!(paths[1].metadata()?.len() < 2000);
    let x = tensor![bf16::ONE];
    assert!(
        message(write_all(folder.path(), &[("x", &x), ("x", &x)]))
            .ends_with("two tensors are named \"x\"")
    );
    assert!(
        message(write_all(folder.path(), &[("x", &x)]))
            .starts_with("write_npz: the .npy format has no bf16")
    );
    assert!(io::write_safetensors(&paths[2], &[("__metadata__", &x)]).is_err());
    assert_eq!(
        std::fs::read_dir(folder.path())?.count(),
        3,
        "failed writes leave the old files, and no others"
    );
    for mut file in
        [io::open_npz(&paths[0])?, io::open_npz(&paths[1])?, io::open_safetensors(&paths[2])?]
    {
        assert_eq!(file.read::<f32>("größe/w")?, tensor![[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]);
        assert_eq!(
            (file.read("mask")?, file.read("one")?),
            (tensor![true, false, true], Tensor::scalar(u64::MAX))
        );
        assert_eq!(
            (file.read("zeros")?, file.read("none")?),
            (Tensor::<f16>::zeros([50_000])?, Tensor::<i8>::zeros([2, 0])?)
        );
    }
    io::write_safetensors(&paths[2], &[("x", &x)])?;
    assert_eq!(io::open_safetensors(&paths[2])?.read::<bf16>("x")?, x);
    Ok(())
}

#[test]
#[ignore = "needs Python with NumPy and safetensors"]
fn python_reads_what_we_write() -> Outcome {
    const SCRIPT: &str = "
import numpy as np, safetensors.numpy
for file in np.load('stored'), np.load('deflated'), safetensors.numpy.load_file('safetensors'):
    print(file['größe/w'].tolist(), file['mask'].tolist(), file['one'], file['none'].shape, file['zeros'].dtype)
print(np.load('view').tolist())";
    let folder = tempfile::tempdir()?;
    samples(folder.path(), &AnyDevice::Cpu)?;
    io::write_npy(folder.path().join("view"), &tensor![[1, 2], [3, 4]].t())?;
    let run = std::process::Command::new("python3")
        .args(["-c", SCRIPT])
        .current_dir(folder.path())
        .output()?;
    let line = "[[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]] [True, False, True] 18446744073709551615 (2, 0) float16\n";
    assert_eq!(
        String::from_utf8(run.stdout)?,
        line.repeat(3) + "[[1, 3], [2, 4]]\n",
        "{}",
        String::from_utf8(run.stderr)?
    );
    Ok(())
}

#[test]
fn chunks_of_either_order_make_up_the_file() -> Outcome {
    let (folder, x) = (tempfile::tempdir()?, Tensor::arange(0_i16, 66, 1)?.reshape([11, 2, 3])?);
    let path = folder.path().join("x.npy");
    for order in [Order::RowMajor, Order::ColMajor] {
        io::write_npy(&path, &x.to_order(order)?)?;
        let done = Arc::new(AtomicU64::new(0));
        let seen = done.clone();
        let chunks = io::open_npy(&path)?
            .chunks::<f32>(4)?
            .on_progress(move |at| seen.store(100 * at.done / at.total, Relaxed));
        assert_eq!(chunks.collect::<Result<Vec<_>, _>>()?, x.cast().chunk(3, 0)?);
        assert_eq!(done.load(Relaxed), 100);
    }
    assert!(io::open_npy(&path)?.chunks::<f32>(0).is_err());
    Ok(())
}

#[test]
fn serde_keeps_the_type_and_the_logical_order() -> Outcome {
    let json = r#"{"dtype":"u8","shape":[2,2],"data":[1,3,2,4]}"#;
    assert_eq!(serde_json::to_string(&tensor![[1_u8, 2], [3, 4]].t())?, json);
    assert_eq!(serde_json::from_str::<Tensor<u8>>(json)?, tensor![[1, 3], [2, 4]]);
    assert!(
        serde_json::from_str::<Tensor<f32>>(json)
            .unwrap_err()
            .to_string()
            .starts_with("the tensor holds u8, not f32")
    );
    assert!(serde_json::from_str::<Tensor<u8>>(&json.replace("[2,2]", "[2,99999999999]")).is_err());
    let half = tensor![f16::of(0.1)];
    assert_eq!(serde_json::from_str::<Tensor<f16>>(&serde_json::to_string(&half)?)?, half);
    Ok(())
}
