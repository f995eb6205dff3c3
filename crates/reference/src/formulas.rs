//! The formulas of the passes, over matrices whose columns are fibres.

use std::f64::consts::LN_2;

use ndarray::{Array2, ArrayView1, ArrayView2, Zip};
use tenfold_core::{Contrast, FLOOR, Loss, Penalty, Rule, Summary};

pub(crate) fn summary<'a>(values: impl IntoIterator<Item = &'a f64>) -> Summary {
    let mut summary = Summary::default();
    for &value in values {
        if value.is_nan() {
            summary.missing += 1;
        } else {
            summary.min = summary.min.min(value);
            summary.max = summary.max.max(value);
            summary.sum += value;
            summary.squares += value * value;
        }
    }
    summary
}

/// `G(p)`, `G'(p)` and `G''(p)`.
pub(crate) fn contrast(contrast: Contrast, p: f64) -> [f64; 3] {
    match contrast {
        Contrast::LogCosh => {
            // `cosh` overflows, and `1 − tanh²` cancels.
            let decay = (-2.0 * p.abs()).exp();
            [p.abs() + decay.ln_1p() - LN_2, p.tanh(), 4.0 * decay / (1.0 + decay).powi(2)]
        }
        Contrast::Gaussian => {
            let bell = (-p * p / 2.0).exp();
            [-bell, p * bell, (1.0 - p * p) * bell]
        }
        Contrast::Kurtosis => [p.powi(4) / 4.0, p.powi(3), 3.0 * p * p],
    }
}

/// Takes one step of `rule` in each column of `h`.
pub(crate) fn nonnegative_step(
    rule: Rule,
    h: &mut Array2<f64>,
    p: &Array2<f64>,
    gram: ArrayView2<'_, f64>,
    l1: ArrayView1<'_, f64>,
) {
    match rule {
        Rule::Multiplicative => {
            let pull = gram.dot(h);
            Zip::indexed(h).and(p).and(&pull).for_each(|(k, _), h, p, pull| {
                *h = (*h * p / (pull + l1[k]).max(FLOOR)).max(FLOOR);
            });
        }
        Rule::Coordinate { rounds } => {
            for _ in 0..rounds {
                for k in 0..h.nrows() {
                    let mut slope = &p.row(k) - l1[k];
                    for (entry, row) in gram.row(k).iter().zip(h.rows()) {
                        slope.scaled_add(-entry, &row);
                    }
                    let step = |h: &mut f64, slope: &f64| *h = (*h + slope / gram[[k, k]]).max(0.0);
                    h.row_mut(k).zip_mut_with(&slope, step);
                }
            }
        }
    }
}

/// The model `basis · h` of data `x`, under a loss.
pub(crate) struct Fit<'a> {
    pub(crate) loss: Loss,
    pub(crate) missing: bool,
    pub(crate) basis: ArrayView2<'a, f64>,
}

impl Fit<'_> {
    /// `f(x, m)` for each entry, or zero where `x` is missing.
    fn each(&self, x: &Array2<f64>, m: &Array2<f64>, f: impl Fn(f64, f64) -> f64) -> Array2<f64> {
        Zip::from(x).and(m).map_collect(|&x, &m| match self.loss {
            _ if self.missing && x.is_nan() => 0.0,
            Loss::Frobenius => f(x, m),
            _ => f(x, m.max(FLOOR)),
        })
    }

    pub(crate) fn loss(&self, x: &Array2<f64>, h: &Array2<f64>) -> f64 {
        let divergence = |x: f64, m: f64| match self.loss {
            Loss::Frobenius => (x - m).powi(2) / 2.0,
            Loss::KullbackLeibler if x == 0.0 => m,
            Loss::KullbackLeibler => x * (x / m).ln() - x + m,
            Loss::ItakuraSaito => x / m - (x / m).ln() - 1.0,
        };
        self.each(x, &self.basis.dot(h), divergence).rows().into_iter().map(|row| row.sum()).sum()
    }

    /// `u = x m^(β−2)` and `v = m^(β−1)`. The loss's slope in `m` is `v − u`.
    pub(crate) fn gradient_parts(
        &self,
        x: &Array2<f64>,
        h: &Array2<f64>,
    ) -> (Array2<f64>, Array2<f64>) {
        let m = self.basis.dot(h);
        match self.loss {
            Loss::Frobenius => (self.each(x, &m, |x, _| x), self.each(x, &m, |_, m| m)),
            Loss::KullbackLeibler => (self.each(x, &m, |x, m| x / m), self.each(x, &m, |_, _| 1.0)),
            Loss::ItakuraSaito => {
                (self.each(x, &m, |x, m| x / (m * m)), self.each(x, &m, |_, m| 1.0 / m))
            }
        }
    }

    /// Takes one multiplicative step in each column of `h`.
    pub(crate) fn step(&self, x: &Array2<f64>, h: &mut Array2<f64>, penalty: Penalty<'_>) {
        let (u, v) = self.gradient_parts(x, h);
        let (up, down) = (self.basis.t().dot(&u), self.basis.t().dot(&v));
        Zip::indexed(h).and(&up).and(&down).for_each(|(k, _), h, up, down| {
            let ratio = up / (down + penalty.l1[k] + penalty.l2[k] * *h).max(FLOOR);
            let factor = if self.loss == Loss::ItakuraSaito { ratio.sqrt() } else { ratio };
            *h = (*h * factor).max(FLOOR);
        });
    }
}
