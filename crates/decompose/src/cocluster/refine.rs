//! Grows and trims a seed until it is the block with the most evidence near it.

use tenfold_core::{Result, in_parallel};

use super::background::{Background, Patch};
use super::cells::{Block, Cover, greatest};
use super::pattern::{Form, Hypothesis, Pattern};
use crate::Job;

/// A pattern is fitted to at most this many cells, and an index is judged on at most `SLICE`.
pub(super) const FITTED: usize = 1 << 13;
const SLICE: usize = 256;

/// The nats that a glance at a member's slice should yield.
const GLANCE: f64 = 20.0;

const MOST_ROUNDS: usize = 12;

/// The fewest indices that a cocluster has along a mode.
pub(super) const LEAST_SIDE: usize = 2;

/// Evidence is net of the cost of the whole search, so noise passes `−ln p` with probability `p`.
const SIGNIFICANCE: f64 = 1e-3;

/// The least power of a pattern, relative to its noise.
const LEAST_POWER: f64 = 0.25;

/// The indices that one step has chosen.
struct Choice {
    block: Block,
    /// Those of them whose own evidence is significant.
    firm: Block,
    /// Whether none was taken only to make up the least side.
    supported: bool,
}

/// A block with its best pattern.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) block: Block,
    pub(super) hypothesis: Hypothesis,
    pub(super) noise: f64,
    /// Nats, net of the cost of naming the indices and the pattern.
    pub(super) evidence: f64,
    /// Whether the pattern itself matters, so that the block is not merely quiet or loud.
    patterned: bool,
}

impl Candidate {
    fn is_cocluster(&self) -> bool {
        self.patterned && self.evidence > -SIGNIFICANCE.ln()
    }
}

/// Judges blocks on the cells that other coclusters leave.
pub(super) struct Refiner<'r> {
    pub(super) job: &'r Job<'r>,
    pub(super) background: &'r Background<'r>,
    pub(super) hypotheses: &'r [Hypothesis],
    pub(super) cover: Cover,
    /// The indices that may be chosen, unless all may.
    pub(super) within: Option<&'r Block>,
    /// Whether a [stripe](Block::is_stripe) is wanted only as a sign, and need not be improved.
    pub(super) stops_at_stripe: bool,
}

impl Refiner<'_> {
    /// The cocluster that `seed` leads to, if any.
    pub(super) fn refine(&self, seed: Block) -> Result<Option<Candidate>> {
        let seed = self.judge(seed)?;
        self.climb(seed.block, seed.hypothesis)
    }

    /// `found`, or a better cocluster around it that only a richer form would let grow: a part of
    /// a product whose signs agree looks additive, and shuts out the other signs.
    pub(super) fn widen(&self, mut found: Candidate) -> Result<Candidate> {
        let is_rich = |h: &&Hypothesis| h.adds && (h.is_linear() || h.form == Form::Multiplicative);
        for &richer in self.hypotheses.iter().filter(is_rich) {
            if richer == found.hypothesis || found.block.len() > FITTED {
                continue;
            }
            let Choice { block, .. } = self.step(&found.block, richer)?;
            if 10 * block.len() > 11 * found.block.len() {
                let wider = self.climb(block, richer)?;
                found = wider.filter(|wider| wider.evidence > found.evidence).unwrap_or(found);
            }
        }
        Ok(found)
    }

    /// Chooses the indices and the hypothesis by turns, until the evidence stops rising.
    fn climb(&self, mut block: Block, mut hypothesis: Hypothesis) -> Result<Option<Candidate>> {
        let mut best: Option<(Candidate, Choice)> = None;
        for _ in 0..MOST_ROUNDS {
            let choice = self.step(&block, hypothesis)?;
            if best.is_some() && choice.block == block {
                break;
            }
            let next = self.judge(choice.block.clone())?;
            (block, hypothesis) = (next.block.clone(), next.hypothesis);
            let progress = best.as_ref().map_or(f64::INFINITY, |(b, _)| next.evidence - b.evidence);
            let settled =
                progress < 0.005 * next.evidence.abs() || best.is_some() && !next.patterned;
            if progress > 0.0 {
                best = Some((next, choice));
            }
            if settled || self.stops_at_stripe && block.is_stripe(self.background.x.shape()) {
                break;
            }
        }
        let best = best.filter(|(best, choice)| choice.supported && best.is_cocluster());
        best.map(|(best, choice)| self.trimmed(best, choice.firm)).transpose()
    }

    /// `found`, or its `firm` part if that is better. A form with a parameter for each index takes
    /// in slices of background at a level of zero, and they then rule the simpler forms out.
    fn trimmed(&self, found: Candidate, firm: Block) -> Result<Candidate> {
        if firm == found.block || firm.0.iter().any(|side| side.len() < LEAST_SIDE) {
            return Ok(found);
        }
        let firm = self.judge(firm)?;
        Ok(if firm.patterned && firm.evidence > found.evidence { firm } else { found })
    }

    /// Chooses the indices of each mode afresh.
    fn step(&self, block: &Block, hypothesis: Hypothesis) -> Result<Choice> {
        let (mut block, mut firm, mut supported) = (block.clone(), block.clone(), true);
        for mode in 0..block.0.len() {
            let evidence = self.evidence_along(&block, hypothesis, mode)?;
            supported &= evidence.iter().filter(|&&nats| nats > 0.0).count() >= LEAST_SIDE;
            block.0[mode] = choose(&evidence);
            let is_firm = |&index: &usize| evidence[index] > -SIGNIFICANCE.ln();
            firm.0[mode] = block.0[mode].iter().copied().filter(is_firm).collect();
        }
        Ok(Choice { block, firm, supported })
    }

    /// This refiner, without the cells of `block`.
    pub(super) fn without(&self, block: &Block) -> Self {
        Self { cover: self.cover.clone().and(block), ..*self }
    }

    /// The evidence of two blocks together. Where they overlap, the values need follow neither
    /// pattern, so those cells count as much as the weaker block's other cells do.
    pub(super) fn together(&self, a: &Block, b: &Block) -> Result<f64> {
        let shared: usize = (0..a.0.len()).map(|mode| a.shared(b, mode)).product();
        let (mut evidence, mut rate) = (0.0, f64::INFINITY);
        for (own, other) in [(a, b), (b, a)] {
            let nats = self.without(other).judge(own.clone())?.evidence;
            (evidence, rate) =
                (evidence + nats, rate.min(nats / (own.len() - shared).max(1) as f64));
        }
        Ok(evidence + rate.max(0.0) * shared as f64)
    }

    /// `block` under the hypothesis that has the most evidence.
    fn judge(&self, block: Block) -> Result<Candidate> {
        let Background { x, centre, least_noise, .. } = self.background;
        let patch = self.background.patch(block.thinned(FITTED), &self.cover)?;
        let cells = self.background.freedom() * block.len() as f64;
        let fit = |&hypothesis: &Hypothesis| {
            let pattern = Pattern::fit(hypothesis, &patch, *least_noise);
            Ok((cells * pattern.mean_evidence(&patch) - pattern.cost(&block), pattern))
        };
        let fits = in_parallel(self.hypotheses.iter(), fit)?.into_iter();
        // Given enough cells, real data always favours the richest form, if only by a trifle.
        let better = |old: (f64, Pattern), new: (f64, Pattern)| {
            let trifling = new.1.hypothesis.is_linear()
                && !old.1.hypothesis.is_linear()
                && (old.1.noise / new.1.noise).powi(2) < 1.0 + LEAST_POWER;
            if new.0 > old.0 && !trifling { new } else { old }
        };
        let (evidence, pattern) = fits.reduce(better).expect("there are hypotheses");

        let naming = |(&len, side): (&usize, usize)| {
            (len as f64).ln() + (0..side).map(|k| joining_cost(len, k)).sum::<f64>()
        };
        let search = x.shape().iter().zip(block.shape()).map(naming).sum::<f64>()
            + (self.hypotheses.len() as f64).ln();

        let (power, present) = pattern.power(&patch, *centre);
        let explained = 0.5 * present * cells * power.ln();
        Ok(Candidate {
            patterned: power > 1.0 + LEAST_POWER && explained > pattern.cost(&block),
            hypothesis: pattern.hypothesis,
            noise: pattern.noise,
            evidence: evidence - search,
            block,
        })
    }

    /// For every index of `mode`, the evidence that its slice follows the pattern of `block`.
    fn evidence_along(
        &self,
        block: &Block,
        hypothesis: Hypothesis,
        mode: usize,
    ) -> Result<Vec<f64>> {
        let (len, members) = (self.background.x.shape()[mode], &block.0[mode]);
        let fit = |cells: usize| -> Result<_> {
            let patch =
                self.background.patch(block.sample(mode, FITTED / cells, cells), &self.cover)?;
            Ok((Pattern::fit(hypothesis, &patch, self.background.least_noise), patch))
        };
        let score = |(pattern, fitted): &(Pattern, Patch), indices: &[usize]| -> Result<_> {
            let slab = fitted.block.with(mode, indices.to_vec());
            self.job.monitor.begin_pass(slab.len());
            let found = in_parallel(slab.batches(mode), |batch| {
                self.job.monitor.advance(batch.len())?;
                let patch = self.background.patch(batch, &self.cover)?;
                Ok(pattern.evidence_along(mode, &patch, self.background.freedom()))
            })?;
            let mut evidence = vec![f64::NEG_INFINITY; len];
            indices
                .iter()
                .zip(found.into_iter().flatten())
                .for_each(|(&i, nats)| evidence[i] = nats);
            Ok(evidence)
        };

        let slice = (block.len() / members.len()).min(SLICE);
        let fitted = fit(slice)?;
        let mut indices = self.within.map_or_else(|| (0..len).collect(), |all| all.0[mode].clone());
        // Along a long mode, a glance at a few cells of each slice rules most indices out.
        let glance = (GLANCE / fitted.0.mean_evidence(&fitted.1).max(0.0)).max(12.0) as usize;
        let shortlist = (3 * members.len()).max(256);
        if glance <= slice / 2 && 2 * shortlist < indices.len() {
            let mut rough = score(&fit(glance)?, &indices)?;
            members.iter().for_each(|&index| rough[index] = f64::INFINITY);
            indices = greatest(&rough, shortlist);
        }
        score(&fitted, &indices)
    }
}

/// The nats that it takes to name one more of `len` indices, after `chosen` of them.
fn joining_cost(len: usize, chosen: usize) -> f64 {
    ((len - chosen) as f64 / (chosen + 1) as f64).ln()
}

/// The indices whose evidence most exceeds the cost of naming them. None is taken merely because
/// few are left.
fn choose(evidence: &[f64]) -> Vec<usize> {
    let mut positive = Vec::from_iter(evidence.iter().copied().filter(|&nats| nats > 0.0));
    positive.sort_unstable_by(|a, b| b.total_cmp(a));
    let pays = |&chosen: &usize| positive[chosen] > joining_cost(evidence.len(), chosen);
    greatest(evidence, (0..positive.len()).rfind(pays).map_or(0, |last| last + 1).max(LEAST_SIDE))
}
