//! Finds the row that names the columns, if there is one.

use std::collections::{HashMap, HashSet};
use std::io;

use super::options::CsvOptions;
use super::sample::{Comment, Row, Sample};
use super::schema::{fault, filled, is_numeric};
use super::text::{is_number, is_placeholder, without_apostrophe};
use crate::io::fault::invalid;
use crate::table::convert::shown;

/// Returns the header, and the rows of data below it.
pub(super) fn split<'a>(
    sample: &'a Sample,
    options: &CsvOptions,
) -> io::Result<(Option<Row>, &'a [Row])> {
    let first = sample.rows.first().ok_or_else(|| invalid("the file has no rows"))?;
    let detected = has_header(&sample.rows, sample.width, options);
    if let Some(Comment { row, is_prose }) = &sample.comment
        && row.cells.len() == sample.width
        && options.has_header != Some(false)
        && row.cells[0].starts_with("# ")
    {
        // Above a table of text alone, the first row always looks like a header.
        let has_numbers =
            (0..sample.width).any(|column| is_numeric(filled(&sample.rows[1..], column, options)));
        let names_columns = match detected {
            Ok(false) => options.has_header.is_some() || row.is_wordy(),
            _ if has_numbers || *is_prose => false,
            Ok(true) if options.has_header.is_none() => {
                let line = row.line;
                return Err(invalid(format!(
                    "line {line} could be a comment or the header; give `CsvOptions::skip_lines([{line}])` for a comment, or `header(true)`"
                )));
            }
            _ => true,
        };
        if names_columns {
            let mut header = row.clone();
            header.cells[0].drain(..2);
            return Ok((Some(header), &sample.rows));
        }
    }
    let has_header = options.has_header.map_or(detected, Ok)?;
    // A row above the table counts as a title only if the table has a header. If the row has several
    // cells, the table must also contain numbers; otherwise the row could be the header.
    let is_title = |row: &Row| {
        has_header
            && !row.cells.iter().all(|cell| is_number(cell))
            && (row.filled() == 1 || !sample.rows.iter().all(Row::is_wordy))
            && !(row.line + 1 == first.line && row.filled() > 1 && !first.is_wordy())
    };
    let is_comment =
        |row: &Row| row.cells[0].starts_with('#') && (has_header || row.filled() != sample.width);
    if let Some(Row { line, cells, .. }) =
        sample.above.iter().rfind(|row| !is_comment(row) && !is_title(row))
    {
        return Err(invalid(format!(
            "line {line} has {} cells and line {} has {}, so it is unclear where the table starts; give `CsvOptions::delimiter`, or `skip_lines([{line}])` if that line is a title",
            cells.len(),
            first.line,
            sample.width,
        )));
    }
    Ok((has_header.then(|| first.clone()), &sample.rows[usize::from(has_header)..]))
}

/// Decides whether the first row is a header, by comparing each of its cells with the column below.
/// Fails if the row could be either names or data.
fn has_header(rows: &[Row], width: usize, options: &CsvOptions) -> io::Result<bool> {
    let (first, body) = rows.split_first().expect("there is a row");
    let head = |column: usize| {
        filled(std::slice::from_ref(first), column, options).next().map(|(_, cell)| cell)
    };
    let is_numeric = |column: &usize| is_numeric(filled(body, *column, options));
    let unclear = |column: usize, why: &str| {
        let reason = format!(
            "{} {why}, so this row could be names or data; say which with `CsvOptions::header`",
            shown(&first.cells[column])
        );
        Err(fault(first.line, &(column + 1).to_string(), &reason))
    };
    let numbers: Vec<usize> =
        (0..width).filter(|&column| head(column).is_some_and(is_number)).collect();
    // Beside numbers, `?` is a missing number and not a name.
    let is_name = |cell: &str| !is_number(cell) && (numbers.is_empty() || !is_placeholder(cell));
    let mut named =
        (0..width).filter(|column| head(*column).is_some_and(is_name) && is_numeric(column));
    match (named.next(), numbers.first()) {
        (Some(_), None) => Ok(true),
        (Some(name), Some(&column)) => {
            let name = shown(&first.cells[name]);
            unclear(
                column,
                &format!(
                    "is a number beside {name}, which is a name unless `CsvOptions::also_missing` lists it"
                ),
            )
        }
        (None, Some(&column)) => {
            let whole =
                |cell: &str| cell.parse::<i128>().ok().filter(|whole| whole.abs() < 1 << 64);
            let Some(heads) = numbers
                .iter()
                .map(|&column| whole(&first.cells[column]))
                .collect::<Option<Vec<_>>>()
            else {
                return Ok(false);
            };
            let below = || {
                numbers
                    .iter()
                    .flat_map(|&column| filled(body, column, options))
                    .map(|(_, cell)| whole(cell))
            };
            let is_year = |whole: &i128| (1800..2200).contains(whole);
            let is_even = heads.len() >= 3
                && heads[0] != heads[1]
                && heads.windows(2).all(|pair| pair[1] - pair[0] == heads[1] - heads[0]);
            // pandas numbers its columns from 0, and leaves its index without a name.
            let counts_up = heads.iter().copied().eq(0..heads.len() as i128);
            let has_index = first.cells[0].is_empty() && column == 1;
            if below().next().is_some()
                && heads.iter().all(is_year)
                && !below().flatten().any(|whole| is_year(&whole))
            {
                unclear(column, "is a year above other numbers")
            } else if counts_up
                && (has_index || (heads.len() >= 2 && below().any(|whole| whole.is_none())))
            {
                unclear(column, "starts a run of column numbers")
            } else if is_even && below().next().is_some() && below().all(|whole| whole.is_none()) {
                unclear(column, "starts a run of whole numbers above fractions")
            } else {
                Ok(false)
            }
        }
        (None, None) => {
            let is_like_data = |&column: &usize| match head(column) {
                Some(cell) => {
                    let is_dated =
                        |cell: &str| cell.starts_with(|symbol: char| symbol.is_ascii_digit());
                    // A name that is quoted differently from the cells is not one of them.
                    let is_quoted_alike =
                        |row: &&Row| row.are_quoted.get(column) == first.are_quoted.get(column);
                    filled(body.iter().filter(is_quoted_alike), column, options)
                        .any(|(_, own)| own == cell || (is_dated(cell) && is_dated(own)))
                }
                // pandas leaves its index without a name.
                None => column > 0 && is_numeric(&column),
            };
            match (0..width).find(is_like_data) {
                _ if (0..width).all(|column| head(column).is_none()) => Ok(false),
                Some(column) => unclear(column, "is like the cells below it"),
                None => Ok(true),
            }
        }
    }
}

/// Returns unique column names. A repeated name gets the suffix `.1`, `.2` and so on, as in pandas,
/// and an unnamed column is named by its index. No such made-up name displaces one that was written.
pub(super) fn names(header: &[String], width: usize) -> Vec<String> {
    let written = |column: usize| {
        header.get(column).map(|name| without_apostrophe(name)).filter(|name| !name.is_empty())
    };
    let mut taken: HashSet<String> = (0..width).filter_map(written).map(String::from).collect();
    let (mut used, mut repeats) = (HashSet::new(), HashMap::new());
    let name = |column: usize| match written(column) {
        Some(name) if used.insert(name) => name.to_owned(),
        repeated => {
            let stem = repeated.map_or(column.to_string(), String::from);
            let repeats = repeats.entry(stem.clone()).or_insert(1..);
            let mut choices = [stem.clone()]
                .into_iter()
                .chain(repeats.map(|repeat: usize| format!("{stem}.{repeat}")));
            choices.find(|choice| taken.insert(choice.clone())).expect("there is no end to them")
        }
    };
    (0..width).map(name).collect()
}
