//! Where stored values come from.

use std::marker::PhantomData;

use crate::{Element, ElementType, Real, Result};

/// What it costs to read a [`Source`] out of order, or twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A read of a few hundred values anywhere is cheap, so passes read the source in place.
    Random,
    /// Reading is dear, or wants large reads in order: a compressed file, a filter, a device.
    /// A job copies such a source once, front to back, before its first pass.
    Sequential,
}

/// A flat sequence of stored values. A [`Tensor`](crate::Tensor) gives it a shape.
pub trait Source: Send + Sync {
    /// The type of each value.
    fn element(&self) -> ElementType;

    /// Fills `out` with the bytes of the values from position `start` on. Callers stay within
    /// the source, and `out` holds whole values but may have any alignment.
    fn read(&self, start: usize, out: &mut [u8]) -> Result<()>;

    /// How the source is best read.
    fn access(&self) -> Access {
        Access::Random
    }

    /// All the values, where they lie in memory or in a mapped file. Any alignment will do.
    fn bytes(&self) -> Option<&[u8]> {
        None
    }

    /// All the values, aligned, where a backend may overwrite them.
    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        None
    }
}

/// Copies part of a source that lies in memory.
pub(crate) fn copy_from(bytes: &[u8], element: ElementType, start: usize, out: &mut [u8]) {
    out.copy_from_slice(&bytes[start * element.size()..][..out.len()]);
}

impl<E: Element> Source for Vec<E> {
    fn element(&self) -> ElementType {
        E::TYPE
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        copy_from(bytemuck::cast_slice(self), E::TYPE, start, out);
        Ok(())
    }

    fn bytes(&self) -> Option<&[u8]> {
        Some(bytemuck::cast_slice(self))
    }

    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        Some(bytemuck::cast_slice_mut(self))
    }
}

/// Values that a function computes when they are read.
pub(crate) struct Computed<T, F> {
    pub(crate) access: Access,
    pub(crate) fill: F,
    pub(crate) real: PhantomData<T>,
}

impl<T: Real, F: Fn(usize, &mut [T]) -> Result<()> + Send + Sync> Source for Computed<T, F> {
    fn element(&self) -> ElementType {
        T::TYPE
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        if let Ok(aligned) = bytemuck::try_cast_slice_mut(out) {
            return (self.fill)(start, aligned);
        }
        let mut values = vec![T::zero(); out.len() / size_of::<T>()];
        (self.fill)(start, &mut values)?;
        out.copy_from_slice(bytemuck::cast_slice(&values));
        Ok(())
    }

    fn access(&self) -> Access {
        self.access
    }
}
