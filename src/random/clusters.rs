//! Draws clusters and their people, in eight surveys at once.
//!
//! Each cluster has a neutral and a sensitive answer of its own, and some of its people copy them.
//! That is what correlates the answers within a cluster. A person's *kind* says what they answer by
//! themselves, and what they copy. The kind does not depend on the cluster, so one alias table
//! serves a whole group. A group's people are dealt round the clusters in turn.
//!
//! In the double design a pair of answers is held as one *code*, with the second answer in its low
//! bits. For a single question, the code is simply the answer.

use fearless_simd::i32x8;

use super::alias::AliasTables;
use super::distribution::are_masses;
use super::stream::{DRAWS_PER_PASS, Stream};
use crate::error::{Result, require};
use crate::lanes::*;
use crate::limits::MAX_PEOPLE;

/// So many people of each survey are drawn in one pass, which keeps them in the nearest cache.
const PEOPLE_PER_PASS: usize = DRAWS_PER_PASS / LANES;
/// If the sampling weights vary, there are this many, so that one random byte chooses a weight.
const WEIGHT_VALUES: usize = 256;

/// A kind must be one outcome of an alias table. Its two lowest bits say what the person copies,
/// and the bits from `CODE_SHIFT` on hold the code of what the person answers by themselves.
const COPIES_SENSITIVE: usize = 1;
const COPIES_NEUTRAL: usize = 2;
const CODE_SHIFT: u32 = 2;

/// Clusters that some groups share. With weights alone, each person is a cluster.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct ClusterSet {
    pub clusters: usize,
    /// How many answers the double design's second question has. It is one for a single question.
    /// Pairs of neutral answers are numbered row by row, in a table that is this wide.
    pub second_answers: u32,
    /// The probability of each neutral answer as a cluster's own.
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
    /// The cluster of the group's first person.
    pub first_cluster: usize,
    /// In the double design, the question that has the sensitive item.
    pub sensitive_question: Option<usize>,
    /// For each neutral answer, and last for copying the cluster's: the probabilities of giving it
    /// and adding 0, adding 1, and adding the cluster's sensitive answer.
    pub probabilities: Vec<f64>,
    pub response_rate: f64,
    /// The probability that a cluster's sensitive answer is yes, given each neutral answer.
    pub cluster_yes: Vec<f64>,
}

impl ClusterSet {
    fn check(&self) -> Result<()> {
        let (answers, weights) = (self.cluster_neutral.len(), &self.weights);
        require((1..=MAX_PEOPLE).contains(&self.clusters), "number of clusters")?;
        let is_table = (1..=answers).contains(&(self.second_answers as usize));
        require(answers < 1 << 24 && is_table, "number of answers")?;
        require(are_masses(&self.cluster_neutral), "distribution")?;
        let are_usable = weights.iter().all(|weight| (1e-20..1e20).contains(weight));
        require([1, WEIGHT_VALUES].contains(&weights.len()) && are_usable, "weight")?;
        for group in &self.groups {
            let ClusteredGroup { probabilities, cluster_yes, .. } = group;
            let are_complete =
                probabilities.len() == 3 * (answers + 1) && cluster_yes.len() == answers;
            let are_possible = cluster_yes.iter().all(|yes| (0.0..=1.0).contains(yes));
            require(are_complete && are_possible && are_masses(probabilities), "distribution")?;
            require(group.response_rate > 0.0 && group.response_rate <= 1.0, "response rate")?;
            require((1..=MAX_PEOPLE).contains(&group.size), "group size")?;
            require(group.first_cluster < self.clusters, "first cluster")?;
            require(group.sensitive_question.is_none_or(|question| question < 2), "question")?;
        }
        require(self.second_answers == 1 || self.is_paired(), "pairs")
    }

    /// Whether the groups are those of a double design.
    pub fn is_paired(&self) -> bool {
        self.groups.iter().all(|group| group.sensitive_question.is_some())
    }

    /// Whether everyone answers and has the same weight, so that the weights never vary.
    pub fn has_fixed_weights(&self) -> bool {
        self.weights.len() == 1 && self.groups.iter().all(|group| group.response_rate == 1.0)
    }

    /// How many people the group at `position` has in each cluster.
    pub fn cluster_sizes(&self, position: usize) -> impl Iterator<Item = usize> {
        let (clusters, group) = (self.clusters, &self.groups[position]);
        let turn = move |cluster: usize| (cluster + clusters - group.first_cluster) % clusters;
        (0..clusters).map(move |cluster| (group.size + clusters - 1 - turn(cluster)) / clusters)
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

    /// The probability of each kind among a group's respondents.
    fn kind_probabilities(&self, group: &ClusteredGroup) -> Vec<f64> {
        let (answers, second_bits) = (self.cluster_neutral.len(), self.second_bits());
        let yes_code = 1 << group.yes_shift(second_bits);
        let largest_code = self.code(answers - 1, second_bits) + yes_code;
        let mut kinds = vec![0.0; (largest_code + 1) << CODE_SHIFT];
        let (rows, _) = group.probabilities.as_chunks();
        for (number, [says_no, says_yes, copies]) in rows.iter().enumerate() {
            let is_independent = number < answers;
            let kind = if is_independent {
                self.code(number, second_bits) << CODE_SHIFT
            } else {
                COPIES_NEUTRAL
            };
            kinds[kind] += says_no;
            kinds[kind + (yes_code << CODE_SHIFT)] += says_yes;
            kinds[kind + COPIES_SENSITIVE] += copies;
        }
        kinds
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
    groups: Vec<GroupSampler>,
}

struct GroupSampler {
    kinds: AliasTables,
    /// The kind of those who do not answer. It is larger than all the others.
    nonrespondent: u32,
    /// For each code of a cluster's neutral answer, a table for its sensitive answer. It is `None`
    /// if nobody copies that answer.
    cluster_sensitive: Option<AliasTables>,
}

/// The buffers that the draws of clusters and people use.
#[derive(Default)]
pub struct ClusterScratch {
    /// Each cluster's own two answers, in each of the eight surveys.
    cluster_neutral: Vec<u32>,
    cluster_sensitive: Vec<u32>,
    /// The people of one pass.
    kinds: Vec<[u32; LANES]>,
    weights: Vec<LaneArray>,
}

/// One person in each of eight surveys. A non-respondent has a weight and answers of zero.
pub struct Person<S: Simd> {
    pub cluster: usize,
    pub first_answer: Lanes<S>,
    /// This is zero, except in the double design.
    pub second_answer: Lanes<S>,
    pub weight: Lanes<S>,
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
        let (mut groups, mut anyone_copies) = (Vec::new(), false);
        for group in &set.groups {
            let mut kinds = set.kind_probabilities(group);
            let copies =
                |what| kinds.iter().enumerate().any(|(kind, &p)| kind & what != 0 && p > 0.0);
            anyone_copies |= copies(COPIES_SENSITIVE | COPIES_NEUTRAL);
            let cluster_sensitive = copies(COPIES_SENSITIVE).then(|| {
                let yes = set.by_code(&group.cluster_yes);
                let tables: Vec<_> = yes.iter().map(|&yes| [1.0 - yes, yes]).collect();
                AliasTables::new(tables.iter().map(|table| (0, &table[..])))
            });
            let nonrespondent = kinds.len() as u32;
            kinds.push(kinds.iter().sum::<f64>() * (1.0 / group.response_rate - 1.0));
            let kinds = AliasTables::single(0, &kinds);
            groups.push(GroupSampler { kinds, nonrespondent, cluster_sensitive });
        }
        let cluster_neutral =
            anyone_copies.then(|| AliasTables::single(0, &set.by_code(&set.cluster_neutral)));
        Ok(Self { second_bits: set.second_bits(), set, cluster_neutral, groups })
    }

    /// Draws the clusters' own answers that the group at `position` needs. Call this for each group
    /// in turn, before its people are drawn.
    #[simd]
    pub fn draw_clusters<S: Simd>(
        &self,
        simd: S,
        stream: &mut Stream,
        position: usize,
        scratch: &mut ClusterScratch,
    ) {
        let ClusterScratch { cluster_neutral: neutral, cluster_sensitive: sensitive, .. } = scratch;
        neutral.resize(self.set.clusters * LANES, 0);
        sensitive.resize(neutral.len(), 0);
        if let (0, Some(table)) = (position, &self.cluster_neutral) {
            table.draw(simd, stream, neutral, |out, code| *out = code);
        }
        // The double design's groups share one sensitive item. Other groups have one each.
        if let Some(tables) = &self.groups[position].cluster_sensitive
            && (position == 0 || !self.set.is_paired())
        {
            let codes = |start: usize| neutral[start..].iter().copied();
            tables.draw_from(simd, stream, codes, sensitive, |out, answer| *out = answer);
        }
    }

    /// The passes that draw all the people of the group at `position`.
    pub fn passes(&self, position: usize) -> impl Iterator<Item = Pass> + use<> {
        let first_people = (0..self.set.groups[position].size).step_by(PEOPLE_PER_PASS);
        first_people.map(move |first_person| Pass { position, first_person })
    }

    /// Draws the people of one pass, and gives each to `visit`.
    ///
    /// The constants remove work from the loop. With `FIXED_WEIGHTS`, everyone answers and has a
    /// weight of one. Without `PAIRED_OR_CAPPED`, there is no second answer and no cap.
    #[inline(always)]
    pub fn draw_people<S: Simd, const FIXED_WEIGHTS: bool, const PAIRED_OR_CAPPED: bool>(
        &self,
        simd: S,
        stream: &mut Stream,
        Pass { position, first_person }: Pass,
        scratch: &mut ClusterScratch,
        mut visit: impl FnMut(Person<S>),
    ) {
        let (group, sampler) = (&self.set.groups[position], &self.groups[position]);
        let (clusters, count) = (self.set.clusters, PEOPLE_PER_PASS.min(group.size - first_person));
        let ClusterScratch { cluster_neutral, cluster_sensitive, kinds, weights } = scratch;
        kinds.resize(PEOPLE_PER_PASS, [0; LANES]);
        weights.resize(PEOPLE_PER_PASS, [1.0; LANES]);
        sampler
            .kinds
            .draw(simd, stream, kinds[..count].as_flattened_mut(), |out, kind| *out = kind);
        if !FIXED_WEIGHTS {
            self.draw_weights(simd, stream, weights[..count].as_flattened_mut());
        }

        let second_bits = if PAIRED_OR_CAPPED { self.second_bits } else { 0 };
        let (yes_shift, nonrespondent) =
            (group.yes_shift(second_bits), sampler.nonrespondent as i32);
        let cap = self.set.top_code.filter(|_| PAIRED_OR_CAPPED);
        let cap = i32x8::splat(simd, cap.map_or(i32::MAX, |cap| cap as i32));
        let cluster_neutral = &cluster_neutral.as_chunks().0[..clusters];
        let cluster_sensitive = &cluster_sensitive.as_chunks().0[..clusters];
        let mut cluster = (group.first_cluster + first_person) % clusters;
        for (kind, weight) in kinds[..count].iter().zip(&*weights) {
            let (mut kind, mut weight) = (signed(simd, kind), from_array(simd, weight));
            if FIXED_WEIGHTS {
                weight = splat(simd, 1.0);
            } else {
                // All the bits of this are set for a respondent, and none for anyone else.
                let responds = kind.simd_lt(nonrespondent).to_vector();
                kind &= responds;
                weight *= from_integers(simd, (responds & 1).to_array());
            }
            // The two shifts spread the bit `COPIES_NEUTRAL` over the whole word. The cluster's
            // sensitive answer is 0 or 1, so it meets only the bit `COPIES_SENSITIVE`.
            let copied_neutral = (kind << 30 >> 31) & signed(simd, &cluster_neutral[cluster]);
            let copied_yes = kind & signed(simd, &cluster_sensitive[cluster]);
            let code = (kind >> CODE_SHIFT) + copied_neutral + (copied_yes << yes_shift);
            let (first, second) = (code >> second_bits, code & ((1 << second_bits) - 1));
            visit(Person {
                cluster,
                first_answer: from_integers(simd, first.min(cap).to_array()),
                second_answer: from_integers(simd, second.min(cap).to_array()),
                weight,
            });
            cluster = if cluster + 1 == clusters { 0 } else { cluster + 1 };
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
