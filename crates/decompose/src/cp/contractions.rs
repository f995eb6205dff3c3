//! MTTKRP for one mode after another, sharing all that consecutive modes have in common.
//!
//! One mode product of the whole tensor, along the *pivot*, leaves a small intermediate with a
//! component axis. Contractions of that serve every mode until the pivot's own turn comes, even
//! across the end of a sweep: three modes take a product and a half a sweep, and none over two.

use ndarray::{Array2, CowArray, Ix2, s};
use tenfold_core::{Layout, Result, Tensor};
use tenfold_linalg::Matrix;

use super::algebra::row_products;
use crate::Job;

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

/// Axes, in storage order, that a product takes as one mode. That keeps the intermediate small
/// where single modes are short. Unless they are neighbours, they are gathered as they are read.
type Pivot = Vec<usize>;

struct Partial {
    tensor: Tensor<'static>,
    /// The axis that counts components.
    components: usize,
    /// The modes that are not yet contracted.
    open: Vec<usize>,
}

impl<'a> Contractions<'a> {
    /// For sweeps through the modes in order, with factors of `rank` rows that are yet to be set.
    pub(super) fn new(x: &Tensor<'a>, rank: usize) -> Self {
        let pivots = Planner { x, rank }.for_sweeps();
        let factors = x.shape().iter().map(|&len| Array2::zeros((rank, len))).collect();
        Self { x: x.clone(), factors, pivots, products_this_sweep: 0, partials: Vec::new() }
    }

    /// For one mode alone.
    pub(super) fn once(
        job: &Job<'_>,
        x: &Tensor<'a>,
        factors: Vec<Array2<f64>>,
        mode: usize,
    ) -> Result<Array2<f64>> {
        let planner = Planner { x, rank: factors[0].nrows() };
        let pivot = planner.best(mode, |pivot, _| Some(planner.cost(pivot))).unwrap_or_default();
        let pivots = vec![[pivot.clone(), pivot]; x.ndim()];
        Self { x: x.clone(), factors, pivots, products_this_sweep: 0, partials: Vec::new() }
            .mttkrp(job, mode)
    }

    /// Replaces block `index` of the rows of a factor that no partial depends on, such as that of the
    /// mode that was asked for last.
    pub(super) fn set(&mut self, mode: usize, index: usize, rows: &Matrix) {
        let block = index * rows.nrows()..(index + 1) * rows.nrows();
        self.factors[mode].slice_mut(s![block, ..]).assign(rows);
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
            let pivot = &self.pivots[mode][self.products_this_sweep.min(1)];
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
                return Ok(matrix.to_array()?.into_dimensionality().expect("two axes"));
            };
            self.partials.push(Partial {
                tensor: job.contract(tensor, next, *components, &self.factors[next])?,
                components: *components,
                open: open.iter().copied().filter(|&other| other != next).collect(),
            });
        }
    }

    fn product(&self, job: &Job<'_>, modes: &[usize]) -> Result<Partial> {
        let x = self.x.reordered(&gathering(self.x.layout(), modes))?;
        let layout = x.layout();
        let rows: CowArray<'_, f64, Ix2> = match modes {
            [mode] => self.factors[*mode].view().into(),
            _ => row_products(modes.iter().map(|&mode| self.factors[mode].view())).into(),
        };
        let mut shape = layout.shape().to_vec();
        modes.iter().for_each(|&mode| shape[mode] = 1);
        shape[modes[0]] = rows.ncols();
        let grouped = x.reshaped(Layout::new(&shape, layout.order())?)?;
        Ok(Partial {
            tensor: job.product(&grouped, modes[0], &rows)?,
            components: modes[0],
            open: (0..shape.len()).filter(|mode| !modes.contains(mode)).collect(),
        })
    }
}

/// The storage order that has the axes of `pivot` together, where the fastest of them lies.
fn gathering(layout: &Layout, pivot: &[usize]) -> Vec<usize> {
    let in_place_of = |axis: &usize| match pivot.contains(axis) {
        true if pivot.last() == Some(axis) => pivot.to_vec(),
        true => Vec::new(),
        false => vec![*axis],
    };
    layout.order().iter().flat_map(in_place_of).collect()
}

/// Chooses pivots. They change what a sweep costs, and never what it computes.
struct Planner<'a> {
    x: &'a Tensor<'a>,
    rank: usize,
}

impl Planner<'_> {
    /// What a value of an intermediate or of a Khatri-Rao matrix costs, in multiply-adds.
    const STORED: f64 = 64.0;

    /// What gathering a value costs, in the same unit.
    const GATHERED: f64 = 64.0;

    /// For each value of the tensor.
    fn cost(&self, pivot: &Pivot) -> f64 {
        let len: f64 = pivot.iter().map(|&mode| self.x.shape()[mode] as f64).product();
        let stored = len.recip() + 4.0 * len / self.x.len() as f64;
        let is_gathered = gathering(self.x.layout(), pivot) != self.x.layout().order();
        self.rank.max(16) as f64
            + Self::STORED * self.rank as f64 * stored
            + Self::GATHERED * f64::from(is_gathered)
    }

    /// How many modes the pivot serves, from `mode` on.
    fn served(&self, pivot: &Pivot, mode: usize) -> usize {
        let order = self.x.ndim();
        pivot.iter().map(|other| (other + order - mode) % order).min().unwrap_or(0)
    }

    /// The pivot for `mode` with the least `price`, which is also told how many modes it serves.
    fn best(&self, mode: usize, price: impl Fn(&Pivot, usize) -> Option<f64>) -> Option<Pivot> {
        let order = self.x.layout().order();
        let neighbours = (1..order.len()).flat_map(|len| order.windows(len).map(Vec::from));
        // A gathered tensor would have to be sent to its device again.
        let all_others = Vec::from_iter(order.iter().copied().filter(|&axis| axis != mode));
        let pivots = neighbours.chain((!self.x.is_resident()).then_some(all_others));
        let priced = pivots.filter_map(|pivot| match self.served(&pivot, mode) {
            0 => None,
            served => Some((price(&pivot, served)?, pivot)),
        });
        priced.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pivot)| pivot)
    }

    fn for_sweeps(&self) -> Vec<[Pivot; 2]> {
        let order = self.x.ndim();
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
