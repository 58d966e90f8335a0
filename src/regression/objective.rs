//! The regression's objective and its derivatives, from the terms that every other fit uses.

use nalgebra::{DMatrix, DVector};

use super::solution::{mean_of, prevalence_of};
use crate::answers::{
    AnswerModel, CountFamily, DISPERSION, Derivatives, MEAN, MixtureSums, PREVALENCE, Poisson,
    ReportTable, mixture_factor, with_count_family,
};
use crate::elementary::ln;
use crate::lanes::*;
use crate::matrix::Column;

/// Rows go in blocks of this many vectors, so that the Hessian's products run in cache.
pub const BLOCK: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Criterion {
    Likelihood(AnswerModel),
    /// The prevalence alone, fitted to answers from which the neutral mean was taken.
    LeastSquares,
}

pub struct Data<'a> {
    pub criterion: Criterion,
    pub answers: &'a [f64],
    /// 1 for the treated, 0 for the others.
    pub treated: &'a [f64],
    pub weights: &'a [f64],
    /// The columns behind the mean, the dispersion and the prevalence, whose coefficients come in
    /// this order. The dispersion's are indicators, one of which is set in each row.
    pub columns: [&'a [Column]; 3],
    /// For a list, each row's neutral items.
    pub lengths: Option<&'a [f64]>,
    /// For an open form: one more than the largest answer, and Σ weight × log answer!.
    length: usize,
    factorials: f64,
}

pub struct Evaluation {
    pub value: f64,
    pub gradient: DVector<f64>,
    pub hessian: DMatrix<f64>,
}

/// Eight rows' objective, and its derivatives in the three linear predictors.
struct Rows<S: Simd> {
    value: Lanes<S>,
    first: [Lanes<S>; 3],
    second: [[Lanes<S>; 3]; 3],
}

impl<S: Simd> Rows<S> {
    #[inline(always)]
    fn new(value: Lanes<S>, local: &Derivatives<S>) -> Self {
        let mut second = [[splat(value.token(), 0.0); 3]; 3];
        for (a, row) in second.iter_mut().enumerate() {
            for (b, entry) in row.iter_mut().enumerate().take(a + 1) {
                *entry = local.second(a, b);
            }
        }
        Self { value, first: local.gradient, second }
    }
}

type Block<S> = [Lanes<S>; BLOCK];

/// For each dispersion and answer: the sum of the steps' terms, and two derivatives.
type Steps = Vec<Vec<[f64; 3]>>;

impl<'a> Data<'a> {
    pub fn new(
        criterion: Criterion,
        answers: &'a [f64],
        treated: &'a [f64],
        weights: &'a [f64],
        columns: [&'a [Column]; 3],
    ) -> Self {
        let mut totals = Vec::new();
        if matches!(criterion, Criterion::Likelihood(form) if !form.is_bounded()) {
            for (&answer, weight) in answers.iter().zip(weights) {
                totals.resize(totals.len().max(answer as usize + 1), 0.0);
                totals[answer as usize] += weight;
            }
        }
        let factorials =
            (1..).zip(&totals).map(|(next, total)| total * libm::lgamma(f64::from(next))).sum();
        let length = totals.len();
        Self { criterion, answers, treated, weights, columns, lengths: None, length, factorials }
    }

    pub fn of_lists(self, lengths: Option<&'a [f64]>) -> Self {
        Self { lengths, ..self }
    }

    pub fn max_dispersion(&self) -> f64 {
        match self.criterion {
            Criterion::Likelihood(form) => form.max_dispersion(),
            Criterion::LeastSquares => 0.0,
        }
    }

    /// The neutral items of the eight rows from `row` on. Rows past the end have one.
    #[inline(always)]
    pub fn lengths<S: Simd>(&self, simd: S, row: usize) -> Lanes<S> {
        load(simd, self.lengths.unwrap_or_default(), row, 1.0)
    }

    pub fn width(&self) -> usize {
        self.columns.iter().map(|columns| columns.len()).sum()
    }

    /// The range of the coefficients behind one predictor.
    pub fn span(&self, axis: usize) -> std::ops::Range<usize> {
        let start = self.columns[..axis].iter().map(|columns| columns.len()).sum();
        start..start + self.columns[axis].len()
    }

    /// For the answers below `length`.
    #[inline(always)]
    pub fn steps<S: Simd, M: CountFamily<S>>(
        &self,
        simd: S,
        dispersions: &[f64],
        length: usize,
    ) -> Steps {
        let (one, mut tables) = (splat(simd, 1.0), Vec::new());
        for &dispersion in dispersions {
            let model = M::new(one, splat(simd, dispersion));
            let (mut value, mut local, mut table) = (0.0, Derivatives::zero(simd), Vec::new());
            for step in 0..length {
                table.push([
                    value,
                    local.gradient[DISPERSION][0],
                    local.second(DISPERSION, DISPERSION)[0],
                ]);
                value += model.step_term(splat(simd, step as f64))[0];
                model.add_step_derivatives(&mut local, step, &[one]);
            }
            tables.push(table);
        }
        tables
    }

    /// What `steps` holds for the eight rows from `row` on, at these answers.
    #[inline(always)]
    pub fn stepped<S: Simd, M: CountFamily<S>>(
        &self,
        steps: &Steps,
        row: usize,
        answer: Lanes<S>,
    ) -> [Lanes<S>; 3] {
        let (simd, mut own) = (answer.token(), splat(answer.token(), 0.0));
        if !M::HAS_DISPERSION {
            return [own; 3];
        }
        for (index, column) in self.columns[DISPERSION].iter().enumerate().skip(1) {
            own += load(simd, column, row, 0.0) * index as f64;
        }
        let (own, answers) = (own.to_array(), answer.to_array());
        let found: [[f64; 3]; LANES] =
            std::array::from_fn(|lane| steps[own[lane] as usize][answers[lane] as usize]);
        [
            Lanes::from_fn(simd, |lane| found[lane][0]),
            Lanes::from_fn(simd, |lane| found[lane][1]),
            Lanes::from_fn(simd, |lane| found[lane][2]),
        ]
    }

    /// Copies the block of rows from `start` on into `columns`, and returns its three predictors.
    #[inline(always)]
    pub fn predictors<S: Simd>(
        &self,
        simd: S,
        theta: &[f64],
        start: usize,
        columns: &mut [Block<S>],
    ) -> [Block<S>; 3] {
        let mut predictors = [[splat(simd, 0.0); BLOCK]; 3];
        let mut terms = columns.iter_mut().zip(theta);
        for (predictor, sources) in predictors.iter_mut().zip(self.columns) {
            for (source, (column, &coefficient)) in sources.iter().zip(&mut terms) {
                match source.get(start..start + BLOCK * LANES) {
                    Some(whole) => {
                        for (lanes, values) in column.iter_mut().zip(whole.as_chunks::<LANES>().0) {
                            *lanes = Lanes::load_array_ref(simd, values);
                        }
                    }
                    None => {
                        for (vector, lanes) in column.iter_mut().enumerate() {
                            *lanes = load(simd, source, start + vector * LANES, 0.0);
                        }
                    }
                }
                for (sum, lanes) in predictor.iter_mut().zip(&*column) {
                    *sum += *lanes * coefficient;
                }
            }
        }
        predictors
    }

    /// The mean, dispersion and prevalence of the eight rows from `row` on.
    #[inline(always)]
    pub fn parameters<S: Simd>(&self, predictors: &[Block<S>; 3], row: usize) -> [Lanes<S>; 3] {
        let vector = row / LANES % BLOCK;
        let (mean, prevalence) = (predictors[MEAN][vector], predictors[PREVALENCE][vector]);
        let treated = load(mean.token(), self.treated, row, 0.0);
        let mean = match self.lengths {
            Some(_) => self.lengths(mean.token(), row) * prevalence_of(mean),
            None => mean_of(mean),
        };
        [mean, predictors[DISPERSION][vector], treated * prevalence_of(prevalence)]
    }

    #[inline(always)]
    fn rows<S: Simd, M: CountFamily<S>>(
        &self,
        simd: S,
        predictors: &[Block<S>; 3],
        (steps, room): (&Steps, &mut ReportTable<S>),
        row: usize,
    ) -> Rows<S> {
        let [mean, dispersion, prevalence] = self.parameters(predictors, row);
        let (answer, weight) =
            (load(simd, self.answers, row, 0.0), load(simd, self.weights, row, 0.0));
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let mut rows = Rows { value: zero, first: [zero; 3], second: [[zero; 3]; 3] };
        if self.criterion == Criterion::LeastSquares {
            let residual = answer - prevalence;
            (rows.value, rows.first[PREVALENCE]) = (residual * residual * -0.5, residual);
            rows.second[PREVALENCE][PREVALENCE] = -one;
        } else if let Criterion::Likelihood(form) = self.criterion
            && form.is_bounded()
        {
            let report = form.report_probability(
                crate::answers::NeutralParameters {
                    mean,
                    dispersion,
                    list_length: self.lengths(simd, row),
                },
                answer,
                room,
            );
            rows = Rows::new(report.log(prevalence), &report.derivatives(prevalence, one));
        } else {
            let neutral = M::new(mean, dispersion);
            let mut mixture = MixtureSums::new(&neutral, prevalence);
            mixture.add(answer, one);
            let mut local = neutral.linear_part_derivatives(one, answer);
            local += mixture.derivatives(1.0);
            let [steps, first, second] = self.stepped::<S, M>(steps, row, answer);
            let lifted = ln(mixture_factor(prevalence, neutral.ratio(answer)));
            rows = Rows::new(neutral.linear_part(one, answer) + lifted + steps, &local);
            rows.first[DISPERSION] += first;
            rows.second[DISPERSION][DISPERSION] += second;
        }
        // The chain rule, through the logarithm or a list's logit, the identity and the logit.
        let item = if self.lengths.is_some() { mean / self.lengths(simd, row) } else { zero };
        let slopes = [mean * (1.0 - item), one, prevalence * (1.0 - prevalence)];
        let bends = [1.0 - item * 2.0, zero, 1.0 - prevalence * 2.0];
        rows.value *= weight;
        for a in 0..3 {
            rows.first[a] *= weight * slopes[a];
            for b in 0..=a {
                rows.second[a][b] *= weight * slopes[a] * slopes[b];
            }
            rows.second[a][a] += rows.first[a] * bends[a];
        }
        rows
    }

    /// Also appends each row's derivatives in the three predictors to `scores`, if given.
    #[inline(always)]
    pub fn evaluate<S: Simd>(
        &self,
        simd: S,
        theta: &[f64],
        scores: Option<&mut [Vec<f64>; 3]>,
    ) -> Evaluation {
        match self.criterion {
            Criterion::Likelihood(form) if !form.is_bounded() => {
                with_count_family!(form.family, Model => self.evaluate_in::<S, Model<S>>(simd, theta, scores))
            }
            // These need no model of a count, so the cheapest stands in.
            _ => self.evaluate_in::<S, Poisson<S>>(simd, theta, scores),
        }
    }

    #[simd]
    fn evaluate_in<S: Simd, M: CountFamily<S>>(
        &self,
        simd: S,
        theta: &[f64],
        mut scores: Option<&mut [Vec<f64>; 3]>,
    ) -> Evaluation {
        let steps = self.steps::<S, M>(simd, &theta[self.span(DISPERSION)], self.length);
        let (width, zero) = (self.width(), splat(simd, 0.0));
        let spans = [0, 1, 2].map(|axis| self.span(axis));
        let axes: Vec<usize> = (0..3).flat_map(|axis| self.span(axis).map(move |_| axis)).collect();
        let (mut value, mut gradient, mut hessian) =
            (-self.factorials, vec![zero; width], vec![zero; width * (width + 1) / 2]);
        let (mut columns, mut room) = (vec![[zero; BLOCK]; width], ReportTable::default());
        let (mut first, mut second) = ([[zero; BLOCK]; 3], [[[zero; BLOCK]; 3]; 3]);
        for start in (0..self.answers.len()).step_by(BLOCK * LANES) {
            let predictors = self.predictors(simd, theta, start, &mut columns);
            let mut block_value = zero;
            for vector in 0..BLOCK {
                // Rows past the end have no weight.
                let row = start + vector * LANES;
                let rows = self.rows::<S, M>(simd, &predictors, (&steps, &mut room), row);
                block_value += rows.value;
                for a in 0..3 {
                    first[a][vector] = rows.first[a];
                    for (second, value) in second[a].iter_mut().zip(rows.second[a]) {
                        second[vector] = value;
                    }
                    if let Some(scores) = &mut scores {
                        scores[a].extend(
                            rows.first[a].iter().take(self.answers.len().saturating_sub(row)),
                        );
                    }
                }
            }
            value += block_value.iter().sum::<f64>();
            for (i, &a) in axes.iter().enumerate() {
                gradient[i] += dot(&columns[i], &first[a]);
                for (b, second) in
                    second[a].iter().enumerate().take(a + 1).filter(|(b, _)| !spans[*b].is_empty())
                {
                    let mut weighted = columns[i];
                    for (weighted, second) in weighted.iter_mut().zip(second) {
                        *weighted *= *second;
                    }
                    let others = spans[b].start..spans[b].end.min(i + 1);
                    let sums = &mut hessian[i * (i + 1) / 2..][others.clone()];
                    for (sum, other) in sums.iter_mut().zip(&columns[others]) {
                        *sum += dot(&weighted, other);
                    }
                }
            }
        }
        let total = |lanes: &Lanes<S>| lanes.iter().sum::<f64>();
        Evaluation {
            value,
            gradient: DVector::from_iterator(width, gradient.iter().map(total)),
            hessian: DMatrix::from_fn(width, width, |i, j| {
                total(&hessian[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)])
            }),
        }
    }
}

/// Four running sums, so that the additions do not wait for each other.
#[inline(always)]
fn dot<S: Simd>(a: &Block<S>, b: &Block<S>) -> Lanes<S> {
    let mut sums = [splat(a[0].token(), 0.0); 4];
    for index in 0..BLOCK {
        sums[index % 4] += a[index] * b[index];
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::answers::Family;

    #[test]
    fn the_derivatives_are_those_of_the_value() {
        let column = |seed: f64| {
            (0..203).map(|row| libm::sin(seed * f64::from(row * row))).collect::<Vec<_>>()
        };
        let answers: Vec<f64> = column(1.0).iter().map(|x| (4.0 * x * x).round()).collect();
        let treated: Vec<f64> = column(2.0).iter().map(|&x| f64::from(x > 0.0)).collect();
        let weights: Vec<f64> = column(3.0).iter().map(|x| 1.0 + x).collect();
        let (z, x) = (
            [4.0, 5.0].map(|seed| column(seed).into()),
            [6.0, 7.0].map(|seed| column(seed).into()),
        );
        let own = [treated.clone().into(), treated.iter().map(|t| 1.0 - t).collect()];
        let none = &[][..];
        let lengths: Vec<f64> = (0..203).map(|row| f64::from(4 + row % 2)).collect();
        let families =
            [Family::Poisson, Family::NegativeBinomial, Family::Binomial, Family::BetaBinomial];
        let forms = families.into_iter().flat_map(|family| {
            [None, Some(4), Some(30)].map(|top_code| AnswerModel {
                family,
                list_length: Some(5),
                top_code,
            })
        });
        for criterion in forms.map(Criterion::Likelihood).chain([Criterion::LeastSquares]) {
            let (columns, is_list) = match criterion {
                Criterion::Likelihood(AnswerModel { family, .. }) => (
                    [&z[..], if family.has_dispersion() { &own } else { none }, &x],
                    family.is_list(),
                ),
                Criterion::LeastSquares => ([none, none, &x], false),
            };
            let data = Data::new(criterion, &answers, &treated, &weights, columns)
                .of_lists(is_list.then_some(&lengths));
            let at = |j: usize, step: f64| {
                let mut theta = [0.3, -0.4, 0.7, 0.02, 0.5, -0.6][..data.width()].to_vec();
                theta[j] += step;
                with_simd!(simd => data.evaluate(simd, &theta, None))
            };
            for j in 0..data.width() {
                let (here, below, above) = (at(j, 0.0), at(j, -1e-6), at(j, 1e-6));
                assert!(((above.value - below.value) / 2e-6 - here.gradient[j]).abs() < 1e-5);
                let slopes = (above.gradient - below.gradient) / 2e-6;
                assert!((slopes - here.hessian.column(j)).amax() < 1e-5);
            }
        }
    }
}
