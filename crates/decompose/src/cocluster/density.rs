//! The distribution of a sample, whatever its shape: robust summaries, and a histogram.

use std::f64::consts::TAU;

/// The share of a cocluster's cells that may follow the background instead.
pub(super) const STRAYS: f64 = 0.01;

/// The median of `values`, which it reorders, or zero if there is none.
pub(super) fn median(values: &mut [f64]) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// The standard deviation of normal values that have these `sizes`, judged by the middle one.
pub(super) fn typical(sizes: impl IntoIterator<Item = f64>) -> f64 {
    1.4826 * median(&mut Vec::from_iter(sizes.into_iter().map(f64::abs)))
}

/// Where most of a sample lies. Values far from there have no say.
#[derive(Clone, Copy)]
pub(super) struct Bulk {
    pub(super) centre: f64,
    /// For normal values, their standard deviation. It is zero only if all are equal.
    pub(super) spread: f64,
}

impl Bulk {
    pub(super) fn of(values: &[f64]) -> Self {
        let mut centre = median(&mut values.to_vec());
        let deviations = || values.iter().map(|value| (value - centre).abs());
        let mut spread = match typical(deviations()) {
            0.0 => deviations().sum::<f64>() / values.len().max(1) as f64,
            spread => spread,
        };
        let first = spread;
        for _ in 0..4 {
            let near = values.iter().map(|value| value - centre).filter(|d| d.abs() < 2.5 * spread);
            let add = |(count, sum, squares), d| (count + 1.0, sum + d, squares + d * d);
            let (count, sum, squares) = near.fold((f64::MIN_POSITIVE, 0.0, 0.0), add);
            centre += sum / count;
            // Normal values cut at 2.5 deviations keep this share of their variance.
            spread = (squares / count / 0.911).sqrt().max(first / 2.0);
        }
        Self { centre, spread }
    }
}

/// How far a sample's values are discrete.
pub(super) struct Ties {
    /// The usual step between neighbouring distinct values: 1 for counts, and next to nothing for
    /// measurements.
    pub(super) step: f64,
    /// Each value that makes up 1% of the sample, ascending, and one over its share.
    common: Vec<(f64, f64)>,
}

impl Ties {
    pub(super) fn of(mut values: Vec<f64>) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        let ties = values.chunk_by(|a, b| a == b).filter(|tie| tie.len() > values.len() / 100);
        let common = ties.map(|tie| (tie[0], values.len() as f64 / tie.len() as f64)).collect();
        values.dedup();
        let step = median(&mut Vec::from_iter(values.windows(2).map(|pair| pair[1] - pair[0])));
        Self { step, common }
    }

    /// `rarity`, but no rarer than `value` is. Offsets smear a common value over many bins.
    pub(super) fn bound(&self, value: f64, rarity: Rarity) -> Rarity {
        match self.common.get(self.common.partition_point(|&(common, _)| common < value)) {
            Some(&(common, odds)) if common == value => {
                Rarity { odds: odds.min(rarity.odds), ..rarity }
            }
            _ => rarity,
        }
    }
}

/// How unlikely a value is.
#[derive(Clone, Copy)]
pub(super) struct Rarity {
    /// One over the density there.
    inverse_density: f64,
    /// One over the probability of its bin. No model can be likelier than the sample by more.
    odds: f64,
    /// The log of the [`Rarity::ratio`] of the standard normal density. A block must beat that
    /// too, or it would gain from the histogram's roughness and from other blocks' values in it.
    pub(super) normal: f64,
}

impl Rarity {
    /// How many times likelier the value is in a cocluster that gives it this `density`.
    pub(super) fn ratio(&self, density: f64) -> f64 {
        STRAYS + (1.0 - STRAYS) * (density * self.inverse_density).min(self.odds)
    }

    /// The same for values that are `scale` times as large.
    pub(super) fn scaled(self, scale: f64) -> Self {
        Self { inverse_density: self.inverse_density * scale, ..self }
    }
}

/// A histogram whose bins hold equally many values, but fewer in the tails. Ties share a bin.
pub(super) struct Histogram {
    /// The edges between the bins.
    edges: Vec<f64>,
    bins: Vec<Rarity>,
}

impl Histogram {
    pub(super) fn of(mut values: Vec<f64>) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        let count = values.len();
        let mut ends = vec![0];
        let mut end = 0;
        for tie in values.chunk_by(|a, b| a == b) {
            let start = ends[ends.len() - 1];
            let enough = (start.min(count - start) / 2).min(count.isqrt()).max(2);
            if tie.len() >= enough && end > start {
                ends.push(end);
            }
            end += tie.len();
            if end - start >= enough || end == count {
                ends.push(end);
            }
        }
        if ends.len() <= 2 {
            let only = Rarity { inverse_density: 0.0, odds: 1.0, normal: 0.0 };
            return Self { edges: vec![], bins: vec![only] };
        }
        let inner = &ends[1..ends.len() - 1];
        let edges = Vec::from_iter(inner.iter().map(|&end| values[end - 1].midpoint(values[end])));
        // An outer bin reaches as far beyond its values as it does toward its neighbour.
        let lowest = values[0] - (edges[0] - values[ends[1] - 1]);
        let highest = values[count - 1] + (values[ends[edges.len()]] - edges[edges.len() - 1]);
        let bounds = [&[lowest], &edges[..], &[highest]].concat();
        let bin = |(ends, bounds): (&[usize], &[f64])| {
            let odds = count as f64 / (ends[1] - ends[0]) as f64;
            let rarity =
                Rarity { inverse_density: odds * (bounds[1] - bounds[0]), odds, normal: 0.0 };
            let middle = values[ends[0].midpoint(ends[1])];
            Rarity {
                normal: rarity.ratio((-0.5 * middle * middle).exp() / TAU.sqrt()).ln(),
                ..rarity
            }
        };
        Self { bins: ends.windows(2).zip(bounds.windows(2)).map(bin).collect(), edges }
    }

    pub(super) fn rarity(&self, value: f64) -> Rarity {
        self.bins[self.edges.partition_point(|&edge| edge < value)]
    }
}
