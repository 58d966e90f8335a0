//! Python's plain values as the core's types. Arrays are copied, so the GIL can be released.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::answers::Family;
use crate::error::{Error, MAX_ANSWER, Result, require};
use crate::layout::Layout;
use crate::likelihood::{EmRule, NeutralEstimator};
use crate::statistics::Method;
use crate::table::Table;

/// The number of populations, and each group's question.
pub type LayoutArgument = (usize, Vec<usize>);
/// A population, and perhaps its baseline.
pub type Pair = (usize, Option<usize>);
/// Each population's start, the tolerance and the most steps.
pub type EmArgument = (Vec<f64>, f64, u64);
pub type Frequencies<'py> = PyReadonlyArray1<'py, i64>;

#[derive(FromPyObject)]
pub struct SurveyArgument<'py>(LayoutArgument, Vec<Frequencies<'py>>);

impl SurveyArgument<'_> {
    pub fn read(self) -> Result<(Layout, Vec<Table>)> {
        let layout = layout(self.0)?;
        require(self.1.len() == layout.groups(), "number of groups")?;
        Ok((layout, self.1.iter().map(table).collect::<Result<_>>()?))
    }
}

pub fn layout((populations, questions): LayoutArgument) -> Result<Layout> {
    Layout::new(populations, questions)
}

pub fn table(frequencies: &Frequencies) -> Result<Table> {
    let frequencies = frequencies.as_array();
    // A simulated treatment group can report one more than the largest neutral answer.
    require(
        frequencies.len() <= MAX_ANSWER + 2 && frequencies.iter().all(|&count| count >= 0),
        "table",
    )?;
    let table = Table::from_frequencies(frequencies.iter().map(|&count| count as f64));
    require(table.size >= 1.0, "table")?;
    Ok(table)
}

pub fn estimator(name: &str) -> Result<NeutralEstimator> {
    match name {
        "poisson" => Ok(NeutralEstimator::Poisson),
        "moments" => Ok(NeutralEstimator::Moments),
        "ml" => Ok(NeutralEstimator::MaximumLikelihood),
        _ => Err(Error::Invalid("estimator")),
    }
}

pub fn method(name: &str, estimators: &[String; 2]) -> Result<Method> {
    match name {
        "t" => Ok(Method::T),
        "corrected" => Ok(Method::Corrected),
        "restricted" => {
            Ok(Method::Restricted([estimator(&estimators[0])?, estimator(&estimators[1])?]))
        }
        _ => Err(Error::Invalid("method")),
    }
}

/// One family for each question, from whether it is negative binomial.
pub fn families(layout: &Layout, negbin: &[bool]) -> Result<Vec<Family>> {
    require(negbin.len() == layout.questions.len(), "families")?;
    Ok(negbin
        .iter()
        .map(|&is| if is { Family::NegativeBinomial } else { Family::Poisson })
        .collect())
}

pub fn em_rule(layout: &Layout, (start, tolerance, max_iterations): EmArgument) -> Result<EmRule> {
    require(
        start.len() == layout.populations && start.iter().all(|p| (0.0..=1.0).contains(p)),
        "start",
    )?;
    Ok(EmRule { start, tolerance, max_iterations })
}
