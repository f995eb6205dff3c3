//! The kernels, and their source.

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

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let kernels = templates!("": "product" "residual" "gram" "sweep" "compare" "map" "coordinate"
        "contract" "reduce" "transfer" "scan" "ceiling");
    let includes = templates!("include/": "blocks" "elements" "fused" "launch" "losses" "maps"
        "multiply" "outer" "panels" "stored" "tile" "wide");
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_keep_trailing_newline(true);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // `columns("f(a[#])")` is the block whose column `#` is that expression.
    templates.add_function("columns", |column: &str| {
        format!("mat4x4f({})", ["0", "1", "2", "3"].map(|at| column.replace('#', at)).join(", "))
    });
    for (name, source) in kernels.into_iter().chain(includes) {
        templates.add_template(name, source).expect("the tests parse every template");
    }
    templates
});

impl Kernel {
    /// Every kernel, at every shape of the table.
    pub fn all() -> impl Iterator<Item = Self> {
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
        products.chain(Shape::GRAM.map(Self::Gram)).chain(fused).chain(plain)
    }

    /// The name of its file.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Product(_) => "product",
            Self::Residual(_) => "residual",
            Self::Gram(_) => "gram",
            Self::Sweep(_) => "sweep",
            Self::Compare(_) => "compare",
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
            | Self::Compare(shape) => shape,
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
            Self::Gram(_) => first + second,
            Self::Sweep(_) | Self::Compare(_) => first + second + fold,
            _ => fold,
        }
    }

    /// Its WGSL, whose entry point is `main`.
    pub fn source(self) -> String {
        let Shape { rows, rank, width, threads, tall, wide } = self.shape();
        let values = context! {
            rows, rank, width, threads, tall, wide,
            shared_blocks => self.shared_blocks(),
            codes => CODES,
            floor => format!("{FLOOR:e}"),
        };
        let rendered = TEMPLATES.get_template(self.name()).and_then(|file| file.render(values));
        rendered.expect("the tests render every kernel")
    }
}
