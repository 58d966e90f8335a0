//! Draws clusters and their people, in eight surveys at once.
//!
//! Each cluster has a neutral and a sensitive answer of its own, and some of its people copy them.
//! That is what correlates the answers within a cluster. A person's *kind* says what they answer by
//! themselves, and what they copy. The kind does not depend on the cluster, so one alias table
//! serves a whole group.
//!
//! The people of a cluster set form one list. The list cycles through the clusters, so that any
//! stretch of it has the same share of each cluster. Either each group is such a stretch, or each
//! person is assigned to a group by a coin.
//!
//! In the double design a pair of answers is held as one *code*, with the second answer in its low
//! bits. For a single question, the code is simply the answer.

use std::ops::Range;

use fearless_simd::i32x8;

use super::alias::AliasTables;
use super::distribution::are_masses;
use super::stream::{DRAWS_PER_PASS, Stream};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::limits::MAX_PEOPLE;

/// The number of people of each survey who are drawn in one pass. It is small enough for them to
/// stay in the fastest cache.
const PEOPLE_PER_PASS: usize = DRAWS_PER_PASS / LANES;
/// If the sampling weights vary, there are this many, so that one random byte chooses a weight.
const WEIGHT_VALUES: usize = 256;

/// A kind must be one outcome of an alias table. Its two lowest bits say what the person copies. If
/// there is a direct question, the next two say how the person answers it. The remaining bits hold
/// the code of what the person answers by themselves.
const COPIES_SENSITIVE: usize = 1;
const COPIES_NEUTRAL: usize = 2;
const ADMITS: usize = 4;
const ADMITS_IF_CLUSTER_DOES: usize = 8;

/// Clusters that some groups share. With weights alone, each person is a cluster.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct ClusterSet {
    pub clusters: usize,
    /// The people approached, including those in groups that are not drawn.
    pub people: usize,
    /// The people in each cluster. It is empty if the clusters are as equal as they can be.
    pub cluster_sizes: Vec<usize>,
    /// Whether a coin assigns each person to a group, so that the groups' sizes are only expected.
    pub is_by_coin: bool,
    /// Whether people also answer the sensitive question directly.
    pub has_direct: bool,
    /// How many answers the double design's second question has. It is one for a single question.
    /// Pairs of neutral answers are numbered row by row, in a table that is this wide.
    pub second_answers: u32,
    /// The probability that each neutral answer is the one that a cluster's people copy.
    pub cluster_neutral: Vec<f64>,
    /// The sampling weights, which are equally likely. There is one, or `WEIGHT_VALUES` of them.
    pub weights: Vec<f64>,
    pub top_code: Option<u32>,
    pub groups: Vec<ClusteredGroup>,
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct ClusteredGroup {
    /// The group's number in the whole survey.
    pub group: usize,
    /// The number of people who are approached, whether or not they answer.
    pub size: usize,
    /// Where the group starts in the list of the set's people, unless they are assigned by a coin.
    pub first_person: usize,
    /// The number of the sensitive item. Neighbouring groups that have the same item get the same
    /// sensitive answer from their cluster.
    pub item: usize,
    /// In the double design, the question that has the sensitive item.
    pub sensitive_question: Option<usize>,
    /// For each neutral answer, and last for copying the cluster's: the probabilities of giving it
    /// and adding 0, adding 1, and adding the cluster's sensitive answer. With a direct
    /// question there are three such tables, for a direct answer of 0, of 1, and of the cluster's.
    pub probabilities: Vec<f64>,
    pub response_rate: f64,
    /// The probability that a cluster's sensitive answer is yes, given each neutral answer.
    pub cluster_yes: Vec<f64>,
}

impl ClusterSet {
    fn check(&self) -> Result<()> {
        let (answers, weights) = (self.cluster_neutral.len(), &self.weights);
        require((1..=MAX_PEOPLE).contains(&self.clusters), "number of clusters")?;
        require((1..=MAX_PEOPLE).contains(&self.people), "number of people")?;
        let sizes = &self.cluster_sizes;
        let add_up = sizes.iter().try_fold(0usize, |sum, &size| sum.checked_add(size));
        let are_complete = sizes.len() == self.clusters && add_up == Some(self.people);
        require(sizes.is_empty() || are_complete, "cluster sizes")?;
        let is_table = (1..=answers).contains(&(self.second_answers as usize));
        require(answers < 1 << 24 && is_table, "number of answers")?;
        require(are_masses(&self.cluster_neutral), "distribution")?;
        let are_usable = weights.iter().all(|weight| (1e-20..1e20).contains(weight));
        require([1, WEIGHT_VALUES].contains(&weights.len()) && are_usable, "weight")?;
        for group in &self.groups {
            let ClusteredGroup { probabilities, cluster_yes, .. } = group;
            let are_complete = probabilities.len() == self.direct_bits().len() * 3 * (answers + 1)
                && cluster_yes.len() == answers;
            let are_possible = cluster_yes.iter().all(|yes| (0.0..=1.0).contains(yes));
            require(are_complete && are_possible && are_masses(probabilities), "distribution")?;
            require(group.response_rate > 0.0 && group.response_rate <= 1.0, "response rate")?;
            let room = self.people.saturating_sub(group.first_person);
            require((1..=room).contains(&group.size), "group size")?;
            require(group.sensitive_question.is_none_or(|question| question < 2), "question")?;
        }
        require(self.second_answers == 1 || self.is_paired(), "pairs")
    }

    /// Whether the groups are those of a double design.
    pub fn is_paired(&self) -> bool {
        self.groups.iter().all(|group| group.sensitive_question.is_some())
    }

    /// Whether each group has the same people and weights in every survey.
    pub fn has_fixed_weights(&self) -> bool {
        let everyone_answers = self.groups.iter().all(|group| group.response_rate == 1.0);
        self.weights.len() == 1 && everyone_answers && !self.is_by_coin
    }

    /// Whether the analysis needs more of a person than one plain answer.
    pub fn has_second_value(&self) -> bool {
        self.is_paired() || self.top_code.is_some() || self.has_direct
    }

    /// The cluster of each person in the set's list.
    fn cluster_of_each(&self) -> Vec<u32> {
        if self.cluster_sizes.is_empty() {
            return (0..self.clusters as u32).cycle().take(self.people).collect();
        }
        // Each cluster's people are spaced evenly from 0 to 1. The multiples of the golden ratio
        // stagger the clusters' starts, whatever the order of their sizes.
        let mut places = Vec::with_capacity(self.people);
        for (cluster, &size) in self.cluster_sizes.iter().enumerate() {
            let start = ((cluster + 1) as f64 * std::f64::consts::GOLDEN_RATIO).fract();
            places.extend((0..size).map(|i| ((i as f64 + start) / size as f64, cluster as u32)));
        }
        places.sort_by(|a, b| a.0.total_cmp(&b.0));
        places.into_iter().map(|(_, cluster)| cluster).collect()
    }

    /// The bits of a kind for each way to answer the direct question.
    fn direct_bits(&self) -> &'static [usize] {
        if self.has_direct { &[0, ADMITS, ADMITS_IF_CLUSTER_DOES] } else { &[0] }
    }

    /// The number of low bits of a kind that lie below its code.
    fn code_shift(&self) -> u32 {
        if self.has_direct { 4 } else { 2 }
    }

    /// The number of low bits of a code that hold the second answer, with room for a yes.
    fn second_bits(&self) -> u32 {
        if self.is_paired() { (self.second_answers + 1).next_power_of_two().ilog2() } else { 0 }
    }

    /// The code of the neutral answer with this number.
    fn code(&self, number: usize, second_bits: u32) -> usize {
        let width = self.second_answers as usize;
        ((number / width) << second_bits) + number % width
    }

    /// Indexes a value for each neutral answer by its code. The unused codes get zero.
    fn by_code(&self, values: &[f64]) -> Vec<f64> {
        let second_bits = self.second_bits();
        let mut by_code = vec![0.0; self.code(values.len() - 1, second_bits) + 1];
        for (number, &value) in values.iter().enumerate() {
            by_code[self.code(number, second_bits)] = value;
        }
        by_code
    }

    /// The probability of each kind in a group. The last kind is that of the non-respondents.
    fn kind_probabilities(&self, group: &ClusteredGroup) -> Vec<f64> {
        let (answers, second_bits) = (self.cluster_neutral.len(), self.second_bits());
        let (yes_code, code_shift) = (1 << group.yes_shift(second_bits), self.code_shift());
        let largest_code = self.code(answers - 1, second_bits) + yes_code;
        let mut kinds = vec![0.0; (largest_code + 1) << code_shift];
        let tables = group.probabilities.as_chunks().0.chunks(answers + 1);
        for (rows, direct) in tables.zip(self.direct_bits()) {
            for (number, [says_no, says_yes, copies]) in rows.iter().enumerate() {
                let is_independent = number < answers;
                let neutral = if is_independent {
                    self.code(number, second_bits) << code_shift
                } else {
                    COPIES_NEUTRAL
                };
                kinds[neutral + direct] += says_no;
                kinds[neutral + direct + (yes_code << code_shift)] += says_yes;
                kinds[neutral + direct + COPIES_SENSITIVE] += copies;
            }
        }
        kinds.push(kinds.iter().sum::<f64>() * (1.0 / group.response_rate - 1.0));
        kinds
    }

    /// One table that draws a person's group and kind together. Each group's kinds follow those of
    /// the group before it, and the last outcome stands for the groups that are not drawn.
    fn coin(&self, kinds: &[Vec<f64>]) -> AliasTables {
        let mut masses = Vec::new();
        for (group, kinds) in self.groups.iter().zip(kinds) {
            let scale = group.size as f64 / kinds.iter().sum::<f64>();
            masses.extend(kinds.iter().map(|mass| mass * scale));
        }
        let drawn: usize = self.groups.iter().map(|group| group.size).sum();
        masses.push(self.people.saturating_sub(drawn) as f64);
        AliasTables::single(0, &masses)
    }
}

impl ClusteredGroup {
    /// The bit of a code to which this group adds a yes.
    fn yes_shift(&self, second_bits: u32) -> u32 {
        if self.sensitive_question == Some(0) { second_bits } else { 0 }
    }
}

pub struct ClusterSetSampler {
    pub set: ClusterSet,
    second_bits: u32,
    /// Draws the code of a cluster's neutral answer. It is `None` if nobody copies anything.
    cluster_neutral: Option<AliasTables>,
    cluster_of: Vec<u32>,
    assignment: Assignment,
    groups: Vec<GroupSampler>,
}

/// How the people get their group and their kind.
enum Assignment {
    /// Each group has its stretch of the list, and a table for its people's kinds.
    InTurn(Vec<AliasTables>),
    /// See [`ClusterSet::coin`].
    ByCoin(AliasTables),
}

struct GroupSampler {
    /// The stretch of the list in which the group's people are.
    people: Range<usize>,
    /// The outcome of the group's first kind, in the table that draws it.
    first_kind: u32,
    /// The kind of those who do not answer. It is larger than all the others.
    nonrespondent: u32,
    /// For each code of a cluster's neutral answer, a table for its sensitive answer. It is `None`
    /// if nobody copies that answer, or if the group before this one has drawn it.
    cluster_sensitive: Option<AliasTables>,
}

/// The buffers that the draws of clusters and people use.
#[derive(Default)]
pub struct ClusterScratch {
    /// Each cluster's own two answers, in each of the eight surveys.
    cluster_neutral: Vec<u32>,
    cluster_sensitive: Vec<u32>,
    /// The people of one pass, or the whole set's people if a coin assigns them.
    kinds: Vec<[u32; LANES]>,
    weights: Vec<LaneArray>,
}

/// One person in each of eight surveys. Whoever gives no answer in this group has a weight and
/// answers of zero.
pub struct Person<S: Simd> {
    pub cluster: usize,
    pub first_answer: Lanes<S>,
    /// This is zero, except in the double design.
    pub second_answer: Lanes<S>,
    /// This is zero, unless there is a direct question.
    pub direct_answer: Lanes<S>,
    pub weight: Lanes<S>,
    /// This is not zero if the person is in this group, whether or not they answer.
    pub is_in_group: i32x8<S>,
}

/// The people of one group who are drawn together.
#[derive(Clone, Copy)]
pub struct Pass {
    /// The group's position in its cluster set.
    position: usize,
    first_person: usize,
}

impl ClusterSetSampler {
    pub fn new(set: ClusterSet) -> Result<Self> {
        set.check()?;
        let kinds: Vec<_> = set.groups.iter().map(|group| set.kind_probabilities(group)).collect();
        let copies = |kinds: &[f64], what: usize| {
            kinds.iter().enumerate().any(|(kind, &p)| kind & what != 0 && p > 0.0)
        };
        let sensitive = COPIES_SENSITIVE | if set.has_direct { ADMITS_IF_CLUSTER_DOES } else { 0 };
        let (mut groups, mut first_kind, mut drawn_item) = (Vec::new(), 0, None);
        for (group, kinds) in set.groups.iter().zip(&kinds) {
            let respondents = &kinds[..kinds.len() - 1];
            let is_needed = copies(respondents, sensitive) && drawn_item != Some(group.item);
            let cluster_sensitive = is_needed.then(|| {
                drawn_item = Some(group.item);
                let yes = set.by_code(&group.cluster_yes);
                let tables: Vec<_> = yes.iter().map(|&yes| [1.0 - yes, yes]).collect();
                AliasTables::new(tables.iter().map(|table| (0, &table[..])))
            });
            let stretch = group.first_person..group.first_person + group.size;
            let people = if set.is_by_coin { 0..set.people } else { stretch };
            let nonrespondent = respondents.len() as u32;
            groups.push(GroupSampler { people, first_kind, nonrespondent, cluster_sensitive });
            first_kind += if set.is_by_coin { kinds.len() as u32 } else { 0 };
        }
        let anyone_copies =
            kinds.iter().any(|kinds| copies(&kinds[..kinds.len() - 1], sensitive | COPIES_NEUTRAL));
        let cluster_neutral =
            anyone_copies.then(|| AliasTables::single(0, &set.by_code(&set.cluster_neutral)));
        let assignment = if set.is_by_coin {
            Assignment::ByCoin(set.coin(&kinds))
        } else {
            Assignment::InTurn(kinds.iter().map(|kinds| AliasTables::single(0, kinds)).collect())
        };
        let (second_bits, cluster_of) = (set.second_bits(), set.cluster_of_each());
        Ok(Self { set, second_bits, cluster_neutral, cluster_of, assignment, groups })
    }

    /// How many people of each cluster can be in the group at `position`.
    pub fn people_by_cluster(&self, position: usize) -> Vec<usize> {
        let mut people = vec![0; self.set.clusters];
        for &cluster in &self.cluster_of[self.groups[position].people.clone()] {
            people[cluster as usize] += 1;
        }
        people
    }

    /// Draws what the group at `position` shares with others: its clusters' own answers, and any
    /// coins. Call this for each group in turn, before its people are drawn.
    #[simd]
    pub fn draw_clusters<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        position: usize,
        scratch: &mut ClusterScratch,
    ) {
        let ClusterScratch {
            cluster_neutral: neutral, cluster_sensitive: sensitive, kinds, ..
        } = scratch;
        neutral.resize(self.set.clusters * LANES, 0);
        sensitive.resize(neutral.len(), 0);
        if let (0, Some(table)) = (position, &self.cluster_neutral) {
            table.draw(simd, stream, neutral, |out, code| *out = code);
        }
        if let (0, Assignment::ByCoin(table)) = (position, &self.assignment) {
            kinds.resize(self.set.people, [0; LANES]);
            table.draw(simd, stream, kinds.as_flattened_mut(), |out, kind| *out = kind);
        }
        if let Some(tables) = &self.groups[position].cluster_sensitive {
            let codes = |start: usize| neutral[start..].iter().copied();
            tables.draw_from(simd, stream, codes, sensitive, |out, answer| *out = answer);
        }
    }

    /// The passes that draw all the people of the group at `position`.
    pub fn passes(&self, position: usize) -> impl Iterator<Item = Pass> + use<> {
        let first_people = self.groups[position].people.clone().step_by(PEOPLE_PER_PASS);
        first_people.map(move |first_person| Pass { position, first_person })
    }

    /// Draws the people of one pass, and gives each to `visit`.
    ///
    /// The constants remove work from the loop. With `FIXED_WEIGHTS`, everyone answers and has a
    /// weight of one. Without `SECOND_VALUE`, there is no second answer, cap or direct question.
    #[inline(always)]
    pub fn draw_people<S: Simd, const FIXED_WEIGHTS: bool, const SECOND_VALUE: bool>(
        &self,
        simd: S,
        stream: &mut Stream,
        Pass { position, first_person }: Pass,
        scratch: &mut ClusterScratch,
        mut visit: impl FnMut(Person<S>),
    ) {
        let (group, sampler) = (&self.set.groups[position], &self.groups[position]);
        let count = PEOPLE_PER_PASS.min(sampler.people.end - first_person);
        let (clusters, people) = (self.set.clusters, first_person..first_person + count);
        let ClusterScratch { cluster_neutral, cluster_sensitive, kinds, weights } = scratch;
        weights.resize(PEOPLE_PER_PASS, [1.0; LANES]);
        let kinds = match &self.assignment {
            Assignment::ByCoin(_) => &kinds[people.clone()],
            Assignment::InTurn(tables) => {
                kinds.resize(PEOPLE_PER_PASS, [0; LANES]);
                let kinds = &mut kinds[..count];
                tables[position]
                    .draw(simd, stream, kinds.as_flattened_mut(), |out, kind| *out = kind);
                kinds
            }
        };
        if !FIXED_WEIGHTS {
            self.draw_weights(simd, stream, weights[..count].as_flattened_mut());
        }

        let second_bits = if SECOND_VALUE { self.second_bits } else { 0 };
        let code_shift = if SECOND_VALUE { self.set.code_shift() } else { 2 };
        let (yes_shift, direct_mask) =
            (group.yes_shift(second_bits), i32::from(self.set.has_direct));
        let (first_kind, nonrespondent) = (sampler.first_kind as i32, sampler.nonrespondent as i32);
        let cap = self.set.top_code.filter(|_| SECOND_VALUE);
        let cap = i32x8::splat(simd, cap.map_or(i32::MAX, |cap| cap as i32));
        let cluster_neutral = &cluster_neutral.as_chunks().0[..clusters];
        let cluster_sensitive = &cluster_sensitive.as_chunks().0[..clusters];
        for ((kind, weight), &cluster) in kinds.iter().zip(&*weights).zip(&self.cluster_of[people])
        {
            let (mut kind, mut weight) = (signed(simd, kind), from_array(simd, weight));
            let (cluster, mut is_in_group) = (cluster as usize, i32x8::splat(simd, -1));
            if FIXED_WEIGHTS {
                weight = splat(simd, 1.0);
            } else {
                // All the bits of these are set where they hold, and none elsewhere.
                kind -= first_kind;
                is_in_group = (kind.simd_ge(0) & kind.simd_le(nonrespondent)).to_vector();
                let responds = (kind.simd_ge(0) & kind.simd_lt(nonrespondent)).to_vector();
                kind &= responds;
                weight *= from_integers(simd, (responds & 1).to_array());
            }
            // The two shifts spread the bit `COPIES_NEUTRAL` over the whole word. The cluster's
            // sensitive answer is 0 or 1, so it meets only the lowest bit.
            let copied_neutral = (kind << 30 >> 31) & signed(simd, &cluster_neutral[cluster]);
            let cluster_yes = signed(simd, &cluster_sensitive[cluster]);
            let code = (kind >> code_shift) + copied_neutral + ((kind & cluster_yes) << yes_shift);
            let (first, second) = (code >> second_bits, code & ((1 << second_bits) - 1));
            let admits =
                (kind >> ADMITS.ilog2()) | (kind >> ADMITS_IF_CLUSTER_DOES.ilog2()) & cluster_yes;
            visit(Person {
                cluster,
                first_answer: from_integers(simd, first.min(cap).to_array()),
                second_answer: from_integers(simd, second.min(cap).to_array()),
                direct_answer: from_integers(simd, (admits & direct_mask).to_array()),
                weight,
                is_in_group,
            });
        }
    }

    #[inline(never)]
    fn draw_weights<S: Simd>(&self, simd: S, stream: &mut Stream, out: &mut [f64]) {
        let Ok(values) = <&[f64; WEIGHT_VALUES]>::try_from(&self.set.weights[..]) else {
            return out.fill(1.0);
        };
        let words = &mut stream.scratch.words;
        stream.vector.fill(simd, out.len() / 4, words);
        for (four, word) in out.as_chunks_mut().0.iter_mut().zip(words.iter()) {
            *four = word.to_le_bytes().map(|byte| values[usize::from(byte)]);
        }
    }
}

#[inline(always)]
fn signed<S: Simd>(simd: S, values: &[u32; LANES]) -> i32x8<S> {
    i32x8::load_array(simd, values.map(|value| value as i32))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two groups of 30 in three clusters. Everyone answers zero.
    fn sampler(cluster_sizes: Vec<usize>) -> ClusterSetSampler {
        let group = |group| ClusteredGroup {
            group,
            size: 30,
            first_person: 30 * group,
            item: 0,
            sensitive_question: None,
            probabilities: vec![1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
            response_rate: 1.0,
            cluster_yes: vec![0.0],
        };
        let set = ClusterSet {
            clusters: 3,
            people: 60,
            cluster_sizes,
            is_by_coin: false,
            has_direct: false,
            second_answers: 1,
            cluster_neutral: vec![1.0],
            weights: vec![1.0],
            top_code: None,
            groups: vec![group(0), group(1)],
        };
        ClusterSetSampler::new(set).unwrap()
    }

    #[test]
    fn each_group_takes_its_share_of_every_cluster() {
        assert_eq!(sampler(Vec::new()).people_by_cluster(1), [10, 10, 10]);
        assert_eq!(sampler(vec![2, 18, 40]).people_by_cluster(0), [1, 9, 20]);
    }
}
