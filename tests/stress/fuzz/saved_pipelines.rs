//! Saved pipelines, damaged by accident and then forged with a checksum that fits.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use sha2::{Digest, Sha256};
use strida::prelude::*;
use strida::preprocess::FittedPipeline;

use super::fuzz;
use crate::common::*;
use crate::dice::Dice;
use crate::rounds;

/// It has every kind of step.
const SAVED: &[u8] = include_bytes!("../../fixtures/pipeline-v1.safetensors");

fn transformed(bytes: &[u8], folder: &tempfile::TempDir) -> strida::Result<Vec<f64>> {
    let path = folder.path().join("pipeline");
    std::fs::write(&path, bytes).unwrap();
    let pipeline = FittedPipeline::<f64, _>::load(&path, &Cpu)?;
    pipeline.transform(&Tensor::full([3, 4], f64::NAN)?)?.to_vec()
}

#[test]
fn damage_is_refused_or_changes_nothing() -> Outcome {
    let test = |_: &AnyDevice| {
        let (folder, count, mut refused) = (tempfile::tempdir()?, rounds(2000, 100_000), 0);
        let intact = transformed(SAVED, &folder)?;
        for seed in 0..count {
            let (mut bytes, dice) = (SAVED.to_vec(), &mut Dice::new(&[seed]));
            let (at, other) = (dice.below(bytes.len()), dice.below(bytes.len()));
            match dice.below(6) {
                0 => bytes.truncate(at),
                1 => _ = bytes.remove(at),
                2 => bytes.swap(at, other),
                3 => bytes[at] = dice.pick(b"0123456789-.,[]{}\""),
                _ => bytes[at] ^= 1 << dice.below(8),
            }
            match transformed(&bytes, &folder) {
                Ok(result) => assert_same(&result, &intact, &format!("seed {seed}")),
                Err(Error::Format { .. }) => refused += 1,
                Err(error) => panic!("seed {seed}: {error}"),
            }
        }
        println!("{refused} of {count} damaged files were refused");
        Ok(())
    };
    crate::run(test, "cpu")
}

struct Member {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

fn forge(dice: &mut Dice, members: &mut Vec<Member>, notes: &mut HashMap<String, String>) {
    let counts = [0, 1, 2, 3, 7, 64, 1 << 20, 1 << 32, 1 << 62, u64::MAX];
    let floats = [f64::NAN, f64::INFINITY, -1.0, f64::MAX, 0.0].map(f64::to_bits);
    let [at, other] = [(); 2].map(|()| dice.below(members.len()));
    let places = [at, other].map(|at| members[at].name.split_once('/').unwrap().0.to_owned());
    let Member { dtype, shape, bytes, .. } = &mut members[at];
    let (size, len) = (dtype.bitsize() / 8, shape.iter().product::<usize>());
    match dice.below(10) {
        0 => _ = members.remove(at),
        1 => _ = notes.insert(places[0].clone(), notes[&places[1]].clone()),
        2 if size == 8 => *dtype = dice.pick(&[Dtype::F64, Dtype::U64, Dtype::I64]),
        3 => *shape = dice.pick(&[vec![len], vec![1, len], vec![len, 1]]),
        4 => {
            *shape = dice.pick(&[
                vec![],
                vec![0],
                vec![1],
                vec![len + 1],
                vec![len / 2],
                vec![0, 1 << 40],
            ]);
            bytes.resize(shape.iter().product::<usize>() * size, 0);
        }
        _ if *dtype == Dtype::BOOL => bytes.iter_mut().for_each(|byte| *byte = dice.below(2) as u8),
        _ if len > 0 => {
            let value = dice.pick(if *dtype == Dtype::F64 { &floats[..] } else { &counts });
            bytes[dice.below(len) * size..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        _ => {}
    }
}

/// The file after some changes, signed as docs/preprocessing.md describes.
fn forged(dice: &mut Dice, changes: usize) -> Vec<u8> {
    let mut notes = SafeTensors::read_metadata(SAVED).unwrap().1.metadata().clone().unwrap();
    let member = |(name, view): (String, TensorView)| Member {
        name,
        dtype: view.dtype(),
        shape: view.shape().into(),
        bytes: view.data().into(),
    };
    let mut members =
        Vec::from_iter(SafeTensors::deserialize(SAVED).unwrap().tensors().into_iter().map(member));
    members.sort_by_key(|member| {
        member.name.split_once('/').map(|(place, name)| (place.to_owned(), name.to_owned()))
    });
    (0..changes).for_each(|_| forge(dice, &mut members, &mut notes));
    let mut digest = Sha256::new();
    for (place, kind) in BTreeMap::from_iter(&notes) {
        if place.starts_with("step") {
            digest.update(format!("{place} {kind}\n"));
        }
    }
    for Member { name, dtype, shape, bytes } in &members {
        let mut words = vec![name.clone(), dtype.to_string().to_lowercase()];
        words.extend(shape.iter().map(usize::to_string));
        digest.update([(words.join(" ") + "\n").as_bytes(), bytes].concat());
    }
    notes.insert("strida.preprocess.sha256".into(), format!("{:x}", digest.finalize()));
    let views = members.iter().map(|member| {
        (&member.name, TensorView::new(member.dtype, member.shape.clone(), &member.bytes).unwrap())
    });
    safetensors::serialize(views, Some(notes)).unwrap()
}

#[test]
fn a_forgery_is_an_error_or_a_result_and_never_a_panic() -> Outcome {
    let (folder, turn) = (tempfile::tempdir()?, crate::turn());
    let unchanged = transformed(&forged(&mut Dice::new(&[]), 0), &folder)?;
    assert_same(&unchanged, &transformed(SAVED, &folder)?, "signed again");
    drop(turn);
    fuzz("forged pipelines", rounds(3000, 100_000), &|dice| {
        let changes = 1 + dice.below(3);
        transformed(&forged(dice, changes), &folder).is_ok()
    })
}
