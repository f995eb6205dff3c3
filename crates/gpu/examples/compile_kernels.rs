//! Creates a pipeline for every kernel, under each walk and its costliest choices, and names each
//! on standard error first. `scripts/kernel-stats` reads what a driver prints in between. An
//! argument keeps only the kernels whose names hold it.

use tenfold_core::Result;
use tenfold_gpu::Gpu;
use tenfold_shaders::{Choices, Format, Kernel, Operation, Shape, Stored, TermsBy, Walk};

fn main() -> Result<()> {
    use Operation::{Coordinate, Identity, ItakuraSaito, KullbackLeibler, LogCosh, Multiplicative};
    let gpu = Gpu::open(0)?;
    let inputs = [
        (Walk::AlongFibres, Format::default()),
        (Walk::AlongRows, Format { aligned: true, ..Format::default() }),
        (Walk::Interleaved, Format { stored: Stored::I16, aligned: false, terms: TermsBy::Batch }),
    ];
    let wanted = std::env::args().nth(1).unwrap_or_default();
    for kernel in Kernel::all().filter(|kernel| kernel.name().contains(&wanted)) {
        let operations: &[Operation] = match kernel {
            Kernel::Sweep(_) => &[Identity, LogCosh, Multiplicative, Coordinate],
            Kernel::Compare(_)
            | Kernel::Residual(_)
            | Kernel::WeightsGradient(_)
            | Kernel::BasisGradient(_) => &[KullbackLeibler, ItakuraSaito],
            Kernel::Map => &[LogCosh, ItakuraSaito],
            _ => &[Identity],
        };
        for (&operation, (walk, x)) in operations.iter().flat_map(|op| inputs.map(|x| (op, x))) {
            let Shape { rows, rank, width, threads, subgroups, .. } = kernel.shape();
            let (name, mark) = (kernel.name(), if subgroups { "s" } else { "" });
            let tile = format!("{}x{}x{}/{threads}{mark}", 4 * rows, 4 * rank, 4 * width);
            eprintln!("kernel {name} {tile} {operation:?} {walk:?}");
            let denominator = operation == ItakuraSaito;
            gpu.compile(
                kernel,
                Choices { walk, operation, denominator, x, y: x, out_aligned: x.aligned },
            )?;
        }
    }
    Ok(())
}
