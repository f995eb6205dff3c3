//! Exponentials and logarithms with no branch or call, so that loops over them vectorise.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Functions right to a few units in the last place, on the arguments that passes give them.
pub(crate) trait Elementary: Copy {
    /// `exp(-self)`, for `self ≥ 0`. In `f32` it levels off near 1e-26, well clear of denormals.
    fn decay(self) -> Self;

    /// The natural logarithm of a positive, normal number.
    fn logarithm(self) -> Self;
}

impl Elementary for f64 {
    #[inline(always)]
    fn decay(self) -> Self {
        (-self).exp()
    }

    #[inline(always)]
    fn logarithm(self) -> Self {
        self.ln()
    }
}

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

#[inline(always)]
fn polynomial<const N: usize>(x: f32, highest_first: [f32; N]) -> f32 {
    let mut value = highest_first[0];
    for coefficient in &highest_first[1..] {
        value = value * x + coefficient;
    }
    value
}

impl Elementary for f32 {
    #[inline(always)]
    fn decay(self) -> Self {
        // Adding this rounds to an integer, and leaves it in the low bits.
        const ROUND: f32 = (3 << (MANTISSA_BITS - 1)) as f32;
        let x = if self < 60.0 { -self } else { -60.0 };
        let rounded = x * LOG2_E + ROUND;
        let rest = x - (rounded - ROUND) * LN_2;
        let series = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
        let power_of_two = rounded.to_bits() << MANTISSA_BITS;
        f32::from_bits(polynomial(rest, series).to_bits().wrapping_add(power_of_two))
    }

    #[inline(always)]
    fn logarithm(self) -> Self {
        // With self = m 2^e and m within √2 of 1, ln m = 2 atanh((m − 1) / (m + 1)).
        let exponent = self.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> MANTISSA_BITS;
        let m = f32::from_bits(self.to_bits().wrapping_sub((exponent << MANTISSA_BITS) as u32));
        let s = (m - 1.0) / (m + 1.0);
        s * polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0])
            + exponent as f32 * LN_2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_precision_follows_the_standard_library() {
        for step in 0..20_000 {
            let x = step as f32 * 1e-3;
            assert!((f64::from(x.decay()) - f64::from(-x).exp()).abs() < 2e-7, "exp(-{x})");
            let y = (4.0 * x - 40.0).exp();
            let exact = f64::from(y).ln();
            assert!((f64::from(y.logarithm()) - exact).abs() <= 3e-7 * exact.abs(), "ln({y})");
        }
    }
}
