//! The regression's objective and its derivatives, from the terms that every other fit uses.

use nalgebra::{DMatrix, DVector};

use crate::answers::{
    AnswerModel, DISPERSION, Local, MEAN, Mixture, NegativeBinomial, PREVALENCE, Poisson, lift,
};
use crate::elementary::{exp, ln};
use crate::lanes::*;

/// Rows go in blocks of this many vectors, so that the Hessian's products run in cache.
const BLOCK: usize = 16;
/// Predictors are cut here, beyond which nothing changes but for overflow.
const MOST_PREDICTOR: f64 = 35.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Criterion {
    Poisson,
    NegativeBinomial,
    /// The prevalence alone, fitted to answers from which the neutral mean was taken.
    LeastSquares,
}

pub struct Data<'a> {
    pub criterion: Criterion,
    pub answers: &'a [f64],
    /// 1 for the treated, 0 for the others.
    pub treated: &'a [f64],
    pub weights: &'a [f64],
    /// The columns behind the mean, the dispersion and the prevalence. The dispersion's are
    /// indicators, one of which is set in each row.
    pub columns: [Vec<&'a [f64]>; 3],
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

type Block<S> = [Lanes<S>; BLOCK];

/// For each dispersion and answer: Σ log(1 + step × φ) − log k!, and two derivatives.
type Steps = Vec<Vec<[f64; 3]>>;

impl Data<'_> {
    pub fn width(&self) -> usize {
        self.columns.iter().map(Vec::len).sum()
    }

    /// The range of the coefficients behind one predictor.
    pub fn span(&self, axis: usize) -> std::ops::Range<usize> {
        let start = self.columns[..axis].iter().map(Vec::len).sum();
        start..start + self.columns[axis].len()
    }

    #[inline(always)]
    fn steps<S: Simd>(&self, simd: S, theta: &[f64]) -> Steps {
        let dispersions = match self.criterion {
            Criterion::LeastSquares => &[],
            Criterion::Poisson => &[0.0][..],
            Criterion::NegativeBinomial => &theta[self.span(DISPERSION)],
        };
        let largest = self.answers.iter().fold(0.0, |largest: f64, &answer| largest.max(answer));
        let mut tables = Vec::new();
        for &dispersion in dispersions {
            let neutral = NegativeBinomial::new(splat(simd, 1.0), splat(simd, dispersion));
            let (mut local, mut table) = (Local::zero(simd), Vec::new());
            let mut steps = 0.0;
            for answer in (0..=largest as usize).map(|answer| answer as f64) {
                let value = steps - libm::lgamma(answer + 1.0);
                steps += neutral.step(splat(simd, answer))[0];
                table.push([
                    value,
                    local.gradient[DISPERSION][0],
                    local.second(DISPERSION, DISPERSION)[0],
                ]);
                neutral.add_step(&mut local, splat(simd, answer), splat(simd, 1.0));
            }
            tables.push(table);
        }
        tables
    }

    /// Copies the block of rows from `start` on into `columns`, and returns its three predictors.
    #[inline(always)]
    fn predictors<S: Simd>(
        &self,
        simd: S,
        theta: &[f64],
        start: usize,
        columns: &mut [Block<S>],
    ) -> [Block<S>; 3] {
        let mut predictors = [[splat(simd, 0.0); BLOCK]; 3];
        let mut terms = columns.iter_mut().zip(theta);
        for (predictor, sources) in predictors.iter_mut().zip(&self.columns) {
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
    fn parameters<S: Simd>(&self, predictors: &[Block<S>; 3], row: usize) -> [Lanes<S>; 3] {
        let vector = row / LANES % BLOCK;
        let (mean, prevalence) = (predictors[MEAN][vector], predictors[PREVALENCE][vector]);
        let odds_against = exp(-prevalence.max(-MOST_PREDICTOR).min(MOST_PREDICTOR));
        [
            exp(mean.max(-MOST_PREDICTOR).min(MOST_PREDICTOR)),
            predictors[DISPERSION][vector],
            load(mean.token(), self.treated, row, 0.0) / (1.0 + odds_against),
        ]
    }

    #[inline(always)]
    fn rows<S: Simd, M: AnswerModel<S>>(
        &self,
        simd: S,
        predictors: &[Block<S>; 3],
        steps: &Steps,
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
        } else {
            let neutral = M::new(mean, dispersion);
            let mut mixture = Mixture::new(&neutral, prevalence);
            mixture.add(answer, one);
            let mut local = neutral.linear_derivatives(one, answer);
            local += mixture.local();
            let mut own = zero;
            for (index, column) in self.columns[DISPERSION].iter().enumerate().skip(1) {
                own += load(simd, column, row, 0.0) * index as f64;
            }
            let (own, answers) = (own.to_array(), answer.to_array());
            let step: [[f64; 3]; LANES] =
                std::array::from_fn(|lane| steps[own[lane] as usize][answers[lane] as usize]);
            rows.value = neutral.linear(one, answer)
                + ln(lift(prevalence, neutral.ratio(answer)))
                + Lanes::from_fn(simd, |lane| step[lane][0]);
            rows.first = local.gradient;
            for a in 0..3 {
                for b in 0..=a {
                    rows.second[a][b] = local.second(a, b);
                }
            }
            rows.first[DISPERSION] += Lanes::from_fn(simd, |lane| step[lane][1]);
            rows.second[DISPERSION][DISPERSION] += Lanes::from_fn(simd, |lane| step[lane][2]);
        }
        // The chain rule, through the logarithm, the identity and the logit.
        let slopes = [mean, one, prevalence * (1.0 - prevalence)];
        let bends = [one, zero, 1.0 - prevalence * 2.0];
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
    #[simd]
    pub fn evaluate<S: Simd>(
        &self,
        simd: S,
        theta: &[f64],
        mut scores: Option<&mut [Vec<f64>; 3]>,
    ) -> Evaluation {
        let (steps, width, zero) = (self.steps(simd, theta), self.width(), splat(simd, 0.0));
        let spans = [0, 1, 2].map(|axis| self.span(axis));
        let axes: Vec<usize> = (0..3).flat_map(|axis| self.span(axis).map(move |_| axis)).collect();
        let (mut value, mut gradient, mut hessian) =
            (0.0, vec![zero; width], vec![zero; width * (width + 1) / 2]);
        let mut columns = vec![[zero; BLOCK]; width];
        let (mut first, mut second) = ([[zero; BLOCK]; 3], [[[zero; BLOCK]; 3]; 3]);
        for start in (0..self.answers.len()).step_by(BLOCK * LANES) {
            let predictors = self.predictors(simd, theta, start, &mut columns);
            let mut block_value = zero;
            for vector in 0..BLOCK {
                // Rows past the end have no weight.
                let row = start + vector * LANES;
                let rows = match self.criterion {
                    Criterion::NegativeBinomial => {
                        self.rows::<S, NegativeBinomial<S>>(simd, &predictors, &steps, row)
                    }
                    _ => self.rows::<S, Poisson<S>>(simd, &predictors, &steps, row),
                };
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

    /// The expected weight of each answer below `length`, in the control and the treatment group.
    #[simd]
    pub fn expected<S: Simd>(&self, simd: S, theta: &[f64], length: usize) -> [Vec<f64>; 2] {
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let mut sums = vec![[zero; 2]; length];
        let (mut columns, mut predictors) = (vec![[zero; BLOCK]; self.width()], [[zero; BLOCK]; 3]);
        for row in (0..self.answers.len()).step_by(LANES) {
            if row % (BLOCK * LANES) == 0 {
                predictors = self.predictors(simd, theta, row, &mut columns);
            }
            let [mean, dispersion, prevalence] = self.parameters(&predictors, row);
            let (neutral, treated) =
                (NegativeBinomial::new(mean, dispersion), load(simd, self.treated, row, 0.0));
            let mut chance = exp(neutral.linear(one, zero)) * load(simd, self.weights, row, 0.0);
            for (answer, sums) in sums.iter_mut().enumerate() {
                let ratio = neutral.ratio(splat(simd, answer as f64));
                if answer > 0 {
                    chance /= ratio;
                }
                sums[0] += chance * (1.0 - treated);
                sums[1] += chance * treated * lift(prevalence, ratio);
            }
        }
        [0, 1].map(|arm| sums.iter().map(|sums| sums[arm].iter().sum()).collect())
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
