//! Telling a comment of several lines from rows that a stray quotation mark has swallowed.
//!
//! Two stray marks make a valid cell of everything between them, so no parser can object. What
//! gives them away is that the cell holds a row's worth of separators.

use csv::ByteRecord;

fn has_line_break(text: &[u8]) -> bool {
    text.contains(&b'\n')
}

fn count(text: &[u8], wanted: u8) -> usize {
    text.iter().filter(|&&byte| byte == wanted).count()
}

/// Whether `record`, parsed from `raw`, may be several rows, each with `separators` or more.
pub fn swallows_rows(record: &ByteRecord, raw: &[u8], delimiter: u8, separators: usize) -> bool {
    if !has_line_break(record.as_slice()) {
        return false;
    }
    let (mut inside, mut as_in_prose) = (0, 0);
    for cell in record.iter().filter(|cell| has_line_break(cell)) {
        inside += count(cell, delimiter);
        as_in_prose += cell.windows(2).filter(|pair| **pair == [delimiter, b' ']).count();
    }
    let file_is_spaced = record.iter().any(|cell| cell.starts_with(b" ") && !has_line_break(cell));
    let prose = !file_is_spaced && 2 * (inside - as_in_prose) < inside.min(separators);
    let unclosed = count(raw, b'"') % 2 == 1;
    unclosed || (inside + record.len() > 2 * separators && !prose)
}
