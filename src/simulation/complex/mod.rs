//! Surveys in clusters or with weights, eight at a time. Each is analysed as a real one would be.
//!
//! The design's variance needs only each group's totals in each cluster. So the people are added up
//! as they are drawn (`totals`), the totals become means and scores (`scores`), and a row of the
//! sampling design is one group's part of one cluster.

mod scores;
mod totals;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use crate::lanes::*;
use crate::random::{ClusterScratch, ComplexSample, Stream};
use crate::statistics::{MomentTest, Statistic};
use crate::variance::design::{
    CentralMoments, Clusters, Domain, DomainUnion, FixedWeightContrast, LaneMeans, SamplingDesign,
    WeightedCell, WeightedContrast, WeightedMean,
};
use crate::variance::homogeneity::{HomogeneityTest, sampled_homogeneity};
use crate::variance::{Estimate, Term};
use totals::GroupTotals;

/// What all the surveys of a study have in common.
pub struct ComplexSamplers {
    sample: Arc<ComplexSample>,
    /// Each group's rows of the sampling design.
    domains: Vec<Arc<Domain>>,
    /// Each group's cell, if its weights are the same in every survey.
    fixed_cells: Vec<Option<Arc<WeightedCell>>>,
    /// The study's contrasts, with whatever can be computed in advance.
    contrasts: Vec<PreparedContrast>,
}

enum PreparedContrast {
    /// All the cells have fixed weights, so eight surveys are analysed at once.
    FixedWeights(FixedWeightContrast),
    /// The weights vary, so each survey is analysed by itself.
    VaryingWeights(DomainUnion),
}

impl ComplexSamplers {
    pub fn new(sample: Arc<ComplexSample>, tests: &[&MomentTest]) -> Self {
        let groups = 0..sample.groups();
        let cluster: Vec<usize> =
            groups.clone().flat_map(|group| sample.clusters_of(group)).collect();
        let (weights, stratum) = (vec![1.0; cluster.len()], vec![0; sample.clusters()]);
        let design = SamplingDesign::with_clusters(weights, Clusters { cluster, stratum });
        let design = Arc::new(design.expect("the sample was checked"));

        let (mut domains, mut fixed_cells, mut first_row) = (Vec::new(), Vec::new(), 0);
        for group in groups {
            let (sampler, position) = sample.sampler_of(group);
            let set = &sampler.set;
            let rows = (first_row..first_row + set.clusters).collect();
            let domain = Arc::new(Domain::new(design.clone(), rows));
            let fixed_cell = || cell_in_lane(&domain, &GroupTotals::new(sampler, position), 0);
            fixed_cells.push(set.has_fixed_weights().then(fixed_cell).flatten());
            domains.push(domain);
            first_row += set.clusters;
        }

        let prepare = |&MomentTest { terms, statistic, .. }: &&MomentTest| {
            let term_domains: Vec<_> = terms.iter().map(|term| &*domains[term.cell]).collect();
            let (union, corrected) =
                (DomainUnion::new(&term_domains), *statistic == Statistic::Corrected);
            match terms.iter().map(|term| fixed_cells[term.cell].clone()).collect() {
                Some(cells) => PreparedContrast::FixedWeights(FixedWeightContrast::new(
                    union, cells, terms, corrected,
                )),
                None => PreparedContrast::VaryingWeights(union),
            }
        };
        Self { contrasts: tests.iter().map(prepare).collect(), sample, domains, fixed_cells }
    }
}

/// A group's cell in one survey, or `None` if the design can see no variation in it.
fn cell_in_lane(
    domain: &Arc<Domain>,
    totals: &GroupTotals,
    lane: usize,
) -> Option<Arc<WeightedCell>> {
    WeightedCell::from_shares(domain.clone(), totals.shares(lane)).map(Arc::new)
}

/// Eight drawn surveys. The vectors have an entry for each group.
pub struct ComplexBatch<'a> {
    samplers: &'a ComplexSamplers,
    scratch: ClusterScratch,
    totals: Vec<GroupTotals>,
    lane_means: Vec<LaneMeans>,
    /// Each survey's means by themselves, which are made when they are first needed. A group has
    /// none if the analysis of a real survey would refuse it.
    survey_means: [OnceCell<Vec<Option<WeightedMean>>>; LANES],
}

impl<'a> ComplexBatch<'a> {
    pub fn new(samplers: &'a ComplexSamplers) -> Self {
        let sets = (0..samplers.sample.groups()).map(|group| samplers.sample.sampler_of(group));
        let totals: Vec<_> = sets.map(|(set, position)| GroupTotals::new(set, position)).collect();
        let lane_means = totals.iter().map(|_| LaneMeans::default()).collect();
        let (scratch, survey_means) = Default::default();
        Self { samplers, scratch, totals, lane_means, survey_means }
    }

    #[simd]
    pub fn draw<S: Simd>(&mut self, simd: S, stream: &mut Stream) {
        let (sample, totals) = (&self.samplers.sample, &mut self.totals);
        for sampler in &sample.samplers {
            for (position, group) in sampler.set.groups.iter().enumerate() {
                sampler.draw_clusters(simd, stream, position, &mut self.scratch);
                totals[group.group].draw(simd, stream, sampler, position, &mut self.scratch);
            }
        }
        self.survey_means = Default::default();
        // If people have a second value, a population's two groups are scored together. Its first
        // group is in the first half of the groups, and its second in the other half.
        let half = totals.len() / 2;
        for group in 0..totals.len() {
            let set = &sample.sampler_of(group).0.set;
            if !set.has_second_value() {
                scores::score_plain(simd, &totals[group], &mut self.lane_means[group]);
            } else if group < half {
                let both = [&totals[group], &totals[group + half]];
                let out =
                    self.lane_means.get_disjoint_mut([group, group + half]).expect("two groups");
                if set.is_paired() {
                    scores::score_blend(simd, both, out);
                } else if set.has_direct {
                    scores::score_less_direct(simd, both, out);
                } else {
                    scores::score_below_cap(simd, both, out);
                }
            }
        }
    }

    /// A contrast's estimate in the first `surveys` lanes. It is NaN where the analysis of a real
    /// survey would be refused. `index` is the position of the `test` among the study's.
    #[simd]
    pub fn estimate<S: Simd>(
        &self,
        simd: S,
        surveys: usize,
        index: usize,
        test: &MomentTest,
    ) -> Estimate<S> {
        let union = match &self.samplers.contrasts[index] {
            PreparedContrast::FixedWeights(contrast) => {
                return contrast.estimate(simd, &self.lane_means);
            }
            PreparedContrast::VaryingWeights(union) => union,
        };
        let (terms, corrected) =
            (Term::renumbered(&test.terms), test.statistic == Statistic::Corrected);
        let nan = splat(simd, f64::NAN);
        let mut all = Estimate { value: nan, variance: nan, inverse_df: nan, skewness: nan };
        for lane in 0..surveys {
            let Some(means) = self.means(lane, test.terms.iter().map(|term| term.cell)) else {
                continue;
            };
            let contrast = WeightedContrast::with_union(Cow::Borrowed(union), &means, &terms);
            let one = contrast.estimate(simd, corrected);
            all.value[lane] = one.value[0];
            all.variance[lane] = one.variance[0];
            all.inverse_df[lane] = one.inverse_df[0];
            all.skewness[lane] = one.skewness[0];
        }
        all
    }

    /// The statistic of homogeneity in the first `surveys` lanes, and by how much its 1/df exceeds
    /// that of a simple sample. The critical value is a function of that excess.
    #[simd]
    pub fn homogeneity<S: Simd>(
        &self,
        simd: S,
        surveys: usize,
        test: &HomogeneityTest,
    ) -> (Lanes<S>, Lanes<S>) {
        let cells = test.contrasts.iter().flatten().map(|term| term.cell + 1).max().unwrap_or(0);
        let (mut statistic, mut extra_inverse_df) = (splat(simd, f64::NAN), splat(simd, 0.0));
        for lane in 0..surveys {
            let Some(means) = self.means(lane, 0..cells) else { continue };
            let result = sampled_homogeneity(simd, test, &means);
            statistic[lane] = result.statistic;
            extra_inverse_df[lane] = 1.0 / result.df - 1.0 / test.df();
        }
        (statistic, extra_inverse_df)
    }

    /// The means of these `groups` in one survey, if they all have one.
    fn means(
        &self,
        lane: usize,
        groups: impl Iterator<Item = usize>,
    ) -> Option<Vec<&WeightedMean>> {
        let all_means = || (0..self.totals.len()).map(|group| self.mean(group, lane)).collect();
        let means = self.survey_means[lane].get_or_init(all_means);
        groups.map(|group| means[group].as_ref()).collect()
    }

    fn mean(&self, group: usize, lane: usize) -> Option<WeightedMean> {
        let LaneMeans { value, moments, cluster_scores } = &self.lane_means[group];
        if !value[lane].is_finite() {
            return None;
        }
        let cell = match &self.samplers.fixed_cells[group] {
            Some(cell) => cell.clone(),
            None => cell_in_lane(&self.samplers.domains[group], &self.totals[group], lane)?,
        };
        let scores: Vec<f64> = cluster_scores.iter().map(|scores| scores[lane]).collect();
        let moments = CentralMoments { second: moments.second[lane], third: moments.third[lane] };
        Some(WeightedMean::from_scores(cell, value[lane], &scores, moments))
    }
}
