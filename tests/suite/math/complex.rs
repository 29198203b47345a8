//! Complex elements, against NumPy's values and num-complex's arithmetic.

use strida::io;
use strida::prelude::*;

use crate::common::{On, Outcome, SMALL_AND_LARGE, assert_same, message, vector};
use crate::complex::{C64, assert_near, epsilon, noisy_complex, numbers};

type C32 = Complex<f32>;

on_every_device!(
    functions_match_numpy_on_and_off_their_cuts,
    infinite_arguments_give_c99_s_values,
    arithmetic_fuses_and_rounds_as_the_textbook_formulas,
    division_and_modulus_do_not_overflow_on_the_way,
    reductions_and_scans_match_plain_loops,
    elements_move_as_pairs_of_parts_do,
    products_match_plain_loops,
);

fn archive() -> Result<io::Archive, Box<dyn std::error::Error>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, include_bytes!("../../fixtures/complex.npz"))?;
    Ok(io::open_npz(&file)?)
}

fn functions_match_numpy_on_and_off_their_cuts(device: &AnyDevice) -> Outcome {
    fn check<T: ComplexPart>(device: &AnyDevice) -> Outcome {
        let (mut archive, precision) =
            (archive()?, if T::DTYPE == DType::F32 { "single" } else { "double" });
        let z: On<Complex<T>> = archive.read_as(precision)?.eval()?.to(device)?;
        let least = crate::common::to_f64(T::min_positive_value());
        macro_rules! all {
            ($($name:ident)+) => { [$((stringify!($name), z.$name())),+] };
        }
        for (name, found) in all!(sqrt exp exp2 expm1 log log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh)
        {
            let expected = numbers(&archive.read_as::<Complex<T>>(format!("{precision} {name}"))?);
            for ((z, found), expected) in numbers(&z).into_iter().zip(numbers(&found)).zip(expected)
            {
                // The angle of `exp2` is a rounded product, so its error grows with the argument.
                let units = if name == "exp2" { 16.0 + z.im.abs() } else { 16.0 };
                let size = [expected.re, expected.im]
                    .into_iter()
                    .filter(|part| part.is_finite())
                    .fold(least, |size, part| part.abs().max(size));
                let is_near =
                    |a: f64, e: f64| a == e || (a - e).abs() <= units * epsilon::<T>() * size;
                let is_right = is_near(found.re, expected.re) && is_near(found.im, expected.im);
                // NumPy's `expm1` multiplies an infinity by a zero sine.
                let is_known = units < 1e3 && !(name == "expm1" && expected.is_nan());
                assert!(
                    is_right || !is_known,
                    "{name}({z:e}) in {} is {found:e}, not {expected:e}",
                    T::DTYPE
                );
            }
        }
        Ok(())
    }
    for_types!(check(device) for f32, f64);
    // NumPy's `log1p` loses these digits, so the values are from its series.
    let small = vector(device, &[C64::new(1e-20, 1e-10), C64::new(-3.0, -0.0)]).log1p();
    let [near, on_cut] = numbers(&small)[..] else { unreachable!() };
    assert!((near.re / 1.5e-20 - 1.0).abs() < 1e-14 && (near.im / 1e-10 - 1.0).abs() < 1e-14);
    assert!((on_cut - C64::new(2_f64.ln(), -std::f64::consts::PI)).norm() < 1e-14);
    Ok(())
}

fn infinite_arguments_give_c99_s_values(device: &AnyDevice) -> Outcome {
    use std::f64::consts::{FRAC_PI_2, PI};
    const INF: f64 = f64::INFINITY;
    type Function = fn(&On<C64>) -> On<C64>;
    let cases: [(Function, [f64; 4]); 15] = [
        (On::tanh, [INF, INF, 1.0, 0.0]),
        (On::acos, [INF, INF, PI / 4.0, -INF]),
        (On::asin, [-INF, INF, -PI / 4.0, INF]),
        (On::sqrt, [-INF, 1.0, 0.0, INF]),
        (On::sqrt, [f64::NAN, -INF, INF, -INF]),
        (On::exp, [-INF, INF, 0.0, 0.0]),
        (On::exp, [INF, 0.0, INF, 0.0]),
        (On::log, [-INF, 1.0, INF, PI]),
        (On::tanh, [INF, 1.0, 1.0, 0.0]),
        (On::cosh, [INF, 0.0, INF, 0.0]),
        (On::asinh, [INF, 1.0, INF, 0.0]),
        (On::acos, [-INF, 1.0, PI, -INF]),
        (On::atanh, [1.0, INF, 0.0, FRAC_PI_2]),
        (On::reciprocal, [INF, 1.0, 0.0, 0.0]),
        (On::asin, [INF, 0.0, FRAC_PI_2, INF]),
    ];
    for (number, (function, [x, y, re, im])) in cases.into_iter().enumerate() {
        let found = function(&vector(device, &[C64::new(x, y)])).item()?;
        crate::common::assert_close(
            &[found.re, found.im],
            &[re, im],
            1e-15,
            0.0,
            &format!("case {number}"),
        );
    }
    Ok(())
}

fn arithmetic_fuses_and_rounds_as_the_textbook_formulas(device: &AnyDevice) -> Outcome {
    fn check<T: ComplexPart>(device: &AnyDevice) -> Outcome {
        for len in SMALL_AND_LARGE {
            let [z, w] = [1, 2].map(|seed| noisy_complex::<Complex<T>>(device, &[len], seed));
            let (c, pairs) =
                (Complex::new(T::of(0.5), T::of(-2.0)), z.to_vec()?.into_iter().zip(w.to_vec()?));
            let expected: Vec<_> = pairs.clone().map(|(z, w)| z * w.conj() - c + -z * z).collect();
            assert_same(&(&z * w.conj() - c + -z.square()).to_vec()?, &expected, "a chain");
            let each = |f: &dyn Fn(C64, C64) -> C64| {
                numbers(&z).into_iter().zip(numbers(&w)).map(|(z, w)| f(z, w)).collect::<Vec<_>>()
            };
            assert_near(&(&z / &w), &each(&|z, w| z / w), 4.0, "division");
            assert_near(&z.pow(&w)?, &each(&|z, w| z.powc(w)), 30.0, "a power");
            assert_near(
                &z.pow(Complex::from(T::of(-3.0)))?,
                &each(&|z, _| z.powi(-3)),
                10.0,
                "a whole power",
            );
            assert_near(&z.arg(), &each(&|z, _| z.arg().into()), 4.0, "arg");
            assert_same(
                &(&z * &w).im().to_vec()?,
                &pairs.map(|(z, w)| (z * w).im).collect::<Vec<_>>(),
                "one part",
            );
            let mut changed = z.clone();
            changed *= &w;
            assert!(
                changed.equal(&z * &w)?.all(..)?.item()?
                    && changed.not_equal(changed.conj())?.all(..)?.item()?
            );
        }
        Ok(())
    }
    for_types!(check(device) for f32, f64);
    let z = vector(device, &[C32::i(), C32::new(0.0, 0.0)]);
    assert_eq!((C32::i() * z.pow(C32::from(2.0))?).to_vec()?, [-C32::i(), 0.0.into()]);
    assert_eq!(z.pow(z.zeros_like().eval()?)?.to_vec()?, [C32::from(1.0); 2]);
    assert_eq!(
        (z.cast::<bool>().to_vec()?, (&z + C32::from(2.5)).cast::<i32>().to_vec()?),
        (vec![true, false], vec![2, 2])
    );
    assert_eq!((&z / z.zeros_like()).is_finite().to_vec()?, [false; 2]);
    Ok(())
}

fn division_and_modulus_do_not_overflow_on_the_way(device: &AnyDevice) -> Outcome {
    for size in [f32::MAX, 1e30, 1e-30, 1e-42] {
        let z = vector(device, &[C32::new(size, size), C32::new(-size / 2.0, size)]);
        let quotients: Vec<C64> =
            numbers(&z).iter().map(|z| z / C64::new(size.into(), (-size).into())).collect();
        assert_near(&(&z / C32::new(size, -size)), &quotients, 4.0, "a quotient");
    }
    let z = vector(device, &[C64::new(3e300, 4e300), C64::new(3e-300, -4e-300)]);
    crate::common::assert_close(
        &z.modulus().to_vec()?,
        &[5e300, 5e-300],
        1e-15,
        0.0,
        "the modulus",
    );
    let factors =
        tensor![10.0_f32, 0.125, 0.8].repeat(200, 0)?.to(device)?.cast() * Complex::<f32>::i();
    assert_near(&factors.prod(..)?, &[1.0.into()], 600.0, "a product that leaves the range");
    assert_near(&factors.cumprod(0)?.slice(s![-1])?, &[1.0.into()], 600.0, "its running form");
    let from_zero = Tensor::arange(0.0_f32, 100.0, 1.0)?.to(device)?.cast::<Complex<f32>>();
    assert_eq!(from_zero.cumprod(0)?.to_vec()?, [from_zero.prod(..)?.item()? * 0.0; 100]);
    assert_eq!(vector(device, &[C64::new(1.0, 1.0); 10]).prod(..)?.item()?, C64::new(0.0, 32.0));
    assert_near(&(&z / z.clone()), &[1.0.into(); 2], 2.0, "a number by itself");
    Ok(())
}

fn reductions_and_scans_match_plain_loops(device: &AnyDevice) -> Outcome {
    fn check<T: ComplexPart>(device: &AnyDevice) -> Outcome {
        for shape @ [rows, columns] in [[3, 5], [37, 211]] {
            let z = (noisy_complex::<Complex<T>>(device, &shape, 3) * Complex::from(T::of(0.1)))
                .exp()
                .eval()?;
            for (z, len) in [(z.t(), rows), (z, columns)] {
                let all = numbers(&z);
                let each = |f: &dyn Fn(&[C64]) -> C64| all.chunks(len).map(f).collect::<Vec<_>>();
                let mean = |row: &[C64]| row.iter().sum::<C64>() / len as f64;
                let squares = |row: &[C64], about: C64| {
                    row.iter().map(|z| (z - about).norm_sqr()).sum::<f64>()
                };
                assert_near(&z.sum(1)?, &each(&|row| row.iter().sum()), 20.0, "sum");
                assert_near(&z.mean(1)?, &each(&mean), 20.0, "mean");
                assert_near(&z.prod(1)?, &each(&|row| row.iter().product()), 60.0, "prod");
                assert_near(
                    &z.norm(1)?,
                    &each(&|row| squares(row, 0.0.into()).sqrt().into()),
                    20.0,
                    "norm",
                );
                assert_near(
                    &z.std(1, 1)?,
                    &each(&|row| (squares(row, mean(row)) / (len - 1) as f64).sqrt().into()),
                    40.0,
                    "std",
                );
                let centred: Vec<_> =
                    all.chunks(len).flat_map(|row| row.iter().map(|z| z - mean(row))).collect();
                assert_near(&(&z - z.mean(Keep(1))?), &centred, 200.0, "centring");
                let running = |f: fn(C64, C64) -> C64| {
                    all.chunks(len)
                        .flat_map(|row| {
                            (1..=len).filter_map(move |end| row[..end].iter().copied().reduce(f))
                        })
                        .collect::<Vec<_>>()
                };
                assert_near(&z.cumsum(1)?, &running(|a, b| a + b), 30.0, "cumsum");
                assert_near(&z.cumprod(1)?, &running(|a, b| a * b), 60.0, "cumprod");
                assert_near(&z.prod(..)?, &[all.iter().product()], 2000.0, "the whole product");
            }
        }
        let empty = Tensor::<Complex<T>>::zeros([0, 2])?.to(device)?;
        assert_eq!(
            (numbers(&empty.sum(0)?), numbers(&empty.prod(0)?)),
            (vec![0.0.into(); 2], vec![1.0.into(); 2])
        );
        Ok(())
    }
    for_types!(check(device) for f32, f64);
    Ok(())
}

fn elements_move_as_pairs_of_parts_do(device: &AnyDevice) -> Outcome {
    fn moved<T: Number>(x: &On<T>, fill: T) -> strida::Result<Vec<On<T>>> {
        let picks = Tensor::from_vec(vec![3, -1, 3, 0], [4])?.to(x.device())?;
        let mask = Rng::new(1).bernoulli(x.shape(), 0.3)?.to(x.device())?;
        let [mut put, mut added, mut assigned] = [(); 3].map(|()| x.clone());
        put.put(&picks, x.slice(s![..4])?, 0)?;
        added.scatter_add(&picks, x.slice(s![..4])?, 0)?;
        assigned.assign(s![1.., ..;2], fill)?;
        Ok(vec![
            x.t().contiguous()?,
            x.flip(1)?.copy()?,
            x.slice(s![1.., 1..;3])?,
            x.take(&picks, 0)?,
            x.take(&picks, 1)?,
            x.filter(&mask)?,
            mask.select(x, fill)?,
            x.roll([1, 2], [0, 1])?,
            x.pad([(1, 2)])?,
            x.pad_with([(2, 1)], PadMode::Constant(fill))?,
            x.pad_with([(2, 1)], PadMode::Reflect)?,
            x.tril(0)?,
            concat([x, x], 1)?,
            stack([x, x], 2)?,
            x.full_like(fill),
            put,
            added,
            assigned,
        ])
    }
    fn check<T: ComplexPart>(device: &AnyDevice) -> Outcome {
        for shape in [[5, 7], [67, 131]] {
            let (z, fill) = (
                noisy_complex::<Complex<T>>(device, &shape, 4),
                Complex::new(T::of(2.0), T::of(3.0)),
            );
            let (re, im) = (moved(&z.re().eval()?, fill.re)?, moved(&z.im().eval()?, fill.im)?);
            for (number, found) in moved(&z, fill)?.iter().enumerate() {
                let pairs = re[number].to_vec()?.into_iter().zip(im[number].to_vec()?);
                assert_same(
                    &found.to_vec()?,
                    &pairs.map(|(re, im)| Complex::new(re, im)).collect::<Vec<_>>(),
                    &format!("case {number}"),
                );
            }
        }
        Ok(())
    }
    for_types!(check(device) for f32, f64);
    Ok(())
}

fn products_match_plain_loops(device: &AnyDevice) -> Outcome {
    fn check<T: ComplexPart>(device: &AnyDevice) -> Outcome {
        for [batch, m, k, n] in
            [[1, 70, 33, 65], [5, 3, 4, 2], [1, 1, 300, 1], [1, 40, 50, 1], [2, 1, 9, 30]]
        {
            let a = noisy_complex::<Complex<T>>(device, &[batch, m, k], 5);
            let b = noisy_complex::<Complex<T>>(device, &[batch, n, k], 6).swap_axes(1, 2)?;
            let (left, right) = (numbers(&a), numbers(&b));
            let term = |at: usize, depth: usize| {
                left[at / n * k + depth] * right[(at / (m * n) * k + depth) * n + at % n]
            };
            let expected: Vec<C64> =
                (0..batch * m * n).map(|at| (0..k).map(|depth| term(at, depth)).sum()).collect();
            assert_near(&a.matmul(&b)?, &expected, 30.0, "matmul");
            assert_near(&einsum("bik,bkj->bij", [&a, &b])?, &expected, 30.0, "einsum");
            let (mut c, i) = (Tensor::ones([m, n])?.to(device)?, Complex::<T>::i());
            gemm(i, &a.slice(s![0])?, &b.slice(s![0])?, -i, &mut c)?;
            assert_near(
                &c,
                &expected[..m * n].iter().map(|z| (z - 1.0) * C64::i()).collect::<Vec<_>>(),
                30.0,
                "gemm",
            );
        }
        Ok(())
    }
    for_types!(check(device) for f32, f64);
    Ok(())
}

#[test]
fn complex_tensors_print_as_in_numpy() {
    let z = tensor![
        [C64::new(1.0, 2.5), C64::new(-30.0, -4.0)],
        [C64::new(0.0, f64::NAN), C64::new(0.25, 0.0)]
    ];
    assert_eq!(z.to_string(), "[[  1.  +2.5j -30.  -4.j ]\n [  0.  +nanj   0.25+0.j ]]");
    assert_eq!(
        [C32::new(1.0, -2.5), C32::new(0.0, 2.0)].map(|z| Tensor::scalar(z).to_string()),
        ["(1-2.5j)", "2j"]
    );
}

#[test]
fn complex_tensors_pass_through_files_and_other_libraries() -> Outcome {
    let (folder, z) =
        (tempfile::tempdir()?, tensor![[C32::new(1.0, -2.0), C32::new(f32::INFINITY, 0.5)]].t());
    let (npy, safetensors) = (folder.path().join("z.npy"), folder.path().join("z.safetensors"));
    io::write_npy(&npy, &z)?;
    assert_eq!(io::read_npy::<C32>(&npy)?, z);
    assert!(message(io::open_npy(&npy)?.read_as::<f32>()).contains("imaginary parts"));
    io::write_safetensors(&safetensors, &[("z", &z)])?;
    assert_eq!(io::open_safetensors(&safetensors)?.read::<C32>("z")?, z);
    assert!(
        message(io::write_safetensors(&safetensors, &[("z", &z.cast::<C64>())])).contains(".npz")
    );
    assert_eq!(serde_json::from_str::<Tensor<C32>>(&serde_json::to_string(&z)?)?, z);
    assert_eq!(z.copy()?.into_array()?[[1, 0]], z[[1, 0]]);
    let exported = z.copy()?.into_dlpack()?;
    // SAFETY: the structure is valid, and is handed over once.
    unsafe {
        assert_eq!(
            exported.as_ref().dl_tensor.dtype,
            strida::dlpack::DLDataType { code: 5, bits: 64, lanes: 1 }
        );
        assert_eq!(Tensor::<C32>::from_dlpack(exported, &Cpu)?, z);
    }
    Ok(())
}
