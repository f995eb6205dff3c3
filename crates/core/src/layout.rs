//! Shapes, storage orders, and the `(before, len, after)` view that stands for an unfolding.

use crate::{Error, Result, ensure, invalid};

/// A shape as people write it: `145 x 145 x 200`.
pub fn shape_text(shape: &[usize]) -> String {
    if shape.is_empty() {
        return "scalar".into();
    }
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}

/// The error for a mode that a tensor of `shape` does not have.
pub fn no_such_mode(mode: usize, shape: &[usize]) -> Error {
    invalid!("a {} tensor has no mode {mode} (modes count from 0)", shape_text(shape))
}

/// A shape, and the order in which its axes are stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    shape: Vec<usize>,
    order: Vec<usize>,
}

impl Layout {
    /// A layout whose axes are stored in `order`, slowest first.
    pub fn new(shape: &[usize], order: &[usize]) -> Result<Self> {
        let mut sorted = order.to_vec();
        sorted.sort_unstable();
        ensure!(
            sorted.into_iter().eq(0..shape.len()),
            "{order:?} is not an order of {} axes",
            shape.len()
        );
        // Room for f64 values, so that no later count of bytes overflows.
        let widest = size_of::<f64>() as isize;
        shape
            .iter()
            .try_fold(widest, |bytes, &len| bytes.checked_mul(len.max(1).try_into().ok()?))
            .ok_or_else(|| invalid!("the shape {} is too large to address", shape_text(shape)))?;
        Ok(Self { shape: shape.to_vec(), order: order.to_vec() })
    }

    /// C order: the last axis varies fastest.
    pub fn c(shape: &[usize]) -> Result<Self> {
        Self::new(shape, &Vec::from_iter(0..shape.len()))
    }

    /// Fortran order: the first axis varies fastest.
    pub fn fortran(shape: &[usize]) -> Result<Self> {
        Self::new(shape, &Vec::from_iter((0..shape.len()).rev()))
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The axes in storage order, slowest first.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether the values lie in C order. Axes of length 1 lie anywhere.
    pub fn is_c(&self) -> bool {
        self.order.iter().filter(|&&axis| self.shape[axis] > 1).is_sorted()
    }

    /// The distance, in values, between neighbours along each axis.
    pub fn strides(&self) -> Vec<usize> {
        let mut strides = vec![0; self.shape.len()];
        let mut stride = 1;
        for &axis in self.order.iter().rev() {
            strides[axis] = stride;
            stride *= self.shape[axis];
        }
        strides
    }

    /// The index of the value stored at `position`.
    pub fn index_of(&self, position: usize) -> Vec<usize> {
        self.strides().iter().zip(&self.shape).map(|(step, len)| position / step % len).collect()
    }

    /// The unfolding along `mode`, which must be an axis.
    pub fn view(&self, mode: usize) -> View {
        let slower = self.order.iter().take_while(|&&axis| axis != mode);
        View {
            before: slower.map(|&axis| self.shape[axis]).product(),
            len: self.shape[mode],
            after: self.strides()[mode],
        }
    }

    /// This layout with `mode` given another length.
    pub fn with_len(&self, mode: usize, len: usize) -> Result<Self> {
        let mut shape = self.shape.clone();
        shape[mode] = len;
        Self::new(&shape, &self.order)
    }

    /// The layout of `axes` alone, numbered as listed and stored in the same relative order.
    pub fn of_axes(&self, axes: &[usize]) -> Self {
        let place = |axis: &usize| axes.iter().position(|kept| kept == axis);
        Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            order: self.order.iter().filter_map(place).collect(),
        }
    }
}

/// A tensor seen along one mode: a C-order array of shape `(before, len, after)`.
///
/// The unfolding has `len` rows. Its columns are the *fibres*, and fibre `b * after + a` holds
/// the values `(b, .., a)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The product of the axes stored slower than the mode.
    pub before: usize,
    /// The length of the mode.
    pub len: usize,
    /// The product of the axes stored faster than the mode.
    pub after: usize,
}

impl View {
    /// The number of fibres.
    pub const fn fibres(self) -> usize {
        self.before * self.after
    }

    /// The number of values.
    pub const fn size(self) -> usize {
        self.fibres() * self.len
    }

    /// Where entry `row` of `fibre` is stored.
    pub const fn position(self, row: usize, fibre: usize) -> usize {
        (fibre / self.after * self.len + row) * self.after + fibre % self.after
    }
}

/// Evenly spaced runs of stored values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Runs {
    /// The position of the first value.
    pub start: usize,
    /// The values in each run.
    pub len: usize,
    /// The distance between the starts of two runs.
    pub stride: usize,
    /// The number of runs.
    pub count: usize,
}

impl Runs {
    /// The single run of `len` values from `start`.
    pub const fn one(start: usize, len: usize) -> Self {
        Self { start, len, stride: len, count: 1 }
    }
}
