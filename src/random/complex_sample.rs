//! A whole sample in clusters or with weights: its cluster sets, and where each group lies in them.

use std::ops::Range;

use super::clusters::{ClusterScratch, ClusterSet, ClusterSetSampler};
use super::stream::Stream;
use crate::error::{Result, require};
use crate::lanes::*;
use crate::limits::MAX_PEOPLE;

pub struct ComplexSample {
    pub samplers: Vec<ClusterSetSampler>,
    /// The location of each of the survey's groups.
    locations: Vec<Location>,
}

#[derive(Clone, Copy)]
struct Location {
    /// The group's cluster set, and its position among that set's groups.
    set: usize,
    position: usize,
    /// The number in the whole survey of the set's first cluster.
    first_cluster: usize,
}

/// One group's people in one survey. A non-respondent has a weight of zero.
#[derive(Clone, Default)]
pub struct DrawnPeople {
    pub first_answers: Vec<f64>,
    /// These are zero, except in the double design.
    pub second_answers: Vec<f64>,
    /// These are zero, unless there is a direct question.
    pub direct_answers: Vec<f64>,
    pub weights: Vec<f64>,
    pub clusters: Vec<i64>,
}

impl ComplexSample {
    /// The sets must hold each of the groups 0, 1, 2, ... once.
    pub fn new(sets: Vec<ClusterSet>) -> Result<Self> {
        let samplers: Vec<_> =
            sets.into_iter().map(ClusterSetSampler::new).collect::<Result<_>>()?;
        let (mut located, mut first_cluster) = (Vec::new(), 0);
        for (set, sampler) in samplers.iter().enumerate() {
            for (position, group) in sampler.set.groups.iter().enumerate() {
                located.push((group.group, Location { set, position, first_cluster }));
            }
            first_cluster += sampler.set.clusters;
        }
        located.sort_by_key(|&(group, _)| group);
        let (numbers, locations): (Vec<_>, Vec<_>) = located.into_iter().unzip();
        let count = numbers.len();
        require(count > 0 && numbers.into_iter().eq(0..count), "number of groups")?;

        let sample = Self { samplers, locations };
        let groups = || sample.samplers.iter().flat_map(|sampler| &sampler.set.groups);
        let people: usize = sample.samplers.iter().map(|sampler| sampler.set.people).sum();
        require(people.max(sample.clusters()) <= MAX_PEOPLE, "number of people")?;
        let paired = groups().filter(|group| group.sensitive_question.is_some()).count();
        require(paired == 0 || paired == count, "pairs")?;
        let has_direct = |sampler: &ClusterSetSampler| sampler.set.has_direct;
        let is_uniform = sample.samplers.iter().all(|one| has_direct(one) == sample.has_direct());
        require(is_uniform, "direct question")?;
        Ok(sample)
    }

    pub fn groups(&self) -> usize {
        self.locations.len()
    }

    pub fn clusters(&self) -> usize {
        self.samplers.iter().map(|sampler| sampler.set.clusters).sum()
    }

    pub fn has_direct(&self) -> bool {
        self.samplers[0].set.has_direct
    }

    /// The sampler of a group's cluster set, and the group's position among that set's groups.
    pub fn sampler_of(&self, group: usize) -> (&ClusterSetSampler, usize) {
        let Location { set, position, .. } = self.locations[group];
        (&self.samplers[set], position)
    }

    /// The numbers in the whole survey of the clusters over which a group is spread.
    pub fn clusters_of(&self, group: usize) -> Range<usize> {
        let Location { set, first_cluster, .. } = self.locations[group];
        first_cluster..first_cluster + self.samplers[set].set.clusters
    }

    /// Draws one survey, group by group. It is the first survey that a study draws from `stream`.
    #[simd]
    pub fn draw_survey<S: Simd>(&self, simd: S, stream: &mut Stream) -> Vec<DrawnPeople> {
        let mut groups = vec![DrawnPeople::default(); self.groups()];
        let mut scratch = ClusterScratch::default();
        for sampler in &self.samplers {
            for (position, group) in sampler.set.groups.iter().enumerate() {
                let (people, clusters) = (&mut groups[group.group], self.clusters_of(group.group));
                sampler.draw_clusters(simd, stream, position, &mut scratch);
                for pass in sampler.passes(position) {
                    sampler.draw_people::<S, false, true>(
                        simd,
                        stream,
                        pass,
                        &mut scratch,
                        #[inline(always)]
                        |person| {
                            if person.is_in_group[0] == 0 {
                                return;
                            }
                            people.direct_answers.push(person.direct_answer[0]);
                            people.first_answers.push(person.first_answer[0]);
                            people.second_answers.push(person.second_answer[0]);
                            people.weights.push(person.weight[0]);
                            people.clusters.push((clusters.start + person.cluster) as i64);
                        },
                    );
                }
            }
        }
        groups
    }
}
