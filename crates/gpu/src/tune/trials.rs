//! For each kernel that has variants, a pass that spends its time there.

use ndarray::{Array1, Array2};
use tenfold_core::{Backend, Comparison, Contrast, Loss, Map, Penalty, Result, Tensor};
use tenfold_shaders::{Kernel, Kind};

use crate::device::lock;
use crate::resident::Resident;

/// A pass along the first mode of a three-way tensor. No size is round, as few users' are.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// Its name in tables and in the cache.
    pub name: &'static str,
    task: Task,
    rows: usize,
    rank: usize,
}

#[derive(Clone, Copy, Debug)]
enum Task {
    Scan,
    Product,
    Contract,
    Gram,
    CrossGram,
    Contrast,
    Residual,
    /// A KL update, for the sake of this kind of kernel.
    Update(Kind),
}

/// Every trial.
pub const TRIALS: &[Trial] = &[
    trial("scan", Task::Scan, 61, 61),
    trial("product, rank 16", Task::Product, 301, 13),
    trial("product, rank 32", Task::Product, 301, 29),
    trial("product, rank 64", Task::Product, 301, 61),
    trial("contraction", Task::Contract, 301, 13),
    trial("gram, order 8", Task::Gram, 7, 7),
    trial("gram, order 16", Task::Gram, 13, 13),
    trial("gram, order 32", Task::Gram, 29, 29),
    trial("gram, large", Task::Gram, 253, 253),
    trial("gram, against rank 16", Task::CrossGram, 301, 13),
    trial("gram, against rank 32", Task::CrossGram, 301, 29),
    trial("sweep, 64 rows, rank 16", Task::Contrast, 61, 13),
    trial("sweep, 64 rows, rank 64", Task::Contrast, 61, 61),
    trial("sweep, 128 rows, rank 128", Task::Contrast, 125, 125),
    trial("sweep, 512 rows", Task::Contrast, 305, 125),
    trial("residual", Task::Residual, 301, 13),
    trial("compare, 64 rows, rank 16", Task::Update(Kind::Compare), 61, 13),
    trial("compare, 64 rows, rank 64", Task::Update(Kind::Compare), 61, 61),
    trial("weights gradient, rank 16", Task::Update(Kind::WeightsGradient), 301, 13),
    trial("weights gradient, rank 64", Task::Update(Kind::WeightsGradient), 301, 61),
    trial("weights gradient, rank 128", Task::Update(Kind::WeightsGradient), 301, 101),
    trial("weights gradient, rank 256", Task::Update(Kind::WeightsGradient), 301, 201),
    trial("basis gradient, rank 16", Task::Update(Kind::BasisGradient), 301, 13),
    trial("basis gradient, rank 64", Task::Update(Kind::BasisGradient), 301, 61),
    trial("basis gradient, rank 128", Task::Update(Kind::BasisGradient), 301, 101),
    trial("basis gradient, rank 256", Task::Update(Kind::BasisGradient), 301, 201),
];

/// The length of the second mode, which is the component axis of a contraction.
const MIDDLE: usize = 13;

const fn trial(name: &'static str, task: Task, rows: usize, rank: usize) -> Trial {
    Trial { name, task, rows, rank }
}

/// Positive values with no short period.
pub(super) fn scattered(index: usize) -> f32 {
    0.1 + ((index as u32).wrapping_mul(0x9E37_79B9) >> 8) as f32 / (1 << 24) as f32
}

impl Trial {
    /// The standard kernel that it tunes.
    pub fn kernel(&self) -> Kernel {
        let Self { rows, rank, .. } = *self;
        match self.task {
            Task::Scan => Kind::Scan.kernel(),
            Task::Product => Kind::Product.for_rank(rank),
            Task::Contract => Kind::Contract.kernel(),
            Task::Gram => Kernel::gram(rows, rank, true),
            Task::CrossGram => Kernel::gram(rows, rank, false),
            Task::Contrast => Kernel::fused(&[Kind::Sweep, Kind::LongSweep], rows, rank)[0],
            Task::Residual => Kind::Residual.for_rank(rows),
            Task::Update(Kind::Compare) => Kernel::fused(&[Kind::Compare], rows, rank)[0],
            Task::Update(gradient) => gradient.for_rank(rank),
        }
    }

    /// The shape of a tensor for it, with about `values` values.
    pub fn shape(&self, values: usize) -> [usize; 3] {
        [self.rows, MIDDLE, (values / self.rows / MIDDLE) | 1]
    }

    /// The pass over `x`, with its other operands made, as a call that returns its main result.
    pub fn prepare<'a>(
        &'a self,
        on: &'a dyn Backend,
        x: &'a Tensor<'_>,
    ) -> Result<impl FnMut() -> Result<Tensor<'static>>> {
        let Self { rows, rank, task, .. } = *self;
        let entry = |(k, row)| f64::from(scattered(k * rows + row)).powi(2) / rows as f64;
        let (matrix, zeros) = (Array2::from_shape_fn((rank, rows), entry), Array1::zeros(rank));
        let mut weights = match task {
            Task::Product | Task::Contract | Task::Gram | Task::Contrast => {
                ndarray::arr0(0u8).into()
            }
            _ => on.product(x, 0, matrix.view())?,
        };
        Ok(move || match task {
            Task::Scan => {
                // A tensor on the device would answer from its last scan.
                weights.resident::<Resident>().inspect(|resident| *lock(&resident.summary) = None);
                let (found, count) = (on.scan(&weights, None)?[0], weights.len() as f64);
                let means = [found.min, found.max, found.sum / count, found.squares / count];
                Ok(ndarray::arr1(&means).into())
            }
            Task::Product => on.product(x, 0, matrix.view()),
            Task::Contract => on.contract(x, 0, 1, matrix.view()),
            Task::Gram => Ok(on.gram(x, 0, None)?.into()),
            Task::CrossGram => Ok(on.gram(x, 0, Some(&weights))?.into()),
            Task::Contrast => {
                let map = Map::Contrast { contrast: Contrast::LogCosh, measure: false };
                Ok(on.sweep(x, 0, matrix.view(), map)?.cross.into())
            }
            Task::Residual => {
                let comparison = Comparison { measure: true, ..Comparison::default() };
                Ok(ndarray::arr0(on.compare(x, 0, matrix.t(), &mut weights, comparison)?.loss)
                    .into())
            }
            Task::Update(_) => {
                let update = Some(Penalty { l1: zeros.view(), l2: zeros.view() });
                let comparison =
                    Comparison { loss: Loss::KullbackLeibler, update, ..Comparison::default() };
                let compared = on.compare(x, 0, matrix.t(), &mut weights, comparison)?;
                Ok((compared.numerator * compared.denominator).into())
            }
        })
    }
}
