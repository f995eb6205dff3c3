//! The other ways to run the busiest kernels, which a device may prefer.

use std::fmt;

use crate::shape::shape;
use crate::{Kernel, Shape};

/// One way to do a kernel's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Variant {
    /// As the table of shapes has it.
    #[default]
    Standard,
    /// With this tile, which has the same rows and rank.
    Tile(Shape),
    /// With the sum split four times less finely.
    Coarse,
    /// With the sum split four times more finely.
    Fine,
    /// In several dispatches, in place of one that is fused.
    Unfused,
}

impl Kernel {
    /// The variants that compete with the standard one. A kernel with none is not tuned.
    pub fn rivals(self) -> Vec<Variant> {
        use Variant::{Coarse, Fine, Tile, Unfused};
        let own = self.shape();
        let tile = |width, threads, sums| Tile(shape([own.rows, own.rank, width], threads, sums));
        match (self, [own.rows, own.rank]) {
            (Self::Product(_), [_, 4]) => vec![tile(32, 64, [2, 1])],
            (Self::Product(_), [_, 8]) => vec![tile(32, 64, [2, 2])],
            (Self::Product(_), [_, 16]) => vec![tile(16, 64, [2, 2])],
            (Self::Contract, _) => vec![Fine],
            (Self::Residual(_), [_, 16]) => vec![Tile(Shape { subgroups: true, ..own })],
            (Self::Gram(_), [8, 8]) => vec![tile(8, 128, [2, 1]), Coarse],
            (Self::Gram(_), [16, 4]) => vec![tile(8, 64, [2, 2]), Coarse],
            (Self::Gram(_), [16, 16]) => vec![tile(8, 128, [2, 2]), Coarse],
            (Self::Sweep(_), [16, 4]) => vec![tile(16, 128, [2, 1]), Coarse, Unfused],
            (Self::Sweep(_), [16, 16]) => vec![tile(8, 128, [2, 1]), Coarse, Unfused],
            (Self::Sweep(_), [32, 16]) => vec![tile(8, 128, [2, 2]), Coarse, Unfused],
            (Self::Compare(_), [16, 4]) => vec![Coarse, Unfused],
            (Self::Compare(_), [16, 16]) => vec![tile(8, 128, [2, 1]), Coarse, Unfused],
            (Self::WeightsGradient(_), [_, 4]) => vec![tile(16, 128, [1, 1])],
            (Self::WeightsGradient(_), [_, 16]) => vec![tile(8, 128, [2, 1])],
            (Self::BasisGradient(_), [_, 4]) => vec![tile(8, 64, [2, 1]), Coarse],
            (Self::BasisGradient(_), [_, 16]) => vec![tile(8, 128, [2, 1]), Coarse],
            _ => Vec::new(),
        }
    }

    /// The kernel that runs under `variant`.
    pub fn under(self, variant: Variant) -> Self {
        let Variant::Tile(shape) = variant else { return self };
        match self {
            Self::Product(_) => Self::Product(shape),
            Self::Residual(_) => Self::Residual(shape),
            Self::Gram(_) => Self::Gram(shape),
            Self::Sweep(_) => Self::Sweep(shape),
            Self::Compare(_) => Self::Compare(shape),
            Self::WeightsGradient(_) => Self::WeightsGradient(shape),
            Self::BasisGradient(_) => Self::BasisGradient(shape),
            untiled => untiled,
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Standard => f.write_str("standard"),
            Self::Tile(Shape { subgroups: true, .. }) => f.write_str("subgroups"),
            Self::Tile(Shape { threads, width, .. }) => {
                write!(f, "{threads} threads on {} fibres", 4 * width)
            }
            Self::Coarse => f.write_str("coarse split"),
            Self::Fine => f.write_str("fine split"),
            Self::Unfused => f.write_str("unfused"),
        }
    }
}
