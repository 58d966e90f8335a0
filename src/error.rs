//! What can go wrong, and the limits on input.

/// The largest answer. Tables, and the negative binomial likelihood, grow with it.
pub const MAX_ANSWER: usize = 100_000;
/// The largest group that can be simulated.
pub const MAX_GROUP: u32 = 1_000_000_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(
        "the neutral question gives answers above the limit of {MAX_ANSWER}; use one with a \
         smaller mean or variance"
    )]
    NeutralTooWide,
    #[error("it is not valid {0} throughout; save it as UTF-8")]
    Encoding(&'static str),
    #[error("a quotation mark near line {0} is never closed, and would swallow the rows after it")]
    OpenQuote(u64),
    #[error(
        "line {line} has {cells} cells, but the header has {width}; put quotation marks around cells that hold the separator"
    )]
    LongRow { line: u64, cells: usize, width: usize },
    #[error("invalid {0}")]
    Invalid(&'static str),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses an argument that the Python layer would never pass.
pub fn require(valid: bool, what: &'static str) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::Invalid(what)) }
}
