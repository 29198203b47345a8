//! Where a table's rows are in its file, for error messages.

use std::ops::Range;
use std::path::PathBuf;

#[derive(Debug)]
pub(crate) struct Origin {
    pub path: PathBuf,
    /// The number of the file's rows before this table's first.
    pub first_row: usize,
    /// In a text file, a `(row, line)` pair for each row that is not on the line after the previous
    /// row, sorted by row.
    pub jumps: Vec<(usize, u64)>,
}

impl Origin {
    pub fn line(&self, row: usize) -> Option<u64> {
        let (first, line) =
            self.jumps[..self.jumps.partition_point(|jump| jump.0 <= row)].last()?;
        Some(line + (row - first) as u64)
    }

    pub fn narrowed(&self, rows: Range<usize>) -> Self {
        let later = self.jumps[self.jumps.partition_point(|jump| jump.0 <= rows.start)..].iter();
        let later =
            later.take_while(|jump| jump.0 < rows.end).map(|&(row, line)| (row - rows.start, line));
        let jumps = self.line(rows.start).map(|line| (0, line)).into_iter().chain(later).collect();
        Self { path: self.path.clone(), first_row: self.first_row + rows.start, jumps }
    }
}
