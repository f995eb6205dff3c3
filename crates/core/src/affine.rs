//! The offset and gain that passes apply as they read.

use std::sync::Arc;

/// Turns a stored number into a value: `(stored - offset[i]) * gain[i]`, where `i` is the index
/// along one axis. Calibration, centring and rescaling all cost no pass this way.
#[derive(Clone, Debug, PartialEq)]
pub struct Affine {
    stride: usize,
    offset: Arc<[f64]>,
    gain: Arc<[f64]>,
}

impl Affine {
    /// The same offset and gain for every value.
    pub fn uniform(offset: f64, gain: f64) -> Self {
        Self::along(usize::MAX, &[offset], &[gain])
    }

    /// One offset and gain for each index of the axis whose neighbours lie `stride` apart.
    pub(crate) fn along(stride: usize, offset: &[f64], gain: &[f64]) -> Self {
        let stride = if gain.len() == 1 { usize::MAX } else { stride };
        Self { stride, offset: offset.into(), gain: gain.into() }
    }

    /// The value at a position takes entry `position / stride % gains().len()`.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// The offset of each index.
    pub fn offsets(&self) -> &[f64] {
        &self.offset
    }

    /// The gain of each index.
    pub fn gains(&self) -> &[f64] {
        &self.gain
    }

    /// Whether every value has the same offset and gain.
    pub fn is_uniform(&self) -> bool {
        self.gain.len() == 1
    }

    /// Whether values are the stored numbers.
    pub fn is_identity(&self) -> bool {
        *self.offset == [0.0] && *self.gain == [1.0]
    }

    /// This step followed by `next`, if one step can do both.
    pub fn then(&self, next: &Self) -> Option<Self> {
        let axis = if self.is_uniform() { next } else { self };
        let same_axis = (next.stride, next.gain.len()) == (axis.stride, axis.gain.len());
        let at = |entries: &[f64], i: usize| entries[i % entries.len()];
        let (offset, gain): (Vec<_>, Vec<_>) = (0..axis.gain.len())
            .map(|i| {
                let (gain, shift) = (at(&self.gain, i), at(&next.offset, i));
                let stored_shift = if shift == 0.0 { 0.0 } else { shift / gain };
                (at(&self.offset, i) + stored_shift, gain * at(&next.gain, i))
            })
            .unzip();
        ((same_axis || next.is_uniform()) && offset.iter().all(|shift| shift.is_finite()))
            .then(|| Self::along(axis.stride, &offset, &gain))
    }
}

impl Default for Affine {
    fn default() -> Self {
        Self::uniform(0.0, 1.0)
    }
}
