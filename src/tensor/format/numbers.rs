//! Elements as text, with NumPy's choice of digits and notation.

use crate::base::dtype::{DType, Scalar};

const PRECISION: usize = 8;

/// A float split at its decimal point, with the fewest digits that parse back to the same value.
struct Digits {
    whole: String,
    fraction: String,
    exponent: Option<i32>,
}

impl Digits {
    fn new(x: Scalar, is_scientific: bool, precision: usize) -> Self {
        let value = x.to_f64();
        let written = |digits: usize| {
            if is_scientific { format!("{value:.digits$e}") } else { format!("{value:.digits$}") }
        };
        let reads_back =
            |text: &String| text.parse().is_ok_and(|read| Scalar::float(x.dtype, read) == x);
        let mut digits = Self::split(
            &(0..precision).map(written).find(reads_back).unwrap_or_else(|| written(precision)),
        );
        digits.fraction.truncate(digits.fraction.trim_end_matches('0').len());
        digits
    }

    fn split(text: &str) -> Self {
        let (mantissa, exponent) =
            text.split_once('e').map_or((text, None), |parts| (parts.0, parts.1.parse().ok()));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Self { whole: whole.into(), fraction: fraction.into(), exponent }
    }

    fn exponent_text(&self, digits: usize) -> String {
        self.exponent
            .map(|exponent| format!("e{exponent:+0width$}", width = digits + 1))
            .unwrap_or_default()
    }
}

/// Formats a `bool`, an integer, NaN or an infinity. Returns `None` for a finite float.
fn format_exact(x: Scalar) -> Option<String> {
    let unused_bits = 64 - 8 * x.dtype.size();
    Some(match x.dtype {
        DType::Bool => (if x.bits == 0 { "False" } else { "True" }).into(),
        dtype if dtype.is_signed_integer() => {
            ((x.bits as i64) << unused_bits >> unused_bits).to_string()
        }
        dtype if !dtype.is_float() => x.bits.to_string(),
        _ if x.to_f64().is_finite() => return None,
        _ => x.to_f64().to_string().to_lowercase(),
    })
}

/// The magnitude from which a tensor of this type is printed in scientific notation.
fn scientific_threshold(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => 1e8,
        DType::F32 => 1e6,
        _ => 1e3,
    }
}

/// Formats the element of a tensor of rank 0.
pub(super) fn format_scalar(x: Scalar, precision: Option<usize>) -> String {
    if x.dtype.is_complex() {
        let [re, im] = x.parts().map(|part| format_scalar(part, precision));
        let [re, im] = [&re, &im].map(|text| text.strip_suffix(".0").unwrap_or(text));
        return if re == "0" { format!("{im}j") } else { format!("({re}{}j)", signed(im)) };
    }
    format_exact(x).unwrap_or_else(|| {
        let (size, limit) = (
            x.to_f64().abs(),
            if x.dtype == DType::F64 { 1e16 } else { scientific_threshold(x.dtype) },
        );
        let digits =
            Digits::new(x, size != 0.0 && !(1e-4..limit).contains(&size), precision.unwrap_or(24));
        match (digits.fraction.is_empty(), digits.exponent) {
            (true, None) => format!("{}.0", digits.whole),
            (true, Some(_)) => format!("{}{}", digits.whole, digits.exponent_text(2)),
            (false, _) => {
                format!("{}.{}{}", digits.whole, digits.fraction, digits.exponent_text(2))
            }
        }
    })
}

/// Formats the elements to one width, with their decimal points aligned.
pub(super) fn format_aligned(elements: &[Scalar], precision: Option<usize>) -> Vec<String> {
    if !elements[0].dtype.is_complex() {
        return format_reals(elements, precision, str::to_string);
    }
    let part = |at: usize| elements.iter().map(|z| z.parts()[at]).collect::<Vec<_>>();
    let with_unit =
        |word: &str| format!("{:1$}", signed(word.trim_end()) + "j", signed(word).len() + 1);
    let (re, im) = (
        format_reals(&part(0), precision, str::to_string),
        format_reals(&part(1), precision, with_unit),
    );
    re.into_iter().zip(im).map(|(re, im)| re + &im).collect()
}

fn signed(number: &str) -> String {
    if number.starts_with('-') { number.into() } else { format!("+{number}") }
}

/// `finish` changes each word before the words are padded to one width.
fn format_reals(
    elements: &[Scalar],
    precision: Option<usize>,
    finish: fn(&str) -> String,
) -> Vec<String> {
    let dtype = elements[0].dtype;
    let finite = || elements.iter().copied().filter(|&x| format_exact(x).is_none());
    let sizes = || finite().map(|x| x.to_f64().abs()).filter(|&size| size != 0.0);
    let (smallest, largest) = (sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max));
    let is_scientific =
        largest >= scientific_threshold(dtype) || smallest < 1e-4 || largest / smallest > 1000.0;

    let digits = |x: Scalar| Digits::new(x, is_scientific, precision.unwrap_or(PRECISION));
    let fraction_width = finite().map(|x| digits(x).fraction.len()).max().unwrap_or(0);
    let exponent_width = finite()
        .filter_map(|x| digits(x).exponent)
        .fold(2, |width, exponent| width.max(exponent.abs().to_string().len()));
    let word = |&x: &Scalar| {
        format_exact(x).unwrap_or_else(|| {
            // In scientific notation, a short mantissa is filled with more digits, not with spaces.
            let digits = if is_scientific {
                Digits::split(&format!("{:.fraction_width$e}", x.to_f64()))
            } else {
                digits(x)
            };
            format!(
                "{}.{:fraction_width$}{}",
                digits.whole,
                digits.fraction,
                digits.exponent_text(exponent_width)
            )
        })
    };
    let words: Vec<String> = elements.iter().map(|x| finish(&word(x))).collect();
    let min_width = if dtype == DType::Bool { "False".len() } else { 0 };
    let width = words.iter().map(String::len).fold(min_width, usize::max);
    words.into_iter().map(|word| format!("{word:>width$}")).collect()
}
