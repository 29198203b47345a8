//! A user's element-wise operation is as good as a built-in one.

use strida::Elementwise;
use strida::prelude::*;

use crate::common::*;

on_every_device!(a_users_operation_fuses_and_broadcasts, a_users_operation_may_change_the_type);

mod drivers {
    use super::*;

    on_gpus!(a_mistake_comes_back_with_the_compilers_log);
}

fn multiply_add() -> strida::Result<Elementwise<f32, 3>> {
    // SAFETY: the expression is plain arithmetic.
    unsafe {
        Elementwise::new("fma(x, y, z) // one rounding", |[x, y, z]: [f32; 3]| x.mul_add(y, z))
    }
}

fn a_users_operation_fuses_and_broadcasts(device: &AnyDevice) -> Outcome {
    let (a, b) = (noise::<f32>(50_000, 1), noise::<f32>(500, 2));
    let (x, y) = (vector(device, &a).reshape([100, 500])?, vector(device, &b));
    for (round, offset) in [0.25, -3.0].into_iter().enumerate() {
        let before = device.metrics();
        let result = (multiply_add()?.apply([&-&x, &y, &Tensor::scalar(offset).to(device)?])?
            * 2.0)
            .eval()?;
        let after = device.metrics();
        assert_eq!(
            (after.launches - before.launches, after.allocations - before.allocations),
            (1, 1)
        );
        assert!(
            round == 0 || after.compiles + after.cache_hits == before.compiles + before.cache_hits
        );
        let expected: Vec<f32> =
            a.iter().zip(b.iter().cycle()).map(|(a, &b)| libm::fmaf(-a, b, offset) * 2.0).collect();
        assert_same(&result.to_vec()?, &expected, "fma");
    }
    assert!(
        message(multiply_add()?.apply([&x, &x.t(), &y]))
            .starts_with("apply: shapes [100, 500] and [500, 100]")
    );
    Ok(())
}

fn a_users_operation_may_change_the_type(device: &AnyDevice) -> Outcome {
    // SAFETY: the expressions are plain arithmetic.
    let (has_bit, half) = unsafe {
        (
            Elementwise::new("x & 256", |[x]: [i32; 1]| x & 256 != 0)?,
            Elementwise::new("x", |[x]: [f16; 1]| x),
        )
    };
    let bits = has_bit.apply([&vector(device, &[255, 256, 768])])?;
    assert_eq!(bits.cast::<u8>().to_vec()?, [0, 1, 1]);
    assert!(message(half).contains("define it for f32"));
    Ok(())
}

fn a_mistake_comes_back_with_the_compilers_log(device: &AnyDevice) -> Outcome {
    // SAFETY: it does not compile.
    let broken = unsafe { Elementwise::new("x + nonesuch", |[x]: [i32; 1]| x)? };
    let (x, failed) = (vector(device, &[1, 2]), device.metrics().failed_operations);
    let text = message(broken.apply([&x])?.eval());
    assert!(text.contains("did not compile") && text.contains("nonesuch"), "{text}");
    assert_eq!((device.metrics().failed_operations - failed, x.to_vec()?), (1, vec![1, 2]));
    Ok(())
}

#[test]
fn a_panic_in_a_users_function_reaches_the_caller() -> Outcome {
    let test = |_: &AnyDevice| {
        // SAFETY: the expression is a variable.
        let picky = unsafe {
            Elementwise::new(
                "x",
                |[x]: [i32; 1]| if x % 100_000 == 99_999 { panic!("too large") } else { x },
            )?
        };
        let pending = picky.apply([&Tensor::arange(0, 1 << 22, 1)?.eval()?])? + 1;
        assert!(std::panic::catch_unwind(|| pending.eval()).is_err());
        assert_eq!(pending.get(5)?, 6, "the operand is whole");
        Ok(())
    };
    crate::run(test, "cpu")
}
