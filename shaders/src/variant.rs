//! The other ways to run the busiest kernels, which a device may prefer.

use std::fmt;

use crate::shape::shape;
use crate::{Kernel, Kind, Shape};

/// One way to do a kernel's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    /// As the table of shapes has it.
    Standard,
    /// With this tile, which has the same rows and rank.
    Tile(Shape),
    /// With the tile shared among twice the threads, each of which takes fewer registers.
    Lean,
    /// With loads of one value, in place of vectors of four.
    Scalar,
    /// With subgroup operations for the last steps of each sum across threads.
    Subgroups,
    /// With the sum split four times less finely.
    Coarse,
    /// With the sum split four times more finely.
    Fine,
    /// Through device memory, with no fused kernel.
    Unfused,
}

impl Kernel {
    /// The variants that compete with the standard one. A kernel with none is not tuned.
    pub fn rivals(self) -> Vec<Variant> {
        use Kind::*;
        use Variant::{Coarse, Fine, Lean, Scalar, Subgroups, Tile, Unfused};
        let Shape { rows, rank, .. } = self.shape;
        let tile = |width, threads, sums| Tile(shape([rows, rank, width], threads, sums));
        match (self.kind, [rows, rank]) {
            (Product, [_, 4]) => vec![tile(32, 64, [2, 1]), Scalar],
            (Product, [_, 8]) => vec![tile(32, 64, [2, 2])],
            (Product, [_, 16]) => vec![tile(16, 64, [2, 2]), Lean],
            (Contract | Scan, _) => vec![tile(0, 256, [0; 2]), Scalar, Subgroups, Fine],
            (Residual, [_, 16]) => vec![Lean, Scalar, Subgroups],
            (Gram, [2, 2]) => vec![Lean, Subgroups],
            (Gram, [8, 8]) => vec![Lean, Scalar, Coarse],
            (Gram, [16, 4]) => vec![tile(8, 64, [2, 2]), Lean, Coarse],
            (Gram, [16, 16]) => vec![tile(8, 128, [2, 2]), Lean, Coarse],
            (Gram, _) => vec![Lean],
            (Sweep, [16, 4]) => vec![tile(16, 128, [2, 1]), Scalar, Subgroups, Coarse, Unfused],
            (Sweep | Compare, [16, 16]) => vec![tile(8, 128, [2, 1]), Lean, Coarse, Unfused],
            (Sweep, [32, 16]) => vec![tile(8, 128, [2, 2]), Lean, Coarse, Unfused],
            (LongSweep, _) => vec![Coarse, Unfused],
            (Compare, [16, 4]) => vec![Scalar, Subgroups, Coarse, Unfused],
            (WeightsGradient, [_, 4]) => vec![tile(16, 256, [1, 1])],
            (WeightsGradient, [_, 16]) => vec![tile(8, 128, [2, 1]), Lean],
            (WeightsGradient, [_, 32 | 64]) => vec![Lean, Unfused],
            (BasisGradient, [_, 4]) => vec![tile(4, 64, [1, 1]), Coarse],
            (BasisGradient, [_, 16]) => vec![tile(8, 128, [2, 1]), Lean, Coarse],
            (BasisGradient, [_, 32 | 64]) => vec![Lean],
            _ => Vec::new(),
        }
    }

    /// The kernel that runs under `variant`.
    pub fn under(self, variant: Variant) -> Self {
        let own = self.shape;
        let shape = match variant {
            Variant::Tile(shape) => shape,
            Variant::Lean => {
                Shape { threads: 2 * own.threads, tall: own.wide, wide: 1, unroll: 1, ..own }
            }
            Variant::Scalar => Shape { lanes: 1, ..own },
            Variant::Subgroups => Shape { subgroups: true, ..own },
            Variant::Standard | Variant::Coarse | Variant::Fine | Variant::Unfused => own,
        };
        Self { shape, ..self }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Standard => f.write_str("standard"),
            Self::Tile(Shape { threads, width: 0, .. }) => write!(f, "{threads} threads"),
            Self::Tile(Shape { threads, width, .. }) => {
                write!(f, "{threads} threads on {} fibres", 4 * width)
            }
            Self::Lean => f.write_str("lean"),
            Self::Scalar => f.write_str("scalar loads"),
            Self::Subgroups => f.write_str("subgroups"),
            Self::Coarse => f.write_str("coarse split"),
            Self::Fine => f.write_str("fine split"),
            Self::Unfused => f.write_str("unfused"),
        }
    }
}
