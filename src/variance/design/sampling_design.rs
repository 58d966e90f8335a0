//! How the rows of a survey were sampled.

use super::blocks::Blocks;
use super::strata::{Strata, Stratum};
use crate::error::{Result, require};
use crate::matrix::gram;

pub struct SamplingDesign {
    /// Each row's weight. Within blocks, it includes the factor that balances the groups.
    pub weights: Vec<f64>,
    pub(super) units: Units,
    pub(super) strata: Strata,
    pub(super) blocks: Option<Blocks>,
}

/// The units within which scores are added up.
pub(super) enum Units {
    /// Each row's cluster. The clusters are numbered in the order of their strata.
    Clusters(Vec<usize>),
    /// For each replicate, the relative change that it makes to each row's weight.
    Replicates(Vec<Vec<f64>>),
}

pub struct Clusters {
    /// Each row's cluster.
    pub cluster: Vec<usize>,
    /// Each cluster's stratum. A cluster need not have any rows.
    pub stratum: Vec<usize>,
}

/// One set of replicate weights, and the factor on its squared deviation in the variance.
pub struct ReplicateWeights {
    pub scale: f64,
    pub weights: Vec<f64>,
}

impl SamplingDesign {
    /// Clusters that were drawn with replacement within strata, as in R's `survey` without a finite
    /// population correction. The only cluster of a stratum is centred at zero, as R's `"adjust"`
    /// does.
    pub fn with_clusters(weights: Vec<f64>, clusters: Clusters) -> Result<Self> {
        let Clusters { cluster, stratum } = clusters;
        let count = stratum.len();
        require(cluster.len() == weights.len() && cluster.iter().all(|&c| c < count), "cluster")?;
        require(stratum.iter().all(|&h| h < count), "stratum")?;

        let mut by_stratum: Vec<usize> = (0..count).collect();
        by_stratum.sort_by_key(|&cluster| stratum[cluster]);
        let mut unit_of = vec![0; count];
        for (unit, &cluster) in by_stratum.iter().enumerate() {
            unit_of[cluster] = unit;
        }
        let mut strata = Vec::new();
        for members in by_stratum.chunk_by(|&a, &b| stratum[a] == stratum[b]) {
            strata.push(Stratum::of_clusters(members.len(), unit_of[members[0]] + members.len()));
        }
        Self::new(weights, Units::Clusters(cluster.iter().map(|&c| unit_of[c]).collect()), strata)
    }

    /// Replicate weights, for which the variance is Σ scale × (replicate estimate − estimate)².
    pub fn with_replicates(
        weights: Vec<f64>,
        mut replicates: Vec<Vec<f64>>,
        scales: &[f64],
    ) -> Result<Self> {
        require(!scales.is_empty() && scales.len() == replicates.len(), "number of replicates")?;
        for replicate in &mut replicates {
            let is_finite = replicate.iter().all(|weight| weight.abs() < 1e100);
            require(replicate.len() == weights.len() && is_finite, "replicate")?;
            for (weight, full_weight) in replicate.iter_mut().zip(&weights) {
                *weight = *weight / full_weight - 1.0;
            }
        }
        let strata = (1..).zip(scales).map(|(end, &scale)| Stratum { end, scale, centring: 0.0 });
        Self::new(weights, Units::Replicates(replicates), strata.collect())
    }

    fn new(weights: Vec<f64>, units: Units, strata: Vec<Stratum>) -> Result<Self> {
        require(!weights.is_empty() && weights.iter().all(|&w| w > 1e-100 && w < 1e100), "weight")?;
        Ok(Self { weights, units, strata: Strata(strata), blocks: None })
    }

    /// Declares that the groups were assigned within blocks, in shares that may differ. The weights
    /// then make each group's mean an average of its means in the blocks, weighted by the blocks'
    /// sizes.
    pub fn within_blocks(mut self, block: Vec<Option<usize>>, group: Vec<usize>) -> Result<Self> {
        let blocks = Blocks::new(&self.weights, block, group)?;
        blocks.balance(&mut self.weights);
        self.blocks = Some(blocks);
        Ok(self)
    }

    /// Whether treatment was randomised within blocks.
    ///
    /// R's `survey` has no standard error for blocks, and in small blocks the uncorrected standard
    /// error would be far too small. So with blocks the corrected standard error is the one
    /// reported.
    pub fn has_blocks(&self) -> bool {
        self.blocks.is_some()
    }

    /// Each row's cluster, or `None` if the design has replicate weights.
    pub fn clusters(&self) -> Option<&[usize]> {
        match &self.units {
            Units::Clusters(cluster) => Some(cluster),
            Units::Replicates(_) => None,
        }
    }

    /// The replicates. There are none if the design has clusters.
    pub fn replicates(&self) -> impl Iterator<Item = ReplicateWeights> {
        let replicates = match &self.units {
            Units::Clusters(_) => &[],
            Units::Replicates(replicates) => &replicates[..],
        };
        replicates.iter().zip(&self.strata.0).map(|(changes, stratum)| {
            let weights = changes.iter().zip(&self.weights).map(|(change, w)| w * (1.0 + change));
            ReplicateWeights { scale: stratum.scale, weights: weights.collect() }
        })
    }

    /// R's degrees of freedom for the whole sample.
    pub fn df(&self) -> usize {
        self.subset_df(&(0..self.weights.len()).collect::<Vec<_>>())
    }

    /// R's degrees of freedom for a subset of the rows: the number of its clusters less the number
    /// of its strata, or the rank of its replicate weights less one.
    pub fn subset_df(&self, rows: &[usize]) -> usize {
        match &self.units {
            Units::Clusters(cluster) => {
                let units = self.strata.unit_set(rows.iter().map(|&row| cluster[row]));
                units.len() - units.strata()
            }
            Units::Replicates(replicates) => {
                let factors =
                    |changes: &Vec<f64>| rows.iter().map(|&row| 1.0 + changes[row]).collect();
                let factors: Vec<Vec<f64>> = replicates.iter().map(factors).collect();
                let squares: Vec<f64> = rows.iter().map(|&row| self.weights[row].powi(2)).collect();
                let eigenvalues = gram(&factors, &squares).symmetric_eigenvalues();
                let threshold = 1e-12 * eigenvalues.max();
                let rank = eigenvalues.iter().filter(|&&value| value > threshold).count();
                rank.saturating_sub(1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_df_are_the_clusters_less_the_strata() {
        let clusters = Clusters { cluster: vec![0, 1, 2, 3, 4, 4], stratum: vec![1, 0, 1, 0, 1] };
        let design = SamplingDesign::with_clusters(vec![1.0; 6], clusters).unwrap();
        assert_eq!(design.df(), 5 - 2);
        assert_eq!(design.subset_df(&[0, 4, 5]), 2 - 1);
    }

    #[test]
    fn a_repeated_replicate_adds_no_df() {
        let (first, second) = (vec![0.0, 2.0, 1.0], vec![2.0, 0.0, 1.0]);
        let replicates = vec![first.clone(), second, first];
        let design = SamplingDesign::with_replicates(vec![1.0; 3], replicates, &[1.0; 3]).unwrap();
        assert_eq!(design.df(), 2 - 1);
    }
}
