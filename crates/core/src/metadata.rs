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
    /// Marks on the time axis.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// The matrix from voxel indices to world coordinates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub voxel_to_world: Option<[[f64; 4]; 4]>,
}

impl Metadata {
    /// The first axis of this kind.
    pub fn axis_of(&self, kind: AxisKind) -> Option<usize> {
        self.axes.iter().position(|axis| axis.kind == kind)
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
}

impl Axis {
    /// An axis of which only the name and the kind are known.
    pub fn new(name: &str, kind: AxisKind) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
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
