//! An array that is cut into a grid of chunks, each decoded on its own.
//!
//! A *band* is the least run of values, in C order, that is made of whole chunks. Bands are
//! decoded a *window* at a time, on every core, so a read from front to back decodes each chunk once.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tenfold_core::{
    Access, ElementType, Layout, Result, Source, Store, ensure, in_parallel, thread_count,
};

use super::split_at_multiples;
use crate::bytes::in_file;
use crate::limits::{check_axes, chunk_size, working_budget};

/// The bytes in a window, unless one band for each thread takes more.
const WINDOW: usize = 16 << 20;

/// The most bands in a window, however small they are.
const MOST_BANDS: usize = 1 << 14;

/// The shape of an array and of its chunks.
pub(crate) struct Grid {
    shape: Vec<usize>,
    chunk: Vec<usize>,
    element: ElementType,
}

impl Grid {
    pub(crate) fn new(shape: &[usize], chunk: &[usize], element: ElementType) -> Result<Self> {
        ensure!(
            chunk.len() == shape.len(),
            "the file is damaged: chunks of {} axes cut an array of {}",
            chunk.len(),
            shape.len()
        );
        check_axes(shape.len())?;
        Layout::c(shape)?;
        chunk_size(chunk, element.size())?;
        let or_one = |lens: &[usize]| if lens.is_empty() { vec![1] } else { lens.to_vec() };
        Ok(Self { shape: or_one(shape), chunk: or_one(chunk), element })
    }

    /// The first axis that chunks span several indices of. Bands cut across it.
    fn band_axis(&self) -> usize {
        let spans = |axis: &usize| self.chunk[*axis].min(self.shape[*axis]) > 1;
        (0..self.shape.len()).find(spans).unwrap_or(self.shape.len() - 1)
    }

    /// The number of chunks along each axis.
    pub(crate) fn counts(&self) -> Vec<usize> {
        self.shape.iter().zip(&self.chunk).map(|(len, chunk)| len.div_ceil(*chunk)).collect()
    }

    /// The shape of the part of the chunk at `place` that is inside the array.
    fn clipped(&self, place: &[usize]) -> Vec<usize> {
        let len =
            |axis: usize| self.chunk[axis].min(self.shape[axis] - place[axis] * self.chunk[axis]);
        (0..place.len()).map(len).collect()
    }
}

/// Decodes the chunk at a place in the grid, in C order and the host's byte order. A chunk at the
/// edge of the array may come whole or clipped.
type Decode = dyn Fn(&[usize]) -> Result<Vec<u8>> + Send + Sync;

pub(crate) struct Chunked {
    grid: Grid,
    decode: Box<Decode>,
    path: PathBuf,
    axis: usize,
    /// The bytes at one index of the band axis.
    slice_size: usize,
    bands_a_window: usize,
    /// The window that a read ended within, and its number.
    kept: Mutex<Option<(usize, Store)>>,
}

impl Chunked {
    pub(crate) fn new(
        grid: Grid,
        path: &Path,
        decode: impl Fn(&[usize]) -> Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        let axis = grid.band_axis();
        let slice_size = grid.shape[axis + 1..].iter().product::<usize>() * grid.element.size();
        let band_size = grid.chunk[axis].min(grid.shape[axis]) * slice_size;
        let bands_a_window = match WINDOW / band_size.max(1) {
            few @ ..64 if grid.counts()[axis + 1..].iter().all(|&count| count == 1) => {
                few.max(1).next_multiple_of(thread_count())
            }
            many => many.clamp(1, MOST_BANDS),
        };
        let (decode, path, kept) = (Box::new(decode), path.into(), Mutex::default());
        Self { grid, decode, path, axis, slice_size, bands_a_window, kept }
    }

    fn bands_across(&self) -> usize {
        self.grid.shape[self.axis].div_ceil(self.grid.chunk[self.axis])
    }

    fn band_count(&self) -> usize {
        self.grid.shape[..self.axis].iter().product::<usize>() * self.bands_across()
    }

    fn band_start(&self, band: usize) -> usize {
        let (band, across) = (band.min(self.band_count()), self.bands_across());
        let (len, chunk) = (self.grid.shape[self.axis], self.grid.chunk[self.axis]);
        (band / across * len + band % across * chunk) * self.slice_size
    }

    fn window_at(&self, byte: usize) -> usize {
        let (len, chunk) = (self.grid.shape[self.axis], self.grid.chunk[self.axis]);
        let slice = byte / self.slice_size;
        (slice / len * self.bands_across() + slice % len / chunk) / self.bands_a_window
    }

    fn decode_window(&self, window: usize, mut out: &mut [u8]) -> Result<()> {
        let first = window * self.bands_a_window;
        let bands =
            Vec::from_iter((first..self.band_count()).take(self.bands_a_window).map(|band| {
                let size = self.band_start(band + 1) - self.band_start(band);
                Mutex::new(out.split_off_mut(..size).expect("the window holds its bands"))
            }));
        let counts = self.grid.counts();
        let chunks_a_band: usize = counts[self.axis + 1..].iter().product();
        let places = Layout::c(&counts)?;
        in_parallel(0..bands.len() * chunks_a_band, |chunk| {
            let place = places.index_of(first * chunks_a_band + chunk);
            let values = (self.decode)(&place)?;
            let mut band =
                bands[chunk / chunks_a_band].lock().unwrap_or_else(PoisonError::into_inner);
            self.scatter(&place, &values, &mut band)
        })?;
        Ok(())
    }

    /// Copies the chunk at `place` to where it belongs in its band.
    fn scatter(&self, place: &[usize], values: &[u8], band: &mut [u8]) -> Result<()> {
        let (Grid { shape, chunk, element }, clipped) = (&self.grid, self.grid.clipped(place));
        let size_of = |lens: &[usize]| lens.iter().product::<usize>() * element.size();
        let given = if values.len() == size_of(chunk) { chunk } else { &clipped };
        ensure!(
            values.len() == size_of(given),
            "the file is damaged: a chunk holds {} bytes, not {}",
            values.len(),
            size_of(chunk)
        );
        // Past the last axis that the chunk does not span, values lie alike in chunk and band.
        let is_cut = |axis: &usize| given[*axis] != shape[*axis] || chunk[*axis] < shape[*axis];
        let last = (self.axis..shape.len()).rfind(is_cut).unwrap_or(self.axis);
        let run = clipped[last] * size_of(&shape[last + 1..]);
        let corner: usize =
            (self.axis + 1..=last).map(|a| place[a] * chunk[a] * size_of(&shape[a + 1..])).sum();
        let steps = Vec::from_iter(
            (self.axis..last)
                .rev()
                .map(|a| (clipped[a], size_of(&given[a + 1..]), size_of(&shape[a + 1..]))),
        );
        for mut row in 0..clipped[self.axis..last].iter().product() {
            let (mut from, mut to) = (0, corner);
            for &(len, from_step, to_step) in &steps {
                (from, to, row) =
                    (from + row % len * from_step, to + row % len * to_step, row / len);
            }
            band[to..][..run].copy_from_slice(&values[from..][..run]);
        }
        Ok(())
    }

    fn read_bytes(&self, mut at: usize, mut out: &mut [u8]) -> Result<()> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        while !out.is_empty() {
            let window = self.window_at(at);
            let [start, end] =
                [window, window + 1].map(|w| self.band_start(w * self.bands_a_window));
            let piece = out.split_off_mut(..(end - at).min(out.len())).expect("within `out`");
            if piece.len() == end - start {
                self.decode_window(window, piece)?;
            } else {
                let (held, mut store) = match kept.take() {
                    Some((held, store)) if store.as_bytes().len() >= end - start => {
                        (Some(held), store)
                    }
                    _ => (None, Store::new(ElementType::U8, end - start, &working_budget())?),
                };
                if held != Some(window) {
                    self.decode_window(window, store.as_bytes_mut())?;
                }
                copy_in_parallel(&store.as_bytes()[at - start..][..piece.len()], piece)?;
                *kept = Some((window, store));
            }
            at += piece.len();
        }
        if at == self.band_start(self.band_count()) {
            *kept = None;
        }
        Ok(())
    }
}

/// `out` is mostly untouched memory, whose pages take a fifth as long to map as to inflate. Each is
/// left to one thread.
fn copy_in_parallel(values: &[u8], out: &mut [u8]) -> Result<()> {
    const HUGE_PAGE: usize = 2 << 20;
    if out.len() <= HUGE_PAGE {
        out.copy_from_slice(values);
        return Ok(());
    }
    let first = out.as_ptr().addr();
    let pages = Vec::from_iter(split_at_multiples(first, out, HUGE_PAGE, 1));
    in_parallel(pages.into_iter(), |(address, page)| {
        page.copy_from_slice(&values[address - first..][..page.len()]);
        Ok(())
    })?;
    Ok(())
}

impl Source for Chunked {
    fn element(&self) -> ElementType {
        self.grid.element
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        self.read_bytes(start * self.element().size(), out).map_err(in_file(&self.path))
    }

    fn access(&self) -> Access {
        Access::Sequential
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use tenfold_core::{Budget, Monitor, Tensor};

    use super::*;

    #[test]
    fn a_job_decodes_each_chunk_once() {
        const SHAPE: [usize; 3] = [41, 700, 900];
        for chunk in [[1, 700, 900], [1, 33, 900], [6, 128, 128], [41, 100, 100]] {
            let grid = Grid::new(&SHAPE, &chunk, ElementType::U8).unwrap();
            let (chunks, calls) =
                (grid.counts().iter().product::<usize>(), Arc::new(AtomicUsize::new(0)));
            let (counter, mark) =
                (calls.clone(), |at: &[usize]| (at[0] + 3 * at[1] + 7 * at[2]) as u8);
            let source = Chunked::new(grid, Path::new(""), move |place| {
                counter.fetch_add(1, Ordering::Relaxed);
                Ok(vec![mark(place); chunk.iter().product()])
            });
            let x = Tensor::new(source, Layout::c(&SHAPE).unwrap());
            let copy = x.spooled(&Budget::unlimited(), &Monitor::default()).unwrap();
            assert_eq!(calls.load(Ordering::Relaxed), chunks);
            for (position, &value) in copy.source().bytes().unwrap().iter().enumerate().step_by(997)
            {
                let index = x.layout().index_of(position);
                assert_eq!(value, mark(&[0, 1, 2].map(|axis| index[axis] / chunk[axis])));
            }
        }
    }
}
