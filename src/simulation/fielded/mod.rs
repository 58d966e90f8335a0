//! Surveys in clusters or with weights, eight at a time, each analysed as a real one is.
//!
//! The design's variance needs only each group's totals in each cluster, so those are its rows.

mod scores;
mod totals;

use std::sync::Arc;

use crate::lanes::*;
use crate::matrix::sum;
use crate::sampling::{Field, Room, Stream};
use crate::statistics::{MomentTest, Statistic};
use crate::variance::design::{
    CentralMoments, Clusters, Domain, DomainUnion, FixedWeightContrast, LaneMeans, SamplingDesign,
    WeightShares, WeightedCell, WeightedContrast, WeightedMean,
};
use crate::variance::homogeneity::{self, HomogeneityTest};
use crate::variance::{Estimate, Term};
use totals::Totals;

/// What every survey of a study has in common.
pub struct Frame {
    field: Arc<Field>,
    domains: Vec<Arc<Domain>>,
    /// The cells in which everyone answers, with one weight.
    fixed: Vec<Option<Arc<WeightedCell>>>,
    /// The study's own.
    contrasts: Vec<Contrast>,
}

enum Contrast {
    /// All its cells are fixed.
    Steady(FixedWeightContrast),
    Varying(DomainUnion),
}

/// Eight surveys.
pub struct Drawn<'a> {
    frame: &'a Frame,
    room: Room,
    totals: Vec<Totals>,
    scores: Vec<LaneMeans>,
    /// Each survey's means, made when they are first needed. A group has none if an analysis would
    /// refuse it.
    means: [std::cell::OnceCell<Vec<Option<WeightedMean>>>; LANES],
}

impl Frame {
    pub fn new(field: Arc<Field>, tests: &[&MomentTest]) -> Self {
        let rows: Vec<Vec<usize>> = (field.first_clusters().into_iter().enumerate())
            .map(|(group, first)| (first..first + field.site(group).0.clusters).collect())
            .collect();
        let clusters = Clusters { cluster: rows.concat(), stratum: vec![0; field.clusters()] };
        let sampling = SamplingDesign::with_clusters(vec![1.0; clusters.cluster.len()], clusters);
        let sampling = Arc::new(sampling.expect("the field was checked"));
        let (mut domains, mut fixed, mut start) = (Vec::new(), Vec::new(), 0);
        for (group, rows) in rows.iter().enumerate() {
            let domain =
                Arc::new(Domain::new(sampling.clone(), (start..start + rows.len()).collect()));
            let (site, place) = field.site(group);
            fixed.push(
                site.is_even().then(|| cell(&domain, &Totals::new(site, place), 0)).flatten(),
            );
            domains.push(domain);
            start += rows.len();
        }
        let prepare = |test: &&MomentTest| {
            let cells: Option<Vec<_>> =
                test.terms.iter().map(|term| fixed[term.cell].clone()).collect();
            let joined = DomainUnion::new(
                &test.terms.iter().map(|term| &*domains[term.cell]).collect::<Vec<_>>(),
            );
            match cells {
                Some(cells) => Contrast::Steady(FixedWeightContrast::new(
                    joined,
                    cells,
                    &test.terms,
                    test.statistic == Statistic::Corrected,
                )),
                None => Contrast::Varying(joined),
            }
        };
        Self { contrasts: tests.iter().map(prepare).collect(), field, domains, fixed }
    }
}

fn cell(domain: &Arc<Domain>, totals: &Totals, lane: usize) -> Option<Arc<WeightedCell>> {
    let mut sums = of_lane(&totals.weights, lane);
    let scale = 1.0 / sum(&sums);
    sums.iter_mut().for_each(|sum| *sum *= scale);
    let shares = WeightShares {
        sums,
        squares: totals.squares.iter().map(|squares| squares[lane] * (scale * scale)).collect(),
        total_cubes: totals.cubes[lane] * (scale * scale * scale),
        respondents: totals.people[lane],
    };
    WeightedCell::from_shares(domain.clone(), shares).map(Arc::new)
}

fn of_lane(clusters: &[LaneArray], lane: usize) -> Vec<f64> {
    clusters.iter().map(|own| own[lane]).collect()
}

impl<'a> Drawn<'a> {
    pub fn new(frame: &'a Frame) -> Self {
        let sites = (0..frame.field.groups()).map(|group| frame.field.site(group));
        let totals: Vec<_> = sites.map(|(site, place)| Totals::new(site, place)).collect();
        let scores = totals.iter().map(|_| LaneMeans::default()).collect();
        Self { frame, room: Room::default(), totals, scores, means: Default::default() }
    }

    #[simd]
    pub fn draw<S: Simd>(&mut self, simd: S, stream: &mut Stream) {
        let (field, totals) = (&self.frame.field, &mut self.totals);
        for sampler in &field.sites {
            for (place, approached) in sampler.site.groups.iter().enumerate() {
                sampler.draw_clusters(simd, stream, place, &mut self.room);
                totals[approached.group].draw(simd, stream, sampler, place, &mut self.room);
            }
        }
        self.means = Default::default();
        // A population's first group stands in the first half, and its second in the other.
        let half = totals.len() / 2;
        for (group, own) in totals.iter().enumerate() {
            let site = field.site(group).0;
            if !site.is_paired() && site.top_code.is_none() {
                scores::plain(simd, own, &mut self.scores[group]);
            } else if group < half {
                let out = self.scores.get_disjoint_mut([group, group + half]).expect("two groups");
                scores::together(simd, site, [own, &totals[group + half]], out);
            }
        }
    }

    fn mean(&self, group: usize, lane: usize) -> Option<WeightedMean> {
        let LaneMeans {
            value,
            moments: CentralMoments { second, third },
            cluster_scores: clusters,
        } = &self.scores[group];
        value[lane].is_finite().then_some(())?;
        let own = || cell(&self.frame.domains[group], &self.totals[group], lane);
        let cell = self.frame.fixed[group].clone().or_else(own)?;
        Some(WeightedMean::from_scores(
            cell,
            value[lane],
            &of_lane(clusters, lane),
            CentralMoments { second: second[lane], third: third[lane] },
        ))
    }

    fn means(
        &self,
        lane: usize,
        groups: impl Iterator<Item = usize>,
    ) -> Option<Vec<&WeightedMean>> {
        let all = || (0..self.totals.len()).map(|group| self.mean(group, lane)).collect();
        let means = self.means[lane].get_or_init(all);
        groups.map(|group| means[group].as_ref()).collect()
    }

    /// The study's contrast at `index`, in the first `count` surveys. It is NaN where it would be
    /// refused.
    #[simd]
    pub fn estimate<S: Simd>(
        &self,
        simd: S,
        count: usize,
        index: usize,
        test: &MomentTest,
    ) -> Estimate<S> {
        let joined = match &self.frame.contrasts[index] {
            Contrast::Steady(steady) => return steady.estimate(simd, &self.scores),
            Contrast::Varying(joined) => joined,
        };
        let (terms, mut found) = (Term::renumbered(&test.terms), [[f64::NAN; LANES]; 4]);
        for lane in 0..count {
            let Some(means) = self.means(lane, test.terms.iter().map(|term| term.cell)) else {
                continue;
            };
            let own =
                WeightedContrast::with_union(std::borrow::Cow::Borrowed(joined), &means, &terms)
                    .estimate(simd, test.statistic == Statistic::Corrected);
            for (all, own) in
                found.iter_mut().zip([own.value, own.variance, own.inverse_df, own.skewness])
            {
                all[lane] = own[0];
            }
        }
        let [value, variance, inverse_df, skewness] = found.map(|all| Lanes::load_array(simd, all));
        Estimate { value, variance, inverse_df, skewness }
    }

    /// The statistic, and how far one over its degrees of freedom exceeds that of a simple sample.
    #[simd]
    pub fn homogeneity<S: Simd>(
        &self,
        simd: S,
        count: usize,
        test: &HomogeneityTest,
    ) -> (Lanes<S>, Lanes<S>) {
        let cells = test.contrasts.iter().flatten().map(|term| term.cell + 1).max().unwrap_or(0);
        let (mut statistics, mut excess) = ([f64::NAN; LANES], [0.0; LANES]);
        for lane in 0..count {
            let Some(means) = self.means(lane, 0..cells) else { continue };
            let found = homogeneity::sampled_homogeneity(simd, test, &means);
            statistics[lane] = found.statistic;
            excess[lane] = 1.0 / found.df - 1.0 / (test.contrasts.len() as f64 - 1.0);
        }
        (Lanes::load_array(simd, statistics), Lanes::load_array(simd, excess))
    }
}
