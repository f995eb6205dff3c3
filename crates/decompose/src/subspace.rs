//! The leading left singular vectors of an unfolding, by whichever way its shape makes cheapest.

use ndarray::{Array2, s};
use tenfold_core::{Layout, Map, Result, Tensor};
use tenfold_linalg::{Matrix, orthonormal_rows, product};

use crate::krylov::{Eigenpairs, Krylov};
use crate::unfolding::{FIBRE, Unfolding};
use crate::{Fit, Job, Modes};

/// How well a subspace must be found.
#[derive(Clone, Copy)]
pub(crate) struct Accuracy {
    /// The relative error allowed in each singular value.
    pub(crate) tol: f64,
    /// The most passes to take.
    pub(crate) max_iter: usize,
    /// Whether these passes are the job's iterations, to be reported as such.
    pub(crate) reported: bool,
}

impl Accuracy {
    /// Enough for a start that another method improves.
    pub(crate) const ROUGH: Self = Self { tol: 0.05, max_iter: 2, reported: false };
    /// Enough for an answer.
    pub(crate) const FINE: Self = Self { tol: 1e-4, max_iter: 30, reported: false };
}

/// Vectors beyond the rank in each block. They set the gap that convergence goes by.
fn block_width(rank: usize) -> usize {
    rank + (rank / 8).max(5)
}

/// The `rank` leading eigenpairs of `Σ x xᵀ` over the fibres, in C order. A `start` has rows near
/// the eigenvectors.
pub(crate) fn leading(
    job: &Job<'_>,
    x: &Unfolding<'_>,
    rank: usize,
    accuracy: Accuracy,
    start: Option<&Matrix>,
) -> Result<(Eigenpairs, Fit)> {
    let (len, width) = (x.len(), block_width(rank).min(x.len()));
    let first_block = || {
        let mut block = job.gaussian(0, (width, len));
        if let Some(start) = start {
            let rows = s![..start.nrows().min(width), ..];
            block.slice_mut(rows).assign(&start.slice(rows));
        }
        x.to_stored(&block).into_owned()
    };
    let sweeps = |x: &Tensor<'_>, start: &Matrix, count: usize, accuracy: Accuracy| {
        let apply = |block: &Matrix| Ok(job.sweep(x, FIBRE, block, Map::Identity)?.cross);
        iterate(job, apply, start, (rank, count), accuracy, job.epsilon())
    };
    // A Gram matrix takes len / 2 multiply-adds a value, and a sweep twice the block's width.
    let expected_passes = accuracy.max_iter.clamp(1, 3);
    let is_cheaper = len <= 4 * width * expected_passes;
    let is_trifling = accuracy.reported && len <= 256 && len * x.tensor.len() <= 1 << 30;
    let (pairs, fit) = if (is_cheaper || is_trifling) && accuracy.tol > 0.0 || len <= 2 * width {
        let gram = job.gram(&x.tensor, FIBRE, None)?;
        // Each iteration on the host finds the spectrum of a few blocks, so on a short side it is
        // cheaper to solve it directly.
        let pairs = if len <= width * if accuracy.max_iter > 2 { 12 } else { 6 } {
            Eigenpairs::leading(&gram, rank)?
        } else {
            let exact = Accuracy {
                tol: accuracy.tol.powi(2),
                max_iter: 4 * accuracy.max_iter,
                reported: false,
            };
            let apply = |block: &Matrix| Ok(product(block, &gram));
            let (pairs, fit) =
                iterate(job, apply, &first_block(), (rank, rank), exact, f64::EPSILON)?;
            if fit.converged || !accuracy.reported {
                pairs
            } else {
                Eigenpairs::leading(&gram, rank)?
            }
        };
        (pairs, Fit { iterations: 1, converged: true, ..Fit::default() })
    } else {
        let mut block = first_block();
        if let Some(sample) = sample_of(&x.tensor, width)?.filter(|_| start.is_none()) {
            let rough = Accuracy { max_iter: accuracy.max_iter.min(3), tol: 0.01, reported: false };
            block = sweeps(&job.load(&sample)?, &block, width, rough)?.0.vectors;
            // What the sample misses altogether must still be within reach.
            block.scaled_add(0.1 / (len as f64).sqrt(), &first_block());
        }
        sweeps(&x.tensor, &block, rank, accuracy)?
    };
    Ok((Eigenpairs { vectors: x.to_logical(pairs.vectors), ..pairs }, fit))
}

/// Iterates until `rank` pairs are accurate, and returns `count`.
fn iterate(
    job: &Job<'_>,
    apply: impl Fn(&Matrix) -> Result<Array2<f64>>,
    start: &Matrix,
    (rank, count): (usize, usize),
    Accuracy { tol, max_iter, reported }: Accuracy,
    epsilon: f64,
) -> Result<(Eigenpairs, Fit)> {
    let (mut krylov, mut block) = Krylov::new(rank, start, epsilon);
    let mut fit = Fit::default();
    loop {
        let error = krylov.absorb(&block, &apply(&block)?)?;
        // The answer is one step further on than this estimate, at about the rate of the last one.
        let rate = fit.history.last().map_or(1.0, |last| (error / last).min(1.0));
        fit.iterations += 1;
        fit.history.push(error);
        fit.converged = error * rate < tol;
        if reported {
            job.monitor.end_iteration(None)?;
        }
        if fit.converged || fit.iterations >= max_iter || job.monitor.is_finishing() {
            break;
        }
        match krylov.block(tol / 4.0)? {
            Some(next) => block = next,
            None => {
                fit.converged = true;
                break;
            }
        }
    }
    Ok((krylov.finish(count)?, fit))
}

/// An eighth of the fibres, in evenly spread runs, if that is still many more than `width`.
pub(crate) fn sample_of<'a>(x: &Tensor<'a>, width: usize) -> Result<Option<Tensor<'a>>> {
    const SHARE: usize = 8;
    let view = x.view(FIBRE);
    // Gathering from a device would cost more than the passes that it saves.
    if view.fibres() < 24 * SHARE * width || x.is_resident() {
        return Ok(None);
    }
    let sample = if view.before >= 4 * SHARE {
        let kept = view.before / SHARE;
        x.slice(&[0..kept * SHARE, 0..view.len, 0..view.after])?
            .reshaped(Layout::c(&[kept, SHARE * view.len, view.after])?)?
            .slice(&[0..kept, 0..view.len, 0..view.after])?
    } else if view.after >= 64 * SHARE {
        let runs = (view.after / SHARE / 256).clamp(4, 32);
        let run = view.after / runs / SHARE;
        x.slice(&[0..view.before, 0..view.len, 0..runs * SHARE * run])?
            .reshaped(Layout::c(&[view.before, view.len, runs, SHARE * run])?)?
            .slice(&[0..view.before, 0..view.len, 0..runs, 0..run])?
            .reshaped(Layout::c(&[view.before, view.len, runs * run])?)?
    } else {
        return Ok(None);
    };
    Ok(Some(sample.counted(false)))
}

/// Asks for `f64` if the least of `eigenvalues` is lost in the rounding of the greatest.
pub(crate) fn require_resolved(job: &Job<'_>, eigenvalues: &[f64]) -> Result<()> {
    match eigenvalues {
        [first, .., last] if *last < 16.0 * f64::from(f32::EPSILON) * first => job.require_f64(),
        _ => Ok(()),
    }
}

/// As [`leading`] along one axis of a tensor that is loaded already, but from the other side when
/// the axis is much the longer. Only pairs that the unfolding has get a value.
pub(crate) fn leading_along(
    job: &Job<'_>,
    x: &Tensor<'_>,
    mode: usize,
    rank: usize,
    accuracy: Accuracy,
    start: Option<&Matrix>,
) -> Result<Eigenpairs> {
    let view = x.view(mode);
    let found = rank.min(view.fibres());
    if view.len <= 2 * view.fibres().max(32) {
        let (pairs, _) = leading(job, &Unfolding::new(x, &[mode])?, rank, accuracy, start)?;
        return Ok(Eigenpairs { values: pairs.values.slice_move(s![..found]), ..pairs });
    }
    let across = Unfolding::new(x, &Modes::One(mode).others(x.ndim()))?;
    let carry_over = |start: &Matrix| -> Result<_> {
        let image =
            job.gram(&across.tensor, FIBRE, Some(&across.companion_of(start.to_owned())?))?;
        Ok(across.to_logical(image.reversed_axes()))
    };
    let start = start.map(carry_over).transpose()?;
    let (pairs, _) = leading(job, &across, found, accuracy, start.as_deref())?;
    let image = job.product(&across.tensor, FIBRE, &across.to_stored(&pairs.vectors))?;
    let mut vectors = Array2::zeros((rank, view.len));
    vectors.slice_mut(s![..found, ..]).assign(&across.rows_of(&image)?);
    Ok(Eigenpairs { values: pairs.values, vectors: orthonormal_rows(&vectors) })
}
