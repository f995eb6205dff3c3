//! The table of tile shapes.

use crate::Kind;

/// How a workgroup tiles its work, in blocks of 4 × 4 values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// The products of blocks in one step of a fused kernel's inner loops.
    pub unroll: usize,
    /// The values in one load of a scan, or of a run of `f32` that is not aligned: 4 or 1.
    pub lanes: usize,
    /// Whether it adds across threads with subgroup operations.
    pub subgroups: bool,
}

pub(crate) const fn shape(
    [rows, rank, width]: [usize; 3],
    threads: usize,
    [tall, wide]: [usize; 2],
) -> Shape {
    // Above rank 32 arithmetic is the limit, so a step of a loop takes more of it.
    let unroll = if rank > 8 { 2 } else { 1 };
    Shape { rows, rank, width, threads, tall, wide, unroll, lanes: 4, subgroups: false }
}

const PRODUCT: &[Shape] = &[
    shape([4, 2, 32], 64, [1, 1]),
    shape([4, 4, 32], 128, [1, 1]),
    shape([4, 8, 32], 128, [2, 1]),
    shape([4, 16, 32], 128, [2, 2]),
];

const GRAM: &[Shape] = &[
    shape([2, 2, 32], 64, [1, 1]),
    shape([4, 4, 16], 64, [1, 1]),
    shape([8, 8, 8], 64, [2, 2]),
    shape([16, 4, 8], 64, [2, 1]),
    shape([16, 8, 8], 64, [2, 2]),
    shape([16, 16, 4], 64, [2, 2]),
];

const SWEEP: &[Shape] = &[
    shape([4, 4, 16], 64, [1, 1]),
    shape([8, 8, 8], 64, [1, 1]),
    shape([16, 4, 8], 128, [1, 1]),
    shape([16, 16, 4], 128, [2, 1]),
    shape([32, 8, 4], 128, [2, 1]),
    shape([32, 16, 4], 128, [2, 2]),
    shape([64, 4, 4], 256, [1, 1]),
    shape([64, 8, 4], 256, [2, 1]),
];

const LONG_SWEEP: &[Shape] = &[shape([32, 8, 8], 256, [1, 1])];

// A comparison may keep two sets of sums, so its tiles stop sooner than a sweep's.
const COMPARE: &[Shape] = &[
    shape([4, 4, 16], 128, [1, 1]),
    shape([8, 8, 8], 128, [1, 1]),
    shape([16, 4, 8], 128, [1, 1]),
    shape([16, 16, 4], 128, [2, 1]),
    shape([32, 8, 4], 256, [1, 1]),
    shape([64, 4, 4], 256, [1, 1]),
    shape([64, 8, 4], 256, [2, 1]),
];

const GRADIENT: &[Shape] = &[
    shape([16, 4, 8], 128, [1, 1]),
    shape([16, 8, 8], 128, [1, 1]),
    shape([16, 16, 4], 64, [2, 2]),
    shape([16, 32, 4], 128, [2, 2]),
    shape([16, 64, 4], 256, [2, 2]),
];

impl Kind {
    /// Its shapes, by rising size. A kernel that does not tile has only a number of threads.
    pub(crate) const fn shapes(self) -> &'static [Shape] {
        match self {
            Self::Product | Self::Residual => PRODUCT,
            Self::Gram => GRAM,
            Self::Sweep => SWEEP,
            Self::LongSweep => LONG_SWEEP,
            Self::Compare => COMPARE,
            Self::WeightsGradient | Self::BasisGradient => GRADIENT,
            Self::Map | Self::Coordinate => const { &[shape([0; 3], 64, [0; 2])] },
            _ => const { &[shape([0; 3], 128, [0; 2])] },
        }
    }
}

impl Shape {
    /// The workgroups that it takes to cover `rank` components.
    pub const fn bands(self, rank: usize) -> usize {
        rank.div_ceil(4 * self.rank)
    }

    /// How many threads take turns at the fibres of one block of a Gram matrix.
    pub const fn slices(self) -> usize {
        self.threads * self.tall * self.wide / (self.rows * self.rank)
    }
}
