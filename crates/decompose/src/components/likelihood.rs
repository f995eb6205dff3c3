//! Finds the square `W` that minimises `−ln |det W| + Σᵢ E[pᵢ(yᵢ)]`, where `y = W z`.
//!
//! This is L-BFGS on relative steps `W ← (I + D) W`, preconditioned by the Hessian that
//! independent `y` would have (Ablin, Cardoso and Gramfort, 2018).

use std::collections::VecDeque;

use ndarray::Array2;
use tenfold_core::Result;
use tenfold_linalg::{Matrix, inner, log_abs_determinant, peak, product};

use super::settling::Settling;

/// The steps that the inverse Hessian is learnt from.
const MEMORY: usize = 15;

/// The least curvature that the preconditioner believes.
const LEAST_CURVATURE: f64 = 0.01;

/// The times that a step may be shortened.
const MOST_TRIES: usize = 10;

/// The densities `pᵢ`, and the samples that they are averaged over.
pub(super) trait Likelihood {
    /// What one reading of the samples finds.
    type Moments;

    fn measure(&self, w: &Matrix) -> Result<Self::Moments>;

    fn terms(&self, w: &Matrix, moments: &Self::Moments) -> Terms;

    /// Suits the densities to the moments, and says whether they changed.
    fn adapt(&mut self, _w: &Matrix, _moments: &Self::Moments) -> bool {
        false
    }

    /// A change in the loss that rounding could explain.
    fn rounding(&self) -> f64;
}

/// The averages at one `W`.
#[derive(Clone)]
pub(super) struct Terms {
    /// `Σᵢ E[pᵢ(yᵢ)]`
    pub(super) loss: f64,
    /// `E[pᵢ'(yᵢ) yⱼ]`
    pub(super) slope: Array2<f64>,
    /// `E[pᵢ''(yᵢ) yⱼ²]`, or an estimate of it.
    pub(super) curvature: Array2<f64>,
}

/// An earlier step, the change of gradient that it made, and their inner product.
struct Lesson {
    step: Array2<f64>,
    change: Array2<f64>,
    overlap: f64,
}

/// A `W`, with the whole loss and its relative gradient there.
pub(super) struct Point<M> {
    pub(super) w: Array2<f64>,
    pub(super) moments: M,
    pub(super) loss: f64,
    gradient: Array2<f64>,
    curvature: Array2<f64>,
}

impl<M> Point<M> {
    fn new(likelihood: &impl Likelihood<Moments = M>, w: Array2<f64>, moments: M) -> Self {
        let Terms { loss, slope, curvature } = likelihood.terms(&w, &moments);
        let (loss, gradient) =
            (loss - log_abs_determinant(&w), slope - Array2::<f64>::eye(w.nrows()));
        Self { w, moments, loss, gradient, curvature }
    }

    /// Divides by the Hessian, which pairs each entry with its mirror image alone.
    fn precondition(&self, g: &Matrix) -> Array2<f64> {
        Array2::from_shape_fn(g.dim(), |(i, j)| {
            let (a, b) = (self.curvature[[i, j]], self.curvature[[j, i]]);
            if i == j {
                return g[[i, i]] / (1.0 + a);
            }
            let least = (a + b - ((a - b).powi(2) + 4.0).sqrt()) / 2.0;
            let lift = (LEAST_CURVATURE - least).max(0.0);
            let (a, b) = (a + lift, b + lift);
            (b * g[[i, j]] - g[[j, i]]) / (a * b - 1.0)
        })
    }

    /// The L-BFGS direction.
    fn direction(&self, memory: &VecDeque<Lesson>) -> Array2<f64> {
        let mut direction = -&self.gradient;
        let mut shares = Vec::new();
        for Lesson { step, change, overlap } in memory.iter().rev() {
            shares.push(inner(step, &direction) / overlap);
            direction.scaled_add(-shares[shares.len() - 1], change);
        }
        direction = self.precondition(&direction);
        for (Lesson { step, change, overlap }, share) in memory.iter().zip(shares.iter().rev()) {
            let back = inner(change, &direction) / overlap;
            direction.scaled_add(share - back, step);
        }
        direction
    }
}

/// Descends from `start` until `settling` is content with the largest entry of the gradient.
pub(super) fn minimise<L: Likelihood>(
    likelihood: &mut L,
    start: Array2<f64>,
    settling: &mut Settling<'_>,
) -> Result<Point<L::Moments>> {
    let moments = likelihood.measure(&start)?;
    let mut at = Point::new(likelihood, start, moments);
    let mut memory = VecDeque::new();
    loop {
        if likelihood.adapt(&at.w, &at.moments) {
            at = Point::new(likelihood, at.w, at.moments);
            memory.clear();
        }
        settling.watch(peak(&at.gradient));
        if !settling.goes_on() {
            return Ok(at);
        }
        match search(likelihood, &at, at.direction(&memory))? {
            Some((step, next)) => {
                let change = &next.gradient - &at.gradient;
                let overlap = inner(&step, &change);
                if overlap > 0.0 {
                    memory.push_back(Lesson { step, change, overlap });
                    memory.drain(..memory.len().saturating_sub(MEMORY));
                }
                at = next;
            }
            // Rounding hides any further descent.
            None if memory.is_empty() && settling.tol > 0.0 => return Ok(at),
            None => memory.clear(),
        }
        settling.end_iteration()?;
    }
}

/// A step and the point that it leads to.
type Move<M> = (Array2<f64>, Point<M>);

/// Shortens `step` until it lowers the loss.
fn search<L: Likelihood>(
    likelihood: &L,
    from: &Point<L::Moments>,
    mut step: Array2<f64>,
) -> Result<Option<Move<L::Moments>>> {
    step /= peak(&step).max(1.0);
    for _ in 0..MOST_TRIES {
        let w = product(&step, &from.w) + &from.w;
        let moments = likelihood.measure(&w)?;
        let to = Point::new(likelihood, w, moments);
        let slope = inner(&from.gradient, &step);
        let mut rise = to.loss - from.loss;
        if rise.abs() < likelihood.rounding() {
            // The slopes at both ends still have their digits.
            rise = (slope + inner(&to.gradient, &step)) / 2.0;
        }
        if rise < 0.0 {
            return Ok(Some((step, to)));
        }
        // To the foot of the parabola through what is known.
        let share = slope / (2.0 * (slope - rise));
        step *= if share > 0.1 { share.min(0.5) } else { 0.1 };
    }
    Ok(None)
}
