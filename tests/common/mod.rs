//! What the test programs share: one body for every device, and ways to compare.
#![allow(dead_code, unused_macros, reason = "each program uses a part of this")]

use strida::prelude::*;

/// A test body fails on any error.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A tensor on the device under test.
pub type On<T> = Tensor<T, AnyDevice>;

/// Makes a test of each function for each device. Those that need hardware show as ignored, and
/// fail if they are asked for without it.
macro_rules! on_every_device {
    ($($test:ident),+ $(,)?) => {
        on_every_device!(@device cpu, "cpu", [], $($test)+);
        on_gpus!($($test),+);
    };
    (@device $module:ident, $name:literal, $attributes:tt, $($test:ident)+) => {
        mod $module {
            $(on_every_device!(@test $name, $attributes, $test);)+
        }
    };
    (@test $name:literal, [$($attribute:meta)?], $test:ident) => {
        #[test]
        $(#[$attribute])?
        fn $test() -> $crate::common::Outcome {
            $crate::run(super::$test, $name)
        }
    };
}

/// The same without the host, for tests of transfers and of compiled kernels.
macro_rules! on_gpus {
    ($($test:ident),+ $(,)?) => {
        on_every_device!(@device cuda, "cuda", [ignore = "needs an NVIDIA GPU"], $($test)+);
        on_every_device!(@device opencl, "opencl", [ignore = "needs an OpenCL device"], $($test)+);
    };
}

/// Makes a test of each function of a `Cuda`.
macro_rules! on_cuda {
    ($($test:ident),+ $(,)?) => {
        mod cuda {
            $(
                #[test]
                #[ignore = "needs an NVIDIA GPU"]
                fn $test() -> $crate::common::Outcome {
                    $crate::run(|device| super::$test(&device.clone().try_into()?), "cuda")
                }
            )+
        }
    };
}

/// Calls a generic function for each of some element types.
macro_rules! for_types {
    ($function:ident $arguments:tt for floats) => { for_types!($function $arguments for f16, bf16, f32, f64) };
    ($function:ident $arguments:tt for integers) => {
        for_types!($function $arguments for u8, i8, u16, i16, u32, i32, u64, i64)
    };
    ($function:ident $arguments:tt for $($T:ty),+) => {{ $($function::<$T> $arguments?;)+ }};
}

/// Lengths on either side of the size up to which the host computes at once.
pub const SMALL_AND_LARGE: [usize; 2] = [7, 5003];

pub fn to_f64<T: Real>(x: T) -> f64 {
    x.to_f64().unwrap()
}

pub fn doubles<T: Real, D: Device>(tensor: &Tensor<T, D>) -> Vec<f64> {
    tensor.to_vec().unwrap().into_iter().map(to_f64).collect()
}

/// A stored vector on the device.
pub fn vector<T: Element>(device: &AnyDevice, elements: &[T]) -> Tensor<T, AnyDevice> {
    Tensor::from_slice(elements, [elements.len()]).unwrap().to(device).unwrap()
}

/// Well-mixed bits that owe nothing to the library's own generator (SplitMix64).
pub fn hash(index: usize) -> u64 {
    rand_philox::splitmix64(index as u64)
}

/// Values spread over -1 to 1.
pub fn noise<T: Float>(len: usize, seed: usize) -> Vec<T> {
    (0..len)
        .map(|index| T::of(hash(index + (seed << 32)) as i64 as f64 / i64::MAX as f64))
        .collect()
}

/// A stored tensor of [`noise`] on the device.
pub fn noisy<T: Float>(device: &AnyDevice, shape: &[usize], seed: usize) -> Tensor<T, AnyDevice> {
    Tensor::from_vec(noise(shape.iter().product(), seed), shape).unwrap().to(device).unwrap()
}

/// Equal bits, except that any NaN matches any other.
#[track_caller]
#[allow(clippy::eq_op)]
pub fn assert_same<T: Element>(actual: &[T], expected: &[T], what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}: lengths");
    for (index, (a, e)) in actual.iter().zip(expected).enumerate() {
        let is_same =
            strida::bytemuck::bytes_of(a) == strida::bytemuck::bytes_of(e) || (a != a && e != e);
        assert!(is_same, "{what}: element {index} of {} is {a:?}, not {e:?}", T::DTYPE);
    }
}

/// Within `absolute + relative * |expected|`. Infinities and NaN must match.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], relative: f64, absolute: f64, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}: lengths");
    for (index, (&a, &e)) in actual.iter().zip(expected).enumerate() {
        let is_near = e.is_finite() && (a - e).abs() <= absolute + relative * e.abs();
        assert!(
            is_near || a == e || (a.is_nan() && e.is_nan()),
            "{what}: element {index} is {a:e}, not {e:e}"
        );
    }
}

/// The message of a call that must fail.
#[track_caller]
pub fn message<T>(outcome: strida::Result<T>) -> String {
    outcome.err().expect("the call should have failed").to_string()
}

const ROLE: &str = "STRIDA_TEST_ROLE";

/// Which of a test's children this process is, if any.
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// Runs the calling test again, in a process of its own, and returns its standard error.
pub fn run_child(role: &str, variables: &[(&str, &str)]) -> String {
    let test = std::thread::current().name().unwrap().to_owned();
    // A program for another processor needs its emulator to start.
    let mut words = std::env::var_os("STRIDA_TEST_RUNNER")
        .into_iter()
        .chain([std::env::current_exe().unwrap().into()]);
    let mut child = std::process::Command::new(words.next().unwrap());
    child
        .args(words)
        .args(["--include-ignored", "--exact", &test])
        .env(ROLE, role)
        .env_remove("STRIDA_DEVICE")
        .envs(variables.iter().copied());
    let output = child.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains(" 1 passed"), "as {role}: {report}");
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// Runs the rest of the calling test in a process of its own.
pub fn in_a_child(test: impl FnOnce() -> Outcome) -> Outcome {
    if role().is_some() {
        return test();
    }
    run_child("alone", &[]);
    Ok(())
}

/// A stored matrix on the device, from its elements' rows and columns.
pub fn matrix<T: Float>(
    device: &AnyDevice,
    [rows, columns]: [usize; 2],
    element: impl Fn(usize, usize) -> f64,
) -> Tensor<T, AnyDevice> {
    let elements = (0..rows * columns).map(|at| T::of(element(at / columns, at % columns)));
    Tensor::from_vec(elements.collect(), [rows, columns]).unwrap().to(device).unwrap()
}

/// `x` times 2 to the power of `exponent`, rounded once.
pub fn scaled(x: f64, exponent: i32) -> f64 {
    libm::scalbn(x, exponent)
}

/// A temporary folder that the kernel cache trusts, whatever the umask.
pub fn private_folder() -> std::io::Result<tempfile::TempDir> {
    let builder = &mut tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir()
}
