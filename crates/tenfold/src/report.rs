//! What every result says about how it came to be.

use serde::{Deserialize, Serialize};
use tenfold_core::{Float, Stats};
use tenfold_decompose::Fit;

/// How a job went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The error, the iterations and whether they converged.
    #[serde(flatten)]
    pub fit: Fit,
    /// The device that produced the result.
    pub device: String,
    /// The precision of its passes.
    pub precision: Option<Float>,
    /// The time taken, start-up included.
    pub seconds: f64,
    /// The work done.
    pub stats: Stats,
}

impl Report {
    /// This report of a run, completed by the algorithm's own account.
    pub(crate) fn with_fit(mut self, mut fit: Fit) -> Self {
        fit.notes.append(&mut self.fit.notes);
        Self { fit, ..self }
    }

    /// A title and a short text for each thing worth showing at a glance.
    pub(crate) fn highlights(&self) -> Vec<(&'static str, String)> {
        let Fit { relative_error, iterations, converged, missing, notes, .. } = &self.fit;
        let error_text =
            |error: f64| if error < 1e-3 { format!("{error:.2e}") } else { format!("{error:.5}") };
        let mut lines =
            Vec::from_iter(relative_error.map(|error| ("relative error", error_text(error))));
        if *missing > 0 {
            lines.push(("missing values", missing.to_string()));
        }
        let outcome = if *converged { "converged" } else { "NOT converged" };
        lines.push(("iterations", format!("{iterations}, {outcome}")));
        lines.push(("device", self.device.clone()));
        lines.push((
            "time",
            format!("{:.3} s, {} passes over the data", self.seconds, self.stats.passes),
        ));
        lines.extend(notes.iter().map(|note| ("note", note.clone())));
        lines
    }
}
