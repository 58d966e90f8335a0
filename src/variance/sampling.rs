//! How the rows of a survey were sampled.

use super::blocks::Blocks;
use super::units::{Strata, Stratum};
use crate::error::{Result, require};
use crate::matrix::gram;

/// The variance of an estimate is a quadratic form in the totals of its scores over some units:
/// the clusters, or the replicates.
pub struct SamplingDesign {
    /// Within blocks, these include the weights that even out the groups' shares.
    pub weights: Vec<f64>,
    pub(super) units: Units,
    pub(super) strata: Strata,
    pub(super) blocks: Option<Blocks>,
}

pub(super) enum Units {
    /// Each row's cluster. Clusters are numbered in the order of their strata.
    Clusters(Vec<usize>),
    /// For each replicate, the share by which it changes each row's weight.
    Replicates(Vec<Vec<f64>>),
}

pub struct Clusters {
    /// Each row's cluster.
    pub cluster: Vec<usize>,
    /// Each cluster's stratum. A cluster need not have any row.
    pub stratum: Vec<usize>,
}

impl SamplingDesign {
    /// Clusters drawn with replacement within strata, as in R's `survey` without a finite
    /// population correction. A stratum's only cluster is centred at zero, as by its `"adjust"`.
    pub fn linearised(weights: Vec<f64>, Clusters { cluster, stratum }: Clusters) -> Result<Self> {
        require(
            cluster.len() == weights.len() && cluster.iter().all(|&c| c < stratum.len()),
            "cluster",
        )?;
        require(stratum.iter().all(|&h| h < stratum.len()), "stratum")?;
        let mut order: Vec<usize> = (0..stratum.len()).collect();
        order.sort_by_key(|&cluster| stratum[cluster]);
        let (mut place, mut strata) = (vec![0; order.len()], Vec::new());
        order.iter().enumerate().for_each(|(index, &cluster)| place[cluster] = index);
        for members in order.chunk_by(|&a, &b| stratum[a] == stratum[b]) {
            let (end, size) = (place[members[0]] + members.len(), members.len() as f64);
            strata.push(match members {
                [_] => Stratum { end, scale: 1.0, centring: 0.0 },
                _ => Stratum { end, scale: size / (size - 1.0), centring: 1.0 / size },
            });
        }
        Self::new(weights, Units::Clusters(cluster.iter().map(|&c| place[c]).collect()), strata)
    }

    /// The variance is Σ scale × (replicate's estimate − full estimate)².
    pub fn replicated(
        weights: Vec<f64>,
        mut replicates: Vec<Vec<f64>>,
        scales: &[f64],
    ) -> Result<Self> {
        require(!scales.is_empty() && scales.len() == replicates.len(), "number of replicates")?;
        for replicate in &mut replicates {
            require(
                replicate.len() == weights.len() && replicate.iter().all(|w| w.abs() < 1e100),
                "replicate",
            )?;
            replicate.iter_mut().zip(&weights).for_each(|(own, full)| *own = *own / full - 1.0);
        }
        let strata = (1..).zip(scales).map(|(end, &scale)| Stratum { end, scale, centring: 0.0 });
        Self::new(weights, Units::Replicates(replicates), strata.collect())
    }

    fn new(weights: Vec<f64>, units: Units, strata: Vec<Stratum>) -> Result<Self> {
        require(!weights.is_empty() && weights.iter().all(|&w| w > 1e-100 && w < 1e100), "weight")?;
        Ok(Self { weights, units, strata: Strata(strata), blocks: None })
    }

    /// The groups were assigned within blocks, in shares that may differ. The weights then make
    /// each group's mean an average of the blocks' own, by their size.
    pub fn within_blocks(mut self, block: Vec<usize>, group: Vec<usize>) -> Result<Self> {
        let blocks = Blocks::new(&self.weights, block, group)?;
        blocks.even_out(&mut self.weights);
        self.blocks = Some(blocks);
        Ok(self)
    }

    /// Whether R's `survey` has a standard error for such a design. Within small blocks the plain
    /// one would be far too small, so the corrected one is reported.
    pub fn has_plain_error(&self) -> bool {
        self.blocks.is_none()
    }

    /// Each row's cluster, unless there are replicates.
    pub fn clusters(&self) -> Option<&[usize]> {
        match &self.units {
            Units::Clusters(cluster) => Some(cluster),
            Units::Replicates(_) => None,
        }
    }

    /// Each replicate's scale and weights.
    pub fn replicates(&self) -> impl Iterator<Item = (f64, Vec<f64>)> {
        let changes = match &self.units {
            Units::Clusters(_) => &[],
            Units::Replicates(changes) => &changes[..],
        };
        changes.iter().zip(&self.strata.0).map(|(changes, stratum)| {
            let weights = changes.iter().zip(&self.weights).map(|(change, w)| w * (1.0 + change));
            (stratum.scale, weights.collect())
        })
    }

    /// R's degrees of freedom for the subset of these rows: its clusters less its strata, or the
    /// rank of its replicate weights less one.
    pub fn subset_df(&self, rows: &[usize]) -> usize {
        match &self.units {
            Units::Clusters(cluster) => {
                let span = self.strata.span(rows.iter().map(|&row| cluster[row]));
                span.len() - span.strata()
            }
            Units::Replicates(changes) => {
                let factors =
                    |changes: &Vec<f64>| rows.iter().map(|&row| 1.0 + changes[row]).collect();
                let factors: Vec<Vec<f64>> = changes.iter().map(factors).collect();
                let squares: Vec<f64> = rows.iter().map(|&row| self.weights[row].powi(2)).collect();
                let values = gram(&factors, &squares).symmetric_eigenvalues();
                let rank = values.iter().filter(|&&value| value > 1e-12 * values.max()).count();
                rank.saturating_sub(1)
            }
        }
    }
}
