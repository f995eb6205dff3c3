//! The leading eigenpairs of a positive semidefinite operator, by block power iteration.
//!
//! Every block that has been multiplied is kept, and the answer is the best within their span.
//! That takes about the square root of the passes that plain power iteration would.

use ndarray::{Array1, Array2, Axis, concatenate, s};
use tenfold_core::Result;
use tenfold_linalg::{
    Matrix, add_product, leading_eigen, normalize_rows, orthonormal_rows, peak, product, row_gram,
    row_norms, scale_rows,
};

/// The blocks that the basis may hold. It then restarts from the best half.
const MOST_BLOCKS: usize = 4;

/// Eigenvalues, greatest first, and their eigenvectors as orthonormal rows.
#[derive(Clone, Debug)]
pub(crate) struct Eigenpairs {
    pub(crate) values: Array1<f64>,
    pub(crate) vectors: Array2<f64>,
}

impl Eigenpairs {
    /// All those of a symmetric matrix.
    pub(crate) fn of(gram: &Matrix) -> Result<Self> {
        Self::leading(gram, gram.nrows())
    }

    /// The first `count` of a symmetric matrix, or all if it has fewer.
    pub(crate) fn leading(gram: &Matrix, count: usize) -> Result<Self> {
        let (values, vectors) = leading_eigen(gram, count)?;
        Ok(Self { values: values.mapv(|value| value.max(0.0)), vectors })
    }

    /// The first `count`, or all if there are fewer.
    pub(crate) fn first(&self, count: usize) -> Self {
        let count = count.min(self.values.len());
        Self {
            values: self.values.slice(s![..count]).to_owned(),
            vectors: self.vectors.slice(s![..count, ..]).to_owned(),
        }
    }
}

/// An iteration in progress. The caller multiplies [`Krylov::block`] by the operator, and hands
/// the image to [`Krylov::absorb`], until the error is small enough.
pub(crate) struct Krylov {
    rank: usize,
    width: usize,
    /// The rounding unit of the operator.
    epsilon: f64,
    /// Ritz vectors: orthonormal rows on which the operator is diagonal.
    basis: Array2<f64>,
    image: Array2<f64>,
    values: Array1<f64>,
    /// What the leading Ritz vectors lack, and the relative error of each one's square root.
    residuals: Array2<f64>,
    errors: Array1<f64>,
}

impl Krylov {
    /// Seeks `rank` pairs, with blocks as wide as `start`. Also returns the first block.
    pub(crate) fn new(rank: usize, start: &Matrix, epsilon: f64) -> (Self, Array2<f64>) {
        let none = || Array2::zeros((0, start.ncols()));
        let (values, errors) = Default::default();
        let width = start.nrows();
        let krylov = Self {
            rank,
            width,
            epsilon,
            basis: none(),
            image: none(),
            values,
            residuals: none(),
            errors,
        };
        (krylov, orthonormal_rows(start))
    }

    /// Takes in a block and its image. Returns the estimated relative error of the least accurate
    /// singular value.
    pub(crate) fn absorb(&mut self, block: &Matrix, image: &Matrix) -> Result<f64> {
        let known = self.basis.nrows();
        let basis = concatenate![Axis(0), self.basis, block.view()];
        let mut projected = Array2::zeros((basis.nrows(), basis.nrows()));
        projected.diag_mut().slice_mut(s![..known]).assign(&self.values);
        add_product(&mut projected.slice_mut(s![known.., ..]), 1.0, image, &basis.t());
        let keep = if basis.nrows() < MOST_BLOCKS * self.width {
            basis.nrows()
        } else {
            MOST_BLOCKS / 2 * self.width
        };
        let ritz = Eigenpairs::leading(&projected, keep)?;
        self.basis = product(&ritz.vectors, &basis);
        let mut rotated = product(&ritz.vectors.slice(s![.., known..]), image);
        add_product(&mut rotated, 1.0, &ritz.vectors.slice(s![.., ..known]), &self.image);
        (self.image, self.values) = (rotated, ritz.values);

        let leading = s![..self.width, ..];
        self.residuals = self.basis.slice(leading).to_owned();
        scale_rows(&mut self.residuals, &-&self.values.slice(s![..self.width]));
        self.residuals += &self.image.slice(leading);
        // A Ritz value is off by its residual squared, over the gap to what the block leaves out.
        let (noise, left_out) = (4.0 * self.epsilon * self.values[0], self.values[self.width - 1]);
        let error = |(&norm, &value): (&f64, &f64)| match norm > noise {
            true => norm * norm / (value - left_out).max(norm) / (2.0 * value).max(norm),
            false => 0.0,
        };
        self.errors = row_norms(&self.residuals).iter().zip(&self.values).map(error).collect();
        Ok(peak(&self.errors.slice(s![..self.rank])))
    }

    /// The next block: new directions for the Ritz vectors that are further off than `settled`.
    /// There is none once the basis spans all that the operator can reach.
    pub(crate) fn block(&self, settled: f64) -> Result<Option<Array2<f64>>> {
        let unsettled = Vec::from_iter((0..self.width).filter(|&k| self.errors[k] >= settled));
        let mut block = self.residuals.select(Axis(0), &unsettled);
        for _ in 0..2 {
            normalize_rows(&mut block);
            let overlap = product(&block, &self.basis.t());
            add_product(&mut block, -1.0, &overlap, &self.basis);
            let spread = Eigenpairs::of(&row_gram(&block))?;
            let mut independent =
                spread.first(spread.values.iter().filter(|&&value| value > 1e-10).count());
            if independent.values.is_empty() {
                return Ok(None);
            }
            scale_rows(
                &mut independent.vectors,
                &independent.values.mapv(|value| value.sqrt().recip()),
            );
            block = product(&independent.vectors, &block);
            if independent.values.iter().all(|&value| value > 1e-3) {
                break;
            }
        }
        Ok(Some(block))
    }

    /// The best `count` pairs. The images are known already, so half a step more costs no pass.
    pub(crate) fn finish(self, count: usize) -> Result<Eigenpairs> {
        let resolved = self
            .values
            .iter()
            .filter(|&&value| value > 16.0 * self.epsilon * self.values[0])
            .count();
        if resolved < count {
            return Ok(Eigenpairs { values: self.values, vectors: self.basis }.first(count));
        }
        // The Nyström approximation of the operator is rootᵀ root.
        let mut root = self.image.slice(s![..resolved, ..]).to_owned();
        scale_rows(
            &mut root,
            &self.values.slice(s![..resolved]).mapv(|value| value.sqrt().recip()),
        );
        let Eigenpairs { values, vectors } = Eigenpairs::leading(&row_gram(&root), count)?;
        Ok(Eigenpairs { values, vectors: orthonormal_rows(&product(&vectors, &root)) })
    }
}
