//! Reads columns of a CSV or TSV file, each as numbers or as codes for its distinct texts.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv::{ByteRecord, Reader, ReaderBuilder};
use encoding_rs::Encoding;
use foldhash::HashMap;

use super::stray_quotes::swallows_rows;
use crate::error::{Error, Result};
use crate::interrupt::Poll;

/// The detector of encodings is slow. It sees only this many bytes, from just before the first one
/// that is not ASCII.
const DETECTION_BYTES: usize = 1 << 15;
/// The search for the header sees only this many bytes. Under a wrong delimiter, a quotation mark
/// can make one row of the whole file.
const HEAD_BYTES: usize = 1 << 22;
const ROWS_PER_POLL: usize = 4096;

/// Detects the encoding of a file, and decodes it.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(64);
    let end = bytes.len().min(start + DETECTION_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..end], end == bytes.len());
    let (text, encoding, is_malformed) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    if is_malformed {
        return Err(Error::Encoding(encoding.name()));
    }
    // The parser counts lines by their line feeds, which old Mac files lack.
    let is_old_mac = has_lone_carriage_return(text.as_bytes());
    Ok(if is_old_mac { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text })
}

fn has_lone_carriage_return(bytes: &[u8]) -> bool {
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    // This has no early exit, so that it is vectorised.
    pairs.fold(0, |any, (&a, &b)| any | (u8::from(a == b'\r') & u8::from(b != b'\n'))) != 0
}

fn csv_reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        // R's `write.table` separates by spaces, and puts a backslash before a quotation mark.
        .escape((delimiter == b' ').then_some(b'\\'))
        .from_reader(text.as_bytes())
}

/// The first rows, in which the caller looks for the header.
pub fn head(text: &str, delimiter: u8, rows: usize) -> Vec<Vec<String>> {
    let start = &text[..text.floor_char_boundary(HEAD_BYTES)];
    let records = csv_reader(start, delimiter).into_records().map_while(|record| record.ok());
    records.take(rows).map(|record| record.iter().map(String::from).collect()).collect()
}

/// Where the data are in a file.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct DelimitedLayout {
    pub delimiter: u8,
    /// The number of rows before the data, the header included.
    pub skip_rows: usize,
    /// The number of cells in the header.
    pub width: usize,
    pub columns: Vec<ColumnRequest>,
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct ColumnRequest {
    pub position: usize,
    /// Whether to try the column as numbers. It is read as text if any cell is not a number.
    pub numeric: bool,
}

pub struct DelimitedColumns {
    pub columns: Vec<DelimitedColumn>,
    /// The line on which each row ends. Empty rows are left out.
    pub lines: Vec<u32>,
}

pub enum DelimitedColumn {
    /// NaN stands for a blank, or for R's `NA`.
    Numbers(Vec<f64>),
    Texts(TextColumn),
}

impl DelimitedColumn {
    fn new(request: &ColumnRequest) -> Self {
        if request.numeric { Self::Numbers(Vec::new()) } else { Self::Texts(TextColumn::new()) }
    }

    /// Appends a cell. Returns `None` if the column holds numbers and the cell is not one.
    fn push(&mut self, cell: &[u8]) -> Option<()> {
        match self {
            Self::Numbers(numbers) if matches!(cell, b"" | b"NA") => numbers.push(f64::NAN),
            Self::Numbers(numbers) => numbers.push(str::from_utf8(cell).ok()?.parse().ok()?),
            Self::Texts(column) => column.push(cell),
        }
        Some(())
    }
}

/// A column of texts, which are numbered in the order of their first appearance.
pub struct TextColumn {
    /// Each row's code.
    pub codes: Vec<u32>,
    code_of: HashMap<Vec<u8>, u32>,
    /// Most answers and groups are one byte long, and their codes are found here without hashing.
    code_of_byte: Vec<Option<u32>>,
}

impl TextColumn {
    fn new() -> Self {
        Self { codes: Vec::new(), code_of: HashMap::default(), code_of_byte: vec![None; 256] }
    }

    fn push(&mut self, cell: &[u8]) {
        let mut look_up = || {
            let (known, next) = (self.code_of.get(cell).copied(), self.code_of.len() as u32);
            known.unwrap_or_else(|| *self.code_of.entry(cell.to_vec()).or_insert(next))
        };
        self.codes.push(match cell {
            &[byte] => *self.code_of_byte[usize::from(byte)].get_or_insert_with(look_up),
            _ => look_up(),
        });
    }

    /// The text of each code.
    pub fn texts(&self) -> Vec<String> {
        let mut texts = vec![String::new(); self.code_of.len()];
        for (text, &code) in &self.code_of {
            texts[code as usize] = String::from_utf8_lossy(text).into_owned();
        }
        texts
    }
}

/// Reads the requested columns of a decoded file.
pub fn read(text: &str, mut layout: DelimitedLayout, poll: Poll) -> Result<DelimitedColumns> {
    let DelimitedLayout { delimiter, skip_rows, width, .. } = layout;
    let mut columns: Vec<_> = layout.columns.iter().map(DelimitedColumn::new).collect();
    let (mut lines, mut must_reread) = (Vec::new(), false);

    // Some programs leave off a row's last cells if they are empty. So the delimiters expected of a
    // row are those of the shortest row so far, but enough to reach every requested column.
    let min_delimiters = layout.columns.iter().map(|request| request.position).fold(1, usize::max);
    let mut row_delimiters = min_delimiters.max(width - 1);

    let (mut reader, mut record) = (csv_reader(text, delimiter), ByteRecord::new());
    let (mut records, mut start, mut previous_line) = (0, 0, 0);
    while reader.read_byte_record(&mut record).unwrap_or(false) {
        let raw = &text.as_bytes()[start..reader.position().byte() as usize];
        let line = reader.position().line() - u64::from(raw.ends_with(b"\n"));
        if line > previous_line + 1 && swallows_rows(&record, raw, delimiter, row_delimiters) {
            return Err(Error::OpenQuote(first_line_from(text, start)));
        }
        (records, start, previous_line) = (records + 1, start + raw.len(), line);
        if records <= skip_rows || is_blank(record.as_slice()) {
            continue;
        }
        if record.len() > width && !record.iter().skip(width).all(is_blank) {
            return Err(Error::LongRow { line, cells: record.len(), width });
        }
        if delimiter == b' ' && record.len() < width {
            return Err(Error::ShortRow { line, cells: record.len(), width });
        }
        row_delimiters = row_delimiters.min(record.len() - 1).max(min_delimiters);
        lines.push(line as u32);
        if lines.len() % ROWS_PER_POLL == 0 {
            poll()?;
        }
        for (column, request) in columns.iter_mut().zip(&mut layout.columns) {
            if column.push(record.get(request.position).unwrap_or_default().trim_ascii()).is_none()
            {
                (request.numeric, must_reread) = (false, true);
            }
        }
    }
    if must_reread { read(text, layout, poll) } else { Ok(DelimitedColumns { columns, lines }) }
}

fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}

/// The number of the first line that is not blank, from the byte `start` on.
fn first_line_from(text: &str, start: usize) -> u64 {
    let before = &text[..text.len() - text[start..].trim_ascii_start().len()];
    before.matches('\n').count() as u64 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads the second of two columns under a header, and tries it as numbers.
    fn second_column(text: &str) -> Result<DelimitedColumns> {
        let columns = vec![ColumnRequest { position: 1, numeric: true }];
        read(
            text,
            DelimitedLayout { delimiter: b',', skip_rows: 1, width: 2, columns },
            &mut || Ok(()),
        )
    }

    #[test]
    fn blanks_are_missing_and_empty_rows_are_skipped() {
        let read = second_column("id,answer\n1, 3\n\n,\n2,NA\n3\n4,1.5,\n").unwrap();
        let DelimitedColumn::Numbers(numbers) = &read.columns[0] else {
            panic!("it is not numeric")
        };
        assert_eq!(format!("{numbers:?}"), "[3.0, NaN, NaN, 1.5]");
        assert_eq!(read.lines, [2, 5, 6, 7]);
    }

    #[test]
    fn one_word_turns_a_column_into_text() {
        let read = second_column("id,answer\n1,2\n2,refused\n3,2\n4,10\n").unwrap();
        let DelimitedColumn::Texts(column) = &read.columns[0] else { panic!("it is not text") };
        assert_eq!(column.codes, [0, 1, 0, 2]);
        assert_eq!(column.texts(), ["2", "refused", "10"]);
    }

    #[test]
    fn a_bad_row_is_refused_by_its_line() {
        let long_row = second_column("id,answer\n1,2\n2,3,5\n").err();
        assert_eq!(long_row, Some(Error::LongRow { line: 3, cells: 3, width: 2 }));
        let open_quote = second_column("id,answer\n1,2\n\n2,\"3\n3,1\n4,0\n").err();
        assert_eq!(open_quote, Some(Error::OpenQuote(4)));
    }

    #[test]
    fn encodings_and_line_ends_are_recognised() {
        assert_eq!(decode("\u{feff}Zürich\r\n".as_bytes()).unwrap(), "Zürich\r\n");
        assert_eq!(decode(b"region\nZ\xfcrich\nGen\xe8ve\n").unwrap(), "region\nZürich\nGenève\n");
        assert_eq!(decode(b"\xff\xfea\0,\0b\0").unwrap(), "a,b");
        assert_eq!(decode(b"a\rb\r\nc").unwrap(), "a\nb\nc");
    }

    #[test]
    fn the_head_is_split_by_the_given_delimiter() {
        assert_eq!(head("a;b,c\n1;2\n3;4\n", b';', 2), [["a", "b,c"], ["1", "2"]]);
    }
}
