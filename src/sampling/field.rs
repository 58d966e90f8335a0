//! A survey in clusters or with weights, person by person.
//!
//! Each cluster has a neutral and a sensitive answer of its own, which some of its people copy.
//! A group's people are dealt round the clusters in turn, so person j and person j + clusters
//! stand together, and a pass over one round is vector work.

use super::alias::Alias;
use super::stream::Stream;
use crate::error::{Result, require};
use crate::lanes::*;

/// The most people approached in a survey that is drawn person by person.
pub const MAX_APPROACHED: usize = 10_000_000;

/// What a person adds to their neutral answer. The other two codes are the 0 or 1 itself.
const COPIES: u32 = 2;
const ABSENT: u32 = 3;

/// Clusters that some groups share. The neutral answers are numbered row by row of a table that
/// is `width` wide: one for a single question, or else the answers to the second.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Site {
    pub clusters: usize,
    pub width: u32,
    /// The chance of each neutral answer as a cluster's own.
    pub neutral: Vec<f64>,
    /// Equally likely weights, a power of two of them.
    pub weights: Vec<f64>,
    pub top_code: Option<u32>,
    pub groups: Vec<Approached>,
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Approached {
    /// Its position in the survey.
    pub group: usize,
    pub size: usize,
    /// The cluster of its first person.
    pub start: usize,
    /// In the double design, the question that has the sensitive item.
    pub question: Option<usize>,
    /// For each neutral answer, and last for the cluster's own: the chance of giving it and adding
    /// 0, 1, or the cluster's own sensitive answer.
    pub chances: Vec<f64>,
    pub response_rate: f64,
    /// The chance that a cluster's own sensitive answer is yes, given its neutral one.
    pub yes: Vec<f64>,
}

/// One group's people. Whoever did not answer has a weight of zero, and answers that mean nothing.
#[derive(Default)]
pub struct People {
    pub answers: [Vec<f64>; 2],
    pub weights: Vec<f64>,
}

/// Room to work in.
#[derive(Default)]
pub struct Room {
    /// For each cluster, its neutral answer and the number that decides its sensitive one.
    neutral: Vec<u32>,
    luck: Vec<f64>,
    /// A group's clusters' two answers, in the order of a round.
    own: [Vec<u32>; 2],
    kinds: Vec<u32>,
}

pub struct SiteSampler {
    pub site: Site,
    neutral: Alias,
    /// For each group. An outcome is four times a neutral answer, plus what is added.
    kinds: Vec<Alias>,
}

impl SiteSampler {
    pub fn new(site: Site) -> Result<Self> {
        let are_chances = |values: &[f64]| {
            values.iter().all(|&value| value >= 0.0) && values.iter().sum::<f64>().is_normal()
        };
        let (answers, weights) = (site.neutral.len(), &site.weights);
        require((1..=MAX_APPROACHED).contains(&site.clusters) && site.width > 0, "site")?;
        require(are_chances(&site.neutral), "distribution")?;
        let usable = weights.iter().all(|weight| (1e-20..1e20).contains(weight));
        require(weights.len().is_power_of_two() && usable, "weight")?;
        let mut kinds = Vec::new();
        for group in &site.groups {
            let whole = group.chances.len() == 3 * (answers + 1) && group.yes.len() == answers;
            require(whole && are_chances(&group.chances), "distribution")?;
            require(group.response_rate > 0.0 && group.response_rate <= 1.0, "response rate")?;
            require((1..=MAX_APPROACHED).contains(&group.size), "group size")?;
            require(group.start < site.clusters && group.question < Some(2), "group")?;
            let mut chances: Vec<f64> =
                group.chances.chunks(3).flat_map(|own| [own[0], own[1], own[2], 0.0]).collect();
            let total: f64 = chances.iter().sum();
            chances[ABSENT as usize] = total * (1.0 / group.response_rate - 1.0);
            kinds.push(Alias::single(0, &chances));
        }
        Ok(Self { neutral: Alias::single(0, &site.neutral), kinds, site })
    }

    /// Fills `people`, which has one entry for each of the site's groups.
    #[simd]
    pub fn draw<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        room: &mut Room,
        people: &mut [People],
    ) {
        let Site { clusters, ref weights, ref groups, .. } = self.site;
        room.neutral.resize(clusters, 0);
        self.neutral.draw(simd, stream, &mut room.neutral, |out, answer| *out = answer);
        for (index, (group, people)) in groups.iter().zip(people).enumerate() {
            // The double design's groups have one sensitive item; others have one each.
            if index == 0 || group.question.is_none() {
                let uniform = |word: &u64| (word >> 11) as i64 as f64 / (1u64 << 53) as f64;
                room.luck.clear();
                room.luck.extend(stream.words(simd, clusters).iter().map(uniform));
            }
            let [own_neutral, own_yes] = &mut room.own;
            own_neutral.clone_from(&room.neutral);
            own_yes.clear();
            let says_yes = |(&answer, &luck): (&u32, &f64)| luck < group.yes[answer as usize];
            own_yes.extend(room.neutral.iter().zip(&room.luck).map(says_yes).map(u32::from));
            room.own.iter_mut().for_each(|own| own.rotate_left(group.start));

            room.kinds.resize(group.size, 0);
            self.kinds[index].draw(simd, stream, &mut room.kinds, |out, kind| *out = kind);
            people.weights.clear();
            if let [weight] = weights[..] {
                people.weights.resize(group.size, weight);
            } else {
                let weight = |&word: &u64| weights[(word >> 32) as usize & (weights.len() - 1)];
                people.weights.extend(stream.words(simd, group.size).iter().map(weight));
            }
            for (weight, kind) in people.weights.iter_mut().zip(&room.kinds) {
                *weight = if kind & 3 == ABSENT { 0.0 } else { *weight };
            }
            self.report(group, room, &mut people.answers);
        }
    }

    /// From each person's kind, and their cluster's own answers, to what they report.
    #[inline(always)]
    fn report(&self, group: &Approached, room: &mut Room, answers: &mut [Vec<f64>; 2]) {
        let (copies, [own_neutral, own_yes]) = (self.site.neutral.len() as u32, &room.own);
        for round in room.kinds.chunks_mut(self.site.clusters) {
            for ((kind, &neutral), &yes) in round.iter_mut().zip(own_neutral).zip(own_yes) {
                let answer = if *kind >> 2 == copies { neutral } else { *kind >> 2 };
                *kind = answer << 1 | if *kind & 3 == COPIES { yes } else { *kind & 1 };
            }
        }
        let (cap, width) = (self.site.top_code.unwrap_or(u32::MAX), self.site.width);
        let capped = |answer: u32| f64::from(answer.min(cap) as i32);
        let (kinds, [first, second]) = (room.kinds.iter(), answers);
        first.clear();
        second.clear();
        match group.question {
            None => first.extend(kinds.map(|kind| capped((kind >> 1) + (kind & 1)))),
            Some(question) => {
                let added = |kind: &u32, to: usize| kind & u32::from(question == to);
                first
                    .extend(kinds.clone().map(|kind| capped((kind >> 1) / width + added(kind, 0))));
                second.extend(kinds.map(|kind| capped((kind >> 1) % width + added(kind, 1))));
            }
        }
    }
}
