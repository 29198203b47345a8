//! `.npy` files whose headers are odd, mangled or claim too much.

use strida::io;
use strida::prelude::*;

use super::{damage, fuzz, mangled};
use crate::common::*;
use crate::dice::Dice;
use crate::rounds;

const PIECES: &[&str] = &[
    "'",
    "\"",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    " ",
    "\n",
    "\0",
    "-",
    "L",
    "0",
    "9",
    "é",
    "True",
    "'shape': (9,),",
    "'descr'",
    "4294967296",
    "18446744073709551615",
];

fn file(dice: &mut Dice) -> Vec<u8> {
    let code = dice
        .pick(&["<f8", ">f4", "|u1", "|b1", "<i2", "=i8", "<f2", ">c8", "float32", "<U3", "|O"]);
    let extent = |dice: &mut Dice| match dice.one_in(8) {
        true => dice.pick(&[1 << 31, 1 << 32, 1 << 62, 1 << 63, u64::MAX]),
        false => dice.pick(&[0, 1, 1, 2, 3]),
    };
    let shape = String::from_iter(
        (0..dice.pick(&[0, 1, 1, 2, 2, 3, 4, 65])).map(|_| format!("{}, ", extent(dice))),
    );
    let order = dice.pick(&["False", "True"]);
    let text = format!("{{'descr': '{code}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    let (text, version) = (mangled(dice, &text, PIECES), dice.pick(&[1, 1, 2, 3]));
    let len = &(text.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    let mut bytes = [b"\x93NUMPY", &[version, 0][..], len, text.as_bytes()].concat();
    bytes.extend((0..dice.pick(&[0, 7, 700, 700])).map(|_| dice.bits() as u8));
    damage(dice, &mut bytes);
    bytes
}

#[test]
fn a_file_is_a_tensor_or_an_error_whichever_way_it_is_read() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = &folder.path().join("x.npy");
    fuzz(".npy files", rounds(5000, 300_000), &|dice| {
        std::fs::write(path, file(dice)).unwrap();
        let file = match io::open_npy(path) {
            Ok(file) => file,
            Err(Error::Format { .. }) => return false,
            Err(other) => panic!("{other}"),
        };
        let Ok(whole) = file.read_as::<Complex<f64>>() else { return false };
        assert_eq!(whole.shape(), file.shape());
        let elements = whole.to_vec().unwrap();
        // SAFETY: the file does not change while the tensor is alive.
        if let Ok(mapped) = unsafe { io::map_npy::<u8>(path) } {
            assert_same(&mapped.cast().to_vec().unwrap(), &elements, "mapped");
        }
        // An empty array may have any number of rows.
        if let Ok(chunks) = file.chunks::<Complex<f64>>(2) {
            let parts =
                Vec::from_iter(chunks.take(1000).map(|chunk| chunk.unwrap().to_vec().unwrap()));
            assert_same(&parts.concat(), &elements, "in chunks");
        }
        true
    })
}
