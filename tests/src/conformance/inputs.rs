//! The tensor that a case describes.

use half::{bf16, f16};
use ndarray::Array2;
use tenfold_core::{Access, ElementType, Layout, Result, Strides, Tensor};

use super::cases::{Calibration, Case, Pass, Storage, Values};
use crate::uniform;

/// A matrix of values from `low` to 1.
pub(super) fn matrix(rows: usize, columns: usize, low: f64, seed: u64) -> Array2<f64> {
    let unit = uniform(&[rows, columns], seed).into_dimensionality().expect("two axes");
    unit * (1.0 - low) + low
}

/// The least value of the case's data and matrices. Signed ones have a positive mean, so that
/// their sums do not cancel and tolerances can be tight.
pub(super) fn lowest(case: &Case) -> f64 {
    use ElementType::{U8, U16, U32, U64};
    let positive = matches!(case.pass, Pass::Nonnegative(_) | Pass::Compare { .. })
        || matches!(case.element, U8 | U16 | U32 | U64)
        || case.values == Values::Large;
    if positive { 0.1 } else { -0.5 }
}

pub(super) fn tensor(case: &Case, seed: u64) -> Result<Tensor<'static>> {
    let layout = Layout::new(&case.shape, &case.order)?;
    let (axis, offsets, gains) = calibration(case);
    let stride = layout.strides()[axis];
    let mut numbers = values(case, &layout, seed);
    for (position, number) in numbers.iter_mut().enumerate() {
        let index = position / stride % gains.len();
        *number = *number / gains[index] + offsets[index];
    }
    let stored = store(case, &numbers)?.reshaped(layout)?;
    match case.calibration {
        Calibration::Raw => Ok(stored),
        _ if gains.len() == 1 => Ok(stored.shifted(offsets[0], gains[0])),
        _ => stored.shifted_along(axis, &offsets, &gains),
    }
}

fn values(case: &Case, layout: &Layout, seed: u64) -> Vec<f64> {
    let mut values = matrix(1, layout.len(), lowest(case), seed).into_raw_vec_and_offset().0;
    let marker = match case.values {
        Values::Missing => f64::NAN,
        Values::Zeros => 0.0,
        Values::Infinite => f64::INFINITY,
        _ => return values,
    };
    let chances = uniform(&[layout.len()], !seed);
    let share = if marker.is_infinite() { 0.001 } else { 0.3 };
    values.iter_mut().zip(chances).filter(|(_, p)| *p < share).for_each(|(v, _)| *v = marker);
    let view = layout.view(case.mode);
    if !marker.is_infinite() {
        (0..view.len).for_each(|row| values[view.position(row, view.fibres() / 2)] = marker);
    }
    values
}

/// An axis, and the offset and gain of each of its indices or of all.
fn calibration(case: &Case) -> (usize, Vec<f64>, Vec<f64>) {
    use ElementType::{I8, I16, I32, I64};
    let signed = matches!(case.element, I8 | I16 | I32 | I64);
    let range = 2f64.powi(8 * case.element.size() as i32 - i32::from(signed));
    let span = if case.element.is_float() { 1.0 } else { 0.45 * range };
    let along = |axis: Option<usize>, base: f64| {
        let steps = (0..axis.map_or(1, |axis| case.shape[axis])).map(|i| (i * 7 + 3) % 11);
        let terms = |step| (base + span * step as f64 / 50.0, (0.7 + step as f64 / 10.0) / span);
        let (offsets, gains) = steps.map(terms).unzip();
        (axis.unwrap_or(0), offsets, gains)
    };
    match case.calibration {
        Calibration::Plain => (0, vec![0.0], vec![1.0 / span]),
        Calibration::Raw => (0, vec![0.0], vec![0.01]),
        Calibration::Scale(scale) => (0, vec![0.0], vec![1.0 / scale]),
        Calibration::Uniform => along(None, 0.0),
        Calibration::Along(axis) => along(Some(axis), 0.0),
        Calibration::Far(axis) => along(axis, 1e4),
    }
}

/// A vector of the numbers, in the case's type and storage.
fn store(case: &Case, numbers: &[f64]) -> Result<Tensor<'static>> {
    let (element, len) = (case.element, numbers.len());
    let (size, mut bytes) = (element.size(), encode(element, numbers));
    let (mut first, mut step) = (0, size as isize);
    match case.storage {
        Storage::Swapped => bytes.chunks_mut(size).for_each(<[u8]>::reverse),
        Storage::Unaligned => {
            bytes.insert(0, 0xff);
            first = 1;
        }
        Storage::Strided => {
            let spaced = bytes.chunks(size).rev().flat_map(|value| [value, &[0xff; 8][..size]]);
            bytes = spaced.flatten().copied().collect();
            (first, step) = (2 * size * (len - 1), -2 * step);
        }
        _ => {}
    }
    let swapped = case.storage == Storage::Swapped;
    let strides = Strides { element, shape: vec![len], bytes: vec![step], swapped };
    // SAFETY: the strides describe values within `bytes`, which the tensor owns.
    let stored = unsafe { Tensor::from_raw_parts(bytes.as_ptr().add(first), &strides, bytes) }?;
    Ok(match case.storage {
        Storage::Computed => stored.decoded(),
        Storage::Sequential => {
            let layout = stored.layout().clone();
            let fill = move |start, out: &mut [f32]| stored.read(start, out);
            Tensor::computed(layout, Access::Sequential, fill)
        }
        _ => stored,
    })
}

fn encode(element: ElementType, numbers: &[f64]) -> Vec<u8> {
    macro_rules! bytes {
        ($convert:expr) => {
            numbers.iter().copied().map($convert).flat_map(|v| v.to_ne_bytes()).collect()
        };
    }
    match element {
        ElementType::U8 => bytes!(|v| v as u8),
        ElementType::I8 => bytes!(|v| v as i8),
        ElementType::U16 => bytes!(|v| v as u16),
        ElementType::I16 => bytes!(|v| v as i16),
        ElementType::U32 => bytes!(|v| v as u32),
        ElementType::I32 => bytes!(|v| v as i32),
        ElementType::U64 => bytes!(|v| v as u64),
        ElementType::I64 => bytes!(|v| v as i64),
        ElementType::F16 => bytes!(f16::from_f64),
        ElementType::BF16 => bytes!(bf16::from_f64),
        ElementType::F32 => bytes!(|v| v as f32),
        ElementType::F64 => bytes!(|v| v),
    }
}
