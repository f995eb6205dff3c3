//! Nonnegativity: which modes it binds, and least-squares steps under it for a factor on the host.

use ndarray::{Array1, Array2, Axis, Zip, s};
use serde::{Deserialize, Serialize};
use tenfold_core::{FLOOR, Result, Rule, no_such_mode};
use tenfold_linalg::{Matrix, add_product, product};

/// The columns that go through all their rounds together, while they are in cache.
const STRIP: usize = 512;

/// Steps each column `h` of `factor` on `½ hᵀ gram h − (target − l1)ᵀ h`, as [`Rule`] says.
pub(crate) fn step(
    rule: Rule,
    factor: &mut Matrix,
    gram: &Matrix,
    target: &Matrix,
    l1: &Array1<f64>,
) {
    let Rule::Coordinate { rounds } = rule else {
        let fitted = product(gram, factor) + l1.view().insert_axis(Axis(1));
        return Zip::from(factor)
            .and(target)
            .and(&fitted)
            .for_each(|h, &p, &fit| *h = (*h * p / fit.max(FLOOR)).max(FLOOR));
    };
    let strips =
        factor.axis_chunks_iter_mut(Axis(1), STRIP).zip(target.axis_chunks_iter(Axis(1), STRIP));
    for (mut strip, target) in strips {
        let mut gradient = Array2::zeros((1, strip.ncols()));
        for k in (0..rounds).flat_map(|_| 0..gram.nrows()).filter(|&k| gram[[k, k]] > 0.0) {
            gradient.assign(&target.slice(s![k..=k, ..]));
            add_product(&mut gradient, -1.0, &gram.slice(s![k..=k, ..]), &strip);
            let (l1, rate) = (l1[k], gram[[k, k]].recip());
            strip.row_mut(k).zip_mut_with(&gradient.row(0), |h, slope| {
                *h = (*h + (slope - l1) * rate).max(0.0)
            });
        }
    }
}

/// Which factors of a tensor model must be nonnegative.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "nonnegative is true, false or a list of modes, counted from 0")]
pub enum Nonnegative {
    /// All of them, or none.
    All(bool),
    /// Those of these modes.
    Modes(Vec<usize>),
}

impl Nonnegative {
    /// Whether each mode of `shape` is constrained.
    pub(crate) fn of_each(&self, shape: &[usize]) -> Result<Vec<bool>> {
        let modes = match self {
            Self::All(all) => return Ok(vec![*all; shape.len()]),
            Self::Modes(modes) => modes,
        };
        match modes.iter().find(|&&mode| mode >= shape.len()) {
            Some(&mode) => Err(no_such_mode(mode, shape)),
            None => Ok((0..shape.len()).map(|mode| modes.contains(&mode)).collect()),
        }
    }
}

impl Default for Nonnegative {
    fn default() -> Self {
        Self::All(false)
    }
}

impl From<bool> for Nonnegative {
    fn from(all: bool) -> Self {
        Self::All(all)
    }
}

impl<const N: usize> From<[usize; N]> for Nonnegative {
    fn from(modes: [usize; N]) -> Self {
        Self::Modes(modes.into())
    }
}
