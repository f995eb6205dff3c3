//! The table of tile shapes, and how one is picked.

/// How a workgroup tiles its work, in blocks of 4 × 4 values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The rows of the tensor in a panel.
    pub rows: usize,
    /// The rows of the other side: a product's result, or a companion.
    pub rank: usize,
    /// The fibres in a panel.
    pub width: usize,
    /// The threads of a workgroup.
    pub threads: usize,
    /// The height of the tile of sums that a thread keeps in registers.
    pub tall: usize,
    /// Its width.
    pub wide: usize,
    /// Whether it adds across threads with subgroup operations.
    pub subgroups: bool,
}

pub(crate) const fn shape(
    [rows, rank, width]: [usize; 3],
    threads: usize,
    [tall, wide]: [usize; 2],
) -> Shape {
    Shape { rows, rank, width, threads, tall, wide, subgroups: false }
}

impl Shape {
    /// The shapes of a product, by rising rank.
    pub const PRODUCT: [Self; 4] = [
        shape([4, 2, 32], 64, [1, 1]),
        shape([4, 4, 32], 128, [1, 1]),
        shape([4, 8, 32], 128, [2, 1]),
        shape([4, 16, 32], 128, [2, 2]),
    ];

    /// The shapes of a Gram matrix.
    pub const GRAM: [Self; 6] = [
        shape([2, 2, 32], 64, [1, 1]),
        shape([4, 4, 16], 64, [1, 1]),
        shape([8, 8, 8], 64, [2, 2]),
        shape([16, 4, 8], 64, [2, 1]),
        shape([16, 8, 8], 64, [2, 2]),
        shape([16, 16, 4], 64, [2, 2]),
    ];

    /// The shapes of a fused sweep or comparison, by rising size.
    pub const FUSED: [Self; 7] = [
        shape([4, 4, 16], 64, [1, 1]),
        shape([8, 8, 8], 64, [1, 1]),
        shape([16, 4, 8], 128, [1, 1]),
        shape([16, 16, 4], 128, [2, 1]),
        shape([32, 8, 4], 128, [2, 1]),
        shape([64, 4, 4], 256, [1, 1]),
        shape([64, 8, 4], 256, [2, 1]),
    ];

    /// One more shape for a sweep. A comparison has no registers for two such sets of sums.
    pub const LARGE_SWEEP: Self = shape([32, 16, 4], 128, [2, 2]);

    /// The shapes of a gradient along a mode of any length, by rising rank.
    pub const GRADIENT: [Self; 3] = [
        shape([16, 4, 8], 128, [1, 1]),
        shape([16, 8, 8], 128, [1, 1]),
        shape([16, 16, 4], 64, [2, 2]),
    ];

    /// The shape for a gradient with `rank` components, if one holds them all.
    pub fn of_gradient(rank: usize) -> Option<Self> {
        Self::GRADIENT.into_iter().find(|shape| shape.bands(rank) == 1)
    }

    /// The shape for a product whose fibres have `rank` values.
    pub fn of_product(rank: usize) -> Self {
        let [.., largest] = Self::PRODUCT;
        Self::PRODUCT.into_iter().find(|shape| 4 * shape.rank >= rank).unwrap_or(largest)
    }

    /// The shape that sums a `rows × rank` Gram matrix for the least padded work.
    pub fn of_gram(rows: usize, rank: usize, symmetric: bool) -> Self {
        /// Staging a block costs about as much as this many products of blocks.
        const STAGING: usize = 4;
        let cost = |shape: &Self| {
            let (down, across) = (rows.div_ceil(4 * shape.rows), rank.div_ceil(4 * shape.rank));
            let parts = if symmetric { down * (down + 1) / 2 } else { down * across };
            parts * (shape.rows * shape.rank + STAGING * (shape.rows + shape.rank))
        };
        let usable = Self::GRAM.into_iter().filter(|shape| !symmetric || shape.rows == shape.rank);
        usable.min_by_key(cost).expect("the table has square shapes")
    }

    /// The workgroups that it takes to cover `rank` components.
    pub const fn bands(self, rank: usize) -> usize {
        rank.div_ceil(4 * self.rank)
    }

    /// How many threads take turns at the fibres of one block of a Gram matrix.
    pub const fn slices(self) -> usize {
        self.threads * self.tall * self.wide / (self.rows * self.rank)
    }
}
