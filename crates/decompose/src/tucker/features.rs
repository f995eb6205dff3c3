//! The core that fits new data best, with a model's factors held.

use ndarray::{Array2, ArrayD};
use tenfold_core::{Result, Tensor};
use tenfold_linalg::{pseudo_inverse, row_gram};

use super::alternating::Alternating;
use super::parts::Parts;
use super::{Tucker, TuckerSettings};
use crate::Job;
use crate::input::{Input, Missing};
use crate::missing::Undetermined;
use crate::new_data::{features_of, sample_axis};

/// The most steps toward a nonnegative core.
const STEPS: usize = 1000;

/// The features of `x`: its core, with the axis of the samples, if it has one, left whole.
pub(super) fn of(
    model: &Tucker,
    job: &Job<'_>,
    x: &Tensor<'_>,
    mode: Option<usize>,
) -> Result<Tensor<'static>> {
    let shape = Vec::from_iter(model.factors.iter().map(|factor| factor.nrows()));
    let samples = sample_axis(&shape, x, mode)?;
    let mut input = Input::check(job, x, Missing::Allowed)?;
    let basis = |mode| (Some(mode) != samples).then(|| model.factors[mode].t().to_owned());
    let len = |mode| if Some(mode) == samples { x.shape()[mode] } else { model.core.shape()[mode] };
    let mut parts = Parts {
        core: ArrayD::zeros(Vec::from_iter((0..x.ndim()).map(len))),
        bases: (0..x.ndim()).map(basis).collect(),
    };
    let is_nonnegative = is_nonnegative(model);
    if input.summary.missing == 0 && !is_nonnegative {
        for basis in parts.bases.iter_mut().flatten() {
            *basis = pseudo_inverse(&basis.t(), 1e-7)?;
        }
        let core = parts.project(job, &input.tensor, 0..x.ndim())?;
        return Ok(features_of(core.to_array()?, &input, 0, &[]));
    }

    if input.summary.missing == 0 {
        input.tensor = job.load(&input.tensor)?;
    }
    let fitter = Alternating { job, input: &input, nonnegative: &vec![is_nonnegative; x.ndim()] };
    fitter.sweep(&fitter.mean_filled()?.tensor, &mut parts, &[], STEPS)?;
    if input.summary.missing > 0 && parts.bases.iter().any(Option::is_some) {
        let closely = TuckerSettings { tol: 1e-6, ..TuckerSettings::default() };
        parts = fitter.descend(parts, &[], &closely)?.0;
    }
    let empty = Undetermined::of(job, &input)?;
    let empty = samples.map_or(&[][..], |mode| &empty.0[mode]);
    Ok(features_of(parts.core, &input, samples.unwrap_or(0), empty))
}

/// Whether this is a nonnegative model, rather than an orthogonal one that has no negative entry.
fn is_nonnegative(model: &Tucker) -> bool {
    let is_orthonormal = |factor: &Array2<f64>| {
        let gaps = row_gram(&factor.t()) - Array2::<f64>::eye(factor.ncols());
        gaps.iter().all(|gap| gap.abs() < 1e-6)
    };
    model.core.iter().chain(model.factors.iter().flatten()).all(|&value| value >= 0.0)
        && !model.factors.iter().all(is_orthonormal)
}
