//! Text files and workbooks.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arguments::FloatArray;
use super::interrupt::interruptible;
use crate::files::delimited::{self, DelimitedLayout};
use crate::files::workbook::{self, SheetColumns, Value};

#[derive(IntoPyObject)]
pub enum DelimitedColumn<'py> {
    Numbers { numbers: FloatArray<'py> },
    Texts { codes: Bound<'py, PyArray1<u32>>, texts: Vec<String> },
}

/// See [`delimited::DelimitedColumns`].
#[derive(IntoPyObject)]
pub struct DelimitedColumns<'py> {
    columns: Vec<DelimitedColumn<'py>>,
    lines: Bound<'py, PyArray1<u32>>,
}

/// Decodes the `bytes` of a CSV or TSV file, and reads some of its columns.
///
/// `choose` is shown the first `rows` rows as each of the `delimiters` splits them, and returns the
/// [`DelimitedLayout`] to read by.
#[pyfunction]
pub fn read_delimited<'py>(
    bytes: PyReadonlyArray1<'py, u8>,
    delimiters: &[u8],
    rows: usize,
    choose: &Bound<'py, PyAny>,
) -> PyResult<DelimitedColumns<'py>> {
    let (py, text) = (choose.py(), delimited::decode(bytes.as_slice()?)?);
    let heads: Vec<_> =
        delimiters.iter().map(|&delimiter| delimited::head(&text, delimiter, rows)).collect();
    let layout: DelimitedLayout = choose.call1((heads,))?.extract()?;
    let read = interruptible(py, |poll| delimited::read(&text, layout, poll))?;
    let convert = |column| match column {
        delimited::DelimitedColumn::Numbers(numbers) => {
            DelimitedColumn::Numbers { numbers: numbers.into_pyarray(py) }
        }
        delimited::DelimitedColumn::Texts(column) => {
            DelimitedColumn::Texts { texts: column.texts(), codes: column.codes.into_pyarray(py) }
        }
    };
    let columns = read.columns.into_iter().map(convert).collect();
    Ok(DelimitedColumns { columns, lines: read.lines.into_pyarray(py) })
}

#[pyclass]
pub struct Workbook(workbook::Workbook);

#[pymethods]
impl Workbook {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        Ok(Self(workbook::Workbook::open(&path)?))
    }

    fn sheets(&self, with_very_hidden: bool) -> Vec<String> {
        self.0.sheets(with_very_hidden)
    }

    fn head(&mut self, sheet: &str, rows: usize) -> PyResult<Vec<Vec<Value>>> {
        Ok(self.0.head(sheet, rows)?)
    }

    fn read(
        &mut self,
        py: Python,
        sheet: &str,
        skip_rows: usize,
        positions: Vec<usize>,
    ) -> PyResult<SheetColumns> {
        interruptible(py, |poll| self.0.read(sheet, skip_rows, &positions, poll))
    }
}
