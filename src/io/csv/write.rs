//! Writing a table.

use std::borrow::Cow;
use std::path::Path;

use super::cell::needs_apostrophe;
use crate::base::call::call;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::io::atomic;
use crate::io::fault::InFile;
use crate::io::table::Table;
use crate::io::table::column::{Column, LARGE, Numbers};

/// Writes a table as a comma-separated file with a header. Numbers read back exactly. A missing
/// number is written as `NaN`, and missing text as `NA`.
///
/// Text that a spreadsheet would run as a formula, or convert to a number or a date, is written
/// with a leading apostrophe. [`read_csv`](super::read_csv) removes that apostrophe.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("out.csv");
/// let table = io::Table::new().with_text("note", ["=1+1"])?.with_column("x", &tensor![0.1_f32])?;
/// io::write_csv(&path, &table)?;
/// assert_eq!(std::fs::read_to_string(&path).unwrap(), "\"note\",\"x\"\n\"'=1+1\",0.1\n");
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::InvalidArgument`] if the table has no columns.
#[doc(alias("to_csv", "savetxt"))]
pub fn write_csv(path: impl AsRef<Path>, table: &Table) -> Result<()> {
    call("write_csv", &[]).run(|| {
        if table.names.is_empty() {
            return Err(Error::argument("the table has no columns"));
        }
        let written = atomic::replace(path.as_ref(), |file| {
            // Quote all text, so that a spreadsheet that expects semicolons does not split it.
            let mut writer = csv::WriterBuilder::new()
                .quote_style(csv::QuoteStyle::NonNumeric)
                .from_writer(file);
            writer.write_record(table.names.iter().map(|name| escaped(name).into_owned()))?;
            for row in 0..table.rows {
                for column in &table.columns {
                    let cell = match &**column {
                        Column::Numbers(numbers) => written(numbers, row).into(),
                        Column::Text { codes, labels } => usize::try_from(codes[row])
                            .map_or("NA".into(), |code| escaped(&labels[code])),
                    };
                    writer.write_field(&*cell)?;
                }
                writer.write_record(None::<&[u8]>)?;
            }
            writer.flush()
        });
        written.in_file(path.as_ref())
    })
}

fn escaped(text: &str) -> Cow<'_, str> {
    if needs_apostrophe(text) { format!("'{text}").into() } else { text.into() }
}

/// Formats a number with the fewest digits that read back to the same value in its original type.
fn written(numbers: &Numbers, row: usize) -> String {
    let value = numbers.values[row];
    match (numbers.exact_at(row), numbers.origin) {
        (Some(whole), _) => whole.to_string(),
        (_, Some(DType::F16 | DType::BF16 | DType::F32)) => format!("{:?}", value as f32),
        (_, origin)
            if origin != Some(DType::F64) && value.fract() == 0.0 && value.abs() < LARGE =>
        {
            format!("{value}")
        }
        _ => format!("{value:?}"),
    }
}
