//! What a design's variance is worth when few clusters, or a few heavy weights, carry an estimate.
//!
//! The variance u′Pu is then too small, because the scores are residuals, and it has few degrees of
//! freedom. Following Bell and McCaffrey (2002), both are found from a working model in which the
//! answers are independent. If Ω is the covariance of u in that model, u′Pu has the mean tr(PΩ) and
//! tr(PΩ)²/tr(PΩPΩ) degrees of freedom.

use std::borrow::Cow;

use nalgebra::DMatrix;

use super::blocks::Member;
use super::domain::{Domain, Gather, Own};
use super::sampling::SamplingDesign;
use crate::matrix::{add_multiple, sum};

/// A fitted parameter, whose error is independent of the others'. A row's score is its own error,
/// less `pull` times the parameter's error.
pub struct Fitted {
    pub pull: Vec<f64>,
    /// The covariance of each row's own error with the parameter's.
    pub covariance: Vec<f64>,
    pub variance: f64,
}

impl Fitted {
    /// The totals H and T for which it takes HT′ + TH′ from Ω.
    fn factors(&self, totals: impl Fn(&[f64]) -> Vec<f64>) -> [Vec<f64>; 2] {
        let (pull, mut partner) = (totals(&self.pull), totals(&self.covariance));
        add_multiple(&mut partner, -self.variance / 2.0, &pull);
        [pull, partner]
    }

    /// What it takes from tr(PΩ), if it reaches only these rows.
    pub fn loss(&self, sampling: &SamplingDesign, rows: &[usize]) -> f64 {
        let gather = Gather::new(sampling, rows);
        let [pull, partner] = self.factors(|values| gather.totals(sampling, rows, values));
        2.0 * gather.span.product(&pull, &partner)
    }
}

/// Ω for one estimate on one domain.
pub struct Working {
    pub(super) own: Own,
    pub(super) factors: Vec<[Vec<f64>; 2]>,
    /// The covariance of u with the estimate.
    pub(super) coupling: Vec<f64>,
    /// The estimate's true variance.
    pub variance: f64,
    /// tr(PΩ) if nothing were fitted, with the `factors` alone, and in all.
    pub(super) unfitted: f64,
    pub(super) factored: f64,
    pub(super) expected: f64,
}

impl Working {
    /// `variances` are those of the rows' own errors. Parameters that reach only a few rows each,
    /// of which there may be thousands, come as the sum of their [`Fitted::loss`].
    pub fn new(
        domain: &Domain,
        variances: &[f64],
        fitted: impl Iterator<Item = Fitted>,
        loss: f64,
    ) -> Self {
        let span = &domain.gather.span;
        let mut own = domain.own_covariance(variances);
        let unfitted = span.trace(&diagonal(&own));
        let (mut factors, mut coupling) = (Vec::new(), domain.totals(variances));
        for fitted in fitted {
            let [pull, partner] = fitted.factors(|values| domain.totals(values));
            add_multiple(&mut coupling, -sum(&fitted.covariance), &pull);
            factors.push([pull, partner]);
        }
        let factored =
            unfitted - factors.iter().map(|[h, t]| 2.0 * span.product(h, t)).sum::<f64>();
        if let Own::Full(matrix) = &mut own {
            for [h, t] in factors.drain(..) {
                *matrix -= DMatrix::from_fn(h.len(), h.len(), |i, j| h[i] * t[j] + t[i] * h[j]);
            }
        }
        let expected = factored - loss - loss_to_blocks(domain, variances);
        Self { own, factors, coupling, variance: sum(variances), unfitted, factored, expected }
    }

    /// What u′Pu must be multiplied by, or `None` if it sees nothing of the estimate's error.
    pub fn inflation(&self) -> Option<f64> {
        (self.expected > 1e-9 * self.variance).then(|| self.variance / self.expected)
    }

    /// How the estimate's variance is spread over the units.
    pub(super) fn profile(&self) -> Vec<f64> {
        diagonal(&self.own).into_owned()
    }
}

fn diagonal(own: &Own) -> Cow<'_, [f64]> {
    match own {
        Own::Diagonal(diagonal) => diagonal.into(),
        Own::Full(matrix) => matrix.diagonal().as_slice().to_vec().into(),
    }
}

/// Each group's total in each block is a fitted parameter.
fn loss_to_blocks(domain: &Domain, variances: &[f64]) -> f64 {
    let Some(blocks) = &domain.sampling.blocks else { return 0.0 };
    let ((rows, variances), mut loss) = (domain.reached(variances), 0.0);
    for (members, place) in domain.blocks() {
        let (rows, variances) = (&rows[place.clone()], &variances[place]);
        let mut present = vec![false; blocks.groups];
        members
            .iter()
            .zip(variances)
            .for_each(|(own, &variance)| present[own.group] |= variance > 0.0);
        for group in (0..blocks.groups).filter(|&group| present[group]) {
            let only = |(own, variance): (&Member, &f64)| f64::from(own.group == group) * variance;
            let covariance: Vec<f64> = members.iter().zip(variances).map(only).collect();
            let pull = members.iter().map(|own| own.transfer(group)).collect();
            loss += Fitted { pull, variance: sum(&covariance), covariance }
                .loss(&domain.sampling, rows);
        }
    }
    loss
}
