//! Distinguishes a comment of several lines from rows that a stray quotation mark has merged into
//! one cell.
//!
//! Everything between two stray marks is a valid quoted cell, so the parser reports no error. We
//! detect the problem because the cell contains as many delimiters as a whole row.

use csv::ByteRecord;

/// Whether a `record`, which was parsed from the bytes `raw`, may really be several rows. A true
/// row has at least `row_delimiters` delimiters.
pub fn swallows_rows(
    record: &ByteRecord,
    raw: &[u8],
    delimiter: u8,
    row_delimiters: usize,
) -> bool {
    if !has_line_break(record.as_slice()) {
        return false;
    }
    let (mut quoted_delimiters, mut followed_by_space) = (0, 0);
    for cell in record.iter().filter(|cell| has_line_break(cell)) {
        quoted_delimiters += count(cell, delimiter);
        followed_by_space += cell.windows(2).filter(|pair| **pair == [delimiter, b' ']).count();
    }
    // In prose, a comma is followed by a space. This sign is ignored if the file also has spaces
    // after its delimiters.
    let file_has_spaces = record.iter().any(|cell| cell.starts_with(b" ") && !has_line_break(cell));
    let bare_delimiters = quoted_delimiters - followed_by_space;
    let is_prose = !file_has_spaces && 2 * bare_delimiters < quoted_delimiters.min(row_delimiters);
    let holds_two_rows = quoted_delimiters + record.len() > 2 * row_delimiters;
    let is_unclosed = count(raw, b'"') % 2 == 1;
    is_unclosed || (holds_two_rows && !is_prose)
}

fn has_line_break(text: &[u8]) -> bool {
    text.contains(&b'\n')
}

fn count(text: &[u8], wanted: u8) -> usize {
    text.iter().filter(|&&byte| byte == wanted).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges the first record of a text whose rows have three cells.
    fn is_suspect(text: &str) -> bool {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let record = reader.byte_records().next().unwrap().unwrap();
        swallows_rows(&record, text.as_bytes(), b',', 2)
    }

    #[test]
    fn two_stray_marks_swallow_the_rows_between_them() {
        assert!(is_suspect("1,0,\"fine\n2,1,good\n3,0,tall\"\n"));
    }

    #[test]
    fn a_mark_that_is_never_closed_swallows_the_rest() {
        assert!(is_suspect("1,0,\"fine\nand more"));
    }

    #[test]
    fn a_comment_may_have_line_breaks_and_commas() {
        assert!(!is_suspect("1,0,\"one line\nand another\"\n"));
        assert!(!is_suspect("1,0,\"well, yes\nor no, maybe, later, never\"\n"));
        assert!(!is_suspect("1,0,\"a,b,c,d on one line\"\n"));
    }
}
