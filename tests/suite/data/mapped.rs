//! Files that are mapped into memory.

use std::fs;

use strida::datasets::{Dataset, Loader};
use strida::io;
use strida::prelude::*;

use crate::common::*;

on_every_device!(mapped_files_have_the_elements_that_reading_gives);

fn map<T: Element>(path: &std::path::Path) -> strida::Result<Tensor<T>> {
    // SAFETY: these tests change no file while it is mapped.
    unsafe { io::map_npy(path) }
}

fn mapped_files_have_the_elements_that_reading_gives(device: &AnyDevice) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, x) = (folder.path().join("x"), Tensor::from_vec(noise::<f64>(7000, 1), [70, 100])?);
    for stored in [x.clone(), x.t(), x.slice(s![..0])?, x.slice(s![0, 0])?] {
        io::write_npy(&path, &stored)?;
        assert_eq!(map::<f64>(&path)?.to(device)?.to_vec()?, stored.to_vec()?);
    }
    let (mask, halves) = (x.greater(0.0)?, x.cast::<bf16>());
    io::write_safetensors(&path, &[("mask", &mask), ("x", &x), ("halves", &halves)])?;
    let mut file = io::open_safetensors(&path)?;
    // SAFETY: nothing changes the file.
    let mapped =
        unsafe { (file.map::<f64>("x")?, file.map::<bool>("mask")?, file.map::<bf16>("halves")?) };
    drop(file);
    assert_eq!(mapped, (x.clone(), mask, halves));
    let data = Dataset::new(&mapped.0, &Tensor::arange(0_i64, 70, 1)?)?;
    for batch in Loader::new(&data, 32, device)?.shuffle(1).epoch(0) {
        let batch = batch?.to(&Cpu)?;
        assert_eq!(batch.features, x.take(&batch.targets, 0)?);
    }
    Ok(())
}

#[test]
fn no_write_reaches_the_file() -> Outcome {
    let folder = tempfile::tempdir()?;
    let writes: [fn(Tensor<f32>) -> strida::Result<f32>; 7] = [
        |mut x| Ok((x[0] = 2.0, x[0]).1),
        |mut x| Ok((x += 1.0, x[0]).1),
        |mut x| x.assign(s![..1], 2.0).map(|()| x[0]),
        |mut x| x.put(&tensor![0], 2.0, 0).map(|()| x[0]),
        |mut x| Ok((x.as_array_mut()?.fill(2.0), x[0]).1),
        |x| (x + 1.0).eval().map(|y| y[0]),
        |x| x.into_vec().map(|mut own| (own[0] += 1.0, own[0]).1),
    ];
    for len in SMALL_AND_LARGE {
        let (path, ones) = (folder.path().join(len.to_string()), Tensor::<f32>::ones([len])?);
        io::write_npy(&path, &ones)?;
        for write in writes {
            assert_eq!(write(map(&path)?)?, 2.0);
            assert_eq!(io::read_npy::<f32>(&path)?, ones);
        }
    }
    Ok(())
}

#[test]
fn odd_files_are_converted_or_explained() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("x.npy");
    io::write_npy(&path, &tensor![false, true, true])?;
    let mut bytes = fs::read(&path)?;
    *bytes.last_mut().unwrap() = 255;
    fs::write(&path, &bytes)?;
    assert_eq!(map::<bool>(&path)?.cast::<u8>(), tensor![0, 1, 1]);
    assert!(matches!(map::<u8>(&path), Err(Error::DTypeMismatch { .. })));
    fs::write(&path, &bytes[..bytes.len() - 1])?;
    assert!(message(map::<bool>(&path)).contains("cut short"));

    io::write_npy(&path, &tensor![1_u16])?;
    let swapped = fs::read(&path)?.into_iter().map(|byte| if byte == b'<' { b'>' } else { byte });
    fs::write(&path, Vec::from_iter(swapped))?;
    assert!(message(map::<u16>(&path)).contains("byte order, so it can be read but not mapped"));

    let header = br#"{"x":{"dtype":"U16","shape":[1],"data_offsets":[0,2]}} "#;
    fs::write(&path, [&(header.len() as u64).to_le_bytes()[..], header, &[1, 0]].concat())?;
    // SAFETY: nothing is mapped.
    let outcome = unsafe { io::open_safetensors(&path)?.map::<u16>("x") };
    assert!(message(outcome).contains("not aligned"));
    io::write_npz(&path, &[("x", &tensor![1_u16])])?;
    // SAFETY: nothing is mapped.
    assert!(message(unsafe { io::open_npz(&path)?.map::<u16>("x") }).contains("`read` it instead"));
    Ok(())
}

#[test]
fn a_file_may_be_larger_than_memory() -> Outcome {
    in_a_child(|| {
        let folder = tempfile::tempdir()?;
        let (path, x) =
            (folder.path().join("x.npy"), Tensor::arange(0, 1 << 24, 1)?.reshape([1 << 16, 256])?);
        io::write_npy(&path, &x)?;
        drop(x);
        Config::new().device(Cpu).memory_limit(4 << 20).open()?;
        let part = map::<i32>(&path)?.slice(s![..10_000])?;
        assert_eq!(part.eval()?[[1, 0]], 256);
        let scaled = map::<i32>(&path)?.cast::<u8>();
        let data = Dataset::new(&scaled, &map::<i32>(&path)?.slice(s![.., 0])?)?;
        let grown = (map::<i32>(&path)?.cast::<f32>() / 16_777_216.0).exp();
        let centred = &grown - grown.min(0)?;
        for epoch in 0..3 {
            assert_eq!(centred.min(..)?.item()?, 0.0);
            let mut total = 0;
            for batch in Loader::new(&data, 500, &Cpu)?.shuffle(1).epoch(epoch) {
                total += (batch?.targets / 256).sum(..)?.item()?;
            }
            assert_eq!(total, (0..1 << 16).sum::<i64>());
        }
        Ok(())
    })
}
