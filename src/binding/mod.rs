//! The extension module `itemcount._core`. It converts and checks arguments, and nothing else.

mod analysis;
mod arguments;
mod files;
mod regression;
mod simulation;

use pyo3::prelude::*;

use crate::error::Error;
use crate::simulation::Clock;

pyo3::import_exception!(itemcount._errors, InputError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        InputError::new_err(error.to_string())
    }
}

/// Lets Ctrl-C through while the GIL is released.
fn check_signals(clock: &mut Clock) -> PyResult<()> {
    if clock.is_due() { Python::attach(|py| py.check_signals()) } else { Ok(()) }
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::analysis::{
        estimate, excess_variance, fit, homogeneity, moments, pmf, signed_roots, tabulate,
    };
    #[pymodule_export]
    use super::files::read_delimited;
    #[pymodule_export]
    use super::regression::{regress, regression_expected, regression_scores};
    #[pymodule_export]
    use super::simulation::{draw, sample, simulate};

    #[pymodule_export]
    const MAX_ANSWER: usize = crate::error::MAX_ANSWER;
    #[pymodule_export]
    const NEGLIGIBLE_SKEWNESS: f64 = crate::statistics::NEGLIGIBLE_SKEWNESS;
    #[pymodule_export]
    const LARGEST_SKEWNESS: f64 = crate::statistics::LARGEST_SKEWNESS;
    #[pymodule_export]
    const MAX_GROUP: u32 = crate::error::MAX_GROUP;
    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
