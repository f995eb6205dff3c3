//! Some of the channels of a recording.

use std::sync::Arc;

use tenfold_core::{Access, ElementType, Result, Source, Tensor, View};

use super::split_at_multiples;

/// The values fetched at once where channels alternate.
const FETCH: usize = 1 << 13;

/// The stored numbers of `tensor` at these indices of its first axis.
pub(crate) fn pick(tensor: Tensor<'static>, indices: Vec<usize>) -> Result<Tensor<'static>> {
    if indices.iter().copied().eq(0..tensor.shape()[0]) {
        return Ok(tensor);
    }
    let layout = tensor.layout().with_len(0, indices.len())?;
    Ok(Tensor::new(
        Picked { source: tensor.source().clone(), view: tensor.view(0), indices },
        layout,
    ))
}

struct Picked {
    source: Arc<dyn Source>,
    view: View,
    indices: Vec<usize>,
}

impl Picked {
    /// Reads whole frames, of one value a channel, and keeps the chosen values of each.
    fn read_frames<const SIZE: usize>(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let (width, kept) = (self.view.len, self.indices.len());
        let mut frames = Vec::new();
        for (start, out) in split_at_multiples(start, out, FETCH.div_ceil(width) * kept, SIZE) {
            let (first, end) = (start / kept, (start + out.len() / SIZE).div_ceil(kept));
            frames.resize((end - first) * width, [0; SIZE]);
            self.source.read(first * width, frames.as_flattened_mut())?;
            let pieces = split_at_multiples(start, out, kept, SIZE).zip(frames.chunks(width));
            let mut skipped = start % kept;
            for ((_, out), frame) in pieces {
                let indices = &self.indices[std::mem::take(&mut skipped)..];
                for (value, &index) in out.as_chunks_mut().0.iter_mut().zip(indices) {
                    *value = frame[index];
                }
            }
        }
        Ok(())
    }
}

impl Source for Picked {
    fn element(&self) -> ElementType {
        self.source.element()
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let (View { len, after, .. }, kept) = (self.view, self.indices.len());
        match (after, self.element().size()) {
            (1, 2) => self.read_frames::<2>(start, out),
            (1, 4) => self.read_frames::<4>(start, out),
            (1, 8) => self.read_frames::<8>(start, out),
            (_, size) => {
                split_at_multiples(start, out, after, size).try_for_each(|(start, out)| {
                    let row = start / after / kept * len + self.indices[start / after % kept];
                    self.source.read(row * after + start % after, out)
                })
            }
        }
    }

    fn access(&self) -> Access {
        self.source.access()
    }
}
