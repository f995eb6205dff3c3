//! The kernels, and which of them suits a size.

use crate::Shape;

/// The panels of rows that a long sweep keeps sums for.
pub(crate) const LONG_SWEEP_PANELS: usize = 4;

macro_rules! kinds {
    ($($(#[$doc:meta])+ $kind:ident = $file:literal,)+) => {
        /// What a kernel computes. Each is described at the top of its file in `wgsl/`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind { $($(#[$doc])+ $kind,)+ }

        impl Kind {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),+];

            /// The name of its file.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$kind => $file,)+ }
            }

            pub(crate) const fn template(self) -> &'static str {
                match self { $(Self::$kind => include_str!(concat!("../wgsl/", $file, ".wgsl")),)+ }
            }
        }
    };
}

kinds! {
    /// A mode product.
    Product = "product",
    /// A product, set against the data.
    Residual = "residual",
    /// A Gram matrix.
    Gram = "gram",
    /// A whole sweep.
    Sweep = "sweep",
    /// A whole sweep with a contrast, along a mode that takes several panels.
    LongSweep = "long_sweep",
    /// A whole comparison, with its update.
    Compare = "compare",
    /// The gradient of a comparison's loss by the weights, along a mode of any length.
    WeightsGradient = "weights_gradient",
    /// Its gradient by the basis.
    BasisGradient = "basis_gradient",
    /// A contraction that keeps a component axis.
    Contract = "contract",
    /// A map of a companion, entry by entry.
    Map = "map",
    /// Coordinate descent at any rank.
    Coordinate = "coordinate",
    /// The total of partial sums.
    Reduce = "reduce",
    /// A copy between a page and a packed tile.
    Transfer = "transfer",
    /// A summary of a page.
    Scan = "scan",
    /// The measure of a device's bandwidth and arithmetic.
    Ceiling = "ceiling",
}

/// One compute shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// What it computes.
    pub kind: Kind,
    /// Its tile.
    pub shape: Shape,
}

impl Kind {
    fn kernels(self) -> impl Iterator<Item = Kernel> {
        self.shapes().iter().map(move |&shape| Kernel { kind: self, shape })
    }

    /// The kernel of a kind that has one shape.
    pub const fn kernel(self) -> Kernel {
        Kernel { kind: self, shape: self.shapes()[0] }
    }

    /// Its smallest kernel that holds `rank` components, or else its largest.
    pub fn for_rank(self, rank: usize) -> Kernel {
        let holding = self.kernels().find(|kernel| kernel.shape.bands(rank) == 1);
        holding.or_else(|| self.kernels().last()).expect("every kind has a shape")
    }
}

impl Kernel {
    /// Every kernel, at every shape of the table and of its variants.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::standard().flat_map(|kernel| {
            let rivals = kernel.rivals().into_iter().map(move |variant| kernel.under(variant));
            [kernel].into_iter().chain(rivals.filter(move |&rival| rival != kernel))
        })
    }

    /// Every kernel, at every shape of the table.
    pub fn standard() -> impl Iterator<Item = Self> {
        Kind::ALL.iter().flat_map(|kind| kind.kernels())
    }

    /// The kernel that sums a `rows × rank` Gram matrix for the least padded work.
    pub fn gram(rows: usize, rank: usize, symmetric: bool) -> Self {
        /// Staging a block costs about as much as this many products of blocks.
        const STAGING: usize = 4;
        let cost = |Self { shape, .. }: &Self| {
            let (down, across) = (rows.div_ceil(4 * shape.rows), shape.bands(rank));
            let parts = if symmetric { down * (down + 1) / 2 } else { down * across };
            parts * (shape.rows * shape.rank + STAGING * (shape.rows + shape.rank))
        };
        let usable = Kind::Gram.kernels().filter(|k| !symmetric || k.shape.rows == k.shape.rank);
        usable.min_by_key(cost).expect("the table has square shapes")
    }

    /// The kernels of these `kinds` that take whole fibres of `rows` values, best first for `rank`
    /// components. Those that must take the components in bands come last.
    pub fn fused(kinds: &[Kind], rows: usize, rank: usize) -> Vec<Self> {
        let kernels = kinds.iter().flat_map(|kind| kind.kernels());
        let mut kernels = Vec::from_iter(kernels.filter(|kernel| kernel.longest_mode() >= rows));
        kernels.sort_by_key(|kernel| {
            let bands = kernel.shape.bands(rank);
            (bands > 1, kernel.longest_mode(), bands)
        });
        kernels
    }

    fn longest_mode(self) -> usize {
        4 * self.shape.rows * if self.kind == Kind::LongSweep { LONG_SWEEP_PANELS } else { 1 }
    }

    /// Whether a pass has another way on a device that cannot run this standard kernel.
    pub fn is_optional(self) -> bool {
        use Kind::{BasisGradient, Compare, LongSweep, Sweep, WeightsGradient};
        matches!(self.kind, Sweep | LongSweep | Compare | WeightsGradient | BasisGradient)
    }

    /// The most workgroup memory that it takes, in bytes.
    pub fn workgroup_bytes(self) -> usize {
        self.shared_blocks() * size_of::<[f32; 16]>()
    }

    pub(crate) fn shared_blocks(self) -> usize {
        let Shape { rows, rank, width, threads, .. } = self.shape;
        let (first, second, fold) = ((rows + 1) * width, (rank + 1) * width, threads / 2);
        match self.kind {
            Kind::Product | Kind::Residual => first + rank * rows,
            Kind::Gram | Kind::WeightsGradient | Kind::BasisGradient => first + second,
            // Only threads that share a block of the projection fold while the panels are in use.
            Kind::Sweep | Kind::LongSweep | Kind::Compare => {
                first + second + if threads > rank * width { fold } else { 0 }
            }
            _ => 0,
        }
        .max(fold)
    }
}
