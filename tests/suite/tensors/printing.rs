//! Printing, against what NumPy printed in `fixtures/printed.txt`.

use strida::prelude::*;

use crate::common::*;

on_every_device!(tensors_print_as_in_numpy);

fn tensors_print_as_in_numpy(device: &AnyDevice) -> Outcome {
    let cases: Vec<&str> = include_str!("../../fixtures/printed.txt").split("# ").skip(1).collect();
    assert!(cases.len() > 20);
    for case in cases {
        // The type, the shape, and values that are repeated to fill it.
        let (head, expected) = case.split_once('\n').unwrap();
        let [dtype, shape, values] = head.split('|').collect::<Vec<_>>()[..] else {
            panic!("{head}")
        };
        let shape: Vec<usize> =
            shape.split_whitespace().map(|extent| extent.parse().unwrap()).collect();
        let values = values.split_whitespace().map(|value| value.parse::<f64>().unwrap());
        let x = Tensor::from_vec(values.cycle().take(shape.iter().product()).collect(), shape)?;
        let actual = match dtype {
            "bool" => x.cast::<bool>().to(device)?.to_string(),
            "int16" => x.cast::<i16>().to(device)?.to_string(),
            "float16" => x.cast::<f16>().to(device)?.to_string(),
            "float32" => x.cast::<f32>().to(device)?.to_string(),
            _ => x.to(device)?.to_string(),
        };
        assert_eq!(actual, expected.trim_end_matches('\n'), "{head}");
    }
    Ok(())
}

#[test]
fn a_tensor_with_no_long_axis_to_shorten_is_not_printed_without_end() {
    let printed = Tensor::<u8>::zeros([2; 32]).unwrap().to_string();
    assert!(printed.ends_with("has too many axes to show; print a slice>"), "{printed}");
}

#[test]
fn precision_and_debug() {
    let x = tensor![1.0_f32 / 3.0, 2.5];
    assert_eq!(format!("{x:.3}"), "[0.333 2.5  ]");
    assert_eq!(format!("{x:.1?}"), "[0.3 2.5], shape=[2], strides=[1], f32 on cpu");
}
