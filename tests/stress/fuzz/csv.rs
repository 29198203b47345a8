//! CSV files in many dialects, with cells of every kind, and then mangled.

use strida::Result;
use strida::io::{self, CsvOptions, Table};

use super::{damage, explore, fuzz, mangled};
use crate::common::*;
use crate::dice::Dice;
use crate::rounds;

/// Each is the cells of one kind of column, with `|` between them.
const KINDS: [&str; 10] = [
    "0|7|-12|007|+3|9007199254740993|18446744073709551615|-9223372036854775809",
    "1.5|-0.25|1e308|1e999|4.9e-324|.5|5.|1E+3|inf|-Infinity|0.1234567890123456789012345|1e-99999999999",
    "1,5|-0,25|1.234,5|1 234,5|1,234|12,34,567",
    "$3.00|($3.00)|US$1,234.5|3,50 €|-$-1|$|1.5%|%|−4",
    "true|FALSE|True",
    "2024-01-31|2024-02-30|0000-01-01|9999-12-31|2024-01-31 13:45|2024-01-31T23:59:60.123456789+23:59|2024-01-31T00:00Z",
    "01/02/2024|31/12/1999|1/2/3|99/99/9999",
    "oak|elm|a b| a |é|日本|'=A1|=A1|'|# note|a\"b|a\nb|a\r\nb",
    "1|2|3|4",
    "0.5|1.25|2|-3",
];
const PIECES: &[&str] = &[
    ",",
    ";",
    "\t",
    "|",
    " ",
    "\"",
    "\"\"",
    "'",
    "\n",
    "\r",
    "\r\n",
    "\n\n",
    "# ",
    "\0",
    "\u{feff}",
    "\u{a0}",
    "é",
    "-",
    ".",
    "e",
    "0",
    "99999999999999999999",
    "sep=;\n",
];

fn file(dice: &mut Dice) -> Vec<u8> {
    let (delimiter, end) =
        (dice.pick(&[",", ",", ";", "\t", "|", "  "]), dice.pick(&["\n", "\r\n", "\r"]));
    let column = |dice: &mut Dice| {
        let all = Vec::from_iter(dice.pick(&KINDS).split('|'));
        Vec::from_iter((0..1 + dice.below(3)).map(|_| dice.pick(&all)))
    };
    let columns = Vec::from_iter((0..1 + dice.below(5)).map(|_| column(dice)));
    let mut text = dice.pick(&["", "", "", "\u{feff}", "Title\n\n", "# a comment\n"]).to_owned();
    if !dice.one_in(5) {
        let names = (0..columns.len())
            .map(|at| dice.pick(&[&["a", "b", "c", "d", "e"][at], &"a", &""]).to_owned());
        text += &(Vec::from_iter(names).join(delimiter) + end);
    }
    // A file with many rows is longer than the sample that decides the dialect.
    let rows = if dice.one_in(500) { 40_000 } else { dice.pick(&[0, 1, 2, 5, 20]) };
    for _ in 0..rows {
        let cell = |cells: &Vec<&str>| match dice.pick(cells) {
            _ if dice.one_in(12) => dice.pick(&["", "NA", "null"]).to_owned(),
            cell if cell.contains(delimiter) || cell.contains(['"', '\n']) || dice.one_in(10) => {
                format!("\"{}\"", cell.replace('"', "\"\""))
            }
            cell => cell.to_owned(),
        };
        text += &(Vec::from_iter(columns.iter().map(cell)).join(delimiter) + end);
    }
    let text = mangled(dice, &text, PIECES);
    let mut bytes = match dice.one_in(20) {
        true => "\u{feff}"
            .encode_utf16()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect(),
        false => text.into_bytes(),
    };
    damage(dice, &mut bytes);
    bytes
}

fn options(dice: &mut Dice) -> CsvOptions {
    (0..dice.pick(&[0, 0, 1, 3])).fold(CsvOptions::new(), |options, _| match dice.below(11) {
        0 => options.delimiter(dice.pick(b",;\t \"\n1\xff")),
        1 => options.quote(dice.pick(b"\"',\n\xff")),
        2 => options.header(dice.one_in(2)),
        3 => options.decimal_comma(dice.one_in(2)),
        4 => options.thousands(dice.pick(&[',', '.', ' ', '\u{a0}', '1', '-'])),
        5 => options.encoding(dice.pick(&["latin1", "utf-16le", "shift_jis"])),
        6 => options.skip_lines([dice.below(4), dice.pick(&[2, usize::MAX])]),
        7 => options.keep_empty_rows(dice.one_in(2)),
        8 => options.date_format("a", dice.pick(&["%d/%m/%Y", "%Y", "%s", "%"])),
        9 => options.missing([dice.pick(&["oak", "0", "\""])]),
        _ => options.text_columns(["a"]),
    })
}

#[test]
fn a_file_is_a_table_or_an_error_and_its_chunks_have_the_same_rows() -> Outcome {
    fuzz("CSV files", rounds(3000, 300_000), &|dice| {
        let (bytes, options) = (file(dice), options(dice));
        let whole = io::read_csv_from(&bytes[..], options.clone());
        let step = dice.pick(&[1, 3, 1000]) + bytes.len() / 100;
        let chunks = || {
            io::open_csv_from(&bytes[..], options)?.chunks(step)?.collect::<Result<Vec<Table>>>()
        };
        let (Ok(table), chunks) = (whole, chunks()) else { return false };
        explore(&table);
        if let Ok(chunks) = chunks {
            let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(500)]);
            assert_eq!(
                chunks.iter().map(Table::n_rows).sum::<usize>(),
                table.n_rows(),
                "{shown:?}"
            );
            for name in table.numeric_names() {
                let parts = chunks.iter().map(|chunk| chunk.column::<f64>(&name)?.to_vec());
                if let (Ok(parts), Ok(all)) =
                    (parts.collect::<Result<Vec<_>>>(), table.column::<f64>(&name))
                {
                    assert_same(
                        &parts.concat(),
                        &all.to_vec().unwrap(),
                        &format!("{name} of {shown:?}"),
                    );
                }
            }
        }
        true
    })
}
