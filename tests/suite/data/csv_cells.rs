//! CSV text across many blocks, from any source, and written back.

use strida::io::{self, ColumnKind, CsvOptions, CsvWriteOptions, Table};
use strida::prelude::*;
use strida::preprocess::*;

use super::csv::{read, read_with, shown, with_file};
use crate::common::*;

/// Hands out one to seven bytes at a time, and cannot go to another thread.
struct Trickle<'a>(&'a [u8], std::marker::PhantomData<*const ()>);

impl std::io::Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let len = buffer.len().min(1 + self.0.len() % 7);
        self.0.read(&mut buffer[..len])
    }
}

#[test]
fn quotes_and_line_endings_hold_across_blocks() -> Outcome {
    let pieces = ["\"", "\r\n", "\n", ",", " ", "é", "5\" disk", "x"];
    let cell = |row: usize| {
        format!(
            "t{}",
            String::from_iter((0..row % 9).map(|at| pieces[hash(9 * row + at) as usize % 8]))
        )
    };
    for ending in ["\n", "\r\n", "\r"] {
        let row = |row: usize| {
            format!("{row},a 5\" disk, \"{}\"{ending}", cell(row).replace('"', "\"\""))
        };
        let text = format!("n,plain,quoted{ending}") + &String::from_iter((0..120_000).map(row));
        let table =
            io::read_csv_from(Trickle(text.as_bytes(), Default::default()), CsvOptions::new())?;
        assert_eq!(table.column::<i64>("n")?, Tensor::arange(0, 120_000, 1)?);
        let (labels, codes) = (table.labels("quoted")?, table.codes("quoted")?);
        assert!(codes.iter()?.enumerate().all(|(row, &code)| labels[code as usize] == cell(row)));
        let line = 2 + text.replace("\r\n", "\n").matches(['\r', '\n']).count() - 1;
        assert!(message(read(text + "oops,a,b")).contains(&format!("line {line}, column \"n\"")));
    }
    Ok(())
}

#[test]
fn cells_beyond_the_sample_are_held_to_the_same_rules() -> Outcome {
    let with_late = |early: &str, late: &str| {
        read(format!("a,b\n{}{late}", format!("1,{early}\n").repeat(400_000)))
    };
    assert!(
        message(with_late("?", "2,4.5\n"))
            .contains("line 400002, column \"b\": \"4.5\" is a number among")
    );
    assert!(message(with_late("2", ",\n2,3\n")).contains("line 400002 has only empty cells"));
    assert_eq!(with_late("", "2,$5\n")?.column::<f32>("b")?.nan_sum(0)?.item()?, 5.0);
    assert_eq!(with_late("2024-01-02", "2,soon\n")?.kind("b")?, ColumnKind::Text);
    let text_then_numbers = format!("2,x\n{}", "3,7\n".repeat(400_000));
    assert_eq!(with_late("", &text_then_numbers)?.labels("b")?, ["7", "x"]);
    Ok(())
}

#[test]
fn every_spelling_of_a_number_is_its_own_category() -> Outcome {
    let spellings = "0 -0 0.0 00 7 07 +7 7. 7.0 7e0 70 7e1 100 1e2 1E2 1200 12e2 0.5 .5 0.50 -0.5 -.5 10.25 1000000 9007199254740993";
    let text = String::from_iter(spellings.split(' ').map(|cell| format!("padding,{cell}\n")));
    let fitted = TablePipeline::<f32>::new()
        .columns(["x"], OrdinalEncoder::new())
        .fit(&read(format!("a,x\n{text}"))?, &Cpu)?;
    let (mut found, mut written) =
        (fitted.labels("x").unwrap().to_vec(), Vec::from_iter(spellings.split(' ')));
    found.sort();
    written.sort();
    assert_eq!(found, written);
    Ok(())
}

#[test]
fn numbers_of_every_length_are_read_as_rust_reads_them() -> Outcome {
    let digits = |seed: usize, len: usize| format!("{:020}", hash(seed))[20 - len..].to_owned();
    let cell = |at: usize| {
        let (sign, whole, fraction) =
            (["", "-"][at % 2], digits(at, 1 + at / 2 % 10), digits(!at, at / 20 % 11));
        format!("{sign}{whole}.{fraction}").trim_end_matches('.').to_owned()
    };
    let table = read(format!("x\n{}", String::from_iter((0..20_000).map(|at| cell(at) + "\n"))))?;
    let expected = Vec::from_iter((0..20_000).map(|at| cell(at).parse().unwrap()));
    assert_same(&table.column::<f64>("x")?.to_vec()?, &expected, "numbers");
    Ok(())
}

#[test]
fn dates_and_booleans_are_written_plainly() -> Outcome {
    let table = read("day,open,code,note\n2024-01-02,True,007,=A1\n,,7,1/2\n")?;
    assert_eq!([table.kind("day")?, table.kind("open")?], [ColumnKind::Time, ColumnKind::Boolean]);
    with_file("", |path| {
        io::write_csv(path, &table)?;
        assert!(
            std::fs::read_to_string(path)?
                .ends_with("\n2024-01-02,True,007,\"'=A1\"\n,,7,\"'1/2\"\n")
        );
        io::write_csv_with(path, &table, CsvWriteOptions::new().escape_text(false))?;
        assert!(std::fs::read_to_string(path)?.ends_with(",\"=A1\"\n,,7,\"1/2\"\n"));
        Ok(())
    })
}

#[test]
fn any_small_table_reads_back_whole() -> Outcome {
    let texts = [
        "",
        "",
        "a",
        "b",
        " a ",
        "# x",
        "?",
        "7",
        "1,5",
        "a;b",
        "a\tb",
        "x y",
        "\"",
        "\r\n",
        "TRUE",
        "2024-01-02",
        "1st",
        "NA",
        "'",
        "'7",
        "'1'",
        "''1'",
        " ",
    ];
    let names = ["a", "b", "# y", "7", "x y", "1st", "c;d", " c", "?", "2024"];
    let (folder, mut draws) = (tempfile::tempdir()?, 0..);
    let mut below = |limit: usize| hash(draws.next().unwrap()) as usize % limit;
    let mut failures = Vec::new();
    for _ in 0..3000 {
        let (rows, first, mut table) = (below(5), below(names.len()), Table::new());
        for name in names.iter().cycle().skip(first).take(1 + below(3)) {
            table = match below(4) {
                0 => table.with_column(
                    *name,
                    &Tensor::from_vec(
                        Vec::from_iter((0..rows).map(|_| [f64::NAN, 2.0, 1.234][below(3)])),
                        [rows],
                    )?,
                )?,
                1 => table.with_times(
                    *name,
                    Vec::from_iter((0..rows).map(|_| ["", "2024-01-02"][below(2)])),
                )?,
                _ => table.with_text(
                    *name,
                    Vec::from_iter((0..rows).map(|_| texts[below(texts.len())])),
                )?,
            };
        }
        let path = folder.path().join("x.csv");
        io::write_csv(&path, &table)?;
        // A column of only missing cells has no kind to keep.
        let [back, table] =
            [io::read_csv(&path), Ok(table)].map(|table| shown(table).replace("NaN", "-"));
        failures.extend(
            (back != table).then(|| format!("{:?}: {back}", std::fs::read_to_string(&path))),
        );
    }
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures[..failures.len().min(20)].join("\n")
    );
    Ok(())
}

#[test]
fn chunks_are_appended_and_compressed() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, first) = (folder.path().join("x.csv.gz"), read("a,b\n1,x\n")?);
    let mut writer = io::create_csv(&path)?;
    writer.append(&first)?;
    assert!(message(writer.append(&read("a,c\n2,y\n")?)).contains("no column \"b\""));
    writer.append(&read("b,a\ny,2\n")?)?;
    assert!(!path.exists());
    writer.finish()?;
    let mut bytes = std::fs::read(&path)?;
    assert!(bytes.starts_with(b"\x1f\x8b"));
    assert_eq!(shown(read_with(&bytes, CsvOptions::new().columns(["b"]))), r#"b="x"|"y""#);
    assert!(message(read(&bytes[..bytes.len() - 3])).contains("cut short"));
    *bytes.iter_mut().nth_back(5).unwrap() ^= 1;
    assert!(message(read(&bytes)).contains("gzip data is damaged"));
    assert!(message(read(b"ARROW1\0\0")).contains("an Arrow file"));

    let mut writer = io::create_npy(&path)?;
    let x = Tensor::arange(0, 60_000, 1)?.reshape((2, -1))?.t();
    x.chunk(7, 0)?.iter().try_for_each(|chunk| writer.append(chunk))?;
    assert!(message(writer.append(&tensor![[1]])).contains("first axis"));
    writer.finish()?;
    assert_eq!(io::read_npy::<i32>(&path)?, x);
    Ok(())
}
