//! The extension module `itemcount._core`. It only converts and checks arguments.
//!
//! Each struct that Python passes in has a class of the same name in `_base/core_arguments.py`, and
//! is read by its field names. Each struct that is returned becomes a dict, whose type is in
//! `_core.pyi`.

mod arguments;
mod design;
mod double;
mod files;
mod interrupt;
mod likelihood;
mod regression;
mod simple;
mod simulation;
mod survey_array;

use pyo3::prelude::*;

use crate::error::Error;

pyo3::import_exception!(itemcount._base.errors, InputError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        InputError::new_err(error.to_string())
    }
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::design::{
        SamplingDesign, WeightedCell, WeightedMean, sampled_below_cap, sampled_contrast,
        sampled_homogeneity, sampled_pairs,
    };
    #[pymodule_export]
    use super::double::{blend, pair_contrast};
    #[pymodule_export]
    use super::files::{Workbook, read_delimited};
    #[pymodule_export]
    use super::likelihood::{ProfileLikelihood, fit};
    #[pymodule_export]
    use super::regression::RegressionFit;
    #[pymodule_export]
    use super::simple::{
        below_cap, estimate, estimate_pairs, excess_variance, homogeneity, moments, pmf, tabulate,
    };
    #[pymodule_export]
    use super::simulation::{draw_answers, draw_people, draw_tables, simulate};
    #[pymodule_export]
    use super::survey_array::{draw_array, estimate_each, fit_each, group_sizes, profile_each};
    #[pymodule_export]
    use crate::answers::Family;
    #[pymodule_export]
    use crate::regression::{Prior, RegressionModel};
    #[pymodule_export]
    use crate::statistics::{NeutralEstimator, Statistic};

    /// The width of the vector registers that the kernels use.
    #[pyo3::pyfunction]
    fn vector_bits() -> usize {
        crate::lanes::vector_bits()
    }

    #[pymodule_export]
    const MAX_ANSWER: usize = crate::limits::MAX_ANSWER;
    #[pymodule_export]
    const NEGLIGIBLE_SKEWNESS: f64 = crate::variance::NEGLIGIBLE_SKEWNESS;
    #[pymodule_export]
    const MAX_SKEWNESS: f64 = crate::variance::MAX_SKEWNESS;
    #[pymodule_export]
    const MAX_LIST_LENGTH: u32 = crate::limits::MAX_LIST_LENGTH;
    #[pymodule_export]
    const MAX_TOP_CODE: u32 = crate::limits::MAX_TOP_CODE;
    #[pymodule_export]
    const MAX_PEOPLE: usize = crate::limits::MAX_PEOPLE;
    #[pymodule_export]
    const MAX_CLUSTERS: usize = crate::limits::MAX_CLUSTERS;
    #[pymodule_export]
    const MAX_GROUP_SIZE: u32 = crate::limits::MAX_GROUP_SIZE;
    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
