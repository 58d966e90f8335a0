//! Reads the columns that an analysis needs out of text files and workbooks.

pub mod delimited;
mod stray_quotes;
pub mod workbook;
