//! Some rows of a sample, and the way from their scores to the totals of the sampling units.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::blocks::{Blocks, Member};
use super::sampling::{SamplingDesign, Units};
use super::units::Span;
use crate::matrix::{dot, gram};

pub struct Domain {
    pub sampling: Arc<SamplingDesign>,
    pub rows: Vec<usize>,
    spread: Option<Spread>,
    pub(super) gather: Gather,
}

/// Within blocks a score spreads over its whole block.
struct Spread {
    /// The blocks concerned, and their rows block by block.
    blocks: Vec<usize>,
    rows: Vec<usize>,
    /// Where each of the domain's own rows stands among those.
    places: Vec<usize>,
}

impl Spread {
    fn new(all: &Blocks, own: &[usize]) -> Self {
        let mut blocks: Vec<usize> = own.iter().map(|&row| all.places[row].0).collect();
        blocks.sort_unstable();
        blocks.dedup();
        let (mut rows, mut starts) = (Vec::new(), Vec::new());
        for &block in &blocks {
            starts.push(rows.len());
            rows.extend(all.members[block].iter().map(|member| member.row));
        }
        let place = |&row: &usize| {
            let (block, place) = all.places[row];
            starts[blocks.partition_point(|&other| other < block)] + place
        };
        Self { places: own.iter().map(place).collect(), blocks, rows }
    }
}

/// Adds the values of some rows into their units.
pub(super) struct Gather {
    pub span: Span,
    /// Where each row's cluster stands in the span, unless the rows are its clusters in order.
    places: Option<Vec<usize>>,
}

impl Gather {
    pub fn new(sampling: &SamplingDesign, rows: &[usize]) -> Self {
        match &sampling.units {
            Units::Clusters(cluster) => {
                let clusters = rows.iter().map(|&row| cluster[row]);
                let span = sampling.strata.span(clusters.clone());
                let are_clusters = clusters.clone().eq(span.units.iter().copied());
                Self { places: (!are_clusters).then(|| span.places(clusters)), span }
            }
            Units::Replicates(changes) => {
                Self { span: sampling.strata.span(0..changes.len()), places: None }
            }
        }
    }

    pub fn totals(&self, sampling: &SamplingDesign, rows: &[usize], values: &[f64]) -> Vec<f64> {
        match &sampling.units {
            Units::Clusters(_) => {
                let Some(places) = &self.places else { return values.to_vec() };
                let mut totals = vec![0.0; self.span.len()];
                places.iter().zip(values).for_each(|(&place, value)| totals[place] += value);
                totals
            }
            Units::Replicates(changes) => {
                changes.iter().map(|changes| dot(&taken(changes, rows), values)).collect()
            }
        }
    }
}

/// The covariance of the units' totals of independent values.
pub(super) enum Own {
    Diagonal(Vec<f64>),
    Full(DMatrix<f64>),
}

impl Domain {
    /// The rows are in order, and each is there once.
    pub fn new(sampling: Arc<SamplingDesign>, rows: Vec<usize>) -> Self {
        let spread = sampling.blocks.as_ref().map(|blocks| Spread::new(blocks, &rows));
        let gather = Gather::new(&sampling, spread.as_ref().map_or(&rows, |spread| &spread.rows));
        Self { sampling, rows, spread, gather }
    }

    /// The rows that the scores reach, and their values there before any transfer.
    pub(super) fn reached<'a>(&'a self, values: &'a [f64]) -> (&'a [usize], Cow<'a, [f64]>) {
        let Some(Spread { rows, places, .. }) = &self.spread else {
            return (&self.rows, values.into());
        };
        let mut padded = vec![0.0; rows.len()];
        places.iter().zip(values).for_each(|(&place, &value)| padded[place] = value);
        (rows, padded.into())
    }

    /// The members of each block that the scores reach, and where they stand among those rows.
    pub(super) fn blocks(&self) -> impl Iterator<Item = (&[Member], Range<usize>)> {
        let both = self.sampling.blocks.iter().zip(&self.spread);
        let members =
            both.flat_map(|(all, own)| own.blocks.iter().map(|&block| &all.members[block][..]));
        members.scan(0, |end, members| {
            *end += members.len();
            Some((members, *end - members.len()..*end))
        })
    }

    /// The units' totals of one score for each row.
    pub fn totals(&self, scores: &[f64]) -> Vec<f64> {
        let (rows, mut scores) = self.reached(scores);
        if let Some(blocks) = &self.sampling.blocks {
            self.blocks()
                .for_each(|(members, place)| blocks.adjust(members, &mut scores.to_mut()[place]));
        }
        self.gather.totals(&self.sampling, rows, &scores)
    }

    /// The covariance of estimates, from their scores.
    pub fn covariance(&self, scores: impl Iterator<Item = Vec<f64>>) -> DMatrix<f64> {
        let totals: Vec<Vec<f64>> = scores.map(|scores| self.totals(&scores)).collect();
        self.gather.span.products(&totals)
    }

    /// For independent scores with these variances, before any transfer.
    pub(super) fn own_covariance(&self, variances: &[f64]) -> Own {
        match &self.sampling.units {
            Units::Clusters(_) => {
                let (rows, variances) = self.reached(variances);
                Own::Diagonal(self.gather.totals(&self.sampling, rows, &variances))
            }
            Units::Replicates(changes) => {
                let changes: Vec<_> =
                    changes.iter().map(|changes| taken(changes, &self.rows)).collect();
                Own::Full(gram(&changes, variances))
            }
        }
    }
}

fn taken<'a>(values: &'a [f64], rows: &[usize]) -> Cow<'a, [f64]> {
    let whole = rows.len() == values.len() && rows.is_sorted();
    if whole { values.into() } else { rows.iter().map(|&row| values[row]).collect() }
}
