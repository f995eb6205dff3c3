//! The tensor that a model stands for: whole, a block of it, or computed as it is read.

use std::ops::Range;

use ndarray::ArrayD;
use tenfold_core::{Access, Float, Layout, Real, Result, Tensor, invalid};
use tenfold_decompose::Model;

use crate::engine::{self, Demand};
use crate::{Fitted, Options, Precision};

impl<M: Model + ?Sized> Fitted<M> {
    /// The whole tensor that the model stands for, with its preparation undone, and as precise as
    /// the input was.
    pub fn reconstruct(&self, options: &Options) -> Result<Tensor<'static>> {
        self.block(&Vec::from_iter(self.model_shape()?.into_iter().map(|len| 0..len)), options)
    }

    /// The block of that tensor with the given range of each axis. The rest is never built.
    pub fn block(&self, ranges: &[Range<usize>], options: &Options) -> Result<Tensor<'static>> {
        Layout::c(&self.model_shape()?)?.block(ranges)?;
        // Writing the result out costs more than computing it, so a GPU has nothing to save.
        let demand = Demand { work: 0.0, float: self.input.dtype.float() };
        let nothing = Tensor::from(ndarray::arr0(0u8));
        engine::run_for_tensor(options, &nothing, demand, |job| {
            if !self.steps.changes_values() {
                return self.model.block(job, ranges);
            }
            let block =
                self.steps.undo(ranges, &|ranges| self.model.block(job, ranges)?.to_array())?;
            Ok(stored_as(job.backend.float(), block))
        })
    }

    /// The whole tensor in C order, computed piece by piece as it is read. It can be written to
    /// a file in bounded memory.
    pub fn reconstruct_lazily<'a>(&'a self, options: &'a Options) -> Result<Tensor<'a>> {
        let tensor = match (options.precision, self.input.dtype.float()) {
            (Precision::F32, _) | (Precision::Auto, Float::F32) => self.lazily::<f32>(options),
            _ => self.lazily::<f64>(options),
        };
        Ok(tensor?.with_metadata(self.input.metadata.clone()))
    }

    fn lazily<'a, T: Real>(&'a self, options: &'a Options) -> Result<Tensor<'a>> {
        let shape = self.model_shape()?;
        Ok(Tensor::computed(
            Layout::c(&shape)?,
            Access::Sequential,
            move |mut start, mut out: &mut [T]| {
                while !out.is_empty() {
                    let block = self.block(&largest_block(&shape, start, out.len()), options)?;
                    let (filled, rest) = out.split_at_mut(block.len());
                    block.in_c_order()?.read(0, filled)?;
                    (start, out) = (start + block.len(), rest);
                }
                Ok(())
            },
        ))
    }

    fn model_shape(&self) -> Result<Vec<usize>> {
        self.model.shape().map(|_| self.input.shape.clone()).ok_or_else(|| {
            invalid!("a {} model holds too little to rebuild its input", self.method)
        })
    }
}

pub(crate) fn stored_as(float: Float, values: ArrayD<f64>) -> Tensor<'static> {
    match float {
        Float::F32 => values.mapv(|value| value as f32).into(),
        Float::F64 => values.into(),
    }
}

/// The largest block that is a run of at most `most` values from position `start` in C order.
fn largest_block(shape: &[usize], start: usize, most: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let (mut stride, mut whole) = (1, true);
    for &len in shape.iter().rev() {
        let index = start / stride % len;
        let count = if whole { (most / stride).min(len - index) } else { 1 };
        ranges.push(index..index + count);
        whole = count == len && whole;
        stride *= len;
    }
    ranges.reverse();
    ranges
}
