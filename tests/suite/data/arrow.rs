//! Tables passed to and from arrow-rs through Arrow's C stream interface.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::types::*;
use arrow_array::*;
use strida::io::{self, CsvOptions, Table};
use strida::prelude::*;

use super::csv::shown;
use crate::common::*;

fn imported(batches: Vec<RecordBatch>) -> strida::Result<Table> {
    let schema = batches[0].schema();
    let mut stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(
        batches.into_iter().map(Ok),
        schema,
    )));
    // SAFETY: arrow-rs made the stream, and lays it out as the specification says.
    unsafe { Table::from_arrow_stream((&raw mut stream).cast()) }
}

#[test]
fn every_flat_type_comes_in_with_its_nulls_and_offsets() -> Outcome {
    let long = "a string of more than twelve bytes";
    let text = || [Some("x"), Some("é"), None, Some(long)];
    let columns: [(&str, ArrayRef); 10] = [
        ("i", Arc::new(Int16Array::from(vec![Some(9), Some(-2), None, Some(4)]))),
        ("f", Arc::new(Float32Array::from(vec![9.0, 0.5, f32::NAN, 2.0]))),
        ("b", Arc::new(BooleanArray::from(vec![Some(true), Some(false), None, Some(true)]))),
        ("u", Arc::new(StringArray::from_iter(text()))),
        ("U", Arc::new(LargeStringArray::from_iter(text()))),
        ("v", Arc::new(StringViewArray::from_iter(text()))),
        ("d", Arc::new(DictionaryArray::<Int8Type>::from_iter(text()))),
        ("day", Arc::new(Date32Array::from(vec![Some(9), Some(-1), None, Some(59)]))),
        (
            "at",
            Arc::new(
                TimestampMillisecondArray::from(vec![Some(9), Some(1500), None, Some(-1000)])
                    .with_timezone("+02:00"),
            ),
        ),
        (
            "money",
            Arc::new(
                Decimal128Array::from(vec![Some(9), Some(-125), None, Some(10)])
                    .with_precision_and_scale(10, 2)?,
            ),
        ),
    ];
    let batch = RecordBatch::try_from_iter(columns)?;
    let labels = format!("\"é\"|-|{long:?}");
    assert_eq!(
        shown(imported(vec![batch.slice(1, 2), batch.slice(0, 0), batch.slice(3, 1)])),
        format!(
            "i=-2|NaN|4 f=0.5|NaN|2 b=\"false\"|-|\"true\" u={labels} U={labels} v={labels} d={labels} \
             day=\"1969-12-31\"|-|\"1970-03-01\" at=\"1970-01-01T00:00:01.5Z\"|-|\"1969-12-31T23:59:59Z\" money=-1.25|NaN|0.1"
        )
    );
    // Only the test still holds the buffer, so every array was released.
    assert_eq!(batch.column(0).as_primitive::<Int16Type>().values().inner().strong_count(), 1);
    Ok(())
}

#[test]
fn a_table_goes_out_with_its_types() -> Outcome {
    let text = "id,x,city,open,day,at\n9007199254740993,1.5,Oslo,True,1970-01-03,1970-01-01 00:00:01\n2,,,,,\n";
    let mut stream = io::read_csv_from(text.as_bytes(), CsvOptions::new())?.into_arrow_stream();
    // SAFETY: both libraries lay the struct out as the specification says.
    let batch =
        unsafe { RecordBatchStreamReader::from_raw((&raw mut stream).cast()) }?.next().unwrap()?;
    batch.columns().iter().try_for_each(|column| column.to_data().validate_full())?;
    let expected: [ArrayRef; 6] = [
        Arc::new(Int64Array::from(vec![9_007_199_254_740_993, 2])),
        Arc::new(Float64Array::from(vec![Some(1.5), None])),
        Arc::new(LargeStringArray::from(vec![Some("Oslo"), None])),
        Arc::new(BooleanArray::from(vec![Some(true), None])),
        Arc::new(Date32Array::from(vec![Some(2), None])),
        Arc::new(TimestampMicrosecondArray::from(vec![Some(1_000_000), None])),
    ];
    assert_eq!(batch.columns(), expected);

    let counts = Tensor::arange(0_u32, 150_000, 1)?;
    let mut stream = Table::new().with_column("n", &counts)?.into_arrow_stream();
    // SAFETY: the stream is valid, and after the first call it is a released one.
    let [first, second] = [(); 2].map(|()| unsafe { Table::from_arrow_stream(&raw mut stream) });
    assert_eq!(first?.column::<u32>("n")?, counts);
    assert!(message(second).contains("has been released"));
    Ok(())
}

#[test]
fn a_nested_column_is_refused() -> Outcome {
    let lists: ArrayRef =
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]));
    assert!(
        message(imported(vec![RecordBatch::try_from_iter([("tags", lists)])?]))
            .contains("column \"tags\" is nested")
    );
    Ok(())
}

#[test]
fn a_text_column_without_rows_is_not_numbers() -> Outcome {
    let empty: ArrayRef = Arc::new(StringArray::from(Vec::<&str>::new()));
    let table = imported(vec![RecordBatch::try_from_iter([("city", empty)])?])?;
    assert!(message(table.column::<f64>("city")).contains("column \"city\" is for text"));
    Ok(())
}
