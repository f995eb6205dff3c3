//! The number of principal components: given, or chosen from the spectrum.

use std::f64::consts::{LN_2, PI, TAU};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenfold_core::{Error, Result, ensure, invalid};

/// How many principal components to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Components {
    /// As many as there are variables or samples.
    #[default]
    All,
    /// This many.
    Count(usize),
    /// The fewest that explain this share of the variance, between 0 and 1.
    Share(f64),
    /// The number with the greatest evidence, by Minka's approximation. It is 0 for white noise.
    Auto,
    /// The number that Bishop's Bayesian PCA leaves alive.
    Bayes,
}

impl From<usize> for Components {
    fn from(count: usize) -> Self {
        Self::Count(count)
    }
}

impl FromStr for Components {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "all" => Ok(Self::All),
            "auto" => Ok(Self::Auto),
            "bayes" => Ok(Self::Bayes),
            other => {
                other.parse().map(Self::Count).or(other.parse().map(Self::Share)).map_err(|_| {
                    invalid!(
                        "give a count, a share of the variance, all, auto or bayes, not `{text}`"
                    )
                })
            }
        }
    }
}

impl TryFrom<Value> for Components {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<Components> for Value {
    fn from(components: Components) -> Self {
        match components {
            Components::All => "all".into(),
            Components::Count(count) => count.into(),
            Components::Share(share) => share.into(),
            Components::Auto => "auto".into(),
            Components::Bayes => "bayes".into(),
        }
    }
}

impl Components {
    /// The count, if it does not depend on the values. Refuses what these sizes do not allow.
    pub(super) fn fixed(self, variables: usize, samples: usize) -> Result<Option<usize>> {
        ensure!(samples > 1, "a variance needs at least 2 samples, not {samples}");
        let most = variables.min(samples);
        match self {
            Self::All => return Ok(Some(most)),
            Self::Count(count) => {
                ensure!(
                    (1..=most).contains(&count),
                    "the components must number from 1 to {most} for {samples} samples of \
                     {variables} variables, not {count}"
                );
                return Ok(Some(count));
            }
            Self::Share(share) => {
                ensure!(
                    share > 0.0 && share < 1.0,
                    "the components must be a whole number, or a share between 0 and 1, not {share}"
                );
            }
            Self::Auto | Self::Bayes => {}
        }
        Ok(None)
    }

    /// The count for a whole `spectrum`, greatest first, whose first `rank` values are not rounding.
    pub(super) fn choose(self, spectrum: &[f64], rank: usize, samples: usize) -> usize {
        let rank = rank.min(spectrum.iter().filter(|&&value| value > 0.0).count());
        // A reference or a bridge empties a direction or two. With many empty, there is no noise.
        let noiseless = rank <= 1 || spectrum.len() - rank > (spectrum.len() / 4).max(1);
        let relative = || Vec::from_iter(spectrum[..rank].iter().map(|value| value / spectrum[0]));
        match self {
            Self::All => spectrum.len(),
            Self::Count(count) => count,
            Self::Share(share) => {
                let mut lacking = share * spectrum.iter().sum::<f64>();
                let is_enough = |value: &f64| {
                    lacking -= value;
                    lacking <= 0.0
                };
                spectrum.iter().position(is_enough).map_or(spectrum.len(), |last| last + 1)
            }
            Self::Auto | Self::Bayes if noiseless => rank,
            Self::Auto => by_evidence(&relative(), samples as f64),
            Self::Bayes => by_relevance(&relative(), samples as f64),
        }
    }
}

/// The dimension with the greatest Laplace approximation to the evidence (Minka, 2000).
fn by_evidence(spectrum: &[f64], samples: f64) -> usize {
    let len = spectrum.len();
    // Ties would give the logarithm of zero.
    let log_gap = |high: f64, low: f64| (high - low).max(f64::EPSILON * high).ln();
    // ln Γ(j / 2) at index j − 1.
    let mut log_gamma = vec![PI.ln() / 2.0, 0.0];
    (2..len).for_each(|j| log_gamma.push(log_gamma[j - 2] + ((j - 1) as f64 / 2.0).ln()));

    // `settled` holds the terms of the components so far that do not depend on the noise.
    let (mut settled, mut best) = (0.0, (f64::NEG_INFINITY, 0));
    for count in 0..len {
        let (kept, rest) = spectrum.split_at(count);
        if let Some((&last, earlier)) = kept.split_last() {
            let free = len - earlier.len();
            let curvature = rest.iter().map(|&low| log_gap(last, low)).sum::<f64>()
                + earlier.iter().map(|high| log_gap(last.recip(), high.recip())).sum::<f64>();
            settled += log_gamma[free - 1] - free as f64 / 2.0 * PI.ln() - LN_2;
            settled -= (samples * last.ln() + curvature) / 2.0;
        }
        let (k, left) = (count as f64, rest.len() as f64);
        let noise = rest.iter().sum::<f64>() / left;
        let parameters = len as f64 * k - k * (k - 1.0) / 2.0;
        let coupling: f64 = kept.iter().map(|high| log_gap(noise.recip(), high.recip())).sum();
        let evidence = settled - left / 2.0 * (samples * noise.ln() + coupling)
            + parameters / 2.0 * (TAU / samples).ln();
        if evidence > best.0 {
            best = (evidence, count);
        }
    }
    best.1
}

/// The columns that survive in Bayesian PCA (Bishop, 1999). At a fixed point they lie along the
/// principal axes, so its EM runs on the spectrum alone.
fn by_relevance(spectrum: &[f64], samples: f64) -> usize {
    let (len, ratio) = (spectrum.len(), spectrum.len() as f64 / samples);
    let threshold = (ratio.sqrt() + (1.0 + ratio).sqrt()).powi(2);
    let alive =
        |noise: f64| spectrum[..len - 1].partition_point(|&value| value > noise * threshold);
    let mut noise = spectrum[len / 2..].iter().sum::<f64>() / (len - len / 2) as f64;
    for _ in 0..1000 {
        let (kept, rest) = spectrum.split_at(alive(noise));
        let unexplained = |&value: &f64| {
            let middle = value - (1.0 + 2.0 * ratio) * noise;
            let root = (middle * middle - 4.0 * (1.0 + ratio) * ratio * noise * noise).max(0.0);
            let squared_length = (middle + root.sqrt()) / (2.0 + 2.0 * ratio);
            let share = noise / (squared_length + noise);
            share * (value * share + squared_length)
        };
        let total = kept.iter().map(unexplained).chain(rest.iter().copied()).sum::<f64>();
        if (std::mem::replace(&mut noise, total / len as f64) - noise).abs() < 1e-9 * noise {
            break;
        }
    }
    alive(noise)
}
