//! Reads columns of a workbook.
//!
//! A sheet's cells are taken one by one, so that a stray cell far from the data costs nothing.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use calamine::{Data, Dimensions, Reader, SheetType, SheetVisible, Sheets};

use crate::error::{Error, Result};
use crate::interrupt::Poll;

/// What a cell shows. A date, or an error such as `#VALUE!`, is read as text, as in a CSV file.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub enum Value {
    Number(f64),
    Boolean(bool),
    Text(String),
}

const BLANK: Value = Value::Text(String::new());

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        match data {
            Data::Int(number) => Self::Number(number as f64),
            Data::Float(number) => Self::Number(number),
            Data::Bool(boolean) => Self::Boolean(boolean),
            Data::DateTime(moment) => {
                let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
                let date = format!("{year}-{month:02}-{day:02}");
                let time = format!("{hour:02}:{minute:02}:{second:02}");
                Self::Text(match moment.as_f64() {
                    days if days < 1.0 => time,
                    days if days.fract() == 0.0 => date,
                    _ => format!("{date} {time}"),
                })
            }
            Data::String(text) => Self::Text(text),
            other => Self::Text(other.to_string()),
        }
    }
}

#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct SheetColumns {
    pub columns: Vec<Vec<Value>>,
    /// Each row's number in the sheet, counting from one. Empty rows are left out.
    pub rows: Vec<usize>,
}

impl SheetColumns {
    /// Gives the value of a merged cell, which is stored in its first row, to all of its rows.
    fn fill_merged(&mut self, positions: &[usize], ranges: &[Dimensions]) {
        for (column, &position) in self.columns.iter_mut().zip(positions) {
            for range in ranges.iter().filter(|range| range.start.1 as usize == position) {
                if let Ok(first) = self.rows.binary_search(&(range.start.0 as usize + 1)) {
                    let end = self.rows.partition_point(|&row| row <= range.end.0 as usize + 1);
                    let value = column[first].clone();
                    column[first..end.max(first)].fill(value);
                }
            }
        }
    }
}

pub struct Workbook {
    path: PathBuf,
    book: Sheets<BufReader<File>>,
}

impl Workbook {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            book: calamine::open_workbook_auto(path).map_err(unreadable)?,
        })
    }

    /// The names of the worksheets. Charts and other kinds of sheet are left out.
    ///
    /// A very hidden sheet is one that Excel's menus do not offer to show.
    pub fn sheets(&self, with_very_hidden: bool) -> Vec<String> {
        let sheets = self.book.sheets_metadata().iter();
        sheets
            .filter(|sheet| sheet.typ == SheetType::WorkSheet)
            .filter(|sheet| with_very_hidden || sheet.visible != SheetVisible::VeryHidden)
            .map(|sheet| sheet.name.clone())
            .collect()
    }

    /// The first rows of a sheet, in which the caller looks for the header.
    pub fn head(&mut self, sheet: &str, rows: usize) -> Result<Vec<Vec<Value>>> {
        first_rows(self.cells(sheet)?, rows)
    }

    /// The columns of a sheet at these `positions`, without its first `skip_rows` rows.
    pub fn read(
        &mut self,
        sheet: &str,
        skip_rows: usize,
        positions: &[usize],
        poll: Poll,
    ) -> Result<SheetColumns> {
        // The merged ranges take a second pass through the sheet, which runs beside the first.
        let path = self.path.clone();
        std::thread::scope(|scope| {
            let ranges = scope.spawn(|| Self::open(&path)?.merged_ranges(sheet));
            let mut read = collect_columns(self.cells(sheet)?, skip_rows, positions, poll)?;
            read.fill_merged(positions, &ranges.join().map_err(|_| unreadable("it is damaged"))??);
            Ok(read)
        })
    }

    /// The ranges of merged cells. The calamine library does not give them for an OpenDocument
    /// file.
    fn merged_ranges(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        match &mut self.book {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(unreadable),
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(sheet).map_err(unreadable),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(unreadable),
            _ => Ok(Vec::new()),
        }
    }

    /// A sheet's cells, row by row. Only Excel's two current formats can be streamed.
    fn cells(&mut self, sheet: &str) -> Result<SheetCells<'_>> {
        Ok(match &mut self.book {
            Sheets::Xlsx(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
                Box::new(std::iter::from_fn(move || {
                    let next =
                        reader.next_cell_with_formula_metadata().map_err(unreadable).transpose()?;
                    Some(next.map(|cell| {
                        SheetCell::new(cell.pos, cell.value.into(), cell.formula.is_some())
                    }))
                }))
            }
            // Only Excel writes this format, and it calculates the formulas that it writes.
            Sheets::Xlsb(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
                Box::new(std::iter::from_fn(move || {
                    let next = reader.next_cell().map_err(unreadable).transpose()?;
                    Some(next.map(|cell| {
                        SheetCell::new(cell.get_position(), cell.get_value().clone().into(), false)
                    }))
                }))
            }
            book => {
                let values = book.worksheet_range(sheet).map_err(unreadable)?;
                let formulas = book.worksheet_formula(sheet).map_err(unreadable)?;
                let formulas: HashSet<_> = used_places(&formulas).collect();
                let mut places: Vec<_> =
                    used_places(&values).chain(formulas.iter().copied()).collect();
                places.sort_unstable();
                Box::new(places.into_iter().map(move |place| {
                    // In these formats, a formula with a blank result looks the same as one that
                    // was never calculated.
                    let data = values.get_value(place).filter(|data| **data != Data::Empty);
                    let data = data.cloned().unwrap_or(Data::String(String::new()));
                    Ok(SheetCell::new(place, data, formulas.contains(&place)))
                }))
            }
        })
    }
}

/// The row and the column in the sheet of each of a range's filled cells.
fn used_places<T: calamine::CellType>(
    range: &calamine::Range<T>,
) -> impl Iterator<Item = (u32, u32)> {
    let (top, left) = range.start().unwrap_or_default();
    range.used_cells().map(move |(row, column, _)| (top + row as u32, left + column as u32))
}

fn unreadable(error: impl ToString) -> Error {
    Error::Workbook(error.to_string())
}

type SheetCells<'a> = Box<dyn Iterator<Item = Result<SheetCell>> + 'a>;

/// The row and the column count from zero.
struct SheetCell {
    row: usize,
    column: usize,
    data: Data,
    is_formula: bool,
}

impl SheetCell {
    fn new((row, column): (u32, u32), data: Data, is_formula: bool) -> Self {
        Self { row: row as usize, column: column as usize, data, is_formula }
    }

    fn is_blank(&self) -> bool {
        self.data == Data::Empty || self.data == ""
    }
}

fn first_rows(cells: SheetCells, count: usize) -> Result<Vec<Vec<Value>>> {
    let mut rows: Vec<Vec<Value>> = Vec::new();
    for cell in cells {
        let cell = cell?;
        if cell.row >= count {
            break;
        }
        if !cell.is_blank() {
            rows.resize(rows.len().max(cell.row + 1), Vec::new());
            let row = &mut rows[cell.row];
            row.resize(row.len().max(cell.column + 1), BLANK);
            row[cell.column] = cell.data.into();
        }
    }
    Ok(rows)
}

/// Collects the requested columns, and refuses formulas in them that were never calculated.
///
/// A program that writes formulas but cannot calculate them stores no result, a blank or a zero. A
/// blank or a zero can also be a true result, so it is refused only if every formula in the sheet
/// has a blank or a zero result.
fn collect_columns(
    cells: SheetCells,
    skip_rows: usize,
    positions: &[usize],
    poll: Poll,
) -> Result<SheetColumns> {
    let (mut columns, mut rows) = (vec![Vec::new(); positions.len()], Vec::new());
    let (mut first_suspect, mut any_is_calculated) = (None, false);
    for cell in cells {
        let cell = cell?;
        let row_number = cell.row + 1;
        if cell.is_formula {
            let error = Error::Uncalculated { row: row_number, column: cell.column + 1 };
            let is_requested = cell.row >= skip_rows && positions.contains(&cell.column);
            if !cell.is_blank() && cell.data != 0.0 {
                any_is_calculated = true;
            } else if is_requested && cell.data == Data::Empty {
                return Err(error);
            } else if is_requested {
                first_suspect.get_or_insert(error);
            }
        }
        if cell.row < skip_rows || cell.is_blank() {
            continue;
        }
        if rows.last() != Some(&row_number) {
            poll()?;
            rows.push(row_number);
            columns.iter_mut().for_each(|column| column.push(BLANK));
        }
        for (column, &position) in columns.iter_mut().zip(positions) {
            if position == cell.column {
                column[rows.len() - 1] = cell.data.clone().into();
            }
        }
    }
    match first_suspect {
        Some(error) if !any_is_calculated => Err(error),
        _ => Ok(SheetColumns { columns, rows }),
    }
}

#[cfg(test)]
mod tests {
    use calamine::{ExcelDateTime, ExcelDateTimeType};

    use super::*;

    fn number(row: u32, column: u32, value: f64) -> SheetCell {
        SheetCell::new((row, column), Data::Float(value), false)
    }

    fn formula(row: u32, column: u32, result: Data) -> SheetCell {
        SheetCell::new((row, column), result, true)
    }

    /// Reads the second column, below a header of one row.
    fn second_column(cells: Vec<SheetCell>) -> Result<SheetColumns> {
        collect_columns(Box::new(cells.into_iter().map(Ok)), 1, &[1], &mut || Ok(()))
    }

    #[test]
    fn a_row_counts_if_any_of_its_cells_is_filled() {
        let cells =
            vec![number(0, 1, 9.0), number(1, 0, 1.0), number(1, 1, 2.0), number(4, 0, 3.0)];
        let read = second_column(cells).unwrap();
        assert_eq!(read.rows, [2, 5]);
        assert_eq!(read.columns, [[Value::Number(2.0), BLANK]]);
    }

    #[test]
    fn a_merged_cell_fills_its_rows() {
        let mut cells: Vec<_> = (1..5).map(|row| number(row, 0, 0.0)).collect();
        cells.insert(1, number(1, 1, 7.0));
        let mut read = second_column(cells).unwrap();
        read.fill_merged(&[1], &[Dimensions::new((1, 1), (3, 1)), Dimensions::new((1, 0), (4, 0))]);
        let seven = || Value::Number(7.0);
        assert_eq!(read.columns, [[seven(), seven(), seven(), BLANK]]);
    }

    #[test]
    fn the_head_has_blanks_for_its_gaps() {
        let cells = [number(1, 1, 7.0), number(2, 0, 8.0)];
        let rows = first_rows(Box::new(cells.into_iter().map(Ok)), 2).unwrap();
        assert_eq!(rows, [vec![], vec![BLANK, Value::Number(7.0)]]);
    }

    #[test]
    fn a_formula_of_zero_is_trusted_only_if_another_has_a_result() {
        let (zero, error) =
            (|| formula(2, 1, Data::Float(0.0)), Error::Uncalculated { row: 3, column: 2 });
        assert_eq!(second_column(vec![zero()]).err(), Some(error));
        assert!(second_column(vec![zero(), formula(3, 0, Data::Float(4.0))]).is_ok());
    }

    #[test]
    fn a_formula_without_a_result_is_refused_only_in_a_requested_column() {
        let calculated = || formula(1, 0, Data::Float(4.0));
        assert!(second_column(vec![calculated(), formula(1, 1, Data::Empty)]).is_err());
        assert!(second_column(vec![calculated(), formula(1, 2, Data::Empty)]).is_ok());
    }

    #[test]
    fn a_date_is_read_as_text() {
        // Excel counts days so that 1 January 1970 is day 25,569.
        for (days, text) in
            [(25_569.0, "1970-01-01"), (25_570.25, "1970-01-02 06:00:00"), (0.5, "12:00:00")]
        {
            let moment = ExcelDateTime::new(days, ExcelDateTimeType::DateTime, false);
            assert_eq!(Value::from(Data::DateTime(moment)), Value::Text(text.into()));
        }
    }
}
