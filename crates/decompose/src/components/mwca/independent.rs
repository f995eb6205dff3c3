//! Independent components of one mode, in both senses.

use ndarray::{Array2, ArrayView1, Axis, aview1, concatenate, s};
use tenfold_core::{Result, Tensor, in_parallel};
use tenfold_linalg::{Matrix, orthonormal_rows, product};

use super::CompressedMode;
use super::oblique::{Penalty, STRIP, rotate};
use crate::components::{Ica, IcaSettings};
use crate::products::multiply;
use crate::{Fit, Job};

/// A mode shorter than this many times its rank has too few samples for ICA to be trusted.
const SAMPLES_A_COMPONENT: usize = 30;

/// Densities for sources of unit variance: peaked, flat, and skewed either way.
const DENSITIES: [Penalty; 5] = [
    Penalty::Magnitude { width: 0.25 },
    Penalty::Magnitude { width: 1.0 },
    Penalty::Walls { low: -1.3, high: 1.3, weight: 20.0 },
    Penalty::Walls { low: -0.7, high: f64::INFINITY, weight: 20.0 },
    Penalty::Walls { low: f64::NEG_INFINITY, high: 0.7, weight: 20.0 },
];

/// Rows that span `basis` and are independent of each other. The unmixing is learnt on centred
/// samples but applied to the basis as it is. A constant row has no variance, so it is among those
/// that complete the rest.
pub(super) fn rows(job: &Job<'_>, basis: &Matrix) -> Result<(Array2<f64>, Fit)> {
    let (ica, mut fit) = ica_along(job, &Tensor::from(basis.view()), 0)?;
    let (rank, len) = basis.dim();
    let mut unmixing = ica.unmixing;
    if len < SAMPLES_A_COMPONENT * rank {
        fit.notes = vec![format!(
            "its {len} indices are few samples for {rank} independent components; ica-fibres \
             takes the fibres as samples instead"
        )];
    } else {
        // Samples are scarce and cheap here, so each source gets the density that suits it best.
        let sources = product(&unmixing, &(basis - &*ica.mean.insert_axis(Axis(1))));
        let densities = in_parallel(sources.outer_iter(), |source| Ok(best_density(source)))?;
        let start = Array2::eye(sources.nrows());
        let refined = rotate(job, &(sources / (len as f64).sqrt()), start, |k| densities[k])?;
        unmixing = product(&refined.rotation, &unmixing);
    }
    Ok((product(&completed(job, &unmixing), basis), fit))
}

/// The density under which the estimate of `source` would vary least.
fn best_density(source: ArrayView1<'_, f64>) -> Penalty {
    let efficiency = |density: &Penalty| {
        let mut sums = [0.0; 4];
        for ys in source.axis_chunks_iter(Axis(0), STRIP) {
            let [mut costs, mut slopes, mut curvatures] = [(); 3].map(|()| ys.to_vec());
            density.apply(&mut costs, &mut slopes, &mut curvatures);
            let (slopes, curvatures) = (aview1(&slopes), aview1(&curvatures));
            let terms = [slopes.sum(), slopes.dot(&slopes), slopes.dot(&ys), curvatures.sum()];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        let [mean, square, linear, curvature] = sums.map(|sum| sum / source.len() as f64);
        (curvature - linear) / (square - mean * mean - linear * linear).max(1e-12).sqrt()
    };
    let rated = DENSITIES.map(|density| (efficiency(&density), density));
    rated.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(DENSITIES[0], |best| best.1)
}

/// The patterns of the independent sources of the compressed tensor's fibres, as rows.
pub(super) fn patterns(
    job: &Job<'_>,
    compressed: CompressedMode<'_>,
) -> Result<(Array2<f64>, Fit)> {
    let CompressedMode { tucker, mode, .. } = compressed;
    let factors = tucker.factors.iter().map(|factor| factor.view()).enumerate();
    let others = Vec::from_iter(factors.filter(|(other, _)| *other != mode));
    let (ica, fit) = ica_along(job, &multiply(job, &Tensor::from(&tucker.core), &others)?, mode)?;
    Ok((product(&completed(job, &ica.mixing.t()), &compressed.basis().t()), fit))
}

fn ica_along(job: &Job<'_>, x: &Tensor<'_>, mode: usize) -> Result<(Ica, Fit)> {
    let components = Some(x.shape()[mode].min(x.len() / x.shape()[mode]));
    let settings = IcaSettings { components, mode: Some(mode.into()), ..IcaSettings::default() };
    // Moving to f64 would repeat the large problem for the sake of the small one.
    settings.fit_uncounted(&Job { may_refine: false, ..*job }, x)
}

/// `rows`, then rows at right angles to them until the matrix is square.
fn completed(job: &Job<'_>, rows: &Matrix) -> Array2<f64> {
    let (found, len) = rows.dim();
    let spare = job.gaussian(3, (len - found, len));
    let basis = orthonormal_rows(&concatenate![Axis(0), rows.view(), spare]);
    concatenate![Axis(0), rows.view(), basis.slice(s![found.., ..])]
}
