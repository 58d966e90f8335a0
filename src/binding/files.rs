//! Delimited text files.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::delimited::{self, Column, Shape};

const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(IntoPyObject)]
pub enum ColumnResult<'py> {
    Numbers(Bound<'py, PyArray1<f64>>, Option<()>),
    Texts(Bound<'py, PyArray1<i64>>, Vec<String>),
}

/// Decodes `bytes`, and shows `choose` the first `rows` rows under each delimiter. It answers with
/// the delimiter's index, the rows to skip, the header's width and the wanted columns.
#[pyfunction]
pub fn read_delimited<'py>(
    bytes: &[u8],
    rows: usize,
    choose: &Bound<'py, PyAny>,
) -> PyResult<(Vec<ColumnResult<'py>>, Bound<'py, PyArray1<i64>>)> {
    let py = choose.py();
    let text = delimited::decode(bytes)?;
    // Under a wrong delimiter a quotation mark can make one row of the whole file.
    let start = &text[..text.floor_char_boundary(1 << 22)];
    let heads = DELIMITERS.map(|delimiter| delimited::head(start, delimiter, rows));
    let (index, skip, width, wanted): (usize, _, _, _) = choose.call1((heads,))?.extract()?;
    let delimiter = DELIMITERS[index % DELIMITERS.len()];
    let (columns, lines) =
        py.detach(|| delimited::read(&text, Shape { delimiter, skip, width, wanted }))?;
    let convert = |column| match column {
        Column::Numbers(numbers) => ColumnResult::Numbers(numbers.into_pyarray(py), None),
        Column::Texts { codes, index } => {
            let mut texts = vec![String::new(); index.len()];
            for (text, code) in index {
                texts[code as usize] = String::from_utf8_lossy(&text).into_owned();
            }
            ColumnResult::Texts(codes.into_pyarray(py), texts)
        }
    };
    Ok((columns.into_iter().map(convert).collect(), lines.into_pyarray(py)))
}
