//! One side's terms, standardised so that the fits' tolerances mean the same on any scale.

use nalgebra::DVector;

use crate::error::{Error, Result};
use crate::matrix::{Column, collinear_columns, dot, gram};

/// Terms that vary independently in this many first rows do so in all.
const FIRST_ROWS: usize = 512;

#[derive(Clone, Default)]
pub struct Scale {
    /// As a message quotes them.
    pub names: Vec<String>,
    pub intercept: Option<usize>,
    centre: Vec<f64>,
    pub spread: Vec<f64>,
}

impl Scale {
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// The standardised terms of a row, or of any combination of rows.
    pub fn standardised(&self, row: &[f64]) -> Vec<f64> {
        let rows = self.intercept.map_or(0.0, |intercept| row[intercept]);
        (0..self.len()).map(|j| (row[j] - rows * self.centre[j]) / self.spread[j]).collect()
    }

    /// The same for whole columns of single rows.
    pub fn apply(&self, columns: &[&[f64]]) -> Result<Vec<Column>> {
        let apply = |(j, column): (usize, &&[f64])| {
            self.require_finite(j, dot(column, column))?;
            let (centre, factor) = (self.centre[j], 1.0 / self.spread[j]);
            Ok(column.iter().map(|x| (x - centre) * factor).collect())
        };
        columns.iter().enumerate().map(apply).collect()
    }

    fn require_finite(&self, term: usize, squares: f64) -> Result<()> {
        if squares < 1e220 { Ok(()) } else { Err(Error::NotFinite(self.names[term].clone())) }
    }

    /// The names of these terms, but for the intercept's.
    pub fn list(&self, terms: impl Iterator<Item = usize>) -> String {
        let named = terms.filter(|&term| Some(term) != self.intercept);
        named.map(|term| &*self.names[term]).take(12).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Default)]
pub struct ModelMatrix {
    pub scale: Scale,
    pub columns: Vec<Column>,
}

impl ModelMatrix {
    pub fn new(names: Vec<String>, intercept: Option<usize>, raw: &[&[f64]]) -> Result<Self> {
        let (mut scale, mut columns) = (Scale { names, intercept, ..Scale::default() }, Vec::new());
        let ones = vec![1.0; raw.first().map_or(0, |column| column.len())];
        for (term, raw) in raw.iter().enumerate() {
            let (count, centred) = (raw.len() as f64, intercept.is_some_and(|other| other != term));
            let centre = if centred { dot(raw, &ones) / count } else { 0.0 };
            let mut column: Column = raw.iter().map(|x| x - centre).collect();
            let squares = dot(&column, &column);
            scale.require_finite(term, squares)?;
            let spread = (squares / count).sqrt();
            if spread <= 1e-13 * centre.abs() {
                return Err(Error::ConstantTerm(scale.names[term].clone()));
            }
            Column::make_mut(&mut column).iter_mut().for_each(|x| *x *= 1.0 / spread);
            scale.centre.push(centre);
            scale.spread.push(spread);
            columns.push(column);
        }
        Ok(Self { scale, columns })
    }

    /// Without these terms. What was left out takes the intercept's place.
    pub fn without(&self, dropped: &[usize]) -> Self {
        fn kept<T: Clone>(all: &[T], dropped: &[usize]) -> Vec<T> {
            (0..all.len()).filter(|j| !dropped.contains(j)).map(|j| all[j].clone()).collect()
        }
        let Scale { names, centre, spread, .. } = &self.scale;
        let (names, centre, spread) =
            (kept(names, dropped), kept(centre, dropped), kept(spread, dropped));
        Self {
            scale: Scale { names, intercept: None, centre, spread },
            columns: kept(&self.columns, dropped),
        }
    }

    /// The terms that are combinations of earlier ones, in the rows that are `inside` (0 or 1).
    pub fn dependent(&self, inside: &[f64]) -> Vec<usize> {
        let lengths = vec![dot(inside, inside); self.columns.len()];
        let first = gram(&self.columns, &inside[..inside.len().min(FIRST_ROWS)]);
        if collinear_columns(&first, &lengths).is_empty() {
            return Vec::new();
        }
        collinear_columns(&gram(&self.columns, inside), &lengths)
    }

    /// The terms must vary independently within a group.
    pub fn require_independent(
        &self,
        inside: &[f64],
        group: &'static str,
        place: &'static str,
    ) -> Result<()> {
        let (size, terms) = (dot(inside, inside) as usize, self.columns.len());
        if size <= terms && terms > 0 {
            return Err(Error::TooFewForTerms { group, size, terms });
        }
        let Some(&last) = self.dependent(inside).first() else { return Ok(()) };
        let gram = gram(&self.columns[..=last], inside);
        let earlier = gram.view((0, 0), (last, last)).into_owned().cholesky();
        let weights =
            earlier.map_or(DVector::zeros(0), |e| e.solve(&gram.column(last).rows(0, last)));
        let others = self.scale.list((0..weights.len()).filter(|&j| weights[j].abs() > 1e-3));
        let how =
            if others.is_empty() { "constant".into() } else { format!("collinear with {others}") };
        Err(Error::Collinear { place, term: self.scale.names[last].clone(), how })
    }

    /// The coefficients that come nearest to giving every row the predictor `level`.
    pub fn constant(&self, level: f64) -> Vec<f64> {
        let (width, ones) =
            (self.columns.len(), vec![1.0; self.columns.first().map_or(0, |column| column.len())]);
        if let Some(intercept) = self.scale.intercept {
            return (0..width).map(|j| if j == intercept { level } else { 0.0 }).collect();
        }
        let sums =
            DVector::from_iterator(width, self.columns.iter().map(|x| level * dot(x, &ones)));
        let solved = gram(&self.columns, &ones).cholesky().map(|gram| gram.solve(&sums));
        solved.map_or(vec![0.0; width], |solved| solved.as_slice().to_vec())
    }
}
