//! What every step reads from the one before it.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, s};
use tenfold_core::Result;

/// Samples of a trial, counted from its first. An epoch has more on either side.
pub(crate) type Times = Range<isize>;

/// The same channels over one or more trials of the same length.
pub(crate) trait Signal: Send + Sync {
    /// A row for each channel. `times` is not empty, and lies within [`Signal::extent`].
    fn read(&self, trial: usize, times: Times) -> Result<Array2<f64>>;

    /// The samples that exist in and around a trial.
    fn extent(&self, trial: usize) -> Times;

    /// The samples that each read takes from the recording beyond those asked for.
    fn overlap(&self) -> usize;

    /// Those of `times` that exist, and where among `times` they lie.
    fn read_existing(&self, trial: usize, times: Times) -> Result<(Array2<f64>, Range<usize>)> {
        let extent = self.extent(trial);
        let (first, end) = (times.start.max(extent.start), times.end.min(extent.end));
        let place = (first - times.start) as usize..(end - times.start) as usize;
        Ok((self.read(trial, first..end)?, place))
    }
}

pub(crate) type Shared<'a> = Arc<dyn Signal + 'a>;

pub(crate) fn signed(times: Range<usize>) -> Times {
    times.start as isize..times.end as isize
}

/// A signal less the mean of some of its channels.
pub(crate) struct Referenced<'a> {
    pub(crate) inner: Shared<'a>,
    /// The rows whose mean is the reference.
    pub(crate) reference: Vec<usize>,
    /// Whether each row that is kept loses that mean. Later rows serve only as the reference.
    pub(crate) affected: Vec<bool>,
}

impl Signal for Referenced<'_> {
    fn read(&self, trial: usize, times: Times) -> Result<Array2<f64>> {
        let mut values = self.inner.read(trial, times)?;
        let mut mean = values.row(self.reference[0]).to_owned();
        self.reference[1..].iter().for_each(|&row| mean += &values.row(row));
        mean /= self.reference.len() as f64;
        values.slice_collapse(s![..self.affected.len(), ..]);
        let rows = values.rows_mut().into_iter().zip(&self.affected);
        rows.filter(|(_, affected)| **affected).for_each(|(mut row, _)| row -= &mean);
        Ok(values)
    }

    fn extent(&self, trial: usize) -> Times {
        self.inner.extent(trial)
    }

    fn overlap(&self) -> usize {
        self.inner.overlap()
    }
}

/// The least and the greatest of `values`, none of which is NaN.
pub(crate) fn extremes(values: &[f64]) -> (f64, f64) {
    // Separate lanes and plain comparisons let the compiler use vectors.
    const LANES: usize = 8;
    let (mut least, mut most) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    let mut take = |chunk: &[f64]| {
        for ((least, most), &value) in least.iter_mut().zip(&mut most).zip(chunk) {
            *least = if value < *least { value } else { *least };
            *most = if value > *most { value } else { *most };
        }
    };
    let (chunks, rest) = values.as_chunks::<LANES>();
    chunks.iter().for_each(|chunk| take(chunk));
    take(rest);
    (
        least.into_iter().fold(f64::INFINITY, f64::min),
        most.into_iter().fold(f64::NEG_INFINITY, f64::max),
    )
}
