//! The one list of workloads, and their data.

use ndarray::{Array2, ArrayD};
use rand::Rng;
use tenfold_core::{Comparison, Contrast, Layout, Loss, Map, Penalty, Result, Rule, Tensor};
use tenfold_decompose::{Entry, Job, multi_mode_product};

/// The rank of the data and of every pass.
const RANK: usize = 16;

const CUBE: &[usize] = &[1, 1, 1];
const WIDE: &[usize] = &[1, 100];
const RECORDING: &[usize] = &[1, 4000];

/// Every workload. A method joins with one line, whose settings fix the count of iterations.
///
/// The scan is absent because a GPU does it once for each tensor, and remembers the answer.
pub const WORKLOADS: &[Workload] = &[
    pass("product, first mode", CUBE, Pass::Product(0)),
    pass("product, middle mode", CUBE, Pass::Product(1)),
    pass("product, last mode", CUBE, Pass::Product(2)),
    pass("gram, first mode", CUBE, Pass::Gram(0)),
    pass("gram, last mode", CUBE, Pass::Gram(2)),
    pass("sweep, power iteration", WIDE, Pass::Power),
    pass("sweep, ICA contrast", RECORDING, Pass::Contrast),
    pass("sweep, HALS", WIDE, Pass::Hals),
    pass("compare, KL update", WIDE, Pass::Divergence),
    fit("svd", WIDE, r#"{"rank": 16, "max_iter": 4, "tol": 0}"#),
    fit("tucker", CUBE, r#"{"ranks": [16], "max_iter": 2, "tol": 0}"#),
    fit("nmf", WIDE, r#"{"rank": 16, "max_iter": 20, "tol": 0}"#),
    fit("nmf, KL", WIDE, r#"{"rank": 16, "loss": "kl", "max_iter": 10, "tol": 0}"#),
    fit("ica", RECORDING, r#"{"components": 12, "method": "fastica", "max_iter": 10, "tol": 0}"#),
];

/// A pass or an algorithm, on data of some proportions.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// Its name in tables. An algorithm's starts with that of its method.
    pub name: &'static str,
    proportions: &'static [usize],
    task: Task,
}

#[derive(Clone, Copy, Debug)]
enum Task {
    Pass(Pass),
    /// With these settings, as JSON.
    Fit(&'static str),
}

#[derive(Clone, Copy, Debug)]
enum Pass {
    Product(usize),
    Gram(usize),
    Power,
    Contrast,
    Hals,
    Divergence,
}

const fn pass(name: &'static str, proportions: &'static [usize], pass: Pass) -> Workload {
    Workload { name, proportions, task: Task::Pass(pass) }
}

const fn fit(
    name: &'static str,
    proportions: &'static [usize],
    settings: &'static str,
) -> Workload {
    Workload { name, proportions, task: Task::Fit(settings) }
}

/// One run of a workload. It returns numbers that two devices should agree on.
pub(super) type Step<'a> = Box<dyn FnMut(&Job<'_>) -> Result<Tensor<'static>> + 'a>;

impl Workload {
    /// Whether this is one pass, rather than a whole algorithm.
    pub fn is_pass(&self) -> bool {
        matches!(self.task, Task::Pass(_))
    }

    /// Odd lengths in the workload's proportions, for about `bytes` of `f32` values.
    pub fn shape(&self, bytes: usize) -> Vec<usize> {
        let (mut values, mut shape) = ((bytes / size_of::<f32>()) as f64, Vec::new());
        for (axis, &share) in self.proportions.iter().enumerate() {
            let rest = &self.proportions[axis..];
            let unit =
                (values / rest.iter().product::<usize>() as f64).powf(1.0 / rest.len() as f64);
            shape.push(((unit * share as f64) as usize).max(RANK) | 1);
            values /= shape[axis] as f64;
        }
        shape
    }

    /// The bytes that a pass must move and the operations that it must do, for each value of a
    /// tensor of `shape`. An algorithm is charged only for reading the data in each pass.
    pub(super) fn cost(&self, shape: &[usize]) -> (f64, f64) {
        let (companions, products, mode) = match self.task {
            Task::Fit(_) => (0, 0, 0),
            Task::Pass(Pass::Gram(mode)) => return (4.0, shape[mode] as f64 + 1.0),
            Task::Pass(Pass::Product(mode)) => (1, 1, mode),
            Task::Pass(Pass::Power | Pass::Contrast) => (0, 2, 0),
            Task::Pass(Pass::Hals) => (2, 2, 0),
            Task::Pass(Pass::Divergence) => (2, 4, 0),
        };
        (4.0 + (4 * companions * RANK) as f64 / shape[mode] as f64, (2 * products * RANK) as f64)
    }

    /// Sets up the operands for `x`, which is on the device already.
    pub(super) fn prepare<'a>(&self, job: &Job<'_>, x: Tensor<'a>) -> Result<Step<'a>> {
        match self.task {
            Task::Pass(pass) => pass.prepare(job, x),
            Task::Fit(settings) => {
                let name = self.name.split(',').next().unwrap_or(self.name);
                let settings = serde_json::from_str(settings).expect("the list holds valid JSON");
                let method = Entry::named(name)?.method(settings, None)?;
                Ok(Box::new(move |job| {
                    let (model, fit) = method.fit_any(job, &x)?;
                    Ok(match fit.relative_error {
                        Some(error) => ndarray::arr0(error).into(),
                        None => model.record().arrays[0].1.to_array::<f64>()?.into(),
                    })
                }))
            }
        }
    }
}

impl Pass {
    fn prepare<'a>(self, job: &Job<'_>, x: Tensor<'a>) -> Result<Step<'a>> {
        let len = x.shape()[if let Self::Product(mode) = self { mode } else { 0 }];
        let matrix = job.gaussian(0, (RANK, len)).powi(2) / len as f64;
        let (gram, zeros) = (matrix.dot(&matrix.t()), ndarray::Array1::zeros(RANK));
        let mut weights = match self {
            Self::Hals | Self::Divergence => job.product(&x, 0, &matrix)?,
            _ => ndarray::arr0(0u8).into(),
        };
        Ok(Box::new(move |job| {
            let swept = |map| job.sweep(&x, 0, &matrix, map).map(|totals| totals.cross.into());
            match self {
                Self::Product(mode) => job.product(&x, mode, &matrix),
                Self::Gram(mode) => job.gram(&x, mode, None).map(Into::into),
                Self::Power => swept(Map::Identity),
                Self::Contrast => {
                    swept(Map::Contrast { contrast: Contrast::LogCosh, measure: false })
                }
                Self::Hals => swept(Map::Nonnegative {
                    rule: Rule::Coordinate { rounds: 1 },
                    weights: &mut weights,
                    gram: gram.view(),
                    l1: zeros.view(),
                }),
                Self::Divergence => {
                    let comparison = Comparison {
                        loss: Loss::KullbackLeibler,
                        update: Some(Penalty { l1: zeros.view(), l2: zeros.view() }),
                        ..Comparison::default()
                    };
                    let compared = job.compare(&x, 0, &matrix, &mut weights, comparison)?;
                    Ok(compared.numerator.into())
                }
            }
        }))
    }
}

/// Positive `f32` values near 1: a tensor of low multilinear rank, times noise.
pub(super) fn data(job: &Job<'_>, shape: &[usize]) -> Result<Tensor<'static>> {
    let mut random = job.rng(1);
    let core = ArrayD::from_shape_fn(vec![RANK; shape.len()], |index| {
        f64::from((1..shape.len()).all(|axis| index[axis] == index[0])) / RANK as f64
    });
    let factors: Vec<Array2<f64>> =
        (2..).zip(shape).map(|(stream, &len)| job.gaussian(stream, (len, RANK)).powi(2)).collect();
    let steps = Vec::from_iter(factors.iter().map(|factor| factor.view()).enumerate());
    let clean = multi_mode_product(job, &core.into(), &steps)?.in_c_order()?;
    let mut values = vec![0f32; clean.len()];
    clean.read(0, &mut values)?;
    values.iter_mut().for_each(|value| *value *= random.random_range(0.9..1.1));
    Ok(Tensor::new(values, Layout::c(shape)?))
}
