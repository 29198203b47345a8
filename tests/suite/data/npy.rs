//! `.npy` files, against those that NumPy wrote in `fixtures/npy.txt`.

use std::fs;
use std::path::{Path, PathBuf};

use strida::prelude::*;
use strida::{Error, io};

use crate::common::*;

on_every_device!(any_layout_is_written_in_logical_order);

fn fixture(name: &str) -> Vec<u8> {
    let hex = include_str!("../../fixtures/npy.txt")
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
        .unwrap();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn saved(folder: &Path, bytes: &[u8]) -> PathBuf {
    let path = folder.join("x.npy");
    fs::write(&path, bytes).unwrap();
    path
}

pub fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    [&bytes[..at], new.as_bytes(), &bytes[at + new.len()..]].concat()
}

#[test]
fn numpys_files_are_read() -> Outcome {
    let folder = tempfile::tempdir()?;
    let file = |name: &str| saved(folder.path(), &fixture(name));
    let fortran = io::read_npy::<i32>(file("fortran"))?;
    assert!(fortran == tensor![[1, 4], [2, 5], [3, 6]] && fortran.is_col_major_contiguous());
    assert_eq!(io::read_npy::<i16>(file("big_endian_i2"))?, tensor![1, 258, -2]);
    assert_eq!(io::read_npy::<f32>(file("big_endian_f4"))?, tensor![1.5]);
    assert_eq!(io::read_npy::<f32>(file("version_2"))?, tensor![3.0, 4.0]);
    assert_eq!(io::read_npy::<f32>(file("version_3"))?, tensor![3.0, 4.0]);
    assert_eq!(io::read_npy::<f64>(file("scalar"))?, Tensor::scalar(2.25));
    assert_eq!(io::read_npy::<u8>(file("empty"))?.shape(), [2, 0]);
    assert_eq!(io::read_npy::<Complex<f32>>(file("complex"))?, tensor![Complex::i()]);
    assert_eq!(io::read_npy::<bool>(file("mask"))?, tensor![true, false]);
    assert_eq!(io::read_npy::<f16>(file("half"))?, tensor![f16::of(0.1), f16::of(-2.0)]);
    let python_2 = saved(folder.path(), &replaced(&fixture("pair"), "(2,), } ", "(2L,), }"));
    assert_eq!(io::read_npy::<i32>(&python_2)?, tensor![8, 9]);

    let opened = io::open_npy(&python_2)?;
    assert_eq!((opened.dtype(), opened.shape()), (DType::I32, &[2][..]));
    assert_eq!(
        (opened.read_as::<f64>()?, opened.read_as::<bf16>()?.cast()),
        (tensor![8.0, 9.0], tensor![8_u8, 9])
    );
    assert!(
        message(io::read_npy::<f32>(&python_2))
            .ends_with("x.npy holds i32, not f32; open the file and call `read_as` to convert")
    );
    Ok(())
}

#[test]
fn chunks_end_after_an_error() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("x.npy");
    io::write_npy(&path, &Tensor::<u8>::ones([3, 100_000])?)?;
    let chunks = io::open_npy(&path)?.chunks::<u8>(1)?;
    std::fs::File::options().write(true).open(&path)?.set_len(150_000)?;
    assert_eq!(Vec::from_iter(chunks.map(|chunk| chunk.is_ok())), [true, false]);
    Ok(())
}

#[test]
fn bad_files_are_refused_with_the_cause() -> Outcome {
    let (folder, pair) = (tempfile::tempdir()?, fixture("pair"));
    let cases = [
        (fixture("text"), "'<U2' is not one that a tensor holds"),
        (fixture("records"), "records"),
        (b"1,2,3\n4,5,6\n7,8,9\n".to_vec(), "does not start as a .npy file"),
        (vec![], "does not start as a .npy file"),
        (pair[..40].to_vec(), "cut short"),
        (pair[..pair.len() - 1].to_vec(), "needs 8 bytes from byte 128 on, and there are 7"),
        (replaced(&pair, "(2,), }", "(999999999999,), }"), "cut short"),
        (replaced(&pair, "(2,), }", "(99999999999, 99999999999), }"), "impossible"),
        (replaced(&pair, "(2,), }", "(-2,), }"), "impossible"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "the limit is 10000"),
    ];
    for (bytes, cause) in cases {
        let error = io::open_npy(saved(folder.path(), &bytes)).unwrap_err();
        assert!(
            matches!(error, Error::Format { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert!(matches!(io::open_npy(folder.path().join("missing.npy")), Err(Error::Io { .. })));
    Ok(())
}

fn any_layout_is_written_in_logical_order(device: &AnyDevice) -> Outcome {
    fn case<T: Element>(device: &AnyDevice) -> Outcome {
        let folder = tempfile::tempdir()?;
        let (x, path) = (tensor![[0, 2, 3], [4, 5, 6]].cast::<T>(), folder.path().join("x.npy"));
        for view in [x.clone(), x.t(), x.flip(1)?, x.slice(s![1, 1])?, x.slice(s![..0])?] {
            io::write_npy(&path, &view.to(device)?)?;
            assert_eq!(io::read_npy::<T>(&path)?, view);
        }
        Ok(())
    }
    for_types!(case(device) for integers);
    for_types!(case(device) for bool, f16, f32, f64);
    Ok(())
}

#[test]
fn headers_are_read_however_they_are_spelled() -> Outcome {
    let folder = tempfile::tempdir()?;
    let read = |header: &str| {
        let len = (header.len() as u16).to_le_bytes();
        let bytes = [b"\x93NUMPY\x01\x00", &len[..], header.as_bytes(), &[0, 1, 0, 2]].concat();
        io::read_npy::<u16>(saved(folder.path(), &bytes))
    };
    for header in [
        "{'descr': '>u2', 'fortran_order': False, 'shape': (1, 2), }  \n",
        "{'shape':(1L,2L,),'descr':'>u2','fortran_order':True}",
        "{ \"fortran_order\" : False , \"descr\" : \">u2\" , \"shape\" : [1, 2] }\n",
    ] {
        assert_eq!(read(header)?, tensor![[1, 2]], "{header}");
    }
    for (header, cause) in [
        ("{'descr': '>u2', 'shape': (2,)}", "no `fortran_order`"),
        ("{'descr': '>u2', 'fortran_order': 0, 'shape': (2,)}", "neither True nor False"),
        ("{'descr': '>u2', 'fortran_order': False, 'shape': (1,,2)}", "impossible"),
        ("{'descr': '>u2', 'fortran_order': False, 'shape': (-2,)}", "impossible"),
        ("{'descr': '<c32', 'fortran_order': False, 'shape': ()}", "'<c32'"),
        ("{'descr': [('shape', '>u2')], 'fortran_order': False, 'shape': (2,)}", "records"),
        ("{'descr': '>u2', 'fortran_order': False, 'shape': (2,)", "not a dictionary"),
    ] {
        assert!(message(read(header)).contains(cause), "{header}");
    }
    Ok(())
}

#[test]
fn any_byte_but_zero_is_true_as_in_numpy() -> Outcome {
    let (folder, mut mask) = (tempfile::tempdir()?, fixture("mask"));
    *mask.last_mut().unwrap() = 255;
    assert_eq!(io::read_npy::<bool>(saved(folder.path(), &mask))?.cast::<u8>(), tensor![1, 1]);
    Ok(())
}

#[test]
fn a_large_file_is_read_in_pieces_by_several_threads() -> Outcome {
    let (folder, x) =
        (tempfile::tempdir()?, Tensor::<u32>::arange(0, 3_300_033, 1)?.reshape([3, 1_100_011])?);
    let path = folder.path().join("x.npy");
    for x in [x.clone(), x.t(), x.flip(1)?, x.flip(0)?.t(), x.slice(s![..;-2, 5..;2])?] {
        io::write_npy(&path, &x)?;
        assert!(io::read_npy::<u32>(&path)? == x);
        let chunks: Vec<_> =
            io::open_npy(&path)?.chunks::<u32>(1_100_000)?.collect::<Result<_, _>>()?;
        assert!(concat(chunks, 0)? == x);
    }
    Ok(())
}

#[test]
fn a_write_gives_numpys_data_and_a_failed_one_keeps_the_old_file() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = saved(folder.path(), b"old");
    assert!(message(io::write_npy(&path, &tensor![bf16::ONE])).contains("no bf16"));
    assert!(io::write_npy(&path, &Tensor::<u8>::zeros([1 << 60])?).is_err());
    assert!(io::write_npy(folder.path(), &tensor![1]).is_err());
    assert_eq!((fs::read(&path)?, fs::read_dir(folder.path())?.count()), (b"old".to_vec(), 1));

    io::write_npy(&path, &tensor![[1, 2, 3], [4, 5, 6]].t())?;
    let (ours, numpys) = (fs::read(&path)?, fixture("fortran"));
    assert_eq!(ours[ours.len() - 24..], numpys[numpys.len() - 24..]);
    assert!(
        String::from_utf8_lossy(&ours)
            .contains("'descr': '<i4', 'fortran_order': True, 'shape': (3, 2")
    );
    Ok(())
}

#[test]
fn numpys_other_spellings_of_a_type_are_read() -> Outcome {
    let folder = tempfile::tempdir()?;
    let read = |descriptor: &str, data: &[u8]| {
        let header =
            format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': (1,), }}\n");
        let bytes = [
            b"\x93NUMPY\x01\x00",
            &(header.len() as u16).to_le_bytes()[..],
            header.as_bytes(),
            data,
        ]
        .concat();
        std::fs::write(folder.path().join("x"), bytes).unwrap();
        strida::io::open_npy(folder.path().join("x"))?.read_as::<f64>()?.item()
    };
    for descriptor in ["=f4", "f4", "<f", "float32"] {
        assert_eq!(read(descriptor, &1.5_f32.to_le_bytes())?, 1.5);
    }
    assert_eq!([read("u1", &[255])?, read("|?", &[255])?, read("|b1", &[255])?], [255.0, 1.0, 1.0]);
    let members: [(&str, &dyn strida::io::AnyTensor); 1] = [("a\0b", &tensor![1])];
    assert!(message(strida::io::write_npz(folder.path().join("x"), &members)).contains("NUL"));
    Ok(())
}

#[test]
fn an_empty_array_may_claim_any_number_of_rows() -> Outcome {
    let folder = tempfile::tempdir()?;
    let header = "{'descr': '<f8', 'fortran_order': True, 'shape': (4611686018427387904, 0), }\n";
    let bytes = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    let mut chunks = io::open_npy(saved(folder.path(), &bytes))?.chunks::<f64>(5)?;
    assert_eq!(chunks.next().unwrap()?.shape(), [5, 0]);
    Ok(())
}
