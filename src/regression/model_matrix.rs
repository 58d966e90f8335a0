//! The columns of the neutral or of the sensitive terms.
//!
//! They are standardised, so that the fits' tolerances mean the same on any scale.

use nalgebra::DVector;

use crate::error::{Error, Result};
use crate::matrix::{Column, collinear_columns, dot, gram};

/// Collinearity is first checked on this many rows. Terms that are linearly independent in these
/// rows are also independent in the whole sample.
const FIRST_ROWS: usize = 512;
/// The most terms that an error message names.
const MAX_NAMED: usize = 12;

/// The terms' names, and how each was standardised.
#[derive(Clone, Default)]
pub struct Standardisation {
    /// The names are quoted as an error message shows them.
    pub names: Vec<String>,
    pub intercept: Option<usize>,
    /// A standardised term is (x − centre)/scale. Without an intercept, nothing is centred.
    centres: Vec<f64>,
    pub scales: Vec<f64>,
}

impl Standardisation {
    /// The number of terms.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// The gradient of one term's coefficient on its original scale, with respect to the
    /// standardised coefficients. Only the gradient of the intercept involves the other terms.
    pub fn coefficient_gradient(&self, term: usize) -> Vec<f64> {
        let is_intercept = f64::from(self.intercept == Some(term));
        let entry =
            |j: usize| (f64::from(j == term) - is_intercept * self.centres[j]) / self.scales[j];
        (0..self.len()).map(entry).collect()
    }

    /// Standardises new columns of the same terms.
    pub fn apply(&self, columns: &[&[f64]]) -> Result<Vec<Column>> {
        let apply = |(term, column): (usize, &&[f64])| {
            self.require_finite(term, dot(column, column))?;
            let (centre, factor) = (self.centres[term], 1.0 / self.scales[term]);
            Ok(column.iter().map(|x| (x - centre) * factor).collect())
        };
        columns.iter().enumerate().map(apply).collect()
    }

    fn require_finite(&self, term: usize, sum_of_squares: f64) -> Result<()> {
        if sum_of_squares < 1e220 {
            Ok(())
        } else {
            Err(Error::NotFinite(self.names[term].clone()))
        }
    }

    /// Lists the names of these terms for a message, leaving out the intercept.
    pub fn list_names(&self, terms: impl Iterator<Item = usize>) -> String {
        let named = terms.filter(|&term| Some(term) != self.intercept).take(MAX_NAMED);
        named.map(|term| &*self.names[term]).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Default)]
pub struct ModelMatrix {
    pub standardisation: Standardisation,
    pub columns: Vec<Column>,
}

impl ModelMatrix {
    /// Standardises the `original` columns.
    pub fn new(names: Vec<String>, intercept: Option<usize>, original: &[&[f64]]) -> Result<Self> {
        let mut standardisation = Standardisation { names, intercept, ..Default::default() };
        let rows = original.first().map_or(0, |column| column.len());
        let (ones, mut columns) = (vec![1.0; rows], Vec::new());
        for (term, original) in original.iter().enumerate() {
            let is_centred = intercept.is_some_and(|intercept| intercept != term);
            let centre = if is_centred { dot(original, &ones) / rows as f64 } else { 0.0 };
            let mut column: Column = original.iter().map(|x| x - centre).collect();
            let sum_of_squares = dot(&column, &column);
            standardisation.require_finite(term, sum_of_squares)?;
            let scale = (sum_of_squares / rows as f64).sqrt();
            if scale <= 1e-13 * centre.abs() {
                return Err(Error::ConstantTerm(standardisation.names[term].clone()));
            }
            Column::make_mut(&mut column).iter_mut().for_each(|x| *x *= 1.0 / scale);
            standardisation.centres.push(centre);
            standardisation.scales.push(scale);
            columns.push(column);
        }
        Ok(Self { standardisation, columns })
    }

    /// The number of terms.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The matrix without the terms that fixed effects have absorbed. It has no intercept, because
    /// the fixed effects take its place.
    pub fn without(&self, absorbed: &[usize]) -> Self {
        fn keep<T: Clone>(all: &[T], absorbed: &[usize]) -> Vec<T> {
            (0..all.len()).filter(|j| !absorbed.contains(j)).map(|j| all[j].clone()).collect()
        }
        let Standardisation { names, centres, scales, .. } = &self.standardisation;
        let standardisation = Standardisation {
            names: keep(names, absorbed),
            intercept: None,
            centres: keep(centres, absorbed),
            scales: keep(scales, absorbed),
        };
        Self { standardisation, columns: keep(&self.columns, absorbed) }
    }

    /// Checks that the terms vary independently within a group, whose rows have an `indicator` of
    /// one. The `group` and its `place` are words for the error message.
    pub fn require_independent(
        &self,
        indicator: &[f64],
        group: &'static str,
        place: &'static str,
    ) -> Result<()> {
        let (size, terms) = (dot(indicator, indicator) as usize, self.width());
        if size <= terms && terms > 0 {
            return Err(Error::TooFewForTerms { group, size, terms });
        }
        let Some(term) = self.first_collinear(indicator) else { return Ok(()) };
        // This term is regressed on the earlier ones, and the message names those whose
        // coefficients are not negligible.
        let gram = gram(&self.columns[..=term], indicator);
        let coefficients = match gram.view((0, 0), (term, term)).into_owned().cholesky() {
            Some(earlier) => earlier.solve(&gram.column(term).rows(0, term)),
            None => DVector::zeros(0),
        };
        let used = (0..coefficients.len()).filter(|&j| coefficients[j].abs() > 1e-3);
        let how = match self.standardisation.list_names(used) {
            names if names.is_empty() => "constant".into(),
            names => format!("collinear with {names}"),
        };
        Err(Error::Collinear { place, term: self.standardisation.names[term].clone(), how })
    }

    /// The first term that is a linear combination of earlier ones, within a group.
    fn first_collinear(&self, indicator: &[f64]) -> Option<usize> {
        let squared_lengths = vec![dot(indicator, indicator); self.width()];
        let first_in = |rows: &[f64]| {
            collinear_columns(&gram(&self.columns, rows), &squared_lengths).first().copied()
        };
        first_in(&indicator[..indicator.len().min(FIRST_ROWS)]).and_then(|_| first_in(indicator))
    }

    /// The coefficients that come nearest to giving every row the same `predictor`.
    pub fn constant_coefficients(&self, predictor: f64) -> Vec<f64> {
        let width = self.width();
        if let Some(intercept) = self.standardisation.intercept {
            return (0..width).map(|j| if j == intercept { predictor } else { 0.0 }).collect();
        }
        let ones = vec![1.0; self.columns.first().map_or(0, |column| column.len())];
        let sums = self.columns.iter().map(|column| predictor * dot(column, &ones));
        match gram(&self.columns, &ones).cholesky() {
            Some(gram) => gram.solve(&DVector::from_iterator(width, sums)).as_slice().to_vec(),
            None => vec![0.0; width],
        }
    }
}
