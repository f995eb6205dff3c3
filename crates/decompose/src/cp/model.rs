//! The CP model.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use tenfold_core::{Layout, Record, Result, Tensor, ensure, invalid};
use tenfold_linalg::{in_rows, normalize_rows, row_gram, scale_rows};

use super::algebra::{check_factors, row_products};
use super::als::Factors;
use super::contractions::Contractions;
use crate::canonical::{ranked, signs};
use crate::equations::{Equations, Gram, pair_products};
use crate::input::{Input, Missing};
use crate::method::brief;
use crate::missing::{Observed, Undetermined};
use crate::new_data::{features_of, sample_axis};
use crate::{Factor, Folding, Job, Model};

/// Two components whose congruence is below this mostly cancel each other.
const DIVERGING: f64 = -0.85;

/// A tensor as `Σ weights[k] · factors[0][:, k] ∘ factors[1][:, k] ∘ …`.
#[derive(Clone, Debug)]
pub struct Cp {
    /// The norm of each component, greatest first.
    pub weights: Array1<f64>,
    /// For each mode, unit columns with their largest entry positive. The last mode that is free
    /// to takes the component's sign instead.
    pub factors: Vec<Array2<f64>>,
    /// The modes whose factors were kept nonnegative.
    pub nonnegative: Vec<usize>,
}

impl Cp {
    /// The canonical form of the model with these rows. Weights below `least` count as zero.
    pub(super) fn from_rows(mut rows: Factors, nonnegative: &[bool], least: f64) -> Self {
        let mut weights = normalize(&mut rows);
        weights.mapv_inplace(|weight| if weight > least { weight } else { 0.0 });
        if let Some(last) = nonnegative.iter().rposition(|&bound| !bound) {
            for mode in 0..last {
                let signs = signs(&rows[mode]);
                scale_rows(&mut rows[mode], &signs);
                scale_rows(&mut rows[last], &signs);
            }
        }
        let order = ranked(&weights);
        let factor = |mut rows: Array2<f64>| {
            let level = (rows.ncols() as f64).sqrt().recip();
            (0..rows.nrows())
                .filter(|&k| weights[k] == 0.0)
                .for_each(|k| rows.row_mut(k).fill(level));
            rows.select(Axis(0), &order).reversed_axes()
        };
        Self {
            factors: rows.into_iter().map(factor).collect(),
            weights: weights.select(Axis(0), &order),
            nonnegative: (0..nonnegative.len()).filter(|&mode| nonnegative[mode]).collect(),
        }
    }

    /// The factors with a row for each component, and the weights in the first.
    pub(super) fn rows(&self) -> Factors {
        let mut rows = Vec::from_iter(self.factors.iter().map(|factor| in_rows(factor.t())));
        scale_rows(&mut rows[0], &self.weights);
        rows
    }

    /// The components that nearly cancel another. They are the mark of data that has no best fit
    /// at this rank: they grow without bound as the fit improves, and mean nothing on their own.
    pub fn diverging(&self) -> Vec<usize> {
        let congruence = hadamard_gram(self.factors.iter().map(|factor| factor.t()));
        let live = || (0..self.weights.len()).filter(|&k| self.weights[k] > 0.0);
        let cancel = |k: usize, l: usize| {
            let (a, b) = (self.weights[k], self.weights[l]);
            2.0 * congruence[[k, l]] / (a / b + b / a) < DIVERGING
        };
        live().filter(|&k| live().any(|l| cancel(k, l))).collect()
    }
}

/// Scales all rows to unit length, and returns each component's norm.
pub(super) fn normalize(rows: &mut [Array2<f64>]) -> Array1<f64> {
    rows.iter_mut().fold(Array1::ones(1), |weights, rows| normalize_rows(rows) * weights)
}

/// The Gram matrix of the Khatri-Rao product of `rows`.
fn hadamard_gram<'m>(rows: impl Iterator<Item = ArrayView2<'m, f64>>) -> Array2<f64> {
    rows.fold(Array2::ones((1, 1)), |all, rows| row_gram(&rows) * all)
}

/// The sum of the squares of `x` less the model with these rows, over the entries that are not NaN.
pub(super) fn residual_of(job: &Job<'_>, x: &Tensor<'_>, rows: &[Array2<f64>]) -> Result<f64> {
    // The Khatri-Rao product of the other modes is least beside the longest, but a very long
    // fibre would not fit a tile.
    let len = |mode: &usize| x.shape()[*mode];
    let fits = |mode: &usize| len(mode).saturating_mul(len(mode)) <= x.len().max(1 << 24);
    let mode = (0..x.ndim()).max_by_key(|mode| (fits(mode), len(mode))).unwrap_or(0);
    let (rank, layout) = (rows[0].nrows(), x.layout());
    let place = layout.order().iter().position(|&axis| axis == mode).unwrap_or(0);
    let ones = Array2::ones((rank, 1));
    let products = |axes: &[usize]| {
        row_products([ones.view()].into_iter().chain(axes.iter().map(|&axis| rows[axis].view())))
    };
    let (slow, fast) = (products(&layout.order()[..place]), products(&layout.order()[place + 1..]));
    let companion = layout.with_len(mode, rank)?;
    let weights =
        Tensor::computed(companion, tenfold_core::Access::Random, move |start, out: &mut [f64]| {
            let (mut run, mut index) = (start / fast.ncols(), start % fast.ncols());
            for value in out {
                *value = slow[[run % rank, run / rank]] * fast[[run % rank, index]];
                index += 1;
                if index == fast.ncols() {
                    (run, index) = (run + 1, 0);
                }
            }
            Ok(())
        });
    job.residual(x, mode, &rows[mode], &weights)
}

impl Model for Cp {
    fn record(&self) -> Record<'_> {
        Record::default()
            .with_field("nonnegative", &self.nonnegative)
            .with_field("diverging", self.diverging())
            .with("weights", &self.weights)
            .with_list("factor", &self.factors)
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let model = Self {
            weights: record.array("weights")?,
            factors: record.list("factor")?,
            nonnegative: record.field::<Option<_>>("nonnegative")?.unwrap_or_default(),
        };
        let shape = Vec::from_iter(model.factors.iter().map(|factor| factor.nrows()));
        ensure!(!shape.is_empty(), "the model has no array `factor_0`");
        Layout::c(&shape)?;
        let factors = Vec::from_iter(model.factors.iter().map(|factor| factor.view()));
        check_factors(&factors, &shape, model.weights.len(), None)?;
        Ok(model)
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        vec![
            ("rank", self.weights.len().to_string()),
            ("weights", brief(self.weights.iter().copied())),
        ]
    }

    fn factors(&self) -> Vec<Factor> {
        Factor::of_each_mode(&self.factors)
    }

    fn shape(&self) -> Option<Vec<usize>> {
        Some(self.factors.iter().map(|factor| factor.nrows()).collect())
    }

    fn block(&self, job: &Job<'_>, ranges: &[Range<usize>]) -> Result<Tensor<'static>> {
        let shape = Vec::from_iter(ranges.iter().map(Range::len));
        let longest = (0..shape.len()).max_by_key(|&mode| shape[mode]).unwrap_or(0);
        let part = |mode: usize| self.factors[mode].slice(s![ranges[mode].clone(), ..]);
        let others = (0..shape.len()).filter(|&mode| mode != longest);
        let weights = self.weights.view().insert_axis(Axis(1));
        let rest = row_products(
            [weights].into_iter().chain(others.map(|mode| part(mode).reversed_axes())),
        );
        let whole = Vec::from_iter(shape.iter().map(|&len| 0..len));
        Folding { shape, mode: longest.into() }.block(job, (&part(longest), &rest), &whole)
    }

    /// A row for each sample: its factor row, weights included, with the other factors held.
    fn transform(
        &self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: Option<usize>,
    ) -> Result<Tensor<'static>> {
        let mode = sample_axis(&self.shape().unwrap_or_default(), x, mode)?.ok_or_else(|| {
            invalid!(
                "the new data has the model's own shape, so give the mode that counts its samples"
            )
        })?;
        let input = Input::check(job, x, Missing::Allowed)?;
        let data = Observed::new(job, &input.tensor, input.summary.missing > 0)?;
        let live = self.weights.mapv(|weight| f64::from(weight > 0.0));
        let mut rows =
            Vec::from_iter(self.factors.iter().map(|factor| (factor * &live).reversed_axes()));
        rows[mode] = Array2::ones((live.len(), 1));

        let shared = hadamard_gram(rows.iter().map(|rows| rows.view()));
        let pairs = data.mask.map(|mask| {
            Contractions::once(
                job,
                &mask,
                rows.iter().map(|rows| pair_products(rows)).collect(),
                mode,
            )
        });
        let pairs = pairs.transpose()?.map(in_rows);
        let target = in_rows(Contractions::once(job, &data.values, rows, mode)?);
        let gram = pairs.as_ref().map_or(Gram::Shared(shared.view()), |own| Gram::Each(own.view()));
        let equations = Equations { target: target.view(), gram, epsilon: job.epsilon() };
        let features = equations.solution(self.nonnegative.contains(&mode)).reversed_axes();
        let empty = Undetermined::of(job, &input)?;
        Ok(features_of(features, &input, 0, &empty.0[mode]))
    }
}
