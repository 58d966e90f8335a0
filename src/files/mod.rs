//! Columns out of text files and workbooks.

pub mod delimited;
mod quotes;
pub mod workbook;
