//! Selection of index ranges.

use std::ops::{Range, RangeFull};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tenfold_core::{AxisKind, Error, Result, Tensor, ensure, invalid, no_such_mode};

/// A range of one axis, as in Python: either end may be left out, or count from the last index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span(pub Option<i64>, pub Option<i64>);

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        let end = |index: usize| Some(index.try_into().unwrap_or(i64::MAX));
        Self(end(range.start), end(range.end))
    }
}

impl From<RangeFull> for Span {
    fn from(_: RangeFull) -> Self {
        Self::default()
    }
}

impl FromStr for Span {
    type Err = Error;

    /// Reads `10:200`, `:-5`, `:` or a single index.
    fn from_str(text: &str) -> Result<Self> {
        let end = |text: &str| match text.trim() {
            "" => Ok(None),
            number => number.parse().map(Some),
        };
        let span = match text.split_once(':') {
            Some((start, stop)) => end(start).and_then(|start| Ok(Self(start, end(stop)?))),
            None => end(text).map(|index| {
                Self(index, index.and_then(|i: i64| i.checked_add(1)).filter(|&i| i != 0))
            }),
        };
        span.map_err(|_| invalid!("a range looks like 10:200 or :-5, not `{text}`"))
    }
}

/// The range of each axis of `shape` that `spans` select. Axes past the last span stay whole.
pub(super) fn ranges(shape: &[usize], spans: &[Span]) -> Result<Vec<Range<usize>>> {
    if spans.len() > shape.len() {
        return Err(no_such_mode(spans.len() - 1, shape));
    }
    let range = |(mode, &len): (usize, &usize)| {
        let Span(start, end) = spans.get(mode).copied().unwrap_or_default();
        let place = |index: i64| if index < 0 { index + len as i64 } else { index };
        let (start, end) = (start.map_or(0, place), end.map_or(len as i64, place));
        ensure!(
            0 <= start && start < end && end <= len as i64,
            "cannot select {start}:{end} of mode {mode}, which has length {len}"
        );
        Ok(start as usize..end as usize)
    };
    shape.iter().enumerate().map(range).collect()
}

/// The block of `x` that `spans` select, with the labels of that block.
pub(super) fn select<'a>(x: &Tensor<'a>, spans: &[Span]) -> Result<Tensor<'a>> {
    if spans.is_empty() {
        return Ok(x.clone());
    }
    let ranges = ranges(x.shape(), spans)?;
    let metadata = x.metadata().map(|metadata| {
        let mut metadata = (**metadata).clone();
        let mut spatial = 0..3;
        for ((axis, range), &len) in metadata.axes.iter_mut().zip(&ranges).zip(x.shape()) {
            // The first voxel moves, and events are counted from the first sample.
            match (axis.kind, &mut metadata.voxel_to_world) {
                (AxisKind::Space, Some(matrix)) => spatial.next().into_iter().for_each(|column| {
                    matrix.iter_mut().for_each(|row| row[3] += row[column] * range.start as f64);
                }),
                (AxisKind::Time | AxisKind::Trial, _) if range.len() < len => {
                    metadata.events.clear()
                }
                _ => {}
            }
            if range.len() < len {
                *axis = axis.picked(&Vec::from_iter(range.clone()));
            }
        }
        Arc::new(metadata)
    });
    Ok(x.slice(&ranges)?.with_metadata(metadata))
}
