//! What a file says about its tensor. It travels from the file into the model.

use serde::{Deserialize, Serialize};

/// The meaning of a tensor's axes and values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    /// One entry for each axis.
    pub axes: Vec<Axis>,
    /// The unit of the values, such as `V`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The coarsest step between two values that the file can store, in that unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantum: Option<f64>,
    /// Marks on the time axis. Trials count as laid end to end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// The matrix from voxel indices to world coordinates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub voxel_to_world: Option<[[f64; 4]; 4]>,
    /// What those coordinates refer to: `scanner`, `aligned`, `talairach`, `mni` or `template`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub world: Option<String>,
    /// When a recording began, by its own clock, such as `2014-04-29T22:19:44`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded: Option<String>,
}

impl Metadata {
    /// The first axis of this kind.
    pub fn axis_of(&self, kind: AxisKind) -> Option<usize> {
        self.axes.iter().position(|axis| axis.kind == kind)
    }

    /// Whether it can describe a tensor of this shape: each list is empty or as long as its axis.
    pub fn fits(&self, shape: &[usize]) -> bool {
        let fits = |(axis, len): (&Axis, &usize)| {
            let Axis { labels, coordinates, positions, types, value_units, .. } = axis;
            [labels.len(), coordinates.len(), positions.len(), types.len(), value_units.len()]
                .iter()
                .all(|count| *count == 0 || count == len)
        };
        self.axes.len() == shape.len() && self.axes.iter().zip(shape).all(fits)
    }

    /// The samples in a second, where there is an even time axis in seconds.
    pub fn sample_rate(&self) -> Option<f64> {
        let time = &self.axes[self.axis_of(AxisKind::Time)?];
        let (_, step) = time.spacing.filter(|_| time.unit.as_deref() == Some("s"))?;
        // Dividing twice can leave the last digit wrong.
        let rate: f64 = format!("{:.14e}", 1.0 / step).parse().ok()?;
        (rate.is_finite() && rate > 0.0).then_some(rate)
    }
}

/// The meaning of one axis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Axis {
    /// A short name, such as `channel` or `x`.
    pub name: String,
    /// What the indices stand for.
    pub kind: AxisKind,
    /// A name for each index, or none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// The unit of the coordinates, such as `s`, `Hz` or `nm`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The first coordinate and the step, where coordinates are evenly spaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spacing: Option<(f64, f64)>,
    /// The coordinate of each index, where they are not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub coordinates: Vec<f64>,
    /// Where each sensor is, if known: x to the right ear, y to the nose, z up, in any one unit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub positions: Vec<Option<[f64; 3]>>,
    /// What each channel measures, or none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<ChannelType>,
    /// The unit of each channel's values, where not all are in [`Metadata::unit`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub value_units: Vec<String>,
}

impl Axis {
    /// An axis of which only the name and the kind are known.
    pub fn new(name: &str, kind: AxisKind) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }

    /// A time axis in seconds that starts at `first` and has `rate` samples a second.
    pub fn time(first: f64, rate: f64) -> Self {
        let spacing = Some((first, 1.0 / rate));
        Self { unit: Some("s".into()), spacing, ..Self::new("time", AxisKind::Time) }
    }

    /// The coordinate of an index, if the axis has coordinates.
    pub fn coordinate(&self, index: usize) -> Option<f64> {
        let even = || self.spacing.map(|(first, step)| first + index as f64 * step);
        self.coordinates.get(index).copied().or_else(even)
    }

    /// The axis with only these indices, in this order.
    pub fn picked(&self, indices: &[usize]) -> Self {
        fn pick<T: Clone>(all: &[T], indices: &[usize]) -> Vec<T> {
            indices.iter().filter_map(|&index| all.get(index).cloned()).collect()
        }
        let gap = match indices {
            [first, second, ..] => second.saturating_sub(*first),
            _ => 1,
        };
        let is_even = gap > 0 && indices.windows(2).all(|pair| pair[0] + gap == pair[1]);
        let spacing = self.spacing.filter(|_| is_even).zip(indices.first());
        let uneven = indices.iter().filter(|_| spacing.is_none());
        Self {
            labels: pick(&self.labels, indices),
            spacing: spacing
                .map(|((first, step), &index)| (first + index as f64 * step, step * gap as f64)),
            coordinates: uneven.filter_map(|&index| self.coordinate(index)).collect(),
            positions: pick(&self.positions, indices),
            types: pick(&self.types, indices),
            value_units: pick(&self.value_units, indices),
            unit: self.unit.clone(),
            ..Self::new(&self.name, self.kind)
        }
    }
}

/// What a channel of a recording measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChannelType {
    /// The brain's potentials, on the scalp or inside the head.
    Eeg,
    /// The brain's magnetic field.
    Meg,
    /// Eye movements.
    Eog,
    /// The heart.
    Ecg,
    /// Muscles.
    Emg,
    /// Anything else, such as breathing or temperature.
    Misc,
}

impl ChannelType {
    /// Its name in lower case, such as `eeg`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Whether the channel records the brain.
    pub fn is_brain(self) -> bool {
        matches!(self, Self::Eeg | Self::Meg)
    }

    /// The type that a channel's name, or a file's word for its type, tells of.
    pub fn from_name(name: &str) -> Option<Self> {
        const OTHERS: [&str; 16] = [
            "MISC", "RESP", "TEMP", "GSR", "EDA", "PLET", "SAO2", "SPO2", "PPG", "ERG", "EXG",
            "AUX", "ACC", "TRIG", "STATUS", "STI",
        ];
        let name = name.trim().to_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let starts = |parts: &[&str]| parts.iter().any(|part| name.starts_with(part));
        let mut words = name.split(|letter: char| !letter.is_alphanumeric());
        match () {
            _ if has(&["EOG"])
                || words.any(|word| ["LOC", "ROC", "VEO", "HEO"].contains(&word)) =>
            {
                Some(Self::Eog)
            }
            _ if has(&["ECG", "EKG"]) => Some(Self::Ecg),
            _ if has(&["EMG"]) || starts(&["CHIN"]) => Some(Self::Emg),
            _ if starts(&["MEG"]) => Some(Self::Meg),
            _ if starts(&OTHERS) => Some(Self::Misc),
            _ if starts(&["EEG", "SEEG", "ECOG", "DBS"]) => Some(Self::Eeg),
            _ => None,
        }
    }
}

/// What the indices of an axis stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AxisKind {
    /// Sensors, such as electrodes.
    Channel,
    /// Samples or frames in time.
    Time,
    /// Frequencies or wavelengths.
    Frequency,
    /// Repetitions: trials, subjects or images.
    Trial,
    /// Pixels or voxels along one direction.
    Space,
    /// Anything else.
    #[default]
    Other,
}

/// A mark on the time axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Seconds from the first sample.
    pub onset: f64,
    /// Seconds, or zero for an instant.
    pub duration: f64,
    /// The text or code of the mark.
    pub label: String,
}
