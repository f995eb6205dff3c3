//! The kernels, and their source.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, context};
use tenfold_core::FLOOR;

use crate::Shape;
use crate::choices::CODES;

/// One compute shader. Each is described at the top of its file in `wgsl/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// A mode product.
    Product(Shape),
    /// A product, set against the data.
    Residual(Shape),
    /// A Gram matrix.
    Gram(Shape),
    /// A whole sweep.
    Sweep(Shape),
    /// A whole comparison, with its update.
    Compare(Shape),
    /// The gradient of a comparison's loss by the weights, along a mode of any length.
    WeightsGradient(Shape),
    /// Its gradient by the basis.
    BasisGradient(Shape),
    /// A contraction that keeps a component axis.
    Contract,
    /// A map of a companion, entry by entry.
    Map,
    /// Coordinate descent at any rank.
    Coordinate,
    /// The total of partial sums.
    Reduce,
    /// A copy between a page and a packed tile.
    Transfer,
    /// A summary of a page.
    Scan,
    /// The measure of a device's bandwidth and arithmetic.
    Ceiling,
}

macro_rules! templates {
    ($folder:literal: $($name:literal)+) => {
        [$(($name, include_str!(concat!("../wgsl/", $folder, $name, ".wgsl")))),+]
    };
}

const KERNELS: &[(&str, &str)] = &templates!("": "product" "residual" "gram" "sweep" "compare"
    "weights_gradient" "basis_gradient" "contract" "map" "coordinate" "reduce" "transfer" "scan"
    "ceiling");

const INCLUDES: &[(&str, &str)] = &templates!("include/": "blocks" "elements" "fused" "gradient"
    "launch" "losses" "maps" "multiply" "outer" "panels" "stored" "tile" "wide");

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_keep_trailing_newline(true);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // `columns("f(a[#])")` is the block whose column `#` is that expression.
    templates.add_function("columns", |column: &str| {
        format!("mat4x4f({})", ["0", "1", "2", "3"].map(|at| column.replace('#', at)).join(", "))
    });
    for (name, source) in KERNELS.iter().chain(INCLUDES) {
        templates.add_template(name, source).expect("the tests parse every template");
    }
    templates
});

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
        let products =
            Shape::PRODUCT.into_iter().flat_map(|s| [Self::Product(s), Self::Residual(s)]);
        let fused = Shape::FUSED.into_iter().flat_map(|s| [Self::Sweep(s), Self::Compare(s)]);
        let plain = [
            Self::Contract,
            Self::Map,
            Self::Coordinate,
            Self::Reduce,
            Self::Transfer,
            Self::Scan,
            Self::Ceiling,
        ];
        let fused = fused.chain([Self::Sweep(Shape::LARGE_SWEEP)]);
        let gradients = Shape::GRADIENT
            .into_iter()
            .flat_map(|s| [Self::WeightsGradient(s), Self::BasisGradient(s)]);
        products.chain(Shape::GRAM.map(Self::Gram)).chain(fused).chain(gradients).chain(plain)
    }

    /// The kernels of one `kind` that hold whole fibres of `rows` values, best first for `rank`
    /// components. Those that must take the components in bands come last.
    pub fn fused(kind: fn(Shape) -> Self, rows: usize, rank: usize) -> Vec<Self> {
        let fits =
            |kernel: &Self| *kernel == kind(kernel.shape()) && 4 * kernel.shape().rows >= rows;
        let mut kernels = Vec::from_iter(Self::standard().filter(fits));
        kernels.sort_by_key(|kernel| {
            let bands = kernel.shape().bands(rank);
            (bands > 1, kernel.shape().rows, bands)
        });
        kernels
    }

    /// Feeds `hasher` all that decides what the kernels are.
    pub fn hash_sources(hasher: &mut impl Hasher) {
        (KERNELS, INCLUDES, Vec::from_iter(Self::all())).hash(hasher);
    }

    /// The name of its file.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Product(_) => "product",
            Self::Residual(_) => "residual",
            Self::Gram(_) => "gram",
            Self::Sweep(_) => "sweep",
            Self::Compare(_) => "compare",
            Self::WeightsGradient(_) => "weights_gradient",
            Self::BasisGradient(_) => "basis_gradient",
            Self::Contract => "contract",
            Self::Map => "map",
            Self::Coordinate => "coordinate",
            Self::Reduce => "reduce",
            Self::Transfer => "transfer",
            Self::Scan => "scan",
            Self::Ceiling => "ceiling",
        }
    }

    /// Its tile. A kernel that does not tile has only a number of threads.
    pub fn shape(self) -> Shape {
        match self {
            Self::Product(shape)
            | Self::Residual(shape)
            | Self::Gram(shape)
            | Self::Sweep(shape)
            | Self::Compare(shape)
            | Self::WeightsGradient(shape)
            | Self::BasisGradient(shape) => shape,
            Self::Map | Self::Coordinate => Shape { threads: 64, ..Shape::default() },
            _ => Shape { threads: 128, ..Shape::default() },
        }
    }

    /// The most workgroup memory that it takes, in bytes.
    pub fn workgroup_bytes(self) -> usize {
        self.shared_blocks() * size_of::<[f32; 16]>()
    }

    fn shared_blocks(self) -> usize {
        let Shape { rows, rank, width, threads, .. } = self.shape();
        let (first, second, fold) = ((rows + 1) * width, (rank + 1) * width, threads / 2);
        match self {
            Self::Product(_) | Self::Residual(_) => first + rank * rows,
            Self::Gram(_) | Self::WeightsGradient(_) | Self::BasisGradient(_) => first + second,
            // Only threads that share a block of the projection fold while the panels are in use.
            Self::Sweep(_) | Self::Compare(_) => {
                first + second + if threads > rank * width { fold } else { 0 }
            }
            _ => fold,
        }
    }

    /// Its WGSL, whose entry point is `main`.
    pub fn source(self) -> String {
        let Shape { rows, rank, width, threads, tall, wide, subgroups } = self.shape();
        let values = context! {
            rows, rank, width, threads, tall, wide, subgroups,
            // Above rank 32 arithmetic is the limit, so a step of a loop takes more of it.
            unroll => if rank > 8 { 2 } else { 1 },
            shared_blocks => self.shared_blocks(),
            codes => CODES,
            floor => format!("{FLOOR:e}"),
        };
        let rendered = TEMPLATES.get_template(self.name()).and_then(|file| file.render(values));
        rendered.expect("the tests render every kernel")
    }
}
