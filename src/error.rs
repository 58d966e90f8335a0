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
    #[error("invalid {0}")]
    Invalid(&'static str),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses an argument that the Python layer would never pass.
pub fn require(valid: bool, what: &'static str) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::Invalid(what)) }
}
