//! The patterns that a block's values may follow, and the evidence that they do.
//!
//! Evidence is a log-likelihood ratio, in nats, of the pattern plus normal noise against the
//! background, less what it costs to state the pattern's parameters.

use std::f64::consts::{LN_2, TAU};

use super::background::{Background, Patch};
use super::cells::Block;
use super::density::{STRAYS, median, typical};

/// A residual of this many deviations halves a cell's weight. Cauchy weights are then 95% efficient.
const HALF_WEIGHT: f64 = 2.385;

/// The form of a pattern, shown for three modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// `c`
    Constant,
    /// `a[i]`, for the given mode.
    Only(usize),
    /// `t[j, k]`, without the given mode.
    Without(usize),
    /// `a[i] + b[j] + c[k]`
    Additive,
    /// `a[i] b[j] c[k]`
    Multiplicative,
    /// `t[j, k] + a[i] s[j, k]`, with `i` along the given mode.
    Linear(usize),
}

/// The modes that a factor's entries run over.
#[derive(Clone, Copy)]
enum Span {
    Nothing,
    Only(usize),
    Without(usize),
}

impl Span {
    fn has(self, mode: usize) -> bool {
        match self {
            Self::Nothing => false,
            Self::Only(only) => mode == only,
            Self::Without(without) => mode != without,
        }
    }

    fn len(self, block: &Block) -> usize {
        block
            .0
            .iter()
            .enumerate()
            .filter(|(mode, _)| self.has(*mode))
            .map(|(_, i)| i.len())
            .product()
    }
}

impl Form {
    /// The pattern as a sum of products of factors.
    fn terms(self, ndim: usize) -> Vec<Vec<Span>> {
        let each = (0..ndim).map(Span::Only);
        match self {
            Self::Constant => vec![vec![Span::Nothing]],
            Self::Only(mode) => vec![vec![Span::Only(mode)]],
            Self::Without(mode) => vec![vec![Span::Without(mode)]],
            Self::Additive => each.map(|span| vec![span]).collect(),
            Self::Multiplicative => vec![each.collect()],
            Self::Linear(mode) => {
                vec![vec![Span::Without(mode)], vec![Span::Only(mode), Span::Without(mode)]]
            }
        }
    }
}

/// A form, and how it meets the background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hypothesis {
    pub(super) form: Form,
    /// Whether the pattern adds to the background's offsets, rather than taking their place.
    pub(super) adds: bool,
}

impl Hypothesis {
    pub(super) fn is_linear(&self) -> bool {
        matches!(self.form, Form::Linear(_))
    }

    /// All those that differ on this background, simplest first.
    pub(super) fn all(background: &Background<'_>) -> Vec<Self> {
        let modes = 0..background.x.ndim();
        let mut forms = vec![Form::Constant];
        forms.extend(modes.clone().map(Form::Only));
        forms.extend(modes.clone().filter(|_| modes.len() > 2).map(Form::Without));
        forms.extend([Form::Additive, Form::Multiplicative]);
        forms.extend(modes.map(Form::Linear));
        let distinct = |&Self { form, adds }: &Self| {
            adds || form == Form::Multiplicative || !background.uneven.is_empty()
        };
        let both = |form| [true, false].map(|adds| Self { form, adds });
        forms.into_iter().flat_map(both).filter(distinct).collect()
    }
}

#[derive(Clone)]
struct Factor {
    span: Span,
    entries: Vec<f64>,
    /// For each cell, its entry.
    numbering: Vec<usize>,
    /// For each entry, the weighted sum of the squares of what it multiplies.
    leverage: Vec<f64>,
    prior: Prior,
}

/// The mean and variance of a factor's entries or, if `folded`, of their magnitudes.
#[derive(Clone, Copy, Default)]
struct Prior {
    mean: f64,
    variance: f64,
    folded: bool,
}

impl Factor {
    fn new(span: Span, block: &Block) -> Self {
        let (entries, numbering) = (vec![0.0; span.len(block)], block.numbering(|m| span.has(m)));
        Self { span, leverage: entries.clone(), entries, numbering, prior: Prior::default() }
    }

    fn learn_prior(&mut self) {
        let known = || self.entries.iter().zip(&self.leverage).filter(|(_, l)| **l > 0.0);
        let count = known().count().max(1) as f64;
        let [signed, folded] = [false, true].map(|folded| {
            let entries = || known().map(|(&entry, _)| if folded { entry.abs() } else { entry });
            let mean = entries().sum::<f64>() / count;
            let variance = entries().map(|entry| (entry - mean).powi(2)).sum::<f64>() / count;
            Prior { mean, variance, folded }
        });
        // Each sign costs a bit, which halving the deviation repays.
        self.prior = if 4.0 * folded.variance < signed.variance { folded } else { signed };
    }

    /// For each entry, the nats that state it, under a Student prior with three degrees of freedom.
    fn costs(&self, noise: f64) -> impl Iterator<Item = f64> {
        let Prior { mean, variance, folded } = self.prior;
        self.entries.iter().zip(&self.leverage).map(move |(&entry, leverage)| {
            let (entry, sign) = if folded { (entry.abs(), LN_2) } else { (entry, 0.0) };
            let precision = leverage / (noise * noise);
            let widening = 1.0 + precision * variance;
            let distance = (entry - mean).powi(2) * precision / widening;
            sign + 0.5 * widening.ln() + 2.0 * (distance / 3.0).ln_1p()
        })
    }

    /// The nats that state the prior itself.
    fn prior_cost(&self, noise: f64) -> f64 {
        let precision = self.leverage.iter().sum::<f64>() / (noise * noise);
        let Prior { mean, variance, .. } = self.prior;
        0.5 * (precision * (mean * mean + variance)).ln_1p()
            + 0.5 * (self.entries.len() as f64).ln()
    }
}

/// A hypothesis fitted to the cells of a patch.
pub(super) struct Pattern {
    pub(super) hypothesis: Hypothesis,
    /// The standard deviation of the cells about the pattern.
    pub(super) noise: f64,
    terms: Vec<Vec<Factor>>,
    residuals: Vec<f64>,
    weights: Vec<f64>,
}

impl Pattern {
    /// All factors zero.
    fn blank(hypothesis: Hypothesis, patch: &Patch) -> Self {
        let factors =
            |spans: Vec<Span>| spans.iter().map(|&s| Factor::new(s, &patch.block)).collect();
        let terms = hypothesis.form.terms(patch.block.0.len()).into_iter().map(factors).collect();
        let cells = patch.values.iter().zip(&patch.expected);
        let residuals =
            cells.map(|(x, mean)| if hypothesis.adds { x - mean } else { *x }).collect();
        Self { hypothesis, noise: 0.0, terms, residuals, weights: patch.present.clone() }
    }

    /// Fits by reweighted alternating least squares.
    pub(super) fn fit(hypothesis: Hypothesis, patch: &Patch, least_noise: f64) -> Self {
        const ROUNDS: usize = 6;
        let mut this = Self::blank(hypothesis, patch);
        let cells: f64 = patch.present.iter().sum();
        let entries: usize = this.terms.iter().flatten().map(|factor| factor.entries.len()).sum();
        let shrinkage = (1.0 - entries as f64 / cells).max(0.1).sqrt();

        let middle = median(&mut Vec::from_iter(this.observed(patch)));
        let spread = typical(this.observed(patch).map(|value| value - middle)).max(least_noise);
        this.reweigh(patch, middle, 2.0 * spread);
        for round in 0..ROUNDS {
            for term in 0..this.terms.len() {
                if round == 0 {
                    this.start(term, &patch.block);
                }
                (0..this.terms[term].len()).for_each(|factor| this.update(term, factor));
            }
            this.noise = (typical(this.observed(patch)) / shrinkage).max(least_noise);
            this.reweigh(patch, 0.0, this.noise);
        }
        for _ in 0..2 {
            let (squares, count) = this.sum_of_members(patch, |cell| this.residuals[cell]);
            this.noise = ((squares / count).sqrt() / shrinkage).max(least_noise);
        }
        this.terms.iter_mut().flatten().for_each(Factor::learn_prior);
        this
    }

    fn observed(&self, patch: &Patch) -> impl Iterator<Item = f64> {
        self.residuals.iter().zip(&patch.present).filter(|(_, p)| **p > 0.0).map(|(r, _)| *r)
    }

    fn reweigh(&mut self, patch: &Patch, centre: f64, spread: f64) {
        let gain = (HALF_WEIGHT * spread).recip();
        for ((weight, r), present) in
            self.weights.iter_mut().zip(&self.residuals).zip(&patch.present)
        {
            *weight = present / (1.0 + ((r - centre) * gain).powi(2));
        }
    }

    /// Starts all but the first factor of a product at the signs around a cell that weighs much.
    fn start(&mut self, term: usize, block: &Block) {
        let size = |cell: &usize| (self.weights[*cell] * self.residuals[*cell]).abs();
        let pivot = (0..block.len()).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
        for factor in self.terms[term].iter_mut().skip(1) {
            let others = block.numbering(|mode| !factor.span.has(mode));
            for cell in (0..block.len()).filter(|&cell| others[cell] == others[pivot]) {
                factor.entries[factor.numbering[cell]] = self.residuals[cell].signum();
            }
        }
    }

    /// Solves for one factor with the others held.
    fn update(&mut self, term: usize, factor: usize) {
        let mut basis = vec![1.0; self.residuals.len()];
        for (_, other) in self.terms[term].iter().enumerate().filter(|(f, _)| *f != factor) {
            basis.iter_mut().zip(&other.numbering).for_each(|(b, &at)| *b *= other.entries[at]);
        }
        let Factor { entries, numbering, leverage, .. } = &mut self.terms[term][factor];
        let mut steps = vec![0.0; entries.len()];
        leverage.fill(0.0);
        let mut cells = basis.iter().zip(&self.weights).zip(&self.residuals);
        // Neighbouring cells mostly share an entry, and their sums are quicker in registers.
        for run in numbering.chunk_by(|a, b| a == b) {
            let (mut step, mut squares) = (steps[run[0]], leverage[run[0]]);
            for ((basis, weight), residual) in cells.by_ref().take(run.len()) {
                step += weight * basis * residual;
                squares += weight * basis * basis;
            }
            (steps[run[0]], leverage[run[0]]) = (step, squares);
        }
        for ((step, entry), &leverage) in steps.iter_mut().zip(entries).zip(&*leverage) {
            *step = if leverage > 0.0 { *step / leverage } else { 0.0 };
            *entry += *step;
        }
        for ((residual, basis), &at) in self.residuals.iter_mut().zip(basis).zip(&*numbering) {
            *residual -= steps[at] * basis;
        }
    }

    /// For each cell, how many times likelier it is in the cocluster than in the background.
    fn ratios(&self, patch: &Patch) -> impl Iterator<Item = f64> {
        let (peak, decay) = ((TAU.sqrt() * self.noise).recip(), 0.5 / self.noise.powi(2));
        self.residuals.iter().zip(&patch.rarity).map(move |(residual, rarity)| {
            let exponent = residual * residual * decay;
            let density = if exponent < 30.0 { peak * (-exponent).exp() } else { 0.0 };
            rarity.ratio(density)
        })
    }

    fn cell_evidence(&self, patch: &Patch) -> impl Iterator<Item = f64> {
        self.ratios(patch).zip(&patch.present).map(|(ratio, present)| present * ratio.ln())
    }

    /// The nats that state the parameters for `block`, of which the fitted cells are a sample.
    pub(super) fn cost(&self, block: &Block) -> f64 {
        let cost = |factor: &Factor| {
            let sampled = factor.entries.len() as f64 / factor.span.len(block) as f64;
            factor.costs(self.noise).sum::<f64>() / sampled + factor.prior_cost(self.noise)
        };
        self.terms.iter().flatten().map(cost).sum::<f64>() + 0.5 * (block.len() as f64).ln()
    }

    /// The log-likelihood ratio of the mean cell of the fitted `patch`.
    pub(super) fn mean_evidence(&self, patch: &Patch) -> f64 {
        let normality = patch.normality().sum::<f64>().max(0.0);
        (self.cell_evidence(patch).sum::<f64>() - normality) / patch.block.len() as f64
    }

    /// The mean square of the fitted cells about `centre`, relative to the noise's, and the share
    /// of the cells that this is over: strays are left out.
    pub(super) fn power(&self, patch: &Patch, centre: f64) -> (f64, f64) {
        let (squares, count) = self.sum_of_members(patch, |cell| patch.values[cell] - centre);
        (squares / count / self.noise.powi(2), count / patch.block.len() as f64)
    }

    /// The sum of the squares of `value` and the count of the cells, each weighted by the
    /// probability that the cell follows the pattern.
    fn sum_of_members(&self, patch: &Patch, value: impl Fn(usize) -> f64) -> (f64, f64) {
        let add = |(squares, count), (cell, ratio): (usize, f64)| {
            let belongs = patch.present[cell] * (1.0 - STRAYS / ratio);
            (squares + belongs * value(cell).powi(2), count + belongs)
        };
        self.ratios(patch).enumerate().fold((0.0, f64::MIN_POSITIVE), add)
    }

    /// The evidence that each slice of `patch` along `mode` follows this pattern. Along the other
    /// modes, `patch` has the indices that were fitted. `freedom` discounts the cells.
    pub(super) fn evidence_along(&self, mode: usize, patch: &Patch, freedom: f64) -> Vec<f64> {
        let mut slices = Self { noise: self.noise, ..Self::blank(self.hypothesis, patch) };
        let mut free = Vec::new();
        for (term, (new, fitted)) in slices.terms.iter_mut().zip(&self.terms).enumerate() {
            for (number, (new, fitted)) in new.iter_mut().zip(fitted).enumerate() {
                new.prior = fitted.prior;
                match new.span.has(mode) {
                    true => free.push((term, number)),
                    false => new.entries.clone_from(&fitted.entries),
                }
            }
            if let [known] = &new[..] {
                let cells = slices.residuals.iter_mut().zip(&known.numbering);
                cells.for_each(|(residual, &at)| *residual -= known.entries[at]);
            }
        }
        for round in 0..if free.is_empty() { 0 } else { 4 } {
            if round > 0 {
                slices.reweigh(patch, 0.0, self.noise);
            }
            free.iter().for_each(|&(term, factor)| slices.update(term, factor));
        }

        let mut sums = vec![(0.0, 0.0); patch.block.0[mode].len()];
        let places = patch.block.numbering(|m| m == mode);
        for (&at, (own, normal)) in
            places.iter().zip(slices.cell_evidence(patch).zip(patch.normality()))
        {
            sums[at] = (sums[at].0 + own, sums[at].1 + normal);
        }
        let net = |(own, normal): (f64, f64)| freedom * (own - normal.max(0.0));
        let mut evidence = Vec::from_iter(sums.into_iter().map(net));
        for &(term, factor) in &free {
            let factor = &slices.terms[term][factor];
            let mut owners = vec![0; factor.entries.len()];
            factor.numbering.iter().zip(&places).for_each(|(&entry, &at)| owners[entry] = at);
            owners
                .iter()
                .zip(factor.costs(self.noise))
                .for_each(|(&at, cost)| evidence[at] -= cost);
        }
        evidence
    }
}
