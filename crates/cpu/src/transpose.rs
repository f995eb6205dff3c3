//! Transposes small matrices that are already in cache.

use tenfold_core::Real;

/// Writes the transpose of the `rows × columns` matrix `from` to `to`. Each comes with the
/// distance between its rows.
pub(crate) fn transpose<T: Real>(
    (from, from_pitch): (&[T], usize),
    (to, to_pitch): (&mut [T], usize),
    (rows, columns): (usize, usize),
) {
    assert!(from.len() >= (rows - 1) * from_pitch + columns);
    assert!(to.len() >= (columns - 1) * to_pitch + rows);
    #[cfg(target_arch = "x86_64")]
    if size_of::<T>() == size_of::<f32>()
        && rows.min(columns) >= 8
        && is_x86_feature_detected!("avx")
    {
        let (from, to) = (from.as_ptr().cast(), to.as_mut_ptr().cast());
        // SAFETY: the CPU has AVX, and the sizes were checked above.
        return unsafe { x86::transpose((from, from_pitch), (to, to_pitch), (rows, columns)) };
    }
    if rows >= columns {
        for column in 0..columns {
            for (row, value) in to[column * to_pitch..][..rows].iter_mut().enumerate() {
                *value = from[row * from_pitch + column];
            }
        }
    } else {
        for row in 0..rows {
            for (column, value) in from[row * from_pitch..][..columns].iter().enumerate() {
                to[column * to_pitch + row] = *value;
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    /// # Safety
    /// Both matrices must be whole, apart, and at least 8 each way.
    #[target_feature(enable = "avx")]
    pub(super) unsafe fn transpose(
        (from, from_pitch): (*const f32, usize),
        (to, to_pitch): (*mut f32, usize),
        (rows, columns): (usize, usize),
    ) {
        // The last tile of each side overlaps the one before it, in place of an edge loop.
        for column in (0..columns).step_by(4).map(|column| column.min(columns - 4)) {
            for row in (0..rows).step_by(8).map(|row| row.min(rows - 8)) {
                // SAFETY: the tile of 8 rows and 4 columns lies within both matrices.
                unsafe {
                    let at = |offset: usize| from.add((row + offset) * from_pitch + column);
                    let pair = |offset: usize| _mm256_loadu2_m128(at(offset + 4), at(offset));
                    let (a, b, c, d) = (pair(0), pair(1), pair(2), pair(3));
                    let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                    let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                    let out = |offset: usize| to.add((column + offset) * to_pitch + row);
                    _mm256_storeu_ps(out(0), _mm256_shuffle_ps(ab_low, cd_low, 0x44));
                    _mm256_storeu_ps(out(1), _mm256_shuffle_ps(ab_low, cd_low, 0xEE));
                    _mm256_storeu_ps(out(2), _mm256_shuffle_ps(ab_high, cd_high, 0x44));
                    _mm256_storeu_ps(out(3), _mm256_shuffle_ps(ab_high, cd_high, 0xEE));
                }
            }
        }
    }
}
