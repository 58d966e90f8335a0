//! The starting values for Newton's method, and the search for the highest of a likelihood's peaks
//! (local maxima).
//!
//! The sensitive answer is not observed, and the likelihood can have several peaks if the data say
//! little about it. A higher prevalence can offset a lower neutral mean, or the prevalence can
//! become a step function that fits one corner of the covariate space. So unless the first peak is
//! sharp, Newton's method is run from many starts, and the lower half of them is dropped after
//! every few steps. The search does not guarantee the global maximum.

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::newton::{Maximum, maximise};
use super::objective::{Objective, Rows};
use super::problem::RegressionProblem;
use crate::answers::{DISPERSION, MEAN, PREVALENCE};
use crate::error::Result;
use crate::interrupt::Poll;
use crate::matrix::{Column, dot, inverse_root, select_rows};

const MAX_STEPS: usize = 200;
/// A sample of more than eight times this many rows is first fitted on a subsample of at least this
/// many, for at most `SUBSAMPLE_STEPS` steps.
const SUBSAMPLE_ROWS: usize = 20_000;
const SUBSAMPLE_STEPS: usize = 30;
/// A peak is sharp if its [`log_odds_variance`] is below this. In simulations, no higher peak was
/// found when that variance was below twice this threshold.
const SHARP: f64 = 0.15;
/// A steep start is one whose prevalence changes quickly with the covariates. These constants are
/// the number of steep starts for each unit of [`log_odds_variance`], and the largest number.
const STARTS_PER_VARIANCE: f64 = 24.0;
const MAX_STEEP_STARTS: usize = 64;
/// The number of Newton steps in each round, and the number of starts that are run to convergence.
const STEPS_PER_ROUND: usize = 4;
const FINALISTS: usize = 3;

/// The peak that Newton's method reaches from `start`. A large sample is first fitted on a
/// subsample, which saves passes over all its rows.
pub fn climb(objective: &Objective, mut start: Vec<f64>, poll: Poll) -> Result<Maximum> {
    if objective.rows.answers.len() > 8 * SUBSAMPLE_ROWS {
        let rough = climb_subsample(objective, start.clone(), poll)?;
        // A subsample can show separation even if the whole sample does not.
        if rough.converged && rough.theta.iter().all(|coefficient| coefficient.abs() < 8.0) {
            start = rough.theta;
        }
    }
    maximise(objective, start, MAX_STEPS, poll)
}

fn climb_subsample(whole: &Objective, start: Vec<f64>, poll: Poll) -> Result<Maximum> {
    // The rows are chosen at multiples of the golden ratio, so that the choice cannot coincide with
    // a periodic pattern in their order.
    let size = whole.rows.answers.len();
    let row = |step: usize| ((step as f64 * 0.618_033_988_749_895).fract() * size as f64) as usize;
    let mut chosen: Vec<usize> = (0..SUBSAMPLE_ROWS.max(size / 16)).map(row).collect();
    chosen.sort_unstable();

    let select = |values: &[f64]| select_rows(values, &chosen);
    let list_lengths = whole.rows.list_lengths.map(select);
    let rows = Rows {
        answers: &select(whole.rows.answers),
        treated: &select(whole.rows.treated),
        weights: &select(whole.rows.weights),
        list_lengths: list_lengths.as_deref(),
    };
    let columns: [Vec<Column>; 3] =
        whole.columns.map(|columns| columns.iter().map(|column| select(column).into()).collect());
    let subsample = Objective::new(
        whole.criterion,
        rows,
        columns.each_ref().map(Vec::as_slice),
        whole.penalties.clone(),
    );
    maximise(&subsample, start, SUBSAMPLE_STEPS, poll)
}

/// The highest peak that the search finds. It begins with the peak that is reached from `start`.
pub fn highest_peak(
    objective: &Objective,
    problem: &RegressionProblem,
    start: Vec<f64>,
    poll: Poll,
) -> Result<Maximum> {
    let mut best = climb(objective, start.clone(), poll)?;
    let variance = log_odds_variance(objective, &best);
    if variance < SHARP {
        return Ok(best);
    }
    let steep_starts = ((variance * STARTS_PER_VARIANCE) as usize).min(MAX_STEEP_STARTS);
    let dispersions = &start[objective.positions(DISPERSION)];
    let mut candidates = further_starts(objective, problem, dispersions, steep_starts);
    while candidates.len() > FINALISTS {
        candidates = race_one_round(objective, candidates, &best.theta, poll)?;
    }
    for theta in candidates {
        let peak = maximise(objective, theta, MAX_STEPS, poll)?;
        if peak.evaluation.value > best.evaluation.value + 1e-7 {
            best = peak;
        }
    }
    Ok(best)
}

/// The variance of a row's fitted log-odds of a yes, averaged over the rows. The columns are
/// standardised, so it is taken as the sum of the sensitive coefficients' variances.
fn log_odds_variance(objective: &Objective, peak: &Maximum) -> f64 {
    let (neutral, sensitive) = (objective.positions(MEAN), objective.positions(PREVALENCE));
    let kept: Vec<usize> = neutral.clone().chain(sensitive).collect();
    let information = -peak.evaluation.hessian.select_rows(&kept).select_columns(&kept);
    inverse_root(&information)
        .map_or(f64::INFINITY, |root| root.rows_range(neutral.len()..).norm_squared())
}

/// Advances each candidate by a few steps, and keeps the higher half. A candidate also drops out if
/// it has come near a higher one, or near the `known_peak`.
fn race_one_round(
    objective: &Objective,
    candidates: Vec<Vec<f64>>,
    known_peak: &[f64],
    poll: Poll,
) -> Result<Vec<Vec<f64>>> {
    let advance = |theta| maximise(objective, theta, STEPS_PER_ROUND, poll);
    let mut advanced = candidates.into_iter().map(advance).collect::<Result<Vec<_>>>()?;
    advanced.sort_by(|a, b| b.evaluation.value.total_cmp(&a.evaluation.value));
    let (places, mut kept) = ((advanced.len() / 2).max(FINALISTS), Vec::<Vec<f64>>::new());
    for Maximum { theta, .. } in advanced {
        let is_known =
            is_near(&theta, known_peak) || kept.iter().any(|other| is_near(&theta, other));
        if kept.len() < places && !is_known {
            kept.push(theta);
        }
    }
    Ok(kept)
}

fn is_near(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() < 0.3 * (1.0 + a.abs()))
}

/// Starts with a low, a middling and a high prevalence for everyone, and `steep_starts` more whose
/// prevalence rises in a random direction. The directions are the same in every fit.
fn further_starts(
    objective: &Objective,
    problem: &RegressionProblem,
    dispersions: &[f64],
    steep_starts: usize,
) -> Vec<Vec<f64>> {
    let Rows { answers, treated, weights, .. } = objective.rows;
    let mean = |values: &[f64]| dot(values, weights) / weights.iter().sum::<f64>();
    let (mean_answer, treated_share) = (mean(answers), mean(treated));
    let neutral_constant = problem.neutral.constant_coefficients(1.0);
    let sensitive_constant = problem.sensitive.constant_coefficients(1.0);
    let start = |log_odds: f64, direction: &[f64], steepness: f64| {
        // The neutral mean is the mean answer, less the part that the start's average prevalence
        // explains.
        let flattened = log_odds / (1.0 + steepness * steepness / 3.0).sqrt();
        let prevalence = 1.0 / (1.0 + libm::exp(-flattened));
        let neutral_mean = (mean_answer - treated_share * prevalence).max(0.1 * mean_answer);
        let predictor = problem.neutral_predictor(neutral_mean);
        let neutral = neutral_constant.iter().map(|constant| constant * predictor);
        let sensitive = sensitive_constant.iter().zip(direction);
        let sensitive = sensitive.map(|(constant, slope)| constant * log_odds + slope * steepness);
        neutral.chain(dispersions.iter().copied()).chain(sensitive).collect()
    };

    let mut starts =
        Vec::from([-2.0, 0.0, 2.0].map(|log_odds| start(log_odds, &sensitive_constant, 0.0)));
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for pair in 0..steep_starts / 2 {
        let mut direction: Vec<f64> =
            StandardNormal.sample_iter(&mut rng).take(problem.sensitive.width()).collect();
        if let Some(intercept) = problem.sensitive.standardisation.intercept {
            direction[intercept] = 0.0;
        }
        let length = dot(&direction, &direction).sqrt();
        if length > 0.0 {
            direction.iter_mut().for_each(|slope| *slope /= length);
            let steepness = [2.0, 7.0][pair % 2];
            let log_odds = [0.0, -1.0, 1.0][pair % 3] * steepness;
            starts.push(start(log_odds, &direction, steepness));
            starts.push(start(log_odds, &direction, -steepness));
        }
    }
    starts
}
