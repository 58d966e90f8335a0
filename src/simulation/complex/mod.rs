//! Surveys in clusters or with weights, eight at a time. Each is analysed as a real one would be.
//!
//! The design-based variance needs only each group's totals in each cluster. So `totals` adds up
//! the people as they are drawn, and `scores` turns the totals into means and scores. One row of
//! the sampling design stands for all of one group's respondents in one cluster.

mod scores;
mod totals;

use std::sync::Arc;

use crate::lanes::*;
use crate::random::{ClusterScratch, ComplexSample, Stream};
use crate::statistics::{MomentTest, Statistic};
use crate::variance::design::{
    CentralMoments, Clusters, Domain, DomainUnion, FixedWeightContrast, LaneCell, LaneMeans,
    SamplingDesign, WeightedCell, WeightedMean, varying_weight_estimate,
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
    FixedWeights(FixedWeightContrast),
    /// Nothing can be computed in advance. It holds the terms, renumbered.
    VaryingWeights(Vec<Term>),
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
            let Some(cells) = terms.iter().map(|term| fixed_cells[term.cell].clone()).collect()
            else {
                return PreparedContrast::VaryingWeights(Term::renumbered(terms));
            };
            let term_domains: Vec<_> = terms.iter().map(|term| &*domains[term.cell]).collect();
            let (union, corrected) =
                (DomainUnion::new(&term_domains), *statistic == Statistic::Corrected);
            PreparedContrast::FixedWeights(FixedWeightContrast::new(union, cells, terms, corrected))
        };
        Self { contrasts: tests.iter().map(prepare).collect(), sample, domains, fixed_cells }
    }
}

/// A group's cell in one survey, or `None` if the design gives no variance estimate for its mean.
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
}

impl<'a> ComplexBatch<'a> {
    pub fn new(samplers: &'a ComplexSamplers) -> Self {
        let sets = (0..samplers.sample.groups()).map(|group| samplers.sample.sampler_of(group));
        let totals: Vec<_> = sets.map(|(set, position)| GroupTotals::new(set, position)).collect();
        let lane_means = totals.iter().map(|_| LaneMeans::default()).collect();
        Self { samplers, scratch: ClusterScratch::default(), totals, lane_means }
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
        // If each person has a second value B (see `GroupTotals`), a population's two groups are
        // scored together. Its first group is in the first half of the groups, and its second in
        // the other half.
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

    /// A contrast's estimate. It is NaN where the analysis of a real survey would be refused.
    /// `index` is the position of the `test` among the study's.
    #[simd]
    pub fn estimate<S: Simd>(&self, simd: S, index: usize, test: &MomentTest) -> Estimate<S> {
        match &self.samplers.contrasts[index] {
            PreparedContrast::FixedWeights(contrast) => contrast.estimate(simd, &self.lane_means),
            PreparedContrast::VaryingWeights(terms) => {
                let sample = &self.samplers.sample;
                let cell = |term: &Term| LaneCell {
                    means: &self.lane_means[term.cell],
                    weights: &self.totals[term.cell].weights,
                    first_cluster: sample.clusters_of(term.cell).start,
                };
                let cells: Vec<_> = test.terms.iter().map(cell).collect();
                let corrected = test.statistic == Statistic::Corrected;
                varying_weight_estimate(simd, sample.clusters(), &cells, terms, corrected)
            }
        }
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
            let means: Option<Vec<_>> = (0..cells).map(|group| self.mean(group, lane)).collect();
            let Some(means) = means else { continue };
            let result = sampled_homogeneity(simd, test, &means.iter().collect::<Vec<_>>());
            statistic[lane] = result.statistic;
            extra_inverse_df[lane] = 1.0 / result.df - 1.0 / test.df();
        }
        (statistic, extra_inverse_df)
    }

    /// A group's mean in one survey, unless the analysis of a real survey would refuse it.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{ClusterSet, ClusteredGroup};
    use crate::testing::assert_within;
    use crate::variance::design::WeightedContrast;

    /// Two groups that share some clusters, by a coin, with weights and non-response.
    fn cluster_set(first_group: usize, clusters: usize) -> ClusterSet {
        let group = |position: usize| ClusteredGroup {
            group: first_group + position,
            size: clusters * (1 + 2 * position),
            first_person: 0,
            item: 0,
            sensitive_question: None,
            probabilities: vec![0.5, 0.1, 0.0, 0.1, 0.05, 0.05, 0.1, 0.05, 0.05],
            response_rate: 0.8,
            cluster_yes: vec![0.3, 0.3],
        };
        ClusterSet {
            clusters,
            people: 4 * clusters,
            cluster_sizes: Vec::new(),
            is_by_coin: true,
            has_direct: false,
            second_answers: 1,
            cluster_neutral: vec![0.75, 0.25],
            weights: (1..=256).map(|rank| 0.2 + f64::from(rank) / 100.0).collect(),
            top_code: None,
            groups: vec![group(0), group(1)],
        }
    }

    #[test]
    fn varying_weights_give_what_each_survey_gives_alone() {
        let term = |cell, coefficient| Term { cell, coefficient, question: cell / 2 };
        let terms = vec![term(0, 1.0), term(1, -1.0), term(2, -1.0), term(3, 1.0)];
        let (simd, mut stream, mut compared) = (portable(), Stream::new([1; 32], 0), 0);
        for (clusters, statistic) in [2, 3, 12, 150, 400].into_iter().flat_map(|clusters| {
            [Statistic::Corrected, Statistic::Student].map(|statistic| (clusters, statistic))
        }) {
            let test = MomentTest { statistic, terms: terms.clone(), estimators: Vec::new() };
            let sets = vec![cluster_set(0, clusters), cluster_set(2, clusters + 1)];
            let samplers =
                ComplexSamplers::new(Arc::new(ComplexSample::new(sets).unwrap()), &[&test]);
            let mut batch = ComplexBatch::new(&samplers);
            batch.draw(simd, &mut stream);
            let all = batch.estimate(simd, 0, &test);
            for lane in 0..LANES {
                let means: Option<Vec<_>> = (0..4).map(|group| batch.mean(group, lane)).collect();
                assert_eq!(means.is_none(), all.value[lane].is_nan());
                let Some(means) = means else { continue };
                let means: Vec<_> = means.iter().collect();
                let one = WeightedContrast::new(&means, &terms)
                    .estimate(simd, statistic == Statistic::Corrected);
                assert_within(all.value[lane], one.value[0], 1e-12);
                assert_within(all.variance[lane], one.variance[0], 1e-12);
                assert_within(all.inverse_df[lane], one.inverse_df[0], 1e-10);
                assert_within(all.skewness[lane], one.skewness[0], 1e-12);
                compared += 1;
            }
        }
        assert!(compared > 48);
    }

    #[test]
    #[ignore = "`make test-arm` compares what it prints on two processors"]
    fn print_seeded_clusters() {
        for (clusters, has_fixed_weights) in [(3, false), (40, false), (40, true)] {
            let mut set = cluster_set(0, clusters);
            if has_fixed_weights {
                (set.is_by_coin, set.weights) = (false, vec![1.0]);
                set.groups.iter_mut().for_each(|group| group.response_rate = 1.0);
                set.groups[1].first_person = clusters;
            }
            let test = MomentTest {
                statistic: Statistic::Corrected,
                terms: Term::DIFFERENCE.into(),
                estimators: Vec::new(),
            };
            let samplers =
                ComplexSamplers::new(Arc::new(ComplexSample::new(vec![set]).unwrap()), &[&test]);
            let (mut batch, mut stream) = (ComplexBatch::new(&samplers), Stream::new([2; 32], 0));
            for _ in 0..20 {
                with_simd!(simd => {
                    batch.draw(simd, &mut stream);
                    let all = batch.estimate(simd, 0, &test);
                    println!("seeded: {:?}", [all.statistic(0.0).to_array(), all.inverse_df.to_array()]);
                });
            }
        }
    }
}
