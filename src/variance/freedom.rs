//! The degrees of freedom of a design's variance, tr(PΩ)²/tr(PΩPΩ), under the working model.
//!
//! Those treat the variance as independent of the estimate. But a heavy unit that throws the estimate
//! raises the variance too, which lightens the statistic's tails. If a share r of the variance moves
//! with the estimate's square, 1/df is lowered by r, so that t² keeps its mean.

use std::cell::OnceCell;

use nalgebra::DMatrix;

use super::domain::{Domain, Own};
use super::joined::Joined;
use super::working::Working;
use crate::lanes::*;
use crate::matrix::{add_multiple, dot, times};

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
    let joined = Joined::of(parts.iter().map(|part| part.domain));
    1.0 / Freedom::default().inverse_df(baseline(), &joined, parts)[0]
}

/// Finds the traces for one list of parts, whose scales alone may change between calls.
#[derive(Default)]
pub(super) struct Freedom(OnceCell<Products>);

/// For Ω = D − HT′ − TH′, what the parts' factors add to tr(PΩPΩ), in time linear in the clusters.
struct Products {
    /// For each part, what multiplies the diagonal of D.
    with_own: Vec<Vec<f64>>,
    /// For the parts i ≥ j, in both orders.
    pairs: Vec<Vec<f64>>,
}

impl Freedom {
    #[inline(always)]
    pub fn inverse_df<S: Simd>(&self, simd: S, joined: &Joined, parts: &[Part]) -> Lanes<S> {
        let Traces { linear: [a, b, c], quadratic: [d, e, f] } = self.traces(joined, parts, PLENTY);
        let linear = [splat(simd, a), splat(simd, b), splat(simd, c)];
        Traces { linear, quadratic: [splat(simd, d), splat(simd, e), splat(simd, f)] }.inverse_df()
    }

    /// The exact trace is spared where there are roughly `plenty` of degrees of freedom.
    pub fn traces(&self, joined: &Joined, parts: &[Part], plenty: f64) -> Traces<f64> {
        let inflated = |part: &Part| part.scale * part.working.variance / part.working.expected;
        let (span, scales) = (&joined.span, parts.iter().map(inflated).collect::<Vec<_>>());
        let sum = |trace: fn(&Working) -> f64| {
            parts.iter().zip(&scales).map(|(part, scale)| trace(part.working) * scale).sum::<f64>()
        };
        let (unfitted, factored, expected) =
            (sum(|w| w.unfitted), sum(|w| w.factored), sum(|w| w.expected));

        let (mut own, mut coupling, mut full) =
            (vec![0.0; span.len()], vec![0.0; span.len()], None);
        for (index, (part, &scale)) in parts.iter().zip(&scales).enumerate() {
            let factor = (scale * part.scale).sqrt();
            joined.add(&mut coupling, index, factor, part.working.coupling.iter().copied());
            match &part.working.own {
                Own::Diagonal(diagonal) => {
                    joined.add(&mut own, index, scale, diagonal.iter().copied())
                }
                Own::Full(matrix) => {
                    full = Some(full.map_or_else(|| matrix * scale, |sum| sum + matrix * scale))
                }
            }
        }
        let rough = if full.is_some() { f64::INFINITY } else { span.squared_trace(&own) };
        let width: usize = parts.iter().map(|part| part.working.factors.len()).sum();
        let affordable = span.len() * width * width <= MOST_PRODUCTS;
        let exact = match full {
            Some(matrix) => {
                let scales = span.diagonal();
                let weighted =
                    |i: usize, j: usize, value: f64| scales[i] * scales[j] * value * value;
                DMatrix::map_with_location(&matrix, weighted).sum()
            }
            None if unfitted * expected < plenty * rough && affordable => {
                let Products { with_own, pairs } =
                    self.0.get_or_init(|| Products::new(joined, parts));
                let added = |i: usize| {
                    scales[i] * (dot(&with_own[i], &own) + dot(&pairs[i], &scales[..=i]))
                };
                rough + (0..parts.len()).map(added).sum::<f64>()
            }
            None => f64::NAN,
        };
        let coupled = span.product(&coupling, &coupling);
        Traces { linear: [unfitted, factored, expected], quadratic: [rough, exact, coupled] }
    }
}

impl Products {
    fn new(joined: &Joined, parts: &[Part]) -> Self {
        let (mut with_own, mut pairs) = (Vec::new(), Vec::new());
        let mut earlier: Vec<(usize, [Vec<f64>; 2])> = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let (mut diagonal, mut row) = (vec![0.0; joined.span.len()], vec![0.0; index + 1]);
            for [h, t] in &part.working.factors {
                let [ph, pt] = [h, t].map(|own| joined.span.centred(&joined.widened(index, own)));
                add_multiple(&mut diagonal, -4.0, &times(&ph, &pt));
                let with = |other_h: &[f64], other_t: &[f64]| {
                    let dot = |own: &[f64], other: &[f64]| joined.dot(index, own, other);
                    dot(t, other_h) * dot(h, other_t) + dot(t, other_t) * dot(h, other_h)
                };
                row[index] += 2.0 * with(&ph, &pt);
                for (other, [other_h, other_t]) in &earlier {
                    row[*other] += 4.0 * with(other_h, other_t);
                }
                earlier.push((index, [ph, pt]));
            }
            with_own.push(diagonal);
            pairs.push(row);
        }
        Self { with_own, pairs }
    }
}
