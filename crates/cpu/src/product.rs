//! The mode product.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, s};
use tenfold_core::{Result, Store, Tensor, View};

use crate::Cpu;
use crate::block::{Accumulator, Block};
use crate::kernel::Write;
use crate::lanes::Lanes;
use crate::operand::{plain, without_gain};
use crate::panel::Panel;
use crate::shared::Shared;
use crate::threads::Cost;
use crate::tiling::Tiling;

/// With fewer panels than this and more bands, threads share the bands instead.
const FEW_PANELS: usize = 16;

/// Panels of one slice can be too small to repay a report of progress each.
const VALUES_A_REPORT: usize = 1 << 16;

pub(crate) fn run<T: Lanes>(
    cpu: &Cpu,
    x: &Tensor<'_>,
    mode: usize,
    matrix: ArrayView2<'_, f64>,
) -> Result<Tensor<'static>> {
    let (view, rank) = (x.view(mode), matrix.nrows());
    let (x, gain) = &without_gain::<T>(x);
    let layout = x.layout().with_len(mode, rank)?;
    let mut store = Store::new(T::TYPE, layout.len(), &cpu.budget)?;
    let values = bytemuck::cast_slice_mut(store.as_bytes_mut());
    let out = Shared::<T>::new(values, View { len: rank, ..view });
    let mut tiling = Tiling::partial::<T>(cpu, view);
    if plain::<T>(x).is_some() {
        tiling = tiling.within_slices::<T>();
    }
    let block_bytes = tiling.bytes::<T>(1, rank);
    let cost = Cost { work: view.size() * rank.max(16), block_bytes, totals: 0 };
    if tiling.panels() < FEW_PANELS.min(tiling.bands()) {
        for index in 0..tiling.panels() {
            let cost =
                Cost { work: cost.work / tiling.panels(), totals: rank * tiling.width, ..cost };
            let parts = cpu.split(tiling.bands(), cost, |bands| {
                over_bands::<T>(cpu, x, &tiling, (matrix, *gain), index, bands)
            })?;
            let total = parts.into_iter().reduce(|a, b| a + b).unwrap_or_default();
            // SAFETY: no other thread is running.
            unsafe { out.claim(tiling.fibres(index)) }.store(&Block::from_matrix(total.view()));
        }
    } else {
        let matrix = Block::scaled(matrix, *gain);
        cpu.split(tiling.panels(), cost, |panels| {
            over_panels(cpu, x, &tiling, &matrix, panels, &out)
        })?;
    }
    Ok(Tensor::new(store, layout))
}

/// Writes the products of whole fibres.
fn over_panels<T: Lanes>(
    cpu: &Cpu,
    x: &Tensor<'_>,
    tiling: &Tiling,
    matrix: &Block<T>,
    panels: Range<usize>,
    out: &Shared<'_, T>,
) -> Result<()> {
    let (rank, bands) = (matrix.rows(), tiling.bands());
    let (mut panel, mut product) = (Panel::of(tiling), Block::blank(rank, tiling.width));
    let mut unreported = 0;
    for index in panels {
        let fibres = tiling.fibres(index);
        for band in 0..bands {
            let operand = panel.fetch(x, tiling.view, tiling.band(band), fibres.clone())?;
            let ahead = &mut tiling
                .ahead(x, index + (band + 1) / bands, tiling.band((band + 1) % bands))
                .paced(rank);
            let write = if band == 0 { Write::Replace } else { Write::Add };
            operand.project(matrix.part_of(0..rank, tiling.band(band)), &mut product, write, ahead);
        }
        unreported += fibres.len() * tiling.view.len;
        if unreported >= VALUES_A_REPORT {
            cpu.monitor.advance(std::mem::take(&mut unreported))?;
        }
        // SAFETY: panels do not overlap, and each belongs to one part.
        unsafe { out.claim(fibres) }.store(&product);
    }
    cpu.monitor.advance(unreported)
}

/// The share of one panel's products that comes from `bands`.
fn over_bands<T: Lanes>(
    cpu: &Cpu,
    x: &Tensor<'_>,
    tiling: &Tiling,
    (matrix, gain): (ArrayView2<'_, f64>, f64),
    index: usize,
    bands: Range<usize>,
) -> Result<Array2<f64>> {
    let fibres = tiling.fibres(index);
    let (mut panel, mut total) =
        (Panel::<T>::of(tiling), Accumulator::new(matrix.nrows(), fibres.len()));
    for band in bands {
        let operand = panel.fetch(x, tiling.view, tiling.band(band), fibres.clone())?;
        let columns = Block::scaled(matrix.slice(s![.., tiling.band(band)]), gain);
        let ahead = &mut tiling.ahead(x, index, tiling.band((band + 1) % tiling.bands()));
        operand.project(columns.part(), total.next(), Write::Add, ahead);
        cpu.monitor.advance(fibres.len() * columns.columns())?;
    }
    Ok(total.finish())
}
