//! Markdown output.

use std::fmt;

/// A Markdown table that also lines up in a terminal. Columns of figures align to the right.
///
/// ```
/// let mut table = sluicegate_bench::Table::new(["Pool", "Time"]);
/// table.row(["ours", "38"]);
/// assert_eq!(table.to_string(), "| Pool | Time |\n| ---- | ---: |\n| ours |   38 |\n");
/// ```
#[derive(Debug)]
pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// Starts a table with these column names.
    pub fn new(header: impl IntoIterator<Item: ToString>) -> Self {
        Self {
            header: escaped(header),
            rows: Vec::new(),
        }
    }

    /// Adds a row.
    ///
    /// # Panics
    ///
    /// If there is not one cell for each column.
    pub fn row(&mut self, cells: impl IntoIterator<Item: ToString>) {
        let cells = escaped(cells);
        assert_eq!(cells.len(), self.header.len(), "one cell a column");
        self.rows.push(cells);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![String::from("|"); self.rows.len() + 2];
        for (column, name) in self.header.iter().enumerate() {
            let cells = || self.rows.iter().map(|row| &row[column]);
            let widths = cells().chain([name]).map(|cell| cell.chars().count());
            let width = widths.fold(3, usize::max);
            let figures = cells().all(|cell| !cell.starts_with(char::is_alphabetic));
            let rule = "-".repeat(width - 1) + if figures { ":" } else { "-" };
            for (line, cell) in lines
                .iter_mut()
                .zip([name, &rule].into_iter().chain(cells()))
            {
                *line += &if figures {
                    format!(" {cell:>width$} |")
                } else {
                    format!(" {cell:<width$} |")
                };
            }
        }
        lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// Writes a measurement for people: one decimal below 10, and commas between thousands.
/// NaN, a figure that there was nothing to take from, is a dash.
///
/// ```
/// use sluicegate_bench::figure;
///
/// assert_eq!(figure(2.46), "2.5");
/// assert_eq!(figure(999.6), "1,000");
/// assert_eq!(figure(-1_002_003.0), "-1,002,003");
/// ```
pub fn figure(value: f64) -> String {
    if value.is_nan() {
        return "-".into();
    }
    if value.abs() < 10.0 {
        return format!("{value:.1}");
    }
    let mut text = format!("{value:.0}");
    let sign = usize::from(value < 0.0);
    for comma in (sign + 1..text.len() - 1).rev().skip(1).step_by(3) {
        text.insert(comma, ',');
    }
    text
}

/// Writes a share of 1 in percent, to a tenth. Only all is `100`, and only none is `0`.
///
/// ```
/// let written = [1.0, 0.9999, 0.5, 0.0001, 0.0].map(sluicegate_bench::percent);
/// assert_eq!(written, ["100", "99.9", "50.0", "0.1", "0"]);
/// ```
pub fn percent(share: f64) -> String {
    match share {
        _ if share.is_nan() => "-".into(),
        0.0 => "0".into(),
        1.0.. => format!("{:.0}", 100.0 * share),
        _ => format!("{:.1}", (100.0 * share).clamp(0.1, 99.9)),
    }
}

fn escaped(cells: impl IntoIterator<Item: ToString>) -> Vec<String> {
    let cells = cells.into_iter();
    cells
        .map(|cell| cell.to_string().replace('|', "\\|"))
        .collect()
}
