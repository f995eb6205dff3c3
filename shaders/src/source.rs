//! From templates to WGSL.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, context};
use tenfold_core::FLOOR;

use crate::choices::CODES;
use crate::kernel::LONG_SWEEP_PANELS;
use crate::{Kernel, Kind, Shape};

macro_rules! includes {
    ($($name:literal)+) => {
        &[$(($name, include_str!(concat!("../wgsl/include/", $name, ".wgsl")))),+]
    };
}

const INCLUDES: &[(&str, &str)] = includes!("blocks" "elements" "fused" "gradient" "launch"
    "losses" "maps" "multiply" "outer" "panels" "stored" "tile" "wide");

/// The name and text of every template.
fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    Kind::ALL.iter().map(|kind| (kind.name(), kind.template())).chain(INCLUDES.iter().copied())
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_keep_trailing_newline(true);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // `columns("f(a[#])")` is the block whose column `#` is that expression.
    templates.add_function("columns", |column: &str| {
        format!("mat4x4f({})", ["0", "1", "2", "3"].map(|at| column.replace('#', at)).join(", "))
    });
    for (name, source) in files() {
        templates.add_template(name, source).expect("the tests parse every template");
    }
    templates
});

impl Kernel {
    /// Feeds `hasher` all that decides what the kernels are.
    pub fn hash_sources(hasher: &mut impl Hasher) {
        (Vec::from_iter(files()), Vec::from_iter(Self::all())).hash(hasher);
    }

    /// Its WGSL, whose entry point is `main`.
    pub fn source(self) -> String {
        let Shape { rows, rank, width, threads, tall, wide, unroll, lanes, subgroups } = self.shape;
        let values = context! {
            rows, rank, width, threads, tall, wide, unroll, lanes, subgroups,
            panels => LONG_SWEEP_PANELS,
            shared_blocks => self.shared_blocks(),
            codes => CODES,
            floor => format!("{FLOOR:e}"),
        };
        let template = TEMPLATES.get_template(self.kind.name());
        template.and_then(|file| file.render(values)).expect("the tests render every kernel")
    }
}
