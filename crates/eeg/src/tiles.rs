//! Tensors that are computed a stretch of time at once.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenfold_core::{Access, Layout, Monitor, Real, Result, Tensor, in_parallel, thread_count};

/// The values that a tile may take up, as it is read or as it is written.
const MOST_VALUES: usize = 1 << 23;

/// The samples that repay the cost of starting a tile.
const LEAST_SAMPLES: usize = 1 << 12;

/// The samples to compute at once, where each tile reads `overlap` more and holds `width` values
/// for each.
pub(crate) fn stretch(overlap: usize, width: usize) -> usize {
    (3 * overlap).max(LEAST_SAMPLES).min(MOST_VALUES / width).max(overlap / 8).max(1)
}

/// Storage as trials of frames, each of which holds the values of one instant.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    /// The values in a frame.
    pub(crate) width: usize,
    /// The frames in a trial.
    pub(crate) frames: usize,
    /// The frames in a tile, but for the last of a trial.
    pub(crate) block: usize,
}

impl Tiling {
    /// Tiles of about equal length, and of at most `block` frames.
    pub(crate) fn new(width: usize, frames: usize, block: usize) -> Self {
        Self { width, frames, block: frames.div_ceil(frames.div_ceil(block)) }
    }

    pub(crate) fn per_trial(self) -> usize {
        self.frames.div_ceil(self.block)
    }

    /// The trial and the frames of a tile.
    pub(crate) fn tile(self, tile: usize) -> (usize, Range<usize>) {
        let first = tile % self.per_trial() * self.block;
        (tile / self.per_trial(), first..self.frames.min(first + self.block))
    }

    /// The tile that holds a storage position, and the positions that it holds.
    fn around(self, position: usize) -> (usize, Range<usize>) {
        let frame = position / self.width;
        let tile = frame / self.frames * self.per_trial() + frame % self.frames / self.block;
        let (trial, frames) = self.tile(tile);
        let position = |frame| (trial * self.frames + frame) * self.width;
        (tile, position(frames.start)..position(frames.end))
    }

    /// The tensor whose tiles `fill(trial, frames, out)` computes, several at a time.
    pub(crate) fn tensor<'a, T: Real>(
        self,
        layout: Layout,
        fill: impl Fn(usize, Range<usize>, &mut [T]) -> Result<()> + Send + Sync + 'a,
    ) -> Tensor<'a> {
        // A read that ends within a tile leaves it here for the next.
        let unfinished = Mutex::new(None::<(usize, Arc<Vec<T>>)>);
        Tensor::computed(layout, Access::Sequential, move |start, out: &mut [T]| {
            let (earlier, end) = (lock(&unfinished).clone(), start + out.len());
            let (mut pieces, mut position, mut rest) = (Vec::new(), start, out);
            while !rest.is_empty() {
                let (tile, held) = self.around(position);
                let (piece, later) = rest.split_at_mut(held.end.min(end) - position);
                (position, rest) = (position + piece.len(), later);
                pieces.push((tile, position - piece.len() - held.start, held, piece));
            }
            in_parallel(pieces.into_iter(), |(tile, skipped, held, piece)| {
                let (trial, frames) = self.tile(tile);
                let values = match &earlier {
                    Some((known, values)) if *known == tile => values.clone(),
                    _ if piece.len() == held.len() => return fill(trial, frames, piece),
                    _ => {
                        let mut values = vec![T::zero(); held.len()];
                        fill(trial, frames, &mut values)?;
                        Arc::new(values)
                    }
                };
                piece.copy_from_slice(&values[skipped..][..piece.len()]);
                if held.end > end {
                    *lock(&unfinished) = Some((tile, values));
                }
                Ok(())
            })?;
            Ok(())
        })
    }

    /// Gives `take` the result of `measure(trial, frames)` for every tile of `trials`, in order.
    pub(crate) fn pass<R: Send>(
        self,
        trials: usize,
        monitor: &Monitor,
        measure: impl Fn(usize, Range<usize>) -> Result<R> + Send + Sync,
        mut take: impl FnMut(usize, R),
    ) -> Result<()> {
        let (tiles, batch) = (trials * self.per_trial(), 8 * thread_count());
        monitor.begin_pass(tiles);
        for first in (0..tiles).step_by(batch) {
            let results = in_parallel(first..tiles.min(first + batch), |tile| {
                let (trial, frames) = self.tile(tile);
                Ok((trial, measure(trial, frames)?))
            })?;
            monitor.advance(results.len())?;
            results.into_iter().for_each(|(trial, result)| take(trial, result));
        }
        Ok(())
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
