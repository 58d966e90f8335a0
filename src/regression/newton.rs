//! Newton's method for a regression's objective. It is damped where the objective is not concave,
//! and it keeps the dispersions within their bounds.

use nalgebra::DVector;

use super::objective::{Evaluation, Objective};
use crate::answers::{DISPERSION, PREVALENCE};
use crate::error::Result;
use crate::interrupt::Poll;

/// The search has converged when a full step would gain less than about this.
const TOLERANCE: f64 = 1e-10;
/// A step shorter than this is the last one, and is taken without a new evaluation. The remaining
/// error is about the square of its length.
const LAST_STEP: f64 = 1e-4;
/// The columns are standardised, so the quadratic model cannot be trusted beyond a step this long.
const MAX_STEP: f64 = 2.0;

pub struct Maximum {
    pub theta: Vec<f64>,
    pub evaluation: Evaluation,
    pub converged: bool,
}

/// Climbs from `start` for at most `max_steps` steps.
pub fn maximise(
    objective: &Objective,
    start: Vec<f64>,
    max_steps: usize,
    poll: Poll,
) -> Result<Maximum> {
    let mut evaluate = |theta: &[f64]| poll().map(|()| objective.evaluate(theta));
    let (mut evaluation, mut theta) = (evaluate(&start)?, start);
    let mut steps = 0;
    let converged = 'search: loop {
        let Some(Step { change, is_damped }) = newton_step(objective, &theta, &evaluation) else {
            break false;
        };
        let twice_gain = evaluation.gradient.dot(&change);
        if twice_gain < TOLERANCE || steps == max_steps {
            break twice_gain < TOLERANCE && !is_damped;
        }
        steps += 1;
        if change.amax() < LAST_STEP && !is_damped {
            theta = moved(objective, &theta, &change, 1.0);
            evaluation.value += twice_gain / 2.0;
            break true;
        }
        // The step is shortened until the objective does not fall.
        let mut fraction = trusted_fraction(objective, &theta, &change);
        (theta, evaluation) = loop {
            let next = moved(objective, &theta, &change, fraction);
            let at_next = evaluate(&next)?;
            // A sum over many rows has about this much rounding error, which hides the last gains.
            if at_next.value >= evaluation.value - 1e-13 * evaluation.value.abs() {
                break (next, at_next);
            }
            fraction *= 0.3;
            if fraction < 1e-9 || fraction.is_nan() {
                break 'search false;
            }
        };
    };
    Ok(Maximum { theta, evaluation, converged })
}

struct Step {
    change: DVector<f64>,
    is_damped: bool,
}

/// Newton's step, with the least damping that makes the information positive definite.
fn newton_step(objective: &Objective, theta: &[f64], evaluation: &Evaluation) -> Option<Step> {
    let (mut information, mut gradient) = (-&evaluation.hessian, evaluation.gradient.clone());
    // A dispersion that is at zero, and would fall further, is held there.
    for j in objective.positions(DISPERSION) {
        if theta[j] == 0.0 && gradient[j] <= 0.0 {
            information.fill_row(j, 0.0);
            information.fill_column(j, 0.0);
            (information[(j, j)], gradient[j]) = (1.0, 0.0);
        }
    }
    let scale = information.diagonal().amax();
    let mut dampings = [0.0].into_iter().chain((-36..4).map(|power| scale * 3f64.powi(power)));
    dampings.find_map(|damping| {
        let mut damped = information.clone();
        damped.set_diagonal(&information.diagonal().add_scalar(damping));
        Some(Step { change: damped.cholesky()?.solve(&gradient), is_damped: damping > 0.0 })
    })
}

/// The fraction of a step that keeps it within `MAX_STEP`. Longer steps are allowed for a large
/// dispersion, and for sensitive coefficients that are already large and may be diverging because
/// of separation.
fn trusted_fraction(objective: &Objective, theta: &[f64], change: &DVector<f64>) -> f64 {
    let sensitive = &theta[objective.positions(PREVALENCE)];
    let steepness = sensitive.iter().map(|coefficient| coefficient.abs()).fold(0.0, f64::max);
    let relative_length = |j: usize| match objective.axis_of(j) {
        DISPERSION => change[j].abs() / (1.0 + theta[j]),
        PREVALENCE => change[j].abs() / (steepness / 4.0).max(1.0),
        _ => change[j].abs(),
    };
    (MAX_STEP / (0..theta.len()).map(relative_length).fold(0.0, f64::max)).min(1.0)
}

/// θ + fraction × change, with the dispersions kept within their bounds.
fn moved(objective: &Objective, theta: &[f64], change: &DVector<f64>, fraction: f64) -> Vec<f64> {
    let mut next: Vec<f64> =
        theta.iter().zip(change).map(|(x, change)| x + fraction * change).collect();
    for dispersion in &mut next[objective.positions(DISPERSION)] {
        *dispersion = dispersion.clamp(0.0, objective.max_dispersion());
    }
    next
}
