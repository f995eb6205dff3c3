//! Tensors that are other tensors seen another way. None of these reads a value.

use std::ops::Range;
use std::sync::Arc;

use crate::store::SpooledOnDemand;
use crate::strided::{Base, Strided};
use crate::{Access, Affine, Float, Layout, Real, Result, Strides, Tensor, ensure, shape_text};

impl Layout {
    /// The layout of the block with the given range of each axis, none of which may be empty.
    pub fn block(&self, ranges: &[Range<usize>]) -> Result<Self> {
        let shape = self.shape();
        let within =
            |(range, &len): (&Range<usize>, _)| range.start < range.end && range.end <= len;
        ensure!(
            ranges.len() == shape.len() && ranges.iter().zip(shape).all(within),
            "{ranges:?} is not a block of a {} tensor",
            shape_text(shape)
        );
        Self::new(&Vec::from_iter(ranges.iter().map(Range::len)), self.order())
    }
}

impl<'a> Tensor<'a> {
    /// The same stored sequence under another layout.
    pub fn reshaped(&self, layout: Layout) -> Result<Self> {
        ensure!(
            layout.len() == self.len(),
            "cannot reshape {} to {}",
            shape_text(self.shape()),
            shape_text(layout.shape())
        );
        Ok(Self { layout, metadata: None, ..self.clone() })
    }

    /// The tensor whose axis `k` is this one's axis `axes[k]`.
    pub fn permuted(&self, axes: &[usize]) -> Result<Self> {
        Layout::new(self.shape(), axes)?;
        self.reshaped(self.layout.of_axes(axes))
    }

    /// The same tensor, yielding its values in another storage `order`.
    pub fn reordered(&self, order: &[usize]) -> Result<Self> {
        let layout = Layout::new(self.shape(), order)?;
        let tensor =
            if self.is_one_run(&layout) { self.reshaped(layout)? } else { self.window(0, layout) };
        Ok(tensor.with_metadata(self.metadata.clone()))
    }

    /// The same tensor, yielding its values in C order.
    pub fn in_c_order(&self) -> Result<Self> {
        self.reordered(&Vec::from_iter(0..self.ndim()))
    }

    /// The block with the given range of each axis.
    pub fn slice(&self, ranges: &[Range<usize>]) -> Result<Self> {
        let block = self.layout.block(ranges)?;
        let corner = ranges.iter().zip(self.layout.strides()).map(|(r, step)| r.start * step).sum();
        Ok(self.window(corner, block))
    }

    /// Whether a block with this layout is stored here as it is, in one piece.
    fn is_one_run(&self, block: &Layout) -> bool {
        let strides = self.layout.strides().into_iter().zip(block.strides());
        block.shape().iter().zip(strides).all(|(&len, (here, there))| len <= 1 || here == there)
    }

    /// The block of `layout`'s shape whose first value is at position `corner`.
    fn window(&self, corner: usize, layout: Layout) -> Self {
        if !self.affine.is_uniform() {
            return self.decoded().window(corner, layout);
        }
        let (element, mut source) = (self.element(), self.source.clone());

        if source.access() == Access::Sequential && !self.is_one_run(&layout) {
            source = Arc::new(SpooledOnDemand::new(self.clone()));
        }
        let strides = Strides {
            element,
            shape: layout.shape().to_vec(),
            bytes: self.layout.strides().iter().map(|s| (s * element.size()) as isize).collect(),
            swapped: false,
        };
        let base = match source.bytes().map(|bytes| bytes[corner * element.size()..].as_ptr()) {
            Some(first) => Base::Memory { first, _owner: Box::new(source) },
            None => Base::Source { first: corner, source },
        };
        let window = Self::new(Strided::new(base, &strides, &layout), layout);
        Self { affine: self.affine.clone(), counted: self.counted, ..window }
    }

    /// Every value times `gain`.
    pub fn scaled(&self, gain: f64) -> Self {
        self.followed_by(Affine::uniform(0.0, gain))
    }

    /// Every value less `offset`, times `gain`.
    pub fn shifted(&self, offset: f64, gain: f64) -> Self {
        self.followed_by(Affine::uniform(offset, gain))
    }

    /// `(value - offset[i]) * gain[i]`, where `i` is the index along `mode`.
    pub fn shifted_along(&self, mode: usize, offset: &[f64], gain: &[f64]) -> Result<Self> {
        self.check_mode(mode)?;
        let view = self.view(mode);
        ensure!(
            offset.len() == view.len && gain.len() == view.len,
            "mode {mode} has length {}, but there are {} offsets and {} gains",
            view.len,
            offset.len(),
            gain.len()
        );
        Ok(self.followed_by(Affine::along(view.after, offset, gain)))
    }

    fn followed_by(&self, next: Affine) -> Self {
        match self.affine.then(&next) {
            Some(affine) => Self { affine, ..self.clone() },
            None => Self { affine: next, ..self.decoded() },
        }
    }

    /// The tensor with `f` applied to every value.
    pub fn mapped(&self, f: impl Fn(f64) -> f64 + Send + Sync + 'a) -> Self {
        match self.element().float() {
            Float::F32 => self.mapped_as::<f32>(f),
            Float::F64 => self.mapped_as::<f64>(f),
        }
    }

    /// The same values, with no offset or gain left to apply. They are not rounded to `f32`,
    /// since another offset may follow.
    pub fn decoded(&self) -> Self {
        self.mapped_as::<f64>(|value| value)
    }

    /// The tensor with `f` applied to every value, stored as `T`.
    pub fn mapped_as<T: Real>(&self, f: impl Fn(f64) -> f64 + Send + Sync + 'a) -> Self {
        let inner = self.clone();
        let access = self.source.access();
        let mapped = Self::computed(self.layout.clone(), access, move |start, out: &mut [T]| {
            inner.read(start, out)?;
            out.iter_mut().for_each(|value| *value = T::of(f(value.widen())));
            Ok(())
        });
        Self { metadata: self.metadata.clone(), counted: self.counted, ..mapped }
    }
}
