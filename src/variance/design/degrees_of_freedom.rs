//! The degrees of freedom of a design's variance under the working model, tr(PΩ)²/tr(PΩPΩ).
//!
//! This ratio assumes that the estimated variance is independent of the estimate. But a heavily
//! weighted unit that moves the estimate also raises the estimated variance, which makes the tails
//! of the statistic lighter. If a share r of the variance moves with the square of the estimate,
//! 1/df is lowered by r, so that t² has the right mean. If c is the covariance of u with the
//! estimate, then
//!
//! 1/df = (tr(PΩPΩ) − c′Pc)/tr(PΩ)².

use std::cell::OnceCell;

use super::domain::{Domain, DomainUnion, UnitCovariance};
use super::working_model::{FactorPair, Traces, WorkingModel};
use crate::lanes::*;
use crate::matrix::{add_multiple, dot, times};

/// The exact tr(PΩPΩ) takes clusters × parameters² multiplications. It is skipped if it would take
/// more than this many, or if there are `PLENTY_OF_DF` degrees of freedom anyway. The fitted
/// parameters are then assumed to reduce the degrees of freedom in the same proportion as the
/// variance. This is exact for equal clusters, and gives too few degrees of freedom otherwise.
const MAX_PRODUCTS: usize = 1 << 24;
const PLENTY_OF_DF: f64 = 200.0;
/// The largest factor by which the allowance for lighter tails may raise the degrees of freedom.
const MAX_GAIN: f64 = 2.0;

/// The degrees of freedom of the corrected test of one estimate.
pub fn degrees_of_freedom(domain: &Domain, model: &WorkingModel) -> f64 {
    let (union, components) = (DomainUnion::new(&[domain]), [Component { model, scale: 1.0 }]);
    1.0 / TraceCalculator::default().inverse_df(portable(), &union, &components)[0]
}

/// One of the independent components of an estimate, such as one cell's term in a contrast.
#[derive(Clone, Copy)]
pub(super) struct Component<'a> {
    pub model: &'a WorkingModel,
    /// The factor on all the variances of the model.
    pub scale: f64,
}

/// The traces that are quadratic in the components' scales. [`Traces`] has the linear ones.
#[derive(Clone, Copy)]
pub(super) struct SquaredTraces<T> {
    /// tr(PDPD), as if nothing were fitted. It is infinite for replicates, so that their exact
    /// trace is always used.
    pub unfitted: T,
    /// tr(PΩPΩ), unless it was skipped.
    pub exact: Option<T>,
    /// c′Pc.
    pub with_estimate: T,
}

/// Whether the exact tr(PΩPΩ) is needed, given tr(PDPD).
#[inline(always)]
pub(super) fn has_few_df<S: Simd>(traces: Traces<Lanes<S>>, unfitted: Lanes<S>) -> Mask<S> {
    (traces.unfitted * traces.full).simd_lt(unfitted * PLENTY_OF_DF)
}

/// One over the degrees of freedom.
#[inline(always)]
pub(super) fn inverse_df<S: Simd>(
    traces: Traces<Lanes<S>>,
    squared: SquaredTraces<Lanes<S>>,
) -> Lanes<S> {
    let (mut numerator, mut trace) = (squared.unfitted, traces.unfitted);
    if let Some(exact) = squared.exact {
        let has_few_df = has_few_df(traces, squared.unfitted);
        numerator = has_few_df.select(exact, numerator);
        trace = has_few_df.select(traces.factored, trace);
    }
    let inverse_df = (numerator / (trace * traces.full)).max(f64::MIN_POSITIVE).min(1.0);
    let lighter_tails = squared.with_estimate / (traces.full * traces.full);
    (inverse_df - lighter_tails).max(inverse_df / MAX_GAIN)
}

/// Computes the traces of a sum of components. Each component's scores are multiplied by the square
/// root of its inflation. Some results are cached, so only the components' scales may change
/// between calls.
#[derive(Default)]
pub(super) struct TraceCalculator(OnceCell<FactorProducts>);

impl TraceCalculator {
    /// The `union` is that of the components' domains.
    #[inline(always)]
    pub fn inverse_df<S: Simd>(
        &self,
        simd: S,
        union: &DomainUnion,
        components: &[Component],
    ) -> Lanes<S> {
        let (traces, squared) = self.traces(union, components, PLENTY_OF_DF);
        let traces = Traces {
            unfitted: splat(simd, traces.unfitted),
            factored: splat(simd, traces.factored),
            full: splat(simd, traces.full),
        };
        let squared = SquaredTraces {
            unfitted: splat(simd, squared.unfitted),
            exact: squared.exact.map(|exact| splat(simd, exact)),
            with_estimate: splat(simd, squared.with_estimate),
        };
        inverse_df(traces, squared)
    }

    /// The exact trace is skipped if there are roughly `plenty_of_df` degrees of freedom or more.
    pub fn traces(
        &self,
        union: &DomainUnion,
        components: &[Component],
        plenty_of_df: f64,
    ) -> (Traces<f64>, SquaredTraces<f64>) {
        let units = &union.units;
        let inflated =
            |&Component { model, scale }: &Component| scale * model.variance / model.traces.full;
        let scales: Vec<f64> = components.iter().map(inflated).collect();

        let mut traces = Traces { unfitted: 0.0, factored: 0.0, full: 0.0 };
        let (mut diagonal, mut full_matrix) = (vec![0.0; units.len()], None);
        let mut with_estimate = vec![0.0; units.len()];
        for (index, (component, &scale)) in components.iter().zip(&scales).enumerate() {
            let model = component.model;
            traces.unfitted += model.traces.unfitted * scale;
            traces.factored += model.traces.factored * scale;
            traces.full += model.traces.full * scale;
            // The totals are inflated, but the estimate is not.
            let covariances = model.covariance_with_estimate.iter().copied();
            union.add(&mut with_estimate, index, (scale * component.scale).sqrt(), covariances);
            match (&model.unit_covariance, &mut full_matrix) {
                (UnitCovariance::Diagonal(variances), _) => {
                    union.add(&mut diagonal, index, scale, variances.iter().copied())
                }
                (UnitCovariance::Full(matrix), None) => full_matrix = Some(matrix * scale),
                (UnitCovariance::Full(matrix), Some(sum)) => *sum += matrix * scale,
            }
        }
        let with_estimate = units.bilinear_form(&with_estimate, &with_estimate);

        if let Some(matrix) = full_matrix {
            // For replicates, P is diagonal.
            let p = units.p_diagonal();
            let exact = matrix.map_with_location(|i, j, entry| p[i] * p[j] * entry * entry).sum();
            let unfitted = f64::INFINITY;
            return (traces, SquaredTraces { unfitted, exact: Some(exact), with_estimate });
        }
        let unfitted = units.trace_of_square(&diagonal);
        let parameters: usize = components.iter().map(|each| each.model.factors.len()).sum();
        let is_affordable = units.len() * parameters * parameters <= MAX_PRODUCTS;
        let has_few_df = traces.unfitted * traces.full < plenty_of_df * unfitted;
        let exact = (has_few_df && is_affordable).then(|| {
            let products = self.0.get_or_init(|| FactorProducts::new(union, components));
            unfitted + products.added_to_trace(&scales, &diagonal)
        });
        (traces, SquaredTraces { unfitted, exact, with_estimate })
    }
}

/// What the fitted parameters add to tr(PDPD) to make tr(PΩPΩ), for Ω = D − Σ (HT′ + TH′). It is
/// stored so that it can be evaluated for any scales, in time that is linear in the number of
/// clusters.
struct FactorProducts {
    /// For each component, the vector whose product with the diagonal of D is added.
    with_diagonal: Vec<Vec<f64>>,
    /// For the components i ≥ j, what the products of their factors add, in both orders.
    between: Vec<Vec<f64>>,
}

impl FactorProducts {
    fn new(union: &DomainUnion, components: &[Component]) -> Self {
        let (mut with_diagonal, mut between) = (Vec::new(), Vec::new());
        // PH and PT of each earlier parameter, with the position of its component.
        let mut earlier: Vec<(usize, FactorPair)> = Vec::new();
        for (index, component) in components.iter().enumerate() {
            let (mut vector, mut row) = (vec![0.0; union.units.len()], vec![0.0; index + 1]);
            for FactorPair { h, t } in &component.model.factors {
                let p_times = |factor: &[f64]| union.units.p_times(&union.padded(index, factor));
                let centred = FactorPair { h: p_times(h), t: p_times(t) };
                add_multiple(&mut vector, -4.0, &times(&centred.h, &centred.t));
                let product_with = |other: &FactorPair| {
                    let dot = |factor: &[f64], whole: &[f64]| union.dot(index, factor, whole);
                    dot(t, &other.h) * dot(h, &other.t) + dot(t, &other.t) * dot(h, &other.h)
                };
                row[index] += 2.0 * product_with(&centred);
                for (other_index, other) in &earlier {
                    row[*other_index] += 4.0 * product_with(other);
                }
                earlier.push((index, centred));
            }
            with_diagonal.push(vector);
            between.push(row);
        }
        Self { with_diagonal, between }
    }

    /// The amount added, for these scales of the components and this diagonal of D.
    fn added_to_trace(&self, scales: &[f64], diagonal: &[f64]) -> f64 {
        let added = |i: usize| {
            scales[i]
                * (dot(&self.with_diagonal[i], diagonal) + dot(&self.between[i], &scales[..=i]))
        };
        (0..scales.len()).map(added).sum()
    }
}
