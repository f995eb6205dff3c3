//! MTTKRP for one mode after another, sharing all that consecutive modes have in common.
//!
//! One mode product of the whole tensor, along the *pivot*, leaves a small intermediate with a
//! component axis. Contractions of that serve every mode until the pivot's own turn comes, even
//! across the end of a sweep: three modes take a product and a half a sweep, and none over two.

use std::ops::Range;

use ndarray::Array2;
use tenfold_core::{Layout, Result, Tensor};
use tenfold_linalg::Matrix;

use super::algebra::row_products;
use crate::Job;

impl Job<'_> {
    /// [`Backend::contract`](tenfold_core::Backend::contract)
    fn contract(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: usize,
        matrix: &Matrix,
    ) -> Result<Tensor<'static>> {
        self.begin(x, Some(mode))?;
        self.backend.contract(x, mode, components, matrix.view())
    }
}

/// A tensor and its factors, each with a row for each component.
pub(super) struct Contractions<'a> {
    x: Tensor<'a>,
    factors: Vec<Array2<f64>>,
    /// For each mode, the pivot to take there if it is the first of its sweep, and if the second.
    pivots: Vec<[Pivot; 2]>,
    products_this_sweep: usize,
    /// Each is the one before it with one more mode contracted.
    partials: Vec<Partial>,
}

/// Axes that are neighbours in storage, as places in the storage order. A product takes them as
/// one mode, which keeps the intermediate small where single modes are short.
type Pivot = Range<usize>;

struct Partial {
    tensor: Tensor<'static>,
    /// The axis that counts components.
    components: usize,
    /// The modes that are not yet contracted.
    open: Vec<usize>,
}

impl<'a> Contractions<'a> {
    /// For sweeps through the modes in order.
    pub(super) fn new(x: &Tensor<'a>, factors: Vec<Array2<f64>>) -> Self {
        let pivots = Planner { layout: x.layout(), rank: factors[0].nrows() }.for_sweeps();
        Self { x: x.clone(), factors, pivots, products_this_sweep: 0, partials: Vec::new() }
    }

    /// For one mode alone.
    pub(super) fn once(
        job: &Job<'_>,
        x: &Tensor<'a>,
        factors: Vec<Array2<f64>>,
        mode: usize,
    ) -> Result<Array2<f64>> {
        let planner = Planner { layout: x.layout(), rank: factors[0].nrows() };
        let pivot = planner.best(mode, |pivot, _| Some(planner.cost(pivot))).unwrap_or_default();
        let pivots = vec![[pivot.clone(), pivot]; x.ndim()];
        Self { x: x.clone(), factors, pivots, products_this_sweep: 0, partials: Vec::new() }
            .mttkrp(job, mode)
    }

    /// Replaces the factor of the mode that was asked for last, which no partial depends on.
    pub(super) fn set(&mut self, mode: usize, factor: Array2<f64>) {
        self.factors[mode] = factor;
    }

    /// The tensor contracted with the factors of all other modes: a row for each component.
    pub(super) fn mttkrp(&mut self, job: &Job<'_>, mode: usize) -> Result<Array2<f64>> {
        let (order, shape) = (self.x.ndim(), (self.factors[0].nrows(), self.x.shape()[mode]));
        if order == 1 {
            let values = self.x.to_array::<f64>()?;
            return Ok(Array2::from_shape_fn(shape, |(_, index)| values[index]));
        }
        if mode == 0 {
            self.products_this_sweep = 0;
        }
        self.partials.retain(|partial| partial.open.contains(&mode));
        if self.partials.is_empty() {
            let pivot = self.pivots[mode][self.products_this_sweep.min(1)].clone();
            self.partials.push(self.product(job, pivot)?);
            self.products_this_sweep += 1;
        }
        loop {
            let Partial { tensor, components, open } = &self.partials[self.partials.len() - 1];
            // The mode whose turn is furthest off goes first, so that the result serves longest.
            let wait = |other: &usize| (other + order - mode) % order;
            let Some(next) = open.iter().copied().max_by_key(wait).filter(|&next| next != mode)
            else {
                let matrix = tensor.reshaped(tensor.layout().of_axes(&[*components, mode]))?;
                let matrix = matrix.to_array()?.into_dimensionality().expect("two axes");
                return Ok(in_rows(matrix));
            };
            self.partials.push(Partial {
                tensor: job.contract(tensor, next, *components, &self.factors[next])?,
                components: *components,
                open: open.iter().copied().filter(|&other| other != next).collect(),
            });
        }
    }

    fn product(&self, job: &Job<'_>, pivot: Pivot) -> Result<Partial> {
        let layout = self.x.layout();
        let modes = &layout.order()[pivot];
        let rows = row_products(modes.iter().map(|&mode| self.factors[mode].view()));
        let mut shape = layout.shape().to_vec();
        modes.iter().for_each(|&mode| shape[mode] = 1);
        shape[modes[0]] = rows.ncols();
        let grouped = self.x.reshaped(Layout::new(&shape, layout.order())?)?;
        Ok(Partial {
            tensor: job.product(&grouped, modes[0], &rows)?,
            components: modes[0],
            open: (0..shape.len()).filter(|mode| !modes.contains(mode)).collect(),
        })
    }
}

/// `matrix` with each row contiguous.
pub(crate) fn in_rows(matrix: Array2<f64>) -> Array2<f64> {
    if matrix.is_standard_layout() { matrix } else { matrix.as_standard_layout().into_owned() }
}

/// Chooses pivots. They change what a sweep costs, and never what it computes.
struct Planner<'a> {
    layout: &'a Layout,
    rank: usize,
}

impl Planner<'_> {
    /// What a value of an intermediate or of a Khatri-Rao matrix costs, in multiply-adds.
    const STORED: f64 = 64.0;

    /// For each value of the tensor.
    fn cost(&self, pivot: &Pivot) -> f64 {
        let modes = &self.layout.order()[pivot.clone()];
        let len: f64 = modes.iter().map(|&mode| self.layout.shape()[mode] as f64).product();
        let stored = len.recip() + 4.0 * len / self.layout.len() as f64;
        self.rank.max(16) as f64 + Self::STORED * self.rank as f64 * stored
    }

    /// How many modes the pivot serves, from `mode` on.
    fn served(&self, pivot: &Pivot, mode: usize) -> usize {
        let order = self.layout.order();
        let waits =
            order[pivot.clone()].iter().map(|other| (other + order.len() - mode) % order.len());
        waits.min().unwrap_or(0)
    }

    /// The pivot for `mode` with the least `price`, which is also told how many modes it serves.
    fn best(&self, mode: usize, price: impl Fn(&Pivot, usize) -> Option<f64>) -> Option<Pivot> {
        let order = self.layout.order().len();
        let pivots = (0..order).flat_map(|start| (start + 1..=order).map(move |end| start..end));
        let priced = pivots.filter_map(|pivot| match self.served(&pivot, mode) {
            0 => None,
            served => Some((price(&pivot, served)?, pivot)),
        });
        priced.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pivot)| pivot)
    }

    fn for_sweeps(&self) -> Vec<[Pivot; 2]> {
        let order = self.layout.order().len();
        let seconds = Vec::from_iter((0..order).map(|mode| {
            let ends_the_sweep = |served| mode + served >= order;
            self.best(mode, |pivot, served| {
                ends_the_sweep(served).then(|| self.cost(pivot) / served as f64)
            })
            .unwrap_or_default()
        }));
        let first = |mode| {
            self.best(mode, |pivot, served| {
                let (more_cost, more_served) = seconds
                    .get(mode + served)
                    .map_or((0.0, 0), |next| (self.cost(next), self.served(next, mode + served)));
                Some((self.cost(pivot) + more_cost) / (served + more_served) as f64)
            })
        };
        (0..order).map(|mode| [first(mode).unwrap_or_default(), seconds[mode].clone()]).collect()
    }
}
