//! The working model, which describes the design-based variance when an estimate depends on only a
//! few units.
//!
//! The variance estimate u′Pu is then biased downwards, because the scores are residuals. It also
//! has few degrees of freedom. Following Bell and McCaffrey (2002), the bias and the degrees of
//! freedom are derived from a model in which the answers are independent. If Ω is the covariance of
//! u in that model, u′Pu has the mean tr(PΩ), and tr(PΩ)²/tr(PΩPΩ) degrees of freedom.
//!
//! Ω is held as D − Σ (HT′ + TH′). D is the covariance that u would have if nothing were fitted,
//! and each fitted parameter contributes one pair of vectors H and T.

use std::borrow::Cow;

use nalgebra::DMatrix;

use super::blocks::Member;
use super::domain::{Aggregator, Domain, UnitCovariance};
use super::sampling_design::SamplingDesign;
use crate::matrix::{add_multiple, sum};

/// If the expected value of u′Pu is less than this share of the true variance, it is only rounding
/// error. The design then gives no estimate of the variance.
pub(super) const MIN_TRACE_SHARE: f64 = 1e-9;

/// A fitted parameter, whose error is independent of the other parameters' errors.
///
/// A row's score is the row's true error, less its `slope` times the parameter's error.
pub struct FittedParameter {
    pub slopes: Vec<f64>,
    /// The covariance of each row's true error with the parameter's error.
    pub covariances: Vec<f64>,
    /// The variance of the parameter's error.
    pub variance: f64,
}

/// The vectors H and T of one fitted parameter, with a value for each unit.
pub(super) struct FactorPair {
    pub h: Vec<f64>,
    pub t: Vec<f64>,
}

impl FittedParameter {
    /// `totals` adds up a value for each row within the units.
    fn factors(&self, totals: impl Fn(&[f64]) -> Vec<f64>) -> FactorPair {
        let (h, mut t) = (totals(&self.slopes), totals(&self.covariances));
        add_multiple(&mut t, -self.variance / 2.0, &h);
        FactorPair { h, t }
    }

    /// How much the parameter lowers tr(PΩ), if its vectors have a value for just these `rows`.
    pub fn trace_loss(&self, design: &SamplingDesign, rows: &[usize]) -> f64 {
        let aggregator = Aggregator::new(design, rows);
        let FactorPair { h, t } = self.factors(|values| aggregator.totals(design, rows, values));
        2.0 * aggregator.units.bilinear_form(&h, &t)
    }
}

/// Three versions of tr(PΩ), which is the mean of the design's variance.
#[derive(Clone, Copy)]
pub(super) struct Traces<T> {
    /// tr(PD), as if nothing were fitted.
    pub unfitted: T,
    /// The trace that allows for the parameters that have a [`FactorPair`].
    pub factored: T,
    /// The trace that allows for all the parameters, including those known only by their trace
    /// loss.
    pub full: T,
}

/// The working model of one estimate on one domain.
pub struct WorkingModel {
    /// For clusters this is D. For replicates it is the whole of Ω, and there are no `factors`.
    pub(super) unit_covariance: UnitCovariance,
    pub(super) factors: Vec<FactorPair>,
    /// The covariance of u with the estimate.
    pub(super) covariance_with_estimate: Vec<f64>,
    pub(super) traces: Traces<f64>,
    /// The true variance of the estimate.
    pub variance: f64,
}

impl WorkingModel {
    /// `variances` are those of the rows' true errors.
    ///
    /// There may be thousands of parameters that each affect only a few rows, such as fixed
    /// effects. These are not listed in `parameters`. They are passed as `other_loss`, the sum of
    /// their [`FittedParameter::trace_loss`].
    pub fn new(
        domain: &Domain,
        variances: &[f64],
        parameters: impl Iterator<Item = FittedParameter>,
        other_loss: f64,
    ) -> Self {
        let (mut factors, mut covariance_with_estimate) = (Vec::new(), domain.totals(variances));
        for parameter in parameters {
            let pair = parameter.factors(|values| domain.totals(values));
            add_multiple(&mut covariance_with_estimate, -sum(&parameter.covariances), &pair.h);
            factors.push(pair);
        }

        let (units, mut unit_covariance) = (domain.units(), domain.unit_covariance(variances));
        let loss = |FactorPair { h, t }: &FactorPair| 2.0 * units.bilinear_form(h, t);
        let unfitted = units.trace(&diagonal(&unit_covariance));
        let factored = unfitted - factors.iter().map(loss).sum::<f64>();
        let full = factored - other_loss - trace_loss_to_blocks(domain, variances);

        if let UnitCovariance::Full(matrix) = &mut unit_covariance {
            for FactorPair { h, t } in factors.drain(..) {
                *matrix -= DMatrix::from_fn(h.len(), h.len(), |i, j| h[i] * t[j] + t[i] * h[j]);
            }
        }
        let (traces, variance) = (Traces { unfitted, factored, full }, sum(variances));
        Self { unit_covariance, factors, covariance_with_estimate, traces, variance }
    }

    /// The factor that makes u′Pu unbiased, or `None` if the expected value of u′Pu is zero.
    pub fn inflation(&self) -> Option<f64> {
        (self.traces.full > MIN_TRACE_SHARE * self.variance)
            .then(|| self.variance / self.traces.full)
    }

    /// How the estimate's variance is spread over the units.
    pub(super) fn unit_variances(&self) -> Vec<f64> {
        diagonal(&self.unit_covariance).into_owned()
    }
}

fn diagonal(covariance: &UnitCovariance) -> Cow<'_, [f64]> {
    match covariance {
        UnitCovariance::Diagonal(diagonal) => diagonal.into(),
        UnitCovariance::Full(matrix) => matrix.diagonal().as_slice().to_vec().into(),
    }
}

/// How much blocks lower tr(PΩ). Each group's total in each block acts as a fitted parameter.
fn trace_loss_to_blocks(domain: &Domain, variances: &[f64]) -> f64 {
    let Some(blocks) = &domain.design.blocks else { return 0.0 };
    let (rows, variances) = domain.reached_rows(variances);
    let mut loss = 0.0;
    for (members, positions) in domain.blocks() {
        let (rows, variances) = (&rows[positions.clone()], &variances[positions]);
        let mut is_in_domain = vec![false; blocks.groups];
        for (member, &variance) in members.iter().zip(variances) {
            is_in_domain[member.group] |= variance > 0.0;
        }
        for group in (0..blocks.groups).filter(|&group| is_in_domain[group]) {
            let if_in_group =
                |(member, variance): (&Member, &f64)| f64::from(member.group == group) * variance;
            let covariances: Vec<f64> = members.iter().zip(variances).map(if_in_group).collect();
            let slopes = members.iter().map(|member| member.adjustment_for(group)).collect();
            let group_total = FittedParameter { slopes, variance: sum(&covariances), covariances };
            loss += group_total.trace_loss(&domain.design, rows);
        }
    }
    loss
}
