//! A domain is a subset of a sample's rows. It adds up their scores within each unit, which is a
//! cluster or a replicate.

use std::borrow::Cow;
use std::ops::{AddAssign, Mul, Range};
use std::sync::Arc;

use nalgebra::DMatrix;

use super::blocks::{Blocks, Member, Place};
use super::sampling_design::{SamplingDesign, Units};
use super::strata::UnitSet;
use crate::matrix::{dot, gram, select_rows};

pub struct Domain {
    pub design: Arc<SamplingDesign>,
    pub rows: Vec<usize>,
    /// This is present if any of the rows is in a block.
    block_rows: Option<BlockRows>,
    aggregator: Aggregator,
}

/// The covariance of the units' totals, when the rows' values are independent.
pub(super) enum UnitCovariance {
    /// Clusters share no rows, so their totals are independent.
    Diagonal(Vec<f64>),
    /// Replicates share rows, so their totals are correlated.
    Full(DMatrix<f64>),
}

impl Domain {
    /// The `rows` must be in increasing order, without repeats.
    pub fn new(design: Arc<SamplingDesign>, rows: Vec<usize>) -> Self {
        let blocks = design.blocks.as_ref().filter(|all| rows.iter().any(|&row| all.holds(row)));
        let block_rows = blocks.map(|blocks| BlockRows::new(blocks, &rows));
        let reached = block_rows.as_ref().map_or(&rows, |block_rows| &block_rows.rows);
        Self { aggregator: Aggregator::new(&design, reached), design, rows, block_rows }
    }

    pub fn is_in_blocks(&self) -> bool {
        self.block_rows.is_some()
    }

    /// The units to which the domain's scores contribute.
    pub(super) fn units(&self) -> &UnitSet {
        &self.aggregator.units
    }

    /// The rows over which the scores are spread, and the domain's `values` in those rows. Without
    /// blocks these are the domain's rows. With blocks they are all the rows of the domain's
    /// blocks, and the rows outside the domain have the value zero.
    pub(super) fn reached_rows<'a>(&'a self, values: &'a [f64]) -> (&'a [usize], Cow<'a, [f64]>) {
        let Some(BlockRows { rows, positions, .. }) = &self.block_rows else {
            return (&self.rows, values.into());
        };
        let mut padded = vec![0.0; rows.len()];
        for (&position, &value) in positions.iter().zip(values) {
            padded[position] = value;
        }
        (rows, padded.into())
    }

    /// The members of each of the domain's blocks, with their positions in [`Self::reached_rows`].
    pub(super) fn blocks(&self) -> impl Iterator<Item = (&[Member], Range<usize>)> {
        self.design.blocks.iter().zip(&self.block_rows).flat_map(|(blocks, block_rows)| {
            block_rows.blocks.iter().zip(&block_rows.starts).map(|(&block, &start)| {
                let members = &blocks.members[block][..];
                (members, start..start + members.len())
            })
        })
    }

    /// Adds up the scores within each unit. There is one score for each of the domain's rows.
    pub fn totals(&self, scores: &[f64]) -> Vec<f64> {
        let (rows, mut scores) = self.reached_rows(scores);
        if let Some(blocks) = &self.design.blocks {
            for (members, positions) in self.blocks() {
                blocks.adjust_scores(members, &mut scores.to_mut()[positions]);
            }
        }
        self.aggregator.totals(&self.design, rows, &scores)
    }

    /// The covariance matrix of some estimates, from the scores of each.
    pub fn covariance(&self, scores: impl Iterator<Item = Vec<f64>>) -> DMatrix<f64> {
        let totals: Vec<Vec<f64>> = scores.map(|scores| self.totals(&scores)).collect();
        self.units().covariance(&totals)
    }

    /// The covariance of the units' totals of independent scores with these `variances`, before any
    /// adjustment for blocks.
    pub(super) fn unit_covariance(&self, variances: &[f64]) -> UnitCovariance {
        match &self.design.units {
            Units::Clusters(_) => {
                let (rows, variances) = self.reached_rows(variances);
                UnitCovariance::Diagonal(self.aggregator.totals(&self.design, rows, &variances))
            }
            Units::Replicates(replicates) => {
                let changes: Vec<_> =
                    replicates.iter().map(|changes| in_rows(changes, &self.rows)).collect();
                UnitCovariance::Full(gram(&changes, variances))
            }
        }
    }
}

/// The values in these rows. They are not copied if the rows are all of them, in order.
fn in_rows<'a>(values: &'a [f64], rows: &[usize]) -> Cow<'a, [f64]> {
    let is_everything = rows.len() == values.len() && rows.is_sorted();
    if is_everything { values.into() } else { select_rows(values, rows).into() }
}

/// The blocks that a domain has rows in. A score is spread over all the rows of its block.
struct BlockRows {
    blocks: Vec<usize>,
    /// All the rows of those blocks, block by block, and where each block starts among them.
    rows: Vec<usize>,
    starts: Vec<usize>,
    /// The position in `rows` of each of the domain's rows.
    positions: Vec<usize>,
}

impl BlockRows {
    fn new(all: &Blocks, domain_rows: &[usize]) -> Self {
        let mut blocks: Vec<usize> = domain_rows.iter().map(|&row| all.places[row].block).collect();
        blocks.sort_unstable();
        blocks.dedup();
        let (mut rows, mut starts) = (Vec::new(), Vec::new());
        for &block in &blocks {
            starts.push(rows.len());
            rows.extend(all.members[block].iter().map(|member| member.row));
        }
        let position = |&row: &usize| {
            let Place { block, member } = all.places[row];
            starts[blocks.partition_point(|&other| other < block)] + member
        };
        let positions = domain_rows.iter().map(position).collect();
        Self { blocks, rows, starts, positions }
    }
}

/// Adds up the values of a fixed list of rows within their units.
pub(super) struct Aggregator {
    pub units: UnitSet,
    /// The position in `units` of each row's cluster. It is `None` for replicates, and if the rows
    /// are simply the clusters in order.
    positions: Option<Vec<usize>>,
}

impl Aggregator {
    pub fn new(design: &SamplingDesign, rows: &[usize]) -> Self {
        match &design.units {
            Units::Clusters(cluster) => {
                let clusters = rows.iter().map(|&row| cluster[row]);
                let units = design.strata.unit_set(clusters.clone());
                let rows_are_clusters = clusters.clone().eq(units.units.iter().copied());
                Self { positions: (!rows_are_clusters).then(|| units.positions(clusters)), units }
            }
            Units::Replicates(replicates) => {
                Self { units: design.strata.unit_set(0..replicates.len()), positions: None }
            }
        }
    }

    /// The `design` and the `rows` must be those that were given to `new`.
    pub fn totals(&self, design: &SamplingDesign, rows: &[usize], values: &[f64]) -> Vec<f64> {
        match &design.units {
            Units::Clusters(_) => {
                let Some(positions) = &self.positions else { return values.to_vec() };
                let mut totals = vec![0.0; self.units.len()];
                for (&position, value) in positions.iter().zip(values) {
                    totals[position] += value;
                }
                totals
            }
            Units::Replicates(replicates) => {
                replicates.iter().map(|changes| dot(&in_rows(changes, rows), values)).collect()
            }
        }
    }
}

/// All the units to which any of several domains contributes. The totals of a contrast are added up
/// over these units.
#[derive(Clone)]
pub struct DomainUnion {
    pub(super) units: UnitSet,
    /// For each domain, where its units are among those of the union.
    positions: Vec<Positions>,
}

#[derive(Clone)]
enum Positions {
    /// The units are adjacent, from this position on. This is the usual case, and its loops can be
    /// vectorised.
    From(usize),
    Scattered(Vec<usize>),
}

impl DomainUnion {
    pub fn new(domains: &[&Domain]) -> Self {
        let first = domains[0];
        let all = if domains.iter().all(|domain| domain.units().units == first.units().units) {
            first.units().clone()
        } else {
            let units = domains.iter().flat_map(|domain| domain.units().units.iter().copied());
            first.design.strata.unit_set(units)
        };
        let positions = |domain: &&Domain| {
            let units = &domain.units().units;
            let start = all.units.partition_point(|unit| Some(unit) < units.first());
            if all.units.get(start + units.len().max(1) - 1) == units.last() {
                Positions::From(start)
            } else {
                Positions::Scattered(all.positions(units.iter().copied()))
            }
        };
        Self { positions: domains.iter().map(positions).collect(), units: all }
    }

    /// Adds `factor` times the `values` of one domain's units to the `sums` of the union's units.
    #[inline(always)]
    pub(super) fn add<T: Copy + AddAssign + Mul<f64, Output = T>>(
        &self,
        sums: &mut [T],
        domain: usize,
        factor: f64,
        values: impl IntoIterator<Item = T>,
    ) {
        match &self.positions[domain] {
            Positions::From(start) => {
                for (sum, value) in sums[*start..].iter_mut().zip(values) {
                    *sum += value * factor;
                }
            }
            Positions::Scattered(positions) => {
                for (&position, value) in positions.iter().zip(values) {
                    sums[position] += value * factor;
                }
            }
        }
    }

    /// The `values` of one domain's units, with zeros for the union's other units.
    pub(super) fn padded(&self, domain: usize, values: &[f64]) -> Vec<f64> {
        let mut padded = vec![0.0; self.units.len()];
        self.add(&mut padded, domain, 1.0, values.iter().copied());
        padded
    }

    /// The dot product of the `values` of one domain's units with a vector over the whole union.
    pub(super) fn dot(&self, domain: usize, values: &[f64], whole: &[f64]) -> f64 {
        match &self.positions[domain] {
            &Positions::From(start) => dot(values, &whole[start..start + values.len()]),
            Positions::Scattered(positions) => {
                positions.iter().zip(values).map(|(&position, x)| x * whole[position]).sum()
            }
        }
    }
}
