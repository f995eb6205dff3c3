//! Models of an unfolding as the product of two matrices.

use std::ops::Range;

use ndarray::{Array2, ArrayD, ArrayView2, Slice};
use serde::{Deserialize, Serialize};
use tenfold_core::{Layout, Record, Result, Tensor, ensure, shape_text};
use tenfold_linalg::Matrix;

use crate::new_data::sample_axis;
use crate::{Factor, Job, Modes};

/// Which unfolding of what tensor a matrix is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folding {
    /// The shape of the tensor.
    pub shape: Vec<usize>,
    /// The axes that number the rows. The others, in C order, number the columns.
    pub mode: Modes,
}

impl Folding {
    pub(crate) fn of(x: &Tensor<'_>, mode: &Modes) -> Self {
        Self { shape: x.shape().to_vec(), mode: mode.clone() }
    }

    pub(crate) fn record<'a>(&self) -> Record<'a> {
        Record::default().with_field("shape", &self.shape).with_field("mode", &self.mode)
    }

    /// Reads the folding of the factors `left` and `right`, and checks that they fit it.
    pub(crate) fn from_record(record: &Record<'_>, left: &Matrix, right: &Matrix) -> Result<Self> {
        let folding = Self { shape: record.field("shape")?, mode: record.field("mode")? };
        Layout::c(&folding.shape)?;
        folding.check(left, right)?;
        Ok(folding)
    }

    pub(crate) fn check(&self, left: &Matrix, right: &Matrix) -> Result<()> {
        let (rows, columns) = self.mode.unfolded(&self.shape)?;
        ensure!(
            (left.nrows(), left.ncols(), right.ncols()) == (rows, right.nrows(), columns),
            "factors of {} and {} do not multiply to the {rows} x {columns} unfolding",
            shape_text(left.shape()),
            shape_text(right.shape())
        );
        Ok(())
    }

    /// The factor to hold while new data `x` is fitted, as rows, and the axes that it runs over:
    /// whichever does not run over the samples.
    pub(crate) fn held<'m>(
        &self,
        (left, right): (&'m Matrix, &'m Matrix),
        x: &Tensor<'_>,
        samples: Option<usize>,
    ) -> Result<(Vec<usize>, ArrayView2<'m, f64>)> {
        Ok(match sample_axis(&self.shape, x, samples)? {
            Some(axis) if !self.mode.axes().contains(&axis) => {
                (self.mode.axes().to_vec(), left.t())
            }
            _ => (self.mode.others(x.ndim()), right.view()),
        })
    }

    /// The two named factors of `left right`.
    pub(crate) fn factors(&self, left: (&str, &Matrix), right: (&str, &Matrix)) -> Vec<Factor> {
        let others = self.mode.others(self.shape.len());
        vec![
            Factor::new(left.0, self.mode.axes(), left.1),
            Factor::new(right.0, &others, &right.1.t()),
        ]
    }

    /// A block of the tensor that `left right` is the unfolding of.
    pub(crate) fn block(
        &self,
        job: &Job<'_>,
        (left, right): (&Matrix, &Matrix),
        ranges: &[Range<usize>],
    ) -> Result<Tensor<'static>> {
        let (group, others) = (self.mode.axes(), self.mode.others(self.shape.len()));
        let rank = right.nrows();
        // The part of a factor within the block: the components, then one axis for each of `axes`.
        let part = |factor: &Matrix, axes: &[usize]| -> ArrayD<f64> {
            let shape = [rank].into_iter().chain(axes.iter().map(|&axis| self.shape[axis]));
            let folded = factor.to_shape(Vec::from_iter(shape)).expect("checked against the shape");
            let slice =
                |place: usize| place.checked_sub(1).map_or(0..rank, |p| ranges[axes[p]].clone());
            folded.slice_each_axis(|axis| Slice::from(slice(axis.axis.0))).to_owned()
        };
        let rows = part(&left.t(), group);
        let rows: Array2<f64> =
            rows.to_shape((rank, rows.len() / rank)).expect("same size").into_owned();

        // With the components where the mode's first axis belongs, the block comes out in C order.
        let place = others.iter().filter(|&&axis| axis < group[0]).count();
        let mut weights = part(right, &others);
        (0..place).for_each(|axis| weights.swap_axes(axis, axis + 1));
        let product = job.product(&Tensor::from(weights).in_c_order()?, place, &rows.t())?;
        let order = [&others[..place], group, &others[place..]].concat();
        product.reshaped(Layout::new(&Vec::from_iter(ranges.iter().map(Range::len)), &order)?)
    }
}
