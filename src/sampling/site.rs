//! Clusters and their people, in eight surveys at once.
//!
//! Each cluster has a neutral and a sensitive answer of its own, which some of its people copy.
//! What a person adds and copies is their kind. That does not depend on the cluster, so one alias
//! table serves a whole group. A group's people are dealt round the clusters in turn.

use fearless_simd::i32x8;

use super::alias::Alias;
use super::stream::{BATCH, Stream};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::limits::MAX_PEOPLE;

/// People are drawn so many at a time, which keeps them in the nearest cache.
const PEOPLE: usize = BATCH / LANES;
/// One random byte chooses a weight.
const WEIGHTS: usize = 256;

/// A kind is four times the person's own part of the report, plus these.
const COPIES_YES: usize = 1;
const COPIES_NEUTRAL: usize = 2;

/// Clusters that some groups share. The neutral answers are numbered row by row of a table that
/// is `width` wide: one for a single question, or else the answers to the second.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct ClusterSet {
    pub clusters: usize,
    pub second_answers: u32,
    /// The chance of each neutral answer as a cluster's own.
    pub cluster_neutral: Vec<f64>,
    /// Equally likely weights, one or `WEIGHTS` of them.
    pub weights: Vec<f64>,
    pub top_code: Option<u32>,
    pub groups: Vec<ClusteredGroup>,
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct ClusteredGroup {
    /// Its position in the survey.
    pub group: usize,
    pub size: usize,
    /// The cluster of its first person.
    pub first_cluster: usize,
    /// In the double design, the question that has the sensitive item.
    pub sensitive_question: Option<usize>,
    /// For each neutral answer, and last for the cluster's own: the chance of giving it and adding
    /// 0, 1, or the cluster's own sensitive answer.
    pub probabilities: Vec<f64>,
    pub response_rate: f64,
    /// The chance that a cluster's own sensitive answer is yes, given its neutral one.
    pub cluster_yes: Vec<f64>,
}

/// Room to draw in.
#[derive(Default)]
pub struct Room {
    /// Each cluster's own two answers, survey by survey.
    neutral: Vec<u32>,
    yes: Vec<u32>,
    kinds: Vec<[u32; LANES]>,
    weights: Vec<LaneArray>,
}

/// One person of each survey. Whoever did not answer has a weight of zero, and answers of zero.
pub struct Person<S: Simd> {
    pub cluster: usize,
    /// The second is zero, but in the double design.
    pub answers: [Lanes<S>; 2],
    pub weight: Lanes<S>,
}

struct GroupSampler {
    kinds: Alias,
    /// The kind of those who do not answer.
    absent: u32,
    /// By a cluster's neutral answer, a table for its sensitive one. `None` if nobody copies it.
    yes: Option<Alias>,
}

pub struct ClusterSetSampler {
    pub site: ClusterSet,
    /// A pair of answers is one number, with so many bits for the second.
    shift: u32,
    /// `None` if nobody copies anything.
    neutral: Option<Alias>,
    groups: Vec<GroupSampler>,
}

impl ClusterSet {
    fn check(&self) -> Result<()> {
        let are_chances = |values: &[f64]| {
            values.iter().all(|&value| value >= 0.0) && values.iter().sum::<f64>().is_normal()
        };
        let (answers, weights) = (self.cluster_neutral.len(), &self.weights);
        require((1..=MAX_PEOPLE).contains(&self.clusters), "site")?;
        require(
            answers < 1 << 24 && (1..=answers).contains(&(self.second_answers as usize)),
            "site",
        )?;
        require(are_chances(&self.cluster_neutral), "distribution")?;
        let usable = weights.iter().all(|weight| (1e-20..1e20).contains(weight));
        require([1, WEIGHTS].contains(&weights.len()) && usable, "weight")?;
        for group in &self.groups {
            let whole = group.probabilities.len() == 3 * (answers + 1)
                && group.cluster_yes.len() == answers;
            let possible = group.cluster_yes.iter().all(|yes| (0.0..=1.0).contains(yes));
            require(whole && possible && are_chances(&group.probabilities), "distribution")?;
            require(group.response_rate > 0.0 && group.response_rate <= 1.0, "response rate")?;
            require((1..=MAX_PEOPLE).contains(&group.size), "group size")?;
            require(
                group.first_cluster < self.clusters && group.sensitive_question < Some(2),
                "group",
            )?;
        }
        require(self.second_answers == 1 || self.is_paired(), "pairs")
    }

    pub fn is_paired(&self) -> bool {
        self.groups.iter().all(|group| group.sensitive_question.is_some())
    }

    /// Whether everyone answers, with one weight.
    pub fn is_even(&self) -> bool {
        self.weights.len() == 1 && self.groups.iter().all(|group| group.response_rate == 1.0)
    }

    /// How many of a group's people stand in each cluster.
    pub fn people(&self, place: usize) -> impl Iterator<Item = usize> {
        let (clusters, ClusteredGroup { size, first_cluster: start, .. }) =
            (self.clusters, &self.groups[place]);
        let turn = move |cluster: usize| (cluster + clusters - start) % clusters;
        (0..clusters).map(move |cluster| (size + clusters - 1 - turn(cluster)) / clusters)
    }
}

impl ClusteredGroup {
    /// The bit of a report to which a yes is added.
    fn added_at(&self, shift: u32) -> u32 {
        if self.sensitive_question == Some(0) { shift } else { 0 }
    }
}

impl ClusterSetSampler {
    pub fn new(site: ClusterSet) -> Result<Self> {
        site.check()?;
        let (answers, width) = (site.cluster_neutral.len(), site.second_answers as usize);
        let shift = if site.is_paired() { (width + 1).next_power_of_two().ilog2() } else { 0 };
        let code = |answer: usize| ((answer / width) << shift) + answer % width;
        let by_code = |values: &[f64]| {
            let mut spread = vec![0.0; code(answers - 1) + 1];
            values.iter().enumerate().for_each(|(answer, &value)| spread[code(answer)] = value);
            spread
        };
        let (mut groups, mut any_copies) = (Vec::new(), false);
        for group in &site.groups {
            let step = 1 << group.added_at(shift);
            let absent = 4 * (code(answers - 1) + step + 1);
            let mut chances = vec![0.0; absent];
            for (answer, own) in group.probabilities.chunks(3).enumerate() {
                let kind = if answer < answers { 4 * code(answer) } else { COPIES_NEUTRAL };
                chances[kind] += own[0];
                chances[kind + 4 * step] += own[1];
                chances[kind + COPIES_YES] += own[2];
            }
            let copies =
                |what| chances.iter().enumerate().any(|(kind, &p)| kind & what != 0 && p > 0.0);
            any_copies |= copies(COPIES_YES | COPIES_NEUTRAL);
            let yes = copies(COPIES_YES).then(|| {
                let tables: Vec<_> =
                    by_code(&group.cluster_yes).iter().map(|&yes| [1.0 - yes, yes]).collect();
                Alias::new(tables.iter().map(|table| (0, &table[..])))
            });
            chances.push(chances.iter().sum::<f64>() * (1.0 / group.response_rate - 1.0));
            groups.push(GroupSampler {
                kinds: Alias::single(0, &chances),
                absent: absent as u32,
                yes,
            });
        }
        let neutral = any_copies.then(|| Alias::single(0, &by_code(&site.cluster_neutral)));
        Ok(Self { site, shift, neutral, groups })
    }

    /// Draws what the group at `place` needs of its clusters. Call it for each group in turn.
    #[simd]
    pub fn draw_clusters<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        place: usize,
        room: &mut Room,
    ) {
        let Room { neutral, yes, .. } = room;
        neutral.resize(self.site.clusters * LANES, 0);
        yes.resize(neutral.len(), 0);
        if let (0, Some(alias)) = (place, &self.neutral) {
            alias.draw(simd, stream, neutral, |out, answer| *out = answer);
        }
        // The double design's groups have one sensitive item; others have one each.
        if let Some(alias) = &self.groups[place].yes
            && (place == 0 || !self.site.is_paired())
        {
            let tables = |start: usize| neutral[start..].iter().copied();
            alias.draw_from(simd, stream, tables, yes, |out, answer| *out = answer);
        }
    }

    /// The first person of each of that group's batches.
    pub fn batches(&self, place: usize) -> impl Iterator<Item = usize> + use<> {
        (0..self.site.groups[place].size).step_by(PEOPLE)
    }

    /// Draws the batch that starts with the `first`. `EVEN` spares the weights where there are
    /// none, and only with `TWO` does it heed a second answer or a cap.
    #[inline(always)]
    pub fn draw_people<S: Simd, const EVEN: bool, const TWO: bool>(
        &self,
        simd: S,
        stream: &mut Stream,
        (place, first): (usize, usize),
        room: &mut Room,
        mut visit: impl FnMut(Person<S>),
    ) {
        let (site, group, sampler) = (&self.site, &self.site.groups[place], &self.groups[place]);
        let shift = if TWO { self.shift } else { 0 };
        let (added_at, cap) = (group.added_at(shift), site.top_code.filter(|_| TWO));
        let cap = i32x8::splat(simd, cap.map_or(i32::MAX, |cap| cap as i32));
        let Room { neutral, yes, kinds, weights } = room;
        let (neutral, yes) =
            (&neutral.as_chunks().0[..site.clusters], &yes.as_chunks().0[..site.clusters]);
        kinds.resize(PEOPLE, [0; LANES]);
        weights.resize(PEOPLE, [1.0; LANES]);
        let (clusters, absent) = (site.clusters, sampler.absent as i32);
        let (mut cluster, count) =
            ((group.first_cluster + first) % clusters, PEOPLE.min(group.size - first));
        let drawn = kinds[..count].as_flattened_mut();
        sampler.kinds.draw(simd, stream, drawn, |out, kind| *out = kind);
        if !EVEN {
            self.weigh(simd, stream, weights[..count].as_flattened_mut());
        }
        for (kind, weight) in kinds[..count].iter().zip(&*weights) {
            let (mut kind, mut weight) = (signed(simd, kind), from_array(simd, weight));
            if EVEN {
                weight = splat(simd, 1.0);
            } else {
                let answered = kind.simd_lt(absent).to_vector();
                (kind, weight) =
                    (kind & answered, weight * from_integers(simd, (answered & 1).to_array()));
            }
            let copied = (kind << 30 >> 31) & signed(simd, &neutral[cluster]);
            let report = (kind >> 2) + copied + ((kind & signed(simd, &yes[cluster])) << added_at);
            let (first, second) = (report >> shift, report & ((1 << shift) - 1));
            visit(Person {
                cluster,
                answers: [
                    from_integers(simd, first.min(cap).to_array()),
                    from_integers(simd, second.min(cap).to_array()),
                ],
                weight,
            });
            cluster = if cluster + 1 == clusters { 0 } else { cluster + 1 };
        }
    }

    #[inline(never)]
    fn weigh<S: Simd>(&self, simd: S, stream: &mut Stream, out: &mut [f64]) {
        let Ok(weights) = <&[f64; WEIGHTS]>::try_from(&self.site.weights[..]) else {
            return out.fill(1.0);
        };
        stream.many.fill(simd, out.len() / 4, &mut stream.room[0]);
        for (out, word) in out.as_chunks_mut().0.iter_mut().zip(stream.room[0].iter()) {
            *out = word.to_le_bytes().map(|byte| weights[usize::from(byte)]);
        }
    }
}

#[inline(always)]
fn signed<S: Simd>(simd: S, values: &[u32; LANES]) -> i32x8<S> {
    i32x8::load_array(simd, values.map(|value| value as i32))
}
