//! The answer model: the log-probability of an answer, and its derivatives. Every fit, and the
//! regression, is built from these.
//!
//! A family is a variant of [`Family`], and one file. A count's implements [`CountFamily`]; a list's
//! gives each answer's [`LogChance`]. A [`AnswerModel`] adds a cap to either.

mod chance;
mod form;
mod list;
mod local;
mod mixture;
mod negative_binomial;
mod poisson;

pub use chance::{LogChance, Report};
pub use form::{AnswerModel, Chances, MOST_DISPERSION};
pub use local::{DISPERSION, Local, MEAN, PREVALENCE};
pub use mixture::{Mixture, lift, scaled_lift};
pub use negative_binomial::NegativeBinomial;
pub use poisson::Poisson;

use crate::lanes::*;

/// Stands in for a mean of zero, at which the models would divide zero by zero.
pub const LEAST_MEAN: f64 = 1e-30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "python",
    pyo3::pyclass(eq, hash, frozen, from_py_object, module = "itemcount._core")
)]
pub enum Family {
    Poisson,
    NegativeBinomial,
    Binomial,
    BetaBinomial,
}

impl Family {
    /// The family that this one becomes at a dispersion of zero.
    pub fn limit(self) -> Self {
        match self {
            Self::Poisson | Self::NegativeBinomial => Self::Poisson,
            Self::Binomial | Self::BetaBinomial => Self::Binomial,
        }
    }

    #[inline(always)]
    pub fn is_list(self) -> bool {
        self.limit() == Self::Binomial
    }

    #[inline(always)]
    pub fn is_dispersed(self) -> bool {
        self != self.limit()
    }
}

/// Runs an expression with the type `$model` bound to a count's model, on the lanes of `S`.
macro_rules! with_model {
    ($family:expr, $model:ident => $body:expr) => {
        match $family {
            $crate::answers::Family::Poisson => {
                type $model<S> = $crate::answers::Poisson<S>;
                $body
            }
            $crate::answers::Family::NegativeBinomial => {
                type $model<S> = $crate::answers::NegativeBinomial<S>;
                $body
            }
            $crate::answers::Family::Binomial | $crate::answers::Family::BetaBinomial => {
                unreachable!("a list's form is closed")
            }
        }
    };
}
pub(crate) use with_model;

/// A neutral question's probabilities f, given its mean μ and its dispersion φ.
///
/// log f(k) is a part linear in k, plus a term for each step 0, 1, ..., k − 1, less log k!. The
/// defaults are those of a family without a dispersion, which compile away.
pub trait CountFamily<S: Simd>: Copy {
    const DISPERSED: bool;

    fn new(mean: Lanes<S>, dispersion: Lanes<S>) -> Self;

    /// The linear part, for `size` answers that add up to `total`.
    fn linear(&self, size: Lanes<S>, total: Lanes<S>) -> Lanes<S>;

    fn linear_derivatives(&self, size: Lanes<S>, total: Lanes<S>) -> Local<S>;

    /// One step's term. It depends on the dispersion alone.
    #[inline(always)]
    fn step(&self, step: Lanes<S>) -> Lanes<S> {
        splat(step.token(), 0.0)
    }

    /// Adds the derivatives of the steps from `first` on, given how many answers lie above each.
    #[inline(always)]
    fn add_steps(&self, _local: &mut Local<S>, _first: usize, _counts: &[Lanes<S>]) {}

    /// f(k − 1)/f(k): how much likelier an answer is after a yes than after a no.
    #[inline(always)]
    fn ratio(&self, answer: Lanes<S>) -> Lanes<S> {
        answer / self.divisor(answer)
    }

    /// What the answer is divided by in that ratio.
    fn divisor(&self, answer: Lanes<S>) -> Lanes<S>;

    /// The derivatives of log ratio that involve the mean, which are the same for every answer.
    fn ratio_along_mean(&self) -> AlongMean<S>;

    /// The first and the second derivative of log ratio in the dispersion.
    #[inline(always)]
    fn ratio_along_dispersion(&self, answer: Lanes<S>) -> [Lanes<S>; 2] {
        [splat(answer.token(), 0.0); 2]
    }
}

pub struct AlongMean<S: Simd> {
    pub first: Lanes<S>,
    pub second: Lanes<S>,
    /// In the mean and the dispersion.
    pub mixed: Lanes<S>,
}

/// A neutral question's probabilities of the answers below `length`.
#[simd]
pub fn pmf<S: Simd>(
    simd: S,
    form: AnswerModel,
    mean: f64,
    dispersion: f64,
    length: usize,
) -> Vec<f64> {
    let mut probabilities = Vec::with_capacity(length);
    if form.is_closed() {
        let (at, mut room) = ([mean, dispersion, form.length().unwrap_or(0.0)], Chances::default());
        form.reports(simd, at.map(|value| splat(simd, value)), &mut room);
        probabilities.extend(room.no.iter().map(|chance| libm::exp(chance.value[0])));
        probabilities.resize(length, 0.0);
        return probabilities;
    }
    with_model!(form.family, Model => {
        let model = Model::new(splat(simd, mean.max(LEAST_MEAN)), splat(simd, dispersion));
        let mut steps = 0.0;
        for k in (0..length).map(|k| k as f64) {
            let linear = model.linear(splat(simd, 1.0), splat(simd, k))[0];
            let possible = mean > 0.0 || k == 0.0;
            let log = linear + steps - libm::lgamma(k + 1.0);
            probabilities.push(if possible { libm::exp(log) } else { 0.0 });
            steps += model.step(splat(simd, k))[0];
        }
    });
    probabilities
}
