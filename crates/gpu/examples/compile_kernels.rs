//! Creates a pipeline for every kernel, under each walk and its costliest choices, and names each
//! on standard error first. `scripts/kernel-stats` reads what a driver prints in between. An
//! argument keeps only the kernels whose names hold it.

use tenfold_core::Result;
use tenfold_gpu::Gpu;
use tenfold_shaders::{Choices, Format, Kernel, Kind, Operation, Shape, Stored, TermsBy};
use tenfold_shaders::{Variant, Walk};

fn main() -> Result<()> {
    let gpu = Gpu::open(0)?;
    let wanted = std::env::args().nth(1).unwrap_or_default();
    for standard in Kernel::standard().filter(|kernel| kernel.kind.name().contains(&wanted)) {
        let new_code = standard.rivals().into_iter().filter(|&r| standard.under(r) != standard);
        for variant in [Variant::Standard].into_iter().chain(new_code) {
            let kernel = standard.under(variant);
            let Shape { rows, rank, .. } = kernel.shape;
            let tile =
                if rank == 0 { String::new() } else { format!(" {}x{}", 4 * rows, 4 * rank) };
            let name = kernel.kind.name();
            let role = if variant == gpu.untuned(standard) { "default" } else { "rival" };
            for choices in costliest(kernel.kind) {
                let Choices { operation, walk, .. } = choices;
                eprintln!("kernel {name}{tile};{variant};{role};{operation:?};{walk:?}");
                gpu.compile(kernel, choices)?;
            }
        }
    }
    Ok(())
}

fn costliest(kind: Kind) -> impl Iterator<Item = Choices> {
    use Operation::{Coordinate, Identity, ItakuraSaito, KullbackLeibler, LogCosh, Multiplicative};
    let operations: &[Operation] = match kind {
        Kind::Sweep => &[Identity, LogCosh, Multiplicative, Coordinate],
        Kind::LongSweep => &[LogCosh],
        Kind::Compare | Kind::Residual | Kind::WeightsGradient | Kind::BasisGradient => {
            &[KullbackLeibler, ItakuraSaito]
        }
        Kind::Map => &[LogCosh, ItakuraSaito],
        _ => &[Identity],
    };
    let inputs = [
        (Walk::AlongFibres, Format::default()),
        (Walk::AlongRows, Format { aligned: true, ..Format::default() }),
        (Walk::Interleaved, Format { stored: Stored::I16, aligned: false, terms: TermsBy::Batch }),
    ];
    operations.iter().flat_map(move |&operation| {
        let denominator = operation == ItakuraSaito;
        inputs.map(|(walk, x)| Choices {
            walk,
            operation,
            denominator,
            x,
            y: x,
            out_aligned: x.aligned,
        })
    })
}
