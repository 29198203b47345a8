use strida::prelude::*;

use super::mangled;
use crate::common::*;
use crate::dice::Dice;
use crate::rounds;

const NAMES: [&str; 6] = ["cpu", "cuda", "cuda:0", "cuda:77", "opencl", "opencl:0:12"];
const PIECES: [&str; 12] =
    [":", "0", "9", "-", " ", "\0", "U", "ı", "٣", "cpu", "4294967296", "18446744073709551616"];

/// The name in lower case, with `N` for each number.
fn outline(text: &str) -> String {
    let is_number = |part: &str| {
        part.bytes().all(|byte| byte.is_ascii_digit()) && part.parse::<usize>().is_ok()
    };
    let parts = text
        .trim()
        .split(':')
        .map(|part| if is_number(part) { "N".into() } else { part.to_ascii_lowercase() });
    Vec::from_iter(parts).join(":")
}

#[test]
fn a_name_opens_its_device_or_says_why_not() -> Outcome {
    let test = |_: &AnyDevice| {
        let (dice, count) = (&mut Dice::new(&[]), rounds(3000, 200_000));
        let mut names: Vec<String> =
            (0..count).map(|case| mangled(dice, NAMES[case % NAMES.len()], &PIECES)).collect();
        names.sort();
        names.dedup();
        for name in &names {
            let outline = outline(name);
            let is_name = ["cpu", "cuda", "cuda:N", "opencl", "opencl:N:N"].contains(&&outline[..]);
            let numbers = |name: &str| {
                Vec::from_iter(name.trim().split(':').skip(1).map(str::parse::<usize>))
            };
            match name.parse::<AnyDevice>().map(|device| device.to_string()) {
                Ok(opened) => assert!(
                    is_name
                        && opened[..3] == outline[..3]
                        && numbers(&opened).starts_with(&numbers(name)),
                    "{name:?} opened {opened}"
                ),
                Err(Error::Unavailable { .. }) if is_name => {}
                Err(error) => assert!(
                    !is_name && error.to_string().contains(&format!("{name:?} is not a device")),
                    "{name:?}: {error}"
                ),
            }
        }
        println!("{} distinct device names", names.len());
        Ok(())
    };
    crate::run(test, "cpu")
}
