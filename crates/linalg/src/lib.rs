//! Small dense `f64` algebra for Tenfold: faer's routines over `ndarray` matrices.
//!
//! No generic function calls faer, so it is compiled once. Nothing here is threaded, so the same
//! input gives the same bits.

mod leading;
mod reduction;

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use ndarray::{
    Array1, Array2, ArrayRef, ArrayRef2, Axis, CowArray, Dimension, Ix2, ShapeBuilder, aview1,
};
use tenfold_core::{Error, Result, invalid};

pub use leading::leading_eigen;

/// Any matrix or view of one.
pub type Matrix = ArrayRef2<f64>;

fn borrow(matrix: &Matrix) -> MatRef<'_, f64> {
    let ((rows, columns), strides) = (matrix.dim(), matrix.strides());
    // SAFETY: the pointer, shape and strides are the array's own, and it is borrowed as long.
    unsafe { MatRef::from_raw_parts(matrix.as_ptr(), rows, columns, strides[0], strides[1]) }
}

fn borrow_mut(matrix: &mut Matrix) -> MatMut<'_, f64> {
    let ((rows, columns), down, along) = (matrix.dim(), matrix.strides()[0], matrix.strides()[1]);
    // SAFETY: as in `borrow`, and the borrow is exclusive.
    unsafe { MatMut::from_raw_parts_mut(matrix.as_mut_ptr(), rows, columns, down, along) }
}

/// A copy in column-major order, so that its transpose has contiguous rows.
fn own(matrix: MatRef<'_, f64>) -> Array2<f64> {
    let mut array = Array2::zeros(matrix.shape().f());
    borrow_mut(&mut array).copy_from(matrix);
    array
}

fn failed(what: &str) -> Error {
    invalid!("{what} failed: the values overflowed or are not numbers")
}

/// `a b`
pub fn product(a: &Matrix, b: &Matrix) -> Array2<f64> {
    let mut result = Array2::zeros((a.nrows(), b.ncols()));
    faer::linalg::matmul::matmul(
        borrow_mut(&mut result),
        Accum::Replace,
        borrow(a),
        borrow(b),
        1.0,
        Par::Seq,
    );
    result
}

/// `sum += gain a b`
pub fn add_product(sum: &mut Matrix, gain: f64, a: &Matrix, b: &Matrix) {
    faer::linalg::matmul::matmul(borrow_mut(sum), Accum::Add, borrow(a), borrow(b), gain, Par::Seq);
}

/// `a aᵀ`
pub fn row_gram(a: &Matrix) -> Array2<f64> {
    product(a, &a.t())
}

/// The sum of the products of matching entries.
pub fn inner(a: &Matrix, b: &Matrix) -> f64 {
    match a.as_slice().zip(b.as_slice()) {
        Some((a, b)) => aview1(a).dot(&aview1(b)),
        None => a.rows().into_iter().zip(b.rows()).map(|(a, b)| a.dot(&b)).sum(),
    }
}

/// The length of each row.
pub fn row_norms(a: &Matrix) -> Array1<f64> {
    a.rows().into_iter().map(|row| row.dot(&row).sqrt()).collect()
}

/// Multiplies row `k` by `gains[k]`.
pub fn scale_rows(a: &mut Matrix, gains: &Array1<f64>) {
    *a *= &*gains.view().insert_axis(Axis(1));
}

/// Scales each row to unit length unless it is zero, and returns the lengths that they had.
pub fn normalize_rows(a: &mut Matrix) -> Array1<f64> {
    let norms = row_norms(a);
    scale_rows(a, &norms.mapv(|norm| if norm > 0.0 { norm.recip() } else { 0.0 }));
    norms
}

/// The largest magnitude, or zero if there is no entry.
pub fn peak<D: Dimension>(a: &ArrayRef<f64, D>) -> f64 {
    a.fold(0.0, |peak, entry| entry.abs().max(peak))
}

/// `matrix` with each row contiguous.
pub fn in_rows<'m>(matrix: impl Into<CowArray<'m, f64, Ix2>>) -> Array2<f64> {
    /// The columns that are transposed at once, while they are in cache.
    const STRIP: usize = 256;
    let matrix = matrix.into();
    if matrix.is_standard_layout() {
        return matrix.into_owned();
    }
    let mut rows = Array2::zeros(matrix.dim());
    let strips =
        rows.axis_chunks_iter_mut(Axis(1), STRIP).zip(matrix.axis_chunks_iter(Axis(1), STRIP));
    strips.for_each(|(mut to, from)| to.assign(&from));
    rows
}

/// The eigenvalues of a symmetric matrix, greatest first, and its eigenvectors as rows.
pub fn eigen(symmetric: &Matrix) -> Result<(Array1<f64>, Array2<f64>)> {
    let eigen = borrow(symmetric).self_adjoint_eigen(Side::Lower).ok();
    let eigen = eigen
        .filter(|eigen| eigen.S().column_vector().is_all_finite())
        .ok_or_else(|| failed("an eigendecomposition"))?;
    let values = eigen.S().column_vector().iter().rev().copied().collect();
    Ok((values, own(eigen.U().reverse_cols()).reversed_axes()))
}

/// The thin singular value decomposition `(u, s, vt)`, greatest value first.
pub fn svd(a: &Matrix) -> Result<(Array2<f64>, Array1<f64>, Array2<f64>)> {
    let svd = borrow(a).thin_svd().map_err(|_| failed("a singular value decomposition"))?;
    let values = svd.S().column_vector().iter().copied().collect();
    Ok((own(svd.U()), values, own(svd.V()).reversed_axes()))
}

/// Orthonormal rows, of which the first `k` span the first `k` of `a`, up to sign. Where those
/// are dependent, other directions fill in. `a` has no more rows than columns.
pub fn orthonormal_rows(a: &Matrix) -> Array2<f64> {
    // Two rounds of Cholesky QR are several times faster than reflections, and as good unless the
    // rows are nearly dependent.
    let round = |a: &Matrix| {
        let gram = row_gram(a);
        let factor = borrow(&gram).llt(Side::Lower).ok()?;
        let sound = (0..a.nrows()).all(|k| factor.L()[(k, k)].powi(2) > 1e-8 * gram[[k, k]]);
        let mut inverse = Mat::identity(a.nrows(), a.nrows());
        factor.L().solve_lower_triangular_in_place(&mut inverse);
        sound.then(|| product(&own(inverse.as_ref()), a))
    };
    let quick = round(a).and_then(|once| round(&once));
    quick.unwrap_or_else(|| {
        own(borrow(a).transpose().qr().compute_thin_Q().as_ref()).reversed_axes()
    })
}

/// The pseudo-inverse. Singular values below `cutoff` times the greatest count as zero.
pub fn pseudo_inverse(a: &Matrix, cutoff: f64) -> Result<Array2<f64>> {
    let (u, values, mut vt) = svd(a)?;
    let least = cutoff * values.first().unwrap_or(&0.0);
    scale_rows(&mut vt, &values.mapv(|value| if value > least { value.recip() } else { 0.0 }));
    Ok(product(&vt.t(), &u.t()))
}

/// The solution `x` of `gram x = b` for a positive semidefinite `gram`: the shortest, if several.
pub fn solve_gram(gram: &Matrix, b: &Matrix) -> Result<Array2<f64>> {
    const CUTOFF: f64 = 1e-13;
    let greatest = peak(&gram.diag());
    let factor = borrow(gram).llt(Side::Lower).ok();
    match factor.filter(|f| (0..gram.nrows()).all(|k| f.L()[(k, k)].powi(2) > CUTOFF * greatest)) {
        Some(factor) => Ok(own(factor.solve(borrow(b)).as_ref())),
        None => Ok(product(&pseudo_inverse(gram, CUTOFF)?, b)),
    }
}

/// The inverse of a square matrix. That of a singular one is not finite.
pub fn inverse(a: &Matrix) -> Array2<f64> {
    own(borrow(a).partial_piv_lu().inverse().as_ref())
}

/// `ln |det a|`
pub fn log_abs_determinant(a: &Matrix) -> f64 {
    let factors = borrow(a).partial_piv_lu();
    (0..a.nrows()).map(|k| factors.U()[(k, k)].abs().ln()).sum()
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn assert_close(a: &Matrix, b: &Matrix) {
        assert!((a - b).iter().all(|difference| difference.abs() < 1e-12), "{a} is not {b}");
    }

    #[test]
    fn eigenpairs_come_greatest_first() {
        let a = array![[2.0, 1.0], [1.0, 2.0]];
        let (values, mut vectors) = eigen(&a).unwrap();
        let mapped = product(&vectors, &a);
        scale_rows(&mut vectors, &array![3.0, 1.0]);
        assert_close(&mapped, &vectors);
        assert!((values[0] - 3.0).abs() < 1e-12);
    }

    #[test]
    fn dependent_rows_are_completed() {
        for last in [0.0, 1e-9, 1.0] {
            let rows = orthonormal_rows(&array![[1.0, 2.0, 0.0], [2.0, 4.0, last]]);
            assert_close(&row_gram(&rows), &Array2::eye(2));
            assert!((rows[[0, 1]] / rows[[0, 0]] - 2.0).abs() < 1e-12);
        }
    }

    #[test]
    fn a_singular_system_gets_the_shortest_solution() {
        let solution = solve_gram(&Array2::ones((2, 2)), &array![[2.0], [2.0]]).unwrap();
        assert_close(&solution, &Array2::ones((2, 1)));
    }

    #[test]
    fn inverse_and_determinant_of_a_known_matrix() {
        let a = array![[0.0, 2.0], [-3.0, 1.0]];
        assert_close(&product(&inverse(&a), &a), &Array2::eye(2));
        assert!((log_abs_determinant(&a) - 6f64.ln()).abs() < 1e-12);
    }
}
