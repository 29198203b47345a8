//! What the compiler says about common mistakes. Each case is compiled with `rustc`, against the
//! library that Cargo has built beside this program.

use std::io::Write;
use std::process::{Command, Stdio};

fn errors_of(statement: &str) -> String {
    let folder = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_library = |name: &str| name.starts_with("libstrida-") && name.ends_with(".rlib");
    let library = files
        .filter(|path| is_library(&path.file_name().unwrap().to_string_lossy()))
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap());
    let output = tempfile::tempdir().unwrap();
    let mut rustc = Command::new("rustc")
        .args(["-", "--edition=2024", "--crate-type=lib", "--emit=metadata", "-Awarnings"])
        .arg(format!("--extern=strida={}", library.unwrap().display()))
        .arg(format!("-Ldependency={}", folder.display()))
        .arg(format!("--out-dir={}", output.path().display()))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let arguments = "mut x: Tensor<f32>, mut wide: Tensor<f64>, gpu: CudaTensor<f32>, scale: f64";
    let source = format!("use strida::prelude::*; pub fn f({arguments}) {{ {statement}; }}");
    rustc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    String::from_utf8(rustc.wait_with_output().unwrap().stderr).unwrap()
}

#[test]
fn a_wrong_operand_says_what_to_do() {
    let cases = [
        ("&x * scale", "as f32"),
        ("scale * &x", "as f32"),
        ("x += scale", "as f32"),
        ("x.pow(scale)", "as f32"),
        ("x.assign(.., scale)", "as f32"),
        ("&x + &wide", ".cast::<f32>()"),
        ("&x + &gpu", ".to("),
        ("&x + x.sum(..)", "needs a `?`"),
        ("gemm(1.0, &x, &x, 0.0, &mut wide)", ".cast::<f32>()"),
    ];
    for (statement, advice) in cases {
        let errors = errors_of(statement);
        assert!(errors.contains(advice), "{statement}: {errors}");
    }
}

#[test]
fn literals_take_the_type_of_the_tensor() {
    assert_eq!(errors_of("(2.0 * &x).sum(..); (1.0 - wide).abs(); (2 * x.cast::<u8>()).abs()"), "");
}

#[test]
fn complex_numbers_have_no_order() {
    let on_complex = |call: &str| errors_of(&format!("x.cast::<Complex<f32>>().{call}"));
    assert_eq!(on_complex("exp().sum(..)"), "");
    for call in ["max(..)", "sort(0)", "argmin(0)", "floor()", "relu()", "median(0)"] {
        assert!(on_complex(call).contains("trait bounds were not satisfied"), "{call}");
    }
}
