//! The threaded SIMD backend of Tenfold.
//!
//! A pass walks the tensor in *panels* of a few hundred KiB. Each is decoded once into an aligned
//! block that stays in cache for every product of the pass, while the next is prefetched.

mod block;
mod compare;
mod contract;
mod contrast;
mod divergence;
mod gram;
mod kernel;
mod lanes;
mod operand;
mod panel;
mod prefetch;
mod product;
mod scan;
mod shared;
mod sweep;
mod threads;
mod tiling;
mod transpose;
mod weights;
mod wide;

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use tenfold_core::{
    Access, Backend, Budget, Compared, Comparison, Float, Map, Monitor, Result, Summary, Tensor,
    Totals,
};

/// The CPU, for one job.
pub struct Cpu {
    float: Float,
    budget: Budget,
    monitor: Arc<Monitor>,
}

impl Cpu {
    /// A backend that computes in `float`. Results past `budget` go to scratch files.
    pub fn new(float: Float, budget: Budget, monitor: Arc<Monitor>) -> Self {
        Self { float, budget, monitor }
    }
}

/// The SIMD instructions that passes use on this machine.
pub fn instruction_set() -> &'static str {
    match tenfold_core::simd() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        pulp::Arch::Neon(_) => "NEON",
        _ => "no SIMD",
    }
}

/// Calls a pass with the Rust type of a [`Float`].
macro_rules! in_float {
    ($float:expr, $module:ident::$pass:ident($($argument:expr),*)) => {
        match $float {
            Float::F32 => $module::$pass::<f32>($($argument),*),
            Float::F64 => $module::$pass::<f64>($($argument),*),
        }
    };
}

impl Backend for Cpu {
    fn name(&self) -> String {
        "cpu".into()
    }

    fn float(&self) -> Float {
        self.float
    }

    fn peak_bytes(&self) -> usize {
        self.budget.peak()
    }

    fn load<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        match x.source().access() {
            Access::Random => Ok(x.clone()),
            Access::Sequential => x.spooled(&self.budget, &self.monitor),
        }
    }

    fn scan(&self, x: &Tensor<'_>, mode: Option<usize>) -> Result<Vec<Summary>> {
        let float = if x.affine().is_identity() { x.element().float() } else { Float::F64 };
        in_float!(float, scan::run(self, &self.load(x)?, mode))
    }

    fn product(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        matrix: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        in_float!(self.float, product::run(self, &self.load(x)?, mode, matrix))
    }

    fn contract(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: usize,
        matrix: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        in_float!(self.float, contract::run(self, &self.load(x)?, mode, components, matrix))
    }

    fn gram(&self, x: &Tensor<'_>, mode: usize, y: Option<&Tensor<'_>>) -> Result<Array2<f64>> {
        let y = y.map(|y| self.load(y)).transpose()?;
        in_float!(self.float, gram::run(self, &self.load(x)?, mode, y.as_ref()))
    }

    fn sweep(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        projection: ArrayView2<'_, f64>,
        map: Map<'_>,
    ) -> Result<Totals> {
        in_float!(self.float, sweep::run(self, &self.load(x)?, mode, projection, map))
    }

    fn compare(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        basis: ArrayView2<'_, f64>,
        weights: &mut Tensor<'static>,
        comparison: Comparison<'_>,
    ) -> Result<Compared> {
        in_float!(self.float, compare::run(self, &self.load(x)?, mode, basis, weights, comparison))
    }
}
