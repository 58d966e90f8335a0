//! Item count regression.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::error::{MAX_ANSWER, require};
use crate::lanes::*;
use crate::regression::{Criterion, Data, maximise};

const MOST_COEFFICIENTS: usize = 2_000;

type Reals<'py> = Bound<'py, PyArray1<f64>>;

/// The criterion; the answers, groups and weights; and three matrices with a column in each row.
#[derive(FromPyObject)]
pub struct DataArgument<'py>(
    String,
    [PyReadonlyArray1<'py, f64>; 3],
    [PyReadonlyArray2<'py, f64>; 3],
);

impl DataArgument<'_> {
    /// The arrays are borrowed even while the GIL is released: they can be large, and the Python
    /// layer makes them for this call alone.
    fn read(&self, theta: &[f64]) -> PyResult<Data<'_>> {
        let [answers, treated, weights] =
            [self.1[0].as_slice()?, self.1[1].as_slice()?, self.1[2].as_slice()?];
        let rows = answers.len();
        require(rows > 0 && treated.len() == rows && weights.len() == rows, "number of rows")?;
        let mut columns: [Vec<&[f64]>; 3] = Default::default();
        for (columns, matrix) in columns.iter_mut().zip(&self.2) {
            require(matrix.is_c_contiguous() && matrix.shape()[1] == rows, "matrix")?;
            *columns = matrix.as_slice()?.chunks(rows).collect();
        }
        let criterion = match (self.0.as_str(), columns[1].is_empty()) {
            ("least squares", _) => Criterion::LeastSquares,
            (_, true) => Criterion::Poisson,
            (_, false) => Criterion::NegativeBinomial,
        };
        let is_answer = |answer: &f64| (0.0..=MAX_ANSWER as f64).contains(answer);
        require(criterion == Criterion::LeastSquares || answers.iter().all(is_answer), "answer")?;
        let one_set =
            |row: usize| columns[1].iter().map(|column| column[row].abs()).sum::<f64>() <= 1.0;
        require((0..rows).all(one_set), "indicator")?;
        let data = Data { criterion, answers, treated, weights, columns };
        require(
            theta.len() == data.width() && (1..=MOST_COEFFICIENTS).contains(&theta.len()),
            "number of coefficients",
        )?;
        Ok(data)
    }
}

#[derive(IntoPyObject)]
pub struct Regressed<'py> {
    theta: Reals<'py>,
    value: f64,
    gradient: Reals<'py>,
    hessian: Reals<'py>,
    iterations: usize,
    converged: bool,
}

/// Climbs from `start`. With no steps, it gives the objective and its derivatives there.
#[pyfunction]
pub fn regress<'py>(
    py: Python<'py>,
    data: DataArgument,
    start: Vec<f64>,
    most_steps: usize,
) -> PyResult<Regressed<'py>> {
    let data = data.read(&start)?;
    let mut clock = crate::simulation::Clock::default();
    let found =
        py.detach(|| maximise(&data, start, most_steps, || super::check_signals(&mut clock)))?;
    Ok(Regressed {
        theta: found.theta.into_pyarray(py),
        value: found.at.value,
        gradient: PyArray1::from_slice(py, found.at.gradient.as_slice()),
        hessian: PyArray1::from_slice(py, found.at.hessian.as_slice()),
        iterations: found.iterations,
        converged: found.converged,
    })
}

/// Each row's derivatives in the predictors of the mean, the dispersion and the prevalence.
#[pyfunction]
pub fn regression_scores<'py>(
    py: Python<'py>,
    data: DataArgument,
    theta: Vec<f64>,
) -> PyResult<[Reals<'py>; 3]> {
    let (data, mut scores) = (data.read(&theta)?, Default::default());
    py.detach(|| with_simd!(simd => data.evaluate(simd, &theta, Some(&mut scores))));
    Ok(scores.map(|scores| scores.into_pyarray(py)))
}

/// The control and the treatment group's expected frequencies.
#[pyfunction]
pub fn regression_expected<'py>(
    py: Python<'py>,
    data: DataArgument,
    theta: Vec<f64>,
    length: usize,
) -> PyResult<[Reals<'py>; 2]> {
    let data = data.read(&theta)?;
    require(length <= MAX_ANSWER, "length")?;
    let expected = py.detach(|| with_simd!(simd => data.expected(simd, &theta, length)));
    Ok(expected.map(|expected| expected.into_pyarray(py)))
}
