//! What an algorithm runs on: a backend's passes, checked and counted.

use ndarray::{Array2, ArrayView2};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;
use tenfold_core::{
    Access, Backend, Budget, Compared, Comparison, Counter, Error, Float, Map, Monitor, Result,
    Summary, Tensor, Totals, View, ensure, shape_text,
};
use tenfold_linalg::Matrix;

use crate::room::check_room;

/// One run of an algorithm on one backend.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Runs the passes.
    pub backend: &'a dyn Backend,
    /// Runs passes over tensors too small to repay a trip to a GPU. Elsewhere it is `backend`.
    pub host: &'a dyn Backend,
    /// Hears of progress. The backend reports to the same one.
    pub monitor: &'a Monitor,
    /// The host memory that copies of the input may take.
    pub budget: &'a Budget,
    /// The source of all randomness.
    pub seed: u64,
    /// Whether the caller answers [`Error::NeedsF64`] by running the job again in `f64`.
    pub may_refine: bool,
}

impl Job<'_> {
    /// This job, with its passes on the host.
    pub fn on_host(&self) -> Self {
        Self { backend: self.host, ..*self }
    }

    /// The rounding unit of the passes.
    pub fn epsilon(&self) -> f64 {
        self.backend.float().epsilon()
    }

    /// Hands the job back to be run in `f64`, unless it is already or the user has ruled that out.
    pub fn require_f64(&self) -> Result<()> {
        if self.may_refine && self.backend.float() == Float::F32 {
            Err(Error::NeedsF64)
        } else {
            Ok(())
        }
    }

    /// A generator that depends only on the seed and on `stream`.
    pub fn rng(&self, stream: u64) -> Pcg64 {
        Pcg64::seed_from_u64(self.seed ^ stream.wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }

    /// A matrix of standard normal values from [`Job::rng`].
    pub fn gaussian(&self, stream: u64, shape: (usize, usize)) -> Array2<f64> {
        let mut rng = self.rng(stream);
        Array2::from_shape_simple_fn(shape, || rng.sample(StandardNormal))
    }

    /// `x`, copied once if it is dear to read twice.
    pub fn rereadable<'t>(&self, x: &Tensor<'t>) -> Result<Tensor<'t>> {
        if x.source().access() == Access::Sequential && !x.is_resident() {
            self.monitor.begin_phase("reading the input", None)?;
            return x.spooled(self.budget, self.monitor);
        }
        Ok(x.clone())
    }

    /// `x` and the job to run passes over it: both on the host if it is too small to repay a GPU.
    pub fn nearby<'t>(&self, x: &Tensor<'t>) -> Result<(Self, Tensor<'t>)> {
        const SMALL: usize = 1 << 18;
        match x.len() <= SMALL && !x.is_counted() {
            true if x.is_resident() => Ok((self.on_host(), x.spooled(self.budget, self.monitor)?)),
            true => Ok((self.on_host(), x.clone())),
            false => Ok((*self, x.clone())),
        }
    }

    /// [`Backend::load`]
    pub fn load<'t>(&self, x: &Tensor<'t>) -> Result<Tensor<'t>> {
        self.monitor.begin_pass(x.len());
        Ok(self.backend.load(x)?.counted(x.is_counted()))
    }

    /// [`Backend::scan`] of the whole tensor.
    pub fn summary(&self, x: &Tensor<'_>) -> Result<Summary> {
        self.begin(x, None)?;
        Ok(self.backend.scan(x, None)?[0])
    }

    /// [`Backend::scan`] of each index of `mode`.
    pub fn summaries(&self, x: &Tensor<'_>, mode: usize) -> Result<Vec<Summary>> {
        self.begin(x, Some(mode))?;
        self.backend.scan(x, Some(mode))
    }

    /// [`Backend::product`]
    pub fn product(&self, x: &Tensor<'_>, mode: usize, matrix: &Matrix) -> Result<Tensor<'static>> {
        self.begin(x, Some(mode))?;
        check_matrix(x, mode, matrix.view())?;
        self.backend.product(x, mode, matrix.view())
    }

    /// [`Backend::contract`], for a caller that has seen to the shapes.
    pub(crate) fn contract(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: usize,
        matrix: &Matrix,
    ) -> Result<Tensor<'static>> {
        self.begin(x, Some(mode))?;
        self.backend.contract(x, mode, components, matrix.view())
    }

    /// [`Backend::gram`]
    pub fn gram(&self, x: &Tensor<'_>, mode: usize, y: Option<&Tensor<'_>>) -> Result<Array2<f64>> {
        self.begin(x, Some(mode))?;
        if let Some(y) = y {
            y.check_mode(mode)?;
            check_companion(x, mode, y, y.shape()[mode])?;
        }
        let shape = [x, y.unwrap_or(x)].map(|side| side.shape()[mode]);
        let bytes = 8.0 * shape[0] as f64 * shape[1] as f64;
        check_room(bytes, || format!("a {} Gram matrix", shape_text(&shape)))?;
        self.backend.gram(x, mode, y)
    }

    /// [`Backend::sweep`]
    pub fn sweep(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        projection: &Matrix,
        map: Map<'_>,
    ) -> Result<Totals> {
        self.begin(x, Some(mode))?;
        check_matrix(x, mode, projection.view())?;
        if let Map::Nonnegative { weights, .. } = &map {
            check_companion(x, mode, weights, projection.nrows())?;
        }
        self.backend.sweep(x, mode, projection.view(), map)
    }

    /// [`Backend::compare`], with the transpose of its basis: one row for each component.
    pub fn compare(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: &Matrix,
        weights: &mut Tensor<'static>,
        comparison: Comparison<'_>,
    ) -> Result<Compared> {
        self.begin(x, Some(mode))?;
        check_matrix(x, mode, components.view())?;
        check_companion(x, mode, weights, components.nrows())?;
        self.backend.compare(x, mode, components.t(), weights, comparison)
    }

    /// The sum of the squares of `x − componentsᵀ weights`, over the entries that are not NaN.
    pub fn residual(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: &Matrix,
        weights: &Tensor<'static>,
    ) -> Result<f64> {
        let comparison = Comparison { measure: true, missing: true, ..Comparison::default() };
        Ok(2.0 * self.compare(x, mode, components, &mut weights.clone(), comparison)?.loss)
    }

    /// Checks and counts a pass over `x`.
    pub(crate) fn begin(&self, x: &Tensor<'_>, mode: Option<usize>) -> Result<()> {
        ensure!(!x.is_empty(), "the tensor is empty: its shape is {}", shape_text(x.shape()));
        mode.map_or(Ok(()), |mode| x.check_mode(mode))?;
        self.monitor.count(Counter::Passes, x.is_counted().into());
        self.monitor.begin_pass(x.len());
        Ok(())
    }
}

fn check_matrix(x: &Tensor<'_>, mode: usize, matrix: ArrayView2<'_, f64>) -> Result<()> {
    ensure!(
        matrix.ncols() == x.shape()[mode] && matrix.nrows() > 0,
        "a {} matrix cannot multiply mode {mode} of a {} tensor, which has length {}",
        shape_text(matrix.shape()),
        shape_text(x.shape()),
        x.shape()[mode]
    );
    Ok(())
}

fn check_companion(x: &Tensor<'_>, mode: usize, y: &Tensor<'_>, len: usize) -> Result<()> {
    ensure!(
        mode < y.ndim() && !y.is_empty() && y.view(mode) == View { len, ..x.view(mode) },
        "a {} tensor does not pair with a {} tensor along mode {mode}",
        shape_text(y.shape()),
        shape_text(x.shape())
    );
    Ok(())
}
