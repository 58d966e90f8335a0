//! The logarithm of a probability, with its derivatives in the mean and the dispersion.

use std::ops::{Add, Sub};

use super::{DISPERSION, Local, MEAN, PREVALENCE};
use crate::elementary::{exp, ln, ln_1p};
use crate::lanes::*;

/// Stands in for the logarithm of zero.
const IMPOSSIBLE: f64 = -1e30;
/// A prevalence stops this short of its ends, where some answers would be impossible.
const EDGE: f64 = 1e-14;
/// The second derivatives that are kept, in their order.
const PAIRS: [(usize, usize); 3] = [(MEAN, MEAN), (MEAN, DISPERSION), (DISPERSION, DISPERSION)];

/// Adding two multiplies the probabilities.
#[derive(Clone, Copy)]
pub struct LogChance<S: Simd> {
    pub value: Lanes<S>,
    pub first: [Lanes<S>; 2],
    pub second: [Lanes<S>; 3],
}

impl<S: Simd> LogChance<S> {
    #[inline(always)]
    pub fn constant(value: Lanes<S>) -> Self {
        let zero = splat(value.token(), 0.0);
        Self { value, first: [zero; 2], second: [zero; 3] }
    }

    #[inline(always)]
    pub fn impossible(simd: S) -> Self {
        Self::constant(splat(simd, IMPOSSIBLE))
    }

    #[inline(always)]
    pub fn new(value: Lanes<S>, local: &Local<S>) -> Self {
        let mut found = Self::constant(value);
        found.first = [local.gradient[MEAN], local.gradient[DISPERSION]];
        for (second, (a, b)) in found.second.iter_mut().zip(PAIRS) {
            *second = local.second(a, b);
        }
        found
    }

    #[inline(always)]
    fn zip(self, other: Self, join: impl Fn(Lanes<S>, Lanes<S>) -> Lanes<S>) -> Self {
        let ([a, b], [c, d]) = (self.first, other.first);
        let ([e, f, g], [h, i, j]) = (self.second, other.second);
        Self {
            value: join(self.value, other.value),
            first: [join(a, c), join(b, d)],
            second: [join(e, h), join(f, i), join(g, j)],
        }
    }

    /// This one in these `lanes`, and the `other` elsewhere.
    #[inline(always)]
    pub fn or(self, lanes: Mask<S>, other: Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |own, other| lanes.select(own, other),
        )
    }

    /// The product of these powers of this one and the `other`.
    #[inline(always)]
    pub fn weighted(self, other: Self, [x, y]: [Lanes<S>; 2]) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |own, other| own * x + other * y,
        )
    }

    /// The derivatives of a sum in which this one and the `other` have these `shares`.
    #[inline(always)]
    fn mixed(self, other: Self, shares: [Lanes<S>; 2]) -> Self {
        let gap = other - self;
        let mut found = self.weighted(other, shares);
        for (second, (a, b)) in found.second.iter_mut().zip(PAIRS) {
            *second += shares[0] * shares[1] * gap.first[a] * gap.first[b];
        }
        found
    }

    /// The chance of this or the `other`.
    #[inline(always)]
    pub fn either(self, other: Self) -> Self {
        let (top, [own, others]) = relative(self.value, other.value);
        let share = 1.0 / (own + others);
        let value = top + ln_1p(own.min(others));
        Self { value, ..self.mixed(other, [own * share, others * share]) }
    }

    /// The chance of anything else. It is inexact where that is below about 1e-10.
    #[inline(always)]
    pub fn complement(self) -> Self {
        let chance = exp(self.value.max(-700.0));
        let rest = (1.0 - chance).max(1e-15);
        let (odds, mut found) = (chance / rest, Self::constant(ln(rest)));
        found.first = [-odds * self.first[0], -odds * self.first[1]];
        for (index, (a, b)) in PAIRS.into_iter().enumerate() {
            let product = self.first[a] * self.first[b];
            found.second[index] = -odds * (self.second[index] + product * (odds + 1.0));
        }
        found
    }
}

impl<S: Simd> Add for LogChance<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |own, other| own + other,
        )
    }
}

impl<S: Simd> Sub for LogChance<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |own, other| own - other,
        )
    }
}

/// The larger of two logarithms, and each probability over the larger.
#[inline(always)]
fn relative<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> (Lanes<S>, [Lanes<S>; 2]) {
    let (zero, one, gap) = (splat(a.token(), 0.0), splat(a.token(), 1.0), (a - b).abs());
    let smaller = gap.simd_lt(600.0).select(exp(-gap.min(600.0)), zero);
    let first = a.simd_ge(b);
    (a.max(b), [first.select(one, smaller), first.select(smaller, one)])
}

/// One report's chance after a no, and after a yes.
#[derive(Clone, Copy)]
pub struct Report<S: Simd> {
    no: LogChance<S>,
    yes: LogChance<S>,
    top: Lanes<S>,
    relative: [Lanes<S>; 2],
}

impl<S: Simd> Report<S> {
    #[inline(always)]
    pub fn new(no: LogChance<S>, yes: LogChance<S>) -> Self {
        let (top, relative) = relative(no.value, yes.value);
        Self { no, yes, top, relative }
    }

    /// What a no and a yes each add to its chance, over the larger of the two chances.
    #[inline(always)]
    fn parts(&self, prevalence: Lanes<S>) -> [Lanes<S>; 2] {
        let [no, yes] = self.relative;
        // Only a report that needs the other answer is kept off the end.
        let least = |rival: Lanes<S>| rival.simd_lt(EDGE).select(splat(no.token(), EDGE), no * 0.0);
        [(1.0 - prevalence).max(least(yes)) * no, prevalence.max(least(no)) * yes]
    }

    /// The logarithm of its chance at a prevalence.
    #[inline(always)]
    pub fn log(&self, prevalence: Lanes<S>) -> Lanes<S> {
        let [no, yes] = self.parts(prevalence);
        self.top + ln(no + yes)
    }

    /// The derivatives of `count` times that.
    #[inline(always)]
    pub fn local(&self, prevalence: Lanes<S>, count: Lanes<S>) -> Local<S> {
        let ([no, yes], [after_no, after_yes]) = (self.parts(prevalence), self.relative);
        let inverse = 1.0 / (no + yes);
        let mixed = self.no.mixed(self.yes, [no * inverse, yes * inverse]);
        let (slope, cross) =
            ((after_yes - after_no) * inverse, after_no * after_yes * inverse * inverse);
        let mut local = Local::zero(count.token());
        local.gradient = [count * mixed.first[0], count * mixed.first[1], count * slope];
        for (second, (a, b)) in mixed.second.into_iter().zip(PAIRS) {
            *local.second_mut(a, b) = count * second;
        }
        for axis in [MEAN, DISPERSION] {
            let gap = self.yes.first[axis] - self.no.first[axis];
            *local.second_mut(axis, PREVALENCE) = count * cross * gap;
        }
        *local.second_mut(PREVALENCE, PREVALENCE) = -count * slope * slope;
        local
    }
}
