//! The axes of the input, as far as a drawing needs to know them.

use tenfold_core::{Axis, AxisKind};

use crate::Subject;
use crate::text::{number, shortened};

/// The most marks along an axis.
const TICKS: usize = 6;

/// A mark along an axis.
pub(crate) struct Tick {
    /// From 0 at the start of the axis to 1 at its end.
    pub(crate) place: f64,
    pub(crate) text: String,
}

/// One axis, with a usable name and usable coordinates.
#[derive(Clone)]
pub(crate) struct Ruler {
    pub(crate) axis: Axis,
    pub(crate) len: usize,
}

impl Ruler {
    /// An axis that only counts.
    pub(crate) fn counting(name: &str, len: usize) -> Self {
        Self { axis: Axis::new(name, AxisKind::Other), len }
    }

    pub(crate) fn of(subject: &Subject<'_>, mode: usize) -> Self {
        let known = subject.metadata.and_then(|metadata| metadata.axes.get(mode));
        Self::new(known.cloned().unwrap_or_default(), mode, subject.shape[mode])
    }

    fn new(mut axis: Axis, mode: usize, len: usize) -> Self {
        axis.name =
            if axis.name.is_empty() { format!("mode {mode}") } else { shortened(&axis.name) };
        axis.unit = axis.unit.as_deref().map(shortened);
        if axis.labels.len() != len {
            axis.labels.clear();
        }
        let (listed, step) = (&axis.coordinates, axis.spacing.map(|(_, step)| step));
        let rises = match listed.len() {
            0 => step.is_some_and(|step| step > 0.0),
            count => count == len && listed.is_sorted_by(|a, b| a < b),
        };
        let ends =
            [0, len.saturating_sub(1)].map(|index| axis.coordinate(index).unwrap_or(f64::NAN));
        if !(rises && (ends[1] - ends[0]).is_finite()) {
            // Coordinates in another order still name their indices.
            if listed.len() == len && axis.labels.is_empty() {
                axis.labels = listed.iter().map(|&value| number(value, 4)).collect();
            }
            (axis.coordinates, axis.spacing) = (Vec::new(), None);
        }
        Self { axis, len }
    }

    pub(crate) fn is(&self, kind: AxisKind) -> bool {
        self.axis.kind == kind
    }

    pub(crate) fn has_coordinates(&self) -> bool {
        self.axis.coordinate(0).is_some()
    }

    /// The name, with the unit of the coordinates.
    pub(crate) fn title(&self) -> String {
        match self.axis.unit.as_ref().filter(|_| self.has_coordinates()) {
            Some(unit) => format!("{} ({unit})", self.axis.name),
            None => self.axis.name.clone(),
        }
    }

    fn coordinate(&self, index: usize) -> f64 {
        self.axis.coordinate(index).unwrap_or(index as f64)
    }

    /// What people call an index: its label, its coordinate or else its number.
    pub(crate) fn name_of(&self, index: usize) -> String {
        match (self.axis.labels.get(index), self.axis.coordinate(index), &self.axis.unit) {
            (Some(label), ..) => shortened(label),
            (None, Some(value), Some(unit)) => format!("{} {unit}", number(value, 3)),
            (None, Some(value), None) => number(value, 3),
            (None, None, _) => index.to_string(),
        }
    }

    /// Where an index lies on a curve that runs from the first coordinate to the last.
    pub(crate) fn place(&self, index: usize) -> f64 {
        let (first, last) = (self.coordinate(0), self.coordinate(self.len - 1));
        if last > first { (self.coordinate(index) - first) / (last - first) } else { 0.5 }
    }

    /// Where the middle of an index lies, if each has a cell of the same width.
    pub(crate) fn cell(&self, index: f64) -> f64 {
        (index + 0.5) / self.len as f64
    }

    /// Round coordinates.
    fn marks(&self) -> Vec<f64> {
        let (first, last) = (self.coordinate(0), self.coordinate(self.len - 1));
        let rough = (last - first) / TICKS as f64;
        let power = 10f64.powf(rough.log10().floor());
        let round = [1.0, 2.0, 5.0, 10.0]
            .map(|digit| digit * power)
            .into_iter()
            .find(|&step| step >= rough);
        let step = round.unwrap_or(0.0).max(if self.has_coordinates() { 0.0 } else { 1.0 });
        let multiples =
            (0..=TICKS).map(|count| ((first / step - 1e-9).ceil() + count as f64) * step);
        multiples.take_while(|&value| value <= last + 1e-9 * step).collect()
    }

    /// Marks for a curve.
    pub(crate) fn ticks(&self) -> Vec<Tick> {
        let (first, last) = (self.coordinate(0), self.coordinate(self.len - 1));
        let place = |value: f64| if last > first { (value - first) / (last - first) } else { 0.5 };
        self.marks()
            .into_iter()
            .map(|value| Tick { place: place(value), text: number(value, 6) })
            .collect()
    }

    /// Marks for bars or a heat map.
    pub(crate) fn cell_ticks(&self) -> Vec<Tick> {
        let index_of = |value: f64| match (&self.axis.coordinates[..], self.axis.spacing) {
            (listed @ [_, _, ..], _) => {
                let after =
                    listed.partition_point(|&other| other < value).clamp(1, listed.len() - 1);
                after as f64 - (listed[after] - value) / (listed[after] - listed[after - 1])
            }
            (_, Some((first, step))) => (value - first) / step,
            _ => value,
        };
        let is_named =
            !(self.has_coordinates() || self.is(AxisKind::Trial) || self.axis.labels.is_empty());
        let tick = |value: f64| Tick {
            place: self.cell(index_of(value)),
            text: if is_named { self.name_of(value as usize) } else { number(value, 6) },
        };
        self.marks().into_iter().map(tick).collect()
    }
}
