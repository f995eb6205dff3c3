//! Orthogonal rotations of a few rows.

use ndarray::Array2;
use tenfold_core::Result;
use tenfold_linalg::{Matrix, inner, normalize_rows, product, svd};

/// The matrix with orthonormal rows that is nearest to `a`.
pub(super) fn nearest_orthonormal(a: &Matrix) -> Result<Array2<f64>> {
    let (u, _, vt) = svd(a)?;
    Ok(product(&u, &vt))
}

/// `rows`, each at unit length unless it is zero.
pub(super) fn unit_rows(mut rows: Array2<f64>) -> Array2<f64> {
    normalize_rows(&mut rows);
    rows
}

/// The rotation after which the squares of each of `rows` vary the most (Kaiser, 1958).
pub(super) fn varimax(rows: &Matrix) -> Result<Array2<f64>> {
    let mut rotation = Array2::eye(rows.nrows());
    let mut reached = 0.0;
    for _ in 0..200 {
        let mut slope = product(&rotation, rows);
        for mut row in slope.rows_mut() {
            let mean_square = row.dot(&row) / row.len() as f64;
            row.mapv_inplace(|value| value * (value * value - mean_square));
        }
        let gradient = product(&slope, &rows.t());
        rotation = nearest_orthonormal(&gradient)?;
        let criterion = inner(&rotation, &gradient);
        if criterion <= reached * (1.0 + 1e-8) {
            break;
        }
        reached = criterion;
    }
    Ok(rotation)
}
