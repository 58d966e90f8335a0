//! Surveys in clusters or with weights, each analysed as a real one is.
//!
//! The design's variance needs only each group's totals in each cluster, so those are its rows.

use std::sync::Arc;

use crate::error::{Result, require};
use crate::lanes::*;
use crate::matrix::{add_multiple, dot};
use crate::sampling::{MAX_APPROACHED, People, Room, Site, SiteSampler, Stream};
use crate::statistics::{MomentTest, Statistic};
use crate::table::Moments;
use crate::variance::homogeneity::{self, Homogeneity};
use crate::variance::pairs::{Blend, PairMoments, combined_answers};
use crate::variance::{Cell, Clusters, Domain, Estimate, Mean, Sampling, Shares, Term};
use crate::variance::{capped, contrast};

pub struct Field {
    pub sites: Vec<SiteSampler>,
    /// For each group, its site and its place there.
    places: Vec<(usize, usize)>,
}

impl Field {
    pub fn new(sites: Vec<Site>) -> Result<Self> {
        let mut places: Vec<_> = (sites.iter().enumerate())
            .flat_map(|(index, site)| {
                site.groups.iter().enumerate().map(move |(place, own)| (own.group, (index, place)))
            })
            .collect();
        places.sort_unstable();
        let numbered = places.iter().enumerate().all(|(index, place)| place.0 == index);
        require(numbered && !places.is_empty(), "number of groups")?;
        let sites: Vec<_> = sites.into_iter().map(SiteSampler::new).collect::<Result<_>>()?;
        let field = Self { sites, places: places.into_iter().map(|place| place.1).collect() };
        let groups = || field.sites.iter().flat_map(|own| &own.site.groups);
        let people: usize = groups().map(|group| group.size).sum();
        require(people.max(field.clusters()) <= MAX_APPROACHED, "number of people")?;
        let paired = groups().filter(|group| group.question.is_some()).count();
        require(paired == 0 || paired == field.groups(), "pairs")?;
        Ok(field)
    }

    pub fn groups(&self) -> usize {
        self.places.len()
    }

    pub fn clusters(&self) -> usize {
        self.sites.iter().map(|own| own.site.clusters).sum()
    }

    /// Draws one survey into `people`, group by group.
    pub fn draw(&self, stream: &mut Stream, room: &mut Room, people: &mut Vec<People>) {
        people.resize_with(self.groups(), People::default);
        for sampler in &self.sites {
            let groups = sampler.site.groups.iter().map(|own| own.group);
            let mut own: Vec<_> = groups.clone().map(|g| std::mem::take(&mut people[g])).collect();
            with_simd!(simd => sampler.draw(simd, stream, room, &mut own));
            groups.zip(own).for_each(|(group, own)| people[group] = own);
        }
    }

    /// The cluster of each of a group's first round of people. Later rounds repeat it.
    pub fn round(&self, group: usize) -> Vec<usize> {
        let (index, place) = self.places[group];
        let before: usize = self.sites[..index].iter().map(|own| own.site.clusters).sum();
        let (site, clusters) = (&self.sites[index].site, self.sites[index].site.clusters);
        let (start, size) = (site.groups[place].start, site.groups[place].size);
        (0..size.min(clusters)).map(|person| before + (start + person) % clusters).collect()
    }

    fn site(&self, group: usize) -> &Site {
        &self.sites[self.places[group].0].site
    }
}

/// What every survey of a study has in common.
pub struct Frame {
    field: Arc<Field>,
    domains: Vec<Arc<Domain>>,
    /// The cells in which everyone answers, with one weight.
    fixed: Vec<Option<Arc<Cell>>>,
}

/// One survey's means. A group has none if an analysis would refuse it.
pub struct Analysed(Vec<Option<Mean>>);

impl Frame {
    pub fn new(field: Arc<Field>) -> Self {
        let rounds: Vec<_> = (0..field.groups()).map(|group| field.round(group)).collect();
        let clusters = Clusters { cluster: rounds.concat(), stratum: vec![0; field.clusters()] };
        let sampling = Sampling::linearised(vec![1.0; clusters.cluster.len()], clusters);
        let sampling = Arc::new(sampling.expect("the field was checked"));
        let (mut domains, mut fixed, mut start) = (Vec::new(), Vec::new(), 0);
        for (group, round) in rounds.iter().enumerate() {
            let rows = (start..start + round.len()).collect();
            let (domain, site) = (Arc::new(Domain::new(sampling.clone(), rows)), field.site(group));
            let own = &site.groups[field.places[group].1];
            let is_fixed = own.response_rate == 1.0 && site.weights.len() == 1;
            fixed.push(is_fixed.then(|| cell(&domain, &vec![1.0; own.size])).flatten());
            domains.push(domain);
            start += round.len();
        }
        Self { field, domains, fixed }
    }

    /// About how many numbers one analysed survey takes to store.
    pub fn footprint(&self) -> usize {
        8 * self.domains.iter().map(|domain| domain.rows.len()).sum::<usize>()
    }

    pub fn draw(&self, stream: &mut Stream, room: &mut Room, people: &mut Vec<People>) -> Analysed {
        self.field.draw(stream, room, people);
        let mut cells: Vec<_> = (self.domains.iter().zip(&self.fixed).zip(people.iter()))
            .map(|((domain, fixed), own)| fixed.clone().or_else(|| cell(domain, &own.weights)))
            .collect();
        // A population's first group stands in the first half, and its second in the other.
        let half = people.len() / 2;
        let (firsts, seconds) = people.split_at_mut(half);
        for (group, (first, second)) in firsts.iter_mut().zip(seconds).enumerate() {
            let site = self.field.site(group);
            let usable = match (site.groups[0].question, site.top_code) {
                (None, None) => true,
                _ if cells[group].is_none() || cells[group + half].is_none() => false,
                (Some(_), _) => with_simd!(simd => blend(simd, [first, second])),
                (None, Some(cap)) => below_cap([first, second], cap.into()),
            };
            if !usable {
                (cells[group], cells[group + half]) = (None, None);
            }
        }
        let means = cells.into_iter().zip(people.iter());
        Analysed(
            means.map(|(cell, own)| with_simd!(simd => Some(mean(simd, cell?, own)))).collect(),
        )
    }
}

/// Each cluster's sum of a value for each person.
#[inline(always)]
fn by_cluster(clusters: usize, [a, b]: [&[f64]; 2], value: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; clusters];
    for (a, b) in a.chunks(clusters).zip(b.chunks(clusters)) {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (&a, &b))| *sum += value(a, b));
    }
    sums
}

fn cell(domain: &Arc<Domain>, weights: &[f64]) -> Option<Arc<Cell>> {
    with_simd!(simd => shares(simd, domain.rows.len(), weights))
        .and_then(|shares| Cell::of_shares(domain.clone(), shares))
        .map(Arc::new)
}

#[simd]
fn shares<S: Simd>(simd: S, clusters: usize, weights: &[f64]) -> Option<Shares> {
    let [mut people, mut total, mut cubes] = [splat(simd, 0.0); 3];
    for start in (0..weights.len()).step_by(LANES) {
        let weight = load(simd, weights, start, 0.0);
        people += weight.simd_gt(0.0).select(splat(simd, 1.0), weight);
        total += weight;
        cubes += weight * weight * weight;
    }
    let (people, scale) = (people.iter().sum::<f64>(), 1.0 / total.iter().sum::<f64>());
    (people >= 2.0).then_some(())?;
    Some(Shares {
        sums: by_cluster(clusters, [weights; 2], |weight, _| weight * scale),
        squares: by_cluster(clusters, [weights; 2], |weight, _| {
            (weight * scale) * (weight * scale)
        }),
        cubes: cubes.iter().sum::<f64>() * (scale * scale * scale),
        people,
    })
}

/// One respondent's answers. Sums are taken about them, so that no variation gives exactly zero.
fn origin(people: &People, question: usize) -> f64 {
    people.answers[question][people.weights.iter().position(|&weight| weight > 0.0).unwrap_or(0)]
}

/// Eight people's answers less the `origin`, and zero for those who gave none.
#[inline(always)]
fn gaps<S: Simd>(simd: S, people: &People, question: usize, origin: f64, start: usize) -> Lanes<S> {
    let gap = load(simd, &people.answers[question], start, 0.0) - origin;
    load(simd, &people.weights, start, 0.0).simd_gt(0.0).select(gap, splat(simd, 0.0))
}

#[inline(always)]
fn total<S: Simd>(lanes: Lanes<S>) -> Lanes<S> {
    splat(lanes.token(), lanes.iter().sum())
}

#[simd]
fn mean<S: Simd>(simd: S, cell: Arc<Cell>, people: &People) -> Mean {
    let origin = origin(people, 0);
    let [mut weight, mut first, mut second, mut third] = [splat(simd, 0.0); 4];
    for start in (0..people.weights.len()).step_by(LANES) {
        let gap = gaps(simd, people, 0, origin, start);
        weight += load(simd, &people.weights, start, 0.0);
        (first, second, third) = (first + gap, second + gap * gap, third + gap * gap * gap);
    }
    let sums = [total(first), total(second), total(third)];
    let (moments, scale) =
        (Moments::from_sums(cell.people(), origin, sums), 1.0 / total(weight)[0]);
    let columns = [&people.weights[..], &people.answers[0]];
    let mut scores = by_cluster(cell.shares().len(), columns, |w, y| w * scale * (y - origin));
    let shift: f64 = scores.iter().sum();
    add_multiple(&mut scores, -shift, cell.shares());
    Mean::of_scores(cell, origin + shift, &scores, [moments.variance[0], moments.third[0]])
}

fn own_shares(people: &People) -> Vec<f64> {
    let scale = 1.0 / people.weights.iter().sum::<f64>();
    people.weights.iter().map(|weight| weight * scale).collect()
}

#[inline(always)]
fn pair_moments<S: Simd>(simd: S, people: &People) -> PairMoments<S> {
    let (origins, mut sums) = ([origin(people, 0), origin(people, 1)], [splat(simd, 0.0); 9]);
    for start in (0..people.weights.len()).step_by(LANES) {
        let a = gaps(simd, people, 0, origins[0], start);
        let b = gaps(simd, people, 1, origins[1], start);
        for (sum, term) in sums.iter_mut().zip([a, b, a * a, a * b, b * b]) {
            *sum += term;
        }
    }
    for sum in &mut sums {
        *sum = total(*sum);
    }
    PairMoments::from_sums(respondents(people) as f64, origins, sums)
}

fn respondents(people: &People) -> usize {
    people.weights.iter().filter(|&&weight| weight > 0.0).count()
}

/// Replaces each first answer by the blend of both, if there are enough people.
#[simd]
fn blend<S: Simd>(simd: S, groups: [&mut People; 2]) -> bool {
    let found = Blend::of(simd, &pair_moments(simd, groups[0]), &pair_moments(simd, groups[1]));
    let coefficients = [found.weight[0], found.weight[0] - 1.0];
    groups.into_iter().all(|own| {
        let answers = [&own.answers[0][..], &own.answers[1]];
        own.answers[0] =
            combined_answers(&own_shares(own), answers, coefficients, found.inflation[0]);
        respondents(own) > 2
    })
}

/// Replaces the answers by those that give the prevalence below the cap, if anyone is below it.
fn below_cap([treatment, control]: [&mut People; 2], cap: f64) -> bool {
    let shares = own_shares(control);
    let gap =
        dot(&own_shares(treatment), &treatment.answers[0]) - dot(&shares, &control.answers[0]);
    let seen = shares.iter().zip(&control.answers[0]).any(|(&share, &y)| share > 0.0 && y < cap);
    let answers = [&treatment.answers[0][..], &control.answers[0]];
    [treatment.answers[0], control.answers[0]] = capped::linearised(answers, &shares, gap, cap);
    seen
}

impl Analysed {
    fn of(&self, cells: impl Iterator<Item = usize>) -> Option<Vec<&Mean>> {
        cells.map(|cell| self.0[cell].as_ref()).collect()
    }
}

/// A contrast in up to eight surveys, one in each lane. It is NaN where it would be refused.
#[simd]
pub fn estimates<S: Simd>(simd: S, surveys: &[Analysed], test: &MomentTest) -> Estimate<S> {
    let terms: Vec<Term> =
        test.terms.iter().enumerate().map(|(cell, &term)| Term { cell, ..term }).collect();
    let mut found = [[f64::NAN; LANES]; 4];
    for (lane, survey) in surveys.iter().enumerate() {
        let Some(means) = survey.of(test.terms.iter().map(|term| term.cell)) else { continue };
        let own = contrast(simd, &means, &terms, test.statistic == Statistic::Corrected).estimate;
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
    simd: S,
    surveys: &[Analysed],
    test: &Homogeneity,
) -> (Lanes<S>, Lanes<S>) {
    let cells = test.levels.iter().flatten().map(|term| term.cell + 1).max().unwrap_or(0);
    let (mut statistics, mut excess) = ([f64::NAN; LANES], [0.0; LANES]);
    for (lane, survey) in surveys.iter().enumerate() {
        let Some(means) = survey.of(0..cells) else { continue };
        let found = homogeneity::sampled(simd, test, &means);
        statistics[lane] = found.statistic;
        excess[lane] = 1.0 / found.df - 1.0 / (test.levels.len() as f64 - 1.0);
    }
    (Lanes::load_array(simd, statistics), Lanes::load_array(simd, excess))
}
