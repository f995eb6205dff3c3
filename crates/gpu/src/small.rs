//! Small operands, which kernels take and give in blocks of 4 × 4.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use tenfold_shaders::params::Matrix;

/// The floats in a block.
pub(crate) const BLOCK: usize = 16;

/// The blocks that hold `len` values.
pub(crate) const fn blocks(len: usize) -> usize {
    len.div_ceil(4)
}

/// Everything that a pass's kernels find in `small`.
#[derive(Default)]
pub(crate) struct Small(Vec<[f32; 4]>);

impl Small {
    pub(crate) fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }

    /// Adds vectors, and returns where they start.
    pub(crate) fn vectors(&mut self, vectors: impl IntoIterator<Item = [f32; 4]>) -> u32 {
        let start = self.0.len();
        self.0.extend(vectors);
        start as u32
    }

    /// Adds a matrix, padded with zeros.
    pub(crate) fn matrix(&mut self, matrix: ArrayView2<'_, f64>) -> Matrix {
        let (rows, columns) = (blocks(matrix.nrows()), blocks(matrix.ncols()));
        let start = blocks(self.0.len());
        self.0.resize(4 * (start + rows * columns), [0.0; 4]);
        let floats = self.0[4 * start..].as_flattened_mut();
        for ((row, column), &value) in matrix.indexed_iter() {
            floats[place(rows, row, column)] = value as f32;
        }
        Matrix { start: start as u32, rows: rows as u32, columns: columns as u32, spare: 0 }
    }

    /// Adds a square matrix, padded with the identity.
    pub(crate) fn coupling(&mut self, gram: ArrayView2<'_, f64>) -> Matrix {
        let (matrix, rank) = (self.matrix(gram), gram.nrows());
        let floats = self.0[4 * matrix.start as usize..].as_flattened_mut();
        (rank..4 * blocks(rank)).for_each(|k| floats[place(blocks(rank), k, k)] = 1.0);
        matrix
    }

    /// Adds the L1 and L2 coefficients of each block of components.
    pub(crate) fn penalty(&mut self, l1: ArrayView1<'_, f64>, l2: ArrayView1<'_, f64>) -> u32 {
        let vector = |of: ArrayView1<'_, f64>, block: usize| {
            std::array::from_fn(|lane| of.get(4 * block + lane).map_or(0.0, |&value| value as f32))
        };
        self.vectors((0..blocks(l1.len())).flat_map(|block| [vector(l1, block), vector(l2, block)]))
    }
}

/// Where an entry lies in a matrix that is `height` blocks high. Blocks and their entries both go
/// column by column.
const fn place(height: usize, row: usize, column: usize) -> usize {
    (column / 4 * height + row / 4) * BLOCK + column % 4 * 4 + row % 4
}

/// The `rows × columns` matrix whose blocks are `totals`.
pub(crate) fn unblock(totals: &[f64], rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(row, column)| totals[place(blocks(rows), row, column)])
}

/// The transpose of [`unblock`], in C order.
pub(crate) fn unblock_transposed(totals: &[f64], rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((columns, rows), |(column, row)| totals[place(blocks(rows), row, column)])
}

/// What a map adds up: for each of `rank` components three sums, then shares of the loss.
pub(crate) struct Sums(pub(crate) Array2<f64>);

impl Sums {
    pub(crate) fn new(totals: &[f64], rank: usize) -> Self {
        Self(unblock_transposed(totals, rank, 4))
    }

    pub(crate) fn row(&self, row: usize) -> Array1<f64> {
        self.0.row(row).to_owned()
    }

    pub(crate) fn weights(&self) -> tenfold_core::WeightSums {
        tenfold_core::WeightSums { sum: self.row(0), squares: self.row(1) }
    }
}

/// The loss, whose shares lie in the last column of the first block.
pub(crate) fn loss(totals: &[f64]) -> f64 {
    totals[BLOCK - 4..BLOCK].iter().sum()
}
