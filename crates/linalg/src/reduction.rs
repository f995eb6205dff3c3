//! Householder's reduction of a symmetric matrix to a tridiagonal one.
//!
//! faer has this too, but masks the ends of every row, which on a side of 60 is most of its time.
//! Here rows are padded to whole vectors, and blocks on the diagonal are kept in full.

use ndarray::{Array2, aview1, s};
use pulp::{Simd, WithSimd};
use tenfold_core::simd;

use crate::Matrix;

/// The side of a block: a multiple of every vector's width.
const BLOCK: usize = 8;

/// A symmetric matrix as `Qᵀ T Q`, with `T` tridiagonal and `Q` a product of reflections.
pub(crate) struct Reduction {
    /// The diagonal of `T`.
    pub(crate) diagonal: Vec<f64>,
    /// Entry `i` joins rows `i − 1` and `i` of `T`. The first and the last are zero.
    pub(crate) links: Vec<f64>,
    /// Row `i` is the `u` of a reflection `I − u uᵀ` of the first `i` coordinates.
    reflections: Array2<f64>,
}

impl Reduction {
    /// That of `gain` times the matrix that has this lower triangle. Its squares must not overflow.
    pub(crate) fn of(symmetric: &Matrix, gain: f64) -> Self {
        let side = symmetric.nrows();
        let mut rows = Array2::zeros((side, side.next_multiple_of(BLOCK)));
        for (i, mut row) in rows.rows_mut().into_iter().enumerate() {
            for j in 0..side.min((i + 1).next_multiple_of(BLOCK)) {
                row[j] = gain * symmetric[[i.max(j), i.min(j)]];
            }
        }
        simd().dispatch(Reduce(rows))
    }

    /// Eigenvectors of `T`, as rows, turned into those of the matrix.
    pub(crate) fn restore(&self, vectors: &Matrix) -> Array2<f64> {
        let mut padded = Array2::zeros((vectors.nrows(), self.reflections.ncols()));
        padded.slice_mut(s![.., ..vectors.ncols()]).assign(vectors);
        simd().dispatch(Restore(&self.reflections, &mut padded));
        padded.slice(s![.., ..vectors.ncols()]).to_owned()
    }
}

struct Reduce(Array2<f64>);

impl WithSimd for Reduce {
    type Output = Reduction;

    /// From the last row up. Each reflection changes the rest by `− v wᵀ − w vᵀ`, and that change
    /// is made in the pass that multiplies it by the next.
    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> Reduction {
        let (side, pitch) = self.0.dim();
        let (mut diagonal, mut links) = (vec![0.0; side], vec![0.0; side + 1]);
        let [mut v, mut w, mut image] = [(); 3].map(|()| vec![0.0; pitch]);
        let values = self.0.as_slice_mut().expect("it is in C order");
        for last in (0..side).rev() {
            let (rest, row) = values.split_at_mut(last * pitch);
            let u = &mut row[..pitch];
            for ((entry, vj), wj) in u[..=last].iter_mut().zip(&v).zip(&w) {
                *entry -= v[last] * wj + w[last] * vj;
            }
            diagonal[last] = u[last];
            u[last..].fill(0.0);
            links[last] = make_reflection(&mut u[..last]);

            image.fill(0.0);
            for (i, row) in rest.chunks_exact_mut(pitch).enumerate() {
                let [ui, vi, wi] = [u[i], -v[i], -w[i]];
                let [ui, vi, wi] = [simd.splat_f64s(ui), simd.splat_f64s(vi), simd.splat_f64s(wi)];
                let (left, mut sum) = (i / BLOCK * BLOCK, simd.splat_f64s(0.0));
                let entries = S::as_mut_simd_f64s(&mut row[..left + BLOCK]).0;
                let mut mirrored = S::as_mut_simd_f64s(&mut image[..left]).0.iter_mut();
                let terms = lanes::<S>(u).iter().zip(lanes::<S>(&v)).zip(lanes::<S>(&w));
                for (entry, ((&uj, &vj), &wj)) in entries.iter_mut().zip(terms) {
                    *entry = simd.mul_add_e_f64s(vi, wj, simd.mul_add_e_f64s(wi, vj, *entry));
                    sum = simd.mul_add_e_f64s(*entry, uj, sum);
                    if let Some(image) = mirrored.next() {
                        *image = simd.mul_add_e_f64s(*entry, ui, *image);
                    }
                }
                image[i] += simd.reduce_sum_f64s(sum);
            }
            let half = aview1(&u[..last]).dot(&aview1(&image[..last])) / 2.0;
            w.iter_mut().zip(&image).zip(&*u).for_each(|((w, image), u)| *w = image - half * u);
            v.copy_from_slice(u);
        }
        Reduction { diagonal, links, reflections: self.0 }
    }
}

/// Replaces `x` by the `u` that reflects it onto its last axis, and returns where it lands there.
#[inline(always)]
fn make_reflection(x: &mut [f64]) -> f64 {
    /// Beside entries of about 1, a shorter `x` is nothing, and its squares may underflow.
    const NEGLIGIBLE: f64 = 1e-100;
    let norm = aview1(x).dot(&aview1(x)).sqrt();
    let Some(last) = x.last_mut().filter(|_| norm > NEGLIGIBLE) else {
        x.fill(0.0);
        return 0.0;
    };
    let (landing, gain) = (-norm.copysign(*last), (norm * (norm + last.abs())).sqrt().recip());
    *last -= landing;
    x.iter_mut().for_each(|entry| *entry *= gain);
    landing
}

struct Restore<'a>(&'a Array2<f64>, &'a mut Array2<f64>);

impl WithSimd for Restore<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let pitch = self.0.ncols();
        let (reflections, vectors) = self.0.as_slice().zip(self.1.as_slice_mut()).expect("C order");
        for (len, u) in reflections.chunks_exact(pitch).enumerate() {
            let u = lanes::<S>(&u[..len.next_multiple_of(BLOCK)]);
            for vector in vectors.chunks_exact_mut(pitch) {
                let (vector, mut sum) = (S::as_mut_simd_f64s(vector).0, simd.splat_f64s(0.0));
                for (&entry, &u) in vector.iter().zip(u) {
                    sum = simd.mul_add_e_f64s(entry, u, sum);
                }
                let along = simd.splat_f64s(-simd.reduce_sum_f64s(sum));
                for (entry, &u) in vector.iter_mut().zip(u) {
                    *entry = simd.mul_add_e_f64s(along, u, *entry);
                }
            }
        }
    }
}

#[inline(always)]
fn lanes<S: Simd>(values: &[f64]) -> &[S::f64s] {
    S::as_simd_f64s(values).0
}
