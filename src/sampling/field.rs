//! A survey in clusters or with weights: its sites, and its groups' places in them.

use super::site::{ClusterSet, ClusterSetSampler, Room};
use super::stream::Stream;
use crate::error::{Result, require};
use crate::lanes::*;
use crate::limits::MAX_PEOPLE;

pub struct Field {
    pub sites: Vec<ClusterSetSampler>,
    /// For each group, its site and its place there.
    places: Vec<(usize, usize)>,
}

/// One group's people. Whoever did not answer has a weight of zero.
#[derive(Clone, Default)]
pub struct People {
    pub answers: [Vec<f64>; 2],
    pub weights: Vec<f64>,
    pub clusters: Vec<i64>,
}

impl Field {
    pub fn new(sites: Vec<ClusterSet>) -> Result<Self> {
        let mut places: Vec<_> = (sites.iter().enumerate())
            .flat_map(|(index, site)| {
                site.groups.iter().enumerate().map(move |(place, own)| (own.group, (index, place)))
            })
            .collect();
        places.sort_unstable();
        let numbered = places.iter().enumerate().all(|(index, place)| place.0 == index);
        require(numbered && !places.is_empty(), "number of groups")?;
        let sites: Vec<_> = sites.into_iter().map(ClusterSetSampler::new).collect::<Result<_>>()?;
        let field = Self { sites, places: places.into_iter().map(|place| place.1).collect() };
        let groups = || field.sites.iter().flat_map(|own| &own.site.groups);
        let people: usize = groups().map(|group| group.size).sum();
        require(people.max(field.clusters()) <= MAX_PEOPLE, "number of people")?;
        let paired = groups().filter(|group| group.sensitive_question.is_some()).count();
        require(paired == 0 || paired == field.groups(), "pairs")?;
        Ok(field)
    }

    pub fn groups(&self) -> usize {
        self.places.len()
    }

    pub fn clusters(&self) -> usize {
        self.sites.iter().map(|own| own.site.clusters).sum()
    }

    /// A group's site, and its place there.
    pub fn site(&self, group: usize) -> (&ClusterSet, usize) {
        let (index, place) = self.places[group];
        (&self.sites[index].site, place)
    }

    /// For each group, the number of its site's first cluster.
    pub fn first_clusters(&self) -> Vec<usize> {
        let mut firsts = vec![0];
        self.sites.iter().for_each(|own| firsts.push(firsts[firsts.len() - 1] + own.site.clusters));
        self.places.iter().map(|place| firsts[place.0]).collect()
    }

    /// One survey, group by group: the first of a study on this stream.
    #[simd]
    pub fn draw<S: Simd>(&self, simd: S, stream: &mut Stream) -> Vec<People> {
        let (mut groups, mut room) = (vec![People::default(); self.groups()], Room::default());
        let firsts = self.first_clusters();
        for sampler in &self.sites {
            for (place, approached) in sampler.site.groups.iter().enumerate() {
                let people = &mut groups[approached.group];
                sampler.draw_clusters(simd, stream, place, &mut room);
                for first in sampler.batches(place) {
                    sampler.draw_people::<S, false, true>(
                        simd,
                        stream,
                        (place, first),
                        &mut room,
                        #[inline(always)]
                        |person| {
                            people.answers[0].push(person.answers[0][0]);
                            people.answers[1].push(person.answers[1][0]);
                            people.weights.push(person.weight[0]);
                            people
                                .clusters
                                .push((firsts[approached.group] + person.cluster) as i64);
                        },
                    );
                }
            }
        }
        groups
    }
}
