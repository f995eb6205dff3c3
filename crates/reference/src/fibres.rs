//! Fibres in and out of tensors, as the columns of a matrix.

use std::ops::Range;

use ndarray::Array2;
use tenfold_core::{Budget, ElementType, Layout, Result, Store, Tensor, View};

/// The matrix whose columns are the given fibres of `x` along `mode`.
pub(crate) fn columns(x: &Tensor<'_>, mode: usize, fibres: Range<usize>) -> Result<Array2<f64>> {
    let view = x.view(mode);
    let mut matrix = Array2::zeros((view.len, fibres.len()));
    if view.after < fibres.len() {
        // The fibres fill most of the stretch from their first slab to their last: read it all.
        let slab = view.len * view.after;
        let start = fibres.start / view.after * slab;
        let mut values = vec![0.0; fibres.end.div_ceil(view.after) * slab - start];
        x.read(start, &mut values)?;
        for (fibre, column) in fibres.zip(matrix.columns_mut()) {
            let entries = values[view.position(0, fibre) - start..].iter().step_by(view.after);
            column.into_iter().zip(entries).for_each(|(to, from)| *to = *from);
        }
    } else {
        // The fibres lie in one slab or two, so each row is one run of values or two.
        let in_first = (view.after - fibres.start % view.after).min(fibres.len());
        let values = matrix.as_slice_mut().expect("a new array is contiguous");
        for (row, out) in values.chunks_mut(fibres.len()).enumerate() {
            let (first, second) = out.split_at_mut(in_first);
            x.read(view.position(row, fibres.start), first)?;
            if !second.is_empty() {
                x.read(view.position(row, fibres.start + in_first), second)?;
            }
        }
    }
    Ok(matrix)
}

/// A companion that is being written.
pub(crate) struct Companion {
    layout: Layout,
    view: View,
    store: Store,
}

impl Companion {
    /// Room for `len` values for each fibre of `x` along `mode`.
    pub(crate) fn new(x: &Tensor<'_>, mode: usize, len: usize, budget: &Budget) -> Result<Self> {
        let layout = x.layout().with_len(mode, len)?;
        let store = Store::new(ElementType::F64, layout.len(), budget)?;
        Ok(Self { view: layout.view(mode), layout, store })
    }

    /// Sets the given fibres to the columns of `matrix`.
    pub(crate) fn write(&mut self, fibres: Range<usize>, matrix: &Array2<f64>) {
        let values: &mut [f64] = bytemuck::cast_slice_mut(self.store.as_bytes_mut());
        for (fibre, column) in fibres.zip(matrix.columns()) {
            let entries = values[self.view.position(0, fibre)..].iter_mut();
            entries.step_by(self.view.after).zip(column).for_each(|(to, from)| *to = *from);
        }
    }

    pub(crate) fn into_tensor(self) -> Tensor<'static> {
        Tensor::new(self.store, self.layout)
    }
}
