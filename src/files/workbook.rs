//! The wanted columns of a workbook. Cells are taken one by one, so a far-off one costs nothing.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{Data, Reader, SheetType, Sheets};

use crate::error::{Error, Result};
use crate::interrupt::Poll;

/// What a cell shows. A date, or an error such as `#VALUE!`, is its text, as in a CSV file.
#[derive(Clone, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub enum Value {
    Number(f64),
    Flag(bool),
    Text(String),
}

const BLANK: Value = Value::Text(String::new());

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        match data {
            Data::Int(number) => Self::Number(number as f64),
            Data::Float(number) => Self::Number(number),
            Data::Bool(flag) => Self::Flag(flag),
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

struct Cell {
    row: usize,
    column: usize,
    data: Data,
    is_formula: bool,
}

impl Cell {
    fn new((row, column): (u32, u32), data: Data, is_formula: bool) -> Self {
        Self { row: row as usize, column: column as usize, data, is_formula }
    }

    fn is_blank(&self) -> bool {
        self.data == Data::Empty || self.data == ""
    }

    /// Programs that write formulas but cannot calculate them store nothing, a blank or a zero.
    fn may_be_uncalculated(&self) -> bool {
        self.is_blank() || self.data == 0.0
    }
}

#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct Columns {
    pub columns: Vec<Vec<Value>>,
    /// Each row's number in the sheet. Empty rows are not rows.
    pub rows: Vec<usize>,
}

pub struct Workbook(Sheets<BufReader<File>>);

impl Workbook {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(calamine::open_workbook_auto(path).map_err(damaged)?))
    }

    pub fn sheets(&self) -> Vec<String> {
        let sheets = self.0.sheets_metadata().iter();
        sheets.filter(|s| s.typ == SheetType::WorkSheet).map(|s| s.name.clone()).collect()
    }

    /// The first rows, in which the caller looks for the header.
    pub fn head(&mut self, sheet: &str, rows: usize) -> Result<Vec<Vec<Value>>> {
        let mut head: Vec<Vec<Value>> = Vec::new();
        for cell in self.cells(sheet)? {
            let cell = cell?;
            if cell.row >= rows {
                break;
            }
            if !cell.is_blank() {
                head.resize(head.len().max(cell.row + 1), Vec::new());
                let row = &mut head[cell.row];
                row.resize(row.len().max(cell.column + 1), BLANK);
                row[cell.column] = cell.data.into();
            }
        }
        Ok(head)
    }

    /// The columns at these `positions`, without the first `skip` rows.
    pub fn read(
        &mut self,
        sheet: &str,
        skip: usize,
        positions: &[usize],
        poll: Poll,
    ) -> Result<Columns> {
        let mut found = Columns { columns: vec![Vec::new(); positions.len()], rows: Vec::new() };
        let (mut doubtful, mut any_calculated) = (None, false);
        for cell in self.cells(sheet)? {
            let cell = cell?;
            if cell.is_formula {
                let error = Error::Uncalculated { row: cell.row + 1, column: cell.column + 1 };
                if !cell.may_be_uncalculated() {
                    any_calculated = true;
                } else if cell.row >= skip && positions.contains(&cell.column) {
                    if cell.data == Data::Empty {
                        return Err(error);
                    }
                    doubtful.get_or_insert(error);
                }
            }
            if cell.row < skip || cell.is_blank() {
                continue;
            }
            if found.rows.last() != Some(&(cell.row + 1)) {
                poll()?;
                found.rows.push(cell.row + 1);
                found.columns.iter_mut().for_each(|column| column.push(BLANK));
            }
            for (column, &position) in found.columns.iter_mut().zip(positions) {
                if position == cell.column {
                    column[found.rows.len() - 1] = cell.data.clone().into();
                }
            }
        }
        match doubtful {
            Some(error) if !any_calculated => Err(error),
            _ => Ok(found),
        }
    }

    /// A sheet's cells, row by row. The library streams those of Excel's two current formats.
    fn cells(&mut self, sheet: &str) -> Result<Box<dyn Iterator<Item = Result<Cell>> + '_>> {
        Ok(match &mut self.0 {
            Sheets::Xlsx(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                Box::new(std::iter::from_fn(move || {
                    let next = reader.next_cell_with_formula_metadata().map_err(damaged);
                    Some(
                        next.transpose()?.map(|cell| {
                            Cell::new(cell.pos, cell.value.into(), cell.formula.is_some())
                        }),
                    )
                }))
            }
            // Only Excel writes this one, and it calculates what it writes.
            Sheets::Xlsb(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                Box::new(std::iter::from_fn(move || {
                    let next = reader.next_cell().map_err(damaged).transpose()?;
                    Some(next.map(|cell| {
                        Cell::new(cell.get_position(), cell.get_value().clone().into(), false)
                    }))
                }))
            }
            book => {
                let values = book.worksheet_range(sheet).map_err(damaged)?;
                let formulas = book.worksheet_formula(sheet).map_err(damaged)?;
                let formulas: HashSet<_> = used(&formulas).collect();
                let mut places: Vec<_> = used(&values).chain(formulas.iter().copied()).collect();
                places.sort_unstable();
                Box::new(places.into_iter().map(move |place| {
                    // These formats do not tell a blank result from none.
                    let data = values.get_value(place).filter(|data| **data != Data::Empty);
                    let data = data.cloned().unwrap_or(Data::String(String::new()));
                    Ok(Cell::new(place, data, formulas.contains(&place)))
                }))
            }
        })
    }
}

/// Where in their sheet a range's filled cells are.
fn used<T: calamine::CellType>(range: &calamine::Range<T>) -> impl Iterator<Item = (u32, u32)> {
    let (top, left) = range.start().unwrap_or_default();
    range.used_cells().map(move |(row, column, _)| (top + row as u32, left + column as u32))
}

fn damaged(error: impl ToString) -> Error {
    Error::Workbook(error.to_string())
}
