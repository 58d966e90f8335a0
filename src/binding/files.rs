//! Text files and workbooks.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::interrupt::interruptible;
use crate::files::delimited::{self, Column, DelimitedLayout};
use crate::files::workbook::{self, Columns, Value};

#[derive(IntoPyObject)]
pub enum ColumnResult<'py> {
    Numbers { numbers: Bound<'py, PyArray1<f64>> },
    Texts { codes: Bound<'py, PyArray1<u32>>, texts: Vec<String> },
}

#[derive(IntoPyObject)]
pub struct DelimitedColumns<'py> {
    columns: Vec<ColumnResult<'py>>,
    lines: Bound<'py, PyArray1<u32>>,
}

/// Decodes `bytes`, and shows `choose` the first `rows` rows under each of the `delimiters`. It
/// answers with a `DelimitedLayout`.
#[pyfunction]
pub fn read_delimited<'py>(
    bytes: PyReadonlyArray1<'py, u8>,
    delimiters: &[u8],
    rows: usize,
    choose: &Bound<'py, PyAny>,
) -> PyResult<DelimitedColumns<'py>> {
    let py = choose.py();
    let text = delimited::decode(bytes.as_slice()?)?;
    // Under a wrong delimiter a quotation mark can make one row of the whole file.
    let start = &text[..text.floor_char_boundary(1 << 22)];
    let heads: Vec<_> = delimiters.iter().map(|&each| delimited::head(start, each, rows)).collect();
    let shape: DelimitedLayout = choose.call1((heads,))?.extract()?;
    let (columns, lines) = interruptible(py, |poll| delimited::read(&text, shape, poll))?;
    let convert = |column| match column {
        Column::Numbers(numbers) => ColumnResult::Numbers { numbers: numbers.into_pyarray(py) },
        Column::Texts { codes, index, .. } => {
            let mut texts = vec![String::new(); index.len()];
            for (text, code) in index {
                texts[code as usize] = String::from_utf8_lossy(&text).into_owned();
            }
            ColumnResult::Texts { codes: codes.into_pyarray(py), texts }
        }
    };
    Ok(DelimitedColumns {
        columns: columns.into_iter().map(convert).collect(),
        lines: lines.into_pyarray(py),
    })
}

#[pyclass]
pub struct Workbook(workbook::Workbook);

#[pymethods]
impl Workbook {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        Ok(Self(workbook::Workbook::open(&path)?))
    }

    fn sheets(&self) -> Vec<String> {
        self.0.sheets()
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
    ) -> PyResult<Columns> {
        interruptible(py, |poll| self.0.read(sheet, skip_rows, &positions, poll))
    }
}
