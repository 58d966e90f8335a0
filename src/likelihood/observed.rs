//! An observed survey's likelihood, fitted once and then profiled as often as is wanted.

use super::global::{Fitter, Maximum};
use super::interval::Search;
use super::{Likelihood, Quantity};
use crate::error::{Result, require};
use crate::interrupt::Poll;
use crate::lanes::*;
use crate::table::Table;

/// Where so many populations share a question, they hold its distribution in place. A restricted
/// maximum that is nearly as high as the global one must then lie beside a peak that is as high, so
/// an interval's search climbs from those alone. That spares most of its passes over all of them.
const MANY: usize = 24;

pub struct Observed {
    likelihood: Likelihood,
    tables: Vec<Table>,
    prevalence: Vec<f64>,
    height: f64,
    /// With `MANY` populations: each peak's mean and dispersion, and its height.
    peaks: Vec<([f64; 2], f64)>,
}

impl Observed {
    pub fn new(likelihood: Likelihood, tables: Vec<Table>) -> Self {
        let (prevalence, height, mut peaks) = with_simd!(simd => {
            let (mut fitter, all) = (Fitter::new(simd, &likelihood), 0..likelihood.questions.len());
            fitter.fit(&tables[..], all.clone());
            let prevalence = fitter.parameters.map(|lanes| lanes[0]).prevalence;
            let height = fitter.height(simd, all)[0];
            let many = likelihood.questions[0].treatment.len() >= MANY;
            (prevalence, height, if many { fitter.peaks(simd, 0) } else { Vec::new() })
        });
        peaks.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        peaks.dedup_by(|a, b| (a.0[0] - b.0[0]).abs() < 1e-4 && (a.1 - b.1).abs() < 1e-6);
        Self { likelihood, tables, prevalence, height, peaks }
    }

    /// All its questions must bear on a quantity.
    pub fn estimate(&self, quantity: Quantity) -> Result<f64> {
        quantity.check(&self.likelihood)?;
        let concerned = quantity.questions(&self.likelihood).count();
        require(concerned == self.likelihood.questions.len(), "quantity")?;
        Ok(quantity.at(&self.prevalence))
    }

    /// The signed root of the likelihood-ratio statistic against each value.
    pub fn signed_roots(&self, quantity: Quantity, values: &[f64], poll: Poll) -> Result<Vec<f64>> {
        let mut roots = Vec::new();
        self.profile(quantity, &[], poll, |found| {
            roots.extend_from_slice(found);
            if roots.is_empty() { values.to_vec() } else { Vec::new() }
        })?;
        Ok(roots)
    }

    /// The least and the greatest value whose signed root is within the two `levels`.
    pub fn interval(&self, quantity: Quantity, levels: [f64; 2], poll: Poll) -> Result<[f64; 2]> {
        let finite = levels.iter().filter(|level| level.is_finite());
        let lowest =
            self.height - 1.0 - finite.fold(0.0, |most, level| f64::max(most, level * level / 2.0));
        let starts: Vec<_> =
            self.peaks.iter().filter(|peak| peak.1 > lowest).map(|peak| peak.0).collect();
        let mut search =
            Search::new(quantity.least(), self.estimate(quantity)?, levels, starts.len() == 1);
        self.profile(quantity, &starts, poll, |roots| search.next(roots))?;
        Ok(search.ends())
    }

    /// Gives `next` the roots at the values that it last asked for, until it asks for none.
    fn profile(
        &self,
        quantity: Quantity,
        starts: &[[f64; 2]],
        poll: Poll,
        mut next: impl FnMut(&[f64]) -> Vec<f64>,
    ) -> Result<()> {
        let estimate = self.estimate(quantity)?;
        with_simd!(simd => {
            let best = Maximum { estimate: splat(simd, estimate), height: splat(simd, self.height) };
            let (mut fitter, mut roots) = (Fitter::new(simd, &self.likelihood), Vec::new());
            for question in 0..self.likelihood.questions.len() {
                fitter.load(&self.tables[..], question);
            }
            loop {
                let values = next(&roots);
                if values.is_empty() {
                    return Ok(());
                }
                roots.clear();
                for eight in values.chunks(LANES) {
                    poll()?;
                    let found = fitter.signed_root(load(simd, eight, 0, eight[0]), quantity, best, starts);
                    roots.extend(&found.to_array()[..eight.len()]);
                }
            }
        })
    }
}
