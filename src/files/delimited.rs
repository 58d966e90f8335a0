//! The wanted columns of a CSV or TSV file, each as numbers or as codes into its distinct texts.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv::{ByteRecord, Reader, ReaderBuilder};
use encoding_rs::Encoding;
use foldhash::HashMap;

use super::quotes::swallows_rows;
use crate::error::{Error, Result};
use crate::interrupt::Poll;

/// The detector is slow, so it sees this much from the first byte that is not ASCII.
const SAMPLE: usize = 1 << 15;

pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(64);
    let end = bytes.len().min(start + SAMPLE);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..end], end == bytes.len());
    let (text, encoding, malformed) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    if malformed {
        return Err(Error::Encoding(encoding.name()));
    }
    // The parser counts lines by their line feeds, which old Mac files lack.
    let old_mac = has_lone_return(text.as_bytes());
    Ok(if old_mac { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text })
}

fn has_lone_return(bytes: &[u8]) -> bool {
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    // Without an early exit, so that it is vectorised.
    pairs.fold(0, |found, (&a, &b)| found | (u8::from(a == b'\r') & u8::from(b != b'\n'))) != 0
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// The first rows, in which the caller looks for the header.
pub fn head(text: &str, delimiter: u8, rows: usize) -> Vec<Vec<String>> {
    let records = reader(text, delimiter).into_records().map_while(|record| record.ok());
    records.take(rows).map(|record| record.iter().map(String::from).collect()).collect()
}

pub enum Column {
    /// NaN stands for a blank or for R's `NA`.
    Numbers(Vec<f64>),
    Texts {
        codes: Vec<u32>,
        index: HashMap<Vec<u8>, u32>,
        /// The codes of cells of one byte, which most answers and groups are, without hashing.
        short: Vec<Option<u32>>,
    },
}

impl Column {
    fn texts() -> Self {
        Self::Texts { codes: Vec::new(), index: HashMap::default(), short: vec![None; 256] }
    }

    /// `None` if a column of numbers meets anything else.
    fn push(&mut self, cell: &[u8]) -> Option<()> {
        match self {
            Self::Numbers(numbers) if matches!(cell, b"" | b"NA") => numbers.push(f64::NAN),
            Self::Numbers(numbers) => numbers.push(str::from_utf8(cell).ok()?.parse().ok()?),
            Self::Texts { codes, index, short } => {
                let mut look_up = || {
                    let (known, next) = (index.get(cell).copied(), index.len() as u32);
                    known.unwrap_or_else(|| *index.entry(cell.to_vec()).or_insert(next))
                };
                codes.push(match cell {
                    &[byte] => *short[usize::from(byte)].get_or_insert_with(look_up),
                    _ => look_up(),
                });
            }
        }
        Some(())
    }
}

/// Where the data are.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct DelimitedLayout {
    pub delimiter: u8,
    pub skip_rows: usize,
    pub width: usize,
    pub columns: Vec<ColumnRequest>,
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct ColumnRequest {
    pub position: usize,
    /// Whether to try it as numbers.
    pub numeric: bool,
}

/// The wanted columns, and the line on which each row ends. Empty rows are not rows.
pub fn read(text: &str, mut shape: DelimitedLayout, poll: Poll) -> Result<(Vec<Column>, Vec<u32>)> {
    let start = |&ColumnRequest { numeric, .. }: &ColumnRequest| {
        if numeric { Column::Numbers(Vec::new()) } else { Column::texts() }
    };
    let mut columns: Vec<Column> = shape.columns.iter().map(start).collect();
    let (mut reader, mut record) = (reader(text, shape.delimiter), ByteRecord::new());
    let (mut lines, mut again) = (Vec::new(), false);
    let (mut seen, mut last_byte, mut last_line) = (0, 0, 0);
    // Some programs leave off a row's last cells if they are empty.
    let fewest = shape.columns.iter().fold(1, |most, wanted| most.max(wanted.position));
    let mut separators = fewest.max(shape.width - 1);
    while reader.read_byte_record(&mut record).unwrap_or(false) {
        let raw = &text.as_bytes()[last_byte..reader.position().byte() as usize];
        let line = reader.position().line() - u64::from(raw.ends_with(b"\n"));
        if line > last_line + 1 && swallows_rows(&record, raw, shape.delimiter, separators) {
            let blank = &raw[..raw.len() - raw.trim_ascii_start().len()];
            let before = &text[..last_byte + blank.len()];
            return Err(Error::OpenQuote(before.matches('\n').count() as u64 + 1));
        }
        (seen, last_byte, last_line) = (seen + 1, last_byte + raw.len(), line);
        if seen <= shape.skip_rows || record.as_slice().trim_ascii().is_empty() {
            continue;
        }
        if record.len() > shape.width
            && record.iter().skip(shape.width).any(|cell| !cell.trim_ascii().is_empty())
        {
            return Err(Error::LongRow { line, cells: record.len(), width: shape.width });
        }
        separators = separators.min(record.len() - 1).max(fewest);
        lines.push(line as u32);
        if lines.len() % 4096 == 0 {
            poll()?;
        }
        for (column, ColumnRequest { position, numeric }) in
            columns.iter_mut().zip(&mut shape.columns)
        {
            if column.push(record.get(*position).unwrap_or_default().trim_ascii()).is_none() {
                (*numeric, again) = (false, true);
            }
        }
    }
    if again { read(text, shape, poll) } else { Ok((columns, lines)) }
}
