//! Fills and ranges.

use strida::prelude::*;

use crate::common::*;

on_every_device!(
    corners_of_any_identity,
    fills_and_identities,
    ranges_have_the_same_bits_everywhere,
    views_of_recipes
);

fn fills_and_identities(device: &AnyDevice) -> Outcome {
    fn case<T: Element>(device: &AnyDevice) -> Outcome {
        let eye = Tensor::<T>::eye(33)?.to(device)?;
        assert_eq!(
            eye.cast::<u8>().cpu()?,
            Tensor::from_fn([33, 33], |at| u8::from(at[0] == at[1]))?
        );
        let large = Tensor::<T>::eye(131)?.to(device)?.eval()?.cast::<u8>();
        assert_eq!(large.cpu()?, Tensor::from_fn([131, 131], |at| u8::from(at[0] == at[1]))?);
        let one = eye.get([2, 2])?;
        assert_eq!(eye.ones_like().to_vec()?, [one; 33 * 33]);
        assert_eq!(Tensor::<T>::zeros([5])?.to(device)?.to_vec()?, [T::default(); 5]);
        assert_eq!(Tensor::scalar(one).to(device)?.item()?, one);
        Ok(())
    }
    for_types!(case(device) for bool, i8, u16, f16, bf16, f32, i64, f64);
    Ok(())
}

fn ranges_have_the_same_bits_everywhere(device: &AnyDevice) -> Outcome {
    assert_eq!(Tensor::arange(i8::MAX, i8::MIN, -100)?.to(device)?.to_vec()?, [127, 27, -73]);
    assert_eq!(
        Tensor::arange(u64::MAX - 3, u64::MAX, 2)?.to(device)?.to_vec()?,
        [u64::MAX - 3, u64::MAX - 1]
    );
    let expected: Vec<f64> = (0..3000).map(|at| f64::from(at) * 0.1 - 7.0).collect();
    assert_same(&Tensor::arange(-7.0, 292.95, 0.1)?.to(device)?.to_vec()?, &expected, "arange");
    let mut expected: Vec<f32> = (0..1001).map(|at| (f64::from(at) * 0.002 - 1.0) as f32).collect();
    expected[1000] = 1.0;
    assert_same(&Tensor::linspace(-1.0, 1.0, 1001)?.to(device)?.to_vec()?, &expected, "linspace");
    Ok(())
}

fn views_of_recipes(device: &AnyDevice) -> Outcome {
    // Far too large to store: only the viewed elements are ever computed.
    let range = Tensor::arange(0_i64, 1 << 50, 1)?.reshape((-1, 1 << 20))?;
    let corner = range.slice(s![-2.., ..3;2])?.t().to(device)?;
    let last_row = (1 << 50) - (1 << 20);
    assert!(corner.is_contiguous());
    assert_eq!(
        corner.to_vec()?,
        [last_row - (1 << 20), last_row, last_row - (1 << 20) + 2, last_row + 2]
    );
    assert_eq!((range.to(device)? * 2).get([1, -1])?, (4 << 20) - 2);
    Ok(())
}

#[test]
fn lengths_of_ranges() -> Outcome {
    assert_eq!(Tensor::arange(3, 3, 1)?.shape(), [0]);
    assert_eq!(Tensor::arange(3, 0, 1)?.shape(), [0]);
    assert_eq!(Tensor::arange(0.0_f32, 0.3, 0.1)?.shape(), [3]);
    assert_eq!(Tensor::arange(0.0_f32, 33_554_432.0, 1.0)?.shape(), [1 << 25]);
    assert_eq!(Tensor::linspace(2.0, 3.0, 1)?, tensor![2.0]);
    assert_eq!(Tensor::linspace(2.0, 3.0, 0)?.shape(), [0]);
    Ok(())
}

fn corners_of_any_identity(device: &AnyDevice) -> Outcome {
    // The formula changes above 2,642,244 rows.
    for side in [2, 3, 4, 1023, 1024, 2_642_244, 2_642_245, 1 << 30] {
        let eye = Tensor::<u8>::eye(side)?.to(device)?;
        assert_eq!(eye.slice(s![-2.., -2..])?.to_vec()?, [1, 0, 0, 1], "{side}");
        assert_eq!(eye.slice(s![..2, ..2])?.to_vec()?, [1, 0, 0, 1], "{side}");
        assert_eq!((eye.get([0, -1])?, eye.get([-1, 0])?), (0, 0), "{side}");
    }
    Ok(())
}

#[test]
fn a_function_gets_each_index_in_order() -> Outcome {
    let digits = |at: &[usize]| at.iter().fold(9, |number, &digit| 10 * number + digit as u32);
    assert_eq!(Tensor::from_fn([0_usize; 0], digits)?.item()?, 9);
    assert_eq!(Tensor::from_fn([2, 1, 2], digits)?.to_vec()?, [9000, 9001, 9100, 9101]);
    assert!(
        Tensor::from_fn([2, 0], digits)?.is_empty() && Tensor::from_fn([0, 2], digits)?.is_empty()
    );
    Ok(())
}
