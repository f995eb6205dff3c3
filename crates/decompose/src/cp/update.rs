//! One factor's step in alternating least squares.
//!
//! Its columns are independent, so they go in strips that stay in cache, on every core. A very long
//! factor is then read and written once, and never copied.

use ndarray::{Array2, Axis, Zip};
use tenfold_core::{Result, in_parallel};
use tenfold_linalg::{Matrix, in_rows, row_gram};

use crate::equations::Equations;
use crate::momentum::Momentum;

/// The columns of a strip. It has more at a high rank, to repay factorising the Gram matrix.
const STRIP: usize = 512;

/// What a step came to. Each part is a sum over the factor's columns.
pub(super) struct Update {
    /// What solving took off the sum of squares that the model leaves.
    pub(super) by_solving: f64,
    /// What carrying the solution further then took off. That is zero or less.
    pub(super) by_momentum: f64,
    /// The sum of squares that the solution explains.
    pub(super) explained: f64,
    /// The Gram matrix of the factor that was carried further.
    pub(super) gram: Array2<f64>,
}

impl Update {
    /// Replaces `solved` by the solution of `equations` from the start `ahead`, and `ahead` by that
    /// carried further. A nonnegative factor takes `rounds` of descent toward the solution.
    pub(super) fn of(
        equations: Equations<'_>,
        rounds: Option<usize>,
        momentum: Momentum,
        solved: &mut Matrix,
        ahead: &mut Matrix,
    ) -> Result<Self> {
        let width = STRIP.max(8 * solved.nrows());
        let [solved, ahead] = [solved, ahead].map(|all| all.axis_chunks_iter_mut(Axis(1), width));
        let strips =
            in_parallel(solved.zip(ahead).enumerate(), |(index, (mut solved, mut ahead))| {
                let equations = equations.of_columns(index * width..index * width + solved.ncols());
                Ok(Self::of_strip(equations, rounds, momentum, &mut solved, &mut ahead))
            })?;
        Ok(strips.into_iter().reduce(Self::merge).expect("a factor has a column"))
    }

    fn of_strip(
        equations: Equations<'_>,
        rounds: Option<usize>,
        momentum: Momentum,
        solved: &mut Matrix,
        ahead: &mut Matrix,
    ) -> Self {
        let target = in_rows(equations.target);
        let equations = Equations {
            target: target.view(),
            gram: equations.gram.reborrow(),
            epsilon: equations.epsilon,
        };
        let (slope, mut solution) = (equations.slope(ahead), ahead.to_owned());
        match rounds {
            Some(rounds) => equations.descend(&mut solution, rounds),
            None => equations.solve(&mut solution, &slope),
        }
        let solved_slope = equations.slope(&solution);
        let further = momentum.ahead(solved, &solution, rounds.is_some());
        let update = Self {
            by_solving: gain([ahead, &solution], [&slope, &solved_slope]),
            by_momentum: gain([&solution, &further], [&solved_slope, &equations.slope(&further)]),
            explained: equations.explained(&solution, &solved_slope),
            gram: row_gram(&further),
        };
        solved.assign(&solution);
        ahead.assign(&further);
        update
    }

    fn merge(self, other: Self) -> Self {
        Self {
            by_solving: self.by_solving + other.by_solving,
            by_momentum: self.by_momentum + other.by_momentum,
            explained: self.explained + other.explained,
            gram: self.gram + other.gram,
        }
    }
}

/// How much less the second factor leaves than the first, given the slope at each.
fn gain([from, to]: [&Matrix; 2], [a, b]: [&Matrix; 2]) -> f64 {
    Zip::from(from).and(to).and(a).and(b).map_collect(|from, to, a, b| (to - from) * (a + b)).sum()
}
