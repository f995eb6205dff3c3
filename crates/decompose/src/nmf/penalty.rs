//! Penalties that no rescaling of the factors can dodge.
//!
//! A component with rows `a` and `b` in the two factors costs
//! `l1_a ‖a‖₁ ‖b‖₂ + l1_b ‖b‖₁ ‖a‖₂ + l2 ‖a‖₂² ‖b‖₂² / 2`. With `b` fixed, and `‖a‖₂` bounded by
//! its tangent parabola, that is an ordinary L1 and L2 penalty on `a`.

use ndarray::{Array1, Axis};
use tenfold_core::{FLOOR, Loss, WeightSums};
use tenfold_linalg::Matrix;

use super::NmfSettings;
use crate::input::Input;
use crate::unfolding::Unfolding;

/// The penalties as seen from one factor.
#[derive(Clone, Copy)]
pub(super) struct Penalties {
    own_l1: f64,
    other_l1: f64,
    l2: f64,
}

impl Penalties {
    /// As seen from the weights, in the units of the loss.
    pub(super) fn on_weights(
        settings: &NmfSettings,
        input: &Input<'_>,
        x: &Unfolding<'_>,
        transposed: bool,
    ) -> Self {
        let size = (input.summary.squares / input.observed() as f64).sqrt().max(FLOOR);
        let curvature = match settings.loss {
            Loss::Frobenius => 1.0,
            Loss::KullbackLeibler => size.recip(),
            Loss::ItakuraSaito => size.powi(-2),
        };
        let (long, short) = if transposed {
            (settings.l1_w, settings.l1_h)
        } else {
            (settings.l1_h, settings.l1_w)
        };
        // Against a unit vector, a fibre of typical values weighs their size times its length's root.
        let unit = |len: usize| curvature * size * (len as f64).sqrt();
        Self {
            own_l1: long * unit(x.len()),
            other_l1: short * unit(x.fibres()),
            l2: settings.l2 * curvature,
        }
    }

    pub(super) fn with_more_l2(self, more: f64) -> Self {
        Self { l2: self.l2 + more, ..self }
    }

    /// As seen from the other factor.
    pub(super) fn reversed(self) -> Self {
        Self { own_l1: self.other_l1, other_l1: self.own_l1, ..self }
    }

    /// The L1 and L2 coefficient of each component, for one update.
    pub(super) fn coefficients(
        self,
        own: &WeightSums,
        other: &WeightSums,
    ) -> (Array1<f64>, Array1<f64>) {
        let own_norms = own.squares.mapv(|squares| squares.sqrt().max(FLOOR));
        (
            self.own_l1 * other.squares.sqrt(),
            self.other_l1 * &other.sum / own_norms + self.l2 * &other.squares,
        )
    }

    pub(super) fn total(self, own: &WeightSums, other: &WeightSums) -> f64 {
        self.own_l1 * own.sum.dot(&other.squares.sqrt())
            + self.other_l1 * other.sum.dot(&own.squares.sqrt())
            + self.l2 * own.squares.dot(&other.squares) / 2.0
    }
}

/// The sums of each row of a factor.
pub(super) fn sums_of(rows: &Matrix) -> WeightSums {
    WeightSums { sum: rows.sum_axis(Axis(1)), squares: rows.map_axis(Axis(1), |row| row.dot(&row)) }
}
