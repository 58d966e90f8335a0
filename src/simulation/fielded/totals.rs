//! All that an analysis needs of a group's people: a few sums for each cluster, and a few in all.

use crate::lanes::*;
use crate::sampling::{ClusterSet, ClusterSetSampler, Room, Stream};
use crate::variance::double::PAIR_EXPONENTS;

/// One group in eight surveys. Under a cap, the second answer is whether the first is at it.
#[derive(Default)]
pub struct Totals {
    /// By cluster, the weighted sums of the two answers.
    pub answers: [Vec<LaneArray>; 2],
    /// By cluster, the sums of the weights and of their squares.
    pub weights: Vec<LaneArray>,
    pub squares: Vec<LaneArray>,
    pub cubes: LaneArray,
    pub people: LaneArray,
    /// The unweighted sums of the `PAIR_EXPONENTS` of the two answers.
    pub powers: [LaneArray; 9],
}

impl Totals {
    /// Where everyone answers with one weight, only the answers' sums change between surveys.
    pub fn new(site: &ClusterSet, place: usize) -> Self {
        let size = site.groups[place].size as f64;
        let weights: Vec<LaneArray> =
            site.people(place).map(|count| [count as f64; LANES]).collect();
        let (people, squares) = ([size; LANES], weights.clone());
        Self { weights, squares, cubes: people, people, ..Self::default() }
    }

    #[inline(always)]
    pub fn draw<S: Simd>(
        &mut self,
        simd: S,
        stream: &mut Stream,
        sampler: &ClusterSetSampler,
        place: usize,
        room: &mut Room,
    ) {
        let site = &sampler.site;
        match (site.is_even(), site.is_paired() || site.top_code.is_some()) {
            (true, false) => self.add::<S, true, false>(simd, stream, sampler, place, room),
            (true, true) => self.add::<S, true, true>(simd, stream, sampler, place, room),
            (false, false) => self.add::<S, false, false>(simd, stream, sampler, place, room),
            (false, true) => self.add::<S, false, true>(simd, stream, sampler, place, room),
        }
    }

    /// The hot loop. Its constants keep the sums that it does not need out of the registers.
    #[simd]
    fn add<S: Simd, const EVEN: bool, const TWO: bool>(
        &mut self,
        simd: S,
        stream: &mut Stream,
        sampler: &ClusterSetSampler,
        place: usize,
        room: &mut Room,
    ) {
        let (site, zero, one) = (&sampler.site, splat(simd, 0.0), splat(simd, 1.0));
        let cap = site.top_code.filter(|_| !site.is_paired()).map(f64::from);
        let [firsts, seconds] = &mut self.answers;
        let (firsts, seconds) =
            (cleared(firsts, site.clusters), cleared(seconds, if TWO { site.clusters } else { 0 }));
        let (weights, squares) = (&mut self.weights[..], &mut self.squares[..]);
        if !EVEN {
            weights.fill([0.0; LANES]);
            squares.fill([0.0; LANES]);
            (self.people, self.cubes) = Default::default();
        }
        self.powers = Default::default();
        for first in sampler.batches(place) {
            // Sums that outlasted a batch would be kept in memory, not in registers.
            let (mut powers, mut people, mut cubes) = ([zero; 9], zero, zero);
            sampler.draw_people::<S, EVEN, TWO>(
                simd,
                stream,
                (place, first),
                room,
                #[inline(always)]
                |person| {
                    let ([a, b], weight) = (person.answers, person.weight);
                    add_to(&mut firsts[person.cluster], weight * a);
                    powers[0] += a;
                    powers[2] += a * a;
                    powers[5] += a * a * a;
                    if TWO {
                        let b = match cap {
                            Some(cap) => a.simd_ge(cap).select(one, zero),
                            None => b,
                        };
                        add_to(&mut seconds[person.cluster], weight * b);
                        powers[1] += b;
                        powers[3] += a * b;
                        powers[4] += b * b;
                        powers[6] += a * a * b;
                        powers[7] += b * b * a;
                        powers[8] += b * b * b;
                    }
                    if !EVEN {
                        add_to(&mut weights[person.cluster], weight);
                        add_to(&mut squares[person.cluster], weight * weight);
                        cubes += weight * weight * weight;
                        people += weight.simd_gt(0.0).select(one, zero);
                    }
                },
            );
            for power in 0..9 {
                if TWO || PAIR_EXPONENTS[power].1 == 0 {
                    add_to(&mut self.powers[power], powers[power]);
                }
            }
            if !EVEN {
                add_to(&mut self.people, people);
                add_to(&mut self.cubes, cubes);
            }
        }
    }
}

#[inline(always)]
fn cleared(sums: &mut Vec<LaneArray>, length: usize) -> &mut [LaneArray] {
    sums.clear();
    sums.resize(length, [0.0; LANES]);
    sums
}
