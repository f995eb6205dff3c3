//! How a tensor's values are written on the device, and how a kernel gets them back.

use tenfold_core::{Affine, ElementType, Tensor, View};
use tenfold_shaders::{Stored, TermsBy};

/// Past `2^±this`, a gain or the numbers that it scales come too near the ends of `f32`.
const GAIN_EXPONENT: f64 = 100.0;

/// Past `2^±this`, a change of gain suggests that numbers left `f32`'s range when narrowed.
const REGAIN_EXPONENT: f64 = 60.0;

/// The numbers that stand for a tensor on the device.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Encoding {
    /// Its stored numbers, as they are.
    Stored(Stored),
    /// Its values under this affine, which the host has applied and rounded to `f32`.
    Narrowed(Affine),
}

impl Encoding {
    /// The stored numbers if a kernel can decode them, and otherwise the values.
    pub(crate) fn of(x: &Tensor<'_>) -> Self {
        let stored = match x.element() {
            ElementType::U8 => Stored::U8,
            ElementType::U16 => Stored::U16,
            ElementType::I16 => Stored::I16,
            ElementType::F16 => Stored::F16,
            ElementType::BF16 => Stored::BF16,
            ElementType::F32 => Stored::F32,
            _ => return Self::narrowed(x),
        };
        let stored = Self::Stored(stored);
        if stored.terms(x.affine()).is_some() { stored } else { Self::narrowed(x) }
    }

    pub(crate) fn narrowed(x: &Tensor<'_>) -> Self {
        Self::Narrowed(x.affine().clone())
    }

    pub(crate) fn stored(&self) -> Stored {
        match *self {
            Self::Stored(stored) => stored,
            Self::Narrowed(_) => Stored::F32,
        }
    }

    /// What turns these numbers into the values under `wanted`, if that loses no precision.
    pub(crate) fn terms(&self, wanted: &Affine) -> Option<Terms> {
        let within = |gain: f64, exponent: f64| gain.abs().log2().abs() <= exponent;
        let pairs = wanted.offsets().iter().zip(wanted.gains());
        let entries: Option<_> = match self {
            Self::Narrowed(baked) if baked == wanted => return Some(Terms::identity()),
            Self::Stored(_) => pairs
                .map(|(&offset, &gain)| {
                    let rounded = offset as f32;
                    let correction = (f64::from(rounded) - offset) * gain;
                    (rounded.is_finite() && (gain == 0.0 || within(gain, GAIN_EXPONENT)))
                        .then_some([rounded, correction as f32, gain as f32])
                })
                .collect(),
            // Only the gain may change: what an offset would uncover has been rounded away.
            Self::Narrowed(baked) => {
                let axis = |affine: &Affine| (affine.stride(), affine.gains().len());
                let comparable = baked.is_uniform() || axis(baked) == axis(wanted);
                let before = baked.offsets().iter().zip(baked.gains()).cycle();
                let regain = |((offset, gain), (old_offset, old_gain)): ((_, &f64), (_, &f64))| {
                    (comparable && offset == old_offset && within(gain / old_gain, REGAIN_EXPONENT))
                        .then_some([0.0, 0.0, (gain / old_gain) as f32])
                };
                pairs.zip(before).map(regain).collect()
            }
        };
        Some(Terms { stride: wanted.stride(), entries: entries? })
    }
}

/// An offset, its rounding error times the gain, and the gain, for each index of one axis.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    stride: usize,
    pub(crate) entries: Vec<[f32; 3]>,
}

impl Terms {
    /// The entry that changes nothing.
    pub(crate) const PLAIN: [f32; 3] = [0.0, 0.0, 1.0];

    pub(crate) fn identity() -> Self {
        Self { stride: usize::MAX, entries: vec![Self::PLAIN] }
    }

    /// The one coordinate of `view` that the terms vary with, and how far apart their changes are.
    /// There is none if a reshape has cut through their axis.
    pub(crate) fn coordinate(&self, view: View) -> Option<(TermsBy, usize)> {
        let Self { stride, ref entries } = *self;
        if entries.len() == 1 {
            return Some((TermsBy::Uniform, 1));
        }
        let (cycle, batch) = (stride * entries.len(), view.len * view.after);
        if view.after.is_multiple_of(cycle) {
            Some((TermsBy::Index, stride))
        } else if stride.is_multiple_of(view.after) && batch.is_multiple_of(cycle) {
            Some((TermsBy::Row, stride / view.after))
        } else {
            stride.is_multiple_of(batch).then_some((TermsBy::Batch, stride / batch))
        }
    }
}
