//! A nonnegative factor for one mode, whatever the signs of the data and the core.
//!
//! The basis is rotated until it is nearly nonnegative, with its rows as far apart as that allows.
//! That is the planted factor wherever each component has indices to itself.

use ndarray::{Array1, Array2, Axis};
use tenfold_core::{Result, Rule, in_parallel};
use tenfold_linalg::{inner, log_abs_determinant, product, row_gram, scale_rows, solve_gram};

use super::CompressedMode;
use super::oblique::{Penalty, Rotated, rotate};
use crate::components::rotation::{nearest_orthonormal, unit_rows, varimax};
use crate::krylov::Eigenpairs;
use crate::nonnegative::step;
use crate::tucker::parts::by_pure_indices;
use crate::{Fit, Job};

/// The starts that are drawn from the seed.
const RANDOM_STARTS: u64 = 2;

/// The components, as rows.
pub(super) fn components(
    job: &Job<'_>,
    compressed: CompressedMode<'_>,
) -> Result<(Array2<f64>, Fit)> {
    let basis = compressed.basis().reversed_axes();
    let one_sided = |weight| move |_| Penalty::Walls { low: 0.0, high: f64::INFINITY, weight };
    let shape = (basis.nrows(), basis.nrows());
    let mut starts = vec![varimax(&basis)?, unit_rows(by_pure_indices(&basis)?)];
    for stream in 0..RANDOM_STARTS {
        starts.push(nearest_orthonormal(&job.gaussian(4 + stream, shape))?);
    }
    starts.retain(|start| log_abs_determinant(start).is_finite());
    let reached = in_parallel(starts.into_iter(), |mut start| {
        let rows = product(&start, &basis);
        scale_rows(&mut start, &(&rows * rows.abs()).sum_axis(Axis(1)).signum());
        let loose = rotate(job, &basis, start, one_sided(20.0))?;
        rotate(job, &basis, loose.rotation, one_sided(600.0))
    })?;
    let better =
        |best: Rotated, next: Rotated| if best.loss <= next.loss + 1e-4 { best } else { next };
    let mut best =
        reached.into_iter().reduce(better).expect("an orthogonal start is never singular");
    // Noise makes true zeros negative, so the less there is of it, the less is let pass.
    let weight = (60.0 / compressed.relative_error).min(1e5);
    if weight > 1200.0 {
        best.rotation = rotate(job, &basis, best.rotation, one_sided(weight))?.rotation;
    }
    let clipped = product(&best.rotation, &basis).mapv_into(|value| value.max(0.0));
    Ok((refitted(job, compressed, clipped)?, best.fit))
}

/// Where no nonnegative rows span the basis, clipping costs much of the fit. Alternating least
/// squares, with the core free, wins back what it can.
fn refitted(
    job: &Job<'_>,
    compressed: CompressedMode<'_>,
    mut rows: Array2<f64>,
) -> Result<Array2<f64>> {
    let Eigenpairs { values, vectors: mut root } = Eigenpairs::of(&row_gram(&compressed.core()))?;
    scale_rows(&mut root, &values.sqrt());
    let target = product(&root, &compressed.basis().t());
    let harmless = values.sum() * (0.1 * compressed.relative_error.powi(2)).max(1e-6);
    let mut before = f64::INFINITY;
    for _ in 0..500 {
        let overlap = product(&rows, &target.t());
        let weights = solve_gram(&row_gram(&rows), &overlap)?;
        let lost = values.sum() - inner(&weights, &overlap);
        if lost <= harmless || lost > before * (1.0 - 1e-4) || job.monitor.is_finishing() {
            break;
        }
        before = lost;
        let (gram, wanted) = (row_gram(&weights), product(&weights, &target));
        step(
            Rule::Coordinate { rounds: 2 },
            &mut rows,
            &gram,
            &wanted,
            &Array1::zeros(gram.nrows()),
        );
        job.monitor.advance(0)?;
    }
    Ok(rows)
}
