//! The few vector operations that kernels need, for both float types.

use bytemuck::Pod;
use pulp::Simd;
use tenfold_core::Real;

use crate::elementary::Elementary;

/// A float type with SIMD vectors.
pub(crate) trait Lanes: Real + Elementary {
    /// The values in a cache line, and so a multiple of every vector's width.
    const LINE: usize = 64 / size_of::<Self>();

    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;

    fn plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    /// `a * b + c`
    fn fused<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// The sum of the lanes of each vector.
    fn totals<S: Simd>(simd: S, vectors: [Self::Vector<S>; 4]) -> [Self; 4];
}

macro_rules! lanes {
    ($real:ty, $vector:ident, $splat:ident, $add:ident, $fused:ident, $reduce:ident) => {
        impl Lanes for $real {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }

            #[inline(always)]
            fn plus<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$add(a, b)
            }

            #[inline(always)]
            fn fused<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$fused(a, b, c)
            }

            #[inline(always)]
            fn totals<S: Simd>(simd: S, vectors: [S::$vector; 4]) -> [Self; 4] {
                #[cfg(target_arch = "x86_64")]
                if size_of::<Self>() == size_of::<f32>() && !S::IS_SCALAR {
                    return bytemuck::cast(x86::totals(vectors));
                }
                let [a, b, c, d] = vectors;
                [simd.$reduce(a), simd.$reduce(b), simd.$reduce(c), simd.$reduce(d)]
            }
        }
    };
}

lanes!(f32, f32s, splat_f32s, add_f32s, mul_add_e_f32s, reduce_sum_f32s);
lanes!(f64, f64s, splat_f64s, add_f64s, mul_add_e_f64s, reduce_sum_f64s);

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

/// Runs `body` compiled for the widest SIMD that the CPU has, so that its plain loops vectorise.
/// Mark the closure, and all that it calls, `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

/// The sum of `term(a[i], b[i])`, kept in lanes and finished in `f64`.
#[inline(always)]
pub(crate) fn sum_pairs<T: Lanes>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> f64 {
    const WIDTH: usize = 16;
    let (a, a_tail) = a.as_chunks::<WIDTH>();
    let (b, b_tail) = b.as_chunks::<WIDTH>();
    let mut lanes = [T::zero(); WIDTH];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..WIDTH {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    let tail: f64 = a_tail.iter().zip(b_tail).map(|(&a, &b)| term(a, b).widen()).sum();
    lanes.iter().map(|lane| lane.widen()).sum::<f64>() + tail
}
