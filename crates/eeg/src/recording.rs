//! A tensor, read as channels over time.

use ndarray::{Array2, s};
use tenfold_core::{
    Axis, AxisKind, Layout, Metadata, Result, Runs, Tensor, ensure, invalid, shape_text,
};

use crate::signal::{Signal, Times};

/// Values that are transposed at once, within the first level of cache.
const TRANSPOSED: usize = 1 << 12;

/// Whether `x` says that it holds channels over time, and is not yet split into frequencies.
pub fn is_recording(x: &Tensor<'_>) -> bool {
    x.metadata().is_some_and(|known| {
        let has = |kind| known.axis_of(kind).is_some();
        has(AxisKind::Channel) && has(AxisKind::Time) && !has(AxisKind::Frequency)
    })
}

/// Which axis of a recording is which.
#[derive(Clone)]
pub(crate) struct Roles {
    pub(crate) channel: usize,
    pub(crate) time: usize,
    /// The other axes. Together, with the first varying fastest, they count the trials.
    pub(crate) trials: Vec<usize>,
}

/// `x` with a channel axis, and what is known of it. A plain array is channel x time (x trial).
pub(crate) fn describe<'a>(
    x: &Tensor<'a>,
    rate: Option<f64>,
) -> Result<(Tensor<'a>, Metadata, Roles)> {
    let shape = shape_text(x.shape());
    ensure!(!x.is_empty(), "a {shape} recording has no values");
    let mut metadata = x.metadata().map(|known| (**known).clone()).unwrap_or_default();
    let mut x = x.clone();
    if !is_recording(&x) {
        let plain = [AxisKind::Channel, AxisKind::Time, AxisKind::Trial];
        let agrees = |(axis, kind): (&Axis, _)| axis.kind == AxisKind::Other || axis.kind == kind;
        ensure!(
            (1..=3).contains(&x.ndim()) && metadata.axes.iter().zip(plain).all(agrees),
            "this {shape} tensor is not a recording, which is channel x time or channel x time x trial"
        );
        if x.ndim() == 1 {
            x = x.reshaped(Layout::c(&[1, x.len()])?)?;
            metadata.axes.insert(0, Axis::default());
        }
        metadata.axes.resize(x.ndim(), Axis::default());
        for ((axis, kind), name) in
            metadata.axes.iter_mut().zip(plain).zip(["channel", "time", "trial"])
        {
            (axis.kind, axis.name) = (kind, name.into());
        }
    }
    ensure!(metadata.axes.len() == x.ndim(), "the labels do not fit a {shape} tensor");
    let find = |kind| metadata.axis_of(kind).expect("a recording has this axis");
    let (channel, time) = (find(AxisKind::Channel), find(AxisKind::Time));
    if let Some(rate) = rate {
        ensure!(rate.is_finite() && rate > 0.0, "the sampling rate must be positive, not {rate}");
        match metadata.sample_rate() {
            Some(known) if (known - rate).abs() > 1e-6 * known => {
                return Err(invalid!("the recording was sampled at {known} Hz, not {rate} Hz"));
            }
            Some(_) => {}
            None => metadata.axes[time] = Axis::time(0.0, rate),
        }
    }
    let trials = (0..x.ndim()).filter(|axis| ![channel, time].contains(axis)).collect();
    Ok((x, metadata, Roles { channel, time, trials }))
}

/// Some channels of a tensor that can be read in any order.
pub(crate) struct Recording<'a> {
    pub(crate) tensor: Tensor<'a>,
    pub(crate) roles: Roles,
    pub(crate) channels: Vec<usize>,
    /// Whether to refuse NaN and infinity, which a later step would spread.
    pub(crate) finite: bool,
}

impl Recording<'_> {
    /// The row that a channel is read into. One that was not asked for gets a new row.
    pub(crate) fn row_of(&mut self, channel: usize) -> usize {
        self.channels.iter().position(|&read| read == channel).unwrap_or_else(|| {
            self.channels.push(channel);
            self.channels.len() - 1
        })
    }

    /// Where the first sample of the first channel of a trial is stored.
    fn position(&self, mut trial: usize, strides: &[usize]) -> usize {
        let mut position = 0;
        for &axis in &self.roles.trials {
            position += trial % self.tensor.shape()[axis] * strides[axis];
            trial /= self.tensor.shape()[axis];
        }
        position
    }

    /// Reads a recording whose channels lie side by side.
    fn read_frames(&self, start: usize, stride: usize, out: &mut Array2<f64>) -> Result<()> {
        let len = self.tensor.shape()[self.roles.channel];
        let mut frames = Array2::zeros(((TRANSPOSED / len).max(16), len));
        for first in (0..out.ncols()).step_by(frames.nrows()) {
            let (start, count) = (start + first * stride, frames.nrows().min(out.ncols() - first));
            let values = &mut frames.as_slice_mut().expect("in C order")[..count * len];
            let runs = if stride == len {
                Runs::one(start, count * len)
            } else {
                Runs { start, len, stride, count }
            };
            self.tensor.read_runs(runs, values, len)?;
            for (mut row, &channel) in out.rows_mut().into_iter().zip(&self.channels) {
                row.slice_mut(s![first..first + count]).assign(&frames.slice(s![..count, channel]));
            }
        }
        Ok(())
    }
}

impl Signal for Recording<'_> {
    fn read(&self, trial: usize, times: Times) -> Result<Array2<f64>> {
        let strides = self.tensor.layout().strides();
        let (across, along) = (strides[self.roles.channel], strides[self.roles.time]);
        let start = self.position(trial, &strides) + times.start as usize * along;
        let mut values = Array2::zeros((self.channels.len(), times.len()));
        if along > 1 && across == 1 {
            self.read_frames(start, along, &mut values)?;
        } else {
            for (row, channel) in values.rows_mut().into_iter().zip(&self.channels) {
                let (start, count) = (start + channel * across, times.len());
                let runs = if along == 1 {
                    Runs::one(start, count)
                } else {
                    Runs { start, len: 1, stride: along, count }
                };
                self.tensor.read_runs(runs, row.into_slice().expect("in C order"), 1)?;
            }
        }
        if self.finite && !values.sum().is_finite() {
            let found = values.indexed_iter().find(|(_, value)| !value.is_finite());
            let ((row, sample), value) =
                found.ok_or_else(|| invalid!("the values are too large"))?;
            let position = start + self.channels[row] * across + sample * along;
            let index = self.tensor.layout().index_of(position);
            return Err(invalid!("the recording holds {value} at index {index:?}"));
        }
        Ok(values)
    }

    fn extent(&self, _trial: usize) -> Times {
        0..self.tensor.shape()[self.roles.time] as isize
    }

    fn overlap(&self) -> usize {
        0
    }
}
