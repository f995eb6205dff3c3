//! Tucker to a guaranteed error.
//!
//! A sequentially truncated HOSVD spends part of the error allowed. The rest goes to cutting
//! whichever slices of the core cost the least error for the room that they take.

use ndarray::s;
use tenfold_core::{Result, Summary, Tensor};

use super::Compressed;
use crate::input::Input;
use crate::krylov::Eigenpairs;
use crate::subspace::{Accuracy, leading_along};
use crate::{Fit, Job};

/// The longest side whose whole spectrum is found at once. Beyond it, the rank is doubled until
/// enough has been found.
const WHOLE_SPECTRUM: usize = 1024;

pub(super) fn fit<'a>(
    job: &Job<'_>,
    input: &Input<'a>,
    error: f64,
) -> Result<(Compressed<'a>, Fit)> {
    let (x, total) = (&input.tensor, input.summary.squares);
    let rounding = 8.0 * job.epsilon();
    if error * error < 100.0 * rounding {
        job.require_f64()?;
    }
    let least_energy = total * (1.0 - error * error + rounding);
    let mut compressed = Compressed { core: x.clone(), bases: vec![None; x.ndim()] };
    let mut energy = total;
    // Short modes have cheap spectra, and shrink the tensor for the long ones.
    let mut modes = Vec::from_iter(0..x.ndim());
    modes.sort_by_key(|&mode| x.shape()[mode]);
    for (turn, &mode) in modes.iter().enumerate() {
        let allowance = (energy - least_energy) / (modes.len() - turn + 1) as f64;
        let basis = enough_of(job, &compressed.core, mode, energy - allowance)?.vectors;
        compressed.core = job.product(&compressed.core, mode, &basis)?;
        compressed.bases[mode] = Some(basis);
        energy = job.summary(&compressed.core)?.squares;
    }

    job.monitor.begin_phase("trimming the core", None)?;
    let mut aligned_size = compressed.core.len();
    while !job.monitor.is_finishing() && trim(job, &mut compressed, least_energy)? {
        // Cuts along one mode change which directions of the others matter least.
        if compressed.core.len() < aligned_size / 2 {
            compressed.align(job)?;
            aligned_size = compressed.core.len();
        }
    }
    Ok((compressed, Fit { iterations: 1, converged: true, ..Fit::default() }))
}

/// The fewest leading eigenpairs of `mode` that hold `energy`, or all that there are.
fn enough_of(job: &Job<'_>, x: &Tensor<'_>, mode: usize, energy: f64) -> Result<Eigenpairs> {
    let view = x.view(mode);
    let most = view.len.min(view.fibres());
    let mut known: Option<Eigenpairs> = None;
    loop {
        let rank = known.as_ref().map_or(32, |known| 2 * known.values.len());
        let rank = if most <= WHOLE_SPECTRUM.max(4 * rank) { most } else { rank };
        let start = known.as_ref().map(|known| &*known.vectors);
        let pairs = leading_along(job, x, mode, rank, Accuracy::FINE, start)?;
        let mut held = 0.0;
        let enough = pairs.values.iter().position(|value| {
            held += value;
            held >= energy
        });
        match enough {
            Some(last) => return Ok(pairs.first(last + 1)),
            None if rank == most => return Ok(pairs),
            None => known = Some(pairs),
        }
    }
}

/// Cuts the last slices of the core, for up to half of the energy that it can spare. Returns
/// whether any could go.
fn trim(job: &Job<'_>, compressed: &mut Compressed<'_>, least_energy: f64) -> Result<bool> {
    let core = &compressed.core;
    let slices: Vec<Vec<Summary>> =
        (0..core.ndim()).map(|mode| job.summaries(core, mode)).collect::<Result<_>>()?;
    let spare = slices[0].iter().map(|slice| slice.squares).sum::<f64>() - least_energy;
    let (mut ranks, mut spent) = (core.shape().to_vec(), 0.0);
    loop {
        // Slices of two modes overlap, so their sum is an upper bound of the loss.
        let allowed = if ranks == core.shape() { spare } else { spare / 2.0 - spent };
        let loss = |mode: usize| slices[mode][ranks[mode] - 1].squares;
        let price = |mode: usize| loss(mode) * ranks[mode] as f64;
        let affordable = (0..ranks.len()).filter(|&mode| ranks[mode] > 1 && loss(mode) <= allowed);
        let Some(mode) = affordable.min_by(|&a, &b| price(a).total_cmp(&price(b))) else { break };
        spent += loss(mode);
        ranks[mode] -= 1;
    }
    if ranks == core.shape() {
        return Ok(false);
    }
    compressed.core = core
        .slice(&Vec::from_iter(ranks.iter().map(|&rank| 0..rank)))?
        .spooled(job.budget, job.monitor)?;
    for (basis, rank) in compressed.bases.iter_mut().flatten().zip(ranks) {
        *basis = basis.slice(s![..rank, ..]).to_owned();
    }
    Ok(true)
}
