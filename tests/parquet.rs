//! Parquet files. Those in `fixtures` were written by pyarrow and polars, in `generate_parquet.py`.

use std::error::Error;
use std::path::{Path, PathBuf};

use strida::io::{self, ParquetOptions, Table};
use strida::tensor;

type Outcome = Result<(), Box<dyn Error>>;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{name}.parquet"))
}

fn as_csv(
    tables: impl IntoIterator<Item = strida::Result<Table>>,
) -> Result<String, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let mut writer = io::create_csv(folder.path().join("x"))?;
    tables.into_iter().try_for_each(|table| writer.append(&table?))?;
    writer.finish()?;
    Ok(std::fs::read_to_string(folder.path().join("x"))?)
}

const EXPECTED: &str = r#""id","small","x","city","open","day","local","zoned","price","clock"
18446744073709551615,-128,0.5,"Oslo",true,1969-12-31,2024-02-29T13:45:07.25,2024-02-29T13:45:07.25Z,-1.25,90
0,NaN,NaN,NA,false,,,2024-02-29T13:45:07.25Z,NaN,NaN
NaN,3,-2.25,"Zürich",,9999-12-31,2024-02-29T13:45:07.25,2024-02-29T13:45:07.25Z,3,3600
7,4,1e30,"Oslo",true,2024-01-02,2024-02-29T13:45:07.25,2024-02-29T13:45:07.25Z,0,0
8,5,0.0,"'007",true,2024-01-02,1900-01-01T00:00:00,2024-02-29T13:45:07.25Z,1,0
"#;

#[test]
fn files_of_other_writers_read_whole_and_in_chunks() -> Outcome {
    for path in ["pyarrow", "polars"].map(fixture) {
        assert_eq!(as_csv([io::read_parquet(&path)])?, EXPECTED);
        assert_eq!(as_csv(io::open_parquet(&path)?.chunks(2)?)?, EXPECTED);
    }
    let groups = io::open_parquet(fixture("pyarrow"))?.row_groups();
    assert_eq!(Vec::from_iter(groups.map(|group| group.unwrap().n_rows())), [3, 2]);
    assert!(io::read_csv(fixture("polars")).unwrap_err().to_string().contains("a Parquet file"));
    Ok(())
}

#[test]
fn labels_read_alike_before_and_after_a_dictionary_overflows() -> Outcome {
    let labels = (0..300).map(|row| match row % 7 {
        3 => "NA\n".to_owned(),
        _ => format!("\"label {}\"\n", row * row % 101),
    });
    let expected = format!("label\n{}", String::from_iter(labels));
    for path in ["overflow-v1", "overflow-v2"].map(fixture) {
        assert_eq!(as_csv([io::read_parquet(&path)])?, expected);
        for rows in [1, 16, 37] {
            assert_eq!(as_csv(io::open_parquet(&path)?.chunks(rows)?)?, expected);
        }
    }
    Ok(())
}

#[test]
fn what_is_written_reads_back() -> Outcome {
    let (folder, table) = (tempfile::tempdir()?, io::read_parquet(fixture("pyarrow"))?);
    let path = folder.path().join("x.parquet");
    let mut writer = io::create_parquet(&path)?;
    writer.append(&table.slice(0..1)?)?;
    let misfit = table.slice(0..1)?.without(["small"])?.with_column("small", &tensor![300])?;
    assert!(
        writer
            .append(&misfit)
            .unwrap_err()
            .to_string()
            .contains("column \"small\": i8 cannot hold 300")
    );
    writer.append(&table.slice(1..5)?)?;
    assert!(!path.exists());
    writer.finish()?;
    // Decimals come back as floats, which are written with a point.
    let plain = |text: &str| text.replace(".0,", ",").replace(".0\n", "\n");
    assert_eq!(plain(&as_csv([io::read_parquet(&path)])?), plain(EXPECTED));
    Ok(())
}

#[test]
fn a_nested_column_is_refused_unless_it_is_skipped() -> Outcome {
    assert!(
        io::read_parquet(fixture("nested"))
            .unwrap_err()
            .to_string()
            .contains("column \"tags\" is nested")
    );
    let table =
        io::read_parquet_with(fixture("nested"), ParquetOptions::new().skip_columns(["tags"]))?;
    assert_eq!(table.numeric::<u8>()?, tensor![[1], [2]]);
    Ok(())
}

#[test]
fn damage_is_an_error_about_the_file_and_never_a_panic() -> Outcome {
    let (folder, whole) = (tempfile::tempdir()?, std::fs::read(fixture("pyarrow"))?);
    let (path, mut refused) = (folder.path().join("x.parquet"), 0);
    for at in (0..whole.len()).step_by(3) {
        let mut bytes = whole.clone();
        if at % 50 == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 1 << (at % 8)
        }
        std::fs::write(&path, bytes)?;
        match io::read_parquet(&path) {
            Ok(table) => assert_eq!(table.n_rows(), 5),
            Err(strida::Error::Format { .. }) => refused += 1,
            Err(error) => panic!("byte {at}: {error}"),
        }
    }
    assert!(refused > 100);
    Ok(())
}

#[test]
fn durations_are_seconds_whatever_their_unit() -> Outcome {
    for name in ["pyarrow-durations", "polars-durations"] {
        assert_eq!(io::read_parquet(fixture(name))?.numeric::<i32>()?, tensor![[90, 90, 90]]);
    }
    Ok(())
}

#[test]
fn numbers_from_text_get_a_type_that_loses_none_of_them() -> Outcome {
    let folder = tempfile::tempdir()?;
    let text = "code,month,x\n007,01,1.5\n7,12,10000000000000000\n";
    io::write_parquet(
        folder.path().join("x"),
        &io::read_csv_from(text.as_bytes(), io::CsvOptions::new())?,
    )?;
    let table = io::read_parquet(folder.path().join("x"))?;
    assert_eq!(table.labels("code")?, ["007", "7"]);
    assert_eq!(table.numeric::<f64>()?, tensor![[1.0, 1.5], [12.0, 1e16]]);
    Ok(())
}

#[test]
fn some_row_groups_are_read_by_themselves() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, parts) =
        (folder.path().join("parts.parquet"), [tensor![1, 2], tensor![3], tensor![4, 5]]);
    let mut writer = io::create_parquet(&path)?;
    for part in &parts {
        writer.append(&Table::new().with_column("n", part)?)?;
    }
    writer.finish()?;
    let select = |groups| io::open_parquet(&path)?.select_row_groups(groups);
    assert_eq!((select(0..3)?.n_row_groups(), select(1..3)?.n_rows()), (3, 3));
    assert_eq!(select(1..3)?.read()?.column::<i32>("n")?, tensor![3, 4, 5]);
    assert_eq!(select(1..2)?.chunks(5)?.next().unwrap()?.column::<i32>("n")?, tensor![3]);
    assert_eq!((select(0..2)?.row_groups().count(), select(3..3)?.row_groups().count()), (2, 0));
    assert!(select(2..4).unwrap_err().to_string().contains("of the 3 row groups"));
    Ok(())
}
