//! HALS with missing values, where each row and column has normal equations of its own.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, s};
use tenfold_core::{FLOOR, Result, Tensor};
use tenfold_linalg::{Matrix, in_rows, row_gram};

use super::NmfSettings;
use super::descent::{WINDOW, watch};
use super::penalty::{Penalties, sums_of};
use crate::equations::{Equations, Gram, pair, pair_products};
use crate::input::Input;
use crate::missing::Observed;
use crate::momentum::Momentum;
use crate::stopping::Stopping;
use crate::unfolding::{FIBRE, Unfolding};
use crate::{Fit, Job};

/// The rounds of coordinate descent in an update. They are cheap beside building the equations.
const ROUNDS: usize = 4;

/// The most entries of normal equations that are on the host at once.
const SLAB_ENTRIES: usize = 1 << 21;

/// Some neighbouring fibres of an unfolding.
pub(super) struct Slab<'a> {
    pub(super) fibres: Range<usize>,
    data: Observed<'a>,
}

/// The normal equations of some weights or components, as [`Equations`] borrows them.
pub(super) struct Sums {
    target: Array2<f64>,
    gram: Array2<f64>,
    is_shared: bool,
}

impl Sums {
    pub(super) fn equations(&self, job: &Job<'_>) -> Equations<'_> {
        let gram = if self.is_shared { Gram::Shared } else { Gram::Each }(self.gram.view());
        Equations { target: self.target.view(), gram, epsilon: job.epsilon() }
    }

    /// Steps `factor` under L1 and L2 penalties. The equations must not be shared.
    fn step(&self, job: &Job<'_>, factor: &mut Matrix, (l1, l2): &(Array1<f64>, Array1<f64>)) {
        let mut gram = self.gram.clone();
        l2.indexed_iter().for_each(|(k, l2)| gram.row_mut(pair(k, k)).map_inplace(|g| *g += l2));
        let target = &self.target - &l1.view().insert_axis(Axis(1));
        Self { target, gram, ..*self }.equations(job).descend(factor, ROUNDS);
    }
}

impl<'a> Slab<'a> {
    /// `x`, which is `(before, fibre, after)`, in slabs that suit this rank.
    pub(super) fn all(
        job: &Job<'_>,
        x: &Tensor<'a>,
        rank: usize,
        has_holes: bool,
    ) -> Result<Vec<Self>> {
        let (view, width) = (x.view(FIBRE), (SLAB_ENTRIES / pair(rank + 1, 0)).max(1));
        let pieces =
            |len: usize, most: usize| (0..len).step_by(most).map(move |at| at..len.min(at + most));
        let mut slabs = Vec::new();
        for before in pieces(view.before, (width / view.after).max(1)) {
            for after in pieces(view.after, width) {
                let first = before.start * view.after + after.start;
                let fibres = first..first + before.len() * after.len();
                let slab = match fibres.len() == view.fibres() {
                    true => x.clone(),
                    false => x.slice(&[before.clone(), 0..view.len, after])?.counted(first == 0),
                };
                slabs.push(Self { fibres, data: Observed::new(job, &slab, has_holes)? });
            }
        }
        Ok(slabs)
    }

    /// Of the weights of these fibres.
    pub(super) fn sums(&self, job: &Job<'_>, components: &Matrix) -> Result<Sums> {
        let project = |x: &Tensor<'_>, rows: &Matrix| stored_rows(&job.product(x, FIBRE, rows)?);
        let gram = match &self.data.mask {
            Some(mask) => project(mask, &pair_products(components))?,
            None => row_gram(components),
        };
        let target = project(&self.data.values, components)?;
        Ok(Sums { target, gram, is_shared: self.data.mask.is_none() })
    }

    /// Adds what these fibres, with their `weights`, give to the equations of the components.
    fn add_to(&self, job: &Job<'_>, sums: &mut Sums, weights: &Matrix) -> Result<()> {
        let gather = |x: &Tensor<'_>, rows| job.gram(x, FIBRE, Some(&stored_companion(x, rows)?));
        sums.target += &gather(&self.data.values, weights.to_owned())?.t();
        if let Some(mask) = &self.data.mask {
            sums.gram += &gather(mask, pair_products(weights))?.t();
        }
        Ok(())
    }
}

/// The rows that a companion holds, over the fibres as they are stored.
fn stored_rows(companion: &Tensor<'_>) -> Result<Array2<f64>> {
    let view = companion.view(FIBRE);
    let rows = companion.permuted(&[FIBRE, 0, 2])?.to_array()?;
    Ok(in_rows(rows.into_shape_clone((view.len, view.fibres())).expect("the same size")))
}

/// The companion of `x` that holds `rows`, which run over the fibres as they are stored.
pub(super) fn stored_companion(x: &Tensor<'_>, rows: Array2<f64>) -> Result<Tensor<'static>> {
    let shape = (rows.nrows(), x.shape()[0], x.shape()[2]);
    let rows = rows.into_shape_clone(shape).expect("one column for each fibre");
    Tensor::from(rows.permuted_axes([1, 0, 2])).in_c_order()
}

/// As [`descent::run`](super::descent::run), for the Frobenius loss.
pub(super) fn run(
    job: &Job<'_>,
    input: &Input<'_>,
    x: &Unfolding<'_>,
    settings: &NmfSettings,
    transposed: bool,
    (components, weights): (Array2<f64>, Array2<f64>),
) -> Result<(Array2<f64>, Array2<f64>, Fit)> {
    let (rank, slabs) = (settings.rank, Slab::all(job, &x.tensor, settings.rank, true)?);
    // A fibre with few observed values can be fitted by huge weights, which fill its holes with
    // nonsense. A ridge as weak as the noise that is left prevents that, and costs no fit elsewhere.
    let missing_share = input.summary.missing as f64 / x.tensor.len() as f64;
    let penalties_at = |error: f64| {
        let ridge = missing_share * error * error / x.len() as f64;
        Penalties::on_weights(settings, input, x, transposed).with_more_l2(ridge)
    };
    let mut penalties = penalties_at(1.0);
    let mut components = in_rows(x.to_stored(&components).into_owned());
    let mut weights = stored_rows(&x.companion_of(weights)?)?;
    let measure = |components: &Matrix, weights: &Matrix| {
        job.residual(
            &x.tensor,
            FIBRE,
            components,
            &stored_companion(&x.tensor, weights.to_owned())?,
        )
    };
    let (mut ahead, mut momentum, mut previous) =
        (components.clone(), Momentum::new(), f64::INFINITY);
    let mut stopping = Stopping::begin(job, "NMF", settings.max_iter, settings.tol)?;
    while stopping.goes_on() {
        let zeros = |rows| Array2::zeros((rows, x.len()));
        let mut sums = Sums { target: zeros(rank), gram: zeros(pair(rank, 0)), is_shared: false };
        let ahead_sums = sums_of(&ahead);
        let coefficients = penalties.coefficients(&sums_of(&weights), &ahead_sums);
        for slab in &slabs {
            let mut weights = weights.slice_mut(s![.., slab.fibres.clone()]);
            slab.sums(job, &ahead)?.step(job, &mut weights, &coefficients);
            slab.add_to(job, &mut sums, &weights)?;
        }
        let (weight_sums, mut next) = (sums_of(&weights), ahead);
        sums.step(job, &mut next, &penalties.reversed().coefficients(&ahead_sums, &weight_sums));

        let equations = sums.equations(job);
        let estimate = input.summary.squares - equations.explained(&next, &equations.slope(&next));
        let residual =
            if input.cancels(job, estimate) { measure(&next, &weights)? } else { estimate };
        let objective = residual + 2.0 * penalties.total(&weight_sums, &sums_of(&next));
        momentum.adapt(objective < previous);
        (ahead, previous) = (momentum.ahead(&components, &next, true), objective);
        (components, penalties) = (next, penalties_at(input.relative_error(residual)));
        if stopping.fit.iterations.is_multiple_of(WINDOW) {
            let error = (objective / input.summary.squares.max(FLOOR)).sqrt();
            watch(&mut stopping, error);
        }
        stopping.end_iteration(Some(input.relative_error(residual)))?;
    }
    let error = input.relative_error(measure(&components, &weights)?);
    let fit = Fit { relative_error: Some(error), missing: input.summary.missing, ..stopping.fit };
    Ok((x.to_logical(components), x.rows_of(&stored_companion(&x.tensor, weights)?)?, fit))
}

/// The entries of a fibre, and the fibres, that have no observed value, numbered in C order.
pub(super) fn undetermined(
    job: &Job<'_>,
    input: &Input<'_>,
    x: &Unfolding<'_>,
) -> Result<[Vec<usize>; 2]> {
    if input.summary.missing < x.len().min(x.fibres()) {
        return Ok(Default::default());
    }
    let zeros =
        |counts: Array2<f64>| (0..counts.ncols()).filter(|&at| counts[[0, at]] == 0.0).collect();
    let entries = job.summaries(&x.tensor, FIBRE)?;
    let entries =
        Array2::from_shape_fn((1, x.len()), |(_, at)| (x.fibres() - entries[at].missing) as f64);
    let mask = x.tensor.mapped(|value| f64::from(!value.is_nan()));
    let fibres = x.rows_of(&job.product(&mask, FIBRE, &Array2::ones((1, x.len())))?)?;
    Ok([zeros(x.to_logical(entries)), zeros(fibres)])
}
