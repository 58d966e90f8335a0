//! Several domains, on the units that any of them reaches.

use std::ops::{AddAssign, Mul};

use super::Domain;
use super::units::Span;
use crate::matrix::dot;

#[derive(Clone)]
pub struct Joined {
    pub span: Span,
    places: Vec<Places>,
}

/// Where a domain's units stand in the span.
#[derive(Clone)]
enum Places {
    /// Together, from here on. That is usual, and makes for vector work.
    From(usize),
    Scattered(Vec<usize>),
}

impl Joined {
    pub fn of<'a>(domains: impl Iterator<Item = &'a Domain> + Clone) -> Self {
        let units = |domain: &'a Domain| domain.gather.span.units.iter().copied();
        let first = domains.clone().next().expect("a contrast has terms");
        let span = if domains.clone().all(|own| own.gather.span.units == first.gather.span.units) {
            first.gather.span.clone()
        } else {
            first.sampling.strata.span(domains.clone().flat_map(units))
        };
        let places = |domain: &'a Domain| {
            let own = &domain.gather.span.units;
            let first = span.units.partition_point(|unit| Some(unit) < own.first());
            if span.units.get(first + own.len().max(1) - 1) == own.last() {
                Places::From(first)
            } else {
                Places::Scattered(span.places(units(domain)))
            }
        };
        Self { places: domains.map(places).collect(), span }
    }

    /// Adds a multiple of a value for each unit of the domain at `index`.
    #[inline(always)]
    pub fn add<T: Copy + AddAssign + Mul<f64, Output = T>>(
        &self,
        sums: &mut [T],
        index: usize,
        factor: f64,
        values: impl IntoIterator<Item = T>,
    ) {
        match &self.places[index] {
            Places::From(first) => {
                for (sum, value) in sums[*first..].iter_mut().zip(values) {
                    *sum += value * factor;
                }
            }
            Places::Scattered(places) => {
                for (&place, value) in places.iter().zip(values) {
                    sums[place] += value * factor;
                }
            }
        }
    }

    /// The values of the domain at `index`, with zeros for the other units.
    pub fn widened(&self, index: usize, values: &[f64]) -> Vec<f64> {
        let mut wide = vec![0.0; self.span.len()];
        self.add(&mut wide, index, 1.0, values.iter().copied());
        wide
    }

    /// The product of that with a value for every unit.
    pub fn dot(&self, index: usize, values: &[f64], wide: &[f64]) -> f64 {
        match &self.places[index] {
            &Places::From(first) => dot(values, &wide[first..first + values.len()]),
            Places::Scattered(places) => {
                places.iter().zip(values).map(|(&place, x)| x * wide[place]).sum()
            }
        }
    }
}
