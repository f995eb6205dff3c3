//! The truncated singular value decomposition of any unfolding.

use std::ops::Range;

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};
use tenfold_core::{Record, Result, Tensor, ensure};
use tenfold_linalg::{self as linalg, Matrix, product, scale_rows};

use crate::canonical::signs;
use crate::input::{Input, Missing};
use crate::krylov::Eigenpairs;
use crate::method::brief;
use crate::new_data::features_of;
use crate::room::check_factor_room;
use crate::stopping::check_tol;
use crate::subspace::{Accuracy, leading, require_resolved};
use crate::unfolding::{FIBRE, Unfolding};
use crate::{Factor, Fit, Folding, Job, Method, Model, Modes};

/// The settings of a truncated SVD.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SvdSettings {
    /// The number of singular triplets.
    pub rank: usize,
    /// The axes that number the rows of the unfolding. Default: axis 0.
    pub mode: Modes,
    /// The most passes of power iteration. Default: 50.
    pub max_iter: usize,
    /// Stop once no singular value's relative error is estimated above this. Default: 1e-4.
    pub tol: f64,
    /// A model to start from.
    #[serde(skip)]
    pub start: Option<Svd>,
}

impl SvdSettings {
    /// The default settings for `rank` triplets.
    pub fn new(rank: usize) -> Self {
        Self { rank, ..Self::default() }
    }
}

impl Default for SvdSettings {
    fn default() -> Self {
        Self { rank: 1, mode: Modes::default(), max_iter: 50, tol: 1e-4, start: None }
    }
}

/// An unfolding as `u · diag(s) · vt`.
#[derive(Clone, Debug)]
pub struct Svd {
    /// Orthonormal columns, each with its largest entry positive.
    pub u: Array2<f64>,
    /// The singular values, greatest first.
    pub s: Array1<f64>,
    /// Orthonormal rows.
    pub vt: Array2<f64>,
    /// The tensor and mode of the unfolding.
    pub folding: Folding,
}

impl Method for SvdSettings {
    const NAME: &'static str = "svd";
    type Model = Svd;

    fn fit(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Svd, Fit)> {
        let (rows, columns) = self.mode.unfolded(x.shape())?;
        check_tol(self.tol)?;
        ensure!(self.max_iter > 0, "max_iter must be at least 1");
        ensure!(
            x.is_empty() || (1..=rows.min(columns)).contains(&self.rank),
            "the rank must be from 1 to {} for a {rows} x {columns} unfolding, not {}",
            rows.min(columns),
            self.rank
        );
        check_factor_room([(self.rank, rows + columns)])?;
        let folding = Folding::of(x, &self.mode);
        self.start.as_ref().map_or(Ok(()), |start| folding.check(&start.u, &start.vt))?;
        let input = Input::check(job, x, Missing::Refused)?;
        let (matrix, transposed) = Unfolding::short_side(&input.tensor, &self.mode)?;
        job.monitor.begin_phase("power iteration", Some(self.max_iter))?;
        let matrix = matrix.loaded(job)?;

        let accuracy = Accuracy { tol: self.tol, max_iter: self.max_iter, reported: true };
        let start =
            self.start.as_ref().map(|svd| if transposed { svd.vt.view() } else { svd.u.t() });
        let (pairs, mut fit) = leading(job, &matrix, self.rank, accuracy, start.as_deref())?;
        require_resolved(job, &pairs.values.to_vec())?;

        job.monitor.begin_phase("projecting", None)?;
        let basis = matrix.to_stored(&pairs.vectors);
        let projected = job.product(&matrix.tensor, FIBRE, &basis)?;
        let Triplets { mut short, values, mut long } =
            Triplets::new(job, &matrix, &pairs.vectors, &projected)?;
        let measure = || job.residual(&matrix.tensor, FIBRE, &basis, &projected);
        fit.relative_error =
            Some(input.true_error(job, input.summary.squares - values.dot(&values), measure)?);

        let signs = signs(if transposed { &long } else { &short });
        scale_rows(&mut short, &signs);
        scale_rows(&mut long, &signs);
        let (ut, vt) = if transposed { (long, short) } else { (short, long) };
        Ok((Svd { u: ut.reversed_axes(), s: values * input.scale, vt, folding }, fit))
    }

    fn work(&self, _: &[usize]) -> f64 {
        7.0 * (self.rank as f64 + 5.0)
    }

    fn start_from(&mut self, arrays: &Record<'_>) -> Result<()> {
        self.start = Some(Svd::from_record(arrays)?);
        Ok(())
    }
}

/// Singular values, with vectors over the entries of a fibre and over the fibres, as rows.
pub(crate) struct Triplets {
    pub(crate) short: Array2<f64>,
    pub(crate) values: Array1<f64>,
    pub(crate) long: Array2<f64>,
}

impl Triplets {
    /// The SVD of the part of `x` within `basis`, given the companion of its coordinates there.
    pub(crate) fn new(
        job: &Job<'_>,
        x: &Unfolding<'_>,
        basis: &Matrix,
        projected: &Tensor<'_>,
    ) -> Result<Self> {
        // The coordinates are nearly orthogonal already, so their Gram matrix loses nothing unless
        // the values span many decades.
        let Eigenpairs { values, vectors: mut rotation } =
            Eigenpairs::of(&job.gram(projected, FIBRE, None)?)?;
        if values[values.len() - 1] <= (16.0 * job.epsilon()).max(1e-8) * values[0] {
            let (rotation, values, long) = linalg::svd(&x.rows_of(projected)?)?;
            return Ok(Self { short: product(&rotation.t(), basis), values, long });
        }
        let (short, values) = (product(&rotation, basis), values.sqrt());
        scale_rows(&mut rotation, &values.recip());
        Ok(Self { short, values, long: x.rows_of(&job.product(projected, FIBRE, &rotation)?)? })
    }
}

impl Model for Svd {
    fn record(&self) -> Record<'_> {
        self.folding.record().with("u", &self.u).with("s", &self.s).with("vt", &self.vt)
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let (u, s, vt): (Array2<_>, Array1<_>, Array2<_>) =
            (record.array("u")?, record.array("s")?, record.array("vt")?);
        ensure!(s.len() == u.ncols(), "{} singular values for {} vectors", s.len(), u.ncols());
        Ok(Self { folding: Folding::from_record(record, &u, &vt)?, u, s, vt })
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        vec![("rank", self.s.len().to_string()), ("singular values", brief(self.s.iter().copied()))]
    }

    fn shape(&self) -> Option<Vec<usize>> {
        Some(self.folding.shape.clone())
    }

    fn factors(&self) -> Vec<Factor> {
        self.folding.factors(("u", &self.u), ("vt", &self.vt))
    }

    fn block(&self, job: &Job<'_>, ranges: &[Range<usize>]) -> Result<Tensor<'static>> {
        self.folding.block(job, (&(&self.u * &self.s), &self.vt), ranges)
    }

    /// A row of coordinates for each new row of the unfolding, as in `u · diag(s)`, or for each
    /// new column if the samples lie along an axis of the columns.
    fn transform(
        &self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: Option<usize>,
    ) -> Result<Tensor<'static>> {
        let (axes, held) = self.folding.held((&self.u, &self.vt), x, mode)?;
        let input = Input::check(job, x, Missing::Refused)?;
        let matrix = Unfolding::new(&input.tensor, &axes)?;
        let scores =
            matrix.rows_of(&job.product(&matrix.tensor, FIBRE, &matrix.to_stored(&held))?)?;
        Ok(features_of(scores.reversed_axes(), &input, 0, &[]))
    }
}
