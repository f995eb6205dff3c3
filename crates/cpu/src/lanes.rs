//! SIMD vectors of both float types, behind one trait.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use bytemuck::{Pod, cast};
use pulp::Simd;
use tenfold_core::Real;

use crate::wide::Wide;

type Binary<T, S> = [<T as Lanes>::Vector<S>; 2];

/// A float type with SIMD vectors. [`Wide`] gives these operations their usual notation.
pub(crate) trait Lanes: Real {
    /// The values in a cache line, and so a multiple of every vector's width.
    const LINE: usize = 64 / size_of::<Self>();

    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn plus<S: Simd>(simd: S, operands: Binary<Self, S>) -> Self::Vector<S>;
    fn minus<S: Simd>(simd: S, operands: Binary<Self, S>) -> Self::Vector<S>;
    fn times<S: Simd>(simd: S, operands: Binary<Self, S>) -> Self::Vector<S>;
    fn over<S: Simd>(simd: S, operands: Binary<Self, S>) -> Self::Vector<S>;
    fn greater<S: Simd>(simd: S, operands: Binary<Self, S>) -> Self::Vector<S>;
    fn lesser<S: Simd>(simd: S, operands: Binary<Self, S>) -> Self::Vector<S>;
    fn root<S: Simd>(simd: S, vector: Self::Vector<S>) -> Self::Vector<S>;

    /// `a * b + c`
    fn fused<S: Simd>(simd: S, operands: [Self::Vector<S>; 3]) -> Self::Vector<S>;

    /// The first operand, or zero where the second is NaN.
    fn unless_nan<S: Simd>(simd: S, operands: Binary<Self, S>) -> Self::Vector<S>;

    /// The first operand, which is not negative, with the sign of the second.
    fn signed<S: Simd>(simd: S, operands: Binary<Self, S>) -> Self::Vector<S>;

    /// The sum, the least and the greatest of the lanes.
    fn reduce<S: Simd>(simd: S, vector: Self::Vector<S>) -> [Self; 3];

    /// `exp(-x)`, for `x ≥ 0`. In `f32` it levels off near 1e-26, well clear of denormals.
    fn decay<S: Simd>(x: Wide<Self, S>) -> Wide<Self, S>;

    /// The natural logarithm of positive, normal numbers.
    fn logarithm<S: Simd>(x: Wide<Self, S>) -> Wide<Self, S>;

    /// The sum of the lanes of each vector.
    #[inline(always)]
    fn totals<S: Simd>(simd: S, vectors: [Self::Vector<S>; 4]) -> [Self; 4] {
        #[cfg(target_arch = "x86_64")]
        if size_of::<Self>() == size_of::<f32>() && !S::IS_SCALAR {
            return cast(x86::totals(vectors));
        }
        let [a, b, c, d] = vectors;
        [
            Self::reduce(simd, a)[0],
            Self::reduce(simd, b)[0],
            Self::reduce(simd, c)[0],
            Self::reduce(simd, d)[0],
        ]
    }
}

macro_rules! from_pulp {
    (
        $vector:ident, $splat:ident, $fused:ident, $root:ident,
        [$equal:ident, $select:ident, $and:ident, $or:ident],
        [$($reduce:ident),+],
        $($name:ident = $binary:ident),+
    ) => {
        type Vector<S: Simd> = S::$vector;

        #[inline(always)]
        fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
            simd.$splat(value)
        }

        $(#[inline(always)]
        fn $name<S: Simd>(simd: S, [a, b]: [S::$vector; 2]) -> S::$vector {
            simd.$binary(a, b)
        })+

        #[inline(always)]
        fn root<S: Simd>(simd: S, vector: S::$vector) -> S::$vector {
            simd.$root(vector)
        }

        #[inline(always)]
        fn fused<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
            simd.$fused(a, b, c)
        }

        #[inline(always)]
        fn unless_nan<S: Simd>(simd: S, [value, test]: [S::$vector; 2]) -> S::$vector {
            simd.$select(simd.$equal(test, test), value, simd.$splat(0.0))
        }

        #[inline(always)]
        fn signed<S: Simd>(simd: S, [size, sign]: [S::$vector; 2]) -> S::$vector {
            simd.$or(size, simd.$and(sign, simd.$splat(-0.0)))
        }

        #[inline(always)]
        fn reduce<S: Simd>(simd: S, vector: S::$vector) -> [Self; 3] {
            [$(simd.$reduce(vector)),+]
        }
    };
}

impl Lanes for f64 {
    from_pulp! {
        f64s, splat_f64s, mul_add_e_f64s, sqrt_f64s,
        [equal_f64s, select_f64s, and_f64s, or_f64s],
        [reduce_sum_f64s, reduce_min_f64s, reduce_max_f64s],
        plus = add_f64s, minus = sub_f64s, times = mul_f64s, over = div_f64s,
        greater = max_f64s, lesser = min_f64s
    }

    #[inline(always)]
    fn decay<S: Simd>(x: Wide<Self, S>) -> Wide<Self, S> {
        x.each(|value| (-value).exp())
    }

    #[inline(always)]
    fn logarithm<S: Simd>(x: Wide<Self, S>) -> Wide<Self, S> {
        x.each(f64::ln)
    }
}

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// Adding this to a small number rounds it to an integer, and leaves that in the low bits.
const ROUND: f32 = (3 << (MANTISSA_BITS - 1)) as f32;

impl Lanes for f32 {
    from_pulp! {
        f32s, splat_f32s, mul_add_e_f32s, sqrt_f32s,
        [equal_f32s, select_f32s, and_f32s, or_f32s],
        [reduce_sum_f32s, reduce_min_f32s, reduce_max_f32s],
        plus = add_f32s, minus = sub_f32s, times = mul_f32s, over = div_f32s,
        greater = max_f32s, lesser = min_f32s
    }

    #[inline(always)]
    fn decay<S: Simd>(x: Wide<Self, S>) -> Wide<Self, S> {
        let (simd, x) = (x.simd, x.min(x.of(60.0)));
        let rounded = x.mul_add(x.of(-LOG2_E), x.of(ROUND));
        let rest = (rounded - x.of(ROUND)).mul_add(x.of(LN_2), x);
        let series =
            rest.polynomial([1.0 / 720.0, -1.0 / 120.0, 1.0 / 24.0, -1.0 / 6.0, 0.5, -1.0, 1.0]);
        let power_of_two =
            simd.wrapping_dyn_shl_u32s(cast(rounded.vector), simd.splat_u32s(MANTISSA_BITS));
        x.with(cast(simd.add_u32s(cast(series.vector), power_of_two)))
    }

    #[inline(always)]
    fn logarithm<S: Simd>(x: Wide<Self, S>) -> Wide<Self, S> {
        // With x = m 2^e and m within √2 of 1, ln m = 2 atanh((m − 1) / (m + 1)).
        let (simd, low) = (x.simd, FRAC_1_SQRT_2.to_bits());
        let bits = simd.add_u32s(cast(x.vector), simd.splat_u32s(1f32.to_bits() - low));
        let fraction = simd.and_u32s(bits, simd.splat_u32s((1 << MANTISSA_BITS) - 1));
        let m = x.with(cast(simd.add_u32s(fraction, simd.splat_u32s(low))));
        let biased = simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(MANTISSA_BITS));
        let e = x.with(cast(simd.add_u32s(biased, simd.splat_u32s(ROUND.to_bits()))))
            - x.of(ROUND + 127.0);
        let s = (m - x.of(1.0)) / (m + x.of(1.0));
        let series = (s * s).polynomial([2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
        s.mul_add(series, e * x.of(LN_2))
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::{Pod, cast};

    /// Sums four `f32` vectors by interleaving them, in a third of the shuffles of four reductions.
    #[inline(always)]
    pub(super) fn totals<V: Pod>(vectors: [V; 4]) -> __m128 {
        // SAFETY: `V` is the vector of a `pulp` token, which exists only where the CPU has the
        // instructions of that width: AVX-512 for 64 bytes and AVX2 for 32.
        unsafe {
            let halves = if size_of::<V>() == size_of::<__m512>() {
                let [a, b, c, d]: [__m512; 4] = cast(vectors);
                let ab = _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
                let cd = _mm512_add_ps(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
                let (low, high) =
                    (_mm512_shuffle_ps(ab, cd, 0x44), _mm512_shuffle_ps(ab, cd, 0xEE));
                let [front, back]: [__m256; 2] = cast(_mm512_add_ps(low, high));
                _mm256_add_ps(front, back)
            } else {
                let [a, b, c, d]: [__m256; 4] = cast(vectors);
                let ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                _mm256_add_ps(_mm256_shuffle_ps(ab, cd, 0x44), _mm256_shuffle_ps(ab, cd, 0xEE))
            };
            _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_precision_follows_the_standard_library() {
        let wide = |value: f32| Wide::<f32, _>::splat(pulp::Scalar::new(), value);
        for step in 0..20_000 {
            let x = step as f32 * 1e-3;
            assert!((wide(x).decay().sum() - f64::from(-x).exp()).abs() < 2e-7, "exp(-{x})");
            let y = (4.0 * x - 40.0).exp();
            let exact = f64::from(y).ln();
            assert!((wide(y).ln().sum() - exact).abs() <= 3e-7 * exact.abs(), "ln({y})");
        }
    }
}
