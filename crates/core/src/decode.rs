//! Stored numbers to floats, with the tensor's offset and gain, at the widest SIMD the CPU has.

use half::{bf16, f16};
use pulp::{Simd, WithSimd};

use crate::{Affine, Element, ElementType, Float, Real, Result, Runs, Source, simd};

/// The most values fetched at once from a source that is not in memory.
const FETCH: usize = 1 << 14;

/// Decodes `runs` of `source` into rows of `out` that start `pitch` apart.
pub(crate) fn read_runs<T: Real>(
    source: &dyn Source,
    affine: &Affine,
    runs: Runs,
    out: &mut [T],
    pitch: usize,
) -> Result<()> {
    let decode = match T::FLOAT {
        Float::F32 => decode_f32,
        Float::F64 => decode_f64,
    };
    let (element, size) = (source.element(), source.element().size());
    if let Some(bytes) = source.bytes() {
        let stored = &bytes[runs.start * size..];
        decode(Block { element, stored, affine, runs, pitch }, bytemuck::cast_slice_mut(out));
        return Ok(());
    }
    let as_stored = element == T::TYPE && affine.is_identity();
    let staged = if as_stored { 0 } else { runs.len.min(FETCH) * size };
    let mut fetched = vec![0u64; staged.div_ceil(size_of::<u64>())];
    for row in 0..runs.count {
        let (start, out) = (runs.start + row * runs.stride, &mut out[row * pitch..][..runs.len]);
        if as_stored {
            source.read(start, bytemuck::cast_slice_mut(out))?;
            continue;
        }
        for (piece, out) in out.chunks_mut(FETCH).enumerate() {
            let runs = Runs::one(start + piece * FETCH, out.len());
            let stored = &mut bytemuck::cast_slice_mut(&mut fetched)[..runs.len * size];
            source.read(runs.start, stored)?;
            decode(Block { element, stored, affine, runs, pitch }, bytemuck::cast_slice_mut(out));
        }
    }
    Ok(())
}

/// Runs whose first value is at the start of `stored`.
#[derive(Clone, Copy)]
struct Block<'a> {
    element: ElementType,
    stored: &'a [u8],
    affine: &'a Affine,
    runs: Runs,
    pitch: usize,
}

// Not generic, so that the loops are compiled once, here.
fn decode_f32(block: Block<'_>, out: &mut [u8]) {
    simd().dispatch(Decode::<f32>(block, bytemuck::cast_slice_mut(out)));
}

fn decode_f64(block: Block<'_>, out: &mut [u8]) {
    simd().dispatch(Decode::<f64>(block, bytemuck::cast_slice_mut(out)));
}

struct Decode<'a, T>(Block<'a>, &'a mut [T]);

impl<T: Real> WithSimd for Decode<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self(block, out) = self;
        match block.element {
            ElementType::U8 => block.decode::<u8, T>(out),
            ElementType::I8 => block.decode::<i8, T>(out),
            ElementType::U16 => block.decode::<u16, T>(out),
            ElementType::I16 => block.decode::<i16, T>(out),
            ElementType::U32 => block.decode::<u32, T>(out),
            ElementType::I32 => block.decode::<i32, T>(out),
            ElementType::U64 => block.decode::<u64, T>(out),
            ElementType::I64 => block.decode::<i64, T>(out),
            ElementType::F16 => block.decode::<f16, T>(out),
            ElementType::BF16 => block.decode::<bf16, T>(out),
            ElementType::F32 => block.decode::<f32, T>(out),
            ElementType::F64 => block.decode::<f64, T>(out),
        }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn decode<E: Element, T: Real>(self, out: &mut [T]) {
        let Self { stored, affine, runs, pitch, .. } = self;
        let (offsets, gains) = (affine.offsets(), affine.gains());
        let only_scales = affine.is_uniform()
            && offsets[0] == 0.0
            && E::TYPE.float() <= T::FLOAT
            && T::of(gains[0]).is_normal();
        for row in 0..runs.count {
            let stored = &stored[row * runs.stride * size_of::<E>()..][..runs.len * size_of::<E>()];
            let out = &mut out[row * pitch..][..runs.len];
            if only_scales {
                scale::<E, T>(stored, out, T::of(gains[0]));
            } else {
                shift_and_scale::<E, T>(stored, out, affine, runs.start + row * runs.stride);
            }
        }
    }
}

#[inline(always)]
fn numbers<E: Element>(stored: &[u8]) -> impl Iterator<Item = E> {
    stored.chunks_exact(size_of::<E>()).map(bytemuck::pod_read_unaligned)
}

#[inline(always)]
fn scale<E: Element, T: Real>(stored: &[u8], out: &mut [T], gain: T) {
    // Runs are short, so a fixed step beats the compiler's deeply unrolled loop and long tail.
    // The last step overlaps the one before it.
    const STEP: usize = 16;
    let Some(last) = out.len().checked_sub(STEP) else {
        return out
            .iter_mut()
            .zip(numbers::<E>(stored))
            .for_each(|(value, number)| *value = T::of(number) * gain);
    };
    let stored = &stored[..out.len() * size_of::<E>()];
    for start in (0..out.len()).step_by(STEP) {
        // Left alone, the compiler vectorises across the steps, with gathers.
        std::hint::black_box(());
        let start = start.min(last);
        let numbers: [E; STEP] = bytemuck::pod_read_unaligned(
            &stored[start * size_of::<E>()..][..STEP * size_of::<E>()],
        );
        for (value, number) in out[start..][..STEP].iter_mut().zip(numbers) {
            *value = T::of(number) * gain;
        }
    }
}

/// Works in `f64`, so that a large offset is gone before the value is narrowed.
#[inline(always)]
fn shift_and_scale<E: Element, T: Real>(stored: &[u8], out: &mut [T], by: &Affine, start: usize) {
    let (offsets, gains, stride) = (by.offsets(), by.gains(), by.stride());
    let mut done = 0;
    while done < out.len() {
        let index = (start + done) / stride % gains.len();
        let piece =
            if stride == 1 { gains.len() - index } else { stride - (start + done) % stride };
        let piece = piece.min(out.len() - done);
        let stored = &stored[done * size_of::<E>()..][..piece * size_of::<E>()];
        let pairs = out[done..][..piece].iter_mut().zip(numbers::<E>(stored));
        if stride == 1 {
            let terms = offsets[index..].iter().zip(&gains[index..]);
            for ((value, number), (offset, gain)) in pairs.zip(terms) {
                *value = T::of((number.widen() - offset) * gain);
            }
        } else {
            let (offset, gain) = (offsets[index], gains[index]);
            for (value, number) in pairs {
                *value = T::of((number.widen() - offset) * gain);
            }
        }
        done += piece;
    }
}
