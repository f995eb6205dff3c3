//! The ICA model.

use ndarray::{Array1, Array2, ArrayView1, Axis};
use tenfold_core::{Record, Result, Tensor, ensure, invalid};

use crate::components::maps;
use crate::components::variables::Variables;
use crate::input::{Input, Missing};
use crate::method::brief;
use crate::{Factor, Folding, Job, Model};

/// Samples as `mean + mixing · sources`, where `sources = unmixing · (x − mean)`.
#[derive(Clone, Debug)]
pub struct Ica {
    /// The mean of each variable.
    pub mean: Array1<f64>,
    /// A row for each source, whitening included. The sources have unit variance.
    pub unmixing: Array2<f64>,
    /// A column for each source, longest first, each with its largest entry positive.
    pub mixing: Array2<f64>,
    /// The share of the total variance that each source would have alone.
    pub explained_variance_ratio: Array1<f64>,
    /// Where the samples are the voxels of a scan: the sources, with a row for each component.
    pub maps: Option<Array2<f64>>,
    /// The tensor that was fitted, and the axes of its variables.
    pub folding: Folding,
}

impl Ica {
    fn variables(&self) -> Variables<'_> {
        Variables { folding: &self.folding, mean: &self.mean }
    }

    /// `x` less what the components `which` add to it. Whatever lies outside the components stays.
    /// Only their sources are computed now, and the rest as it is read.
    pub fn without<'a>(
        &self,
        job: &Job<'_>,
        x: &Tensor<'a>,
        which: &[usize],
    ) -> Result<Tensor<'a>> {
        let count = self.unmixing.nrows();
        if let Some(beyond) = which.iter().find(|&&component| component >= count) {
            return Err(invalid!(
                "there is no component {beyond}: they go from 0 to {}",
                count - 1
            ));
        }
        let which = Vec::from_iter((0..count).filter(|component| which.contains(component)));
        let x = job.rereadable(x)?;
        if which.is_empty() {
            self.variables().axes_in(&x)?;
            Input::check(job, &x, Missing::Refused)?;
            return Ok(x.mapped(|value| value));
        }
        let sources =
            self.variables().project(job, &x, None, &self.unmixing.select(Axis(0), &which))?;
        let sources = match sources.is_resident() {
            true => sources.spooled(job.budget, job.monitor)?,
            false => sources,
        };
        self.variables().subtract(&x, sources, self.mixing.select(Axis(1), &which))
    }

    /// For each component, the variable that it adds most to.
    pub fn strongest(&self) -> Vec<usize> {
        let peak = |column: ArrayView1<'_, f64>| {
            (0..column.len()).max_by(|&a, &b| column[a].total_cmp(&column[b])).unwrap_or(0)
        };
        self.mixing.columns().into_iter().map(peak).collect()
    }
}

impl Model for Ica {
    fn record(&self) -> Record<'_> {
        let record = (self.folding.record().with("mean", &self.mean))
            .with("unmixing", &self.unmixing)
            .with("mixing", &self.mixing)
            .with("explained_variance_ratio", &self.explained_variance_ratio);
        maps::add_to(record, self.maps.as_ref())
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let (folding, mean) = Variables::read(record)?;
        let mut model = Self {
            maps: None,
            unmixing: record.array("unmixing")?,
            mixing: record.array("mixing")?,
            explained_variance_ratio: record.array("explained_variance_ratio")?,
            mean,
            folding,
        };
        let dim = (model.explained_variance_ratio.len(), model.mean.len());
        ensure!(
            model.unmixing.dim() == dim && model.mixing.t().dim() == dim,
            "the mixing and the unmixing do not fit {} components of {} variables",
            dim.0,
            dim.1
        );
        model.maps = maps::read(record, &model.folding, model.unmixing.nrows())?;
        Ok(model)
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        let (count, variables) = self.unmixing.dim();
        vec![
            ("components", format!("{count}, of {variables} variables")),
            (
                "% of variance",
                brief(self.explained_variance_ratio.iter().map(|share| 100.0 * share)),
            ),
        ]
    }

    fn factors(&self) -> Vec<Factor> {
        maps::factors(("mixing", &self.mixing), self.maps.as_ref(), &self.folding)
    }

    /// The sources, with the components in place of the variables.
    fn transform(
        &self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: Option<usize>,
    ) -> Result<Tensor<'static>> {
        self.variables().project(job, x, mode, &self.unmixing)
    }

    fn inverse_transform(&self, job: &Job<'_>, sources: &Tensor<'_>) -> Result<Tensor<'static>> {
        self.variables().restore(job, sources, &self.mixing)
    }
}
