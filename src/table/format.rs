//! Printing a table.

use std::fmt;

use super::Table;

const MAX_ROWS: usize = 10;
const MAX_COLUMNS: usize = 20;
const MAX_CELL_LEN: usize = 30;

/// A cell on one line, and not too long.
fn shortened(cell: &str) -> String {
    let visible = |symbol: char| if symbol.is_control() { ' ' } else { symbol };
    let rest = cell.chars().nth(MAX_CELL_LEN).map(|_| '…');
    cell.chars().take(MAX_CELL_LEN).map(visible).chain(rest).collect()
}

/// Shows the names and kinds of the first 20 columns, their first 10 rows, and the table's size. A missing cell
/// is blank.
///
/// ```
/// # use strida::{io::Table, prelude::*};
/// let table = Table::new().with_text("kind", ["oak", ""])?.with_column("age", &tensor![80, 5])?;
/// assert_eq!(table.to_string(), "kind     age\nText  Number\n oak      80\n           5\n2 rows, 2 columns");
/// # Ok::<(), strida::Error>(())
/// ```
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![String::new(); 2 + self.rows.min(MAX_ROWS)];
        for (at, (name, column)) in
            self.names.iter().zip(&self.columns).take(MAX_COLUMNS).enumerate()
        {
            let mut cells = vec![shortened(name), format!("{:?}", column.kind().public())];
            cells.extend(
                column.labels().take(MAX_ROWS).map(|cell| shortened(&cell.unwrap_or_default())),
            );
            let widest = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
            let width = if at == 0 { widest } else { widest + 2 };
            lines
                .iter_mut()
                .zip(cells)
                .for_each(|(line, cell)| *line += &format!("{cell:>width$}"));
        }
        write!(f, "{}\n{} rows, {} columns", lines.join("\n"), self.rows, self.names.len())
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("names", &self.names).field("n_rows", &self.rows).finish()
    }
}
