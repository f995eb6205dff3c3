//! Nonnegative matrix factorisation of any unfolding.
//!
//! The factor of the short side, the *components*, is kept on the host. That of the long side,
//! the *weights*, stays on the device, and is updated in the same pass that reads the data.

mod descent;
mod features;
mod masked;
mod penalty;
mod start;

use std::ops::Range;

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use tenfold_core::{Loss, Record, Result, Tensor, ensure, invalid};
use tenfold_linalg::{normalize_rows, row_norms, scale_rows};

use crate::canonical::ranked;
use crate::input::{Input, Missing, first_where};
use crate::method::brief;
use crate::missing::undetermined_note;
use crate::room::check_factor_room;
use crate::stopping::check_tol;
use crate::unfolding::Unfolding;
use crate::{Factor, Fit, Folding, Job, Method, Model, Modes};

/// The settings of a nonnegative matrix factorisation.
///
/// Each penalty weighs one factor with the other at unit norm, so that no rescaling can dodge it,
/// and is relative to the size of the data, so that one value suits any unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NmfSettings {
    /// The number of components.
    pub rank: usize,
    /// The axes that number the rows of the unfolding. Default: axis 0.
    pub mode: Modes,
    /// The divergence to minimise. Default: Frobenius.
    pub loss: Loss,
    /// Default: HALS for the Frobenius loss, and multiplicative updates for the others.
    pub solver: Option<NmfSolver>,
    /// How to start where there is no `start`. Default: NNDSVD.
    pub init: NmfInit,
    /// An L1 penalty that makes `w` sparse. Useful values are below 1. Default: 0.
    pub l1_w: f64,
    /// An L1 penalty that makes `h` sparse. Default: 0.
    pub l1_h: f64,
    /// An L2 penalty on each component. Default: 0.
    pub l2: f64,
    /// The most iterations, of one pass each. Default: 1000.
    pub max_iter: usize,
    /// Stop once ten iterations lower the error by less than this share each. Default: 1e-4.
    pub tol: f64,
    /// A `(w, h)` to start from.
    #[serde(skip)]
    pub start: Option<(Array2<f64>, Array2<f64>)>,
}

/// How the factors of an NMF are updated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NmfSolver {
    /// Hierarchical alternating least squares, with momentum. For the Frobenius loss only.
    Hals,
    /// Lee and Seung's multiplicative updates.
    Mu,
}

/// Where an NMF starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NmfInit {
    /// The nonnegative parts of the leading singular vectors.
    #[default]
    Nndsvd,
    /// Values drawn from the seed.
    Random,
}

impl NmfSettings {
    /// The default settings for `rank` components.
    pub fn new(rank: usize) -> Self {
        Self { rank, ..Self::default() }
    }

    fn solver(&self) -> NmfSolver {
        self.solver.unwrap_or(if self.loss == Loss::Frobenius {
            NmfSolver::Hals
        } else {
            NmfSolver::Mu
        })
    }

    fn check(&self, folding: &Folding) -> Result<()> {
        let (rows, columns) = self.mode.unfolded(&folding.shape)?;
        check_tol(self.tol)?;
        ensure!(
            rows * columns == 0 || (1..=rows.max(columns)).contains(&self.rank),
            "the rank must be from 1 to {} for a {rows} x {columns} unfolding, not {}",
            rows.max(columns),
            self.rank
        );
        ensure!(
            self.loss == Loss::Frobenius || self.solver() == NmfSolver::Mu,
            "the hals solver minimises only the frobenius loss: use the solver mu"
        );
        for (name, value) in [("l1_w", self.l1_w), ("l1_h", self.l1_h), ("l2", self.l2)] {
            ensure!(
                (0.0..f64::INFINITY).contains(&value),
                "{name} must be zero or more, not {value}"
            );
        }
        check_factor_room([(self.rank, rows + columns)])?;
        if let Some((w, h)) = &self.start {
            folding.check(w, h)?;
            ensure!(w.ncols() == self.rank, "the start has rank {}, not {}", w.ncols(), self.rank);
            let valid = w.iter().chain(h).all(|value| (0.0..f64::INFINITY).contains(value));
            ensure!(valid, "the start must be finite and nonnegative");
        }
        Ok(())
    }
}

impl Default for NmfSettings {
    fn default() -> Self {
        Self {
            rank: 1,
            mode: Modes::default(),
            loss: Loss::default(),
            solver: None,
            init: NmfInit::default(),
            l1_w: 0.0,
            l1_h: 0.0,
            l2: 0.0,
            max_iter: 1000,
            tol: 1e-4,
            start: None,
        }
    }
}

/// An unfolding as `w · h`, both nonnegative.
#[derive(Clone, Debug)]
pub struct Nmf {
    /// Unit columns, with the most energy first.
    pub w: Array2<f64>,
    /// Rows that carry the scale.
    pub h: Array2<f64>,
    /// The divergence that was minimised.
    pub loss: Loss,
    /// The tensor and mode of the unfolding.
    pub folding: Folding,
}

impl Method for NmfSettings {
    const NAME: &'static str = "nmf";
    type Model = Nmf;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Nmf, Fit)> {
        let folding = Folding::of(x, &self.mode);
        self.check(&folding)?;
        let input = Input::check(job, x, Missing::Allowed)?;
        check_values(&input, self.loss)?;
        let (matrix, transposed) = Unfolding::short_side(&input.tensor, &self.mode)?;
        job.monitor.begin_phase("finding a start", None)?;
        let matrix = matrix.loaded(job)?;
        let start = start::factors(job, &input, &matrix, self, transposed)?;
        let is_masked_hals = input.summary.missing > 0 && self.solver() == NmfSolver::Hals;
        let run = if is_masked_hals { masked::run } else { descent::run };
        let (mut short, mut long, mut fit) = run(job, &input, &matrix, self, transposed, start)?;
        let mut sides = ["the rows", "the columns"];
        sides.rotate_left(transposed.into());
        let undetermined = masked::undetermined(job, &input, &matrix)?;
        for ((factor, indices), side) in
            [&mut short, &mut long].into_iter().zip(undetermined).zip(sides)
        {
            indices.iter().for_each(|&index| factor.column_mut(index).fill(0.0));
            fit.notes.extend(undetermined_note(side, &indices));
        }

        let (mut wt, mut h) = if transposed { (long, short) } else { (short, long) };
        let norms = normalize_rows(&mut wt);
        let order = ranked(&(row_norms(&h) * &norms));
        scale_rows(&mut h, &(norms * input.scale));
        let (w, h) = (wt.select(Axis(0), &order).reversed_axes(), h.select(Axis(0), &order));
        Ok((Nmf { w, h, loss: self.loss, folding }, fit))
    }

    fn work(&self, _: &[usize]) -> f64 {
        let products = if self.loss == Loss::Frobenius { 2.0 } else { 5.0 };
        let iterations = if self.tol > 0.0 { self.max_iter.min(100) } else { self.max_iter };
        products * self.rank.max(8) as f64 * iterations as f64
    }

    fn start_from(&mut self, arrays: &Record<'_>) -> Result<()> {
        self.start = Some((arrays.array("w")?, arrays.array("h")?));
        Ok(())
    }
}

fn check_values(input: &Input<'_>, loss: Loss) -> Result<()> {
    let needs_positive = loss == Loss::ItakuraSaito;
    let offends = |value: f64| value < 0.0 || (needs_positive && value == 0.0);
    if !offends(input.summary.min) {
        return Ok(());
    }
    let (index, value) = first_where(&input.tensor.scaled(input.scale), offends)?;
    let need = if needs_positive {
        "the Itakura-Saito loss needs positive"
    } else {
        "NMF needs nonnegative"
    };
    Err(invalid!("{need} data, but the value at index {index:?} is {}", value_text(value)))
}

/// A value as the user's file has it, without the digits that widening an `f32` adds.
fn value_text(value: f64) -> String {
    if f64::from(value as f32) == value {
        format!("{:?}", value as f32)
    } else {
        format!("{value:?}")
    }
}

impl Model for Nmf {
    fn record(&self) -> Record<'_> {
        self.folding.record().with_field("loss", self.loss).with("w", &self.w).with("h", &self.h)
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let (w, h): (Array2<_>, Array2<_>) = (record.array("w")?, record.array("h")?);
        Ok(Self {
            folding: Folding::from_record(record, &w, &h)?,
            loss: record.field("loss")?,
            w,
            h,
        })
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        vec![("rank", self.h.nrows().to_string()), ("component norms", brief(row_norms(&self.h)))]
    }

    fn factors(&self) -> Vec<Factor> {
        self.folding.factors(("w", &self.w), ("h", &self.h))
    }

    fn shape(&self) -> Option<Vec<usize>> {
        Some(self.folding.shape.clone())
    }

    fn block(&self, job: &Job<'_>, ranges: &[Range<usize>]) -> Result<Tensor<'static>> {
        self.folding.block(job, (&self.w, &self.h), ranges)
    }

    fn transform(
        &self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: Option<usize>,
    ) -> Result<Tensor<'static>> {
        features::of(self, job, x, mode)
    }
}
