//! The degrees of freedom of a design's variance, tr(PΩ)²/tr(PΩPΩ), under the working model.
//!
//! Those treat the variance as independent of the estimate. But a heavy unit that throws the estimate
//! raises the variance too, which lightens the statistic's tails. If a share r of the variance moves
//! with the estimate's square, 1/df is lowered by r, so that t² keeps its mean.

use nalgebra::DMatrix;

use super::domain::{Domain, Own};
use super::joint::Joint;
use super::units::Span;
use super::working::Working;
use crate::lanes::*;
use crate::matrix::{dot, times};

/// The exact degrees of freedom cost clusters × parameters² products. Past this many, or where there
/// are `PLENTY` anyway, the parameters take the same share of them as of the variance. That is exact
/// for alike clusters, and errs low for others.
const MOST_PRODUCTS: usize = 1 << 24;
const PLENTY: f64 = 200.0;
/// The lighter tails may multiply the degrees of freedom by this at most.
const MOST_GAIN: f64 = 2.0;

/// One of the independent parts of an estimate.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub domain: &'a Domain,
    pub working: &'a Working,
    /// What its working model's variances are multiplied by.
    pub scale: f64,
}

/// What the degrees of freedom rest on.
#[derive(Clone, Copy)]
pub(super) struct Traces<T> {
    /// tr(PΩ), unfitted, factored and expected as in [`Working`]. They are linear in the scales.
    pub linear: [T; 3],
    /// tr(PΩPΩ) if nothing were fitted, the same exactly (NaN if it was spared), and the coupling's
    /// square. They are quadratic in the scales.
    pub quadratic: [T; 3],
}

impl<S: Simd> Traces<Lanes<S>> {
    #[inline(always)]
    pub fn inverse_df(self) -> Lanes<S> {
        let Self { linear: [unfitted, factored, expected], quadratic: [rough, exact, coupled] } =
            self;
        let is_exact = (unfitted * expected).simd_lt(rough * PLENTY) & !exact.is_nan();
        let squared = is_exact.select(exact, rough);
        let inverse_df = squared / (is_exact.select(factored, unfitted) * expected);
        let inverse_df = inverse_df.max(f64::MIN_POSITIVE).min(1.0);
        (inverse_df - coupled / (expected * expected)).max(inverse_df / MOST_GAIN)
    }
}

/// Those of the test, if each part's scores are enlarged by the root of its inflation.
pub fn degrees_of_freedom(parts: &[Part]) -> f64 {
    let joint = Joint::of(parts.iter().map(|part| part.domain));
    with_simd!(simd => 1.0 / inverse_df(simd, &joint, parts)[0])
}

#[inline(always)]
pub(super) fn inverse_df<S: Simd>(simd: S, joint: &Joint, parts: &[Part]) -> Lanes<S> {
    let Traces { linear: [a, b, c], quadratic: [d, e, f] } = traces(joint, parts, PLENTY);
    let linear = [splat(simd, a), splat(simd, b), splat(simd, c)];
    Traces { linear, quadratic: [splat(simd, d), splat(simd, e), splat(simd, f)] }.inverse_df()
}

/// The exact trace is spared where there are roughly `plenty` of degrees of freedom.
pub(super) fn traces(joint: &Joint, parts: &[Part], plenty: f64) -> Traces<f64> {
    let inflated = |part: &Part| part.scale * part.working.variance / part.working.expected;
    let sum = |trace: fn(&Working) -> f64| {
        parts.iter().map(|part| trace(part.working) * inflated(part)).sum::<f64>()
    };
    let (unfitted, factored, expected) =
        (sum(|w| w.unfitted), sum(|w| w.factored), sum(|w| w.expected));
    let (span, zeros) = (&joint.span, || vec![0.0; joint.span.len()]);

    let (mut own, mut coupling, mut full) = (zeros(), zeros(), None);
    for (index, part) in parts.iter().enumerate() {
        let scale = inflated(part);
        joint.add(
            &mut coupling,
            index,
            (scale * part.scale).sqrt(),
            part.working.coupling.iter().copied(),
        );
        match &part.working.own {
            Own::Diagonal(diagonal) => joint.add(&mut own, index, scale, diagonal.iter().copied()),
            Own::Full(matrix) => {
                full = Some(full.map_or_else(|| matrix * scale, |sum| sum + matrix * scale))
            }
        }
    }
    let rough = if full.is_some() { f64::INFINITY } else { span.squared_trace(&own) };
    let width: usize = parts.iter().map(|part| part.working.factors.len()).sum();
    let exact = match full {
        Some(matrix) => {
            let scales = span.diagonal();
            let weighted = |i: usize, j: usize, value: f64| scales[i] * scales[j] * value * value;
            DMatrix::map_with_location(&matrix, weighted).sum()
        }
        None if unfitted * expected < plenty * rough
            && span.len() * width * width <= MOST_PRODUCTS =>
        {
            let mut factors = Vec::new();
            for (index, part) in parts.iter().enumerate() {
                for [h, t] in &part.working.factors {
                    let (mut wide_h, mut wide_t) = (zeros(), zeros());
                    joint.add(&mut wide_h, index, inflated(part), h.iter().copied());
                    joint.add(&mut wide_t, index, 1.0, t.iter().copied());
                    factors.push([wide_h, wide_t]);
                }
            }
            rough + change_by_factors(span, &own, &factors)
        }
        None => f64::NAN,
    };
    let coupled = span.product(&coupling, &coupling);
    Traces { linear: [unfitted, factored, expected], quadratic: [rough, exact, coupled] }
}

/// tr(PΩPΩ) less tr(PDPD), for Ω = D − HT′ − TH′, in time linear in the clusters.
fn change_by_factors(span: &Span, own: &[f64], factors: &[[Vec<f64>; 2]]) -> f64 {
    let mut trace = 0.0;
    let centred: Vec<[Vec<f64>; 2]> =
        factors.iter().map(|pair| pair.each_ref().map(|u| span.centred(u))).collect();
    for (index, ([h, t], [ph, pt])) in factors.iter().zip(&centred).enumerate() {
        trace -= 4.0 * dot(&times(pt, own), ph);
        let with = |[other_h, other_t]: &[Vec<f64>; 2]| {
            dot(t, other_h) * dot(h, other_t) + dot(t, other_t) * dot(h, other_h)
        };
        // Each pair counts alike in both orders.
        trace += 2.0 * with(&centred[index]) + 4.0 * centred[..index].iter().map(with).sum::<f64>();
    }
    trace
}
