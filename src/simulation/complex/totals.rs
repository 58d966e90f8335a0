//! The sums that summarise a group for the analysis. Some are kept for each cluster, and some for
//! the whole group.

use crate::lanes::*;
use crate::matrix::sum;
use crate::random::{ClusterScratch, ClusterSetSampler, Stream};
use crate::variance::design::{LaneWeights, WeightShares};
use crate::variance::double::PairSums;

/// One group's totals in eight surveys.
///
/// A is a person's answer. B is the second answer in the double design, and under a cap it is the
/// indicator that A is at the cap. If there is a direct question, B is the answer to it. Otherwise
/// there is no B.
#[derive(Default)]
pub struct GroupTotals {
    /// For each cluster, the weighted sums of A and of B.
    pub weighted_a: Vec<LaneArray>,
    pub weighted_b: Vec<LaneArray>,
    pub weights: LaneWeights,
    /// These sums are over all the clusters.
    pub unweighted: PairSums<LaneArray>,
}

impl GroupTotals {
    /// The weights start at the values that they have if everyone responds and has a weight of one.
    /// If that holds in every survey, they are never updated.
    pub fn new(sampler: &ClusterSetSampler, position: usize) -> Self {
        let size = [sampler.set.groups[position].size as f64; LANES];
        let people = sampler.people_by_cluster(position);
        let sums: Vec<_> = people.into_iter().map(|size| [size as f64; LANES]).collect();
        let weights =
            LaneWeights { squares: sums.clone(), sums, total_cubes: size, respondents: size };
        Self { weights, ..Self::default() }
    }

    /// The clusters' shares of the group's weight, in one survey.
    pub fn shares(&self, lane: usize) -> WeightShares {
        let mut sums: Vec<f64> = self.weights.sums.iter().map(|weights| weights[lane]).collect();
        let scale = 1.0 / sum(&sums);
        sums.iter_mut().for_each(|sum| *sum *= scale);
        WeightShares {
            sums,
            squares: self.weights.squares.iter().map(|sums| sums[lane] * (scale * scale)).collect(),
            total_cubes: self.weights.total_cubes[lane] * (scale * scale * scale),
            respondents: self.weights.respondents[lane],
        }
    }

    /// Draws the people of the group at `position` in its cluster set, and replaces the totals.
    #[inline(always)]
    pub fn draw<S: Simd>(
        &mut self,
        simd: S,
        stream: &mut Stream,
        sampler: &ClusterSetSampler,
        position: usize,
        scratch: &mut ClusterScratch,
    ) {
        let set = &sampler.set;
        match (set.has_fixed_weights(), set.has_second_value()) {
            (true, false) => {
                self.draw_as::<S, true, false>(simd, stream, sampler, position, scratch)
            }
            (true, true) => self.draw_as::<S, true, true>(simd, stream, sampler, position, scratch),
            (false, false) => {
                self.draw_as::<S, false, false>(simd, stream, sampler, position, scratch)
            }
            (false, true) => {
                self.draw_as::<S, false, true>(simd, stream, sampler, position, scratch)
            }
        }
    }

    /// This is the innermost loop of the simulation. Its constant parameters let the compiler drop
    /// the sums that are not needed.
    #[simd]
    fn draw_as<S: Simd, const FIXED_WEIGHTS: bool, const HAS_B: bool>(
        &mut self,
        simd: S,
        stream: &mut Stream,
        sampler: &ClusterSetSampler,
        position: usize,
        scratch: &mut ClusterScratch,
    ) {
        let (set, zero, one) = (&sampler.set, splat(simd, 0.0), splat(simd, 1.0));
        let cap = set.top_code.filter(|_| !set.is_paired()).map(f64::from);
        let weighted_a = zeroed(&mut self.weighted_a, set.clusters);
        let weighted_b = zeroed(&mut self.weighted_b, if HAS_B { set.clusters } else { 0 });
        let (weights, squared_weights) =
            (&mut self.weights.sums[..], &mut self.weights.squares[..]);
        if !FIXED_WEIGHTS {
            weights.fill([0.0; LANES]);
            squared_weights.fill([0.0; LANES]);
            (self.weights.respondents, self.weights.total_cubes) = Default::default();
        }
        self.unweighted = PairSums::default();

        for pass in sampler.passes(position) {
            // These sums start anew in each pass. If they outlived it, the compiler would keep them
            // in memory instead of in registers.
            let (mut sums, mut respondents, mut cubed_weights) =
                (PairSums::from([zero; 9]), zero, zero);
            sampler.draw_people::<S, FIXED_WEIGHTS, HAS_B>(
                simd,
                stream,
                pass,
                scratch,
                #[inline(always)]
                |person| {
                    let (a, weight, cluster) = (person.first_answer, person.weight, person.cluster);
                    add_to(&mut weighted_a[cluster], weight * a);
                    sums.a += a;
                    sums.aa += a * a;
                    sums.aaa += a * a * a;
                    if HAS_B {
                        let b = match cap {
                            Some(cap) => a.simd_ge(cap).select(one, zero),
                            None => person.second_answer + person.direct_answer,
                        };
                        add_to(&mut weighted_b[cluster], weight * b);
                        sums.b += b;
                        sums.ab += a * b;
                        sums.bb += b * b;
                        sums.aab += a * a * b;
                        sums.abb += b * b * a;
                        sums.bbb += b * b * b;
                    }
                    if !FIXED_WEIGHTS {
                        add_to(&mut weights[cluster], weight);
                        add_to(&mut squared_weights[cluster], weight * weight);
                        cubed_weights += weight * weight * weight;
                        respondents += weight.simd_gt(0.0).select(one, zero);
                    }
                },
            );
            add_sums::<S, HAS_B>(&mut self.unweighted, sums);
            if !FIXED_WEIGHTS {
                add_to(&mut self.weights.respondents, respondents);
                add_to(&mut self.weights.total_cubes, cubed_weights);
            }
        }
    }
}

#[inline(always)]
fn add_sums<S: Simd, const HAS_B: bool>(
    totals: &mut PairSums<LaneArray>,
    sums: PairSums<Lanes<S>>,
) {
    add_to(&mut totals.a, sums.a);
    add_to(&mut totals.aa, sums.aa);
    add_to(&mut totals.aaa, sums.aaa);
    if HAS_B {
        add_to(&mut totals.b, sums.b);
        add_to(&mut totals.ab, sums.ab);
        add_to(&mut totals.bb, sums.bb);
        add_to(&mut totals.aab, sums.aab);
        add_to(&mut totals.abb, sums.abb);
        add_to(&mut totals.bbb, sums.bbb);
    }
}

#[inline(always)]
fn zeroed(sums: &mut Vec<LaneArray>, length: usize) -> &mut [LaneArray] {
    sums.clear();
    sums.resize(length, [0.0; LANES]);
    sums
}
