//! What can go wrong. Each message is shown to the user, so it names the way out.

use crate::limits::MAX_ANSWER;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(
        "the neutral question gives answers above the limit of {MAX_ANSWER}; use one with a \
         smaller mean or variance"
    )]
    NeutralTooWide,
    #[error("it is not valid {0} throughout; save it as UTF-8, or give encoding= (--encoding)")]
    Encoding(&'static str),
    #[error(
        "a quotation mark near line {0} opens a cell that seems to swallow the rows after it; \
         remove the mark or, if that is one comment, its line breaks"
    )]
    OpenQuote(u64),
    #[error(
        "line {line} has {cells} cells, but the header has {width}; put quotation marks around \
         cells that hold the separator"
    )]
    LongRow { line: u64, cells: usize, width: usize },
    #[error(
        "line {line} has {cells} cells between spaces, but the header has {width}, so it is \
         unclear which is missing; write NA for an empty cell, or save the file as CSV"
    )]
    ShortRow { line: u64, cells: usize, width: usize },
    #[error("{0}")]
    Workbook(String),
    #[error(
        "the formula in row {row}, column {column} has not been calculated; open the workbook in a \
         spreadsheet program, recalculate and save it, or put values in place of its formulas"
    )]
    Uncalculated { row: usize, column: usize },
    #[error("the term {0} is not a finite number in every row")]
    NotFinite(String),
    #[error("the term {0} is constant, and so collinear; leave it out")]
    ConstantTerm(String),
    #[error("the {group} group has {size} respondents, too few for {terms} terms")]
    TooFewForTerms { group: &'static str, size: usize, terms: usize },
    #[error("{place}, the term {term} is {how}; leave it out, or merge categories")]
    Collinear { place: &'static str, term: String, how: String },
    #[error(
        "the term {0} rests on one respondent in a group, so it has no standard error; leave it \
         out, or merge categories"
    )]
    RestsOnOneRespondent(String),
    #[error(
        "the term {0} rests on a single cluster in a group, which gives no variance; leave it out, \
         merge categories, or use absorb= for fixed effects"
    )]
    RestsOnOneCluster(String),
    #[error(
        "the control group answered only zeros, so its mean has no logarithm; use model='linear'"
    )]
    OnlyZeros,
    #[error(
        "{symptom} {whom}, so there is no finite estimate; give penalty=True (--penalty), or use fewer terms or model='linear'"
    )]
    Separation { symptom: &'static str, whom: String },
    #[error(
        "the fit did not converge; give penalty=True (--penalty), or use fewer terms or model='linear'"
    )]
    NotConverged,
    #[error("interrupted")]
    Interrupted,
    #[error("invalid {0}")]
    Invalid(&'static str),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses an argument that the Python layer would never pass.
pub fn require(valid: bool, what: &'static str) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::Invalid(what)) }
}
