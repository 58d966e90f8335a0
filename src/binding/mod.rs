//! The extension module `itemcount._core`. It converts and checks arguments, and nothing else.

mod analysis;
mod arguments;
mod simulation;

use pyo3::prelude::*;

use crate::error::Error;

pyo3::import_exception!(itemcount._errors, InputError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        InputError::new_err(error.to_string())
    }
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::analysis::{
        estimate, fit, fitted_variance, homogeneity, log_pmf, moments, signed_roots, tabulate,
    };
    #[pymodule_export]
    use super::simulation::{draw, sample, simulate};

    #[pymodule_export]
    const MAX_ANSWER: usize = crate::error::MAX_ANSWER;
    #[pymodule_export]
    const MAX_GROUP: u32 = crate::error::MAX_GROUP;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
