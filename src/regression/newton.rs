//! Newton's method, damped where the objective is not concave, with dispersions kept at or above zero.

use nalgebra::DVector;

use super::objective::{Data, Evaluation};
use crate::answers::{DISPERSION, PREVALENCE};
use crate::error::Result;
use crate::interrupt::Poll;
use crate::lanes::*;

/// It has converged when a full step would gain less than this.
const TOLERANCE: f64 = 1e-10;
/// A step this short is taken without a look at where it lands: the error left is its square.
const LAST_STEP: f64 = 1e-4;
/// The columns are standardised, so a longer step than this is a leap in the dark. Only a
/// prevalence that is already steep, and may be on its way to separation, takes longer ones.
const LONGEST_STEP: f64 = 2.0;

pub struct Maximum {
    pub theta: Vec<f64>,
    pub at: Evaluation,
    pub converged: bool,
}

pub fn maximise(data: &Data, start: Vec<f64>, most_steps: usize, poll: Poll) -> Result<Maximum> {
    let mut evaluate =
        |theta: &[f64]| poll().map(|()| with_simd!(simd => data.evaluate(simd, theta, None)));
    let (mut at, mut theta) = (evaluate(&start)?, start);
    let mut iterations = 0;
    let converged = 'search: loop {
        let Some((step, damped)) = direction(data, &theta, &at) else { break false };
        let gain = at.gradient.dot(&step);
        if gain < TOLERANCE || iterations == most_steps {
            break gain < TOLERANCE && !damped;
        }
        iterations += 1;
        let stepped = |length: f64| {
            let mut next: Vec<f64> =
                theta.iter().zip(&step).map(|(value, step)| value + length * step).collect();
            let most = data.max_dispersion();
            next[data.span(DISPERSION)]
                .iter_mut()
                .for_each(|value| *value = value.clamp(0.0, most));
            next
        };
        if step.amax() < LAST_STEP && !damped {
            (theta, at.value) = (stepped(1.0), at.value + gain / 2.0);
            break true;
        }
        let steepness =
            theta[data.span(PREVALENCE)].iter().fold(0.0, |most: f64, x| most.max(x.abs()));
        let relative = |i: usize| match i {
            _ if data.span(DISPERSION).contains(&i) => step[i].abs() / (1.0 + theta[i]),
            _ if data.span(PREVALENCE).contains(&i) => step[i].abs() / (steepness / 4.0).max(1.0),
            _ => step[i].abs(),
        };
        let mut length =
            (LONGEST_STEP / (0..theta.len()).map(relative).fold(0.0, f64::max)).min(1.0);
        (theta, at) = loop {
            let next = stepped(length);
            let there = evaluate(&next)?;
            // A sum over many rows is this uncertain, and the last gains are smaller.
            if there.value >= at.value - 1e-13 * at.value.abs() {
                break (next, there);
            }
            length *= 0.3;
            if length < 1e-9 || length.is_nan() {
                break 'search false;
            }
        };
    };
    Ok(Maximum { theta, at, converged })
}

/// The step, and whether it had to be damped.
fn direction(data: &Data, theta: &[f64], at: &Evaluation) -> Option<(DVector<f64>, bool)> {
    let (mut information, mut gradient) = (-&at.hessian, at.gradient.clone());
    for i in data.span(DISPERSION).filter(|&i| theta[i] == 0.0 && at.gradient[i] <= 0.0) {
        information.fill_row(i, 0.0);
        information.fill_column(i, 0.0);
        (information[(i, i)], gradient[i]) = (1.0, 0.0);
    }
    let scale = information.diagonal().amax();
    [0.0].into_iter().chain((-36..4).map(|power| scale * 3f64.powi(power))).find_map(|damping| {
        let mut damped = information.clone();
        damped.set_diagonal(&information.diagonal().add_scalar(damping));
        Some((damped.cholesky()?.solve(&gradient), damping > 0.0))
    })
}
