//! Answers that have a largest value: those to a list, and those on a form that stops at "K or more".
//!
//! They are few, so each one's chance is taken by itself, where a count's follows from a ratio.

use super::list::{List, MOST_CORRELATION};
use super::{CountFamily, Family, LEAST_MEAN, Local, LogChance, Report, with_model};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::limits::{MAX_LIST_LENGTH, MAX_TOP_CODE};

/// Far beyond any fit: one answer of 100,000 among a billion zeros gives 1.4e10.
pub const MOST_DISPERSION: f64 = 1e15;
/// A tail below this is added up term by term, for at most so many terms.
const THIN_TAIL: f64 = 1e-6;
const MOST_TERMS: usize = 2_000;

/// A family, and how its answers were recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct AnswerModel {
    pub family: Family,
    /// The neutral items, which a list's family needs.
    pub list_length: Option<u32>,
    /// The answer that stands for itself or more.
    pub top_code: Option<u32>,
}

impl AnswerModel {
    pub const fn open(family: Family) -> Self {
        Self { family, list_length: None, top_code: None }
    }

    pub fn check(&self) -> Result<()> {
        let within = |given: Option<u32>, most| given.is_none_or(|each| (1..=most).contains(&each));
        require(
            within(self.list_length, MAX_LIST_LENGTH) && within(self.top_code, MAX_TOP_CODE),
            "form",
        )?;
        require(self.list_length.is_some() || !self.family.is_list(), "list")
    }

    /// Whether it has a largest answer.
    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        self.family.is_list() || self.top_code.is_some()
    }

    /// The length of a list that its family counts.
    #[inline(always)]
    pub fn length(&self) -> Option<f64> {
        self.list_length.filter(|_| self.family.is_list()).map(f64::from)
    }

    #[inline(always)]
    pub fn most_dispersion(&self) -> f64 {
        if self.family.is_list() { MOST_CORRELATION } else { MOST_DISPERSION }
    }

    /// For a closed form, fills `room` with the chances of the reports 0, 1, 2, ... The `length` is
    /// that of each lane's own list.
    #[simd]
    pub fn reports<S: Simd>(
        &self,
        simd: S,
        [mean, dispersion, length]: [Lanes<S>; 3],
        room: &mut Chances<S>,
    ) {
        let Chances { no, yes } = room;
        let cap = self.top_code.map(|cap| cap as usize);
        no.clear();
        if self.family.is_list() {
            List::new(mean, length).chances(self.family.is_dispersed().then_some(dispersion), no);
            no.push(LogChance::impossible(simd));
            while no.len() > cap.unwrap_or(usize::MAX - 1) + 1 {
                let (last, end) = (no.pop().expect("it is longer than the cap"), no.len() - 1);
                no[end] = no[end].either(last);
            }
        } else {
            with_model!(self.family, Model => {
                capped(&Model::new(mean.max(LEAST_MEAN), dispersion), simd, cap.unwrap_or(1), no)
            });
        }
        let last = no.len() - 1;
        yes.clear();
        yes.push(LogChance::impossible(simd));
        yes.extend_from_slice(&no[..last]);
        if cap == Some(last) {
            yes[last] = yes[last].either(no[last]);
        }
    }

    /// Of each lane's own `answer`. One past the last counts as the last.
    #[inline(always)]
    pub fn report<S: Simd>(
        &self,
        parameters: [Lanes<S>; 3],
        answer: Lanes<S>,
        room: &mut Chances<S>,
    ) -> Report<S> {
        if self.family == Family::Binomial && self.top_code.is_none() {
            let [mean, _, length] = parameters;
            let (list, answer) = (List::new(mean, length), answer.min(length + 1.0));
            let binomial = list.binomial();
            return Report::new(binomial.chance(answer), binomial.chance(answer - 1.0));
        }
        self.reports(answer.token(), parameters, room);
        let (mut no, mut yes) = (room.no[0], room.yes[0]);
        for k in 1..room.no.len() {
            let reached = answer.simd_ge(k as f64);
            (no, yes) = (room.no[k].or(reached, no), room.yes[k].or(reached, yes));
        }
        Report::new(no, yes)
    }
}

/// The chance of each report after a no, and after a yes.
pub struct Chances<S: Simd> {
    pub no: Vec<LogChance<S>>,
    pub yes: Vec<LogChance<S>>,
}

impl<S: Simd> Default for Chances<S> {
    fn default() -> Self {
        Self { no: Vec::new(), yes: Vec::new() }
    }
}

/// Appends a count's chances of the answers below `cap`, and then that of all the others.
#[inline(always)]
fn capped<S: Simd>(model: &impl CountFamily<S>, simd: S, cap: usize, out: &mut Vec<LogChance<S>>) {
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    let unit = LogChance::new(model.linear(zero, one), &model.linear_derivatives(zero, one));
    let mut chance = LogChance::new(model.linear(one, zero), &model.linear_derivatives(one, zero));
    let mut below = LogChance::impossible(simd);
    for k in 0..cap {
        out.push(chance);
        below = below.either(chance);
        chance = chance + unit + step(model, simd, k);
    }
    // One that still falls this slowly at the last term would not be finished by then.
    let falls =
        (unit + step(model, simd, cap + MOST_TERMS)).value.simd_lt(-30.0 / MOST_TERMS as f64);
    let thin = below.value.simd_gt(-THIN_TAIL) & falls;
    let (mut tail, mut unfinished) = (chance, thin);
    for k in cap..cap + MOST_TERMS {
        if !unfinished.any_true() {
            break;
        }
        chance = chance + unit + step(model, simd, k);
        tail = tail.either(chance).or(unfinished, tail);
        unfinished &= chance.value.simd_gt(tail.value - 40.0);
    }
    out.push(tail.or(thin & !unfinished, below.complement()));
}

/// From the chance of `k` to that of the next answer, but for the linear part.
#[inline(always)]
fn step<S: Simd>(model: &impl CountFamily<S>, simd: S, k: usize) -> LogChance<S> {
    let (mut local, step) = (Local::zero(simd), splat(simd, k as f64));
    model.add_steps(&mut local, k, &[splat(simd, 1.0)]);
    LogChance::new(model.step(step) - libm::log(k as f64 + 1.0), &local)
}
