//! CSV files as people save them, and as they should not.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use strida::io::{self, CsvOptions, Table};
use strida::prelude::*;

use crate::common::*;

pub fn with_file<R>(bytes: impl AsRef<[u8]>, work: impl FnOnce(&std::path::Path) -> R) -> R {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&file, bytes).unwrap();
    work(&file)
}

pub fn read_with(bytes: impl AsRef<[u8]>, options: CsvOptions) -> strida::Result<Table> {
    with_file(bytes, |path| io::read_csv_with(path, options))
}

pub fn read(bytes: impl AsRef<[u8]>) -> strida::Result<Table> {
    read_with(bytes, CsvOptions::new())
}

/// Each column as `name=cell|cell`, with text in quotes.
pub fn shown(table: strida::Result<Table>) -> String {
    let table = match table {
        Ok(table) => table,
        Err(error) => return error.to_string(),
    };
    let column = |name: &String| {
        let cells: Vec<String> = match table.labels(name) {
            Ok(labels) => {
                let label = |&code: &i64| {
                    usize::try_from(code).map_or("-".into(), |code| format!("{:?}", labels[code]))
                };
                table.codes(name).unwrap().to_vec().unwrap().iter().map(label).collect()
            }
            Err(_) => table
                .column::<f64>(name)
                .unwrap()
                .to_vec()
                .unwrap()
                .iter()
                .map(f64::to_string)
                .collect(),
        };
        format!("{name}={}", cells.join("|"))
    };
    table.names().iter().map(column).collect::<Vec<_>>().join(" ")
}

const CLEAN: &str =
    "id,day,kind,size\n1,2024-01-02,red oak,1.5\n2,2024-02-13,élm,NA\n3,2024-03-04,,-1200.25\n";
const TABLE: &str = r#"id=1|2|3 day="2024-01-02"|"2024-02-13"|"2024-03-04" kind="red oak"|"élm"|- size=1.5|NaN|-1200.25"#;

#[test]
fn every_way_of_saving_gives_the_same_table() {
    let semicolons = CLEAN.replace(',', ";");
    let quoted = CLEAN
        .lines()
        .map(|line| format!("\"{}\"\n", line.replace(',', "\",\"")))
        .collect::<String>();
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}")
        .replace(',', "\t")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let ways = [
        CLEAN.to_owned(),
        semicolons.replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', "|"),
        CLEAN
            .replace(",,", ",NA,")
            .replace("red oak", "\"red oak\"")
            .replace(',', "   ")
            .replace('\n', " \n  "),
        CLEAN.replace(',', ", "),
        quoted.replace('.', ","),
        quoted.replace(",\"", ", \""),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n  \n") + ",,,\n,,,",
        CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1),
        CLEAN.replacen('\n', ",\n", 1),
        format!("# id, day, kind, and size\n# of \"ours\n#\n{CLEAN}"),
        CLEAN.replace("NA", "NaN"),
        CLEAN.replace("NA", ""),
        CLEAN.replace("1.5", "+15E-1"),
        format!("Trees of the park, 2024\n\n{CLEAN}"),
        format!("Trees,,,\nRows:,3,,\n,,,\n{CLEAN}"),
        format!("# made by a script\n# of ours\n{CLEAN}"),
        format!("sep=;\n{semicolons}"),
        format!("Trees, by size\n{}", semicolons.replace('.', ",")),
        semicolons,
        quoted,
    ];
    for bytes in ways.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(shown(read(&bytes)), TABLE, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn small_and_odd_tables() {
    let expected = [
        ("\u{feff}1.5,2\r\n3,4\r\n", "0=1.5|3 1=2|4"),
        ("1,5;2\n3,25;4\n", "0=1.5|3.25 1=2|4"),
        ("1,5;2,5\n3,5;4,5\n", "0=1.5|3.5 1=2.5|4.5"),
        ("a;b\n1,234;2\n", "a=1.234 b=2"),
        ("# x y\n1.0e+00 2\n3 4\n", "0=1|3 1=2|4"),
        ("# x,y\n1,2\n", "x=1 y=2"),
        ("oak,1\nelm,2\n", r#"0="oak"|"elm" 1=1|2"#),
        ("7\n8\n", "0=7|8"),
        ("a,b,\nx,y,\nz,w,note\nq,r,\n", r#"a="x"|"z"|"q" b="y"|"w"|"r" 2=-|"note"|-"#),
        ("a,\tb\n1.5,\t2\n4,\t5\n", "a=1.5|4 b=2|5"),
        ("a, b\n1, \"x, y\"\n", r#"a=1 b="x, y""#),
        ("Survey\n\nheight\n1\n2\n", "height=1|2"),
        ("Survey, May\n\na,b\n1,2\n", "a=1 b=2"),
        ("date\n3 May 2020\n4 May 2020\n", r#"date="3 May 2020"|"4 May 2020""#),
        ("zip,month\n01234,01\n10501,12\n", r#"zip="01234"|"10501" month=1|12"#),
        ("1999,1\n2000,2\n", "0=1999|2000 1=1|2"),
        ("1,2,3\n4,5,6.5\n", "0=1|4 1=2|5 2=3|6.5"),
        ("1,2\n", "0=1 1=2"),
        ("x\n1.5\n\n-inf\n", "x=1.5|-inf"),
        ("a,b\n", "a= b="),
        ("full name\nAnn Lee\nBo Ray\n", r#"full name="Ann Lee"|"Bo Ray""#),
        ("day\n1/2/2024\n3/4/2024\n", r#"day="1/2/2024"|"3/4/2024""#),
        (",a,a\n0,1,2\n", "0=0 a=1 a.1=2"),
        ("a,b\n1,\n2,\n", "a=1|2 b=NaN|NaN"),
        ("a,b\nx,\n1st,2\n", r#"a="x"|"1st" b=NaN|2"#),
        ("a,tags\n1,x;y\n2,z;w\n", r#"a=1|2 tags="x;y"|"z;w""#),
        (
            "a,b\n1,\"say \"\"hi\"\",\r\nthen go\"\n2,it's\n",
            r#"a=1|2 b="say \"hi\",\r\nthen go"|"it's""#,
        ),
        ("y\n1.5\n\"\"\n3.5", "y=1.5|NaN|3.5"),
        (
            "# measured daily, at noon\ncity,kind\nOslo,rain\nRome,sun",
            r#"city="Oslo"|"Rome" kind="rain"|"sun""#,
        ),
        ("x,y,z\n1.5,2,3,\n4.5,5,6,", "x=1.5|4.5 y=2|5 z=3|6"),
        ("\"h\" \"w\"\n\"1\" 1.5 60\n\"2\" 1.7 72", "0=1|2 h=1.5|1.7 w=60|72"),
        ("a,b,c\nUS$3.00,₹300,1.5%\n-US$4.50,₹0,-2%", "a=3|-4.5 b=300|0 c=0.015|-0.02"),
        ("a,b\n\"1,234.5\",($3.00)\n\"2,000\",\"$1,000.00\"", "a=1234.5|2000 b=-3|1000"),
        ("a;b\n0,5;2 €\n1.234,5;1\u{a0}234,5 €\n", "a=0.5|1234.5 b=2|1234.5"),
        ("a,n\n\" a\",1\n\"a\",\" 2\"\n\"a \",3", r#"a=" a"|"a"|"a " n=1|2|3"#),
        ("# body mass\n1\n2", "body mass=1|2"),
        ("title\n\"Low\" live\n\"High\" again", r#"title="Low live"|"High again""#),
        ("a,a,a.1\n1,2,3", "a=1 a.2=2 a.1=3"),
        ("code,n\nA1,1\nB2,2\n17,3\n", r#"code="A1"|"B2"|"17" n=1|2|3"#),
    ];
    for (text, table) in expected {
        assert_eq!(shown(read(text)), table, "{text}");
    }
}

#[test]
fn what_is_unclear_names_its_place_and_the_option_that_settles_it() {
    let new = CsvOptions::new;
    let cases: [(&[u8], &str, &str, CsvOptions, &str); 28] = [
        (
            b"a,b\nr1,x,y\nr2,z,w\n",
            "line 1 has 2 cells",
            "delimiter",
            new().skip_lines([1]).header(false),
            r#"0="r1"|"r2" 1="x"|"z" 2="y"|"w""#,
        ),
        (
            b"n\tt\n1\t\"Hi\n2\tsaid \"no\"\n",
            "line 2, column 2",
            "quote",
            new().quote(0),
            r#"n=1|2 t="\"Hi"|"said \"no\"""#,
        ),
        (
            b"land,2020\nPeru,0.5\n",
            "line 1, column 2",
            "header",
            new().header(true),
            r#"land="Peru" 2020=0.5"#,
        ),
        (
            b"400,410,420\n0.1,0.2,0.3\n",
            "line 1, column 1",
            "header",
            new().header(true),
            "400=0.1 410=0.2 420=0.3",
        ),
        (b",0\n0,5\n1,3\n", "line 1, column 2", "header", new().header(true), "0.1=0|1 0=5|3"),
        (
            b"a\tb\n1,234\t2\n",
            "line 2, column \"a\"",
            "`thousands`",
            new().thousands(','),
            "a=1234 b=2",
        ),
        (
            b"a;b\n1.234;2\n",
            "line 2, column \"a\"",
            "decimal_comma",
            new().decimal_comma(false),
            "a=1.234 b=2",
        ),
        (
            b"a,b\n1,2\n,\n3,4\n,\n",
            "line 3 has only empty",
            "keep_empty_rows",
            new().keep_empty_rows(true),
            "a=1|NaN|3|NaN b=2|NaN|4|NaN",
        ),
        (
            b"a,b\n\"\",\"\"\n3,4\n",
            "line 2 has only empty",
            "keep_empty_rows",
            new().keep_empty_rows(false),
            "a=3 b=4",
        ),
        (
            b"1,?,3.5\n2,4,5.5\n3,6,7.5\n",
            "line 1, column \"1\": \"?\"",
            "missing",
            new().missing(["?"]),
            "0=1|2|3 1=NaN|4|6 2=3.5|5.5|7.5",
        ),
        (
            b"a,b\n1,?\n2,?\n3,4.5\n",
            "\"?\" is text among numbers",
            "missing",
            new().missing(["?"]),
            "a=1|2|3 b=NaN|NaN|4.5",
        ),
        (
            b"a,b\n1.5,x\n\"1,250\",y\n",
            "line 3, column \"a\"",
            "thousands",
            new().thousands(','),
            r#"a=1.5|1250 b="x"|"y""#,
        ),
        (
            b"# id,full name\na1,Bob\n",
            "line 1 could be a comment",
            "header(true)",
            new().header(true),
            r#"id="a1" full name="Bob""#,
        ),
        (
            b"# source,NOAA\ncity,kind\nOslo,rain\n",
            "line 1",
            "skip_lines([1])",
            new().skip_lines([1]),
            r#"city="Oslo" kind="rain""#,
        ),
        (b"p\nR$ 1.234\n", "line 2", "thousands", new().thousands('.'), "p=1234"),
        (
            b"a,b\r\r1,2\r#DIV/0!,3\r",
            "line 4, column \"a\"",
            "missing",
            new().missing(["#DIV/0!", "2"]),
            "a=1|NaN b=NaN|3",
        ),
        (
            b"a,b\n$5,2\n7%,3\n",
            "line 3, column \"a\"",
            "text_columns",
            new().text_columns(["a"]),
            r#"a="$5"|"7%" b=2|3"#,
        ),
        (
            b"a,b\nkg,m\n1,2\n3,4\n",
            "line 2, column \"a\"",
            "skip_lines([2])",
            new().skip_lines([2]),
            "a=1|3 b=2|4",
        ),
        (
            b"a,b\r\n1,2\r\n3,4\r\n5\r\n",
            "line 4, column 2",
            "skip_lines([4])",
            new().skip_lines([4]),
            "a=1|3 b=2|4",
        ),
        (
            b"a,b\n1,2\n3,4,5\n6,7\n",
            "line 3, column 3",
            "skip_lines([3])",
            new().skip_lines([3]),
            "a=1|6 b=2|7",
        ),
        (
            b"size\n1,5\n2,5\n",
            "line 1 has 1 cells",
            "delimiter",
            new().delimiter(b';'),
            "size=1.5|2.5",
        ),
        (
            b"land,2019,2020\nPeru,1,2\n",
            "line 1, column 2",
            "header",
            new().header(true),
            r#"land="Peru" 2019=1 2020=2"#,
        ),
        (b"0,1\n0.5,2.5\n", "line 1, column 1", "header", new().header(true), "0=0.5 1=2.5"),
        (b"a,7\n1,2\n", "line 1, column 2", "header", new().header(true), "a=1 7=2"),
        (
            b"oak,red\nelm,red\n",
            "line 1, column 2",
            "header",
            new().header(false),
            r#"0="oak"|"elm" 1="red"|"red""#,
        ),
        (
            b"a,b\n1,\xe9lm\n",
            "line 2, column \"b\"",
            "encoding",
            new().encoding("windows-1252"),
            r#"a=1 b="élm""#,
        ),
        (
            b"a,b\n1,x\n2,\"y\n3,z\n",
            "line 3, column 2",
            "quote",
            new().quote(b'\''),
            r#"a=1|2|3 b="x"|"\"y"|"z""#,
        ),
        (
            b"a,b\n'1','x'\n",
            "line 2, column \"a\"",
            "text_columns",
            new().quote(b'\''),
            r#"a=1 b="x""#,
        ),
    ];
    for (bytes, place, option, options, table) in cases {
        let (error, text) = (shown(read(bytes)), String::from_utf8_lossy(bytes));
        assert!(
            error.starts_with("read_csv: ") && error.contains(place) && error.contains(option),
            "{text}: {error}"
        );
        assert_eq!(shown(read_with(bytes, options)), table, "{text}");
    }
    assert!(message(read("\n\n")).ends_with("the file has no rows"));
    assert!(message(read(b"PK\x03\x04junk")).contains("it is not UTF-8 text"));
    assert!(
        message(read_with(CLEAN, new().text_columns(["nope"])))
            .contains("the options name a column \"nope\"")
    );
    assert!(
        message(read_with(CLEAN, new().encoding("latin-99")))
            .ends_with("is not the name of an encoding")
    );
}

#[test]
fn large_integers_stay_exact_or_are_refused() -> Outcome {
    let table = read(
        "id,wide,x\n9007199254740993,18446744073709551615,1.5\n\n-9223372036854775807.0,3,\n",
    )?;
    assert_eq!(table.column::<i64>("id")?, tensor![9_007_199_254_740_993, -i64::MAX]);
    assert_eq!(table.column::<u64>("wide")?, tensor![u64::MAX, 3]);
    assert!(
        message(table.numeric::<f64>())
            .contains("line 2, column \"id\": f64 cannot hold 9007199254740993 exactly")
    );
    assert!(message(table.column::<u64>("id")).contains("line 4, column \"id\""));
    assert!(
        message(table.column::<i64>("x")).contains("line 2, column \"x\": i64 cannot hold 1.5")
    );
    assert!(message(read("a,b\n1,\n")?.column::<u8>("b")).contains("the cell is missing"));
    assert!(message(read("a\n70000\n")?.column::<f16>("a")).contains("f16 cannot hold 70000"));
    assert!(message(read(format!("id\n{}\n", "7".repeat(45)))).contains("too many digits"));
    Ok(())
}

#[test]
fn columns_are_picked_by_name() -> Outcome {
    let table = read(CLEAN)?;
    assert_eq!(
        (table.n_rows(), table.numeric_names()),
        (3, vec!["id".to_owned(), "size".to_owned()])
    );
    assert_eq!(table.select::<f32>(["size", "id"])?.as_slice()?[..2], [1.5, 1.0]);
    assert_eq!(table.without(["size"])?.numeric::<u8>()?, tensor![[1], [2], [3]]);
    assert_same(
        &table
            .without(["id", "size", "day"])?
            .with_labels("kind", ["red oak", "élm"])?
            .encoded::<f32>()?
            .to_vec()?,
        &[0.0, 1.0, f32::NAN],
        "encoded",
    );
    assert!(
        message(table.column::<f64>("kind"))
            .contains("line 2, column \"kind\": \"red oak\" is text")
    );
    assert_eq!(
        message(table.without(["ID"])),
        r#"without: there is no column "ID"; there are ["id", "day", "kind", "size"]"#
    );
    let known = read_with(CLEAN, CsvOptions::new().labels("kind", ["élm", "ash"]))?;
    assert_eq!(
        (known.labels("kind")?.join(" "), known.codes("kind")?),
        ("élm ash red oak".into(), tensor![2, 0, -1])
    );
    Ok(())
}

#[test]
fn chunks_make_up_a_file_longer_than_its_sample() -> Outcome {
    let row = |at: usize| {
        format!("{at},\"t\n{}\",{}\r\n", 9 - at / 9000, if at == 49_999 { "late" } else { "" })
    };
    let text = "n,kind,note\r\n".to_owned() + &(0..50_000).map(row).collect::<String>();
    let done = Arc::new(AtomicU64::new(0));
    let seen = done.clone();
    let options =
        CsvOptions::new().on_progress(move |at| seen.store(100 * at.done / at.total, Relaxed));
    let whole = read_with(&text, options)?;
    assert_eq!(
        (whole.column::<i64>("n")?, whole.labels("note")?),
        (Tensor::arange(0, 50_000, 1)?, &["late".to_owned()][..])
    );
    assert_eq!((whole.codes("note")?.sum(0)?.item()?, done.load(Relaxed)), (-49_999, 100));

    let chunks = |options| {
        with_file(&text, |path| {
            io::open_csv_with(path, options)?.chunks(7000)?.collect::<Result<Vec<_>, _>>()
        })
    };
    assert!(
        message(chunks(CsvOptions::new()))
            .contains("line 100001, column \"note\": \"late\" is text among numbers")
    );
    let chunks = chunks(CsvOptions::new().text_columns(["note"]))?;
    let codes = concat(chunks.iter().map(|chunk| chunk.codes("kind").unwrap()), 0)?;
    let labels = chunks[7].labels("kind")?;
    assert!(
        codes
            .iter()?
            .enumerate()
            .all(|(at, &code)| labels[code as usize] == format!("t\n{}", 9 - at / 9000))
    );
    assert_eq!(codes.numel(), 50_000);
    Ok(())
}

#[test]
fn what_is_written_reads_back_and_text_stays_text() -> Outcome {
    let risky = [
        "=1+1",
        "+x",
        "-2",
        "@SUM(A1)",
        "007",
        "1e5",
        "1/2",
        "TRUE",
        "NA",
        "'=a",
        "$5",
        "a,\"b\";\nc",
        "it's",
        "",
        "-'",
    ];
    let len = risky.len();
    let table = Table::new()
        .with_text("=cmd", risky)?
        .with_column("2020", &(Tensor::arange(0, len as i64, 1)? + (1 << 60)))?
        .with_column("x", &(Tensor::arange(0.0, len as f64, 1.0)? - 1.0).sqrt())?
        .with_column("y", &Tensor::full([len], 1e300)?)?;
    with_file("old", |path| -> Outcome {
        io::write_csv(path, &table)?;
        let text = std::fs::read_to_string(path)?;
        assert!(
            text.starts_with(
                "\"'=cmd\",\"'2020\",\"x\",\"y\"\n\"'=1+1\",1152921504606846976,NaN,1e300\n"
            ),
            "{text}"
        );
        assert!(risky[..11].iter().all(|cell| text.contains(&format!("\n\"'{cell}\","))), "{text}");
        let back = io::read_csv(path)?;
        assert_eq!(shown(back.without(["2020"])), shown(table.without(["2020"])));
        assert_eq!(back.column::<i64>("2020")?, table.column("2020")?);
        assert!(
            io::write_csv(path, &Table::new()).is_err() && std::fs::read_to_string(path)? == text
        );
        Ok(())
    })?;
    assert!(message(table.with_text("z", ["a"])).ends_with("has 1 rows, and the table 15"));
    Ok(())
}

#[test]
fn spaces_part_columns_only_where_they_do_not_group_digits() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("spaced.txt");
    let read = |text: &str| {
        std::fs::write(&path, text).unwrap();
        strida::io::read_csv(&path)
    };
    assert_eq!(read("a b\n1,5 2,5\n3,5 4,5\n")?.numeric::<f64>()?, tensor![[1.5, 2.5], [3.5, 4.5]]);
    assert!(message(read("1 2 3\n4 5 6\n7 8\n1 1 1\n")).contains("the row has 2 cells"));
    assert!(message(read("p\n1 234 567\n2 345 678\n")).contains("`thousands`"));
    Ok(())
}

#[test]
fn a_table_whose_only_full_row_looks_like_a_title_is_an_error() {
    for options in [CsvOptions::new(), CsvOptions::new().header(true)] {
        assert!(
            message(read_with("t\n1,2\n\na,b,c\n5,6,7,8\n", options.delimiter(b',')))
                .contains("line")
        );
    }
}
