//! The search for the highest of a likelihood's peaks.
//!
//! A prevalence is seen only through noise, and where the data say little about it the likelihood
//! has several peaks: the prevalence can trade places with the neutral mean, or become a step that
//! fits some corner of the covariates. So unless the first peak is sharp, many starts race, and the
//! lower half drops out after each few steps. This is a search, not a proof.

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::RegressionProblem;
use super::newton::{Maximum, maximise};
use super::objective::Data;
use crate::answers::{DISPERSION, MEAN, PREVALENCE};
use crate::error::Result;
use crate::interrupt::Poll;
use crate::matrix::{Column, dot, inverse_root};

const MOST_STEPS: usize = 200;
/// A sample of more than eight times this is first searched on a part of at least this many rows.
const PART: usize = 20_000;
/// In simulations no peak had a higher rival while its doubt was below twice this.
const SHARP: f64 = 0.15;
/// The steep starts for each unit of doubt, and the most.
const STARTS_BY_DOUBT: f64 = 24.0;
const MOST_STARTS: usize = 64;
/// The steps between two cuts of the field, and how many climb to the end.
const LAP: usize = 4;
const FINALISTS: usize = 3;

/// A copy of some rows of a large sample.
struct Part {
    vectors: [Vec<f64>; 3],
    lengths: Option<Vec<f64>>,
    columns: [Vec<Column>; 3],
}

impl Part {
    fn of(data: &Data) -> Option<Self> {
        let count = data.answers.len();
        (count > 8 * PART).then_some(())?;
        // A golden-ratio walk cannot fall in step with the order of the rows.
        let place =
            |step: usize| ((step as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize;
        let mut rows: Vec<usize> = (0..PART.max(count / 16)).map(place).collect();
        rows.sort_unstable();
        let take = |values: &[f64]| rows.iter().map(|&row| values[row]).collect::<Vec<_>>();
        Some(Self {
            vectors: [data.answers, data.treated, data.weights].map(take),
            lengths: data.lengths.map(take),
            columns: data
                .columns
                .map(|columns| columns.iter().map(|column| take(column).into()).collect()),
        })
    }

    fn data(&self, whole: &Data) -> Data<'_> {
        let [answers, treated, weights] = &self.vectors;
        Data::new(
            whole.criterion,
            answers,
            treated,
            weights,
            self.columns.each_ref().map(|c| &c[..]),
        )
        .of_lists(self.lengths.as_deref())
    }
}

fn is_finite(peak: &Maximum) -> bool {
    peak.converged && peak.theta.iter().all(|value| value.abs() < 8.0)
}

/// The peak above `start`. A large sample starts from the fit to a part, which spares passes over
/// the whole.
pub fn climb(data: &Data, mut start: Vec<f64>, poll: Poll) -> Result<Maximum> {
    if let Some(part) = Part::of(data) {
        let rough = maximise(&part.data(data), start.clone(), 30, poll)?;
        if is_finite(&rough) {
            start = rough.theta;
        }
    }
    maximise(data, start, MOST_STEPS, poll)
}

/// The mean variance of a row's log-odds.
fn doubt(data: &Data, peak: &Maximum) -> f64 {
    let kept: Vec<usize> = data.span(MEAN).chain(data.span(PREVALENCE)).collect();
    let root = inverse_root(&-peak.at.hessian.select_rows(&kept).select_columns(&kept));
    root.map_or(f64::INFINITY, |root| root.rows_range(data.span(MEAN).len()..).norm_squared())
}

/// The highest peak that is found, beginning with that above `start`.
pub fn highest(
    data: &Data,
    problem: &RegressionProblem,
    start: Vec<f64>,
    poll: Poll,
) -> Result<Maximum> {
    let mut best = climb(data, start.clone(), poll)?;
    let doubt = doubt(data, &best);
    if doubt < SHARP {
        return Ok(best);
    }
    let steep = ((doubt * STARTS_BY_DOUBT) as usize).min(MOST_STARTS);
    let mut field = starts(data, problem, &start, steep);
    while field.len() > FINALISTS {
        let advance = |theta| maximise(data, theta, LAP, poll);
        let mut runners = field.into_iter().map(advance).collect::<Result<Vec<_>>>()?;
        runners.sort_by(|a, b| b.at.value.total_cmp(&a.at.value));
        let places = (runners.len() / 2).max(FINALISTS);
        field = Vec::new();
        for Maximum { theta, .. } in runners {
            let known = field.iter().chain([&best.theta]).any(|other| is_near(&theta, other));
            if field.len() < places && !known {
                field.push(theta);
            }
        }
    }
    for theta in field {
        let peak = maximise(data, theta, MOST_STEPS, poll)?;
        if peak.at.value > best.at.value + 1e-7 {
            best = peak;
        }
    }
    Ok(best)
}

fn is_near(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() < 0.3 * (1.0 + a.abs()))
}

/// A low, a middling and a high prevalence for everyone, and `steep` prevalences that rise in
/// random directions. Each has the neutral mean that it leaves, and the dispersions of `first`.
fn starts(data: &Data, problem: &RegressionProblem, first: &[f64], steep: usize) -> Vec<Vec<f64>> {
    let (level, unit) = (problem.sensitive.constant(1.0), problem.neutral.constant(1.0));
    let mean = |values: &[f64]| dot(values, data.weights) / data.weights.iter().sum::<f64>();
    let (overall, treated) = (mean(data.answers), mean(data.treated));
    let start = |odds: f64, direction: &[f64], steepness: f64| {
        let prevalence =
            1.0 / (1.0 + libm::exp(-odds / (1.0 + steepness * steepness / 3.0).sqrt()));
        let neutral = problem.neutral_level((overall - treated * prevalence).max(0.1 * overall));
        let neutral = unit.iter().map(|unit| unit * neutral);
        let sensitive = level.iter().zip(direction).map(|(level, x)| level * odds + x * steepness);
        neutral.chain(first[data.span(DISPERSION)].iter().copied()).chain(sensitive).collect()
    };
    let mut starts =
        vec![start(-2.0, &level, 0.0), start(0.0, &level, 0.0), start(2.0, &level, 0.0)];
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for pair in 0..steep / 2 {
        let mut direction: Vec<f64> =
            StandardNormal.sample_iter(&mut rng).take(level.len()).collect();
        if let Some(intercept) = problem.sensitive.scale.intercept {
            direction[intercept] = 0.0;
        }
        let length = dot(&direction, &direction).sqrt();
        if length > 0.0 {
            direction.iter_mut().for_each(|x| *x /= length);
            let steepness = [2.0, 7.0][pair % 2];
            let odds = [0.0, -1.0, 1.0][pair % 3] * steepness;
            starts
                .extend([start(odds, &direction, steepness), start(odds, &direction, -steepness)]);
        }
    }
    starts
}
