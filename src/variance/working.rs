//! What a design's variance is worth when few clusters, or a few heavy weights, carry an estimate.
//!
//! The variance u′Pu is then too small, because the scores are residuals, and it has few degrees of
//! freedom. Following Bell and McCaffrey (2002), both are found from a working model in which the
//! answers are independent. If Ω is the covariance of u in that model, u′Pu has the mean tr(PΩ) and
//! tr(PΩ)²/tr(PΩPΩ) degrees of freedom.
//!
//! Those treat the variance as independent of the estimate. But a heavy unit that throws the estimate
//! raises the variance too, which lightens the statistic's tails. If a share r of the variance moves
//! with the estimate's square, 1/df is lowered by r, so that t² keeps its mean.

use nalgebra::DMatrix;

use super::domain::{Domain, Gather, Own};
use super::sampling::Sampling;
use super::units::Span;
use crate::matrix::{add_multiple, dot, times};

/// The exact degrees of freedom cost clusters × parameters² products. Past this many, or where there
/// are `PLENTY` anyway, the parameters take the same share of them as of the variance. That is exact
/// for alike clusters, and errs low for others.
const MOST_PRODUCTS: usize = 1 << 24;
const PLENTY: f64 = 200.0;
/// The lighter tails may multiply the degrees of freedom by this at most.
const MOST_GAIN: f64 = 2.0;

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
    pub fn loss(&self, sampling: &Sampling, rows: &[usize]) -> f64 {
        let gather = Gather::new(sampling, rows);
        let [pull, partner] = self.factors(|values| gather.totals(sampling, rows, values));
        2.0 * gather.span.product(&pull, &partner)
    }
}

/// Ω for one estimate on one domain.
pub struct Working {
    own: Own,
    factors: Vec<[Vec<f64>; 2]>,
    /// The covariance of u with the estimate.
    coupling: Vec<f64>,
    /// The estimate's true variance.
    pub variance: f64,
    /// tr(PΩ) if nothing were fitted, with the `factors` alone, and in all.
    unfitted: f64,
    factored: f64,
    expected: f64,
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
        let unfitted = dot(&span.diagonal(), &diagonal(&own));
        let (mut factors, mut coupling) = (Vec::new(), domain.totals(variances));
        for fitted in fitted {
            let [pull, partner] = fitted.factors(|values| domain.totals(values));
            add_multiple(&mut coupling, -fitted.covariance.iter().sum::<f64>(), &pull);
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
        Self {
            own,
            factors,
            coupling,
            variance: variances.iter().sum(),
            unfitted,
            factored,
            expected,
        }
    }

    /// What u′Pu must be multiplied by, or `None` if it sees nothing of the estimate's error.
    pub fn inflation(&self) -> Option<f64> {
        (self.expected > 1e-9 * self.variance).then(|| self.variance / self.expected)
    }

    /// How the estimate's variance is spread over the units.
    pub(super) fn profile(&self) -> Vec<f64> {
        diagonal(&self.own)
    }
}

fn diagonal(own: &Own) -> Vec<f64> {
    match own {
        Own::Diagonal(diagonal) => diagonal.clone(),
        Own::Full(matrix) => matrix.diagonal().as_slice().to_vec(),
    }
}

/// Each group's total in each block is a fitted parameter.
fn loss_to_blocks(domain: &Domain, variances: &[f64]) -> f64 {
    let Some(blocks) = &domain.sampling.blocks else { return 0.0 };
    let (all, variances) = domain.reached(variances);
    let (mut loss, mut start) = (0.0, 0);
    for rows in all.chunk_by(|&a, &b| blocks.block(a) == blocks.block(b)) {
        for group in 0..blocks.groups {
            let covariance = blocks.only(group, rows, &variances[start..]);
            let variance: f64 = covariance.iter().sum();
            if variance > 0.0 {
                let pull = rows.iter().map(|&row| blocks.transfer(row, group)).collect();
                loss += Fitted { pull, covariance, variance }.loss(&domain.sampling, rows);
            }
        }
        start += rows.len();
    }
    loss
}

/// One of the independent parts of an estimate.
pub struct Part<'a> {
    pub domain: &'a Domain,
    pub working: &'a Working,
    /// What its working model's variances are multiplied by.
    pub scale: f64,
}

/// Those of the test, if each part's scores are enlarged by the root of its inflation.
pub fn degrees_of_freedom(parts: &[Part]) -> f64 {
    let units = parts.iter().flat_map(|part| &part.domain.gather.span.units).copied();
    let span = parts[0].domain.sampling.strata.span(units);
    let inflated = |part: &Part| part.scale * part.working.variance / part.working.expected;
    let sum = |trace: fn(&Working) -> f64| {
        parts.iter().map(|part| trace(part.working) * inflated(part)).sum::<f64>()
    };
    let (unfitted, factored, expected) =
        (sum(|w| w.unfitted), sum(|w| w.factored), sum(|w| w.expected));
    let places: Vec<_> = parts
        .iter()
        .map(|part| span.places(part.domain.gather.span.units.iter().copied()))
        .collect();
    let add = |sums: &mut [f64], part: usize, factor: f64, values: &[f64]| {
        places[part].iter().zip(values).for_each(|(&place, value)| sums[place] += factor * value);
    };
    let zeros = || vec![0.0; span.len()];

    let (mut own, mut coupling, mut full) = (zeros(), zeros(), None);
    for (index, part) in parts.iter().enumerate() {
        let scale = inflated(part);
        add(&mut coupling, index, (scale * part.scale).sqrt(), &part.working.coupling);
        match &part.working.own {
            Own::Diagonal(diagonal) => add(&mut own, index, scale, diagonal),
            Own::Full(matrix) => {
                full = Some(full.map_or_else(|| matrix * scale, |sum| sum + matrix * scale))
            }
        }
    }
    let rough = span.squared_trace(&own);
    let width: usize = parts.iter().map(|part| part.working.factors.len()).sum();
    let exact = unfitted * expected < PLENTY * rough && span.len() * width * width <= MOST_PRODUCTS;
    let (trace, squared_trace) = match full {
        Some(matrix) => {
            let scales = span.diagonal();
            let weighted = |i: usize, j: usize, value: f64| scales[i] * scales[j] * value * value;
            (factored, DMatrix::map_with_location(&matrix, weighted).sum())
        }
        None if exact => {
            let mut factors = Vec::new();
            for (index, part) in parts.iter().enumerate() {
                for [h, t] in &part.working.factors {
                    let (mut wide_h, mut wide_t) = (zeros(), zeros());
                    add(&mut wide_h, index, inflated(part), h);
                    add(&mut wide_t, index, 1.0, t);
                    factors.push([wide_h, wide_t]);
                }
            }
            (factored, rough + change_by_factors(&span, &own, &factors))
        }
        None => (unfitted, rough),
    };
    let inverse_df = (squared_trace / (trace * expected)).clamp(f64::MIN_POSITIVE, 1.0);
    let coupled = span.product(&coupling, &coupling) / (expected * expected);
    1.0 / (inverse_df - coupled).max(inverse_df / MOST_GAIN)
}

/// tr(PΩPΩ) less tr(PDPD), for Ω = D − HT′ − TH′, in time linear in the clusters.
fn change_by_factors(span: &Span, own: &[f64], factors: &[[Vec<f64>; 2]]) -> f64 {
    let mut trace = 0.0;
    let centred: Vec<[Vec<f64>; 2]> =
        factors.iter().map(|pair| pair.each_ref().map(|u| span.centred(u))).collect();
    for ([h, t], [ph, pt]) in factors.iter().zip(&centred) {
        trace -= 4.0 * dot(&times(pt, own), ph);
        for [other_h, other_t] in &centred {
            trace += 2.0 * (dot(t, other_h) * dot(h, other_t) + dot(t, other_t) * dot(h, other_h));
        }
    }
    trace
}
