//! A tensor as a matrix, for any group of axes and any storage order, with no copy.

use ndarray::{Array2, Axis, CowArray, Ix2};
use tenfold_core::{Layout, Result, Tensor};
use tenfold_linalg::Matrix;

use crate::{Job, Modes};

/// The axis of [`Unfolding::tensor`] that fibres lie along.
pub(crate) const FIBRE: usize = 1;

/// A tensor whose chosen axes have become one, so that passes can run along it.
///
/// Passes number the entries of a fibre, and the fibres, as they are stored. Users number both in
/// C order. The methods here convert matrices, which have a row for each component.
pub(crate) struct Unfolding<'a> {
    /// The values, as `(before, fibre, after)`.
    pub(crate) tensor: Tensor<'a>,
    /// For each stored entry of a fibre, its number in C order, unless the two agree.
    numbering: Option<Vec<usize>>,
    /// The layout of a companion with one component: that axis first, then the other axes.
    companion: Layout,
}

impl<'a> Unfolding<'a> {
    /// `x` with fibres over `axes`, which are distinct axes of it. It is not loaded.
    pub(crate) fn new(x: &Tensor<'a>, axes: &[usize]) -> Result<Self> {
        Self::between(x, axes, &Modes::Group(axes.to_vec()).others(x.ndim()))
    }

    /// As [`Unfolding::new`], with the fibres numbered in C order over `others`, as they are listed.
    fn between(x: &Tensor<'a>, axes: &[usize], others: &[usize]) -> Result<Self> {
        let is_long = |axis: &usize| x.shape()[*axis] > 1;
        let stored = Vec::from_iter(x.layout().order().iter().copied().filter(is_long));
        let (inside, mut outside): (Vec<_>, Vec<_>) =
            stored.iter().partition(|axis| axes.contains(axis));
        let first = stored.iter().position(|axis| axes.contains(axis)).unwrap_or(0);
        // Axes that are stored apart are gathered as they are read, around the fastest one.
        let place = match stored[first..].starts_with(&inside) {
            true => first,
            false if stored.last() == inside.last() => outside.len(),
            false => 0,
        };
        let after = outside.split_off(place);
        let mut before = Vec::from_iter((0..x.ndim()).filter(|axis| !is_long(axis)));
        before.extend(outside);

        let length = |axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).product();
        let grouped = x.reordered(&[&before[..], &inside, &after].concat())?;
        let tensor =
            grouped.reshaped(Layout::c(&[length(&before), length(&inside), length(&after)])?)?;

        let number =
            |axis: &usize| others.iter().position(|other| other == axis).map(|place| place + 1);
        let order =
            before.iter().filter_map(number).chain([0]).chain(after.iter().filter_map(number));
        let shape = [1].into_iter().chain(others.iter().map(|&axis| x.shape()[axis]));
        let companion = Layout::new(&Vec::from_iter(shape), &Vec::from_iter(order))?;
        Ok(Self { tensor, numbering: numbering(&x.layout().of_axes(axes))?, companion })
    }

    /// The unfolding of `x` along `mode`, with fibres along its shorter side, so that what an
    /// iteration keeps on the host is small. Also whether the fibres are its rows.
    pub(crate) fn short_side(x: &Tensor<'a>, mode: &Modes) -> Result<(Self, bool)> {
        let (rows, columns) = mode.unfolded(x.shape())?;
        let transposed = rows >= columns;
        let others = mode.others(x.ndim());
        let (short, long) =
            if transposed { (&others[..], mode.axes()) } else { (mode.axes(), &others[..]) };
        Ok((Self::between(x, short, long)?, transposed))
    }

    /// This unfolding, ready for many passes.
    pub(crate) fn loaded(self, job: &Job<'_>) -> Result<Self> {
        Ok(Self { tensor: job.load(&self.tensor)?, ..self })
    }

    /// The same unfolding of other values, laid out as [`Unfolding::tensor`] is.
    pub(crate) fn with_values<'b>(&self, tensor: Tensor<'b>) -> Unfolding<'b> {
        Unfolding { tensor, numbering: self.numbering.clone(), companion: self.companion.clone() }
    }

    /// The length of a fibre.
    pub(crate) fn len(&self) -> usize {
        self.tensor.shape()[FIBRE]
    }

    /// The number of fibres.
    pub(crate) fn fibres(&self) -> usize {
        self.tensor.view(FIBRE).fibres()
    }

    /// For each entry of a fibre in C order, its number as stored.
    pub(crate) fn stored_numbers(&self) -> Vec<usize> {
        let mut stored = Vec::from_iter(0..self.len());
        for (place, &number) in self.numbering.iter().flatten().enumerate() {
            stored[number] = place;
        }
        stored
    }

    /// The other axes in storage order, counted among themselves, with none for the fibre.
    pub(crate) fn stored_order(&self) -> impl Iterator<Item = Option<usize>> {
        self.companion.order().iter().map(|axis| axis.checked_sub(1))
    }

    /// Rows over a fibre's entries in C order, as passes take them.
    pub(crate) fn to_stored<'m>(&self, rows: &'m Matrix) -> CowArray<'m, f64, Ix2> {
        match &self.numbering {
            Some(numbering) => {
                Array2::from_shape_fn(rows.dim(), |(k, i)| rows[[k, numbering[i]]]).into()
            }
            None => rows.view().into(),
        }
    }

    /// Rows over a fibre's entries as passes give them, in C order.
    pub(crate) fn to_logical(&self, rows: Array2<f64>) -> Array2<f64> {
        let Some(numbering) = &self.numbering else { return rows };
        let mut logical = Array2::zeros(rows.dim());
        for (column, &number) in rows.axis_iter(Axis(1)).zip(numbering) {
            logical.column_mut(number).assign(&column);
        }
        logical
    }

    /// The companion that holds `rows`, which run over the fibres in C order.
    pub(crate) fn companion_of(&self, rows: Array2<f64>) -> Result<Tensor<'static>> {
        let rank = rows.nrows();
        let layout = self.companion.with_len(0, rank)?;
        let shaped = rows.into_shape_clone(layout.shape()).expect("one column for each fibre");
        Tensor::from(shaped)
            .reordered(layout.order())?
            .reshaped(self.tensor.layout().with_len(FIBRE, rank)?)
    }

    /// The rows that `companion` holds, over the fibres in C order.
    pub(crate) fn rows_of(&self, companion: &Tensor<'_>) -> Result<Array2<f64>> {
        let rank = companion.shape()[FIBRE];
        let shaped = companion.reshaped(self.companion.with_len(0, rank)?)?.to_array()?;
        Ok(shaped.into_shape_clone((rank, self.fibres())).expect("one column for each fibre"))
    }
}

fn numbering(fibre: &Layout) -> Result<Option<Vec<usize>>> {
    let strides = Layout::c(fibre.shape())?.strides();
    let number =
        |position| fibre.index_of(position).iter().zip(&strides).map(|(i, step)| i * step).sum();
    Ok((!fibre.is_c()).then(|| (0..fibre.len()).map(number).collect()))
}
