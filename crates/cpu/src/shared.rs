//! A companion tensor that several threads write at once, each to fibres of its own.

use std::marker::PhantomData;
use std::ops::Range;

use tenfold_core::{Result, Runs, View};

use crate::block::Block;
use crate::lanes::Lanes;
use crate::panel::{Panel, Readable};
use crate::transpose::transpose;

pub(crate) struct Shared<'a, T> {
    first: *mut T,
    view: View,
    values: PhantomData<&'a mut [T]>,
}

// SAFETY: every access is an unsafe method whose caller owns the fibres that it touches.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T: Lanes> Shared<'a, T> {
    pub(crate) fn new(values: &'a mut [T], view: View) -> Self {
        assert_eq!(values.len(), view.size());
        Self { first: values.as_mut_ptr(), view, values: PhantomData }
    }

    /// # Safety
    /// No other thread may use `fibres` while the result lives.
    pub(crate) unsafe fn claim(&self, fibres: Range<usize>) -> Claim<'_, T> {
        assert!(fibres.end <= self.view.fibres());
        Claim { shared: self, fibres }
    }
}

/// The fibres of a [`Shared`] tensor that one thread has to itself.
pub(crate) struct Claim<'a, T> {
    shared: &'a Shared<'a, T>,
    fibres: Range<usize>,
}

impl<T: Lanes> Claim<'_, T> {
    pub(crate) fn load(&self, panel: &mut Panel<T>) -> Result<()> {
        let view = self.shared.view;
        panel.load(self, view, 0..view.len, self.fibres.clone())
    }

    /// Overwrites the fibres with the columns of `block`.
    pub(crate) fn store(&mut self, block: &Block<T>) {
        let (view, Range { start, end }) = (self.shared.view, self.fibres.clone());
        assert_eq!((block.rows(), block.columns()), (view.len, end - start));
        let run = |row: usize, fibre: usize, len: usize| {
            // SAFETY: the runs below lie within the claimed fibres, and are used one at a time.
            unsafe {
                std::slice::from_raw_parts_mut(
                    self.shared.first.add(view.position(row, fibre)),
                    len,
                )
            }
        };
        if view.after == 1 {
            let to = (run(0, start, view.len * (end - start)), view.len);
            return transpose((block.values(), block.pitch()), to, (view.len, end - start));
        }
        for first in (start..end).step_by(view.after) {
            let len = view.after.min(end - first);
            for row in 0..view.len {
                run(row, first, len).copy_from_slice(&block.row(row)[first - start..][..len]);
            }
        }
    }
}

impl<T: Lanes> Readable<T> for Claim<'_, T> {
    fn read_into(&self, runs: Runs, out: &mut [T], pitch: usize) -> Result<()> {
        for row in 0..runs.count {
            let out = &mut out[row * pitch..][..runs.len];
            // SAFETY: only `Claim::load` reads through this, and it asks for the claimed fibres.
            unsafe {
                let from = self.shared.first.add(runs.start + row * runs.stride);
                from.copy_to_nonoverlapping(out.as_mut_ptr(), runs.len);
            }
        }
        Ok(())
    }
}
