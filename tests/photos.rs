//! Image files against Pillow, and folders of them.

#[path = "common/mod.rs"]
mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::*;
use strida::datasets::{ImageFolder, Loader};
use strida::io;
use strida::prelude::*;
use strida::preprocess::image;

fn fixture(name: &str) -> PathBuf {
    Path::new("tests/fixtures/photos").join(name)
}

#[test]
fn every_kind_of_file_reads_as_in_pillow() -> Outcome {
    let mut pillow = io::open_npz(fixture("pillow.npz"))?;
    assert_eq!(pillow.names().len(), 26);
    for name in pillow.names() {
        let (found, expected) = (image::read(fixture(&name))?, pillow.read::<u8>(&name)?);
        assert!(found.shape() == expected.shape() && found.is_row_major_contiguous(), "{name}");
        // JPEG decoders may round and interpolate the colours differently.
        let tolerance = if name.contains("png") { 0.0 } else { 4.0 };
        assert_close(&doubles(&found), &doubles(&expected), 0.0, tolerance, &name);
        assert_eq!(image::decode(&fs::read(fixture(&name))?)?, found);
    }
    Ok(())
}

#[test]
fn a_file_that_is_cut_anywhere_is_an_error_that_names_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    for name in ["420.jpg", "progressive.jpg", "restarts.jpg", "grey.jpg", "cmyk.jpg", "rgba.png"] {
        let (bytes, path) = (fs::read(fixture(name))?, folder.path().join(name));
        let whole = image::decode(&bytes)?;
        for len in 0..bytes.len() {
            fs::write(&path, &bytes[..len])?;
            match image::read(&path) {
                Err(error @ Error::Format { .. }) => assert!(error.to_string().contains(name)),
                // Only the end marker is missing.
                outcome => assert!(outcome? == whole && len + 2 >= bytes.len(), "{len} of {name}"),
            }
        }
    }
    Ok(())
}

#[test]
fn damaged_bytes_give_a_picture_or_an_error() -> Outcome {
    for name in ["420.jpg", "progressive.jpg", "turned_6.jpg", "palette.png"] {
        let bytes = fs::read(fixture(name))?;
        for round in 0..1000 {
            let mut damaged = bytes.clone();
            damaged[hash(round) as usize % bytes.len()] ^= 1 << (round % 8);
            match image::decode(&damaged) {
                Ok(picture) => assert_eq!(picture.shape()[2], 3),
                Err(error) => assert!(matches!(error, Error::Format { .. }), "{error}"),
            }
        }
    }
    Ok(())
}

#[test]
fn huge_pictures_and_other_formats_are_refused() -> Outcome {
    let mut jpeg = fs::read(fixture("420.jpg"))?;
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].fill(0xf0);
    assert!(message(image::decode(&jpeg)).contains("61680 × 61680 pixels, and the limit is"));
    // The header of 100,000 × 100,000 pixels, with its checksum.
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\x01\x86\xa0\0\x01\x86\xa0\x08\x02\0\0\0\x27\x30\x9c\x9f";
    assert!(message(image::decode(png)).contains("100000 × 100000 pixels"));
    assert!(message(image::decode(b"GIF89a")).ends_with("neither a JPEG nor a PNG file"));
    assert!(matches!(image::read("no such file.png"), Err(Error::Io { .. })));
    Ok(())
}

#[test]
fn written_pictures_read_back() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, rgba) =
        (folder.path().join("x.png"), Rng::new(1).integers::<u8>([9, 5, 4], 0, 256)?);
    let turned = rgba.permute([1, 0, 2])?;
    image::write_png(&path, &turned)?;
    assert!(message(image::write_png(&path, &rgba.slice(s![..0])?)).contains("shape [0, 5, 4]"));
    assert_eq!(image::read(&path)?, turned.slice(s![.., .., ..3])?);
    Ok(())
}

#[test]
fn a_folder_of_classes_is_listed_and_loaded() -> Outcome {
    let folder = tempfile::tempdir()?;
    let add = |name: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::copy(fixture("420.jpg"), &path).map(|_| path)
    };
    assert!(message(ImageFolder::list(&folder)).ends_with("has no class folders"));
    let pictures = ["cat/B.JPG", "cat/more/a.jpeg", "dög/1.png"].map(|name| add(name).unwrap());
    for other in [".cache/x.jpg", "cat/._B.JPG", "cat/Thumbs.db", "notes.txt"] {
        add(other)?;
    }
    let photos = ImageFolder::list(&folder)?;
    assert_eq!((&photos.paths[..], &photos.labels[..]), (&pictures[..], &[0, 0, 1][..]));
    assert_eq!(photos.classes, ["cat", "dög"]);
    for (name, reason) in [
        ("cat/x.webp", "x.webp is neither"),
        ("x.jpg", "x.jpg is in no class"),
        ("eel/x.txt", "eel has no JPEG"),
    ] {
        let path = add(name)?;
        assert!(message(ImageFolder::list(&folder)).contains(reason), "{name}");
        fs::remove_file(path)?;
    }
    assert!(matches!(ImageFolder::list(folder.path().join("absent")), Err(Error::Io { .. })));

    fs::write(&pictures[2], &fs::read(&pictures[2])?[..700])?;
    let loader = Loader::from_fn(3, 2, &Cpu, move |index, rng: &mut Rng| {
        let crop = image::random_resized_crop(&image::read(&photos.paths[index])?, [8, 8], rng)?;
        Ok((crop, Tensor::scalar(photos.labels[index])))
    })?;
    let mut batches = loader.epoch(0);
    assert_eq!(batches.next().unwrap()?.features.shape(), [2, 8, 8, 3]);
    let error = message(batches.next().unwrap());
    assert!(error.starts_with("epoch: sample 2: read: ") && error.contains("1.png"), "{error}");
    Ok(())
}
