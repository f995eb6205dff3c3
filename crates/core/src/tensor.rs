//! The tensor handle that every pass and algorithm takes.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::{Array, ArrayBase, ArrayD, ArrayView, Data, Dimension};

use crate::pages::zeroed;
use crate::source::Computed;
use crate::strided::{Base, Strided};
use crate::{
    Access, Affine, Budget, Element, ElementType, Error, Layout, Metadata, Monitor, Real, Result,
    Runs, Source, Store, Strides, View, decode, in_parallel, no_such_mode, shape_text,
};

/// The values in one piece of a copy.
const VALUES_A_READ: usize = 1 << 21;

/// A dense tensor of any order and storage order, wherever its values are: a borrowed array, a
/// file, a computation or a device. Cloning one copies no values.
#[derive(Clone)]
pub struct Tensor<'a> {
    pub(crate) source: Arc<dyn Source + 'a>,
    pub(crate) layout: Layout,
    pub(crate) affine: Affine,
    pub(crate) resident: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) metadata: Option<Arc<Metadata>>,
    pub(crate) counted: bool,
}

impl<'a> Tensor<'a> {
    /// Gives a shape to `source`, which must hold `layout.len()` values.
    pub fn new(source: impl Source + 'a, layout: Layout) -> Self {
        Self::shared(Arc::new(source), layout)
    }

    /// As [`Tensor::new`], for a source that has other owners.
    pub fn shared(source: Arc<dyn Source + 'a>, layout: Layout) -> Self {
        let affine = Affine::default();
        Self { source, layout, affine, resident: None, metadata: None, counted: false }
    }

    /// A tensor whose values `fill(start, out)` computes, in storage order, when they are read.
    pub fn computed<T: Real>(
        layout: Layout,
        access: Access,
        fill: impl Fn(usize, &mut [T]) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        Self::new(Computed { access, fill, real: PhantomData }, layout)
    }

    /// Reads foreign memory in place, whatever its strides, alignment and byte order.
    ///
    /// # Safety
    /// `first` must point at the value with index zero. Every value that `strides` describes must
    /// stay readable, and unchanged while a pass runs, for as long as `owner` lives.
    pub unsafe fn from_raw_parts(
        first: *const u8,
        strides: &Strides,
        owner: impl Send + Sync + 'a,
    ) -> Result<Self> {
        let layout = strides.natural_layout()?;
        let base = Base::Memory { first, _owner: Box::new(owner) };
        Ok(Self::new(Strided::new(base, strides, &layout), layout))
    }

    fn from_ndarray<E: Element, S, D>(array: ArrayBase<S, D>) -> Self
    where
        S: Data<Elem = E> + Send + Sync + 'a,
        D: Dimension + 'a,
    {
        let strides = Strides {
            element: E::TYPE,
            shape: array.shape().to_vec(),
            bytes: array.strides().iter().map(|step| step * size_of::<E>() as isize).collect(),
            swapped: false,
        };
        // SAFETY: the pointer and strides are the array's own. The array becomes the owner, and
        // moving it does not move its values.
        unsafe { Self::from_raw_parts(array.as_ptr().cast(), &strides, array) }
            .expect("the shape of an array in memory can be addressed")
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    /// The type that values are stored in.
    pub fn element(&self) -> ElementType {
        self.source.element()
    }

    /// The shape and storage order.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The unfolding along `mode`, which must be an axis.
    pub fn view(&self, mode: usize) -> View {
        self.layout.view(mode)
    }

    /// Refuses a mode that the tensor does not have.
    pub fn check_mode(&self, mode: usize) -> Result<()> {
        if mode < self.ndim() { Ok(()) } else { Err(no_such_mode(mode, self.shape())) }
    }

    /// The stored numbers, before [`Tensor::affine`].
    pub fn source(&self) -> &Arc<dyn Source + 'a> {
        &self.source
    }

    /// The offset and gain that turn stored numbers into values.
    pub fn affine(&self) -> &Affine {
        &self.affine
    }

    /// What the file said about the axes, if anything.
    pub fn metadata(&self) -> Option<&Arc<Metadata>> {
        self.metadata.as_ref()
    }

    /// This tensor with its axes described.
    pub fn with_metadata(self, metadata: Option<Arc<Metadata>>) -> Self {
        Self { metadata, ..self }
    }

    /// A backend's own copy of the stored numbers, if it made one of type `R`.
    pub fn resident<R: Any + Send + Sync>(&self) -> Option<Arc<R>> {
        self.resident.clone()?.downcast().ok()
    }

    /// Whether some backend has a copy.
    pub fn is_resident(&self) -> bool {
        self.resident.is_some()
    }

    /// This tensor with a backend's copy attached. The copy stays attached for as long as the
    /// source is the same: through a new shape, offset or gain.
    pub fn with_resident(self, copy: Arc<dyn Any + Send + Sync>) -> Self {
        Self { resident: Some(copy), ..self }
    }

    /// Whether this is a job's input or a view of it, so that reading it counts as a pass.
    pub fn is_counted(&self) -> bool {
        self.counted
    }

    /// Sets [`Tensor::is_counted`].
    pub fn counted(self, counted: bool) -> Self {
        Self { counted, ..self }
    }

    /// The values, to overwrite in place, if they are stored as `T` and nothing else shares them.
    pub fn values_mut<T: Real>(&mut self) -> Option<&mut [T]> {
        let plain = self.element() == T::TYPE && self.affine.is_identity();
        let source = Arc::get_mut(&mut self.source).filter(|_| plain && self.resident.is_none())?;
        source.bytes_mut().map(bytemuck::cast_slice_mut)
    }

    /// Fills `out` with the values from storage position `start` on.
    pub fn read<T: Real>(&self, start: usize, out: &mut [T]) -> Result<()> {
        self.read_runs(Runs::one(start, out.len()), out, 0)
    }

    /// Reads each of `runs` into a row of `out`. The rows start `pitch` values apart.
    pub fn read_runs<T: Real>(&self, runs: Runs, out: &mut [T], pitch: usize) -> Result<()> {
        decode::read_runs(&*self.source, &self.affine, runs, out, pitch)
    }

    /// All the values, as an array with this tensor's storage order.
    pub fn to_array<T: Real>(&self) -> Result<ArrayD<T>> {
        let mut values = zeroed(self.len()).ok_or_else(|| {
            Error::Memory(format!("cannot allocate a {} array", shape_text(self.shape())))
        })?;

        let as_stored = self.element() == T::TYPE && self.affine.is_identity();
        if self.source.access() == Access::Sequential && !as_stored {
            self.spooled(&Budget::unlimited(), &Monitor::default())?.read(0, &mut values)?;
        } else if self.source.bytes().is_some() {
            // Most of the time goes to fresh pages, which each thread can fault in for itself.
            let pieces = values.chunks_mut(VALUES_A_READ).enumerate();
            in_parallel(pieces, |(index, out)| self.read(index * VALUES_A_READ, out))?;
        } else if !self.is_empty() {
            self.read(0, &mut values)?;
        }
        let order = self.layout.order();
        let stored_shape = Vec::from_iter(order.iter().map(|&axis| self.shape()[axis]));
        let mut places = Vec::from_iter(0..order.len());
        places.sort_by_key(|&place| order[place]);
        let stored = Array::from_shape_vec(stored_shape, values).expect("one value a position");
        Ok(stored.permuted_axes(places))
    }

    /// A copy of the stored numbers, read once and in order, in memory or in a scratch file.
    pub fn spooled(&self, budget: &Budget, monitor: &Monitor) -> Result<Tensor<'static>> {
        let size = self.element().size();
        let mut store = Store::new(self.element(), self.len(), budget)?;
        monitor.begin_pass(self.len());
        for (index, out) in store.as_bytes_mut().chunks_mut(VALUES_A_READ * size).enumerate() {
            self.source.read(index * VALUES_A_READ, out)?;
            monitor.advance(out.len() / size)?;
        }
        Ok(Tensor {
            affine: self.affine.clone(),
            metadata: self.metadata.clone(),
            counted: self.counted,
            ..Tensor::new(store, self.layout.clone())
        })
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({}, {})", shape_text(self.shape()), self.element())
    }
}

impl<'a, E: Element, D: Dimension + 'a> From<ArrayView<'a, E, D>> for Tensor<'a> {
    fn from(view: ArrayView<'a, E, D>) -> Self {
        Self::from_ndarray(view)
    }
}

impl<'a, E: Element, D: Dimension + 'a> From<Array<E, D>> for Tensor<'a> {
    fn from(array: Array<E, D>) -> Self {
        Self::from_ndarray(array)
    }
}

impl<'a, E: Element, S, D> From<&'a ArrayBase<S, D>> for Tensor<'a>
where
    S: Data<Elem = E>,
    D: Dimension,
{
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

impl<'a> From<&Tensor<'a>> for Tensor<'a> {
    fn from(tensor: &Tensor<'a>) -> Self {
        tensor.clone()
    }
}
