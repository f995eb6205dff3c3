//! Trials that are cut out of a signal.

use std::collections::BTreeSet;

use ndarray::Array2;
use tenfold_core::{Event, Result, ensure};

use crate::channels::listed;
use crate::signal::{Shared, Signal, Times};

/// Where a trial lies in the signal that it is cut from.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    pub(crate) trial: usize,
    pub(crate) start: isize,
}

pub(crate) struct Epochs<'a> {
    pub(crate) inner: Shared<'a>,
    pub(crate) cuts: Vec<Cut>,
}

impl Signal for Epochs<'_> {
    fn read(&self, trial: usize, times: Times) -> Result<Array2<f64>> {
        let Cut { trial, start } = self.cuts[trial];
        self.inner.read(trial, times.start + start..times.end + start)
    }

    fn extent(&self, trial: usize) -> Times {
        let Cut { trial, start } = self.cuts[trial];
        let extent = self.inner.extent(trial);
        extent.start - start..extent.end - start
    }

    fn overlap(&self) -> usize {
        self.inner.overlap()
    }
}

/// The events of a recording whose trials, of `samples` each, count as laid end to end.
pub(crate) struct Marks<'a> {
    pub(crate) events: &'a [Event],
    pub(crate) rate: f64,
    pub(crate) samples: usize,
    pub(crate) trials: usize,
}

impl Marks<'_> {
    /// A cut and a label for each event among `labels` whose `window` lies on good data, in order
    /// of time, and the number of events whose window does not.
    pub(crate) fn cuts(
        &self,
        labels: &[String],
        window: Times,
    ) -> Result<(Vec<(Cut, String)>, usize)> {
        let known = BTreeSet::from_iter(self.events.iter().map(|event| &event.label));
        ensure!(!known.is_empty(), "the recording has no events to cut epochs at");
        // BrainVision pads its codes, as in `S  1`.
        let plain = |label: &str| label.replace(' ', "").to_lowercase();
        let mut wanted = BTreeSet::new();
        for label in labels {
            let exact = known.contains(label);
            let matches = |found: &&&String| {
                if exact { **found == label } else { plain(found) == plain(label) }
            };
            let found = Vec::from_iter(known.iter().filter(matches).copied());
            ensure!(
                !found.is_empty(),
                "there is no event `{label}`, only {}",
                listed(known.iter().copied())
            );
            wanted.extend(found);
        }
        let mut events =
            Vec::from_iter(self.events.iter().filter(|event| wanted.contains(&event.label)));
        events.sort_by(|a, b| a.onset.total_cmp(&b.onset));

        let spoiled = self.spoiled(&wanted);
        let cut = |event: &&Event| {
            let sample =
                usize::try_from((event.onset * self.rate).round_ties_even() as i64).ok()?;
            let (trial, within) = (sample / self.samples, (sample % self.samples) as isize);
            let (start, end) = (within + window.start, within + window.end);
            let fits = trial < self.trials && start >= 0 && end <= self.samples as isize;
            let (first, last) =
                (sample as f64 + window.start as f64, sample as f64 + window.end as f64 - 1.0);
            let earlier = spoiled.partition_point(|&(from, _)| from <= last);
            let is_good = spoiled[..earlier].last().is_none_or(|&(_, until)| until <= first);
            (fits && is_good).then(|| (Cut { trial, start }, event.label.clone()))
        };
        let cuts = Vec::from_iter(events.iter().filter_map(cut));
        ensure!(
            !cuts.is_empty(),
            "none of the {} events has its whole window within good data: try a shorter window",
            events.len()
        );
        let dropped = events.len() - cuts.len();
        Ok((cuts, dropped))
    }

    /// The first sample of each break and each stretch that is marked bad, in order, and the
    /// furthest that it or an earlier one reaches.
    fn spoiled(&self, wanted: &BTreeSet<&String>) -> Vec<(f64, f64)> {
        let stretch = |event: &Event| {
            let (label, from) = (event.label.to_lowercase(), event.onset * self.rate);
            // The duration of a boundary is that of the data that was cut out there.
            let duration = match label.as_str() {
                "boundary" => 0.0,
                // Where a BrainVision recording was paused.
                _ if label.starts_with("new segment/") => 0.0,
                _ if label.starts_with("bad") => event.duration,
                _ => return None,
            };
            (!wanted.contains(&event.label)).then_some((from, from + duration * self.rate))
        };
        let mut stretches = Vec::from_iter(self.events.iter().filter_map(stretch));
        stretches.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut furthest = f64::NEG_INFINITY;
        for (_, until) in &mut stretches {
            furthest = furthest.max(*until);
            *until = furthest;
        }
        stretches
    }
}
