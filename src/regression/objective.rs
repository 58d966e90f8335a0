//! The function that a nonlinear regression maximises, with its gradient and its Hessian.
//!
//! Each row has three linear predictors: for its neutral mean, its dispersion and its prevalence.
//! The vector θ holds their coefficients in that order, which is the order of the axes `MEAN`,
//! `DISPERSION` and `PREVALENCE`. Here the lanes hold eight rows, and not eight surveys.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::links::{inverse_log, inverse_logit};
use crate::answers::{
    AnswerModel, CountFamily, DISPERSION, Derivatives, MEAN, MixtureSums, NeutralParameters,
    PREVALENCE, ReportTable, mixture_factor, with_count_family,
};
use crate::elementary::ln;
use crate::lanes::*;
use crate::matrix::{Column, GramSums, lane_dot};

/// The rows are taken in tiles of this many vectors, so that the Hessian's products run in cache.
const TILE_VECTORS: usize = 16;
const TILE_ROWS: usize = TILE_VECTORS * LANES;
const AXES: [usize; 3] = [MEAN, DISPERSION, PREVALENCE];

#[derive(Clone, Copy, PartialEq)]
pub enum Criterion {
    Likelihood(AnswerModel),
    /// Minus half the sum of squares of the answers less the prevalence. The caller has already
    /// taken the neutral mean off the answers.
    LeastSquares,
}

/// The data of the rows, apart from their covariates.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub answers: &'a [f64],
    /// This is 1 for the treated, and 0 for the others.
    pub treated: &'a [f64],
    pub weights: &'a [f64],
    /// For a list, each row's number of neutral items.
    pub list_lengths: Option<&'a [f64]>,
}

pub struct Objective<'a> {
    pub criterion: Criterion,
    pub rows: Rows<'a>,
    /// The columns of each axis. Those of the dispersion are indicators, one of which is set in
    /// each row.
    pub columns: [&'a [Column]; 3],
    /// The penalty on each coefficient. The objective is reduced by penalty × coefficient²/2.
    pub penalties: Vec<f64>,
    /// For unbounded counts: one more than the largest answer, and Σ weight × log answer!.
    answer_limit: usize,
    log_factorials: f64,
}

pub struct Evaluation {
    pub value: f64,
    pub gradient: DVector<f64>,
    pub hessian: DMatrix<f64>,
}

/// The parameters of eight rows. The prevalence is zero in the control group.
#[derive(Clone, Copy)]
pub struct RowParameters<S: Simd> {
    pub neutral: NeutralParameters<S>,
    pub prevalence: Lanes<S>,
}

/// A value for each row of a tile. It is aligned, so that no vector straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct TileValues([LaneArray; TILE_VECTORS]);

impl TileValues {
    const ZERO: Self = Self([[0.0; LANES]; TILE_VECTORS]);

    #[inline(always)]
    fn as_slice(&self) -> &[f64] {
        self.0.as_flattened()
    }
}

/// The covariates and the parameters of one tile of rows. Rows past the end have no weight.
pub struct Tile<S: Simd> {
    first_row: usize,
    /// A copy of each column's values.
    columns: Vec<TileValues>,
    parameters: [RowParameters<S>; TILE_VECTORS],
}

impl<S: Simd> Tile<S> {
    #[inline(always)]
    pub fn new(simd: S, objective: &Objective) -> Self {
        let zero = splat(simd, 0.0);
        let neutral = NeutralParameters { mean: zero, dispersion: zero, list_length: zero };
        let parameters = [RowParameters { neutral, prevalence: zero }; TILE_VECTORS];
        Self { first_row: 0, columns: vec![TileValues::ZERO; objective.width()], parameters }
    }

    /// Moves to the rows from `first_row` on, and computes their parameters at θ.
    #[simd]
    pub fn load(&mut self, simd: S, objective: &Objective, theta: &[f64], first_row: usize) {
        self.first_row = first_row;
        let mut predictors = [[splat(simd, 0.0); TILE_VECTORS]; 3];
        let mut copies = self.columns.iter_mut().zip(theta);
        for (predictor, columns) in predictors.iter_mut().zip(objective.columns) {
            for (column, (copy, &coefficient)) in columns.iter().zip(&mut copies) {
                copy_tile(simd, column, first_row, copy);
                for (sum, values) in predictor.iter_mut().zip(&copy.0) {
                    *sum += from_array(simd, values) * coefficient;
                }
            }
        }
        let Rows { treated, list_lengths, .. } = objective.rows;
        for (vector, parameters) in self.parameters.iter_mut().enumerate() {
            let row = first_row + vector * LANES;
            let list_length = load(simd, list_lengths.unwrap_or_default(), row, 1.0);
            let mean = match list_lengths {
                Some(_) => list_length * inverse_logit(predictors[MEAN][vector]),
                None => inverse_log(predictors[MEAN][vector]),
            };
            let dispersion = predictors[DISPERSION][vector];
            *parameters = RowParameters {
                neutral: NeutralParameters { mean, dispersion, list_length },
                prevalence: load(simd, treated, row, 0.0)
                    * inverse_logit(predictors[PREVALENCE][vector]),
            };
        }
    }

    /// Each vector of the tile, as its first row and its parameters.
    #[inline(always)]
    pub fn vectors(&self) -> impl Iterator<Item = (usize, &RowParameters<S>)> {
        (self.first_row..).step_by(LANES).zip(&self.parameters)
    }
}

#[inline(always)]
fn copy_tile<S: Simd>(simd: S, column: &[f64], first_row: usize, out: &mut TileValues) {
    match column.get(first_row..first_row + TILE_ROWS) {
        Some(whole) => {
            for (out, values) in out.0.iter_mut().zip(whole.as_chunks().0) {
                from_array(simd, values).store_array(out);
            }
        }
        None => {
            for (vector, out) in out.0.iter_mut().enumerate() {
                load(simd, column, first_row + vector * LANES, 0.0).store_array(out);
            }
        }
    }
}

/// The weighted derivatives of a tile's rows in their three predictors.
struct TileDerivatives {
    first: [TileValues; 3],
    /// Only the lower triangle is filled.
    second: [[TileValues; 3]; 3],
}

impl<'a> Objective<'a> {
    pub fn new(
        criterion: Criterion,
        rows: Rows<'a>,
        columns: [&'a [Column]; 3],
        penalties: Vec<f64>,
    ) -> Self {
        let mut weight_by_answer = Vec::new();
        if matches!(criterion, Criterion::Likelihood(model) if !model.is_bounded()) {
            for (&answer, &weight) in rows.answers.iter().zip(rows.weights) {
                add_weight(&mut weight_by_answer, answer, weight);
            }
        }
        let log_factorial = |k: usize| libm::lgamma(k as f64 + 1.0);
        let log_factorials =
            weight_by_answer.iter().enumerate().map(|(k, weight)| weight * log_factorial(k)).sum();
        Self {
            criterion,
            rows,
            columns,
            penalties,
            answer_limit: weight_by_answer.len(),
            log_factorials,
        }
    }

    /// The length of θ.
    pub fn width(&self) -> usize {
        self.columns.iter().map(|columns| columns.len()).sum()
    }

    /// The positions in θ of one axis's coefficients.
    pub fn positions(&self, axis: usize) -> Range<usize> {
        let start = self.columns[..axis].iter().map(|columns| columns.len()).sum();
        start..start + self.columns[axis].len()
    }

    /// The axis of the coefficient at a position in θ.
    pub fn axis_of(&self, position: usize) -> usize {
        AXES.partition_point(|&axis| self.positions(axis).end <= position)
    }

    /// The column of the coefficient at a position in θ.
    pub fn column(&self, position: usize) -> &Column {
        let axis = self.axis_of(position);
        &self.columns[axis][position - self.positions(axis).start]
    }

    pub fn max_dispersion(&self) -> f64 {
        match self.criterion {
            Criterion::Likelihood(model) => model.max_dispersion(),
            Criterion::LeastSquares => 0.0,
        }
    }

    /// The first row of each tile.
    pub fn tile_starts(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.rows.answers.len()).step_by(TILE_ROWS)
    }

    pub fn evaluate(&self, theta: &[f64]) -> Evaluation {
        let mut evaluation = with_simd!(simd => self.evaluate_by_tiles(simd, theta, None));
        evaluation.value -= self.penalty(theta);
        for (j, penalty) in self.penalties.iter().enumerate() {
            evaluation.gradient[j] -= penalty * theta[j];
            evaluation.hessian[(j, j)] -= penalty;
        }
        evaluation
    }

    pub fn penalty(&self, theta: &[f64]) -> f64 {
        self.penalties.iter().zip(theta).map(|(penalty, x)| penalty * x * x / 2.0).sum()
    }

    /// For each axis, every row's weighted derivative in that axis's predictor.
    pub fn predictor_scores(&self, theta: &[f64]) -> [Vec<f64>; 3] {
        let mut scores: [Vec<f64>; 3] = Default::default();
        with_simd!(simd => self.evaluate_by_tiles(simd, theta, Some(&mut scores)));
        scores
    }

    /// If `scores` is given, the rows' first derivatives are appended to it.
    #[simd]
    fn evaluate_by_tiles<S: Simd>(
        &self,
        simd: S,
        theta: &[f64],
        mut scores: Option<&mut [Vec<f64>; 3]>,
    ) -> Evaluation {
        let (width, positions) = (self.width(), AXES.map(|axis| self.positions(axis)));
        let steps = self.step_tables(simd, theta, self.answer_limit);
        let (mut tile, mut reports) = (Tile::new(simd, self), ReportTable::new(simd));
        let zeros = [TileValues::ZERO; 3];
        let (mut rows, mut scratch) =
            (TileDerivatives { first: zeros, second: [zeros; 3] }, TileValues::ZERO);

        let mut value = -self.log_factorials;
        let (mut gradient, mut hessian) =
            (vec![splat(simd, 0.0); width], GramSums::new(simd, width));
        for first_row in self.tile_starts() {
            tile.load(simd, self, theta, first_row);
            value += match self.criterion {
                Criterion::LeastSquares => self.least_squares_tile(simd, &tile, &mut rows),
                Criterion::Likelihood(model) if model.is_bounded() => {
                    self.bounded_tile(simd, &tile, model, &mut reports, &mut rows)
                }
                Criterion::Likelihood(model) => with_count_family!(model.family, Count => {
                    self.unbounded_tile::<S, Count<S>>(simd, &tile, &steps, &mut rows)
                }),
            };
            let column = |position: usize| tile.columns[position].as_slice();
            for a in AXES {
                for position in positions[a].clone() {
                    gradient[position] +=
                        lane_dot(simd, column(position), rows.first[a].as_slice());
                }
                for b in (0..=a).filter(|&b| !positions[b].is_empty()) {
                    let (weights, scratch) =
                        (rows.second[a][b].as_slice(), scratch.0.as_flattened_mut());
                    hessian.add_tile(
                        simd,
                        column,
                        weights,
                        (positions[a].clone(), positions[b].clone()),
                        scratch,
                    );
                }
                if let Some(scores) = &mut scores {
                    let remaining = self.rows.answers.len() - first_row;
                    scores[a].extend(rows.first[a].as_slice().iter().take(remaining));
                }
            }
        }
        let gradient = gradient.iter().map(|lanes| lanes.iter().sum::<f64>());
        Evaluation {
            value,
            gradient: DVector::from_iterator(width, gradient),
            hessian: hessian.to_matrix(),
        }
    }

    #[simd]
    fn least_squares_tile<S: Simd>(
        &self,
        simd: S,
        tile: &Tile<S>,
        out: &mut TileDerivatives,
    ) -> f64 {
        self.differentiate_tile(
            tile,
            out,
            #[inline(always)]
            |_, parameters, answer| {
                let (residual, mut derivatives) =
                    (answer - parameters.prevalence, Derivatives::zero(simd));
                derivatives.gradient[PREVALENCE] = residual;
                *derivatives.second_mut(PREVALENCE, PREVALENCE) = splat(simd, -1.0);
                (residual * residual * -0.5, derivatives)
            },
        )
    }

    #[simd]
    fn bounded_tile<S: Simd>(
        &self,
        simd: S,
        tile: &Tile<S>,
        model: AnswerModel,
        scratch: &mut ReportTable<S>,
        out: &mut TileDerivatives,
    ) -> f64 {
        self.differentiate_tile(
            tile,
            out,
            #[inline(always)]
            |_, &RowParameters { neutral, prevalence }, answer| {
                let report = model.report_probability(neutral, answer, scratch);
                (report.log(prevalence), report.derivatives(prevalence, splat(simd, 1.0)))
            },
        )
    }

    #[simd]
    fn unbounded_tile<S: Simd, F: CountFamily<S>>(
        &self,
        simd: S,
        tile: &Tile<S>,
        steps: &StepTables,
        out: &mut TileDerivatives,
    ) -> f64 {
        let one = splat(simd, 1.0);
        self.differentiate_tile(
            tile,
            out,
            #[inline(always)]
            |row, &RowParameters { neutral, prevalence }, answer| {
                let family = F::new(neutral.mean, neutral.dispersion);
                let steps = self.step_sums::<S, F>(steps, row, answer);
                let log_mixture = ln(mixture_factor(prevalence, family.ratio(answer)));
                let value = family.linear_part(one, answer) + log_mixture + steps.value;

                let mut mixture = MixtureSums::new(&family, prevalence);
                mixture.add(answer, one);
                let mut derivatives = family.linear_part_derivatives(one, answer);
                derivatives += mixture.derivatives(1.0);
                derivatives.gradient[DISPERSION] += steps.first;
                *derivatives.second_mut(DISPERSION, DISPERSION) += steps.second;
                (value, derivatives)
            },
        )
    }

    /// Fills `out`, and returns the tile's part of the objective.
    ///
    /// Given a vector's first row, its parameters and its answers, `criterion` returns the rows'
    /// values and their derivatives in the parameters. This function applies the weights and the
    /// chain rule.
    #[inline(always)]
    fn differentiate_tile<S: Simd>(
        &self,
        tile: &Tile<S>,
        out: &mut TileDerivatives,
        mut criterion: impl FnMut(usize, &RowParameters<S>, Lanes<S>) -> (Lanes<S>, Derivatives<S>),
    ) -> f64 {
        let simd = tile.parameters[0].prevalence.token();
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let mut sum = zero;
        for (vector, parameters) in tile.parameters.iter().enumerate() {
            let row = tile.first_row + vector * LANES;
            let (value, derivatives) =
                criterion(row, parameters, load(simd, self.rows.answers, row, 0.0));
            let weight = load(simd, self.rows.weights, row, 0.0);
            sum += value * weight;

            // For each inverse link, `slopes` has the first derivative, and `curvatures` has the
            // second derivative divided by the first. The log link is the limit of the logit link
            // for a very long list whose items have a probability near 0.
            let RowParameters { neutral: NeutralParameters { mean, list_length, .. }, prevalence } =
                *parameters;
            let item = if self.rows.list_lengths.is_some() { mean / list_length } else { zero };
            let slopes = [mean * (1.0 - item), one, prevalence * (1.0 - prevalence)];
            let curvatures = [1.0 - item * 2.0, zero, 1.0 - prevalence * 2.0];
            for a in 0..AXES.len() {
                let first = derivatives.gradient[a] * (weight * slopes[a]);
                first.store_array(&mut out.first[a].0[vector]);
                for b in 0..=a {
                    let mut second = derivatives.second(a, b) * (weight * slopes[a] * slopes[b]);
                    if a == b {
                        second += first * curvatures[a];
                    }
                    second.store_array(&mut out.second[a][b].0[vector]);
                }
            }
        }
        sum.iter().sum()
    }

    /// The step tables at θ, for the answers below `limit`. They are empty unless the criterion is
    /// the likelihood of unbounded counts with a dispersion.
    #[simd]
    pub fn step_tables<S: Simd>(&self, simd: S, theta: &[f64], limit: usize) -> StepTables {
        let mut tables = Vec::new();
        if let Criterion::Likelihood(model) = self.criterion
            && !model.is_bounded()
        {
            for &dispersion in &theta[self.positions(DISPERSION)] {
                tables.push(with_count_family!(model.family, Count => {
                    step_table(simd, Count::new(splat(simd, 1.0), splat(simd, dispersion)), limit)
                }));
            }
        }
        StepTables(tables)
    }

    /// Looks up the step sums of the eight rows from `row` on, at these answers.
    #[inline(always)]
    pub fn step_sums<S: Simd, F: CountFamily<S>>(
        &self,
        tables: &StepTables,
        row: usize,
        answers: Lanes<S>,
    ) -> StepSums<Lanes<S>> {
        let (simd, zero) = (answers.token(), splat(answers.token(), 0.0));
        if !F::HAS_DISPERSION {
            return StepSums { value: zero, first: zero, second: zero };
        }
        let mut table_numbers = zero;
        for (number, indicator) in self.columns[DISPERSION].iter().enumerate().skip(1) {
            table_numbers += load(simd, indicator, row, 0.0) * number as f64;
        }
        let (numbers, answers) = (table_numbers.to_array(), answers.to_array());
        let sums: [StepSums<f64>; LANES] =
            std::array::from_fn(|lane| tables.0[numbers[lane] as usize][answers[lane] as usize]);
        StepSums {
            value: Lanes::from_fn(simd, |lane| sums[lane].value),
            first: Lanes::from_fn(simd, |lane| sums[lane].first),
            second: Lanes::from_fn(simd, |lane| sums[lane].second),
        }
    }
}

/// Adds a row's weight to `weight_by_answer`, which grows if it is too short.
pub fn add_weight(weight_by_answer: &mut Vec<f64>, answer: f64, weight: f64) {
    weight_by_answer.resize(weight_by_answer.len().max(answer as usize + 1), 0.0);
    weight_by_answer[answer as usize] += weight;
}

/// The sum of a [`CountFamily`]'s step terms below one answer, and its two derivatives in the
/// dispersion.
#[derive(Clone, Copy)]
pub struct StepSums<T> {
    pub value: T,
    first: T,
    second: T,
}

/// The step sums for each dispersion and each answer. They do not depend on a row's mean, so they
/// are computed once for all the rows.
pub struct StepTables(Vec<Vec<StepSums<f64>>>);

#[inline(always)]
fn step_table<S: Simd>(simd: S, family: impl CountFamily<S>, limit: usize) -> Vec<StepSums<f64>> {
    let (mut value, mut derivatives, mut table) = (0.0, Derivatives::zero(simd), Vec::new());
    for step in 0..limit {
        let first = derivatives.gradient[DISPERSION][0];
        table.push(StepSums {
            value,
            first,
            second: derivatives.second(DISPERSION, DISPERSION)[0],
        });
        value += family.step_term(splat(simd, step as f64))[0];
        family.add_step_derivatives(&mut derivatives, step, &[splat(simd, 1.0)]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::Family;

    /// This is more than one tile, and not a multiple of eight.
    const ROWS: u32 = 203;

    /// Irregular values between −1 and 1.
    fn noise(seed: f64) -> Vec<f64> {
        (0..ROWS).map(|row| libm::sin(seed * f64::from(row * row))).collect()
    }

    fn criteria() -> impl Iterator<Item = Criterion> {
        let families =
            [Family::Poisson, Family::NegativeBinomial, Family::Binomial, Family::BetaBinomial];
        let with_caps = |family| {
            [None, Some(4), Some(30)].map(|top_code| AnswerModel {
                family,
                list_length: Some(5),
                top_code,
            })
        };
        families
            .into_iter()
            .flat_map(with_caps)
            .map(Criterion::Likelihood)
            .chain([Criterion::LeastSquares])
    }

    #[test]
    fn the_derivatives_are_those_of_the_value() {
        let answers: Vec<f64> = noise(1.0).iter().map(|x| (4.0 * x * x).round()).collect();
        let treated: Vec<f64> = noise(2.0).iter().map(|&x| f64::from(x > 0.0)).collect();
        let weights: Vec<f64> = noise(3.0).iter().map(|x| 1.0 + x).collect();
        let lengths: Vec<f64> = (0..ROWS).map(|row| f64::from(4 + row % 2)).collect();
        let neutral = [4.0, 5.0].map(|seed| noise(seed).into());
        let sensitive = [6.0, 7.0].map(|seed| noise(seed).into());
        let indicators = [treated.clone().into(), treated.iter().map(|t| 1.0 - t).collect()];
        for criterion in criteria() {
            let mut rows = Rows {
                answers: &answers,
                treated: &treated,
                weights: &weights,
                list_lengths: None,
            };
            let mut columns: [&[Column]; 3] = [&[], &[], &sensitive];
            if let Criterion::Likelihood(AnswerModel { family, .. }) = criterion {
                rows.list_lengths = family.is_list().then_some(&lengths);
                columns[MEAN] = &neutral;
                columns[DISPERSION] = if family.has_dispersion() { &indicators } else { &[] };
            }
            let penalties = vec![0.3; columns.iter().map(|axis| axis.len()).sum()];
            let objective = Objective::new(criterion, rows, columns, penalties);
            let moved = |j: usize, step: f64| {
                let mut theta = [0.3, -0.4, 0.7, 0.02, 0.5, -0.6][..objective.width()].to_vec();
                theta[j] += step;
                objective.evaluate(&theta)
            };
            for j in 0..objective.width() {
                let (here, below, above) = (moved(j, 0.0), moved(j, -1e-6), moved(j, 1e-6));
                assert!(((above.value - below.value) / 2e-6 - here.gradient[j]).abs() < 1e-5);
                let slopes = (above.gradient - below.gradient) / 2e-6;
                assert!((slopes - here.hessian.column(j)).amax() < 1e-5);
            }
        }
    }
}
